-- Integer operators
SELECT 2 + 3, 2 - 3, 2 * 3, 7 / 2, -7 / 2, 7 % 3, -7 % 3, 7 % (-3);
SELECT 1::int2 + 1::int2, 1::int2 + 1, 1::int2 * 1::int8, 1 - 1::int8, 7::int8 / 2::int2, 7::int8 % 2;
SELECT 32767::int2 + 1, 2147483647 + 1::int8, 9223372036854775807 + 1.0;
SELECT 32767::int2 + 1::int2;
SELECT 2147483647 + 1;
SELECT (-2147483647) - 2;
SELECT 65536 * 65536;
SELECT 9223372036854775807 + 1;
SELECT 4294967296 * 4294967296;
SELECT 1 / 0;
SELECT 1 % 0;
SELECT (-2147483648)::int4 / (-1);
SELECT (-2147483648)::int4 % (-1), (-9223372036854775808)::int8 % (-1);
SELECT -x FROM (VALUES ((-32768)::int2)) t(x);
SELECT abs((-2147483648)::int4);
SELECT abs(-5), abs(-5::int2), abs(-5::int8), +(5), mod(9, 4), mod(-9::int8, 4::int8);
SELECT @ (-5), @ (-5.50), @ (-5.5::float8);
SELECT 91 & 15, 32 | 3, 17 # 5, ~1, 5::int2 & 3::int2, 5::int8 | 2;
SELECT 1 << 4, 8 >> 2, (-8) >> 1, 1 << 31, 1 << 33, 1 << (-1);
SELECT 1::int2 << 15, 1::int2 << 17, 1::int2 << 33, (-8)::int2 >> 17, 1::int8 << 40, 1::int8 << 65;
SELECT 1 + '2', '2' * 1.5, 1.5::float8 - '0.25';
-- Columns, constants and NULLs
SELECT a + b, a - 1, 10 - a, a / b, 12 / b, a % b FROM (VALUES (7, 2), (NULL, 3), (5, NULL), (-9, 4)) t(a, b);
SELECT a / b FROM (VALUES (NULL, 0), (4, 2)) t(a, b);
SELECT a / b, a % b FROM (VALUES (NULL, 0.0), (4.5, 2), (1, NULL)) t(a, b);
SELECT a / b, ln(a), sqrt(a) FROM (VALUES (NULL::float8, 0::float8), (4, 2), (1, NULL)) t(a, b);
SELECT a / NULL, NULL + a, a * NULL::numeric, a * NULL::float8 FROM (VALUES (1), (2)) t(a);
SELECT 1 / a FROM (VALUES (1), (0)) t(a);
SELECT 10 / a FROM (VALUES (5), (0)) t(a) WHERE a <> 0;
SELECT a * 1.5, 1.5 - a, a / 4.0 FROM (VALUES (3::int8), (NULL), (9223372036854775807)) t(a);
-- Floats
SELECT 0.1::float8 + 0.2::float8, 0.1::float4 + 0.2::float4, 0.1::float4 + 0.2::float8, 0.1::float4 * 3;
SELECT 1::float8 / 3, 1::float4 / 3::float4, 1.5::float4 * 1.5, 1::float8 - 1::float4;
SELECT 1e308::float8 * 10;
SELECT 1e308::float8 + 1e308::float8;
SELECT 1e-308::float8 * 1e-308::float8;
SELECT 1e-308::float8 / 1e308::float8;
SELECT 1e38::float4 * 10::float4;
SELECT 1::float8 / 0;
SELECT 'inf'::float8 / 0;
SELECT 'nan'::float8 / 0, 'inf'::float8 - 'inf', 'inf'::float8 * 0, 1 / 'inf'::float8, -(0::float8);
SELECT x FROM (VALUES ('inf'::float8 - 'inf'), (1), (-('nan'::float8))) t(x) ORDER BY x;
SELECT 2 ^ 10, 2 ^ (-1), 0 ^ 0, (-8) ^ 3, power(2, 0.5::float8), pow(9, 2);
SELECT 'nan'::float8 ^ 0, 1 ^ 'nan'::float8, '-inf'::float8 ^ 3, 0.5 ^ 'inf'::float8, (-1) ^ 'nan'::float8;
SELECT 0 ^ (-1);
SELECT (-8) ^ 0.5::float8;
SELECT 10 ^ 400;
SELECT 10 ^ (-400);
SELECT |/ 25, ||/ 64, sqrt(2), cbrt(-8), cbrt(1000);
SELECT sqrt(-1);
SELECT exp(1), ln(2), log(1000), log10(2), exp('-inf'::float8), ln('inf'::float8);
SELECT exp(1000);
SELECT exp(-1000);
SELECT ln(0);
SELECT log(-1);
SELECT round(x), trunc(x), ceil(x), ceiling(x), floor(x), sign(x) FROM (VALUES (2.5::float8), (3.5), (-0.5), (-2.7), (0), ('nan'), ('inf'), (NULL)) t(x);
SELECT round(5), ceil(5::int8), sign(-5), floor(1.5::float4), abs(-1.5::float4);
SELECT pi(), degrees(pi()), degrees(0.5), radians(45), radians(180);
SELECT random() >= 0, random() < 1;
SELECT count(DISTINCT random()) FROM (VALUES (1), (2), (3)) t(x);
-- Numeric arithmetic
SELECT 1.10 + 2.205, 1.10 - 2.2, 1.10 * 2.20, 5.5 % 2, -5.5 % 2.00, -(1.50), 0.0 * (-1);
SELECT 1 / 3.0, 2 / 3.0, 10 / 4.0, 100 / 3.0, 1e10 / 3, 1e-10 / 3, 0 / 3.0, 0.0 / 30000;
SELECT 9999 / 9999.0, 10000 / 9999.0, 1 / 10000.0, -2 / 3.0, 123456789.123456789 / 0.001;
SELECT 1e40 / 7, 7 / 1e40, 1e40 % 7, 1e40 + 1e-40, 1e40 - 1e40;
SELECT 170141183460469231731687303715884105727 + 1, -170141183460469231731687303715884105727 - 1;
SELECT 99999999999999999999.99 * 99999999999999999999.99;
SELECT scale(1e-10000 * 1e-10000), scale(1e-2000 / 3), length((1e131071 * 9)::text);
SELECT 1e131071 * 10;
SELECT 1.0 / 0;
SELECT 1.0 % 0;
SELECT a + b, a - b, a * b, a / b, a % b, div(a, b) FROM (VALUES ('inf'::numeric, 'inf'::numeric), ('inf', -2), (2.5, '-inf'), (0, 'inf'), ('nan', 0), (1, 'nan')) t(a, b);
SELECT 'inf'::numeric / 0;
SELECT x FROM (VALUES ('nan'::numeric), (1e50), (-1e50), (0.001), (-0.001), (0), ('inf'), ('-inf'), (10), (9.99)) t(x) ORDER BY x;
SELECT 1.0 = 1.00, 1e40 > 9.9, -1e40 < -1e39, 'nan'::numeric = 'nan';
-- Numeric functions
SELECT round(x), trunc(x), ceil(x), floor(x), sign(x), abs(x) FROM (VALUES (2.5), (-2.5), (0.4), (-0.4), (7.00), (0), (1e40 + 0.5), ('nan'), ('-inf'), (NULL)) t(x);
SELECT round(1234.5678, n), trunc(-1234.5678, n) FROM (VALUES (2), (0), (6), (-2), (-4), (50), (-50), (NULL)) t(n);
SELECT round(5, 2), round(15::int8, -1), trunc(5::int2, 1), round('1.55', 1), round(NULL, 1);
SELECT scale(round(1.5, 30000)), round(1.5, -2147483647), round(999.999, 2);
SELECT div(9, 4), div(-9.9, 2), mod(9.5, 4), mod(9, 4.0);
SELECT div(1, 0);
SELECT scale(8.4100), min_scale(8.4100), trim_scale(8.4100), trim_scale(100.00), trim_scale(0.00), scale('nan'), min_scale('inf');
SELECT gcd(1071, 462), gcd(-4, 6), gcd(0, 0), gcd(12::int8, 18), gcd(1.5, 2.50), gcd('inf', 1.0);
SELECT lcm(1071, 462), lcm(-4, 6), lcm(0, 0), lcm(12::int8, 18), lcm(1.5, 2.50), lcm(0.0, 2.00);
SELECT gcd((-2147483648)::int4, 0);
SELECT lcm(2147483647, 2);
SELECT factorial(0), factorial(5), factorial(40);
SELECT factorial(-1);
SELECT factorial(32178);
SELECT to_hex(255), to_hex(-1), to_hex(-1::int8), to_hex(0);
-- Numeric roots, powers and logarithms
SELECT sqrt(x) FROM (VALUES (2.0), (0.0), (4), (0.0001), (1e-9), (9999), (10000), (1e50), (2.000000000000000000000000), ('inf'), ('nan')) t(x);
SELECT sqrt(-1.0);
SELECT exp(x) FROM (VALUES (1.0), (0), (-1), (10), (-10), (100), (0.000001), ('inf'), ('-inf'), ('nan')) t(x);
SELECT scale(exp(-3000.0)), exp(-7000.0) = 0, length(exp(5999.0)::text);
SELECT exp(6000.0);
SELECT ln(x), log(x) FROM (VALUES (2.0), (1), (0.5), (0.9), (1.05), (1.000001), (100), (22026.47), (1e-30), (1e100), ('inf'), ('nan')) t(x);
SELECT log(2, 8), log(2.0, 64.0), log(0.5, 10), log(1.0001, 1e10), log10(1000.0), log('inf', 2.0), log(2.0, 'inf');
SELECT ln(0.0);
SELECT ln(-1.0);
SELECT log(1.0, 2.0);
SELECT 2.0 ^ 0.5, 10 ^ 2.5, 100 ^ 0.5, 0.001 ^ 1.5, 2 ^ (-0.5), 1e10 ^ 2.5;
SELECT 1.05 ^ 10, 10.0 ^ 20, 10.0 ^ (-20), 0.5 ^ 17, 2.0 ^ (-17), (-2.0) ^ 3, (-2.0) ^ 2, 2.0 ^ 200;
SELECT 1.000123456789 ^ 3650, 0.9999 ^ (-10000), 1.000000000000000000001 ^ 2, 2 ^ 3.000000000000000000000;
SELECT 0.0 ^ 0, 0.0 ^ 2, 0.0 ^ 0.5, 1.0 ^ 2000000000, (-1.0) ^ 3000000001, 0.1 ^ 3000000000 = 0;
SELECT a ^ b FROM (VALUES ('nan'::numeric, 0::numeric), (1, 'nan'), ('-inf', 3), ('-inf', -2), (-1, 'inf'), (0.5, '-inf'), (2, '-inf'), (0, 'inf')) t(a, b);
SELECT 0.0 ^ (-1);
SELECT (-2.0) ^ 0.5;
SELECT 10.0 ^ 200000;
SELECT 10.0 ^ 3000.5;
-- refused
SELECT length((1.23456789 ^ 100000)::text);
-- refused
SELECT gcd(1e6000, 15);
-- Histograms
SELECT width_bucket(x, 0, 10, 5), width_bucket(x, 10, 0, 5) FROM (VALUES (-1.0), (0), (1.99), (2), (9.99), (10), (11), ('inf'), (NULL)) t(x);
SELECT width_bucket(x, 0, 10, 5), width_bucket(x, 10, 0, 5) FROM (VALUES (-1::float8), (0), (1.99), (2), (9.99), (10), (11), ('-inf'), (NULL)) t(x);
SELECT width_bucket(5, 0, 10, 3), width_bucket(5.35, 0.024, 10.06, 5), width_bucket(0.3::float8, 0, 1, 10);
SELECT width_bucket(1, 0, 10, 0);
SELECT width_bucket(1.0, 5, 5, 2);
SELECT width_bucket('nan'::float8, 0, 1, 2);
SELECT width_bucket(1.0, 0, 'inf', 2);
SELECT width_bucket(11, 0, 10, 2147483647);
SELECT width_bucket(x, ARRAY[1, 3, 4, 6]) FROM (VALUES (0), (1), (5), (6), (NULL)) t(x);
SELECT width_bucket(2.5, ARRAY[1, 3]), width_bucket('m'::text, ARRAY['a', 'k', 'z']), width_bucket(1, '{}'::int4[]);
SELECT width_bucket(1, ARRAY[1, NULL]);
-- Trigonometry
SELECT sin(1), cos(1), tan(1), cot(1), cot(0), sin('nan');
SELECT asin(0.5), acos(0.5), atan(1), atan2(1, -1), atan('inf');
SELECT sin('inf');
SELECT asin(2);
SELECT acosd(-1.5);
SELECT tand('inf');
SELECT sind(x), cosd(x), tand(x), cotd(x) FROM (VALUES (0), (30), (45), (60), (90), (135), (180), (270), (360), (-30), (-180), (17), (1000)) t(x);
SELECT asind(x), acosd(x), atand(x), atan2d(x, -1) FROM (VALUES (-1), (-0.5), (0), (0.3), (0.5), (0.8), (1)) t(x);
SELECT sinh(1), cosh(1), tanh(1), sinh(1000), cosh('-inf');
SELECT asinh(x), acosh(1 + abs(x)) FROM (VALUES (0::float8), (0.5), (-1), (7), (1e10), ('inf'), ('nan')) t(x);
SELECT atanh(0.1), atanh(-0.7), atanh(1), atanh(-1);
SELECT acosh(0.5);
SELECT atanh(1.5);
-- Only Weir has these
-- gives: 21.46|1.01|-3|1200|0
SELECT round(21.456::float8, 2), round(1.005::float8, 2), round(-2.5::float8, 0), round(1234::float8, -2), round(-0.001::float8, 2);
-- gives: 21.45|0.29|-1200|NaN|1e+300
SELECT trunc(21.456::float8, 2), trunc(0.29::float8, 2), trunc(-1299::float8, -2), trunc('nan'::float8, 1), trunc(1e300::float8, 20);
-- gives: 1.5|-1.5|2|3
SELECT 5.5::float8 % 2, mod(-5.5::float8, 2), log(2, 4::float8), log2(8);
-- gives: t|f|t|2|1|-1|t
SELECT isnan('nan'::float8), isnan(1), iszero(0), nanvl('nan'::float8, 2), nanvl(1, NULL), signum(-3), rand() < 1;
-- fails: division by zero
SELECT 1::float8 % 0;
-- refused
SELECT length(sqrt(1e20000)::text);
