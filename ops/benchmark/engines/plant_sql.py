"""The plant's queries, each as an engine's own users would write it.

A text is a template. `{device}`, `{region}` and `{site}` are drawn values, and `{devices}` is a
list of eight, which `{device_rows}` gives for VALUES. `{ten_minutes}`, `{hour}` and `{four_hours}`
are conditions on `time`, and `{some_time}` is an instant.
"""

from datetime import UTC, datetime
from typing import NamedTuple

from ..workloads.plant import FIELDS
from ..workloads.plant_draws import WINDOWS, Draw
from .sql import quoted_time

ENGINES = ("weir", "questdb", "duckdb", "clickhouse")
COLUMNS = ", ".join(FIELDS)


class Statement(NamedTuple):
    # By engine. One that cannot give the exact answer has none.
    templates: dict[str, str]
    is_ordered: bool

    def text(self, engine: str, draw: Draw) -> str:
        literal = quoted_time if engine in ("weir", "questdb") else time_without_zone
        values = {tag: f"'{value}'" for tag, value in draw.tags.items()}
        values["devices"] = ", ".join(f"'{name}'" for name in draw.devices)
        values["device_rows"] = ", ".join(f"('{name}')" for name in draw.devices)
        values["some_time"] = literal(draw.starts["ten_minutes"])
        for name, length in WINDOWS.items():
            start, end = literal(draw.starts[name]), literal(draw.starts[name] + length)
            values[name] = f"time >= {start} AND time < {end}"
        return " ".join(self.templates[engine].format_map(values).split())


def time_without_zone(time: int) -> str:
    return f"'{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S}'"


def unordered(usual: str, **own: str | None) -> Statement:
    texts = {engine: own.get(engine, usual) for engine in ENGINES}
    return Statement({engine: text for engine, text in texts.items() if text}, False)


def ordered(usual: str, **own: str | None) -> Statement:
    return unordered(usual, **own)._replace(is_ordered=True)


def each_field(call: str) -> str:
    return ", ".join(call.format(field) for field in FIELDS)


def buckets(minutes: int, key: str, aggregates: str, source: str) -> Statement:
    """Selects `bucket`, the key if there is one, and the aggregates."""
    selected = f"{key}, {aggregates}" if key else aggregates
    keys = f"bucket, {key}" if key else "bucket"

    def grouped(bucket: str) -> str:
        return f"SELECT {bucket} AS bucket, {selected} FROM {source} GROUP BY {keys}"

    start_of = {1: "toStartOfMinute", 10: "toStartOfTenMinutes", 60: "toStartOfHour"}[minutes]
    width = "1h" if minutes == 60 else f"{minutes}m"
    return unordered(
        grouped(f"time_bucket(INTERVAL '{minutes} minutes', time)"),
        questdb=f"SELECT time AS bucket, {selected} FROM {source} SAMPLE BY {width}",
        clickhouse=grouped(f"{start_of}(time)"),
    )


def around(inner: Statement, outer: str, is_ordered: bool = False) -> Statement:
    """Puts each engine's text in the place of the word INNER."""
    texts = {engine: outer.replace("INNER", text) for engine, text in inner.templates.items()}
    return Statement(texts, is_ordered)


def newest(fields: tuple[str, ...], source: str) -> Statement:
    """The fields of each device's newest row."""

    def grouped(function: str) -> str:
        calls = ", ".join(f"{function}({field}, time)" for field in fields)
        return f"SELECT device, {calls} FROM {source} GROUP BY device"

    latest = f"SELECT device, {', '.join(fields)} FROM {source} LATEST ON time PARTITION BY device"
    return unordered(
        grouped("last"), questdb=latest, duckdb=grouped("arg_max"), clickhouse=grouped("argMax")
    )


def asof(selected: str, where: str) -> Statement:
    """Pairs each row `a` of `patchy` with its device's latest row `b` of `plant`, or with NULLs."""

    def joined(join: str, condition: str) -> str:
        left, right = (
            f"(SELECT time, device, flow FROM {table} WHERE {where})"
            for table in ("patchy", "plant")
        )
        return f"SELECT {selected} FROM {left} a {join} {right} b {condition}"

    return unordered(
        joined("ASOF LEFT JOIN", "ON a.device = b.device AND a.time >= b.time"),
        weir=joined("ASOF JOIN", "MATCH_CONDITION (a.time >= b.time) ON a.device = b.device"),
        questdb=joined("ASOF JOIN", "ON (device)"),
    )


NEWEST = {
    "newest_rows": ordered("SELECT * FROM plant ORDER BY time DESC LIMIT 10"),
    "newest_rows_of_one": ordered(
        "SELECT time, rpm, flow FROM plant WHERE device = {device} ORDER BY time DESC LIMIT 100"
    ),
    "newest_of_each": newest(FIELDS, "plant"),
    "newest_in_site": newest(("temperature", "status"), "plant WHERE site = {site}"),
    "newest_by_lateral": unordered(
        """SELECT wanted.device, newest.time, newest.temperature
        FROM (VALUES {device_rows}) wanted(device), LATERAL (
            SELECT time, temperature FROM plant WHERE device = wanted.device
            ORDER BY time DESC LIMIT 1) newest""",
        questdb="""SELECT device, time, temperature FROM plant WHERE device IN ({devices})
            LATEST ON time PARTITION BY device""",
        duckdb="""SELECT device, max(time), arg_max(temperature, time) FROM plant
            WHERE device IN ({devices}) GROUP BY device""",
        clickhouse="""SELECT device, max(time), argMax(temperature, time) FROM plant
            WHERE device IN ({devices}) GROUP BY device""",
    ),
    "last_buckets_before": around(
        buckets(1, "", "max(temperature)", "plant WHERE time < {some_time}"),
        "INNER ORDER BY bucket DESC LIMIT 5",
        is_ordered=True,
    ),
}

ROWS = {
    "star_of_one": ordered("SELECT * FROM plant WHERE device = {device} AND {hour} ORDER BY time"),
    "star_of_site": unordered("SELECT * FROM plant WHERE site = {site} AND {ten_minutes}"),
    "day_of_one": ordered("SELECT time, pressure FROM plant WHERE device = {device} ORDER BY time"),
    "rows_over_limit": unordered(f"SELECT time, device, {COLUMNS} FROM plant WHERE amps > 56"),
    "top_readings": ordered(
        "SELECT time, device, vibration FROM plant ORDER BY vibration DESC, time LIMIT 10"
    ),
    "top_devices": ordered(
        """SELECT device, max(amps) AS peak FROM plant WHERE {four_hours}
        GROUP BY device ORDER BY peak DESC, device LIMIT 10"""
    ),
    "distinct_tags": unordered("SELECT DISTINCT site, kind FROM plant"),
    "distinct_faulty": unordered(
        """SELECT region, count(DISTINCT device) FROM plant WHERE status = 3 AND {four_hours}
        GROUP BY region"""
    ),
}

GROUPS = {
    "expression_by_tags": unordered(
        "SELECT site, kind, avg(volts * amps) FROM plant GROUP BY site, kind"
    ),
    "quarter_by_device": unordered(
        """SELECT device, avg(temperature), max(rpm) FROM plant
        WHERE region = {region} AND {ten_minutes} GROUP BY device"""
    ),
    "means_where": unordered("SELECT avg(flow), avg(pressure) FROM plant WHERE duty > 65"),
    "count_where": unordered(
        "SELECT area, count(*) FROM plant WHERE temperature > 75 AND rpm < 1400 GROUP BY area"
    ),
    "by_status": unordered(
        "SELECT status, count(*), avg(amps) FROM plant WHERE {four_hours} GROUP BY status"
    ),
    "share_running": unordered(
        """SELECT maker, avg(CASE WHEN status = 0 THEN 1.0 ELSE 0.0 END) FROM plant
        WHERE {four_hours} GROUP BY maker""",
        clickhouse="SELECT maker, avg(status = 0) FROM plant WHERE {four_hours} GROUP BY maker",
    ),
    "cycles_by_device": unordered(
        "SELECT device, max(cycles) - min(cycles) FROM plant WHERE {four_hours} GROUP BY device"
    ),
    "deviation_by_model": unordered(
        "SELECT model, stddev_samp(vibration) FROM plant WHERE {four_hours} GROUP BY model"
    ),
    # QuestDB's percentiles are approximate.
    "percentile_by_kind": unordered(
        """SELECT kind, percentile_cont(0.95) WITHIN GROUP (ORDER BY vibration) FROM plant
        WHERE {hour} GROUP BY kind""",
        questdb=None,
        clickhouse="""SELECT kind, quantileExactInclusive(0.95)(vibration) FROM plant
            WHERE {hour} GROUP BY kind""",
    ),
    "medians_of_few": unordered(
        "SELECT device, median(flow) FROM plant WHERE device IN ({devices}) GROUP BY device",
        questdb=None,
        clickhouse="""SELECT device, quantileExactInclusive(0.5)(flow) FROM plant
            WHERE device IN ({devices}) GROUP BY device""",
    ),
}

BUCKETS = {
    "minute_peaks_of_one": buckets(
        1, "", "max(temperature)", "plant WHERE device = {device} AND {hour}"
    ),
    "minute_peaks_of_few": buckets(
        1, "", "max(amps), max(rpm), max(flow)", "plant WHERE device IN ({devices}) AND {hour}"
    ),
    "hourly_peaks_of_few": buckets(
        60, "device", each_field("max({})"), "plant WHERE device IN ({devices})"
    ),
    "hourly_one_field": buckets(60, "device", "avg(temperature)", "plant"),
    "hourly_ten_fields": buckets(60, "device", each_field("avg({})"), "plant"),
    "buckets_counted": around(
        buckets(10, "device", "avg(temperature) AS mean", "plant WHERE {four_hours}"),
        # No mean of 60 readings with two decimals is near enough for rounding to decide.
        "SELECT count(*), avg(mean) FROM (INNER) means WHERE mean > 70.00001",
    ),
}

WINDOWS_AND_JOINS = {
    "moving_mean": unordered(
        """SELECT time, device, avg(flow) OVER (
            PARTITION BY device ORDER BY time ROWS BETWEEN 29 PRECEDING AND CURRENT ROW)
        FROM plant WHERE device IN ({devices}) AND {hour}"""
    ),
    "largest_rise": unordered(
        """SELECT device, max(rise) FROM (
            SELECT device, pressure - lag(pressure) OVER (PARTITION BY device ORDER BY time) AS rise
            FROM plant WHERE region = {region} AND {hour}) rises GROUP BY device""",
        # Before the first row, its `lag` gives zero unless the type has NULL.
        clickhouse="""SELECT device, max(rise) FROM (
            SELECT device,
                pressure - lag(toNullable(pressure)) OVER (PARTITION BY device ORDER BY time) rise
            FROM plant WHERE region = {region} AND {hour}) rises GROUP BY device""",
    ),
    "top_three_by_site": unordered(
        """SELECT site, place, time, amps FROM (
            SELECT site, time, amps,
                row_number() OVER (PARTITION BY site ORDER BY amps DESC, time) AS place
            FROM plant WHERE {ten_minutes}) ranked WHERE place <= 3"""
    ),
    "asof_of_one": asof("a.time, a.flow, b.flow", "device = {device} AND {four_hours}"),
    "asof_by_device": around(
        asof("a.device AS device, abs(a.flow - b.flow) AS gap", "{ten_minutes}"),
        "SELECT device, count(*), avg(gap) FROM (INNER) pairs GROUP BY device",
    ),
}

PATCHY = {
    "patchy_newest_rows": ordered("SELECT * FROM patchy ORDER BY time DESC LIMIT 10"),
    "patchy_last_values": unordered(
        "SELECT device, last(flow, time), last(rpm, time) FROM patchy GROUP BY device",
        questdb="SELECT device, last_not_null(flow), last_not_null(rpm) FROM patchy",
        duckdb="SELECT device, arg_max(flow, time), arg_max(rpm, time) FROM patchy GROUP BY device",
        clickhouse="""SELECT device, argMax(flow, time), argMax(rpm, time) FROM patchy
            GROUP BY device""",
    ),
    "patchy_by_tags": unordered(
        """SELECT firmware, team, count(*), count(flow), avg(flow) FROM patchy
        GROUP BY firmware, team"""
    ),
    "patchy_no_tag": unordered(
        """SELECT device, count(*) FROM patchy WHERE firmware IS NULL AND pressure IS NULL
        GROUP BY device"""
    ),
    "patchy_buckets": buckets(10, "site", "count(*), avg(amps)", "patchy WHERE {four_hours}"),
}

STATEMENTS = NEWEST | ROWS | GROUPS | BUCKETS | WINDOWS_AND_JOINS | PATCHY
