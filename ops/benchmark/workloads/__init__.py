"""A workload is line protocol, cut into requests, with the totals that it must give.

It is generated once and kept on disk, so that no core is spent making rows during a measurement.
"""

import hashlib
import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from .. import BenchmarkError, cache_folder, say

ROWS_PER_REQUEST = 10_000
# Engines add in different orders, and VictoriaMetrics keeps about twelve digits.
TOLERANCE = 1e-9


class Span(NamedTuple):
    """Bytes of a workload's file."""

    offset: int
    length: int


class Total(NamedTuple):
    readings: int
    sum: float


class Lines(NamedTuple):
    path: Path
    rows: int
    spans: list[Span]


@dataclass(frozen=True)
class Schema:
    measurement: str
    tags: tuple[str, ...]
    # The tag that tells series apart without the others, and how many values it has.
    key: str
    keys: int
    fields: tuple[str, ...]
    # The other fields are floats.
    integers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Workload:
    schema: Schema
    path: Path
    rows: int
    requests: int
    body: Callable[[int], Span | bytes]
    totals: dict[str, Total]
    # The key and time of a row in the last request. Every time here is in Unix seconds.
    last_row: tuple[str, int]
    # If rows replace earlier ones: a request may start only once all of those that are this many
    # places before it are acknowledged, or a correction could arrive before what it corrects.
    correction_gap: int | None = None


def folder() -> Path:
    path = cache_folder() / "workloads"
    path.mkdir(exist_ok=True)
    return path


def remembered(name: str, make: Callable[[], object]) -> Any:
    """Gives what `make` returns, by way of JSON. It is called again when a generator changes."""
    path = folder() / f"{name}.json"
    stems = ("__init__", "campus", "late", "plant", "series", "signals")
    recipe = b"".join(Path(__file__).with_stem(stem).read_bytes() for stem in stems)
    generator = hashlib.sha256(recipe).hexdigest()

    if not (path.exists() and generator in path.read_text()):
        say(f"generating {name}")
        # The record goes first and returns last, so that interrupted work is never used.
        path.unlink(missing_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps({"generator": generator, "value": make()}))
        partial.rename(path)
    return json.loads(path.read_text())["value"]


def cached(name: str, lines: Callable[[], Iterable[str]]) -> Lines:
    path = folder() / name
    if not path.exists():
        (folder() / f"{name}.json").unlink(missing_ok=True)
    index = remembered(name, lambda: write(path, lines()))
    return Lines(path, index["rows"], [Span(*span) for span in index["spans"]])


def write(path: Path, lines: Iterable[str]) -> dict[str, object]:
    remaining = iter(lines)
    spans: list[Span] = []
    rows = 0
    with path.open("wb") as file:
        while batch := list(islice(remaining, ROWS_PER_REQUEST)):
            body = "".join(batch).encode()
            spans.append(Span(file.tell(), len(body)))
            file.write(body)
            rows += len(batch)
    return {"rows": rows, "spans": spans}


def from_file(
    schema: Schema, lines: Lines, totals: dict[str, Total], correction_gap: int | None = None
) -> Workload:
    with lines.path.open("rb") as file:
        file.seek(lines.spans[-1].offset)
        series, _fields, stamp = file.read().splitlines()[-1].decode().split()
    key = dict(tag.split("=") for tag in series.split(",")[1:])[schema.key]
    return Workload(
        schema,
        lines.path,
        lines.rows,
        len(lines.spans),
        lines.spans.__getitem__,
        totals,
        (key, int(stamp) // 10**9),
        correction_gap,
    )


def close(found: float, expected: float) -> bool:
    return math.isclose(found, expected, rel_tol=TOLERANCE, abs_tol=TOLERANCE)


def check_totals(stored: dict[str, Total], sent: dict[str, Total]) -> None:
    def agree(stored: Total, sent: Total) -> bool:
        return stored.readings == sent.readings and close(stored.sum, sent.sum)

    wrong = [
        f"{field} has {stored.get(field)} but was sent {sent.get(field)}"
        for field in sorted(stored.keys() | sent.keys())
        if not (field in stored and field in sent and agree(stored[field], sent[field]))
    ]
    if wrong:
        raise BenchmarkError("wrong answers: " + "; ".join(wrong))
