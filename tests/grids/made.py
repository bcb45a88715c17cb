"""Writes small files in each format, with other libraries than Weir's."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import eccodes
import numpy as np
import pandas as pd
import rasterio
import xarray as xr
from numpy.typing import ArrayLike

START = "2024-03-01"
UNITS = {"lat": {"units": "degrees_north"}, "lon": {"units": "degrees_east"}}


def cube(
    lat: ArrayLike = (53, 52, 51, 50),
    lon: ArrayLike = (-2, -1, 0, 1, 2),
    start: str = START,
    steps: int = 3,
    every: str = "1h",
    seed: int = 1,
) -> xr.DataArray:
    """Temperatures with no pattern, so that a value from a wrong cell or time cannot pass."""
    times = pd.date_range(start, periods=steps, freq=every)
    values = np.random.default_rng(seed).uniform(270, 300, (steps, len(lat), len(lon))).round(2)
    coords = {
        "time": times,
        "lat": ("lat", np.array(lat, float), UNITS["lat"]),
        "lon": ("lon", np.array(lon, float), UNITS["lon"]),
    }
    return xr.DataArray(values, coords, ("time", "lat", "lon"), "temp", {"units": "K"})


def netcdf(path: Path, data: xr.DataArray | xr.Dataset, **options: Any) -> Path:
    data.to_netcdf(path, engine="netcdf4", **options)
    return path


def swath(west: float = 10, start: str = START) -> xr.Dataset:
    """Six slanting rows of four pixels, ten seconds apart, with a quality from 0 to 5."""
    row, column = np.mgrid[:6, :4]
    pixels, random = ("row", "column"), np.random.default_rng(2)
    return xr.Dataset(
        {
            "sst": (pixels, random.uniform(280, 290, row.shape).round(2), {"units": "K"}),
            "quality": (pixels, ((row + column) % 6).astype("int8")),
        },
        {
            "lat": (pixels, 40 + row * 0.5 + column * 0.125, UNITS["lat"]),
            "lon": (pixels, west + column * 0.5 - row * 0.125, UNITS["lon"]),
            "time": ("row", pd.date_range(start, periods=6, freq="10s")),
        },
    )


def geotiff(
    path: Path, bands: np.ndarray, west: float, north: float, size: float, **profile: Any
) -> Path:
    count, height, width = bands.shape
    profile |= {"count": count, "height": height, "width": width, "dtype": bands.dtype}
    transform = rasterio.Affine(size, 0, west, 0, -size, north)
    with rasterio.open(path, "w", "GTiff", transform=transform, **profile) as image:
        image.write(bands)
    return path


def grib_message(layer: xr.DataArray, sample: str = "regular_ll_sfc_grib2", **keys: Any) -> bytes:
    """One time of a `cube`, scanned in the order of its coordinates."""
    lat, lon, time = layer["lat"].values, layer["lon"].values, pd.Timestamp(layer["time"].values)
    grid = {
        "Ni": len(lon),
        "Nj": len(lat),
        "iScansNegatively": int(lon[1] < lon[0]),
        "jScansPositively": int(lat[1] > lat[0]),
        "latitudeOfFirstGridPointInDegrees": lat[0],
        "latitudeOfLastGridPointInDegrees": lat[-1],
        "longitudeOfFirstGridPointInDegrees": lon[0] % 360,
        "longitudeOfLastGridPointInDegrees": lon[-1] % 360,
        "iDirectionIncrementInDegrees": abs(lon[1] - lon[0]),
        "jDirectionIncrementInDegrees": abs(lat[1] - lat[0]),
        "dataDate": int(time.strftime("%Y%m%d")),
        "dataTime": int(time.strftime("%H%M")),
        "shortName": "2t" if "sfc" in sample else "t",
        "bitsPerValue": 16,
    }
    message = eccodes.codes_grib_new_from_samples(sample)
    packing = keys.pop("packingType", None)
    for key, value in (grid | keys).items():
        eccodes.codes_set(message, key, value)
    if layer.isnull().any():
        eccodes.codes_set(message, "bitmapPresent", 1)
    eccodes.codes_set_values(message, layer.fillna(9999).values.ravel())
    if packing:
        eccodes.codes_set(message, "packingType", packing)
    return eccodes.codes_get_message(message)


def grib(path: Path, layers: Iterable[xr.DataArray], **keys: Any) -> Path:
    path.write_bytes(b"".join(grib_message(layer, **keys) for layer in layers))
    return path


def compressed_bufr(path: Path, **keys: list[float]) -> Path:
    """Surface reports in one compressed message. A list of one value holds for every station."""
    message = eccodes.codes_bufr_new_from_samples("BUFR4")
    eccodes.codes_set(message, "masterTablesVersionNumber", 24)
    eccodes.codes_set(message, "numberOfSubsets", max(map(len, keys.values())))
    eccodes.codes_set(message, "compressedData", 1)
    station, date, clock, position, temperature = 301001, 301011, 301012, 301021, 12101
    descriptors = [station, date, clock, position, temperature]
    eccodes.codes_set_array(message, "unexpandedDescriptors", descriptors)
    for key, values in keys.items():
        eccodes.codes_set_array(message, key, values)
    eccodes.codes_set(message, "pack", 1)
    path.write_bytes(eccodes.codes_get_message(message))
    return path
