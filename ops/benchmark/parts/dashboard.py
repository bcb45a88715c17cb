"""The p99 of the narrow queries while further days of the campus arrive at a steady pace.

Each query has a process and a connection to itself. It is asked in turn about the history, where
the answer is checked, and about the days that are arriving, where engines may rightly differ in
how much they show yet. `latest` is always of the second kind.
"""

import random
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

from .. import loader, wire
from ..engines import Dialect, Engine
from ..programs import PROCESSES
from ..server import Server
from ..workloads import check_totals
from ..workloads.campus import DAY, DAYS, DEVICES, START, STEPS_PER_DAY
from ..workloads.queries import NARROW, Query, check, variants
from ..workloads.replay import replay
from . import Run, ingest, p99

ROWS_PER_SECOND = 200_000
# 26 seconds at that pace, which gives each query a thousand samples.
FURTHER_DAYS = 36
QUERIES_PER_SECOND = 40
WARM_UP_SECONDS = 1
# How far back `latest` looks in an engine that needs a limit: a second and a half of ingest.
LOOK_BACK = 2 * DAY
# Further behind than this, an engine was measured under a lighter load than the others.
PACE_TOLERANCE = 0.95

# In a reader: how many days have begun to arrive, shared with the loader; 0 once it is done.
days_begun: Any = None


class Sample(NamedTuple):
    query: Query
    live: bool
    reply: wire.Reply


def measure(run: Run, engine: Engine, server: Server) -> None:
    campus = run.campus
    pace = ROWS_PER_SECOND * campus.devices / DEVICES
    days = max(8, round(FURTHER_DAYS * run.scale))
    day, ready = PROCESSES.RawValue("i", DAYS), PROCESSES.Semaphore(0)

    with (
        replay(campus, range(DAYS, DAYS + days)) as workload,
        ProcessPoolExecutor(len(NARROW), PROCESSES, join, (day, ready)) as pool,
    ):
        interval = days * STEPS_PER_DAY * campus.devices / pace / workload.requests

        def hold_back(index: int) -> None:
            time.sleep(max(0, started + index * interval - time.monotonic()))
            day.value = DAYS + 1 + index * days // workload.requests

        try:
            readers = {
                name: pool.submit(read, server.port, engine.dialect, name, campus.devices)
                for name in NARROW
            }
            for _ in readers:
                ready.acquire(timeout=60)
            time.sleep(WARM_UP_SECONDS)
            started = time.monotonic()
            loader.load(server.port, workload, hold_back)
            hold_back(workload.requests)
        finally:
            day.value = 0
        ingest.await_rows(engine, server, workload)
        achieved = workload.rows / (time.monotonic() - started)
        samples = {name: reader.result() for name, reader in readers.items()}

    check_totals(engine.totals(server.port, workload), workload.totals)
    run.record("dashboard.rows_per_second", engine.name, achieved)
    if achieved < PACE_TOLERANCE * pace:
        run.note(
            f"For `dashboard`, {engine.name} took {achieved:,.0f} rows a second of {pace:,.0f}."
        )
    for name, each in samples.items():
        for query, live, reply in each:
            answer = engine.dialect.read(query, reply.bodies)
            if not live:
                check(campus, query, answer)
        figure = p99([sample.reply.seconds for sample in each]) * 1000
        run.record(f"dashboard.{name}.p99_ms", engine.name, figure)


def join(day: Any, ready: Any) -> None:
    global days_begun
    days_begun = day
    ready.release()


def read(port: int, dialect: Dialect, name: str, devices: int) -> list[Sample]:
    chance, queries = random.Random(name), variants(name, devices, DAYS)
    samples: list[Sample] = []
    with wire.Connection(port) as connection:
        for turn, days in enumerate(ticks(chance)):
            query, live = next(queries), name == "latest" or turn % 2 == 1
            if live:
                end = START + days * DAY
                length = LOOK_BACK if name == "latest" else query.end - query.start
                query = query._replace(start=end - length, end=end)
            reply = connection.ask(dialect.requests(query))
            if days > DAYS:
                samples.append(Sample(query, live, reply))
    return samples


def ticks(chance: random.Random) -> Iterator[int]:
    """Gives the days begun so far, at uneven intervals so as not to keep step with the writes."""
    while days := days_begun.value:
        due = time.monotonic() + chance.uniform(0.5, 1.5) / QUERIES_PER_SECOND
        yield days
        time.sleep(max(0, due - time.monotonic()))
