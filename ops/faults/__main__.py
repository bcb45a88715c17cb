"""Runs the real Weir under faults, on loopback, and checks every answer against a naive model.

A seed fixes a run's scenario, workload and faults, but not the timing of its threads. A run fails
if an acknowledged change is lost, counted twice or applied in part, if an answer is stale or wrong,
if an error after damage does not name the object, if Weir does not recover by itself, or if
`weir verify` disagrees at the end. Its logs and data are then kept.

The Kafka and Cassandra of ops/services are used if they are up, and are never stopped or paused.

environment:
  WEIR_BINARY     a ready weir to use in place of a release build
"""

import argparse
import multiprocessing
import os
import shutil
import sys
import tempfile
import textwrap
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

from . import HarnessError
from .perform import perform
from .report import Plan, Result, print_result, print_summary
from .run import Setup
from .scenarios import SCENARIOS, scenario_of
from .services import shared, tool
from .shim import Sabotage

SABOTAGES = {"drop-journal": Sabotage.DROP_JOURNAL, "skip-sync": Sabotage.SKIP_SYNC}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="ops/chaos",
        description=__doc__,
        epilog="scenarios:\n"
        + textwrap.indent(textwrap.fill(" ".join(SCENARIOS), 96, break_on_hyphens=False), "  "),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--seed", type=int, default=0, metavar="N", help="the first run's seed (default: 0)")
    add("--runs", type=positive, metavar="N", help="default: 200, or one for each scenario named")
    add(
        "--scenario",
        action="append",
        choices=SCENARIOS,
        metavar="NAME",
        help="run only these, in turn",
    )
    add("--jobs", type=positive, default=4, metavar="N", help="runs at a time (default: 4)")
    add("--lease", type=positive, default=3, metavar="SECONDS", help="Weir's --lease (default: 3)")
    add("--short", action="store_true", help="brief runs of the quick scenarios, and one sabotaged")
    add(
        "--sabotage",
        choices=SABOTAGES,
        help="break Weir on purpose, by dropping the journal's writes or its syncs;"
        " a run then passes only if the model catches it",
    )
    return parser.parse_args()


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give a number of 1 or more")
    return int(text)


def plan_runs(arguments: argparse.Namespace) -> list[Plan]:
    names, sabotage = arguments.scenario, SABOTAGES.get(arguments.sabotage, Sabotage.HONEST)
    proof = []
    if sabotage and not names:
        names = ["power-cut"]
    elif arguments.short and not names:
        names = [name for name, scenario in SCENARIOS.items() if scenario.in_short]
        proof = [Plan(arguments.seed, "power-cut", Sabotage.SKIP_SYNC)]
    seeds = range(arguments.seed, arguments.seed + (arguments.runs or len(names or range(200))))
    return [
        Plan(seed, names[turn % len(names)] if names else scenario_of(seed), sabotage)
        for turn, seed in enumerate(seeds)
    ] + proof


def main() -> None:
    arguments = parse_arguments()
    plans, binary = plan_runs(arguments), Path(tool("binary"))
    # Not in /tmp, which may be memory.
    parent = Path(os.environ["WEIR_CACHE"], "chaos")
    parent.mkdir(exist_ok=True)
    folder, began = Path(tempfile.mkdtemp(prefix="", dir=parent)), time.monotonic()
    results: list[Result] = []
    with ExitStack() as cleanup:
        tool("shim", folder / "shim.so")
        needed = {name for plan in plans for name in SCENARIOS[plan.scenario].needs}
        ports = {name: cleanup.enter_context(shared(name, folder)) for name in sorted(needed)}
        kafka, cassandra = ports.get("kafka", 0), ports.get("cassandra", 0)
        setup = Setup(
            binary, folder / "shim.so", folder, kafka, cassandra, arguments.short, arguments.lease
        )
        # A process for each run, so that no thread or socket outlives it.
        pool = ProcessPoolExecutor(
            arguments.jobs, multiprocessing.get_context("spawn"), max_tasks_per_child=1
        )
        cleanup.callback(pool.shutdown, cancel_futures=True)
        for done in as_completed([pool.submit(perform, setup, plan) for plan in plans]):
            results.append(done.result())
            print_result(results[-1], setup)
    print_summary(results, time.monotonic() - began)
    if not all(result.passed for result in results):
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    try:
        main()
    except HarnessError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
