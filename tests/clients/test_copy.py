"""COPY TO STDOUT. The expected bytes are those that PostgreSQL 15 writes."""

from pathlib import Path

import psycopg
import pytest

from sample import ALL_ROOMS, ROOMS, TICKS
from server import Weir

AWKWARD = r"""(SELECT 'a"b\c' AS a, '' AS "b|c", NULL AS n, 'N' AS "N", E'x,\t\n' AS e)"""


def copied(connection: psycopg.Connection, statement: str) -> bytes:
    with connection.cursor().copy(statement) as copy:
        return b"".join(bytes(block) for block in copy)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", b'a"b\\\\c\t\t\\N\tN\tx,\\t\\n\n'),
        ("(DELIMITER '|', HEADER, NULL '')", b'a|b\\|c|n|N|e\na"b\\\\c|||N|x,\\t\\n\n'),
        ("WITH DELIMITER AS ',' NULL AS '-'", b'a"b\\\\c,,-,N,x\\,\\t\\n\n'),
        ("CSV", b'"a""b\\c","",,N,"x,\t\n"\n'),
        ("(FORMAT 'csv', HEADER 1, NULL 'N')", b'a,b|c,n,"N",e\n"a""b\\c",,N,"N","x,\t\n"\n'),
        ("(FORMAT csv, ESCAPE '\\', HEADER off)", b'"a\\"b\\\\c","",,N,"x,\t\n"\n'),
        ("(FORMAT csv, QUOTE 'N', DELIMITER E'\\t')", b'a"b\\c\tNN\t\tNNNN\tNx,\t\nN\n'),
        ("(FORMAT csv, FORCE_QUOTE *, ENCODING 'utf-8')", b'"a""b\\c","",,"N","x,\t\n"\n'),
        ("CSV QUOTE '''' FORCE QUOTE \"N\", n", b"a\"b\\c,'',,'N','x,\t\n'\n"),
    ],
)
def test_options_shape_the_text(
    connection: psycopg.Connection, options: str, expected: bytes
) -> None:
    assert copied(connection, f"COPY {AWKWARD} TO STDOUT {options}") == expected


def test_a_lone_cell_cannot_pass_for_the_end_mark(connection: psycopg.Connection) -> None:
    assert copied(connection, r"COPY (SELECT '\.') TO STDOUT CSV") == b'"\\."\n'


@pytest.mark.parametrize(
    ("query", "rows"),
    [("SELECT 7, NULL::text", "0002 00000004 00000007 ffffffff"), ("SELECT 7 WHERE false", "")],
)
def test_binary_has_its_header_and_its_end(
    connection: psycopg.Connection, query: str, rows: str
) -> None:
    expected = b"PGCOPY\n\xff\r\n\0" + bytes(8) + bytes.fromhex(rows) + b"\xff\xff"
    assert copied(connection, f"COPY ({query}) TO STDOUT BINARY") == expected


@pytest.mark.parametrize("form", ["text", "binary"])
def test_psycopg_reads_rows_back(connection: psycopg.Connection, form: str) -> None:
    with connection.cursor().copy(f"COPY ({ALL_ROOMS}) TO STDOUT (FORMAT {form})") as copy:
        copy.set_types(["timestamptz", "text", "int8", "bool", "text", "float8"])
        assert list(copy.rows()) == ROOMS


def test_a_table_is_copied_whole_or_by_columns(connection: psycopg.Connection) -> None:
    assert copied(connection, "COPY public.Ticks TO STDOUT").count(b"\n") == TICKS
    lines = copied(connection, '/* é */\nCOPY rooms ("CO2", room) TO STDOUT CSV;').split()
    assert sorted(lines) == [b",lab", b"400,lab", b"420,lab", b"500,hall", b"650,hall"]


def test_psql_copies_to_a_file_in_the_session_zone(weir: Weir, tmp_path: Path) -> None:
    file = tmp_path / "rooms.csv"
    command = f"\\copy ({ALL_ROOMS} LIMIT 1) to '{file}' with csv header"
    assert weir.psql("-c", command, PGTZ="Asia/Kolkata").stderr == ""
    assert file.read_text("utf-8") == (
        "time,room,CO2,occupied,state,temperature\n"
        "2026-01-01 05:30:00+05:30,hall,500,f,café's open,18.25\n"
    )


@pytest.mark.parametrize(
    ("statement", "sqlstate"),
    [
        ("COPY ticks TO STDOUT (HEADER, HEADER)", "42601"),
        ("COPY ticks TO STDOUT (COLOUR 'red')", "42601"),
        ("COPY ticks TO STDOUT (QUOTE '|')", "0A000"),
        ("COPY ticks TO STDOUT (DELIMITER '||')", "0A000"),
        ("COPY ticks TO STDOUT (DELIMITER 'n')", "22023"),
        ("COPY ticks TO STDOUT CSV FORCE QUOTE nothing_here", "42703"),
        ("COPY ticks (n, n) TO STDOUT", "42701"),
        ("COPY (SELECT 1 / (n - 4000) FROM ticks) TO STDOUT", "22012"),
    ],
)
def test_a_failed_copy_has_its_code_and_the_session_goes_on(
    connection: psycopg.Connection, statement: str, sqlstate: str
) -> None:
    with pytest.raises(psycopg.Error) as refusal:
        copied(connection, statement)
    assert refusal.value.sqlstate == sqlstate
    assert copied(connection, "COPY (SELECT 1) TO STDOUT") == b"1\n"


@pytest.mark.parametrize("target", ["FROM STDIN", "FROM '{}'", "TO '{}'", "TO PROGRAM 'touch {}'"])
def test_any_other_copy_is_refused_and_touches_no_file(
    connection: psycopg.Connection, tmp_path: Path, target: str
) -> None:
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
        connection.execute("COPY ticks " + target.format(tmp_path / "ticks"))
    assert list(tmp_path.iterdir()) == []
