"""The ways that a scenario can run Weir."""

from ..feed import Feed
from ..run import Run
from ..server import Server
from ..services import keyspace, topic
from ..workload import Workload


def tuning(run: Run) -> list[str]:
    """Seals that come by themselves fall at moments that the workload would not choose."""
    workers, seal_every = run.random.choice("123"), run.random.choice(["10m", "1s"])
    return ["--workers", workers, "--seal-every", seal_every]


def embedded(run: Run, *flags: str, feed: Feed | None = None) -> tuple[Server, Workload]:
    server = run.add_server(*flags)
    server.start()
    return server, begin(run, feed)


def begin(run: Run, feed: Feed | None = None) -> Workload:
    workload = Workload(run, feed)
    workload.begin()
    workload.steps(run.random.randint(3, 10))
    return workload


def store_flags(run: Run, port: int, through: int | None = None) -> list[str]:
    name = run.cleanup.enter_context(keyspace(port))
    return ["--store", f"cassandra://127.0.0.1:{through or port}/{name}"]


def journal_flags(run: Run, port: int) -> list[str]:
    name = run.cleanup.enter_context(topic(port))
    return [
        *("--journal", f"kafka://127.0.0.1:{port}/{name}"),
        *("--lease", f"{run.setup.lease_seconds}s"),
        *("--attachments", str(run.folder / "attachments")),
    ]
