"""Measures Weir against its peers in one run, and checks every answer against the generator.

`workloads` makes the rows, `engines` starts and asks each server, `client` sends the requests,
`ingest` times them and `report` prints the result. `ops/bench` is the way in.
"""

import os
import sys
from pathlib import Path


class BenchmarkError(Exception):
    """The run cannot give a figure that can be trusted."""


def cache_folder() -> Path:
    folder = Path(os.environ["WEIR_CACHE"]) / "benchmark"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def say(progress: str) -> None:
    print(progress, file=sys.stderr)
