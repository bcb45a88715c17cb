"""Reads files with xarray, cfgrib and rasterio, and compares Weir's answers with theirs."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyproj
import rasterio
import xarray as xr

# xarray unpacks in single precision where the file's scale factor has no more.
CLOSE = {"rtol": 1e-6, "atol": 1e-5}
# Tags are rounded to five places.
DEGREES = 2e-5
NAMES = {"latitude": "lat", "longitude": "lon", "valid_time": "time", "isobaricInhPa": "level"}


def wrapped(longitude: Any) -> Any:
    return (longitude + 180) % 360 - 180


def inside(lon: Any, lat: Any, box: str) -> Any:
    west, south, east, north = map(float, box.split(","))
    return ((lon - west) % 360 <= (east - west) % 360) & (south <= lat) & (lat <= north)


def renamed(array: xr.DataArray) -> xr.DataArray:
    return array.rename({old: new for old, new in NAMES.items() if old in array.coords})


def netcdf(path: Path, variable: str) -> xr.DataArray:
    with xr.open_dataset(path, decode_timedelta=False) as dataset:
        return renamed(dataset[variable].load())


def grib(path: Path, **keys: Any) -> xr.DataArray:
    """The one variable whose messages have these keys, by valid time."""
    options = {"indexpath": "", "filter_by_keys": keys, "time_dims": ["valid_time"]}
    with xr.open_dataset(path, engine="cfgrib", backend_kwargs=options) as dataset:
        (array,) = dataset.data_vars.values()
        array = renamed(array.load())
    return array if "time" in array.dims else array.expand_dims("time")


def geotiff(path: Path, band: int) -> xr.DataArray:
    with rasterio.open(path) as image:
        values = image.read(band, masked=True).astype(float).filled(np.nan)
        values = values * image.scales[band - 1] + image.offsets[band - 1]
        x = image.transform.c + image.transform.a * (np.arange(image.width) + 0.5)
        y = image.transform.f + image.transform.e * (np.arange(image.height) + 0.5)
        return located(xr.DataArray(values, {"y": y, "x": x}, ("y", "x")), image.crs.to_wkt())


def located(array: xr.DataArray, crs: str) -> xr.DataArray:
    """Adds the latitude and longitude of each cell."""
    to_degrees = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    lon, lat = to_degrees.transform(*np.meshgrid(array["x"], array["y"]))
    return array.assign_coords(lat=(("y", "x"), lat), lon=(("y", "x"), lon))


def rows(array: xr.DataArray, box: str = "", tags: tuple[str, ...] = ()) -> pd.DataFrame:
    """The readings that an import should make of the array."""
    columns = {name: array[name].broadcast_like(array) for name in ("time", "lat", "lon", *tags)}
    columns = {name: column.transpose(*array.dims).values for name, column in columns.items()}
    columns["lon"] = wrapped(columns["lon"].astype(float))
    kept = array.notnull().values
    if box:
        kept &= inside(columns["lon"], columns["lat"], box)
    columns["value"] = array.values
    return pd.DataFrame({name: column[kept] for name, column in columns.items()})


def same_cells(found: pd.DataFrame, expected: pd.DataFrame) -> None:
    """Compares readings whose tags `lat` and `lon` are rounded with those of exact positions."""
    places = found["lon"].astype(float) + 1j * found["lat"].astype(float)
    wanted = expected["lon"] + 1j * expected["lat"]
    cells = wanted.unique()
    nearest = {place: cells[np.abs(cells - place).argmin()] for place in places.unique()}
    assert max(abs(place - cell) for place, cell in nearest.items()) < DEGREES
    exact = places.map(nearest).to_numpy()
    same_readings(found.assign(lon=exact.real, lat=exact.imag), expected)


def same_readings(found: pd.DataFrame, expected: pd.DataFrame) -> None:
    assert len(expected) > 0
    assert sorted(found.columns.drop("unit")) == sorted(expected.columns)
    keys = list(expected.columns.drop("value"))
    numbers = {key: float for key in keys if pd.api.types.is_numeric_dtype(expected[key])}
    found, expected = (frame.astype(numbers).sort_values(keys) for frame in (found, expected))
    assert len(found) == len(expected)
    for key in keys:
        np.testing.assert_array_equal(found[key].to_numpy(), expected[key].to_numpy(), key)
    np.testing.assert_allclose(found["value"].astype(float), expected["value"], **CLOSE)


def served(array: xr.DataArray, box: str = "") -> xr.DataArray:
    """A grid of latitudes and longitudes as Weir lays it out: north first, and from -180."""
    array = array.rename(lat="y", lon="x")
    array = array.assign_coords(x=wrapped(array["x"].astype(float)))
    array = array.sortby("x").sortby("y", ascending=False).transpose(..., "y", "x")
    if not box:
        return array
    west, south, east, north = map(float, box.split(","))
    return array.sel(x=slice(west, east), y=slice(north, south))


def same_grid(found: xr.DataArray, expected: xr.DataArray) -> None:
    assert expected.notnull().any()
    assert dict(found.sizes) == dict(expected.sizes)
    assert found.dims == expected.dims
    for name in expected.dims:
        if name == "time":
            np.testing.assert_array_equal(found[name], expected[name])
        else:
            np.testing.assert_allclose(found[name], expected[name], rtol=1e-9, atol=DEGREES)
    np.testing.assert_allclose(found, expected, **CLOSE)
