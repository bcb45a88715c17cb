"""The campus as it would arrive now: a write every 20 ms, and those who subscribe to it.

Every row of a write bears the time at which the write is due, so a reading names its own write.
"""

from dataclasses import dataclass
from typing import NamedTuple

from .. import wire
from ..client import Parameters
from .campus import FIELDS, Campus, device_name
from .queries import rfc3339

INTERVAL_MS = 20
# Each device reports twice in five writes, which for 500 devices is 50,000 readings a second.
REPORTS, CYCLE = 2, 5
SECOND_MS, MINUTE_MS = 1_000, 60_000
WIDTHS_MS = {"1s": SECOND_MS, "1m": MINUTE_MS}
# The count tells which writes a bucket holds.
AGGREGATES = "count,mean,max"
VIEW = "co2-by-building"
# A prime, so that subscribers are spread over the devices.
STRIDE = 37


@dataclass(frozen=True)
class Schedule:
    start_ms: int
    writes: int
    devices: int

    def first_row(self, write: int) -> int:
        return write * REPORTS * self.devices // CYCLE

    def rows_by_phase(self, devices: set[int]) -> list[int]:
        """How many rows of these devices each write of the cycle has."""
        rows = (range(self.first_row(phase), self.first_row(phase + 1)) for phase in range(CYCLE))
        return [sum(row % self.devices in devices for row in each) for each in rows]

    def first_write_from(self, time_ms: int) -> int:
        return min(self.writes, max(0, -((self.start_ms - time_ms) // INTERVAL_MS)))


class Bodies:
    """One day of the campus, cut into writes that lack only their time, to be sent in a circle."""

    def __init__(self, campus: Campus) -> None:
        self.lines = [line.rpartition(" ")[0] + " @\n" for line in campus.lines("campus", 1)]
        self.devices = campus.devices
        cuts = Schedule(0, len(self.lines) // campus.devices * CYCLE // REPORTS, campus.devices)
        self.texts = [
            "".join(self.lines[cuts.first_row(write) : cuts.first_row(write + 1)])
            for write in range(cuts.writes)
        ]

    def request(self, write: int, time_ms: int) -> bytes:
        text = self.texts[write % len(self.texts)].replace("@", str(time_ms))
        return wire.post("/write?precision=ms", text)

    def every_device(self, time_ms: int) -> bytes:
        return "".join(self.lines[: self.devices]).replace("@", str(time_ms)).encode()


class Subscription(NamedTuple):
    kind: str
    parameters: Parameters
    # The tag that tells its series apart, and the devices behind each value of that tag.
    tag: str
    groups: dict[str, set[int]]
    fields: int
    # A raw reading is taken as a bucket that holds one write.
    width_ms: int


def view(minutes: int) -> bytes:
    return f"""
        [views.{VIEW}]
        select = {{ dataset = "campus", field = "co2" }}
        every = "1m"
        agg = "{AGGREGATES}"
        by = "tag.building"
        horizon = "{minutes // 60 + 2}h"
    """.encode()


def everything(since: int) -> Parameters:
    return {"dataset": "campus", "from": rfc3339(since), "epoch": "ms"}


def subscriptions(campus: Campus, since: int) -> list[Subscription]:
    buildings: dict[str, set[int]] = {}
    for device in range(campus.devices):
        buildings.setdefault(campus.building(device), set()).add(device)
    every: list[Subscription] = []

    def add(count: int, tag: str, width: str | None = None, all_fields: bool = False) -> None:
        for _ in range(count):
            device = len(every) * STRIDE % campus.devices
            name = device_name(device) if tag == "device" else campus.building(device)
            parameters = {**everything(since), f"tag.{tag}": name}
            if not all_fields:
                parameters["field"] = FIELDS[len(every) % len(FIELDS)]
            if width:
                parameters |= {"every": width, "agg": AGGREGATES}
            if tag == "building":
                parameters["by"] = "tag.building"
            every.append(
                Subscription(
                    "buckets" if width else "raw",
                    parameters,
                    tag,
                    {name: {device} if tag == "device" else buildings[name]},
                    len(FIELDS) if all_fields else 1,
                    WIDTHS_MS[width] if width else INTERVAL_MS,
                )
            )

    add(110, "device")
    add(40, "device", all_fields=True)
    add(15, "device", "1s")
    add(10, "device", "1m")
    add(10, "building", "1s")
    add(10, "building", "1m")
    on_view = Subscription(
        "view", {"view": VIEW, "epoch": "ms"}, "building", buildings, 1, MINUTE_MS
    )
    return [*every, *[on_view] * 5]
