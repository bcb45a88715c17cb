//! `to_char`, `to_timestamp`, `to_date` and `to_number`, as in PostgreSQL's C locale.
//!
//! A pattern is compiled once for the rows that share it. One for times may also be strftime's.

mod fields;
mod number_pattern;
mod read_number;
mod read_time;
mod strftime;
mod time_pattern;
mod tokens;
mod write_number;
mod write_time;

use std::rc::Rc;

use crate::{Registry, Result, Row, Type, Value};
use number_pattern::NumberPattern;
use time_pattern::TimePattern;

pub(crate) fn register(all: &mut Registry) {
    for kind in ["timestamp", "timestamptz", "interval"] {
        all.row(&format!("to_char({kind}, text) -> text"), time_to_char);
    }
    for kind in ["int4", "int8", "numeric", "float4", "float8"] {
        all.row(&format!("to_char({kind}, text) -> text"), |row| {
            let pattern = number_pattern(row)?;
            write_number::write(row.value(0), row.kind(0), &pattern).map(Value::Text)
        });
    }
    all.alias("date_format", "to_char");

    for (name, kind) in [("to_timestamp", "timestamptz"), ("to_date", "date")] {
        all.row(&format!("{name}(text, text) -> {kind}"), to_time)
            .partial();
        all.row(&format!("{name}(text, text, text...) -> {kind}"), to_time)
            .partial()
            .extension();
    }
    all.row("to_number(text, text) -> numeric", |row| {
        if row.text(1).is_empty() {
            return Ok(Value::Null);
        }
        let pattern = number_pattern(row)?;
        read_number::read(row.text(0), &pattern).map(Value::Numeric)
    })
    .partial();
}

fn number_pattern(row: &Row) -> Result<Rc<NumberPattern>> {
    let source = row.text(1);
    row.cached(source, || NumberPattern::compile(source))
}

fn time_pattern(row: &Row, argument: usize) -> Result<Rc<TimePattern>> {
    let source = row.text(argument);
    row.cached(source, || TimePattern::compile(source))
}

fn time_to_char(row: &Row) -> Result<Value> {
    if row.text(1).is_empty() {
        return Ok(Value::Null);
    }
    let value = row.value(0);
    let zone = row.kind(0).zone().map(|_| row.zone());
    let text = match &*time_pattern(row, 1)? {
        TimePattern::Postgres(parts) => write_time::write(&value, zone, parts)?,
        TimePattern::Strftime(items) => strftime::write(&value, zone, items)?,
    };
    Ok(Value::Text(text))
}

/// Takes the first pattern that fits.
fn to_time(row: &Row) -> Result<Value> {
    let last = row.count() - 1;
    match (1..last).find_map(|argument| read_by(row, argument).ok()) {
        Some(value) => Ok(value),
        None => read_by(row, last),
    }
}

fn read_by(row: &Row, argument: usize) -> Result<Value> {
    let text = row.text(0);
    let pattern = time_pattern(row, argument)?;
    let read = match &*pattern {
        TimePattern::Postgres(parts) => read_time::read(text, parts),
        TimePattern::Strftime(items) => strftime::read(text, items),
    };
    let time = read.map_err(|error| tokens::while_reading(error, text, row.text(argument)))?;
    match row.call.returns {
        Type::Date => time.date().map(Value::Date),
        _ => time.instant(row.zone()).map(Value::Timestamp),
    }
}
