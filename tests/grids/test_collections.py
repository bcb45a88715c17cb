"""A collection's index follows its folder, and requests read no more than they need."""

import bz2
import gzip
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import compare
import made
from compare import same_grid, served
from made import cube
from user import User, eventually, serving


def day(number: int, seed: int = 0) -> xr.DataArray:
    return cube(start=f"2024-03-0{number}", seed=seed or number)


def days(*numbers: int) -> xr.DataArray:
    return served(xr.concat([day(number) for number in numbers], "time"))


def test_the_index_gives_variables_and_extents(weir: User, folder: Path) -> None:
    for number in (1, 2):
        array = day(number).expand_dims(level=[500, 850], axis=1)
        made.netcdf(folder / f"{number}.nc", array.assign_attrs(long_name="Air temperature"))
    entry = weir.crawled(weir.collect(folder, 'title = "Two days"'))
    assert (entry["title"], entry["files"], entry["problems"]) == ("Two days", 2, [])
    assert entry["bytes"] == sum(file.stat().st_size for file in folder.iterdir())
    (variable,) = entry["variables"]
    assert variable == {
        "name": "temp",
        "title": "Air temperature",
        "unit": "K",
        "bbox": [-2.5, 49.5, 2.5, 53.5],
        "from": "2024-03-01T00:00:00Z",
        "to": "2024-03-02T02:00:00Z",
        "steps": 6,
        "dimensions": {"level": [500, 850]},
    }


def test_a_pattern_takes_its_files_packed_or_not(weir: User, folder: Path, tmp_path: Path) -> None:
    content = [made.netcdf(tmp_path / "a.nc", day(number)).read_bytes() for number in (1, 2, 3, 4)]
    (folder / "final-c.nc").write_bytes(content[0])
    (folder / "final-b.nc.gz").write_bytes(gzip.compress(content[1]))
    (folder / "final-a.nc.bz2").write_bytes(bz2.compress(content[2]))
    (folder / "draft.nc").write_bytes(content[3])
    same_grid(weir.grid(weir.collect(folder / "final-*"), variable="temp"), days(1, 2, 3))


def test_a_crawl_opens_only_new_and_changed_files(weir: User, folder: Path, tmp_path: Path) -> None:
    (folder / "deeper").mkdir()
    for number in (1, 2, 3):
        made.netcdf(folder / f"{number}.nc", day(number))
    name = weir.collect(folder, 'every = "1s"')
    same_grid(weir.grid(name, variable="temp"), days(1, 2, 3))

    def await_steps(count: int) -> None:
        def arrived() -> bool:
            entry = weir.collections()[name]
            (variable,) = entry["variables"]
            assert variable["steps"] != count or entry["crawled"] <= 1
            return variable["steps"] == count

        eventually(f"the index had {count} times", arrived)

    made.netcdf(tmp_path / "new", day(4)).rename(folder / "deeper/4.nc")
    await_steps(12)
    same_grid(weir.grid(name, variable="temp"), days(1, 2, 3, 4))

    (folder / "1.nc").unlink()
    await_steps(9)
    made.netcdf(tmp_path / "new", day(2, seed=9)[:2]).rename(folder / "2.nc")
    await_steps(8)
    expected = xr.concat([served(day(2, seed=9)[:2]), days(3, 4)], "time")
    same_grid(weir.grid(name, variable="temp"), expected)


def test_a_collection_is_served_again_after_a_restart(tmp_path: Path) -> None:
    with serving(tmp_path) as weir:
        made.netcdf(weir.root / "1.nc", day(1))
        name = weir.collect("*.nc")
        same_grid(weir.grid(name, variable="temp"), days(1))
    made.netcdf(weir.root / "2.nc", day(2))
    with serving(tmp_path) as weir:
        same_grid(weir.grid(name, variable="temp"), days(1, 2))
        weir.command("remove", "collection", name)
        assert weir.request(f"grids/{name}", variable="temp").status_code == 404
    assert (weir.root / "1.nc").exists()


def test_an_unreadable_file_is_listed_with_its_reason(weir: User, folder: Path) -> None:
    good = made.netcdf(folder / "good.nc", day(1))
    (folder / "bad.nc").write_bytes(good.read_bytes()[:200])
    name = weir.collect(folder)
    (problem,) = weir.crawled(name)["problems"]
    assert problem["file"].endswith("bad.nc")
    assert problem["reason"]
    same_grid(weir.grid(name, variable="temp"), days(1))


def test_only_a_request_that_needs_a_lost_file_fails(weir: User, folder: Path) -> None:
    made.netcdf(folder / "1.nc", day(1))
    later = made.netcdf(folder / "2.nc", day(2))
    elsewhere = made.netcdf(folder / "3.nc", cube(lon=range(3, 8)))
    name = weir.collect(folder, 'every = "1h"')
    assert weir.crawled(name)["files"] == 3
    later.unlink()
    elsewhere.unlink()

    same_grid(weir.grid(name, variable="temp", bbox="-2,50,2,53", to="2024-03-02"), days(1))
    reply = weir.request(f"grids/{name}", variable="temp", bbox="-2,50,2,53")
    assert reply.status_code >= 400
    assert "2.nc" in reply.json()["error"]


@pytest.mark.parametrize("kind", ["netcdf", "grib", "geotiff"])
def test_a_window_costs_a_small_part_of_its_file(weir: User, folder: Path, kind: str) -> None:
    file, wanted = folder / "large", {"bbox": "9.9,9.9,10.6,10.6"}
    array = cube(lat=np.arange(200, 0, -1) / 4, lon=np.arange(200) / 4, steps=50)
    if kind == "geotiff":
        bands = array.values.reshape(1, 1000, 2000)
        made.geotiff(file, bands, 0, 50, 0.05, crs=4326, tiled=True)
        wanted |= {"variable": "band1"}
    elif kind == "grib":
        made.grib(file, array, bitsPerValue=24)
        wanted |= {"variable": "2t", "from": "2024-03-02T00:00:00Z", "to": "2024-03-02T01:00:00Z"}
    else:
        made.netcdf(file, array, encoding={"temp": {"chunksizes": (1, 25, 25)}})
        wanted |= {"variable": "temp"}
    name = weir.collect(folder)
    weir.crawled(name)

    def bytes_read() -> int:
        """By the server and by its reader processes."""
        readers = subprocess.check_output(["pgrep", "--parent", str(weir.pid)], text=True)
        processes = [weir.pid, *readers.split()]
        counters = (Path(f"/proc/{pid}/io").read_text() for pid in processes)
        return sum(int(re.search(r"rchar: (\d+)", text)[1]) for text in counters)

    before = bytes_read()
    assert weir.grid(name, **wanted).notnull().all()
    assert 0 < bytes_read() - before < file.stat().st_size / 3


def test_search_finds_a_collection_by_its_words_and_extent(weir: User, folder: Path) -> None:
    made.netcdf(folder / "a.nc", day(1).assign_attrs(long_name="Permafrost thickness"))
    name = weir.collect(folder, 'title = "Tundra survey"\nkeywords = ["cryosphere"]')
    weir.crawled(name)

    def found(**query: str) -> bool:
        results = weir.get("search", **query).json()["results"]
        return ("collection", name) in [(result["kind"], result["name"]) for result in results]

    assert found(q="tundra")
    assert found(q="cryosphere", kind="collection")
    assert found(q="permafrost")
    assert not found(q="tundra", kind="dataset")
    assert found(q="tundra", bbox="0,50,10,60")
    assert not found(q="tundra", bbox="20,50,30,60")
    assert found(q="tundra", to="2024-03-02")
    assert not found(q="tundra", to="2024-02-01")


def test_tiles_are_mosaicked_and_the_later_path_wins(weir: User, folder: Path) -> None:
    left, right = np.random.default_rng(4).integers(1, 200, (2, 1, 4, 5), "uint8")
    right[0, 0, 0] = 0
    made.geotiff(folder / "a.tif", left, 500_000, 5_700_000, 10, crs=32630, nodata=0)
    made.geotiff(folder / "b.tif", right, 500_030, 5_699_980, 10, crs=32630, nodata=0)
    first, second = (compare.geotiff(folder / name, 1) for name in ("a.tif", "b.tif"))
    expected = second.reset_coords(drop=True).combine_first(first.reset_coords(drop=True))
    found = weir.grid(weir.collect(folder), variable="band1")
    same_grid(found, expected.sortby("y", ascending=False))


def test_tiles_in_different_projections_meet_in_one(weir: User, folder: Path) -> None:
    """The two zones of UTM meet at Greenwich, and each tile reaches past it."""
    for zone, west in ((30, 690_000), (31, 280_000)):
        bands = np.full((1, 30, 30), zone, "uint8")
        made.geotiff(folder / f"{zone}.tif", bands, west, 5_720_000, 1000, crs=32600 + zone)
    found = weir.grid(
        weir.collect(folder),
        variable="band1",
        crs="EPSG:4326",
        bbox="-0.25,51.4,0.25,51.5",
        resolution=0.1,
    )
    assert found.values.tolist() == [[30, 31, 31, 31, 31]]


def test_an_expression_joins_variables_from_different_files(weir: User, folder: Path) -> None:
    made.netcdf(folder / "u.nc", cube(seed=1).rename("u"))
    made.netcdf(folder / "v.nc", cube(seed=2).rename("v"))
    found = weir.grid(weir.collect(folder), expr="u - v")
    same_grid(found, served(cube(seed=1) - cube(seed=2)))


@pytest.mark.parametrize("path", ["../data", "{parent}/data"])
def test_a_path_outside_the_source_root_is_refused(weir: User, path: str) -> None:
    definition = f'collections.outside.path = "{path.format(parent=weir.root.parent)}"'
    done = weir.attempt("apply", "-", text=definition)
    assert done.returncode == 1
    assert "--source-root" in done.stderr


def test_a_link_out_of_the_source_root_is_not_followed(
    weir: User, folder: Path, tmp_path: Path
) -> None:
    made.netcdf(folder / "1.nc", day(1))
    (folder / "2.nc").symlink_to(made.netcdf(tmp_path / "2.nc", day(2)))
    same_grid(weir.grid(weir.collect(folder), variable="temp"), days(1))
