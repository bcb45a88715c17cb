"""VictoriaMetrics, asked in MetricsQL, with its result cache off.

A field is the metric `MEASUREMENT_FIELD`. A window includes its end and not its start, so each
bucket is asked for at its last second.
"""

import json
import time
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from .. import BenchmarkError, client, wire
from ..workloads import Schema, Total, Workload
from ..workloads.campus import DAY, HOUR, OFFICE_FIELDS, START
from ..workloads.queries import Answer, Query, months
from ..workloads.real import Series
from . import Dialect, Engine, Launch

WIDTHS = {"panel_week": HOUR, "daily_by_building": DAY}
# The server answers /metrics from a copy for this long.
METRICS_AGE_SECONDS = 1.1


def requests(query: Query) -> list[bytes]:
    def instant(function: str, metrics: str, start: int, end: int) -> bytes:
        expression = f"{function}({metrics}[{end - start}s])"
        return wire.get("/api/v1/query", {"query": expression, "time": end - 1})

    def buckets(expression: str) -> bytes:
        width = WIDTHS[query.name]
        times = {"start": query.start + width - 1, "end": query.end - 1, "step": width}
        return wire.get("/api/v1/query_range", {"query": expression, **times})

    devices = "|".join(query.device_names)
    match query.name:
        case "latest":
            return [instant("last_over_time", "campus_co2", query.start, query.end)]
        case "raw_day":
            match = f'campus_co2{{device="{devices}"}}'
            times = {"start": query.start, "end": query.end - 1}
            return [wire.get("/api/v1/export", {"match[]": match, **times})]
        case "panel_week":
            return [buckets(f'avg_over_time(campus_temperature{{device=~"{devices}"}}[1h])')]
        case "daily_by_building":
            return [buckets("avg(avg_over_time(campus_temperature[1d])) by (building)")]
        case _:
            # A step cannot be a calendar month, so each month is a request.
            metrics = f'{{__name__=~"campus_({"|".join(OFFICE_FIELDS)})"}}'
            return [
                instant("max_over_time", metrics, month, START + (days[-1] + 1) * DAY)
                for month, days in months(query)
            ]


def read(query: Query, bodies: list[bytes]) -> Answer:
    answer: Answer = defaultdict(tuple)
    if query.name == "raw_day":
        for series in map(json.loads, bodies[0].splitlines()):
            for stamp, value in zip(series["timestamps"], series["values"], strict=True):
                answer[series["metric"]["device"], stamp // 1000] += (value,)
    elif width := WIDTHS.get(query.name):
        tag = "device" if query.name == "panel_week" else "building"
        for series in result(bodies[0]):
            for end, value in series["values"]:
                answer[series["metric"][tag], int(end) + 1 - width] += (float(value),)
    else:
        times = [0] if query.name == "latest" else [month for month, _ in months(query)]
        for start, body in zip(times, bodies, strict=True):
            for series in sorted(result(body), key=field_order):
                answer[series["metric"]["device"], start] += (float(series["value"][1]),)
    return answer


def result(body: bytes) -> Any:
    return json.loads(body)["data"]["result"]


def field_order(series: Any) -> int:
    return OFFICE_FIELDS.index(series["metric"]["__name__"].removeprefix("campus_"))


class VictoriaMetrics(Engine):
    name = "victoriametrics"
    ready_path = "/health"
    dialect = Dialect(requests, read)

    def launch(self, data: Path, port: int, corrections: bool) -> Launch:
        options = [
            f"-storageDataPath={data}",
            f"-httpListenAddr=127.0.0.1:{port}",
            "-retentionPeriod=100y",
            # Advised where the set of series stays the same, as it does for sensors.
            "-disablePerDayIndex",
            "-search.disableCache",
            # Room for the check of a million series.
            "-search.maxUniqueTimeseries=5000000",
            "-search.maxQueryDuration=10m",
        ]
        if corrections:
            options.append("-dedup.minScrapeInterval=1ms")
        return Launch([*self.program, *options], {})

    def define(self, port: int, schema: Schema) -> None:
        """It has no schema."""

    def caught_up(self, port: int, workload: Workload) -> bool:
        client.fetch(port, "/internal/force_flush")
        schema, (key, stamp) = workload.schema, workload.last_row
        match = f'{schema.measurement}_{schema.fields[-1]}{{{schema.key}="{key}"}}'
        row = {"match[]": match, "start": stamp, "end": stamp}
        return bool(client.fetch(port, f"/api/v1/export?{urlencode(row)}"))

    def totals(self, port: int, workload: Workload) -> dict[str, Total]:
        # Past the last row, since that may be a late one.
        end = workload.last_row[1] + 8 * DAY

        def over_all(function: str, field: str) -> float:
            window = f"{workload.schema.measurement}_{field}[{end - START + 1}s]"
            query = urlencode({"query": f"sum({function}({window}))", "time": end})
            found = result(client.fetch(port, f"/api/v1/query?{query}"))
            return sum(float(series["value"][1]) for series in found)

        return {
            field: Total(int(over_all("count_over_time", field)), over_all("sum_over_time", field))
            for field in workload.schema.fields
        }

    def compact(self, port: int) -> None:
        client.fetch(port, "/internal/force_flush")
        client.fetch(port, "/internal/force_merge")
        deadline = time.monotonic() + client.TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            time.sleep(METRICS_AGE_SECONDS)
            if not metric(port, "vm_active_force_merges"):
                return
        raise BenchmarkError(f"it was still merging after {client.TIMEOUT_SECONDS} s")

    def has_sql(self, port: int) -> bool:
        return False

    def store(self, port: int, every: list[Series]) -> None:
        lines = [
            {
                "metric": {"__name__": series.field, "device": series.device},
                "timestamps": [stamp * 1000 for stamp in series.times],
                "values": series.values,
            }
            for series in every
        ]
        client.fetch(port, "/api/v1/import", "\n".join(map(json.dumps, lines)).encode())

    def stored(self, port: int) -> list[Series]:
        everything = urlencode({"match[]": '{__name__!=""}', "start": 0})
        return [
            Series(
                series["metric"].get("device", ""),
                series["metric"]["__name__"],
                [stamp // 1000 for stamp in series["timestamps"]],
                series["values"],
            )
            for series in map(
                json.loads, client.fetch(port, f"/api/v1/export?{everything}").splitlines()
            )
        ]

    def sizes(self, port: int) -> tuple[float, float]:
        """The bytes of the readings with their block index, and of the index of series."""
        return (
            metric(port, 'vm_data_size_bytes{type="storage/'),
            metric(port, 'vm_data_size_bytes{type="indexdb/'),
        )


def metric(port: int, prefix: str) -> float:
    lines = client.fetch(port, "/metrics").decode().splitlines()
    if not (values := [float(line.split()[-1]) for line in lines if line.startswith(prefix)]):
        raise BenchmarkError(f"it reports no metric {prefix}")
    return sum(values)
