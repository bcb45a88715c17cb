"""A seeded mix of heavy requests, against a server under a cap of 1 GiB."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cache
from random import Random

from .. import Violation
from ..questions import START
from ..run import Run
from ..server import Server
from .deploy import embedded
from .pressure import enforce_cap

CAP_MIB = 1024
CLIENTS = 32
ALERTS = 200
QUICK_SECONDS = 20
SERIES, SECONDS = 100, 4000
TEXTS, TEXT_BYTES = 1500, 60_000
REMEDIES = {400: ("--query-memory", "--memory", "--query-timeout", "--max-points"), 503: ("again",)}


@dataclass(frozen=True)
class Heavy:
    path: str
    body: str | None = None
    # The last line of a whole answer, where that is known.
    last_line: str | None = None


def sql(statement: str, last_line: object = None) -> Heavy:
    return Heavy("/api/v1/sql?format=csv", statement, None if last_line is None else str(last_line))


@cache
def readings(dataset: str, series: range, seconds: int) -> str:
    return "".join(f"{dataset},s={s} v={n} {START + n}\n" for s in series for n in range(seconds))


def any_heavy(random: Random) -> Heavy:
    rows = random.choice([200_000, 2_000_000, 50_000_000])
    numbers = f"generate_series(1, {rows}) value"
    wide = "/api/v1/series?dataset=wide"
    groups = "SELECT s, time, count(*) AS n, avg(v) FROM wide GROUP BY 1, 2"
    mix = [
        sql(f"SELECT sum(n) FROM ({groups})", SERIES * SECONDS),
        sql(f"SELECT count(DISTINCT value * 2) FROM {numbers}", rows),
        sql(f"SELECT sum(value) OVER () FROM {numbers} LIMIT 1", rows * (rows + 1) // 2),
        sql(f"SELECT array_agg(value) OVER () FROM {numbers} LIMIT 1"),
        sql(f"SELECT value FROM {numbers} ORDER BY -value OFFSET {rows - 1}", 1),
        sql(f"SELECT length(string_agg(value::text, repeat(',', 10000))) FROM {numbers}"),
        sql(f"SELECT max(length(repeat(repeat(value::text, 100), 200))) FROM {numbers}"),
        sql("SELECT * FROM notes LIMIT 1"),
        sql("SELECT min(length(t)) FROM notes", TEXT_BYTES),
        sql("SELECT max(t) OVER () FROM notes LIMIT 1"),
        sql("SELECT t, v FROM notes CROSS JOIN wide LIMIT 1"),
        Heavy("/api/v1/series?dataset=notes"),
        Heavy(f"{wide}&format=parquet"),
        Heavy(f"{wide}&by=all&agg=p95"),
        Heavy(f"{wide}&every=1s&agg=mean,max&format=csv"),
        Heavy("/write?precision=s", readings("flood", range(SERIES), SECONDS)),
        Heavy("/api/v1/import?dataset=loaded", readings("loaded", range(20), SECONDS)),
    ]
    return random.choice(mix)


def load(run: Run, server: Server) -> None:
    def post(path: str, body: str) -> None:
        run.until(f"{path} was taken", lambda: server.call("POST", path, body).ok)

    post("/write?precision=s", readings("wide", range(SERIES), SECONDS))
    for first in range(0, TEXTS, 100):
        numbers = range(first, first + 100)
        texts = "".join(f'notes t="{n:x<{TEXT_BYTES}}" {START + n}\n' for n in numbers)
        post("/write?precision=s", texts)
    alert = 'rule = "threshold"\nselect = { dataset = "wide", field = "v", tags.s = "0" }\n'
    post("/api/v1/apply", "".join(f"[alerts.a{n}]\n{alert}above = 1e9\n" for n in range(ALERTS)))


def send(run: Run, server: Server, heavy: Heavy) -> None:
    """It must get the right answer, or an error that says what to do."""
    reply = server.call("GET" if heavy.body is None else "POST", heavy.path, heavy.body)
    what = f"{heavy.path} {(heavy.body or '')[:100]!r}"
    run.note(f"{what}: {reply.status}", f"heavy requests that got {reply.status}")
    if reply.ok:
        if heavy.last_line is not None and reply.text.splitlines()[-1] != heavy.last_line:
            raise Violation(f"{what} should end in {heavy.last_line}, but got {reply}")
        return
    is_broken_download = "IncompleteRead" in reply.text and server.alive
    # Writes and imports have refusals of their own, for a full hot index or a full queue.
    is_input = heavy.path.startswith(("/write", "/api/v1/import"))
    is_held_back = is_input and reply.status in (409, 503)
    has_remedy = any(word in reply.text for word in REMEDIES.get(reply.status, ()))
    if not (is_broken_download or is_held_back or has_remedy):
        raise Violation(f"{what} got {reply}")


def client(run: Run, server: Server, random: Random) -> None:
    for _ in range(2 if run.setup.short else 6):
        send(run, server, any_heavy(random))


def small_work_goes_on(run: Run, server: Server) -> None:
    for method, path, body in [
        ("GET", "/health", None),
        ("POST", "/write?precision=s", f"pulse v=1 {START}"),
        ("GET", "/api/v1/latest?dataset=pulse", None),
        ("POST", "/api/v1/sql", "SELECT 1"),
        ("POST", "/api/v1/seal", None),
    ]:
        began = time.monotonic()
        # A write may meet a full hot index, and a slow query may be stopped. Both say so.
        while (reply := server.call(method, path, body)).status == 503 and path != "/health":
            if time.monotonic() - began > QUICK_SECONDS:
                break
            run.note(f"{path} was put off: {reply}", "small requests put off")
            time.sleep(0.1)
        run.raise_failures()
        if not reply.ok:
            raise Violation(f"among heavy requests, {path} got {reply}")


def heavy_mix(run: Run) -> None:
    # Half of the cap is what Weir would choose in a cgroup, which needs rights that a user lacks.
    server, workload = embedded(run, "--memory", f"{CAP_MIB // 2}MiB", "--query-timeout", "20s")
    enforce_cap(run, server, CAP_MIB)
    load(run, server)
    run.fault("heavy requests under a memory cap")
    download = "/api/v1/series?dataset=notes&format=csv"
    stalled = [server.send("GET", download) for _ in range(run.random.randint(0, 8))]
    with ThreadPoolExecutor(CLIENTS) as pool:
        randoms = [Random(run.random.random()) for _ in range(CLIENTS)]
        clients = [pool.submit(client, run, server, random) for random in randoms]
        while wait(clients, timeout=0.5).not_done:
            small_work_goes_on(run, server)
    run.raise_failures()
    for finished in clients:
        finished.result()
    for request in stalled:
        request.close()
    run.until(
        "all reserved memory had been given back",
        lambda: "\nweir_memory_reserved_bytes 0\n" in server.call("GET", "/metrics").text,
    )
    workload.steps(3)
    workload.finish()
