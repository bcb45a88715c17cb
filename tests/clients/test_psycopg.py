"""psycopg 3: the extended protocol, in text and in binary."""

from concurrent.futures import ThreadPoolExecutor, wait
from datetime import datetime
from decimal import Decimal

import psycopg
import pytest
from psycopg import errors
from psycopg.pq import TransactionStatus

from sample import ALL_ROOMS, COLUMNS, ROOMS, TICKS, minute
from server import Weir


def count_rooms(connection: psycopg.Connection) -> int:
    return connection.execute("SELECT count(*) FROM rooms").fetchall()[0][0]


@pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])
def test_every_type_arrives_whole(connection: psycopg.Connection, binary: bool) -> None:
    cursor = connection.execute(ALL_ROOMS, binary=binary)
    types = ["timestamptz", "text", "int8", "bool", "text", "float8"]
    assert [column.name for column in cursor.description] == COLUMNS
    assert [column.type_display for column in cursor.description] == types
    assert cursor.fetchall() == ROOMS
    assert cursor.statusmessage == "SELECT 5"


@pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])
def test_a_computed_value_has_its_own_type(connection: psycopg.Connection, binary: bool) -> None:
    query = """SELECT avg("CO2"), array_agg("CO2" ORDER BY "CO2"), '{"a":1}'::jsonb FROM rooms"""
    cursor = connection.execute(query, binary=binary)
    assert [column.type_display for column in cursor.description] == ["numeric", "int8[]", "jsonb"]
    assert cursor.fetchall() == [(Decimal("492.5"), [400, 420, 500, 650, None], {"a": 1})]


@pytest.mark.parametrize("placeholder", ["%t", "%b"], ids=["text", "binary"])
@pytest.mark.parametrize(
    ("condition", "value", "matches"),
    [
        ("state = {}", "café's open", [0]),
        ('"CO2" > {}', 420, [0, 4]),
        ('"CO2" < {}', 2**40, [0, 1, 2, 4]),
        ("temperature < {}", 18.5, [0, 3]),
        ("temperature > {}", 21, [2]),
        ("occupied = {}", False, [0]),
        ("time >= {}", minute(10), [3, 4]),
        ("state = ANY({})", ["busy", "café's open", 'a,"b"'], [0, 4]),
        ('"CO2" = ANY({})', [400, 650], [1, 4]),
        ("room = {}", None, []),
    ],
)
def test_a_parameter_selects_its_rows(
    connection: psycopg.Connection,
    placeholder: str,
    condition: str,
    value: object,
    matches: list[int],
) -> None:
    query = f"SELECT * FROM rooms WHERE {condition.format(placeholder)} ORDER BY time, room"
    assert connection.execute(query, [value]).fetchall() == [ROOMS[index] for index in matches]


def test_a_prepared_statement_takes_new_values_each_time(connection: psycopg.Connection) -> None:
    query = "SELECT count(*) FROM ticks WHERE n < %s"
    counts = [connection.execute(query, [n], prepare=True).fetchall() for n in range(8)]
    assert counts == [[(n,)] for n in range(8)]


def test_a_large_result_arrives_whole_and_in_order(connection: psycopg.Connection) -> None:
    streamed = connection.cursor().stream("SELECT n FROM ticks ORDER BY n DESC")
    assert [n for (n,) in streamed] == list(reversed(range(TICKS)))


def test_a_transaction_opens_and_commits(weir: Weir) -> None:
    with weir.connect(autocommit=False) as connection:
        assert count_rooms(connection) == 5
        assert connection.info.transaction_status == TransactionStatus.INTRANS
        connection.commit()
        assert connection.info.transaction_status == TransactionStatus.IDLE


def test_a_failed_transaction_refuses_queries_until_it_is_rolled_back(weir: Weir) -> None:
    with weir.connect(autocommit=False) as connection:
        # Having prepared something, psycopg follows its ROLLBACK with DEALLOCATE ALL.
        connection.execute(ALL_ROOMS, prepare=True)
        with pytest.raises(errors.UndefinedTable):
            connection.execute("SELECT * FROM nowhere")
        with pytest.raises(errors.InFailedSqlTransaction):
            count_rooms(connection)
        connection.rollback()
        assert connection.execute(ALL_ROOMS, prepare=True).fetchall() == ROOMS


@pytest.mark.parametrize(
    ("query", "sqlstate"),
    [
        ("SELEC 1", "42601"),
        ("SELECT * FROM nowhere", "42P01"),
        ("SELECT nothing_here FROM rooms", "42703"),
        ("INSERT INTO ticks VALUES (now(), 1)", "25006"),
        ("UPDATE rooms SET temperature = 0", "25006"),
        ("DELETE FROM rooms", "25006"),
        ("DROP TABLE rooms", "25006"),
        ("CREATE TABLE notes (note text)", "25006"),
    ],
)
def test_a_refusal_has_its_code_and_changes_nothing(
    connection: psycopg.Connection, query: str, sqlstate: str
) -> None:
    with pytest.raises(psycopg.Error) as refusal:
        connection.execute(query)
    assert refusal.value.sqlstate == sqlstate
    assert connection.execute(ALL_ROOMS).fetchall() == ROOMS


def test_a_cancelled_query_stops_and_the_session_goes_on(connection: psycopg.Connection) -> None:
    endless = "SELECT count(*) FROM ticks a, ticks b, ticks c WHERE (a.n + b.n + c.n) % 7 = 3"
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(connection.execute, endless)
        # A request that overtakes its query cancels nothing, so it is repeated.
        for _ in range(20):
            if wait([query], timeout=0.5).done:
                break
            connection.cancel_safe()
        stopped = query.done()
    assert stopped, "the query outlasted ten seconds of cancel requests"
    assert isinstance(query.exception(), errors.QueryCanceled)
    assert count_rooms(connection) == 5


def test_series_gives_a_counters_consumption(connection: psycopg.Connection) -> None:
    assert connection.execute(
        "SELECT time, meter, unit, consumption FROM series('water', 'total', every => '1d',"
        """ agg => 'consumption', "from" => '2026-01-01', "to" => '2026-01-03') ORDER BY time"""
    ).fetchall() == [(minute(0), "m1", "m3", 6.0), (minute(24 * 60), "m1", "m3", 12.0)]


def test_a_named_cursor_gives_its_rows_in_pieces(weir: Weir) -> None:
    with weir.connect(autocommit=False) as connection, connection.cursor("ticks") as cursor:
        cursor.execute("SELECT n FROM ticks WHERE n >= %s ORDER BY n", [10])
        assert cursor.fetchmany(2) == [(10,), (11,)]
        assert [n for (n,) in cursor] == list(range(12, TICKS))


def test_a_described_statement_names_the_types_of_its_parameters(
    connection: psycopg.Connection,
) -> None:
    query = b'SELECT count(*) FROM rooms WHERE time > $1 AND "CO2" = ANY($2) AND room = $3'
    connection.pgconn.prepare(b"described", query)
    described = connection.pgconn.describe_prepared(b"described")
    timestamptz, int8_array, text = 1184, 1016, 25
    assert [described.param_type(n) for n in range(3)] == [timestamptz, int8_array, text]
    found = connection.pgconn.exec_prepared(b"described", [b"2025-01-01", b"{400,500}", b"lab"])
    assert found.get_value(0, 0) == b"1"


def test_a_declared_varchar_is_described_as_it_was_declared(connection: psycopg.Connection) -> None:
    varchar = 1043
    connection.pgconn.prepare(b"declared", b"SELECT 1 FROM rooms WHERE room = $1", [varchar])
    assert connection.pgconn.describe_prepared(b"declared").param_type(0) == varchar


def test_a_binary_parameter_of_open_type_is_read_as_its_place_needs(
    connection: psycopg.Connection,
) -> None:
    query = b"SELECT count(*) FROM ticks WHERE n < $1"
    found = connection.pgconn.exec_params(query, [(7).to_bytes(8, "big")], param_formats=[1])
    assert found.get_value(0, 0) == b"7"


@pytest.mark.parametrize("text", ["it''s", "a\\'b", "'); DROP TABLE rooms; --", "$1"])
def test_a_parameter_stays_text(connection: psycopg.Connection, text: str) -> None:
    assert connection.execute("SELECT %s", [text]).fetchall() == [(text,)]


@pytest.mark.parametrize("day", ["DATE '2026-01-01'", "TIMESTAMP '2026-01-01'", "'2026-01-01'"])
def test_a_day_begins_in_the_session_zone(connection: psycopg.Connection, day: str) -> None:
    connection.execute("SET TIME ZONE 'America/New_York'")
    # There, the hours 00:00 to 04:00 UTC of the 49 readings belong to the year before.
    assert connection.execute(f"SELECT count(*) FROM water WHERE time < {day}").fetchall() == [(5,)]


def test_a_time_loses_its_zone_as_the_session_shows_it(connection: psycopg.Connection) -> None:
    connection.execute("SET TIME ZONE 'America/New_York'")
    query = """SELECT min(time)::timestamp, min(time)::date, '2026-01-01'::date::timestamptz
        FROM water"""
    evening = datetime(2025, 12, 31, 19)
    assert connection.execute(query).fetchall() == [(evening, evening.date(), minute(5 * 60))]


def test_statement_timeout_stops_a_join_that_finds_nothing(connection: psycopg.Connection) -> None:
    connection.execute("SET statement_timeout = '200ms'")
    with pytest.raises(errors.QueryCanceled, match="statement_timeout"):
        connection.execute("SELECT 1 FROM ticks a, ticks b, ticks c WHERE a.n + b.n + c.n < 0")
