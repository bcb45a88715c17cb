"""A replay of Grafana's statements. Grafana itself is not run."""

import psycopg
import pytest
from psycopg.pq import ExecStatus

from grafana import TABLE_PICKER, ask, column_picker, expand
from sample import TABLES, TYPES, minute

PANEL = """SELECT $__timeGroupAlias("time", $__interval), room AS metric, avg(temperature)
    FROM rooms WHERE $__timeFilter("time") GROUP BY 1, 2 ORDER BY 1, 2"""
MEANS = [(minute(0), "hall", 18.25), (minute(0), "lab", 21.0), (minute(10), "lab", -2.75)]


@pytest.mark.parametrize("ping", [b"-- ping", b";"])
def test_a_ping_gets_the_empty_query_response(connection: psycopg.Connection, ping: bytes) -> None:
    assert connection.pgconn.exec_(ping).status == ExecStatus.EMPTY_QUERY


def test_the_version_agrees_with_the_handshake(connection: psycopg.Connection) -> None:
    found = ask(connection, "SELECT current_setting('server_version_num')::int/100 as version")
    assert found == [(connection.info.server_version // 100,)]
    assert found[0][0] >= 1200


def test_timescaledb_is_not_claimed(connection: psycopg.Connection) -> None:
    query = "SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'"
    assert ask(connection, query) == []


def test_the_table_picker_offers_datasets_before_the_catalog(
    connection: psycopg.Connection,
) -> None:
    tables = [name for (name,) in ask(connection, TABLE_PICKER)]
    assert tables[: len(TABLES)] == TABLES
    assert "weir.datasets" in tables


@pytest.mark.parametrize("table", ["rooms", "public.rooms"])
def test_the_column_picker_quotes_names_that_need_it(
    connection: psycopg.Connection, table: str
) -> None:
    names = ['"time"', "room", '"CO2"', "occupied", "state", "temperature"]
    assert sorted(ask(connection, column_picker(table))) == sorted(zip(names, TYPES, strict=True))


def test_a_panel_groups_by_epoch_and_includes_both_ends(connection: psycopg.Connection) -> None:
    found = ask(connection, expand(PANEL, minute(0), minute(10), 300))
    assert found == [(time.timestamp(), room, mean) for time, room, mean in MEANS]


def test_the_timescale_switch_gives_the_same_buckets(connection: psycopg.Connection) -> None:
    assert ask(connection, expand(PANEL, minute(0), minute(10), 300, timescale=True)) == MEANS


def test_an_empty_range_is_still_a_select(connection: psycopg.Connection) -> None:
    assert ask(connection, expand(PANEL, minute(20), minute(30), 300)) == []
