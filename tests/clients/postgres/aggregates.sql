-- Totals, extremes and spreads, for each type of number
SELECT count(x), sum(x), avg(x), min(x), max(x) FROM (VALUES ('32767'::int2), ('32767'), (NULL), ('-3')) t(x);
SELECT var_pop(x), variance(x), stddev_pop(x), stddev(x) FROM (VALUES ('32767'::int2), ('32767'), (NULL), ('-3')) t(x);
SELECT count(x), sum(x), avg(x), min(x), max(x) FROM (VALUES ('2147483647'::int4), ('2147483647'), ('1')) t(x);
SELECT var_pop(x), variance(x), stddev_pop(x), stddev(x) FROM (VALUES ('2147483647'::int4), ('2147483647'), ('1')) t(x);
SELECT count(x), sum(x), avg(x), min(x), max(x) FROM (VALUES ('9223372036854775807'::int8), ('9223372036854775807'), ('9007199254740993')) t(x);
SELECT var_pop(x), variance(x), stddev_pop(x), stddev(x) FROM (VALUES ('9223372036854775807'::int8), ('9223372036854775807'), ('9007199254740993')) t(x);
SELECT count(x), sum(x), avg(x), min(x), max(x) FROM (VALUES ('1'::int8), ('2'), ('4')) t(x);
SELECT var_pop(x), variance(x), stddev_pop(x), stddev(x) FROM (VALUES ('1'::int8), ('2'), ('4')) t(x);
SELECT count(x), sum(x), avg(x), min(x), max(x) FROM (VALUES ('1.50'::numeric), ('2.125'), (NULL), ('-7')) t(x);
SELECT var_pop(x), variance(x), stddev_pop(x), stddev(x) FROM (VALUES ('1.50'::numeric), ('2.125'), (NULL), ('-7')) t(x);
SELECT count(x), sum(x), avg(x), min(x), max(x) FROM (VALUES ('1.0'::numeric), ('1.00')) t(x);
SELECT var_pop(x), variance(x), stddev_pop(x), stddev(x) FROM (VALUES ('1.0'::numeric), ('1.00')) t(x);
SELECT count(x), sum(x), avg(x), min(x), max(x) FROM (VALUES ('NaN'::numeric), ('1')) t(x);
SELECT var_pop(x), variance(x), stddev_pop(x), stddev(x) FROM (VALUES ('NaN'::numeric), ('1')) t(x);
SELECT count(x), sum(x), avg(x), min(x), max(x) FROM (VALUES ('Infinity'::numeric), ('1')) t(x);
SELECT var_pop(x), variance(x), stddev_pop(x), stddev(x) FROM (VALUES ('Infinity'::numeric), ('1')) t(x);
SELECT count(x), sum(x), avg(x), min(x), max(x) FROM (VALUES ('1e40'::numeric), ('0.000001')) t(x);
SELECT var_pop(x), variance(x), stddev_pop(x), stddev(x) FROM (VALUES ('1e40'::numeric), ('0.000001')) t(x);
SELECT count(x), sum(x), avg(x), min(x), max(x) FROM (VALUES ('0.1'::float4), ('0.2'), ('16777216')) t(x);
SELECT var_pop(x), variance(x), stddev_pop(x), stddev(x) FROM (VALUES ('0.1'::float4), ('0.2'), ('16777216')) t(x);
SELECT count(x), sum(x), avg(x), min(x), max(x) FROM (VALUES ('0.1'::float8), ('0.2'), ('0.3'), ('0.4'), ('0.7'), ('0.001')) t(x);
SELECT var_pop(x), variance(x), stddev_pop(x), stddev(x) FROM (VALUES ('0.1'::float8), ('0.2'), ('0.3'), ('0.4'), ('0.7'), ('0.001')) t(x);
SELECT count(x), sum(x), avg(x), min(x), max(x) FROM (VALUES ('NaN'::float8), ('1'), ('Infinity')) t(x);
SELECT var_pop(x), variance(x), stddev_pop(x), stddev(x) FROM (VALUES ('NaN'::float8), ('1'), ('Infinity')) t(x);
SELECT count(x), sum(x), avg(x), min(x), max(x) FROM (VALUES ('Infinity'::float8), ('-Infinity')) t(x);
SELECT var_pop(x), variance(x), stddev_pop(x), stddev(x) FROM (VALUES ('Infinity'::float8), ('-Infinity')) t(x);
SELECT count(x), sum(x), avg(x), min(x), max(x) FROM (VALUES ('5'::float8)) t(x);
SELECT var_pop(x), variance(x), stddev_pop(x), stddev(x) FROM (VALUES ('5'::float8)) t(x);
SELECT count(x), sum(x), avg(x), min(x), max(x) FROM (VALUES ('1'::int4)) t(x) WHERE false;
SELECT var_pop(x), variance(x), stddev_pop(x), stddev(x) FROM (VALUES ('1'::int4)) t(x) WHERE false;
SELECT sum(x) FROM (VALUES ('1e+308'::float8), ('1e+308')) t(x);
SELECT sum(x) FROM (VALUES ('3e+38'::float4), ('3e+38')) t(x);
SELECT var_samp(x) FROM (VALUES ('1e+200'::float8), ('-1e+200')) t(x);
SELECT sum(x) FROM (VALUES ('-0'::float8)) t(x);
SELECT sum(s), avg(s) FROM (SELECT sum(x) s FROM (VALUES ('1'::int8), ('2'), ('2')) t(x) GROUP BY x) u;
-- Other types
SELECT sum(x), avg(x), min(x), max(x) FROM (VALUES ('1 month'::interval), ('1 day'), ('24 hours'), (NULL)) t(x);
SELECT sum(x), avg(x), min(x) FROM (VALUES ('10:00'::time), ('23:00')) t(x);
SELECT min(x), max(x), count(DISTINCT x) FROM (VALUES ('b'::text), ('a'), (NULL)) t(x);
SELECT min(x), max(x), count(DISTINCT x) FROM (VALUES ('2026-01-02'::date), ('2025-12-31')) t(x);
SELECT min(x), max(x), count(DISTINCT x) FROM (VALUES ('2026-01-02 10:00Z'::timestamptz), ('2026-01-02 10:00+02')) t(x);
SELECT min(x), max(x), count(DISTINCT x) FROM (VALUES ('{1,2}'::int4[]), ('{1}'), ('{1,NULL}')) t(x);
SELECT min(x), max(x), count(DISTINCT x) FROM (VALUES ('1'::jsonb), ('2')) t(x);
SELECT min(x), max(x), count(DISTINCT x) FROM (VALUES ('a'::bytea)) t(x);
SELECT sum(x) FROM (VALUES ('1'::text)) t(x);
SELECT avg(x) FROM (VALUES ('t'::bool)) t(x);
SELECT bool_and(x), bool_or(x), every(x) FROM (VALUES ('t'::bool), ('f'), (NULL)) t(x);
SELECT bool_and(x), bool_or(x), every(x) FROM (VALUES ('t'::bool), (NULL)) t(x);
SELECT bool_and(x), bool_or(x), every(x) FROM (VALUES ('t'::bool)) t(x) WHERE false;
SELECT bit_and(x), bit_or(x), bit_xor(x) FROM (VALUES ('12'::int2), ('-6'), (NULL), ('7')) t(x);
SELECT bit_and(x), bit_or(x), bit_xor(x) FROM (VALUES ('12'::int4), ('-6'), (NULL), ('7')) t(x);
SELECT bit_and(x), bit_or(x), bit_xor(x) FROM (VALUES ('12'::int8), ('-6'), (NULL), ('7')) t(x);
SELECT sum('1');
SELECT min('1'), count('1'), stddev('1'), count(NULL), count(*);
SELECT array_agg('1');
SELECT sum(1, 2);
SELECT row_number();
-- Two variables
SELECT corr(y, x), covar_pop(y, x), covar_samp(y, x), regr_r2(y, x), regr_slope(y, x), regr_intercept(y, x) FROM (VALUES (1, 2.5), (2, 3.1), (4, 9.7), (NULL, 1), (3, NULL)) t(y, x);
SELECT regr_count(y, x), regr_avgx(y, x), regr_avgy(y, x), regr_sxx(y, x), regr_syy(y, x), regr_sxy(y, x) FROM (VALUES (1, 2.5), (2, 3.1), (4, 9.7), (NULL, 1), (3, NULL)) t(y, x);
SELECT corr(y, x), covar_pop(y, x), covar_samp(y, x), regr_r2(y, x), regr_slope(y, x), regr_intercept(y, x) FROM (VALUES (1, 1), (1, 2)) t(y, x);
SELECT regr_count(y, x), regr_avgx(y, x), regr_avgy(y, x), regr_sxx(y, x), regr_syy(y, x), regr_sxy(y, x) FROM (VALUES (1, 1), (1, 2)) t(y, x);
SELECT corr(y, x), covar_pop(y, x), covar_samp(y, x), regr_r2(y, x), regr_slope(y, x), regr_intercept(y, x) FROM (VALUES (1, 1), (2, 1)) t(y, x);
SELECT regr_count(y, x), regr_avgx(y, x), regr_avgy(y, x), regr_sxx(y, x), regr_syy(y, x), regr_sxy(y, x) FROM (VALUES (1, 1), (2, 1)) t(y, x);
SELECT corr(y, x), covar_pop(y, x), covar_samp(y, x), regr_r2(y, x), regr_slope(y, x), regr_intercept(y, x) FROM (VALUES (1, 1)) t(y, x);
SELECT regr_count(y, x), regr_avgx(y, x), regr_avgy(y, x), regr_sxx(y, x), regr_syy(y, x), regr_sxy(y, x) FROM (VALUES (1, 1)) t(y, x);
SELECT corr(y, x), covar_pop(y, x), covar_samp(y, x), regr_r2(y, x), regr_slope(y, x), regr_intercept(y, x) FROM (VALUES (NULL::int, 1)) t(y, x);
SELECT regr_count(y, x), regr_avgx(y, x), regr_avgy(y, x), regr_sxx(y, x), regr_syy(y, x), regr_sxy(y, x) FROM (VALUES (NULL::int, 1)) t(y, x);
SELECT corr(y, x), covar_pop(y, x), covar_samp(y, x), regr_r2(y, x), regr_slope(y, x), regr_intercept(y, x) FROM (VALUES ('Infinity'::float8, 1), (2, 3)) t(y, x);
SELECT regr_count(y, x), regr_avgx(y, x), regr_avgy(y, x), regr_sxx(y, x), regr_syy(y, x), regr_sxy(y, x) FROM (VALUES ('Infinity'::float8, 1), (2, 3)) t(y, x);
-- DISTINCT, ORDER BY and FILTER
SELECT count(DISTINCT n), sum(DISTINCT g), avg(DISTINCT g), stddev(DISTINCT g) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT array_agg(s), array_agg(DISTINCT s), array_agg(DISTINCT s ORDER BY s DESC) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT array_agg(g ORDER BY n DESC NULLS LAST, s), array_agg(n ORDER BY s NULLS FIRST, g) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT string_agg(s, ','), string_agg(DISTINCT s, ', '), string_agg(s, NULL ORDER BY g DESC, s) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT string_agg(s, g::text), string_agg(s::bytea, '-') FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT string_agg(g, ',') FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT array_agg(DISTINCT g ORDER BY n) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT sum(g / n) FILTER (WHERE n <> 0), count(*) FILTER (WHERE s > 'a') FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT array_agg(g) FILTER (WHERE false), avg(g) FILTER (WHERE n > 1), sum(n::float8) FILTER (WHERE s = 'a') FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT json_agg(s), jsonb_agg(n ORDER BY g DESC, s) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT json_agg(t), jsonb_agg(t) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT json_agg(ARRAY[g]) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT json_object_agg(g, s), jsonb_object_agg(g, s) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT json_object_agg(s, g) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT jsonb_object_agg(s, n) FILTER (WHERE s IS NOT NULL) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT json_object_agg(ARRAY[g], s) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT count(DISTINCT to_json(g)) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT count(DISTINCT (g, s)) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT g, sum(n), avg(n::float8), stddev(n), max(n) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n) GROUP BY g ORDER BY g;
SELECT g, sum(n), avg(n::float8), stddev(n), max(n) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n) GROUP BY ROLLUP (g) ORDER BY g;
SELECT g, string_agg(s, ',' ORDER BY s), array_agg(DISTINCT s) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n) GROUP BY g ORDER BY g;
SELECT g, string_agg(s, ',' ORDER BY s), array_agg(DISTINCT s) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n) GROUP BY ROLLUP (g) ORDER BY g;
SELECT g, percentile_cont(0.5) WITHIN GROUP (ORDER BY n), mode() WITHIN GROUP (ORDER BY s) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n) GROUP BY g ORDER BY g;
SELECT g, percentile_cont(0.5) WITHIN GROUP (ORDER BY n), mode() WITHIN GROUP (ORDER BY s) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n) GROUP BY ROLLUP (g) ORDER BY g;
SELECT g, var_pop(n::float8), regr_count(n, g), bit_or(g) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n) GROUP BY g ORDER BY g;
SELECT g, var_pop(n::float8), regr_count(n, g), bit_or(g) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n) GROUP BY ROLLUP (g) ORDER BY g;
SELECT count(DISTINCT x), sum(DISTINCT x % 7), array_agg(DISTINCT x % 3) FROM generate_series(1, 5000) x;
-- refused
SELECT array_agg(ARRAY[g]) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
-- Ordered sets
SELECT percentile_cont(0) WITHIN GROUP (ORDER BY x), percentile_disc(0) WITHIN GROUP (ORDER BY x) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x);
SELECT percentile_cont(0.25) WITHIN GROUP (ORDER BY x), percentile_disc(0.25) WITHIN GROUP (ORDER BY x) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x);
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY x), percentile_disc(0.5) WITHIN GROUP (ORDER BY x) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x);
SELECT percentile_cont(1) WITHIN GROUP (ORDER BY x), percentile_disc(1) WITHIN GROUP (ORDER BY x) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x);
SELECT percentile_cont(NULL::float8) WITHIN GROUP (ORDER BY x), percentile_disc(NULL::float8) WITHIN GROUP (ORDER BY x) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x);
SELECT percentile_cont('0.9') WITHIN GROUP (ORDER BY x), percentile_disc('0.9') WITHIN GROUP (ORDER BY x) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x);
SELECT percentile_cont(ARRAY[0.1, NULL, 0.75]) WITHIN GROUP (ORDER BY x), percentile_disc(ARRAY[0.1, NULL, 0.75]) WITHIN GROUP (ORDER BY x) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x);
SELECT percentile_cont('{}'::float8[]) WITHIN GROUP (ORDER BY x), percentile_disc('{}'::float8[]) WITHIN GROUP (ORDER BY x) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x);
SELECT percentile_cont(1.5) WITHIN GROUP (ORDER BY x), percentile_disc(1.5) WITHIN GROUP (ORDER BY x) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x);
SELECT percentile_cont(0.7) WITHIN GROUP (ORDER BY x DESC), percentile_disc(ARRAY[0.3, 1]) WITHIN GROUP (ORDER BY x DESC) FROM (VALUES ('1'::float8), ('2.5'), ('NaN'), ('4')) t(x);
SELECT percentile_cont(0.7) WITHIN GROUP (ORDER BY x DESC), percentile_disc(ARRAY[0.3, 1]) WITHIN GROUP (ORDER BY x DESC) FROM (VALUES ('1 day'::interval), ('1 hour'), ('1 month')) t(x);
SELECT percentile_cont(0.7) WITHIN GROUP (ORDER BY x DESC), percentile_disc(ARRAY[0.3, 1]) WITHIN GROUP (ORDER BY x DESC) FROM (VALUES ('1'::float8)) t(x) WHERE false;
SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY s), mode() WITHIN GROUP (ORDER BY s) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY s) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT mode() WITHIN GROUP (ORDER BY x), mode() WITHIN GROUP (ORDER BY x DESC) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x);
SELECT mode(x) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x);
SELECT sum(1) WITHIN GROUP (ORDER BY x) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x);
SELECT rank(2) WITHIN GROUP (ORDER BY x), dense_rank(2) WITHIN GROUP (ORDER BY x), percent_rank(2) WITHIN GROUP (ORDER BY x), cume_dist(2) WITHIN GROUP (ORDER BY x) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x);
SELECT rank(7.5) WITHIN GROUP (ORDER BY x DESC), dense_rank(7.5) WITHIN GROUP (ORDER BY x DESC), percent_rank(7.5) WITHIN GROUP (ORDER BY x DESC), cume_dist(7.5) WITHIN GROUP (ORDER BY x DESC) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x);
SELECT rank(NULL) WITHIN GROUP (ORDER BY x), dense_rank(NULL) WITHIN GROUP (ORDER BY x), percent_rank(NULL) WITHIN GROUP (ORDER BY x), cume_dist(NULL) WITHIN GROUP (ORDER BY x) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x);
SELECT rank(3) WITHIN GROUP (ORDER BY x NULLS FIRST), dense_rank(3) WITHIN GROUP (ORDER BY x NULLS FIRST), percent_rank(3) WITHIN GROUP (ORDER BY x NULLS FIRST), cume_dist(3) WITHIN GROUP (ORDER BY x NULLS FIRST) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x);
SELECT rank(1) WITHIN GROUP (ORDER BY x), dense_rank(1) WITHIN GROUP (ORDER BY x), percent_rank(1) WITHIN GROUP (ORDER BY x), cume_dist(1) WITHIN GROUP (ORDER BY x) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x) WHERE false;
SELECT rank(2, 'a') WITHIN GROUP (ORDER BY g, s), dense_rank(2, 'a') WITHIN GROUP (ORDER BY g, s), percent_rank(2, 'a') WITHIN GROUP (ORDER BY g, s), cume_dist(2, 'a') WITHIN GROUP (ORDER BY g, s) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n);
SELECT rank(1, 2) WITHIN GROUP (ORDER BY x) FROM (VALUES ('1'::int4), ('2'), ('2'), ('7'), ('10'), ('10'), (NULL)) t(x);
-- refused
SELECT percentile_disc(g / 4.0) WITHIN GROUP (ORDER BY n) FROM (VALUES (1, 'b', 2.0), (1, 'a', 2.00), (2, NULL, 0), (2, 'c', NULL), (3, 'a', 5)) t(g, s, n) GROUP BY g;
-- Weir's own
-- gives: 20|30|20|30
SELECT first(x, i), last(x, i), arg_min(x, i), arg_max(x, i) FROM (VALUES (1, NULL), (2, 20), (3, 30), (4, NULL), (NULL, 50)) t(i, x);
-- gives: NULL|50|20|50
SELECT first_value(x ORDER BY i), last_value(x ORDER BY i), nth_value(x, 2 ORDER BY i), nth_value(x, -1 ORDER BY i) FROM (VALUES (1, NULL), (2, 20), (3, 30), (4, NULL), (NULL, 50)) t(i, x);
-- gives: 30|25|25|20
SELECT median(x), percentile_cont(x, 0.25), quantile_cont(x, 0.25), any_value(x) FROM (VALUES (1, NULL), (2, 20), (3, 30), (4, NULL), (NULL, 50)) t(i, x);
-- gives: 3|30|50
SELECT approx_distinct(x), approx_median(x), approx_percentile_cont(x, 1) FROM (VALUES (1, NULL), (2, 20), (3, 30), (4, NULL), (NULL, 50)) t(i, x);
-- gives: 2.5|1.25|t
SELECT mean(i::float8), var_population(i::float8), var(i) = var_sample(i) FROM (VALUES (1, NULL), (2, 20), (3, 30), (4, NULL), (NULL, 50)) t(i, x);
-- gives: f|t
SELECT min(i > 1), max(i > 1) FROM (VALUES (1, NULL), (2, 20), (3, 30), (4, NULL), (NULL, 50)) t(i, x);
