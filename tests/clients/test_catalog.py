"""The questions that drivers and BI tools put to pg_catalog and information_schema."""

import subprocess
from collections.abc import Iterator

import psycopg
import pytest
import sqlalchemy as sa

from sample import COLUMNS, TABLES, TYPES
from server import HOST, Weir, binary, environment, running

ADMIN = "0123456789abcdef0123456789abcdef"
SHORT_TYPES = ["timestamptz", "text", "int8", "bool", "text", "float8"]

DEFINITIONS = """
[datasets.water]
title = "Water meters"
fields.total = { kind = "counter", unit = "m3", description = "The dial" }
fields.flow = { unit = "L/s" }

[datasets.payroll]
description = "Hidden wages"
fields.wage = { description = "Hidden sums" }

[views.daily]
title = "Use by day"
select = { dataset = "water", field = "total" }
every = "1d"
agg = "consumption"

[views.wages]
select = { dataset = "payroll", field = "wage" }
every = "1d"
agg = "mean"

[policies.plumber]
allow = ["read"]
select = { datasets = ["water"] }
"""
READINGS = """
water,meter=m1 total=1,flow=2 1767225600
payroll,clerk=ann wage=3 1767225600
pg_stats rows=4 1767225600
"""


def ask(connection: psycopg.Connection, query: str) -> list[tuple]:
    return connection.execute(query).fetchall()


def first_cells(connection: psycopg.Connection, query: str) -> list:
    return [row[0] for row in ask(connection, query)]


@pytest.fixture(scope="module")
def estate(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Weir]:
    folder = tmp_path_factory.mktemp("estate")
    with running(folder, token=ADMIN) as weir:
        (folder / "definitions.toml").write_text(DEFINITIONS)
        weir.command("apply", folder / "definitions.toml")
        weir.http("/write?precision=s", READINGS)
        yield weir


@pytest.fixture(scope="module")
def admin(estate: Weir) -> Iterator[psycopg.Connection]:
    with estate.connect() as connection:
        yield connection


@pytest.fixture(scope="module")
def plumber(estate: Weir) -> Iterator[psycopg.Connection]:
    token = subprocess.check_output(
        [binary(), "token", "create", "plumber", "--policy", "plumber"],
        env=environment(WEIR_URL=estate.url, WEIR_TOKEN=ADMIN),
        text=True,
    )
    with estate.connect(password=token.strip()) as connection:
        yield connection


def test_every_listed_table_can_be_read_and_has_its_listed_columns(
    connection: psycopg.Connection,
) -> None:
    listed = ask(
        connection,
        """SELECT attrelid::regclass::text, array_agg(attname ORDER BY attnum),
            array_agg(atttypid ORDER BY attnum)
        FROM pg_attribute GROUP BY attrelid""",
    )
    assert len(listed) > 60
    for table, names, types in listed:
        columns = connection.execute(f"SELECT * FROM {table}").description
        assert [column.name for column in columns] == names, table
        if table in TABLES:
            assert [column.type_code for column in columns] == types, table


def test_npgsql_finds_types_by_their_receive_functions(connection: psycopg.Connection) -> None:
    found = ask(
        connection,
        """SELECT own.typname, own.oid,
            CASE WHEN proname = 'array_recv' THEN own.typelem
                WHEN own.typtype = 'r' THEN rngsubtype ELSE 0 END
        FROM pg_type own
        JOIN pg_namespace home ON home.oid = own.typnamespace
        JOIN pg_proc ON pg_proc.oid = own.typreceive
        LEFT JOIN pg_class ON pg_class.oid = own.typrelid
        LEFT JOIN pg_type part ON part.oid = own.typelem
        LEFT JOIN pg_range ON rngtypid = own.oid
        WHERE own.typtype = 'b' AND coalesce(part.typtype, 'b') = 'b'""",
    )
    assert set(found) >= {
        ("text", 25, 0),
        ("varchar", 1043, 0),
        ("float8", 701, 0),
        ("timestamptz", 1184, 0),
        ("_int8", 1016, 20),
    }


def test_power_bi_finds_the_encoding_and_no_keys(connection: psycopg.Connection) -> None:
    encodings = "SELECT character_set_name FROM INFORMATION_SCHEMA.character_sets"
    assert first_cells(connection, encodings) == ["UTF8"]
    keys = """SELECT used.COLUMN_NAME, kept.CONSTRAINT_TYPE, linked.UNIQUE_CONSTRAINT_NAME
        FROM INFORMATION_SCHEMA.TABLE_CONSTRAINTS kept
        JOIN INFORMATION_SCHEMA.KEY_COLUMN_USAGE used USING (CONSTRAINT_NAME)
        LEFT JOIN INFORMATION_SCHEMA.REFERENTIAL_CONSTRAINTS linked USING (CONSTRAINT_NAME)"""
    assert ask(connection, keys) == []


def test_dbeaver_finds_types_and_columns(connection: psycopg.Connection) -> None:
    types = """SELECT own.typname, format_type(nullif(own.typbasetype, 0), own.typtypmod), own.*
        FROM pg_catalog.pg_type own LEFT JOIN pg_catalog.pg_type part ON part.oid = own.typelem
        WHERE part.typcategory IS DISTINCT FROM 'C'"""
    assert set(first_cells(connection, types)) >= set(SHORT_TYPES)
    columns = """SELECT a.attname, a.*, pg_get_expr(adbin, adrelid, true), description, objid
        FROM pg_attribute a
        LEFT JOIN pg_attrdef ON (adrelid, adnum) = (a.attrelid, a.attnum)
        LEFT JOIN pg_description ON objoid = a.attrelid AND pg_description.objsubid = a.attnum
        LEFT JOIN pg_depend ON refobjid = a.attrelid AND deptype = 'i' AND classid = refclassid
        WHERE a.attrelid = 'public.rooms'::regclass AND NOT a.attisdropped ORDER BY a.attnum"""
    assert first_cells(connection, columns) == COLUMNS


def test_metabase_finds_readable_tables_and_their_fields(connection: psycopg.Connection) -> None:
    tables = """SELECT tablename, has_any_column_privilege(current_user, whole, 'select'),
            has_table_privilege(current_user, whole, 'insert, delete'), n_live_tup
        FROM (SELECT schemaname, tablename, format('%I.%I', schemaname, tablename) AS whole
            FROM pg_tables) listed
        LEFT JOIN pg_stat_user_tables ON relname = tablename
        WHERE listed.schemaname = 'public' AND has_schema_privilege(listed.schemaname, 'usage')
        ORDER BY 1"""
    assert ask(connection, tables) == [(table, True, False, None) for table in TABLES]
    fields = """SELECT column_name, data_type, udt_name, udt_schema, is_identity, is_generated
        FROM information_schema.columns WHERE table_name = 'rooms' ORDER BY ordinal_position"""
    expected = zip(COLUMNS, TYPES, SHORT_TYPES, strict=True)
    assert ask(connection, fields) == [(*names, "pg_catalog", "NO", "NEVER") for names in expected]


def test_jdbc_tells_arrays_apart_and_finds_no_index(connection: psycopg.Connection) -> None:
    arrays = """SELECT typname, typinput = 'pg_catalog.array_in'::regproc FROM pg_type
        WHERE oid IN (701, 1022) ORDER BY oid"""
    assert ask(connection, arrays) == [("float8", False), ("_float8", True)]
    keys = """SELECT (information_schema._pg_expandarray(indkey)).n, indoption[0] & 1::smallint
        FROM pg_index WHERE indisprimary"""
    assert ask(connection, keys) == []


def test_sqlalchemy_reflects_comments_and_views(estate: Weir) -> None:
    engine = sa.create_engine(f"postgresql+psycopg://a:{ADMIN}@{HOST}:{estate.pg_port}/weir")
    inspector = sa.inspect(engine)
    assert sorted(inspector.get_view_names()) == ["daily", "wages"]
    assert inspector.get_table_comment("water") == {"text": "Water meters"}
    comments = {column["name"]: column["comment"] for column in inspector.get_columns("water")}
    assert comments == {"time": None, "meter": None, "flow": "L/s", "total": "The dial (m3)"}
    assert inspector.get_indexes("water") == []
    assert inspector.get_foreign_keys("water") == []
    engine.dispose()


def test_the_definition_of_a_view_gives_its_columns(admin: psycopg.Connection) -> None:
    [(definition,)] = ask(admin, "SELECT pg_get_viewdef('daily'::regclass)")
    listed = """SELECT column_name FROM information_schema.columns
        WHERE table_name = 'daily' ORDER BY ordinal_position"""
    names = [column.name for column in admin.execute(definition).description]
    assert names == first_cells(admin, listed)


def test_an_empty_catalog_table_hides_no_dataset(admin: psycopg.Connection) -> None:
    assert ask(admin, "SELECT count(*) FROM pg_stats") == [(1,)]
    assert ask(admin, "SELECT count(*) FROM pg_catalog.pg_stats") == [(0,)]
    names = "SELECT oid::regclass::text FROM pg_class WHERE relname = 'pg_stats'"
    assert sorted(first_cells(admin, names)) == ["pg_catalog.pg_stats", "pg_stats"]


def test_a_table_keeps_its_oid_when_another_is_added(
    estate: Weir, admin: psycopg.Connection
) -> None:
    query = "SELECT 'water'::regclass::oid"
    before = ask(admin, query)
    estate.http("/write?precision=s", "air temp=1 1767225600")
    assert ask(admin, query) == before


def test_a_misspelt_catalog_table_gets_the_nearest_name(connection: psycopg.Connection) -> None:
    with pytest.raises(psycopg.errors.UndefinedTable, match=r"information_schema\.columns"):
        connection.execute("SELECT * FROM information_schema.colums")


def test_a_token_finds_only_the_tables_that_it_may_read(plumber: psycopg.Connection) -> None:
    query = """SELECT table_name, table_type FROM information_schema.tables
        WHERE table_schema = 'public' ORDER BY 1"""
    assert ask(plumber, query) == [("daily", "VIEW"), ("water", "BASE TABLE")]


@pytest.mark.parametrize(
    "table",
    [
        "pg_class",
        "pg_attribute",
        "pg_description",
        "pg_tables",
        "pg_views",
        "information_schema.columns",
        "information_schema.views",
    ],
)
def test_no_list_has_what_a_token_may_not_read(
    admin: psycopg.Connection, plumber: psycopg.Connection, table: str
) -> None:
    def hidden_words(connection: psycopg.Connection) -> list[str]:
        listed = str(ask(connection, f"SELECT * FROM {table}"))
        return [word for word in ["payroll", "wage", "clerk", "Hidden"] if word in listed]

    assert hidden_words(admin) != []
    assert hidden_words(plumber) == []


def test_a_hidden_table_has_no_name_and_no_oid(
    admin: psycopg.Connection, plumber: psycopg.Connection
) -> None:
    [(oid,)] = ask(admin, "SELECT 'payroll'::regclass::oid")
    query = f"""SELECT to_regclass('payroll')::text, {oid}::regclass::text,
        obj_description({oid}, 'pg_class'), col_description({oid}, 3),
        pg_table_is_visible({oid}), has_table_privilege({oid}, 'select')"""
    assert ask(admin, query) == [("payroll", "payroll", "Hidden wages", "Hidden sums", True, True)]
    assert ask(plumber, query) == [(None, str(oid), None, None, None, None)]
    with pytest.raises(psycopg.errors.UndefinedTable):
        plumber.execute("SELECT 'payroll'::regclass")
