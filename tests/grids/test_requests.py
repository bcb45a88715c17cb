"""What `/api/v1/grids/NAME` works out, and each format that it answers in."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyproj
import pytest
import rasterio
import xarray as xr

import compare
import made
from compare import same_grid, served
from made import cube
from user import User

LAT, LON = np.arange(49, 61), np.arange(-6, 6)
BOX = "-2.5,50.5,1.5,53.5"
TEMP = cube(LAT, LON, steps=12, every="6h")
TEMP[1, 2, 4] = TEMP[:, 3, 5] = np.nan
WIND = xr.concat(
    [cube(LAT, LON, steps=12, every="6h", seed=seed) for seed in (2, 3)],
    pd.Index([500, 850], name="level"),
).transpose("time", ...)
# Bilinear resampling of a plane is exact.
PLANE = xr.zeros_like(TEMP).fillna(0) + 3 * TEMP["lat"] - 2 * TEMP["lon"]


@pytest.fixture(scope="module")
def name(weir: User) -> str:
    dataset = xr.Dataset({"temp": TEMP, "wind": WIND, "plane": PLANE})
    made.netcdf(weir.root / "requests-1.nc", dataset.isel(time=slice(5)))
    made.netcdf(weir.root / "requests-2.nc", dataset.isel(time=slice(5, None)))
    return weir.collect("requests-*.nc")


def test_a_grid_comes_back_on_its_own_cells(weir: User, name: str) -> None:
    found = weir.grid(name, variable="temp")
    assert (found.name, found.attrs) == ("temp", {"unit": "K", "crs": "EPSG:4326"})
    same_grid(found, served(TEMP))


def test_a_box_and_a_half_open_range_cut_it(weir: User, name: str) -> None:
    span = {"from": "2024-03-01T18:00:00Z", "to": "2024-03-02T18:00:00Z"}
    same_grid(weir.grid(name, variable="temp", bbox=BOX, **span), served(TEMP[3:7], BOX))


def test_a_level_is_chosen_or_stays_a_dimension(weir: User, name: str) -> None:
    same_grid(weir.grid(name, variable="wind", bbox=BOX), served(WIND, BOX))
    found = weir.grid(name, variable="wind", bbox=BOX, **{"dim.level": 850})
    same_grid(found, served(WIND.sel(level=850), BOX))


@pytest.mark.parametrize("first", [0, -180])
def test_a_box_may_cross_greenwich_or_the_date_line(weir: User, folder: Path, first: int) -> None:
    array = cube(lat=[10, 0, -10], lon=range(first, first + 360, 10))
    name = weir.collect(made.netcdf(folder / "world.nc", array))
    same_grid(weir.grid(name, variable="temp"), served(array))
    same_grid(weir.grid(name, variable="temp", bbox="-25,-5,15,15"), served(array, "-25,-5,15,15"))
    found = weir.grid(name, variable="temp", bbox="165,-15,-165,15")
    found["x"] = compare.wrapped(found["x"])
    same_grid(found, served(array).sel(x=[170, -180, -170]))


@pytest.mark.parametrize("aggregate", ["mean", "min", "max", "sum", "count"])
def test_an_aggregate_over_time_leaves_out_gaps(weir: User, name: str, aggregate: str) -> None:
    options = {"min_count": 1} if aggregate == "sum" else {}
    expected = getattr(served(TEMP, BOX), aggregate)("time", **options)
    same_grid(weir.grid(name, variable="temp", bbox=BOX, agg=aggregate), expected)


def test_buckets_follow_the_zone(weir: User, name: str) -> None:
    tokyo = np.timedelta64(9, "h")
    expected = served(TEMP, BOX).assign_coords(time=TEMP["time"] + tokyo).resample(time="1D").max()
    found = weir.grid(name, variable="temp", bbox=BOX, agg="max", every="1d", tz="Asia/Tokyo")
    same_grid(found, expected.assign_coords(time=expected["time"] - tokyo))


def test_an_expression_is_worked_out_before_the_aggregate(weir: User, name: str) -> None:
    expected = np.sqrt(abs(TEMP - WIND.sel(level=500))).mean("time")
    found = weir.grid(name, expr="sqrt(abs(temp - wind))", agg="mean", **{"dim.level": 500})
    same_grid(found, served(expected))


@pytest.mark.parametrize("crs", ["EPSG:3857", "EPSG:32630", "EPSG:3035"])
def test_a_reprojected_cell_has_the_value_at_its_centre(weir: User, name: str, crs: str) -> None:
    x, y = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(0.3, 55.2)
    west, south = round(x, -3) - 100e3, round(y, -3) - 90e3
    target = {"crs": crs, "bbox_crs": crs, "resolution": "25000,30000", "to": "2024-03-01T01:00Z"}
    target["bbox"] = f"{west},{south},{west + 200e3},{south + 180e3}"

    found = compare.located(weir.grid(name, variable="temp", **target), crs)
    assert found.attrs["crs"] == crs
    np.testing.assert_allclose(found["x"], west + 25e3 * (np.arange(8) + 0.5))
    np.testing.assert_allclose(found["y"], south + 180e3 - 30e3 * (np.arange(6) + 0.5))
    nearest = TEMP[:1].sel(lat=found["lat"], lon=found["lon"], method="nearest")
    np.testing.assert_allclose(found, nearest)

    smooth = weir.grid(name, variable="plane", resample="bilinear", **target)
    np.testing.assert_allclose(smooth[0], 3 * found["lat"] - 2 * found["lon"], atol=1e-4)


def test_a_box_in_degrees_is_covered_in_another_crs(weir: User, name: str) -> None:
    found = weir.grid(name, variable="plane", bbox=BOX, crs="EPSG:3857", resolution=10_000)
    found = compare.located(found, "EPSG:3857")
    corners = [found["lon"].min(), found["lat"].min(), found["lon"].max(), found["lat"].max()]
    np.testing.assert_allclose(corners, [-2.5, 50.5, 1.5, 53.5], atol=0.1)


def test_average_takes_all_the_cells_under_a_coarser_one(weir: User, name: str) -> None:
    box = "-6.5,48.5,5.5,60.5"
    found = weir.grid(name, variable="temp", bbox=box, resolution=3, resample="average")
    same_grid(found, served(TEMP).coarsen(x=3, y=3).mean())


def test_a_point_gives_a_time_series(weir: User, name: str) -> None:
    same_grid(weir.grid(name, variable="temp", point="-1.8,51.3"), TEMP.sel(lon=-2, lat=51))
    same_grid(weir.grid(name, variable="wind", point="-1.8,51.3"), WIND.sel(lon=-2, lat=51))
    smooth = weir.grid(name, variable="plane", point="-1.8,51.3", resample="bilinear")
    np.testing.assert_allclose(smooth, np.full(12, 3 * 51.3 + 2 * 1.8))

    text = weir.get(f"grids/{name}", variable="temp", point="-1.8,51.3", format="csv").text
    table = pd.read_csv(io.StringIO(text), parse_dates=["time"])
    np.testing.assert_array_equal(table["time"].dt.tz_localize(None), TEMP["time"])
    np.testing.assert_allclose(table.iloc[:, -1], TEMP.sel(lon=-2, lat=51))


@pytest.mark.parametrize("spelling", ["wkt", "geojson"])
def test_a_polygon_gives_the_mean_by_area(weir: User, name: str, spelling: str) -> None:
    triangle = [[-5.5, 49.5], [5.2, 49.5], [-5.5, 60.2], [-5.5, 49.5]]
    hole = [[-4.5, 52.5], [-3.5, 52.5], [-3.5, 54.5], [-4.5, 54.5], [-4.5, 52.5]]
    lat, lon = TEMP["lat"], TEMP["lon"]
    within = (lon > -5.5) & (lat > 49.5) & (lon + lat < 54.7) & ~((lon == -4) & lat.isin([53, 54]))
    expected = TEMP.where(within).weighted(np.cos(np.radians(lat))).mean(("lat", "lon"))
    rings = [", ".join(f"{x} {y}" for x, y in ring) for ring in (triangle, hole)]
    polygon = {
        "wkt": f"POLYGON(({rings[0]}), ({rings[1]}))",
        "geojson": json.dumps({"type": "Polygon", "coordinates": [triangle, hole]}),
    }
    same_grid(weir.grid(name, variable="temp", polygon=polygon[spelling]), expected)


def test_arrow_is_a_tensor_for_each_layer(weir: User, name: str) -> None:
    reply = weir.get(f"grids/{name}", expr="wind + temp", bbox=BOX, format="arrow")
    table, expected = pa.ipc.open_stream(reply.content).read_all(), served(WIND + TEMP, BOX)
    about = {key.decode(): value.decode() for key, value in table.schema.metadata.items()}
    assert about["crs"] == "EPSG:4326"
    layers = table["values"].combine_chunks().to_numpy_ndarray()
    coords = {axis: json.loads(about[axis]) for axis in "xy"}
    coords["time"] = table["time"].to_numpy()[::2]
    coords["level"] = table["level"].to_numpy()[:2]
    values = layers.reshape(json.loads(about["shape"]))
    same_grid(xr.DataArray(values, coords, json.loads(about["dims"])), expected)


def test_netcdf_opens_in_xarray(weir: User, name: str, tmp_path: Path) -> None:
    def opened(**parameters: str) -> xr.Dataset:
        reply = weir.get(f"grids/{name}", format="netcdf", **parameters)
        (tmp_path / "answer.nc").write_bytes(reply.content)
        return xr.load_dataset(tmp_path / "answer.nc")

    dataset = opened(variable="temp", bbox=BOX)
    assert dataset["temp"].attrs["units"] == "K"
    assert dataset["y"].attrs["units"] == "degrees_north"
    same_grid(dataset["temp"], served(TEMP, BOX))
    same_grid(opened(expr="wind * 2", bbox=BOX)["value"], served(WIND * 2, BOX))
    same_grid(opened(variable="temp", point="0,55")["temp"], TEMP.sel(lon=0, lat=55))

    target = {"variable": "temp", "crs": "EPSG:32630", "resolution": "50000", "bbox": BOX}
    dataset = opened(**target)
    mapping = dataset[dataset["temp"].attrs["grid_mapping"]]
    assert pyproj.CRS.from_cf(mapping.attrs).to_epsg() == 32630
    same_grid(dataset["temp"], weir.grid(name, **target))


def test_geotiff_opens_in_rasterio(weir: User, name: str, tmp_path: Path) -> None:
    file = tmp_path / "answer.tif"
    file.write_bytes(weir.get(f"grids/{name}", variable="temp", bbox=BOX, format="geotiff").content)
    with rasterio.open(file) as image:
        assert (image.crs.to_epsg(), image.count) == (4326, 12)
        assert tuple(image.bounds) == (-2.5, 50.5, 1.5, 53.5)
        assert (image.read_masks() == 0).sum() == 13
    for band in (1, 2, 12):
        same_grid(compare.geotiff(file, band), served(TEMP, BOX)[band - 1])


@pytest.mark.parametrize(
    ("parameters", "word"),
    [
        ({"variable": None}, "variable"),
        ({"variable": "tmp"}, "temp"),
        ({"variable": None, "expr": "temp + snow"}, "snow"),
        ({"bbox": "1,2,3"}, "bbox"),
        ({"bbox": "100,0,110,10"}, "box"),
        ({"point": "100,0"}, "point"),
        ({"crs": "EPSG:1"}, "EPSG:1"),
        ({"resolution": "0"}, "resolution"),
        ({"resolution": "NaN"}, "resolution"),
        ({"resample": "cubic"}, "bilinear"),
        ({"agg": "mode"}, "mean"),
        ({"every": "1d"}, "agg"),
        ({"variable": "wind", "dim.level": "700"}, "850"),
        ({"dim.depth": "1"}, "depth"),
        ({"polygon": "POLYGON((0 50, 1"}, "polygon"),
        ({"format": "png"}, "geotiff"),
        ({"colour": "red"}, "colour"),
    ],
    ids=str,
)
def test_a_bad_request_is_told_why(weir: User, name: str, parameters: dict, word: str) -> None:
    reply = weir.request(f"grids/{name}", **{"variable": "temp"} | parameters)
    assert reply.status_code in (400, 404), reply.text[:300]
    assert word in reply.json()["error"]


def test_a_crs_is_never_read_from_a_file(weir: User, name: str, tmp_path: Path) -> None:
    """GDAL would take a path in place of a CRS, and so let a caller probe the server's disk."""
    (tmp_path / "crs.wkt").write_text(pyproj.CRS("EPSG:3857").to_wkt("WKT1_GDAL"))
    reply = weir.request(f"grids/{name}", variable="temp", crs=tmp_path / "crs.wkt")
    assert reply.status_code == 400


@pytest.mark.parametrize("resolution", [0.005, 1e-9, 1e-300])
def test_too_large_an_answer_is_refused(weir: User, name: str, resolution: float) -> None:
    reply = weir.request(f"grids/{name}", variable="temp", resolution=resolution)
    assert reply.status_code in (400, 413)
    assert "resolution" in reply.json()["error"]
