"""The campus, with a tenth of the rows sent late and another tenth sent as corrections.

A late row is held back by five minutes to a week, and short delays are the commonest. A corrected
row is first sent with a `co2` of zero, and again in full after one to seven days. Either way the
database must end up holding the plain campus.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from . import ROWS_PER_REQUEST, Workload, cached, from_file
from .campus import DAYS, STEPS_PER_DAY, Campus

# Corrections are extra rows, so a ninth of the campus is a tenth of what is sent.
SHARE = 1 / 9
LONGEST_DELAY = 7 * STEPS_PER_DAY
CO2 = re.compile("co2=[^,]+")


def workload(campus: Campus) -> Workload:
    lines = cached(f"late-{campus.variant}.lp", lambda: disordered(campus))
    # At least a day's punctual rows lie between a row and its correction; half leaves a margin.
    gap = max(1, campus.devices * STEPS_PER_DAY // ROWS_PER_REQUEST // 2)
    return from_file(campus.schema(), lines, campus.totals(DAYS), gap)


def disordered(campus: Campus) -> Iterator[str]:
    chance = random.Random(1)
    lines = campus.lines("campus", DAYS)
    due: defaultdict[int, list[str]] = defaultdict(list)
    steps = DAYS * STEPS_PER_DAY
    for step in range(steps):
        for line in islice(lines, campus.devices):
            draw = chance.random()
            if draw < SHARE:
                due[step + round(LONGEST_DELAY ** chance.random())].append(line)
            elif draw < 2 * SHARE and step < steps - STEPS_PER_DAY:
                due[step + chance.randint(STEPS_PER_DAY, LONGEST_DELAY)].append(line)
                # Too low, because of two values for one time VictoriaMetrics keeps the greater.
                yield CO2.sub("co2=0", line)
            else:
                yield line
        yield from due.pop(step, [])
    for step in sorted(due):
        yield from due[step]
