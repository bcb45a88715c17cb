//! Calls with `OVER`.

use std::sync::Arc;

use datafusion::functions_window::cume_dist::cume_dist_udwf;
use datafusion::functions_window::lead_lag::{lag_udwf, lead_udwf};
use datafusion::functions_window::rank::{dense_rank_udwf, percent_rank_udwf, rank_udwf};
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::expr::{Sort, WindowFunction};
use datafusion::logical_expr::{AggregateUDF, Expr, WindowFrame, WindowUDF, cast, lit};
use datafusion::physical_expr::window::{
    PlainAggregateWindowExpr, SlidingAggregateWindowExpr, StandardWindowExpr, WindowExpr,
};
use datafusion::physical_plan::windows::WindowUDFExpr;
use weir_postgres::{Type, Value};

use super::accumulator::FoldFunction;
use super::frame::Extent;
use super::listed::Rank;
use super::partition::{PartitionFunction, Work};
use super::resolve::{check_known, constant, resolve};
use super::{AggregateCall, Over, SortKey, WINDOW_FUNCTIONS, no_such_form};
use crate::expr::{Exprs, Typed};
use crate::fault::{Fault, Result, SYNTAX, UNSUPPORTED};
use crate::walk::copy;

/// The result has one or more `Expr::WindowFunction`, perhaps under calls that finish it.
pub fn window(exprs: &Exprs, call: AggregateCall, over: Over) -> Result<Typed> {
    let name = call.name.as_str();
    let picks_row = matches!(
        name,
        "lag" | "lead" | "first_value" | "last_value" | "nth_value"
    );
    let is_aggregate =
        !picks_row && !WINDOW_FUNCTIONS.contains(&name) && Rank::named(name).is_none();
    let refusal = if call.is_within_group {
        Some("OVER is not supported for an aggregate with WITHIN GROUP; use GROUP BY and a join")
    } else if call.is_distinct {
        Some("DISTINCT is not implemented for window functions; use GROUP BY and a join")
    } else if !call.order.is_empty() {
        Some(
            "aggregate ORDER BY is not implemented for window functions; put it in the OVER clause",
        )
    } else if call.filter.is_some() && !is_aggregate {
        Some("FILTER is not implemented for non-aggregate window functions")
    } else {
        None
    };
    if let Some(refusal) = refusal {
        return Err(Fault::new(UNSUPPORTED, refusal));
    }
    if call.ignores_nulls.is_some() && !picks_row && !is_aggregate {
        let message = format!("{name} takes neither IGNORE NULLS nor RESPECT NULLS");
        return Err(Fault::new(SYNTAX, message));
    }
    if let (true, [value] | [value, _]) = (picks_row, &call.arguments[..]) {
        check_known(name, value)?;
    }
    let window = Window {
        exprs,
        extent: Extent::new(exprs, over.frame, &over.order)?,
        partition: over.partition,
        order: over.order,
        ignores_nulls: call.ignores_nulls == Some(true),
    };
    if is_aggregate || matches!(name, "first_value" | "last_value") {
        return window.fold(call);
    }
    match (name, &call.arguments[..]) {
        ("row_number", []) => window.numbering(row_number_udwf(), Type::Int8),
        ("rank", []) => window.numbering(rank_udwf(), Type::Int8),
        ("dense_rank", []) => window.numbering(dense_rank_udwf(), Type::Int8),
        ("percent_rank", []) => window.numbering(percent_rank_udwf(), Type::Float8),
        ("cume_dist", []) => window.numbering(cume_dist_udwf(), Type::Float8),
        ("ntile", [tiles]) => {
            let what = "the argument of ntile";
            let tiles = constant(exprs, window.integer(tiles, what)?, &Type::Int4, what)?;
            let tiles = Typed::constant(tiles, Type::Int4)?;
            window.by_partition(Work::Tile, vec![tiles.expr], Type::Int4)
        }
        ("nth_value", [value, position]) => {
            let position = window.integer(position, "the position")?;
            let mut columns = vec![copy(&value.expr), position.expr];
            columns.extend(window.extent.columns(exprs, &window.order)?);
            window.by_partition(
                Work::Nth(window.extent.clone()),
                columns,
                value.kind.clone(),
            )
        }
        ("lag" | "lead", [value, rest @ ..]) if rest.len() <= 2 => {
            window.shift(name, value, rest.first(), rest.get(1))
        }
        _ => Err(no_such_form(name, &call.arguments)),
    }
}

/// Whether each row's result may hold the values of all rows.
pub fn gathers(function: &Arc<dyn WindowExpr>) -> bool {
    let function = function.as_any();
    if let Some(standard) = function.downcast_ref::<StandardWindowExpr>() {
        let call = standard
            .get_standard_func_expr()
            .as_any()
            .downcast_ref::<WindowUDFExpr>();
        let own = call.and_then(|call| call.fun().inner().downcast_ref::<PartitionFunction>());
        return own.is_some_and(|own| matches!(&own.work, Work::Fold(fold, _) if fold.gathers()));
    }
    let plain = function
        .downcast_ref()
        .map(PlainAggregateWindowExpr::get_aggregate_expr);
    let sliding = function
        .downcast_ref()
        .map(SlidingAggregateWindowExpr::get_aggregate_expr);
    let own = plain
        .or(sliding)
        .and_then(|call| call.fun().inner().downcast_ref::<FoldFunction>());
    own.is_some_and(|own| own.0.gathers())
}

pub(super) fn sorts(exprs: &Exprs, order: &[SortKey]) -> Result<Vec<Sort>> {
    let sort = |sort: &SortKey| {
        Ok(exprs
            .sort_key(&sort.value)?
            .sort(sort.is_ascending, sort.nulls_first))
    };
    order.iter().map(sort).collect()
}

struct Window<'a> {
    exprs: &'a Exprs,
    partition: Vec<Typed>,
    order: Vec<SortKey>,
    extent: Extent,
    ignores_nulls: bool,
}

impl Window<'_> {
    fn over(&self, mut call: WindowFunction, frame: WindowFrame) -> Result<Expr> {
        let keys = self
            .partition
            .iter()
            .map(|value| self.exprs.sort_key(value));
        call.params.partition_by = keys.collect::<Result<_>>()?;
        call.params.order_by = sorts(self.exprs, &self.order)?;
        call.params.window_frame = frame;
        Ok(Expr::from(call))
    }

    /// For a function that takes no notice of the frame.
    fn without_frame(&self, function: Arc<WindowUDF>, arguments: Vec<Expr>) -> Result<Expr> {
        let frame = WindowFrame::new((!self.order.is_empty()).then_some(false));
        self.over(WindowFunction::new(function, arguments), frame)
    }

    fn numbering(&self, function: Arc<WindowUDF>, returns: Type) -> Result<Typed> {
        let expr = self.without_frame(function, Vec::new())?;
        Ok(match returns {
            Type::Int8 => Typed::new(cast(expr, returns.arrow()), returns),
            _ => Typed::new(expr, returns),
        })
    }

    fn by_partition(&self, work: Work, columns: Vec<Expr>, returns: Type) -> Result<Typed> {
        let function = WindowUDF::from(PartitionFunction {
            work,
            ignores_nulls: self.ignores_nulls,
            returns: returns.clone(),
        });
        let call = WindowFunction::new(Arc::new(function), columns);
        Ok(Typed::new(
            self.over(call, WindowFrame::new(None))?,
            returns,
        ))
    }

    fn fold(&self, mut call: AggregateCall) -> Result<Typed> {
        let filter = call.filter.take();
        let (fold, mut columns) =
            resolve(self.exprs, call, filter.as_ref())?.into_fold(self.exprs)?;
        let returns = fold.returns.clone();
        let fold = Arc::new(fold);
        let Some(frame) = self.extent.native(&self.order) else {
            columns.push(filter.unwrap_or(lit(true)));
            columns.extend(self.extent.columns(self.exprs, &self.order)?);
            return self.by_partition(Work::Fold(fold, self.extent.clone()), columns, returns);
        };
        let function = Arc::new(AggregateUDF::from(FoldFunction(fold)));
        let mut call = WindowFunction::new(function, columns);
        call.params.filter = filter.map(Box::new);
        Ok(Typed::new(self.over(call, frame)?, returns))
    }

    fn shift(
        &self,
        name: &str,
        value: &Typed,
        offset: Option<&Typed>,
        default: Option<&Typed>,
    ) -> Result<Typed> {
        let offset = self.integer(offset.unwrap_or(&Typed::int(1)), "the offset")?;
        let default = default.map_or_else(|| Typed::null(Type::Unknown), copy);
        let kind = self.exprs.common_type([&value.kind, &default.kind], name)?;
        let value = self.exprs.cast(copy(value), &kind)?.expr;
        let default = self.exprs.cast(default, &kind)?.expr;
        let is_back = name == "lag";
        // DataFusion's lets rows go as it works, but takes only constants.
        if let Some(Value::Int(rows @ 1..)) = offset.value()
            && default.as_literal().is_some()
            && !self.ignores_nulls
        {
            let function = if is_back { lag_udwf() } else { lead_udwf() };
            let expr = self.without_frame(function, vec![value, lit(rows), default])?;
            return Ok(Typed::new(expr, kind));
        }
        self.by_partition(
            Work::Shift { is_back },
            vec![value, offset.expr, default],
            kind,
        )
    }

    /// A `bigint` is taken too, since drivers send their integers as such.
    fn integer(&self, given: &Typed, what: &str) -> Result<Typed> {
        match given.kind {
            Type::Int8 => self.exprs.cast(copy(given), &Type::Int4),
            _ => self.exprs.coerce(copy(given), &Type::Int4, what),
        }
    }
}
