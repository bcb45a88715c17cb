"""`kill -9` at each step of an operation, during recovery and at random, with power cuts."""

import threading
from collections.abc import Callable, Iterator
from itertools import count

from .. import HarnessError, Violation
from ..feed import Feed
from ..run import Run
from ..server import Server
from ..shim import Fault
from ..workload import Workload
from .deploy import embedded, tuning

OPERATIONS: dict[str, Callable[[Workload], object]] = {
    "write": Workload.write,
    "rule": Workload.change_rule,
    "seal": Workload.seal,
    "compaction": Workload.compact,
    "import": Workload.import_file,
    "delete": Workload.delete,
    "reprocess": Workload.reprocess,
}


def walk(run: Run, stride: int = 3) -> Iterator[int]:
    """The steps that this seed strikes. Any `stride` seeds in a row strike them all."""
    stride *= 3 if run.setup.short and stride > 1 else 1
    return count(1 + run.seed % stride, stride)


def prepare(workload: Workload, operation: str) -> None:
    """Gives the operation the same work each time, so that its steps are the same too."""
    workload.write()
    workload.seal()
    if operation == "compaction":
        workload.write()
        workload.seal()
    elif operation not in ("write", "rule"):
        workload.change_rule()
        workload.write()


def revive(run: Run, server: Server, workload: Workload) -> None:
    server.kill()
    if run.random.random() < 0.5 and (spoilt := server.shim.cut_power(run.random)):
        run.fault("unsynced bytes lost", spoilt)
    server.start()
    workload.recover()


def kill_in(operation: str, run: Run) -> None:
    server, workload = embedded(run)
    for step in walk(run, stride=1 if operation in ("write", "rule") else 3):
        prepare(workload, operation)
        server.shim.arm(Fault.KILL, step)
        OPERATIONS[operation](workload)
        if operation == "rule":
            # The change closes a generation, and the write meets the seal that follows.
            workload.write()
        server.kill()
        struck = run.cover(f"kill -9 in {operation}", server.shim.disarm())
        revive(run, server, workload)
        if not struck:
            break
    workload.finish()


def kill_in_recovery(run: Run) -> None:
    server, workload = embedded(run)
    for step in walk(run):
        workload.write()
        workload.change_rule()
        workload.write()
        # The first crash leaves a seal half done, for recovery to clear up.
        server.shim.arm(Fault.KILL, run.random.randint(1, 12))
        workload.seal()
        server.kill()
        server.shim.arm(Fault.KILL, step)
        started = server.try_start()
        if started:
            workload.seal()
        server.kill()
        struck = run.cover("kill -9 in recovery", server.shim.disarm())
        if not started and not struck:
            raise Violation(f"it did not start: {server.last_words()}")
        revive(run, server, workload)
        if not struck:
            break
    workload.finish()


def kill_in_shutdown(run: Run) -> None:
    server, workload = embedded(run)
    for step in walk(run):
        prepare(workload, "shutdown")
        server.shim.arm(Fault.KILL, step)
        server.stop()
        struck = run.cover("kill -9 in shutdown", server.shim.disarm())
        revive(run, server, workload)
        if not struck:
            break
    workload.finish()


def kill_during_work(run: Run, server: Server, workload: Workload) -> None:
    timer = threading.Timer(run.random.uniform(0.02, 0.4), server.kill)
    timer.start()
    while timer.is_alive():
        workload.steps(1)
    run.fault("kill -9", "at a random moment")


def kill_at_random(run: Run, feed: Feed | None = None) -> None:
    server, workload = embedded(run, *tuning(run), feed=feed)
    for _ in range(3):
        kill_during_work(run, server, workload)
        revive(run, server, workload)
    workload.finish()


def kill_with_kafka_source(run: Run) -> None:
    kill_at_random(run, Feed(run, run.setup.kafka_port))


def power_cut(run: Run) -> None:
    """Nothing is sealed, so that the journal alone stands between each write and its loss."""
    server, workload = run.add_server(), Workload(run)
    server.start()
    workload.begin()
    for _ in range(3):
        for _ in range(5):
            workload.write()
        server.kill()
        run.fault("power cut", server.shim.cut_power(run.random, garble=False))
        server.start()
        workload.recover()
    workload.finish()


def torn_tail(run: Run) -> None:
    server, workload = embedded(run)
    torn = False
    for _ in range(4):
        workload.steps(2)
        workload.seal()
        workload.write()
        # The journal's file is open by now, so an append is one write and then this sync.
        server.shim.arm(Fault.KILL, 2)
        run.random.choice([workload.write, workload.large_write, workload.change_rule])()
        server.kill()
        server.shim.disarm()
        if any(name.endswith(".journal") for name in server.shim.cut_power(run.random)):
            run.fault("torn journal tail")
            torn = True
        server.start()
        workload.recover()
    if not torn:
        raise HarnessError("no kill fell between a write to the journal and its sync")
    workload.finish()
