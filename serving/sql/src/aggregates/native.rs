//! The aggregates that run on whole columns, which is far quicker than a fold.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::functions_aggregate::approx_distinct::approx_distinct_udaf;
use datafusion::functions_aggregate::approx_percentile_cont::approx_percentile_cont_udaf;
use datafusion::functions_aggregate::bool_and_or::{bool_and_udaf, bool_or_udaf};
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::first_last::{first_value_udaf, last_value_udaf};
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::expr::{AggregateFunction, NullTreatment};
use datafusion::logical_expr::{AggregateUDF, Expr, cast, lit};
use weir_postgres::{Type, Value, key};

use super::FloatSum;
use super::fold::Function;
use super::listed::Listed;
use super::resolve::Resolved;
use super::windows::sorts;
use crate::expr::{Exprs, Typed};
use crate::fault::Result;
use crate::walk::copy;

/// None if the call needs a fold.
pub(super) fn aggregate(
    exprs: &Exprs,
    resolved: &Resolved,
    filter: Option<&Expr>,
) -> Result<Option<Typed>> {
    let [value] = &resolved.arguments[..] else {
        return Ok(None);
    };
    let call = |function: Arc<AggregateUDF>, arguments: Vec<Expr>| {
        let filter = filter.map(|filter| Box::new(copy(filter)));
        AggregateFunction::new_udf(function, arguments, false, filter, Vec::new(), None)
    };
    let of_value = |function| Expr::AggregateFunction(call(function, vec![copy(&value.expr)]));
    // A cast that loses nothing changes no count.
    let count = || {
        let counted = match &value.expr {
            Expr::Cast(widened) => &*widened.expr,
            other => other,
        };
        Expr::AggregateFunction(call(count_udaf(), vec![copy(counted)]))
    };
    let float_sum = || of_value(Arc::new(AggregateUDF::from(FloatSum)));
    let can_repeat = !value.expr.is_volatile() && !filter.is_some_and(Expr::is_volatile);

    let expr = match (&resolved.function, &value.kind) {
        (Function::Count, Type::Int4 | Type::Int8 | Type::Text | Type::TimestampTz(_))
            if resolved.is_approximate =>
        {
            cast(of_value(approx_distinct_udaf()), DataType::Int64)
        }
        (Function::Count, _) if resolved.is_distinct => {
            let mut call = call(count_udaf(), vec![exprs.sort_key(value)?]);
            call.params.distinct = true;
            Expr::AggregateFunction(call)
        }
        (Function::Count, _) => count(),
        (Function::Min, kind) if !key::is_needed(kind)? => of_value(min_udaf()),
        (Function::Max, kind) if !key::is_needed(kind)? => of_value(max_udaf()),
        (Function::And, Type::Bool) => of_value(bool_and_udaf()),
        (Function::Or, Type::Bool) => of_value(bool_or_udaf()),
        _ if resolved.is_distinct => return Ok(None),
        (Function::End { is_last }, _) => {
            let function = if *is_last {
                last_value_udaf()
            } else {
                first_value_udaf()
            };
            let mut call = call(function, vec![copy(&value.expr)]);
            call.params.order_by = sorts(exprs, &resolved.order)?;
            call.params.null_treatment = resolved.skips_nulls.then_some(NullTreatment::IgnoreNulls);
            Expr::AggregateFunction(call)
        }
        (
            Function::Listed(Listed::Percentile {
                fractions: Value::Float(fraction),
                ..
            }),
            Type::Float8,
        ) if resolved.is_approximate => {
            let is_ascending = resolved.order[0].is_ascending;
            let fraction = if is_ascending {
                *fraction
            } else {
                1.0 - fraction
            };
            let arguments = vec![copy(&value.expr), lit(fraction)];
            Expr::AggregateFunction(call(approx_percentile_cont_udaf(), arguments))
        }
        _ if !resolved.order.is_empty() => return Ok(None),
        // These were widened so far that their sum cannot wrap.
        (Function::Sum, Type::Int8 | Type::Whole) => of_value(sum_udaf()),
        (Function::Sum, Type::Float8) => float_sum(),
        (Function::Mean, Type::Float8) if can_repeat => {
            float_sum() / cast(count(), DataType::Float64)
        }
        (Function::Mean, Type::Whole) if can_repeat => {
            let sum = exprs.cast(
                Typed::new(of_value(sum_udaf()), Type::Whole),
                &Type::Numeric,
            )?;
            let count = exprs.cast(Typed::new(count(), Type::Int8), &Type::Numeric)?;
            return exprs.call("/", vec![sum, count]).map(Some);
        }
        _ => return Ok(None),
    };
    Ok(Some(Typed::new(expr, resolved.returns.clone())))
}
