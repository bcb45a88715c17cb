-- Reading
SELECT timestamptz '2024-1-2';
SELECT timestamptz '2024-01-02T03:04Z';
SELECT timestamptz '2024-01-02 3:4:5.25';
SELECT timestamptz '2024-01-02 24:00';
SELECT timestamptz '2024-01-02 23:59:60';
SELECT timestamptz '20240102T030405.5+01';
SELECT timestamptz '2024/01/02';
SELECT timestamptz '1/2/2024';
SELECT timestamptz '1/2/70';
SELECT timestamptz '01-02-03';
SELECT timestamptz 'January 2, 2024';
SELECT timestamptz '2 Sept 2024 3:04 pm';
SELECT timestamptz '02-Jan-24';
SELECT timestamptz '2024-Jan-02';
SELECT timestamptz 'Mon, 02 Jan 2024 03:04:05 GMT';
SELECT timestamptz '2024-01-02 12:04am';
SELECT timestamptz '2024-01-02 03:04+530';
SELECT timestamptz '2024-01-02 03:04-05:30:15';
SELECT timestamptz '2024-01-02 03:04 UTC+1';
SELECT timestamptz '2024-07-02 03:04 america/new_york';
SELECT timestamptz '2024-07-02 03:04 CET';
SELECT timestamptz '2024-01-02 03:04 PDT';
SELECT timestamptz '2024-01-02 +01';
SELECT timestamptz 'epoch';
SELECT date '0001-01-01';
SELECT date '9999-12-31';
SELECT date '2024-01-02 24:00';
SELECT date '2024-01-02 23:00-08';
SELECT time '3:04';
SELECT time '24:00';
SELECT time '030405';
SELECT time '3:04 pm';
SELECT time '03:04+01';
SELECT time '2024-01-02 03:04';
SELECT time 'allballs';
SELECT timestamp '2024-01-02 03:04+05';
SELECT date 'tomorrow' - date 'yesterday', date 'today' = current_date;
SELECT timestamptz 'today 10:00' - timestamptz 'today';
SELECT now() = current_timestamp, localtimestamp::date = current_date;
-- Text that is no time
SELECT timestamptz '2024-01-02 03';
SELECT timestamptz '2024-01-02 24:00:01';
SELECT timestamptz '13/2/2024';
SELECT timestamptz '2024-02-30';
SELECT timestamptz '2024-01';
SELECT timestamptz '2024-01-02 13:04 pm';
SELECT timestamptz '2024-01-02 03:04+16';
SELECT timestamptz '2024-01-02-01';
SELECT timestamptz '2024-01-02 03:04 Mars/Olympus';
SELECT timestamptz 'é';
SELECT timestamptz '';
SELECT date '0000-01-01';
SELECT time '03:04 Europe/Paris';
SELECT time '2024-01-02';
SELECT timestamp 'Tue Jan 2 03:04:05 2024', timestamptz 'Tue Jan  2 03:04:05 EST 2024', timestamptz 'Wed Dec 17 07:37:16.5 1997 PST', date 'Jan 2 3:04 PM 2024';
SELECT timestamp 'Tue Jan 2 03:04:05 UTC 2024 PST';
SELECT date '2024-01-02 AD', timestamp '2024-01-02 03:04:05.000 AD', timestamptz '2024-01-02 03:04:05+01 AD';
-- refused
SELECT timestamp 'infinity';
-- refused
SELECT timestamp '2300-01-01';
-- refused
SELECT date '0044-03-15 BC';
-- refused
SELECT date 'J2451187';
-- refused
SELECT timestamptz '2024-01-02 03:04 MSK';
-- Casts and precision
SELECT date '2024-01-02'::timestamp, timestamp '1969-12-31 23:00'::date;
SELECT timestamp '1969-12-31 23:00'::time, time '01:02'::interval;
SELECT '1999-01-01 00:00:00.5'::timestamp::timestamp(0), '2001-01-01 00:00:00.5'::timestamp(0);
SELECT '23:59:59.5'::time(0);
SELECT date(timestamp '2024-01-02 03:04'), date('2024-01-02');
-- Operators
SELECT date '2024-02-28' + 2, 2 + date '2024-02-28', date '2024-03-01' - 1;
SELECT date '2024-03-01' - date '2023-03-01';
SELECT date '2024-01-31' + interval '1 month 1 hour', date '2024-03-31' - interval '1 month';
SELECT date '2024-01-02' + time '24:00';
SELECT date '2024-01-01' + '1 day';
SELECT time '23:00' + interval '1 day 2 hours', time '01:00' - interval '2 hours';
SELECT time '01:00' - time '02:00';
SELECT timestamp '2024-01-01' - timestamp '2024-03-01 01:00';
SELECT timestamp '2261-01-01' - timestamp '1679-01-01';
SELECT timestamp '2024-01-01' + '1 day';
SELECT age(timestamp '2024-03-01', '2024-01-31');
SELECT age(timestamp '2024-01-31', '2024-03-01');
SELECT age(timestamp '2024-03-30', '2023-02-28 12:00');
SELECT age(timestamp '2023-03-01', '2023-02-28 23:00');
-- Fields
SELECT extract(epoch from t), date_part('epoch', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(second from t), date_part('second', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(milliseconds from t), date_part('milliseconds', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(microseconds from t), date_part('microseconds', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(minute from t), date_part('minute', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(hour from t), date_part('hour', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(day from t), date_part('day', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(dow from t), date_part('dow', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(isodow from t), date_part('isodow', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(doy from t), date_part('doy', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(week from t), date_part('week', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(month from t), date_part('month', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(quarter from t), date_part('quarter', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(year from t), date_part('year', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(isoyear from t), date_part('isoyear', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(decade from t), date_part('decade', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(century from t), date_part('century', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(millennium from t), date_part('millennium', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(julian from t), date_part('julian', t) FROM (VALUES (timestamp '2021-01-03 05:06:07.123457'), ('1969-12-31 23:59:59.5'), (NULL)) v(t);
SELECT extract(epoch from date '2024-03-04');
SELECT extract(julian from date '2024-03-04');
SELECT extract(hour from date '2024-03-04');
SELECT extract(epoch from time '05:06:07.5');
SELECT extract(second from time '05:06:07.5');
SELECT extract(day from time '05:06:07.5');
SELECT date_part('hour', date '2024-03-04');
SELECT extract(timezone from timestamp '2024-03-04');
SELECT date_part('fortnight', now());
SELECT date_part(u, timestamp '2024-03-04') FROM (VALUES ('day'), ('day'), (NULL), ('year')) v(u);
-- Making
SELECT make_date(2024, 2, 29), make_time(24, 0, 0), make_time(1, 1, 60);
SELECT make_date(2023, 2, 29);
SELECT make_time(1, 1, 60.5);
SELECT make_timestamp(2024, 1, 1, 24, 0, 0);
SELECT to_timestamp(1700000000.1234565), to_timestamp(-1.5), to_timestamp('1700000000');
SELECT to_timestamp('nan'::float8);
SELECT isfinite(date '2024-01-01');
SELECT make_timestamptz(2024, 7, 1, 0, 0, 0, '+02');
SELECT make_timestamptz(2024, 7, 1, 0, 0, 0, 'UTC+2');
SELECT make_timestamptz(2024, 7, 1, 0, 0, 0, 'CET');
SELECT make_timestamptz(2024, 7, 1, 0, 0, 0, 'Europe/Paris');
SELECT make_timestamptz(2024, 7, 1, 0, 0, 0, '2');
-- Zones
SELECT timestamptz '2024-07-01' AT TIME ZONE '+02';
SELECT timestamptz '2024-07-01' AT TIME ZONE 'UTC-5:30';
SELECT timestamptz '2024-07-01' AT TIME ZONE 'CET';
SELECT timestamptz '2024-07-01' AT TIME ZONE 'EST';
SELECT timestamptz '2024-07-01' AT TIME ZONE 'Asia/Kathmandu';
SELECT timestamptz '2024-07-01' AT TIME ZONE '+0530';
SELECT timestamp '2024-07-01' AT TIME ZONE interval '5:30', timestamptz '2024-07-01' AT TIME ZONE interval '-8 hours';
SELECT timezone(interval '1 day', now());
SELECT timezone(z, timestamptz '2024-07-01') FROM (VALUES ('Europe/Paris'), (NULL), ('Asia/Tokyo')) v(z);
-- Ranges
SELECT (date '2024-01-01', date '2024-02-01') OVERLAPS (date '2024-02-01', date '2024-03-01');
SELECT (date '2024-01-01', interval '40 days') OVERLAPS (date '2024-03-01', date '2024-02-01');
SELECT (time '10:00', time '10:00') OVERLAPS (time '10:00', time '11:00');
SELECT (time '10:30', NULL::time) OVERLAPS (time '10:00', time '11:00');
SELECT (time '12:00', NULL::time) OVERLAPS (time '10:00', time '11:00');
SELECT * FROM generate_series(timestamp '2024-01-31', '2024-04-30', '1 month');
SELECT * FROM generate_series(timestamp '2024-01-31', '2024-01-29', '-1 day');
SELECT * FROM generate_series(timestamp '2024-01-31', '2024-01-29', '1 day');
SELECT * FROM generate_series(timestamp '2024-01-31', '2024-04-30', '1000 years');
SELECT * FROM generate_series(timestamp '2024-01-31', '2024-04-30', '1 month -30 days');
-- zone: Europe/London
SELECT timestamptz '2024-03-31 01:30', timestamptz '2024-10-27 01:30';
SELECT timestamptz '1800-01-01', timestamptz 'epoch';
SELECT timestamptz '2150-07-01', timestamptz '2200-02-28', timestamptz '2104-02-29';
SELECT timestamptz '2150-03-29 00:59Z', timestamptz '2150-03-29 01:00Z';
SELECT timestamptz '2024-03-30 12:00' + interval '1 day', timestamptz '2024-03-30 12:00' + interval '24 hours';
SELECT timestamptz '2024-01-31 01:30' + interval '2 months 1 day';
SELECT timestamptz '2024-10-27 00:30Z' + interval '0 days';
SELECT timestamptz '2024-04-01' - timestamptz '2024-03-30', age(timestamptz '2024-04-01', timestamptz '2024-03-30');
SELECT t::date, t::time, t::timestamp, extract(hour from t), extract(timezone from t) FROM generate_series(timestamptz '2024-10-26 22:30Z', '2024-10-27 02:30Z', '1 hour') t;
SELECT t::timestamptz FROM generate_series(timestamp '2024-03-29 01:30', '2024-04-03', '12 hours') t;
SELECT * FROM generate_series(date '2024-10-26', date '2024-10-28', '1 day');
-- zone: America/St_Johns
SELECT t, extract(timezone_hour from t), extract(timezone_minute from t) FROM (VALUES (timestamptz '2024-01-01')) v(t);
-- zone: UTC
-- Extensions
-- gives: 1123456789
SELECT extract(nanosecond from timestamp '2024-01-01 00:00:01.123456789');
-- gives: 2024-01-01 00:00:01.123456
SELECT timestamp '2024-01-01 00:00:01.123456789';
-- gives: 2024|t
SELECT datepart('year', date '2024-01-01'), today() = current_date;
-- gives: 1970-01-02 00:00:00+00|86400
SELECT from_unixtime(86400), to_unixtime(timestamptz '1970-01-02');
-- gives: 1970-01-01 00:00:01.5+00|2024-01-01 00:00:01+00
SELECT to_timestamp_millis(1500), to_timestamp_seconds('2024-01-01 00:00:01.9');
-- gives: 2024-01-02|03:04:00|2024-01-02 03:04:05+00
SELECT to_date('2024-01-02'), to_time('03:04'), to_timestamp('2024-01-02T03:04:05Z');
-- gives: 2024-01-02 00:00:00
SELECT to_local_time(timestamptz '2024-01-02');
