"""OWSLib reads the capabilities and fetches maps, whose pixels are checked against the grid."""

from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import xarray as xr
from owslib.util import ServiceException
from owslib.wms import WebMapService

import made
from made import cube
from user import User

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

TITLE = 'Rain & <b>"shine"</b>'
EXTENT = (-2.5, 49.5, 2.5, 53.5)
TEMP = cube()
TEMP[:, 1, 3] = np.nan
WIND = xr.concat([cube(seed=2), cube(seed=3)], pd.Index([500, 850], name="level"))
GREY = {"styles": ["grey"], "colorscalerange": "270,300"}


@pytest.fixture(scope="module")
def name(weir: User) -> str:
    dataset = xr.Dataset({"temp": TEMP.assign_attrs(long_name=TITLE), "wind": WIND})
    name = weir.collect(made.netcdf(weir.root / "wms.nc", dataset), f"title = '{TITLE}'")
    weir.crawled(name)
    return name


@pytest.fixture(scope="module")
def service(weir: User, name: str) -> WebMapService:
    return WebMapService(f"{weir.url}/api/v1/wms", version="1.3.0", timeout=120)


def fetch(service: WebMapService, layer: str, **options: Any) -> Any:
    defaults = {"srs": "CRS:84", "bbox": EXTENT, "size": (5, 4), "transparent": True}
    return service.getmap([layer], format="image/png", **defaults | options)


def pixels(reply: Any) -> np.ndarray:
    """Red, green, blue and alpha, each as rows from the top."""
    with rasterio.MemoryFile(reply.read()) as file, file.open() as image:
        assert image.driver == "PNG"
        if image.count == 4:
            return image.read()
        palette = np.array(list(image.colormap(1).values()))
        return palette[image.read(1)].transpose(2, 0, 1)


def shows(
    reply: Any, values: xr.DataArray | np.ndarray, low: float = 270, high: float = 300
) -> None:
    red, _, _, alpha = pixels(reply)
    expected = np.clip((np.asarray(values) - low) / (high - low), 0, 1) * 255
    np.testing.assert_allclose(np.where(alpha == 0, np.nan, red), expected, atol=2)


def test_capabilities_describe_each_variable(service: WebMapService, name: str) -> None:
    layer = service[f"{name}/temp"]
    assert TITLE in layer.title
    assert layer.boundingBoxWGS84 == EXTENT
    assert {"CRS:84", "EPSG:4326", "EPSG:3857"} <= set(layer.crsOptions)
    assert set(layer.styles) == {"viridis", "thermal", "blues", "diverging", "grey"}
    assert layer.timepositions == [f"2024-03-01T0{hour}:00:00Z" for hour in range(3)]
    assert service[f"{name}/wind"].dimensions["level"]["values"] == ["500", "850"]
    assert "image/png" in service.getOperationByName("GetMap").formatOptions


@pytest.mark.parametrize("crs", ["CRS:84", "EPSG:4326"])
def test_a_map_shows_the_last_time_in_either_axis_order(
    service: WebMapService, name: str, crs: str
) -> None:
    shows(fetch(service, f"{name}/temp", srs=crs, **GREY), TEMP[-1])


@pytest.mark.parametrize("crs", ["EPSG:3857", "EPSG:3035"])
def test_a_projected_map_is_clear_beyond_the_grid(
    service: WebMapService, name: str, crs: str
) -> None:
    """EPSG:3035 has its northing first, so OWSLib swaps the corners as the standard says."""
    transformer = pyproj.Transformer.from_crs(4326, crs, always_xy=True)
    west, south, east, north = box = transformer.transform_bounds(-4, 49, 4, 54)
    x = west + (np.arange(16) + 0.5) * (east - west) / 16
    y = north - (np.arange(12) + 0.5) * (north - south) / 12
    lon, lat = transformer.transform(*np.meshgrid(x, y), direction="INVERSE")
    places = {"lon": xr.DataArray(lon), "lat": xr.DataArray(lat)}
    expected = (
        TEMP[-1].sel(places, method="nearest").where((abs(lon) < 2.5) & (abs(lat - 51.5) < 2))
    )
    shows(fetch(service, f"{name}/temp", srs=crs, bbox=box, size=(16, 12), **GREY), expected)


def test_gdal_reads_a_layer_with_its_own_defaults(
    weir: User, service: WebMapService, name: str
) -> None:
    """GDAL asks for opaque JPEG tiles, and drops any style that the address names."""
    query = f"SERVICE=WMS&VERSION=1.3.0&REQUEST=GetMap&LAYERS={name}/temp&CRS=CRS:84"
    box = ",".join(map(str, EXTENT))
    with rasterio.open(f"WMS:{weir.url}/api/v1/wms?{query}&BBOX={box}") as image:
        colours = image.read(out_shape=(3, 400, 500))[:, 50::100, 50::100]
    png = pixels(fetch(service, f"{name}/temp")).astype(int)
    assert len(np.unique(png[1])) > 10
    np.testing.assert_allclose(colours, np.where(png[3] == 0, 255, png[:3]), atol=3)


def test_a_tile_beside_the_grid_is_clear(service: WebMapService, name: str) -> None:
    assert not pixels(fetch(service, f"{name}/temp", bbox=(100, 0, 110, 10)))[3].any()


def test_the_nearest_time_and_the_chosen_level_are_drawn(service: WebMapService, name: str) -> None:
    shows(fetch(service, f"{name}/temp", time="2024-03-01T00:00:00Z", **GREY), TEMP[0])
    shows(fetch(service, f"{name}/temp", time="2024-03-01T00:50:00Z", **GREY), TEMP[1])
    shows(fetch(service, f"{name}/wind", **GREY), WIND.sel(level=500)[-1])
    shows(fetch(service, f"{name}/wind", dim_level=850, **GREY), WIND.sel(level=850)[-1])


def test_tiles_share_the_range_of_the_whole_layer(service: WebMapService, name: str) -> None:
    reply = fetch(
        service, f"{name}/temp", bbox=(-2.5, 51.5, -0.5, 53.5), size=(2, 2), styles=["grey"]
    )
    low, high = map(float, reply.info()["X-Weir-Range"].split(","))
    assert (low, high) == (TEMP[-1].min(), TEMP[-1].max())
    shows(reply, TEMP[-1, :2, :2], low, high)


def test_values_beyond_a_given_range_take_its_ends(service: WebMapService, name: str) -> None:
    reply = fetch(service, f"{name}/temp", styles=["grey"], colorscalerange="280,290")
    shows(reply, TEMP[-1], 280, 290)


def test_each_style_has_its_own_colours(service: WebMapService, name: str) -> None:
    layer = f"{name}/temp"
    maps = {style: pixels(fetch(service, layer, styles=[style])) for style in service[layer].styles}
    assert len({image.tobytes() for image in maps.values()}) == 5
    np.testing.assert_array_equal(pixels(fetch(service, layer)), maps["viridis"])
    colours = maps["viridis"][:3].reshape(3, -1).T
    np.testing.assert_allclose(colours[np.nanargmin(TEMP[-1])], [68, 1, 84], atol=2)
    np.testing.assert_allclose(colours[np.nanargmax(TEMP[-1])], [253, 231, 37], atol=2)


def test_owslib_raises_the_servers_reason(service: WebMapService, name: str) -> None:
    with pytest.raises(ServiceException, match="4096"):
        fetch(service, f"{name}/temp", size=(4097, 10))


@pytest.mark.parametrize(
    ("change", "code", "word"),
    [
        ({"LAYERS": "<no>/such"}, "LayerNotDefined", "<no>"),
        ({"STYLES": "plaid"}, "StyleNotDefined", "viridis"),
        ({"CRS": "EPSG:1"}, "InvalidCRS", "EPSG:1"),
        ({"FORMAT": "image/gif"}, "InvalidFormat", "image/png"),
        ({"TIME": "teatime"}, "InvalidDimensionValue", "teatime"),
        ({"REQUEST": "GetCoffee"}, "OperationNotSupported", "GetMap"),
    ],
    ids=str,
)
def test_an_error_is_a_report_with_the_standards_code(
    weir: User, name: str, change: dict[str, str], code: str, word: str
) -> None:
    request = {"SERVICE": "WMS", "VERSION": "1.3.0", "REQUEST": "GetMap", "LAYERS": f"{name}/temp"}
    request |= {
        "CRS": "CRS:84",
        "BBOX": "0,50,2,52",
        "WIDTH": 4,
        "HEIGHT": 4,
        "FORMAT": "image/png",
    }
    report = ElementTree.fromstring(weir.request("wms", **request | change).content)
    assert report.tag == "{http://www.opengis.net/ogc}ServiceExceptionReport"
    assert report[0].get("code") == code
    assert word in report[0].text
