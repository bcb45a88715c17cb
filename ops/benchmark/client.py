"""HTTP on loopback, for requests that are not timed one by one."""

import json
from collections.abc import Mapping, Sequence
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlencode

from . import BenchmarkError

TIMEOUT_SECONDS = 900
FAILURES = (OSError, HTTPException)
SUCCESSES = (HTTPStatus.OK, HTTPStatus.NO_CONTENT)

Parameters = Mapping[str, str | int | Sequence[str]]


def connect(port: int) -> closing[HTTPConnection]:
    return closing(HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS))


def exchange(port: int, target: str, body: bytes | None = None) -> tuple[int, bytes]:
    """A POST if there is a body, and otherwise a GET."""
    with connect(port) as connection:
        connection.request("GET" if body is None else "POST", target, body)
        response = connection.getresponse()
        return response.status, response.read()


def fetch(port: int, target: str, body: bytes | None = None) -> bytes:
    status, reply = exchange(port, target, body)
    if status not in SUCCESSES:
        raise BenchmarkError(f"{target} gave {status}: {reply[:500]!r}")
    return reply


def answers(port: int, path: str) -> bool:
    try:
        return exchange(port, path)[0] in SUCCESSES
    except FAILURES:
        return False


def get_json(port: int, path: str, parameters: Parameters) -> Any:
    return json.loads(fetch(port, f"{path}?{urlencode(parameters, doseq=True)}"))
