//! Reads dates and times without a zone in the session's zone, as PostgreSQL does. DataFusion would take UTC.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result};
use datafusion::functions::datetime::expr_fn::to_local_time;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{Expr, ExprSchemable, cast};

#[derive(Debug)]
pub struct LocalTime;

impl FunctionRewrite for LocalTime {
    fn name(&self) -> &str {
        "local_time"
    }

    fn rewrite(
        &self,
        mut expr: Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        let zoned = |expr: &Expr| {
            expr.get_type(schema)
                .ok()
                .filter(|data_type| matches!(data_type, DataType::Timestamp(_, Some(_))))
        };
        let sides: Vec<&mut Expr> = match &mut expr {
            Expr::Cast(to)
                if matches!(to.field.data_type(), DataType::Timestamp(_, None))
                    && zoned(&to.expr).is_some() =>
            {
                *to.expr = to_local_time(vec![std::mem::take(&mut to.expr)]);
                return Ok(Transformed::yes(expr));
            }
            Expr::BinaryExpr(pair) => vec![&mut pair.left, &mut pair.right],
            Expr::Between(range) => vec![&mut range.expr, &mut range.low, &mut range.high],
            Expr::InList(choice) => choice.list.iter_mut().chain([&mut *choice.expr]).collect(),
            _ => Vec::new(),
        };
        let (dates, others): (Vec<_>, Vec<_>) = sides.into_iter().partition(|side| {
            side.get_type(schema)
                .is_ok_and(|data_type| data_type == DataType::Date32)
        });
        if dates.is_empty() {
            return Ok(Transformed::no(expr));
        }
        let Some(wanted) = others.iter().find_map(|side| zoned(side)) else {
            return Ok(Transformed::no(expr));
        };
        for date in dates {
            let midnight = cast(
                std::mem::take(date),
                DataType::Timestamp(TimeUnit::Nanosecond, None),
            );
            *date = cast(midnight, wanted.clone());
        }
        Ok(Transformed::yes(expr))
    }
}
