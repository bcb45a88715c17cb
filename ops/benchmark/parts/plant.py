"""Ordinary SQL on the plant. An engine has a figure only if its answers equal the referee's.

DuckDB is the referee, so it answers every query even when `--engines` leaves it untimed.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

from .. import BenchmarkError, loader, wire
from ..engines import Embedded, Engine, questdb, weir
from ..engines.duckdb import DuckDB
from ..engines.plant_sql import STATEMENTS
from ..engines.questdb import QuestDB
from ..engines.weir import Weir
from ..server import Server, data_folder, running, running_on
from ..workloads import Workload, answers, check_totals
from ..workloads.plant import Plant, at_scale
from ..workloads.plant_draws import VARIANTS, draws
from . import Run, ingest, queries, with_embedded

STATES = ("hot", "compacted", "cold")
# The last quarter of each table stays hot. A generation is sealed at 1 GiB of messages whatever
# the settings, so the whole day cannot.
SEALED_SHARE = 0.75
HOT_FLAGS = ("--hot-memory", "4GiB", "--seal-every", "24h")


@dataclass
class Samples:
    seconds: list[float] = field(default_factory=list)
    # Each different reply, with the number of the draw that it answers.
    replies: list[tuple[int, Any]] = field(default_factory=list)


def gather(timed: Iterable[tuple[int, float, Any]]) -> Samples:
    samples = Samples()
    for number, seconds, reply in timed:
        samples.seconds.append(seconds)
        if (number, reply) not in samples.replies:
            samples.replies.append((number, reply))
    return samples


@dataclass(frozen=True)
class Questions:
    plant: Plant
    seed: int
    stage_seconds: float

    def names(self, engine: str) -> list[str]:
        return [name for name, statement in STATEMENTS.items() if engine in statement.templates]

    def texts(self, engine: str, name: str) -> list[str]:
        return [STATEMENTS[name].text(engine, draw) for draw in draws(self.plant, self.seed, name)]

    def sample(self, ask: Callable[[int], tuple[float, Any]]) -> Samples:
        """`ask` is given the number of a draw."""
        numbers = cycle(range(VARIANTS))
        return gather(queries.warm_samples(numbers, ask, self.stage_seconds, VARIANTS))


@dataclass(frozen=True)
class Comparison:
    run: Run
    questions: Questions
    # The referee's, by query and number of draw.
    expected: dict[tuple[str, int], answers.Rows]

    def record(
        self, prefix: str, engine: str, name: str, samples: Samples, read: Callable[[Any], Any]
    ) -> None:
        for number, reply in samples.replies:
            found = answers.comparable(read(reply), STATEMENTS[name].is_ordered)
            try:
                answers.check(found, self.expected[name, number], DuckDB.name)
            except BenchmarkError as error:
                text = self.questions.texts(engine, name)[number]
                raise BenchmarkError(f"{error}, for: {text}") from error
        self.run.record(f"{prefix}.{name}.ms", engine, median(samples.seconds) * 1000)


def run_plant(run: Run) -> None:
    run.note(f"The plant's devices and windows were drawn with --seed {run.seed}.")
    plant = at_scale(run.scale)
    workloads = [table.workload() for table in plant]
    for table in plant:
        table.csv()
    questions = Questions(plant, run.seed, queries.STAGE_SECONDS * run.scale)
    comparison = Comparison(run, questions, with_embedded(DuckDB, partial(referee, questions)))
    for engine in run.servers:
        with run.attempt("plant"):
            if isinstance(engine, Weir):
                on_weir(comparison, engine, workloads)
            elif isinstance(engine, QuestDB):
                on_questdb(comparison, engine, workloads)
    for kind in run.embedded:
        with run.attempt("plant"):
            on_embedded(comparison, kind)


def referee(questions: Questions, database: Embedded) -> dict[tuple[str, int], answers.Rows]:
    for table in questions.plant:
        database.load_plant(table)
    return {
        (name, number): answers.comparable(database.ask_sql(text)[1], statement.is_ordered)
        for name, statement in STATEMENTS.items()
        for number, text in enumerate(questions.texts(database.name, name))
    }


def on_embedded(comparison: Comparison, kind: type[Embedded]) -> None:
    every = with_embedded(kind, partial(load_and_sample, comparison.questions))
    for name, samples in every.items():
        with comparison.run.attempt(f"plant.{name} on {kind.name}"):
            if isinstance(samples, BenchmarkError):
                raise samples
            comparison.record("plant", kind.name, name, samples, list)


def load_and_sample(
    questions: Questions, database: Embedded
) -> dict[str, Samples | BenchmarkError]:
    def sample(name: str) -> Samples | BenchmarkError:
        texts = questions.texts(database.name, name)
        try:
            return questions.sample(lambda number: database.ask_sql(texts[number]))
        except Exception as error:
            # Each library has errors of its own, and one must not cost the other queries' figures.
            return BenchmarkError(f"{type(error).__name__}: {error}")

    for table in questions.plant:
        database.load_plant(table)
    os.sync()
    return {name: sample(name) for name in questions.names(database.name)}


def on_questdb(comparison: Comparison, engine: QuestDB, workloads: list[Workload]) -> None:
    with running(engine) as server:
        for workload in workloads:
            engine.define(server.port, workload.schema)
            engine.index(server.port, workload.schema)
            loader.load(server.port, workload)
        check_stored(engine, server, workloads)
        time_warm(comparison, "plant", engine, server)


def on_weir(comparison: Comparison, engine: Weir, workloads: list[Workload]) -> None:
    with data_folder(engine) as folder:
        data = Path(folder)
        with running_on(Weir(*HOT_FLAGS), data) as server:
            load_leaving_hot(engine, server, workloads)
            check_stored(engine, server, workloads)
            time_warm(comparison, "plant.hot", engine, server)
            engine.compact(server.port)
            server.stop()
        with running_on(engine, data) as server:
            check_stored(engine, server, workloads)
            time_warm(comparison, "plant.compacted", engine, server)
            server.stop()
        for name in STATEMENTS:
            with comparison.run.attempt(f"plant.cold.{name} on {engine.name}"):
                texts = comparison.questions.texts(engine.name, name)
                samples = gather(ask_cold(engine, data, texts))
                comparison.record("plant.cold", engine.name, name, samples, weir.sql_rows)


def load_leaving_hot(engine: Weir, server: Server, workloads: list[Workload]) -> None:
    parts = [cut(workload, int(workload.requests * SEALED_SHARE)) for workload in workloads]
    for early, _ in parts:
        loader.load(server.port, early)
    # Compacted now, or the automatic compaction would run beside the queries.
    engine.compact(server.port)
    for _, late in parts:
        loader.load(server.port, late)


def cut(workload: Workload, at: int) -> tuple[Workload, Workload]:
    """The requests before one, and the rest. Both keep the totals of the whole."""
    rest = replace(
        workload, requests=workload.requests - at, body=lambda index: workload.body(at + index)
    )
    return replace(workload, requests=at), rest


def check_stored(engine: Engine, server: Server, workloads: list[Workload]) -> None:
    for workload in workloads:
        ingest.await_rows(engine, server, workload)
        check_totals(engine.totals(server.port, workload), workload.totals)
    os.sync()


def time_warm(comparison: Comparison, prefix: str, engine: Engine, server: Server) -> None:
    is_weir = isinstance(engine, Weir)
    request = weir.sql_request if is_weir else questdb.sql_request
    read = weir.sql_rows if is_weir else questdb.sql_rows
    questions = comparison.questions
    for name in questions.names(engine.name):
        requests = [request(text) for text in questions.texts(engine.name, name)]
        with (
            comparison.run.attempt(f"{prefix}.{name} on {engine.name}"),
            wire.Connection(server.port) as connection,
        ):
            samples = questions.sample(partial(ask, connection, requests))
            comparison.record(prefix, engine.name, name, samples, read)


def ask(connection: wire.Connection, requests: list[bytes], number: int) -> tuple[float, bytes]:
    seconds, [body] = connection.ask([requests[number]])
    return seconds, body


def ask_cold(engine: Weir, data: Path, texts: list[str]) -> Iterator[tuple[int, float, bytes]]:
    """Only a restart empties the block cache."""
    for number, text in enumerate(texts):
        with running_on(engine, data) as server:
            with wire.Connection(server.port) as connection:
                # Keeps the start of the SQL planner off the clock, and runs no query.
                connection.ask([weir.sql_request(f"EXPLAIN {text}")])
                seconds, [body] = connection.ask([weir.sql_request(text)])
            server.stop()
        yield number, seconds, body
