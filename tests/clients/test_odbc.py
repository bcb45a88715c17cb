"""Debian's PostgreSQL ODBC driver, as spreadsheets and report writers use it."""

from collections.abc import Iterator
from contextlib import closing
from datetime import date, datetime, time
from decimal import Decimal

import pyodbc
import pytest

from sample import ALL_ROOMS, COLUMNS, ROOMS, TABLES, TICKS
from server import HOST, Weir

TYPES = ["timestamptz", "text", "int8", "bool", "text", "float8"]
# The driver gives a time as the session's clock shows it, without a zone.
ROWS = [(instant.replace(tzinfo=None), *rest) for instant, *rest in ROOMS]


def connect(weir: Weir, options: str = "") -> closing[pyodbc.Connection]:
    address = f"Server={HOST};Port={weir.pg_port};Database=weir;Uid=analyst"
    return closing(pyodbc.connect(f"Driver=PostgreSQL Unicode;{address};BoolsAsChar=0;{options}"))


@pytest.fixture
def cursor(weir: Weir) -> Iterator[pyodbc.Cursor]:
    with connect(weir) as connection:
        yield connection.cursor()


def rows(cursor: pyodbc.Cursor, query: str, *values: object) -> list[tuple[object, ...]]:
    return [tuple(row) for row in cursor.execute(query, *values)]


def test_each_dataset_is_listed_as_a_table(cursor: pyodbc.Cursor) -> None:
    listed = [(row.table_name, row.table_type) for row in cursor.tables(schema="public")]
    assert listed == [(table, "TABLE") for table in TABLES]


def test_columns_are_listed_in_order_with_no_key(cursor: pyodbc.Cursor) -> None:
    listed = [(row.column_name, row.type_name) for row in cursor.columns(table="rooms")]
    assert listed == list(zip(COLUMNS, TYPES, strict=True))
    assert cursor.primaryKeys("rooms").fetchall() == []
    assert [row for row in cursor.statistics("rooms") if row.index_name] == []


def test_readings_arrive_whole(cursor: pyodbc.Cursor) -> None:
    assert rows(cursor, ALL_ROOMS) == ROWS


def test_parameters_select_their_rows(cursor: pyodbc.Cursor) -> None:
    query = """SELECT * FROM rooms
        WHERE time >= ? AND state = ? AND "CO2" > ? AND temperature < ? AND occupied = ?"""
    assert rows(cursor, query, datetime(2026, 1, 1), "café's open", 420, 18.5, False) == [ROWS[0]]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("int2", -2),
        ("int4", 70000),
        ("int8", 2**40),
        ("float4", 1.5),
        ("numeric", Decimal("-1.50")),
        ("bytea", b"\x00\xff"),
        ("date", date(1969, 12, 31)),
        ("time", time(23, 59, 59)),
        ("timestamp", datetime(2026, 1, 2, 3, 4, 5)),
        ("interval", "1 mon 2 days"),
        ("jsonb", '{"a": 1}'),
        ("int8[]", "{1,NULL}"),
        ("text", None),
    ],
)
def test_a_value_comes_back(cursor: pyodbc.Cursor, kind: str, value: object) -> None:
    assert rows(cursor, f"SELECT ?::{kind}", value) == [(value,)]


def test_the_driver_recovers_from_an_error_inside_its_transaction(cursor: pyodbc.Cursor) -> None:
    cursor.execute("SET TIME ZONE 'Asia/Tokyo'")
    with pytest.raises(pyodbc.ProgrammingError, match="42P01"):
        cursor.execute("SELECT * FROM nowhere")
    assert rows(cursor, "SHOW timezone") == [("Asia/Tokyo",)]


def test_results_fetched_in_pieces_lose_and_repeat_nothing(weir: Weir) -> None:
    with connect(weir, "UseDeclareFetch=1;Fetch=700") as connection:
        found = rows(connection.cursor(), "SELECT n FROM ticks ORDER BY n")
    assert found == [(n,) for n in range(TICKS)]
