//! Asks the `series`, `aligned` or view that a statement reads for what the statement does not select.

use std::sync::Arc;

use arrow::array::{Array, AsArray};
use sqlparser::ast::{Select, SetExpr, Statement};
use weir_model::time::Zone;
use weir_postgres::Type;
use weir_query::output::zone_of;
use weir_query::{Result, Snapshot};

use crate::execute::{Column, Planned};
use crate::names::Naming;
use crate::session::Session;
use crate::syntax;
use crate::walk::copy;

/// Columns of the long table whose numbers are not in its `unit`.
pub(super) const WITHOUT_UNIT: [&str; 4] = ["count", "coverage", "days", "starts"];

pub(super) struct Probe<'a> {
    snapshot: &'a Arc<Snapshot>,
    select: &'a Select,
    columns: Vec<Column>,
}

impl<'a> Probe<'a> {
    /// `zone` is the session's.
    pub fn new(
        snapshot: &'a Arc<Snapshot>,
        select: &'a Select,
        zone: Option<Zone>,
    ) -> Result<Probe<'a>> {
        Ok(Probe {
            snapshot,
            select,
            columns: plan(snapshot, select, zone, "*")?.columns,
        })
    }

    /// That of the table's times.
    pub fn zone(&self) -> Zone {
        let time = self.column("time");
        time.map_or(Zone::UTC, |time| zone_of(&time.kind.arrow()))
    }

    fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The column of the long table that has the unit of this one.
    pub fn unit_column(&self, name: &str) -> Option<String> {
        let kind = self.column(name)?.kind.arrow();
        if !kind.is_numeric() || WITHOUT_UNIT.contains(&name) {
            return None;
        }
        let mut labels = [format!("{name}_unit"), "unit".to_owned()].into_iter();
        labels.find(|label| self.column(label).is_some_and(|own| own.kind == Type::Text))
    }

    /// For each column and its [`Probe::unit_column`], the unit of its values, if all that pass `WHERE` have the same.
    pub fn units(
        &self,
        columns: &[(String, String)],
        zone: Option<Zone>,
    ) -> Result<Vec<Option<String>>> {
        if columns.is_empty() {
            return Ok(Vec::new());
        }
        let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
        let item = |(value, label): &(String, String)| {
            let (value, label) = (quoted(value), quoted(label));
            let all = format!("(CASE WHEN {value} IS NOT NULL THEN coalesce({label}, '') END)");
            format!("CASE WHEN min{all} = max{all} THEN nullif(min{all}, '') END")
        };
        let items = Vec::from_iter(columns.iter().map(item)).join(", ");
        let mut units = Vec::new();
        for batch in plan(self.snapshot, self.select, zone, &items)?.start()? {
            let batch = batch?;
            for column in batch.columns().iter().filter(|column| !column.is_empty()) {
                let unit = column.as_string::<i32>().iter().next().flatten();
                units.push(unit.map(str::to_owned));
            }
        }
        Ok(units)
    }
}

/// Selects `items` from the `FROM` and `WHERE` of `select`.
fn plan(
    snapshot: &Arc<Snapshot>,
    select: &Select,
    zone: Option<Zone>,
    items: &str,
) -> Result<Planned> {
    let mut statement = syntax::parse(&format!("SELECT {items} FROM t"))?.remove(0);
    if let Statement::Query(query) = &mut statement
        && let SetExpr::Select(own) = &mut *query.body
    {
        own.from = copy(&select.from);
        own.selection = copy(&select.selection);
    }
    let session = Session::of_request(zone);
    Ok(Planned::new(
        snapshot,
        &session,
        &statement,
        Naming::AsWritten,
        &[],
    )?)
}
