"""QuestDB, with day partitions, a write-ahead log and symbols, and its own SQL extensions.

Deduplication is on, because Weir also keeps one reading for each series and time.
"""

import json
from pathlib import Path
from typing import Any

from .. import BenchmarkError, client, wire
from ..workloads import Schema, Total, Workload
from ..workloads.queries import Answer, Query, from_rows
from . import Dialect, Engine, Launch, sql


def requests(query: Query) -> list[bytes]:
    match query.name:
        case "latest":
            text = "SELECT device, co2 FROM campus LATEST ON time PARTITION BY device"
        case "raw_day":
            text = f"SELECT time, co2 FROM campus WHERE {sql.selection(query)}"
        case "panel_week":
            where = sql.selection(query)
            text = f"SELECT device, time, avg(temperature) FROM campus WHERE {where} SAMPLE BY 1h"
        case "daily_by_building":
            text = "SELECT building, time, avg(temperature) FROM campus SAMPLE BY 1d"
        case "monthly_peaks":
            text = f"SELECT device, time, {sql.PEAKS} FROM campus SAMPLE BY 1M"
        case _:
            text = sql.SCAN
    return [sql_request(text)]


def sql_request(text: str) -> bytes:
    return wire.get("/exec", {"query": text, "nm": "true"})


def sql_rows(body: bytes) -> Any:
    reply = json.loads(body)
    # A query that fails after its first bytes were sent still has the status 200.
    if "error" in reply:
        raise BenchmarkError(reply["error"])
    return reply["dataset"]


def read(query: Query, bodies: list[bytes]) -> Answer:
    return from_rows(query, sql_rows(bodies[0]))


class QuestDB(Engine):
    name = "questdb"
    ready_path = "/ping"
    dialect = Dialect(requests, read)

    def launch(self, data: Path, port: int, corrections: bool) -> Launch:
        # The other listeners would take fixed ports on every interface.
        unwanted = ("HTTP_MIN", "PG", "LINE_TCP", "LINE_UDP", "TELEMETRY")
        environment = {f"QDB_{part}_ENABLED": "false" for part in unwanted}
        environment["QDB_HTTP_NET_BIND_TO"] = f"127.0.0.1:{port}"
        return Launch([*self.program, "-d", str(data)], environment)

    def define(self, port: int, schema: Schema) -> None:
        capacity = {schema.key: f" CAPACITY {2 * schema.keys}"}
        tags = [f"{tag} SYMBOL{capacity.get(tag, '')}" for tag in schema.tags]
        fields = [f"{f} {'LONG' if f in schema.integers else 'DOUBLE'}" for f in schema.fields]
        execute(
            port,
            f"CREATE TABLE {schema.measurement} ({', '.join(tags + fields)}, time TIMESTAMP)"
            f" TIMESTAMP(time) PARTITION BY DAY WAL DEDUP UPSERT KEYS(time, {schema.key})",
        )

    def index(self, port: int, schema: Schema) -> None:
        execute(port, f"ALTER TABLE {schema.measurement} ALTER COLUMN {schema.key} ADD INDEX")

    def caught_up(self, port: int, workload: Workload) -> bool:
        table = workload.schema.measurement
        [[suspended, applied, logged]] = execute(
            port,
            f"SELECT suspended, writerTxn, sequencerTxn FROM wal_tables() WHERE name = '{table}'",
        )
        if suspended:
            raise BenchmarkError(f"it suspended the table {table}")
        # A count alone would miss the corrections that are still in the log.
        rows = workload.totals[workload.schema.fields[0]].readings
        return bool(
            applied == logged and execute(port, f"SELECT count() FROM {table}")[0][0] >= rows
        )

    def totals(self, port: int, workload: Workload) -> dict[str, Total]:
        table = workload.schema.measurement
        return {
            field: Total(*execute(port, f"SELECT count({field}), sum({field}) FROM {table}")[0])
            for field in workload.schema.fields
        }

    def compact(self, port: int) -> None:
        """Applying the log leaves each partition in its final form."""

    def has_sql(self, port: int) -> bool:
        return True


def execute(port: int, text: str) -> Any:
    return client.get_json(port, "/exec", {"query": text}).get("dataset")
