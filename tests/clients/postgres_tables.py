"""The seeded tables that Weir and PostgreSQL both get, so that their answers can be compared."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from random import Random

import psycopg

from server import Weir

Row = dict[str, datetime | str | int | bool | float | None]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The ends of months, and the days on which clocks change in New York, London and Lord Howe.
DAYS = [
    datetime.fromisoformat(f"2024-{day}T00:00Z")
    for day in ("01-31", "02-29", "03-10", "03-31", "04-07", "06-30", "07-01", "10-27", "11-03")
]
SITES = {"attic": None, "café": "south", "hall": "north", "lab": "north"}
NOTES = ["ok", "OK", "", " fan off ", "50% open", "it's warm", "naïve ☃", "12", "a,b"]


@dataclass(frozen=True)
class Table:
    name: str
    tags: list[str]
    field_types: dict[str, str]
    rows: list[Row]

    def line(self, row: Row) -> str:
        tags = "".join(f",{tag}={row[tag]}" for tag in self.tags if row[tag] is not None)
        fields = [
            f"{field}={json.dumps(row[field], ensure_ascii=False)}{'i' if kind == 'int8' else ''}"
            for field, kind in self.field_types.items()
            if row[field] is not None
        ]
        microseconds = (row["time"] - EPOCH) // timedelta(microseconds=1)
        return f"{self.name}{tags} {','.join(fields)} {microseconds}\n"


def rooms(random: Random) -> Iterator[Row]:
    for time in (day + timedelta(hours=hour) for day in DAYS for hour in range(1, 24, 2)):
        for room, site in SITES.items():
            fields = {
                "co2": 0 if random.random() < 0.05 else random.randrange(380, 1400, 10),
                "door": random.random() < 0.4,
                "note": random.choice(NOTES),
                "temp": random.randrange(-40, 320) / 10,
            }
            kept = {name: value for name, value in fields.items() if random.random() < 0.75}
            if not kept or random.random() < 0.25:
                continue
            delay = timedelta(seconds=random.choice([0, 0, 0, 0, 1800, 3599.999999, 7.25]))
            # The lab has two sets of tags.
            has_site = room != "lab" or random.random() < 0.8
            key = {"time": time + delay, "room": room, "site": site if has_site else None}
            yield key | dict.fromkeys(fields) | kept


def meters(random: Random) -> Iterator[Row]:
    for meter, total in {"m1": 2**53, "m2": 2**63 - 2000, "m3": -(2**63)}.items():
        for hour in range(12):
            total += random.randrange(1, 100)
            yield {"time": DAYS[3] + timedelta(hours=hour), "meter": meter, "total": total}


def weather(random: Random) -> Iterator[Row]:
    for time in (day + timedelta(hours=hour) for day in DAYS for hour in (3, 11, 19)):
        for site in ("north", "south"):
            rain = random.choice([None, 0, 0, 1, 4])
            yield {"time": time, "site": site, "rain": rain, "temp": random.randrange(-20, 60) / 2}


ROOM_FIELDS = {"co2": "int8", "door": "bool", "note": "text", "temp": "float8"}
TABLES = [
    Table("rooms", ["room", "site"], ROOM_FIELDS, list(rooms(Random(1)))),
    Table("meters", ["meter"], {"total": "int8"}, list(meters(Random(2)))),
    Table("weather", ["site"], {"rain": "int8", "temp": "float8"}, list(weather(Random(3)))),
]


def load_weir(weir: Weir) -> None:
    """Seals most of the first half of each table. The rest of that half arrives late."""
    sealed, hot = [], []
    for table in TABLES:
        for index, row in enumerate(table.rows):
            is_sealed = index < len(table.rows) / 2 and index % 50 != 49
            (sealed if is_sealed else hot).append(table.line(row))
    weir.http("/write?precision=us", "".join(sealed))
    weir.http("/api/v1/seal", "{}")
    weir.http("/write?precision=us", "".join(hot))


def load_postgres(dsn: str) -> None:
    with psycopg.connect(dsn) as connection:
        for table in TABLES:
            types = {"time": "timestamptz"} | dict.fromkeys(table.tags, "text") | table.field_types
            columns = ", ".join(f"{name} {kind}" for name, kind in types.items())
            connection.execute(f"DROP TABLE IF EXISTS {table.name}")
            connection.execute(f"CREATE TABLE {table.name} ({columns})")
            with connection.cursor().copy(f"COPY {table.name} FROM STDIN") as copy:
                for row in table.rows:
                    copy.write_row([row[name] for name in types])
