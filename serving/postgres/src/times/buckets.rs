//! `date_trunc`, `date_bin` and `time_bucket`, and the buckets that fill a gap.

use std::iter::from_fn;

use arrow::array::ArrayRef;
use arrow::datatypes::{Date32Type as Dates, TimestampNanosecondType as Times};

use super::Boundaries;
use super::clock::{day_of, midnight};
use super::columns::{TIME, in_runs, mapped};
use crate::{Call, Error, Function, Registry, Result, Row, Rows, State, Type, Value};

pub(super) fn register(all: &mut Registry) {
    for kind in ["timestamp", "timestamptz"] {
        register_starts(all, "date_trunc", &format!("text, {kind}"), kind);
        register_starts(all, "date_bin", &format!("interval, {kind}"), kind);
        register_starts(all, "date_bin", &format!("interval, {kind}, {kind}"), kind);
    }
    register_starts(all, "date_trunc", "text, timestamptz, text", "timestamptz");
    all.alias("datetrunc", "date_trunc");

    for width in ["text", "interval"] {
        for kind in ["date", "timestamp", "timestamptz"] {
            for option in ["", &format!(", origin {kind}"), ", offset interval"] {
                register_starts(
                    all,
                    "time_bucket",
                    &format!("bucket_width {width}, ts {kind}{option}"),
                    kind,
                );
            }
        }
        let in_zone = format!(
            "bucket_width {width}, ts timestamptz, timezone text, origin timestamptz = NULL, offset interval = NULL"
        );
        register_starts(all, "time_bucket", &in_zone, "timestamptz").with_nulls();
        all.set(
            &format!("buckets from({width}, timestamptz, timestamptz, text) -> timestamptz"),
            buckets_from,
        );
        all.set(
            &format!("buckets from({width}, timestamp, timestamp) -> timestamp"),
            buckets_from,
        );
    }
    for kind in ["int2", "int4", "int8"] {
        all.row(
            &format!("time_bucket(bucket_width {kind}, ts {kind}, offset {kind} = 0) -> {kind}"),
            of_integer,
        );
    }
}

fn register_starts<'a>(
    all: &'a mut Registry,
    name: &'static str,
    parameters: &str,
    returns: &str,
) -> &'a mut Function {
    all.columns(&format!("{name}({parameters}) -> {returns}"), move |call| {
        starts(name, call)
    })
}

fn starts(name: &str, call: &Call) -> Result<ArrayRef> {
    let kind = &call.types[TIME];
    in_runs(call, |arguments, times| {
        let mut start_of = Boundaries::of_call(name, arguments, kind)?.starts();
        if *kind == Type::Date {
            return mapped::<Dates, Dates>(times, kind, |days| {
                Ok(day_of(start_of(midnight(days)?)?))
            });
        }
        mapped::<Times, Times>(times, call.returns, start_of)
    })
}

fn of_integer(row: &Row) -> Result<Value> {
    let [width, time, offset] = [0, 1, 2].map(|index| i128::from(row.int(index)));
    if width <= 0 {
        return Err(Error::new(
            State::BadValue,
            "the width of a bucket must be greater than 0",
        ));
    }
    let start = i64::try_from(time - (time - offset).rem_euclid(width));
    start
        .map(Value::Int)
        .map_err(|_| Error::out_of_range(row.call.returns))
}

/// The starts of the buckets from the one that holds the first time, while they are before the second.
fn buckets_from(row: &Row) -> Result<Rows> {
    let mut arguments: Vec<Value> = (0..row.count()).map(|index| row.value(index)).collect();
    arguments.remove(2);
    let boundaries = Boundaries::of_call("time_bucket", &arguments, row.kind(TIME))?;
    let mut start_of = boundaries.starts();
    let mut next = start_of(row.nanos(1))?;
    let end = row.nanos(2);
    Ok(Box::new(from_fn(move || {
        if next >= end {
            return None;
        }
        let start = start_of(next);
        next = if start.is_ok() {
            boundaries.around(next).end
        } else {
            end
        };
        Some(start.map(Value::Timestamp))
    })))
}
