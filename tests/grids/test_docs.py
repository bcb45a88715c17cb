"""Runs the examples of docs/grids.md from the page's own text, on ERA5 or a stand-in for it."""

import io
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr

import compare
import made
from server import PATIENCE_SECONDS, binary
from user import User, serving

REPOSITORY = Path(__file__).parents[2]
PAGE = (REPOSITORY / "docs/grids.md").read_text()
LIBRARY = {"lat": 51.75, "lon": -1.25}
DAYS = pd.date_range("2019-03-01", "2019-03-04")
DAILY_KWH = [900, 850, 400]


def example(heading: str, language: str) -> str:
    section = re.split(r"\n#+ ", PAGE.partition(f"# {heading}\n")[2])[0]
    blocks = re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)
    assert blocks, f"docs/grids.md has no {language} under {heading!r}"
    return "".join(blocks)


@dataclass(frozen=True)
class Reader:
    weir: User
    t2m: xr.DataArray

    def shell(self, heading: str) -> str:
        variables = self.weir.environment()
        variables["PATH"] = f"{self.weir.root / 'bin'}:{os.environ['PATH']}"
        done = subprocess.run(
            ["bash", "-euc", example(heading, "sh")],
            cwd=self.weir.root,
            env=variables,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def python(self, heading: str) -> dict[str, Any]:
        code = example(heading, "python").replace("http://127.0.0.1:7171", self.weir.url)
        names: dict[str, Any] = {}
        exec(code.replace("127.0.0.1:7173", self.weir.flight_address), names)
        return names


@pytest.fixture(scope="module", params=["generated", "real"])
def reader(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Reader]:
    folder = tmp_path_factory.mktemp("docs")
    root = folder / "root"
    for name in ("era5", "bin", "configs"):
        (root / name).mkdir(parents=True)
    file = root / "era5/2019-03.grib"
    if request.param == "real":
        shutil.copy(request.getfixturevalue("unpacked")("era5-2mt-2019-03-uk.grib.gz"), file)
    else:
        lat, lon = np.arange(53, 50, -0.25), np.arange(-3, 1, 0.25)
        made.grib(file, made.cube(lat, lon, "2019-03-01", steps=73), sample="regular_ll_sfc_grib1")
    (root / "bin/weir").symlink_to(binary())
    shutil.copy(REPOSITORY / "configs/grids.toml", root / "configs")
    meter = pd.DataFrame({"time": DAYS.tz_localize("UTC"), "total": np.cumsum([5000, *DAILY_KWH])})
    meter.to_csv(root / "heat.csv", index=False)
    t2m = compare.grib(file)
    with serving(folder) as weir:
        weir.apply(example("Collections", "toml"))
        yield Reader(weir, t2m)


def test_daily_use_stands_beside_degree_days(reader: Reader) -> None:
    printed = reader.shell("Daily use beside degree days")
    table = pd.read_csv(io.StringIO(printed[printed.index("day,kwh,") :]), parse_dates=["day"])

    # The area under the base, from the hourly values joined by straight lines.
    celsius = reader.t2m.sel(LIBRARY).values.astype(float) - 273.15
    hours = (np.arange(3 * 24 * 600) + 0.5) / 600
    below = np.maximum(15.5 - np.interp(hours, np.arange(len(celsius)), celsius), 0)
    degree_days = below.reshape(3, -1).mean(axis=1)
    assert table["day"].dt.tz_localize(None).tolist() == DAYS[:3].tolist()
    np.testing.assert_allclose(table["kwh"], DAILY_KWH)
    np.testing.assert_allclose(table["hdd"], degree_days, rtol=1e-4)
    np.testing.assert_allclose(table["kwh_per_hdd"], DAILY_KWH / degree_days, rtol=1e-4)


def test_the_import_keeps_the_box(reader: Reader) -> None:
    reader.shell("Importing")
    expected = compare.rows(reader.t2m, "-1.5,51.5,-1,52")
    compare.same_cells(reader.weir.readings("oxford", "t2m"), expected)


def test_the_requests_give_a_series_and_an_image(reader: Reader) -> None:
    series = pd.read_csv(io.StringIO(reader.shell("Requests")))
    daily = reader.t2m.sel(LIBRARY).astype(float).resample(time="1D").mean()
    np.testing.assert_allclose(series.iloc[:, -1], daily, **compare.CLOSE)
    with rasterio.open(reader.weir.root / "coldest.tif") as image:
        assert (image.crs.to_epsg(), image.res) == (27700, (5000, 5000))
        coldest = reader.t2m.sel(lat=slice(52.5, 50.5), lon=slice(-2.5, 0.5)).min("time") - 273.15
        values = image.read(1, masked=True)
        assert coldest.min() - 1e-3 <= values.min() < values.max() <= coldest.max() + 1e-3


def test_flight_gives_an_array_in_three_lines(reader: Reader) -> None:
    assert len(example("Arrow Flight", "python").splitlines()) == 3
    expected = reader.t2m.sel(time="2019-03-01")
    np.testing.assert_allclose(reader.python("Arrow Flight")["array"], expected, **compare.CLOSE)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_owslib_fetches_a_map(reader: Reader) -> None:
    with rasterio.MemoryFile(reader.python("WMS")["png"]) as file, file.open() as image:
        assert (image.driver, image.width, image.height) == ("PNG", 600, 400)
        assert len(np.unique(image.read(1))) > 10
