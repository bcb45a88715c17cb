"""Exits 0 if the Cassandra on a loopback port runs a query, after TLS and a login if asked.

An open port proves too little: the default role is created some time after the port opens.
"""

import argparse
import socket
import ssl
import struct
import sys
from enum import IntEnum

# Version, flags, stream, opcode and body length, in version 4 of the native protocol.
HEADER = struct.Struct(">BBhBI")
CONSISTENCY_ONE = 1


class Opcode(IntEnum):
    STARTUP = 0x01
    READY = 0x02
    AUTHENTICATE = 0x03
    QUERY = 0x07
    RESULT = 0x08
    AUTH_RESPONSE = 0x0F
    AUTH_SUCCESS = 0x10


def short_string(text: bytes) -> bytes:
    return struct.pack(">H", len(text)) + text


def long_string(text: bytes) -> bytes:
    return struct.pack(">I", len(text)) + text


def exchange(connection: socket.socket, request: Opcode, body: bytes, expected: Opcode) -> None:
    connection.sendall(HEADER.pack(4, 0, 0, request, len(body)) + body)
    with connection.makefile("rb") as replies:
        *_, opcode, length = HEADER.unpack(replies.read(HEADER.size))
        reply = replies.read(length)
    if opcode != expected:
        raise ConnectionError(f"{request.name} was answered with opcode {opcode}: {reply!r}")


def probe(port: int, ca: str | None, login: list[str] | None) -> None:
    connection = socket.create_connection(("127.0.0.1", port), timeout=10)
    if ca:
        context = ssl.create_default_context(cafile=ca)
        connection = context.wrap_socket(connection, server_hostname="127.0.0.1")
    with connection:
        options = struct.pack(">H", 1) + short_string(b"CQL_VERSION") + short_string(b"3.0.0")
        greeting = Opcode.AUTHENTICATE if login else Opcode.READY
        exchange(connection, Opcode.STARTUP, options, greeting)
        if login:
            token = long_string("\0".join(["", *login]).encode())
            exchange(connection, Opcode.AUTH_RESPONSE, token, Opcode.AUTH_SUCCESS)
        query = long_string(b"SELECT release_version FROM system.local")
        no_flags = struct.pack(">HB", CONSISTENCY_ONE, 0)
        exchange(connection, Opcode.QUERY, query + no_flags, Opcode.RESULT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("--ca", help="use TLS and trust this authority")
    parser.add_argument("--login", nargs=2, metavar=("USER", "PASSWORD"))
    arguments = parser.parse_args()
    try:
        probe(arguments.port, arguments.ca, arguments.login)
    except (OSError, struct.error) as error:
        sys.exit(f"127.0.0.1:{arguments.port}: {error}")


if __name__ == "__main__":
    main()
