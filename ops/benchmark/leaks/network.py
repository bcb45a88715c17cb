"""BattLeDIM 2019, a simulated town: which of its abrupt leaks `night_flow` finds in the inflow.

A leak is found by an episode raised within ten days of its start, and an episode finds one leak
at most. The files name no zone and their clock never changes, so it is taken as UTC.
"""

import csv
import gzip
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ..workloads.campus import DAY, HOUR
from . import Episode, Record, Trial, table

FLOWS = "meters/battledim_2019_flows.csv.gz"
LEAKS = "meters/battledim_2019_leaks.txt"
# Chosen before any result was seen. Tuning them on these nine leaks would flatter the rule.
SETTINGS = ('floor = "5 m3/h"', 'share = 0.05, floor = "5 m3/h"')
WITHIN_DAYS = 10


class Leak(NamedTuple):
    start: int
    pipe: str
    abrupt: bool

    def explains(self, episode: Episode) -> bool:
        return self.start < episode.raised <= self.start + WITHIN_DAYS * DAY


def report(trial: Trial, data: Path) -> list[str]:
    records, leaks = {"town": inflow(data / FLOWS)}, read_leaks(data / LEAKS)
    trial.define("network", "UTC", "flow", "sample", "m3/h")
    trial.import_records("network", "flow", records)
    abrupt = [leak for leak in leaks if leak.abrupt]
    runs = [trial.backtest("network", f'rule = "night_flow", {each}', records) for each in SETTINGS]

    totals, columns = [], []
    for settings, episodes in zip(SETTINGS, runs, strict=True):
        found = match(abrupt, episodes)
        stray = [each for each in episodes if not any(leak.explains(each) for leak in leaks)]
        dates = f" ({', '.join(date(each.raised) for each in stray)})" if stray else ""
        score = f"{len(found)} of {len(abrupt)}"
        totals.append([f"`{settings}`", score, len(episodes), f"{len(stray)}{dates}"])
        columns.append([verdict(leak, found.get(leak), episodes) for leak in abrupt])
    return [
        "### BattLeDIM 2019 (simulated)",
        f"`night_flow` on p227 + p235 - PUMP_1. An episode matches a leak that started up to"
        f" {WITHIN_DAYS} days before it was raised. The last column also allows for the starts of"
        f" the {len(leaks) - len(abrupt)} leaks that grow slowly.",
        table(["Settings", "Abrupt leaks found", "Episodes", "Matching no leak's start"], totals),
        table(
            ["Pipe", "Start", *(f"Delay with `{settings}`" for settings in SETTINGS)],
            [
                [leak.pipe, date(leak.start), *cells]
                for leak, *cells in zip(abrupt, *columns, strict=True)
            ],
        ),
    ]


def inflow(path: Path) -> Record:
    """What enters the town, less what is pumped on to its tank."""
    record = Record([], [])
    with gzip.open(path, "rt") as file:
        for row in csv.DictReader(file, delimiter=";"):
            record.times.append(instant(row.pop("Timestamp")))
            flow = {name: float(cell.replace(",", ".")) for name, cell in row.items()}
            record.values.append(round(flow["p227"] + flow["p235"] - flow["PUMP_1"], 2))
    return record


def read_leaks(path: Path) -> list[Leak]:
    lines = [line for line in path.read_text().splitlines() if line and not line.startswith("#")]
    rows = csv.reader(lines, skipinitialspace=True)
    return sorted(Leak(instant(at), pipe, kind == "abrupt") for pipe, at, _, _, kind, _ in rows)


def match(leaks: list[Leak], episodes: list[Episode]) -> dict[Leak, Episode]:
    found: dict[Leak, Episode] = {}
    for leak in leaks:
        if free := [e for e in episodes if leak.explains(e) and e not in found.values()]:
            found[leak] = free[0]
    return found


def verdict(leak: Leak, found: Episode | None, episodes: list[Episode]) -> str:
    if found:
        return f"{(found.raised - leak.start) / HOUR:.0f} h"
    if any(episode.is_open_at(leak.start) for episode in episodes):
        return "missed; an episode was already open"
    return "missed"


def instant(text: str) -> int:
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


def date(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}"
