"""The six queries, and their right answers as worked out from the generator.

Every engine's answer is compared with the same right one, so the engines agree with each other.
"""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import cycle, groupby
from statistics import fmean
from typing import Any, NamedTuple

from .. import BenchmarkError
from . import close
from .campus import DAY, DAYS, HOUR, PERIOD, START, STEPS_PER_DAY, Campus, device_name

NARROW = ("latest", "raw_day", "panel_week")
WIDE = ("daily_by_building", "monthly_peaks", "scan")
ALL = NARROW + WIDE
BUT_SCAN = ALL[:-1]
PANEL_DEVICES = 8
VARIANTS = 5

# The values for each device or building and time. `latest` and `scan` have 0 for a time.
Answer = dict[tuple[str, int], tuple[float, ...]]


class Query(NamedTuple):
    name: str
    # The end is excluded. `latest` has a range only for an engine that cannot do without one.
    start: int
    end: int
    devices: tuple[int, ...] = ()

    @property
    def device_names(self) -> list[str]:
        return [device_name(device) for device in self.devices]

    @property
    def days(self) -> range:
        return range((self.start - START) // DAY, (self.end - START) // DAY)


def variants(name: str, devices: int, days: int) -> Iterator[Query]:
    """A few queries on the first `days`, over and over, and the same ones for every engine.

    They repeat as a dashboard's do. New text each time would time QuestDB's compiler, which takes
    several times as long as a narrow query.
    """
    chance = random.Random(name)
    return cycle([draw(name, devices, days, chance) for _ in range(VARIANTS)])


def draw(name: str, devices: int, days: int, chance: random.Random) -> Query:
    end = START + days * DAY
    if name == "latest":
        return Query(name, end - HOUR, end)
    if name in WIDE:
        return Query(name, START, end)
    length, count = (1, 1) if name == "raw_day" else (7, PANEL_DEVICES)
    start = START + chance.randint(0, days - length) * DAY
    return Query(name, start, start + length * DAY, tuple(chance.sample(range(devices), count)))


def rfc3339(time: int) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%SZ}"


def months(query: Query) -> Iterator[tuple[int, list[int]]]:
    """The start of each calendar month, and its days within the query."""

    def month(day: int) -> int:
        return int(datetime.fromtimestamp(START + day * DAY, UTC).replace(day=1).timestamp())

    return ((start, list(days)) for start, days in groupby(query.days, month))


def from_rows(query: Query, rows: Iterable[Sequence[Any]]) -> Answer:
    """Reads what `engines.sql` selects. A time is in seconds or RFC 3339."""
    answer: Answer = {}
    for row in rows:
        if query.name in ("latest", "scan"):
            row = [row[0], 0, *row[1:]]
        elif query.name == "raw_day":
            row = [*query.device_names, *row]
        group, time, *values = row
        seconds = datetime.fromisoformat(time).timestamp() if isinstance(time, str) else time
        key = (group, int(seconds))
        if key in answer:
            raise BenchmarkError(f"wrong answer to {query}: two rows for {key}")
        answer[key] = tuple(map(float, values))
    return answer


def check(campus: Campus, query: Query, answer: Answer) -> None:
    right = wide_answer(campus, query) if query.name in WIDE else narrow_answer(campus, query)
    for key in sorted(right.keys() | answer.keys()):
        found, expected = answer.get(key, ()), right.get(key, ())
        if len(found) != len(expected) or not all(map(close, found, expected)):
            raise BenchmarkError(f"wrong answer to {query}: {key} has {found}, not {expected}")


def narrow_answer(campus: Campus, query: Query) -> Answer:
    if query.name == "latest":
        day = query.days.stop - 1
        return {
            (device_name(device), 0): (campus.readings(device, "co2", day)[-1],)
            for device in range(campus.devices)
        }
    field, width = ("co2", 1) if query.name == "raw_day" else ("temperature", HOUR // PERIOD)
    answer: Answer = {}
    for device, name in zip(query.devices, query.device_names, strict=True):
        for day in query.days:
            values = campus.readings(device, field, day)
            for step in range(0, STEPS_PER_DAY, width):
                time = START + day * DAY + step * PERIOD
                answer[name, time] = (fmean(values[step : step + width]),)
    return answer


@cache
def wide_answer(campus: Campus, query: Query) -> Answer:
    if query.name == "monthly_peaks":
        calendar = list(months(query))
        return {
            (device_name(device), month): tuple(
                map(max, zip(*(summaries[day % DAYS].peaks for day in days), strict=True))
            )
            for device, summaries in enumerate(campus.summaries)
            for month, days in calendar
        }
    groups: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
    for device, summaries in enumerate(campus.summaries):
        building = campus.building(device)
        for day in query.days:
            summary = summaries[day % DAYS]
            if query.name == "daily_by_building":
                groups[building, START + day * DAY].append(summary.sums[0] / STEPS_PER_DAY)
            elif summary.stuffy_and_dark:
                groups[building, 0].append(summary.stuffy_and_dark)
    return {key: (sum(v) if query.name == "scan" else fmean(v),) for key, v in groups.items()}
