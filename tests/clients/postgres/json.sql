-- Reading and printing
SELECT ' {"b" : 1e2,  "a":[ ], "b":2} '::json, ' {"b" : 1e2,  "a":[ ], "b":2} '::jsonb;
SELECT '{"aa":1,"b":2,"ab":3,"é":4,"":5}'::jsonb;
SELECT '[-0, -0.0e1, 1.50E+1, 1e-2, 1e30, 123456789012345678901234567890123456789012.10]'::jsonb;
SELECT '"\u00e9\/\ud83d\ude00\b\f\n\r\t\u001f\"\\"'::jsonb, '"\u00e9\/"'::json;
SELECT '"\u0000"'::json, '"\ud800"'::json, '1e999999'::json;
SELECT '"\u0000"'::jsonb;
SELECT '{"\u0000":1}'::jsonb;
SELECT '"\ud800"'::jsonb;
SELECT '"\udc00"'::jsonb;
SELECT '1e999999'::jsonb;
SELECT ''::json;
SELECT '{"a":1,}'::json;
SELECT '[1,]'::json;
SELECT '[1 2]'::jsonb;
SELECT '{a:1}'::json;
SELECT '01'::json;
SELECT '1.'::json;
SELECT 'NaN'::jsonb;
SELECT 'True'::json;
SELECT '1 2'::json;
SELECT '"\x"'::json;
SELECT E'"\n"'::json;
SELECT length((repeat('[', 100) || repeat(']', 100))::jsonb::text);
-- refused
SELECT (repeat('[', 101) || repeat(']', 101))::jsonb;
-- refused
SELECT jsonb_build_array((repeat('[', 100) || repeat(']', 100))::jsonb);
-- refused
SELECT length(('[' || repeat('1e100000,', 50) || '1]')::jsonb::text);
-- Parts
SELECT j->'a', j->>'a', j->'b', j->>'b', j->'c', j->>'c', j->'z', j->0 FROM (VALUES ('{"a": [1,  2], "b":"x\ty", "c":null}'::json)) t(j);
SELECT j->'a', j->>'a', j->'b', j->>'b', j->'c', j->>'c', j->'z', j->0 FROM (VALUES ('{"a": [1,  2], "b":"x\ty", "c":null}'::jsonb)) t(j);
SELECT j->0, j->>1, j->-1, j->3, j->-4, j->'0' FROM (VALUES ('[1e1, "a", { }]'::json)) t(j);
SELECT j->0, j->>1, j->-1, j->3, j->-4, j->'0' FROM (VALUES ('[1e1, "a", { }]'::jsonb)) t(j);
SELECT '1'::jsonb->0, '1'::jsonb->-1, '1'::jsonb->1, '1'::json->0, '"a"'::jsonb->>0, '1'::jsonb#>'{0}';
SELECT '{"a":1,"a":2}'::json->'a', '{"a":1,"a":null}'::json->>'a', '{"a":{"b":1},"a":3}'::json#>'{a,b}';
SELECT '{"\u0061":1}'::json->'a', '{"a":1}'::json->NULL::text;
SELECT '{"a":"\u0000","b":1}'::json->'b';
SELECT j#>'{a,1,b}', j#>>'{a,1,b}', j#>'{a,-2}', j#>'{a,x}', j#>'{a,NULL}', j#>'{}' FROM (VALUES (' {"a":[1,{"b":"c"}]} '::json)) t(j);
SELECT j#>'{a,1,b}', j#>>'{a,1,b}', j#>'{a,-2}', j#>'{a,x}', j#>'{a,NULL}', j#>'{}' FROM (VALUES (' {"a":[1,{"b":"c"}]} '::jsonb)) t(j);
SELECT '[1,2]'::json#>'{" 1"}', '[1,2]'::json#>'{"1 "}', '[1,2]'::jsonb#>'{+1}', '[1,2]'::jsonb#>'{""}';
SELECT ' "a" '::json#>>'{}', 'null'::jsonb#>>'{}';
SELECT json_extract_path('{"a":{"b":"c"}}', 'a', 'b'), json_extract_path_text('{"a":{"b":"c"}}', 'a', 'b'), json_extract_path('{"a":1}', NULL);
SELECT jsonb_extract_path('{"a":[1,2]}', 'a'), jsonb_extract_path_text('{"a":[1,2]}', 'a', '1');
SELECT j['a'], j['a'][0], j['a']['1'], j['a'][-1], j[1], j['z'], j['1'][0] FROM (VALUES ('{"a":[1,2],"1":3}'::jsonb)) t(j);
SELECT '{"a":1}'->'a';
SELECT json_typeof(j::json), jsonb_typeof(j::jsonb) FROM (VALUES (' {}'), ('[]'), ('"a"'), ('-1'), ('false'), ('null'), (NULL)) t(j);
SELECT json_array_length('[1,[2,3]]'), jsonb_array_length('[]');
SELECT json_array_length('{}');
SELECT jsonb_array_length('1');
-- Text is taken as JSON where nothing else fits
-- gives: lab|t|t
SELECT tags->>'room', tags ? 'room', tags @> '{"room":"lab"}' FROM (VALUES ('{"room":"lab"}'::text)) t(tags);
-- gives: room|lab
SELECT key, value FROM (VALUES ('{"room":"lab"}'::text)) t(tags), jsonb_each_text(tags);
SELECT '[1]'::text - 0;
SELECT '[5]' - '1';
-- Sets
SELECT * FROM json_each('{"b": [1,  2], "a":"x", "b":null}');
SELECT * FROM json_each_text('{"b": [1,  2], "a":"x", "b":null}');
SELECT * FROM jsonb_each('{"b": [1,  2], "a":"x", "c":null}');
SELECT * FROM jsonb_each_text('{"b": [1,  2], "a":"x", "c":null}');
SELECT * FROM jsonb_each('{}');
SELECT * FROM jsonb_each('[]');
SELECT * FROM json_each('1');
SELECT * FROM json_object_keys('{"b":1,"a":2,"b":3}');
SELECT jsonb_object_keys('{"b":1,"a":2,"b":3}');
SELECT jsonb_object_keys('[]');
SELECT * FROM json_array_elements('[1, "a", null, [ 2 ]]');
SELECT * FROM json_array_elements_text('[1, "a", null, [ 2 ]]');
SELECT * FROM jsonb_array_elements('[1, "a", null, [ 2 ]]');
SELECT jsonb_array_elements_text('[1, "a", null, [ 2 ]]');
SELECT * FROM jsonb_array_elements('{}');
SELECT * FROM jsonb_array_elements(NULL);
-- Containment
SELECT '{"a":1,"b":{"c":2,"d":3}}'::jsonb @> '{"b":{"c":2.0}}', '{"a":1}'::jsonb @> '{"a":2}', '{"a":1}'::jsonb @> '{}', '{}'::jsonb <@ '{"a":1}';
SELECT '[1]'::jsonb @> '1', '1'::jsonb @> '[1]', '1'::jsonb @> '1', '[[1]]'::jsonb @> '[1]', '{"a":[1]}'::jsonb @> '{"a":1}';
SELECT '[1,[2,3]]'::jsonb @> '[[3],1,1]', '[]'::jsonb @> '{}', '[{"a":1,"b":2}]'::jsonb @> '[{"a":1}]', '[{"a":1}]'::jsonb @> '{"a":1}';
SELECT '{"a":null}'::jsonb ? 'a', '{"b":"a"}'::jsonb ? 'a', '["a"]'::jsonb ? 'a', '"a"'::jsonb ? 'a', '[1]'::jsonb ? '1';
SELECT '{"a":1}'::jsonb ?| ARRAY['a', 'b'], '{"a":1}'::jsonb ?& ARRAY['a', 'b'], '{}'::jsonb ?& '{NULL}', '{}'::jsonb ?| '{NULL}';
-- Order
SELECT j::jsonb FROM (VALUES ('[]'), ('null'), ('"a"'), ('"B"'), ('10'), ('9'), ('true'), ('false'), ('[1]'), ('[null]'), ('[[]]'), ('[{}]'), ('[0,0]'), ('{}'), ('{"b":1}'), ('{"aa":1}'), ('{"a":1,"b":1}')) t(j) ORDER BY 1;
SELECT '{"a":1.0}'::jsonb = '{"a":1}', '[1,2]'::jsonb = '[2,1]', '"1"'::jsonb = '1';
SELECT '1'::json = '1'::json;
-- Changing
SELECT '{"a":1,"b":2}'::jsonb || '{"a":3,"c":4}', '[1]'::jsonb || '[2]', '1'::jsonb || '2', '{"a":1}'::jsonb || '2', '[]'::jsonb || '{}';
SELECT '{"a":1}'::jsonb || 'a'::text, '{}'::json || 'a';
SELECT '{"a":1,"b":2}'::jsonb - 'a', '["a",1,"1","1"]'::jsonb - '1', '{"a":1,"b":2}'::jsonb - ARRAY['a', 'b', NULL];
SELECT '[1,2,3]'::jsonb - 0, '[1,2,3]'::jsonb - -1, '[1]'::jsonb - 5, '[1]'::jsonb - -2;
SELECT '{}'::jsonb - 0;
SELECT '1'::jsonb - 'a';
SELECT '{"a":[1,{"b":2}]}'::jsonb #- '{a,1,b}', '{"a":[1,2]}'::jsonb #- '{a,-1}', '{"a":1}'::jsonb #- '{b,NULL}', '[]'::jsonb #- '{a}', '[1]'::jsonb #- '{}';
SELECT '[1]'::jsonb #- '{a}';
SELECT '{"a":1}'::jsonb #- '{a,NULL}';
SELECT '1'::jsonb #- '{a}';
SELECT jsonb_set('{"a":1}', '{a}', '[2]'), jsonb_set('{"a":1}', '{b}', '2'), jsonb_set('{"a":1}', '{b}', '2', false), jsonb_set('{"a":1}', '{b,c}', '2');
SELECT jsonb_set('[1,2]', '{-1}', '9'), jsonb_set('[1,2]', '{-5}', '9'), jsonb_set('[1,2]', '{5}', '9'), jsonb_set('[1,2]', '{5}', '9', create_if_missing => false);
SELECT jsonb_set('[]', '{0}', '9'), jsonb_set('{"a":1}', '{a,b}', '9'), jsonb_set('{}', '{}', '9'), jsonb_set('{}', '{a}', NULL);
SELECT jsonb_set('1', '{a}', '2');
SELECT jsonb_insert('[1,2]', '{1}', '9'), jsonb_insert('[1,2]', '{-1}', '9', true), jsonb_insert('[1,2]', '{-5}', '9', true), jsonb_insert('{}', '{a}', '9');
SELECT jsonb_insert('{"a":1}', '{a}', '9');
SELECT json_strip_nulls(' {"a" : null, "b":[null, 1e2, "\u00e9\/"], "b":{"c":null}} '), jsonb_strip_nulls('[{"a":null,"b":1},null]');
SELECT jsonb_pretty('{"a":[],"b":{},"c":[1,{"d":[[]]}]}'), jsonb_pretty('[]'), jsonb_pretty('"a"');
-- Casts
SELECT '{"b":1, "a":2}'::json::jsonb, '{"b":1,"a":2}'::jsonb::json, '"a"'::jsonb::text;
SELECT '1.5'::jsonb::int, '2.5'::jsonb::int2, '1e10'::jsonb::int8, '1.50'::jsonb::numeric, '0.1'::jsonb::float4, '0.1'::jsonb::float8, 'true'::jsonb::bool;
SELECT 'null'::jsonb::int;
SELECT '"1"'::jsonb::int;
SELECT '1'::jsonb::bool;
SELECT '1e10'::jsonb::int;
SELECT '1'::json::int;
-- Making
SELECT to_json(1), to_json(1.50), to_json(1e20::float8), to_json('NaN'::float8), to_json('-inf'::numeric), to_json(true), to_json(NULL::int);
SELECT to_json(E'a"\\\n\b/é'::text), to_json('\x01'::bytea), to_json(1::oid), to_json(' 1 '::json);
SELECT to_json(date '2024-01-02'), to_json(time '01:02'), to_json(timestamp '2024-01-02 03:04:05.5'), to_json(timestamptz '2024-01-02 03:04+00'), to_json(interval '1 day');
SELECT to_json(ARRAY[1, NULL]), to_json(ROW(1, 'a', ARRAY[true])), to_jsonb(ARRAY[1e20::float8]), to_jsonb(ROW(1, ROW(2)));
SELECT row_to_json(t), to_jsonb(t) FROM (VALUES (1, 'x')) t(bb, a);
SELECT row_to_json(ROW(1, ROW(2, 3)), true), array_to_json(ARRAY[1, 2], true), array_to_json(ARRAY['a']), array_to_json('{}'::int[], true);
SELECT row_to_json(1);
SELECT json_build_array(), json_build_array(1, 'a', NULL, ARRAY[1, 2]), jsonb_build_array(), jsonb_build_array(1, 'a', NULL, ARRAY[1, 2]);
SELECT json_build_object(), json_build_object('a', 1, 2, NULL, true, ARRAY[1, 2], 1.5, ROW(1, 'a'), 'a', '{"b":1}'::jsonb);
SELECT jsonb_build_object(), jsonb_build_object('b', 1, 'a', 2, 'b', 3, date '2024-01-02', 1e20::float8);
SELECT json_build_object('a');
SELECT json_build_object(NULL, 1);
SELECT jsonb_build_object(ARRAY[1], 1);
SELECT json_build_object('"a"'::json, 1);
SELECT json_object('{a,1,b,NULL}'), json_object('{}'), json_object('{a}', '{b}'), jsonb_object('{b,1,a,2}'), jsonb_object('{}', '{}');
SELECT json_object('{a}');
SELECT json_object('{a,b}', '{c}');
SELECT jsonb_object('{NULL,a}');
-- zone: Asia/Kolkata
SELECT to_json(timestamptz '2024-01-02 03:04+00'), json_build_object(timestamptz '2024-01-02 03:04+00', ARRAY[timestamptz '2024-01-02 03:04+00']);
-- zone: America/New_York
SELECT to_json(timestamptz '2024-01-02 03:04+00'), to_jsonb(timestamptz '1880-01-02 03:04+00');
