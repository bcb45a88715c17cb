"""Bytes for each reading of the four real sets, at rest.

Weir imports the files as they were published. The peers are given the readings that Weir then
serves, so that all hold the same ones, and each must give their counts and sums back.
"""

import tempfile
from operator import methodcaller
from pathlib import Path

from .. import BenchmarkError, cache_folder, client
from ..engines.victoriametrics import VictoriaMetrics
from ..engines.weir import SERIES, Weir
from ..server import running
from ..workloads import check_totals, real
from ..workloads.real import Series
from . import Run, with_embedded


def run_size(run: Run) -> None:
    if run.data is None:
        run.note("Sizes were not measured: set WEIR_TEST_DATA to the folder of real files.")
        return
    for name in real.SETS:
        with run.attempt(f"size of {name}"):
            every = in_weir(run, run.data, name)
            in_embedded(run, name, every)
            if VictoriaMetrics.name in run.engine_names:
                in_victoriametrics(run, name, every)


def readings(every: list[Series]) -> int:
    return sum(len(series.times) for series in every)


def in_weir(run: Run, data: Path, name: str) -> list[Series]:
    weir = Weir()
    with running(weir) as server:
        for file, *flags in real.SETS[name]:
            weir.import_file(server.port, name, data / file, flags)
        weir.compact(server.port)
        deep = weir.status(server.port)["deep"]
        served = client.get_json(server.port, SERIES, {"dataset": name, "epoch": "s"})["series"]

    # Numbered, since a header need not be a name that every peer allows.
    fields = sorted({series["field"] for series in served})
    every = [
        Series(
            ",".join(series["tags"].values()) or name,
            f"f{fields.index(series['field'])}",
            series["time"],
            series["value"],
        )
        for series in served
    ]
    if any(isinstance(value, str) for series in every for value in series.values):
        raise BenchmarkError(f"{name} was imported with text, which not every peer can hold")
    count = readings(every)
    run.record(f"size.{name}.readings", weir.name, count)
    run.record(f"size.{name}.bytes_per_reading", weir.name, deep["segment_bytes"] / count)
    run.record(f"size.{name}.raw_bytes_per_reading", weir.name, deep["raw_bytes"] / count)
    return every


def in_embedded(run: Run, name: str, every: list[Series]) -> None:
    if not run.embedded:
        return
    with tempfile.TemporaryDirectory(prefix="table-", dir=cache_folder()) as folder:
        table = real.write_table(every, Path(folder) / "table.csv")
        for kind in run.embedded:
            size, totals = with_embedded(kind, methodcaller("store", table))
            try:
                check_totals(totals, real.totals(every))
            except BenchmarkError as error:
                raise BenchmarkError(f"{kind.name}, on {name}: {error}") from error
            run.record(f"size.{name}.bytes_per_reading", kind.name, size / readings(every))


def in_victoriametrics(run: Run, name: str, every: list[Series]) -> None:
    peer = VictoriaMetrics()
    # It drops a reading at the very start of 1970, which one of the sets has.
    every = [
        series._replace(times=series.times[1:], values=series.values[1:])
        if series.times[0] == 0
        else series
        for series in every
    ]
    with running(peer) as server:
        peer.store(server.port, every)
        peer.compact(server.port)
        size, index = peer.sizes(server.port)
        check_totals(real.totals(peer.stored(server.port)), real.totals(every))
    run.record(f"size.{name}.bytes_per_reading", peer.name, size / readings(every))
    run.record(f"size.{name}.series_index_bytes_per_reading", peer.name, index / readings(every))
