"""The four real sets whose stored size is compared, and the table that each becomes for a peer."""

import csv
import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from . import Total
from .signals import OFFICE_FILES

# The file and the flags of each `weir import`.
SETS: dict[str, list[list[str]]] = {
    "daiad": [["meters/daiad_swm_trialA.csv.gz", "--timezone=Europe/Madrid", "--tag=meter=1"]],
    "weusedto": [
        [f"meters/weusedto_{fixture}.csv.gz", f"--set=fixture={fixture}"]
        for fixture in ("washbasin", "shower")
    ],
    "occupancy": [[f"buildings/{name}", "--timezone=Europe/Brussels"] for name in OFFICE_FILES],
    "gcnet": [["exports/toa5_gcnet_cr1000x.dat.gz", "--timezone=UTC"]],
}


class Series(NamedTuple):
    device: str
    field: str
    times: list[int]
    values: list[float]


class Column(NamedTuple):
    name: str
    whole: bool
    has_gaps: bool


@dataclass(frozen=True)
class Table:
    """A CSV file of `device`, `time` and the columns, sorted, in which fields share their times."""

    path: Path
    columns: list[Column]


def totals(every: list[Series]) -> dict[str, Total]:
    values: defaultdict[str, list[float]] = defaultdict(list)
    for series in every:
        values[series.field] += series.values
    return {field: Total(len(each), math.fsum(each)) for field, each in values.items()}


def write_table(every: list[Series], path: Path) -> Table:
    rows: defaultdict[tuple[str, int], dict[str, float]] = defaultdict(dict)
    for series in every:
        for time, value in zip(series.times, series.values, strict=True):
            rows[series.device, time][series.field] = int(value) if value % 1 == 0 else value
    columns = [
        Column(
            field,
            whole=all(isinstance(row.get(field, 0), int) for row in rows.values()),
            has_gaps=any(field not in row for row in rows.values()),
        )
        for field in sorted({series.field for series in every})
    ]
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [*key, *(rows[key].get(column.name) for column in columns)] for key in sorted(rows)
        )
    return Table(path, columns)
