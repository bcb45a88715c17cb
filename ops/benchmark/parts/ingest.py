"""Times a load from its first byte until a query sees its last row, then checks what was stored."""

import os
import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

from .. import loader
from ..engines import Engine
from ..server import Server, running
from ..workloads import Workload, check_totals, late, series
from . import Run

WARM_UP_DAYS = 4


class Round(NamedTuple):
    rows_per_second: float
    peak_memory_mib: float
    acknowledged_seconds: float
    visible_seconds: float
    client_cpu_seconds: float
    resent_requests: int


def run_late(run: Run) -> None:
    compare(run, "late", late.workload(run.campus))


def run_series(run: Run) -> None:
    compare(run, "series", series.workload(run.campus, max(1, round(series.SERIES * run.scale))))


def compare(
    run: Run,
    name: str,
    workload: Workload,
    afterwards: Callable[[Engine, Server], None] = lambda _engine, _server: None,
) -> None:
    """`afterwards` is given each engine's last server, still loaded."""
    corrections = workload.correction_gap is not None
    rounds: dict[str, list[Round]] = {engine.name: [] for engine in run.servers}
    for number in range(1, run.rounds + 1):
        # Alternated, so that a machine that drifts favours no engine.
        for engine in run.servers if number % 2 else reversed(run.servers):
            with run.attempt(name), running(engine, corrections) as server:
                warm_up(run, engine, server)
                rounds[engine.name].append(measure(engine, server, workload))
                if number == run.rounds:
                    record(run, name, engine, rounds[engine.name])
                    afterwards(engine, server)


def warm_up(run: Run, engine: Engine, server: Server) -> None:
    """In the same process as the measurement, or a JVM would be timed while it compiles."""
    measure(engine, server, run.campus.workload("warm_up", WARM_UP_DAYS))


def record(run: Run, name: str, engine: Engine, rounds: list[Round]) -> None:
    for figure, values in zip(Round._fields, zip(*rounds, strict=True), strict=True):
        run.record(f"{name}.{figure}", engine.name, median(values))


def measure(engine: Engine, server: Server, workload: Workload) -> Round:
    engine.define(server.port, workload.schema)
    settle_disk(workload)

    started, cpu_before = time.monotonic(), time.process_time()
    resent = loader.load(server.port, workload)
    acknowledged = time.monotonic() - started
    await_rows(engine, server, workload)
    visible, cpu = time.monotonic() - started, time.process_time() - cpu_before
    # Read before the check, whose full scan is no part of ingest.
    memory = server.peak_memory_mib()

    check_totals(engine.totals(server.port, workload), workload.totals)
    return Round(workload.rows / visible, memory, acknowledged, visible, cpu, resent)


def await_rows(engine: Engine, server: Server, workload: Workload) -> None:
    server.wait_until(
        f"all {workload.rows:,} rows were visible", lambda: engine.caught_up(server.port, workload)
    )


def settle_disk(workload: Workload) -> None:
    """Keeps the reading of the workload, and the flushing of earlier writes, off the clock."""
    with workload.path.open("rb") as lines:
        while lines.read(1 << 20):
            pass
    os.sync()
