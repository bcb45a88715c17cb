//! Functions of a start and an end: `OVERLAPS`, `generate_series`, and the value between two readings.

use std::cmp::Ordering;
use std::iter::successors;

use weir_model::time::Nanos;

use super::clock::zone_of;
use super::operators::later_time;
use super::{length, shifted};
use crate::{Error, Numeric, Registry, Result, Row, Rows, State, Type, Value};

pub(super) fn register(all: &mut Registry) {
    for kind in ["time", "timestamp", "timestamptz"] {
        for one in [kind, "interval"] {
            for other in [kind, "interval"] {
                all.row(
                    &format!("overlaps({kind}, {one}, {kind}, {other}) -> bool"),
                    |row| {
                        let periods = period(row, 0)?.zip(period(row, 2)?);
                        Ok(periods.and_then(|(one, other)| overlaps(one, other)).into())
                    },
                )
                .with_nulls();
            }
        }
    }
    for kind in ["timestamp", "timestamptz"] {
        all.set(
            &format!("generate_series({kind}, {kind}, interval) -> {kind}"),
            series,
        );
        all.row(
            &format!(
                "interpolate between(anyelement, anyelement, {kind}, {kind}, {kind}) -> anyelement"
            ),
            interpolate,
        );
    }
}

#[derive(Clone, Copy)]
struct Period {
    start: Nanos,
    end: Option<Nanos>,
}

/// The ends are put in order. One that is alone is the start.
fn period(row: &Row, first: usize) -> Result<Option<Period>> {
    let one = (!row.is_null(first)).then(|| row.nanos(first));
    let other = match (one, row.value(first + 1)) {
        (_, Value::Time(time) | Value::Timestamp(time)) => Some(time),
        (Some(time), Value::Interval(step)) if *row.kind(first) == Type::Time => {
            Some(later_time(time, step))
        }
        (Some(time), Value::Interval(step)) => Some(shifted(time, step, zone_of(row.kind(first)))?),
        _ => None,
    };
    Ok(match (one, other) {
        (Some(one), Some(other)) => Some(Period {
            start: one.min(other),
            end: Some(one.max(other)),
        }),
        _ => one.or(other).map(|start| Period { start, end: None }),
    })
}

fn overlaps(one: Period, other: Period) -> Option<bool> {
    match one.start.cmp(&other.start) {
        Ordering::Greater => overlaps(other, one),
        Ordering::Equal => one.end.and(other.end).map(|_| true),
        Ordering::Less if other.start < one.end? => Some(true),
        Ordering::Less => other.end.map(|_| false),
    }
}

/// Each time is a step from the one before, so months that were once cut short stay so.
fn series(row: &Row) -> Result<Rows> {
    let last = row.nanos(1);
    let step = row.interval(2);
    let zone = zone_of(row.kind(0));
    let past_last = length(step).cmp(&0);
    if past_last == Ordering::Equal {
        return Err(Error::new(State::BadValue, "step size cannot equal zero"));
    }
    let parts = [step.months.into(), step.days.into(), step.nanoseconds];
    let goes_one_way = parts
        .iter()
        .all(|part: &i64| part.cmp(&0) != past_last.reverse());
    let times = successors(Some(Ok(row.nanos(0))), move |time: &Result<Nanos>| {
        let next = shifted(*time.as_ref().ok()?, step, zone);
        // A step out of the range of all times has passed the last one.
        (next.is_ok() || !goes_one_way).then_some(next)
    });
    let times =
        times.take_while(move |time| !matches!(time, Ok(time) if time.cmp(&last) == past_last));
    Ok(Box::new(times.map(|time| time.map(Value::Timestamp))))
}

fn interpolate(row: &Row) -> Result<Value> {
    let [start, end, time] = [2, 3, 4].map(|index| i128::from(row.nanos(index)));
    let exact = |index: usize| match row.value(index) {
        Value::Int(number) => Ok(Numeric::from(number)),
        Value::Numeric(number) => Ok(number),
        _ => Err(Error::new(
            State::TypeMismatch,
            format!(
                "interpolate takes numbers, not {}; use locf for other values",
                row.kind(0)
            ),
        )),
    };
    if start == end {
        return Ok(row.value(0));
    }
    if row.kind(0).is_float() {
        let share = (time - start) as f64 / (end - start) as f64;
        return Ok((row.float(0) + (row.float(1) - row.float(0)) * share).into());
    }
    let before = exact(0)?.times(&Numeric::from(end - time))?;
    let after = exact(1)?.times(&Numeric::from(time - start))?;
    let weighted = before.plus(&after)?;
    let width = Numeric::from(end - start);
    let between = match row.kind(0) {
        Type::Numeric => weighted.divided_by(&width),
        _ => weighted.divided_to_scale(&width, 0),
    };
    between.map(Value::Numeric)
}
