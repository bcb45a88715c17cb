"""A session's settings: how long a change lasts, and which ones are refused."""

from contextlib import suppress

import psycopg
import pytest
from psycopg import errors

from server import Weir

TOKYO = "SET TIME ZONE 'Asia/Tokyo'"
LOCAL_OSLO = "SET LOCAL timezone = 'Europe/Oslo'"
FAILURE = "SELECT * FROM nowhere"


@pytest.mark.parametrize(
    ("statements", "zone"),
    [
        (["BEGIN", TOKYO, "COMMIT"], "Asia/Tokyo"),
        (["BEGIN", TOKYO, "ROLLBACK"], "America/Lima"),
        (["BEGIN", TOKYO, FAILURE, "COMMIT"], "America/Lima"),
        ([f"{TOKYO}; {FAILURE}"], "America/Lima"),
        (["BEGIN", LOCAL_OSLO], "Europe/Oslo"),
        (["BEGIN", TOKYO, LOCAL_OSLO, "COMMIT"], "Asia/Tokyo"),
        ([LOCAL_OSLO], "America/Lima"),
        (["BEGIN", LOCAL_OSLO, "SAVEPOINT a", TOKYO, FAILURE, "ROLLBACK TO a"], "Europe/Oslo"),
        (["BEGIN", "SAVEPOINT a", TOKYO, "RELEASE a", "COMMIT"], "Asia/Tokyo"),
        ([TOKYO, "RESET timezone"], "America/Lima"),
        ([TOKYO, "SET timezone TO DEFAULT"], "America/Lima"),
        ([TOKYO, "SET TIME ZONE LOCAL"], "America/Lima"),
        ([TOKYO, "DISCARD ALL"], "America/Lima"),
        (["SELECT set_config('timezone', 'Asia/Tokyo', false)"], "Asia/Tokyo"),
        (["SELECT pg_catalog.set_config('timezone', 'Asia/Tokyo', true)"], "America/Lima"),
    ],
)
def test_a_change_lasts_as_in_postgresql(weir: Weir, statements: list[str], zone: str) -> None:
    with weir.connect(options="-c timezone=America/Lima") as connection:
        for statement in statements:
            with suppress(errors.UndefinedTable):
                connection.execute(statement)
        assert connection.info.parameter_status("TimeZone") == zone
        shown = connection.execute("SHOW timezone")
        assert (shown.description[0].name, shown.fetchall()) == ("TimeZone", [(zone,)])


@pytest.mark.parametrize("placeholder", ["%t", "%b"], ids=["text", "binary"])
def test_set_config_takes_parameters_and_acts_from_left_to_right(
    connection: psycopg.Connection, placeholder: str
) -> None:
    read = "current_setting('statement_timeout')"
    query = f"SELECT {read}, set_config({', '.join(3 * [placeholder])}), {read}"
    found = connection.execute(query, ["statement_timeout", "60000", False]).fetchall()
    assert found == [("0", "1min", "1min")]


@pytest.mark.parametrize(
    "statement",
    [
        "SET DateStyle = 'ISO'",
        "SET datestyle TO ISO, MDY",
        "SET extra_float_digits = 3",
        "SET IntervalStyle = postgres",
        "SET standard_conforming_strings = on",
        "SET client_encoding TO 'UNICODE'",
        "SET client_min_messages = warning",
        'SET SESSION search_path TO "$user", public',
        "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ COMMITTED",
        "SET SESSION AUTHORIZATION DEFAULT",
        "SELECT set_config('bytea_output', 'hex', false) FROM pg_settings WHERE name = 'jit'",
    ],
)
def test_what_drivers_set_is_taken(connection: psycopg.Connection, statement: str) -> None:
    connection.execute(statement)


def test_an_option_on_connecting_may_hold_a_space(weir: Weir) -> None:
    with weir.connect(options=r"-c DateStyle=ISO,\ MDY --app.site=north\ wing") as connection:
        assert connection.execute("SHOW app.site").fetchall() == [("north wing",)]


@pytest.mark.parametrize(
    "statement",
    [
        "SET DateStyle = 'ISO, DMY'",
        "SET DateStyle = German",
        "SET IntervalStyle = iso_8601",
        "SET search_path = other",
        "SET search_path = weir, public",
        "SET extra_float_digits = 0",
        "SET standard_conforming_strings = off",
        "SET bytea_output = 'escape'",
        "SELECT set_config('search_path', '', false)",
        "SELECT set_config('timezone', 'Asia/Tokyo', false), now()",
        "SELECT set_config('timezone', 'Asia/Tokyo', false) WHERE false",
        "SELECT * FROM set_config('timezone', 'Asia/Tokyo', false)",
    ],
)
def test_a_change_that_would_not_be_followed_is_refused(
    connection: psycopg.Connection, statement: str
) -> None:
    with pytest.raises(errors.FeatureNotSupported):
        connection.execute(statement)
