"""The readings that most tests query: every type, gaps, and both sealed and hot rows."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from server import Weir

START = datetime(2026, 1, 1, tzinfo=UTC)


def minute(count: int) -> datetime:
    return START + timedelta(minutes=count)


COLUMNS = ["time", "room", "CO2", "occupied", "state", "temperature"]
TYPES = ["timestamp with time zone", "text", "bigint", "boolean", "text", "double precision"]
ALL_ROOMS = "SELECT * FROM rooms ORDER BY time, room"
ROOMS = [
    (minute(0), "hall", 500, False, "café's open", 18.25),
    (minute(0), "lab", 400, True, "ok", 20.5),
    (minute(2), "lab", 420, True, "ok", 21.5),
    (minute(10), "lab", None, None, None, -2.75),
    (minute(60), "hall", 650, True, "busy", None),
]
TICKS = 5000
TABLES = ["rooms", "ticks", "water"]

DEFINITIONS = """
[datasets.water]
timezone = "UTC"
fields.total = { kind = "counter", unit = "m3" }
"""

SEALED = """
rooms,room=hall CO2=500i,occupied=false,state="café's open",temperature=18.25 1767225600
rooms,room=lab CO2=400i,occupied=true,state="ok",temperature=20.5 1767225600
rooms,room=lab CO2=420i,occupied=true,state="ok",temperature=99 1767225720
"""

# The first line corrects one field of a sealed row.
HOT = """
rooms,room=lab temperature=21.5 1767225720
rooms,room=lab temperature=-2.75 1767226200
rooms,room=hall CO2=650i,occupied=true,state="busy" 1767229200
"""


def load(weir: Weir, folder: Path) -> None:
    definitions = folder / "definitions.toml"
    definitions.write_text(DEFINITIONS)
    weir.command("apply", definitions)
    start = int(START.timestamp())
    ticks = "".join(f"ticks n={n}i {start + n}\n" for n in range(TICKS))
    # Hourly: 6 m3 on the first day, and 12 on the second.
    water = "".join(
        f"water,meter=m1 total={100 + (hour + max(hour - 24, 0)) / 4} {start + hour * 3600}\n"
        for hour in range(49)
    )
    weir.http("/write?precision=s", SEALED + ticks + water)
    weir.command("seal")
    weir.http("/write?precision=s", HOT)
