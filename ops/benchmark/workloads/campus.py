"""The campus: 500 devices in 25 buildings, each with five readings every five minutes for 90 days.

Every device replays the same office and one of the meters, from a starting point of its own, and
wraps round at the end. A meter takes one recorded step a row, so its total never falls. Days past
the ninetieth repeat the first ninety.
"""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from itertools import accumulate, count, islice
from pathlib import Path
from typing import NamedTuple

from . import Lines, Schema, Total, Workload, cached, from_file, remembered, signals

DEVICES = 500
BUILDINGS = 25
DAYS = 90
HOUR = 3600
DAY = 24 * HOUR
PERIOD = 300
STEPS_PER_DAY = DAY // PERIOD
OFFICE_FIELDS = ("temperature", "humidity", "light", "co2")
FIELDS = (*OFFICE_FIELDS, "total")
# Fixed, so that every run sends the same bytes; early, so that ten times the days are all past.
START = int(datetime(2022, 1, 1, tzinfo=UTC).timestamp())
# A prime, so that devices also differ in which minute of the five they sample.
SHIFT_PER_DEVICE = 41


class DaySummary(NamedTuple):
    """One device's day."""

    # Of FIELDS, and of OFFICE_FIELDS.
    sums: list[float]
    peaks: list[float]
    # The rows that the query `scan` counts.
    stuffy_and_dark: int


def device_name(device: int) -> str:
    return f"d{device:03}"


class Campus:
    def __init__(self, devices: int, data: Path | None) -> None:
        self.devices = devices
        self.origin = "real" if data else "simulated"
        self.variant = f"{devices}-{self.origin}"
        self.data = data

    @cached_property
    def source(self) -> signals.Signals:
        return signals.real(self.data) if self.data else signals.simulated()

    def schema(self, measurement: str = "campus") -> Schema:
        return Schema(measurement, ("building", "device"), "device", self.devices, FIELDS)

    def building(self, device: int) -> str:
        return f"b{device * BUILDINGS // self.devices:02}"

    def workload(self, measurement: str = "campus", days: int = DAYS) -> Workload:
        lines = cached(f"{measurement}-{self.variant}.lp", lambda: self.lines(measurement, days))
        return from_file(self.schema(measurement), lines, self.totals(days))

    def message_file(self) -> Lines:
        return cached(f"campus-{self.variant}.messages", self.messages)

    def lines(self, measurement: str, days: int) -> Iterator[str]:
        return self.spell(
            days,
            head=measurement + ",building={building},device={device} ",
            office="temperature={},humidity={},light={},co2={},total=",
            tail=" {}000000000\n",
        )

    def messages(self) -> Iterator[str]:
        """A Kafka key, a tab and a JSON object on each line."""
        return self.spell(
            DAYS,
            head='{device}\t{{"building":"{building}","device":"{device}",',
            office='"temperature":{},"humidity":{},"light":{},"co2":{},"total":',
            tail=',"time":{}}}\n',
        )

    def spell(self, days: int, head: str, office: str, tail: str) -> Iterator[str]:
        minutes = [office.format(*minute) for minute in self.source.office]
        devices = [
            (
                head.format(building=self.building(device), device=device_name(device)),
                device * SHIFT_PER_DEVICE,
                self.meter(device),
            )
            for device in range(self.devices)
        ]
        for elapsed in range(0, days * DAY, PERIOD):
            minute, end = elapsed // 60, tail.format(START + elapsed)
            for series, shift, totals in devices:
                yield f"{series}{minutes[(shift + minute) % len(minutes)]}{next(totals)}{end}"

    def meter(self, device: int) -> Iterator[int]:
        meter = self.source.meters[device % len(self.source.meters)]
        steps = [round(step) for step in meter.steps]
        taken = (steps[step % len(steps)] for step in count(device * SHIFT_PER_DEVICE))
        return accumulate(taken, initial=round(meter.start))

    @cached_property
    def office(self) -> dict[str, list[float]]:
        """Each field by the minute, twice over so that any day is one slice."""
        return {
            field: [float(minute[column]) for minute in self.source.office] * 2
            for column, field in enumerate(OFFICE_FIELDS)
        }

    def readings(self, device: int, field: str, day: int) -> list[float]:
        minute = device * SHIFT_PER_DEVICE + day % DAYS * signals.MINUTES_PER_DAY
        first = minute % len(self.source.office)
        return self.office[field][first : first + signals.MINUTES_PER_DAY : PERIOD // 60]

    @cached_property
    def summaries(self) -> list[list[DaySummary]]:
        """By device, then by day."""
        stored = remembered(
            f"campus-{self.variant}.summaries",
            lambda: [list(self.summarise(device)) for device in range(self.devices)],
        )
        return [[DaySummary(*day) for day in device] for device in stored]

    def summarise(self, device: int) -> Iterator[DaySummary]:
        meter = self.meter(device)
        for day in range(DAYS):
            columns = [self.readings(device, field, day) for field in OFFICE_FIELDS]
            *_, lights, co2s = columns
            yield DaySummary(
                [*map(sum, columns), sum(islice(meter, STEPS_PER_DAY))],
                [*map(max, columns)],
                sum(co2 > 1000 and light < 400 for light, co2 in zip(lights, co2s, strict=True)),
            )

    def totals(self, days: int) -> dict[str, Total]:
        every = [device[day % DAYS].sums for device in self.summaries for day in range(days)]
        return {
            field: Total(len(every) * STEPS_PER_DAY, math.fsum(sums[column] for sums in every))
            for column, field in enumerate(FIELDS)
        }
