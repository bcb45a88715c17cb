-- The session
-- gives: weir|weir|public
SELECT current_database(), current_catalog, current_schema();
SELECT version() LIKE 'PostgreSQL 15.%' AS ok;
SELECT current_user = session_user AS a, user = current_role AS b;
SELECT current_schema::text;
SELECT current_schemas(true)::text[], current_schemas(false)::text[];
SELECT (current_schemas(true))[1]::text;
SELECT current_schemas(NULL) IS NULL AS ok;
SELECT current_setting('standard_conforming_strings'), current_setting('DATESTYLE');
SELECT current_setting('server_version_num')::int / 10000 AS major;
SELECT current_setting('default_table_access_method');
SELECT current_setting('no.such', true);
SELECT current_setting('no_such');
SELECT current_setting('no_such', false);
SELECT current_setting(NULL);
SELECT setting FROM pg_settings WHERE name = 'max_index_keys';
SELECT pg_is_in_recovery(), pg_my_temp_schema(), pg_is_other_temp_schema(11);
SELECT pg_typeof(pg_backend_pid())::text;
SELECT pg_advisory_unlock_all()::text;
SELECT pg_encoding_to_char(6)::text, getdatabaseencoding()::text, pg_client_encoding()::text;
-- refused
SELECT pg_encoding_to_char(8);

-- Names of tables
SELECT 'pg_class'::regclass::oid, 'pg_class'::regclass::text;
SELECT 'pg_catalog.pg_type'::regclass::oid, 'pg_catalog.pg_type'::regclass::text;
SELECT 'PG_PROC'::regclass::oid, 'PG_PROC'::regclass::text;
SELECT '"pg_class"'::regclass::oid, '"pg_class"'::regclass::text;
SELECT ' pg_catalog . "pg_am" '::regclass::oid, ' pg_catalog . "pg_am" '::regclass::text;
SELECT '1259'::regclass::oid, '1259'::regclass::text;
SELECT '-'::regclass::oid, '-'::regclass::text;
SELECT '"PG_CLASS"'::regclass::oid, '"PG_CLASS"'::regclass::text;
SELECT 'nowhere'::regclass::oid, 'nowhere'::regclass::text;
SELECT 'public.pg_class'::regclass::oid, 'public.pg_class'::regclass::text;
SELECT 'pg_class pg_type'::regclass::oid, 'pg_class pg_type'::regclass::text;
SELECT '"pg_class'::regclass::oid, '"pg_class'::regclass::text;
SELECT ''::regclass::oid, ''::regclass::text;
SELECT 'a.b.c.d'::regclass::oid, 'a.b.c.d'::regclass::text;
SELECT '99999999999'::regclass::oid, '99999999999'::regclass::text;
SELECT 0::regclass::text, 7::regclass::text, 2615::regclass::text;
SELECT 'information_schema.tables'::regclass::text;
SELECT 'tables'::regclass::text;
SELECT 'pg_class'::text::regclass::int;
SELECT to_regclass('pg_class')::oid, to_regclass('nowhere')::oid, to_regclass('no.where')::oid;
SELECT to_regclass('1259')::oid, to_regclass('no-where')::oid, to_regclass(NULL)::oid;
SELECT pg_table_is_visible(1259), pg_table_is_visible('information_schema.tables'::regclass), pg_table_is_visible(7);

-- Names of types
SELECT 'int'::regtype::oid, 'int'::regtype::text;
SELECT 'INTEGER'::regtype::oid, 'INTEGER'::regtype::text;
SELECT 'int8[]'::regtype::oid, 'int8[]'::regtype::text;
SELECT 'int[3][]'::regtype::oid, 'int[3][]'::regtype::text;
SELECT '_int4'::regtype::oid, '_int4'::regtype::text;
SELECT 'double  precision'::regtype::oid, 'double  precision'::regtype::text;
SELECT 'float'::regtype::oid, 'float'::regtype::text;
SELECT 'float(3)'::regtype::oid, 'float(3)'::regtype::text;
SELECT 'float(40)'::regtype::oid, 'float(40)'::regtype::text;
SELECT 'decimal(10, 2)'::regtype::oid, 'decimal(10, 2)'::regtype::text;
SELECT 'varchar(3)[]'::regtype::oid, 'varchar(3)[]'::regtype::text;
SELECT 'char'::regtype::oid, 'char'::regtype::text;
SELECT '"char"'::regtype::oid, '"char"'::regtype::text;
SELECT 'character varying'::regtype::oid, 'character varying'::regtype::text;
SELECT 'name'::regtype::oid, 'name'::regtype::text;
SELECT 'timestamp(3) with time zone'::regtype::oid, 'timestamp(3) with time zone'::regtype::text;
SELECT 'timestamp'::regtype::oid, 'timestamp'::regtype::text;
SELECT 'time'::regtype::oid, 'time'::regtype::text;
SELECT 'pg_catalog.bool'::regtype::oid, 'pg_catalog.bool'::regtype::text;
SELECT 'pg_catalog."int4"'::regtype::oid, 'pg_catalog."int4"'::regtype::text;
SELECT '"integer"'::regtype::oid, '"integer"'::regtype::text;
SELECT 'record'::regtype::oid, 'record'::regtype::text;
SELECT 'nothing'::regtype::oid, 'nothing'::regtype::text;
SELECT 'int('::regtype::oid, 'int('::regtype::text;
SELECT 0::regtype::text, 7::regtype::text, 1185::regtype::text;
SELECT to_regtype('jsonb')::oid, to_regtype('nothing')::oid;
SELECT pg_type_is_visible(25), pg_type_is_visible(7);
SELECT format_type(23, NULL), format_type(NULL, 1), format_type(0, -1), format_type(7, -1);
SELECT format_type(1042, NULL), format_type(1042, -1), format_type(1014, -1), format_type(1042, 14);
SELECT format_type(1043, 14), format_type(1015, 14), format_type(1043, 2);
SELECT format_type(1700, 655366), format_type(1700, 657410), format_type(1700, 0);
SELECT format_type(1184, 3), format_type(1115, 0), format_type(1083, 2);
SELECT format_type(20, 0), format_type(25, 5), format_type(18, -1), format_type(1186, -1);
-- refused
SELECT format_type(1186, 589823);

-- Names of functions, schemas and roles
SELECT 'array_in'::regproc::text, 'pg_catalog.version'::regproc::text;
SELECT 'abs'::regproc::text;
SELECT 'nothing'::regproc::text;
SELECT to_regproc('abs')::text, to_regproc('nothing')::text;
SELECT pg_function_is_visible('version'::regproc), pg_function_is_visible(7);
SELECT pg_get_function_result('format_type'::regproc), pg_get_function_arguments('format_type'::regproc);
SELECT 'public'::regnamespace::oid, 11::regnamespace::text, to_regnamespace('nowhere')::oid;
SELECT 'nowhere'::regnamespace::text;
SELECT 'nobody'::regrole::text;
SELECT to_regrole('nobody')::oid, pg_get_userbyid(7)::text;
-- gives: weir|weir
SELECT pg_get_userbyid(10), 10::regrole::text;

-- What there is none of
SELECT pg_get_indexdef(7), pg_get_indexdef(7, 1, true), pg_get_constraintdef(7), pg_get_constraintdef(7, true);
SELECT pg_get_viewdef(7), pg_get_viewdef(1259, true), pg_get_triggerdef(7), pg_get_ruledef(7), pg_get_partkeydef(1259);
SELECT pg_get_expr(NULL, 1259), pg_get_serial_sequence('pg_class', 'oid');
SELECT pg_get_viewdef('nowhere');
SELECT obj_description(1259, 'pg_class'), col_description(1259, 1), col_description(7, -1), shobj_description(7, 'pg_database');
SELECT pg_relation_size(7), pg_total_relation_size(7), pg_relation_is_publishable(1259);
SELECT count(*) FROM pg_inherits;
SELECT count(*) FROM pg_enum JOIN pg_type ON pg_type.oid = enumtypid;
SELECT polname::text FROM pg_policy WHERE polroles = '{0}';
SELECT 'd' = ANY (stxkind) AS d FROM pg_statistic_ext;
-- gives: NULL|NULL
SELECT pg_table_size('pg_class'), pg_database_size(current_database());

-- Privileges
SELECT has_table_privilege('pg_class', 'select'), has_table_privilege(1259, ' SELECT, insert');
SELECT has_table_privilege(current_user, 'pg_catalog.pg_class', 'select');
SELECT has_table_privilege('nowhere', 'select');
SELECT has_table_privilege('pg_class', 'fly');
SELECT has_table_privilege('nobody', 'pg_class', 'select');
SELECT has_table_privilege(7, 'select');
SELECT has_any_column_privilege('pg_class', 'select'), has_column_privilege('pg_class', 'relname', 'select');
SELECT has_column_privilege(1259, 2::smallint, 'select'), has_column_privilege(1259, 99::smallint, 'select');
SELECT has_column_privilege('pg_class', 'nothing', 'select');
SELECT has_schema_privilege('public', 'usage'), has_database_privilege(current_database(), 'connect');
SELECT has_schema_privilege('PUBLIC', 'usage');
SELECT has_database_privilege('nowhere', 'connect');
SELECT has_type_privilege('int', 'usage'), pg_has_role(current_user, 'usage');
-- gives: f|f
SELECT has_table_privilege('pg_class', 'insert, update'), has_table_privilege('pg_class', 'select with grant option');
-- gives: f|f|f
SELECT has_schema_privilege('public', 'create'), has_database_privilege('weir', 'temp'), pg_has_role('pg_read_all_stats', 'usage');

-- Sizes
SELECT pg_size_pretty(n) FROM (VALUES (0::bigint), (10239), (10240), (-10240), (10751), (10752), (10485247), (10485248)) AS v (n) ORDER BY n;
SELECT pg_size_pretty(9223372036854775807), pg_size_pretty(-5000000000000);
SELECT pg_size_pretty(10.50), pg_size_pretty(10751.9), pg_size_pretty(1e25);
SELECT pg_size_pretty(5);
-- refused
SELECT pg_size_pretty('NaN'::numeric);

-- Sets
SELECT word, catcode::text, barelabel, catdesc, baredesc FROM pg_get_keywords() WHERE word IN ('select', 'day', 'left', 'time') ORDER BY word;
SELECT count(*) FROM pg_get_keywords();
SELECT * FROM information_schema._pg_expandarray(ARRAY[5, NULL, 7]);
SELECT (information_schema._pg_expandarray(ARRAY['a', 'b'])).n;

-- The tables
SELECT oid, typname::text, format_type(oid, NULL), typlen, typbyval, typtype::text, typcategory::text, typispreferred, typarray FROM pg_type WHERE oid IN (16, 17, 18, 19, 20, 21, 23, 24, 25, 26, 114, 700, 701, 705, 1042, 1043, 1082, 1083, 1114, 1184, 1186, 1700, 2205, 2206, 2249, 3802, 4089, 4096) ORDER BY oid;
SELECT typalign::text, typstorage::text, typinput::text, typoutput::text, typreceive::text, typsend::text FROM pg_type WHERE oid IN (16, 17, 18, 19, 20, 21, 23, 24, 25, 26, 114, 700, 701, 705, 1042, 1043, 1082, 1083, 1114, 1184, 1186, 1700, 2205, 2206, 2249, 3802, 4089, 4096) ORDER BY oid;
SELECT a.oid, a.typname::text, a.typelem, a.typlen, a.typtype::text, a.typcategory::text, a.typalign::text, a.typdelim::text, a.typinput::text FROM pg_type a JOIN pg_type e ON e.typarray = a.oid WHERE e.oid IN (16, 17, 18, 19, 20, 21, 23, 24, 25, 26, 114, 700, 701, 705, 1042, 1043, 1082, 1083, 1114, 1184, 1186, 1700, 2205, 2206, 2249, 3802, 4089, 4096) ORDER BY 1;
SELECT proname::text FROM pg_proc JOIN pg_type ON pg_proc.oid = typreceive WHERE typname IN ('text', '_text') ORDER BY 1;
SELECT DISTINCT proname::text, prokind::text FROM pg_proc WHERE proname IN ('sum', 'row_number', 'lower') ORDER BY 1;
SELECT oid, nspname::text FROM pg_namespace WHERE nspname IN ('public', 'pg_catalog') ORDER BY oid;
SELECT oid, relkind::text, relnamespace FROM pg_class WHERE relname IN ('pg_class', 'pg_index') ORDER BY oid;
SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'pg_class'::regclass AND attnum > 0;
SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'pg_attribute'::regclass AND attnum > 0;
SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'pg_type'::regclass AND attnum > 0;
SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'pg_proc'::regclass AND attnum > 0;
SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'pg_index'::regclass AND attnum > 0;
SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'pg_constraint'::regclass AND attnum > 0;
SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'pg_settings'::regclass AND attnum > 0;
SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'information_schema.columns'::regclass AND attnum > 0;
SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'information_schema.tables'::regclass AND attnum > 0;
SELECT data_type::text, numeric_precision::int, numeric_precision_radix::int, numeric_scale::int FROM information_schema.columns WHERE table_name = 'pg_class' AND column_name IN ('relpages', 'reltuples', 'relnatts', 'reloptions') ORDER BY ordinal_position;
SELECT table_type::text FROM information_schema.tables WHERE table_name IN ('pg_class', 'pg_tables') ORDER BY 1;
SELECT character_set_name::text FROM information_schema.character_sets;
SELECT * FROM pg_timezone_names WHERE name IN ('Asia/Kolkata', 'Asia/Kathmandu', 'UTC') ORDER BY utc_offset;
SELECT rolcanlogin FROM pg_roles WHERE rolname = current_user;
SELECT encoding, datallowconn FROM pg_database WHERE datname = current_database();
SELECT * FROM pg_catalog.pg_nothing;
