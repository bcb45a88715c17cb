"""Weir on 900 days of the campus against Weir on 90, both loaded by the same client."""

import os

from ..engines.weir import Weir
from ..server import running
from ..workloads.campus import DAYS
from ..workloads.replay import replay
from . import Run, ingest, queries


def run_tenfold(run: Run) -> None:
    weir = Weir()
    for name, days in (("onefold", DAYS), ("tenfold", 10 * DAYS)):
        with replay(run.campus, range(days)) as workload, running(weir) as server:
            ingest.warm_up(run, weir, server)
            ingest.record(run, name, weir, [ingest.measure(weir, server, workload)])
            weir.compact(server.port)
            os.sync()
            for query in queries.names_for(run, weir, server):
                figure = queries.median_ms(run, server.port, weir.dialect, query, days)
                run.record(f"{name}.{query}.ms", weir.name, figure)
