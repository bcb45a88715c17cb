"""The use of a counter with dropouts, after ten years against one."""

import time
from statistics import median

from .. import BenchmarkError, client
from ..engines.weir import SERIES, Weir
from ..server import running
from ..workloads.queries import rfc3339
from . import Run

YEARS = (1, 10)
DAY = 86_400
STEP = 300
# 2026-01-01, where both counters end.
END = 1_767_225_600
REPEATS = 301


def lines(years: int) -> bytes:
    """It passes 1 in each step, and reads zero once a day."""
    steps = years * 365 * DAY // STEP
    readings = []
    for step in range(steps + 1):
        total = 0 if step % (DAY // STEP) == 100 else 50_000 + step
        readings.append(f"years{years} total={total} {END - (steps - step) * STEP}\n")
    return "".join(readings).encode()


def time_last_day(port: int, years: int) -> float:
    query = {
        "dataset": f"years{years}",
        "agg": "consumption",
        "from": rfc3339(END - DAY),
        "to": rfc3339(END),
    }
    started = time.perf_counter()
    reply = client.get_json(port, SERIES, query)
    seconds = time.perf_counter() - started
    if abs(reply["series"][0]["consumption"][0] - DAY // STEP) > 1e-6:
        raise BenchmarkError(f"the last day of {years} years is wrong: {reply}")
    return seconds


def run_counter(run: Run) -> None:
    weir = Weir()
    with running(weir) as server:
        for years in YEARS:
            definition = f"datasets.years{years}.fields.total.kind = 'counter'"
            client.fetch(server.port, "/api/v1/apply", definition.encode())
            client.fetch(server.port, "/write?precision=s", lines(years))
        weir.compact(server.port)
        samples: dict[int, list[float]] = {years: [] for years in YEARS}
        for _ in range(REPEATS):
            for years in YEARS:
                samples[years].append(time_last_day(server.port, years))
        for years in YEARS:
            run.record(f"counter.{years}.ms", weir.name, median(samples[years]) * 1000)
