"""Measures how well the flow rules find leaks, by backtests on a real server.

`households` adds leaks to real meters, and `network` looks for those of a simulated town.
`ops/leaks` is the way in.
"""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

from .. import BenchmarkError, client, programs, say
from ..engines.weir import SERIES, Weir
from ..workloads.campus import DAY
from ..workloads.queries import rfc3339


class Episode(NamedTuple):
    meter: str
    raised: float
    # Infinite for one that never ended.
    end: float

    def is_open_at(self, time: float) -> bool:
        return self.raised <= time < self.end


class Record(NamedTuple):
    """One series' readings, in order of time."""

    times: list[int]
    values: list[float]


@dataclass(frozen=True)
class Trial:
    """A running Weir, and a folder for the files that it is given."""

    weir: Weir
    port: int
    folder: Path

    def apply(self, definitions: str) -> None:
        file = self.folder / "definitions.toml"
        file.write_text(definitions)
        command = [*self.weir.program, "apply", str(file), "--url", f"http://127.0.0.1:{self.port}"]
        programs.output(command, programs.without_settings())

    def define(self, dataset: str, zone: str, field: str, kind: str, unit: str) -> None:
        self.apply(f"""
            [datasets.{dataset}]
            timezone = "{zone}"
            fields.{field} = {{ kind = "{kind}", unit = "{unit}" }}
        """)

    def import_records(self, dataset: str, field: str, records: Mapping[str, Record]) -> None:
        file = self.folder / f"{dataset}.csv"
        with file.open("w") as rows:
            rows.write(f"meter,time,{field}\n")
            for meter, record in records.items():
                rows.writelines(f"{meter},{t},{v}\n" for t, v in zip(*record, strict=True))
        flags = ["--tag=meter", "--time=time", "--time-format=epoch_s", f"--field={field}"]
        self.weir.import_file(self.port, dataset, file, flags)
        if self.records(dataset) != records:
            raise BenchmarkError(f"{dataset} does not hold the readings that were imported")

    def records(self, dataset: str) -> dict[str, Record]:
        every = client.get_json(self.port, SERIES, {"dataset": dataset, "epoch": "s"})["series"]
        return {each["tags"]["meter"]: Record(each["time"], each["value"]) for each in every}

    def backtest(self, dataset: str, rule: str, records: Mapping[str, Record]) -> list[Episode]:
        """Runs a rule, given as the keys of an alert, over the whole of these records."""
        say(f"backtest on {dataset}: {rule}")
        keys = f'select.dataset = "{dataset}", enabled = false, {rule}'
        self.apply(f"alerts.trial = {{ {keys} }}")
        first = min(record.times[0] for record in records.values())
        last = max(record.times[-1] for record in records.values())
        period = urlencode({"from": rfc3339(first - DAY), "to": rfc3339(last + DAY)})
        reply = json.loads(client.fetch(self.port, f"/api/v1/alerts/trial/backtest?{period}", b""))
        if reply["series"] != len(records):
            raise BenchmarkError(f"a backtest read {reply['series']} series of {len(records)}")
        return sorted(map(episode, reply["episodes"]))


def episode(found: Any) -> Episode:
    end = datetime.fromisoformat(found["end"]).timestamp() if found["end"] else math.inf
    return Episode(found["tags"]["meter"], datetime.fromisoformat(found["raised"]).timestamp(), end)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, cells))} |" for cells in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])
