//! Moves an aggregate from a dataset's rows to its summaries.
//!
//! The aggregate keeps its keys. It runs over partial results, each of which lies in one bucket of
//! every key and carries a time in that bucket, so the keys come out as they would from the rows.

use std::any::Any;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::functions_aggregate::expr_fn::{max, min, sum};
use datafusion::logical_expr::expr::{AggregateFunction, NullTreatment};
use datafusion::logical_expr::{
    Aggregate, Expr, LogicalPlan, LogicalPlanBuilder, TableScan, cast, ident, lit, when,
};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use super::conditions::{Kind, is_plain, kind, role_under_cast, tag_values};
use super::summaries::{Figure, Partial, Summaries};
use super::{DatasetTable, Layout, Role};
use crate::aggregates::FloatSum;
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
    /// Without their aliases.
    keys: Vec<Expr>,
    /// The aggregates over partial results.
    pooled: Vec<Expr>,
    /// How many aggregates give a value from the row at one end of time.
    row_picks: usize,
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
        let keys = aggregate.group_expr.iter().map(|key| copy(key).unalias());
        let mut rewrite = Rewrite {
            summaries,
            keys: keys.collect(),
            pooled: Vec::new(),
            row_picks: 0,
        };
        let results = aggregate
            .aggr_expr
            .iter()
            .map(|call| match copy(call).unalias() {
                Expr::AggregateFunction(call) => rewrite.result(layout, call),
                _ => None,
            });
        let results = results.collect::<Option<_>>()?;
        // If two sets of tags had a row at that instant, the columns could come from different rows.
        if rewrite.row_picks > 1 && !rewrite.parts_tag_sets(layout) {
            return None;
        }
        Some((rewrite, results))
    }

    /// Whether each group has one set of tags.
    fn parts_tag_sets(&self, layout: &Layout) -> bool {
        let conditions = self.summaries.conditions.iter();
        let chosen =
            Vec::from_iter(conditions.filter_map(|condition| tag_values(layout, condition)));
        (0..layout.tags.len()).all(|tag| {
            let is_key = self
                .keys
                .iter()
                .any(|key| layout.role(key) == Some(Role::Tag(tag)));
            is_key
                || chosen
                    .iter()
                    .any(|(own, values)| *own == tag && values.len() == 1)
        })
    }

    fn partial(&mut self, field: Option<usize>, figure: Figure) -> Expr {
        ident(self.summaries.column(Partial { field, figure }))
    }

    fn pool(&mut self, pooled: Expr) -> Expr {
        let name = format!("pooled {}", self.pooled.len());
        self.pooled.push(pooled.alias(&name));
        ident(name)
    }

    fn result(&mut self, layout: &Layout, mut call: AggregateFunction) -> Option<Expr> {
        let [argument] = &call.params.args[..] else {
            return None;
        };
        if call.params.distinct || call.params.filter.is_some() {
            return None;
        }
        let name = call.func.name();
        if matches!(name, "first_value" | "last_value") {
            return self.end_result(layout, call);
        }
        let role = match argument {
            Expr::Literal(value, _) if name == "count" && !value.is_null() => Role::Time,
            _ if matches!(name, "sum" | FloatSum::NAME) => role_under_cast(layout, argument)?,
            _ => layout.role(argument)?,
        };
        let field = match role {
            Role::Field(field) => Some(field),
            Role::Time => None,
            Role::Tag(_) => return None,
        };
        let figure = match name {
            "count" => {
                let counts = self.partial(field, Figure::Count);
                let count = self.pool(sum(counts));
                return when(copy(&count).is_null(), lit(0i64))
                    .otherwise(count)
                    .ok();
            }
            "min" => Figure::Min,
            "max" => Figure::Max,
            "sum" | FloatSum::NAME => Figure::Sum,
            _ => return None,
        };
        let partial = self.partial(field, figure);
        call.params.args[0] = match argument {
            Expr::Cast(widened) => cast(partial, widened.field.data_type().clone()),
            _ => partial,
        };
        Some(self.pool(Expr::AggregateFunction(call)))
    }

    /// For `first_value` and `last_value`.
    fn end_result(&mut self, layout: &Layout, mut call: AggregateFunction) -> Option<Expr> {
        call.params
            .order_by
            .retain(|order| !self.keys.contains(&order.expr));
        let argument = &call.params.args[0];
        let end = match &call.params.order_by[..] {
            // Any row will do, as for a key that is grouped by its bytes.
            [] if add_key(layout, argument, &mut self.summaries) => {
                return Some(self.pool(Expr::AggregateFunction(call)));
            }
            [order] if layout.role(&order.expr) == Some(Role::Time) => {
                if (call.func.name() == "first_value") == order.asc {
                    End::EARLIEST
                } else {
                    End::LATEST
                }
            }
            _ => return None,
        };
        let skips_nulls = call.params.null_treatment == Some(NullTreatment::IgnoreNulls);
        self.row_picks += usize::from(
            !skips_nulls
                && !self.keys.contains(argument)
                && layout.role(argument) != Some(Role::Time),
        );
        let field = match layout.role(argument) {
            Some(Role::Field(field)) => Some(field),
            Some(Role::Time) => {
                let times = self.partial(None, end.row_time);
                return Some(self.pool((end.pick)(times)));
            }
            _ if add_key(layout, argument, &mut self.summaries) => {
                call.params.order_by[0].expr = self.partial(None, end.row_time);
                return Some(self.pool(Expr::AggregateFunction(call)));
            }
            _ => return None,
        };
        let time = self.partial(field, end.time);
        call.params.args[0] = self.partial(field, end.value);
        call.params.order_by[0].expr = copy(&time);
        call.params.null_treatment = Some(NullTreatment::IgnoreNulls);
        let value = self.pool(Expr::AggregateFunction(call));
        if skips_nulls {
            return Some(value);
        }
        // It is null if the row at that end has only other fields.
        let row_time = self.partial(None, end.row_time);
        let is_at_end = self
            .pool((end.pick)(time))
            .eq(self.pool((end.pick)(row_time)));
        when(is_at_end, value).end().ok()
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
        if let Some(bucketing) = Bucketing::of(part) {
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
