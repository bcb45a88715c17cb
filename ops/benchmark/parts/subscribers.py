"""The time from a write to the event that carries it, with 200 subscribers, and Weir's memory.

One loop writes and listens. It shares the cores with Weir, so it parses nothing until the end.
A write's clock starts when it is due, so waiting for a connection or for this loop is counted.
"""

import selectors
import socket
import tempfile
import time
from array import array
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

from .. import BenchmarkError, cache_folder, client, say, streams, wire
from ..engines import Launch
from ..engines.weir import SERIES, Weir
from ..server import Server, running
from ..subscriber import Subscriber
from ..workloads import live
from ..workloads.campus import FIELDS
from ..workloads.live import INTERVAL_MS, MINUTE_MS, SECOND_MS, Bodies, Schedule, Subscription
from . import Run, p99

MINUTES = 10
# Minutes 3 to 5, by when the hot index has filled and been sealed, and the last three.
EARLY, LATE = slice(2, 5), slice(-3, None)
WRITERS = 8
INTERVAL = INTERVAL_MS / SECOND_MS
# Time for the first snapshots before the first write, and for the last events after the last.
LEAD_SECONDS, DRAIN_SECONDS = 2, 5
PATIENCE_SECONDS = 120
MEMORY_EVERY_SECONDS = 0.1
# Slower than this, Weir did not take the load that the target names.
PACE_TOLERANCE = 0.95


class OftenSealed(Weir):
    """By default the hot index would grow for the whole run, and so hide a leak of memory."""

    def launch(self, data: Path, port: int, corrections: bool) -> Launch:
        launch = super().launch(data, port, corrections)
        return replace(launch, command=[*launch.command, "--seal-every", "1m"])


class Load(NamedTuple):
    schedule: Schedule
    # When the first write was due, on the clock of the arrivals.
    started: float
    seconds: float
    peaks_mib: list[float]


def run_subscribers(run: Run) -> None:
    weir, bodies = OftenSealed(), Bodies(run.campus)
    with (
        running(weir) as server,
        tempfile.TemporaryDirectory(prefix="streams-", dir=cache_folder()) as folder,
    ):
        since = int(time.time()) // 60 * 60
        # A subscription needs its dataset, and the tag that it groups by, to exist.
        earlier = bodies.every_device(since * SECOND_MS - MINUTE_MS)
        client.fetch(server.port, "/write?precision=ms", earlier)
        client.fetch(server.port, "/api/v1/apply", live.view(run.minutes))
        subscriptions = live.subscriptions(run.campus, since)

        with ExitStack() as stack:
            spool = stack.enter_context(closing(streams.Spool(Path(folder))))
            readers = [subscribe(stack, server, each.parameters) for each in subscriptions]
            # This one asks for every reading, and never takes a byte.
            subscribe(stack, server, live.everything(since))
            load = write_and_listen(server, bodies, readers, spool, run.minutes)

        readings = load.schedule.first_row(load.schedule.writes) * len(FIELDS)
        stored = sum(total.readings for total in weir.totals_of(server.port, "campus").values())
        if (stored := stored - run.campus.devices * len(FIELDS)) != readings:
            raise BenchmarkError(f"it holds {stored:,} of the {readings:,} readings written")
        say(f"checking the events of {len(subscriptions)} subscribers")
        delays = {each.kind: array("d") for each in subscriptions}
        for each, path in zip(subscriptions, spool.split(len(subscriptions)), strict=True):
            delays[each.kind].extend(checked_delays_ms(server, load, each, path))
    record(run, load, readings, delays)


def subscribe(stack: ExitStack, server: Server, parameters: client.Parameters) -> socket.socket:
    connection = stack.enter_context(wire.connect(server.port))
    connection.sendall(wire.get("/api/v1/subscribe", parameters))
    head = connection.recv(1000, socket.MSG_PEEK)
    if not head.startswith(b"HTTP/1.1 200"):
        raise BenchmarkError(f"the subscription {parameters} gave {head!r}")
    return connection


def write_and_listen(
    server: Server, bodies: Bodies, readers: list[socket.socket], spool: streams.Spool, minutes: int
) -> Load:
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        idle = [stack.enter_context(wire.connect(server.port)) for _ in range(WRITERS)]
        sockets, replies = [*readers, *idle], dict.fromkeys(idle, b"")
        for number, connection in enumerate(sockets):
            # A socket with a timeout polls before each call, which would double the system calls.
            connection.settimeout(None if number < len(readers) else PATIENCE_SECONDS)
            selector.register(connection, selectors.EVENT_READ, number)

        buffer, peaks = memoryview(bytearray(1 << 20)), [0.0] * minutes
        start_ms = (int(time.time()) + 1 + LEAD_SECONDS) * SECOND_MS
        schedule = Schedule(start_ms, minutes * MINUTE_MS // INTERVAL_MS, bodies.devices)
        started = time.monotonic() + start_ms / SECOND_MS - time.time()
        sent, answered, last_answer, sampled = 0, 0, started, started

        while True:
            now = time.monotonic()
            if answered == schedule.writes and now > last_answer + DRAIN_SECONDS:
                return Load(schedule, started, last_answer - started, peaks)
            if now > last_answer + PATIENCE_SECONDS:
                raise BenchmarkError(f"no write was answered for {PATIENCE_SECONDS} s")
            if now > sampled + MEMORY_EVERY_SECONDS:
                sampled, minute = now, min(minutes - 1, int(now - started) // 60)
                peaks[minute] = max(peaks[minute], server.memory_mib())

            wait = INTERVAL
            if idle and sent < schedule.writes:
                wait = started + sent * INTERVAL - now
                if wait <= 0:
                    # In turn, so that no connection is idle long enough to be closed.
                    idle.pop(0).sendall(bodies.request(sent, start_ms + sent * INTERVAL_MS))
                    sent += 1

            for key, _ in selector.select(wait):
                number, connection = key.data, sockets[key.data]
                if not (count := connection.recv_into(buffer)):
                    raise BenchmarkError(f"it closed connection {number} of {len(sockets)}")
                if number < len(readers):
                    spool.add(number, time.monotonic(), buffer[:count])
                    continue
                reply = replies[connection] = replies[connection] + buffer[:count]
                if b"\r\n\r\n" in reply:
                    if not reply.startswith(b"HTTP/1.1 204"):
                        raise BenchmarkError(f"POST /write gave {reply[:1000]!r}")
                    replies[connection] = b""
                    idle.append(connection)
                    answered, last_answer = answered + 1, time.monotonic()


def checked_delays_ms(
    server: Server, load: Load, subscription: Subscription, path: Path
) -> list[float]:
    subscriber = Subscriber(subscription, load.schedule)
    try:
        for event in streams.events(path):
            subscriber.take(event)
        subscriber.check(client.get_json(server.port, SERIES, subscription.parameters))
    except (BenchmarkError, KeyError, ValueError) as error:
        raise BenchmarkError(f"the subscriber to {subscription.parameters}: {error!r}") from error
    return [
        (arrival - load.started) * SECOND_MS - write * INTERVAL_MS
        for write, arrival in subscriber.arrivals.items()
    ]


def record(run: Run, load: Load, readings: int, delays: dict[str, "array[float]"]) -> None:
    def figure(measure: str, value: float) -> None:
        run.record(f"subscribers.{measure}", Weir.name, value)

    if run.minutes * 60 < PACE_TOLERANCE * load.seconds:
        run.note(f"For `subscribers`, {run.minutes * 60} s of writes took {load.seconds:.0f} s.")
    figure("readings_per_second", readings / load.seconds)
    pooled = [delay for each in delays.values() for delay in each]
    figure("median_ms", median(pooled))
    figure("p99_ms", p99(pooled))
    figure("max_ms", max(pooled))
    for kind, each in delays.items():
        figure(f"{kind}.p99_ms", p99(each.tolist()))
    for minute, peak in enumerate(load.peaks_mib, 1):
        figure(f"minute_{minute}.peak_memory_mib", peak)
    if run.minutes < MINUTES:
        run.note(f"Memory under subscribers is judged only with --minutes {MINUTES} or more.")
        return
    figure("early.peak_memory_mib", max(load.peaks_mib[EARLY]))
    figure("late.peak_memory_mib", max(load.peaks_mib[LATE]))
