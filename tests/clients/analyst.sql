-- Queries for test_duckdb.py. Rows are compared in order, so each ORDER BY leaves no ties.
-- Both engines get the same text, unless a second one follows a line "duckdb:".

-- name: every office row
SELECT * FROM office ORDER BY time;

-- name: every air handler row with its gaps
SELECT * FROM ahu ORDER BY time;

-- name: size and span of each meter
SELECT meter, count(*), min(time), max(time), sum(reading), sum(diff) FROM meters GROUP BY meter ORDER BY meter;

-- name: repeated stamps keep the later row
SELECT time, value FROM machine WHERE time >= '2014-01-07 01:00:00' AND time < '2014-01-07 04:00:00' ORDER BY time;

-- name: the repeated autumn hour keeps the later row
SELECT * FROM meters WHERE time >= '2016-10-30 02:00:00' AND time < '2016-10-30 03:00:00' ORDER BY meter, time;

-- name: between includes both ends
SELECT time, value FROM ambient WHERE time BETWEEN '2013-08-01T00:00:00Z' AND '2013-08-02T00:00:00Z' ORDER BY time;

-- name: strict bounds exclude both ends
SELECT count(*), min(time), max(time) FROM ambient WHERE time > '2013-08-01T00:00:00Z' AND time < '2013-08-02T00:00:00Z';

-- name: bounds with an offset
SELECT count(*), avg("CO2") FROM office WHERE time >= '2015-02-05 09:00:00+01:00' AND time < '2015-02-05 17:00:00+01:00';

-- name: one instant
SELECT value FROM machine WHERE time = '2014-01-01T12:00:00Z';

-- name: either of two ranges
SELECT time, value FROM ambient WHERE time < '2013-07-04T05:00:00Z' OR time >= '2014-05-28T10:00:00Z' ORDER BY time;

-- name: outside a range
SELECT count(*), sum(value) FROM machine WHERE time NOT BETWEEN '2013-12-10T00:00:00Z' AND '2014-02-10T00:00:00Z';

-- name: a range with no rows
SELECT count(*), count(value), sum(value), min(value), max(time) FROM ambient WHERE time < '2000-01-01T00:00:00Z';

-- name: interval arithmetic in a bound
SELECT count(*), max(value) FROM machine WHERE time > TIMESTAMPTZ '2014-02-01T00:00:00Z' - INTERVAL '36 hours';

-- name: one meter by its tag
SELECT time, reading FROM meters WHERE meter = '1f8730a9-5d67-4895-9215-6e247087ea00' ORDER BY time LIMIT 100;

-- name: tags in a list
SELECT meter, count(*) FROM meters WHERE meter IN ('1f8730a9-5d67-4895-9215-6e247087ea00', 'absent') GROUP BY 1 ORDER BY 1;

-- name: tags by pattern and exclusion
SELECT meter, max(reading) FROM meters
WHERE meter LIKE '1%' AND meter <> '1f8730a9-5d67-4895-9215-6e247087ea00' GROUP BY 1 ORDER BY 1;

-- name: a tag or a field
SELECT count(*), sum(diff) FROM meters WHERE meter = '1f8730a9-5d67-4895-9215-6e247087ea00' OR diff > 500;

-- name: a filter on a field that is not selected
SELECT time, temperature FROM office WHERE "CO2" > 1900 AND light > 400 ORDER BY time;

-- name: count of rows and of readings
SELECT count(*), count(cooling), count(supply), count(occupied), count(fan) FROM ahu;

-- name: count of rows beside one sparse field
SELECT date_trunc('month', time), count(*), count(fan) FROM ahu GROUP BY 1 ORDER BY 1;

-- name: selecting a sparse field keeps the other rows
SELECT time, fan FROM ahu WHERE time < '2025-01-03T00:00:00Z' ORDER BY time;

-- name: buckets in which a field is always missing
SELECT date_trunc('hour', time), avg(fan), count(fan) FROM ahu WHERE time < '2025-01-08T00:00:00Z' GROUP BY 1 ORDER BY 1;

-- name: is null
SELECT count(*), avg(supply) FROM ahu WHERE fan IS NULL AND supply IS NOT NULL;

-- name: null is neither equal nor unequal
SELECT count(*) FILTER (WHERE fan = 1), count(*) FILTER (WHERE NOT fan = 1), count(*) FILTER (WHERE fan IS DISTINCT FROM 1) FROM ahu;

-- name: null is a group
SELECT occupied, count(*), avg(supply) FROM ahu GROUP BY occupied ORDER BY occupied;

-- name: null through arithmetic
SELECT count(supply + fan), sum(supply + fan), avg(coalesce(fan, 0)), avg(nullif(cooling, 0)) FROM ahu;

-- name: hourly statistics
SELECT date_trunc('hour', time) AS hour, min("CO2"), max("CO2"), avg("CO2"), count(*) FROM office GROUP BY hour ORDER BY hour;

-- name: daily totals per meter
SELECT date_trunc('day', time), meter, sum(diff) FROM meters
WHERE time >= '2016-06-01T00:00:00Z' AND time < '2016-06-15T00:00:00Z' GROUP BY 1, 2 ORDER BY 1, 2;

-- name: buckets that the range cuts
SELECT date_trunc('day', time), count(*), avg(value) FROM machine
WHERE time > '2013-12-10T07:35:00Z' AND time <= '2013-12-20T16:05:00Z' GROUP BY 1 ORDER BY 1;

-- name: weeks start on monday
SELECT date_trunc('week', time), avg(value) FROM ambient GROUP BY 1 ORDER BY 1;

-- name: months over all meters
SELECT date_trunc('month', time), sum(diff), count(DISTINCT meter) FROM meters GROUP BY 1 ORDER BY 1;

-- name: quarters
SELECT date_trunc('quarter', time), min(value), max(value) FROM ambient GROUP BY 1 ORDER BY 1;

-- name: cast to a date
SELECT time::date AS day, max(temperature) - min(temperature) FROM office GROUP BY 1 ORDER BY 1;

-- name: time_bucket of minutes
SELECT time_bucket('15 minutes', time), avg(temperature), max(light) FROM office GROUP BY 1 ORDER BY 1;

-- name: time_bucket of an interval
SELECT time_bucket(INTERVAL '6 hours', time), count(*), avg(outside) FROM ahu GROUP BY 1 ORDER BY 1;

-- name: time_bucket of months
SELECT time_bucket('1 month', time), count(*), sum(value) FROM ambient GROUP BY 1 ORDER BY 1;

-- name: local days across the spring change
SELECT time_bucket('1 day', time, 'America/Chicago'), count(*), avg(outside) FROM ahu GROUP BY 1 ORDER BY 1;

-- name: local days across the autumn change
SELECT time_bucket('1 day', time, 'Europe/Dublin'), count(*), avg(value) FROM ambient GROUP BY 1 ORDER BY 1;

-- name: buckets after a filter on the value
SELECT time_bucket('1 day', time), count(*), avg(value) FROM machine WHERE value < 60 GROUP BY 1 ORDER BY 1;

-- name: epoch buckets
SELECT floor(extract(epoch from time)/300)*300 AS time, avg(humidity) FROM office
WHERE time BETWEEN '2015-02-05T00:00:00Z' AND '2015-02-06T00:00:00Z' GROUP BY 1 ORDER BY 1;

-- name: epoch buckets that do not divide a day
SELECT floor(extract(epoch from time)/25200)*25200, min(value), count(*) FROM machine GROUP BY 1 ORDER BY 1;

-- name: profile by hour of day
SELECT extract(hour from time), avg(diff) FROM meters GROUP BY 1 ORDER BY 1;

-- name: profile by day of week
SELECT extract(dow from time), avg(occupancy), count(*) FROM office GROUP BY 1 ORDER BY 1;

-- name: year and month
SELECT extract(year from time), date_part('month', time), avg(value) FROM ambient GROUP BY 1, 2 ORDER BY 1, 2;

-- name: hour on a local clock
SELECT extract(hour from time AT TIME ZONE 'America/Chicago'), avg(supply) FROM ahu GROUP BY 1 ORDER BY 1;

-- name: first and last by time
SELECT meter, first(reading, time), last(reading, time) FROM meters GROUP BY 1 ORDER BY 1;
-- duckdb:
SELECT meter, arg_min(reading, time), arg_max(reading, time) FROM meters GROUP BY 1 ORDER BY 1;

-- name: first and last of each day
SELECT date_trunc('day', time), last(value, time) - first(value, time) FROM machine GROUP BY 1 ORDER BY 1;
-- duckdb:
SELECT date_trunc('day', time), arg_max(value, time) - arg_min(value, time) FROM machine GROUP BY 1 ORDER BY 1;

-- name: having
SELECT meter, sum(diff) AS used FROM meters GROUP BY meter HAVING sum(diff) > 100000 AND count(*) > 5000 ORDER BY used DESC, meter;

-- name: having on an aggregate that is not selected
SELECT date_trunc('day', time) FROM ambient GROUP BY 1 HAVING count(*) < 24 ORDER BY 1;

-- name: spread
SELECT stddev(temperature), stddev_pop(temperature), var_samp(humidity), var_pop(light) FROM office;

-- name: correlation and regression
SELECT corr(mixed, outside), regr_slope(mixed, outside), regr_intercept(mixed, outside), covar_samp(mixed, outside) FROM ahu;

-- name: median
SELECT date_trunc('month', time), median(value) FROM ambient GROUP BY 1 ORDER BY 1;

-- name: percentiles
SELECT occupancy, percentile_cont(0.25) WITHIN GROUP (ORDER BY "CO2"), percentile_cont(0.95) WITHIN GROUP (ORDER BY "CO2")
FROM office GROUP BY 1 ORDER BY 1;

-- name: case
SELECT CASE WHEN "CO2" < 600 THEN 'fresh' WHEN "CO2" < 1000 THEN 'fair' ELSE 'stale' END AS air, count(*), avg(occupancy)
FROM office GROUP BY 1 ORDER BY 1;

-- name: filtered aggregates
SELECT date_trunc('day', time), avg("CO2") FILTER (WHERE occupancy = 1), avg("CO2") FILTER (WHERE occupancy = 0)
FROM office GROUP BY 1 ORDER BY 1;

-- name: histogram
SELECT floor(value / 10) * 10, count(*) FROM machine GROUP BY 1 ORDER BY 1;

-- name: boolean aggregates
SELECT date_trunc('day', time), bool_or(cooling > 0), bool_and(supply > 55) FROM ahu GROUP BY 1 ORDER BY 1;

-- name: functions of text
SELECT upper(substr(meter, 1, 1)) || '*', count(DISTINCT meter), max(length(meter)) FROM meters GROUP BY 1 ORDER BY 1;

-- name: rollup
SELECT occupied, fan, count(*) FROM ahu WHERE occupied IS NOT NULL AND fan IS NOT NULL GROUP BY ROLLUP (occupied, fan) ORDER BY 1, 2;

-- name: join on time
SELECT a.time, a.value, m.value FROM ambient a JOIN machine m ON a.time = m.time ORDER BY 1;

-- name: left join keeps the unmatched
SELECT date_trunc('month', a.time), count(*), count(m.value), avg(m.value - a.value)
FROM ambient a LEFT JOIN machine m USING (time) GROUP BY 1 ORDER BY 1;

-- name: full join of daily means
WITH a AS (SELECT date_trunc('day', time) AS day, avg(value) AS mean FROM ambient WHERE time < '2014-01-01T00:00:00Z' GROUP BY 1),
     m AS (SELECT date_trunc('day', time) AS day, avg(value) AS mean FROM machine GROUP BY 1)
SELECT coalesce(a.day, m.day), a.mean, m.mean FROM a FULL JOIN m ON a.day = m.day ORDER BY 1;

-- name: join with the day before
SELECT count(*), avg(abs(today.value - earlier.value))
FROM ambient today JOIN ambient earlier ON today.time = earlier.time + INTERVAL '24 hours';

-- name: backward steps of a register
SELECT meter, count(*), min(step)
FROM (SELECT meter, reading - lag(reading) OVER (PARTITION BY meter ORDER BY time) AS step FROM meters) steps
WHERE step < 0 GROUP BY 1 ORDER BY 1;

-- name: gaps
SELECT time, gap FROM (SELECT time, lead(time) OVER (ORDER BY time) - time AS gap FROM ambient) gaps
WHERE gap > INTERVAL '1 hour' ORDER BY time;

-- name: moving average over rows
SELECT time, avg(value) OVER (ORDER BY time ROWS BETWEEN 11 PRECEDING AND CURRENT ROW) FROM machine ORDER BY time LIMIT 500;

-- name: moving maximum over time
SELECT time, max(value) OVER (ORDER BY time RANGE BETWEEN INTERVAL '6 hours' PRECEDING AND CURRENT ROW) FROM ambient ORDER BY time;

-- name: running total of an aggregate
SELECT date_trunc('month', time), sum(sum(diff)) OVER (ORDER BY date_trunc('month', time))
FROM meters GROUP BY date_trunc('month', time) ORDER BY 1;

-- name: top three of each month
WITH used AS (SELECT date_trunc('month', time) AS month, meter, sum(diff) AS litres FROM meters GROUP BY 1, 2),
     ranked AS (SELECT *, rank() OVER (PARTITION BY month ORDER BY litres DESC) AS place FROM used)
SELECT month, place, meter, litres FROM ranked WHERE place <= 3 ORDER BY 1, 2, 3;

-- name: runs of occupancy
WITH marked AS (SELECT time, occupancy, CASE WHEN occupancy = lag(occupancy) OVER (ORDER BY time) THEN 0 ELSE 1 END AS changed FROM office),
     runs AS (SELECT time, occupancy, sum(changed) OVER (ORDER BY time) AS run FROM marked)
SELECT min(time), max(time), count(*) FROM runs WHERE occupancy = 1 GROUP BY run ORDER BY 1;

-- name: outliers by scalar subquery
SELECT time, value FROM ambient WHERE value > (SELECT avg(value) + 3 * stddev(value) FROM ambient) ORDER BY time;

-- name: the last day of a dataset
SELECT count(*), avg(value) FROM machine WHERE time > (SELECT max(time) FROM machine) - INTERVAL '1 day';

-- name: in a subquery
SELECT meter, count(*) FROM meters WHERE meter IN (SELECT meter FROM meters WHERE diff > 2000) GROUP BY 1 ORDER BY 1;

-- name: not exists
SELECT count(*), min(time), max(time) FROM ambient a WHERE NOT EXISTS (SELECT 1 FROM machine m WHERE m.time = a.time);

-- name: distinct tags in a range
SELECT DISTINCT meter FROM meters WHERE time >= '2017-02-28T00:00:00Z' ORDER BY 1;

-- name: distinct on gives the latest of each meter
SELECT DISTINCT ON (meter) meter, time, reading FROM meters ORDER BY meter, time DESC;

-- name: union all
SELECT 'ambient' AS name, count(*), avg(value) FROM ambient UNION ALL SELECT 'machine', count(*), avg(value) FROM machine ORDER BY 1;

-- name: union drops repeats
SELECT count(*) FROM (SELECT time FROM ambient UNION SELECT time FROM machine) times;

-- name: except
SELECT date_trunc('day', time) FROM ambient EXCEPT SELECT date_trunc('day', time) FROM machine ORDER BY 1;

-- name: the newest rows
SELECT time, meter, reading FROM meters ORDER BY time DESC, meter LIMIT 10;

-- name: limit with an offset after a filter
SELECT time, value FROM machine WHERE value > 100 ORDER BY value DESC, time LIMIT 20 OFFSET 40;

-- name: limit without an order
SELECT count(*) FROM (SELECT fan FROM ahu WHERE fan = 1 LIMIT 15) few;

-- name: nulls sort first when descending
SELECT fan, time FROM ahu WHERE time < '2025-01-04T00:00:00Z' ORDER BY fan DESC, time;
