"""One server for all the tests that need no tokens, and the real files."""

import gzip
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from server import HOST
from user import User, fresh, serving

pytest.register_assert_rewrite("compare")
# requests and gRPC would otherwise send loopback traffic to the machine's proxy.
os.environ["no_proxy"] = HOST


@pytest.fixture(scope="session")
def weir(tmp_path_factory: pytest.TempPathFactory) -> Iterator[User]:
    with serving(tmp_path_factory.mktemp("server")) as user:
        assert user.get("me").json()["grids"], "build Weir with --features grids"
        yield user


@pytest.fixture
def folder(weir: User) -> Path:
    """An empty folder under the source root."""
    path = weir.root / fresh("folder")
    path.mkdir()
    return path


@pytest.fixture(scope="session")
def real() -> Path:
    if not os.environ.get("WEIR_TEST_DATA"):
        pytest.skip("WEIR_TEST_DATA is not set")
    return Path(os.environ["WEIR_TEST_DATA"]).resolve() / "grids"


@pytest.fixture(scope="session")
def unpacked(real: Path, tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Path]:
    """Gives a real file in a form that the other readers can open. Weir gets it as it came."""
    copies = tmp_path_factory.mktemp("unpacked")

    def unpack(name: str) -> Path:
        if not name.endswith(".gz"):
            return real / name
        copy = copies / name.removesuffix(".gz")
        if not copy.exists():
            copy.write_bytes(gzip.decompress((real / name).read_bytes()))
        return copy

    return unpack
