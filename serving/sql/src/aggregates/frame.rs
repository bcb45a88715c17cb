//! Checks a window's frame, and finds its rows where DataFusion cannot.

use std::ops::Range;

use arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, WindowFrame, WindowFrameBound, WindowFrameUnits};
use datafusion::physical_planner::is_window_frame_bound_valid;
use weir_model::time::{DAY, Zone};
use weir_postgres::{Interval, State, Type, Value, times};

use super::fold::Order;
use super::resolve::constant;
use super::{Bound, Frame, SortKey};
use crate::expr::{Exprs, Typed};
use crate::fault::{Fault, Result, UNSUPPORTED, WINDOWING};
use crate::walk::copy;

const BAD_OFFSET: &str = "22013";

#[derive(Clone, Debug)]
enum Edge {
    Unbounded,
    Current,
    Offset { size: Value, is_preceding: bool },
}

/// A frame that has been checked.
#[derive(Clone, Debug)]
pub(super) struct Extent {
    units: WindowFrameUnits,
    start: Edge,
    end: Edge,
    /// For `RANGE` with an offset: the type in which it is added, and how the rows are sorted.
    measure: Option<(Type, Order)>,
}

impl Extent {
    pub fn new(exprs: &Exprs, frame: Option<Frame>, order: &[SortKey]) -> Result<Extent> {
        let Frame { units, start, end } = frame.unwrap_or(Frame {
            units: WindowFrameUnits::Range,
            start: Bound::Preceding(None),
            end: Bound::CurrentRow,
        });
        let mistake = match (&start, &end) {
            (Bound::Following(None), _) => Some("frame start cannot be UNBOUNDED FOLLOWING"),
            (_, Bound::Preceding(None)) => Some("frame end cannot be UNBOUNDED PRECEDING"),
            (Bound::CurrentRow, Bound::Preceding(_)) => {
                Some("frame starting from current row cannot have preceding rows")
            }
            (Bound::Following(_), Bound::Preceding(_) | Bound::CurrentRow) => {
                Some("frame starting from following row cannot have preceding rows")
            }
            _ if units == WindowFrameUnits::Groups && order.is_empty() => {
                Some("GROUPS mode requires an ORDER BY clause")
            }
            _ => None,
        };
        if let Some(mistake) = mistake {
            return Err(Fault::new(WINDOWING, mistake));
        }
        let mut measure = None;
        let mut edge = |bound: Bound| -> Result<Edge> {
            let (offset, is_preceding) = match bound {
                Bound::CurrentRow => return Ok(Edge::Current),
                Bound::Preceding(None) | Bound::Following(None) => return Ok(Edge::Unbounded),
                Bound::Preceding(Some(offset)) => (offset, true),
                Bound::Following(Some(offset)) => (offset, false),
            };
            if units != WindowFrameUnits::Range {
                let size = row_offset(exprs, offset)?;
                return Ok(Edge::Offset { size, is_preceding });
            }
            let [sort] = order else {
                let message =
                    "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column";
                return Err(Fault::new(WINDOWING, message));
            };
            let (size, kind) = range_offset(exprs, offset, &sort.value.kind)?;
            let order = Order {
                column: 0,
                is_ascending: sort.is_ascending,
                nulls_first: sort.nulls_first,
            };
            measure = Some((kind, order));
            Ok(Edge::Offset { size, is_preceding })
        };
        let start = edge(start)?;
        let end = edge(end)?;
        Ok(Extent {
            units,
            start,
            end,
            measure,
        })
    }

    /// The same frame, if DataFusion finds the same rows for it. It can then let rows go as it works.
    pub fn native(&self, order: &[SortKey]) -> Option<WindowFrame> {
        let offset = |size: &Value| match (self.units, size) {
            (WindowFrameUnits::Rows, Value::Int(rows)) => {
                Some(ScalarValue::UInt64(Some(*rows as u64)))
            }
            (WindowFrameUnits::Range, _) => native_range_offset(size, &order[0].value.kind),
            _ => None,
        };
        let bound = |edge: &Edge, unbounded: fn(ScalarValue) -> WindowFrameBound| {
            Some(match edge {
                Edge::Unbounded => unbounded(ScalarValue::UInt64(None)),
                Edge::Current => WindowFrameBound::CurrentRow,
                Edge::Offset {
                    size,
                    is_preceding: true,
                } => WindowFrameBound::Preceding(offset(size)?),
                Edge::Offset { size, .. } => WindowFrameBound::Following(offset(size)?),
            })
        };
        let units = match self.units {
            WindowFrameUnits::Rows => WindowFrameUnits::Rows,
            // All rows are peers.
            _ if order.is_empty() => return Some(WindowFrame::new(None)),
            _ => WindowFrameUnits::Range,
        };
        let start = bound(&self.start, WindowFrameBound::Preceding)?;
        let end = bound(&self.end, WindowFrameBound::Following)?;
        Some(WindowFrame::new_bounds(units, start, end)).filter(is_window_frame_bound_valid)
    }

    /// What [`Extent::rows`] needs: each row's sort keys, or else its measure and those of its edges.
    pub fn columns(&self, exprs: &Exprs, order: &[SortKey]) -> Result<Vec<Expr>> {
        let Some((kind, sorted)) = &self.measure else {
            return order
                .iter()
                .map(|sort| exprs.sort_key(&sort.value))
                .collect();
        };
        let measure = exprs.cast(exprs.again(&order[0].value)?, kind)?;
        let offset_kind = if kind.is_number() {
            kind
        } else {
            &Type::Interval
        };
        let mut columns = vec![copy(&measure.expr)];
        for edge in [&self.start, &self.end] {
            let Edge::Offset { size, is_preceding } = edge else {
                columns.push(copy(&measure.expr));
                continue;
            };
            let operator = if *is_preceding == sorted.is_ascending {
                "-"
            } else {
                "+"
            };
            let size = Typed::constant(size.clone(), offset_kind.clone())?;
            let reached = exprs.call(operator, vec![copy(&measure), size])?;
            columns.push(exprs.cast(reached, kind)?.expr);
        }
        Ok(columns)
    }

    /// The frame of each row of a partition. Neither end ever moves back.
    pub fn rows(&self, columns: &[ArrayRef], count: usize) -> Result<Vec<Range<usize>>> {
        let starts = self.positions(&self.start, false, columns, count)?;
        let ends = self.positions(&self.end, true, columns, count)?;
        let frames = starts.into_iter().zip(ends);
        Ok(frames.map(|(start, end)| start..end.max(start)).collect())
    }

    fn positions(
        &self,
        edge: &Edge,
        is_end: bool,
        columns: &[ArrayRef],
        count: usize,
    ) -> Result<Vec<usize>> {
        let shift = match edge {
            Edge::Unbounded => return Ok(vec![if is_end { count } else { 0 }; count]),
            // Not before now, since a parameter is NULL while its statement is described.
            Edge::Offset {
                size: Value::Null, ..
            } => {
                return Err(Fault::new(
                    State::NullNotAllowed.code(),
                    "frame offset must not be null",
                ));
            }
            Edge::Offset {
                size: Value::Int(size),
                is_preceding: true,
            } => -size,
            Edge::Offset {
                size: Value::Int(size),
                ..
            } => *size,
            _ => 0,
        };
        if let Some((kind, order)) = &self.measure {
            let key = |column: &ArrayRef, row: usize| {
                let mut bytes = Vec::new();
                order.write(&Value::at(column, row, kind), kind, &mut bytes);
                bytes
            };
            let mut position = 0;
            let positions = (0..count).map(|row| {
                let reached = key(&columns[1 + usize::from(is_end)], row);
                let is_passed = |own: Vec<u8>| own < reached || (is_end && own == reached);
                while position < count && is_passed(key(&columns[0], position)) {
                    position += 1;
                }
                position
            });
            return Ok(positions.collect());
        }
        let groups: Vec<Range<usize>> = match self.units {
            WindowFrameUnits::Rows => (0..count).map(|row| row..row + 1).collect(),
            _ if columns.is_empty() => std::iter::once(0..count).collect(),
            _ => arrow::compute::partition(columns)?.ranges(),
        };
        let mut positions = Vec::with_capacity(count);
        for (index, group) in groups.iter().enumerate() {
            let reached = (index as i64)
                .saturating_add(shift)
                .saturating_add(is_end.into());
            let position = groups
                .get(reached.max(0) as usize)
                .map_or(count, |group| group.start);
            positions.resize(group.end, position);
        }
        Ok(positions)
    }
}

fn row_offset(exprs: &Exprs, mut offset: Typed) -> Result<Value> {
    if offset.kind.is_number() {
        offset = exprs.cast(offset, &Type::Int8)?;
    }
    match constant(exprs, offset, &Type::Int8, "a frame's offset")? {
        Value::Int(..0) => Err(Fault::new(BAD_OFFSET, "frame offset must not be negative")),
        size => Ok(size),
    }
}

/// Also gives the type in which the offset can be added without wrapping.
fn range_offset(exprs: &Exprs, offset: Typed, sorted: &Type) -> Result<(Value, Type)> {
    let (wanted, measure) = match sorted {
        Type::Int2 | Type::Int4 | Type::Int8 | Type::Unsigned => (Type::Int8, Type::Numeric),
        Type::Whole | Type::Numeric => (Type::Numeric, Type::Numeric),
        Type::Float4 | Type::Float8 => (Type::Float8, Type::Float8),
        Type::Date => (Type::Interval, Type::Timestamp),
        Type::Timestamp | Type::TimestampTz(_) => (Type::Interval, sorted.clone()),
        Type::Time | Type::Interval => (Type::Interval, Type::Interval),
        _ => {
            let message = format!(
                "RANGE with offset PRECEDING/FOLLOWING is not supported for column type {sorted}; use ROWS or GROUPS"
            );
            return Err(Fault::new(UNSUPPORTED, message));
        }
    };
    let mut size = constant(exprs, offset, &wanted, "a frame's offset")?;
    if let (Type::Time, Value::Interval(interval)) = (sorted, &mut size) {
        *interval = Interval::new(0, 0, interval.nanoseconds);
    }
    let is_valid = match &size {
        Value::Int(size) => *size >= 0,
        Value::Float(size) => size.is_finite() && *size >= 0.0,
        Value::Numeric(size) => size.is_finite() && !size.is_negative(),
        Value::Interval(size) => times::length(*size) >= 0,
        _ => true,
    };
    if !is_valid {
        let message = "invalid preceding or following size in window function; it must be finite and not negative";
        return Err(Fault::new(BAD_OFFSET, message));
    }
    Ok((size, measure))
}

/// DataFusion's sums of days go wrong where clocks change, and those of integers where they overflow.
fn native_range_offset(size: &Value, sorted: &Type) -> Option<ScalarValue> {
    match (size, sorted) {
        (Value::Int(size), Type::Int8) => Some(i64::from(i32::try_from(*size).ok()?).into()),
        (Value::Interval(size), Type::Timestamp | Type::TimestampTz(_)) => {
            let has_even_days = sorted.zone().is_none_or(|zone| zone == Zone::UTC);
            if size.months != 0 || (size.days != 0 && !has_even_days) {
                return None;
            }
            let nanos = i64::from(size.days)
                .checked_mul(DAY)?
                .checked_add(size.nanoseconds)?;
            Some(ScalarValue::IntervalMonthDayNano(Some(Interval::new(
                0, 0, nanos,
            ))))
        }
        _ => None,
    }
}
