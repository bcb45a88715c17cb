"""The devices and windows that a run asks the plant about, drawn from its seed."""

import random
from typing import NamedTuple

from .campus import DAY, HOUR, START
from .plant import LEAST_DEVICES, Plant, tags_of

VARIANTS = 3
MINUTE = 60
WINDOWS = {"ten_minutes": 10 * MINUTE, "hour": HOUR, "four_hours": 4 * HOUR}
# Windows lie in the end of the day, so that they can be asked of readings that are still hot.
RECENT = 5 * HOUR


class Draw(NamedTuple):
    # In both tables.
    device: str
    # That device's.
    tags: dict[str, str]
    devices: list[str]
    # The start of each of WINDOWS, in Unix seconds.
    starts: dict[str, int]


def draws(plant: Plant, seed: int, query: str) -> list[Draw]:
    """The same for every engine. They repeat, for the reason that `queries.variants` gives."""
    chance = random.Random(f"{seed} {query}")
    return [draw(plant, chance) for _ in range(VARIANTS)]


def draw(plant: Plant, chance: random.Random) -> Draw:
    tags = tags_of(chance.randrange(plant.patchy.devices))
    devices = chance.sample(range(plant.complete.devices), LEAST_DEVICES)
    end = START + DAY
    starts = {
        name: chance.randrange(end - RECENT, end - length + 1, MINUTE)
        for name, length in WINDOWS.items()
    }
    return Draw(tags["device"], tags, [tags_of(device)["device"] for device in devices], starts)
