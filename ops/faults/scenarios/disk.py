"""A disk that is full, or whose syncs fail, from each step of an operation on."""

from .. import Violation
from ..run import Run
from ..shim import FOR_EVER, Fault
from .crashes import OPERATIONS, prepare, revive, walk
from .deploy import embedded

NAMES = {Fault.FULL: "full disk", Fault.BAD_SYNC: "failed fsync"}
CAUSES = {Fault.FULL: "No space left", Fault.BAD_SYNC: "Input/output error"}


def failing_disk(fault: Fault, run: Run) -> None:
    server, workload = embedded(run)
    operation = list(OPERATIONS)[run.seed % len(OPERATIONS)]
    for step in walk(run, stride=2 if run.setup.short else 1):
        prepare(workload, operation)
        # The first write to a full disk is only cut short.
        server.shim.arm(fault, step, calls=run.random.randint(1, 2) + (fault is Fault.FULL))
        OPERATIONS[operation](workload)
        workload.ask()
        struck = run.cover(f"{NAMES[fault]} in {operation}", server.shim.disarm())
        if run.random.random() < 0.25:
            revive(run, server, workload)
        workload.recover()
        if not struck:
            break

    run.fault(NAMES[fault], "until further notice")
    workload.write()
    server.shim.arm(fault, 1, FOR_EVER)
    if workload.write() or workload.resend():
        raise Violation(f"a write was acknowledged despite the {NAMES[fault]}")
    workload.ask()
    server.kill()
    server.launch()
    run.until("its start said what is wrong", lambda: CAUSES[fault] in server.last_words())
    server.shim.disarm()
    # It may give up, or wait for the disk. If it waits, it must go on by itself.
    run.until("it exited or served", lambda: not server.alive or server.call("GET", "/ready").ok)
    if not server.alive:
        server.start()
    workload.finish()
