"""Weir's rate through a backlog of JSON messages, against a consumer that only counts them.

Weir's clock runs from the definition of the source until a query counts every row.
"""

import os
import time
from statistics import median

from .. import BenchmarkError, broker, client, programs, say
from ..engines.weir import SERIES, Weir
from ..server import running
from ..workloads import check_totals
from ..workloads.campus import DAYS, FIELDS
from . import Run

COUNTER = "rdkafka"


def run_kafka(run: Run) -> None:
    counter = programs.install("count_kafka") if COUNTER in run.engine_names else None
    messages = run.campus.message_file()
    seconds: dict[str, list[float]] = {}
    with broker.topic() as topic:
        say(f"producing {messages.rows:,} messages")
        broker.produce_file(topic, messages.path)
        os.sync()
        if counter:
            # Or whichever went first would pay for warming the broker.
            count(counter, topic, messages.rows // 4)
        for _ in range(run.rounds):
            if counter:
                seconds.setdefault(COUNTER, []).append(count(counter, topic, messages.rows))
            if Weir.name in run.engine_names:
                seconds.setdefault(Weir.name, []).append(consume(run, topic, messages.rows))
    for name, each in seconds.items():
        run.record("kafka.messages_per_second", name, messages.rows / median(each))


def count(counter: list[str], topic: str, messages: int) -> float:
    return float(programs.output([*counter, broker.BROKERS, topic, str(messages)]))


def consume(run: Run, topic: str, messages: int) -> float:
    weir = Weir()
    with running(weir) as server:

        def all_accepted() -> bool:
            [source] = weir.status(server.port)["sources"]
            if source["state"] == "stopped" or source["rejected"] or source["rejected_messages"]:
                raise BenchmarkError(f"the source did not take every message: {source}")
            return bool(source["accepted"] >= messages * len(FIELDS))

        def all_visible() -> bool:
            query = {"dataset": "campus", "field": FIELDS[-1], "agg": "count", "by": "all"}
            found = client.get_json(server.port, SERIES, query)["series"]
            return bool(sum(sum(series["count"]) for series in found) >= messages)

        started = time.monotonic()
        weir.follow(server.port, broker.BROKERS, topic)
        # The status first, because polling with a query would take a share of the cores.
        server.wait_until("every message was read", all_accepted)
        server.wait_until("every message was visible", all_visible)
        seconds = time.monotonic() - started
        check_totals(weir.totals_of(server.port, "campus"), run.campus.totals(DAYS))
    return seconds
