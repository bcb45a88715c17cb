//! Reads the width, zone, origin and offset of `time_bucket` and `date_bin`.

use chrono::Datelike;
use weir_model::time::{DAY, Every, Nanos, Zone};

use super::boundaries::{Boundaries, Grid, MONDAY, Rule, Start, month_of};
use super::clock::{self, Clock, YEAR_2000, midnight};
use super::{length, parse_interval_with, zones};
use crate::{Error, Interval, Result, State, Type, Value};

/// A century.
const MAX_WIDTH: Nanos = 36_525 * DAY;
const MAX_MONTHS: i32 = 1_200;

#[derive(Clone, Copy)]
enum Width {
    Months(i32),
    Fixed(Nanos),
}

/// PostgreSQL has it only with an origin, and then takes no months.
pub(super) fn date_bin(stride: Interval, origin: Option<&Value>) -> Result<Boundaries> {
    if stride.months != 0 {
        return match (Width::of(stride), origin) {
            (Some(Width::Months(count)), None) => Ok(Boundaries::in_utc(Grid::Months {
                count,
                first: 1970 * 12,
                shift: 0,
            })),
            _ => Err(Error::new(
                State::Unsupported,
                "timestamps cannot be binned into intervals containing months or years; use time_bucket",
            )),
        };
    }
    let Ok(width @ 1..) = Nanos::try_from(length(stride)) else {
        return Err(Error::new(
            State::TimeOutOfRange,
            "stride must be greater than zero, and at most 292 years",
        ));
    };
    let origin = match origin {
        Some(Value::Timestamp(origin)) => *origin,
        _ => 0,
    };
    Ok(Boundaries::in_utc(Grid::fixed(width, origin.into())))
}

impl Width {
    fn of(interval: Interval) -> Option<Width> {
        match (interval.months, Nanos::try_from(length(interval))) {
            (0, Ok(width @ 1..=MAX_WIDTH)) => Some(Width::Fixed(width)),
            (1..=MAX_MONTHS, _) if interval.days == 0 && interval.nanoseconds == 0 => {
                Some(Width::Months(interval.months))
            }
            _ => None,
        }
    }

    fn read(given: &Value) -> Option<Width> {
        let text = match given {
            Value::Interval(interval) => return Width::of(*interval),
            Value::Text(text) => text,
            _ => return None,
        };
        match Every::parse(text) {
            Ok(Every::Clock(width)) => Some(Width::Fixed(width)),
            Ok(Every::Days(days)) => Width::of(Interval::new(0, days, 0)),
            Ok(Every::Weeks(weeks)) => Width::of(Interval::new(0, 7 * weeks, 0)),
            Ok(Every::Months(months)) => Width::of(Interval::new(months, 0, 0)),
            Err(_) => Width::of(parse_interval_with(text, None, "second").ok()?),
        }
    }
}

/// Without a zone, the buckets are in UTC. Each of `options` is a zone, an origin or an offset.
pub(super) fn time_bucket(given: &Value, options: &[Value], kind: &Type) -> Result<Boundaries> {
    let mut zone = Zone::UTC;
    let mut origin = None;
    let mut offset = None;
    for option in options {
        match option {
            Value::Text(name) => zone = zones::of_argument(name)?,
            Value::Timestamp(time) => origin = Some(Clock::new(zone).wall(*time)?),
            Value::Date(days) => origin = Some(midnight(*days)?),
            Value::Interval(interval) => offset = Some(*interval),
            _ => {}
        }
    }
    let wrong = |remedy: &str| {
        let mut shown = String::new();
        match given {
            Value::Text(text) => shown.extend(text.chars().take(100)),
            Value::Interval(_) => super::print(given, &Type::Interval, &mut shown),
            _ => {}
        }
        Error::new(
            State::BadValue,
            format!("{shown:?} is not a bucket width{remedy}"),
        )
    };
    let width = Width::read(given)
        .ok_or_else(|| wrong("; write it like '15 minutes', '1 day' or '3 months'"))?;
    let rule = match width {
        Width::Fixed(width) if *kind == Type::Date && width % DAY != 0 => {
            return Err(wrong(
                " for a date; use whole days, or cast the date to timestamp",
            ));
        }
        _ if origin.is_some() || offset.is_some() => {
            moved(width, origin, offset.unwrap_or(Interval::ZERO))?
        }
        Width::Months(months) => Rule::Series(Every::Months(months)),
        Width::Fixed(width) if width < DAY => Rule::Series(Every::Clock(width)),
        Width::Fixed(width) if width % (7 * DAY) == 0 && !is_spelled_in_days(given) => {
            Rule::Series(Every::Weeks((width / (7 * DAY)) as i32))
        }
        Width::Fixed(width) if width % DAY == 0 => Rule::Series(Every::Days((width / DAY) as i32)),
        Width::Fixed(width) if zone.is_utc() => return Ok(Boundaries::every(width)),
        Width::Fixed(_) => return Err(wrong(" in a zone; use whole days, or give an origin")),
    };
    Ok(Boundaries { rule, zone })
}

/// `7d` counts from 1970 as in the series API, where `7 days` starts on a Monday.
fn is_spelled_in_days(width: &Value) -> bool {
    matches!(width, Value::Text(text) if matches!(Every::parse(text), Ok(Every::Days(_))))
}

/// As in TimescaleDB, the origin is Monday 2000-01-03 unless one is given, or January 2000 for months.
fn moved(width: Width, origin: Option<Nanos>, offset: Interval) -> Result<Rule> {
    let wrong = |message: &str| Err(Error::new(State::BadValue, message));
    let shift = length(Interval {
        months: 0,
        ..offset
    });
    let is_mixed = offset.months != 0 && (shift != 0 || matches!(width, Width::Fixed(_)));
    if is_mixed || length(offset).abs() > i128::from(MAX_WIDTH) {
        return wrong(
            "the offset of time_bucket is days and hours, or whole months if the width is; at most a century",
        );
    }
    match width {
        Width::Fixed(width) => {
            let grid = Grid::fixed(width, i128::from(origin.unwrap_or(MONDAY)) + shift);
            Ok(Rule::Grid(
                grid,
                if width < DAY {
                    Start::Last
                } else {
                    Start::First
                },
            ))
        }
        Width::Months(count) => {
            let origin = clock::naive(origin.unwrap_or(YEAR_2000)).date();
            if origin.day() != 1 {
                return wrong(
                    "the origin of buckets of months is the first of a month in their zone; use an offset to start on another day",
                );
            }
            let first = month_of(origin) + offset.months;
            Ok(Rule::Grid(
                Grid::Months {
                    count,
                    first,
                    shift: shift as Nanos,
                },
                Start::First,
            ))
        }
    }
}
