//! Binds a query: its `WITH`, its body, and its order and limit.

use std::sync::Arc;

use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, Operator, Sort, SortExpr};
use sqlparser::ast::{self, LimitClause, OrderByKind, OrderBySort, SetExpr};
use weir_postgres::{Type, Value};

use super::scope::{Relation, Scope, filtered};
use super::select::Outputs;
use super::{Binder, read_only, unsupported};
use crate::aggregates::{self, AggregateCall, Over, SortKey};
use crate::expr::Typed;
use crate::fault::{Fault, Result, SYNTAX, TOO_MUCH};

/// A query that `WITH` names is bound at each use, so a short statement could make millions.
const MAX_QUERIES: usize = 2000;

pub fn sort_key(value: Typed, key: &ast::OrderByExpr) -> Result<SortKey> {
    let is_ascending = match &key.options.sort {
        None | Some(OrderBySort::Asc) => true,
        Some(OrderBySort::Desc) => false,
        Some(OrderBySort::Using(operator)) if operator.to_string() == "<" => true,
        Some(OrderBySort::Using(operator)) if operator.to_string() == ">" => false,
        Some(OrderBySort::Using(operator)) => {
            return Err(unsupported(format_args!("ORDER BY USING {operator}")));
        }
    };
    let nulls_first = key.options.nulls_first.unwrap_or(!is_ascending);
    Ok(SortKey {
        value,
        is_ascending,
        nulls_first,
    })
}

impl Binder<'_> {
    /// The plan has exactly the columns of the scope. One that is only quoted text has no type yet.
    pub(super) fn query(&mut self, query: &ast::Query) -> Result<Relation> {
        self.queries_bound += 1;
        if self.queries_bound > MAX_QUERIES {
            let message = format!(
                "a statement is limited to {MAX_QUERIES} queries, counting each use of one that WITH names; split it"
            );
            return Err(Fault::new(TOO_MUCH, message));
        }
        if !query.locks.is_empty() {
            return Err(read_only());
        }
        if query.for_clause.is_some()
            || query.settings.is_some()
            || query.format_clause.is_some()
            || !query.pipe_operators.is_empty()
        {
            return Err(unsupported(query));
        }
        let clauses = std::mem::take(&mut self.clauses);
        let relation = self.with(query.with.as_ref(), |binder| binder.ordered(query));
        self.clauses = clauses;
        relation
    }

    pub(super) fn settled_query(&mut self, query: &ast::Query) -> Result<Relation> {
        let mut relation = self.query(query)?;
        for column in &mut relation.scope.columns {
            if column.value.kind == Type::Unknown {
                column.value.kind = Type::Text;
            }
        }
        Ok(relation)
    }

    /// A query that another reads. The optimiser would drop its order, which PostgreSQL keeps.
    pub(super) fn nested_query(&mut self, query: &ast::Query) -> Result<Relation> {
        let Relation { plan, mut scope } = self.settled_query(query)?;
        if query.order_by.is_none() {
            return Ok(Relation { plan, scope });
        }
        let runner = self.runner.clone();
        let sorted = self.opaque("sorted", scope.described(), move || runner.batches(&plan))?;
        scope.set_values(sorted.scope.values());
        Ok(Relation {
            plan: sorted.plan,
            scope,
        })
    }

    fn ordered(&mut self, query: &ast::Query) -> Result<Relation> {
        let order = match &query.order_by {
            None => &[][..],
            Some(ast::OrderBy {
                kind: OrderByKind::Expressions(keys),
                interpolate: None,
            }) => keys,
            Some(other) => return Err(unsupported(other)),
        };
        let (plan, outputs) = match &*query.body {
            SetExpr::Select(select) => self.select(select, order)?,
            other => {
                let Relation { plan, scope } = self.body(other)?;
                self.clauses = Default::default();
                let mut outputs = Outputs::new(scope.clone());
                outputs.order = self.order_by(order, &outputs.columns, &scope)?;
                for key in &outputs.order {
                    super::lift::refuse_aggregates(
                        &key.value.expr,
                        "the ORDER BY of a UNION or VALUES",
                    )?;
                }
                (plan, outputs)
            }
        };
        self.finish(plan, outputs, Some(query))
    }

    pub(super) fn body(&mut self, body: &SetExpr) -> Result<Relation> {
        match body {
            SetExpr::Select(select) => {
                let (plan, outputs) = self.select(select, &[])?;
                self.finish(plan, outputs, None)
            }
            SetExpr::Query(query) if query.order_by.is_some() => self.nested_query(query),
            SetExpr::Query(query) => self.query(query),
            SetExpr::SetOperation {
                left,
                op,
                set_quantifier,
                right,
            } => {
                let (left, right) = (self.body(left)?, self.body(right)?);
                self.set_operation(left, *op, *set_quantifier, right)
            }
            SetExpr::Values(values) => self.values(values),
            SetExpr::Table(_) => Err(unsupported("TABLE here")),
            _ => Err(read_only()),
        }
    }

    /// Sorts and limits the rows, and leaves only the output columns.
    fn finish(
        &mut self,
        mut plan: LogicalPlan,
        outputs: Outputs,
        query: Option<&ast::Query>,
    ) -> Result<Relation> {
        let Outputs {
            mut columns, order, ..
        } = outputs;
        let (skip, mut fetch) = match query {
            Some(query) => self.limits(query)?,
            None => (None, None),
        };
        let with_ties = query
            .and_then(|query| query.fetch.as_ref())
            .is_some_and(|fetch| fetch.with_ties);
        if with_ties && !matches!(fetch.as_ref().and_then(Typed::value), Some(Value::Int(0))) {
            plan = self.with_ties(plan, &order, skip.as_ref(), fetch.take())?;
        }
        let mut keys = Vec::new();
        for key in order
            .iter()
            .filter(|key| key.value.expr.as_literal().is_none())
        {
            keys.push(SortExpr::new(
                self.exprs.sort_key(&key.value)?,
                key.is_ascending,
                key.nulls_first,
            ));
        }
        if !keys.is_empty() {
            plan = LogicalPlan::Sort(Sort {
                expr: keys,
                input: Arc::new(plan),
                fetch: None,
            });
        }
        if skip.is_some() || fetch.is_some() {
            let [skip, fetch] = [skip, fetch].map(|count| count.map(|count| count.expr));
            plan = LogicalPlanBuilder::new(plan)
                .limit_by_expr(skip, fetch)?
                .build()?;
        }
        let mut values = columns.values();
        let plan = self.project(plan, &mut values)?;
        columns.set_values(values);
        Ok(Relation {
            plan,
            scope: columns,
        })
    }

    fn with_ties(
        &mut self,
        plan: LogicalPlan,
        order: &[SortKey],
        skip: Option<&Typed>,
        fetch: Option<Typed>,
    ) -> Result<LogicalPlan> {
        let (Some(mut last), false) = (fetch, order.is_empty()) else {
            return Err(Fault::new(
                SYNTAX,
                "WITH TIES needs a count and an ORDER BY",
            ));
        };
        if let Some(skip) = skip {
            last = self.exprs.call("+", vec![last, skip.clone()])?;
        }
        let over = Over {
            partition: Vec::new(),
            order: order.to_vec(),
            frame: None,
        };
        let mut rank =
            aggregates::window(&self.exprs, AggregateCall::new("rank", Vec::new()), over)?;
        let plan = self.lift_windows(plan, [&mut rank.expr])?;
        filtered(plan, Some(self.exprs.compare(rank, Operator::LtEq, last)?))
    }

    /// How many rows to skip, and how many to give.
    fn limits(&mut self, query: &ast::Query) -> Result<(Option<Typed>, Option<Typed>)> {
        let (offset, mut limit) = match &query.limit_clause {
            None => (None, None),
            Some(LimitClause::LimitOffset {
                limit,
                offset,
                limit_by,
            }) if limit_by.is_empty() => {
                (offset.as_ref().map(|offset| &offset.value), limit.as_ref())
            }
            Some(other) => return Err(unsupported(other.to_string().trim())),
        };
        let one = ast::Expr::value(ast::Value::Number("1".to_owned(), false));
        if let Some(fetch) = &query.fetch {
            if fetch.percent || limit.is_some() {
                return Err(unsupported(fetch));
            }
            limit = Some(fetch.quantity.as_ref().unwrap_or(&one));
        }
        Ok((
            self.row_count(offset, "OFFSET")?,
            self.row_count(limit, "LIMIT")?,
        ))
    }

    fn row_count(&mut self, count: Option<&ast::Expr>, clause: &str) -> Result<Option<Typed>> {
        let Some(count) = count else {
            return Ok(None);
        };
        let count = self.plain(count, &Scope::default(), clause)?;
        let count = if count.kind.is_number() {
            self.exprs.cast(count, &Type::Int8)?
        } else {
            self.exprs
                .coerce(count, &Type::Int8, &format!("argument of {clause}"))?
        };
        if crate::walk::any_part(&count.expr, |part| crate::run::Outer::of(part).is_some()) {
            return Ok(Some(count));
        }
        match self.constant(&count, clause)? {
            Value::Null => Ok(None),
            Value::Int(..0) => Err(Fault::new(
                "2201W",
                format!("{clause} must not be negative"),
            )),
            rows => Typed::constant(rows, Type::Int8).map(Some),
        }
    }
}
