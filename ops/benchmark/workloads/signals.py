"""The series that campus devices replay: real ones from WEIR_TEST_DATA, or simulated ones."""

import csv
import gzip
import math
import random
from dataclasses import dataclass
from pathlib import Path

# In the order that they were recorded.
OFFICE_FILES = ("occupancy_datatest.txt", "occupancy_datatraining.txt", "occupancy_datatest2.txt")
MINUTES_PER_DAY = 24 * 60
# A larger step is a meter switching registers, not water that a household used.
LARGEST_STEP = 10_000


@dataclass(frozen=True)
class Meter:
    start: float
    steps: list[float]


@dataclass(frozen=True)
class Signals:
    # Temperature, humidity, light and CO2 for each minute, spelt as they are to be sent.
    office: list[list[str]]
    meters: list[Meter]


def real(data: Path) -> Signals:
    office: list[list[str]] = []
    for name in OFFICE_FILES:
        with (data / "buildings" / name).open() as file:
            next(file)
            # Each row opens with a number and a time.
            office += [row[2:6] for row in csv.reader(file)]

    meters: dict[str, Meter] = {}
    with gzip.open(data / "meters" / "daiad_swm_trialA.csv.gz", "rt") as file:
        next(file)
        for key, _time, reading, step in csv.reader(file, delimiter=";"):
            if key not in meters:
                meters[key] = Meter(float(reading), [])
            if 0 <= float(step) <= LARGEST_STEP:
                meters[key].steps.append(float(step))
    return Signals(office, list(meters.values()))


def simulated() -> Signals:
    chance = random.Random(1)
    office = []
    warmth = damp = stale = 0.0
    for minute in range(14 * MINUTES_PER_DAY):
        day, of_day = divmod(minute, MINUTES_PER_DAY)
        occupied = day % 7 < 5 and 8 * 60 <= of_day < 18 * 60
        daylight = max(0.0, -math.cos(math.tau * of_day / MINUTES_PER_DAY))
        # Each drifts towards a level that occupancy sets, as the air of a room does.
        warmth += (2.5 * occupied - warmth) / 120 + chance.gauss(0, 0.01)
        damp += (5 * occupied - damp) / 300 + chance.gauss(0, 0.05)
        stale += (750 * occupied - stale) / 90 + chance.gauss(0, 3)
        light = 350 * occupied + 120 * daylight * chance.uniform(0.9, 1.1)
        office.append(
            [f"{20 + warmth:.2f}", f"{26 + damp:.2f}", f"{light:.1f}", f"{440 + stale:.2f}"]
        )

    def water_step() -> float:
        return round(chance.expovariate(1 / 25)) if chance.random() < 0.45 else 0

    meters = [
        Meter(chance.randrange(500_000), [water_step() for _ in range(7_000)]) for _ in range(100)
    ]
    return Signals(office, meters)
