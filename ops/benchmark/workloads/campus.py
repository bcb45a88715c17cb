"""The campus: 500 devices in 25 buildings, each with five readings every five minutes.

Every device replays the same office and one of the meters, from a starting point of its own, and
wraps round at the end. A meter takes one recorded step a row, so its total never falls.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import accumulate, count, cycle
from pathlib import Path

from . import Row, Schema, Workload, cached, signals

DEVICES = 500
BUILDINGS = 25
PERIOD_MINUTES = 5
# Fixed, so that every run sends the same bytes.
START = datetime(2025, 1, 1, tzinfo=UTC)
# A prime, so that devices also differ in which minute of the five they sample.
SHIFT_PER_DEVICE = 41


def workload(measurement: str, days: int, data: Path | None) -> Workload:
    fields = ("temperature", "humidity", "light", "co2", "total")
    schema = Schema(measurement, tags=("building", "device"), key="device", fields=fields)
    origin = "real" if data else "simulated"
    return cached(schema, f"{days}d-{origin}", origin, rows(measurement, days, data))


def rows(measurement: str, days: int, data: Path | None) -> Iterator[Row]:
    source = signals.real(data) if data else signals.simulated()
    office = [
        ("temperature={},humidity={},light={},co2={}".format(*minute), tuple(map(float, minute)))
        for minute in source.office
    ]
    devices = [
        (
            f"{measurement},building=b{device * BUILDINGS // DEVICES:02},device=d{device:03}",
            device * SHIFT_PER_DEVICE,
            meter_totals(meter, device * SHIFT_PER_DEVICE),
        )
        for device, meter in zip(range(DEVICES), cycle(source.meters))
    ]
    for minute in range(0, days * signals.MINUTES_PER_DAY, PERIOD_MINUTES):
        stamp = str((int(START.timestamp()) + minute * 60) * 10**9)
        for series, shift, totals in devices:
            text, values = office[(shift + minute) % len(office)]
            total = next(totals)
            yield f"{series} {text},total={total:.0f} {stamp}\n", (*values, total)


def meter_totals(meter: signals.Meter, shift: int) -> Iterator[float]:
    steps = (meter.steps[step % len(meter.steps)] for step in count(shift))
    return accumulate(steps, initial=meter.start)
