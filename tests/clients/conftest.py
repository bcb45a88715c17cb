"""One server with the sample in it, shared by every test that only reads."""

from collections.abc import Iterator

import psycopg
import pytest

import sample
from server import Weir, running


@pytest.fixture(scope="session")
def weir(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Weir]:
    folder = tmp_path_factory.mktemp("sample")
    with running(folder) as weir:
        sample.load(weir, folder)
        yield weir


@pytest.fixture
def connection(weir: Weir) -> Iterator[psycopg.Connection]:
    with weir.connect() as connection:
        yield connection
