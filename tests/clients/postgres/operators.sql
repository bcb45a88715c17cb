-- Precedence
SELECT 2 + 3 * 4, 2 * 3 % 4, 7 - 2 - 1, 8 / 2 / 2, 2 * 3 ^ 2;
SELECT -2 ^ 2, 2 ^ 3 ^ 2, 2 ^ -1, - - 2, -(2) ^ 2, -2 * -3;
SELECT 1 << 2 + 1, 1 | 2 & 4, 6 & 3 | 8, 1 # 3 << 1, 8 >> 1 | 1;
SELECT @ 1 - 2, ~ 1 + 1, |/ 9 + 7, @ -3 * 2, ~ 1 & 3, 2 * @ 1 - 4;
SELECT 'a' || 1 + 2, 1 + 2 || 'a', 'a' || 'b' = 'ab', 1 << 1 || 'a';
SELECT 'ab' LIKE 'a' || '%', 'a' || 'b' LIKE 'ab', 'a' || 'b' ~ 'b', 'a' LIKE 'a' = true;
SELECT 'ab' ~ 'a' || 'x';
SELECT true = 'a' LIKE 'a', true = 1 IN (1), true = 2 BETWEEN 1 AND 3, false < 'a' SIMILAR TO 'a';
SELECT NOT 1 = 2, NOT true AND false, NOT NULL IS NULL, true OR true AND false, NOT NOT true;
SELECT true = NOT false, true AND NOT false OR false, NOT 1 IN (2), NOT 2 BETWEEN 3 AND 4;
SELECT 1 = 1 IS TRUE, 1 = NULL IS NULL, 1 + NULL IS NULL, NULL IS NULL IS NULL, 1 IS NULL = false;
SELECT 1 IS DISTINCT FROM 2 AND false, 1 IS DISTINCT FROM 1 OR true, true IS DISTINCT FROM 1 = 2, 2 IS NOT DISTINCT FROM 1 + 1;
SELECT 2 BETWEEN 1 AND 3 AND false, 2 BETWEEN 0 + 1 AND 1 + 1, 2 BETWEEN 1 AND 3 = true, 2 BETWEEN 1 AND 3 IS TRUE;
SELECT 3 BETWEEN 1 | 2 AND 1 << 2, 'b' BETWEEN 'a' || 'a' AND 'b' || 'b', 1 + 1 IN (2), 1 | 2 IN (3);
SELECT -1::int2, -'1'::int, 2 ^ '2'::int, -1.5::int, 1 + 1::text::int;
SELECT -1::text;
SELECT -2147483648, -(2147483648), - 9223372036854775808, -9223372036854775809;
SELECT -2147483648::int;
SELECT timestamp '2024-07-01' AT TIME ZONE 'Europe/Paris' + interval '1 hour', timestamp '2024-07-01' AT TIME ZONE 'UTC' AT TIME ZONE 'Asia/Tokyo';
SELECT '2024-07-01'::timestamp AT TIME ZONE 'UTC'::text = '2024-07-01Z', interval '1 day' * 2 + interval '1 hour' / 2, -interval '1 day' * 2;
SELECT '{"a": {"b": 2}}'::jsonb -> 'a' ->> 'b' || 'x', '{"a": 1}'::jsonb ->> 'a' = '1', '[1, 2]'::jsonb -> 0 + 1, '[1, 2]'::jsonb -> -1;
SELECT 1 OPERATOR(pg_catalog.+) 2 * 3, 2 OPERATOR(pg_catalog.*) 3 + 1, 1 OPERATOR(pg_catalog.=) 1;
-- gives: t
SELECT 1 < 2 = true;
-- gives: t
SELECT 1 = 1 = true;

-- Where one token ends
SELECT x>-1, x<-1, x=-1, x<>-1, x>=-1, x<=+1 FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y);
SELECT x*-1, x/-1, x+-1, x-+1, x- -1, x*+-1 FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y);
SELECT 5%-2;
-- gives: 0.5
SELECT 2^-1;
-- gives: t
SELECT 1!=-1;
SELECT 1 != 2, 1/* a /* nested */ comment */+1;
SELECT 1., .5, 1e2, 1.5E-2, 00012, 1.e1;
SELECT 'it''s', E'a\tb\'\\', $$a'b$$, $q$ $$ $q$, U&'\00e9', 'a\b';
SELECT E'\x41\101\u00e9\q';
-- gives: t
SELECT 1 == 1;
SELECT 1 <=> 1;
SELECT 5 !;
SELECT 'a' 'b';

-- Three-valued logic
SELECT p, q, p AND q, p OR q, NOT p FROM (VALUES (true), (false), (NULL)) l(p), (VALUES (true), (false), (NULL)) r(q);
SELECT p, q, p = q, p <> q, p < q, p IS DISTINCT FROM q, p IS NOT DISTINCT FROM q FROM (VALUES (true), (false), (NULL)) l(p), (VALUES (true), (false), (NULL)) r(q);
SELECT p, p IS TRUE, p IS NOT TRUE, p IS FALSE, p IS NOT FALSE, p IS UNKNOWN, p IS NOT UNKNOWN FROM (VALUES (true), (false), (NULL)) l(p), (VALUES (true), (false), (NULL)) r(q) WHERE q;
SELECT p, p OR NOT p, p AND NOT p, p = p, p = true, p <> false, p AND NULL, p OR NULL FROM (VALUES (true), (false), (NULL)) l(p), (VALUES (true), (false), (NULL)) r(q) WHERE q;
SELECT p, q, p OR (p AND q), p AND (p OR q), (p AND q) OR (p AND NOT q) FROM (VALUES (true), (false), (NULL)) l(p), (VALUES (true), (false), (NULL)) r(q);
SELECT p, q FROM (VALUES (true), (false), (NULL)) l(p), (VALUES (true), (false), (NULL)) r(q) WHERE NOT (p AND q);
SELECT p, q FROM (VALUES (true), (false), (NULL)) l(p), (VALUES (true), (false), (NULL)) r(q) WHERE (p OR q) IS NOT TRUE;
SELECT p, q, CASE WHEN p THEN q ELSE false END, CASE WHEN p THEN true WHEN q THEN false END, CASE WHEN p THEN true ELSE false END FROM (VALUES (true), (false), (NULL)) l(p), (VALUES (true), (false), (NULL)) r(q);
SELECT x, x = x, x <> x, x * 0, x - x, x % 1, x & 0, x # x FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y);
SELECT x, x = 0 AND x = 2, x > 1 AND x < 1, x = 0 OR x <> 0, x >= 2 AND x <= 2 FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y);
SELECT x FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y) WHERE NOT (x = 0 AND x = 2);
SELECT x, x ISNULL, x NOTNULL, x = NULL, NULL = NULL, NULL IS NULL FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y);
SELECT x, x BETWEEN 0 AND NULL, x NOT BETWEEN NULL AND 1, x BETWEEN 2 AND 0, x BETWEEN SYMMETRIC 2 AND 0, x NOT BETWEEN SYMMETRIC y AND 1 FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y);
SELECT 1 IS TRUE;
SELECT 1 AND true;
SELECT NOT 'a'::text;
SELECT 1 WHERE 1;

-- Comparisons
SELECT v, v = 0, v > 1e308, v = 'NaN', v < 0, v IN (0, 'NaN'), v IS DISTINCT FROM 0 FROM (VALUES (0::float8), ('-0'), ('NaN'), ('NaN'), ('Infinity'), (1.5), (NULL)) t(v);
SELECT v FROM (VALUES (0::float8), ('-0'), ('NaN'), ('NaN'), ('Infinity'), (1.5), (NULL)) t(v) WHERE v >= 0;
SELECT 9007199254740993 = 9007199254740992::float8, 9007199254740993 = 9007199254740992.0, 16777217 = 16777216::float4;
SELECT 0.1::float4 = 0.1, 0.1::float4 = 0.1::float8, 0.1::float4 = '0.1', 0.1::float4 IN (0.1), 0.1::float4 IN (0.1, 0.2);
SELECT x, x = 2.0, x > 1.5, x <= -0.5, x < 3000000000, x <> 1e30, x::int2 = 65538 FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y);
SELECT 1.0 = 1.00, 'NaN'::numeric > 'Infinity', interval '1 year' = interval '360 days', time '24:00' > time '23:59';
SELECT date '2024-01-01' = timestamp '2024-01-01', date '2024-01-01' < timestamptz '2024-01-01 00:00:01';
SELECT 'a' < 'B', 'é' > 'z', '' < ' ', 'a' = 'a ', '\x00'::bytea > '';
SELECT ARRAY[1, NULL] = ARRAY[1, NULL], ARRAY[1, NULL] > ARRAY[1, 2], ARRAY[1] < ARRAY[1, 0], ARRAY[1.0] = ARRAY[1.00];
SELECT '{"a": 1.0}'::jsonb = '{"a": 1}', '[]'::jsonb < '{}', 'true'::jsonb > '9';
SELECT '1'::json = '1'::json;
SELECT 1 = true;
SELECT 1 = '1'::text;
SELECT date '2024-01-01' > 20240101;

-- Quoted constants take a type from where they stand
SELECT '1' + 1, 1.5 * '2', '10' > 9, '10' > '9', '1' || '2', ' 1 ' = 1;
SELECT 't' AND 'yes', NOT 'off', 'true' IS TRUE, CASE WHEN 'f' THEN 1 ELSE 2 END;
SELECT date '2024-03-01' - '2024-02-01', timestamp '2024-03-01' + '1 day', timestamp '2024-03-01' - '2024-02-01', interval '1 day' * '2';
SELECT abs('-1.5'), round('2.5'), length('abc'), sqrt('4'), '2' ^ '3';
SELECT NULL + 1, NULL || 'a', NULL::int || 'a', -NULL::int, ARRAY[1] || NULL, ARRAY[1] || '{2}';
SELECT '2' IN (1, 2), 2 IN ('1', '2'), '2' IN ('02'), 2 IN (1.5, '2.0'), '5' BETWEEN 1 AND 10;
SELECT pg_typeof('a')::text, pg_typeof(NULL)::text, pg_typeof((SELECT 'a'))::text, pg_typeof(coalesce(NULL, NULL))::text;
SELECT '1.5' + 1;
SELECT 1 = 'a';
SELECT 1::int2 = '40000';
SELECT '1' + '1';
SELECT NULL + NULL;
SELECT -'1';
SELECT date '2024-03-01' + '1';
SELECT 1 || 2;
SELECT length(1);
SELECT 1 LIKE '1';
SELECT x = 'a' FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y) WHERE false;

-- The type of a result
SELECT 1::int2 + 1::int2, 1::int2 + 1, 1 + 1::int8, 1 + 1.0, 1::float4 + 1::float4, 1::float4 + 1, 1.0 + 1::float4;
SELECT coalesce(1, 2.5), coalesce(NULL, 1::int2, 2::int8), coalesce(1.5, 1::float4), coalesce(NULL, '1', 2);
SELECT nullif(1, 1.0), nullif(1, 2.5), nullif(1, 2::int8), nullif(1.5, 2::float8), nullif('a', 'b'), nullif(1, NULL), nullif(NULL, 1);
SELECT greatest(1, 2.5, NULL), least(NULL, NULL), greatest('a', 'B'), least(1::float4, 2), greatest('NaN'::float8, 1), least(1.0, 1.00);
SELECT greatest(date '2024-01-02', timestamp '2024-01-01 12:00'), least(interval '1 month', '29 days');
SELECT CASE WHEN true THEN 1 ELSE 2.5 END, CASE WHEN false THEN 'a' END, CASE WHEN true THEN '1' ELSE 2 END, CASE WHEN true THEN NULL END;
SELECT x, CASE x WHEN 2.0 THEN 'two' WHEN NULL THEN 'never' WHEN y * 2 THEN 'double' WHEN 2 THEN 'late' ELSE 'other' END FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y);
SELECT ARRAY[1, 2.5], ARRAY['1', 2], ARRAY[NULL], ARRAY[]::int[], ARRAY[1.5]::int[];
SELECT CASE '1' WHEN 1 THEN 1 END;
SELECT CASE WHEN true THEN 1 ELSE 'a' END;
SELECT CASE WHEN true THEN 1 ELSE true END;
SELECT coalesce(1, 'a'::text);
SELECT greatest(1, date '2024-01-01');
SELECT ARRAY[];

-- A guard keeps a row from what would fail on it
SELECT x FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y) WHERE x <> 0 AND y / x > 1;
SELECT x FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y) WHERE x = 0 OR y / x > 1;
SELECT x FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y) WHERE NOT (x = 0 OR y / x > 1);
SELECT x, x <> 0 AND y / x > 1, x = 0 OR y / x > 1 FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y);
SELECT x FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y) WHERE x <> 0 AND y / x > 1 AND y / x < 5;
SELECT x FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y) WHERE (x > 0 AND y / x > 1) OR (x < 0 AND y / x < -1);
SELECT CASE WHEN x <> 0 THEN y / x END, CASE WHEN x = 0 THEN 0 ELSE y / x END, CASE x WHEN 0 THEN 0 ELSE y / x END FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y);
SELECT CASE WHEN x = 0 THEN 'none' WHEN y / x > 1 THEN 'many' WHEN y / x = 0 THEN 'few' END FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y);
SELECT y / nullif(x, 0), coalesce(x, 1 / (y - 5 + coalesce(0 * x, 1))), coalesce(y, 1 / x) FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y);
SELECT CASE WHEN x > 0 THEN ln(x) END, CASE WHEN x >= 0 THEN sqrt(x) END FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y);
SELECT CASE WHEN false THEN 1 / 0 ELSE 1 END, coalesce(1, 1 / 0), false AND 1 / 0 = 1, true OR 1 / 0 = 1;
SELECT y / x FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y) WHERE x <> 0;
SELECT * FROM (SELECT y / x AS ratio FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y) WHERE x <> 0) s WHERE ratio > 1;
SELECT sum(y / x) FILTER (WHERE x <> 0), sum(CASE WHEN x <> 0 THEN y / x END) FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y);
SELECT x, sum(y) / x FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y) GROUP BY x HAVING x <> 0 AND sum(y) / x > 1;
SELECT v::int FROM (VALUES ('1'), ('x'), ('22')) t(v) WHERE v ~ '^\d+$' AND v::int > 1;
SELECT x, k FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y) JOIN (VALUES (1, true), (3, false), (4, NULL)) c(k, z) ON x <> 0 AND k / x = 2;
SELECT x FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y) WHERE x <> 0 AND (SELECT y / x) > 1;
SELECT count(*) FROM (SELECT y / x FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y)) s;
SELECT y / x FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y);
SELECT x + 2147483647 > 0 FROM (VALUES (0, 5), (2, 5), (NULL, 5), (-1, NULL), (10, 5)) t(x, y);
