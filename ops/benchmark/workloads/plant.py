"""The plant: 1,000 machines, each with ten tags, and ten fields every ten seconds for a day.

The table `plant` is complete and arrives in order. The table `patchy` is a second logger on a fifth
of the machines, which lacks tags, drops readings, and sends batches late or never.

Each field has one long simulated signal, which is formatted once. A device replays every field
from a starting point of its own, so making a row takes no arithmetic. No two rows of a table share
a time, so a query that orders by time has one right answer.
"""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from . import Schema, Total, Workload, cached, from_file, remembered
from .campus import DAY, START

DEVICES = 1000
LEAST_DEVICES = 8
PERIOD = 10
STEPS = DAY // PERIOD
SIGNAL_STEPS = 12 * STEPS
# The devices report in turn, evenly through the period.
TURN_MS = PERIOD * 1000 // DEVICES

PATCHY_SHARE = 0.2
PATCHY_DELAY_MS = 3005
BATCH_STEPS = 30
LOST_BATCHES = 0.05
LATE_BATCHES = 0.2
LATEST_BATCHES = 12
INCOMPLETE_ROWS = 0.2


class Wander(NamedTuple):
    """A signal that drifts round its mean, and never goes below zero."""

    mean: float
    deviation: float
    # The share of its distance from the mean that is left after one step.
    memory: float
    decimals: int


WANDERS = {
    "amps": Wander(32, 8, 0.95, 2),
    "duty": Wander(55, 11, 0.99, 0),
    "flow": Wander(120, 25, 0.98, 1),
    "pressure": Wander(6, 0.8, 0.97, 3),
    "rpm": Wander(1450, 120, 0.9, 0),
    "temperature": Wander(65, 9, 0.998, 2),
    "vibration": Wander(2.8, 0.9, 0.6, 4),
    "volts": Wander(400, 3, 0.8, 1),
}
# Both sorted, as Weir's `SELECT *` gives them.
TAGS = ("area", "cell", "device", "firmware", "kind", "maker", "model", "region", "site", "team")
FIELDS = tuple(sorted([*WANDERS, "cycles", "status"]))
INTEGERS = ("cycles", "duty", "rpm", "status")
OPTIONAL_TAGS = ("firmware", "model", "team")
# Running, idle, in service and faulty, by how often a machine enters each.
STATUS_WEIGHTS = (70, 20, 7, 3)

# The text of each field's signal at every step.
Cells = list[list[str]]


class Row(NamedTuple):
    device: int
    step: int
    # The place in FIELDS of a field that has no reading.
    missing: int | None = None


def tags_of(device: int) -> dict[str, str]:
    chance = random.Random(f"tags {device}")
    return {
        "area": f"a{chance.randrange(8)}",
        "cell": f"c{device // 10:02}",
        "device": f"d{device:04}",
        "firmware": chance.choice(("2.4.1", "2.5.0", "3.0.2")),
        "kind": chance.choice(("pump", "fan", "press", "mixer", "lathe")),
        "maker": chance.choice(("acme", "borg", "corvus", "delta")),
        "model": f"m{chance.randrange(25):02}",
        "region": ("north", "east", "south", "west")[device % 4],
        "site": f"s{device % 20:02}",
        "team": f"t{chance.randrange(12):02}",
    }


@cache
def signal(field: str) -> Sequence[float]:
    chance = random.Random(field)
    if field == "cycles":
        return list(accumulate(chance.randrange(6) for _ in range(SIGNAL_STEPS)))
    values: list[float] = []
    if field == "status":
        while len(values) < SIGNAL_STEPS:
            [status] = chance.choices(range(len(STATUS_WEIGHTS)), STATUS_WEIGHTS)
            values += [status] * chance.randint(6, 180)
        return values[:SIGNAL_STEPS]
    mean, deviation, memory, decimals = WANDERS[field]
    jolt = deviation * math.sqrt(1 - memory**2)
    distance = 0.0
    for _ in range(SIGNAL_STEPS):
        distance = memory * distance + chance.gauss(0, jolt)
        values.append(round(max(0.0, mean + distance), decimals or None))
    return values


@cache
def line_cells() -> Cells:
    suffixes = {field: "i" if field in INTEGERS else "" for field in FIELDS}
    return [[f"{field}={value}{suffixes[field]}" for value in signal(field)] for field in FIELDS]


@cache
def csv_cells() -> Cells:
    return [[str(value) for value in signal(field)] for field in FIELDS]


def rows_in_order(devices: int) -> Iterator[Row]:
    return (Row(device, step) for step in range(STEPS) for device in range(devices))


def rows_in_batches(devices: int) -> Iterator[Row]:
    chance = random.Random("batches")
    # By the batch with which they arrive: each device and its first step.
    arrivals: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for batch, first in enumerate(range(0, STEPS, BATCH_STEPS)):
        for device in range(devices):
            if chance.random() < LOST_BATCHES:
                continue
            is_late = chance.random() < LATE_BATCHES
            delay = chance.randint(1, LATEST_BATCHES) if is_late else 0
            arrivals[batch + delay].append((device, first))
    for batch in sorted(arrivals):
        for device, first in arrivals[batch]:
            for step in range(first, first + BATCH_STEPS):
                is_incomplete = chance.random() < INCOMPLETE_ROWS
                yield Row(device, step, chance.randrange(len(FIELDS)) if is_incomplete else None)


@dataclass(frozen=True)
class PlantTable:
    name: str
    devices: int
    is_patchy: bool

    @property
    def schema(self) -> Schema:
        return Schema(self.name, TAGS, "device", self.devices, FIELDS, INTEGERS)

    def workload(self) -> Workload:
        stem = f"{self.name}-{self.devices}"
        lines = cached(f"{stem}.lp", self.lines)
        totals = remembered(f"{stem}.totals", self.totals)
        return from_file(self.schema, lines, {field: Total(*totals[field]) for field in FIELDS})

    def csv(self) -> Path:
        """The same rows: Unix milliseconds, TAGS and FIELDS, with an empty cell for NULL."""
        return cached(f"{self.name}-{self.devices}.csv", self.csv_lines).path

    def rows(self) -> Iterator[Row]:
        return (rows_in_batches if self.is_patchy else rows_in_order)(self.devices)

    def tags(self, device: int) -> dict[str, str]:
        tags = tags_of(device)
        if self.is_patchy and device % 2:
            del tags[OPTIONAL_TAGS[device // 2 % len(OPTIONAL_TAGS)]]
        return tags

    def starts(self, device: int) -> list[int]:
        """Where the device begins in each field's signal."""
        chance = random.Random(f"{self.name} {device}")
        return [chance.randrange(SIGNAL_STEPS - STEPS) for _ in FIELDS]

    def readings(self, cells: Cells) -> Iterator[tuple[Row, int, list[str]]]:
        """Each row with its time in Unix milliseconds, and the cells of all its fields."""
        first_ms = START * 1000 + (PATCHY_DELAY_MS if self.is_patchy else 0)
        sources = [list(zip(cells, self.starts(d), strict=True)) for d in range(self.devices)]
        for row in self.rows():
            device, step, _ = row
            time = first_ms + step * PERIOD * 1000 + device * TURN_MS
            yield row, time, [column[start + step] for column, start in sources[device]]

    def lines(self) -> Iterator[str]:
        series = [
            ",".join([self.name, *(f"{tag}={value}" for tag, value in self.tags(device).items())])
            for device in range(self.devices)
        ]
        for row, time, fields in self.readings(line_cells()):
            if row.missing is not None:
                del fields[row.missing]
            yield f"{series[row.device]} {','.join(fields)} {time}000000\n"

    def csv_lines(self) -> Iterator[str]:
        every = map(self.tags, range(self.devices))
        series = [",".join(tags.get(tag, "") for tag in TAGS) for tags in every]
        for row, time, fields in self.readings(csv_cells()):
            if row.missing is not None:
                fields[row.missing] = ""
            yield f"{time},{series[row.device]},{','.join(fields)}\n"

    def totals(self) -> dict[str, Total]:
        starts = [self.starts(device) for device in range(self.devices)]
        patchy_rows = list(self.rows()) if self.is_patchy else []
        totals = {}
        for place, field in enumerate(FIELDS):
            values = signal(field)
            if self.is_patchy:
                sent = [
                    values[starts[row.device][place] + row.step]
                    for row in patchy_rows
                    if row.missing != place
                ]
                totals[field] = Total(len(sent), math.fsum(sent))
            else:
                days = (sum(values[start[place] : start[place] + STEPS]) for start in starts)
                totals[field] = Total(self.devices * STEPS, math.fsum(days))
        return totals


class Plant(NamedTuple):
    complete: PlantTable
    patchy: PlantTable


def at_scale(scale: float) -> Plant:
    devices = max(LEAST_DEVICES, round(DEVICES * scale))
    loggers = max(LEAST_DEVICES // 2, round(devices * PATCHY_SHARE))
    return Plant(PlantTable("plant", devices, False), PlantTable("patchy", loggers, True))
