//! Arithmetic of intervals, in which a month counts as 30 days and a day as 24 hours where one must
//! become the other.

use arrow::datatypes::IntervalMonthDayNanoType as Intervals;
use weir_model::time::DAY;

use super::clock::MICROSECOND;
use super::columns::{in_runs, mapped, text};
use super::units::{Unit, unsupported};
use crate::{Error, Interval, Registry, Result, State, Type, Value};

const WIDE_DAY: i128 = DAY as i128;

pub(super) fn register(all: &mut Registry) {
    all.row("+(interval, interval) -> interval", |row| {
        add_intervals(row.interval(0), row.interval(1)).map(Value::from)
    });
    all.row("-(interval, interval) -> interval", |row| {
        subtract_intervals(row.interval(0), row.interval(1)).map(Value::from)
    });
    all.row("-(interval) -> interval", |row| {
        negated(row.interval(0)).map(Value::from)
    });
    all.row("*(interval, float8) -> interval", |row| {
        multiply_interval(row.interval(0), row.float(1)).map(Value::from)
    });
    all.row("*(float8, interval) -> interval", |row| {
        multiply_interval(row.interval(1), row.float(0)).map(Value::from)
    });
    all.row("/(interval, float8) -> interval", |row| {
        divide_interval(row.interval(0), row.float(1)).map(Value::from)
    })
    .partial();

    all.row("justify_hours(interval) -> interval", |row| {
        let given = row.interval(0);
        let nanos = length(Interval { months: 0, ..given });
        interval_of(given.months.into(), nanos / WIDE_DAY, nanos % WIDE_DAY).map(Value::from)
    });
    all.row("justify_days(interval) -> interval", |row| {
        let given = row.interval(0);
        let days = i128::from(given.months) * 30 + i128::from(given.days);
        interval_of(days / 30, days % 30, given.nanoseconds.into()).map(Value::from)
    });
    all.row("justify_interval(interval) -> interval", |row| {
        let nanos = length(row.interval(0));
        let days = nanos / WIDE_DAY;
        interval_of(days / 30, days % 30, nanos % WIDE_DAY).map(Value::from)
    });
    all.columns("date_trunc(text, interval) -> interval", |call| {
        in_runs(call, |arguments, intervals| {
            let name = text(&arguments[0]);
            let unit = Unit::of_argument(name, &Type::Interval)?;
            mapped::<Intervals, Intervals>(intervals, call.returns, |interval| {
                truncated(interval, unit).ok_or_else(|| unsupported(name, &Type::Interval))
            })
        })
    });
}

#[cold]
pub(super) fn out_of_range() -> Error {
    Error::new(
        State::TimeOutOfRange,
        "interval out of range; its hours may come to 292 years, so give longer ones in days",
    )
}

pub(super) fn interval_of(months: i128, days: i128, nanos: i128) -> Result<Interval> {
    match (months.try_into(), days.try_into(), nanos.try_into()) {
        (Ok(months), Ok(days), Ok(nanos)) => Ok(Interval::new(months, days, nanos)),
        _ => Err(out_of_range()),
    }
}

/// In nanoseconds, as intervals are compared.
pub fn length(interval: Interval) -> i128 {
    let days = i128::from(interval.months) * 30 + i128::from(interval.days);
    days * WIDE_DAY + i128::from(interval.nanoseconds)
}

pub fn add_intervals(one: Interval, other: Interval) -> Result<Interval> {
    one.checked_add(other).ok_or_else(out_of_range)
}

pub fn subtract_intervals(one: Interval, other: Interval) -> Result<Interval> {
    one.checked_sub(other).ok_or_else(out_of_range)
}

pub(super) fn negated(interval: Interval) -> Result<Interval> {
    interval.checked_neg().ok_or_else(out_of_range)
}

pub fn multiply_interval(interval: Interval, factor: f64) -> Result<Interval> {
    scaled(interval, |part| part * factor)
}

pub fn divide_interval(interval: Interval, divisor: f64) -> Result<Interval> {
    if divisor == 0.0 {
        return Err(Error::division_by_zero());
    }
    scaled(interval, |part| part / divisor)
}

/// Fractions of months pass to days, and those of days to the clock. Each is first rounded to six places.
fn scaled(interval: Interval, scale: impl Fn(f64) -> f64) -> Result<Interval> {
    let six_places = |number: f64| (number * 1e6).round_ties_even() / 1e6;
    let months = scale(interval.months.into());
    let days = scale(interval.days.into());
    let more_days = six_places(months.fract() * 30.0);
    let seconds = six_places((days.fract() + more_days - more_days.trunc()) * 86_400.0);
    let carried_days = (seconds / 86_400.0).trunc();
    let seconds = seconds - carried_days * 86_400.0;

    let given = interval.nanoseconds;
    let given = (given / MICROSECOND) as f64 + (given % MICROSECOND) as f64 / 1e3;
    let micros = (scale(given) + seconds * 1e6).round_ties_even();
    if !micros.is_finite() {
        return Err(out_of_range());
    }
    let days = days.trunc() + more_days.trunc() + carried_days;
    interval_of(
        months as i128,
        days as i128,
        (micros as i128).saturating_mul(MICROSECOND.into()),
    )
}

/// Without what is finer than `unit`, if intervals have such a unit.
pub(super) fn truncated(interval: Interval, unit: Unit) -> Option<Interval> {
    if let Some(months) = unit.months() {
        return Some(Interval::new(interval.months / months * months, 0, 0));
    }
    let nanoseconds = match unit {
        Unit::Day => 0,
        _ => interval.nanoseconds - interval.nanoseconds % unit.nanos()?,
    };
    Some(Interval {
        nanoseconds,
        ..interval
    })
}
