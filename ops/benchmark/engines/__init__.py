"""What the benchmark asks of a server. A new peer subclasses `Engine` and joins `install.sh`."""

import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from .. import BenchmarkError
from ..workloads import Schema, Total


@dataclass(frozen=True)
class Launch:
    command: list[str]
    environment: dict[str, str]


class Engine(ABC):
    name: ClassVar[str]
    # Answers with success once the server takes writes.
    ready_path: ClassVar[str]

    def __init__(self, binary: Path | None = None) -> None:
        self.program = [str(binary.resolve(strict=True))] if binary else install(self.name)

    @abstractmethod
    def launch(self, data: Path, port: int) -> Launch:
        """How to start on an empty folder, listening on loopback only."""

    @abstractmethod
    def define(self, port: int, schema: Schema) -> None:
        """Creates whatever this engine's documentation advises before a load."""

    @abstractmethod
    def visible_rows(self, port: int, schema: Schema) -> int:
        """Counts by the cheapest query there is, since this one runs against the clock."""

    @abstractmethod
    def totals(self, port: int, schema: Schema) -> dict[str, Total]:
        """The count and sum of each field."""


def install(name: str) -> list[str]:
    script = Path(__file__).with_name("install.sh")
    done = subprocess.run([script, name], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise BenchmarkError(f"could not install {name}; the cause is above")
    return done.stdout.splitlines()
