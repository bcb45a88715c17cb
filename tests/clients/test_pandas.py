"""pandas and SQLAlchemy, over both psycopg drivers."""

from collections.abc import Iterator

import pandas as pd
import pytest
import sqlalchemy as sa

from sample import ALL_ROOMS, COLUMNS, ROOMS, TABLES, minute
from server import HOST, Weir


@pytest.fixture(params=["psycopg", "psycopg2"])
def engine(weir: Weir, request: pytest.FixtureRequest) -> Iterator[sa.Engine]:
    url = f"postgresql+{request.param}://analyst@{HOST}:{weir.pg_port}/weir"
    engine = sa.create_engine(url, pool_pre_ping=True)
    yield engine
    engine.dispose()


def rows(frame: pd.DataFrame) -> list[tuple[object, ...]]:
    cells = frame.itertuples(index=False)
    return [tuple(None if pd.isna(cell) else cell for cell in row) for row in cells]


def test_read_sql_gives_a_frame_with_zoned_times(engine: sa.Engine) -> None:
    frame = pd.read_sql(ALL_ROOMS, engine)
    assert list(frame.columns) == COLUMNS
    assert isinstance(frame["time"].dtype, pd.DatetimeTZDtype)
    assert rows(frame) == ROOMS


def test_read_sql_takes_parameters(engine: sa.Engine) -> None:
    query = sa.text("SELECT * FROM rooms WHERE room = ANY(:rooms) AND time > :since ORDER BY time")
    frame = pd.read_sql(query, engine, params={"rooms": ["lab", "attic"], "since": minute(0)})
    assert rows(frame) == ROOMS[2:4]


def test_read_sql_table_needs_only_a_name(engine: sa.Engine) -> None:
    assert rows(pd.read_sql_table("rooms", engine).sort_values(["time", "room"])) == ROOMS


def test_the_inspector_finds_schemas_and_tables(engine: sa.Engine) -> None:
    inspector = sa.inspect(engine)
    assert {"public", "weir"} <= set(inspector.get_schema_names())
    assert sorted(inspector.get_table_names()) == TABLES
    assert inspector.has_table("rooms")
    assert not inspector.has_table("nowhere")


def test_the_inspector_finds_columns_and_their_types(engine: sa.Engine) -> None:
    columns = sa.inspect(engine).get_columns("rooms")
    assert [column["name"] for column in columns] == COLUMNS
    assert [column["type"].compile(engine.dialect) for column in columns] == [
        "TIMESTAMP WITH TIME ZONE",
        "TEXT",
        "BIGINT",
        "BOOLEAN",
        "TEXT",
        "DOUBLE PRECISION",
    ]


def test_a_reflected_table_can_be_queried(engine: sa.Engine) -> None:
    rooms = sa.Table("rooms", sa.MetaData(), autoload_with=engine).c
    query = sa.select(rooms.room, sa.func.max(rooms.CO2)).where(rooms.temperature > 0)
    with engine.connect() as connection:
        found = connection.execute(query.group_by(rooms.room).order_by(rooms.room).limit(5)).all()
    assert found == [("hall", 500), ("lab", 420)]
