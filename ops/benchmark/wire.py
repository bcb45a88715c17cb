"""The lightest HTTP client that will do, for timing answers that take a fraction of a millisecond.

Requests are built before the clock starts, and bodies are put together after it stops.
"""

import socket
import time
from typing import NamedTuple, Self
from urllib.parse import urlencode

from . import BenchmarkError
from .client import TIMEOUT_SECONDS, Parameters

# QuestDB writes the size with two digits.
LAST_CHUNK = (b"\r\n0\r\n\r\n", b"\r\n00\r\n\r\n")


class Reply(NamedTuple):
    seconds: float
    bodies: list[bytes]


def get(path: str, parameters: Parameters) -> bytes:
    target = f"{path}?{urlencode(parameters, doseq=True)}"
    return f"GET {target} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode()


def post(path: str, text: str) -> bytes:
    body = text.encode()
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def connect(port: int) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", port), TIMEOUT_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


class Connection:
    def __init__(self, port: int) -> None:
        self.socket = connect(port)
        self.buffer = memoryview(bytearray(1 << 20))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def ask(self, requests: list[bytes]) -> Reply:
        """Sends them one after another, and times each from its first byte to the reply's last."""
        seconds, bodies = 0.0, []
        for request in requests:
            started = time.perf_counter()
            self.socket.sendall(request)
            head, body = self.receive()
            seconds += time.perf_counter() - started
            if not head.startswith(b"http/1.1 200"):
                raise BenchmarkError(f"{request[:500]!r} gave {head[9:12]!r}: {body[:500]!r}")
            bodies.append(bytes(body) if b"content-length:" in head else join_chunks(body))
        return Reply(seconds, bodies)

    def receive(self) -> tuple[bytes, bytearray]:
        received = bytearray()
        while (end := received.find(b"\r\n\r\n")) == -1:
            received += self.more()
        head = bytes(received[:end]).lower()
        if length := head.partition(b"content-length:")[2]:
            size = end + 4 + int(length.split()[0])
            while len(received) < size:
                received += self.more()
        else:
            # JSON holds no carriage return, so these bytes cannot come from within a chunk.
            while not received.endswith(LAST_CHUNK):
                received += self.more()
        del received[: end + 4]
        return head, received

    def more(self) -> memoryview:
        if not (count := self.socket.recv_into(self.buffer)):
            raise BenchmarkError("the server closed the connection")
        return self.buffer[:count]


def join_chunks(body: bytearray) -> bytes:
    chunks: list[bytearray] = []
    at = 0
    while True:
        start = body.index(b"\r\n", at) + 2
        if not (size := int(body[at:start], 16)):
            return b"".join(chunks)
        chunks.append(body[start : start + size])
        at = start + size + 2
