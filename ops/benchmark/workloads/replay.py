"""Any stretch of the campus's days, made by putting new times on the rows of its file.

Ten times the campus would be 15 GB of text. Replacing the times as each request is sent takes a
small part of what a server needs to store the request, and neither memory nor disk.
"""

import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager

from . import ROWS_PER_REQUEST, Workload
from .campus import DAYS, PERIOD, START, STEPS_PER_DAY, Campus, device_name


@contextmanager
def replay(campus: Campus, days: range) -> Iterator[Workload]:
    """The totals are those of a database that already holds the days before."""
    original = campus.workload()
    steps = range(days.start * STEPS_PER_DAY, days.stop * STEPS_PER_DAY)
    each = ROWS_PER_REQUEST // campus.devices

    with original.path.open("rb") as file:
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text:
            starts = step_offsets(text)

        def rows(step: int) -> bytes:
            old = step % (DAYS * STEPS_PER_DAY)
            lines = os.pread(file.fileno(), starts[old + 1] - starts[old], starts[old])
            return lines.replace(stamp(old), stamp(step))

        yield Workload(
            original.schema,
            original.path,
            rows=len(steps) * campus.devices,
            requests=len(steps[::each]),
            body=lambda index: b"".join(map(rows, steps[index * each : (index + 1) * each])),
            totals=campus.totals(days.stop),
            last_row=(device_name(campus.devices - 1), START + steps[-1] * PERIOD),
        )


def stamp(step: int) -> bytes:
    return b" %d000000000\n" % (START + step * PERIOD)


def step_offsets(text: mmap.mmap) -> list[int]:
    """Where the rows of each time begin, and then the end of the file."""
    first_series = text[: text.find(b" ") + 1]
    offsets = [0]
    while (offset := text.find(first_series, offsets[-1] + 1)) != -1:
        offsets.append(offset)
    return [*offsets, len(text)]
