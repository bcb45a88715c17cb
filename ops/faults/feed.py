"""Readings that reach Weir through a Kafka source, and what may be served of them.

Each partition carries one series. An answer must show a whole number of its records, in order, and
never fewer than an earlier answer did.
"""

import subprocess
import threading
from itertools import count
from random import Random

from . import HarnessError, WrongAnswer
from .questions import TIMES, lines, rejected, table
from .run import Run
from .services import topic

PARTITIONS = 3


class Feed:
    dataset = "feed"

    def __init__(self, run: Run, port: int) -> None:
        self.run, self.random = run, Random(run.seed)
        self.broker = f"127.0.0.1:{port}"
        self.topic = run.cleanup.enter_context(topic(port, PARTITIONS))
        self.definition = f"""
            [datasets.{self.dataset}]
            [sources.feed]
            dataset = "{self.dataset}"
            format = "line"
            precision = "s"
            kafka = {{ brokers = "{self.broker}", topic = "{self.topic}" }}
        """
        self.values = count(1)
        # For each partition, the series after each of its records, and how many have been served.
        self.states: list[list[dict[int, int]]] = [[{}] for _ in range(PARTITIONS)]
        self.served = [0] * PARTITIONS
        self.bad: list[str] = []
        self.checking = threading.Lock()
        # Held while the broker is down, so that every record's own fate is known.
        self.producing = threading.Lock()

    def produce(self) -> None:
        if not self.producing.acquire(blocking=False):
            return
        try:
            partition = self.random.randrange(PARTITIONS)
            states, records = self.states[partition], []
            for _ in range(self.random.randint(1, 6)):
                rows = {time: next(self.values) for time in self.random.sample(TIMES[:30], 2)}
                states.append(states[-1] | rows)
                records.append("\n".join(f"m,s={partition} v={v} {t}" for t, v in rows.items()))
                self.run.note(f"producing to partition {partition}: {rows}", "Kafka records")
            self.bad.append(f"nonsense{next(self.values)}")
            command = ["kcat", "-P", "-b", self.broker, "-t", self.topic, "-p", str(partition)]
            options = ["-D", "|", "-X", "message.timeout.ms=60000", "-X", "max.in.flight=1"]
            text = "|".join([*records, self.bad[-1]])
            done = subprocess.run([*command, *options], input=text, text=True, capture_output=True)
            if done.returncode != 0:
                raise HarnessError(f"kcat could not produce: {done.stderr}")
        finally:
            self.producing.release()

    def check(self) -> bool:
        """Checks what is served, and says whether that is everything."""
        with self.checking:
            server = self.run.any_server()
            readings = server.call("GET", f"/api/v1/series?dataset={self.dataset}&epoch=s")
            rejects = server.call("GET", "/api/v1/rejects?source=feed&limit=10000")
            for reply in (readings, rejects):
                if not reply.ok:
                    self.run.excuse("a query of the Kafka source", reply, self.run.damaged)
                    return False
            rows, bad = table(readings.json(), "value"), rejected(rejects.json())
            self.run.note(
                f"asked {server.name} for the feed: {lines(rows)} {bad}", "answers checked"
            )
            for partition, states in enumerate(self.states):
                answer = lines(row[1:] for row in rows if row[0] == str(partition))
                later = range(self.served[partition], len(states))
                fitting = next((n for n in later if lines(states[n].items()) == answer), None)
                if fitting is None:
                    raise WrongAnswer(
                        f"partition {partition} is not served as its first {later.start} or more"
                        f" records left it: {answer}"
                    )
                self.served[partition] = fitting
            if len(set(bad)) < len(bad) or not set(bad) <= set(self.bad):
                raise WrongAnswer(f"the Kafka source's rejects are {bad}, of {self.bad} sent")
            return len(bad) == len(self.bad) and self.served == [len(s) - 1 for s in self.states]
