"""Sends what Grafana's PostgreSQL data source sends, in the way that it does."""

import re
from datetime import datetime

import psycopg

ON_SEARCH_PATH = """
    quote_ident(table_schema) IN (
    SELECT
      CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
    FROM
      generate_series(
        array_lower(string_to_array(current_setting('search_path'),','),1),
        array_upper(string_to_array(current_setting('search_path'),','),1)
      ) as i,
      string_to_array(current_setting('search_path'),',') s
    )"""

TABLE_PICKER = f"""SELECT
    CASE WHEN {ON_SEARCH_PATH}
      THEN quote_ident(table_name)
      ELSE quote_ident(table_schema) || '.' || quote_ident(table_name)
    END AS "table"
    FROM information_schema.tables
    WHERE quote_ident(table_schema) NOT IN ('information_schema', 'pg_catalog',
      '_timescaledb_cache', '_timescaledb_catalog', '_timescaledb_internal',
      '_timescaledb_config', 'timescaledb_information', 'timescaledb_experimental')
    ORDER BY CASE WHEN {ON_SEARCH_PATH} THEN 0 ELSE 1 END, 1"""


def column_picker(table: str) -> str:
    return f"""SELECT quote_ident(column_name) AS "column", data_type AS "type"
    FROM information_schema.columns
    WHERE
      CASE WHEN array_length(parse_ident('{table}'),1) = 2
        THEN quote_ident(table_schema) = (parse_ident('{table}'))[1]
          AND quote_ident(table_name) = (parse_ident('{table}'))[2]
        ELSE quote_ident(table_name) = '{table}'
          AND {ON_SEARCH_PATH}
      END"""


def expand(query: str, start: datetime, end: datetime, step: int, timescale: bool = False) -> str:
    """Expands the time macros for a range in UTC, and an interval of `step` seconds."""
    first, last = (f"'{time.isoformat().replace('+00:00', 'Z')}'" for time in (start, end))
    bucket = rf"floor(extract(epoch from \1)/{step})*{step}"
    if timescale:
        bucket = rf"time_bucket('{step}.000s',\1)"
    for macro, expansion in [
        (r"timeGroupAlias\(([^,]+), \$__interval\)", f'{bucket} AS "time"'),
        (r"timeFilter\(([^)]+)\)", rf"\1 BETWEEN {first} AND {last}"),
        (r"timeFrom\(\)", first),
        (r"timeTo\(\)", last),
    ]:
        query = re.sub(rf"\$__{macro}", expansion, query)
    assert "$__" not in query, f"a macro is left in: {query}"
    return query


def ask(connection: psycopg.Connection, query: str) -> list[tuple]:
    """Uses the simple protocol, and like Grafana takes no rows but those of a SELECT."""
    cursor = psycopg.ClientCursor(connection).execute(query)
    assert cursor.statusmessage.startswith("SELECT")
    return cursor.fetchall()
