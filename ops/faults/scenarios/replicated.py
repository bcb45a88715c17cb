"""Weir on three brokers and three Cassandra nodes, of which one at a time is lost.

Every run must get work done while each node is down: the node does not come back until it has.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from random import Random

from .. import HarnessError, Violation
from ..cql import run_cql
from ..feed import Feed
from ..questions import EVERYTHING
from ..run import Run
from ..schedule import RUNS_IN_ROUND, Outage, Stage
from ..server import Server
from ..services import HOSTS, addresses, topic
from .cluster import strike, wake
from .deploy import begin, tuning

# The brokers of each of the feed's partitions. The first leads while it is well.
THREE_REPLICAS = [[1, 2, 3], [2, 3, 1], [3, 1, 2]]
ONE_REPLICA = [[1], [2], [3]]
# A round's runs share the processor with six servers, one of which may be starting.
PAUSE_SECONDS = 0.5
STAGE_SECONDS = 500


class Deployment:
    """A writer at work, and any standby, with a keyspace and topics of their own."""

    def __init__(
        self, run: Run, journal: bool, placement: list[list[int]], servers: int = 1
    ) -> None:
        if not run.setup.round:
            raise HarnessError("this scenario runs only in a round")
        self.run, self.round = run, run.setup.round
        # A round's seeds are neighbours. Weir makes the keyspace in the first round that uses it.
        self.keyspace = f"chaos_{run.seed % RUNS_IN_ROUND}"
        # One node is lost at a time, and a job that waited for the sync would outlast an outage.
        nodes = addresses(run.setup.cassandra_port)
        store = f"cassandra://{nodes}/{self.keyspace}?wait_for_sync=false"
        flags = ["--store", store, "--lease", f"{run.setup.lease_seconds}s", *tuning(run)]
        if journal:
            name = run.cleanup.enter_context(topic(run.setup.kafka_port))
            flags += ["--journal", f"kafka://{addresses(run.setup.kafka_port)}/{name}"]
        self.feed = Feed(run, run.setup.kafka_port, placement)
        # All at once, so that they race to make the tables and the topic.
        for _ in range(servers):
            run.add_server(*flags).launch()
        self.server = self.await_writer()
        run.idle = set(run.servers) - {self.server}
        self.check_replicas(journal)
        run.seconds_between_questions = PAUSE_SECONDS
        self.workload = begin(run, self.feed)

    def await_writer(self) -> Server:
        ready: list[Server] = []

        def one_is_ready() -> bool:
            for server in self.run.servers:
                if not server.alive:
                    raise Violation(f"{server.name} did not start: {server.last_words()}")
                if server.call("GET", "/ready").ok:
                    ready.append(server)
            return bool(ready)

        # Cassandra makes the tables of a round's runs one after another.
        self.run.until("a server was ready", one_is_ready, STAGE_SECONDS)
        return ready[0]

    def check_replicas(self, journal: bool) -> None:
        status = self.server.call("GET", "/api/v1/status").json()
        if status.get("replicas") != {"datacenter1": 3}:
            raise Violation(f"on three nodes, the store has the replicas {status.get('replicas')}")
        safe = {"replicas": 3, "min_insync_replicas": 2, "unclean_election": False}
        made = status.get("journal_topic") or {}
        if journal and not safe.items() <= made.items():
            raise Violation(f"on three brokers, the journal's topic is {made}")

    def meet(self, outage: Outage, stage: Stage) -> None:
        """Says that this run is ready for the stage, and works until it has come."""

        def work() -> bool:
            self.workload.steps(1)
            time.sleep(PAUSE_SECONDS)
            return self.round.has_reached(outage, stage)

        self.round.report(outage, stage, self.run.seed)
        self.run.until(f"the node was {stage.value}", work, STAGE_SECONDS)
        self.run.note(f"{outage} is {stage.value}")

    def use_everything(self, when: str) -> None:
        """Takes new readings all the way, through Kafka and into Cassandra."""
        run, workload, feed = self.run, self.workload, self.feed
        run.until(f"a write was acknowledged {when}", workload.resend)
        workload.write()
        for partition in feed.partitions:
            feed.produce(partition)
        run.until(f"the Kafka records were served {when}", feed.has_caught_up)
        run.until(f"a seal succeeded {when}", workload.seal)
        run.until(f"a query was answered {when}", partial(run.ask, EVERYTHING))

    @contextmanager
    def during(self, outage: Outage) -> Iterator[None]:
        """The node is down for the whole of the body."""
        self.meet(outage, Stage.COPIED)
        # A node that is restored forgets all this.
        self.use_everything("before the outage")
        self.meet(outage, Stage.DOWN)
        yield
        self.use_everything(f"with a {outage.service} node {outage.how.value}")
        if self.round.has_reached(outage, Stage.BACK):
            raise HarnessError("the node was back before the run had worked without it")
        self.run.fault(f"one of three {outage.service} nodes {outage.how.value}", outage.node)
        self.meet(outage, Stage.BACK)
        self.workload.recover()

    def restart(self) -> None:
        """Only a new process shows what the journal and the store still hold."""
        self.server.kill()
        self.run.fault("kill -9", "on the clusters")
        self.server.start()
        self.workload.recover()

    def must_be_ready(self) -> None:
        if not (reply := self.server.call("GET", "/ready")).ok:
            raise Violation(f"with two of three Cassandra nodes well, /ready got {reply}")

    def finish(self) -> None:
        self.workload.finish()
        tables = "SELECT table_name, id FROM system_schema.tables"
        tables += f" WHERE keyspace_name = '{self.keyspace}'"
        ids = [run_cql(self.run.setup.cassandra_port, tables, host) for host in HOSTS]
        if not ids[0] == ids[1] == ids[2]:
            raise Violation(f"the nodes disagree about the ids of the tables: {ids}")


def restarts_in(run: Run, outage: Outage) -> bool:
    """Drawn apart from the workload, since how much that draws here depends on timing."""
    return Random(f"{run.seed} {outage}").random() < 0.5


def lone_server(journal: bool, run: Run) -> None:
    """It either starts while the node is down, or must not notice that a Cassandra node is."""
    ours = Deployment(run, journal, THREE_REPLICAS)
    for outage in ours.round.outages:
        restart = restarts_in(run, outage)
        watched = outage.service == "cassandra" and not restart
        watch = run.meanwhile(ours.must_be_ready, PAUSE_SECONDS) if watched else nullcontext()
        with watch, ours.during(outage):
            if restart:
                ours.restart()
    ours.restart()
    ours.finish()


def take_over(run: Run) -> None:
    """In each outage the writer is lost too, and then becomes the standby."""
    ours = Deployment(run, True, THREE_REPLICAS, servers=2)
    (standby,) = run.idle
    for turn, outage in enumerate(ours.round.outages):
        how = ["killed", "paused", "stopped"][(run.seed // 4 + turn) % 3]
        with ours.during(outage):
            writer = ours.server
            strike(run, ours.workload, "writer beside a lost node", how, writer)
            ours.server, standby = standby, writer
            run.idle = {standby}
            stand_by(ours, standby, how)
    ours.finish()


def stand_by(ours: Deployment, server: Server, how: str) -> None:
    if how == "paused":
        wake(ours.run, ours.workload, server)
    else:
        ours.run.until(f"{server.name} had exited", lambda: not server.alive)
        server.launch()
    ours.run.until(
        f"{server.name} stood by", lambda: "standby" in server.call("GET", "/ready").text
    )


def leaderless_partition(run: Run) -> None:
    """Each partition of the source is on one broker only. The other two must go on being read."""
    ours = Deployment(run, run.seed // 4 % 2 == 1, ONE_REPLICA)
    feed, everywhere = ours.feed, ours.feed.partitions

    def says(state: str, reason: str = "") -> bool:
        reply = ours.server.call("GET", "/api/v1/sources/feed")
        status = reply.json()["status"] if reply.ok else {}
        return status.get("state") == state and reason in (status.get("reason") or "")

    for outage in ours.round.outages:
        lost = outage.node - 1 if outage.service == "kafka" else None
        # Nothing more is sent to it, so a restored broker has forgotten none of its records.
        feed.partitions = [partition for partition in everywhere if partition != lost]
        with ours.during(outage):
            if restarts_in(run, outage):
                ours.restart()
            if lost is not None:
                reason = f"partition {lost} has no leader"
                run.until(f"the source said that {reason}", partial(says, "waiting", reason))
                run.fault("a partition without a leader", lost)
        feed.partitions = everywhere
        ours.use_everything("once the node was back")
        run.until("the source said that it was running", partial(says, "running"))
    ours.finish()


ON_CLUSTERS: dict[str, Callable[[Run], None]] = {
    "replicated-store": partial(lone_server, False),
    "replicated-journal": partial(lone_server, True),
    "replicated-take-over": take_over,
    "leaderless-partition": leaderless_partition,
}
