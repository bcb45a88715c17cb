"""With an admin token set, that token is the PostgreSQL password."""

from collections.abc import Iterator

import psycopg
import pytest

from server import Weir, running

TOKEN = "0123456789abcdef0123456789abcdef"
QUERY = "SELECT temperature FROM rooms"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Weir]:
    with running(tmp_path_factory.mktemp("guarded"), token=TOKEN) as weir:
        weir.http("/write?precision=s", "rooms temperature=20.5 1767225600")
        yield weir


@pytest.mark.parametrize("user", ["analyst", "grafana"])
def test_the_token_admits_any_user_name(guarded: Weir, user: str) -> None:
    with guarded.connect(user=user, password=TOKEN) as connection:
        assert connection.execute(QUERY).fetchall() == [(20.5,)]


@pytest.mark.parametrize("password", ["wrong", TOKEN[:-1], TOKEN + "0"])
def test_any_other_password_is_refused(guarded: Weir, password: str) -> None:
    with pytest.raises(psycopg.OperationalError, match=r"FATAL: .*(password|token)"):
        guarded.connect(password=password)


def test_psql_is_asked_for_the_password(guarded: Weir) -> None:
    assert "no password supplied" in guarded.psql("-c", QUERY).stderr
    assert guarded.psql("-c", QUERY, PGPASSWORD=TOKEN).stdout == "20.5\n"
