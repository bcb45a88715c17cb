//! Aggregate and window functions, with PostgreSQL's types and answers.
//!
//! `resolve` works out what a call means. `native` gives it to one of DataFusion's accumulators if
//! that has PostgreSQL's answer. Any other is a `fold` over values, which `accumulator` runs for
//! groups and for the frames that DataFusion can follow. `partition` sees to the other frames.

mod accumulator;
mod float_sum;
mod fold;
mod frame;
mod listed;
mod native;
mod partition;
mod resolve;
mod statistics;
mod windows;

use std::sync::Arc;

use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{AggregateUDF, Expr, WindowFrameUnits, when};

use crate::expr::{Called, Exprs, Typed};
use crate::fault::{Fault, NO_FUNCTION, Result};
use crate::walk::{any_part, copy};

use accumulator::FoldFunction;

pub use float_sum::FloatSum;
pub use windows::{gathers, window};

const WRONG_KIND: &str = "42809";

#[derive(Clone)]
pub struct SortKey {
    pub value: Typed,
    pub is_ascending: bool,
    pub nulls_first: bool,
}

/// A call as it was written. `count(*)` has no arguments.
pub struct AggregateCall {
    pub name: String,
    pub arguments: Vec<Typed>,
    pub is_distinct: bool,
    /// From `ORDER BY`, among the arguments or in `WITHIN GROUP`.
    pub order: Vec<SortKey>,
    pub is_within_group: bool,
    pub filter: Option<Expr>,
    /// Whether it says `IGNORE NULLS` or `RESPECT NULLS`.
    pub ignores_nulls: Option<bool>,
}

impl AggregateCall {
    pub fn new(name: &str, arguments: Vec<Typed>) -> AggregateCall {
        AggregateCall {
            name: name.to_owned(),
            arguments,
            is_distinct: false,
            order: Vec::new(),
            is_within_group: false,
            filter: None,
            ignores_nulls: None,
        }
    }
}

/// An `OVER` clause, with any named window filled in.
pub struct Over {
    pub partition: Vec<Typed>,
    pub order: Vec<SortKey>,
    pub frame: Option<Frame>,
}

pub struct Frame {
    pub units: WindowFrameUnits,
    pub start: Bound,
    pub end: Bound,
}

/// An offset is as it was written, not yet cast or checked. Without one, the bound is `UNBOUNDED`.
pub enum Bound {
    Preceding(Option<Typed>),
    CurrentRow,
    Following(Option<Typed>),
}

/// The functions that `aggregate` knows.
pub const AGGREGATES: &[&str] = &[
    "any_value",
    "approx_distinct",
    "approx_median",
    "approx_percentile_cont",
    "arg_max",
    "arg_min",
    "array_agg",
    "avg",
    "bit_and",
    "bit_or",
    "bit_xor",
    "bool_and",
    "bool_or",
    "corr",
    "count",
    "covar",
    "covar_pop",
    "covar_samp",
    "cume_dist",
    "dense_rank",
    "every",
    "first",
    "first_value",
    "json_agg",
    "json_object_agg",
    "jsonb_agg",
    "jsonb_object_agg",
    "last",
    "last_value",
    "max",
    "mean",
    "median",
    "min",
    "mode",
    "nth_value",
    "percent_rank",
    "percentile_cont",
    "percentile_disc",
    "quantile_cont",
    "rank",
    "regr_avgx",
    "regr_avgy",
    "regr_count",
    "regr_intercept",
    "regr_r2",
    "regr_slope",
    "regr_sxx",
    "regr_sxy",
    "regr_syy",
    "stddev",
    "stddev_pop",
    "stddev_samp",
    "string_agg",
    "sum",
    "var",
    "var_pop",
    "var_population",
    "var_samp",
    "var_sample",
    "variance",
];

/// The functions that only `window` knows.
pub const WINDOW_FUNCTIONS: &[&str] = &["lag", "lead", "ntile", "row_number"];

/// The result has one or more `Expr::AggregateFunction`, perhaps under calls that finish it.
pub fn aggregate(exprs: &Exprs, mut call: AggregateCall) -> Result<Typed> {
    let filter = call.filter.take();
    let resolved = resolve::resolve(exprs, call, filter.as_ref())?;
    if let Some(result) = native::aggregate(exprs, &resolved, filter.as_ref())? {
        return Ok(result);
    }
    let (fold, inputs) = resolved.into_fold(exprs)?;
    let returns = fold.returns.clone();
    let function = Arc::new(AggregateUDF::from(FoldFunction(Arc::new(fold))));
    let filter = filter.map(Box::new);
    let call = AggregateFunction::new_udf(function, inputs, false, filter, Vec::new(), None);
    Ok(Typed::new(Expr::AggregateFunction(call), returns))
}

/// DataFusion works arguments out even for the rows that `FILTER` leaves out, where they may fail.
fn guarded(value: Typed, filter: Option<&Expr>) -> Result<Typed> {
    match filter {
        Some(filter)
            if !filter.is_volatile()
                && any_part(&value.expr, |part| Called::of(part).is_some()) =>
        {
            Ok(Typed::new(
                when(copy(filter), value.expr).end()?,
                value.kind,
            ))
        }
        _ => Ok(value),
    }
}

fn no_such_form(name: &str, arguments: &[Typed]) -> Fault {
    let types = arguments.iter().map(|argument| argument.kind.to_string());
    let types = Vec::from_iter(types).join(", ");
    let message = format!(
        "function {name}({types}) does not exist; check how many arguments it takes, or cast them"
    );
    Fault::new(NO_FUNCTION, message)
}
