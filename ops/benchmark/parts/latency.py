"""The time from handing a message to a Kafka producer until a query on Weir shows its reading.

One process produces the campus at a steady pace, and this one polls the latest reading of a few
devices. A message counts as seen when the first reply that has it is complete, so each figure is
too high by up to one poll.
"""

import json
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from statistics import median

from .. import BenchmarkError, broker, programs, wire
from ..engines.weir import Weir
from ..server import Server, running
from ..workloads.campus import DEVICES, FIELDS, PERIOD, START, device_name
from . import Run, p99

READINGS_PER_SECOND = 50_000
SECONDS = 20
# The broker shares the cores, and a JVM that has just started spends this long compiling.
WARM_UP_SECONDS = 25
WATCHED_DEVICES = 20
POLL_SECONDS = 0.002
PATIENCE_SECONDS = 120
# Slower than this, the producer did not give Weir the load that the target names.
PACE_TOLERANCE = 0.95
# Every device reports once in a step.
STEPS_PER_SECOND = READINGS_PER_SECOND // len(FIELDS) // DEVICES


def run_latency(run: Run) -> None:
    devices = run.campus.devices
    steps = (WARM_UP_SECONDS + max(3, round(SECONDS * run.scale))) * STEPS_PER_SECOND
    messages = list(islice(run.campus.messages(), steps * devices))
    watched = range(0, devices, max(1, devices // WATCHED_DEVICES))
    pace = STEPS_PER_SECOND * devices

    weir = Weir()
    with (
        broker.topic() as topic,
        running(weir) as server,
        ProcessPoolExecutor(1, programs.PROCESSES) as child,
    ):
        weir.follow(server.port, broker.BROKERS, topic)
        server.wait_until(
            "the source ran", lambda: weir.status(server.port)["sources"][0]["state"] == "running"
        )
        producer = child.submit(produce, topic, messages, pace)
        seen = watch(server, [device_name(device) for device in watched], steps)
        sent = producer.result()
    if any(len(times) != steps for times in seen.values()):
        raise BenchmarkError(
            f"Weir had not shown every message {PATIENCE_SECONDS} s after the last"
        )

    delays = [
        (seen[device_name(device)][step] - sent[step * devices + device]) * 1000
        for device in watched
        for step in range(WARM_UP_SECONDS * STEPS_PER_SECOND, steps)
    ]
    achieved = len(sent) / (sent[-1] - sent[0])
    if achieved < PACE_TOLERANCE * pace:
        run.note(
            f"For `latency`, only {achieved:,.0f} messages a second of {pace:,} were produced."
        )
    run.record("latency.readings_per_second", weir.name, achieved * len(FIELDS))
    run.record("latency.median_ms", weir.name, median(delays))
    run.record("latency.p99_ms", weir.name, p99(delays))


def produce(topic: str, messages: list[str], per_second: int) -> list[float]:
    """Gives the time at which each was handed over, on the clock that all processes share."""
    settings = {"bootstrap.servers": broker.BROKERS, "linger.ms": 1, "socket.nagle.disable": True}
    producer = programs.library("confluent_kafka").Producer(settings)
    producer.list_topics(topic, broker.TIMEOUT_SECONDS)
    sent: list[float] = []
    started = time.monotonic()
    for index, line in enumerate(messages):
        if started + index / per_second > time.monotonic():
            producer.poll(0)
            time.sleep(max(0.001, started + index / per_second - time.monotonic()))
        key, message = line.rstrip().split("\t")
        sent.append(time.monotonic())
        producer.produce(topic, message, key)
    if producer.flush(broker.TIMEOUT_SECONDS):
        raise BenchmarkError("the broker did not take every message")
    return sent


def watch(server: Server, devices: list[str], steps: int) -> dict[str, list[float]]:
    """For each device, when each of its steps was first seen. A key keeps them in order."""
    selection = {"dataset": "campus", "field": "co2", "epoch": "s"}
    request = wire.get("/api/v1/latest", {**selection, "tag.device": devices})
    seen: dict[str, list[float]] = {device: [] for device in devices}
    deadline = time.monotonic() + steps / STEPS_PER_SECOND + PATIENCE_SECONDS
    with wire.Connection(server.port) as connection:
        while any(len(times) < steps for times in seen.values()) and time.monotonic() < deadline:
            [body] = connection.ask([request]).bodies
            now = time.monotonic()
            for series in json.loads(body)["series"]:
                times = seen[series["tags"]["device"]]
                for newest in series["time"]:
                    times += [now] * ((newest - START) // PERIOD + 1 - len(times))
            time.sleep(POLL_SECONDS)
    return seen
