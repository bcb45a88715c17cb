"""A million devices with one field each, which all report four times."""

import math
from collections.abc import Iterator

from . import Schema, Total, Workload, cached, from_file, remembered
from .campus import PERIOD, SHIFT_PER_DEVICE, START, Campus

SERIES = 1_000_000
READINGS_EACH = 4
DEVICES_PER_BUILDING = 1_000


def workload(campus: Campus, series: int) -> Workload:
    def readings() -> Iterator[tuple[int, int, float]]:
        office = campus.office["temperature"]
        for elapsed in range(0, READINGS_EACH * PERIOD, PERIOD):
            for device in range(series):
                minute = device * SHIFT_PER_DEVICE + elapsed // 60
                yield device, START + elapsed, office[minute % len(office)]

    def lines() -> Iterator[str]:
        for device, time, value in readings():
            tags = f"building=b{device // DEVICES_PER_BUILDING:03},device=d{device:06}"
            yield f"fleet,{tags} temperature={value} {time}000000000\n"

    name = f"fleet-{series}-{campus.origin}"
    total = remembered(f"{name}.sum", lambda: math.fsum(value for _, _, value in readings()))
    return from_file(
        Schema("fleet", ("building", "device"), "device", series, ("temperature",)),
        cached(f"{name}.lp", lines),
        {"temperature": Total(series * READINGS_EACH, total)},
    )
