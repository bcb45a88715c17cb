"""A writer paused, killed or stopped beside its standby, and the same in a group of three."""

import signal
import threading
import time
from collections.abc import Callable

from .. import Violation
from ..feed import Feed
from ..questions import EVERYTHING
from ..run import Run
from ..server import Server, claim_port
from ..workload import Workload, line_protocol
from .crashes import kill_during_work
from .deploy import begin, journal_flags, store_flags, tuning

BLOWS: dict[str, Callable[[Server], None]] = {
    "paused": Server.pause,
    "killed": Server.kill,
    "stopped": lambda server: server.signal(signal.SIGTERM),
}


def cluster_flags(run: Run) -> list[str]:
    store = store_flags(run, run.setup.cassandra_port)
    return [*store, *journal_flags(run, run.setup.kafka_port), *tuning(run)]


def strike(run: Run, workload: Workload, role: str, how: str, victim: Server) -> None:
    """Strikes during the workload, and times the gap until the others acknowledge a write."""
    struck: list[float] = []
    what = f"{role} {how}"

    def now() -> None:
        struck.append(time.monotonic())
        BLOWS[how](victim)
        run.idle = {victim}
        run.fault(what)

    # A write that touches none of a silent peer's shards is acknowledged before it is missed.
    def is_replaced() -> bool:
        server = run.any_server()
        reply = server.call("GET", "/api/v1/status")
        if server is victim or not reply.ok:
            return False
        group = reply.json()["group"]
        return not group or run.servers.index(victim) not in group["members"]

    timer = threading.Timer(run.random.uniform(0.02, 0.3), now)
    timer.start()
    while timer.is_alive():
        workload.steps(1)
    run.until(
        f"a write was acknowledged with the {what}", lambda: is_replaced() and workload.resend()
    )
    run.findings.measures[f"take-over, {what} (s)"].append(time.monotonic() - struck[0])
    run.idle = set()


def wake(run: Run, workload: Workload, sleeper: Server) -> None:
    """It wakes to a query and a write, knowing nothing of what has been acknowledged since."""
    if not sleeper.alive:
        raise Violation(f"{sleeper.name} ended while it was paused: {sleeper.last_words()}")
    rows = workload.rows()
    change, body = workload.writing(rows), "\n".join(line_protocol(rows))
    asked = run.model.now()
    query = sleeper.send("GET", EVERYTHING.path)
    workload.announce(change, body)
    write = sleeper.send("POST", "/write?precision=s", body)
    run.note(f"waking {sleeper.name}")
    sleeper.resume()
    run.judge(EVERYTHING, sleeper, asked, query.reply(), [])
    reply = write.reply()
    run.note(f"{sleeper.name} answered the write with {reply}")
    workload.conclude(change, workload.outcome_of(reply))


def standby(how: str, run: Run) -> None:
    flags = cluster_flags(run)
    feed = Feed(run, run.setup.kafka_port)
    first = run.add_server(*flags)
    first.start()
    workload = begin(run, feed)
    second = run.add_server(*flags)
    second.start("/health")
    run.idle = {second}
    workload.steps(3)
    strike(run, workload, "writer", how, first)
    workload.steps(6)
    run.until("a write was acknowledged", workload.resend)
    if how == "paused":
        wake(run, workload, first)
    else:
        run.until(f"{first.name} had exited", lambda: not first.alive)
        first.start("/health")
    workload.steps(6)
    run.until(f"{first.name} stood by", lambda: first.call("GET", "/health").ok)
    workload.recover()
    # Whatever the old writer left in the journal or the store shows when it is replayed.
    run.idle = {first}
    workload.write()
    second.kill()
    second.start("/health")
    run.idle = set()
    workload.finish()


def whole_group(run: Run) -> list[int]:
    """Waits until all three serve as one group, and gives their numbers with the leader's first."""
    leaders: list[int] = []

    def is_whole() -> bool:
        replies = [server.call("GET", "/api/v1/status") for server in run.servers]
        groups = [reply.json()["group"] for reply in replies if reply.ok]
        leaders[:] = [group["leader"] for group in groups if group and len(group["members"]) == 3]
        return len(leaders) == 3

    run.until("the group had all three members", is_whole)
    return sorted(range(3), key=lambda number: number != leaders[0])


def group(role: str, how: str, run: Run) -> None:
    peers = ",".join(f"127.0.0.1:{claim_port()}" for _ in range(3))
    flags = [*cluster_flags(run), "--peers", peers]
    feed = Feed(run, run.setup.kafka_port)
    for number in range(3):
        run.add_server(*flags, "--process", str(number)).launch()
    whole_group(run)
    workload = begin(run, feed)
    victim = run.servers[whole_group(run)[0 if role == "leader" else run.random.choice([1, 2])]]
    strike(run, workload, role, how, victim)
    workload.steps(6)
    run.until("a write was acknowledged", workload.resend)
    if how == "paused":
        wake(run, workload, victim)
    else:
        run.until(f"{victim.name} had exited", lambda: not victim.alive)
        victim.launch()
    workload.steps(4)
    whole_group(run)
    workload.recover()
    workload.steps(4)
    workload.finish()


def kill_with_kafka_journal(run: Run) -> None:
    flags = cluster_flags(run)
    feed = Feed(run, run.setup.kafka_port)
    server = run.add_server(*flags)
    server.start()
    workload = begin(run, feed)
    workload.operations[workload.large_write] = 8
    for _ in range(3):
        kill_during_work(run, server, workload)
        server.start()
        workload.recover()
    workload.finish()
