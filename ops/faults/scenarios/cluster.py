"""A writer that is paused or killed beside its standby, and the same in a group of three."""

import threading
import time
from collections.abc import Callable

from ..feed import Feed
from ..questions import EVERYTHING
from ..run import Run
from ..server import Server, claim_port
from ..workload import Workload, line_protocol
from .crashes import kill_during_work
from .deploy import begin, journal_flags, store_flags, tuning


def cluster_flags(run: Run) -> list[str]:
    store = store_flags(run, run.setup.cassandra_port)
    return [*store, *journal_flags(run, run.setup.kafka_port), *tuning(run)]


def strike(run: Run, workload: Workload, what: str, fault: Callable[[], None]) -> None:
    """Strikes during the workload, and times the gap until a write is acknowledged again."""
    struck: list[float] = []

    def now() -> None:
        fault()
        struck.append(time.monotonic())
        run.fault(what)

    timer = threading.Timer(run.random.uniform(0.02, 0.3), now)
    timer.start()
    while timer.is_alive():
        workload.steps(1)
    run.until(f"a write was acknowledged with the {what}", workload.resend)
    run.findings.measures[f"take-over, {what} (s)"].append(time.monotonic() - struck[0])


def wake(run: Run, workload: Workload, sleeper: Server) -> None:
    """It wakes to a query and a write, knowing nothing of what has been acknowledged since."""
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


def standby(paused: bool, run: Run) -> None:
    flags = cluster_flags(run)
    feed = Feed(run, run.setup.kafka_port)
    first = run.add_server(*flags)
    first.start()
    workload = begin(run, feed)
    second = run.add_server(*flags)
    second.start("/health")
    run.idle = {second}
    workload.steps(3)

    def fault() -> None:
        run.idle = set()
        first.pause() if paused else first.kill()

    strike(run, workload, "writer paused" if paused else "writer killed", fault)
    workload.steps(6)
    run.until("a write was acknowledged", workload.resend)
    if paused:
        wake(run, workload, first)
    else:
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


def group(leader: bool, paused: bool, run: Run) -> None:
    peers = ",".join(f"127.0.0.1:{claim_port()}" for _ in range(3))
    flags = [*cluster_flags(run), "--peers", peers]
    feed = Feed(run, run.setup.kafka_port)
    for number in range(3):
        run.add_server(*flags, "--process", str(number)).launch()
    whole_group(run)
    workload = begin(run, feed)
    victim = run.servers[whole_group(run)[0 if leader else run.random.choice([1, 2])]]
    what = f"{'leader' if leader else 'peer'} {'paused' if paused else 'killed'}"
    strike(run, workload, what, victim.pause if paused else victim.kill)
    workload.steps(6)
    run.until("a write was acknowledged", workload.resend)
    if paused:
        wake(run, workload, victim)
    else:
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
