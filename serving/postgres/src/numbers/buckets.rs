//! `width_bucket`: which bar of a histogram a value belongs to.

use super::Numeric;
use super::columns::{natives, numeric_reader, reader};
use crate::{Error, Registry, Result, Row, State, Type, Value, key};

pub(super) fn register(all: &mut Registry) {
    all.columns(
        "width_bucket(float8, float8, float8, int4) -> int4",
        |call| {
            let [value, start, end] = [0, 1, 2].map(|index| reader::<f64>(call, index));
            let count = reader::<i32>(call, 3);
            natives(call, |row| {
                of_float(value(row), start(row), end(row), count(row))
            })
        },
    )
    .partial();
    all.columns(
        "width_bucket(numeric, numeric, numeric, int4) -> int4",
        |call| {
            let [value, start, end] = [0, 1, 2].map(|index| numeric_reader(call, index));
            let count = reader::<i32>(call, 3);
            natives(call, |row| {
                of_numeric(&value(row), &start(row), &end(row), count(row))
            })
        },
    )
    .partial();
    all.row("width_bucket(anyelement, anyarray) -> int4", of_thresholds);
}

fn of_float(value: f64, start: f64, end: f64, count: i32) -> Result<i32> {
    check(value, start, end, count)?;
    if let Some(bucket) = outside(&value, &start, &end, count)? {
        return Ok(bucket);
    }
    let bucket = f64::from(count) * (value - start) / (end - start) + 1.0;
    num_traits::cast(bucket).ok_or_else(|| Error::out_of_range(&Type::Int4))
}

fn of_numeric(value: &Numeric, start: &Numeric, end: &Numeric, count: i32) -> Result<i32> {
    check(value.stand_in(), start.stand_in(), end.stand_in(), count)?;
    if let Some(bucket) = outside(value, start, end, count)? {
        return Ok(bucket);
    }
    let offset = value
        .minus(start)?
        .times(&Numeric::from(i64::from(count)))?;
    let before = offset.divided_by(&end.minus(start)?)?.trunc(0)?;
    num_traits::cast(before.to_f64() + 1.0).ok_or_else(|| Error::out_of_range(&Type::Int4))
}

fn check(value: f64, start: f64, end: f64, count: i32) -> Result<()> {
    if count <= 0 {
        return Err(refused("count must be greater than zero"));
    }
    if value.is_nan() || start.is_nan() || end.is_nan() {
        return Err(refused(
            "operand, lower bound, and upper bound cannot be NaN",
        ));
    }
    if start.is_infinite() || end.is_infinite() {
        return Err(refused("lower and upper bounds must be finite"));
    }
    Ok(())
}

/// The bucket of a value that is not between the bounds, which may run either way.
fn outside<T: PartialOrd>(value: &T, start: &T, end: &T, count: i32) -> Result<Option<i32>> {
    if start == end {
        return Err(refused("lower bound cannot equal upper bound"));
    }
    let (is_before, is_after) = if start < end {
        (value < start, value >= end)
    } else {
        (value > start, value <= end)
    };
    if is_after && count == i32::MAX {
        return Err(Error::out_of_range(&Type::Int4));
    }
    if is_after {
        return Ok(Some(count + 1));
    }
    Ok(is_before.then_some(0))
}

fn refused(reason: &str) -> Error {
    Error::new(State::BadBucket, format!("{reason} in width_bucket"))
}

fn of_thresholds(row: &Row) -> Result<Value> {
    let kind = row.kind(0);
    key::is_needed(kind)?;
    let value = row.value(0);
    let thresholds = row.array(1);
    if thresholds.iter().any(Value::is_null) {
        let message = "thresholds array must not contain NULLs in width_bucket";
        return Err(Error::new(State::NullNotAllowed, message));
    }
    // `partition_point` probes other places, and would differ for thresholds that are out of order.
    let mut low = 0;
    let mut high = thresholds.len();
    while low < high {
        let middle = usize::midpoint(low, high);
        if key::compare(&value, &thresholds[middle], kind).is_lt() {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    Ok(Value::Int(low as i64))
}
