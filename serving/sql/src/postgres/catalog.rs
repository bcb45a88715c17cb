//! The tables of `pg_catalog` and `information_schema` that have anything to say about Weir.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use weir_core::time::Zone;
use weir_serving::Snapshot;

use super::{TYPES, pg_type};
use crate::catalog::{CATALOG_TABLES, catalog_table};
use crate::dataset::DatasetTable;
use crate::listing::{Listing, Row, row};
use crate::session::{DATABASE, Session};

/// Datasets are numbered from here in order of name, and the tables of `weir` come just before.
pub const FIRST_DATASET: i64 = 16_384;
const OWNER: i64 = 10;
const SCHEMAS: [(&str, i64); 4] =
    [("pg_catalog", 11), ("public", 2200), ("information_schema", 13_000), ("weir", 16_000)];

/// Cells that rows leave out at their ends are null.
const COLUMNS: [(&str, &str); 10] = [
    ("pg_namespace", "oid int, nspname, nspowner int, nspacl"),
    (
        "pg_class",
        "oid int, relname, relnamespace int, relowner int, relkind, relpersistence, relreplident, relam int, \
         relchecks int, reltablespace int, reloftype int, reltoastrelid int, relhasindex bool, relhasrules bool, \
         relhastriggers bool, relhassubclass bool, relrowsecurity bool, relforcerowsecurity bool, \
         relispartition bool, reltuples int, reloptions, relacl",
    ),
    (
        "pg_attribute",
        "attrelid int, attname, atttypid int, attnum int, attnotnull bool, attisdropped bool, atthasdef bool, \
         atttypmod int, attlen int, attcollation int, attndims int, attidentity, attgenerated, attstorage, \
         attcompression, attstattarget int, attacl",
    ),
    (
        "pg_type",
        "oid int, typname, typnamespace int, typtype, typnotnull bool, typbasetype int, typtypmod int, \
         typcollation int, typelem int, typarray int, typrelid int, typdelim, typdefault",
    ),
    (
        "pg_database",
        "oid int, datname, datdba int, encoding int, datcollate, datctype, datlocprovider, datallowconn bool, \
         datistemplate bool, daticulocale, datacl",
    ),
    ("pg_settings", "name, setting"),
    ("pg_tables", "schemaname, tablename, tableowner"),
    ("schemata", "catalog_name, schema_name"),
    ("tables", "table_catalog, table_schema, table_name, table_type"),
    (
        "columns",
        "table_catalog, table_schema, table_name, column_name, ordinal_position int, data_type, udt_name, \
         is_nullable, column_default, character_maximum_length int, numeric_precision int, numeric_scale int",
    ),
];

/// The names of a table's columns, if it is one of these.
pub fn columns_of(table: &str) -> Option<impl Iterator<Item = &'static str>> {
    let (_, columns) = COLUMNS.iter().find(|(name, _)| *name == table)?;
    Some(columns.split(',').filter_map(|column| column.split_whitespace().next()))
}

pub struct Relation {
    pub oid: i64,
    pub schema: (&'static str, i64),
    pub name: String,
}

pub fn relations(snapshot: &Snapshot) -> impl Iterator<Item = Relation> + use<> {
    let own = CATALOG_TABLES.into_iter().map(|name| (SCHEMAS[3], name.to_owned()));
    let mut tables = snapshot.datasets();
    tables.extend(snapshot.views().map(|(name, _)| name.to_owned()));
    let all = own.chain(tables.into_iter().map(|name| (SCHEMAS[1], name)));
    all.zip(FIRST_DATASET - CATALOG_TABLES.len() as i64..).map(|((schema, name), oid)| Relation {
        oid,
        schema,
        name,
    })
}

impl Relation {
    fn columns(&self, snapshot: &Arc<Snapshot>) -> SchemaRef {
        let view = || crate::tables::view_table(snapshot, Zone::UTC, &self.name)?.ok();
        match catalog_table(snapshot, &self.name).filter(|_| self.oid < FIRST_DATASET).or_else(view) {
            Some(listing) => listing.schema(),
            None => DatasetTable::new(snapshot, &self.name, Zone::UTC).schema(),
        }
    }
}

pub fn table(
    snapshot: &Arc<Snapshot>,
    session: &Session,
    schema: Option<&str>,
    name: &str,
) -> Option<Listing> {
    let home = if name.starts_with("pg_") { "pg_catalog" } else { "information_schema" };
    let &(name, columns) =
        COLUMNS.iter().find(|(known, _)| *known == name && schema.unwrap_or("pg_catalog") == home)?;
    let (snapshot, session) = (snapshot.clone(), session.clone());
    Some(Listing::of(columns, move || rows(&snapshot, &session, name)))
}

fn rows(snapshot: &Arc<Snapshot>, session: &Session, table: &str) -> Vec<Row> {
    let each_table = |describe: fn(Relation) -> Row| relations(snapshot).map(describe).collect();
    match table {
        "pg_namespace" => SCHEMAS.map(|(name, oid)| row![oid, name, OWNER]).into(),
        "schemata" => SCHEMAS.map(|(name, _)| row![DATABASE, name]).into(),
        "pg_database" => vec![row![1, DATABASE, OWNER, 6, "C", "C", "c", true, false]],
        "pg_settings" => session.settings().map(|(name, value)| row![name, value]).collect(),
        "pg_type" => TYPES
            .iter()
            .map(|(it, _)| row![it.oid(), it.name(), SCHEMAS[0].1, "b", false, 0, -1, 0, 0, 0, 0, ","])
            .collect(),
        "pg_class" => each_table(|it| {
            [
                row![it.oid, it.name, it.schema.1, OWNER, "r", "p", "d"],
                vec![0.into(); 5],
                vec![false.into(); 7],
                row![-1],
            ]
            .concat()
        }),
        "pg_tables" => each_table(|it| row![it.schema.0, it.name, DATABASE]),
        "tables" => each_table(|it| row![DATABASE, it.schema.0, it.name, "BASE TABLE"]),
        _ => relations(snapshot).flat_map(|relation| column_rows(snapshot, &relation, table)).collect(),
    }
}

fn column_rows(snapshot: &Arc<Snapshot>, of: &Relation, table: &str) -> Vec<Row> {
    let schema = of.columns(snapshot);
    let rows = schema.fields().iter().zip(1..).map(|(column, number): (_, i64)| {
        let (name, given, required) =
            (column.name().as_str(), pg_type(column.data_type()), !column.is_nullable());
        if table == "pg_attribute" {
            return row![
                of.oid,
                name,
                given.oid(),
                number,
                required,
                false,
                false,
                -1,
                -1,
                0,
                0,
                "",
                "",
                "p",
                ""
            ];
        }
        let spelled = TYPES.iter().find(|(known, _)| *known == given).map(|(_, spelled)| *spelled);
        let nullable = if required { "NO" } else { "YES" };
        row![DATABASE, of.schema.0, of.name.as_str(), name, number, spelled, given.name(), nullable]
    });
    rows.collect()
}
