"""The peers' figures from an earlier run, for working on Weir without waiting for them each time.

A machine's speed drifts, so such ratios are a guide only, and the report says so.
"""

import json
from pathlib import Path

from . import BenchmarkError, report
from .parts import Run
from .targets import WEIR

MUST_MATCH = ("scale", "values", "cores")


def borrow(run: Run, results: Path) -> None:
    """Gives the run the figures of the peers that it does not measure itself."""
    now = report.conditions(run)
    try:
        then = json.loads(results.read_text())
        for key in MUST_MATCH:
            if then[key] != now[key]:
                raise BenchmarkError(f"{results} has {key} {then[key]}; this run has {now[key]}")
        for measure, figures in then["figures"].items():
            for engine, figure in figures.items():
                if engine != WEIR and engine not in run.engine_names:
                    run.figures.setdefault(measure, {})[engine] = figure
    except (ValueError, KeyError, TypeError) as error:
        raise BenchmarkError(f"{results} is not a results.json that --output wrote") from error
    run.note("Some peers' figures are from an earlier run, so the ratios are only a guide.")
