-- Joining
SELECT 'a' || 'b', 'a' || NULL, ''::text || 'é';
SELECT 'a' || 1, 1.50 || 'a', 'a' || true, 1e20::float8 || '';
SELECT 'on ' || DATE '2026-01-02', 'at ' || TIMESTAMPTZ '2026-01-02 03:04+00', 'for ' || INTERVAL '90 minutes';
SELECT 1 || 2;
SELECT 'a'::text || '\x61'::bytea, '\x61'::bytea || 'b';
SELECT a || b FROM (VALUES ('a', 1), (NULL, 2), ('c', NULL)) t(a, b);
SELECT concat('a', NULL, 1, true, 1.0), concat(NULL), concat(ARRAY[1, 2], '!');
SELECT concat();
SELECT concat_ws(',', 'a', NULL, '', 2), concat_ws(NULL, 'a'), concat_ws(',', NULL);
SELECT num_nulls(1, NULL, 'a'), num_nonnulls(1, NULL, 'a'), num_nulls(NULL);
-- Lengths and cases
SELECT length('añ😀'), char_length('añ😀'), character_length(''), octet_length('añ😀'), bit_length('añ');
SELECT length(NULL), length('\x0001'::bytea), octet_length('\x'::bytea), bit_length('\x00'::bytea);
SELECT length(1);
SELECT lower('ÀBÇ'), upper('àbç');
SELECT upper('ßᾀᾳǆŉﬁ'), lower('İΑΣẞǅ');
SELECT initcap('hELLO wORLD'), initcap('ǆa a1b a_b a''b ²a ٣a éÉ');
SELECT ascii('a'), ascii(''), ascii('😀x'), chr(65), chr(128512);
SELECT chr(0);
SELECT chr(-1);
SELECT chr(55296);
SELECT chr(1114112);
-- Parts
SELECT strpos('añb', 'b'), strpos('a', 'x'), strpos('', ''), strpos('a', '');
SELECT position('b' IN 'añb'), position('a'::bytea IN 'ñba'::bytea), pg_catalog.position('abc', 'c');
SELECT starts_with('abc', 'ab'), starts_with('abc', ''), 'abc' ^@ 'b';
SELECT substr('añbc', 2), substr('añbc', 2, 2), substr('abc', 0), substr('abc', 9);
SELECT substr('abc', -1, 3), substr('abc', -5, 2), substr('abc', 2, 0), substr('abc', 2, 2147483647);
SELECT substr('abc', 1, -1);
SELECT substring('abcdef' FROM 2 FOR 3), substring('abcdef' FROM 5), substring('abcdef' FOR 2), substring('abcdef' FROM 0 FOR 3);
SELECT substring('\x010203'::bytea FROM 2), substr('\x010203'::bytea, 0, 2), substr('\x01'::bytea, 5, 1);
SELECT left('añbc', 2), left('añbc', -1), left('abc', 0), left('abc', 9), left('abc', -9);
SELECT right('añbc', 3), right('añbc', -1), right('abc', 0), right('abc', 9), right('abc', -9);
SELECT btrim('  a b  '), ltrim('  a '), rtrim('  a '), btrim(E'\ta ');
SELECT btrim('xyaxy', 'yx'), ltrim('ééa', 'é'), rtrim('a', ''), btrim('a', NULL);
SELECT trim(BOTH 'x' FROM 'xax'), trim(LEADING 'x' FROM 'xax'), trim(TRAILING 'x' FROM 'xax'), trim(' a ');
SELECT btrim(a, b) FROM (VALUES ('xay', 'x'), ('xay', 'y')) t(a, b);
SELECT split_part('a,b,c', ',', 2), split_part('a,b,c', ',', 4), split_part('a,b,c', ',', -1), split_part('a,b,c', ',', -4);
SELECT split_part('abc', '', 1), split_part('abc', '', -1), split_part('abc', '', 2), split_part('aaa', 'aa', -1);
SELECT split_part('a', ',', 0);
SELECT string_to_array('a,,b', ','), string_to_array('', ','), string_to_array('ab', ''), string_to_array(NULL, ',');
SELECT string_to_array('añ', NULL), string_to_array('a,x,', ',', 'x'), string_to_array('a,', ',', ''), string_to_array('a,b', ',', NULL);
SELECT * FROM string_to_table('a,x,b', ',', 'x');
SELECT * FROM string_to_table(NULL, ',');
SELECT string_to_table('ab', NULL);
-- Changes
SELECT overlay('abcdef' PLACING 'XY' FROM 2), overlay('añcdef' PLACING 'X' FROM 2 FOR 3), overlay('abc' PLACING 'X' FROM 9);
SELECT overlay('abc' PLACING 'X' FROM 2 FOR 0), overlay('abc' PLACING 'X' FROM 2 FOR -1);
SELECT overlay('abc' PLACING 'X' FROM 0);
SELECT overlay('abc' PLACING 'X' FROM 2 FOR 2147483647);
SELECT lpad('a', 3), lpad('a', 6, 'xñ'), lpad('añc', 2), lpad('a', -1), lpad('a', 3, '');
SELECT rpad('a', 3), rpad('a', 6, 'xñ'), rpad('añc', 2), rpad('', 2, 'x');
SELECT repeat('ab', 3), repeat('ab', 0), repeat('ab', -1), length(repeat('a', 10000));
-- refused
SELECT length(repeat('a', 10001));
-- refused
SELECT length(lpad('a', 10001));
-- refused
SELECT length(rpad('a', 10001));
SELECT replace('abab', 'a', 'xx'), replace('aaa', 'aa', 'b'), replace('a', '', 'x'), replace('ab', 'a', '');
SELECT translate('abc', 'aab', 'xy'), translate('añ', 'ñ', 'né'), translate('a', '', 'x');
SELECT reverse('añb'), reverse('');
-- Quoting
SELECT quote_ident('abc'), quote_ident('Abc'), quote_ident('a b'), quote_ident('a"b'), quote_ident('');
SELECT quote_ident('select'), quote_ident('time'), quote_ident('left'), quote_ident('value'), quote_ident('as');
SELECT quote_ident('_a1'), quote_ident('1a'), quote_ident('é'), quote_ident('a$'), quote_ident('bare');
SELECT quote_literal('a''b'), quote_literal('a\b'), quote_literal(NULL), quote_literal(1.5), quote_literal(true);
SELECT quote_nullable(NULL), quote_nullable('a'), quote_nullable(1), quote_nullable(ARRAY[1]);
SELECT parse_ident(' A."b""C" . é$1'), parse_ident('a.b()', false);
SELECT parse_ident('a.b()');
SELECT parse_ident('a.');
SELECT parse_ident('""');
SELECT format('plain'), format('100%%'), format(NULL), format(NULL, 1), format('a', 1);
SELECT format('%s and %s', 'a', 1), format('%s|', NULL), format('%s %L', true, false);
SELECT format('%I.%I', 'a', 'B'), format('%L %L %L', 'a''b', NULL, 1);
SELECT format('%2$s %1$s %s', 'a', 'b');
SELECT format('%5s|%-5s|%1s|', 'ñ', 'b', 'long'), format('%05s', 'a'), format('%--3s|', 'a');
SELECT format('%*s|%*s|%-*s|', 3, 'a', -3, 'b', 3, 'c'), format('%*s|', NULL, 'a'), format('%*s', '3', 'a');
SELECT format('%1$*2$s|', 'a', 3), format('%*1$s %s', 3, 'a', 'b'), format('%1$-6L|', NULL);
SELECT format('%s');
SELECT format('%I', NULL);
SELECT format('%d', 1);
SELECT format('%.2f', 1.5);
SELECT format('%0$s', 1);
SELECT format('a%');
SELECT format('%5%');
SELECT format('%*2s', 1, 2);
SELECT format('%99999999999s', 1);
-- Bytes
SELECT '\x4a4B'::bytea, '\x'::bytea, '\x 61 62'::bytea, 'é\\\101'::bytea, 'a'::bytea::text;
SELECT '\x6'::bytea;
SELECT '\xzz'::bytea;
SELECT '\X61'::bytea;
SELECT 'a\400'::bytea;
SELECT md5(''), md5('é'), md5('\x00'::bytea);
SELECT sha224('abc'), sha256('abc');
SELECT sha384('abc'), sha512('');
SELECT encode('abc', 'hex'), encode('ab', 'BASE64'), encode('\x005c4180'::bytea, 'escape');
SELECT encode(repeat('a', 56)::bytea, 'base64'), encode(repeat('a', 57)::bytea, 'base64'), encode(repeat('a', 58)::bytea, 'base64');
SELECT decode('61 62', 'hex'), decode(E'YW\nI=', 'base64'), decode('YR==', 'base64'), decode('a\000', 'escape');
SELECT decode('YQ', 'base64');
SELECT decode('Y!==', 'base64');
SELECT decode('6 1', 'hex');
SELECT encode('a', 'base32');
SELECT convert_to('é', 'UTF8'), convert_from('\xc3a9', 'utf-8');
SELECT convert_from('\xff', 'UTF8');
SELECT convert_from('\x00', 'UTF8');
-- refused
SELECT convert_to('é', 'LATIN1');
SELECT btrim(b, '\x0001'), ltrim(b, '\x00'), rtrim(b, '\x0001'), trim(both ''::bytea from b) FROM (VALUES (bytea '\x0001ff000100'), ('\x00'), (''), (NULL)) v(b);
SELECT btrim('xax', 'x'), ltrim(NULL, 'x'), rtrim('xax', NULL);
SELECT get_byte('\x01ff', 1), get_byte('\x01ff', 0), get_byte(NULL, 0);
SELECT get_byte('\x01ff', 2);
SELECT get_byte('', -1);
SELECT gen_random_uuid()::text ~ '^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$';
SELECT count(DISTINCT gen_random_uuid()) FROM generate_series(1, 5);
-- Extensions
-- gives: t|f|t|f
SELECT ends_with('abc', 'bc'), ends_with('abc', 'b'), contains('abc', 'b'), contains('abc', 'x');
-- gives: 3|1|3
SELECT levenshtein('kitten', 'sitting'), levenshtein('é', 'e'), instr('añb', 'b');
-- gives: 2|0
SELECT find_in_set('b', 'a,b,c'), find_in_set('x', 'a,b');
-- gives: a.b|c|a.b.c|
SELECT substr_index('a.b.c', '.', 2), substring_index('a.b.c', '.', -1), substr_index('a.b.c', '.', 9), substr_index('a.b', '.', 0);
-- gives: 36
SELECT length(uuid());
-- gives: a|2|NULL
SELECT nvl2(1, 'a', 'b'), nvl2(NULL, 1, 2), nvl2(1, NULL, 2);
