//! CF times: a count of units since a date, in some calendar.

use std::sync::LazyLock;

use chrono::{Datelike, NaiveDate};
use regex::Regex;
use weir_model::time::{DAY, HOUR, MINUTE, Nanos, SECOND};

use crate::read::FileError;

#[derive(Clone, Copy, PartialEq)]
enum Calendar {
    /// Julian until October 1582.
    Standard,
    Proleptic,
    Julian,
    /// Of a model, in which each year has these months.
    Fixed([i64; 12]),
}

pub struct TimeUnits {
    name: String,
    calendar: Calendar,
    /// `None` counts months.
    unit: Option<Nanos>,
    start: [i64; 3],
    since_midnight: Nanos,
}

/// Of a Julian date, as days since 1970 began.
fn julian_day([year, month, day]: [i64; 3]) -> i64 {
    let (year, month) = if month < 3 {
        (year - 1, month + 9)
    } else {
        (year, month - 3)
    };
    year * 365 + year.div_euclid(4) + (153 * month + 2) / 5 + day - 719_471
}

fn gregorian_day([year, month, day]: [i64; 3]) -> Option<i64> {
    let date = NaiveDate::from_ymd_opt(year.try_into().ok()?, month as u32, day as u32)?;
    Some(i64::from(date.num_days_from_ce()) - 719_163)
}

impl TimeUnits {
    pub fn parse(units: &str, calendar: &str) -> Result<TimeUnits, FileError> {
        static UNITS: LazyLock<Regex> = LazyLock::new(|| {
            let date = r"^([a-z]+)\s+since\s+(-?[0-9]{1,4})(?:-([0-9]{1,2})(?:-([0-9]{1,2}))?)?";
            let clock =
                r"(?:[t_ ]\s*([0-9]{1,2})(?::([0-9]{1,2})(?::([0-9]{1,2}(?:\.[0-9]*)?))?)?)?";
            let zone = r"\s*(?:z|utc|gmt)?\s*(?:([-+ ])([0-9]{1,2}):?([0-9]{2})?)?$";
            Regex::new(&[date, clock, zone].concat()).expect("the pattern is sound")
        });
        let unknown = || FileError::UnknownTimeUnits {
            units: units.to_owned(),
        };
        let lower = units.to_lowercase();
        let name = calendar.to_lowercase();
        let found = UNITS.captures(&lower).ok_or_else(unknown)?;
        let part = |at, default: f64| {
            found
                .get(at)
                .and_then(|digits| digits.as_str().parse().ok())
                .unwrap_or(default)
        };
        let unit = match found[1].strip_suffix('s').unwrap_or(&found[1]) {
            "nanosecond" | "n" => Some(1),
            "microsecond" | "u" => Some(1_000),
            "millisecond" | "msec" | "m" => Some(1_000_000),
            "second" | "sec" | "" => Some(SECOND),
            "minute" | "min" => Some(MINUTE),
            "hour" | "hr" | "h" => Some(HOUR),
            "day" | "d" => Some(DAY),
            "month" => None,
            _ => return Err(unknown()),
        };
        let year_with =
            |february| Calendar::Fixed([31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]);
        let calendar = match name.as_str() {
            "" | "standard" | "gregorian" => Calendar::Standard,
            "proleptic_gregorian" => Calendar::Proleptic,
            "julian" => Calendar::Julian,
            "noleap" | "365_day" => year_with(28),
            "all_leap" | "366_day" => year_with(29),
            "360_day" | "360" => Calendar::Fixed([30; 12]),
            _ => return Err(FileError::UnknownCalendar { name }),
        };
        let east = if found.get(8).is_some_and(|sign| sign.as_str() == "-") {
            -1.0
        } else {
            1.0
        };
        let minutes =
            part(5, 0.0) * 60.0 + part(6, 0.0) - east * (part(9, 0.0) * 60.0 + part(10, 0.0));
        let since_midnight = ((minutes * 60.0 + part(7, 0.0)) * 1e9).round() as Nanos;
        let start = [part(2, 0.0), part(3, 1.0), part(4, 1.0)].map(|part| part as i64);
        if !(1..=12).contains(&start[1]) {
            return Err(unknown());
        }
        Ok(TimeUnits {
            name,
            calendar,
            unit,
            start,
            since_midnight,
        })
    }

    pub fn instant(&self, count: f64) -> Result<Nanos, FileError> {
        let beyond = || FileError::TimeOutOfRange { count };
        let whole = count.floor() as i64;
        let fraction = count - count.floor();
        let [year, month, day] = self.start;
        let (start, nanos) = match self.unit {
            _ if count.abs() > 9e18 => return Err(beyond()),
            // A fraction of a day in binary is a little off the second that was meant.
            Some(unit) => {
                let grain = if unit > SECOND {
                    1e6
                } else if unit == SECOND {
                    1e3
                } else {
                    1.0
                };
                let part = (fraction * unit as f64 / grain).round() * grain;
                (
                    self.start,
                    i128::from(whole) * i128::from(unit) + part as i128,
                )
            }
            None => {
                let months = year * 12 + month - 1 + whole.clamp(-1 << 20, 1 << 20);
                let part = (fraction * 30.0 * 86_400.0).round() as i128 * i128::from(SECOND);
                (
                    [months.div_euclid(12), months.rem_euclid(12) + 1, day],
                    part,
                )
            }
        };
        let nanos = nanos + i128::from(self.since_midnight);
        let days = i64::try_from(nanos.div_euclid(DAY.into()))
            .ok()
            .filter(|days| days.abs() < 1 << 30);
        let day = self.day(start, days.ok_or_else(beyond)?)?;
        Nanos::try_from(i128::from(day) * i128::from(DAY) + nanos.rem_euclid(DAY.into()))
            .map_err(|_| beyond())
    }

    /// Since 1970 began. A model's date stands for the real one of the same name.
    fn day(&self, start: [i64; 3], days_on: i64) -> Result<i64, FileError> {
        let real = |date: [i64; 3]| {
            gregorian_day(date).ok_or_else(|| {
                let [year, month, day] = date;
                FileError::NoSuchDate {
                    year,
                    month,
                    day,
                    calendar: self.name.clone(),
                }
            })
        };
        match self.calendar {
            Calendar::Julian => Ok(julian_day(start) + days_on),
            Calendar::Standard if start < [1582, 10, 15] => Ok(julian_day(start) + days_on),
            Calendar::Standard | Calendar::Proleptic => Ok(real(start)? + days_on),
            Calendar::Fixed(months) => {
                let length = months.iter().sum::<i64>();
                let before = &months[..start[1] as usize - 1];
                let count = start[0] * length + before.iter().sum::<i64>() + start[2] - 1 + days_on;
                let mut month = 0;
                let mut day = count.rem_euclid(length);
                while day >= months[month] {
                    day -= months[month];
                    month += 1;
                }
                real([count.div_euclid(length), month as i64 + 1, day + 1])
            }
        }
    }
}
