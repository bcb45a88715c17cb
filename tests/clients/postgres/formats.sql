-- Timestamps
SELECT to_char(t, 'YYYY-MM-DD HH24:MI:SS') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'yyyy-mm-dd hh24:mi:ss') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'HH HH12 AM am P.M. a.m.') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'MS US FF1 FF2 FF3 FF4 FF5 ff6 FF7 FMMS') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'SSSS SSSSS SSSSSS') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'Y,YYY YYY YY Y FMYY CC') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'IYYY IYY IY I IW ID IDDD') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'MONTH|Month|month|MON|Mon|mon') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'DAY|Day|day|DY|Dy|dy') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'FMDay, FMDDth "of" FMMonth') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'TMDay TMMONTH TMRM|') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'DDD DD D W WW Q J') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'RM|rm|FMRM|') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'AD bc B.C. a.d.') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'DDTH MMth YYYYth DDSP Monthth') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'TZ|tz|TZH|TZM|OF') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'Yyyy Mm Dd Hh24 mON') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'FMTMMonth FMFMDD FM-DD FXDD') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'YYYY"年"MM"月" é') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, '\"YYYY\" a\b "c\"d\\e" "open') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'HH24"%"') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, 'HH24%MI YYYY%MM DD%') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(t, '"%Y" YYYY') FROM (VALUES (timestamp '2005-01-02 00:04:05.060789'), ('2024-12-30 12:00'), ('1900-08-23 23:59:59.999999')) v(t);
SELECT to_char(timestamp '2024-01-02', ''), to_char(NULL::timestamp, 'YYYY'), to_char(date '2024-01-02', 'Dy DD OF'), to_char(time '15:04', 'HH:MI AM');
SELECT to_char(timestamp '2024-01-02', p) FROM (VALUES ('YYYY'), ('MM'), (NULL), ('MM')) v(p);
-- Zones
-- zone: Europe/London
SELECT to_char(t, 'YYYY-MM-DD HH24:MI TZ tz TZH:TZM OF FMOF') FROM (VALUES (timestamptz '2024-01-31 23:30Z'), ('2024-06-30 23:30Z')) v(t);
SELECT to_timestamp('2024-03-31 01:30', 'YYYY-MM-DD HH24:MI'), to_timestamp('2024-10-27 01:30', 'YYYY-MM-DD HH24:MI'), to_timestamp('2024-07-01 +02', 'YYYY-MM-DD TZH');
-- zone: America/St_Johns
SELECT to_char(t, 'YYYY-MM-DD HH24:MI TZ tz TZH:TZM OF FMOF') FROM (VALUES (timestamptz '2024-01-31 23:30Z'), ('2024-06-30 23:30Z')) v(t);
SELECT to_timestamp('2024-03-31 01:30', 'YYYY-MM-DD HH24:MI'), to_timestamp('2024-10-27 01:30', 'YYYY-MM-DD HH24:MI'), to_timestamp('2024-07-01 +02', 'YYYY-MM-DD TZH');
-- zone: Asia/Kathmandu
SELECT to_char(t, 'YYYY-MM-DD HH24:MI TZ tz TZH:TZM OF FMOF') FROM (VALUES (timestamptz '2024-01-31 23:30Z'), ('2024-06-30 23:30Z')) v(t);
SELECT to_timestamp('2024-03-31 01:30', 'YYYY-MM-DD HH24:MI'), to_timestamp('2024-10-27 01:30', 'YYYY-MM-DD HH24:MI'), to_timestamp('2024-07-01 +02', 'YYYY-MM-DD TZH');
-- zone: America/Sao_Paulo
SELECT to_char(t, 'YYYY-MM-DD HH24:MI TZ tz TZH:TZM OF FMOF') FROM (VALUES (timestamptz '2024-01-31 23:30Z'), ('2024-06-30 23:30Z')) v(t);
SELECT to_timestamp('2024-03-31 01:30', 'YYYY-MM-DD HH24:MI'), to_timestamp('2024-10-27 01:30', 'YYYY-MM-DD HH24:MI'), to_timestamp('2024-07-01 +02', 'YYYY-MM-DD TZH');
-- zone: UTC
SELECT to_char(t, 'YYYY-MM-DD HH24:MI TZ tz TZH:TZM OF FMOF') FROM (VALUES (timestamptz '2024-01-31 23:30Z'), ('2024-06-30 23:30Z')) v(t);
SELECT to_timestamp('2024-03-31 01:30', 'YYYY-MM-DD HH24:MI'), to_timestamp('2024-10-27 01:30', 'YYYY-MM-DD HH24:MI'), to_timestamp('2024-07-01 +02', 'YYYY-MM-DD TZH');
-- Intervals
SELECT to_char(i, 'HH HH12 HH24 MI SS AM') FROM (VALUES (interval '0'), ('1 year 2 mons 3 days 40:05:06.007089'), ('-1 year -2 mons -3 days -12:05:06.007089')) v(i);
SELECT to_char(i, 'FMHH24 FMMI FMSS SSSS') FROM (VALUES (interval '0'), ('1 year 2 mons 3 days 40:05:06.007089'), ('-1 year -2 mons -3 days -12:05:06.007089')) v(i);
SELECT to_char(i, 'MS US FF1 FF3') FROM (VALUES (interval '0'), ('1 year 2 mons 3 days 40:05:06.007089'), ('-1 year -2 mons -3 days -12:05:06.007089')) v(i);
SELECT to_char(i, 'YYYY YYY YY Y Y,YYY') FROM (VALUES (interval '0'), ('1 year 2 mons 3 days 40:05:06.007089'), ('-1 year -2 mons -3 days -12:05:06.007089')) v(i);
SELECT to_char(i, 'MM FMMM DD DDD W WW DDth') FROM (VALUES (interval '0'), ('1 year 2 mons 3 days 40:05:06.007089'), ('-1 year -2 mons -3 days -12:05:06.007089')) v(i);
SELECT to_char(i, 'Mon') FROM (VALUES (interval '0'), ('1 year 2 mons 3 days 40:05:06.007089'), ('-1 year -2 mons -3 days -12:05:06.007089')) v(i);
SELECT to_char(i, 'D') FROM (VALUES (interval '0'), ('1 year 2 mons 3 days 40:05:06.007089'), ('-1 year -2 mons -3 days -12:05:06.007089')) v(i);
SELECT to_char(i, 'OF') FROM (VALUES (interval '0'), ('1 year 2 mons 3 days 40:05:06.007089'), ('-1 year -2 mons -3 days -12:05:06.007089')) v(i);
-- refused
SELECT to_char(i, 'J') FROM (VALUES (interval '0'), ('1 year 2 mons 3 days 40:05:06.007089'), ('-1 year -2 mons -3 days -12:05:06.007089')) v(i);
-- refused
SELECT to_char(i, 'Q') FROM (VALUES (interval '0'), ('1 year 2 mons 3 days 40:05:06.007089'), ('-1 year -2 mons -3 days -12:05:06.007089')) v(i);
-- Numbers
SELECT to_char(n, '9999') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'FM9999') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '0999') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '99099') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '990.99') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'FM990.99') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '9.99') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'FM9.99') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '.99') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'FM9.09') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'FM9990.00') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '9,999.9') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'FM9G999D99') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'S999') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '999S') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'FM99.99S') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'S099') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '9S9') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'MI999') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '999MI') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'FM999MI') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'PL999') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '999PL') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'SG999') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '999SG') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '999PR') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'FM99.99PR') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'L999') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '999th') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'FM999TH') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '9.9th') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '99V99') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '99V9S') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'RN') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'FMrn') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '9.99EEEE') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '9eeee') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '$999%') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '999%Y') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '990.0"°C"') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '990.0°C') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'PR999') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '9.9.9') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, '99V9.9') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'S99MI') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'SS9') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(n, 'FM9.9EEEE') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
-- refused
SELECT to_char(n, '99.') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
-- refused
SELECT to_char(n, 'YYYY') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
-- refused
SELECT to_char(n, '99V00') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
-- refused
SELECT to_char(n, '9RN') FROM (VALUES (0), (12), (-12), (0.1), (-0.104), (-0.001), (1.5), (1234.567), (123456)) v(n);
SELECT to_char(1, ''), to_char(485, '9 9 9'), to_char(485.8, '"Pre:"999" Post:" .999'), to_char(3::int2, '9.9');
SELECT to_char(n, 'FM9999th') FROM (VALUES (1), (2), (3), (11), (12), (13), (21), (111), (1002)) v(n);
SELECT to_char(3999, 'RN'), to_char(4000, 'FMRN'), to_char(2.5::float8, 'FMRN'), to_char(2.5, 'FMRN');
SELECT to_char(25, '9EEEE'), to_char(25::int8, '9EEEE'), to_char(9.995, '9.99EEEE'), to_char(1e-120, '9.9EEEE');
SELECT to_char(9007199254740993, '9999999999999999.9'), to_char(-2147483648, '9999999999');
SELECT to_char(n::float8, '999') FROM (VALUES ('2.5'), ('-0.001'), ('1.1'), ('123456.789'), ('1e20'), ('NaN'), ('-Infinity')) v(n);
SELECT to_char(n::float8, '9999.99') FROM (VALUES ('2.5'), ('-0.001'), ('1.1'), ('123456.789'), ('1e20'), ('NaN'), ('-Infinity')) v(n);
SELECT to_char(n::float8, 'FM9990.0000000000000000') FROM (VALUES ('2.5'), ('-0.001'), ('1.1'), ('123456.789'), ('1e20'), ('NaN'), ('-Infinity')) v(n);
SELECT to_char(n::float8, '9.99EEEE') FROM (VALUES ('2.5'), ('-0.001'), ('1.1'), ('123456.789'), ('1e20'), ('NaN'), ('-Infinity')) v(n);
SELECT to_char(n::float8, '99V9') FROM (VALUES ('2.5'), ('-0.001'), ('1.1'), ('123456.789'), ('1e20'), ('NaN'), ('-Infinity')) v(n);
SELECT to_char(n::float4, '999') FROM (VALUES ('2.5'), ('-0.001'), ('1.1'), ('123456.789'), ('1e20'), ('NaN'), ('-Infinity')) v(n);
SELECT to_char(n::float4, '9999.99') FROM (VALUES ('2.5'), ('-0.001'), ('1.1'), ('123456.789'), ('1e20'), ('NaN'), ('-Infinity')) v(n);
SELECT to_char(n::float4, 'FM9990.0000000000000000') FROM (VALUES ('2.5'), ('-0.001'), ('1.1'), ('123456.789'), ('1e20'), ('NaN'), ('-Infinity')) v(n);
SELECT to_char(n::float4, '9.99EEEE') FROM (VALUES ('2.5'), ('-0.001'), ('1.1'), ('123456.789'), ('1e20'), ('NaN'), ('-Infinity')) v(n);
SELECT to_char(n::float4, '99V9') FROM (VALUES ('2.5'), ('-0.001'), ('1.1'), ('123456.789'), ('1e20'), ('NaN'), ('-Infinity')) v(n);
SELECT to_char(n::numeric, '999') FROM (VALUES ('2.5'), ('-0.001'), ('1.1'), ('123456.789'), ('1e20'), ('NaN'), ('-Infinity')) v(n);
SELECT to_char(n::numeric, '9999.99') FROM (VALUES ('2.5'), ('-0.001'), ('1.1'), ('123456.789'), ('1e20'), ('NaN'), ('-Infinity')) v(n);
SELECT to_char(n::numeric, 'FM9990.0000000000000000') FROM (VALUES ('2.5'), ('-0.001'), ('1.1'), ('123456.789'), ('1e20'), ('NaN'), ('-Infinity')) v(n);
SELECT to_char(n::numeric, '9.99EEEE') FROM (VALUES ('2.5'), ('-0.001'), ('1.1'), ('123456.789'), ('1e20'), ('NaN'), ('-Infinity')) v(n);
SELECT to_char(n::numeric, '99V9') FROM (VALUES ('2.5'), ('-0.001'), ('1.1'), ('123456.789'), ('1e20'), ('NaN'), ('-Infinity')) v(n);
-- refused
SELECT to_char(1234.5::float4, '9999.999 "kW"');
-- Reading times
SELECT to_timestamp('2024-03-05 14:07:09', 'YYYY-MM-DD HH24:MI:SS');
SELECT to_timestamp('2024-03-05T14:07:09.123Z', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"');
SELECT to_timestamp('20240305140709', 'YYYYMMDDHH24MISS');
SELECT to_timestamp(' 2024  -  3 / 5 and more', 'YYYY-MM-DD');
SELECT to_timestamp('2024', 'YYYY-MM-DD');
SELECT to_timestamp('2024 12 am', 'YYYY HH AM');
SELECT to_timestamp('2024 1:05 P.M.', 'YYYY HH12:MI a.m.');
SELECT to_timestamp('2024 13', 'YYYY HH');
SELECT to_timestamp('2024 24', 'YYYY HH24');
SELECT to_timestamp('2024 60', 'YYYY SS');
SELECT to_timestamp('2024 1.5', 'YYYY SS.US');
SELECT to_timestamp('2024 1.1234', 'YYYY SS.MS');
SELECT to_timestamp('2024 1.156', 'YYYY SS.FF2');
SELECT to_timestamp('1990 1.15', 'YYYY SS.FF1');
SELECT to_timestamp('2024 3700', 'YYYY SSSS');
SELECT to_timestamp('2024 -10', 'YYYY TZH');
SELECT to_timestamp('2024 -10', 'YYYY  TZH');
SELECT to_timestamp('2024 01-0330', 'YYYY HH24TZHTZM');
SELECT to_timestamp('2024 16', 'YYYY TZH');
SELECT to_timestamp('2024 UTC', 'YYYY TZ');
SELECT to_timestamp('2024-03-05 14:07', 'YYYY-MM-DD HH24:MM');
-- refused
SELECT to_timestamp('14:07', 'HH24:MI');
-- refused
SELECT to_timestamp('1500', 'YYYY');
-- Reading dates
SELECT to_date('05 Dec 2000', 'DD Mon YYYY');
SELECT to_date('Tuesday, 5th MARCH 2024', 'Day, DDth Month YYYY');
SELECT to_date('2024 Jan', 'YYYY Month');
SELECT to_date('2024 viii', 'YYYY RM');
SELECT to_date('2024-02-30', 'YYYY-MM-DD');
SELECT to_date('2024-00-00', 'YYYY-MM-DD');
SELECT to_date('20241', 'YYYYMMDD');
SELECT to_date('20240102', 'YYYY-MM-DD');
SELECT to_date('20000-1130', 'YYYY-MMDD');
SELECT to_date('2024--03', 'YYYY-MM');
SELECT to_date('2024JUN', 'YYYY///MON');
SELECT to_date('2024  JUN', 'FXYYYY MON');
SELECT to_date('2024/JUN', 'FXYYYY MON');
SELECT to_date('2024年3月', 'YYYY"年"MM"月"');
SELECT to_date('69', 'YY');
SELECT to_date('70', 'YY');
SELECT to_date('520', 'YYY');
SELECT to_date('95', 'YYYY');
SELECT to_date('21 00', 'CC YY');
SELECT to_date('2,024', 'Y,YYY');
SELECT to_date('2024 366', 'YYYY DDD');
SELECT to_date('2023 366', 'YYYY DDD');
SELECT to_date('2021 10', 'YYYY WW');
SELECT to_date('2021 3 2', 'YYYY MM W');
SELECT to_date('2006-42-4', 'IYYY-IW-ID');
SELECT to_date('2021 53 Sun', 'IYYY IW Dy');
SELECT to_date('2006-291', 'IYYY-IDDD');
SELECT to_date('2021 1', 'YYYY IW');
SELECT to_date('2459000', 'J');
SELECT to_date('2024 3', 'YYYY Q');
SELECT to_date('99999999999', 'YYYY');
-- refused
SELECT to_date('2024 BC', 'YYYY BC');
-- refused
SELECT to_date('2024-01-02', 'YYYYMMDD');
-- refused
SELECT to_date('2021 40 5', 'YYYY DDD MM');
-- Reading numbers
SELECT to_number('12,454.8-', '99G999D9S');
SELECT to_number('1,234', '999,999,999');
SELECT to_number('$1,234.50', 'L9,999.99');
SELECT to_number('€12', 'L99');
SELECT to_number('-12.345', '99.9');
SELECT to_number('1.5', '999.99');
SELECT to_number('123', '99');
SELECT to_number('<12>', '99PR');
SELECT to_number('12-', '99MI');
SELECT to_number('+12', 'SG99');
SELECT to_number('12th', '99th');
SELECT to_number('1234', '99V99');
SELECT to_number('.5', '9.9');
SELECT to_number('1', '');
SELECT to_number('123.45', '9.99');
SELECT to_number('abc', '999');
SELECT to_number('XII', 'RN');
-- strftime's patterns
-- gives: 2024-03-05 14:07|5 Mar|2024
SELECT to_char(timestamp '2024-03-05 14:07', '%Y-%m-%d %H:%M'), to_char(date '2024-03-05', '%-d %b'), date_format(timestamp '2024-03-05', '%Y');
-- zone: Europe/London
-- gives: 14:07|+01:00 100%
SELECT to_char(time '14:07', '%H:%M'), to_char(timestamptz '2024-07-01', '%:z 100%%');
-- zone: UTC
-- gives: 2024-03-05 14:07:00+00|2024-03-05 00:00:00+00
SELECT to_timestamp('05/03/2024 14:07', '%d/%m/%Y %H:%M'), to_timestamp('05/03/2024', '%d/%m/%Y');
-- gives: 2024-03-05 12:00:00+00|2024-03-05 13:00:00+00
SELECT to_timestamp('2024-03-05 14:00 +0200', '%F %R %z'), to_timestamp('2024-03-05 14:00 Europe/Paris', '%F %R %Z');
-- gives: 2024-03-05|1970-01-01 00:01:00+00
SELECT to_date('5.3.2024', '%F', '%d.%m.%Y'), to_timestamp('60', '%s');
-- refused
SELECT to_char(timestamp '2024-03-05', '%Y %');
-- refused
SELECT to_char(timestamp '2024-03-05', '%z');
-- refused
SELECT to_char(interval '2 days', '%H');
