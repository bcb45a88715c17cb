"""ClickHouse, in process through chdb: a MergeTree in one part, with its query caches off."""

import json
import time
from pathlib import Path
from typing import Any

from ..programs import library
from ..workloads import Total
from ..workloads.plant import FIELDS, INTEGERS, OPTIONAL_TAGS, TAGS, PlantTable
from ..workloads.queries import Query
from ..workloads.real import Table
from . import Embedded, sql

SETTINGS = {
    "use_query_cache": "0",
    "use_query_condition_cache": "0",
    "session_timezone": "'UTC'",
    "date_time_output_format": "'iso'",
    "output_format_json_quote_64bit_integers": "0",
    "precise_float_parsing": "1",
    "allow_suspicious_codecs": "1",
    "enable_alp_codec": "1",
}
ZSTD = "ZSTD(9)"
# What may come before zstd, by type. Each column gets whichever leaves it smallest.
INTEGER_CODECS = ("", "Delta", "DoubleDelta", "T64", "Delta, T64")
FLOAT_CODECS = ("", "Delta", "Gorilla", "FPC", "ALP")


class ClickHouse(Embedded):
    name = "clickhouse"

    def __init__(self, data: Path) -> None:
        self.connection = library("chdb").connect(str(data))
        for setting, value in SETTINGS.items():
            self.rows(f"SET {setting} = {value}")

    def rows(self, text: str) -> list[Any]:
        return parse(self.connection.query(text, "JSONCompactEachRow"))

    def load_campus(self, lines: Path) -> None:
        self.rows(
            """CREATE TABLE campus (
                building LowCardinality(String), device LowCardinality(String),
                time DateTime('UTC') CODEC(Delta, LZ4), temperature Float64, humidity Float64,
                light Float64, co2 Float64, total Float64
            ) ENGINE = MergeTree ORDER BY (device, time)"""
        )
        # Cut at every separator, a line has its values in the odd places from the third.
        values = ", ".join(f"toFloat64(cells[{place}])" for place in range(7, 16, 2))
        self.rows(
            f"""INSERT INTO campus
            WITH splitByChar(',', translate(line, '= ', ',,')) AS cells
            SELECT cells[3], cells[5], intDiv(toInt64(cells[16]), 1000000000), {values}
            FROM file({quoted(lines)}, LineAsString)"""
        )
        self.rows("OPTIMIZE TABLE campus FINAL")

    def load_plant(self, table: PlantTable) -> None:
        types = dict.fromkeys(TAGS, "String")
        types |= {field: "Int64" if field in INTEGERS else "Float64" for field in FIELDS}
        if table.is_patchy:
            types |= {name: f"Nullable({types[name]})" for name in (*OPTIONAL_TAGS, *FIELDS)}
        types |= {tag: f"LowCardinality({types[tag]})" for tag in TAGS}
        columns = ", ".join(f"{name} {kind}" for name, kind in types.items())
        self.rows(
            f"CREATE TABLE {table.name} (time DateTime64(3, 'UTC') CODEC(Delta, LZ4), {columns})"
            " ENGINE = MergeTree ORDER BY (device, time)"
        )
        self.rows(
            f"INSERT INTO {table.name} SELECT fromUnixTimestamp64Milli(ms), * EXCEPT ms"
            f" FROM file({quoted(table.csv())}, CSV, 'ms Int64, {columns}')"
        )
        self.rows(f"OPTIMIZE TABLE {table.name} FINAL")
        # Otherwise a row with no match is joined to zeros.
        self.rows("SET join_use_nulls = 1")

    def ask_sql(self, text: str) -> tuple[float, list[Any]]:
        started = time.perf_counter()
        result = self.connection.query(text, "JSONCompactEachRow")
        seconds = time.perf_counter() - started
        return seconds, parse(result)

    def ask(self, query: Query) -> tuple[float, list[Any]]:
        seconds, rows = self.ask_sql(sql.text(query, last="argMax(co2, time)", literal=str))
        if query.name == "monthly_peaks":
            # A month comes as a date, which has no zone.
            rows = [[device, f"{month[:10]}T00:00:00Z", *peaks] for device, month, *peaks in rows]
        return seconds, rows

    def store(self, table: Table) -> tuple[int, dict[str, Total]]:
        types = {"time": "UInt32"}
        for name, whole, has_gaps in table.columns:
            plain = "Int64" if whole else "Float64"
            types[name] = f"Nullable({plain})" if has_gaps else plain

        trials = []
        for trial, (integer, real) in enumerate(zip(INTEGER_CODECS, FLOAT_CODECS, strict=True)):
            codecs = {name: real if "Float" in kind else integer for name, kind in types.items()}
            self.fill(f"trial{trial}", table, types, codecs)
            sizes = self.rows(
                "SELECT column, sum(column_bytes_on_disk) FROM system.parts_columns"
                f" WHERE active AND table = 'trial{trial}' GROUP BY column"
            )
            trials.append({name: (size, codecs.get(name, "")) for name, size in sizes})
        self.fill("best", table, types, {name: min(t[name] for t in trials)[1] for name in types})

        [[size]] = self.rows(
            "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = 'best'"
        )
        return size, {
            name: Total(*self.rows(f"SELECT count({name}), sumKahan({name}) FROM best")[0])
            for name, _, _ in table.columns
        }

    def fill(self, name: str, table: Table, types: dict[str, str], codecs: dict[str, str]) -> None:
        columns = ", ".join(
            f"{column} {kind} CODEC({', '.join(filter(None, [codecs[column], ZSTD]))})"
            for column, kind in types.items()
        )
        # A wide part keeps each column in a file of its own, where it can be measured.
        self.rows(
            f"CREATE TABLE {name} (device LowCardinality(String) CODEC({ZSTD}), {columns})"
            " ENGINE = MergeTree ORDER BY (device, time) SETTINGS min_bytes_for_wide_part = 0"
        )
        self.rows(f"INSERT INTO {name} SELECT * FROM file({quoted(table.path)}, CSV)")
        self.rows(f"OPTIMIZE TABLE {name} FINAL")


def parse(result: Any) -> list[Any]:
    return [json.loads(line) for line in result.bytes().splitlines()]


def quoted(path: Path) -> str:
    return "'" + str(path).replace("\\", "\\\\").replace("'", "\\'") + "'"
