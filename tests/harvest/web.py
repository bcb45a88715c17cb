"""A web server on loopback whose replies a test scripts, and which remembers what it was asked."""

import base64
import json
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from harness import HOST, PASSWORD, TLS, until

BASIC = "Basic " + base64.b64encode(f"weir:{PASSWORD}".encode()).decode()


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    pairs: list[tuple[str, str]]
    headers: Message
    body: str
    at: float

    @property
    def query(self) -> dict[str, str]:
        return dict(self.pairs)


@dataclass(frozen=True)
class Reply:
    """A body that is not bytes is sent as JSON. With `stall`, only its first half is ever sent."""

    body: Any = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    stall: bool = False


# Leaves the client waiting, which stops a source at a known place.
SILENCE = Reply(status=0)


class Site:
    def __init__(self, *, tls: bool = False) -> None:
        self.answer: Callable[[Request], Reply] = lambda _: Reply(status=404)
        self.requests: list[Request] = []
        self.tls, self.port = tls, 0
        self.start()
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.port}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        self.listener = Listener(self)
        self.port = self.listener.server_port
        threading.Thread(target=self.listener.serve_forever, args=[0.02], daemon=True).start()

    def kill(self) -> None:
        """Breaks every connection and closes the port, as the death of a process would."""
        self.listener.shutdown()
        self.listener.server_close()
        for connection in self.listener.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def script(self, *replies: Reply) -> None:
        """Gives these in turn, and then silence."""
        remaining = iter(replies)
        self.answer = lambda _: next(remaining, SILENCE)

    def asked(self, count: int) -> list[Request]:
        return until(lambda: self.requests[:count], lambda found: len(found) == count)


class Listener(ThreadingHTTPServer):
    def __init__(self, site: Site) -> None:
        super().__init__((HOST, site.port), Handler)
        self.site = site
        self.connections: list[socket.socket] = []
        if site.tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(TLS / "server.pem", TLS / "server.key")
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        self.connections.append(request)
        return True


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Listener

    def do_GET(self) -> None:
        target = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        pairs = parse_qsl(target.query, keep_blank_values=True)
        request = Request(self.command, target.path, pairs, self.headers, sent, time.time())
        # Chosen first, so that a test which sees the request can safely change the script.
        reply = self.server.site.answer(request)
        self.server.site.requests.append(request)
        if reply is SILENCE:
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if reply.stall else body)

    do_POST = do_GET

    def handle(self) -> None:
        with suppress(OSError):
            super().handle()
