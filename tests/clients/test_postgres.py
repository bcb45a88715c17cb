"""Weir gives the answer of a real PostgreSQL, or an error.

WEIR_TEST_SEED and WEIR_TEST_EXPRESSIONS choose other random expressions, or more.
"""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import psycopg
import pytest

import expressions
from postgres_compare import compare_file
from postgres_tables import load_postgres, load_weir
from server import HOST, running

HERE = Path(__file__).resolve().parent
SERVICES = HERE / "../../ops/services"
POSTGRES = f"host={HOST} port=19432 user=weir password=weir-test-password sslmode=disable"
DATABASE = "compared"


@pytest.fixture(scope="module")
def postgres_server() -> Iterator[None]:
    """A server that was already running is someone's to use, and stays up."""
    status = subprocess.run([SERVICES, "status", "postgres"], capture_output=True)
    subprocess.run([SERVICES, "up", "postgres"], check=True)
    yield
    if status.returncode != 0:
        subprocess.run([SERVICES, "down", "postgres"], check=True)


@pytest.fixture(scope="module")
def postgres_dsn(postgres_server: None) -> str:
    with psycopg.connect(POSTGRES, dbname="postgres", autocommit=True) as connection:
        connection.execute(f"DROP DATABASE IF EXISTS {DATABASE} WITH (FORCE)")
        connection.execute(f"CREATE DATABASE {DATABASE} TEMPLATE template0 LOCALE 'C.UTF-8'")
        # It guesses that nested subqueries are costly, and takes seconds to compile them.
        connection.execute(f"ALTER DATABASE {DATABASE} SET jit = off")
    dsn = f"{POSTGRES} dbname={DATABASE}"
    load_postgres(dsn)
    return dsn


@pytest.fixture(scope="module")
def weir_dsn(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    with running(tmp_path_factory.mktemp("compared")) as weir:
        load_weir(weir)
        yield f"host={HOST} port={weir.pg_port} user=weir dbname=weir"


@pytest.mark.parametrize("path", sorted(HERE.glob("postgres/*.sql")), ids=lambda path: path.stem)
def test_statements_are_answered_as_by_postgres(
    path: Path, weir_dsn: str, postgres_dsn: str
) -> None:
    if reports := list(compare_file(path, weir_dsn, postgres_dsn)):
        pytest.fail("\n".join([f"{len(reports)} differences", *reports]), pytrace=False)


COUNT = int(os.environ.get("WEIR_TEST_EXPRESSIONS", expressions.COUNT))


@pytest.mark.timeout(max(120, COUNT // 25))
def test_random_expressions_are_answered_as_by_postgres(weir_dsn: str, postgres_dsn: str) -> None:
    seed = int(os.environ.get("WEIR_TEST_SEED", expressions.SEED))
    print(f"WEIR_TEST_SEED={seed}")
    tally = expressions.compare(weir_dsn, postgres_dsn, seed, COUNT)
    if not tally.has_passed():
        pytest.fail(tally.report(), pytrace=False)
