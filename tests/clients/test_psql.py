"""The real psql: queries, its describe commands, and errors."""

import pytest

from sample import ALL_ROOMS, COLUMNS, TABLES, TYPES
from server import Weir


def rows(weir: Weir, command: str) -> list[list[str]]:
    done = weir.psql("-c", command)
    assert (done.returncode, done.stderr) == (0, "")
    return [line.split("|") for line in done.stdout.splitlines()]


def test_values_are_spelled_as_postgresql_spells_them(weir: Weir) -> None:
    assert rows(weir, ALL_ROOMS) == [
        ["2026-01-01 00:00:00+00", "hall", "500", "f", "café's open", "18.25"],
        ["2026-01-01 00:00:00+00", "lab", "400", "t", "ok", "20.5"],
        ["2026-01-01 00:02:00+00", "lab", "420", "t", "ok", "21.5"],
        ["2026-01-01 00:10:00+00", "lab", "", "", "", "-2.75"],
        ["2026-01-01 01:00:00+00", "hall", "650", "t", "busy", ""],
    ]


@pytest.mark.parametrize("command", [r"\dt", r"\dt+", r"\d"])
def test_each_dataset_is_listed_as_a_table(weir: Weir, command: str) -> None:
    assert [row[:3] for row in rows(weir, command)] == [["public", t, "table"] for t in TABLES]


@pytest.mark.parametrize("command", [r"\d rooms", r"\d+ rooms", r"\d public.rooms"])
def test_a_table_is_described_as_time_then_tags_then_fields(weir: Weir, command: str) -> None:
    described = [(row[0], row[1]) for row in rows(weir, command)]
    assert described == list(zip(COLUMNS, TYPES, strict=True))


def test_the_catalog_is_listed_in_its_own_schema(weir: Weir) -> None:
    listed = {row[1] for row in rows(weir, r"\dt weir.*")}
    assert listed >= {"datasets", "entities", "points", "relations"}
    assert listed.isdisjoint(TABLES)


def test_the_database_and_its_schemas_are_listed(weir: Weir) -> None:
    assert "weir" in [row[0] for row in rows(weir, r"\l")]
    assert [row[0] for row in rows(weir, r"\dn")] == ["public", "weir"]


@pytest.mark.parametrize(
    "command", [r"\dv", r"\di", r"\df", r"\df+", r"\da", r"\dT+", r"\dx", r"\dy", r"\ds"]
)
def test_what_the_sample_lacks_is_an_empty_list(weir: Weir, command: str) -> None:
    assert rows(weir, command) == []


@pytest.mark.parametrize(
    ("command", "column", "names"),
    [
        (r"\du+", 0, ["analyst", "weir"]),
        (r"\l+", 0, ["weir"]),
        (r"\dn+", 0, ["public", "weir"]),
        (r"\db+", 0, ["pg_default"]),
        (r"\dp", 1, TABLES),
        (r"\d pg_namespace", 0, ["oid", "nspname", "nspowner", "nspacl"]),
    ],
)
def test_other_lists_have_their_names(
    weir: Weir, command: str, column: int, names: list[str]
) -> None:
    assert [row[column] for row in rows(weir, command)] == names


def test_a_function_is_listed_with_its_types(weir: Weir) -> None:
    assert rows(weir, r"\df format_type") == [
        ["pg_catalog", "format_type", "text", "oid, integer", "func"]
    ]


def test_describing_an_unknown_table_finds_nothing(weir: Weir) -> None:
    done = weir.psql("-c", r"\set QUIET off", "-c", r"\d nowhere")
    assert "Did not find any relation" in done.stderr


def test_several_statements_in_one_message_each_answer(weir: Weir) -> None:
    statements = "SELECT count(*) FROM rooms; SELECT 'a;b'; SELECT max(n) FROM ticks;"
    assert rows(weir, statements) == [["5"], ["a;b"], ["4999"]]


def test_an_error_skips_the_rest_of_its_message_but_not_the_next(weir: Weir) -> None:
    done = weir.psql("-c", "SELECT * FROM nowhere; SELECT 1", "-c", "SELECT count(*) FROM rooms")
    assert "ERROR" in done.stderr and "nowhere" in done.stderr
    assert done.stdout == "5\n"


def test_the_session_zone_governs_how_times_are_read_cut_and_shown(weir: Weir) -> None:
    assert rows(
        weir,
        "SET TIME ZONE 'Asia/Kolkata';"
        "SELECT time, date_trunc('day', time) FROM rooms WHERE time = '2026-01-01 06:30:00'",
    ) == [["2026-01-01 06:30:00+05:30", "2026-01-01 00:00:00+05:30"]]


def test_an_offset_for_the_session_zone_means_what_it_does_to_postgresql(weir: Weir) -> None:
    for zone, shown in [
        ("'+05:30'", "2025-12-31 18:30:00-05:30"),
        ("'GMT-05:45'", "2026-01-01 05:45:00+05:45"),
        ("'UTC+1'", "2025-12-31 23:00:00-01"),
        ("'+10'", "2026-01-01 10:00:00+10"),
        ("5.5", "2026-01-01 05:30:00+05:30"),
        ("-7", "2025-12-31 17:00:00-07"),
    ]:
        statement = f"SET TIME ZONE {zone}; SELECT '2026-01-01T00:00:00Z'::timestamptz"
        assert rows(weir, statement) == [[shown]], zone
