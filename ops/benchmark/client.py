"""HTTP on loopback. Bodies go by sendfile, so that the cores are left to the server."""

import json
import time
from collections import deque
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any, BinaryIO
from urllib.parse import urlencode

from . import BenchmarkError
from .workloads import Request, Workload

CONNECTIONS = 2
TIMEOUT_SECONDS = 120
FAILURES = (OSError, HTTPException)


def connect(port: int) -> closing[HTTPConnection]:
    return closing(HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS))


def get(port: int, target: str) -> tuple[int, bytes]:
    with connect(port) as connection:
        connection.request("GET", target)
        response = connection.getresponse()
        return response.status, response.read()


def answers(port: int, path: str) -> bool:
    try:
        return get(port, path)[0] in (HTTPStatus.OK, HTTPStatus.NO_CONTENT)
    except FAILURES:
        return False


def get_json(port: int, path: str, query: dict[str, str], missing: object = None) -> Any:
    """Gives `missing`, if there is one, in place of a 404."""
    status, body = get(port, f"{path}?{urlencode(query)}")
    if status == HTTPStatus.NOT_FOUND and missing is not None:
        return missing
    if status != HTTPStatus.OK:
        raise BenchmarkError(f"GET {path} {query} gave {status}: {body[:500]!r}")
    return json.loads(body)


def load(port: int, workload: Workload) -> int:
    """Returns, once every request is acknowledged, the number of times that one was resent."""
    pending = deque(workload.requests)

    def drain() -> int:
        resent = 0
        with connect(port) as connection, workload.path.open("rb") as lines:
            while True:
                try:
                    request = pending.popleft()
                except IndexError:
                    return resent
                resent += deliver(connection, lines, request)

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        try:
            senders = [pool.submit(drain) for _ in range(CONNECTIONS)]
            wait(senders, return_when=FIRST_EXCEPTION)
        finally:
            # After a failure or an interrupt, the senders stop at their next request.
            pending.clear()
        return sum(sender.result() for sender in senders)


def deliver(connection: HTTPConnection, lines: BinaryIO, request: Request) -> int:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    resent = 0
    while True:
        response = post(connection, lines, request)
        body = response.read()
        if response.status == HTTPStatus.NO_CONTENT:
            return resent
        if response.status != HTTPStatus.SERVICE_UNAVAILABLE or time.monotonic() > deadline:
            raise BenchmarkError(f"POST /write gave {response.status}: {body[:500]!r}")
        # The server may not have read the body, which would then pass for the next request.
        connection.close()
        time.sleep(float(response.getheader("Retry-After", "1")))
        resent += 1


def post(connection: HTTPConnection, lines: BinaryIO, request: Request) -> HTTPResponse:
    connection.putrequest("POST", "/write")
    connection.putheader("Content-Length", str(request.length))
    connection.endheaders()
    # A server that refuses early hangs up during the body, but its answer can still be read.
    with suppress(BrokenPipeError, ConnectionResetError):
        connection.sock.sendfile(lines, request.offset, request.length)
    return connection.getresponse()
