"""What the HTTP API exports, read back by pyarrow."""

import json
from collections.abc import Callable

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from sample import ALL_ROOMS, COLUMNS, ROOMS, TICKS, minute
from server import Weir

NULL_IF_EMPTY = pyarrow.csv.ConvertOptions(strings_can_be_null=True)
READERS: dict[str, Callable[[pa.BufferReader], pa.Table]] = {
    "arrow": lambda body: pa.ipc.open_stream(body).read_all(),
    "parquet": pyarrow.parquet.read_table,
    "csv": lambda body: pyarrow.csv.read_csv(body, convert_options=NULL_IF_EMPTY),
}
each_format = pytest.mark.parametrize("form", READERS)


def sql(weir: Weir, form: str, query: str) -> pa.Table:
    return READERS[form](pa.BufferReader(weir.http(f"/api/v1/sql?format={form}", query)))


def series(weir: Weir, form: str, parameters: str) -> pa.Table:
    return READERS[form](pa.BufferReader(weir.http(f"/api/v1/series?{parameters}&format={form}")))


def rows(table: pa.Table) -> list[tuple[object, ...]]:
    return [tuple(row.values()) for row in table.to_pylist()]


def test_sql_answers_in_json_by_default(weir: Weir) -> None:
    assert json.loads(weir.http("/api/v1/sql", ALL_ROOMS)) == {
        "columns": COLUMNS,
        "rows": [[f"{time:%Y-%m-%dT%H:%M:%SZ}", *cells] for time, *cells in ROOMS],
    }


@each_format
def test_sql_keeps_types_and_nulls(weir: Weir, form: str) -> None:
    table = sql(weir, form, ALL_ROOMS)
    assert table.column_names == COLUMNS
    types = [table[name].type for name in ("CO2", "occupied", "temperature")]
    assert types == [pa.int64(), pa.bool_(), pa.float64()]
    assert rows(table) == ROOMS


@each_format
def test_an_empty_result_keeps_its_columns(weir: Weir, form: str) -> None:
    table = sql(weir, form, "SELECT * FROM rooms WHERE room = 'attic'")
    assert (table.column_names, table.num_rows) == (COLUMNS, 0)


@each_format
def test_both_apis_give_every_reading(weir: Weir, form: str) -> None:
    expected = list(range(TICKS))
    assert sql(weir, form, "SELECT n FROM ticks ORDER BY time")["n"].to_pylist() == expected
    assert series(weir, form, "dataset=ticks")["value"].to_pylist() == expected


@each_format
def test_series_are_one_long_table(weir: Weir, form: str) -> None:
    table = series(weir, form, "dataset=rooms&field=temperature&to=2026-01-02&every=1d&agg=max")
    assert rows(table.select(["time", "dataset", "field", "room", "max"])) == [
        (minute(0), "rooms", "temperature", "hall", 18.25),
        (minute(0), "rooms", "temperature", "lab", 21.5),
    ]
