//! Casts among the types of time, their precisions, and `AT TIME ZONE`.

use arrow::array::ArrayRef;
use arrow::datatypes::{
    Date32Type as Dates, Time64NanosecondType as TimesOfDay, TimestampNanosecondType as Times,
};
use weir_model::time::{DAY, Nanos, SECOND, Zone};

use super::clock::{Clock, YEAR_2000, checked, day_of, midnight, plus, zone_of};
use super::columns::{in_runs, mapped, text};
use super::intervals::interval_of;
use super::{parse, zones};
use crate::{Call, Error, Interval, Registry, Result, Row, State, Type, Value};

pub(super) fn register(all: &mut Registry) {
    for kind in ["timestamp", "timestamptz"] {
        for name in ["cast to", "date", "to_date"] {
            all.columns(&format!("{name}({kind}) -> date"), to_dates);
        }
        for name in ["cast to", "to_time"] {
            all.columns(&format!("{name}({kind}) -> time"), to_times_of_day);
        }
        all.columns(&format!("cast to(date) -> {kind}"), |call| {
            let mut clock = Clock::new(zone_of(call.returns));
            mapped::<Dates, Times>(&call.column(0)?, call.returns, |days| {
                clock.instant(midnight(days)?)
            })
        });
        all.columns(&format!("to_local_time({kind}) -> timestamp"), |call| {
            across(&call.column(0)?, zone_of(&call.types[0]), call.returns)
        });
    }
    for (from, to) in [("timestamp", "timestamptz"), ("timestamptz", "timestamp")] {
        all.columns(&format!("cast to({from}) -> {to}"), |call| {
            across(&call.column(0)?, call.zone, call.returns)
        });
        all.columns(&format!("timezone(text, {from}) -> {to}"), |call| {
            in_runs(call, |arguments, times| {
                across(
                    times,
                    zones::of_argument(text(&arguments[0]))?,
                    call.returns,
                )
            })
        });
        all.row(&format!("timezone(interval, {from}) -> {to}"), at_offset);
    }
    all.row("cast to(time) -> interval", |row| {
        Ok(Interval::new(0, 0, row.nanos(0)).into())
    });
    all.row("cast to(interval) -> time", |row| {
        Ok(Value::Time(row.interval(0).nanoseconds.rem_euclid(DAY)))
    });
    all.row("date(date) -> date", |row| Ok(row.value(0)));
    for signature in [
        "date(text) -> date",
        "to_date(text) -> date",
        "to_time(text) -> time",
    ] {
        all.row(signature, |row| {
            parse(row.text(0), row.call.returns, row.context())
        })
        .partial();
    }
    for kind in ["time", "timestamp", "timestamptz", "interval"] {
        all.row(&format!("fit time({kind}, int4) -> {kind}"), |row| {
            fitted(row.value(0), row.int(1))
        });
    }
}

fn to_dates(call: &Call) -> Result<ArrayRef> {
    let mut clock = Clock::new(zone_of(&call.types[0]));
    mapped::<Times, Dates>(&call.column(0)?, call.returns, |time| {
        Ok(day_of(clock.wall(time)?))
    })
}

fn to_times_of_day(call: &Call) -> Result<ArrayRef> {
    let mut clock = Clock::new(zone_of(&call.types[0]));
    mapped::<Times, TimesOfDay>(&call.column(0)?, call.returns, |time| {
        Ok(clock.wall(time)?.rem_euclid(DAY))
    })
}

/// Makes wall times of instants or instants of wall times, whichever `returns` is.
fn across(times: &ArrayRef, zone: Zone, returns: &Type) -> Result<ArrayRef> {
    let mut clock = Clock::new(zone);
    if *returns == Type::Timestamp {
        return mapped::<Times, Times>(times, returns, |time| clock.wall(time));
    }
    mapped::<Times, Times>(times, returns, |wall| clock.instant(wall))
}

/// Unlike an offset in text, an interval counts to the east.
fn at_offset(row: &Row) -> Result<Value> {
    let given = row.interval(0);
    if given.months != 0 || given.days != 0 {
        return Err(Error::new(
            State::BadValue,
            "interval time zone must not include months or days",
        ));
    }
    let east = given.nanoseconds / SECOND * SECOND;
    let shift = if *row.call.returns == Type::Timestamp {
        east
    } else {
        -east
    };
    plus(row.nanos(1), shift).map(Value::Timestamp)
}

/// An instant as a value of any type of time but `interval`.
pub(super) fn instant_as(time: Nanos, kind: &Type, zone: Zone) -> Result<Value> {
    let wall = Clock::new(zone).wall(time)?;
    Ok(match kind {
        Type::Date => Value::Date(day_of(wall)),
        Type::Time => Value::Time(wall.rem_euclid(DAY)),
        Type::Timestamp => Value::Timestamp(wall),
        _ => Value::Timestamp(time),
    })
}

/// Rounds to so many digits of a second. A half goes away from zero, which for PostgreSQL is the year 2000.
pub(super) fn fitted(value: Value, digits: i64) -> Result<Value> {
    if digits < 0 {
        return Err(Error::new(
            State::BadValue,
            "the precision of a time must not be negative",
        ));
    }
    let step = 10_i128.pow(9 - digits.min(9) as u32);
    let rounded = |nanos: i128| (nanos + nanos.signum() * step / 2) / step * step;
    Ok(match value {
        Value::Time(time) => Value::Time(rounded(time.into()) as Nanos),
        Value::Timestamp(time) => {
            let zero = i128::from(YEAR_2000);
            Value::Timestamp(checked(zero + rounded(i128::from(time) - zero))?)
        }
        Value::Interval(given) => interval_of(
            given.months.into(),
            given.days.into(),
            rounded(given.nanoseconds.into()),
        )?
        .into(),
        other => other,
    })
}
