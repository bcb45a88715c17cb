//! The columns that a clause can name.

use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, LogicalPlanBuilder};
use sqlparser::ast::TableAlias;
use weir_model::suggest::nearest;
use weir_model::time::Zone;
use weir_postgres::strings::quote_ident;

use super::unsupported;
use crate::execute::Column;
use crate::expr::Typed;
use crate::fault::{AMBIGUOUS, BAD_REFERENCE, Fault, NO_COLUMN, NO_TABLE, Result};
use crate::syntax::folded;
use crate::walk::copy;

pub struct Relation {
    pub plan: LogicalPlan,
    pub scope: Scope,
}

impl Relation {
    /// What a `SELECT` with no `FROM` reads.
    pub fn one_row() -> Result<Relation> {
        Ok(Relation {
            plan: LogicalPlanBuilder::empty(true).build()?,
            scope: Scope::default(),
        })
    }
}

pub fn filtered(mut plan: LogicalPlan, condition: Option<Expr>) -> Result<LogicalPlan> {
    let conditions = condition.map(split_conjunction_owned).unwrap_or_default();
    let (volatile, steady): (Vec<_>, Vec<_>) = conditions.into_iter().partition(Expr::is_volatile);
    if let Some(steady) = conjunction(steady) {
        plan = LogicalPlan::Filter(Filter::try_new(steady, plan.into())?);
    }
    if let Some(volatile) = conjunction(volatile) {
        // Moved to one side of a join, `random() < 0.1` would keep or drop whole runs of rows.
        plan = LogicalPlan::Filter(Filter::try_new(volatile, fenced(plan)?.into())?);
    }
    Ok(plan)
}

/// The same rows, behind a limit. The optimiser moves no condition past one.
pub fn fenced(plan: LogicalPlan) -> Result<LogicalPlan> {
    Ok(LogicalPlanBuilder::new(plan)
        .limit(0, Some(1 << 60))?
        .build()?)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Everywhere,
    /// `USING` has merged it, so it needs its table's name.
    Qualified,
    /// It is a second name, which `*` leaves out.
    Unlisted,
}

#[derive(Clone)]
pub struct Named {
    pub table: Option<String>,
    pub name: String,
    pub value: Typed,
    pub reach: Reach,
    /// Whether an outer join can leave out its table's row.
    pub is_optional: bool,
    /// How an expression without an alias was written, where answers are headed so.
    pub written: Option<String>,
    /// The zone that its times were cut into buckets in.
    pub bucket_zone: Option<Zone>,
}

impl Named {
    pub fn new(name: String, value: Typed) -> Named {
        Named {
            table: None,
            name,
            value,
            reach: Reach::Everywhere,
            is_optional: false,
            written: None,
            bucket_zone: None,
        }
    }
}

#[derive(Clone, Default)]
pub struct Scope {
    pub columns: Vec<Named>,
}

impl Scope {
    pub fn of(columns: impl IntoIterator<Item = Named>) -> Scope {
        Scope {
            columns: columns.into_iter().collect(),
        }
    }

    pub fn values(&self) -> Vec<Typed> {
        self.columns
            .iter()
            .map(|column| copy(&column.value))
            .collect()
    }

    pub fn set_values(&mut self, values: Vec<Typed>) {
        for (column, value) in self.columns.iter_mut().zip(values) {
            column.value = value;
        }
    }

    pub fn described(&self) -> Vec<Column> {
        let described = |column: &Named| Column {
            name: column.name.clone(),
            kind: column.value.kind.clone(),
        };
        self.columns.iter().map(described).collect()
    }

    pub fn has_table(&self, table: &str) -> bool {
        self.columns
            .iter()
            .any(|column| column.table.as_deref() == Some(table))
    }

    /// What `*` or `table.*` stands for.
    pub fn listed(&self, table: Option<&str>) -> impl Iterator<Item = &Named> {
        self.columns.iter().filter(move |column| match table {
            Some(table) => {
                column.table.as_deref() == Some(table) && column.reach != Reach::Unlisted
            }
            None => column.reach == Reach::Everywhere,
        })
    }

    pub fn position(&self, table: Option<&str>, name: &str) -> Result<Option<usize>> {
        let mut found = self.columns.iter().enumerate().filter(|(_, column)| {
            let is_in_reach = match table {
                Some(table) => column.table.as_deref() == Some(table),
                None => column.reach != Reach::Qualified,
            };
            is_in_reach && column.name == name
        });
        let Some((position, first)) = found.next() else {
            return Ok(None);
        };
        if found.any(|(_, other)| other.value.expr != first.value.expr) {
            let shown = quote_ident(name);
            let remedy = match (&first.table, table) {
                (Some(own), None) => format!("write it like {}.{shown}", quote_ident(own)),
                _ => "give the columns different names with AS".to_owned(),
            };
            return Err(Fault::new(
                AMBIGUOUS,
                format!("column reference {name:?} is ambiguous; {remedy}"),
            ));
        }
        Ok(Some(position))
    }

    pub fn find(&self, table: Option<&str>, name: &str) -> Result<Option<&Named>> {
        Ok(self
            .position(table, name)?
            .map(|position| &self.columns[position]))
    }

    /// Puts all the columns under one table's name, and renames the first few.
    pub fn rename(&mut self, table: Option<String>, alias: Option<&TableAlias>) -> Result<()> {
        self.columns
            .retain(|column| column.reach != Reach::Qualified);
        let table = alias.map(|alias| folded(&alias.name)).or(table);
        for column in &mut self.columns {
            column.table = table.clone();
        }
        let Some(alias) = alias else {
            return Ok(());
        };
        if alias.columns.len() > self.columns.len() {
            let (has, given) = (self.columns.len(), alias.columns.len());
            let message = format!(
                "table {} has {has} columns available but {given} columns specified",
                alias.name
            );
            return Err(Fault::new(BAD_REFERENCE, message));
        }
        for (column, given) in self.columns.iter_mut().zip(&alias.columns) {
            if given.data_type.is_some() {
                return Err(unsupported("a type in a list of column names"));
            }
            column.name = folded(&given.name);
            column.written = None;
        }
        Ok(())
    }

    pub fn no_column(&self, table: Option<&str>, name: &str) -> Fault {
        if let Some(table) = table.filter(|table| !self.has_table(table)) {
            return self.no_table(table);
        }
        let known: Vec<&str> = self
            .listed(table)
            .map(|column| column.name.as_str())
            .collect();
        let in_other_case = known
            .iter()
            .copied()
            .find(|known| known.eq_ignore_ascii_case(name));
        let remedy = match in_other_case.or_else(|| nearest(name, known.iter().copied())) {
            Some(near) => format!("did you mean {}?", quote_ident(near)),
            None if known.is_empty() => "text takes single quotes".to_owned(),
            None => {
                let some: Vec<String> = known
                    .iter()
                    .take(20)
                    .map(|known| quote_ident(known))
                    .collect();
                let more = if known.len() > some.len() {
                    " and more"
                } else {
                    ""
                };
                format!(
                    "there are {}{more}, and text takes single quotes",
                    some.join(", ")
                )
            }
        };
        Fault::new(
            NO_COLUMN,
            format!("column {name:?} does not exist; {remedy}"),
        )
    }

    pub fn no_table(&self, table: &str) -> Fault {
        let known = self
            .columns
            .iter()
            .filter_map(|column| column.table.as_deref());
        let remedy = match nearest(table, known) {
            Some(near) => format!("did you mean {}?", quote_ident(near)),
            None => "a table with an alias goes by that alias".to_owned(),
        };
        Fault::new(
            NO_TABLE,
            format!("missing FROM-clause entry for table {table:?}; {remedy}"),
        )
    }
}
