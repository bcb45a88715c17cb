//! Writes a timestamp or an interval by one of PostgreSQL's patterns.

use std::iter::repeat_n;

use chrono::{Datelike, NaiveDate, Offset, TimeZone};
use weir_model::time::{DAY, HOUR, MINUTE, Nanos, SECOND, Zone};

use super::time_pattern::{
    Field, JULIAN_1970, MONTHS, Meaning, Part, ROMAN_MONTHS, Unit, WEEKDAYS, shortened,
};
use super::tokens::{Case, ordinal, push, unsupported};
use crate::{Error, Interval, Result, State, Value, times};

/// `zone` is that of a `timestamptz`.
pub(super) fn write(value: &Value, zone: Option<Zone>, parts: &[Part]) -> Result<String> {
    let time = match *value {
        Value::Timestamp(time) => Time::of_timestamp(time, zone),
        Value::Interval(interval) => Time::of_interval(interval),
        _ => unreachable!("{value:?} is not a time"),
    };
    let mut out = String::with_capacity(4 * parts.len());
    for part in parts {
        match part {
            Part::Field(field) => time.write(field, &mut out)?,
            Part::Separator(letter) | Part::Literal(letter) => out.push(*letter),
        }
    }
    Ok(out)
}

/// What timestamps and intervals both have. An interval's parts may be negative.
#[derive(Default)]
struct Time {
    year: i64,
    month: i64,
    day: i64,
    day_of_year: i64,
    clock: Nanos,
    /// An interval has none.
    date: Option<NaiveDate>,
    /// Only a `timestamptz` has one.
    instant: Option<(Nanos, Zone)>,
    offset: Nanos,
}

impl Time {
    fn of_timestamp(time: Nanos, zone: Option<Zone>) -> Time {
        let offset = zone.map_or(0, |zone| times::offset(time, zone));
        let wall = time.saturating_add(offset);
        let date = times::naive(wall).date();
        Time {
            year: date.year().into(),
            month: date.month().into(),
            day: date.day().into(),
            day_of_year: date.ordinal().into(),
            clock: wall.rem_euclid(DAY),
            date: Some(date),
            instant: zone.map(|zone| (time, zone)),
            offset,
        }
    }

    fn of_interval(interval: Interval) -> Time {
        let months = i64::from(interval.months);
        let days = i64::from(interval.days);
        Time {
            year: months / 12,
            month: months % 12,
            day: days,
            day_of_year: months * 30 + days,
            clock: interval.nanoseconds,
            ..Time::default()
        }
    }

    fn date(&self, field: &Field) -> Result<NaiveDate> {
        self.date.ok_or_else(|| {
            let name = field.keyword.name;
            let message = format!(
                "invalid format specification for an interval value: {name} needs a date; \
                 put plain text in double quotes"
            );
            Error::new(State::BadTimeFormat, message)
        })
    }

    fn write(&self, field: &Field, out: &mut String) -> Result<()> {
        let start = out.len();
        match field.keyword.meaning {
            Meaning::Number(unit, digits) => {
                let number = self.number(unit, digits, field)?;
                let width = self.width(unit, digits, field);
                push(format_args!("{number:0width$}"), out);
            }
            Meaning::YearWithComma => {
                let year = self.year;
                push(format_args!("{},{:03}", year / 1000, year % 1000), out);
            }
            Meaning::Meridiem(names) => {
                let is_after_noon = self.clock % DAY >= 12 * HOUR;
                let name = names[usize::from(is_after_noon)];
                field.keyword.case.push(name, out);
                return Ok(());
            }
            Meaning::Exact => return Ok(()),
            _ => return self.write_dated(field, out),
        }
        if let Some(case) = field.ordinal {
            let suffix = ordinal(&out[start..]);
            case.push(suffix, out);
        }
        Ok(())
    }

    /// Names and offsets.
    fn write_dated(&self, field: &Field, out: &mut String) -> Result<()> {
        let date = self.date(field)?;
        let month = date.month0() as usize;
        let case = field.keyword.case;
        let mut name = |name: &str, width: usize, is_padded: bool| {
            case.push(name, out);
            if is_padded {
                out.extend(repeat_n(' ', width - name.len()));
            }
        };
        let is_plain = field.prefix.is_none();
        let sign = if self.offset < 0 { '-' } else { '+' };
        let hours = self.offset.abs() / HOUR;
        let minutes = self.offset.abs() % HOUR / MINUTE;
        match field.keyword.meaning {
            Meaning::MonthName { is_short } => {
                name(shortened(MONTHS[month], is_short), 9, is_plain && !is_short);
            }
            Meaning::DayName { is_short } => {
                let day = WEEKDAYS[date.weekday().num_days_from_monday() as usize];
                name(shortened(day, is_short), 9, is_plain && !is_short);
            }
            Meaning::RomanMonth => name(ROMAN_MONTHS[month], 4, !field.is_compact()),
            Meaning::Era([ours, _]) => case.push(ours, out),
            Meaning::ZoneName if case == Case::Lower => case.push(&self.zone_name()?, out),
            Meaning::ZoneName => out.push_str(&self.zone_name()?),
            Meaning::OffsetHours => push(format_args!("{sign}{hours:02}"), out),
            Meaning::OffsetMinutes => push(format_args!("{minutes:02}"), out),
            Meaning::Offset => {
                let width = if field.is_compact() { 0 } else { 2 };
                push(format_args!("{sign}{hours:0width$}"), out);
                if self.offset % HOUR != 0 {
                    push(format_args!(":{minutes:02}"), out);
                }
            }
            other => unreachable!("{other:?} needs no date"),
        }
        Ok(())
    }

    fn zone_name(&self) -> Result<String> {
        let Some((time, zone)) = self.instant else {
            return Ok(String::new());
        };
        // PostgreSQL names a fixed offset by how it was spelled, and chrono-tz's rules end in 2099.
        let named = zone.offset_from_utc_datetime(&times::naive(time));
        let is_same = Nanos::from(named.fix().local_minus_utc()) * SECOND == self.offset;
        if zone.minutes_east().is_some() || !is_same {
            return Err(unsupported(format!(
                "TZ has no abbreviation for the zone {zone} at this time; write OF for its offset"
            )));
        }
        Ok(named.to_string())
    }

    fn number(&self, unit: Unit, digits: usize, field: &Field) -> Result<i64> {
        let date = || self.date(field);
        let last_digits = |year: i64| match digits {
            4 => year,
            _ => year % 10_i64.pow(digits as u32),
        };
        Ok(match unit {
            Unit::Century => i64::from(date()?.year() + 99) / 100,
            Unit::Year => last_digits(self.year),
            Unit::IsoYear => last_digits(date()?.iso_week().year().into()),
            Unit::Quarter => date()?.quarter().into(),
            Unit::Month => self.month,
            Unit::WeekOfYear => (self.day_of_year - 1) / 7 + 1,
            Unit::WeekOfMonth => (self.day - 1) / 7 + 1,
            Unit::IsoWeek => date()?.iso_week().week().into(),
            Unit::Julian => i64::from(times::days(date()?)) + JULIAN_1970,
            Unit::DayOfYear => self.day_of_year,
            Unit::IsoDayOfYear => {
                let date = date()?;
                (date.iso_week().week0() * 7 + date.weekday().number_from_monday()).into()
            }
            Unit::Day => self.day,
            Unit::Weekday => date()?.weekday().number_from_sunday().into(),
            Unit::IsoWeekday => date()?.weekday().number_from_monday().into(),
            Unit::Hour => self.clock / HOUR,
            Unit::Hour12 => match self.clock / HOUR % 12 {
                0 => 12,
                hour => hour,
            },
            Unit::Minute => self.clock % HOUR / MINUTE,
            Unit::Second => self.clock % MINUTE / SECOND,
            Unit::SecondOfDay => self.clock / SECOND,
            Unit::Millisecond | Unit::Microsecond | Unit::Fraction => {
                self.clock % SECOND / 10_i64.pow(9 - digits as u32)
            }
        })
    }

    /// In some units a minus sign takes the place of a digit, and in others it is added.
    fn width(&self, unit: Unit, digits: usize, field: &Field) -> usize {
        let signed = match unit {
            Unit::Millisecond | Unit::Microsecond | Unit::Fraction => return digits,
            _ if field.is_compact() || digits == 1 => return 0,
            Unit::SecondOfDay => return 0,
            Unit::Year => self.year,
            Unit::Month => self.month,
            Unit::Hour | Unit::Hour12 => self.clock / HOUR,
            Unit::Minute => self.clock % HOUR / MINUTE,
            Unit::Second => self.clock % MINUTE / SECOND,
            _ => 0,
        };
        digits + usize::from(signed < 0)
    }
}
