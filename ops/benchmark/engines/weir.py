"""Weir, with its default settings."""

import json
from collections import defaultdict
from http import HTTPStatus
from pathlib import Path
from typing import Any

from .. import client, programs, wire
from ..workloads import Schema, Total, Workload
from ..workloads.campus import FIELDS, OFFICE_FIELDS
from ..workloads.queries import Answer, Query, from_rows, rfc3339
from . import Dialect, Engine, Launch, sql

SERIES = "/api/v1/series"


def sql_request(text: str) -> bytes:
    return wire.post("/api/v1/sql", text)


def sql_rows(body: bytes) -> Any:
    return json.loads(body)["rows"]


def sql_requests(query: Query) -> list[bytes]:
    return [sql_request(sql.text(query, last="last_value(co2 ORDER BY time)"))]


def read_sql(query: Query, bodies: list[bytes]) -> Answer:
    return from_rows(query, sql_rows(bodies[0]))


def native_requests(query: Query) -> list[bytes]:
    if query.name == "scan":
        return sql_requests(query)
    narrow: client.Parameters = {
        "tag.device": query.device_names,
        "from": rfc3339(query.start),
        "to": rfc3339(query.end),
    }
    means = {"field": "temperature", "agg": "mean"}
    parameters: dict[str, client.Parameters] = {
        "latest": {"field": "co2"},
        "raw_day": {"field": "co2", **narrow},
        "panel_week": {**means, "every": "1h", **narrow},
        "daily_by_building": {**means, "every": "1d", "by": "tag.building"},
        "monthly_peaks": {"field": OFFICE_FIELDS, "agg": "max", "every": "1mo"},
    }
    path = "/api/v1/latest" if query.name == "latest" else SERIES
    return [wire.get(path, {"dataset": "campus", "epoch": "s", **parameters[query.name]})]


def read_native(query: Query, bodies: list[bytes]) -> Answer:
    if query.name == "scan":
        return read_sql(query, bodies)
    every = json.loads(bodies[0])["series"]
    if query.name == "monthly_peaks":
        every.sort(key=lambda series: OFFICE_FIELDS.index(series["field"]))
    answer: Answer = defaultdict(tuple)
    for series in every:
        group = series["tags"]["building" if query.name == "daily_by_building" else "device"]
        values = next(series[column] for column in ("value", "mean", "max") if column in series)
        for time, value in zip(series["time"], values, strict=True):
            if value is not None:
                answer[group, 0 if query.name == "latest" else time] += (value,)
    return answer


class Weir(Engine):
    name = "weir"
    ready_path = "/ready"
    dialect = Dialect(native_requests, read_native)
    sql_dialect = Dialect(sql_requests, read_sql)

    def __init__(self, *flags: str) -> None:
        super().__init__()
        self.flags = flags

    def launch(self, data: Path, port: int, corrections: bool) -> Launch:
        options = ["--data", str(data), "--listen", f"127.0.0.1:{port}", "--pg-listen", "off"]
        return Launch([*self.program, "serve", *options, *self.flags], {})

    def define(self, port: int, schema: Schema) -> None:
        """Line protocol creates what it meets."""

    def caught_up(self, port: int, workload: Workload) -> bool:
        # Weir answers a write only once it is visible, so the last row speaks for the others.
        schema, (key, time) = workload.schema, workload.last_row
        row = {f"tag.{schema.key}": key, "from": rfc3339(time), "to": rfc3339(time + 1)}
        reply = client.get_json(port, SERIES, {"dataset": schema.measurement, **row})
        return any(series["time"] for series in reply["series"])

    def totals(self, port: int, workload: Workload) -> dict[str, Total]:
        return self.totals_of(port, workload.schema.measurement)

    def totals_of(self, port: int, dataset: str) -> dict[str, Total]:
        query = {"dataset": dataset, "agg": "count,sum", "by": "all"}
        return {
            series["field"]: Total(sum(series["count"]), sum(series["sum"]))
            for series in client.get_json(port, SERIES, query)["series"]
        }

    def compact(self, port: int) -> None:
        client.fetch(port, "/api/v1/seal", b"")
        client.fetch(port, "/api/v1/compact", b"")

    def has_sql(self, port: int) -> bool:
        return client.exchange(port, "/api/v1/sql", b"SELECT 1")[0] != HTTPStatus.NOT_FOUND

    def status(self, port: int) -> Any:
        return json.loads(client.fetch(port, "/api/v1/status"))

    def follow(self, port: int, brokers: str, topic: str) -> None:
        """Starts reading the campus's JSON messages from the topic."""
        definitions = f"""
            [datasets.campus]
            [sources.campus]
            dataset = "campus"
            kafka = {{ brokers = "{brokers}", topic = "{topic}" }}
            time = {{ from = "time", format = "epoch_s" }}
            tags = {{ building = "building", device = "device" }}
        """
        definitions += "".join(f'fields.{field} = "{field}"\n' for field in FIELDS)
        client.fetch(port, "/api/v1/apply", definitions.encode())

    def import_file(self, port: int, dataset: str, file: Path, flags: list[str]) -> None:
        options = ["--url", f"http://127.0.0.1:{port}", "--dataset", dataset, *flags]
        programs.output([*self.program, "import", file, *options], programs.without_settings())
