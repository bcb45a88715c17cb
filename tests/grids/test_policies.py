"""Policies and visibility hold alike for the list, search, arrays, maps and Arrow Flight."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from owslib.wms import WebMapService
from pyarrow import flight

import made
from made import cube
from test_flight import fetch, layers
from user import ADMIN_TOKEN, User, serving

DEFINITIONS = """
collections.open = { path = "a.nc", title = "Weather", visibility = "public" }
collections.shown = { path = "a.nc", title = "Weather", visibility = "listed" }
collections.licensed = { path = "a.nc", title = "Weather" }
collections.study = { path = "a.nc", title = "Weather", project = "research" }
entities.library.location = { lat = 52, lon = 0 }
policies.by-name = { allow = ["read"], select.datasets = ["licensed"] }
policies.by-project = { allow = ["read"], select.project = "research" }
policies.by-entity = { allow = ["read"], select.entity = "library" }
policies.everything.allow = ["read"]
policies.writer.allow = ["write"]
policies.not-licensed = { deny = ["read"], select.datasets = ["licensed"] }
"""
ALL = {"open", "shown", "licensed", "study"}
MAP = {"service": "WMS", "version": "1.3.0", "request": "GetMap", "format": "image/png"}
MAP |= {"styles": "", "crs": "CRS:84", "bbox": "0,50,2,52", "width": "2", "height": "2"}


@pytest.fixture(scope="module")
def admin(tmp_path_factory: pytest.TempPathFactory) -> Iterator[User]:
    with serving(tmp_path_factory.mktemp("policies"), token=ADMIN_TOKEN) as weir:
        made.netcdf(weir.root / "a.nc", cube())
        weir.apply(DEFINITIONS)
        for name in ALL:
            weir.crawled(name)
        yield weir


def holder(admin: User, name: str, policies: list[str]) -> User:
    if not policies:
        return replace(admin, token="")
    flags = [f"--policy={policy}" for policy in policies]
    return replace(admin, token=admin.command("token", "create", name, *flags).strip())


@pytest.mark.parametrize(
    ("policies", "readable"),
    [
        ([], {"open"}),
        (["by-name"], {"open", "licensed"}),
        (["by-project"], {"open", "study"}),
        (["by-entity"], {"open"}),
        (["writer"], {"open"}),
        (["everything", "not-licensed"], ALL - {"licensed"}),
    ],
    ids=str,
)
def test_a_caller_gets_only_what_it_may_read(
    admin: User, policies: list[str], readable: set[str]
) -> None:
    caller = holder(admin, "-".join(policies), policies)
    results = caller.get("search", q="weather", kind="collection").json()["results"]
    assert {result["name"] for result in results} == readable | {"shown"}
    listed = caller.collections()
    assert set(listed) <= readable | {"shown"}
    assert {name for name, entry in listed.items() if entry.get("variables")} == readable
    capabilities = caller.get("wms", service="WMS", request="GetCapabilities").content
    service = WebMapService(caller.url, version="1.3.0", xml=capabilities)
    assert set(service.contents) == {f"{name}/temp" for name in readable}

    for name in ALL:
        array = caller.request(f"grids/{name}", variable="temp")
        image = caller.request("wms", layers=f"{name}/temp", **MAP)
        assert image.content.startswith(b"\x89PNG") == (name in readable)
        if name in readable:
            np.testing.assert_array_equal(array.json()["values"], cube())
            np.testing.assert_array_equal(layers(fetch(caller, f"{name}?variable=temp")), cube())
        else:
            assert array.status_code in (401, 403, 404)
            with pytest.raises(pa.ArrowException):
                fetch(caller, f"{name}?variable=temp")


def test_a_hidden_collection_looks_like_an_absent_one(admin: User) -> None:
    caller = holder(admin, "curious", ["by-project"])
    hidden, absent = (caller.request(f"grids/{name}") for name in ("licensed", "licenced"))
    assert hidden.status_code == absent.status_code == 404
    assert hidden.text.replace("licensed", "licenced") == absent.text


def test_a_revoked_token_is_refused_even_for_public_grids(admin: User) -> None:
    caller = holder(admin, "leaver", ["everything"])
    assert fetch(caller, "licensed?variable=temp").num_rows == 3
    admin.command("token", "revoke", "leaver")
    assert caller.request("grids/open", variable="temp").status_code == 401
    with pytest.raises(flight.FlightUnauthenticatedError):
        fetch(caller, "open?variable=temp")
