"""Times the extraction of grids by Weir and by xarray, on the same files and cores.

Each reads the files, drops missing and poor values, cuts to a box, and stores the time, position
and value of what is left so that it survives a power cut. Their counts and sums must agree.
WEIR_TEST_DATA names the folder of real files, and WEIR_BINARY a build to use in place of a new one.
"""

import argparse
import gzip
import importlib
import math
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Any

from . import BenchmarkError, cache_folder, programs, say, server
from .engines.weir import Weir
from .workloads import Total

# By name, because the type checker runs where these are not installed.
netcdf: Any = importlib.import_module("netCDF4")
numpy: Any = importlib.import_module("numpy")
arrow: Any = importlib.import_module("pyarrow")
parquet: Any = importlib.import_module("pyarrow.parquet")
xarray: Any = importlib.import_module("xarray")

ORBITS = 48
ORBIT_SECONDS = 6000
DAYS = 30
TARGET = 3


@dataclass(frozen=True)
class Case:
    title: str
    # Fills an empty folder, given the folder of real files.
    prepare: Callable[[Path, Path], None]
    variable: str
    box: tuple[float, float, float, float]
    # A variable, and the least value of it that passes.
    quality: tuple[str, int] | None = None

    def flags(self) -> list[str]:
        flags = ["--variable", self.variable, f"--bbox={','.join(map(str, self.box))}"]
        return flags + (["--quality", "{} >= {}".format(*self.quality)] if self.quality else [])


def era5(real: Path, folder: Path) -> None:
    packed = (real / "era5-2mt-2019-03-uk.grib.gz").read_bytes()
    (folder / "era5.grib").write_bytes(gzip.decompress(packed))


def orbits(real: Path, folder: Path) -> None:
    """Copies of one real granule, each an orbit later and further west, as a satellite's are."""
    for orbit in range(ORBITS):
        file = folder / f"{orbit:02}.nc"
        shutil.copyfile(real / "amsr2_l2p_sst_subset.nc", file)
        with netcdf.Dataset(file, "a") as granule:
            granule["time"][:] += orbit * ORBIT_SECONDS
            granule["lon"][:] = (granule["lon"][:] - orbit * 25 + 180) % 360 - 180
            granule["lon"].valid_min = numpy.float32(-180)


def analyses(_real: Path, folder: Path) -> None:
    """Simulated daily files of the globe at a quarter of a degree, packed and compressed."""
    lat, lon = numpy.linspace(90, -90, 721), numpy.arange(1440) / 4
    climate = 250 + 50 * numpy.cos(numpy.radians(lat))[:, None]
    packing = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 273.15, "_FillValue": -32768}
    for day in range(DAYS):
        values = climate + numpy.random.default_rng(day).normal(0, 0.5, (4, len(lat), len(lon)))
        coords = {
            "time": ("time", day * 24 + numpy.arange(4) * 6, {"units": "hours since 2024-01-01"}),
            "lat": ("lat", lat, {"units": "degrees_north"}),
            "lon": ("lon", lon, {"units": "degrees_east"}),
        }
        array = xarray.DataArray(values, coords, list(coords), "t2m", {"units": "K"})
        array.encoding = packing | {"zlib": True, "complevel": 1, "chunksizes": (1, 181, 360)}
        array.to_netcdf(folder / f"{day:02}.nc")


CASES = (
    Case("GRIB, one city", era5, "t2m", (-0.6, 51.1, 0.4, 51.9)),
    Case("GRIB, every cell", era5, "t2m", (-11, 49, 3, 59)),
    Case(
        "NetCDF-4 swaths",
        orbits,
        "sea_surface_temperature",
        (-50, -45, -30, -25),
        ("quality_level", 4),
    ),
    Case("NetCDF-4 global grids", analyses, "t2m", (-10.1, 49.9, 2.1, 59.1)),
)


def extract(case: Case, file: Path, output: Path) -> None:
    """Reads the positions first, and then only the rows and columns that reach the box."""
    options = {"engine": "cfgrib", "indexpath": ""} if file.suffix == ".grib" else {}
    with xarray.open_dataset(file, decode_timedelta=False, **options) as dataset:
        if "latitude" in dataset.coords:
            dataset = dataset.rename(latitude="lat", longitude="lon")
        west, south, east, north = case.box
        lat, lon = dataset["lat"].variable, (dataset["lon"].variable + 180) % 360 - 180
        inside = (lat >= south) & (lat <= north) & (lon >= west) & (lon <= east)
        if not inside.any():
            return
        window = {}
        for along, across in (inside.dims, inside.dims[::-1]):
            places = numpy.flatnonzero(inside.any(across))
            # Two runs, where a box crosses the file's edge, are each read in one piece.
            runs = numpy.split(places, numpy.flatnonzero(numpy.diff(places) > 1) + 1)
            window[along] = [slice(run[0], run[-1] + 1) for run in runs]
        (rows, row_runs), (columns, column_runs) = window.items()
        tables = [
            kept(case, dataset.isel(piece), inside.isel(piece))
            for piece in ({rows: a, columns: b} for a in row_runs for b in column_runs)
        ]
    with (output / f"{file.stem}.parquet").open("wb") as stored:
        parquet.write_table(arrow.concat_tables(tables), stored)
        stored.flush()
        os.fsync(stored.fileno())


def kept(case: Case, window: Any, inside: Any) -> Any:
    values, times = window[case.variable].variable.load(), window["time"].variable
    good = values.notnull() & inside
    if case.quality:
        good &= window[case.quality[0]].variable >= case.quality[1]
    if "sst_dtime" in window:
        times = times + window["sst_dtime"].variable.fillna(0).astype("timedelta64[s]")
    columns = {"time": times, "lat": window["lat"].variable, "lon": window["lon"].variable}
    columns["value"] = values
    return arrow.table(
        {name: column.set_dims(good.sizes).values[good.values] for name, column in columns.items()}
    )


def time_xarray(case: Case, files: Path, pool: Pool) -> tuple[float, Total]:
    with tempfile.TemporaryDirectory(dir=cache_folder()) as name:
        started = time.perf_counter()
        pool.starmap(extract, [(case, file, Path(name)) for file in sorted(files.iterdir())], 1)
        folder = os.open(name, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
        seconds = time.perf_counter() - started
        values = parquet.read_table(name)["value"].to_numpy()
        return seconds, Total(len(values), float(values.sum(dtype=float)))


def time_weir(case: Case, files: Path, weir: Weir) -> tuple[float, Total]:
    with server.running(weir) as running:
        started = time.perf_counter()
        weir.import_file(running.port, "grid", files, case.flags())
        seconds = time.perf_counter() - started
        return seconds, weir.totals_of(running.port, "grid")[case.variable]


def measure(case: Case, real: Path, weir: Weir, pool: Pool, rounds: int) -> str:
    say(case.title)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as name:
        files = Path(name)
        case.prepare(real, files)
        os.sync()
        sizes = [file.stat().st_size for file in files.iterdir()]
        # The first round is not counted: in it Python loads its modules.
        runs = [
            (time_weir(case, files, weir), time_xarray(case, files, pool))
            for _ in range(rounds + 1)
        ]
    for (_, ours), (_, theirs) in runs:
        if ours.readings != theirs.readings or not math.isclose(ours.sum, theirs.sum, rel_tol=1e-6):
            raise BenchmarkError(f"{case.title}: Weir stored {ours}, but xarray {theirs}")
    by_weir, by_xarray = (statistics.median(run[side][0] for run in runs[1:]) for side in (0, 1))
    ratio = by_xarray / by_weir
    cells = [case.title, len(sizes), f"{sum(sizes) / 1e6:.1f}", f"{ours.readings:,}"]
    cells += [f"{by_weir:.2f}", f"{by_xarray:.2f}", f"{ratio:.1f}"]
    return f"| {' | '.join(map(str, cells))} | {'met' if ratio >= TARGET else 'missed'} |"


def main() -> None:
    parser = argparse.ArgumentParser("ops/bench-grids", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="the median of this many is shown")
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be at least 1")
    real = Path(os.environ.get("WEIR_TEST_DATA", "")) / "grids"
    if not real.is_dir():
        parser.error("set WEIR_TEST_DATA to a folder that has the real files in grids/")
    weir = Weir()
    with programs.PROCESSES.Pool(len(os.sched_getaffinity(0))) as pool:
        rows = [measure(case, real, weir, pool, rounds) for case in CASES]
    print(f"| Case | Files | MB | Values kept | Weir, s | xarray, s | Ratio | Target of {TARGET} |")
    print("|---" * 8 + "|", *rows, sep="\n")


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"error: {error}")
