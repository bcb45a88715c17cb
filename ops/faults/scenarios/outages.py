"""The broker or Cassandra paused, then stopped and restarted, under a running Weir."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from ..feed import Feed
from ..run import Run
from ..services import private
from .deploy import begin, journal_flags, store_flags, tuning


def outage(name: str, run: Run) -> None:
    service = run.cleanup.enter_context(private(name, run.folder))
    kafka = service.port if name == "kafka" else run.setup.kafka_port
    cassandra = service.port if name == "cassandra" else run.setup.cassandra_port
    flags = [*store_flags(run, cassandra), *journal_flags(run, kafka), *tuning(run)]
    feed = Feed(run, kafka)
    server = run.add_server(*flags)
    server.start()
    workload = begin(run, feed)

    def pause() -> None:
        run.fault(f"{name} paused")
        service.signal("STOP")
        # The length of the fault, which outlasts the lease.
        time.sleep(2 * run.setup.lease_seconds)
        service.signal("CONT")

    def restart() -> None:
        signal = "KILL" if run.seed % 2 else "TERM"
        run.fault(f"{name} stopped by SIG{signal} and restarted")
        service.stop(signal)
        service.start()

    for fault in (pause, restart):
        with feed.producing if name == "kafka" else nullcontext(), ThreadPoolExecutor() as pool:
            under_way = pool.submit(fault)
            while not under_way.done():
                workload.steps(1)
                time.sleep(0.05)
            under_way.result()
        back = time.monotonic()
        workload.recover()
        run.findings.measures[f"recovery once {name} is back (s)"].append(time.monotonic() - back)
        workload.steps(8)
    workload.recover()
    server.kill()
    server.start()
    workload.finish()
