"""DuckDB, in process on a database file. It also writes the Parquet that sizes are compared to."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..programs import library
from ..workloads import Total
from ..workloads.plant import FIELDS, INTEGERS, TAGS, PlantTable
from ..workloads.queries import Query
from ..workloads.real import Table
from . import Embedded, sql

ZSTD_LEVEL = 9
FEW_ROWS = 500


class DuckDB(Embedded):
    name = "duckdb"

    def __init__(self, data: Path) -> None:
        self.data = data
        self.database = library("duckdb").connect(str(data / "duck.db"))
        self.database.execute("SET enable_progress_bar = false")

    def load_campus(self, lines: Path) -> None:
        def value(cell: str) -> str:
            return f"split_part({cell}, '=', 2)"

        # Cut at its commas, a line has two cells that a space cuts again.
        self.database.execute(
            f"""CREATE TABLE campus AS SELECT
                {value("b")} AS building,
                {value("split_part(dt, ' ', 1)")} AS device,
                make_timestamp(split_part(tt, ' ', 2)::BIGINT // 1000) AS time,
                split_part(dt, '=', 3)::DOUBLE AS temperature,
                {value("h")}::DOUBLE AS humidity,
                {value("l")}::DOUBLE AS light,
                {value("c")}::DOUBLE AS co2,
                {value("split_part(tt, ' ', 1)")}::DOUBLE AS total
            FROM read_csv(?, header = false, delim = ',', all_varchar = true,
                names = ['m', 'b', 'dt', 'h', 'l', 'c', 'tt'])
            ORDER BY device, time""",
            [str(lines)],
        )
        self.database.execute("CHECKPOINT")

    def load_plant(self, table: PlantTable) -> None:
        types = {"time": "BIGINT"} | dict.fromkeys(TAGS, "VARCHAR")
        types |= {field: "BIGINT" if field in INTEGERS else "DOUBLE" for field in FIELDS}
        self.database.execute(
            f"""CREATE TABLE {table.name} AS SELECT * REPLACE (epoch_ms(time) AS time)
            FROM read_csv(?, header = false, columns = {types}) ORDER BY device, time""",
            [str(table.csv())],
        )
        self.database.execute("CHECKPOINT")

    def ask_sql(self, text: str) -> tuple[float, list[Any]]:
        started = time.perf_counter()
        rows = self.database.execute(text).fetchall()
        seconds = time.perf_counter() - started
        if len(rows) > FEW_ROWS:
            # This takes longer to begin, but holds the result without making Python's objects.
            started = time.perf_counter()
            self.database.sql(text).materialize()
            seconds = time.perf_counter() - started
        return seconds, rows

    def ask(self, query: Query) -> tuple[float, list[Any]]:
        text = sql.text(query, last="arg_max(co2, time)")
        started = time.perf_counter()
        rows = self.database.execute(text).fetchall()
        seconds = time.perf_counter() - started
        return seconds, [[plain(cell) for cell in row] for row in rows]

    def store(self, table: Table) -> tuple[int, dict[str, Total]]:
        types = {"device": "VARCHAR", "time": "BIGINT"}
        types |= {column.name: "BIGINT" if column.whole else "DOUBLE" for column in table.columns}
        self.database.execute(
            f"CREATE TABLE readings AS FROM read_csv(?, header = false, columns = {types})",
            [str(table.path)],
        )
        # The second version has delta encodings, which help some sets and harm others.
        files = {version: self.data / f"{version}.parquet" for version in ("V1", "V2")}
        for version, file in files.items():
            self.database.execute(
                f"COPY readings TO ? (FORMAT parquet, PARQUET_VERSION {version},"
                f" COMPRESSION zstd, COMPRESSION_LEVEL {ZSTD_LEVEL}, WRITE_BLOOM_FILTER false)",
                [str(file)],
            )
        best = min(files.values(), key=lambda file: file.stat().st_size)

        def total(name: str) -> Total:
            text = f"SELECT count({name}), fsum({name}) FROM read_parquet(?)"
            return Total(*self.database.execute(text, [str(best)]).fetchone())

        return best.stat().st_size, {column.name: total(column.name) for column in table.columns}


def plain(cell: Any) -> Any:
    return cell.replace(tzinfo=UTC).timestamp() if isinstance(cell, datetime) else cell
