//! Binds joins.

use std::sync::Arc;

use datafusion::common::NullEquality;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{
    self as logical, Expr, JoinType, LogicalPlan, LogicalPlanBuilder, Operator,
};
use sqlparser::ast::{self, JoinConstraint, JoinOperator, TableFactor};

use super::from::is_lateral;
use super::lift::Lifted;
use super::scope::{Named, Reach, Relation, Scope, filtered};
use super::table_function::TableCall;
use super::values::plain_values;
use super::{Binder, unsupported};
use crate::expr::Typed;
use crate::fault::{BAD_REFERENCE, Fault, NO_COLUMN, Result, SYNTAX};
use crate::run::Answer;
use crate::syntax::last_name;
use crate::walk::copy;

pub fn joined(
    left: LogicalPlan,
    right: LogicalPlan,
    condition: Option<Expr>,
    kind: JoinType,
) -> Result<LogicalPlan> {
    let (left, right) = (Arc::new(left), Arc::new(right));
    let constraint = logical::JoinConstraint::On;
    let nulls = NullEquality::NullEqualsNothing;
    Ok(LogicalPlan::Join(logical::Join::try_new(
        left,
        right,
        Vec::new(),
        condition,
        kind,
        constraint,
        nulls,
        false,
    )?))
}

/// The columns of both sides.
fn beside(left: &Scope, right: &Scope, kind: JoinType) -> Result<Scope> {
    let mut tables: Vec<&str> = right
        .columns
        .iter()
        .filter_map(|column| column.table.as_deref())
        .collect();
    tables.dedup();
    if let Some(table) = tables.into_iter().find(|table| left.has_table(table)) {
        return Err(Fault::new(
            "42712",
            format!("table name {table:?} specified more than once; give one an alias"),
        ));
    }
    let mut both = Scope::default();
    for (side, is_optional) in [(left, JoinType::Right), (right, JoinType::Left)] {
        both.columns.extend(side.columns.iter().map(|column| Named {
            is_optional: column.is_optional || kind == is_optional || kind == JoinType::Full,
            ..column.clone()
        }));
    }
    Ok(both)
}

impl Binder<'_> {
    pub(super) fn cross_join(&mut self, left: Relation, right: Relation) -> Result<Relation> {
        self.join_relations(left, right, JoinType::Inner, &JoinConstraint::None, None)
    }

    pub(super) fn join(
        &mut self,
        left: Relation,
        factor: &TableFactor,
        operator: &JoinOperator,
    ) -> Result<Relation> {
        use JoinOperator::*;
        let (kind, constraint) = match operator {
            AsOf {
                match_condition,
                constraint,
            } => {
                let right = self.factor(factor)?;
                return self.join_relations(
                    left,
                    right,
                    JoinType::Left,
                    constraint,
                    Some(match_condition),
                );
            }
            CrossJoin(constraint @ JoinConstraint::None) => (JoinType::Inner, constraint),
            Join(JoinConstraint::None)
            | Inner(JoinConstraint::None)
            | Left(JoinConstraint::None)
            | LeftOuter(JoinConstraint::None)
            | Right(JoinConstraint::None)
            | RightOuter(JoinConstraint::None)
            | FullOuter(JoinConstraint::None) => {
                return Err(Fault::new(
                    SYNTAX,
                    "syntax error: a JOIN needs ON or USING; for all pairs, write CROSS JOIN",
                ));
            }
            Join(constraint) | Inner(constraint) => (JoinType::Inner, constraint),
            Left(constraint) | LeftOuter(constraint) => (JoinType::Left, constraint),
            Right(constraint) | RightOuter(constraint) => (JoinType::Right, constraint),
            FullOuter(constraint) => (JoinType::Full, constraint),
            _ => return Err(unsupported("this kind of join")),
        };
        if !is_lateral(factor) {
            let right = self.factor(factor)?;
            return self.join_relations(left, right, kind, constraint, None);
        }
        let mut inner = self.inside(&left.scope, |binder| binder.factor(factor))?;
        if !inner.is_correlated() {
            return self.join_relations(left, inner.relation, kind, constraint, None);
        }

        let on = match (kind, constraint) {
            (JoinType::Inner | JoinType::Left, JoinConstraint::On(on)) => {
                Some(on).filter(|on| on.to_string() != "true")
            }
            (JoinType::Inner, JoinConstraint::None) => None,
            _ => {
                return Err(Fault::new(
                    BAD_REFERENCE,
                    "what reads the tables before it needs an inner or left join, with ON",
                ));
            }
        };
        let (on_before, on_after) = if kind == JoinType::Left {
            (on, None)
        } else {
            (None, on)
        };
        if let Some(on) = on_before {
            inner = self.inside(&left.scope, |binder| {
                let Relation { plan, scope } = binder.factor(factor)?;
                let condition = binder.condition(on, &scope, "JOIN/ON")?;
                Ok(Relation {
                    plan: filtered(plan, Some(condition))?,
                    scope,
                })
            })?;
        }
        let left_scope = left.scope.clone();
        let keeps_empty = kind == JoinType::Left;
        // A function or a list of rows needs no plan of its own for each row.
        let right = match (TableCall::of(factor), plain_values(factor)) {
            (Some(call), _) if on_before.is_none() => {
                self.function_for_each(left, &call, keeps_empty)?
            }
            (_, Some(values)) if on_before.is_none() => {
                let rows = self.values_as_array(values, &left.scope)?;
                self.rows_for_each(left.plan, rows, inner.relation.scope, keeps_empty)?
            }
            _ => {
                let scope = inner.relation.scope.clone();
                let rows = self.answer_of(inner, Answer::Rows)?;
                self.rows_for_each(left.plan, rows, scope, keeps_empty)?
            }
        };
        let scope = beside(&left_scope, &right.scope, kind)?;
        let condition = on_after
            .map(|on| self.condition(on, &scope, "JOIN/ON"))
            .transpose()?;
        Ok(Relation {
            plan: filtered(right.plan, condition)?,
            scope,
        })
    }

    /// Joins each row to its own array of records. The plan has the left side's columns too, and `scope` names the others.
    fn rows_for_each(
        &mut self,
        left: LogicalPlan,
        rows: Typed,
        mut scope: Scope,
        keeps_empty: bool,
    ) -> Result<Relation> {
        let mut sets = Lifted::default();
        let row = Typed::new(
            sets.column(rows.expr, self),
            rows.kind.element().expect("they are an array").clone(),
        );
        let plan = self.expand_sets(left, &sets, keeps_empty)?;
        let mut values: Vec<Typed> = self
            .fields(&row)?
            .into_iter()
            .map(|(_, value)| value)
            .collect();
        let plan = self.extend(plan, values.iter_mut().map(|value| &mut value.expr))?;
        scope.set_values(values);
        Ok(Relation { plan, scope })
    }

    fn join_relations(
        &mut self,
        left: Relation,
        right: Relation,
        kind: JoinType,
        constraint: &JoinConstraint,
        nearest: Option<&ast::Expr>,
    ) -> Result<Relation> {
        let mut scope = beside(&left.scope, &right.scope, kind)?;
        let shared: Vec<String> = match constraint {
            JoinConstraint::Using(names) => names.iter().map(last_name).collect(),
            JoinConstraint::Natural => {
                let is_in_right =
                    |name: &String| right.scope.listed(None).any(|column| column.name == *name);
                left.scope
                    .listed(None)
                    .map(|column| column.name.clone())
                    .filter(is_in_right)
                    .collect()
            }
            JoinConstraint::On(_) | JoinConstraint::None => Vec::new(),
        };
        let mut conditions = Vec::new();
        if let JoinConstraint::On(on) = constraint {
            conditions.push(self.condition(on, &scope, "JOIN/ON")?);
        }
        let nearest = nearest
            .map(|given| self.condition(given, &scope, "MATCH_CONDITION"))
            .transpose()?;

        let mut merged = Vec::new();
        for name in shared {
            if merged.iter().any(|column: &Named| column.name == name) {
                return Err(Fault::new(
                    "42701",
                    format!("column name {name:?} appears more than once in USING clause"),
                ));
            }
            let mut pair = Vec::new();
            for (side, offset, which) in [
                (&left.scope, 0, "left"),
                (&right.scope, left.scope.columns.len(), "right"),
            ] {
                let missing = || {
                    Fault::new(
                        NO_COLUMN,
                        format!(
                            "column {name:?} specified in USING clause does not exist in {which} table"
                        ),
                    )
                };
                let column =
                    &mut scope.columns[offset + side.position(None, &name)?.ok_or_else(missing)?];
                column.reach = Reach::Qualified;
                pair.push(copy(&column.value));
            }
            conditions.push(
                self.exprs
                    .compare(copy(&pair[0]), Operator::Eq, copy(&pair[1]))?,
            );
            let given = [pair[0].kind.clone(), pair[1].kind.clone()];
            let (mut pair, common) = self.exprs.unify(pair, "JOIN/USING")?;
            let value = match kind {
                JoinType::Full => self.exprs.coalesce(pair)?,
                JoinType::Right => pair.remove(1),
                JoinType::Inner if given[0] != common && given[1] == common => pair.remove(1),
                _ => pair.remove(0),
            };
            merged.push(Named::new(name, value));
        }
        if conditions.iter().any(Expr::is_volatile) {
            return Err(unsupported("put it in WHERE, since random() after ON"));
        }
        let condition = conjunction(conditions);
        let plan = match nearest {
            Some(nearest) => nearest_join(left.plan, right.plan, condition, nearest)?,
            None => joined(left.plan, right.plan, condition, kind)?,
        };
        let plan = self.extend(plan, merged.iter_mut().map(|column| &mut column.value.expr))?;
        scope.columns.splice(0..0, merged);
        Ok(Relation { plan, scope })
    }
}

/// `ASOF JOIN`
fn nearest_join(
    left: LogicalPlan,
    right: LogicalPlan,
    on: Option<Expr>,
    nearest: Expr,
) -> Result<LogicalPlan> {
    let reads_only = |expr: &Expr, side: &LogicalPlan| {
        let columns = expr.column_refs();
        !columns.is_empty()
            && columns
                .into_iter()
                .all(|column| side.schema().has_column(column))
    };
    let oriented = |condition: &Expr| match condition {
        Expr::BinaryExpr(pair)
            if reads_only(&pair.left, &left) && reads_only(&pair.right, &right) =>
        {
            Some(pair.clone())
        }
        Expr::BinaryExpr(pair)
            if reads_only(&pair.right, &left) && reads_only(&pair.left, &right) =>
        {
            Some(logical::BinaryExpr::new(
                pair.right.clone(),
                pair.op.swap()?,
                pair.left.clone(),
            ))
        }
        _ => None,
    };
    let is_ordering = |pair: &logical::BinaryExpr| {
        matches!(
            pair.op,
            Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq
        )
    };
    let is_equality =
        |condition: &Expr| oriented(condition).is_some_and(|pair| pair.op == Operator::Eq);
    let has_only_equalities = on.iter().flat_map(split_conjunction).all(is_equality);
    let (Some(nearest), true) = (oriented(&nearest).filter(is_ordering), has_only_equalities)
    else {
        let message = "write it like a ASOF JOIN b MATCH_CONDITION (a.time >= b.time) ON a.room = b.room, with only equalities after ON";
        return Err(Fault::new(SYNTAX, message));
    };
    Ok(LogicalPlanBuilder::new(left)
        .asof_join_on(right, on, Expr::BinaryExpr(nearest))?
        .build()?)
}
