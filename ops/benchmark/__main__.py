"""Measures Weir and its peers on the same data, checks their answers, and judges each target.

parts:
  ingest       the campus as line protocol: rate and peak memory
  queries      six queries on the compacted campus, and five of them as SQL
  dashboard    p99 of the narrow queries during ingest at 200,000 rows a second
  late         the campus with 20% of rows late or corrected
  series       a million series with four readings each
  kafka        the campus as a backlog of JSON messages, against a consumer that only counts
  latency      from a Kafka produce to visible in a query, at 50,000 readings a second
  subscribers  from a write to its event, with 200 subscribers; memory over ten minutes
  size         bytes a reading on four real sets
  catalog      search and selection by entity among a million series
  tenfold      Weir on ten times the days, against itself
  growth       a year of ten-minute seals, early against late; memory for a million series
  counter      the last day's use of a counter with dropouts, after ten years against one

parts that run only when named:
  plant        ordinary SQL on 1,000 machines: hot, compacted, and with a cold cache
  estate       two years of 100,000 hourly meters with faults, sealed each hour
  ten_million  ten million series with a day of hourly readings
  reprocess    a reprocess after one of 100 sources has changed, against all of them

variables:
  WEIR_TEST_DATA  the folder of real files; without it values are simulated and size is left out
  WEIR_BINARY     a ready weir to use in place of a build; count_kafka is then taken from
                  examples/ beside it, or else from the last release build
  WEIR_CACHE      where peers and generated workloads are kept, about 7 GB, and 5 for plant

examples:
  ops/bench --output all
  ops/bench ingest queries --engines weir --against all/results.json
  ops/bench plant --seed 7 --scale 0.1
  ops/bench estate ten_million --scale 0.1 --days 60

The exit status is 1 after a wrong answer or a failure, but not for a missed target.
"""

import argparse
import json
import os
import random
import signal
import sys
import time
from collections.abc import Callable, Collection
from pathlib import Path

from . import BenchmarkError, chart, earlier, programs, report, say, targets
from .engines import Embedded, Engine
from .engines.clickhouse import ClickHouse
from .engines.duckdb import DuckDB
from .engines.questdb import QuestDB
from .engines.victoriametrics import VictoriaMetrics
from .engines.weir import Weir
from .parts import (
    Run,
    campus,
    catalog,
    counter,
    estate,
    growth,
    ingest,
    kafka,
    latency,
    plant,
    reprocess,
    size,
    subscribers,
    ten_million,
    tenfold,
)
from .workloads.campus import DEVICES, Campus
from .workloads.estate import DAYS
from .workloads.queries import PANEL_DEVICES

SERVERS: tuple[type[Engine], ...] = (Weir, QuestDB, VictoriaMetrics)
EMBEDDED: tuple[type[Embedded], ...] = (DuckDB, ClickHouse)
ENGINES = [*(kind.name for kind in SERVERS), *(kind.name for kind in EMBEDDED), kafka.COUNTER]
PARTS: dict[str, Callable[[Run], None]] = {
    "ingest": campus.run_campus,
    "queries": campus.run_campus,
    "dashboard": campus.run_campus,
    "late": ingest.run_late,
    "series": ingest.run_series,
    "kafka": kafka.run_kafka,
    "latency": latency.run_latency,
    "subscribers": subscribers.run_subscribers,
    "size": size.run_size,
    "catalog": catalog.run_catalog,
    "tenfold": tenfold.run_tenfold,
    "growth": growth.run_growth,
    "counter": counter.run_counter,
    "plant": plant.run_plant,
    "estate": estate.run_estate,
    "ten_million": ten_million.run_ten_million,
    "reprocess": reprocess.run_reprocess,
}
LONG_PARTS = ("estate", "ten_million", "reprocess")
USUAL_PARTS = [part for part in PARTS if part not in ("plant", *LONG_PARTS)]
# In `size`, the peers are given the readings that Weir imported.
PARTS_OF_WEIR_ALONE = (
    "latency",
    "subscribers",
    "catalog",
    "tenfold",
    "growth",
    "counter",
    *LONG_PARTS,
)
PARTS_NEEDING_WEIR = ("size", *PARTS_OF_WEIR_ALONE)
PARTS_WITHOUT_SERVER_PEERS = ("kafka", *PARTS_OF_WEIR_ALONE)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return int(text)


def fraction(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not above 0 and at most 1")
    return float(text)


def one_of(choices: Collection[str], text: str) -> str:
    if text not in choices:
        raise argparse.ArgumentTypeError(f"{text!r} is not one of: {', '.join(choices)}")
    return text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="ops/bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "parts",
        nargs="*",
        type=lambda text: one_of(PARTS, text),
        metavar="PART",
        help="default: all but those that must be named",
    )
    add(
        "--engines",
        type=lambda text: [one_of(ENGINES, name) for name in text.split(",")],
        default=ENGINES,
        metavar="NAME,...",
        help=f"default: {', '.join(ENGINES)}",
    )
    add(
        "--scale", type=fraction, default=1.0, help="a share of the devices and series, for a trial"
    )
    add(
        "--rounds",
        type=positive,
        default=1,
        help="report the median of this many loads (default: 1)",
    )
    add(
        "--minutes",
        type=positive,
        default=subscribers.MINUTES,
        help=f"how long subscribers goes on, and growth at most (default: {subscribers.MINUTES})",
    )
    add("--days", type=positive, default=DAYS, help=f"how long the estate lives (default: {DAYS})")
    add(
        "--seed",
        type=int,
        default=random.randrange(10**6),
        help="draws the devices and windows that plant asks about (default: a new one)",
    )
    add(
        "--against",
        type=Path,
        metavar="FILE",
        help="take the peers that --engines leaves out from this earlier results.json",
    )
    add("--output", type=Path, metavar="DIR", help="write results.json and ratios.svg there")
    add("--json", action="store_true", help="print JSON, with every figure, in place of the table")
    return parser.parse_intermixed_args()


def can_run(part: str, engines: list[str]) -> bool:
    if Weir.name in engines:
        return True
    return kafka.COUNTER in engines if part == "kafka" else part not in PARTS_NEEDING_WEIR


def plan(arguments: argparse.Namespace) -> Run:
    """Installs the servers first, so that no build runs beside a measurement or fails late."""
    names = [name for name in ENGINES if name in arguments.engines]
    asked = [part for part in PARTS if part in (arguments.parts or USUAL_PARTS)]
    parts = [part for part in asked if can_run(part, names)]
    if not parts:
        raise BenchmarkError(f"{', '.join(asked)} needs weir; add it to --engines")
    if Weir.name in names:
        programs.install(Weir.name)
    loads = any(part not in PARTS_WITHOUT_SERVER_PEERS for part in parts)
    if "kafka" in parts and kafka.COUNTER in names:
        programs.install("count_kafka")
    kinds = [kind for kind in SERVERS if loads and kind.name in names]
    if all(part in ("plant", *PARTS_WITHOUT_SERVER_PEERS) for part in parts):
        # It has no SQL, and takes minutes to build.
        kinds = [kind for kind in kinds if kind is not VictoriaMetrics]
    data = Path(folder) if (folder := os.environ.get("WEIR_TEST_DATA")) else None
    run = Run(
        parts,
        names,
        servers=[kind() for kind in kinds],
        embedded=[kind for kind in EMBEDDED if kind.name in names],
        campus=Campus(max(PANEL_DEVICES, round(DEVICES * arguments.scale)), data),
        data=data,
        scale=arguments.scale,
        rounds=arguments.rounds,
        minutes=arguments.minutes,
        days=arguments.days,
        seed=arguments.seed,
    )
    if run.scale < 1:
        run.note(f"This is a trial at scale {run.scale:g}; the targets are set for scale 1.")
    if "estate" in parts and run.days != DAYS:
        run.note(f"The estate lived {run.days} days, and not {DAYS}.")
    if left_out := [part for part in asked if part not in parts]:
        run.note(f"Left out, for want of weir in --engines: {', '.join(left_out)}.")
    if arguments.against:
        earlier.borrow(run, arguments.against)
    return run


def measure(run: Run) -> None:
    for work in dict.fromkeys(PARTS[part] for part in run.parts):
        name = ", ".join(part for part in run.parts if PARTS[part] is work)
        say(f"== {name}")
        started = time.monotonic()
        with run.attempt(name):
            work(run)
        say(f"== {name} took {time.monotonic() - started:.0f} s")


def show(run: Run, arguments: argparse.Namespace) -> None:
    sections = [section for section in targets.judge(run.figures) if section.part in run.parts]
    summary = json.dumps(report.summary(run, sections), indent=2)
    print(summary if arguments.json else report.table(run, sections))
    if arguments.output:
        (arguments.output / "results.json").write_text(summary + "\n")
        picture = arguments.output / "ratios.svg"
        if bars := chart.bars(sections):
            picture.write_text(chart.svg(bars))
        else:
            # An earlier run's chart would pass for this one's.
            picture.unlink(missing_ok=True)


def main() -> None:
    # Unwinding stops the server and deletes its data; the default action would leave both.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    arguments = parse_arguments()
    try:
        if arguments.output:
            arguments.output.mkdir(parents=True, exist_ok=True)
        run = plan(arguments)
        measure(run)
        show(run, arguments)
    except (BenchmarkError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(1 if run.failures else 0)


if __name__ == "__main__":
    main()
