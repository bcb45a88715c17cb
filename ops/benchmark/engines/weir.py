"""Weir, with its default settings."""

from pathlib import Path

from ..client import get_json
from ..workloads import Schema, Total
from . import Engine, Launch


class Weir(Engine):
    name = "weir"
    ready_path = "/ready"

    def launch(self, data: Path, port: int) -> Launch:
        options = ["--data", str(data), "--listen", f"127.0.0.1:{port}"]
        return Launch([*self.program, "serve", *options], {})

    def define(self, port: int, schema: Schema) -> None:
        """Line protocol creates what it meets."""

    def visible_rows(self, port: int, schema: Schema) -> int:
        query = {"dataset": schema.measurement, "field": schema.fields[-1], "agg": "count"}
        reply = get_json(port, "/api/v1/series", query | {"by": "all"}, missing={"series": []})
        return sum(sum(series["count"]) for series in reply["series"])

    def totals(self, port: int, schema: Schema) -> dict[str, Total]:
        query = {"dataset": schema.measurement, "agg": "count,sum", "by": "all"}
        return {
            series["field"]: Total(sum(series["count"]), sum(series["sum"]))
            for series in get_json(port, "/api/v1/series", query)["series"]
        }
