//! The words that name a unit of an interval or of `date_trunc`, or a field of `extract`.

use weir_model::time::{HOUR, MINUTE, Nanos, SECOND};

use super::clock::{MICROSECOND, MILLISECOND};
use crate::{Error, Result, State, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Nanosecond,
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
    Decade,
    Century,
    Millennium,
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    IsoYear,
    Julian,
    Epoch,
    Offset,
    OffsetHour,
    OffsetMinute,
}

/// PostgreSQL reads no more of a word.
const SIGNIFICANT: usize = 10;

impl Unit {
    pub fn named(name: &str) -> Option<Unit> {
        let name = name.get(..SIGNIFICANT).unwrap_or(name).to_ascii_lowercase();
        Some(match name.as_str() {
            "nanosecond" => Unit::Nanosecond,
            "microsecon" | "us" | "usec" | "usecs" | "usecond" | "useconds" => Unit::Microsecond,
            "millisecon" | "ms" | "msec" | "msecs" | "msecond" | "mseconds" => Unit::Millisecond,
            "second" | "seconds" | "s" | "sec" | "secs" => Unit::Second,
            "minute" | "minutes" | "m" | "min" | "mins" => Unit::Minute,
            "hour" | "hours" | "h" | "hr" | "hrs" => Unit::Hour,
            "day" | "days" | "d" => Unit::Day,
            "week" | "weeks" | "w" => Unit::Week,
            "month" | "months" | "mon" | "mons" => Unit::Month,
            "quarter" | "quarters" | "qtr" => Unit::Quarter,
            "year" | "years" | "y" | "yr" | "yrs" => Unit::Year,
            "decade" | "decades" | "dec" | "decs" => Unit::Decade,
            "century" | "centuries" | "c" | "cent" => Unit::Century,
            "millennium" | "millennia" | "mil" | "mils" => Unit::Millennium,
            "dow" => Unit::DayOfWeek,
            "isodow" => Unit::IsoDayOfWeek,
            "doy" => Unit::DayOfYear,
            "isoyear" => Unit::IsoYear,
            "julian" => Unit::Julian,
            "epoch" => Unit::Epoch,
            "timezone" => Unit::Offset,
            "timezone_h" => Unit::OffsetHour,
            "timezone_m" => Unit::OffsetMinute,
            _ => return None,
        })
    }

    pub fn of_argument(name: &str, kind: &Type) -> Result<Unit> {
        Unit::named(name).ok_or_else(|| {
            let message = format!(
                "unit {name:?} not recognized for type {kind}; use second, minute, hour, day, week, month, quarter or year"
            );
            Error::new(State::BadValue, message)
        })
    }

    /// Its length, if it is less than a day.
    pub fn nanos(self) -> Option<Nanos> {
        Some(match self {
            Unit::Microsecond => MICROSECOND,
            Unit::Millisecond => MILLISECOND,
            Unit::Second => SECOND,
            Unit::Minute => MINUTE,
            Unit::Hour => HOUR,
            _ => return None,
        })
    }

    pub fn months(self) -> Option<i32> {
        Some(match self {
            Unit::Month => 1,
            Unit::Quarter => 3,
            Unit::Year => 12,
            Unit::Decade => 120,
            Unit::Century => 1_200,
            Unit::Millennium => 12_000,
            _ => return None,
        })
    }
}

pub(super) fn unsupported(name: &str, kind: &Type) -> Error {
    Error::new(
        State::Unsupported,
        format!("unit {name:?} not supported for type {kind}"),
    )
}
