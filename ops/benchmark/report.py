"""A run as a table for people, and as JSON."""

import os
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from .parts import Run
from .targets import WEIR, Row, Section

HEADINGS = {"victoriametrics": "victoria"}
KEY = (
    "Ratios are to the best peer of each row: of speed for rates and times, of amount for memory"
    " and bytes.\nUnder bytes, duckdb is Parquet with zstd, and means are geometric."
    " At ten times, a ratio is to Weir's figure at 1x."
)


def conditions(run: Run) -> dict[str, Any]:
    described = Path("/proc/cpuinfo").read_text().partition("model name")[2]
    return {
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
        "processor": described.partition("\n")[0].strip(":\t ") or os.uname().machine,
        "cores": len(os.sched_getaffinity(0)),
        "values": run.campus.origin,
        "devices": run.campus.devices,
        "scale": run.scale,
        "rounds": run.rounds,
        "seed": run.seed,
    }


def summary(run: Run, sections: list[Section]) -> dict[str, Any]:
    rows = [{"section": each.title, **asdict(row)} for each in sections for row in each.rows]
    remarks = {"notes": run.notes, "failures": run.failures}
    return {**conditions(run), **remarks, "targets": rows, "figures": run.figures}


def table(run: Run, sections: list[Section]) -> str:
    heading = "{devices} devices with {values} values, on {cores} cores of {processor}"
    lines = [heading.format_map(conditions(run))]
    for title, group in groupby(sections, lambda section: section.title):
        rows = [row for section in group for row in section.rows]
        found = {name for row in rows for name in row.figures}
        names = sorted(found, key=lambda name: (name != WEIR, name))
        headings = [HEADINGS.get(name, name) for name in names]
        lines += ["", line(title, headings, "ratio", "target", "")]
        for row in rows:
            figures = [number(row.figures[name]) if name in row.figures else "" for name in names]
            ratio = "" if row.ratio is None else f"{row.ratio:.2f}x"
            lines.append(line(f"  {row.label}", figures, ratio, row.target, verdict(row)))
    verdicts = [row.met for section in sections for row in section.rows if row.target]
    tally = f"{verdicts.count(True)} met, {verdicts.count(False)} missed"
    lines += ["", f"{tally}, {verdicts.count(None)} not judged.", KEY]
    return "\n".join([*lines, *run.notes, *run.failures])


def line(label: str, figures: list[str], ratio: str, target: str, outcome: str) -> str:
    cells = "".join(f"{figure:>11}" for figure in figures)
    return f"{label:<30}{cells:<55}{ratio:>9}  {target:<15}{outcome}".rstrip()


def number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def verdict(row: Row) -> str:
    return {True: "met", False: "MISSED", None: "-" if row.target else ""}[row.met]
