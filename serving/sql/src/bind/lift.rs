//! Moves aggregates, window functions and sets out of expressions, into the steps that compute them.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{NullHandling, UnnestOptions};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, Unnest, Window, ident};

use super::Binder;
use crate::expr::Called;
use crate::fault::{Fault, GROUPING, Result, UNSUPPORTED, WINDOWING};
use crate::walk::{any_part, copy};

pub const GROUPING_CALL: &str = "grouping of";

pub fn is_aggregate(expr: &Expr) -> bool {
    matches!(expr, Expr::AggregateFunction(_)) || is_call(expr, GROUPING_CALL)
}

pub fn is_call(expr: &Expr, name: &str) -> bool {
    Called::of(expr).is_some_and(|(called, _)| called.function.signature.name == name)
}

pub fn is_window(expr: &Expr) -> bool {
    matches!(expr, Expr::WindowFunction(_))
}

pub fn is_set(expr: &Expr) -> bool {
    Called::of(expr).is_some_and(|(called, _)| called.function.returns_set())
}

pub fn is_column(expr: &Expr) -> bool {
    matches!(expr, Expr::Column(_))
}

pub fn refuse_aggregates(expr: &Expr, place: &str) -> Result<()> {
    if any_part(expr, is_aggregate) {
        let remedy = if place == "WHERE" {
            "use HAVING"
        } else {
            "use a subquery"
        };
        return Err(Fault::new(
            GROUPING,
            format!("aggregate functions are not allowed in {place}; {remedy}"),
        ));
    }
    refuse_windows(expr, place)
}

pub fn refuse_windows(expr: &Expr, place: &str) -> Result<()> {
    if any_part(expr, is_window) {
        return Err(Fault::new(
            WINDOWING,
            format!("window functions are not allowed in {place}; use a subquery"),
        ));
    }
    Ok(())
}

pub fn refuse_sets(expr: &Expr, place: &str) -> Result<()> {
    if any_part(expr, is_set) {
        let message = format!(
            "set-returning functions are not allowed in {place}; move the function to FROM"
        );
        return Err(Fault::new(UNSUPPORTED, message));
    }
    Ok(())
}

/// From the top down, puts what `replacement` gives in the place of each part, and then skips that part.
pub fn replace(
    expr: &mut Expr,
    replacement: &mut dyn FnMut(&Expr) -> Result<Option<Expr>>,
) -> Result<()> {
    let replaced = std::mem::take(expr).transform_down(|part| {
        Ok(match replacement(&part).map_err(crate::fault::carried)? {
            Some(new) => Transformed::new(new, true, TreeNodeRecursion::Jump),
            None => Transformed::no(part),
        })
    });
    *expr = replaced?.data;
    Ok(())
}

/// Expressions that are each computed once, under a new name.
#[derive(Default)]
pub struct Lifted {
    pub exprs: Vec<(Expr, String)>,
    positions: HashMap<Expr, usize>,
}

impl Lifted {
    pub fn is_empty(&self) -> bool {
        self.exprs.is_empty()
    }

    pub fn find(&self, expr: &Expr) -> Option<Expr> {
        Some(ident(&self.exprs[*self.positions.get(expr)?].1))
    }

    pub fn column(&mut self, expr: Expr, binder: &mut Binder) -> Expr {
        if let Some(column) = self.find(&expr) {
            return column;
        }
        let name = binder.fresh_name();
        // Two calls of `random()` are two values.
        if !expr.is_volatile() {
            self.positions.insert(copy(&expr), self.exprs.len());
        }
        self.exprs.push((expr, name.clone()));
        ident(name)
    }

    pub fn aliased(&self) -> impl Iterator<Item = Expr> {
        self.exprs.iter().map(|(expr, name)| copy(expr).alias(name))
    }

    /// Takes from `expr` each part that passes `test`.
    pub fn take(
        &mut self,
        expr: &mut Expr,
        test: fn(&Expr) -> bool,
        binder: &mut Binder,
    ) -> Result<()> {
        replace(expr, &mut |part| {
            Ok(test(part).then(|| self.column(copy(part), binder)))
        })
    }
}

pub fn with_columns(plan: LogicalPlan, further: &Lifted) -> Result<LogicalPlan> {
    if further.is_empty() {
        return Ok(plan);
    }
    let old = plan.schema().columns().into_iter().map(Expr::Column);
    let all = old.chain(further.aliased()).collect();
    Ok(LogicalPlan::Projection(Projection::try_new(
        all,
        Arc::new(plan),
    )?))
}

impl Binder<'_> {
    pub(super) fn lift_windows<'e>(
        &mut self,
        mut plan: LogicalPlan,
        exprs: impl IntoIterator<Item = &'e mut Expr>,
    ) -> Result<LogicalPlan> {
        let mut found = Lifted::default();
        for expr in exprs {
            found.take(expr, is_window, self)?;
        }
        let mut calls = Vec::new();
        for (expr, name) in found.exprs {
            if let Expr::WindowFunction(call) = expr {
                calls.push((call, name));
            }
        }
        while let Some((first, _)) = calls.first() {
            let partition = copy(&first.params.partition_by);
            let order = first.params.order_by.clone();
            let alike = calls.extract_if(.., |(call, _)| {
                call.params.partition_by == partition && call.params.order_by == order
            });
            let alike = alike.map(|(call, name)| Expr::WindowFunction(call).alias(name));
            plan = LogicalPlan::Window(Window::try_new(alike.collect(), Arc::new(plan))?);
        }
        Ok(plan)
    }

    /// Gives a row for each element of the sets, side by side.
    pub(super) fn expand_sets(
        &mut self,
        plan: LogicalPlan,
        sets: &Lifted,
        keeps_empty: bool,
    ) -> Result<LogicalPlan> {
        if sets.is_empty() {
            return Ok(plan);
        }
        let columns = sets
            .exprs
            .iter()
            .map(|(_, name)| datafusion::common::Column::from_name(name));
        let handling = if keeps_empty {
            NullHandling::PreserveAndExpandEmpty
        } else {
            NullHandling::Drop
        };
        let options = UnnestOptions::new().with_null_handling(handling);
        let input = Arc::new(with_columns(plan, sets)?);
        Ok(LogicalPlan::Unnest(Unnest::try_new(
            input,
            columns.collect(),
            options,
        )?))
    }
}
