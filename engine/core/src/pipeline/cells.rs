//! The values of one row while they are converted, computed and cleaned, and then their way out.

use std::borrow::Cow;

use super::batch::Output;
use super::dictionary::NO_SERIES;
use super::document::Node;
use super::expression::Expression;
use super::mapping::{Field, Status};
use super::path::Cursor;
use super::{convert, stamp};
use crate::reading::{Quality, Value, ValueType};
use crate::time::Nanos;
use crate::unit::Unit;

#[derive(Clone)]
pub(super) struct Cell<'r> {
    pub name: Cow<'r, str>,
    /// `None` if it is empty or faulty.
    pub value: Option<Value>,
    /// The value before scaling, kept only where there are cleaning rules.
    pub raw: Option<Value>,
    /// Why it will be rejected, unless a cleaning rule mends it.
    pub fault: Option<String>,
    pub quality: Quality,
    pub time: Nanos,
    pub duration: Nanos,
}

pub(super) struct Row<'r> {
    pub dataset: &'r str,
    /// The dataset and tags, as the dictionary knows them.
    pub key: Vec<u8>,
    pub time: Nanos,
    pub cells: Vec<Cell<'r>>,
    pub keeps_raw: bool,
}

/// A value, and the unit that came with it.
type Measured = Option<(Value, Option<Unit>)>;

/// What a token holds. `wanted` is the type that it will be turned into, if any.
pub(super) fn read(token: usize, wanted: Option<ValueType>, cursor: &Cursor) -> Result<Measured, String> {
    let value = match (&cursor.document.tokens[token].node, cursor.document.layout) {
        (Node::Null, _) => return Ok(None),
        (Node::Text(text), Some(layout)) => return layout.value(token - 1, text, wanted),
        (Node::Text(text), None) if cursor.document.untyped && wanted.is_none() => {
            text.parse().map_or_else(|_| Value::Text((**text).into()), Value::Float)
        }
        (Node::Text(text), None) => Value::Text((**text).into()),
        (Node::Whole(number), _) if wanted.is_some() => {
            i64::try_from(*number).map_or(Value::Unsigned(*number as u64), Value::Integer)
        }
        (Node::Whole(number), _) => Value::Float(*number as f64),
        (Node::Typed(value), _) => value.clone(),
        (Node::Object | Node::Array, _) => {
            return Err("it is an object or a list; point the field at one value".to_owned());
        }
    };
    Ok(Some((value, None)))
}

impl<'r> Row<'r> {
    /// A cell for the value at `token`, or an empty one.
    pub fn cell(
        &self,
        rule: &Field,
        name: Cow<'r, str>,
        token: Option<usize>,
        cursor: &mut Cursor,
        out: &Output,
    ) -> Cell<'r> {
        let wanted = rule.value_type.or_else(|| out.rules.target(self.dataset, &name)?.value_type);
        let measured = token.map_or(Ok(None), |token| read(token, wanted, cursor));
        let mut cell = self.computed(rule, name, measured, cursor, out);
        // Text that is no number may still be a marker that a rule knows.
        if cell.fault.is_some() && cell.raw.is_none() && self.keeps_raw {
            cell.raw = token
                .and_then(|token| cursor.document.tokens[token].node.text())
                .map(|text| Value::Text(text.into()));
        }
        cell
    }

    pub fn computed(
        &self,
        rule: &Field,
        name: Cow<'r, str>,
        measured: Result<Measured, String>,
        cursor: &mut Cursor,
        out: &Output,
    ) -> Cell<'r> {
        let quality = rule.status.as_ref().map_or(Quality::Good, |status| status.quality(cursor));
        let mut cell =
            Cell { name, value: None, raw: None, fault: None, quality, time: self.time, duration: 0 };
        let converted = measured.and_then(|measured| {
            let Some((value, own_unit)) = measured else { return Ok(None) };
            cell.raw = self.keeps_raw.then(|| value.clone());
            let named = rule
                .unit_from
                .as_ref()
                .and_then(|path| path.node(cursor)?.text().map(|name| Unit::parse(&name)))
                .transpose()?;
            let unit = own_unit.as_ref().or(named.as_ref()).or(rule.unit.as_ref());
            rule.convert(
                value,
                unit,
                out.rules.target(self.dataset, &cell.name).and_then(|target| target.unit.as_ref()),
            )
            .map(Some)
        });
        match converted {
            Ok(value) => cell.value = value.filter(|value| value.number().is_none_or(f64::is_finite)),
            Err(fault) => cell.fault = Some(fault),
        }
        cell
    }

    /// A name in an expression is one of the row's fields, or else a path.
    pub fn evaluate(&self, expression: &Expression, cursor: &mut Cursor) -> Result<Option<Value>, String> {
        let values = expression.variables.iter().map(|path| {
            match self.cells.iter().rfind(|cell| cell.name == path.text) {
                Some(cell) => Ok(cell.value.clone()),
                None => Ok(path
                    .find(cursor)
                    .map_or(Ok(None), |token| read(token, None, cursor))?
                    .map(|(value, _)| value)),
            }
        });
        expression.evaluate(&values.collect::<Result<Vec<_>, String>>()?)
    }

    /// Stores the cells that have values and rejects those that have faults.
    pub fn finish(self, key: u32, remember: bool, received: Nanos, text: &[u8], out: &mut Output) {
        let (mut series, mut time) = (NO_SERIES, self.time);
        for Cell { name, value, fault, quality, duration, time: own_time, .. } in self.cells {
            if own_time != time {
                out.close_row(key, std::mem::replace(&mut time, own_time));
            }
            let stored = fault.map_or(Ok(()), Err).and_then(|()| {
                let Some(value) = value else { return Ok(()) };
                if remember && quality == Quality::Good {
                    out.memory.note(&self.key, &name, &value);
                }
                stamp::plausible(time, received)?;
                series = out.dictionary.series(key, series, &name, out.rules)?;
                out.push(series, value, quality, duration)
            });
            if let Err(reason) = stored {
                out.reject_reading(self.dataset, &name, reason, text);
            }
        }
        out.close_row(key, time);
        out.end_item();
    }
}

impl Field {
    pub fn convert(
        &self,
        mut value: Value,
        unit: Option<&Unit>,
        target: Option<&Unit>,
    ) -> Result<Value, String> {
        let conversion = unit.zip(target).map_or(Ok(None), |(from, to)| from.conversion_to(to))?;
        let changes = self.scale.is_some() || self.offset.is_some() || conversion.is_some();
        if changes || (self.unit.is_some() && matches!(value, Value::Text(_))) {
            let number = scaled(convert::to_number(&value)?, self.scale) + self.offset.unwrap_or(-0.0);
            value = Value::Float(conversion.map_or(number, |conversion| conversion.apply(number)));
        }
        self.value_type.into_iter().try_fold(value, convert::to_type)
    }
}

/// Divides where the scale is one over a whole number, so that 3 times 0.1 is 0.3.
fn scaled(number: f64, scale: Option<f64>) -> f64 {
    match scale {
        Some(scale) if scale.abs() < 1.0 && 1.0 / (1.0 / scale).round() == scale => {
            number / (1.0 / scale).round()
        }
        scale => number * scale.unwrap_or(1.0),
    }
}

impl Status {
    fn quality(&self, cursor: &mut Cursor) -> Quality {
        let Some(status) = self.from.node(cursor).and_then(Node::text) else { return Quality::Good };
        // A status such as `{alarm, fault} @ 10` holds several words.
        let words = || std::iter::once(status.trim()).chain(status.split(['{', '}', ',']).map(str::trim));
        let listed =
            |list: &[String]| list.iter().any(|entry| words().any(|word| word.eq_ignore_ascii_case(entry)));
        if listed(&self.bad) {
            Quality::Bad
        } else if listed(&self.estimated) {
            Quality::Estimated
        } else if self.good.is_empty() || listed(&self.good) {
            Quality::Good
        } else {
            Quality::Bad
        }
    }
}
