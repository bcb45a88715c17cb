//! Binds `VALUES`.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion::common::DFSchema;
use datafusion::logical_expr::{LogicalPlan, Values, ident};
use sqlparser::ast::{self, SetExpr, TableFactor};
use weir_postgres::Type;

use super::Binder;
use super::scope::{Named, Relation, Scope};
use crate::expr::Typed;
use crate::fault::{Fault, Result, SYNTAX};

/// The rows of `(VALUES ...)` with no other clause.
pub fn plain_values(factor: &TableFactor) -> Option<&ast::Values> {
    let TableFactor::Derived { subquery, .. } = factor else {
        return None;
    };
    let is_plain = subquery.with.is_none()
        && subquery.order_by.is_none()
        && subquery.limit_clause.is_none()
        && subquery.fetch.is_none();
    match &*subquery.body {
        SetExpr::Values(values) if is_plain => Some(values),
        _ => None,
    }
}

fn column_name(index: usize) -> String {
    format!("column{}", index + 1)
}

impl Binder<'_> {
    pub(super) fn values(&mut self, values: &ast::Values) -> Result<Relation> {
        let rows = self.cells(values, &Scope::default())?;
        let mut columns = Vec::new();
        let mut fields = Vec::new();
        for (index, cell) in rows[0].iter().enumerate() {
            let name = self.fresh_name();
            fields.push(Field::new(&name, cell.kind.arrow(), true));
            columns.push(Named::new(
                column_name(index),
                Typed::new(ident(name), cell.kind.clone()),
            ));
        }
        let exprs = |row: Vec<Typed>| row.into_iter().map(|cell| cell.expr).collect();
        let plan = LogicalPlan::Values(Values {
            schema: Arc::new(DFSchema::try_from(Schema::new(fields))?),
            values: rows.into_iter().map(exprs).collect(),
        });
        Ok(Relation {
            plan,
            scope: Scope::of(columns),
        })
    }

    /// The rows as an array of records, for a `LATERAL` that turns the columns of `scope` into rows.
    pub(super) fn values_as_array(&mut self, values: &ast::Values, scope: &Scope) -> Result<Typed> {
        let mut records = Vec::new();
        for row in self.cells(values, scope)? {
            records.push(self.record((0..).map(column_name).zip(row).collect())?);
        }
        let kind = Type::array(records[0].kind.clone());
        Ok(self.exprs.construct("array of", records, kind))
    }

    /// There is at least one row, and the cells of a column have one type.
    fn cells(&mut self, values: &ast::Values, scope: &Scope) -> Result<Vec<Vec<Typed>>> {
        let width = values.rows.first().map_or(0, |row| row.content.len());
        if width == 0 || values.rows.iter().any(|row| row.content.len() != width) {
            return Err(Fault::new(
                SYNTAX,
                "VALUES lists must all be the same length",
            ));
        }
        let mut rows = vec![Vec::new(); values.rows.len()];
        for index in 0..width {
            let column = values
                .rows
                .iter()
                .map(|row| self.plain(&row.content[index], scope, "VALUES"));
            let column = column.collect::<Result<_>>()?;
            for (row, cell) in rows.iter_mut().zip(self.exprs.unify(column, "VALUES")?.0) {
                row.push(cell);
            }
        }
        Ok(rows)
    }
}
