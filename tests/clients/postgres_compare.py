"""Runs files of statements on Weir and on PostgreSQL, and prints how their answers differ.

A file has one statement to a line. Both servers must give the same column names, types and text,
or both must fail. Rows are compared in order if the statement has an ORDER BY of its own.

  -- zone: Europe/London   sets the session's zone from here on; it starts as UTC
  -- refused               PostgreSQL answers the next statement, and Weir fails
  -- gives: 1|a / 2|NULL   only Weir has the next statement, and these are its rows
  -- same as: SELECT ...   only Weir has the next statement, and PostgreSQL answers this one alike
  -- fails: some words     only Weir has the next statement, and its error has these words

Any other comment is a heading.
"""

import argparse
import math
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import psycopg

from postgres_tables import TABLES, load_postgres, load_weir
from server import Weir

TEXT, TEXT_ARRAY, FLOAT8 = 25, 1009, 701
# "char", name, bpchar, varchar and the reg types, and then their arrays.
SAME_TYPE = dict.fromkeys([18, 19, 1042, 1043, 24, 2205, 2206, 4089, 4096], TEXT)
SAME_TYPE |= dict.fromkeys([1002, 1003, 1014, 1015, 1008, 2210, 2211, 4090, 4097], TEXT_ARRAY)

UNSUPPORTED = "0A000"
DROPPED = "dropped"
TOLERANCE = 1e-12
INTERNALS = re.compile(
    r"(?i:datafusion|\barrow\b|sqlparser|panicked|cannot run a statement of this form)"
    r"|\b(U?Int|Float|Decimal|Date|Time)(8|16|32|64|128|256)\b|\b[iuf](8|16|32|64|128|size)\b"
    r"|Utf8|MonthDayNano|ScalarValue|LogicalPlan|\b(Some|Timestamp|List|Struct|Ident) ?[({]"
    r"|\b(Vec|Option|Arc|Box)<"
)
QUOTED = re.compile(
    r"""\b[eE]'(?:\\.|''|[^'])*'|'[^']*'|"[^"]*"|(\$\w*\$).*?\1|/\*.*?\*/|--.*""",
)
READS_TABLE = re.compile(rf"\b({'|'.join(table.name for table in TABLES)})\b", re.I)
ADDS_FLOATS = re.compile(r"\b(sum|avg|corr|(stddev|var|covar_|regr_)\w*)\(", re.I)

Row = tuple[str | None, ...]


@dataclass(frozen=True)
class Answer:
    names: list[str]
    types: list[int]
    rows: list[Row]

    def __str__(self) -> str:
        return shown(self.rows)


@dataclass(frozen=True)
class Failure:
    state: str
    message: str

    def __str__(self) -> str:
        return f"error {self.state} {self.message[:300]}"


Outcome = Answer | Failure


class Session:
    """A connection that gives cells as the server's own text, and is made anew if it drops."""

    def __init__(self, dsn: str) -> None:
        self.dsn = dsn
        self.zone = "UTC"
        self.connect()

    def connect(self) -> None:
        self.connection = psycopg.connect(
            self.dsn, autocommit=True, prepare_threshold=None, client_encoding="UTF8"
        )
        self.connection.execute("SET statement_timeout = '30s'")
        self.set_zone(self.zone)

    def close(self) -> None:
        self.connection.close()

    def set_zone(self, zone: str) -> None:
        self.zone = zone
        self.connection.execute(f"SET TIME ZONE '{zone}'")

    def run(self, sql: str) -> Outcome:
        try:
            result = self.connection.execute(sql).pgresult
        except psycopg.Error as error:
            if self.connection.broken:
                self.connect()
                return Failure(DROPPED, str(error))
            return Failure(error.sqlstate or "", error.diag.message_primary or str(error))
        columns = range(result.nfields)
        cells = ([result.get_value(row, at) for at in columns] for row in range(result.ntuples))
        return Answer(
            names=[result.fname(at).decode() for at in columns],
            types=[SAME_TYPE.get(result.ftype(at), result.ftype(at)) for at in columns],
            rows=[tuple(cell if cell is None else cell.decode() for cell in row) for row in cells],
        )


def printed(row: Row) -> str:
    return "|".join("NULL" if cell is None else cell for cell in row)


def shown(rows: list[Row]) -> str:
    more = f" ... ({len(rows)} rows)" if len(rows) > 4 else ""
    return " / ".join(printed(row)[:200] for row in rows[:4]) + more if rows else "no rows"


def is_ordered(sql: str) -> bool:
    outer, count = QUOTED.sub(" ", sql), 1
    while count:
        outer, count = re.subn(r"\([^()]*\)", " ", outer)
    return bool(re.search(r"\border\s+by\b", outer, re.I))


def bad_error(outcome: Outcome) -> str | None:
    """What Weir may not do, whatever PostgreSQL does."""
    if isinstance(outcome, Answer):
        return None
    if outcome.state == DROPPED:
        return f"the connection dropped: {outcome.message}"
    if outcome.state.startswith("XX") or INTERNALS.search(outcome.message):
        return f"Weir shows its insides: {outcome}"
    return None


def row_difference(sql: str, found: Answer, wanted: Answer) -> str | None:
    # The last digits of a sum of floats depend on the order in which the rows are read.
    is_inexact = READS_TABLE.search(sql) and ADDS_FLOATS.search(sql)
    inexact = [at for at, kind in enumerate(wanted.types) if is_inexact and kind == FLOAT8]

    def sort_key(row: Row) -> tuple[list[str], list[float]]:
        exact = [repr(cell) for at, cell in enumerate(row) if at not in inexact or cell is None]
        return exact, [float(f"{float(row[at] or 0):.9g}") for at in inexact]

    def is_same_cell(at: int, ours: str | None, theirs: str | None) -> bool:
        if ours == theirs or at not in inexact or ours is None or theirs is None:
            return ours == theirs
        # Numbers that are equal must be printed alike.
        first, second = float(ours), float(theirs)
        return first != second and math.isclose(first, second, rel_tol=TOLERANCE)

    ours, theirs = found.rows, wanted.rows
    if not is_ordered(sql):
        ours, theirs = sorted(ours, key=sort_key), sorted(theirs, key=sort_key)
    for number, (our, their) in enumerate(zip_longest(ours, theirs), 1):
        if None not in (our, their) and all(map(is_same_cell, range(len(our)), our, their)):
            continue
        if len(ours) == len(theirs):
            return f"row {number}: Weir {shown([our])}; PostgreSQL {shown([their])}"
        extra, missing = Counter(ours) - Counter(theirs), Counter(theirs) - Counter(ours)
        return (
            f"Weir has {len(ours)} rows and PostgreSQL {len(theirs)}; "
            f"extra: {shown(list(extra.elements()))}; missing: {shown(list(missing.elements()))}"
        )
    return None


def difference(sql: str, found: Outcome, wanted: Outcome) -> str | None:
    if isinstance(found, Failure) and isinstance(wanted, Failure):
        if found.state == UNSUPPORTED or found.state[:2] == wanted.state[:2]:
            return None
    elif isinstance(found, Answer) and isinstance(wanted, Answer):
        if found.names != wanted.names:
            return f"names: Weir {found.names}; PostgreSQL {wanted.names}"
        if found.types != wanted.types:
            return f"types: Weir {found.types}; PostgreSQL {wanted.types}"
        return row_difference(sql, found, wanted)
    return f"Weir {found}; PostgreSQL {wanted}"


@dataclass(frozen=True)
class Statement:
    line: int
    sql: str
    zone: str
    directive: str
    argument: str


def statements(path: Path) -> Iterator[Statement]:
    zone, directive, argument = "UTC", "", ""
    # Not splitlines, which also splits at characters that a constant may hold.
    for number, line in enumerate(path.read_text(encoding="utf-8").split("\n"), 1):
        if found := re.fullmatch(r"-- zone: (.+)", line):
            zone = found[1]
        elif found := re.fullmatch(r"-- (refused$|gives:|same as:|fails:) ?(.*)", line):
            directive, argument = found.groups()
        elif line.strip() and not line.startswith("--"):
            yield Statement(number, line, zone, directive, argument)
            directive, argument = "", ""


def check(statement: Statement, weir: Session, postgres: Session) -> str | None:
    sql = statement.sql
    found = weir.run(sql)
    if problem := bad_error(found):
        return problem
    if statement.directive == "fails:":
        if isinstance(found, Failure) and statement.argument in found.message:
            return None
        return f"Weir {found}; expected an error with {statement.argument!r}"
    if statement.directive == "gives:":
        if isinstance(found, Answer):
            rows = [printed(row) for row in found.rows]
            given = statement.argument
            if " / ".join(rows) == given:
                return None
            if not is_ordered(sql) and sorted(rows) == sorted(given.split(" / ")):
                return None
        return f"Weir {found}; expected {statement.argument}"
    wanted = postgres.run(statement.argument or sql)
    if statement.directive and isinstance(wanted, Failure):
        return f"PostgreSQL was to answer: {wanted}"
    if statement.directive == "refused":
        return f"Weir was to refuse: {found}" if isinstance(found, Answer) else None
    return difference(sql, found, wanted)


def compare_file(path: Path, weir_dsn: str, postgres_dsn: str) -> Iterator[str]:
    with closing(Session(weir_dsn)) as weir, closing(Session(postgres_dsn)) as postgres:
        for statement in statements(path):
            if statement.zone != weir.zone:
                weir.set_zone(statement.zone)
                postgres.set_zone(statement.zone)
            if problem := check(statement, weir, postgres):
                yield f"{path.name}:{statement.line}: {statement.sql}\n    {problem}"


def command_line(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--weir", required=True, metavar="DSN")
    parser.add_argument("--postgres", required=True, metavar="DSN", help="a database in C.UTF-8")
    return parser


def main() -> int:
    parser = command_line(__doc__)
    parser.add_argument(
        "--load",
        action="store_true",
        help="first write rooms, meters and weather to Weir at WEIR_URL, "
        "and replace the tables of those names in PostgreSQL",
    )
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    if arguments.load:
        if not os.environ.get("WEIR_URL"):
            parser.error("--load writes over HTTP, so set WEIR_URL")
        load_weir(Weir(os.environ["WEIR_URL"], 0, os.environ.get("WEIR_TOKEN", "")))
        load_postgres(arguments.postgres)
    count = 0
    for path in arguments.files:
        for report in compare_file(path, arguments.weir, arguments.postgres):
            print(report, flush=True)
            count += 1
    print(f"{count} differences")
    return 1 if count else 0


if __name__ == "__main__":
    sys.exit(main())
