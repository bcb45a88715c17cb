"""Search and selection by entity, among a million series in a thousand buildings."""

import json
import time
from collections.abc import Callable
from statistics import median
from typing import Any

from .. import BenchmarkError, client, wire
from ..engines.weir import Weir
from ..server import running
from ..workloads import series
from ..workloads.series import DEVICES_PER_BUILDING
from . import Run, ingest

REPEATS = 41
ASKED = ("search_one", "search_typo", "search_all", "entity_latest", "entity_mean")


def definitions(buildings: int) -> bytes:
    lines = ['entities.campus.type = "site"']
    for name in (f"b{number:03}" for number in range(buildings)):
        lines.append(f'entities.{name} = {{ type = "building", part_of = "campus" }}')
        binding = f'dataset = "fleet", tags.building = "{name}", entity = "{name}"'
        lines.append(f"points.air-{name} = {{ {binding} }}")
    return "\n".join(lines).encode()


def question(name: str, device: int, count: int) -> tuple[bytes, Callable[[Any], bool]]:
    """A request, and a test of its answer."""
    building = f"b{device // DEVICES_PER_BUILDING:03}"

    def first_is_the_device(found: Any) -> bool:
        return bool(found["results"][0]["tags"].get("device") == f"d{device:06}")

    match name:
        case "search_one":
            return wire.get("/api/v1/search", {"q": f"d{device:06}"}), first_is_the_device
        case "search_typo":
            words = f"temprature d{device:06}"
            return wire.get("/api/v1/search", {"q": words}), first_is_the_device
        case "search_all":
            return wire.get("/api/v1/search", {"q": "temp"}), lambda found: found["total"] == count
        case "entity_latest":
            request = wire.get("/api/v1/latest", {"entity": building})
            return request, lambda found: len(found["series"]) == DEVICES_PER_BUILDING
        case _:
            query = {"entity": building, "agg": "mean,count", "by": "entity.building"}
            readings = [DEVICES_PER_BUILDING * series.READINGS_EACH]
            request = wire.get("/api/v1/series", query)
            return request, lambda found: found["series"][0]["count"] == readings


def run_catalog(run: Run) -> None:
    weir, buildings = Weir(), max(2, round(series.SERIES * run.scale / DEVICES_PER_BUILDING))
    count = buildings * DEVICES_PER_BUILDING
    with running(weir) as server:
        ingest.measure(weir, server, series.workload(run.campus, count))
        client.fetch(server.port, "/api/v1/apply", definitions(buildings))
        weir.compact(server.port)
        started = time.monotonic()
        client.fetch(server.port, "/api/v1/search")
        run.record("catalog.first_search.ms", weir.name, (time.monotonic() - started) * 1000)
        with wire.Connection(server.port) as connection:
            for name in ASKED:
                times = []
                for repeat in range(REPEATS):
                    # Past the first building, whose devices' numbers are those of buildings too.
                    device = count - 1 - repeat * (count - DEVICES_PER_BUILDING) // REPEATS
                    request, is_right = question(name, device, count)
                    seconds, [body] = connection.ask([request])
                    if not is_right(json.loads(body)):
                        raise BenchmarkError(f"wrong answer to {name}: {body[:300]!r}")
                    times.append(seconds * 1000)
                run.record(f"catalog.{name}.ms", weir.name, median(times))
