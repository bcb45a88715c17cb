"""Every real file gives the values that xarray, cfgrib, rasterio or pdbufr gives."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pdbufr
import pytest
import xarray as xr

import compare
from compare import rows, same_cells, same_grid, same_readings, served
from user import User

Unpacked = Callable[[str], Path]
AT = "2001-02-03T04:00:00"
ERA5, NAM = "era5-2mt-2019-03-uk.grib.gz", "nam_awp211.grib2.gz"
AMSR2, ASCAT = "amsr2_l2p_sst_subset.nc", "ascat_metopa_20150702_l2.nc.gz"
LANDSAT, DWD = "landsat7_rgb_utm18n.tif.gz", "synop_dwd_20210516.bufr"
SYNOP, SOUNDINGS = "synop_obs_3day.bufr", "temp_small.bufr"


@dataclass(frozen=True)
class Case:
    file: str
    variable: str
    box: str
    tags: tuple[str, ...] = ()
    grib_keys: dict[str, str] = field(default_factory=dict, compare=False)

    def __str__(self) -> str:
        return f"{self.file}-{self.variable}"


RECTANGULAR = [
    Case(ERA5, "t2m", "-0.6,51.1,0.3,51.8"),
    Case("eraint_uvz.nc.gz", "z", "-10.1,40.1,10.1,55.1", ("month", "level")),
    Case("era_uv_packed_hourly.nc", "v", "4,49,8,53", ("level",)),
    Case("bcsd_obs_1999.nc", "pr", "-77,34,-75,36"),
    Case("regular_ll_msl.grib", "prmsl", "-20.5,70.5,20.5,90", ("number",)),
    Case("fields_with_missing_values.grib", "2t", "-31,-1,31,61"),
]
OTHERS = [
    Case("reduced_gg.grib", "10u", "-40.1,20,40.1,90"),
    Case(NAM, "2t", "-110,30,-80,50", grib_keys={"shortName": "2t"}),
    # The second field of a message that holds two.
    Case(NAM, "v10", "-150,10,-120,40", grib_keys={"shortName": "10v"}),
    # The corner of the scene, where some pixels have no data.
    Case(LANDSAT, "band2", "-78.55,25.42,-78.43,25.52"),
]


@cache
def reference(case: Case, path: Path) -> xr.DataArray:
    if ".grib" in case.file:
        return compare.grib(path, **case.grib_keys)
    if ".tif" in case.file:
        return compare.geotiff(path, int(case.variable.removeprefix("band")))
    return compare.netcdf(path, case.variable)


def test_no_real_file_is_left_out(real: Path) -> None:
    tested = {case.file for case in RECTANGULAR + OTHERS} | {AMSR2, ASCAT, DWD, SYNOP, SOUNDINGS}
    assert {path.name for path in real.iterdir()} == tested


@pytest.mark.parametrize("case", RECTANGULAR + OTHERS, ids=str)
def test_a_fixed_grid_is_imported(weir: User, real: Path, unpacked: Unpacked, case: Case) -> None:
    array, flags = reference(case, unpacked(case.file)), [f"--bbox={case.box}"]
    if "time" not in array.coords:
        array, flags = array.assign_coords(time=np.datetime64(AT)), [*flags, "--at", f"{AT}Z"]
    expected = rows(array, case.box, case.tags)
    same_cells(weir.extracted(real / case.file, case.variable, *flags), expected)


def test_one_name_on_several_kinds_of_level_stays_apart(
    weir: User, real: Path, unpacked: Unpacked
) -> None:
    box = "-100,38,-96,42"
    pressure = compare.grib(unpacked(NAM), shortName="t", typeOfLevel="isobaricInhPa")
    parts = [rows(pressure, box, ("level",)).assign(level_type="isobaricInhPa")]
    for kind in ("cloudTop", "tropopause"):
        array = compare.grib(unpacked(NAM), shortName="t", typeOfLevel=kind)
        parts.append(rows(array, box).assign(level=0, level_type=kind))
    found = weir.extracted(real / NAM, "t", f"--bbox={box}")
    layers = found["level_type"] == "pressureFromGroundLayer"
    assert found[layers]["level"].nunique() == 5
    same_cells(found[~layers], pd.concat(parts))


@pytest.mark.parametrize(
    ("file", "variable", "box", "quality", "good"),
    [
        (
            AMSR2,
            "sea_surface_temperature",
            "-50,-45,-42,-40",
            "quality_level >= 4",
            lambda swath: swath["quality_level"] >= 4,
        ),
        (
            ASCAT,
            "wind_speed",
            "170,0,-170,12",
            "bit(wvc_quality_flag, 11) == 0",
            lambda swath: swath["wvc_quality_flag"].astype(int) & 2048 == 0,
        ),
    ],
    ids=["amsr2", "ascat"],
)
def test_a_swath_is_imported_with_each_pixels_time_and_place(
    weir: User,
    real: Path,
    unpacked: Unpacked,
    file: str,
    variable: str,
    box: str,
    quality: str,
    good: Callable[[xr.Dataset], xr.DataArray],
) -> None:
    swath = xr.load_dataset(unpacked(file), decode_timedelta=False).squeeze()
    times = swath["time"]
    if "sst_dtime" in swath:
        times = times + swath["sst_dtime"].fillna(0).astype("timedelta64[s]")
    across = swath[variable].dims[-1]
    array = swath[variable].assign_coords(time=times.variable, cell=swath[across].variable)
    expected = rows(array.where(good(swath).values), box, ("cell",))
    poor = len(rows(array, box)) - len(expected)
    assert poor > 0

    flags = ["--variable", variable, f"--bbox={box}", "--quality", quality]
    report = weir.extract(real / file, *flags)
    for name, column in ((variable, "value"), ("lat", "lat"), ("lon", "lon")):
        wanted = expected[["time", "cell"]].assign(value=expected[column])
        same_readings(weir.readings(report["dataset"], name), wanted)
    assert report["fields"][variable]["series"] == expected["cell"].nunique()
    assert report["grid"]["values"]["kept"] == len(expected)
    assert report["grid"]["values"]["low_quality"] == poor


def reports(path: Path, key: str, *more: str) -> pd.DataFrame:
    columns = ["blockNumber", "stationNumber", "latitude", "longitude", "data_datetime", key, *more]
    frame = pdbufr.read_bufr(path, columns, required_columns=[key]).dropna(subset=key)
    numbers = frame["blockNumber"].astype(float) * 1000 + frame["stationNumber"].astype(float)
    frame["station"] = numbers.map("{:05.0f}".format, na_action="ignore")
    return frame.rename(columns={"data_datetime": "time", key: "value"})


def test_surface_reports_are_imported_with_their_places(weir: User, real: Path) -> None:
    expected = reports(real / SYNOP, "airTemperatureAt2M")
    dataset = weir.extract(real / SYNOP, "--variable", "airTemperatureAt2M")["dataset"]
    for name, column in (
        ("airTemperatureAt2M", "value"),
        ("lat", "latitude"),
        ("lon", "longitude"),
    ):
        wanted = expected[["time", "station"]].assign(value=expected[column])
        same_readings(weir.readings(dataset, name), wanted)


def test_soundings_are_imported_by_pressure(weir: User, real: Path) -> None:
    expected = reports(real / SOUNDINGS, "airTemperature", "pressure")
    found = weir.extracted(real / SOUNDINGS, "airTemperature")
    same_readings(found, expected[["time", "station", "pressure", "value"]])


def test_bulletins_are_imported_with_repeated_keys_apart(weir: User, real: Path) -> None:
    expected = reports(real / DWD, "airTemperature", "stationOrSiteName", "shortStationName")
    expected["station"] = expected["station"].astype(object).fillna(expected["stationOrSiteName"])
    # No report has more than two temperatures, so any further ones are of a report sent again.
    expected["occurrence"] = expected.groupby(["station", "time"]).cumcount() + 1
    expected = expected[expected["occurrence"] <= 2]
    found = weir.extracted(real / DWD, "airTemperature").fillna({"occurrence": "1"})
    same_readings(found, expected[["time", "station", "occurrence", "value"]])


def collected(weir: User, file: Path, folder: Path) -> str:
    shutil.copy(file, folder)
    return weir.collect(folder)


@pytest.mark.parametrize("case", RECTANGULAR, ids=str)
def test_a_rectangular_grid_is_served(
    weir: User, real: Path, unpacked: Unpacked, folder: Path, case: Case
) -> None:
    expected = served(reference(case, unpacked(case.file)), case.box)
    name = collected(weir, real / case.file, folder)
    same_grid(weir.grid(name, variable=case.variable, bbox=case.box), expected)


def test_a_projected_image_is_served_on_its_own_pixels(
    weir: User, real: Path, unpacked: Unpacked, folder: Path
) -> None:
    window = {"x": slice(140_000, 170_000), "y": slice(2_826_000, 2_800_000)}
    red, green = (compare.geotiff(unpacked(LANDSAT), band).sel(window) for band in (1, 2))
    name, box = collected(weir, real / LANDSAT, folder), "140000,2800000,170000,2826000"
    found = weir.grid(name, expr="(band2-band1)/(band2+band1)", bbox=box, bbox_crs="EPSG:32618")
    assert found.attrs["crs"] == "EPSG:32618"
    same_grid(found, (green - red) / (green + red))


def test_a_lambert_grid_is_served_with_a_crs_that_places_its_cells(
    weir: User, real: Path, unpacked: Unpacked, folder: Path
) -> None:
    expected = compare.grib(unpacked(NAM), shortName="v", typeOfLevel="isobaricInhPa")
    expected = expected.sel(level=500).isel(y=slice(None, None, -1))
    found = weir.grid(collected(weir, real / NAM, folder), variable="v", **{"dim.level": 500})
    np.testing.assert_allclose(found, expected, **compare.CLOSE)
    found = compare.located(found, found.attrs["crs"])
    np.testing.assert_allclose(found["lat"], expected["lat"], atol=1e-3)
    np.testing.assert_allclose(found["lon"], compare.wrapped(expected["lon"]), atol=1e-3)


@pytest.mark.parametrize(
    ("file", "variable", "box"),
    [
        ("reduced_gg.grib", "u10", "-10,40,10,55"),
        (AMSR2, "sea_surface_temperature", "-50,-44,-48,-42"),
        (ASCAT, "wind_speed", "-177,3,-175,6"),
    ],
)
def test_scattered_cells_are_served_by_the_nearest(
    weir: User, real: Path, unpacked: Unpacked, folder: Path, file: str, variable: str, box: str
) -> None:
    path = unpacked(file)
    source = compare.grib(path) if ".grib" in file else compare.netcdf(path, variable)
    lon, lat = compare.wrapped(source["lon"].values.ravel()), source["lat"].values.ravel()
    found = weir.grid(collected(weir, real / file, folder), variable=variable, bbox=box).squeeze()
    assert found.attrs["crs"] == "EPSG:4326"
    cells = found.to_series().dropna()
    assert len(cells) > found.size / 2
    for (y, x), value in cells.items():
        distance = np.hypot(lat - y, (lon - x) * np.cos(np.radians(y)))
        # Of two pixels that are all but equally near, either will do.
        candidates = source.values.ravel()[distance <= np.nanmin(distance) * 1.02 + 1e-5]
        assert np.isclose(candidates, value, **compare.CLOSE).any(), (x, y, value, candidates)
