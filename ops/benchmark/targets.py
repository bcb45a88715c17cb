"""The targets, and the figures of a run set against them. The best peer is chosen for each row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from statistics import geometric_mean

from .engines.plant_sql import STATEMENTS
from .parts import Figures, catalog, estate, growth, plant, reprocess, ten_million
from .workloads.queries import ALL, BUT_SCAN, NARROW
from .workloads.real import SETS

WEIR = "weir"
SQL_PEERS = ("questdb", "duckdb", "clickhouse")
LOSSLESS_PEERS = ("duckdb", "clickhouse")
SQL_ALLOWANCE_MS = 2
PLANT_ALLOWANCE_MS = 0.3
PLANT_MEAN = 3
LATENCY_LIMIT_MS = 50
SUBSCRIBER_LIMIT_MS = 100
CATALOG_LIMIT_MS = 20
# Peak memory is not the same twice, even on the same load.
SAME_MEMORY = 1.1
SAME_TIME = 1.5
FEW_OBJECTS = 100
MILLION_SERIES_MIB = 1536
TEN_MILLION_SERIES_MIB = 4096
READY_SECONDS = 10
ONE_SOURCE_SHARE = 0.1


@dataclass(frozen=True)
class Row:
    label: str
    figures: dict[str, float]
    target: str = ""
    # Of speeds, whether the figures are rates or times; of amounts, where less is better.
    ratio: float | None = None
    less_is_better: bool = False
    # The ratio that just meets the target.
    bound: float | None = None
    met: bool | None = None


@dataclass(frozen=True)
class Section:
    title: str
    part: str
    rows: list[Row]


def at_least(label: str, figures: dict[str, float], ratio: float | None, bound: float) -> Row:
    met = None if ratio is None else ratio >= bound
    return Row(label, figures, f">= {bound:g}x", ratio, False, bound, met)


def at_most(label: str, figures: dict[str, float], ratio: float | None, bound: float) -> Row:
    met = None if ratio is None else ratio <= bound
    return Row(label, figures, f"<= {bound:g}x", ratio, True, bound, met)


def peers(figures: dict[str, float], among: tuple[str, ...] | None = None) -> list[float]:
    return [v for name, v in figures.items() if name != WEIR and (among is None or name in among)]


def to_greatest(figures: dict[str, float]) -> float | None:
    others = peers(figures)
    return figures[WEIR] / max(others) if others and WEIR in figures else None


def to_least(figures: dict[str, float], among: tuple[str, ...] | None = None) -> float | None:
    others = peers(figures, among)
    return figures[WEIR] / min(others) if others and WEIR in figures else None


def speed_up(times: dict[str, float]) -> float | None:
    ratio = to_least(times)
    return None if ratio is None else 1 / ratio


def mean_of_all(ratios: list[float | None]) -> float | None:
    known = [ratio for ratio in ratios if ratio is not None]
    return geometric_mean(known) if len(known) == len(ratios) else None


def judge(figures: Figures) -> list[Section]:
    def of(measure: str) -> dict[str, float]:
        return figures.get(measure, {})

    def rate(label: str, measure: str, bound: float) -> list[Row]:
        return [at_least(label, of(measure), to_greatest(of(measure)), bound)]

    def time(label: str, measure: str, bound: float = 1) -> Row:
        return at_least(label, of(measure), speed_up(of(measure)), bound)

    def under(label: str, measure: str, limit: int) -> Row:
        times = of(measure)
        return Row(label, times, f"< {limit} ms", met=times[WEIR] < limit if times else None)

    queries = [time(name, f"queries.{name}.ms", 0.5 if name == "scan" else 1) for name in ALL]
    queries.append(at_least("geometric mean", {}, mean_of_all([row.ratio for row in queries]), 4))
    memory = of("ingest.peak_memory_mib")
    peak = replace(at_most("campus", memory, to_least(memory), 1), target="< 1x")
    if peak.ratio == 1:
        peak = replace(peak, met=False)
    finding = [under(name, f"catalog.{name}.ms", CATALOG_LIMIT_MS) for name in catalog.ASKED]
    finding.append(Row("the first search", of("catalog.first_search.ms")))
    told = [under("p99", "subscribers.p99_ms", SUBSCRIBER_LIMIT_MS)]
    for kind in ("raw", "buckets", "view"):
        told.append(Row(f"  of {kind}", of(f"subscribers.{kind}.p99_ms")))

    ingest = "Ingest, rows a second"
    return [
        Section(ingest, "ingest", rate("campus", "ingest.rows_per_second", 2)),
        Section(ingest, "late", rate("20% late or corrected", "late.rows_per_second", 2)),
        Section(ingest, "series", rate("a million series", "series.rows_per_second", 1.5)),
        Section("Queries, median ms", "queries", queries),
        Section("As SQL, median ms", "queries", [as_sql(figures, name) for name in BUT_SCAN]),
        Section(
            "Queries during ingest, p99 ms",
            "dashboard",
            [time(name, f"dashboard.{name}.p99_ms") for name in NARROW],
        ),
        Section(
            "Kafka, messages a second", "kafka", rate("JSON", "kafka.messages_per_second", 0.6)
        ),
        Section(
            "From produce to visible, ms",
            "latency",
            [under("p99", "latency.p99_ms", LATENCY_LIMIT_MS)],
        ),
        Section("From write to subscriber, ms", "subscribers", told),
        Section("Memory with subscribers, MiB", "subscribers", list(steadiness(figures))),
        Section("Peak memory, MiB", "ingest", [peak]),
        Section("Bytes a reading", "size", list(sizes(figures))),
        Section("Among a million series, median ms", "catalog", finding),
        Section("Ten times the campus", "tenfold", list(tenfold(figures))),
        Section("After many seals", "growth", list(aged(figures))),
        Section("A million series", "growth", list(crowded(figures))),
        Section("A counter with dropouts", "counter", [old_counter(figures)]),
        *(
            Section(f"Plant {state}, median ms", "plant", plant_queries(figures, state))
            for state in plant.STATES
        ),
        Section("The estate", "estate", list(large(figures, "estate", estate.QUESTIONS))),
        Section(
            "Ten million series",
            "ten_million",
            list(large(figures, "ten_million", ten_million.QUESTIONS)),
        ),
        *(
            Section(
                f"Reprocess, {layout.replace('_', ' ')}",
                "reprocess",
                list(one_source(figures, f"reprocess.{layout}")),
            )
            for layout in reprocess.LAYOUTS
        ),
    ]


def old_counter(figures: Figures) -> Row:
    young, old = (figures.get(f"counter.{years}.ms") for years in (1, 10))
    return at_most("last day's use, ms", *to_itself(young, old, "after a year"), SAME_TIME)


def as_sql(figures: Figures, name: str) -> Row:
    times = figures.get(f"sql.{name}.ms", {}) | {
        peer: time
        for peer, time in figures.get(f"queries.{name}.ms", {}).items()
        if peer in SQL_PEERS
    }
    return near_best(name, times, SQL_ALLOWANCE_MS)


def plant_queries(figures: Figures, state: str) -> list[Row]:
    """Each of Weir's states is set against the same figures of the peers."""
    rows = []
    for name in STATEMENTS:
        times = figures.get(f"plant.{state}.{name}.ms", {}) | figures.get(f"plant.{name}.ms", {})
        rows.append(near_best(name, times, PLANT_ALLOWANCE_MS))
    mean = mean_of_all([row.ratio for row in rows])
    return [*rows, at_least("geometric mean", {}, mean, PLANT_MEAN)]


def near_best(name: str, times: dict[str, float], allowance_ms: float) -> Row:
    target = f"best + {allowance_ms:g} ms"
    if (ratio := speed_up(times)) is None:
        return Row(name, times, target)
    best = min(peers(times))
    limit = best + allowance_ms
    return Row(name, times, target, ratio, bound=best / limit, met=times[WEIR] <= limit)


def steadiness(figures: Figures) -> Iterator[Row]:
    for minute in count(1):
        if not (peak := figures.get(f"subscribers.minute_{minute}.peak_memory_mib")):
            break
        yield Row(f"peak of minute {minute}", peak)
    early, late = (figures.get(f"subscribers.{when}.peak_memory_mib") for when in ("early", "late"))
    growth = late[WEIR] / early[WEIR] if early and late else None
    yield at_most("last three, to minutes 3-5", late or {}, growth, SAME_MEMORY)


def sizes(figures: Figures) -> Iterator[Row]:
    each = {name: figures.get(f"size.{name}.bytes_per_reading", {}) for name in SETS}
    for name, size in each.items():
        yield Row(name, size, ratio=to_least(size, LOSSLESS_PEERS), less_is_better=True)
        yield Row("  its raw archive", figures.get(f"size.{name}.raw_bytes_per_reading", {}))
    for label, among, bound in (
        ("mean, to best lossless", LOSSLESS_PEERS, 0.85),
        ("mean, to VictoriaMetrics", ("victoriametrics",), 1),
    ):
        yield at_most(label, {}, mean_of_all([to_least(s, among) for s in each.values()]), bound)


def to_itself(
    before: dict[str, float] | None, after: dict[str, float] | None, heading: str
) -> tuple[dict[str, float], float | None]:
    if not (before and after):
        return {}, None
    return {WEIR: after[WEIR], heading: before[WEIR]}, after[WEIR] / before[WEIR]


def within(label: str, figures: dict[str, float], limit: int) -> Row:
    return Row(label, figures, f"<= {limit}", met=figures[WEIR] <= limit if figures else None)


def tenfold(figures: Figures) -> Iterator[Row]:
    def change(measure: str) -> tuple[dict[str, float], float | None]:
        small, large = (figures.get(f"{size}.{measure}") for size in ("onefold", "tenfold"))
        return to_itself(small, large, "at 1x")

    yield at_least("rows a second", *change("rows_per_second"), 0.8)
    yield at_most("peak memory, MiB", *change("peak_memory_mib"), SAME_MEMORY)
    for name in ALL:
        yield at_most(f"{name}, ms", *change(f"{name}.ms"), 1.5 if name in NARROW else 10)


def aged(figures: Figures) -> Iterator[Row]:
    def change(measure: str) -> tuple[dict[str, float], float | None]:
        early, late = (figures.get(f"growth.{when}.{measure}") for when in ("early", "late"))
        return to_itself(early, late, "early")

    yield Row("seals", change("seals")[0])
    yield within("objects", change("objects")[0], FEW_OBJECTS)
    for name in ("start", "seal", *growth.NARROW):
        yield at_most(f"{name}, ms", *change(f"{name}.ms"), SAME_TIME)
    yield Row("every_day, ms", change("every_day.ms")[0])


def crowded(figures: Figures) -> Iterator[Row]:
    yield within("peak memory, MiB", figures.get("million.peak_memory_mib", {}), MILLION_SERIES_MIB)
    yield Row("after a restart, MiB", figures.get("million.restarted_memory_mib", {}))
    yield Row("start, ms", figures.get("million.start.ms", {}))


def footprint(figures: Figures, part: str) -> Iterator[Row]:
    memory = figures.get(f"{part}.peak_memory_mib", {})
    if part == "ten_million":
        yield within("peak memory, MiB", memory, TEN_MILLION_SERIES_MIB)
    else:
        yield Row("peak memory, MiB", memory)
    yield Row("disk, MiB", figures.get(f"{part}.disk_mib", {}))
    for after in ("stop", "kill"):
        seconds = figures.get(f"{part}.ready_after_{after}.seconds", {})
        yield within(f"ready after a {after}, s", seconds, READY_SECONDS)


def large(figures: Figures, part: str, questions: tuple[str, ...]) -> Iterator[Row]:
    yield Row("load, s", figures.get(f"{part}.load.seconds", {}))
    yield Row("rows a second", figures.get(f"{part}.rows_per_second", {}))
    for name in questions:
        yield Row(f"{name}, ms", figures.get(f"{part}.{name}.ms", {}))
    yield from footprint(figures, part)


def one_source(figures: Figures, part: str) -> Iterator[Row]:
    whole, one = (figures.get(f"{part}.{changed}.seconds") for changed in ("all", "one"))
    yield at_most("one source, s", *to_itself(whole, one, "all 100"), ONE_SOURCE_SHARE)
    yield from footprint(figures, part)
