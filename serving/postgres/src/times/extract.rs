//! `extract` and `date_part`.
//!
//! A field is first worked out as an integer, which for seconds and the like counts microseconds.
//! That then becomes a `numeric` or a float.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryBuilder};
use arrow::datatypes::{
    Date32Type as Dates, Decimal128Type as Counts, Float64Type as Floats,
    IntervalMonthDayNanoType as Intervals, Time64NanosecondType as TimesOfDay,
    TimestampNanosecondType as Times,
};
use chrono::Datelike;
use weir_model::time::{DAY, HOUR, MINUTE, Nanos, SECOND};

use super::clock::{self, Clock, MICROSECOND, day_of, zone_of};
use super::columns::{TIME, in_runs, mapped, text};
use super::units::{Unit, unsupported};
use crate::{Call, Interval, Numeric, Registry, Result, Type, Value};

const JULIAN_1970: i64 = 2_440_588;
const MICROS_IN_DAY: i64 = DAY / MICROSECOND;
const MILLION: i128 = 1_000_000;
/// Of 365.25 days.
const SECONDS_IN_YEAR: i64 = 31_557_600;

pub(super) fn register(all: &mut Registry) {
    for kind in ["date", "time", "timestamp", "timestamptz", "interval"] {
        for (name, returns) in [
            ("extract", "numeric"),
            ("extract whole", "whole"),
            ("date_part", "float8"),
        ] {
            all.columns(&format!("{name}(text, {kind}) -> {returns}"), |call| {
                in_runs(call, |arguments, cells| extract(call, arguments, cells))
            });
        }
    }
    all.alias("datepart", "date_part");
}

/// Whether this field of this type never has a fraction.
pub fn is_whole_field(name: &str, kind: &Type) -> bool {
    Unit::named(name).is_some_and(|unit| !has_fraction(unit, kind))
}

fn has_fraction(unit: Unit, kind: &Type) -> bool {
    *kind != Type::Date
        && matches!(
            unit,
            Unit::Second | Unit::Millisecond | Unit::Epoch | Unit::Julian
        )
}

fn extract(call: &Call, arguments: &[Value], cells: &ArrayRef) -> Result<ArrayRef> {
    let name = text(&arguments[0]);
    let kind = &call.types[TIME];
    let unit = Unit::of_argument(name, kind)?;
    let is_float = *call.returns == Type::Float8;
    if is_float && unit == Unit::Epoch && *kind == Type::Interval {
        return mapped::<Intervals, Floats>(cells, call.returns, |interval| {
            Ok(float_seconds(interval))
        });
    }
    // `date_part` takes a date as its midnight, and `extract` refuses to.
    if *kind == Type::Date && of_clock(unit, 0).is_some() && is_float {
        return mapped::<Dates, Floats>(cells, call.returns, |_| Ok(0.0));
    }
    let counts = counts(cells, kind, unit, name)?;
    let fraction_of = has_fraction(unit, kind).then_some(unit);
    match call.returns {
        Type::Whole => Ok(counts),
        Type::Float8 => mapped::<Counts, Floats>(&counts, call.returns, |count| {
            Ok(float(count as i64, fraction_of))
        }),
        _ => numerics(&counts, fraction_of),
    }
}

fn counts(cells: &ArrayRef, kind: &Type, unit: Unit, name: &str) -> Result<ArrayRef> {
    let known = |count: Option<i64>| count.map(i128::from).ok_or_else(|| unsupported(name, kind));
    let mut clock = Clock::new(zone_of(kind));
    let whole = &Type::Whole;
    match (kind, unit) {
        (Type::Interval, Unit::Epoch) => mapped::<Intervals, Counts>(cells, whole, |interval| {
            let seconds: i64 = calendar_seconds(interval).iter().sum();
            Ok(i128::from(seconds) * MILLION + i128::from(interval.nanoseconds / MICROSECOND))
        }),
        (Type::Interval, _) => {
            mapped::<Intervals, Counts>(cells, whole, |interval| known(of_interval(unit, interval)))
        }
        (Type::Time, Unit::Epoch) => {
            mapped::<TimesOfDay, Counts>(cells, whole, |time| Ok((time / MICROSECOND).into()))
        }
        (Type::Time, _) => {
            mapped::<TimesOfDay, Counts>(cells, whole, |time| known(of_clock(unit, time)))
        }
        (Type::Date, _) => {
            mapped::<Dates, Counts>(cells, whole, |days| known(of_date(unit, days)?))
        }
        (_, Unit::Epoch) => {
            mapped::<Times, Counts>(cells, whole, |time| Ok(time.div_euclid(MICROSECOND).into()))
        }
        (_, Unit::Julian) => mapped::<Times, Counts>(cells, whole, |time| {
            Ok((JULIAN_1970 * MICROS_IN_DAY + clock.wall(time)?.div_euclid(MICROSECOND)).into())
        }),
        (Type::TimestampTz(_), Unit::Offset | Unit::OffsetHour | Unit::OffsetMinute) => {
            mapped::<Times, Counts>(cells, whole, |time| {
                Ok(of_offset(unit, clock.offset(time)).into())
            })
        }
        _ if of_clock(unit, 0).is_some() => mapped::<Times, Counts>(cells, whole, |time| {
            known(of_clock(unit, clock.wall(time)?.rem_euclid(DAY)))
        }),
        _ => {
            let mut last_day = None;
            let mut count = 0;
            mapped::<Times, Counts>(cells, whole, |time| {
                let day = day_of(clock.wall(time)?);
                if last_day != Some(day) {
                    count = known(of_date(unit, day)?)?;
                    last_day = Some(day);
                }
                Ok(count)
            })
        }
    }
}

#[inline]
fn of_clock(unit: Unit, time: Nanos) -> Option<i64> {
    Some(match unit {
        Unit::Hour => time / HOUR,
        Unit::Minute => time % HOUR / MINUTE,
        Unit::Second | Unit::Millisecond | Unit::Microsecond => time % MINUTE / MICROSECOND,
        Unit::Nanosecond => time % MINUTE,
        _ => return None,
    })
}

fn of_offset(unit: Unit, east: Nanos) -> i64 {
    match unit {
        Unit::OffsetHour => east / HOUR,
        Unit::OffsetMinute => east % HOUR / MINUTE,
        _ => east / SECOND,
    }
}

fn of_date(unit: Unit, days: i32) -> Result<Option<i64>> {
    let date = clock::date(days)?;
    let year = i64::from(date.year());
    Ok(Some(match unit {
        Unit::Day => date.day().into(),
        Unit::DayOfWeek => date.weekday().num_days_from_sunday().into(),
        Unit::IsoDayOfWeek => date.weekday().number_from_monday().into(),
        Unit::DayOfYear => date.ordinal().into(),
        Unit::Week => date.iso_week().week().into(),
        Unit::Month => date.month().into(),
        Unit::Quarter => (date.month0() / 3 + 1).into(),
        Unit::Year => year,
        Unit::IsoYear => date.iso_week().year().into(),
        Unit::Decade => year / 10,
        Unit::Century => (year + 99) / 100,
        Unit::Millennium => (year + 999) / 1000,
        Unit::Julian => JULIAN_1970 + i64::from(days),
        Unit::Epoch => i64::from(days) * 86_400,
        _ => return Ok(None),
    }))
}

fn of_interval(unit: Unit, interval: Interval) -> Option<i64> {
    let count = match (unit, unit.months()) {
        (Unit::Day, _) => interval.days,
        (Unit::Month, _) => interval.months % 12,
        (Unit::Quarter, _) => interval.months % 12 / 3 + 1,
        (_, Some(months)) => interval.months / months,
        _ => return of_clock(unit, interval.nanoseconds),
    };
    Some(count.into())
}

/// Those of its years, of its other months, and of its days.
fn calendar_seconds(interval: Interval) -> [i64; 3] {
    let months = i64::from(interval.months);
    [
        months / 12 * SECONDS_IN_YEAR,
        months % 12 * 30 * 86_400,
        i64::from(interval.days) * 86_400,
    ]
}

/// Here and in `float`, the order of the steps decides the last digit.
fn float_seconds(interval: Interval) -> f64 {
    let of_clock = (interval.nanoseconds / MICROSECOND) as f64 / 1e6;
    calendar_seconds(interval)
        .iter()
        .fold(of_clock, |sum, seconds| sum + *seconds as f64)
}

#[inline]
fn float(count: i64, fraction_of: Option<Unit>) -> f64 {
    let seconds = |micros: i64| (micros / 1_000_000) as f64 + (micros % 1_000_000) as f64 / 1e6;
    match fraction_of {
        None => count as f64,
        Some(Unit::Second) => seconds(count),
        Some(Unit::Millisecond) => {
            (count / 1_000_000) as f64 * 1e3 + (count % 1_000_000) as f64 / 1e3
        }
        Some(Unit::Julian) => {
            (count / MICROS_IN_DAY) as f64 + seconds(count % MICROS_IN_DAY) / 86_400.0
        }
        Some(_) => count as f64 / 1e6,
    }
}

fn numerics(counts: &ArrayRef, fraction_of: Option<Unit>) -> Result<ArrayRef> {
    let counts = counts.as_primitive::<Counts>();
    let mut cells = BinaryBuilder::new();
    let mut encoded = Vec::new();
    for count in counts {
        let Some(count) = count else {
            cells.append_null();
            continue;
        };
        let number = match fraction_of {
            None => Numeric::from(count),
            Some(Unit::Millisecond) => Numeric::scaled(count, 3),
            Some(Unit::Julian) => {
                let day = i128::from(MICROS_IN_DAY);
                let fraction = Numeric::from(count % day).divided_by(&Numeric::from(day))?;
                Numeric::from(count / day).plus(&fraction)?
            }
            Some(_) => Numeric::scaled(count, 6),
        };
        encoded.clear();
        number.write(&mut encoded);
        cells.append_value(&encoded);
    }
    Ok(Arc::new(cells.finish()))
}
