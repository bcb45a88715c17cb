"""The PostgreSQL JDBC driver, which most BI tools use, driven by Jdbc.java."""

import subprocess
from pathlib import Path

import pytest

from sample import COLUMNS, TABLES, TICKS
from server import HOST, Weir, setting

TYPES = ["timestamptz", "text", "int8", "bool", "text", "float8"]


def jdbc(weir: Weir, scenario: str, zone: str = "UTC") -> list[list[str]]:
    java = [setting("WEIR_TEST_JAVA"), "-cp", f"{setting('WEIR_TEST_JDBC')}/*"]
    options = [f"-Duser.timezone={zone}", "-Dfile.encoding=UTF-8", "-XX:TieredStopAtLevel=1"]
    url = f"jdbc:postgresql://{HOST}:{weir.pg_port}/weir"
    done = subprocess.run(
        [*java, *options, Path(__file__).with_name("Jdbc.java"), url, scenario],
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    return [line.split("|") for line in done.stdout.splitlines()]


# The driver makes the JVM's zone the session's, and writes time parameters in it.
@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_rows_stay_the_same_when_the_driver_turns_to_binary(weir: Weir, zone: str) -> None:
    assert jdbc(weir, "prepared", zone) == 4 * [
        ["2026-01-01T00:00:00Z", "lab", "400", "true", "ok", "20.5"],
        ["2026-01-01T00:10:00Z", "lab", "null", "null", "null", "-2.75"],
        ["2026-01-01T00:00:00Z", "hall", "500", "false", "café's open", "18.25"],
    ]


def test_results_fetched_in_pieces_lose_and_repeat_nothing(weir: Weir) -> None:
    assert jdbc(weir, "fetch") == [[str(n), str(TICKS - 1 - n)] for n in range(TICKS)]


def test_a_result_names_its_columns_and_lets_fields_be_null(weir: Weir) -> None:
    names, types, may_be_null = map(list, zip(*jdbc(weir, "result"), strict=True))
    assert (names, types) == (COLUMNS, TYPES)
    assert may_be_null[2:] == 4 * ["true"]


def test_a_connection_is_valid_and_knows_where_it_is(weir: Weir) -> None:
    assert jdbc(weir, "session") == [["true", "weir", "public"]]


def test_metadata_lists_the_database_and_its_schemas(weir: Weir) -> None:
    assert ["weir"] in jdbc(weir, "catalogs")
    assert {"public", "weir"} <= {name for (name,) in jdbc(weir, "schemas")}


def test_metadata_lists_each_dataset_as_a_table(weir: Weir) -> None:
    assert jdbc(weir, "tables") == [[table, "TABLE"] for table in TABLES]


def test_metadata_lists_columns_in_order_and_claims_no_key(weir: Weir) -> None:
    assert jdbc(weir, "columns") == [[str(n + 1), COLUMNS[n], TYPES[n]] for n in range(6)]
    assert jdbc(weir, "keys") == []
