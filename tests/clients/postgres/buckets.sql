-- date_trunc
SELECT date_trunc('microseconds', t) FROM (VALUES (timestamp '2000-03-04 05:06:07.5555'), ('1969-12-31 23:59:59.9'), (NULL)) v(t);
SELECT date_trunc('milliseconds', t) FROM (VALUES (timestamp '2000-03-04 05:06:07.5555'), ('1969-12-31 23:59:59.9'), (NULL)) v(t);
SELECT date_trunc('second', t) FROM (VALUES (timestamp '2000-03-04 05:06:07.5555'), ('1969-12-31 23:59:59.9'), (NULL)) v(t);
SELECT date_trunc('minute', t) FROM (VALUES (timestamp '2000-03-04 05:06:07.5555'), ('1969-12-31 23:59:59.9'), (NULL)) v(t);
SELECT date_trunc('HOUR', t) FROM (VALUES (timestamp '2000-03-04 05:06:07.5555'), ('1969-12-31 23:59:59.9'), (NULL)) v(t);
SELECT date_trunc('day', t) FROM (VALUES (timestamp '2000-03-04 05:06:07.5555'), ('1969-12-31 23:59:59.9'), (NULL)) v(t);
SELECT date_trunc('weeks', t) FROM (VALUES (timestamp '2000-03-04 05:06:07.5555'), ('1969-12-31 23:59:59.9'), (NULL)) v(t);
SELECT date_trunc('month', t) FROM (VALUES (timestamp '2000-03-04 05:06:07.5555'), ('1969-12-31 23:59:59.9'), (NULL)) v(t);
SELECT date_trunc('quarter', t) FROM (VALUES (timestamp '2000-03-04 05:06:07.5555'), ('1969-12-31 23:59:59.9'), (NULL)) v(t);
SELECT date_trunc('year', t) FROM (VALUES (timestamp '2000-03-04 05:06:07.5555'), ('1969-12-31 23:59:59.9'), (NULL)) v(t);
SELECT date_trunc('decade', t) FROM (VALUES (timestamp '2000-03-04 05:06:07.5555'), ('1969-12-31 23:59:59.9'), (NULL)) v(t);
SELECT date_trunc('century', t) FROM (VALUES (timestamp '2000-03-04 05:06:07.5555'), ('1969-12-31 23:59:59.9'), (NULL)) v(t);
SELECT date_trunc('epoch', t) FROM (VALUES (timestamp '2000-03-04 05:06:07.5555'), ('1969-12-31 23:59:59.9'), (NULL)) v(t);
SELECT date_trunc('millennium', timestamp '2024-01-01');
SELECT date_trunc('month', date '2024-02-03');
SELECT date_trunc(NULL, now());
SELECT date_trunc(u, timestamp '2024-02-03 04:05') FROM (VALUES ('day'), ('year'), (NULL)) v(u);
SELECT date_trunc('day', timestamptz '2024-07-01 23:30Z', 'Europe/Paris');
SELECT date_trunc('day', timestamptz '2024-07-01 23:30Z', 'CET');
SELECT date_trunc('day', timestamptz '2024-07-01 23:30Z', '-05:30');
SELECT date_trunc('day', timestamptz '2024-07-01 23:30Z', 'Mars/Olympus');
-- refused
SELECT date_trunc('millennium', timestamp '2000-01-01');
-- date_bin
SELECT date_bin('15 minutes', timestamp '2024-01-01 10:07', '2025-01-01 00:02');
SELECT date_bin('1 day -1 hour', timestamp '2024-01-01 10:07', '2025-01-01 00:02');
SELECT date_bin('7 days', timestamp '2024-01-01 10:07', '2025-01-01 00:02');
SELECT date_bin('0', timestamp '2024-01-01 10:07', '2025-01-01 00:02');
SELECT date_bin('-1 hour', timestamp '2024-01-01 10:07', '2025-01-01 00:02');
SELECT date_bin('1 month', timestamp '2024-01-01 10:07', '2025-01-01 00:02');
SELECT date_bin('1 hour', timestamptz '1969-12-31 23:00Z', '2001-01-01');
-- zone: Europe/London
SELECT date_trunc('hour', t), date_trunc('day', t), date_trunc('month', t) FROM generate_series(timestamptz '2024-10-26 22:30Z', timestamptz '2024-10-26 22:30Z' + interval '5 hours', '30 minutes') t;
-- zone: America/Havana
SELECT date_trunc('hour', t), date_trunc('day', t), date_trunc('month', t) FROM generate_series(timestamptz '2024-11-03 02:30Z', timestamptz '2024-11-03 02:30Z' + interval '5 hours', '30 minutes') t;
-- zone: America/Havana
SELECT date_trunc('hour', t), date_trunc('day', t), date_trunc('month', t) FROM generate_series(timestamptz '2024-03-10 02:30Z', timestamptz '2024-03-10 02:30Z' + interval '5 hours', '30 minutes') t;
-- zone: Australia/Lord_Howe
SELECT date_trunc('hour', t), date_trunc('day', t), date_trunc('month', t) FROM generate_series(timestamptz '2024-10-05 13:45Z', timestamptz '2024-10-05 13:45Z' + interval '5 hours', '30 minutes') t;
-- zone: America/St_Johns
SELECT date_trunc('hour', t), date_trunc('day', t), date_trunc('month', t) FROM generate_series(timestamptz '2010-11-07 00:30Z', timestamptz '2010-11-07 00:30Z' + interval '5 hours', '30 minutes') t;
-- zone: UTC
-- time_bucket
-- gives: 2024-07-10 10:00:00+00
SELECT time_bucket('15 minutes', timestamptz '2024-07-10 10:07Z');
-- gives: 2024-07-10 00:00:00+00
SELECT time_bucket('1d', timestamptz '2024-07-10 10:07Z');
-- gives: 2024-07-08 00:00:00+00
SELECT time_bucket(interval '1 week', timestamptz '2024-07-10 10:07Z');
-- gives: 2024-07-01 00:00:00+00
SELECT time_bucket('3 months', timestamptz '2024-07-10 10:07Z');
-- gives: 2024-07-09 22:00:00+00
SELECT time_bucket('1 day', timestamptz '2024-07-10 10:07Z', 'Europe/Paris');
-- gives: 2024-07-07 00:00:00+00
SELECT time_bucket('1 week', timestamptz '2024-07-10 10:07Z', timestamptz '2017-12-31');
-- gives: 2024-07-10 09:30:00+00
SELECT time_bucket('1 hour', timestamptz '2024-07-10 10:07Z', interval '30 minutes');
-- gives: 2024-07-09 22:00:00+00
SELECT time_bucket('1 day', timestamptz '2024-07-10 10:07Z', "offset" => '-2 hours');
-- gives: 2024-04-01 00:00:00+00
SELECT time_bucket('1 year', timestamptz '2024-07-10 10:07Z', origin => '2020-04-01');
-- gives: 2024-06-15 00:00:00+00
SELECT time_bucket('1 month', timestamptz '2024-07-10 10:07Z', interval '14 days');
-- gives: 2024-07-10 04:00:00+00
SELECT time_bucket('1 day', timestamptz '2024-07-10 10:07Z', 'Europe/Paris', "offset" => '6 hours');
-- gives: 2024-07-10 04:00:00+00
SELECT time_bucket('1 day', timestamptz '2024-07-10 10:07Z', 'Europe/Paris', timestamptz '2024-01-01 05:00Z');
-- gives: 2024-07-01|2024-07-10 10:00:00
SELECT time_bucket('1 month', date '2024-07-10'), time_bucket('1 hour', timestamp '2024-07-10 10:07');
-- gives: 20|-10|18
SELECT time_bucket(10, 27), time_bucket(10, -1), time_bucket(10, 27, 8);
-- gives: NULL
SELECT time_bucket('1 day', NULL::timestamptz);
-- gives: 2024-10-27 00:15:00+00 / 2024-10-27 01:15:00+00
SELECT time_bucket('1 hour', t, 'Europe/London', "offset" => '15 minutes') FROM (VALUES (timestamptz '2024-10-27 00:30Z'), ('2024-10-27 01:30Z')) v(t);
-- gives: 2024-07-10 10:00:00+00|2024-07-01 00:00:00+00
SELECT date_bin('15 minutes', timestamptz '2024-07-10 10:07Z'), datetrunc('quarters', timestamptz '2024-07-10 10:07Z');
-- Widths that make no buckets
-- fails: not a bucket width
SELECT time_bucket('1 month 1 day', timestamptz '2024-07-10 10:07Z');
-- fails: not a bucket width
SELECT time_bucket('0 s', timestamptz '2024-07-10 10:07Z');
-- fails: for a date
SELECT time_bucket('1 hour', date '2024-01-01');
-- fails: greater than 0
SELECT time_bucket(0, 1);
-- fails: the first of a month
SELECT time_bucket('1 month', timestamptz '2024-07-10 10:07Z', origin => '2020-04-15');
