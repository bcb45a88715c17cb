"""Installs and runs other programs. `install.sh` holds the pinned versions."""

import importlib
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from . import BenchmarkError

# Forking would copy locks that the threads of a library or of the loader hold.
PROCESSES = multiprocessing.get_context("spawn")


def output(command: Sequence[str | Path], environment: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=environment, check=False)
    if done.returncode != 0:
        raise BenchmarkError(f"`{' '.join(map(str, command))}` failed; the cause is above")
    return done.stdout


def without_settings() -> dict[str, str]:
    """Settings left in the shell would change what is measured, or aim it at a real store."""
    return {k: v for k, v in os.environ.items() if not k.startswith(("WEIR_", "QDB_"))}


@cache
def install(name: str) -> list[str]:
    return output([Path(__file__).with_name("install.sh"), name]).splitlines()


@cache
def library(name: str) -> Any:
    """Imports a package from PyPI, so that only the parts that use it need to fetch it."""
    sys.path[:0] = install(name)
    return importlib.import_module(name)
