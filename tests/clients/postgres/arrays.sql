-- Reading and printing
SELECT '{1,2,3}'::int[], '{}'::int[], ' { } '::text[], '{ 1 , 2 }'::int8[];
SELECT '{ a b , "c" ,\N ULL, nUll, "NULL", a\ , \"}'::text[];
SELECT '{N\ULL}'::text[], '{""}'::text[], '{"a,b","{}","\\"}'::text[], '{é,"日 本"}'::text[];
SELECT '{t,f,NULL}'::bool[], '{1.50,NaN}'::numeric[], '{1e20,-Infinity}'::float8[];
SELECT '{2024-01-02}'::date[], '{"2024-01-02 03:04:05+01"}'::timestamptz[], '{1 day,2 hours}'::interval[];
SELECT ARRAY['\x01'::bytea], ARRAY['{"a": 1}'::jsonb], ARRAY['', 'null', 'a;b', '(', E'a\fb', E'a\tb'];
SELECT '{a,}'::text[];
SELECT '{,a}'::text[];
SELECT '{"a"b}'::text[];
SELECT '{a"b"}'::text[];
SELECT '{"a" "b"}'::text[];
SELECT '{"a}'::text[];
SELECT '{a\}'::text[];
SELECT '{a}b'::text[];
SELECT '{a}}'::text[];
SELECT '{a,{b}}'::text[];
SELECT 'a'::text[];
SELECT ''::text[];
SELECT '{x}'::int[];
SELECT '{40000}'::int2[];
-- refused
SELECT '{{1,2},{3,4}}'::int[];
-- refused
SELECT '[0:1]={1,2}'::int[];
SELECT ROW(1, NULL, '', 'a b', 'a"b\', '{', '(', 'null')::text;
SELECT ROW(ARRAY[1, 2], ROW(1, 'a b'), true)::text, ARRAY[ROW(1, 'a b'::text)]::text;
-- Subscripts and slices
SELECT a[1], a[3], a[0], a[4], a[-1], a[NULL] FROM (VALUES (ARRAY[10, NULL, 30])) t(a);
SELECT a[i] FROM (VALUES (1, ARRAY['a', 'b']), (2, NULL), (2, ARRAY['c', 'd']), (1, '{}')) t(i, a);
SELECT (ARRAY[1.5, 2.25])[i] FROM generate_series(0, 3) i;
SELECT ('{}'::text[])[1], ('{}'::bool[])[1], (NULL::int[])[1], (ARRAY[1])[2147483647];
SELECT a[2:3], a[:2], a[2:], a[:], a[3:2], a[-5:1], a[4:9], a[1:NULL] FROM (VALUES (ARRAY[1, 2, 3])) t(a);
-- Joining
SELECT ARRAY[1] || 2, 0 || ARRAY[1], ARRAY[1] || ARRAY[2, 3];
SELECT ARRAY[1] || '{2}', '{0}' || ARRAY[1], ARRAY['a'] || 'b'::text, 'a' || 'b';
SELECT ARRAY[1] || 1.5, ARRAY[1] || ARRAY[1.5], ARRAY[1::int2] || 2::int8;
SELECT ARRAY[1] || NULL, NULL || ARRAY[1], ARRAY[1] || NULL::int, NULL::int || ARRAY[1];
SELECT NULL::int[] || NULL::int[], NULL::int[] || NULL::int, NULL::int[] || '{}'::int[];
SELECT ARRAY['a'] || 'b';
SELECT ARRAY[1] || 'a'::text;
SELECT array_append(ARRAY[1], 2), array_append(NULL, 2), array_append('{1}', 2), array_append(NULL, NULL);
SELECT array_prepend(1, ARRAY[2]), array_prepend(NULL, ARRAY['a']), array_cat(ARRAY[1], NULL), array_cat('{1}', '{2}');
-- refused
SELECT array_cat(ARRAY[[1]], ARRAY[2]);
-- Containment
SELECT ARRAY[1, 2] @> ARRAY[2, 2], ARRAY[1] @> ARRAY[1, 2], ARRAY[1] @> '{}', ARRAY[1] <@ '{1,2}';
SELECT ARRAY[NULL::int] @> ARRAY[NULL::int], ARRAY[1, NULL] @> ARRAY[1], ARRAY[1] @> NULL;
SELECT ARRAY[1, 2] && ARRAY[2, 3], ARRAY[1] && '{}', ARRAY[NULL::int] && ARRAY[NULL::int];
SELECT ARRAY[1.0] @> ARRAY[1.00], ARRAY[interval '1 day'] && ARRAY[interval '24 hours'], '{NaN,0}'::float8[] @> '{NaN,-0}';
SELECT ARRAY['1'::json] @> ARRAY['1'::json];
-- Sizes
SELECT array_length(a, 1), array_length(a, 2), array_length(a, 0), cardinality(a) FROM (VALUES (ARRAY[1, NULL]), ('{}'), (NULL)) t(a);
SELECT array_lower(a, 1), array_lower(a, 2), array_upper(a, 1), array_ndims(a), array_dims(a) FROM (VALUES (ARRAY[1, NULL]), ('{}'), (NULL)) t(a);
-- Searching
SELECT array_position(ARRAY[1, 2, 1], 1), array_position(ARRAY[1, 2, 1], 1, 2), array_position(ARRAY[1], 1, -5), array_position(ARRAY[1], 2);
SELECT array_position(ARRAY[1, NULL], NULL), array_position(NULL::int[], 1), array_position(ARRAY['a', 'b'], 'b');
SELECT array_position('{}'::int[], 1, NULL), array_position(ARRAY[1], NULL, NULL);
SELECT array_position(ARRAY[1], 1, NULL);
SELECT array_positions(ARRAY[1, 2, 1], 1), array_positions(ARRAY[1], 2), array_positions(NULL::int[], 1), array_positions(ARRAY[NULL, 1], NULL);
SELECT array_remove(ARRAY[1, 2, 1], 1), array_remove(ARRAY[1, NULL], NULL), array_remove(NULL::int[], 1), array_remove(ARRAY[1.0], 1);
SELECT array_replace(ARRAY[1, 2, 1], 1, 9), array_replace(ARRAY[1, NULL], NULL, 0), array_replace(ARRAY['a'], 'a', NULL), array_replace(NULL::int[], 1, 2);
-- Other functions
SELECT array_to_string(ARRAY[1, NULL, 3], ','), array_to_string(ARRAY[1, NULL, 3], ',', '*'), array_to_string(ARRAY[1, NULL], ',', NULL);
SELECT array_to_string(ARRAY[true, false], ''), array_to_string('{}'::int[], ','), array_to_string(ARRAY[1], NULL, 'a'), array_to_string(ARRAY['a b', ''], '-');
SELECT array_fill(7, ARRAY[3]), array_fill(NULL::int, '{2}'), array_fill(1, '{0}'), array_fill(1, '{}'), array_fill('a'::text, '{2}', '{1}');
SELECT array_fill(1, '{-1}');
SELECT array_fill(1, '{2000000000}');
SELECT array_fill(1, NULL);
SELECT array_fill(1, '{NULL}');
-- refused
SELECT array_fill(1, '{2,2}');
-- refused
SELECT array_fill(1, '{2}', '{0}');
SELECT trim_array(ARRAY[1, 2, 3], 1), trim_array(ARRAY[1], 1), trim_array('{}'::int[], 0);
SELECT trim_array(ARRAY[1], 2);
SELECT trim_array(ARRAY[1], -1);
-- Sets
SELECT unnest(ARRAY[1, NULL, 3]);
SELECT * FROM unnest('{}'::text[]);
SELECT * FROM unnest(NULL::int[]);
SELECT * FROM unnest(ARRAY['a', 'b']) WITH ORDINALITY;
SELECT * FROM unnest(ARRAY[1, 2], ARRAY['a']) t(n, s);
SELECT generate_subscripts(ARRAY['a', 'b'], 1), generate_subscripts(ARRAY['a', 'b'], 1, true);
SELECT * FROM generate_subscripts(ARRAY[1], 2);
SELECT * FROM generate_series(1, 3);
SELECT * FROM generate_series(5, 1, -2);
SELECT * FROM generate_series(3, 1);
SELECT * FROM generate_series(1, 3, -1);
SELECT * FROM generate_series(1, NULL);
SELECT generate_series('1', 2), generate_series(1, 2::int8);
SELECT * FROM generate_series(2147483646, 2147483647);
SELECT * FROM generate_series(2147483640, 2147483647, 5);
SELECT * FROM generate_series(9223372036854775806, 9223372036854775807);
SELECT * FROM generate_series(-9223372036854775806, -9223372036854775807 - 1, -2);
SELECT * FROM generate_series(1, 2.5, 0.50);
SELECT * FROM generate_series(1.5, 0, -1);
SELECT * FROM generate_series(0.5, 3);
SELECT * FROM generate_series(1, 3, 0);
SELECT * FROM generate_series(1, 3, 0.0);
SELECT * FROM generate_series(1, 'NaN'::numeric);
SELECT * FROM generate_series(1, 'Infinity'::numeric);
SELECT * FROM generate_series(1::int2, 2::int2);
SELECT * FROM generate_series(1::float8, 2::float8);
