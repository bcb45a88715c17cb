//! Writes a statement's result as a file that an import reads exactly, by the preset `sql`.
//!
//! ```text
//! {"statement":"SELECT time, room, temp FROM rooms","by":"admin"}
//! {"time":"2026-01-01T00:00:00Z","tags":{"room":"lab"},"field":"temp","float":21.5}
//! ```
//!
//! `origins` finds in the statement what each column is made of, `layout` decides from that and from
//! its type what it becomes, and `lines` writes the rows.

mod error;
mod layout;
mod lines;
mod origins;
mod probe;

use std::io::Write;
use std::sync::Arc;

use sqlparser::ast::{Query, Statement};
use weir_catalog::{Dataset, SqlRequest, SqlResult};
use weir_model::time::Zone;
use weir_query::output::zone_of;
use weir_query::{Parameters, Result, Snapshot};

use crate::syntax;
use error::IntoError;
use layout::Layout;
use lines::Lines;
use origins::Origins;

fn parse_query(text: &str) -> Result<Box<Query>> {
    let mut statements = syntax::parse(text)?;
    match statements.pop() {
        Some(Statement::Query(query)) if statements.is_empty() => Ok(query),
        _ => Err(IntoError::NotOneQuery.into()),
    }
}

/// Refuses what could never give a result to store. The tables need not exist yet.
pub fn check_query(text: &str) -> Result<()> {
    parse_query(text).map(drop)
}

/// Runs the statement with the snapshot's rights. It blocks, and holds one batch of rows at a time.
pub fn write_result(
    snapshot: &Arc<Snapshot>,
    request: &SqlRequest,
    file: &mut dyn Write,
) -> Result<SqlResult> {
    let catalog = &snapshot.hot.catalog;
    if catalog.definitions.views.contains_key(&request.dataset) {
        let name = request.dataset.clone();
        return Err(IntoError::View { name }.into());
    }
    let statement = &request.origin.statement;
    let query = parse_query(statement)?;
    // A date must be stamped in the zone that it was cut in.
    let target = catalog.definitions.datasets.get(&request.dataset);
    let session_zone = request.zone.or(target.and_then(Dataset::zone));
    let result = crate::run(snapshot, statement, &Parameters::new(), session_zone)?;
    let untyped = result.schema.clone();
    let result = result.typed();
    let origins = Origins::of(snapshot, &query, &result.schema, session_zone)?;
    let layout = Layout::new(&result.schema, &untyped, &origins, &request.columns)?;

    let own_zone = zone_of(result.schema.field(layout.time).data_type());
    let mut zones = [own_zone, origins.zone].into_iter();
    let zone = session_zone.or(zones.find(|zone| *zone != Zone::UTC));
    let dates_in = session_zone.unwrap_or(origins.zone);
    let mut lines = Lines::begin(catalog, request, &layout, dates_in, file)?;
    for batch in result.batches {
        lines.write(&batch?)?;
        snapshot.check()?;
    }
    Ok(lines.end(zone)?)
}
