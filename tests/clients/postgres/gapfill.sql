-- Empty buckets
-- gives: 0|NULL / 1|10 / 2|NULL / 3|NULL / 4|40 / 5|NULL / 6|NULL
SELECT extract(hour FROM b), f FROM (SELECT time_bucket_gapfill('1 hour', time, '2024-01-01 00:00Z', '2024-01-01 07:00Z') AS b, max(v) AS f FROM (VALUES (timestamptz '2024-01-01 01:10Z', 10::float8), ('2024-01-01 04:20Z', 40), ('2024-01-01 05:00Z', NULL)) t(time, v) GROUP BY 1) s ORDER BY b;
-- gives: 0|NULL / 1|1 / 2|NULL / 3|NULL / 4|1 / 5|1 / 6|NULL
SELECT extract(hour FROM b), f FROM (SELECT time_bucket_gapfill('1 hour', time, '2024-01-01 00:00Z', '2024-01-01 07:00Z') AS b, count(*) AS f FROM (VALUES (timestamptz '2024-01-01 01:10Z', 10::float8), ('2024-01-01 04:20Z', 40), ('2024-01-01 05:00Z', NULL)) t(time, v) GROUP BY 1) s ORDER BY b;
-- gives: 0|0 / 1|10 / 2|0 / 3|0 / 4|40 / 5|0 / 6|0
SELECT extract(hour FROM b), f FROM (SELECT time_bucket_gapfill('1 hour', time, '2024-01-01 00:00Z', '2024-01-01 07:00Z') AS b, coalesce(max(v), 0) AS f FROM (VALUES (timestamptz '2024-01-01 01:10Z', 10::float8), ('2024-01-01 04:20Z', 40), ('2024-01-01 05:00Z', NULL)) t(time, v) GROUP BY 1) s ORDER BY b;
-- gives: 0|NULL / 1|NULL / 2|NULL / 3|NULL / 4|NULL / 5|NULL / 6|NULL
SELECT extract(hour FROM b), f FROM (SELECT time_bucket_gapfill('1 hour', time, '2024-01-01 00:00Z', '2024-01-01 07:00Z') AS b, max(v) AS f FROM (VALUES (timestamptz '2024-01-01 01:10Z', 10::float8), ('2024-01-01 04:20Z', 40), ('2024-01-01 05:00Z', NULL)) t(time, v) WHERE v > 99 GROUP BY 1) s ORDER BY b;
-- gives: 1|10 / 2|NULL / 3|NULL / 4|40 / 5|NULL
SELECT extract(hour FROM b), f FROM (SELECT time_bucket_gapfill('1 hour', time, start => '2024-01-01 01:30Z', finish => '2024-01-01 05:01Z') AS b, max(v) AS f FROM (VALUES (timestamptz '2024-01-01 01:10Z', 10::float8), ('2024-01-01 04:20Z', 40), ('2024-01-01 05:00Z', NULL)) t(time, v) GROUP BY 1) s ORDER BY b;
-- Start and finish filter nothing, so a reading outside them keeps its bucket.
-- gives: 1|10 / 2|NULL / 4|40 / 5|NULL
SELECT extract(hour FROM b), f FROM (SELECT time_bucket_gapfill('1 hour', time, '2024-01-01 02:00Z', '2024-01-01 03:00Z') AS b, max(v) AS f FROM (VALUES (timestamptz '2024-01-01 01:10Z', 10::float8), ('2024-01-01 04:20Z', 40), ('2024-01-01 05:00Z', NULL)) t(time, v) GROUP BY 1) s ORDER BY b;
-- same as: WITH g AS (SELECT date_bin('1 hour', time, '2024-01-01Z') AS at, max(co2) AS v FROM rooms WHERE room = 'lab' AND time >= '2024-03-31' AND time < '2024-04-01' GROUP BY at) SELECT b, v FROM generate_series(timestamptz '2024-03-31', '2024-03-31 23:59', '1 hour') b LEFT JOIN g ON g.at = b ORDER BY 1;
SELECT time_bucket_gapfill('1 hour', time) AS b, max(co2) AS v FROM rooms WHERE room = 'lab' AND time >= '2024-03-31' AND time < '2024-04-01' GROUP BY 1 ORDER BY 1;
-- same as: WITH g AS (SELECT room, date_bin('1 hour', time, '2024-01-01Z') AS at, max(co2) AS v FROM rooms WHERE time >= '2024-03-31' AND time < '2024-04-01' GROUP BY room, at) SELECT b, k.room, v FROM generate_series(timestamptz '2024-03-31', '2024-03-31 23:59', '1 hour') b CROSS JOIN (SELECT DISTINCT room FROM g) k LEFT JOIN g ON g.at = b AND g.room IS NOT DISTINCT FROM k.room ORDER BY 2, 1;
SELECT time_bucket_gapfill('1 hour', time) AS b, room, max(co2) AS v FROM rooms WHERE time >= '2024-03-31' AND time < '2024-04-01' GROUP BY 1, 2 ORDER BY 2, 1;
-- same as: WITH g AS (SELECT site, date_bin('1 hour', time, '2024-01-01Z') AS at, avg(temp) AS v FROM rooms WHERE time >= '2024-03-31' AND time < '2024-04-01' GROUP BY site, at) SELECT b, k.site, v FROM generate_series(timestamptz '2024-03-31', '2024-03-31 23:59', '1 hour') b CROSS JOIN (SELECT DISTINCT site FROM g) k LEFT JOIN g ON g.at = b AND g.site IS NOT DISTINCT FROM k.site ORDER BY 2, 1;
SELECT time_bucket_gapfill('1 hour', time) AS b, site, avg(temp) AS v FROM rooms WHERE time >= '2024-03-31' AND time < '2024-04-01' GROUP BY site, b ORDER BY 2, 1;
-- same as: WITH g AS (SELECT room, date_bin('1 hour', time, '2024-01-01Z') AS at, max(co2) AS v FROM rooms WHERE room = 'cellar' GROUP BY room, at) SELECT b, k.room, v FROM generate_series(timestamptz '2024-03-31', '2024-03-31 23:59', '1 hour') b CROSS JOIN (SELECT DISTINCT room FROM g) k LEFT JOIN g ON g.at = b AND g.room IS NOT DISTINCT FROM k.room ORDER BY 2, 1;
SELECT time_bucket_gapfill('1 hour', time) AS b, room, max(co2) AS v FROM rooms WHERE room = 'cellar' AND time >= '2024-03-31' AND time < '2024-04-01' GROUP BY 1, 2 ORDER BY 2, 1;
-- same as: WITH g AS (SELECT date_bin('1 hour', time, '2024-01-01Z') AS at, max(co2) AS v FROM rooms WHERE room = 'lab' AND time >= '2024-03-31' AND time < '2024-04-01' GROUP BY at) SELECT b, sum(v) OVER (ORDER BY b) AS v FROM generate_series(timestamptz '2024-03-31', '2024-03-31 23:59', '1 hour') b LEFT JOIN g ON g.at = b ORDER BY 1;
SELECT time_bucket_gapfill('1 hour', time) AS b, sum(max(co2)) OVER (ORDER BY time_bucket_gapfill('1 hour', time)) AS v FROM rooms WHERE room = 'lab' AND time >= '2024-03-31' AND time < '2024-04-01' GROUP BY 1 ORDER BY 1;

-- The range that WHERE gives
-- same as: WITH g AS (SELECT date_bin('1 hour', time, '2024-01-01Z') AS at, max(co2) AS v FROM rooms WHERE room = 'lab' AND time BETWEEN '2024-03-31 02:30' AND '2024-03-31 08:00' GROUP BY at) SELECT b, v FROM generate_series(timestamptz '2024-03-31 02:00', '2024-03-31 08:00', '1 hour') b LEFT JOIN g ON g.at = b ORDER BY 1;
SELECT time_bucket_gapfill('1 hour', time) AS b, max(co2) AS v FROM rooms WHERE room = 'lab' AND time BETWEEN '2024-03-31 02:30' AND '2024-03-31 08:00' GROUP BY 1 ORDER BY 1;
-- same as: WITH g AS (SELECT date_bin('1 hour', time, '2024-01-01Z') AS at, max(co2) AS v FROM rooms WHERE room = 'lab' AND time > '2024-03-31 12:00' AND time < '2024-04-01' GROUP BY at) SELECT b, v FROM generate_series(timestamptz '2024-03-31 12:00', '2024-03-31 23:59', '1 hour') b LEFT JOIN g ON g.at = b ORDER BY 1;
SELECT time_bucket_gapfill('1 hour', time) AS b, max(co2) AS v FROM rooms WHERE room = 'lab' AND time >= '2024-03-31' AND time < '2024-04-01' AND timestamptz '2024-04-01' - interval '12 hours' < time GROUP BY 1 ORDER BY 1;
-- same as: WITH g AS (SELECT date_bin('30 minutes', time, '2024-01-01Z') AS at, max(co2) AS v FROM rooms WHERE room = 'lab' AND time >= '2024-03-31' AND time < '2024-04-01' GROUP BY at) SELECT b, v FROM generate_series(timestamptz '2024-03-31', '2024-03-31 23:59', '30 minutes') b LEFT JOIN g ON g.at = b ORDER BY 1;
SELECT time_bucket_gapfill(interval '30 minutes', time) AS b, max(co2) AS v FROM rooms WHERE room = 'lab' AND time >= date '2024-03-31' AND time < date '2024-04-01' GROUP BY 1 ORDER BY 1;

-- locf
-- gives: 0|NULL / 1|10 / 2|10 / 3|10 / 4|40 / 5|NULL / 6|NULL
SELECT extract(hour FROM b), f FROM (SELECT time_bucket_gapfill('1 hour', time, '2024-01-01 00:00Z', '2024-01-01 07:00Z') AS b, locf(max(v)) AS f FROM (VALUES (timestamptz '2024-01-01 01:10Z', 10::float8), ('2024-01-01 04:20Z', 40), ('2024-01-01 05:00Z', NULL)) t(time, v) GROUP BY 1) s ORDER BY b;
-- gives: 0|NULL / 1|10 / 2|10 / 3|10 / 4|40 / 5|40 / 6|40
SELECT extract(hour FROM b), f FROM (SELECT time_bucket_gapfill('1 hour', time, '2024-01-01 00:00Z', '2024-01-01 07:00Z') AS b, locf(max(v), treat_null_as_missing => true) AS f FROM (VALUES (timestamptz '2024-01-01 01:10Z', 10::float8), ('2024-01-01 04:20Z', 40), ('2024-01-01 05:00Z', NULL)) t(time, v) GROUP BY 1) s ORDER BY b;
-- gives: 0|7 / 1|10 / 2|10 / 3|10 / 4|40 / 5|NULL / 6|NULL
SELECT extract(hour FROM b), f FROM (SELECT time_bucket_gapfill('1 hour', time, '2024-01-01 00:00Z', '2024-01-01 07:00Z') AS b, locf(max(v), (SELECT 7::float8)) AS f FROM (VALUES (timestamptz '2024-01-01 01:10Z', 10::float8), ('2024-01-01 04:20Z', 40), ('2024-01-01 05:00Z', NULL)) t(time, v) GROUP BY 1) s ORDER BY b;
-- gives: 0|7 / 1|7 / 2|7 / 3|7 / 4|7 / 5|7 / 6|7
SELECT extract(hour FROM b), f FROM (SELECT time_bucket_gapfill('1 hour', time, '2024-01-01 00:00Z', '2024-01-01 07:00Z') AS b, locf(max(v), prev => 7) AS f FROM (VALUES (timestamptz '2024-01-01 01:10Z', 10::float8), ('2024-01-01 04:20Z', 40), ('2024-01-01 05:00Z', NULL)) t(time, v) WHERE v > 99 GROUP BY 1) s ORDER BY b;
-- gives: 0|NULL / 1|20 / 2|20 / 3|20 / 4|80 / 5|NULL / 6|NULL
SELECT extract(hour FROM b), f FROM (SELECT time_bucket_gapfill('1 hour', time, '2024-01-01 00:00Z', '2024-01-01 07:00Z') AS b, locf(max(v)) * 2 AS f FROM (VALUES (timestamptz '2024-01-01 01:10Z', 10::float8), ('2024-01-01 04:20Z', 40), ('2024-01-01 05:00Z', NULL)) t(time, v) GROUP BY 1) s ORDER BY b;
-- same as: WITH g AS (SELECT room, date_bin('1 hour', time, '2024-01-01Z') AS at, max(note) AS v FROM rooms WHERE time >= '2024-03-31' AND time < '2024-04-01' GROUP BY room, at) SELECT b, k.room, (SELECT p.v FROM g p WHERE p.at <= b AND p.room = k.room ORDER BY p.at DESC LIMIT 1) AS v FROM generate_series(timestamptz '2024-03-31', '2024-03-31 23:59', '1 hour') b CROSS JOIN (SELECT DISTINCT room FROM g) k LEFT JOIN g ON g.at = b AND g.room IS NOT DISTINCT FROM k.room ORDER BY 2, 1;
SELECT time_bucket_gapfill('1 hour', time) AS b, room, locf(max(note)) AS v FROM rooms WHERE time >= '2024-03-31' AND time < '2024-04-01' GROUP BY 1, 2 ORDER BY 2, 1;
-- same as: WITH g AS (SELECT date_bin('1 hour', time, '2024-01-01Z') AS at, max(co2) AS v FROM rooms WHERE room = 'lab' AND time >= '2024-03-31' AND time < '2024-04-01' GROUP BY at) SELECT b, v, (SELECT p.v FROM g p WHERE p.at <= b AND p.v IS NOT NULL ORDER BY p.at DESC LIMIT 1) AS held FROM generate_series(timestamptz '2024-03-31', '2024-03-31 23:59', '1 hour') b LEFT JOIN g ON g.at = b ORDER BY 1;
SELECT time_bucket_gapfill('1 hour', time) AS b, max(co2) AS v, locf(max(co2), treat_null_as_missing => true) AS held FROM rooms WHERE room = 'lab' AND time >= '2024-03-31' AND time < '2024-04-01' GROUP BY 1 ORDER BY 1;

-- interpolate
-- gives: 0|NULL / 1|10 / 2|20 / 3|30 / 4|40 / 5|NULL / 6|NULL
SELECT extract(hour FROM b), f FROM (SELECT time_bucket_gapfill('1 hour', time, '2024-01-01 00:00Z', '2024-01-01 07:00Z') AS b, interpolate(max(v)) AS f FROM (VALUES (timestamptz '2024-01-01 01:10Z', 10::float8), ('2024-01-01 04:20Z', 40), ('2024-01-01 05:00Z', NULL)) t(time, v) GROUP BY 1) s ORDER BY b;
-- gives: 0|NULL / 1|10 / 2|20 / 3|30 / 4|40 / 5|NULL / 6|NULL
SELECT extract(hour FROM b), f FROM (SELECT time_bucket_gapfill('1 hour', time, '2024-01-01 00:00Z', '2024-01-01 07:00Z') AS b, interpolate(max(v)::int) AS f FROM (VALUES (timestamptz '2024-01-01 01:10Z', 10::float8), ('2024-01-01 04:20Z', 40), ('2024-01-01 05:00Z', NULL)) t(time, v) GROUP BY 1) s ORDER BY b;
-- same as: WITH g AS (SELECT room, date_bin('1 hour', time, '2024-01-01Z') AS at, avg(temp) AS v FROM rooms WHERE temp > 0 AND time >= '2024-03-31' AND time < '2024-04-01' GROUP BY room, at) SELECT b, k.room, coalesce(v, (SELECT p.v + (n.v - p.v) * date_part('epoch', b - p.at) / date_part('epoch', n.at - p.at) FROM g p, g n WHERE p.room = k.room AND n.room = k.room AND p.at < b AND n.at > b ORDER BY p.at DESC, n.at LIMIT 1)) AS v FROM generate_series(timestamptz '2024-03-31', '2024-03-31 23:59', '1 hour') b CROSS JOIN (SELECT DISTINCT room FROM g) k LEFT JOIN g ON g.at = b AND g.room IS NOT DISTINCT FROM k.room ORDER BY 2, 1;
SELECT time_bucket_gapfill('1 hour', time) AS b, room, interpolate(avg(temp)) AS v FROM rooms WHERE temp > 0 AND time >= '2024-03-31' AND time < '2024-04-01' GROUP BY 1, 2 ORDER BY 2, 1;

-- Days and months in a zone
-- zone: Europe/London
-- same as: SELECT b, max(co2) AS v FROM generate_series(timestamptz '2024-03-29', timestamptz '2024-04-09' - interval '1 second', '1 day') b LEFT JOIN rooms ON date_trunc('day', time) = b GROUP BY 1 ORDER BY 1;
SELECT time_bucket_gapfill('1 day', time, 'Europe/London') AS b, max(co2) AS v FROM rooms WHERE time >= '2024-03-29' AND time < '2024-04-09' GROUP BY 1 ORDER BY 1;
-- same as: SELECT b, max(co2) AS v FROM generate_series(timestamptz '2024-10-25', timestamptz '2024-11-05' - interval '1 second', '1 day') b LEFT JOIN rooms ON date_trunc('day', time) = b GROUP BY 1 ORDER BY 1;
SELECT time_bucket_gapfill('1 day', time, 'Europe/London') AS b, max(co2) AS v FROM rooms WHERE time >= '2024-10-25' AND time < '2024-11-05' GROUP BY 1 ORDER BY 1;
-- zone: America/New_York
-- same as: SELECT b, max(co2) AS v FROM generate_series(timestamptz '2023-12-01', timestamptz '2025-01-01' - interval '1 second', '1 month') b LEFT JOIN rooms ON date_trunc('month', time) = b GROUP BY 1 ORDER BY 1;
SELECT time_bucket_gapfill('1 month', time, 'America/New_York') AS b, max(co2) AS v FROM rooms WHERE time >= '2023-12-01' AND time < '2025-01-01' GROUP BY 1 ORDER BY 1;
-- zone: UTC

-- Mistakes
-- fails: needs a range
SELECT time_bucket_gapfill('1 hour', time) AS b, max(co2) FROM rooms GROUP BY 1;
-- fails: needs a range
SELECT time_bucket_gapfill('1 hour', time) AS b, max(co2) FROM rooms WHERE time > '2024-03-31' GROUP BY 1;
-- fails: GROUP BY
SELECT time_bucket_gapfill('1 hour', time) AS b FROM rooms WHERE time >= '2024-03-31' AND time < '2024-04-01';
-- fails: ROLLUP
SELECT time_bucket_gapfill('1 hour', time) AS b, max(co2) FROM rooms WHERE time >= '2024-03-31' AND time < '2024-04-01' GROUP BY ROLLUP (1);
-- fails: second
SELECT time_bucket_gapfill('1 hour', time) AS b, time_bucket_gapfill('1 day', time) FROM rooms WHERE time >= '2024-03-31' AND time < '2024-04-01' GROUP BY 1, 2;
-- fails: time_bucket_gapfill
SELECT room, locf(max(co2)) FROM rooms GROUP BY 1;
-- fails: time_bucket_gapfill
SELECT interpolate(temp) FROM rooms;
