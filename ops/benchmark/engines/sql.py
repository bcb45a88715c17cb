"""The six queries in the SQL that Weir, DuckDB and ClickHouse share, and the gaps between them."""

from collections.abc import Callable

from ..workloads.campus import OFFICE_FIELDS
from ..workloads.queries import Query, rfc3339

PEAKS = ", ".join(f"max({field})" for field in OFFICE_FIELDS)
SCAN = "SELECT building, count(*) FROM campus WHERE co2 > 1000 AND light < 400 GROUP BY building"


def quoted_time(time: int) -> str:
    return f"'{rfc3339(time)}'"


def selection(query: Query, literal: Callable[[int], str] = quoted_time) -> str:
    names = [f"'{name}'" for name in query.device_names]
    devices = f"= {names[0]}" if len(names) == 1 else f"IN ({', '.join(names)})"
    return f"device {devices} AND time >= {literal(query.start)} AND time < {literal(query.end)}"


def text(query: Query, last: str, literal: Callable[[int], str] = quoted_time) -> str:
    """`last` is the aggregate that gives the `co2` of the greatest time."""

    def buckets(group: str, width: str, aggregates: str, where: str = "") -> str:
        keys = f"{group}, date_trunc('{width}', time)"
        return f"SELECT {keys}, {aggregates} FROM campus {where}GROUP BY {keys}"

    match query.name:
        case "latest":
            return f"SELECT device, {last} FROM campus GROUP BY device"
        case "raw_day":
            return f"SELECT time, co2 FROM campus WHERE {selection(query, literal)} ORDER BY time"
        case "panel_week":
            where = f"WHERE {selection(query, literal)} "
            return buckets("device", "hour", "avg(temperature)", where)
        case "daily_by_building":
            return buckets("building", "day", "avg(temperature)")
        case "monthly_peaks":
            return buckets("device", "month", PEAKS)
        case _:
            return SCAN
