"""The queries that are put to Weir, each with the naive way to answer it from a model's state.

Both sides are brought to sorted lines of text, so a row that is served twice shows.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from random import Random
from typing import Any

from .model import State

DATASET = "plant"
SERIES = ["a", "b", "c", "d", "e", "f"]
START = 1767225600
TIMES = range(START, START + 12 * 3600, 240)
SELECT = f"dataset={DATASET}&epoch=s"


@dataclass(frozen=True)
class Question:
    path: str
    parse: Callable[[Any], list[str]]
    expect: Callable[[State], list[str]]
    body: str | None = None


def lines(rows: Iterable[Iterable[object]]) -> list[str]:
    """Every value sent is a whole number, so that even sums are exact."""

    def text(cell: object) -> str:
        return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

    return sorted(" ".join(map(text, row)) for row in rows)


def table(answer: Any, *columns: str) -> list[tuple[Any, ...]]:
    return [
        (series["tags"]["s"], *row)
        for series in answer["series"]
        for row in zip(series["time"], *(series[name] for name in columns), strict=True)
    ]


def values(answer: Any) -> list[str]:
    return lines(table(answer, "value"))


def raw(span: range) -> Question:
    def expect(state: State) -> list[str]:
        return lines((r.series, r.time, r.value) for r in state.readings if r.time in span)

    limits = f"from={stamp(span.start)}&to={stamp(span.stop)}"
    return Question(f"/api/v1/series?{SELECT}&{limits}", values, expect)


def stamp(time: int) -> str:
    hours, seconds = divmod(time - START, 3600)
    return f"2026-01-01T{hours:02}:{seconds // 60:02}:{seconds % 60:02}Z"


def buckets(width: int) -> Question:
    def expect(state: State) -> list[str]:
        groups = defaultdict(list)
        for reading in state.readings:
            groups[reading.series, reading.time // width * width].append(reading.value)
        return lines((*key, len(v), sum(v), min(v), max(v)) for key, v in groups.items())

    def parse(answer: Any) -> list[str]:
        rows = table(answer, "count", "sum", "min", "max")
        return lines(row for row in rows if row[2:] != (0, None, None, None))

    return Question(f"/api/v1/series?{SELECT}&every={width}s&agg=count,sum,min,max", parse, expect)


def newest(state: State) -> list[str]:
    last = {r.series: (r.series, r.time, r.value) for r in sorted(state.readings)}
    return lines(last.values())


def totals(state: State) -> list[str]:
    groups = defaultdict(list)
    for reading in state.readings:
        groups[reading.series].append(reading.value)
    return lines((series, len(v), sum(v)) for series, v in groups.items())


def rejected(answer: Any) -> list[str]:
    return sorted(reject["message"].strip() for reject in answer["rejects"])


EVERYTHING = raw(range(START, START + 23 * 3600))
STANDARD = [
    EVERYTHING,
    buckets(3600),
    buckets(12 * 3600),
    Question(f"/api/v1/latest?{SELECT}", values, newest),
    Question(
        "/api/v1/sql",
        lambda answer: lines(answer["rows"]),
        totals,
        f"SELECT s, count(v), sum(v) FROM {DATASET} GROUP BY s",
    ),
    Question("/api/v1/rejects?source=meters&limit=10000", rejected, lambda s: list(s.rejects)),
    Question(
        "/api/v1/sources/meters",
        lambda answer: lines([[answer["fields"]["v"]["scale"]]]),
        lambda state: [str(state.scale)],
    ),
]


def any_question(random: Random) -> Question:
    first, last = sorted(random.sample(TIMES, 2))
    return random.choice([*STANDARD, EVERYTHING, raw(range(first, last))])
