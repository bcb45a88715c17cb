//! Moves an aggregate from a dataset's rows to its summaries.
//!
//! The aggregate keeps its keys. It runs over partial results, each of which lies in one bucket of
//! every key and carries a time in that bucket, so the keys come out as they would from the rows.

use std::any::Any;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::functions_aggregate::expr_fn::{max, min, sum};
use datafusion::logical_expr::expr::{AggregateFunction, NullTreatment};
use datafusion::logical_expr::{
    Aggregate, Expr, LogicalPlan, LogicalPlanBuilder, TableScan, cast, ident, lit, when,
};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use super::conditions::{Kind, is_plain, kind};
use super::summaries::{Figure, Partial, Summaries};
use super::{DatasetTable, Layout, Role};
use crate::buckets::Bucketing;
use crate::walk::{copy, search};

#[derive(Debug)]
pub struct Summarise;

impl OptimizerRule for Summarise {
    fn name(&self) -> &str {
        "summarise"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let LogicalPlan::Aggregate(aggregate) = &plan else {
            return Ok(Transformed::no(plan));
        };
        match Rewrite::of(aggregate) {
            Some((rewrite, results)) => rewrite.plan(aggregate, results).map(Transformed::yes),
            None => Ok(Transformed::no(plan)),
        }
    }
}

/// The scan that a plan is, but for a new name or a choice of columns.
fn scan_under(plan: &LogicalPlan) -> Option<&TableScan> {
    match plan {
        LogicalPlan::TableScan(scan) if scan.fetch.is_none() && scan.skip.is_none() => Some(scan),
        LogicalPlan::SubqueryAlias(alias) => scan_under(&alias.input),
        LogicalPlan::Projection(choice)
            if choice.expr.iter().all(|expr| expr.try_as_col().is_some()) =>
        {
            scan_under(&choice.input)
        }
        _ => None,
    }
}

/// The partial results that give a field's value at one end of time.
struct End {
    value: Figure,
    time: Figure,
    /// The time of the row at that end, whichever fields it has.
    row_time: Figure,
    pick: fn(Expr) -> Expr,
}

impl End {
    const EARLIEST: End = End {
        value: Figure::First,
        time: Figure::FirstTime,
        row_time: Figure::Min,
        pick: min,
    };
    const LATEST: End = End {
        value: Figure::Last,
        time: Figure::LastTime,
        row_time: Figure::Max,
        pick: max,
    };
}

struct Rewrite {
    summaries: Summaries,
    /// The aggregates over partial results.
    pooled: Vec<Expr>,
}

impl Rewrite {
    /// Also gives each of the original aggregates, in terms of the pooled ones.
    fn of(aggregate: &Aggregate) -> Option<(Rewrite, Vec<Expr>)> {
        let scan = scan_under(&aggregate.input)?;
        let provider = source_as_provider(&scan.source).ok()?;
        let DatasetTable(layout) = (&*provider as &dyn Any).downcast_ref()?;
        let is_on_keys =
            |filter: &Expr| matches!(kind(layout, filter), Some(Kind::Span(_) | Kind::Tags));
        if !scan.filters.iter().all(is_on_keys) {
            return None;
        }
        let mut summaries = Summaries::new(layout.clone(), copy(&scan.filters));
        for key in &aggregate.group_expr {
            if !add_key(layout, key, &mut summaries) {
                return None;
            }
        }
        let mut rewrite = Rewrite {
            summaries,
            pooled: Vec::new(),
        };
        let results = aggregate
            .aggr_expr
            .iter()
            .map(|call| match copy(call).unalias() {
                Expr::AggregateFunction(call) => rewrite.result(layout, call),
                _ => None,
            });
        let results = results.collect::<Option<_>>()?;
        Some((rewrite, results))
    }

    fn result(&mut self, layout: &Layout, mut call: AggregateFunction) -> Option<Expr> {
        let [argument] = &call.params.args[..] else {
            return None;
        };
        if call.params.distinct || call.params.filter.is_some() {
            return None;
        }
        let name = call.func.name();
        let role = match argument {
            Expr::Literal(value, _) if name == "count" && !value.is_null() => Role::Time,
            Expr::Cast(widened)
                if name == "avg" && *widened.field.data_type() == DataType::Float64 =>
            {
                layout.role(&widened.expr)?
            }
            _ => layout.role(argument)?,
        };
        let (field, is_number) = match role {
            Role::Field(field) => (Some(field), layout.column(role).data_type().is_numeric()),
            Role::Time => (None, false),
            Role::Tag(_) => return None,
        };
        let mut partial = |figure| ident(self.summaries.column(Partial { field, figure }));
        let mut pool = |pooled: Expr| {
            let name = format!("pooled {}", self.pooled.len());
            self.pooled.push(pooled.alias(&name));
            ident(name)
        };
        Some(match (name, &call.params.order_by[..]) {
            ("count", []) => {
                let count = pool(sum(partial(Figure::Count)));
                when(copy(&count).is_null(), lit(0i64))
                    .otherwise(count)
                    .ok()?
            }
            ("min", []) => pool(min(partial(Figure::Min))),
            ("max", []) => pool(max(partial(Figure::Max))),
            ("sum", []) if is_number => pool(sum(partial(Figure::Sum))),
            ("avg", []) if is_number => {
                let total = pool(sum(cast(partial(Figure::Sum), DataType::Float64)));
                total / cast(pool(sum(partial(Figure::Count))), DataType::Float64)
            }
            ("first_value" | "last_value", [order])
                if field.is_some() && layout.role(&order.expr) == Some(Role::Time) =>
            {
                let end = if (name == "first_value") == order.asc {
                    End::EARLIEST
                } else {
                    End::LATEST
                };
                let value = partial(end.value);
                let time = partial(end.time);
                call.params.args[0] = value;
                call.params.order_by[0].expr = copy(&time);
                let given = call
                    .params
                    .null_treatment
                    .replace(NullTreatment::IgnoreNulls);
                if given == Some(NullTreatment::IgnoreNulls) {
                    return Some(pool(Expr::AggregateFunction(call)));
                }
                // It is null if the row at that end has only other fields.
                let row = ident(self.summaries.column(Partial {
                    field: None,
                    figure: end.row_time,
                }));
                let is_at_end = pool((end.pick)(time)).eq(pool((end.pick)(row)));
                when(is_at_end, pool(Expr::AggregateFunction(call)))
                    .end()
                    .ok()?
            }
            _ => return None,
        })
    }

    fn plan(self, aggregate: &Aggregate, results: Vec<Expr>) -> Result<LogicalPlan> {
        let table = aggregate
            .input
            .schema()
            .iter()
            .find_map(|(table, _)| table.cloned());
        let source = provider_as_source(Arc::new(self.summaries));
        let pooled =
            LogicalPlanBuilder::scan(table.unwrap_or_else(|| "summaries".into()), source, None)?
                .build()?;
        let pooled =
            Aggregate::try_new(Arc::new(pooled), copy(&aggregate.group_expr), self.pooled)?;
        let mut columns = aggregate.schema.columns();
        let keys = aggregate.group_expr.len();
        let results = results.into_iter().zip(columns.split_off(keys));
        let results =
            results.map(|(result, column)| result.alias_qualified(column.relation, column.name));
        let columns: Vec<Expr> = columns
            .into_iter()
            .map(Expr::Column)
            .chain(results)
            .collect();
        LogicalPlanBuilder::new(LogicalPlan::Aggregate(pooled))
            .project(columns)?
            .build()
    }
}

/// Notes the tags and buckets that a key depends on. False if it depends on anything else.
fn add_key(layout: &Layout, key: &Expr, summaries: &mut Summaries) -> bool {
    let needs_rows = search(key, &mut |part| {
        if let Some(bucketing) = Bucketing::of(part, layout.zone) {
            summaries.bucketings.push(bucketing);
            return TreeNodeRecursion::Jump;
        }
        match layout.role(part) {
            Some(Role::Tag(tag)) => {
                summaries.tags.insert(tag);
                TreeNodeRecursion::Continue
            }
            Some(_) => TreeNodeRecursion::Stop,
            None => TreeNodeRecursion::Continue,
        }
    });
    !needs_rows && is_plain(key)
}
