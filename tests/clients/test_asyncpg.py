"""asyncpg: everything in binary, with types that it asks the server for."""

import asyncio
import io
from collections.abc import Awaitable, Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import asyncpg
import pytest

from sample import ALL_ROOMS, COLUMNS, ROOMS, TABLES, TICKS, TYPES, minute
from server import HOST, Weir

NUMERICS = ["0", "0.00", "10000", "0.00001", "-12345.678900", "9" * 50 + ".5", "NaN", "-Infinity"]
VALUES = [
    ("bool", True),
    ("int2", -2),
    ("int4", 2**31 - 1),
    ("int8", -(2**63)),
    ("float4", 1.5),
    ("float8", 0.1),
    ("numeric", Decimal("-1.50")),
    ("text", "café's"),
    ("bytea", b"\x00\xff"),
    ("date", date(1969, 12, 31)),
    ("time", time(23, 59, 59, 999999)),
    ("timestamp", datetime(1969, 12, 31, 23, 59, 59, 5)),
    ("timestamptz", minute(10)),
    ("interval", timedelta(days=-3, microseconds=7)),
    ("json", '{"b":1,  "a":2}'),
    ("jsonb", '{"a": [1, null]}'),
    ("oid", 2**32 - 1),
]


def address(weir: Weir) -> dict[str, Any]:
    return {"host": HOST, "port": weir.pg_port, "user": "analyst", "database": "weir"}


def run(weir: Weir, work: Callable[[asyncpg.Connection], Awaitable[Any]]) -> Any:
    async def connected() -> Any:
        connection = await asyncpg.connect(**address(weir))
        try:
            return await work(connection)
        finally:
            await connection.close()

    return asyncio.run(connected())


def fetch(weir: Weir, query: str, *values: object) -> list[tuple[Any, ...]]:
    return [tuple(row) for row in run(weir, lambda connection: connection.fetch(query, *values))]


def test_tables_and_columns_are_listed(weir: Weir) -> None:
    tables = "SELECT table_name FROM information_schema.tables WHERE table_schema = $1 ORDER BY 1"
    assert fetch(weir, tables, "public") == [(table,) for table in TABLES]
    columns = """SELECT column_name, data_type FROM information_schema.columns
        WHERE table_name = $1 ORDER BY ordinal_position"""
    assert fetch(weir, columns, "rooms") == list(zip(COLUMNS, TYPES, strict=True))


def test_readings_arrive_whole(weir: Weir) -> None:
    assert fetch(weir, ALL_ROOMS) == ROOMS


def test_parameters_take_their_types_from_where_they_stand(weir: Weir) -> None:
    query = """SELECT * FROM rooms WHERE time >= $1 AND room = $2 AND "CO2" = ANY($3)
        AND temperature > $4 AND occupied = $5 LIMIT $6"""
    assert fetch(weir, query, minute(1), "lab", [400, 420], 20.25, True, 3) == [ROOMS[2]]


@pytest.mark.parametrize(("kind", "value"), VALUES)
def test_a_value_comes_back_alone_and_in_an_array(weir: Weir, kind: str, value: object) -> None:
    given = (value, None, [value, None], [])
    query = f"SELECT $1::{kind}, $2::{kind}, $3::{kind}[], $4::{kind}[]"
    assert fetch(weir, query, *given) == [given]


@pytest.mark.parametrize("number", NUMERICS)
def test_a_numeric_keeps_its_digits_each_way(weir: Weir, number: str) -> None:
    query = "SELECT $1::numeric::text, $2::text::numeric"
    [(printed, parsed)] = fetch(weir, query, Decimal(number), number)
    assert (printed, f"{parsed:f}") == (number, number)


def test_a_record_arrives_as_its_fields(weir: Weir) -> None:
    query = "SELECT ROW(1, 'a'::text, NULL::date), ARRAY[ROW(1.5)]"
    assert fetch(weir, query) == [((1, "a", None), [(Decimal("1.5"),)])]


def test_a_cursor_gives_every_row_once(weir: Weir) -> None:
    async def read(connection: asyncpg.Connection) -> list[int]:
        async with connection.transaction(readonly=True):
            rows = connection.cursor("SELECT n FROM ticks ORDER BY n", prefetch=700)
            return [row["n"] async for row in rows]

    assert run(weir, read) == list(range(TICKS))


def test_a_pool_resets_a_connection_that_it_takes_back(weir: Weir) -> None:
    async def zones() -> list[str]:
        async with asyncpg.create_pool(**address(weir), min_size=1, max_size=1) as pool:
            async with pool.acquire() as connection:
                await connection.execute("SET TIME ZONE 'Asia/Tokyo'")
                inside = await connection.fetchval("SHOW timezone")
            return [inside, await pool.fetchval("SHOW timezone")]

    assert asyncio.run(zones()) == ["Asia/Tokyo", "UTC"]


def test_a_query_is_copied_with_its_parameters(weir: Weir) -> None:
    output = io.BytesIO()
    query = 'SELECT room, "CO2" FROM rooms WHERE time >= $1 ORDER BY time'
    options = {"output": output, "format": "csv", "header": True, "force_quote": True}
    status = run(weir, lambda connection: connection.copy_from_query(query, minute(10), **options))
    assert (status, output.getvalue()) == ("COPY 2", b'room,CO2\n"lab",\n"hall","650"\n')
