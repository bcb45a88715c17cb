//! The tables of `pg_catalog` and `information_schema`, with what the caller may read and nothing else.
//!
//! `declared` has their columns, and `rows` makes their rows from a `catalog` of relations and from
//! the fixed lists in `pg_type` and `pg_proc`.

mod catalog;
mod declared;
pub mod pg_proc;
pub mod pg_type;
mod rows;

use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};
use weir_postgres::{Value, array_of};
use weir_query::Snapshot;

use crate::execute::Column;
use crate::fault::{Result, carried};
use crate::leaf::BATCH_ROWS;
use crate::listing::Listing;
use crate::session::Session;
use crate::tables::Table;
use declared::Declared;

pub use catalog::{Catalog, SCHEMAS, schema_of_bare};

pub fn table(
    snapshot: &Arc<Snapshot>,
    session: &Session,
    schema: &str,
    name: &str,
) -> Option<Table> {
    let declared = declared::find(schema, name)?;
    let mut columns = Vec::new();
    let mut fields = Vec::new();
    for column in &declared.columns {
        let kind = column.kind.in_zone(session.zone);
        fields.push(Field::new(column.name, kind.arrow(), true));
        let name = column.name.to_owned();
        columns.push(Column { name, kind });
    }
    let layout = Arc::new(Schema::new(fields));
    let catalog = Catalog::new(snapshot, session);
    // A correlated subquery scans its table again for each outer row.
    let made = OnceLock::new();
    let listing = Listing::new(layout.clone(), move || {
        match made.get_or_init(|| batches(&catalog, declared, &layout)) {
            Ok(batches) => Box::new(Vec::clone(batches).into_iter().map(Ok)),
            Err(fault) => Box::new(std::iter::once(Err(carried(fault.clone())))),
        }
    });
    let provider = Arc::new(listing);
    Some(Table { provider, columns })
}

fn batches(catalog: &Catalog, table: &Declared, layout: &SchemaRef) -> Result<Vec<RecordBatch>> {
    let mut batches = Vec::new();
    let mut bytes = 0;
    for rows in rows::of(catalog, table)?.chunks(BATCH_ROWS) {
        let mut arrays = Vec::new();
        for column in &table.columns {
            let cells = rows.iter().map(|row| {
                let given = row.iter().find(|(name, _)| *name == column.name);
                Value::clone(given.map_or(&column.default, |(_, cell)| cell))
            });
            let kind = column.kind.in_zone(catalog.session.zone);
            arrays.push(array_of(cells.collect(), &kind)?);
        }
        let batch = RecordBatch::try_new(layout.clone(), arrays)?;
        bytes += batch.get_array_memory_size();
        catalog.snapshot.check_memory(bytes as f64)?;
        batches.push(batch);
    }
    Ok(batches)
}
