"""Runs the real binary on ports of its own choosing, and reaches it as a user would."""

import os
import re
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

HOST = "127.0.0.1"
PATIENCE_SECONDS = 300


def setting(name: str) -> str:
    if not os.environ.get(name):
        raise RuntimeError(f"{name} is not set; run tests/clients/run")
    return os.environ[name]


def binary() -> Path:
    return Path(setting("WEIR_BINARY")).resolve()


def environment(**extra: str) -> dict[str, str]:
    """Leaves out the caller's settings, which could point a test at a real store or server."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith(("WEIR_", "PG"))}
    return kept | {"no_proxy": HOST} | extra


@dataclass(frozen=True)
class Weir:
    url: str
    pg_port: int
    token: str

    def http(self, path: str, body: str | None = None) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        request = urllib.request.Request(self.url + path, body.encode() if body else None, headers)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(request, timeout=PATIENCE_SECONDS) as reply:
            return reply.read()

    def command(self, *arguments: str | Path) -> None:
        token = {"WEIR_TOKEN": self.token} if self.token else {}
        done = subprocess.run(
            [binary(), *arguments],
            env=environment(WEIR_URL=self.url, **token),
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == 0, done.stderr

    def connect(self, **options: Any) -> psycopg.Connection:
        defaults = {"user": "analyst", "password": self.token, "autocommit": True}
        return psycopg.connect(host=HOST, port=self.pg_port, dbname="weir", **defaults | options)

    def psql(self, *arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
        """Prints bare rows, with `|` between the cells."""
        address = f"postgresql://analyst@{HOST}:{self.pg_port}/weir"
        return subprocess.run(
            ["psql", "--no-psqlrc", "--no-password", "-Atq", address, *arguments],
            env=environment(LC_ALL="C.UTF-8", **variables),
            capture_output=True,
            encoding="utf-8",
        )


def await_line(process: subprocess.Popen[bytes], log: Path, pattern: str) -> re.Match[str]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := re.search(pattern, log.read_text(errors="replace"))):
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"Weir never printed {pattern!r}:\n{log.read_text()}")
        time.sleep(0.05)
    return found


@contextmanager
def running(folder: Path, *, demo: bool = False, token: str = "") -> Iterator[Weir]:
    """Starts `weir serve`, or `weir demo` with its history loaded, and stops it afterwards."""
    log = folder / "weir.log"
    command = ["demo"] if demo else ["serve", "--data", str(folder / "data")]
    variables = {"WEIR_ADMIN_TOKEN": token} if token else {}
    with log.open("wb") as output:
        process = subprocess.Popen(
            [binary(), *command, "--listen", f"{HOST}:0", "--pg-listen", f"{HOST}:0"],
            env=environment(TMPDIR=str(folder), **variables),
            stdout=output,
            stderr=output,
        )
    try:
        # The character after a port shows that all of its digits have been written.
        url = await_line(process, log, r"listening on (http://[\d.]+:\d+)\D")[1]
        pg_port = await_line(process, log, r"PostgreSQL wire on [\d.]+:(\d+)\D")[1]
        if demo:
            await_line(process, log, "A simulated campus is running")
        yield Weir(url, int(pg_port), token)
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()
