//! Prints times in PostgreSQL's ISO style, and intervals in its `postgres` style.

use std::fmt::{self, Write};

use chrono::{Datelike, NaiveDate, Timelike};
use weir_model::time::{Nanos, SECOND};

use super::clock::{self, MICROSECOND, zone_of};
use crate::{Interval, Type, Value};

pub fn print(value: &Value, kind: &Type, out: &mut String) {
    let written = match *value {
        Value::Date(days) => match clock::date(days) {
            Ok(date) => write_date(date, out),
            Err(_) => out.write_str("out of range"),
        },
        Value::Time(time) => write_clock(time / MICROSECOND, out),
        Value::Timestamp(time) => write_timestamp(time, kind, out),
        Value::Interval(interval) => write_interval(interval, out),
        _ => unreachable!("{value:?} is not a time"),
    };
    written.expect("a string takes any text");
}

fn write_date(date: NaiveDate, out: &mut String) -> fmt::Result {
    write!(
        out,
        "{:04}-{:02}-{:02}",
        date.year(),
        date.month(),
        date.day()
    )
}

/// Leaves out the sign.
fn write_clock(micros: i64, out: &mut String) -> fmt::Result {
    let seconds = micros.abs() / 1_000_000;
    let fraction = micros.abs() % 1_000_000;
    write!(
        out,
        "{:02}:{:02}:{:02}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    )?;
    if fraction != 0 {
        write!(out, ".{fraction:06}")?;
        out.truncate(out.trim_end_matches('0').len());
    }
    Ok(())
}

fn write_timestamp(time: Nanos, kind: &Type, out: &mut String) -> fmt::Result {
    let wall = clock::wall(time, zone_of(kind));
    write_date(wall.date(), out)?;
    out.push(' ');
    let of_day =
        Nanos::from(wall.num_seconds_from_midnight()) * SECOND + Nanos::from(wall.nanosecond());
    write_clock(of_day / MICROSECOND, out)?;
    let Some(zone) = kind.zone() else {
        return Ok(());
    };
    let east = clock::offset(time, zone) / SECOND;
    let seconds = east.abs();
    write!(
        out,
        "{}{:02}",
        if east < 0 { '-' } else { '+' },
        seconds / 3600
    )?;
    if seconds % 3600 != 0 {
        write!(out, ":{:02}", seconds / 60 % 60)?;
    }
    if seconds % 60 != 0 {
        write!(out, ":{:02}", seconds % 60)?;
    }
    Ok(())
}

fn write_interval(interval: Interval, out: &mut String) -> fmt::Result {
    let counts = [
        (interval.months / 12, "year"),
        (interval.months % 12, "mon"),
        (interval.days, "day"),
    ];
    let mut space = "";
    // A part that follows a negative one shows its sign.
    let mut plus = "";
    for (count, unit) in counts.into_iter().filter(|(count, _)| *count != 0) {
        let sign = if count < 0 { "" } else { plus };
        let plural = if count == 1 { "" } else { "s" };
        write!(out, "{space}{sign}{count} {unit}{plural}")?;
        space = " ";
        plus = if count < 0 { "+" } else { "" };
    }
    let micros = interval.nanoseconds / MICROSECOND;
    if micros == 0 && !space.is_empty() {
        return Ok(());
    }
    out.push_str(space);
    out.push_str(if micros < 0 { "-" } else { plus });
    write_clock(micros, out)
}
