"""Stalled clients, huge queries and each limit, under a memory cap."""

import csv
import gzip
import json
import socket
import threading
import time
from contextlib import suppress
from http.client import HTTPException

from .. import Violation
from ..model import Outcome
from ..questions import DATASET, EVERYTHING, SELECT, START, lines, table
from ..run import Run
from ..server import Reply, Request, Server
from ..workload import Workload, line_protocol
from .deploy import embedded

# The budgets below, with a dozen queries open, and a little for the rest.
CAP_MIB = 512
BUDGETS = ["--hot-memory", "32MiB", "--cache-memory", "16MiB", "--query-memory", "32MiB"]
QUICK_SECONDS = 20


def enforce_cap(run: Run, server: Server, cap_mib: int) -> None:
    """Kills Weir past the cap, as a container would. A cgroup needs rights that a user lacks."""
    peak = run.findings.measures[f"peak memory under a cap of {cap_mib} (MiB)"]
    peak.append(0)

    def enforce() -> None:
        peak[0] = max(peak[0], server.memory_mib())
        if peak[0] > cap_mib:
            server.kill()
            raise Violation(f"it took {peak[0]:.0f} MiB, and was killed at the cap of {cap_mib}")

    run.cleanup.enter_context(run.meanwhile(enforce, 0.01))


def capped(run: Run, *flags: str) -> tuple[Server, Workload]:
    server, workload = embedded(run, *BUDGETS, *flags)
    enforce_cap(run, server, CAP_MIB)
    return server, workload


def stall(server: Server, method: str, path: str, body: str | None = None) -> Request:
    request = server.send(method, path, body)
    request.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    return request


class Subscriber:
    """Keeps the readings that a subscription has told it of, once it begins to read."""

    def __init__(self, server: Server) -> None:
        self.response = stall(server, "GET", f"/api/v1/subscribe?{SELECT}").connection.getresponse()
        if self.response.status != 200:
            raise Violation(f"a subscription got {self.response.status} {self.response.read()!r}")
        self.readings: dict[tuple[str, int], float] = {}

    def listen(self) -> None:
        threading.Thread(target=self.read, daemon=True).start()

    def read(self) -> None:
        event = b""
        with suppress(OSError, HTTPException):
            for line in self.response:
                name, _, value = line.strip().partition(b": ")
                if name == b"event":
                    event = value
                elif name == b"data" and event == b"delete":
                    gone = set(table(json.loads(value)))
                    self.readings = {k: v for k, v in self.readings.items() if k not in gone}
                elif name == b"data" and event != b"error":
                    new = {(s, time): v for s, time, v in table(json.loads(value), "value")}
                    self.readings = new if event == b"snapshot" else self.readings | new

    def rows(self) -> list[str]:
        return lines((*key, value) for key, value in self.readings.items())


def stalled_clients(run: Run) -> None:
    server, workload = capped(run)
    workload.seal()
    subscribers = [Subscriber(server) for _ in range(6)]
    subscribers[0].listen()

    # A row for every second is more than the sockets hold, so the query stops half way.
    asked = run.model.now()
    path = f"/api/v1/series?{SELECT}&every=1s&agg=max&format=csv"
    download = stall(server, "GET", path).connection.getresponse()
    endless = "SELECT value, repeat('x', 200) FROM generate_series(1, 1000000000) value"
    stalled = [stall(server, "POST", "/api/v1/sql?format=csv", endless) for _ in range(4)]
    # Far more events than this subscriber's socket holds.
    server.call("POST", "/write", "flood v=0 0")
    stalled += [stall(server, "GET", "/api/v1/subscribe?dataset=flood") for _ in range(4)]

    rows = workload.rows()
    change, body = workload.writing(rows), "\n".join(line_protocol(rows)) + "\n"
    workload.announce(change, body)
    promised = {"Content-Length": str(2 * len(body))}
    stalled.append(Request(server, "POST", "/write?precision=s", body.encode(), promised))
    workload.conclude(change, Outcome.REFUSED)
    run.fault("stalled downloads, subscribers and an upload")

    for turn in range(2 if run.setup.short else 8):
        flood = "".join(f"flood v={n}.123456 {turn * 20_000 + n}\n" for n in range(20_000))
        workload.post("/write?precision=s", flood)
        workload.steps(2)
    if not (workload.write() and workload.reprocess() and workload.compact()):
        raise Violation("stalled clients held up a write, a reprocess or a compaction")

    served = csv.DictReader(download.read().decode().splitlines())
    answer = lines((row["s"], row["time"], float(row["max"])) for row in served if row["max"])
    run.note(f"the stalled download ended: {answer}", "answers checked")
    run.model.check("the stalled download", asked, EVERYTHING.expect, answer, until=asked)
    for subscriber in subscribers[1:]:
        subscriber.listen()
    run.until(
        "every subscriber had caught up",
        lambda: all(run.model.allows(EVERYTHING.expect, s.rows()) for s in subscribers),
    )
    for request in stalled:
        request.close()
    run.until(
        "the abandoned queries had ended",
        lambda: "\nweir_queries_running 0" in server.call("GET", "/metrics").text,
    )
    workload.finish()


def refusal(run: Run, limit: str, request: Request, status: int, *words: str) -> Reply:
    began, reply = time.monotonic(), request.reply()
    took = time.monotonic() - began
    run.fault(f"past the limit on {limit}", f"{reply}, in {took:.2f} s")
    run.raise_failures()
    if reply.status != status or not any(word in reply.text for word in words):
        raise Violation(f"past the limit on {limit}, wanted {status} with {words} but got {reply}")
    if took > QUICK_SECONDS:
        raise Violation(f"the refusal past the limit on {limit} took {took:.0f} s")
    return reply


def input_limits(run: Run) -> None:
    small = ["--max-series", "500", "--max-import", "1MiB", "--max-attachment", "1MiB"]
    server, workload = capped(run, *small, "--max-subscribers", "1")
    workload.resend()
    workload.post("/api/v1/apply", 'sources.deep = { dataset = "other" }')

    def past(limit: str, path: str, body: str, status: int, *words: str) -> None:
        refusal(run, limit, server.send("POST", path, body), status, *words)
        workload.steps(1)

    # If any of this line were stored, the model would find a reading that it does not know.
    line = f"{DATASET},s=a v=-1 {START}\n"
    mebibyte = line * (2**20 // len(line) + 1)
    bomb, zipped = gzip.compress(mebibyte.encode()) * 1024, {"Content-Encoding": "gzip"}
    request = Request(server, "POST", "/write?precision=s", bomb, zipped)
    refusal(run, "a write, once unpacked", request, 413, "--max-write")
    past("a write", "/write?precision=s", mebibyte * 65, 413, "--max-write")
    past("an import", f"/api/v1/import?dataset={DATASET}", mebibyte * 2, 413, "--max-import")
    request = server.send("PUT", f"/api/v1/datasets/{DATASET}/attachments/big", mebibyte * 2)
    refusal(run, "an attachment", request, 413, "--max-attachment")
    seated, request = Subscriber(server), server.send("GET", f"/api/v1/subscribe?{SELECT}")
    refusal(run, "subscribers", request, 503, "--max-subscribers")
    seated.response.close()
    for depth in (65, 200_000):
        nested = '{"a":' * depth + "1" + "}" * depth
        past("JSON depth", "/api/v1/sources/deep/messages", nested, 200, "--max-json-depth")
    for seconds in (-2_300_000_000, int(time.time()) + 400 * 86400):
        past("a reading's time", "/write?precision=s", f"other v=1 {seconds}", 400, "unit")
    many = "".join(f"other,s={n} v=1 {START}\n" for n in range(20_000))
    past("series", "/write?precision=s", many, 400, "--max-series")
    if "--max-series" not in server.call("GET", "/api/v1/rejects?dataset=other").text:
        raise Violation("the series past the limit are not among the rejects")
    if not workload.write():
        raise Violation("at the limit on series, one that exists was refused")
    server.kill()
    server.start()
    workload.finish()


def huge_queries(run: Run) -> None:
    server, workload = capped(run, "--query-timeout", "3s")
    numbers = "generate_series(1, 100000000000) value"
    year = f"/api/v1/series?{SELECT}&from=2025-06-01&to=2026-06-01&every=1s&agg=mean,p95"
    memory, points, timeout = "--query-memory", "--max-points", "--query-timeout"
    # A slow machine can run out of time before it runs out of anything else.
    statements = {
        "a query's time": (f"SELECT sum(value % 7) FROM {numbers}", [timeout]),
        "a sort's memory": (f"SELECT value FROM {numbers} ORDER BY -value", [memory, timeout]),
        "a grouping's memory": (f"SELECT count(DISTINCT value) FROM {numbers}", [memory, timeout]),
        "an answer's rows": (f"SELECT value FROM {numbers}", [points, memory, timeout]),
    }
    requests = {
        limit: (server.send("POST", "/api/v1/sql", statement), words)
        for limit, (statement, words) in statements.items()
    }
    requests["buckets"] = server.send("GET", year), [points]
    workload.write()
    for limit, (request, words) in requests.items():
        refusal(run, limit, request, 400, *words)
    workload.steps(3)
    workload.finish()
