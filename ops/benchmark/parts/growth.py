"""What history and series cost: a year of ten-minute seals from slow meters, and a million series.

The year runs as fast as Weir can seal. Only its own compaction runs, and never `weir compact`.
Its last week alternates with the first week of a second server, as do the queries and start-ups
that follow, so that a machine that drifts favours neither.
"""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from .. import BenchmarkError, client, wire
from ..engines.weir import SERIES, Weir
from ..server import Server, data_folder, running_on
from ..workloads import check_totals, series
from ..workloads.campus import DAY, START
from ..workloads.queries import rfc3339
from . import Run, ingest

METERS = 20
PERIOD = 600
SEALS_A_DAY = DAY // PERIOD
WEEK_DAYS, YEAR_DAYS = 7, 365
# Their answers are of one size, however long the history is.
NARROW = ("latest", "last_day")
ROUNDS, REPEATS = 15, 11
# Weir looks for something to merge or delete twice a second.
SETTLED_SECONDS = 2


def total(meter: int, seal: int) -> int:
    """A register that never falls, and rises unevenly."""
    return 7 * seal + (seal * seal + meter) % 7 + 1000 * meter


def post(connection: HTTPConnection, target: str, body: bytes, expected: HTTPStatus) -> None:
    connection.request("POST", target, body)
    response = connection.getresponse()
    reply = response.read()
    if response.status != expected:
        raise BenchmarkError(f"{target} gave {response.status}: {reply[:500]!r}")


def live_through(server: Server, day: int) -> list[float]:
    """Gives the milliseconds of each seal."""
    times = []
    with client.connect(server.port) as connection:
        for seal in range(day * SEALS_A_DAY, (day + 1) * SEALS_A_DAY):
            at = START + seal * PERIOD
            lines = (f"water,meter=m{m:02} total={total(m, seal)} {at}" for m in range(METERS))
            post(connection, "/write?precision=s", "\n".join(lines).encode(), HTTPStatus.NO_CONTENT)
            started = time.perf_counter()
            post(connection, "/api/v1/seal", b"", HTTPStatus.OK)
            times.append((time.perf_counter() - started) * 1000)
    return times


def settled_objects(server: Server, data: Path) -> int:
    """Every file of the deep store, garbage included, once none has come or gone for a while."""
    names, since = set[Path](), time.monotonic()

    def is_settled() -> bool:
        nonlocal names, since
        if (now := set((data / "store" / "objects").iterdir())) != names:
            names, since = now, time.monotonic()
        return time.monotonic() > since + SETTLED_SECONDS

    server.wait_until("compaction had settled", is_settled)
    return len(names)


def questions(days: int) -> Iterator[tuple[str, bytes, str, list[list[int]]]]:
    """Each has a name, a request, a column of the answer, and what that holds for each meter."""
    seals, meters = days * SEALS_A_DAY, range(METERS)
    latest = wire.get("/api/v1/latest", {"dataset": "water"})
    yield "latest", latest, "value", [[total(meter, seals - 1)] for meter in meters]
    last_day = wire.get(SERIES, {"dataset": "water", "from": rfc3339(START + (days - 1) * DAY)})
    recent = range(seals - SEALS_A_DAY, seals)
    yield "last_day", last_day, "value", [[total(m, seal) for seal in recent] for m in meters]
    every_day = wire.get(SERIES, {"dataset": "water", "every": "1d", "agg": "sum"})
    each_day = [range(first, first + SEALS_A_DAY) for first in range(0, seals, SEALS_A_DAY)]
    sums = [[sum(total(meter, seal) for seal in day) for day in each_day] for meter in meters]
    yield "every_day", every_day, "sum", sums


def ask(server: Server, request: bytes, column: str, expected: list[list[int]]) -> Iterator[float]:
    with wire.Connection(server.port) as connection:
        for _ in range(REPEATS):
            seconds, [body] = connection.ask([request])
            if [each[column] for each in json.loads(body)["series"]] != expected:
                raise BenchmarkError(f"wrong answer to {request[:100]!r}: {body[:300]!r}")
            yield seconds * 1000


@contextmanager
def timed_start(weir: Weir, data: Path, times_ms: list[float]) -> Iterator[Server]:
    started = time.perf_counter()
    with running_on(weir, data) as server:
        times_ms.append((time.perf_counter() - started) * 1000)
        yield server


def grow_old(run: Run, server: Server) -> int:
    """Stops a week short of a year, or after `--minutes`. Gives the days lived."""
    deadline = time.monotonic() + 60 * run.minutes
    for day in range(YEAR_DAYS - WEEK_DAYS):
        if time.monotonic() > deadline:
            lived = f"{day + WEEK_DAYS} days of {YEAR_DAYS}"
            run.note(f"With --minutes {run.minutes}, `growth` lived only {lived}.")
            return day
        live_through(server, day)
    return YEAR_DAYS - WEEK_DAYS


def year(run: Run, weir: Weir, folders: dict[str, Path]) -> None:
    times: dict[str, list[float]] = defaultdict(list)
    with ExitStack() as stack:
        servers = {when: stack.enter_context(running_on(weir, at)) for when, at in folders.items()}
        days = {"early": WEEK_DAYS, "late": grow_old(run, servers["late"]) + WEEK_DAYS}
        for left in range(WEEK_DAYS, 0, -1):
            for when, server in servers.items():
                times[f"{when}.seal"] += live_through(server, days[when] - left)

        for when, server in servers.items():
            objects, status = settled_objects(server, folders[when]), weir.status(server.port)
            if status["seals"] != (asked := days[when] * SEALS_A_DAY):
                raise BenchmarkError(f"it made {status['seals']:,} seals of {asked:,}")
            sizes = {"seals": asked, "objects": objects, "memory_mib": server.memory_mib()}
            for name, size in (sizes | status["deep"]).items():
                run.record(f"growth.{when}.{name}", weir.name, size)

        asking = [(when, *each) for when in servers for each in questions(days[when])]
        for when, name, request, column, expected in asking * ROUNDS:
            times[f"{when}.{name}"] += ask(servers[when], request, column, expected)

    for when, folder in [*folders.items()] * ROUNDS:
        with timed_start(weir, folder, times[f"{when}.start"]):
            pass
    for name, each in times.items():
        run.record(f"growth.{name}.ms", weir.name, median(each))


def million(run: Run, weir: Weir, data: Path) -> None:
    def figure(measure: str, value: float) -> None:
        run.record(f"million.{measure}", weir.name, value)

    workload = series.workload(run.campus, max(1, round(series.SERIES * run.scale)))
    with running_on(weir, data) as server:
        ingest.measure(weir, server, workload)
        weir.compact(server.port)
        # Over the load, a query of every series, the seal and compaction.
        figure("peak_memory_mib", server.peak_memory_mib())
        status = weir.status(server.port)
        figure("key_mib", status["series_key_bytes"] / 2**20)
        for name in ("segment_bytes", "raw_bytes"):
            figure(name, status["deep"][name])
    starts = list[float]()
    with timed_start(weir, data, starts) as server:
        memory = server.memory_mib()
        check_totals(weir.totals(server.port, workload), workload.totals)
    figure("restarted_memory_mib", memory)
    figure("start.ms", starts[0])


def run_growth(run: Run) -> None:
    weir = Weir()
    with data_folder(weir) as early, data_folder(weir) as late:
        year(run, weir, {"early": Path(early), "late": Path(late)})
    with data_folder(weir) as data:
        million(run, weir, Path(data))
