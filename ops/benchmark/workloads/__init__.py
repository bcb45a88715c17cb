"""A workload is a file of line protocol, cut into requests, with the totals that it must give.

It is generated once and kept on disk, so that no core is spent making rows during a measurement.
"""

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from .. import cache_folder, say

ROWS_PER_REQUEST = 10_000

# A line of line protocol, and its values in the order of the workload's fields.
Row = tuple[str, tuple[float, ...]]


class Request(NamedTuple):
    offset: int
    length: int


class Total(NamedTuple):
    readings: int
    sum: float


@dataclass(frozen=True)
class Schema:
    measurement: str
    tags: tuple[str, ...]
    # The tag that tells series apart without the others.
    key: str
    fields: tuple[str, ...]


@dataclass(frozen=True)
class Workload:
    schema: Schema
    origin: str
    path: Path
    requests: list[Request]
    rows: int
    totals: dict[str, Total]


def cached(schema: Schema, variant: str, origin: str, rows: Iterable[Row]) -> Workload:
    """Reads `rows` only if the cache lacks this variant or the generators have changed."""
    folder = cache_folder() / "workloads"
    folder.mkdir(exist_ok=True)
    name = f"{schema.measurement}-{variant}"
    lines, index = folder / f"{name}.lp", folder / f"{name}.json"
    sources = sorted(Path(__file__).parent.glob("*.py"))
    generator = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()

    if not (lines.exists() and index.exists() and generator in index.read_text()):
        say(f"generating {name}")
        # The index goes first and returns last, so that an interrupted file is never used.
        index.unlink(missing_ok=True)
        partial = index.with_suffix(".partial")
        partial.write_text(json.dumps({"generator": generator, **write(lines, schema, rows)}))
        partial.rename(index)

    stored = json.loads(index.read_text())
    requests = [Request(*request) for request in stored["requests"]]
    totals = {field: Total(stored["rows"], total) for field, total in stored["sums"].items()}
    return Workload(schema, origin, lines, requests, stored["rows"], totals)


def write(path: Path, schema: Schema, rows: Iterable[Row]) -> dict[str, object]:
    remaining = iter(rows)
    requests: list[Request] = []
    subtotals: list[list[float]] = []
    count = 0
    with path.open("wb") as file:
        while batch := list(islice(remaining, ROWS_PER_REQUEST)):
            body = "".join([line for line, _ in batch]).encode()
            requests.append(Request(file.tell(), len(body)))
            file.write(body)
            subtotals.append(column_sums([values for _, values in batch]))
            count += len(batch)
    sums = dict(zip(schema.fields, column_sums(subtotals), strict=True))
    return {"rows": count, "sums": sums, "requests": requests}


def column_sums(rows: Iterable[Sequence[float]]) -> list[float]:
    return [math.fsum(column) for column in zip(*rows, strict=True)]
