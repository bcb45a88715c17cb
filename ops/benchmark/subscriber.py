"""What a subscriber holds after its events, and when each write reached it."""

import json
import math
from collections.abc import Iterator
from typing import Any

from . import BenchmarkError
from .streams import Event
from .workloads.live import AGGREGATES, CYCLE, Schedule, Subscription

# The field, the value of the subscription's tag, and the time.
Key = tuple[str, str, int]
# The count of readings comes first.
Cells = tuple[Any, ...]
# Means are float sums, whose order may differ.
TOLERANCE = 1e-9


class Subscriber:
    def __init__(self, subscription: Subscription, schedule: Schedule) -> None:
        self.subscription, self.schedule = subscription, schedule
        self.rows = {
            name: schedule.rows_by_phase(devices) for name, devices in subscription.groups.items()
        }
        self.state: dict[Key, Cells] = {}
        # For each bucket, the first write that it has not yet shown, and its count before that.
        self.progress: dict[Key, tuple[int, int]] = {}
        self.readings = 0
        # For each write, when the last of its readings that concern this subscriber arrived.
        self.arrivals: dict[int, float] = {}

    def take(self, event: Event) -> None:
        if event.name not in ("snapshot", "upsert", "delete"):
            raise BenchmarkError(f"it was sent {event.name!r}: {event.data[:500]!r}")
        every = json.loads(event.data)["series"]
        if event.name == "delete":
            for series in every:
                for key in self.keys(series):
                    self.state.pop(key, None)
            return
        if event.name == "snapshot":
            self.state.clear()
        for key, cells in self.entries(every):
            self.state[key] = cells
            self.advance(key, cells[0], event.arrival)

    def keys(self, series: Any) -> list[Key]:
        field, group = series["field"], series["tags"][self.subscription.tag]
        return [(field, group, time) for time in series["time"]]

    def entries(self, every: Any) -> Iterator[tuple[Key, Cells]]:
        for series in every:
            if self.subscription.kind == "raw":
                columns = [[1] * len(series["time"]), series["value"]]
            else:
                columns = [series[name] for name in AGGREGATES.split(",")]
            yield from zip(self.keys(series), zip(*columns, strict=True), strict=True)

    def advance(self, key: Key, count: int, arrival: float) -> None:
        """Takes a bucket to hold the earliest writes that its count allows."""
        _, group, time = key
        if (rows := self.rows.get(group)) is None:
            raise BenchmarkError(f"it was sent {key}, which it did not ask for")
        write, counted = self.progress.get(key) or (self.schedule.first_write_from(time), 0)
        end = self.schedule.first_write_from(time + self.subscription.width_ms)
        while write < end and counted + (added := rows[write % CYCLE]) <= count:
            if added:
                self.arrivals[write] = arrival
                self.readings += added
            write, counted = write + 1, counted + added
        self.progress[key] = write, counted

    def check(self, fresh: Any) -> None:
        """It must have been told of every reading, and hold what a query now gives."""
        per_cycle = sum(map(sum, self.rows.values())) * self.subscription.fields
        if self.readings != (written := per_cycle * self.schedule.writes // CYCLE):
            raise BenchmarkError(f"it was told of {self.readings:,} readings of {written:,}")
        # Whether a bucket without readings is listed depends on when it was asked for.
        held = {key: cells for key, cells in self.state.items() if cells[0]}
        queried = {key: cells for key, cells in self.entries(fresh["series"]) if cells[0]}
        for key in held.keys() | queried.keys():
            ours, theirs = held.get(key), queried.get(key)
            if ours != theirs and not (ours and theirs and all(map(close, ours, theirs))):
                raise BenchmarkError(f"it holds {ours} at {key}, where a query gives {theirs}")


def close(one: float | None, other: float | None) -> bool:
    return one is not None and other is not None and math.isclose(one, other, rel_tol=TOLERANCE)
