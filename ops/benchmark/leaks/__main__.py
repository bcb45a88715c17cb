"""Measures how well the flow rules find leaks, and prints the results as Markdown.

parts:
  households  the real DAIAD meters, as they are and with steady leaks added
  network     the nine abrupt leaks of BattLeDIM 2019, which is simulated

variables:
  WEIR_TEST_DATA  the folder of real files
  WEIR_BINARY     a ready weir to use in place of a build
"""

import argparse
import os
import signal
import sys
import tempfile
from pathlib import Path

from .. import BenchmarkError, cache_folder
from ..engines.weir import Weir
from ..server import running
from . import Trial, households, network

PARTS = ("households", "network")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="ops/leaks", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", nargs="?", choices=PARTS, help="default: both")
    parser.add_argument("--seed", type=int, default=1, help="of the leaks' starts (default: 1)")
    return parser.parse_args()


def data_folder() -> Path:
    if not (folder := os.environ.get("WEIR_TEST_DATA")):
        raise BenchmarkError("WEIR_TEST_DATA is not set; set it to the folder of real files")
    for name in (households.METERS, network.FLOWS, network.LEAKS):
        if not Path(folder, name).is_file():
            raise BenchmarkError(f"there is no {name} in {folder}; check WEIR_TEST_DATA")
    return Path(folder)


def measure(part: str | None, seed: int) -> None:
    data, weir = data_folder(), Weir()
    with (
        running(weir) as server,
        tempfile.TemporaryDirectory(prefix="leaks-", dir=cache_folder()) as folder,
    ):
        trial = Trial(weir, server.port, Path(folder))
        if part in (None, "households"):
            print(*households.report(trial, data, seed), sep="\n\n", end="\n\n", flush=True)
        if part in (None, "network"):
            print(*network.report(trial, data), sep="\n\n")


def main() -> None:
    # Unwinding stops the server and deletes its data; the default action would leave both.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    arguments = parse_arguments()
    try:
        measure(arguments.part, arguments.seed)
    except (BenchmarkError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
