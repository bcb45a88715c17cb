"""Every scenario, and which one a seed runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ..run import Run
from ..shim import Fault
from . import cluster, crashes, damage, disk, outages, pressure, replies

KAFKA, BOTH = ("kafka",), ("kafka", "cassandra")


@dataclass(frozen=True)
class Scenario:
    play: Callable[[Run], None]
    # How many of every hundred seeds run it.
    share: int
    needs: tuple[str, ...] = ()
    in_short: bool = False


SCENARIOS = {
    "broker-outage": Scenario(partial(outages.outage, "kafka"), 1, BOTH),
    "cassandra-outage": Scenario(partial(outages.outage, "cassandra"), 1, BOTH),
    "leader-paused": Scenario(partial(cluster.group, True, True), 2, BOTH),
    "leader-killed": Scenario(partial(cluster.group, True, False), 2, BOTH),
    "peer-paused": Scenario(partial(cluster.group, False, True), 2, BOTH),
    "peer-killed": Scenario(partial(cluster.group, False, False), 2, BOTH, in_short=True),
    "writer-paused": Scenario(partial(cluster.standby, True), 3, BOTH, in_short=True),
    "writer-killed": Scenario(partial(cluster.standby, False), 2, BOTH),
    "lost-replies": Scenario(replies.lost_replies, 3, BOTH, in_short=True),
    "kill-in-cassandra-commit": Scenario(replies.kill_in_cassandra_commit, 2, BOTH),
    "kill-with-kafka-journal": Scenario(cluster.kill_with_kafka_journal, 2, BOTH),
    "kill-with-kafka-source": Scenario(crashes.kill_with_kafka_source, 4, KAFKA, in_short=True),
    "kill-in-write": Scenario(partial(crashes.kill_in, "write"), 2),
    "kill-in-rule": Scenario(partial(crashes.kill_in, "rule"), 2),
    "kill-in-seal": Scenario(partial(crashes.kill_in, "seal"), 4, in_short=True),
    "kill-in-compaction": Scenario(partial(crashes.kill_in, "compaction"), 4, in_short=True),
    "kill-in-import": Scenario(partial(crashes.kill_in, "import"), 4),
    "kill-in-delete": Scenario(partial(crashes.kill_in, "delete"), 4),
    "kill-in-reprocess": Scenario(partial(crashes.kill_in, "reprocess"), 4),
    "kill-in-recovery": Scenario(crashes.kill_in_recovery, 4, in_short=True),
    "kill-in-shutdown": Scenario(crashes.kill_in_shutdown, 4),
    "kill-at-random": Scenario(crashes.kill_at_random, 6),
    "power-cut": Scenario(crashes.power_cut, 1, in_short=True),
    "torn-tail": Scenario(crashes.torn_tail, 4, in_short=True),
    "full-disk": Scenario(partial(disk.failing_disk, Fault.FULL), 7, in_short=True),
    "failed-fsync": Scenario(partial(disk.failing_disk, Fault.BAD_SYNC), 7, in_short=True),
    "flipped-bit": Scenario(damage.flipped_bit, 6, in_short=True),
    "damaged-segment": Scenario(damage.damaged_segment, 5, in_short=True),
    "stalled-clients": Scenario(pressure.stalled_clients, 2, in_short=True),
    "input-limits": Scenario(pressure.input_limits, 2, in_short=True),
    "huge-queries": Scenario(pressure.huge_queries, 2, in_short=True),
}
# A scenario's seeds are neighbours, so that between them they strike every step.
DECK = [name for name, scenario in SCENARIOS.items() for _ in range(scenario.share)]


def scenario_of(seed: int) -> str:
    return DECK[seed % len(DECK)]
