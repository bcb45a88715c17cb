"""The median time of each query after a warm-up. Every timed answer is checked, off the clock."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

from .. import BenchmarkError, wire
from ..engines import Dialect, Embedded, Engine
from ..engines.weir import Weir
from ..server import Server
from ..workloads.campus import DAYS
from ..workloads.queries import ALL, BUT_SCAN, Query, check, from_rows, variants
from . import Run, with_embedded

# Each stage goes on for this long, within its least and most repeats.
STAGE_SECONDS = 1.5
WARM_UP_REPEATS = (2, 3000)
TIMED_REPEATS = (7, 201)

Asked = TypeVar("Asked")
Reply = TypeVar("Reply")


def sample(
    name: str, devices: int, days: int, ask: Callable[[Query], tuple[float, Reply]]
) -> list[tuple[Query, float, Reply]]:
    return list(warm_samples(variants(name, devices, days), ask))


def warm_samples(
    queries: Iterator[Asked],
    ask: Callable[[Asked], tuple[float, Reply]],
    stage_seconds: float = STAGE_SECONDS,
    least_warm_ups: int = WARM_UP_REPEATS[0],
) -> Iterator[tuple[Asked, float, Reply]]:
    def stage(least: int, most: int) -> Iterator[tuple[Asked, float, Reply]]:
        deadline = time.monotonic() + stage_seconds
        for repeat in range(most):
            if repeat >= least and time.monotonic() > deadline:
                return
            query = next(queries)
            yield query, *ask(query)

    for _ in stage(least_warm_ups, WARM_UP_REPEATS[1]):
        pass
    return stage(*TIMED_REPEATS)


def median_ms(run: Run, port: int, dialect: Dialect, name: str, days: int) -> float:
    with wire.Connection(port) as connection:
        samples = sample(
            name, run.campus.devices, days, lambda query: connection.ask(dialect.requests(query))
        )
    for query, _, bodies in samples:
        check(run.campus, query, dialect.read(query, bodies))
    return median(seconds for _, seconds, _ in samples) * 1000


def names_for(run: Run, engine: Engine, server: Server) -> tuple[str, ...]:
    if engine.has_sql(server.port):
        return ALL
    if isinstance(engine, Weir):
        run.note("This build of Weir has no SQL, so the queries that need it were left out.")
    return BUT_SCAN


def on_server(run: Run, engine: Engine, server: Server) -> None:
    names = names_for(run, engine, server)
    asked = [("queries", engine.dialect, name) for name in names]
    if isinstance(engine, Weir) and names == ALL:
        asked += [("sql", engine.sql_dialect, name) for name in BUT_SCAN]
    for prefix, dialect, name in asked:
        with run.attempt(f"{prefix}.{name} on {engine.name}"):
            figure = median_ms(run, server.port, dialect, name, DAYS)
            run.record(f"{prefix}.{name}.ms", engine.name, figure)


def on_embedded(run: Run, kind: type[Embedded]) -> None:
    work = partial(load_and_sample, run.campus.workload().path, run.campus.devices)
    for name, samples in with_embedded(kind, work).items():
        try:
            for query, _, rows in samples:
                check(run.campus, query, from_rows(query, rows))
        except BenchmarkError as error:
            raise BenchmarkError(f"{kind.name}: {error}") from error
        figure = median(seconds for _, seconds, _ in samples) * 1000
        run.record(f"queries.{name}.ms", kind.name, figure)


def load_and_sample(
    lines: Path, devices: int, database: Embedded
) -> dict[str, list[tuple[Query, float, list[Any]]]]:
    database.load_campus(lines)
    return {name: sample(name, devices, DAYS, database.ask) for name in ALL}
