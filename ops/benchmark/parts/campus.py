"""The parts `ingest`, `queries` and `dashboard`, which share one load of the campus."""

import os

from ..engines import Engine
from ..server import Server
from . import Run, dashboard, ingest, queries


def run_campus(run: Run) -> None:
    def afterwards(engine: Engine, server: Server) -> None:
        if "queries" in run.parts or "dashboard" in run.parts:
            engine.compact(server.port)
            os.sync()
        if "queries" in run.parts:
            queries.on_server(run, engine, server)
        # Last, because it adds days.
        if "dashboard" in run.parts:
            dashboard.measure(run, engine, server)

    ingest.compare(run, "ingest", run.campus.workload(), afterwards)
    if "queries" in run.parts:
        for kind in run.embedded:
            with run.attempt("queries"):
                queries.on_embedded(run, kind)
