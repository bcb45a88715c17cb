"""The parts of a run. Each records figures, but never one for a wrong answer."""

import math
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from .. import BenchmarkError, cache_folder, client, say
from ..engines import Embedded, Engine
from ..programs import PROCESSES
from ..workloads.campus import Campus

# By measure, then by engine. A measure's name ends in its unit.
Figures = dict[str, dict[str, float]]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Run:
    parts: list[str]
    engine_names: list[str]
    servers: list[Engine]
    embedded: list[type[Embedded]]
    campus: Campus
    data: Path | None
    scale: float
    rounds: int
    # How long `subscribers` goes on, and `growth` at most.
    minutes: int
    # How long the estate lives.
    days: int
    # Draws the devices and windows of the plant's queries.
    seed: int
    figures: Figures = field(default_factory=dict)
    # What a reader of the figures must know.
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def record(self, measure: str, engine: str, value: float) -> None:
        say(f"{engine}: {measure} = {value:,.{0 if value >= 1000 else 3}f}")
        self.figures.setdefault(measure, {})[engine] = value

    def note(self, text: str) -> None:
        if text not in self.notes:
            say(text)
            self.notes.append(text)

    @contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """Goes on after a failure, so that the other engines' and parts' figures are not lost."""
        try:
            yield
        except (BenchmarkError, *client.FAILURES) as error:
            self.failures.append(f"FAILED in {what}: {error}")
            say(self.failures[-1])


def p99(samples: list[float]) -> float:
    return sorted(samples)[math.ceil(0.99 * len(samples)) - 1]


def with_embedded(kind: type[Embedded], work: Callable[[Embedded], Result]) -> Result:
    """Works in a process of its own, so that no threads or memory outlast the database."""
    with (
        tempfile.TemporaryDirectory(prefix=f"{kind.name}-", dir=cache_folder()) as data,
        ProcessPoolExecutor(1, PROCESSES) as child,
    ):
        try:
            return child.submit(open_and_work, kind, Path(data), work).result()
        except RuntimeError as error:
            raise BenchmarkError(f"{kind.name}: {error}") from error


def open_and_work(kind: type[Embedded], data: Path, work: Callable[[Embedded], Result]) -> Result:
    try:
        return work(kind(data))
    except Exception as error:
        # The other process cannot import the library to unpickle its own kind of error.
        raise RuntimeError(f"{type(error).__name__}: {error}") from error
