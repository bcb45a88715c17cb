"""What the benchmark asks of a database.

A server subclasses `Engine`. DuckDB and ClickHouse run in process and take no line protocol, so
they subclass `Embedded`, and are compared only on queries and size. Each also joins `install.sh`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from .. import programs
from ..workloads import Schema, Total, Workload
from ..workloads.plant import PlantTable
from ..workloads.queries import Answer, Query
from ..workloads.real import Table


@dataclass(frozen=True)
class Launch:
    command: list[str]
    environment: dict[str, str]


class Dialect(NamedTuple):
    """How to put a query as HTTP requests, and how to read the bodies that come back."""

    requests: Callable[[Query], list[bytes]]
    read: Callable[[Query, list[bytes]], Answer]


class Engine(ABC):
    name: ClassVar[str]
    # Answers with success once the server takes writes.
    ready_path: ClassVar[str]
    # Its fastest way to answer.
    dialect: ClassVar[Dialect]

    def __init__(self) -> None:
        self.program = programs.install(self.name)

    @abstractmethod
    def launch(self, data: Path, port: int, corrections: bool) -> Launch:
        """How to start on an empty folder, on loopback only, for rows that may replace others."""

    @abstractmethod
    def define(self, port: int, schema: Schema) -> None:
        """Creates whatever this engine's documentation advises before a load."""

    @abstractmethod
    def caught_up(self, port: int, workload: Workload) -> bool:
        """Whether queries see every acknowledged row. Kept cheap: it runs against the clock."""

    @abstractmethod
    def totals(self, port: int, workload: Workload) -> dict[str, Total]:
        """The count and sum of each field."""

    @abstractmethod
    def compact(self, port: int) -> None:
        """Returns once the data is in the form that it keeps at rest."""

    @abstractmethod
    def has_sql(self, port: int) -> bool:
        """`scan` cannot be asked without it."""


class Embedded(ABC):
    name: ClassVar[str]

    @abstractmethod
    def __init__(self, data: Path) -> None:
        """Opens a database in an empty folder."""

    @abstractmethod
    def load_campus(self, lines: Path) -> None:
        """Reads the campus's line protocol into a table sorted by device and time."""

    @abstractmethod
    def load_plant(self, table: PlantTable) -> None:
        """Reads its CSV into a table sorted by device and time."""

    @abstractmethod
    def ask_sql(self, text: str) -> tuple[float, list[Any]]:
        """As `ask`, for a statement in the engine's own SQL."""

    @abstractmethod
    def ask(self, query: Query) -> tuple[float, list[Any]]:
        """The seconds until the whole result was there, and its rows."""

    @abstractmethod
    def store(self, table: Table) -> tuple[int, dict[str, Total]]:
        """The fewest bytes that the table takes without loss, and the totals read back."""
