"""A store that has gone back, a start without the journal, and a restored backup."""

import subprocess

from .. import Violation
from ..feed import Feed
from ..run import Run
from ..server import Server, own_environment
from ..services import Service, private
from ..workload import Workload
from .deploy import begin, embedded, journal_flags, store_flags, tuning

ABANDON = "--abandon-journal"
# Weir keeps the journal for a minute after a seal.
RELEASE_SECONDS = 180


def on_own_cassandra(run: Run, *flags: str) -> tuple[Service, Server, Workload]:
    cassandra = run.cleanup.enter_context(private("cassandra", run.folder))
    server, workload = embedded(run, *store_flags(run, cassandra.port), *flags)
    return cassandra, server, workload


def write_and_seal(run: Run, workload: Workload) -> None:
    """A reject is listed twice if its write is replayed twice."""
    workload.write_lines(workload.rows(), ruled=True, bad=[f"nonsense{next(workload.values)}"])
    run.until("a write was acknowledged", workload.resend)
    run.until("a seal succeeded", workload.seal)


def put_back(cassandra: Service) -> None:
    cassandra.stop("KILL")
    cassandra.restore_copy()
    cassandra.start()


def must_refuse(run: Run, server: Server, *words: str) -> None:
    if server.try_start():
        raise Violation(f"{server.name} started, where it should have said {words}")
    if not all(word in server.last_words() for word in words):
        raise Violation(f"{server.name} ended without saying {words}: {server.last_words()}")
    run.note(f"{server.name} refused: {server.last_words()}", "starts that were rightly refused")


def store_goes_back(run: Run) -> None:
    """Cassandra forgets the last seals, as it does in a power cut before its periodic sync."""
    is_running, on_kafka = run.seed % 2 == 0, run.seed // 2 % 2 == 0
    journal = journal_flags(run, run.setup.kafka_port) if on_kafka else []
    cassandra, server, workload = on_own_cassandra(run, *journal, *tuning(run))
    cassandra.take_copy()
    # No job comes after the copy: this Cassandra syncs at once, so no power cut would lose one.
    write_and_seal(run, workload)
    workload.change_rule()
    write_and_seal(run, workload)
    workload.compact()
    workload.write()

    run.fault("Cassandra restored from before the last seals", f"Weir running: {is_running}")
    if not is_running:
        server.kill()
    put_back(cassandra)
    if not is_running:
        server.start()
    run.until("it saw the loss", lambda: b"the store has gone back" in server.log.read_bytes())
    workload.recover()
    workload.steps(6)
    write_and_seal(run, workload)
    server.kill()
    server.start()
    workload.finish()


def store_goes_back_too_far(run: Run) -> None:
    """The journal no longer has what was lost, so Weir must refuse to go on without it."""
    cassandra, server, workload = on_own_cassandra(run)
    write_and_seal(run, workload)
    cassandra.take_copy()
    copied = run.model.worlds
    run.until("a write was acknowledged", workload.resend)
    holding_it = list(server.data.glob("journal/*.journal"))
    run.until("a seal succeeded", workload.seal)
    write_and_seal(run, workload)
    run.until(
        "the journal was released",
        lambda: not any(path.exists() for path in holding_it),
        RELEASE_SECONDS,
    )

    run.fault("Cassandra restored from before what the journal holds")
    server.kill()
    put_back(cassandra)
    for _ in range(2):
        must_refuse(run, server, "does not reach", ABANDON)
    run.model.go_back(copied)
    server.flags.append(ABANDON)
    server.start()
    server.flags.remove(ABANDON)
    workload.recover()
    workload.steps(6)
    server.kill()
    server.start()
    workload.finish()


def start_without_journal(run: Run) -> None:
    """Another `--data` on the same `--store` takes it only once nothing would be lost."""
    store = store_flags(run, run.setup.cassandra_port)
    flags = [*store, "--lease", f"{run.setup.lease_seconds}s"]
    first, workload = embedded(run, *flags)
    second = run.add_server(*flags)
    run.idle = {second}
    run.fault("a second server on a store in use")
    must_refuse(run, second, "another Weir is using this --store")
    workload.steps(3)

    run.until("a write was acknowledged", workload.resend)
    first.kill()
    run.fault("a start without the journal")
    must_refuse(run, second, str(first.data), ABANDON)
    first.start()
    workload.recover()

    first.stop()
    run.servers.remove(first)
    run.idle = set()
    second.start()
    workload.steps(3)
    workload.finish()


def restored_backup(run: Run) -> None:
    """The copy has all that was acknowledged, and leaves Kafka alone until it is resumed."""
    feed = Feed(run, run.setup.kafka_port)
    original = run.add_server(*tuning(run))
    original.start()
    workload = begin(run, feed)
    feed.produce()
    run.until("every Kafka record was served", feed.check)
    if not (reply := original.call("GET", "/api/v1/backup")).ok:
        raise Violation(f"a backup got {reply}")
    original.kill()
    run.fault("a server lost, and restored from its backup")

    copy = run.add_server()
    run.servers.remove(original)
    restore(copy, reply.body)
    served = list(feed.served)
    for _ in range(2):
        copy.kill()
        copy.start()
        feed.produce()
        workload.recover()
        workload.steps(4)
        feed.check()
        if not copy.call("GET", "/api/v1/status").json()["paused"] or feed.served != served:
            raise Violation("a restored copy did not wait for `weir resume`")
    if not workload.post("/api/v1/resume").ok:
        raise Violation("`weir resume` failed")
    workload.finish()


def restore(server: Server, backup: bytes) -> None:
    path = server.data.with_suffix(".tar")
    path.write_bytes(backup)
    command = [str(server.binary), "restore", str(path), "--data", str(server.data)]
    done = subprocess.run(command, env=own_environment(), capture_output=True, check=False)
    if done.returncode != 0:
        raise Violation(f"the restore failed: {done.stderr!r}")
