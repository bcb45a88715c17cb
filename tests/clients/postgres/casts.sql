-- Reading integers
SELECT ' 42 '::int4, '+7'::int2, '-0'::int8, '007'::int4;
SELECT '-32768'::int2, '2147483647'::int4, '-9223372036854775808'::int8;
SELECT '32768'::int2;
SELECT '2147483648'::int4;
SELECT '9223372036854775808'::int8;
SELECT '1.0'::int4;
SELECT '1e3'::int4;
SELECT ''::int4;
SELECT '1 2'::int4;
SELECT '1_000'::int4;
SELECT x::int4 FROM (VALUES ('1'), (NULL), (' -2')) t(x);
-- Reading and printing floats
SELECT '1.'::float8, '.5'::float8, ' +1E3 '::float8, '-0'::float8, '0e999'::float8;
SELECT 'NaN'::float8, '-nan'::float8, 'inf'::float8, '-Infinity'::float8, '+INF'::float4;
SELECT '1e'::float8;
SELECT '.'::float8;
SELECT '1,5'::float8;
SELECT '1e400'::float8;
SELECT '1e-400'::float8;
SELECT '1e39'::float4;
SELECT '1e-46'::float4;
-- refused
SELECT '0x10'::float8;
SELECT x::float8::text FROM (VALUES ('1e14'), ('1e15'), ('1e20'), ('123456789012345.6'), ('1234567890123456'), ('0.0001'), ('0.00001'), ('-1.5e-7')) t(x);
SELECT x::float8::text FROM (VALUES ('1e23'), ('2e23'), ('8.41e21'), ('9007199254740993'), ('5e-324'), ('1.7976931348623157e308')) t(x);
SELECT x::float4::text FROM (VALUES ('0.1'), ('100000'), ('1000000'), ('1234567'), ('2097152.25'), ('33554450'), ('9e9'), ('1e-45'), ('3.4028235e38')) t(x);
-- Reading and printing numeric
SELECT '1.50'::numeric, '.5'::numeric, '5.'::numeric, ' -0.00 '::numeric, '+007.10'::numeric;
SELECT '1e3'::numeric, '1.50e1'::numeric, '1.5E-3'::numeric, '0e100'::numeric, '1e50'::numeric;
SELECT 'nan'::numeric, 'Infinity'::numeric, '-inf'::numeric;
SELECT '-123456789012345678901234567890123456789012345.678900'::numeric;
SELECT '-nan'::numeric;
SELECT '.'::numeric;
SELECT '1.2.3'::numeric;
SELECT '1e'::numeric;
SELECT '1e131072'::numeric;
SELECT '1e-16384'::numeric;
-- To integers
SELECT x::int2, x::int4, x::int8 FROM (VALUES (0.5), (1.5), (2.5), (-2.5), (2.49), (NULL)) t(x);
SELECT x::int2, x::int4, x::int8, x::float4::int4 FROM (VALUES (0.5::float8), (1.5), (2.5), (-2.5), (2.51), (NULL)) t(x);
SELECT 32767::int2, 2147483647::int8::int4, 2147483647.4::int4, (-2147483648.5)::float8::int4;
SELECT (-9223372036854775808)::float8::int8, 9223372036854775807.4::int8;
SELECT 32768::int2;
SELECT 2147483648::int4;
SELECT 2147483647.5::int4;
SELECT 2147483647.5::float8::int4;
SELECT 2147483647::float4::int4;
SELECT 9223372036854775807::float8::int8;
SELECT 1e40::int8;
SELECT 'nan'::float8::int4;
SELECT 'inf'::float4::int8;
SELECT 'nan'::numeric::int4;
SELECT 'inf'::numeric::int8;
SELECT sum(x)::int4, sum(x)::int8, sum(x)::float8, sum(x)::numeric(5, 1) FROM (VALUES (1::int8), (2)) t(x);
SELECT sum(x)::int8 FROM (VALUES (9223372036854775807), (1)) t(x);
-- To floats
SELECT 16777217::float4, 9007199254740993::float8, 5::int2::float4, 0.1::float4::float8, 0.1::float8::float4;
SELECT 0.1::float8, 123456789.123456789123::float8, 1e-30::float8, 1.00000005960464477539062500001::float4;
SELECT 'nan'::numeric::float8, '-inf'::numeric::float4, 'inf'::float8::float4;
SELECT 1e300::float8::float4;
SELECT 1e-300::float8::float4;
SELECT 1e400::float8;
SELECT 1e-400::float8;
SELECT 1e39::float4;
-- To numeric
SELECT x::numeric FROM (VALUES (0.1::float8), (21.5), (100), (1::float8 / 3), (1e20), (1e-7), (123456789012345678), ('-0'), ('nan'), ('-inf'), (NULL)) t(x);
SELECT 0.1::float4::numeric, 1234567::float4::numeric, (0.1::float8 + 0.2::float8)::numeric, 5::int2::numeric, 5::int8::numeric;
SELECT 1.005::numeric(5, 2), (-1.005)::numeric(5, 2), 1::numeric(5, 2), 2.5::numeric(3), 21.456::float8::numeric(4, 1);
SELECT 0.00123::numeric(2, 4), 0::numeric(2, 2), 'nan'::numeric(3, 1), '12.345'::numeric(4, 2), NULL::numeric(3, 1);
SELECT 99.95::numeric(3, 1);
SELECT 1::numeric(2, 2);
SELECT 'inf'::numeric(3, 1);
SELECT 1::numeric(0, 0);
SELECT 1::numeric(1001, 0);
-- Booleans and OIDs
SELECT true::int4, false::int4, 0::bool, 5::bool, (-1)::bool, NULL::bool::int4;
SELECT true::int8;
SELECT 1::int8::bool;
SELECT 1.0::bool;
SELECT true::float8;
SELECT 23::oid, (-1)::oid, (-1)::int2::oid, 4294967295::oid, '-1'::oid, 4294967295::oid::int4, 4294967295::oid::int8;
SELECT (-1)::int8::oid;
SELECT 4294967296::oid;
SELECT '4294967296'::oid;
SELECT 1.0::oid;
