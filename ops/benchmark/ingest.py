"""Times a load from its first byte until a query sees its last row, then checks what was stored."""

import math
import os
import time
from dataclasses import dataclass

from . import BenchmarkError, client, say
from .engines import Engine
from .server import Server, running
from .workloads import Total, Workload

# Engines add in different orders, so sums differ in their last digits.
SUM_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Round:
    acknowledged_seconds: float
    visible_seconds: float
    client_cpu_seconds: float
    resent_requests: int
    peak_memory_mib: float


def run(
    engines: list[Engine], warm_up: Workload, workload: Workload, rounds: int
) -> dict[str, list[Round]]:
    results: dict[str, list[Round]] = {engine.name: [] for engine in engines}
    for number in range(1, rounds + 1):
        # Alternated, so that a machine that drifts favours no engine.
        for engine in engines if number % 2 else reversed(engines):
            with running(engine) as server:
                # In the same process, or a JVM would be timed while it compiles.
                measure(engine, server, warm_up)
                result = measure(engine, server, workload)
            say(f"round {number}: {engine.name} took {result.visible_seconds:.2f} s")
            results[engine.name].append(result)
    return results


def measure(engine: Engine, server: Server, workload: Workload) -> Round:
    engine.define(server.port, workload.schema)
    settle_disk(workload)

    started, cpu_before = time.monotonic(), time.process_time()
    resent = client.load(server.port, workload)
    acknowledged = time.monotonic() - started
    server.wait_until(
        f"all {workload.rows:,} rows were visible",
        lambda: engine.visible_rows(server.port, workload.schema) >= workload.rows,
    )
    visible, cpu = time.monotonic() - started, time.process_time() - cpu_before
    # Read before the check, whose full scan is no part of ingest.
    memory = server.peak_memory_mib()

    check(engine.totals(server.port, workload.schema), workload.totals)
    return Round(acknowledged, visible, cpu, resent, memory)


def settle_disk(workload: Workload) -> None:
    """Keeps the reading of the workload, and the flushing of earlier writes, off the clock."""
    with workload.path.open("rb") as lines:
        while lines.read(1 << 20):
            pass
    os.sync()


def check(stored: dict[str, Total], sent: dict[str, Total]) -> None:
    wrong = [
        f"{field} has {stored.get(field)} but was sent {sent.get(field)}"
        for field in sorted(stored.keys() | sent.keys())
        if not (field in stored and field in sent and agree(stored[field], sent[field]))
    ]
    if wrong:
        raise BenchmarkError("wrong answers: " + "; ".join(wrong))


def agree(stored: Total, sent: Total) -> bool:
    return stored.readings == sent.readings and math.isclose(
        stored.sum, sent.sum, rel_tol=SUM_TOLERANCE
    )
