//! Binds a `SELECT`, in the order in which its clauses take effect.

use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan};
use sqlparser::ast::{self, BinaryOperator, Distinct};

use super::gapfill::Gapfill;
use super::lift::{Lifted, is_set, refuse_aggregates, refuse_windows};
use super::operator::operands;
use super::query::sort_key;
use super::scope::{Relation, Scope, filtered};
use super::{Binder, read_only};
use crate::aggregates::SortKey;
use crate::expr::Typed;
use crate::fault::{BAD_REFERENCE, Fault, Result, SYNTAX};
use crate::names::SubqueryNames;
use crate::syntax::folded;
use crate::walk::copy;

/// What the expressions of one `SELECT` need to know of its other clauses.
#[derive(Default)]
pub struct Clauses {
    pub windows: Vec<ast::NamedWindowDefinition>,
    /// `HAVING` and `ORDER BY` may use these names where nothing else has them.
    pub outputs: Scope,
    pub gapfill: Option<Gapfill>,
    pub volatile_calls_before: usize,
    pub subquery_names: SubqueryNames,
}

/// The expressions that are worked out after any grouping.
pub struct Outputs {
    pub columns: Scope,
    pub order: Vec<SortKey>,
    pub distinct_on: Vec<Typed>,
    pub qualify: Option<Expr>,
}

impl Outputs {
    pub fn new(columns: Scope) -> Outputs {
        Outputs {
            columns,
            order: Vec::new(),
            distinct_on: Vec::new(),
            qualify: None,
        }
    }

    pub fn exprs(&mut self) -> impl Iterator<Item = &mut Expr> {
        let columns = self
            .columns
            .columns
            .iter_mut()
            .map(|column| &mut column.value);
        let order = self.order.iter_mut().map(|key| &mut key.value);
        let values = columns.chain(order).chain(&mut self.distinct_on);
        values.map(|value| &mut value.expr).chain(&mut self.qualify)
    }

    /// Has each key that repeats an output column read that column, so that `random()` is called once.
    fn positions(&self) -> Vec<Option<usize>> {
        let keys = self
            .order
            .iter()
            .map(|key| &key.value)
            .chain(&self.distinct_on);
        let position = |key: &Typed| {
            self.columns
                .columns
                .iter()
                .position(|column| column.value.expr == key.expr)
        };
        keys.map(position).collect()
    }

    fn share(&mut self, positions: &[Option<usize>]) {
        let keys = self
            .order
            .iter_mut()
            .map(|key| &mut key.value)
            .chain(&mut self.distinct_on);
        for (key, position) in keys.zip(positions) {
            if let Some(position) = position {
                key.expr = copy(&self.columns.columns[*position].value.expr);
            }
        }
    }
}

impl Binder<'_> {
    /// Each of the outputs is a column of the plan.
    pub(super) fn select(
        &mut self,
        select: &ast::Select,
        order: &[ast::OrderByExpr],
    ) -> Result<(LogicalPlan, Outputs)> {
        check_clauses(select)?;
        self.clauses = Clauses {
            volatile_calls_before: self.volatile_calls,
            ..Clauses::default()
        };
        let Relation { plan, scope } = self.from(&select.from)?;
        let (plan, conditions) = self.filter(plan, select.selection.as_ref(), &scope)?;

        self.clauses.windows = copy(&select.named_window);
        let mut outputs = Outputs::new(self.items(&select.projection, &scope)?);
        let sets = self.grouping_sets(&select.group_by, &outputs.columns, &scope)?;
        self.clauses.outputs = outputs.columns.clone();
        let having = select
            .having
            .as_ref()
            .map(|having| self.truth(having, &scope, "HAVING"))
            .transpose()?;
        if let Some(having) = &having {
            refuse_windows(having, "HAVING")?;
        }
        outputs.qualify = select
            .qualify
            .as_ref()
            .map(|qualify| self.truth(qualify, &scope, "QUALIFY"))
            .transpose()?;
        outputs.order = self.order_by(order, &outputs.columns, &scope)?;
        if let Some(Distinct::On(keys)) = &select.distinct {
            let keys = keys
                .iter()
                .map(|key| self.output_or_expr(key, &outputs.columns, &scope, "DISTINCT ON"));
            outputs.distinct_on = keys.collect::<Result<_>>()?;
        }
        let positions = outputs.positions();

        let mut plan = self.group(plan, &scope, sets, having, &mut outputs, &conditions)?;
        plan = self.lift_windows(plan, outputs.exprs())?;
        plan = filtered(plan, outputs.qualify.take())?;
        let mut sets = Lifted::default();
        for expr in outputs.exprs() {
            sets.take(expr, is_set, self)?;
        }
        plan = self.expand_sets(plan, &sets, false)?;
        plan = self.extend(plan, outputs.exprs())?;
        outputs.share(&positions);

        plan = match &select.distinct {
            None | Some(Distinct::All) => plan,
            Some(Distinct::On(_)) => self.distinct_on(plan, &mut outputs)?,
            Some(Distinct::Distinct) if positions.contains(&None) => {
                return Err(Fault::new(
                    BAD_REFERENCE,
                    "for SELECT DISTINCT, ORDER BY expressions must appear in select list",
                ));
            }
            Some(Distinct::Distinct) => {
                let plan = self.distinct(plan, &mut outputs.columns)?;
                outputs.share(&positions);
                plan
            }
        };
        Ok((plan, outputs))
    }

    /// Also gives the conditions, but for those with `EXISTS`.
    fn filter(
        &mut self,
        plan: LogicalPlan,
        given: Option<&ast::Expr>,
        scope: &Scope,
    ) -> Result<(LogicalPlan, Vec<Expr>)> {
        let mut conditions = Vec::new();
        let mut subqueries = Vec::new();
        for part in given
            .map(|given| operands(given, &BinaryOperator::And))
            .unwrap_or_default()
        {
            match part {
                ast::Expr::Exists { subquery, negated } => subqueries.push((subquery, *negated)),
                other => conditions.push(self.condition(other, scope, "WHERE")?),
            }
        }
        let mut plan = filtered(plan, conjunction(copy(&conditions)))?;
        for (query, is_negated) in subqueries {
            plan = self.exists_filter(plan, scope, query, is_negated)?;
        }
        Ok((plan, conditions))
    }

    /// The condition of `WHERE` or `ON`. Its parts stay apart, for the optimiser to move.
    pub(super) fn condition(
        &mut self,
        given: &ast::Expr,
        scope: &Scope,
        place: &str,
    ) -> Result<Expr> {
        let parts = operands(given, &BinaryOperator::And).into_iter();
        let parts = parts
            .map(|part| self.truth(part, scope, place))
            .collect::<Result<Vec<_>>>()?;
        let all = conjunction(parts).expect("there is one");
        refuse_aggregates(&all, place)?;
        Ok(all)
    }

    pub(super) fn order_by(
        &mut self,
        order: &[ast::OrderByExpr],
        outputs: &Scope,
        scope: &Scope,
    ) -> Result<Vec<SortKey>> {
        let mut keys = Vec::new();
        for key in order {
            keys.push(sort_key(
                self.output_or_expr(&key.expr, outputs, scope, "ORDER BY")?,
                key,
            )?);
        }
        Ok(keys)
    }

    /// An output column, by its position or its name, or else an expression of the input.
    pub(super) fn output_or_expr(
        &mut self,
        expr: &ast::Expr,
        outputs: &Scope,
        scope: &Scope,
        place: &str,
    ) -> Result<Typed> {
        match expr {
            ast::Expr::Nested(inner) => return self.output_or_expr(inner, outputs, scope, place),
            ast::Expr::UnaryOp {
                op: ast::UnaryOperator::Minus,
                expr: digits,
            } if matches!(**digits, ast::Expr::Value(_)) => {
                return Err(Fault::new(
                    BAD_REFERENCE,
                    format!("{place} position {expr} is not in select list"),
                ));
            }
            ast::Expr::Identifier(name) => {
                if let Some(output) = outputs.find(None, &folded(name))? {
                    return Ok(copy(&output.value));
                }
            }
            ast::Expr::Value(constant)
                if !matches!(
                    constant.value,
                    ast::Value::Placeholder(_) | ast::Value::Boolean(_)
                ) =>
            {
                let (ast::Value::Number(..), Ok(position)) =
                    (&constant.value, constant.to_string().parse::<usize>())
                else {
                    return Err(Fault::new(
                        SYNTAX,
                        format!("non-integer constant in {place}; a name takes double quotes"),
                    ));
                };
                let output = position
                    .checked_sub(1)
                    .and_then(|index| outputs.columns.get(index));
                let missing = || {
                    Fault::new(
                        BAD_REFERENCE,
                        format!("{place} position {position} is not in select list"),
                    )
                };
                return Ok(copy(&output.ok_or_else(missing)?.value));
            }
            _ => {}
        }
        let value = self.expr(expr, scope)?;
        self.exprs.settle(value)
    }
}

fn check_clauses(select: &ast::Select) -> Result<()> {
    if select.into.is_some() {
        return Err(read_only());
    }
    let has_foreign_clause = select.top.is_some()
        || select.exclude.is_some()
        || select.prewhere.is_some()
        || select.select_modifiers.is_some()
        || select.value_table_mode.is_some()
        || !select.lateral_views.is_empty()
        || !select.connect_by.is_empty()
        || !select.cluster_by.is_empty()
        || !select.distribute_by.is_empty()
        || !select.sort_by.is_empty();
    if has_foreign_clause {
        return Err(Fault::new(
            SYNTAX,
            "syntax error: the SELECT has a clause that PostgreSQL does not have",
        ));
    }
    Ok(())
}
