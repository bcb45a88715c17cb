"""Steers `shim.c` inside a running Weir, and reads its log of file operations."""

import mmap
import os
import re
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from random import Random

FAULT, FIRST, LAST, SEEN, SABOTAGE = range(5)
FOR_EVER = 1 << 30


class Fault(IntEnum):
    NONE = 0
    KILL = 1
    FULL = 2
    BAD_SYNC = 3


class Sabotage(IntEnum):
    HONEST = 0
    DROP_JOURNAL = 1
    SKIP_SYNC = 2


@dataclass(frozen=True)
class Step:
    call: str
    path: str
    renamed_to: str
    # The file's size before a write, or after a truncation.
    size: int
    # Its place among the calls that the armed fault applies to, or 0.
    number: int
    struck: bool

    @property
    def label(self) -> str:
        path = re.sub(r"^(scratch|attachments)/.*", r"\1/*", self.renamed_to or self.path)
        return f"{self.call} {re.sub(r'[0-9][-0-9]*', '*', path)}"


class Shim:
    def __init__(self, library: Path, data: Path) -> None:
        self.data = data
        self.trace = data.with_suffix(".trace")
        self.trace.touch()
        self.armed_at = 0
        control = data.with_suffix(".control")
        control.write_bytes(bytes(20))
        with control.open("r+b") as file:
            self.control = memoryview(mmap.mmap(file.fileno(), 0)).cast("i")
        self.environment = {
            "LD_PRELOAD": str(library),
            "SHIM_DATA": str(data),
            "SHIM_CONTROL": str(control),
            "SHIM_TRACE": str(self.trace),
        }

    def sabotage(self, how: Sabotage) -> None:
        self.control[SABOTAGE] = how

    def arm(self, fault: Fault, first: int, calls: int = 1) -> None:
        self.armed_at = self.trace.stat().st_size
        self.control[SEEN], self.control[FIRST], self.control[LAST] = 0, first, first + calls - 1
        self.control[FAULT] = fault

    def has_struck(self) -> bool:
        return self.control[SEEN] >= self.control[FIRST]

    def disarm(self) -> list[Step]:
        """Gives the steps that the fault could have struck since it was armed."""
        self.control[FAULT] = Fault.NONE
        return [step for step in self.steps(self.armed_at) if step.number]

    def steps(self, offset: int = 0) -> list[Step]:
        rows = (line.split("\t") for line in self.trace.read_text()[offset:].split("\n")[:-1])
        return [
            Step(call, path, renamed_to, int(size), int(number), struck == "1")
            for call, path, renamed_to, size, number, struck in rows
        ]

    def cut_power(self, random: Random, garble: bool = True) -> list[str]:
        """Spoils what a dead Weir had written but not synced, and names the files."""
        unsynced: dict[str, int] = {}
        for step in self.steps():
            if step.call == "write":
                unsynced[step.path] = min(step.size, unsynced.get(step.path, step.size))
            elif step.struck or step.path not in unsynced:
                continue
            elif step.call == "rename":
                unsynced[step.renamed_to] = unsynced.pop(step.path)
            elif step.call in ("sync", "unlink"):
                del unsynced[step.path]
        spoilt = []
        for name, safe in unsynced.items():
            path = self.data / name
            if path.is_file() and (size := path.stat().st_size) > safe:
                kept = random.choice([safe, random.randrange(safe, size), size - 1])
                os.truncate(path, kept)
                # The file's length may have reached the disk without its contents.
                with path.open("ab") as file:
                    lost = size - kept if garble else 0
                    file.write(random.choice([b"", bytes(lost), random.randbytes(lost)]))
                spoilt.append(name)
        return spoilt
