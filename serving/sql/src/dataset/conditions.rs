//! What the conditions of a WHERE clause say about which series and blocks can matter.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef, TimeUnit};
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use datafusion::physical_expr::PhysicalExpr;
use weir_model::time::Span;

use super::{Layout, Role};
use crate::expr::{Called, in_safe_order};
use crate::walk::{any_part, copy};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// It only narrows the time.
    Span(Span),
    /// It needs only the tags.
    Tags,
    /// It needs only the time and the fields.
    Readings,
}

/// Whether an expression gives the same for the same columns, and needs nothing else.
pub(super) fn is_plain(expr: &Expr) -> bool {
    use Expr::*;
    let reaches_out = |part: &Expr| {
        matches!(
            part,
            ScalarSubquery(_)
                | InSubquery(_)
                | Exists(_)
                | SetComparison(_)
                | OuterReferenceColumn(..)
                | GroupingSet(_)
        )
    };
    !expr.is_volatile() && !any_part(expr, reaches_out)
}

/// The kind of a condition that the scan can apply itself.
pub(super) fn kind(layout: &Layout, condition: &Expr) -> Option<Kind> {
    if let Some((Role::Time, op, &ScalarValue::TimestampNanosecond(Some(time), _))) =
        comparison(layout, condition)
    {
        let after = time.saturating_add(1);
        let all = Span::ALL;
        return Some(Kind::Span(match op {
            Operator::Gt => Span {
                start: after,
                ..all
            },
            Operator::GtEq => Span { start: time, ..all },
            Operator::Lt => Span { end: time, ..all },
            Operator::LtEq => Span { end: after, ..all },
            _ => Span {
                start: time,
                end: after,
            },
        }));
    }
    let roles = roles(layout, condition)?;
    if !is_plain(condition) {
        return None;
    }
    match roles
        .iter()
        .filter(|role| matches!(role, Role::Tag(_)))
        .count()
    {
        tags if tags == roles.len() => Some(Kind::Tags),
        // The scan would test it before the conditions that are meant to keep it from failing.
        0 if any_part(condition, is_partial) => None,
        0 => Some(Kind::Readings),
        _ => None,
    }
}

fn is_partial(expr: &Expr) -> bool {
    Called::of(expr).is_some_and(|(called, _)| called.is_partial())
}

/// The role of a column, perhaps under a cast that widens an integer or changes a time's zone.
pub(super) fn role_under_cast(layout: &Layout, expr: &Expr) -> Option<Role> {
    let Expr::Cast(cast) = expr else {
        return layout.role(expr);
    };
    let role = layout.role(&cast.expr)?;
    let keeps_order = match cast.field.data_type() {
        DataType::Float64 | DataType::Decimal128(_, 0) => {
            layout.column(role).data_type().is_integer()
        }
        DataType::Timestamp(TimeUnit::Nanosecond, Some(_)) => role == Role::Time,
        _ => false,
    };
    keeps_order.then_some(role)
}

pub(super) fn roles(layout: &Layout, expr: &Expr) -> Option<Vec<Role>> {
    expr.column_refs()
        .into_iter()
        .map(|column| Some(layout.role_at(layout.schema.column_with_name(&column.name)?.0)))
        .collect()
}

/// Takes apart `column < constant` and the like.
fn comparison<'a>(
    layout: &Layout,
    condition: &'a Expr,
) -> Option<(Role, Operator, &'a ScalarValue)> {
    use Operator::*;
    let Expr::BinaryExpr(BinaryExpr {
        left,
        op: op @ (Eq | Lt | LtEq | Gt | GtEq),
        right,
    }) = condition
    else {
        return None;
    };
    let role = |side: &Expr| role_under_cast(layout, side);
    match right.as_literal() {
        Some(value) => Some((role(left)?, *op, value)),
        None => Some((role(right)?, op.swap()?, left.as_literal()?)),
    }
}

/// A tag, and the only values of it that pass.
pub(super) fn tag_values(layout: &Layout, condition: &Expr) -> Option<(usize, Vec<String>)> {
    let mut tag = None;
    let mut values = Vec::new();
    for choice in split_binary(condition, Operator::Or) {
        let (role, given) = match (choice, comparison(layout, choice)) {
            (Expr::InList(list), _) if !list.negated => (
                layout.role(&list.expr)?,
                list.list
                    .iter()
                    .map(Expr::as_literal)
                    .collect::<Option<_>>()?,
            ),
            (_, Some((role, Operator::Eq, value))) => (role, vec![value]),
            _ => return None,
        };
        let Role::Tag(index) = role else { return None };
        if *tag.get_or_insert(index) != index {
            return None;
        }
        for value in given {
            values.push(value.try_as_str()??.to_owned());
        }
    }
    Some((tag?, values))
}

/// A field, and a range outside which no value of it passes. Nor does a null.
pub(super) fn field_range(
    layout: &Layout,
    condition: &Expr,
) -> Option<(usize, RangeInclusive<f64>)> {
    let (Role::Field(field), op, value) = comparison(layout, condition)? else {
        return None;
    };
    if !value.data_type().is_numeric() {
        return None;
    }
    let value = value.cast_to(&DataType::Float64).ok()?;
    // No reading is NaN, but a constant may be, and every number is less than that.
    let value = f64::try_from(value).ok().filter(|value| !value.is_nan())?;
    Some(match op {
        Operator::Gt | Operator::GtEq => (field, value..=f64::INFINITY),
        Operator::Lt | Operator::LtEq => (field, f64::NEG_INFINITY..=value),
        _ => (field, value..=value),
    })
}

/// Conditions, ready to be tested on batches.
pub(super) struct Predicate(Arc<dyn PhysicalExpr>);

impl Predicate {
    pub(super) fn new(
        session: &dyn Session,
        conditions: &[&Expr],
        schema: &SchemaRef,
    ) -> Result<Option<Predicate>> {
        let unqualified = conditions
            .iter()
            .map(|condition| unnormalize_col(copy::<Expr>(condition)));
        let Some(all) = in_safe_order(unqualified.collect()) else {
            return Ok(None);
        };
        let schema = DFSchema::try_from(schema.clone())?;
        Ok(Some(Predicate(session.create_physical_expr(all, &schema)?)))
    }

    pub(super) fn passes(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        let truths = self.0.evaluate(batch)?.into_array(batch.num_rows())?;
        Ok(arrow::compute::cast(&truths, &DataType::Boolean)?
            .as_boolean()
            .clone())
    }
}
