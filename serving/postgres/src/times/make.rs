//! The present time, and times and intervals made from their fields.

use chrono::NaiveDate;
use weir_model::time::{DAY, HOUR, MINUTE, Nanos};

use super::casts::{fitted, instant_as};
use super::clock::{self, Clock, MICROSECOND, midnight, plus};
use super::intervals::{self, interval_of};
use super::{read, zones};
use crate::{Context, Error, Registry, Result, Row, State, Value};

const FIELDS: &str = "year int4, month int4, mday int4, hour int4, min int4, sec float8";

pub(super) fn register(all: &mut Registry) {
    for name in [
        "now",
        "transaction_timestamp",
        "statement_timestamp",
        "clock_timestamp",
    ] {
        all.row(&format!("{name}() -> timestamptz"), present);
    }
    all.row("current_date() -> date", present);
    all.alias("today", "current_date");
    for (name, kind) in [
        ("current_timestamp", "timestamptz"),
        ("localtimestamp", "timestamp"),
        ("current_time", "time"),
        ("localtime", "time"),
    ] {
        all.row(&format!("{name}() -> {kind}"), present);
        all.row(&format!("{name}(int4) -> {kind}"), |row| {
            fitted(present(row)?, row.int(0))
        });
    }
    for kind in ["date", "timestamp", "timestamptz", "interval"] {
        all.row(&format!("isfinite({kind}) -> bool"), |_| Ok(true.into()));
    }

    all.row(
        "make_date(year int4, month int4, day int4) -> date",
        |row| date(row).map(Value::Date),
    )
    .partial();
    all.row(
        "make_time(hour int4, min int4, sec float8) -> time",
        |row| time_of_day(row, 0).map(Value::Time),
    )
    .partial();
    all.row(&format!("make_timestamp({FIELDS}) -> timestamp"), |row| {
        wall(row).map(Value::Timestamp)
    })
    .partial();
    all.row(
        &format!("make_timestamptz({FIELDS}) -> timestamptz"),
        |row| {
            Clock::new(row.zone())
                .instant(wall(row)?)
                .map(Value::Timestamp)
        },
    )
    .partial();
    all.row(
        &format!("make_timestamptz({FIELDS}, timezone text) -> timestamptz"),
        |row| {
            let name = row.text(6);
            let time = match read::offset_east(name) {
                Some(east) => plus(wall(row)?, -east),
                None => Clock::new(zones::of_argument(name)?).instant(wall(row)?),
            };
            time.map(Value::Timestamp)
        },
    )
    .partial();
    all.row(
        "make_interval(years int4 = 0, months int4 = 0, weeks int4 = 0, days int4 = 0, \
         hours int4 = 0, mins int4 = 0, secs float8 = 0) -> interval",
        interval,
    );
}

/// Cut to microseconds, so that it equals what is printed for it.
pub(super) fn now(context: &Context) -> Nanos {
    context.now - context.now.rem_euclid(MICROSECOND)
}

fn present(row: &Row) -> Result<Value> {
    instant_as(now(row.context()), row.call.returns, row.zone())
}

/// Rounded to microseconds. `None` if that is no number, or is far beyond any time.
pub(super) fn nanos_of(seconds: f64) -> Option<i128> {
    let micros = (seconds * 1e6).round_ties_even();
    (micros.abs() < 1e30).then(|| micros as i128 * i128::from(MICROSECOND))
}

fn date(row: &Row) -> Result<i32> {
    let [year, month, day] = [0, 1, 2].map(|index| row.int(index) as i32);
    let date = NaiveDate::from_ymd_opt(year, month as u32, day as u32).filter(|_| year >= 1);
    date.map(clock::days).ok_or_else(|| {
        let message = format!("date field value out of range: {year}-{month:02}-{day:02}");
        Error::new(State::TimeOutOfRange, message)
    })
}

fn time_of_day(row: &Row, first: usize) -> Result<Nanos> {
    let hour = row.int(first);
    let minute = row.int(first + 1);
    let second = row.float(first + 2);
    if let (0..=24, 0..=59, Some(nanos @ 0..=60_000_000_000)) = (hour, minute, nanos_of(second)) {
        let time = hour * HOUR + minute * MINUTE + nanos as Nanos;
        if time <= DAY {
            return Ok(time);
        }
    }
    let message = format!("time field value out of range: {hour}:{minute:02}:{second:02}");
    Err(Error::new(State::TimeOutOfRange, message))
}

fn wall(row: &Row) -> Result<Nanos> {
    plus(midnight(date(row)?)?, time_of_day(row, 3)?)
}

fn interval(row: &Row) -> Result<Value> {
    let [years, months, weeks, days, hours, minutes] =
        [0, 1, 2, 3, 4, 5].map(|index| i128::from(row.int(index)));
    let seconds = nanos_of(row.float(6)).ok_or_else(intervals::out_of_range)?;
    let nanos = (hours * 60 + minutes) * i128::from(MINUTE) + seconds;
    interval_of(years * 12 + months, weeks * 7 + days, nanos).map(Value::from)
}
