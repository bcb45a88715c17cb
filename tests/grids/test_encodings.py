"""Imports honour the ways in which each format writes values, times and positions."""

from pathlib import Path

import eccodes
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import xarray as xr

import compare
import made
from compare import rows, same_cells, same_readings
from made import cube
from user import User

NOON = np.datetime64("2024-03-01T12:00:00")
AT_NOON = ("--at", f"{NOON}Z")


@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF4"])
def test_packed_values_are_unpacked_and_fills_dropped(weir: User, folder: Path, kind: str) -> None:
    array = cube()
    array[1, 2, 3] = np.nan
    array.encoding = {"dtype": "int16", "scale_factor": -0.01, "add_offset": 285, "_FillValue": 7}
    file = made.netcdf(folder / "packed", array, format=kind)
    same_cells(weir.extracted(file, "temp"), rows(compare.netcdf(file, "temp")))


@pytest.mark.parametrize(
    ("kind", "stored", "attributes", "expected"),
    [
        ("i2", [-9, 0, -8, 4], {"missing_value": np.int16([-9, -8])}, [0, 4]),
        ("i2", [-1, 0, 9, 10], {"valid_range": np.int16([0, 9]), "scale_factor": 2.0}, [0, 18]),
        ("i2", [0, 5, 9, 10], {"valid_max": np.int16(5), "flag_masks": [1, 8]}, [0, 5, 9, 10]),
        ("i1", [-1, -128, 0, 5], {"_Unsigned": "true"}, [255, 128, 0, 5]),
        ("f4", [netCDF4.default_fillvals["f4"], np.nan, 0, 1.5], {}, [0, 1.5]),
    ],
    ids=["missing_value", "valid_range", "flags", "unsigned", "never-written"],
)
def test_attributes_decide_what_a_stored_number_means(
    weir: User, folder: Path, kind: str, stored: list, attributes: dict, expected: list
) -> None:
    file = made.netcdf(folder / "a.nc", cube(lat=[1, 0], lon=[0, 1], steps=1))
    with netCDF4.Dataset(file, "a") as dataset:
        variable = dataset.createVariable("v", kind, ("time", "lat", "lon"))
        variable[:] = np.reshape(stored, (1, 2, 2))
        variable.setncatts(attributes)
    assert sorted(weir.extracted(file, "v")["value"]) == sorted(expected)


def timed(folder: Path, units: str, calendar: str, counts: list[float]) -> Path:
    time = ("time", counts, {"units": units, "calendar": calendar})
    return made.netcdf(folder / "timed.nc", cube(steps=len(counts)).assign_coords(time=time))


@pytest.mark.parametrize(
    ("units", "calendar", "counts"),
    [
        ("days since 2024-2-28", "proleptic_gregorian", [0.25, 1.5, 2]),
        ("minutes since 2024-03-01T06:00:00Z", "standard", [-30, 90]),
        ("hours since 2024-03-01 00:00:00 -06:00", "standard", [0, 1]),
        # Counted from the Julian calendar, as in the NCEP reanalysis: two days from the proleptic.
        ("hours since 1-1-1 00:00:0.0", "standard", [17_733_264, 17_733_270]),
        ("days since 2000-01-01", "noleap", [58, 59, 24 * 365 + 59]),
        ("days since 2000-01-01", "360_day", [15, 24 * 360 + 75]),
    ],
)
def test_times_are_the_dates_that_cftime_gives(
    weir: User, folder: Path, units: str, calendar: str, counts: list[float]
) -> None:
    dates = [date.isoformat() for date in netCDF4.num2date(counts, units, calendar)]
    expected = rows(cube(steps=len(counts)).assign_coords(time=pd.to_datetime(dates)))
    same_cells(weir.extracted(timed(folder, units, calendar, counts), "temp"), expected)


def test_the_thirtieth_of_february_is_refused(weir: User, folder: Path) -> None:
    file = timed(folder, "days since 2001-01-01", "360_day", [57, 58, 59, 60])
    assert "360_day" in weir.refusal(file, "--variable", "temp")


def test_dimensions_may_come_in_any_order(weir: User, folder: Path) -> None:
    array = xr.concat([cube(seed=1), cube(seed=2)], pd.Index([0.5, 10], name="depth"))
    file = made.netcdf(folder / "a.nc", array.transpose("lon", "time", "lat", "depth"))
    found = weir.extracted(file, "temp", "--bbox=-1.5,50.5,1.5,52.5")
    same_cells(found, rows(array, "-1.5,50.5,1.5,52.5", ("depth",)))
    assert set(found["depth"]) == {"0.5", "10"}


@pytest.mark.parametrize("first", [0, -180])
@pytest.mark.parametrize(
    ("box", "longitudes"),
    [("-25,-5,15,15", {"-20", "-10", "0", "10"}), ("165,-5,-165,15", {"170", "-180", "-170"})],
    ids=["greenwich", "date-line"],
)
def test_a_box_may_cross_the_edge_of_a_global_grid(
    weir: User, folder: Path, first: int, box: str, longitudes: set[str]
) -> None:
    array = cube(lat=[-10, 0, 10], lon=range(first, first + 360, 10))
    found = weir.extracted(made.netcdf(folder / "a.nc", array), "temp", f"--bbox={box}")
    assert set(found["lon"]) == longitudes
    same_cells(found, rows(array, box))


def test_a_variable_in_a_group_finds_the_coordinates_above_it(weir: User, folder: Path) -> None:
    file = made.netcdf(folder / "a.nc", cube(seed=1))
    with netCDF4.Dataset(file, "a") as dataset:
        group = dataset.createGroup("model/surface")
        group.createVariable("temp", "f8", ("time", "lat", "lon"))[:] = cube(seed=2).values
    same_cells(weir.extracted(file, "model/surface/temp"), rows(cube(seed=2)))


def test_hdf5_with_dimension_scales(weir: User, folder: Path) -> None:
    """Laid out as GPM's IMERG is: in a group, with longitude before latitude."""
    array = cube().transpose("time", "lon", "lat")
    axes = {
        "time": (array["time"].values.astype("M8[s]").astype("i4"), "seconds since 1970-01-01 UTC"),
        "lon": (array["lon"].values, "degrees_east"),
        "lat": (array["lat"].values, "degrees_north"),
    }
    with h5py.File(folder / "a.HDF5", "w") as file:
        rain = file.create_dataset("Grid/rain", data=array.values, compression="gzip")
        for dimension, (name, (values, units)) in zip(rain.dims, axes.items(), strict=True):
            scale = file.create_dataset(f"Grid/{name}", data=values)
            scale.attrs["units"] = np.bytes_(units)
            scale.make_scale(name)
            dimension.attach_scale(scale)
    same_cells(weir.extracted(folder / "a.HDF5", "Grid/rain"), rows(array))


def test_hdf5_with_only_arrays_of_positions(weir: User, folder: Path) -> None:
    array = made.swath()["sst"].assign_coords(time=NOON)
    with h5py.File(folder / "a.h5", "w") as file:
        file["Geolocation/Latitude"] = array["lat"].values
        file["Geolocation/Longitude"] = array["lon"].values
        file["Data/sst"] = (array.values * 100).round().astype(">u2")
        file["Data/sst"].attrs["scale_factor"] = 0.01
    same_cells(weir.extracted(folder / "a.h5", "Data/sst", *AT_NOON), rows(array))


def test_a_curvilinear_grid_is_fixed_and_not_a_swath(weir: User, folder: Path) -> None:
    array = xr.concat([made.swath()["sst"].drop_vars("time") + step for step in range(3)], "time")
    array["time"] = cube()["time"]
    same_cells(weir.extracted(made.netcdf(folder / "a.nc", array), "sst"), rows(array))


@pytest.mark.parametrize("without", [[], ["crs_wkt"]], ids=["wkt", "parameters"])
def test_a_projected_grid_is_placed_by_its_grid_mapping(
    weir: User, folder: Path, without: list[str]
) -> None:
    array = cube().rename(lat="y", lon="x").assign_attrs(grid_mapping="crs")
    for axis, values in (("y", np.arange(4) * 5e3 + 32e5), ("x", np.arange(5) * 5e3 + 43e5)):
        array[axis] = (
            axis,
            values,
            {"standard_name": f"projection_{axis}_coordinate", "units": "m"},
        )
    mapping = {key: it for key, it in pyproj.CRS("EPSG:3035").to_cf().items() if key not in without}
    dataset = array.to_dataset().assign(crs=((), 0, mapping))
    expected = rows(compare.located(array, "EPSG:3035"))
    same_cells(weir.extracted(made.netcdf(folder / "a.nc", dataset), "temp"), expected)


@pytest.mark.parametrize(
    ("lat", "lon", "keys"),
    [
        ([53, 52, 51], [-1, 0, 1, 2], {"sample": "regular_ll_sfc_grib1"}),
        ([51, 52, 53], [-1, 0, 1, 2], {}),
        ([53, 52, 51], [13, 12, 11, 10], {}),
        ([53, 52, 51], [10, 11, 12, 13], {"packingType": "grid_ccsds"}),
        ([53, 52, 51], [10, 11, 12, 13], {"packingType": "grid_jpeg"}),
    ],
    ids=["grib1", "south-first", "east-first", "ccsds", "jpeg"],
)
def test_grib_in_any_scanning_order_and_packing(
    weir: User, folder: Path, lat: list[int], lon: list[int], keys: dict
) -> None:
    array = cube(lat, lon)
    array[0, 1, 1] = np.nan
    file = made.grib(folder / "a.grib", array, **keys)
    # cfgrib mirrors a grid that is scanned from the east, so the positions are the written ones.
    expected = rows(array).assign(value=rows(compare.grib(file))["value"])
    np.testing.assert_allclose(expected["value"], rows(array)["value"], atol=0.01)
    same_cells(weir.extracted(file, "2t"), expected)


def test_a_grib_ensemble_has_members_levels_and_valid_times(weir: User, folder: Path) -> None:
    file = folder / "a.grib2"
    common = {"sample": "regular_ll_pl_grib2", "productDefinitionTemplateNumber": 1, "step": 30}
    messages = [
        made.grib_message(cube(seed=level + member)[0], **common, level=level, number=member)
        for level in (500, 850)
        for member in (0, 1, 2)
    ]
    file.write_bytes(b"".join(messages))
    expected = rows(compare.grib(file), tags=("level", "number"))
    assert set(expected["time"]) == {pd.Timestamp("2024-03-02T06:00")}
    same_cells(weir.extracted(file, "t"), expected.assign(level_type="isobaricInhPa"))


def test_grib_fields_of_one_time_are_kept_apart(weir: User, folder: Path) -> None:
    soil = {"typeOfFirstFixedSurface": 106, "scaleFactorOfFirstFixedSurface": 2}
    runs = [{"dataDate": 20240229, "step": 24}, {"dataDate": 20240301, "step": 0}]
    layers = [(cube(seed=cm + at)[0], cm, run) for cm in (10, 40) for at, run in enumerate(runs)]
    messages = [
        made.grib_message(layer, shortName="t", **run, **soil, scaledValueOfFirstFixedSurface=cm)
        for layer, cm, run in layers
    ]
    (folder / "a.grib2").write_bytes(b"".join(messages))
    found = weir.extracted(folder / "a.grib2", "t").groupby(["level", "issued"])["value"].mean()
    expected = {
        (f"{cm / 100}", f"{run['dataDate']}0000"): float(it.mean()) for it, cm, run in layers
    }
    assert found.to_dict() == pytest.approx(expected, abs=0.01)


def test_bufr_reports_of_one_instant_from_two_places_are_both_kept(
    weir: User, folder: Path
) -> None:
    file = made.compressed_bufr(
        folder / "a.bufr",
        **{"blockNumber": [3], "stationNumber": [5], "year": [2024], "month": [3], "day": [1]},
        **{"hour": [12], "minute": [0], "latitude": [60.1, 60.2], "longitude": [-1.2]},
        airTemperature=[277.15, 283.4],
    )
    assert list(weir.extracted(file, "airTemperature")["value"]) == [277.15, 283.4]


def test_compressed_bufr_gives_each_station_its_own_values(weir: User, folder: Path) -> None:
    file = made.compressed_bufr(
        folder / "a.bufr",
        blockNumber=[3],
        stationNumber=[5, 772, 953, 969],
        **{"year": [2024], "month": [3], "day": [1], "hour": [12], "minute": [0, 0, 30, 0]},
        latitude=[60.1, 51.5, 51.9, 53.4],
        longitude=[-1.2, -0.4, -10.2, -6.2],
        airTemperature=[277.15, 283.4, 281.0, eccodes.CODES_MISSING_DOUBLE],
    )
    times = pd.to_datetime(["2024-03-01T12:00", "2024-03-01T12:30"])
    expected = pd.DataFrame({"time": times, "station": ["03772", "03953"], "value": [283.4, 281]})
    same_readings(weir.extracted(file, "airTemperature", "--bbox=-11,50,2,55"), expected)


def test_a_tiled_geotiff_with_scale_offset_and_no_data(weir: User, folder: Path) -> None:
    bands = np.random.default_rng(3).integers(-1, 9, (2, 20, 24), "int16")
    profile = {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "deflate"}
    file = made.geotiff(folder / "a.tif", bands, 5e5, 57e5, 30, crs=32630, nodata=-1, **profile)
    with rasterio.open(file, "r+") as image:
        image.scales, image.offsets = (1, 0.5), (0, 100)
    expected = rows(compare.geotiff(file, 2).assign_coords(time=NOON))
    same_cells(weir.extracted(file, "band2", *AT_NOON), expected)
