"""Kafka and Cassandra: servers that a run may stop, and topics and keyspaces that it cleans up."""

import os
import socket
import struct
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import PATIENCE_SECONDS, HarnessError
from .server import claim_port

SHARED_PORTS = {"kafka": 19092, "cassandra": 19042}
CREATE_TOPICS, DELETE_TOPICS = 19, 20
# Version, flags, stream, opcode and body length, in version 4 of Cassandra's protocol.
CQL_HEADER = struct.Struct(">BBhBI")
CQL_ERROR, CQL_STARTUP, CQL_QUERY, CQL_PREPARE, CQL_EXECUTE = 0, 1, 7, 9, 10


def tool(*arguments: object) -> str:
    command = [str(part) for part in (Path(__file__).with_name("tools.sh"), *arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise HarnessError(f"`{' '.join(command)}` failed; the cause is above")
    return done.stdout.strip()


class Service:
    """A server that was started here. Those of `ops/services` are never signalled."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder, self.port = name, folder / name, claim_port()

    def start(self) -> None:
        tool("start", self.name, self.folder, self.port)

    def signal(self, name: str) -> None:
        tool("signal", name, self.folder)

    def stop(self, signal: str) -> None:
        self.signal(signal)
        tool("stop", self.folder)


@contextmanager
def private(name: str, folder: Path) -> Iterator[Service]:
    service = Service(name, folder)
    try:
        service.start()
        yield service
    finally:
        service.stop("KILL")


@contextmanager
def shared(name: str, folder: Path) -> Iterator[int]:
    """The port of the server of `ops/services` if that is up, or else of one started for now."""
    status = [f"{os.environ['WEIR_ROOT']}/ops/services", "status", name]
    if subprocess.run(status, capture_output=True, check=False).returncode == 0:
        yield SHARED_PORTS[name]
    else:
        with private(name, folder) as service:
            yield service.port


def short_string(text: str) -> bytes:
    return struct.pack(">H", len(text)) + text.encode()


def receive(connection: socket.socket, length: int) -> bytes:
    received = b""
    while len(received) < length:
        if not (more := connection.recv(length - len(received))):
            raise ConnectionError("the connection was closed")
        received += more
    return received


def ask_kafka(port: int, key: int, name: str, details: bytes) -> bytes:
    """Version 2 of a request about one topic. kcat can neither create nor delete one."""
    header = struct.pack(">hhi", key, 2, 0) + short_string("chaos")
    request = header + struct.pack(">i", 1) + short_string(name) + details
    with socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        reply = receive(connection, int.from_bytes(receive(connection, 4)))
    return reply.partition(name.encode())[2]


@contextmanager
def topic(port: int, partitions: int | None = None) -> Iterator[str]:
    """A new topic's name. Without `partitions`, making it is left to Weir."""
    name, timeout = f"chaos-{uuid.uuid4().hex}", struct.pack(">i", 30_000)
    if partitions:
        details = struct.pack(">ihii", partitions, 1, 0, 0) + timeout + b"\0"
        if (error := ask_kafka(port, CREATE_TOPICS, name, details))[:2] != b"\0\0":
            raise HarnessError(f"Kafka would not create a topic: {error!r}")
    try:
        yield name
    finally:
        # A run that failed may have left its own broker down.
        with suppress(OSError):
            ask_kafka(port, DELETE_TOPICS, name, timeout)


def read_frame(connection: socket.socket) -> tuple[int, int, bytes]:
    """The stream and opcode of a CQL frame, and all of its bytes."""
    header = receive(connection, CQL_HEADER.size)
    _, _, stream, opcode, length = CQL_HEADER.unpack(header)
    return stream, opcode, header + receive(connection, length)


def run_cql(port: int, statement: str) -> None:
    options = struct.pack(">H", 1) + short_string("CQL_VERSION") + short_string("3.0.0")
    query = struct.pack(">I", len(statement)) + statement.encode() + struct.pack(">HB", 1, 0)
    with socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS) as connection:
        for opcode, body in ((CQL_STARTUP, options), (CQL_QUERY, query)):
            connection.sendall(CQL_HEADER.pack(4, 0, 0, opcode, len(body)) + body)
            _, answered, reply = read_frame(connection)
            if answered == CQL_ERROR:
                raise HarnessError(f"Cassandra refused {statement}: {reply!r}")


@contextmanager
def keyspace(port: int) -> Iterator[str]:
    name = f"chaos_{uuid.uuid4().hex}"
    try:
        yield name
    finally:
        with suppress(OSError):
            run_cql(port, f"DROP KEYSPACE IF EXISTS {name}")
