//! The rows of the catalog's tables.

use chrono::{DateTime, Offset, TimeZone};
use chrono_tz::{OffsetComponents, TZ_VARIANTS, Tz};
use weir_model::time::{Nanos, SECOND};
use weir_postgres::{Interval, Type, Value};

use super::catalog::{Attribute, Catalog, Relation, SCHEMAS};
use super::declared::{Cells, Declared};
use super::pg_proc::{self, FUNCTIONS, PgProc};
use super::pg_type::{self, PgType, TYPES};
use crate::fault::Result;

const PG_CLASS_OID: i64 = 1259;

macro_rules! cells {
    ($($column:ident: $value:expr),* $(,)?) => { vec![$((stringify!($column), Value::from($value))),*] };
}

pub fn of(catalog: &Catalog, table: &Declared) -> Result<Vec<Cells>> {
    let relations = || catalog.relations().iter();
    let views = || relations().filter(|relation| relation.is_view);
    let roles = catalog.roles().into_iter();
    let rows: Vec<Cells> = match table.name {
        "pg_namespace" => SCHEMAS
            .map(|(oid, name)| cells![oid: oid, nspname: name])
            .into(),
        "schemata" => SCHEMAS.map(|(_, name)| cells![schema_name: name]).into(),
        "pg_roles" => roles
            .map(|(oid, name)| cells![oid: oid, rolname: name])
            .collect(),
        "pg_user" => roles
            .map(|(oid, name)| cells![usesysid: oid, usename: name])
            .collect(),
        "pg_settings" => catalog
            .session
            .settings()
            .map(|(name, value)| cells![name: name, setting: value])
            .collect(),
        "pg_timezone_names" => TZ_VARIANTS
            .iter()
            .map(|zone| zone_row(*zone, catalog.snapshot.now))
            .collect(),
        "pg_type" => TYPES.iter().map(type_row).collect(),
        "pg_proc" => FUNCTIONS.iter().map(function_row).collect(),
        "pg_class" => relations().map(class_row).collect(),
        "tables" => relations().map(table_row).collect(),
        "pg_tables" => relations()
            .filter(|relation| !relation.is_view)
            .map(|table| cells![schemaname: table.schema, tablename: table.name.as_str()])
            .collect(),
        "pg_views" => views().map(pg_view_row).collect(),
        "views" => views().map(view_row).collect(),
        "pg_attribute" => each_column(catalog, attribute_row)?,
        "columns" => each_column(catalog, column_row)?,
        "pg_description" => descriptions(catalog)?,
        _ => table.fixed_rows.clone(),
    };
    let is_declared = |name: &str| table.columns.iter().any(|column| column.name == name);
    debug_assert!(rows.iter().flatten().all(|(name, _)| is_declared(name)));
    Ok(rows)
}

fn zone_row(zone: Tz, now: Nanos) -> Cells {
    let offset = zone.offset_from_utc_datetime(&DateTime::from_timestamp_nanos(now).naive_utc());
    let east = i64::from(offset.fix().local_minus_utc()) * SECOND;
    cells![
        name: zone.name(),
        abbrev: offset.to_string(),
        utc_offset: Interval::new(0, 0, east),
        is_dst: !offset.dst_offset().is_zero(),
    ]
}

fn type_row(listed: &PgType) -> Cells {
    let io = |suffix: &str| {
        let function = pg_proc::only_form(&format!("{}{suffix}", listed.io));
        function.map_or(0, |function| function.oid)
    };
    let preferred = ["bool", "text", "oid", "float8", "timestamptz", "interval"];
    cells![
        oid: listed.oid,
        typname: listed.name.as_str(),
        typlen: listed.length,
        typbyval: listed.is_by_value(),
        typtype: if listed.is_pseudo() { "p" } else { "b" },
        typcategory: listed.category,
        typispreferred: preferred.contains(&listed.name.as_str()),
        typelem: listed.element,
        typarray: listed.array,
        typinput: io("in"),
        typoutput: io("out"),
        typreceive: io("recv"),
        typsend: io("send"),
        typalign: listed.alignment,
        typstorage: listed.storage(),
    ]
}

fn function_row(function: &PgProc) -> Cells {
    let oids = function.arguments.iter().map(|kind| Value::Int(kind.oid));
    let variadic = function.arguments.last().filter(|_| function.is_variadic);
    let parameters = function
        .form
        .iter()
        .flat_map(|form| &form.signature.parameters);
    let defaults = parameters.filter(|parameter| parameter.default.is_some());
    let is_volatile = function.form.is_some_and(|form| form.is_volatile);
    cells![
        oid: function.oid,
        proname: function.name.as_str(),
        prosrc: function.name.as_str(),
        prokind: function.kind,
        provariadic: variadic.map_or(0, |kind| kind.oid),
        proisstrict: function.form.is_some_and(|form| !form.takes_nulls),
        proretset: function.returns_set(),
        provolatile: if is_volatile { "v" } else { "s" },
        pronargs: function.arguments.len() as i64,
        pronargdefaults: defaults.count() as i64,
        prorettype: function.returns.oid,
        proargtypes: Value::Array(oids.collect()),
    ]
}

fn class_row(relation: &Relation) -> Cells {
    let schema = SCHEMAS.iter().find(|(_, name)| *name == relation.schema);
    cells![
        oid: relation.oid,
        relname: relation.name.as_str(),
        relnamespace: schema.map(|(oid, _)| *oid),
        relkind: if relation.is_view { "v" } else { "r" },
    ]
}

fn table_row(relation: &Relation) -> Cells {
    cells![
        table_schema: relation.schema,
        table_name: relation.name.as_str(),
        table_type: if relation.is_view { "VIEW" } else { "BASE TABLE" },
    ]
}

fn pg_view_row(view: &Relation) -> Cells {
    cells![
        schemaname: view.schema,
        viewname: view.name.as_str(),
        definition: view.definition(),
    ]
}

fn view_row(view: &Relation) -> Cells {
    cells![
        table_schema: view.schema,
        table_name: view.name.as_str(),
        view_definition: view.definition(),
    ]
}

fn each_column(
    catalog: &Catalog,
    row: fn(&Relation, &Attribute, i64) -> Cells,
) -> Result<Vec<Cells>> {
    let mut rows = Vec::new();
    let mut bytes = 0;
    for relation in catalog.relations() {
        for (column, number) in catalog.attributes(relation)?.iter().zip(1..) {
            let cells = row(relation, column, number);
            bytes += size_of_val(cells.as_slice()) + relation.name.len() + column.name.len();
            rows.push(cells);
        }
        catalog.snapshot.check_memory(bytes as f64)?;
    }
    Ok(rows)
}

fn attribute_row(relation: &Relation, column: &Attribute, number: i64) -> Cells {
    let listed = pg_type::of(&column.kind);
    cells![
        attrelid: relation.oid,
        attname: column.name.as_str(),
        attnum: number,
        attnotnull: column.is_required,
        atttypid: listed.oid,
        attlen: listed.length,
        attndims: i64::from(listed.element != 0),
        attbyval: listed.is_by_value(),
        attalign: listed.alignment,
        attstorage: listed.storage(),
    ]
}

fn column_row(relation: &Relation, column: &Attribute, number: i64) -> Cells {
    let listed = pg_type::of(&column.kind);
    let mut row = cells![
        table_schema: relation.schema,
        table_name: relation.name.as_str(),
        column_name: column.name.as_str(),
        ordinal_position: number,
        dtd_identifier: number.to_string(),
        is_nullable: if column.is_required { "NO" } else { "YES" },
        data_type: if listed.element == 0 { listed.sql_name.as_str() } else { "ARRAY" },
        udt_name: listed.name.as_str(),
    ];
    row.extend(match column.kind.plain() {
        Type::Int2 | Type::Int4 | Type::Int8 => {
            cells![numeric_precision: listed.length * 8, numeric_precision_radix: 2, numeric_scale: 0]
        }
        Type::Float4 => cells![numeric_precision: 24, numeric_precision_radix: 2],
        Type::Float8 => cells![numeric_precision: 53, numeric_precision_radix: 2],
        Type::Text => cells![character_octet_length: 1_i64 << 30],
        Type::TimestampTz(_) | Type::Interval => cells![datetime_precision: 6],
        _ => Vec::new(),
    });
    row
}

fn descriptions(catalog: &Catalog) -> Result<Vec<Cells>> {
    let mut rows = Vec::new();
    for relation in catalog.relations() {
        let mut texts = vec![catalog.description(relation)];
        // Only a dataset's columns have any, and finding a view's would run the view.
        if relation.schema == "public" && !relation.is_view {
            let columns = catalog.attributes(relation)?.iter();
            texts.extend(columns.map(|column| column.description.as_deref()));
        }
        for (text, number) in texts.into_iter().zip(0_i64..) {
            rows.extend(text.map(|text| {
                cells![objoid: relation.oid, classoid: PG_CLASS_OID, objsubid: number, description: text]
            }));
        }
    }
    Ok(rows)
}
