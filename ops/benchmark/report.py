"""Medians of the rounds, and Weir's ratio to the best peer on each measure."""

import os
from dataclasses import asdict
from statistics import median
from typing import Any

from .engines.weir import Weir
from .ingest import Round
from .workloads import Workload

Summary = dict[str, Any]


def summarise(workload: Workload, results: dict[str, list[Round]]) -> Summary:
    speed = {
        name: workload.rows / median(each.visible_seconds for each in rounds)
        for name, rounds in results.items()
    }
    memory = {
        name: median(each.peak_memory_mib for each in rounds) for name, rounds in results.items()
    }
    peers = results.keys() - {Weir.name}
    ratios = None
    if peers and Weir.name in results:
        ratios = {
            "rows_per_second": speed[Weir.name] / max(speed[peer] for peer in peers),
            "peak_memory_mib": memory[Weir.name] / min(memory[peer] for peer in peers),
        }
    return {
        "workload": workload.schema.measurement,
        "values": workload.origin,
        "rows": workload.rows,
        "bytes": workload.path.stat().st_size,
        "cores": len(os.sched_getaffinity(0)),
        "engines": {
            name: {
                "rows_per_second": speed[name],
                "peak_memory_mib": memory[name],
                "rounds": [asdict(each) for each in rounds],
            }
            for name, rounds in results.items()
        },
        "weir_to_best_peer": ratios,
    }


def table(summary: Summary) -> str:
    line = "{:<18}{:>15}{:>18}".format
    lines = [
        "{workload}: {rows:,} rows of {values} values, on {cores} cores".format_map(summary),
        line("", "Rows a second", "Peak memory, MiB"),
    ]
    for name, engine in summary["engines"].items():
        speed, memory = engine["rows_per_second"], engine["peak_memory_mib"]
        lines.append(line(name, f"{speed:,.0f}", f"{memory:,.0f}"))
    if ratios := summary["weir_to_best_peer"]:
        lines.append(line("weir / best peer", *(f"{ratio:.2f}x" for ratio in ratios.values())))
    return "\n".join(lines)
