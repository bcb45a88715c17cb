-- The tables
SELECT * FROM rooms ORDER BY time, room;
SELECT * FROM meters ORDER BY meter, time;
SELECT * FROM weather;
SELECT count(*), count(site), count(co2), count(door), count(note), count(temp) FROM rooms;
SELECT DISTINCT room, site FROM rooms ORDER BY 1, 2;
SELECT room, site, min(time), max(time), min(temp), max(co2), sum(co2), avg(co2), avg(temp) FROM rooms GROUP BY 1, 2;
SELECT count(*), sum(temp), avg(co2), max(time) FROM rooms WHERE room = 'cellar';

-- Conditions, which a scan may take over
SELECT time, room FROM rooms WHERE temp IS NULL AND co2 IS NULL;
SELECT room FROM rooms WHERE time >= '2024-03-31' AND time < '2024-04-01';
SELECT site, count(*) FROM rooms WHERE site <> 'north' GROUP BY 1;
SELECT site, count(*) FROM rooms WHERE site IS DISTINCT FROM 'north' GROUP BY 1;
SELECT count(*) FROM rooms WHERE site = '' OR site NOT IN ('south', NULL);
SELECT count(*) FROM rooms WHERE coalesce(site, 'none') LIKE 'no%' AND upper(room) <> 'HALL';
SELECT count(*) FROM rooms WHERE room = ANY ('{lab,café}') OR temp > 30;
SELECT count(*) FROM rooms WHERE NOT (temp > 10) AND NOT door;
SELECT count(*) FILTER (WHERE door), count(*) FILTER (WHERE door IS NOT TRUE), count(*) FILTER (WHERE note = '') FROM rooms;
SELECT time, room, co2 FROM rooms WHERE co2 > 1379.5 OR co2 BETWEEN -0.5 AND 0.5;
SELECT time, room, temp FROM rooms WHERE temp < 'NaN' AND temp >= 31.1;
SELECT time, room FROM rooms WHERE co2 <> 0 AND temp / co2 > 0.05;
SELECT sum(note::int) FROM rooms WHERE note ~ '^\d+$';
SELECT count(*) FROM rooms WHERE time > '2024-03-31 01:00' AND time <= '2024-10-27 03:00';
SELECT count(*) FROM rooms WHERE time BETWEEN date '2024-02-29' AND timestamp '2024-03-31' + interval '1 day';
SELECT count(*) FROM rooms WHERE time NOT BETWEEN '2024-03-01' AND '2024-07-01' AND time < now();
SELECT count(*) FROM rooms WHERE time > '2024-07-01' AND time < '2024-03-01';
SELECT time, room FROM rooms WHERE time > (SELECT max(time) FROM rooms) - interval '3 hours';
SELECT temp / co2 FROM rooms;

-- Calendars
SELECT to_char(time, 'YYYY-MM') AS month, count(*), avg(temp) FROM rooms GROUP BY 1 ORDER BY 1;
SELECT to_char(time, 'Dy') AS day, round(avg(temp)::numeric, 2) FROM rooms GROUP BY day ORDER BY min(extract(isodow FROM time));
SELECT date_trunc('week', time)::date, max(temp) - min(temp) AS swing FROM rooms GROUP BY 1 ORDER BY 1;
SELECT (time AT TIME ZONE 'America/New_York')::date AS day, count(temp) FROM rooms GROUP BY 1 ORDER BY 1;
SELECT to_timestamp(floor(extract(epoch FROM time) / 21600) * 21600), max(co2) FROM rooms GROUP BY 1 ORDER BY 1;
SELECT date_bin('5 hours', time, '2024-01-01 00:30'), sum(co2) FROM rooms GROUP BY 1 ORDER BY 1;
SELECT extract(second FROM time), count(*) FROM rooms GROUP BY 1 ORDER BY 1;
SELECT room, age(max(time), min(time)), max(time) - min(time) FROM rooms GROUP BY room;
-- zone: Europe/London
SELECT to_char(time, 'YYYY-MM') AS month, count(*), sum(co2) FROM rooms GROUP BY 1 ORDER BY 1;
SELECT date_trunc('day', time), room, avg(temp) FROM rooms GROUP BY 1, 2 ORDER BY 1, 2;
SELECT extract(hour FROM time) AS hour, count(*), max(temp) FROM rooms GROUP BY 1 ORDER BY 1;
SELECT time, room FROM rooms WHERE time::date = '2024-07-01' ORDER BY 1, 2;
SELECT count(*) FROM rooms WHERE date_trunc('month', time) = '2024-07-01' AND time::time BETWEEN '08:00' AND '18:00';
SELECT time, time + interval '1 day', time - interval '24 hours' FROM rooms WHERE room = 'hall' AND time >= '2024-03-31' AND time < '2024-04-01';
-- zone: Asia/Kolkata
SELECT date_trunc('hour', time), count(co2) FROM rooms GROUP BY 1 ORDER BY 1;
SELECT extract(dow FROM time) IN (0, 6) AS weekend, extract(quarter FROM time), avg(co2) FROM rooms GROUP BY 1, 2;
-- zone: America/New_York
SELECT time::date, count(*) FROM rooms WHERE time >= '2024-03-10' AND time < '2024-11-03 01:30' GROUP BY 1 ORDER BY 1;
SELECT day, count(temp) FROM generate_series(timestamptz '2024-03-08', '2024-03-12', '1 day') day LEFT JOIN rooms ON date_trunc('day', time) = day GROUP BY 1 ORDER BY 1;
-- zone: UTC

-- The newest row
SELECT DISTINCT ON (room) * FROM rooms ORDER BY room, time DESC;
SELECT DISTINCT ON (room) room, time, temp FROM rooms WHERE temp IS NOT NULL ORDER BY room, time DESC;
SELECT * FROM (SELECT DISTINCT room FROM rooms) r, LATERAL (SELECT time, temp FROM rooms WHERE room = r.room ORDER BY time DESC LIMIT 1) newest;
SELECT * FROM unnest(ARRAY['lab', 'cellar']) name LEFT JOIN LATERAL (SELECT time, co2 FROM rooms WHERE room = name ORDER BY time DESC LIMIT 2) newest ON true;
SELECT * FROM rooms r WHERE time = (SELECT max(time) FROM rooms WHERE room = r.room);
SELECT * FROM rooms WHERE (room, time) IN (SELECT room, max(time) FROM rooms GROUP BY room);
SELECT * FROM rooms r WHERE NOT EXISTS (SELECT FROM rooms later WHERE later.room = r.room AND later.time > r.time);
SELECT room, (array_agg(temp ORDER BY time DESC))[1] FROM rooms GROUP BY room;
SELECT time, room, (SELECT w.temp FROM weather w WHERE w.site = r.site AND w.time <= r.time ORDER BY w.time DESC LIMIT 1) FROM rooms r WHERE time >= '2024-03-31' AND time < '2024-04-01';
-- same as: SELECT room, (array_agg(temp ORDER BY time) FILTER (WHERE temp IS NOT NULL))[1] AS first, (array_agg(co2 ORDER BY time DESC) FILTER (WHERE co2 IS NOT NULL))[1] AS last FROM rooms GROUP BY room;
SELECT room, first(temp, time), last(co2, time) FROM rooms GROUP BY room;

-- Gaps, islands and changes
SELECT * FROM (SELECT room, time, time - lag(time) OVER (PARTITION BY room ORDER BY time) AS gap FROM rooms) s WHERE gap BETWEEN '5 hours' AND '2 days';
WITH marked AS (SELECT *, row_number() OVER (PARTITION BY room ORDER BY time) - row_number() OVER (PARTITION BY room, door ORDER BY time) AS island FROM rooms) SELECT room, min(time), max(time), count(*) FROM marked WHERE door GROUP BY room, island HAVING count(*) > 1;
WITH changes AS (SELECT time, note, (note IS DISTINCT FROM lag(note) OVER (ORDER BY time))::int AS changed FROM rooms WHERE room = 'lab') SELECT time, note, sum(changed) OVER (ORDER BY time) FROM changes ORDER BY time;
SELECT time, avg(temp) OVER (ORDER BY time RANGE BETWEEN interval '6 hours' PRECEDING AND CURRENT ROW) FROM rooms WHERE room = 'hall' ORDER BY time;
SELECT time, max(co2) OVER w, avg(co2) OVER w FROM rooms WHERE room = 'café' WINDOW w AS (ORDER BY time ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING);
SELECT room, sum(temp * seconds) / sum(seconds) FROM (SELECT room, temp, extract(epoch FROM lead(time) OVER (PARTITION BY room ORDER BY time) - time) AS seconds FROM rooms WHERE temp IS NOT NULL) s GROUP BY room;
SELECT hour FROM generate_series(timestamptz '2024-03-31 01:00', '2024-03-31 23:00', '2 hours') hour EXCEPT SELECT date_trunc('hour', time) FROM rooms WHERE room = 'lab' ORDER BY 1;

-- Ranks and distributions
SELECT time, room, temp FROM rooms ORDER BY temp DESC NULLS LAST, time, room LIMIT 5;
SELECT time, room, temp FROM rooms ORDER BY temp DESC, time, room LIMIT 5 OFFSET 2;
SELECT co2 FROM rooms ORDER BY co2 FETCH FIRST 2 ROWS WITH TIES;
SELECT * FROM (SELECT room, time, co2, dense_rank() OVER (PARTITION BY room ORDER BY co2 DESC NULLS LAST) AS place FROM rooms) s WHERE place <= 3;
SELECT room, percentile_cont(0.5) WITHIN GROUP (ORDER BY co2), percentile_disc(0.95) WITHIN GROUP (ORDER BY temp), mode() WITHIN GROUP (ORDER BY note) FROM rooms GROUP BY room;
SELECT percentile_cont(ARRAY[0.25, 0.5, 0.75]) WITHIN GROUP (ORDER BY temp) FROM rooms;
SELECT width_bucket(temp, 0, 30, 6) AS bin, count(*), repeat('#', count(*)::int / 5) FROM rooms GROUP BY 1 ORDER BY 1;
SELECT co2 / 200 * 200 AS band, round(100.0 * count(*) / sum(count(*)) OVER (), 1) AS percent FROM rooms GROUP BY 1 ORDER BY 1;
SELECT temp::int, round(temp), floor(temp / 5), count(*) FROM rooms GROUP BY 1, 2, 3 HAVING count(*) > 5 AND floor(temp / 5) > 0;
SELECT quartile, min(co2), max(co2) FROM (SELECT co2, ntile(4) OVER (ORDER BY co2) AS quartile FROM rooms WHERE co2 > 0) s GROUP BY 1;
SELECT room, stddev(temp), var_pop(co2), corr(temp, co2), regr_slope(co2, temp) FROM rooms GROUP BY room;
SELECT time, room FROM rooms r WHERE temp > (SELECT avg(temp) + 1.5 * stddev(temp) FROM rooms WHERE room = r.room);
SELECT site, room, grouping(site, room), count(*), sum(co2) FROM rooms GROUP BY ROLLUP (site, room) ORDER BY 3, 1, 2;
SELECT room, bool_or(door), every(door), avg(door::int), count(DISTINCT note), string_agg(DISTINCT note, '/' ORDER BY note) FROM rooms GROUP BY room;
SELECT time::date, max(temp) FILTER (WHERE room = 'lab') AS lab, max(CASE room WHEN 'hall' THEN temp END) AS hall FROM rooms GROUP BY 1 ORDER BY 1;
SELECT format('%s: %s ppm', room, co2), room || '/' || site, concat_ws('/', room, site), to_char(temp, 'FM990.0') FROM rooms WHERE time >= '2024-03-31' AND time < '2024-04-01';
SELECT row_to_json(r) FROM rooms r WHERE time >= '2024-03-31' AND time < '2024-04-01';

-- Several tables
SELECT * FROM rooms JOIN weather USING (time, site);
SELECT count(*), count(room), count(rain) FROM rooms FULL JOIN weather USING (time, site);
SELECT r.time, r.room, w.temp FROM rooms r LEFT JOIN weather w ON w.site = r.site AND w.time = r.time AND w.temp > 10 WHERE r.time < '2024-03-01';
SELECT r.room, avg(r.temp - w.temp) FROM rooms r JOIN weather w ON r.site = w.site AND r.time >= w.time AND r.time < w.time + interval '8 hours' GROUP BY 1;
SELECT a.time, a.temp - b.temp FROM rooms a JOIN rooms b USING (time) WHERE a.room = 'lab' AND b.room = 'hall';
SELECT time, 'in' AS place, temp FROM rooms WHERE temp < 0 UNION ALL SELECT time, 'out', temp FROM weather WHERE temp < 0;
SELECT day::date, coalesce(sum(rain), 0) FROM generate_series(date '2024-06-28', date '2024-07-02', interval '1 day') day LEFT JOIN weather ON time::date = day GROUP BY 1 ORDER BY 1;
SELECT count(*) FROM rooms WHERE site NOT IN (SELECT site FROM weather WHERE site < 'p');

-- Integers that a float cannot hold
SELECT meter, sum(total), avg(total), min(total), max(total), max(total) - min(total) FROM meters GROUP BY meter;
SELECT sum(total), sum(total) / count(*), sum(total) % 1000, sum(total)::float8::text, sum(DISTINCT total) FROM meters;
SELECT date_trunc('day', time), meter, sum(total) FROM meters GROUP BY 1, 2 HAVING sum(total) > 1e19;
SELECT meter, time, total - lag(total) OVER w, sum(total) OVER w FROM meters WINDOW w AS (PARTITION BY meter ORDER BY time);
SELECT meter, total FROM meters WHERE total > 9007199254741200 AND total < 9223372036854774001;
SELECT total % 2, total::numeric * 2, total / 1000.0, total::float8 FROM meters;
SELECT meter, variance(total), percentile_disc(0.5) WITHIN GROUP (ORDER BY total) FROM meters GROUP BY meter;
SELECT total * 2 FROM meters;
SELECT max(total) - min(total) FROM meters;
SELECT sum(total)::bigint FROM meters WHERE meter = 'm2';

-- ASOF JOIN
-- gives: 1|NULL / 2|b / 4|b / 9|e
SELECT a.t, v FROM (VALUES (1), (2), (4), (9)) a(t) ASOF JOIN (VALUES (2, 'b'), (5, 'e')) b(t, v) MATCH_CONDITION (a.t >= b.t) ORDER BY 1;
-- gives: 1|b / 2|e / 9|NULL / NULL|NULL
SELECT a.t, v FROM (VALUES (1), (2), (9), (NULL)) a(t) ASOF JOIN (VALUES (2, 'b'), (5, 'e'), (NULL, 'z')) b(t, v) MATCH_CONDITION (b.t > a.t) ORDER BY 1;
-- same as: SELECT r.time, room, w.time, w.temp FROM rooms r LEFT JOIN LATERAL (SELECT * FROM weather WHERE site = r.site AND time <= r.time ORDER BY time DESC LIMIT 1) w ON true;
SELECT r.time, room, w.time, w.temp FROM rooms r ASOF JOIN weather w MATCH_CONDITION (r.time >= w.time) ON r.site = w.site;
-- same as: SELECT r.site, r.time, rain FROM rooms r, LATERAL (SELECT * FROM weather WHERE site = r.site AND time > r.time ORDER BY time LIMIT 1) w WHERE rain > 0;
SELECT site, r.time, rain FROM rooms r ASOF JOIN weather w MATCH_CONDITION (r.time < w.time) USING (site) WHERE rain > 0;

-- IGNORE NULLS
-- gives: 1|NULL|5 / 2|NULL|7 / 3|5|7 / 4|5|NULL
SELECT t, lag(v) IGNORE NULLS OVER w, lead(v) IGNORE NULLS OVER w FROM (VALUES (1, NULL), (2, 5), (3, NULL), (4, 7)) s(t, v) WINDOW w AS (ORDER BY t) ORDER BY t;
-- gives: 1|NULL|NULL / 2|5|5 / 3|5|NULL
SELECT t, first_value(v IGNORE NULLS) OVER w, last_value(v) RESPECT NULLS OVER w FROM (VALUES (1, NULL), (2, 5), (3, NULL)) s(t, v) WINDOW w AS (ORDER BY t) ORDER BY t;
-- same as: SELECT time, room, (SELECT temp FROM rooms WHERE room = r.room AND time <= r.time AND temp IS NOT NULL ORDER BY time DESC LIMIT 1) AS held FROM rooms r;
SELECT time, room, last_value(temp) IGNORE NULLS OVER (PARTITION BY room ORDER BY time) AS held FROM rooms;
-- zone: UTC
-- Rounding a small negative reading gives -0, which equals 0
SELECT CASE round(temp / 100) WHEN 0 THEN 'zero' ELSE 'other' END, count(*) FROM weather GROUP BY 1;
SELECT count(DISTINCT round(temp / 100)), count(*) FROM weather;
SELECT site, count(DISTINCT round(temp / 100)) FROM weather GROUP BY 1;
-- A sample is of the joined rows
SELECT count(DISTINCT (r.time, r.room)) FROM rooms r, weather WHERE random() < 0.9;
-- refused
SELECT site, count(*) FROM weather WHERE random() < 2 GROUP BY ROLLUP (site);
-- A function or a subquery on the key of an outer join
SELECT count(*) FROM rooms a LEFT JOIN weather b ON a.time = b.time WHERE a.time::date > '2024-03-01';
SELECT count(*) FROM rooms a LEFT JOIN weather b USING (site) WHERE a.site IN (SELECT 'north');
-- Sorts and windows over the branches of a union
SELECT rain, rain FROM weather UNION ALL SELECT 1, 2 ORDER BY 1, 2;
SELECT a.site, b.site, count(*) FROM weather a JOIN rooms b ON a.site = b.site GROUP BY ROLLUP (1, 2) ORDER BY 1, 2;
SELECT room, site, count(*) FROM rooms GROUP BY GROUPING SETS (ROLLUP (room), site, CUBE ((room, site), door));
SELECT max(500) FILTER (WHERE c >= 'a') FROM (SELECT min('north'::text) c FROM weather WHERE false) t;
-- Ranges with an open end
SELECT count(*) FROM rooms WHERE time BETWEEN '0001-01-01' AND '9999-12-31 23:59:59';
SELECT count(*), count(*) FILTER (WHERE time > date '3000-01-01') FROM rooms WHERE time < 'infinity' AND time > '-infinity';
-- Each item of a list that reads a column is compared alone
SELECT count(*) FROM rooms WHERE temp::numeric IN (temp::float4, co2, '0.5'::float4);
-- Columns as rows
SELECT time, room, v.* FROM rooms, LATERAL (VALUES ('temp', temp), ('co2', co2)) v(name, value) WHERE value > 20;
SELECT count(*), count(value) FROM rooms LEFT JOIN LATERAL (VALUES (temp), (NULL)) v(value) ON value > 20;
-- The times of series are cut in their own zone only where the session has none, and this one has
-- same as: SELECT date_trunc('month', date_trunc('day', time, 'Asia/Tokyo'), 'UTC') AS month, sum(1)::numeric AS n FROM rooms WHERE temp IS NOT NULL GROUP BY 1;
SELECT time_bucket('1 month', time) AS month, sum(count) AS n FROM series('rooms', 'temp', every => '1d', agg => 'count', tz => 'Asia/Tokyo') WHERE count > 0 GROUP BY 1;
-- fails: empty list
SELECT * FROM series('rooms', 'temp', "tag.room" => ARRAY[]::text[]);
