"""Text that is nearly valid is read as PostgreSQL reads it, or refused.

WEIR_TEST_SEED and WEIR_TEST_INPUTS choose other mutations, or more.
"""

import os
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from random import Random

import pytest

from postgres_compare import Answer, Session, bad_error, difference
from server import HOST, Weir
from test_postgres import postgres_dsn, postgres_server  # noqa: F401

SEED = int(os.environ.get("WEIR_TEST_SEED", 1))
COUNT = int(os.environ.get("WEIR_TEST_INPUTS", 60))

TOKEN = re.compile(r"\d+|[A-Za-z]+|.", re.S)
ODD = [*" \t\n.,:-+/\\\"'0159éß😀", "00", "60", "99", "2147483648", "99999999999999999999"]
# Weir keeps the digits of a time that PostgreSQL rounds to microseconds.
NANOSECONDS = re.compile(r"\.\d{7}.*::time")


@dataclass(frozen=True)
class Reader:
    """Each `$1`, `$2` of a call takes that part of a sample. Parts are set apart by ` ¦ `."""

    calls: list[str]
    samples: list[str]
    words: str = ""


DATES = ["2024-02-29", "20240229", "1/8/1999", "8-Jan-99", "Mon, January 8, 1999", "1999.01.08"]
TIMES = ["04:05:06.789", "040506", "4:05 PM", "23:59:60", "24:00", "04:05:06-08:00", "04:05 PST"]
TIME_FIELDS = (
    "YYYY YYY YY Y Y,YYY IYYY IW ID IDDD MM Mon MONTH month DD DDD D Dy Day HH HH12 HH24 MI SS MS "
    "US FF3 SSSS AM p.m. TZ TZH TZM OF Q WW W CC J RM BC FM FX TM TH th"
)
NUMBER_FIELDS = "9 0 99 . , D G S MI PL SG PR L FM TH th V EEEE RN B C"
READERS = {
    "date": Reader(["$1::date"], DATES, "T Z AD BC jan sept Tue epoch J 12:00"),
    "time": Reader(["$1::time", "$1::time(1)"], TIMES, "T Z am pm allballs 2024-03-10 UTC"),
    "timestamp": Reader(
        ["$1::timestamp", "$1::timestamptz", "$1::date"],
        [
            *(f"{date} {time}" for date, time in zip(DATES, TIMES, strict=False)),
            "2024-03-31T01:30:00.5Z",
            "2024-10-27 01:30 Europe/London",
            "20240310T023000+0530",
            "2024-03-10 02:30:00 UTC+3",
        ],
        "T Z am pm AD CET EST5EDT Etc/GMT GMT Sat",
    ),
    "interval": Reader(
        ["$1::interval", "interval $1 minute", "interval $1 day to second", "interval $1 year"],
        [
            "1 year 2 mons -3 days +04:05:06.5",
            "@ 1.5 weeks 2 hours ago",
            "1-2 3 4:05",
            "1d2h3m4s",
            "P1Y2M3.5DT4H5M6S",
            "P0001-02-03T04:05:06",
            "90",
            "-1:30.5",
        ],
        "ms us decade century mil qtr w min sec y e",
    ),
    "number": Reader(
        [
            f"$1::{kind}"
            for kind in ["numeric", "numeric(6, 2)", "float8", "float4", "int8", "int2"]
        ],
        ["12", "-32768", "+1.50", ".5e-3", "1E+38", "4.9e-324", "NaN", "-Infinity", " 9999.995 "],
        "e inf x _ 308 45",
    ),
    "bool": Reader(["$1::bool"], ["true", "f", " yes", "no", "on", "OFF", "1"], "t o tr"),
    "array": Reader(
        ["$1::text[]", "$1::int4[]", "to_json($1::text[])"],
        ["{1,2,NULL}", '{"a b", c\\,d ,"NULL",""}', "{}", "{{1},{2}}", "[1:2]={1,2}", '{ "1" }'],
        "null { }",
    ),
    "bytes": Reader(
        ["$1::bytea", "decode($1, 'hex')", "decode($1, 'base64')", "decode($1, 'escape')"],
        ["\\xDEad be", "a\\000\\\\\\377", "00ff 10", "YWJj ZA==", "YWI="],
        "x = 4",
    ),
    "json": Reader(
        [
            "$1::json",
            "$1::jsonb",
            "$1::json ->> 'a'",
            "$1::json ->> 0",
            "json_strip_nulls($1::json)",
            "jsonb_pretty($1::jsonb)",
        ],
        [
            '{"a": [1, -2.50e+1, null], "b": {"a": null}, "a": "\\u00e9\\n"}',
            '["\\ud83d\\ude00\\/", true, {}, []]',
            "-0.0",
            '"a"',
        ],
        "u0000 ud800 E false",
    ),
    "write_time": Reader(
        [
            "to_char(timestamptz '2021-01-03 00:04:05.678912Z', $1)",
            "to_char(timestamp '1999-12-31 13:00', $1)",
            "to_char(interval '14 mons -3 days 27:04:05.6', $1)",
        ],
        ["YYYY-MM-DD HH24:MI:SS.US", 'FMDay, DDth "of" Month', "IYYY-IW", "HH12 AM TZ", "Q"],
        TIME_FIELDS,
    ),
    "read_time": Reader(
        ["to_timestamp($1, $2)", "to_date($1, $2)"],
        [
            "2024-02-29 13:04:05.678 ¦ YYYY-MM-DD HH24:MI:SS.MS",
            "20240229 ¦ YYYYMMDD",
            "5th Dec 99, 12 pm ¦ DDth Mon YY, HH12 am",
            "2021-53-7 ¦ IYYY-IW-ID",
            "2024 060 -05:30 ¦ YYYY DDD TZH:TZM",
            '2024-03-31T01 ¦ FXYYYY-MM-DD"T"HH24',
        ],
        TIME_FIELDS,
    ),
    "write_number": Reader(
        [f"to_char($1::{kind}, $2)" for kind in ["numeric", "float8", "float4", "int4"]],
        [
            "-1234.567 ¦ 9,999.99",
            "0.05 ¦ FM990.099",
            "12 ¦ S0999th",
            "-485 ¦ 999PR",
            "0.00048 ¦ 9.99EEEE",
            '0 ¦ "n" L99D9MI',
        ],
        NUMBER_FIELDS,
    ),
    "read_number": Reader(
        ["to_number($1, $2)"],
        ["12,454.8- ¦ 99G999D9S", "-0.50 ¦ S9.99", "<12> ¦ 99PR", "$1,234 ¦ L9,999", " 42 ¦ FM999"],
        NUMBER_FIELDS,
    ),
    "regex": Reader(
        [
            "$1 ~ $2",
            "$1 ~* $2",
            "regexp_match($1, $2)",
            "substring($1 from $2)",
            "regexp_replace($1, $2, '<\\1\\&>', 'g')",
            "regexp_split_to_array($1, $2)",
            "regexp_count($1, $2, 1, 'n')",
        ],
        [
            "room-12 b ¦ ^([a-z]+)-(\\d{1,2})",
            "abcd abc ¦ (a|ab)(c|bcd)?",
            "aXbxc ¦ (.*?)x(.*)",
            "café au\nlait ¦ \\m[[:alpha:]]+\\M$",
            "a.b]c ¦ (?:[^]a-]|\\.)*",
            "aaab ¦ (a*)+(b?)",
        ],
        "( ) [ ] { } | * + ? ^ $ \\w \\s \\y \\b \\W \\Z \\x61 (?i) {2} && ~~ a b",
    ),
    "like": Reader(
        ["$1 LIKE $2", "$1 ILIKE $2", "$1 LIKE $2 ESCAPE '#'"],
        ["abc ¦ a%", "a_c ¦ a\\__", "Café ¦ %_É", "50% ¦ %#%", "abab ¦ %ab%b"],
        "% _ # a",
    ),
    "similar": Reader(
        ["$1 SIMILAR TO $2", "$1 SIMILAR TO $2 ESCAPE '#'", "substring($1, $2, '#')"],
        ["abc ¦ %(b|d)_", "a.1 ¦ [a-c].[[:digit:]]+", 'foobar ¦ %#"o_b#"%', "aa ¦ a{2}b?"],
        "% _ # ( ) [ ] | * ^ $",
    ),
    "format": Reader(
        ["format($1, 'a b', 5, NULL, -3)"],
        ["%s and %I", "%2$s %1$L %%", "%-6s|%*s", "%1$*4$s", "%3$L %s"],
        "% $ * s I L",
    ),
}
# PostgreSQL has no such patterns, so only the way in which Weir fails is checked.
STRFTIME = Reader(
    [f"to_char({value}, $1)" for value in ["now()", "current_date", "localtime", "localtimestamp"]]
    + ["to_timestamp('2024-02-29 13:04:05', $1)", "to_date('2024-02-29', $1)"],
    ["%Y-%m-%d %H:%M:%S", "%F", "%s%.3f", "%-d %b %:z"],
    "% %Z %+ %#z %c %U %j %9f",
)


def mutated(text: str, spare: list[str], random: Random) -> str:
    tokens = TOKEN.findall(text) if random.random() < 0.7 else list(text)
    for _ in range(random.choice([0, 1, 1, 1, 2, 2, 3])):
        at = random.randint(0, len(tokens))
        new = random.choice(ODD if random.random() < 0.3 else spare)
        tokens[at : at + random.choice([0, 0, 1, 1, 2])] = [new] if random.random() < 0.7 else []
    return "".join(tokens)


def statements(reader: Reader, seed: int, count: int) -> Iterator[str]:
    random = Random(seed)
    spare = TOKEN.findall("".join(reader.samples).replace(" ¦ ", "")) + reader.words.split() * 2
    for _ in range(count):
        parts = random.choice(reader.samples).split(" ¦ ")
        at = random.randrange(len(parts))
        parts[at] = mutated(parts[at], spare, random)
        quoted = ["'" + part.replace("'", "''") + "'" for part in parts]
        call = random.choice(reader.calls).replace("$1", "{0}").replace("$2", "{1}")
        yield f"SELECT {call.format(*quoted)} AS v"


def differences(sqls: Iterator[str], weir: Session, postgres: Session | None) -> Iterator[str]:
    for sql in dict.fromkeys(sqls):
        found = weir.run(sql)
        problem = bad_error(found)
        if postgres and isinstance(found, Answer) and not NANOSECONDS.search(sql):
            problem = difference(sql, found, postgres.run(sql))
        if problem:
            yield f"{sql!r}\n    {problem}"


@pytest.fixture
def session(weir: Weir) -> Iterator[Session]:
    with closing(Session(f"host={HOST} port={weir.pg_port} user=weir dbname=weir")) as session:
        yield session


@pytest.mark.parametrize("name", READERS)
def test_mutated_text_is_read_as_by_postgres_or_refused(
    name: str,
    session: Session,
    postgres_dsn: str,  # noqa: F811
) -> None:
    with closing(Session(postgres_dsn)) as postgres:
        reports = list(differences(statements(READERS[name], SEED, COUNT), session, postgres))
    assert not reports, "\n".join([f"WEIR_TEST_SEED={SEED}", *reports])


def test_mutated_strftime_patterns_fail_cleanly(session: Session) -> None:
    reports = list(differences(statements(STRFTIME, SEED, COUNT), session, None))
    assert not reports, "\n".join([f"WEIR_TEST_SEED={SEED}", *reports])
