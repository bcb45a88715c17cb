//! Sums and differences of dates, times and timestamps.

use arrow::datatypes::{IntervalMonthDayNanoType as Intervals, TimestampNanosecondType as Times};
use chrono::{Datelike, Months};
use weir_model::time::{DAY, Nanos, Zone};

use super::clock::{self, Clock, checked, day_of, midnight, plus, zone_of};
use super::columns::zipped;
use super::intervals::negated;
use crate::{Interval, Registry, Result, Row, Value};

pub(super) fn register(all: &mut Registry) {
    for kind in ["timestamp", "timestamptz"] {
        register_timestamps(all, kind);
    }
    register_sum(all, ["date", "int4", "date"], |row, date, count| {
        later_date(row.date(date), row.int(count))
    });
    register_sum(all, ["date", "interval", "timestamp"], |row, date, step| {
        shifted(midnight(row.date(date))?, row.interval(step), Zone::UTC).map(Value::Timestamp)
    });
    register_sum(all, ["date", "time", "timestamp"], |row, date, time| {
        plus(midnight(row.date(date))?, row.nanos(time)).map(Value::Timestamp)
    });
    register_sum(all, ["time", "interval", "time"], |row, time, step| {
        Ok(Value::Time(later_time(row.nanos(time), row.interval(step))))
    });

    all.row("-(date, int4) -> date", |row| {
        later_date(row.date(0), -row.int(1))
    });
    all.row("-(date, date) -> int4", |row| {
        Ok(Value::Int(i64::from(row.date(0)) - i64::from(row.date(1))))
    });
    all.row("-(date, interval) -> timestamp", |row| {
        shifted(midnight(row.date(0))?, negated(row.interval(1))?, Zone::UTC).map(Value::Timestamp)
    });
    all.row("-(time, interval) -> time", |row| {
        Ok(Value::Time(later_time(
            row.nanos(0),
            negated(row.interval(1))?,
        )))
    });
    all.row("-(time, time) -> interval", |row| {
        Ok(Interval::new(0, 0, row.nanos(0) - row.nanos(1)).into())
    });
}

/// Registers `+` with its operands in either order. `body` is told where each of them stands.
fn register_sum(
    all: &mut Registry,
    [one, other, returns]: [&str; 3],
    body: fn(&Row, usize, usize) -> Result<Value>,
) {
    all.row(&format!("+({one}, {other}) -> {returns}"), move |row| {
        body(row, 0, 1)
    });
    all.row(&format!("+({other}, {one}) -> {returns}"), move |row| {
        body(row, 1, 0)
    });
}

fn register_timestamps(all: &mut Registry, kind: &str) {
    all.columns(&format!("+({kind}, interval) -> {kind}"), |call| {
        let mut clock = Clock::new(zone_of(call.returns));
        zipped::<Times, Intervals, Times>(call, |time, step| shifted_on(&mut clock, time, step))
    });
    all.columns(&format!("+(interval, {kind}) -> {kind}"), |call| {
        let mut clock = Clock::new(zone_of(call.returns));
        zipped::<Intervals, Times, Times>(call, |step, time| shifted_on(&mut clock, time, step))
    });
    all.columns(&format!("-({kind}, interval) -> {kind}"), |call| {
        let mut clock = Clock::new(zone_of(call.returns));
        zipped::<Times, Intervals, Times>(call, |time, step| {
            shifted_on(&mut clock, time, negated(step)?)
        })
    });
    all.columns(&format!("-({kind}, {kind}) -> interval"), |call| {
        zipped::<Times, Times, Intervals>(call, |end, start| Ok(difference(end, start)))
    });
    all.row(&format!("age({kind}, {kind}) -> interval"), |row| {
        age(row.nanos(0), row.nanos(1), zone_of(row.kind(0)))
    });
    all.row(&format!("age({kind}) -> interval"), |row| {
        let today = day_of(Clock::new(row.zone()).wall(row.context().now)?);
        let zone = zone_of(row.kind(0));
        age(
            Clock::new(zone).instant(midnight(today)?)?,
            row.nanos(0),
            zone,
        )
    });
}

fn later_date(days: i32, count: i64) -> Result<Value> {
    let days = i32::try_from(i64::from(days) + count).unwrap_or(i32::MIN);
    clock::date(days)?;
    Ok(Value::Date(days))
}

pub(super) fn later_time(time: Nanos, step: Interval) -> Nanos {
    (time + step.nanoseconds % DAY).rem_euclid(DAY)
}

/// Adds the months and then the days on the zone's calendar, and then the rest as time that passes.
pub fn shifted(time: Nanos, step: Interval, zone: Zone) -> Result<Nanos> {
    shifted_on(&mut Clock::new(zone), time, step)
}

#[inline]
fn shifted_on(clock: &mut Clock, mut time: Nanos, step: Interval) -> Result<Nanos> {
    if step.months != 0 {
        let wall = clock::naive(clock.wall(time)?);
        let months = Months::new(step.months.unsigned_abs());
        let moved = if step.months < 0 {
            wall.checked_sub_months(months)
        } else {
            wall.checked_add_months(months)
        };
        time = clock.instant(clock::nanos(moved.ok_or_else(clock::out_of_range)?)?)?;
    }
    if step.days != 0 {
        let wall = i128::from(clock.wall(time)?) + i128::from(step.days) * i128::from(DAY);
        time = clock.instant(checked(wall)?)?;
    }
    plus(time, step.nanoseconds)
}

/// In days of 24 hours, and the rest.
fn difference(end: Nanos, start: Nanos) -> Interval {
    let apart = end.abs_diff(start);
    let days = (apart / DAY as u64) as i32;
    let nanos = (apart % DAY as u64) as Nanos;
    if end < start {
        return Interval::new(0, -days, -nanos);
    }
    Interval::new(0, days, nanos)
}

/// Subtracts field by field. A borrowed month is as long as that of the earlier time.
fn age(end: Nanos, start: Nanos, zone: Zone) -> Result<Value> {
    let mut clock = Clock::new(zone);
    let later = clock.wall(end.max(start))?;
    let earlier = clock.wall(end.min(start))?;
    let mut nanos = later.rem_euclid(DAY) - earlier.rem_euclid(DAY);
    let later = clock::naive(later);
    let earlier = clock::naive(earlier);
    let mut days = later.day() as i32 - earlier.day() as i32;
    let mut months =
        (later.year() - earlier.year()) * 12 + later.month() as i32 - earlier.month() as i32;
    if nanos < 0 {
        nanos += DAY;
        days -= 1;
    }
    if days < 0 {
        days += i32::from(earlier.num_days_in_month());
        months -= 1;
    }
    let age = Interval::new(months, days, nanos);
    Ok(Value::Interval(if end < start {
        negated(age)?
    } else {
        age
    }))
}
