"""QuestDB, with day partitions, a write-ahead log and symbols.

Deduplication is on, because Weir also keeps one reading for each series and time.
"""

from pathlib import Path
from typing import Any

from ..client import get_json
from ..workloads import Schema, Total
from . import Engine, Launch


class QuestDB(Engine):
    name = "questdb"
    ready_path = "/ping"

    def launch(self, data: Path, port: int) -> Launch:
        # The other listeners would take fixed ports on every interface.
        unwanted = ("HTTP_MIN", "PG", "LINE_TCP", "LINE_UDP", "TELEMETRY")
        environment = {f"QDB_{part}_ENABLED": "false" for part in unwanted}
        environment["QDB_HTTP_NET_BIND_TO"] = f"127.0.0.1:{port}"
        return Launch([*self.program, "-d", str(data)], environment)

    def define(self, port: int, schema: Schema) -> None:
        tags = [f"{tag} SYMBOL" for tag in schema.tags]
        fields = [f"{field} DOUBLE" for field in schema.fields]
        execute(
            port,
            f"CREATE TABLE {schema.measurement} ({', '.join(tags + fields)}, time TIMESTAMP)"
            f" TIMESTAMP(time) PARTITION BY DAY WAL DEDUP UPSERT KEYS(time, {schema.key})",
        )

    def visible_rows(self, port: int, schema: Schema) -> int:
        return int(execute(port, f"SELECT count() FROM {schema.measurement}")["dataset"][0][0])

    def totals(self, port: int, schema: Schema) -> dict[str, Total]:
        queries = {
            field: f"SELECT count({field}), sum({field}) FROM {schema.measurement}"
            for field in schema.fields
        }
        return {field: Total(*execute(port, sql)["dataset"][0]) for field, sql in queries.items()}


def execute(port: int, sql: str) -> Any:
    return get_json(port, "/exec", {"query": sql})
