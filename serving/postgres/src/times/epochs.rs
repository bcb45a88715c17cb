//! Times from counts since 1970, and back. PostgreSQL has only `to_timestamp` of a number.

use weir_model::time::{Nanos, SECOND};

use super::clock::{MICROSECOND, MILLISECOND, YEAR_2000, checked, out_of_range};
use super::make::nanos_of;
use super::{parse, zones};
use crate::{Registry, Result, Row, Type, Value, numbers};

pub(super) fn register(all: &mut Registry) {
    all.row("to_timestamp(float8) -> timestamptz", |row| {
        of_seconds(row.float(0))
    });
    all.row("to_timestamp(text) -> timestamptz", |row| {
        // A quoted number comes here too.
        match numbers::parse_float(row.text(0), &Type::Float8) {
            Ok(seconds) => of_seconds(seconds),
            Err(_) => parse(row.text(0), row.call.returns, row.context()),
        }
    })
    .partial();
    for (name, unit) in [
        ("seconds", SECOND),
        ("millis", MILLISECOND),
        ("micros", MICROSECOND),
        ("nanos", 1),
    ] {
        for kind in ["int8", "float8", "text", "timestamptz"] {
            all.row(
                &format!("to_timestamp_{name}({kind}) -> timestamptz"),
                move |row| of_count(count(row, unit)?, unit),
            )
            .partial();
        }
    }
    all.row("from_unixtime(int8) -> timestamptz", |row| {
        of_count(row.int(0), SECOND)
    });
    all.row("from_unixtime(int8, text) -> timestamptz", |row| {
        zones::of_argument(row.text(1))?;
        of_count(row.int(0), SECOND)
    });
    for kind in ["int8", "float8", "text", "date", "timestamp", "timestamptz"] {
        all.row(&format!("to_unixtime({kind}) -> int8"), |row| {
            count(row, SECOND).map(Value::Int)
        })
        .partial();
    }
}

/// Counts from 2000 before it rounds, since a float's last digit would otherwise differ from PostgreSQL's.
fn of_seconds(seconds: f64) -> Result<Value> {
    let since_2000 = nanos_of(seconds - (YEAR_2000 / SECOND) as f64).ok_or_else(out_of_range)?;
    checked(since_2000 + i128::from(YEAR_2000)).map(Value::Timestamp)
}

fn of_count(count: i64, unit: Nanos) -> Result<Value> {
    checked(i128::from(count) * i128::from(unit)).map(Value::Timestamp)
}

/// The first argument, in whole units since 1970.
fn count(row: &Row, unit: Nanos) -> Result<i64> {
    let given = match row.value(0) {
        Value::Text(text) => parse(&text, &Type::TimestampTz(row.zone()), row.context())?,
        other => other,
    };
    match given {
        Value::Int(count) => Ok(count),
        Value::Float(count) if count.abs() < i64::MAX as f64 => Ok(count as i64),
        Value::Date(days) => Ok(i64::from(days) * 86_400),
        Value::Timestamp(time) => Ok(time.div_euclid(unit)),
        _ => Err(out_of_range()),
    }
}
