"""Analysts' queries over real files give the same rows in Weir as in DuckDB.

Weir imports the files, and DuckDB reads them by itself, as duckdb_tables.sql says.
"""

import os
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import duckdb
import psycopg
import pytest

from server import running, setting

pytestmark = pytest.mark.skipif(
    not os.environ.get("WEIR_TEST_DATA"), reason="needs WEIR_TEST_DATA, a folder of real files"
)

HERE = Path(__file__).parent

# Each dataset's files, and its flags. The meters' clock is taken for UTC, so that the autumn's
# repeated hour gives rows that replace earlier ones.
IMPORTS = {
    "office": (
        "buildings/occupancy_data*.txt",
        "--timezone=Europe/Brussels --field=temperature=Temperature --field=humidity=Humidity"
        " --field=light=Light --field=CO2 --field=occupancy=Occupancy",
    ),
    "meters": (
        "meters/daiad_swm_trialA.csv.gz",
        "--timezone=UTC --tag=meter=1 --field=reading=3 --field=diff=4",
    ),
    "ahu": (
        "buildings/openfdd_ahu7.csv.gz",
        "--timezone=America/Chicago --field=cooling=2 --field=damper=3 --field=mixed=10"
        " --field=outside=11 --field=supply=13 --field=occupied=16 --field=fan=21",
    ),
    "ambient": ("buildings/nab_ambient_temperature_system_failure.csv", "--timezone=UTC"),
    "machine": ("buildings/nab_machine_temperature_system_failure.csv", "--timezone=UTC"),
}


def queries() -> Iterator[object]:
    """Each query's text for Weir and for DuckDB, under its name."""
    for block in re.split(r"^-- name: ", (HERE / "analyst.sql").read_text(), flags=re.M)[1:]:
        name, text = block.split("\n", 1)
        ours, _, theirs = text.partition("-- duckdb:\n")
        yield pytest.param(ours, theirs or ours, id=name)


@pytest.fixture(scope="module")
def imported(tmp_path_factory: pytest.TempPathFactory) -> Iterator[psycopg.Connection]:
    with running(tmp_path_factory.mktemp("imported")) as weir:
        for dataset, (pattern, flags) in IMPORTS.items():
            files = sorted(Path(setting("WEIR_TEST_DATA")).glob(pattern))
            weir.command("import", *files, "--dataset", dataset, *flags.split())
        with weir.connect() as connection:
            yield connection


@pytest.fixture(scope="module")
def reference() -> Iterator[duckdb.DuckDBPyConnection]:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.execute("SET VARIABLE data = ?", [setting("WEIR_TEST_DATA")])
        connection.execute((HERE / "duckdb_tables.sql").read_text())
        yield connection


def plain(row: tuple[object, ...]) -> list[object]:
    """The engines may choose different types for the same number."""
    return [float(cell) if isinstance(cell, Decimal) else cell for cell in row]


def nearly(cell: object) -> object:
    return pytest.approx(cell, rel=1e-9, abs=1e-12) if isinstance(cell, float) else cell


@pytest.mark.parametrize(("ours", "theirs"), list(queries()))
def test_weir_and_duckdb_agree(
    imported: psycopg.Connection, reference: duckdb.DuckDBPyConnection, ours: str, theirs: str
) -> None:
    expected = reference.execute(theirs).fetchall()
    assert expected, "a query without rows compares nothing"
    found = imported.execute(ours).fetchall()
    assert len(found) == len(expected)
    for index, (row, wanted) in enumerate(zip(found, expected, strict=True)):
        assert plain(row) == [nearly(cell) for cell in plain(wanted)], f"row {index}"
