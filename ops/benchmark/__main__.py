"""Loads the campus workload into Weir and its peers, and compares speed and peak memory.

Values come from the real series in WEIR_TEST_DATA, or from a seeded simulator without it.
"""

import argparse
import json
import os
import signal
import sys
from pathlib import Path

from . import BenchmarkError, ingest, report
from .engines import Engine
from .engines.questdb import QuestDB
from .engines.weir import Weir
from .workloads import campus

ENGINES: dict[str, type[Engine]] = {engine.name: engine for engine in (Weir, QuestDB)}
WARM_UP_DAYS = 2


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ops/bench", description=__doc__)
    add = parser.add_argument
    add("--days", type=positive, default=90, help="days of readings (default: 90)")
    add("--rounds", type=positive, default=1, help="report the median of this many (default: 1)")
    add("--only", choices=ENGINES, action="append", help="run just this engine; may be repeated")
    add("--weir", type=Path, metavar="PATH", help="use this binary instead of building one")
    add("--json", action="store_true", help="print JSON, with every round")
    return parser.parse_args()


def run(arguments: argparse.Namespace) -> None:
    given = {Weir.name: arguments.weir}
    engines = [
        engine(given.get(name))
        for name, engine in ENGINES.items()
        if name in (arguments.only or ENGINES)
    ]
    data = Path(folder) if (folder := os.environ.get("WEIR_TEST_DATA")) else None
    warm_up = campus.workload("warm_up", WARM_UP_DAYS, data)
    workload = campus.workload("campus", arguments.days, data)
    summary = report.summarise(workload, ingest.run(engines, warm_up, workload, arguments.rounds))
    print(json.dumps(summary, indent=2) if arguments.json else report.table(summary))


def main() -> None:
    # Unwinding stops the server and deletes its data; the default action would leave both.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        run(parse_arguments())
    except (BenchmarkError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
