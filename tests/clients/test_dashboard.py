"""Every query of the provisioned dashboard, against `weir demo`."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import psycopg
import pytest

from grafana import ask, expand
from server import running

DASHBOARD = json.loads(
    (Path(__file__).parents[2] / "ops/grafana/dashboards/campus.json").read_text("utf-8")
)
QUERIES = {panel["title"]: panel["targets"][0]["rawSql"] for panel in DASHBOARD["panels"]}
BUILDINGS = ["arts", "library", "residence", "science", "sports"]
DAYS = 14

# For each chart: its points a day, and bounds that the simulation keeps to.
CHARTS = {
    "Room temperature": (24, 17, 24),
    "Highest CO2": (24, 400, 1310),
    "Power demand": (24, 9, 240),
    "Daily water consumption": (1, 0, 25),
    "Lowest water flow of the day": (1, 0, 45),
}
TABLE = "Latest room readings"


@pytest.fixture(scope="module")
def campus(tmp_path_factory: pytest.TempPathFactory) -> Iterator[psycopg.Connection]:
    with running(tmp_path_factory.mktemp("demo"), demo=True) as weir, weir.connect() as connection:
        yield connection


def panel(campus: psycopg.Connection, title: str, buildings: list[str]) -> list[tuple]:
    now = datetime.now(UTC)
    query = QUERIES[title].replace("$building", ",".join(f"'{name}'" for name in buildings))
    return ask(campus, expand(query, now - timedelta(days=DAYS), now, 3600))


def test_no_query_of_the_dashboard_goes_untested() -> None:
    assert set(QUERIES) == {*CHARTS, TABLE}
    assert sum(len(panel["targets"]) for panel in DASHBOARD["panels"]) == len(QUERIES)


def test_the_variable_offers_every_building(campus: psycopg.Connection) -> None:
    (variable,) = DASHBOARD["templating"]["list"]
    assert [name for (name,) in ask(campus, variable["query"])] == BUILDINGS


@pytest.mark.parametrize("title", CHARTS)
def test_a_chart_spans_the_range_for_each_building(campus: psycopg.Connection, title: str) -> None:
    per_day, lowest, highest = CHARTS[title]
    rows = panel(campus, title, BUILDINGS)
    times = [time for time, _, _ in rows]
    assert times == sorted(times)
    for building in BUILDINGS:
        values = [value for _, name, value in rows if name == building and value is not None]
        assert abs(len(values) - DAYS * per_day) <= 2, building
        assert lowest <= min(values) <= max(values) <= highest, building


def test_the_table_has_each_room_of_the_chosen_building(campus: psycopg.Connection) -> None:
    rows = panel(campus, TABLE, ["arts"])
    assert [row[:2] for row in rows] == [("arts", "101"), ("arts", "201"), ("arts", "301")]
    for _, _, temperature, humidity, co2 in rows:
        assert 17 <= temperature <= 24 and 39 <= humidity <= 62 and 400 <= co2 <= 1310


def test_the_lowest_flow_shows_the_librarys_leak(campus: psycopg.Connection) -> None:
    flows = [flow for _, _, flow in panel(campus, "Lowest water flow of the day", ["library"])]
    assert flows[1:8] == 7 * [0]
    assert flows[-4:-1] == 3 * [3]


def test_daily_consumption_agrees_with_the_register(campus: psycopg.Connection) -> None:
    # The range cuts the first day and the last.
    days = panel(campus, "Daily water consumption", ["residence"])[1:-1]
    query = "SELECT time, total FROM water WHERE building = 'residence' AND time >= %s"
    register = dict(campus.execute(query, [days[0][0]]).fetchall())
    used = [register[after[0]] - register[day[0]] for day, after in pairwise(days)]
    assert len(used) >= DAYS - 3
    assert [consumption for _, _, consumption in days[:-1]] == pytest.approx(used)
