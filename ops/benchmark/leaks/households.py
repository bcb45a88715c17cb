"""The real DAIAD meters: alerts on them as they are, and how many added leaks are found.

Each meter gets one leak, which starts at the same time whatever its size. A leak is found if an
episode is raised during it that the unaltered meter does not have.
"""

import math
import random
from pathlib import Path
from statistics import median
from typing import NamedTuple

from ..workloads.campus import DAY, HOUR
from . import Episode, Record, Trial, table

METERS = "meters/daiad_swm_trialA.csv.gz"
ZONE = "Europe/Madrid"
RULES = {"continuous_flow": 'quiet = "2 L"', "night_flow": 'floor = "5 L/h"'}
LITRES_PER_HOUR = (1, 3, 6, 12, 30)
LEAK_DAYS = 14
# Enough for the 28 nights of a baseline.
HISTORY_DAYS = 35
DAYS_PER_YEAR = 365.25


class Outcome(NamedTuple):
    no_data: bool
    already_open: bool
    delay_hours: float | None


def report(trial: Trial, data: Path, seed: int) -> list[str]:
    def backtests(dataset: str, records: dict[str, Record]) -> dict[str, list[Episode]]:
        return {
            rule: trial.backtest(dataset, f'rule = "{rule}", {settings}', records)
            for rule, settings in RULES.items()
        }

    trial.define("unaltered", ZONE, "total", "counter", "L")
    flags = [f"--timezone={ZONE}", "--tag=meter=1", "--field=total=3"]
    trial.weir.import_file(trial.port, "unaltered", data / METERS, flags)
    # Read back, so that the leaks are added to readings whose local times Weir has resolved.
    records = trial.records("unaltered")
    unaltered, starts = backtests("unaltered", records), choose_starts(records, seed)

    rows: dict[str, list[list[object]]] = {rule: [] for rule in RULES}
    for rate in LITRES_PER_HOUR:
        dataset = f"leak-{rate}"
        leaking = {meter: with_leak(records[meter], start, rate) for meter, start in starts.items()}
        trial.define(dataset, ZONE, "total", "counter", "L")
        trial.import_records(dataset, "total", leaking)
        for rule, episodes in backtests(dataset, leaking).items():
            outcomes = [
                outcome(meter, records[meter], start, unaltered[rule], episodes)
                for meter, start in starts.items()
            ]
            rows[rule].append([f"`{rule}`", rate, *summary(outcomes)])

    headings = ["Rule", "Leak, L/h", "Found", "No data", "Already open", "Found in the rest"]
    return [
        *on_unaltered(records, unaltered),
        f"### Steady leaks of {LEAK_DAYS} days",
        f"Added to the {len(starts)} meters whose records are long enough, with seed {seed}."
        ' "No data" counts meters without a reading during the leak, and "Already open" the others'
        " that were in an episode when it began. Delays are of all the leaks found.",
        table(
            [*headings, "Median delay, h", "90th percentile, h"],
            [row for each in rows.values() for row in each],
        ),
    ]


def on_unaltered(records: dict[str, Record], episodes: dict[str, list[Episode]]) -> list[str]:
    days = sum(len({time // DAY for time in record.times}) for record in records.values())
    years = days / DAYS_PER_YEAR
    rows = [
        [
            f"`{rule}`",
            f"`{RULES[rule]}`",
            len(found),
            len({episode.meter for episode in found}),
            f"{len(found) / years:.2f}",
        ]
        for rule, found in episodes.items()
    ]
    return [
        "### Unaltered DAIAD meters",
        f"{len(records)} meters, with {years:.1f} meter-years of days that have a reading."
        " The data has no labels, so these episodes may be real leaks.",
        table(["Rule", "Setting", "Episodes", "Meters affected", "Episodes a meter-year"], rows),
    ]


def choose_starts(records: dict[str, Record], seed: int) -> dict[str, int]:
    chance, starts = random.Random(seed), {}
    for meter, (times, _) in sorted(records.items()):
        earliest, latest = times[0] + HISTORY_DAYS * DAY, times[-1] - LEAK_DAYS * DAY
        if earliest <= latest:
            starts[meter] = chance.randint(earliest, latest)
    return starts


def with_leak(record: Record, start: int, litres_per_hour: int) -> Record:
    """What has leaked stays on the register after the repair."""
    seconds = (min(max(time - start, 0), LEAK_DAYS * DAY) for time in record.times)
    lost = (round(litres_per_hour * each / HOUR) for each in seconds)
    return Record(record.times, [sum(both) for both in zip(record.values, lost, strict=True)])


def outcome(
    meter: str, record: Record, start: int, unaltered: list[Episode], leaking: list[Episode]
) -> Outcome:
    end = start + LEAK_DAYS * DAY
    before = [episode for episode in unaltered if episode.meter == meter]
    raised = {each.raised for each in leaking if each.meter == meter and start < each.raised <= end}
    new = raised - {episode.raised for episode in before}
    no_data = not any(start < time <= end for time in record.times)
    return Outcome(
        no_data,
        not no_data and any(episode.is_open_at(start) for episode in before),
        (min(new) - start) / HOUR if new else None,
    )


def summary(outcomes: list[Outcome]) -> list[object]:
    def share(among: list[Outcome]) -> str:
        found = sum(each.delay_hours is not None for each in among)
        return f"{found} of {len(among)} ({found / len(among):.0%})" if among else "-"

    delays = sorted(each.delay_hours for each in outcomes if each.delay_hours is not None)
    return [
        share(outcomes),
        sum(each.no_data for each in outcomes),
        sum(each.already_open for each in outcomes),
        share([each for each in outcomes if not (each.no_data or each.already_open)]),
        f"{median(delays):.0f}" if delays else "-",
        f"{delays[math.ceil(0.9 * len(delays)) - 1]:.0f}" if delays else "-",
    ]
