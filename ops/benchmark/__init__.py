"""Measures Weir against its peers in one run, and checks every answer against the generator.

`workloads` makes the rows and knows the right answers, `engines` starts and asks each database,
and `parts` times them. `targets` judges the figures, which `report` and `chart` then show.
`ops/bench` is the way in.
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
