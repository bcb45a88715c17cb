//! Binds `UNION`, `INTERSECT` and `EXCEPT`.

use std::sync::Arc;

use datafusion::logical_expr::{Expr, LogicalPlan, Operator, Projection, Union, ident, lit};
use sqlparser::ast::{SetOperator, SetQuantifier};
use weir_postgres::Type;

use super::lift::Lifted;
use super::scope::{Named, Relation, Scope, filtered};
use super::{Binder, unsupported};
use crate::aggregates::{self, AggregateCall};
use crate::expr::Typed;
use crate::fault::{Fault, Result, SYNTAX};
use crate::walk::copy;

pub fn keeps_repeats(quantifier: SetQuantifier) -> Result<bool> {
    match quantifier {
        SetQuantifier::All => Ok(true),
        SetQuantifier::Distinct | SetQuantifier::None => Ok(false),
        other => Err(unsupported(format_args!("UNION {other}"))),
    }
}

pub fn check_widths(left: &Scope, right: &Scope, operator: SetOperator) -> Result<()> {
    if left.columns.len() != right.columns.len() {
        return Err(Fault::new(
            SYNTAX,
            format!("each {operator} query must have the same number of columns"),
        ));
    }
    Ok(())
}

impl Binder<'_> {
    pub(super) fn set_operation(
        &mut self,
        mut left: Relation,
        operator: SetOperator,
        quantifier: SetQuantifier,
        mut right: Relation,
    ) -> Result<Relation> {
        let keeps_repeats = keeps_repeats(quantifier)?;
        check_widths(&left.scope, &right.scope, operator)?;
        let Relation {
            mut plan,
            mut scope,
        } = match operator {
            SetOperator::Union if keeps_repeats => return self.appended(left, right, operator),
            SetOperator::Union => {
                let mut all = self.appended(left, right, operator)?;
                all.plan = self.distinct(all.plan, &mut all.scope)?;
                all
            }
            SetOperator::Intersect | SetOperator::Except => {
                for (side, is_left) in [(&mut left, true), (&mut right, false)] {
                    side.scope
                        .columns
                        .push(Named::new(String::new(), Typed::boolean(lit(is_left))));
                }
                let all = self.appended(left, right, operator)?;
                self.counted(all, operator, keeps_repeats)?
            }
            SetOperator::Minus => return Err(unsupported("write EXCEPT, since MINUS")),
        };
        let mut values = scope.values();
        plan = self.project(plan, &mut values)?;
        scope.set_values(values);
        Ok(Relation { plan, scope })
    }

    /// The rows of one side and then of the other, under the left side's names.
    fn appended(
        &mut self,
        left: Relation,
        right: Relation,
        operator: SetOperator,
    ) -> Result<Relation> {
        let mut scope = left.scope.clone();
        let mut names = Vec::new();
        for (column, other) in scope.columns.iter_mut().zip(&right.scope.columns) {
            let kind = self.exprs.common_type(
                [&column.value.kind, &other.value.kind],
                &operator.to_string(),
            )?;
            let name = self.fresh_name();
            column.value = Typed::new(ident(&name), kind);
            names.push(name);
        }
        let mut branches = Vec::new();
        for side in [left, right] {
            let mut columns = Vec::new();
            for ((own, shared), name) in side
                .scope
                .columns
                .into_iter()
                .zip(&scope.columns)
                .zip(&names)
            {
                columns.push(
                    self.exprs
                        .cast(own.value, &shared.value.kind)?
                        .expr
                        .alias(name),
                );
            }
            branches.push(Arc::new(LogicalPlan::Projection(Projection::try_new(
                columns,
                Arc::new(side.plan),
            )?)));
        }
        Ok(Relation {
            plan: LogicalPlan::Union(Union::try_new_with_loose_types(branches)?),
            scope,
        })
    }

    /// Counts how often each side has each row. The last column says which side a row is from.
    fn counted(
        &mut self,
        all: Relation,
        operator: SetOperator,
        keeps_repeats: bool,
    ) -> Result<Relation> {
        let Relation { plan, mut scope } = all;
        let is_left = scope.columns.pop().expect("it was added").value.expr;
        let count = |filter: Expr| {
            let call = AggregateCall {
                filter: Some(filter),
                ..AggregateCall::new("count", Vec::new())
            };
            aggregates::aggregate(&self.exprs, call)
        };
        let (mut in_left, mut in_right) = (count(copy(&is_left))?, count(!is_left)?);
        let mut values = scope.values();
        let plan = self.aggregate(plan, &mut values, [&mut in_left.expr, &mut in_right.expr])?;
        scope.set_values(values);

        let exprs = &self.exprs;
        let copies = match operator {
            SetOperator::Intersect => {
                exprs.construct("least of", vec![in_left, in_right], Type::Int8)
            }
            _ if keeps_repeats => exprs.call("-", vec![in_left, in_right])?,
            _ => exprs.call("-", vec![Typed::int(1), in_right])?,
        };
        let plan = if keeps_repeats {
            let each = exprs.call("generate_series", vec![Typed::int(1), copies])?;
            let mut sets = Lifted::default();
            sets.column(each.expr, self);
            self.expand_sets(plan, &sets, false)?
        } else {
            filtered(
                plan,
                Some(exprs.compare(copies, Operator::Gt, Typed::int(0))?),
            )?
        };
        Ok(Relation { plan, scope })
    }
}
