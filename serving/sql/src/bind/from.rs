//! Binds the tables of `FROM`.

use sqlparser::ast::{self, JoinConstraint, JoinOperator, ObjectName, TableFactor, TableWithJoins};

use super::scope::Relation;
use super::table_function::TableCall;
use super::{Binder, unsupported};
use crate::fault::{Fault, NO_TABLE, Result};
use crate::session::DATABASE;
use crate::syntax::{folded, last_name};
use crate::tables;

/// Whether it may read the columns of the tables before it.
pub fn is_lateral(factor: &TableFactor) -> bool {
    matches!(factor, TableFactor::Derived { lateral: true, .. }) || TableCall::of(factor).is_some()
}

/// Whether joining its tables one by one to those before it gives the same rows as joining them first.
fn can_follow(item: &TableWithJoins) -> bool {
    use JoinOperator::*;
    item.joins.iter().all(|join| match &join.join_operator {
        Join(constraint)
        | Inner(constraint)
        | Left(constraint)
        | LeftOuter(constraint)
        | CrossJoin(constraint) => {
            matches!(constraint, JoinConstraint::On(_) | JoinConstraint::None)
        }
        _ => false,
    })
}

impl Binder<'_> {
    pub(super) fn from(&mut self, items: &[TableWithJoins]) -> Result<Relation> {
        let Some((first, others)) = items.split_first() else {
            return Relation::one_row();
        };
        let mut all = self.table_with_joins(first)?;
        for item in others {
            let mut factors = item
                .joins
                .iter()
                .map(|join| &join.relation)
                .chain([&item.relation]);
            all = if factors.any(is_lateral) && can_follow(item) {
                let all = self.join(
                    all,
                    &item.relation,
                    &JoinOperator::CrossJoin(JoinConstraint::None),
                )?;
                self.joins(all, &item.joins)?
            } else {
                let right = self.table_with_joins(item)?;
                self.cross_join(all, right)?
            };
        }
        Ok(all)
    }

    fn table_with_joins(&mut self, item: &TableWithJoins) -> Result<Relation> {
        let first = self.factor(&item.relation)?;
        self.joins(first, &item.joins)
    }

    fn joins(&mut self, mut left: Relation, joins: &[ast::Join]) -> Result<Relation> {
        for join in joins {
            left = self.join(left, &join.relation, &join.join_operator)?;
        }
        Ok(left)
    }

    pub(super) fn factor(&mut self, factor: &TableFactor) -> Result<Relation> {
        if let Some(call) = TableCall::of(factor) {
            return self.table_function(&call);
        }
        let (mut relation, name, alias) = match factor {
            TableFactor::Table {
                name,
                alias,
                args: None,
                with_hints,
                version: None,
                with_ordinality: false,
                sample: None,
                ..
            } if with_hints.is_empty() => (self.table(name)?, Some(last_name(name)), alias),
            TableFactor::Derived {
                subquery,
                alias,
                sample: None,
                ..
            } => (self.nested_query(subquery)?, None, alias),
            TableFactor::NestedJoin {
                table_with_joins,
                alias: None,
            } => return self.table_with_joins(table_with_joins),
            TableFactor::NestedJoin {
                table_with_joins,
                alias,
            } => (self.table_with_joins(table_with_joins)?, None, alias),
            other => return Err(unsupported(format_args!("{other} in FROM"))),
        };
        relation.scope.rename(name, alias.as_ref())?;
        Ok(relation)
    }

    fn table(&mut self, name: &ObjectName) -> Result<Relation> {
        let parts: Vec<String> = name
            .0
            .iter()
            .filter_map(|part| part.as_ident())
            .map(folded)
            .collect();
        let (schema, table) = match &parts[..] {
            [table] => match self.find_named_query(table)? {
                Some(relation) => return Ok(relation),
                None => (None, table),
            },
            [schema, table] => (Some(schema.as_str()), table),
            [database, schema, table] if database == DATABASE => (Some(schema.as_str()), table),
            _ => {
                return Err(Fault::new(
                    NO_TABLE,
                    format!("there is no table {name}; a name with a dot needs double quotes"),
                ));
            }
        };
        let found = tables::find(&self.runner.snapshot, self.session, schema, table)?;
        self.scan(table, found.provider, found.columns)
    }
}
