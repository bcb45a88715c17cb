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
    # How many of every 200 seeds run it.
    share: int
    needs: tuple[str, ...] = ()
    in_short: bool = False


SCENARIOS = {
    "broker-outage": Scenario(partial(outages.outage, "kafka"), 3, BOTH),
    "cassandra-outage": Scenario(partial(outages.outage, "cassandra"), 3, BOTH),
    "leader-paused": Scenario(partial(cluster.group, "leader", "paused"), 4, BOTH),
    "leader-killed": Scenario(partial(cluster.group, "leader", "killed"), 4, BOTH),
    "leader-stopped": Scenario(partial(cluster.group, "leader", "stopped"), 3, BOTH),
    "peer-paused": Scenario(partial(cluster.group, "peer", "paused"), 4, BOTH),
    "peer-killed": Scenario(partial(cluster.group, "peer", "killed"), 4, BOTH, in_short=True),
    "writer-paused": Scenario(partial(cluster.standby, "paused"), 5, BOTH, in_short=True),
    "writer-killed": Scenario(partial(cluster.standby, "killed"), 4, BOTH),
    "writer-stopped": Scenario(partial(cluster.standby, "stopped"), 3, BOTH),
    "lost-replies": Scenario(replies.lost_replies, 6, BOTH, in_short=True),
    "kill-in-cassandra-commit": Scenario(replies.kill_in_cassandra_commit, 4, BOTH),
    "kill-with-kafka-journal": Scenario(cluster.kill_with_kafka_journal, 4, BOTH),
    "kill-with-kafka-source": Scenario(crashes.kill_with_kafka_source, 8, KAFKA, in_short=True),
    "kill-in-write": Scenario(partial(crashes.kill_in, "write"), 3),
    "kill-in-rule": Scenario(partial(crashes.kill_in, "rule"), 3),
    "kill-in-seal": Scenario(partial(crashes.kill_in, "seal"), 9, in_short=True),
    "kill-in-compaction": Scenario(partial(crashes.kill_in, "compaction"), 9, in_short=True),
    "kill-in-import": Scenario(partial(crashes.kill_in, "import"), 6),
    "kill-in-delete": Scenario(partial(crashes.kill_in, "delete"), 6),
    "kill-in-reprocess": Scenario(partial(crashes.kill_in, "reprocess"), 6),
    "kill-in-recovery": Scenario(crashes.kill_in_recovery, 9, in_short=True),
    "kill-in-shutdown": Scenario(crashes.kill_in_shutdown, 6),
    "kill-at-random": Scenario(crashes.kill_at_random, 12),
    "power-cut": Scenario(crashes.power_cut, 4, in_short=True),
    "torn-tail": Scenario(crashes.torn_tail, 8, in_short=True),
    "full-disk": Scenario(partial(disk.failing_disk, Fault.FULL), 14, in_short=True),
    "failed-fsync": Scenario(partial(disk.failing_disk, Fault.BAD_SYNC), 14, in_short=True),
    "flipped-bit": Scenario(damage.flipped_bit, 12, in_short=True),
    "damaged-segment": Scenario(damage.damaged_segment, 8, in_short=True),
    "stalled-clients": Scenario(pressure.stalled_clients, 4),
    "input-limits": Scenario(pressure.input_limits, 4),
    "huge-queries": Scenario(pressure.huge_queries, 4, in_short=True),
}
# A scenario's seeds are neighbours, so that between them they strike every step.
DECK = [name for name, scenario in SCENARIOS.items() for _ in range(scenario.share)]


def scenario_of(seed: int) -> str:
    return DECK[seed % len(DECK)]
