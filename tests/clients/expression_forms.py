"""What random expressions are made of: constants at the edges of each type, and forms to join them.

The overloads of each operator and function, and the casts, come from PostgreSQL's own catalog.
"""

import re
from collections import defaultdict
from dataclasses import dataclass

from postgres_compare import Session

WALL_TIMES = (
    "2024-01-31 00:00|2024-02-29 23:59:59.999999|2023-02-28 12:00|2024-03-31 01:30|2024-10-27 01:30"
    "|2024-03-10 02:30|2024-11-03 01:30|2024-04-07 01:45|2024-03-30 01:00|2021-01-03 06:07:08.5"
    "|1970-01-01 00:00|1969-12-31 23:59:59.5|2000-01-01 00:00|2024-12-30 12:30|2100-02-28 18:00"
)
# Each type's constants, as they are written between quotes.
SPELLINGS = {
    "bool": "t|f|true|no",
    "int2": "0|1|-1|2|3|-7|10|100|32767|-32768",
    "int4": "0|1|-1|2|3|-3|5|7|12|31|-60|1000|46341|2147483647|-2147483648",
    "int8": "0|1|-1|2|7|-10|64|3000000000|9007199254740993|9223372036854775807"
    "|-9223372036854775808",
    "numeric": "0|0.00|1|-1|0.5|-0.5|1.5|2.5|-2.5|1.10|0.001|3.14159|1.005|99.995|1e3|12345.678"
    "|2147483647.5|123456789012345678901234567890123456789.5|NaN|Infinity",
    "float4": "0|-0|1|-1|0.1|0.5|2.5|-3.5|100|16777217|1e-7|3.4e38|NaN|-Infinity",
    "float8": "0|-0|1|-1|0.1|0.5|1.5|2.5|-2.5|30|90|21.45|1e15|1e-5|9007199254740993|1.7e308|5e-324"
    "|NaN|Infinity",
    "text": "| |a|b|abc|ABC|a,b,,c|  two words |it''s|50%_|a\\b|\"q\"|é|naïve Ñ|日本語|😀x"
    "|12|-1.5|t|2024-02-29",
    "bytea": "|abc|\\x00|\\xff00|\\xc3a9|a\\\\b",
    "date": "2024-01-31|2024-02-29|2023-02-28|2024-03-31|2024-10-27|2024-03-10|2024-12-30"
    "|2021-01-03|1970-01-01|1969-12-31|2000-01-01|1900-03-01",
    "time": "00:00|01:30|12:00|06:07:08.5|23:59:59.999999|24:00",
    "timestamp": WALL_TIMES,
    "timestamptz": WALL_TIMES + "|2024-10-27 00:30Z|2024-10-27 01:30Z|2024-06-30 23:30-05:30",
    "interval": "0|1 day|-1 day|24 hours|1 month|30 days|-1 month|1 year|1.5 months|90 minutes"
    "|0.5 seconds|1 microsecond|1 month -1 day|-1 day 02:03:04.5|1 year 2 months 3 days 04:05:06",
    "json": 'null|1.50|"é"|[]|[1, "a", null]|{"b": 1, "a": {"b": [true]}, "b": 2}',
    "jsonb": 'null|true|1.50|"a"|[]|{}|[1, "a", null]|["a", ["b"]]|{"b": 1, "a": {"b": [true]}}'
    '|{"abc": null, "é": "x"}',
    "int4[]": "{}|{1}|{3,1,2}|{1,NULL,1}|{-2147483648,0}",
    "text[]": '{}|{a}|{a,b}|{a,b,0}|{b,NULL,""}|{"a b","NULL",é}',
}
TYPES = list(SPELLINGS)

# Arguments for which an arbitrary value would nearly always be an error, or take gigabytes.
ROLES = {
    "small": "0|1|2|3|5|12|-1|-2|NULL",
    "month": "1|2|2|3|10|12|13",
    "day": "1|10|27|28|29|31",
    "year": "1970|2000|2023|2024",
    "factor": "0|2|-3|0.5|1.5|0.1|7",
    "seconds": "0|-1.5|0.000001|59.5|1711846800|1729992600.25",
    "field": "microseconds|milliseconds|second|minute|hour|day|month|quarter|year|decade|century"
    "|millennium|epoch|week|dow|isodow|doy|isoyear|timezone|timezone_hour",
    "unit": "'milliseconds'|'second'|'minute'|'hour'|'day'|'week'|'month'|'quarter'|'year'"
    "|'decade'",
    "zone": "'UTC'|'Europe/London'|'America/New_York'|'Asia/Kathmandu'|'EST'|'+03:30'|'UTC-2'",
    "stride": "'15 minutes'|'7 hours'|'1 day'|'1.5 seconds'",
    "like": "'%'|'_'|''|'a%'|'%b%'|'_b_'|'%\\%%'|'A%'|'%É%'|'%o_'|NULL",
    "regex": "'a'|'^a'|'b*'|'.$'|'\\d+'|'\\s+'|'[a-c]+'|'(a)(x)?'|'(\\w+) (\\w+)'|','|''"
    "|'[[:upper:]]'",
    "flags": "'g'|'i'|'gi'|''",
    "replacement": "''|'x'|'[\\&]'|'\\1'|'é'",
    "encoding": "'hex'|'base64'|'escape'",
    "template": "'%s-%s'|'%L, %L'|'%2$s %1$s'|'%5s/%-5s/'|'%I%%'",
    "time_pattern": "'YYYY-MM-DD HH24:MI:SS.US'|'FMDay, FMDD Mon YY'|'IYYY-IW-ID'|'HH12:MI am TZ'"
    "|'Month DDth'|'Q DDD WW D J'|'OF SSSS MS'",
    "span_pattern": "'HH24:MI:SS'|'YYYY MM DD'|'HH12 MS'",
    "number_pattern": "'999'|'FM990.00'|'9,999.9'|'S000'|'999D99MI'|'FM9.999'|'9.99EEEE'",
}

COLUMNS = {
    "bool": ["door"],
    "int2": ["co2::int2"],
    "int4": ["co2::int4"],
    "int8": ["co2"],
    "numeric": ["temp::numeric"],
    "float4": ["temp::float4"],
    "float8": ["temp"],
    "text": ["note", "room", "site"],
    "date": ["time::date"],
    "time": ["time::time"],
    "timestamp": ["time::timestamp"],
    "timestamptz": ["time"],
}

# What may stand for a type without a cast.
NARROWER = {
    "int4": ["int2"],
    "int8": ["int2", "int4"],
    "numeric": ["int4", "int8"],
    "float4": ["int2", "int8", "numeric"],
    "float8": ["int4", "int8", "numeric", "float4"],
    "timestamp": ["date"],
    "timestamptz": ["date", "timestamp"],
}

OPERATORS = "+ - * / % ^ |/ @ & | # ~ << >> || ^@ = <> < <= > >= -> ->> #> #>> #- @> <@ ? ?| ?&"
FUNCTIONS = """
abs sign ceil ceiling floor div mod gcd lcm power exp ln log log10 sqrt degrees radians scale
min_scale trim_scale width_bucket to_hex sin cos tan cot asin acos atan atan2 sind cosd tand asind
acosd atand atan2d sinh cosh tanh asinh acosh atanh
age date isfinite justify_days justify_hours justify_interval
length char_length octet_length bit_length lower upper initcap ascii btrim ltrim rtrim left right
reverse replace translate strpos substr split_part starts_with md5 sha256 quote_ident quote_literal
quote_nullable string_to_array
json_typeof jsonb_typeof json_array_length jsonb_array_length jsonb_strip_nulls jsonb_pretty
"""

# `T` is any one type, `C` any that can be compared, `N` a number and `M` a moment.
# An operand in <> may need brackets, and one in {} never does.
WRITTEN = """
T CASE WHEN {bool} THEN {T} ELSE {T} END
T CASE WHEN {bool} THEN {T} WHEN {bool} THEN {T} END
T CASE {int4} WHEN {int4} THEN {T} WHEN {numeric} THEN {T} ELSE {T} END
int4 CASE {C} WHEN {C} THEN {int4} ELSE {int4} END
T coalesce({T}, {T})
C nullif({C}, {C})
C greatest({C}, {C}, {C})
C least({C}, {C})
bool <bool> AND <bool>
bool <bool> OR <bool>
bool NOT <bool>
bool <bool> IS TRUE
bool <bool> IS NOT FALSE
bool <bool> IS UNKNOWN
bool <T> IS NULL
bool <T> IS NOT NULL
bool <C> IS DISTINCT FROM <C>
bool <C> IS NOT DISTINCT FROM <C>
bool <C> IN ({C}, {C}, {C})
bool <C> NOT IN ({C}, {C})
bool <C> BETWEEN <C> AND <C>
bool <C> NOT BETWEEN SYMMETRIC <C> AND <C>
bool ({C}, {int4}) <= ({C}, {int4})
bool <int4> = ANY ({int4[]})
bool <text> > ALL ({text[]})
text pg_typeof({T})::text
int4 num_nulls({T}, {T})
numeric round({numeric})
float8 round({float8})
numeric trunc({numeric})
float8 trunc({float8})
numeric round({numeric}, {small})
numeric trunc({numeric}, {small})
numeric factorial({small})
numeric <N>::numeric(6, 2)
numeric extract({field} FROM {M})
numeric extract({field} FROM {interval})
float8 date_part('{field}', {M})
timestamp date_trunc({unit}, {timestamp})
timestamptz date_trunc({unit}, {timestamptz})
timestamptz date_trunc({unit}, {timestamptz}, {zone})
interval date_trunc({unit}, {interval})
timestamptz date_bin({stride}, {timestamptz}, {timestamptz})
timestamp <timestamptz> AT TIME ZONE {zone}
timestamptz <timestamp> AT TIME ZONE {zone}
timestamptz <timestamptz>::timestamptz(0)
timestamptz to_timestamp({seconds})
date make_date({year}, {month}, {day})
time make_time({month}, {day}, {factor})
timestamp make_timestamp({year}, {month}, {day}, {small}, 30, {factor})
timestamptz make_timestamptz({year}, {month}, {day}, {small}, 30, {factor}, {zone})
interval make_interval({small}, {small}, {small}, {small}, {small}, {small}, {factor})
interval <interval> * {factor}
interval <interval> / {factor}
date <date> + {day}
date <date> - {small}
bool ({M}, {M}) OVERLAPS ({M}, {M})
text to_char({M}, {time_pattern})
text to_char({interval}, {span_pattern})
text to_char({N}, {number_pattern})
date to_date(to_char({date}, 'DD Mon YYYY'), 'DD Mon YYYY')
timestamptz to_timestamp(<timestamp>::text, 'YYYY-MM-DD HH24:MI:SS')
bool <text> LIKE {like}
bool <text> NOT ILIKE {like}
bool <text> SIMILAR TO {like}
bool <text> ~ {regex}
bool <text> !~* {regex}
text regexp_replace({text}, {regex}, {replacement}, {flags})
text substring({text} FROM {regex})
text[] regexp_match({text}, {regex})
text[] regexp_split_to_array({text}, {regex})
int4 regexp_count({text}, {regex})
text substring({text} FROM {small} FOR {small})
text overlay({text} PLACING {text} FROM {small} FOR {small})
text trim(LEADING {text} FROM {text})
int4 position(<text> IN <text>)
text lpad({text}, {small}, {text})
text rpad({text}, {small})
text repeat({text}, {small})
text chr({year})
text <text>::varchar(2)
text <text> || <N>
text <M> || <text>
text concat({T}, {text})
text concat_ws({text}, {T}, {T})
text format({template}, {text}, {T})
text encode({bytea}, {encoding})
bytea convert_to({text}, 'UTF8')
json to_json({T})
jsonb to_jsonb({T})
jsonb jsonb_build_object('a', {T}, 'b', {T})
json json_build_array({T}, {text})
jsonb jsonb_set({jsonb}, {text[]}, {jsonb})
int4[] ARRAY[{int4}, {int4}]
text[] ARRAY[{text}, {text}]
int4 ({int4[]})[{small}]
text[] ({text[]})[{small}:{small}]
int4[] <int4[]> || <int4>
text[] array_cat({text[]}, {text[]})
int4[] array_remove({int4[]}, {int4})
int4 array_position({text[]}, {text})
int4 array_length({int4[]}, 1)
int4 cardinality({text[]})
text array_to_string({int4[]}, {text}, {text})
bool <int4[]> @> <int4[]>
bool <text[]> && <text[]>
"""
FAMILIES = {
    "T": TYPES,
    "C": [kind for kind in TYPES if kind != "json"],
    "N": ["int2", "int4", "int8", "numeric", "float4", "float8"],
    "M": ["date", "timestamp", "timestamptz"],
}
FAMILY = re.compile(r"\b[TCNM]\b")
SLOT = re.compile(r"([<{])([\w\[\]]+)[>}]")

CATALOG = """
WITH types AS (SELECT name::regtype::oid AS id, name FROM unnest('{%(types)s}'::text[]) name)
SELECT result.name, oprname, concat('<' || l.name || '> ', oprname, ' <', r.name, '>')
FROM pg_operator JOIN types result ON result.id = oprresult JOIN types r ON r.id = oprright
LEFT JOIN types l ON l.id = oprleft
WHERE oprname = ANY ('{%(operators)s}') AND (oprleft = 0 OR l.id IS NOT NULL)
UNION ALL
SELECT result.name, proname,
  proname || '(' || string_agg('{' || a.name || '}', ', ' ORDER BY n) || ')'
FROM pg_proc p JOIN types result ON result.id = prorettype
CROSS JOIN unnest(proargtypes) WITH ORDINALITY given(id, n) LEFT JOIN types a ON a.id = given.id
WHERE proname = ANY ('{%(functions)s}') AND prokind = 'f'
GROUP BY p.oid, 1, 2 HAVING every(a.id IS NOT NULL)
UNION ALL
SELECT target.name, template, format(template, source.name, target.name)
FROM types source, types target, unnest(ARRAY['<%%s>::%%s', 'CAST({%%s} AS %%s)']) template
WHERE target.name = 'text' OR (source.id, target.id) IN (SELECT castsource, casttarget FROM pg_cast)
ORDER BY 1, 2, 3
"""
# These read the clock, or take a number that nearly always leads out of the years that Weir has.
LEFT_OUT = re.compile(
    r"age\(\{\w+\}\)|<date> [-+] <int4>|<int4> \+ <date>"
    r"|<interval> [*/] <float8>|<float8> \* <interval>"
)


@dataclass(frozen=True)
class Form:
    """A template such as `<int4> + <int8>`."""

    template: str

    def slots(self) -> list[tuple[str, str]]:
        return SLOT.findall(self.template)

    def is_closed(self) -> bool:
        """Whether an operator beside it can never take a part of it."""
        return "<" not in (bracket for bracket, _ in self.slots())


def forms_by_type(postgres: Session) -> dict[str, list[list[Form]]]:
    """For each type, the forms that give it. Overloads are together, to be chosen as one."""
    lists = {"types": TYPES, "operators": OPERATORS.split(), "functions": FUNCTIONS.split()}
    catalog = postgres.run(CATALOG % {name: ",".join(items) for name, items in lists.items()})
    found = [row for row in catalog.rows if not LEFT_OUT.fullmatch(row[2])]
    for line in WRITTEN.strip().split("\n"):
        letter = FAMILY.search(line)
        lines = [FAMILY.sub(kind, line) for kind in FAMILIES[letter[0]]] if letter else [line]
        for each in lines:
            kind, template = each.split(" ", 1)
            found.append((kind, line, template))

    forms = defaultdict(lambda: defaultdict(list))
    for kind, name, template in found:
        forms[kind][name].append(Form(template))
    return {kind: list(named.values()) for kind, named in forms.items()}
