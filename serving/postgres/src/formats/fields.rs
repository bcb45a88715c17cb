//! Puts together the fields that were read from a text, and refuses those that conflict.

use chrono::{Days, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Weekday};
use weir_model::time::{DAY, HOUR, MINUTE, Nanos, SECOND, Zone};

use super::time_pattern::{JULIAN_1970, Unit};
use super::tokens::unsupported;
use crate::{Error, Result, State, times};

const YEAR_2000: Nanos = 10_957 * DAY;

/// A time as a text gave it.
pub(super) struct ReadTime {
    pub wall: NaiveDateTime,
    /// East of UTC, if the text said.
    pub offset: Option<Nanos>,
    /// The instant is rounded to a multiple of this.
    pub step: Nanos,
}

impl ReadTime {
    pub fn date(&self) -> Result<i32> {
        let days = times::days(self.wall.date());
        times::date(days)?;
        Ok(days)
    }

    pub fn instant(&self, zone: Zone) -> Result<Nanos> {
        let time = match self.offset {
            Some(offset) => times::nanos(self.wall)? - offset,
            None => times::instant(self.wall, zone)?,
        };
        // PostgreSQL rounds a half away from the year 2000.
        let since = i128::from(time) - i128::from(YEAR_2000);
        let step = i128::from(self.step);
        let rounded = (since + since.signum() * (step / 2)) / step * step;
        times::checked(rounded + i128::from(YEAR_2000))
    }
}

#[derive(Default)]
pub(super) struct Fields {
    /// By [`Unit`]. As in PostgreSQL, a zero is the same as a field that was not given.
    numbers: [i64; Unit::Fraction as usize],
    is_iso: Option<bool>,
    /// Whether `CC` gives the year's first digits.
    is_year_short: bool,
    has_12_hours: bool,
    is_after_noon: Option<bool>,
    fraction_digits: Option<usize>,
    /// With whether they are west of UTC.
    offset_hours: Option<(i64, bool)>,
    offset_minutes: Option<i64>,
}

impl Fields {
    /// The pattern has `digits` for this number, and the text had `length`.
    pub fn set_number(
        &mut self,
        unit: Unit,
        digits: usize,
        number: i64,
        length: usize,
    ) -> Result<()> {
        let (unit, full) = match unit {
            Unit::Quarter => return Ok(()),
            Unit::Year | Unit::IsoYear => {
                self.is_year_short = digits <= 2;
                let is_partial = digits < 4 && length < 4;
                (
                    unit,
                    if is_partial {
                        near_2020(number)
                    } else {
                        number
                    },
                )
            }
            Unit::Hour12 => {
                self.has_12_hours = true;
                (Unit::Hour, number)
            }
            Unit::Millisecond => (unit, as_fraction(number, length, 3)),
            Unit::Microsecond => (unit, as_fraction(number, length, 6)),
            Unit::Fraction => {
                self.fraction_digits = Some(digits);
                (Unit::Microsecond, as_fraction(number, length, 6))
            }
            _ => (unit, number),
        };
        self.set(unit, number)?;
        self.numbers[unit as usize] = full;
        Ok(())
    }

    pub fn set(&mut self, unit: Unit, number: i64) -> Result<()> {
        if let Some(is_iso) = is_iso(unit)
            && self.is_iso.replace(is_iso) == Some(!is_iso)
        {
            return Err(bad_format(
                "invalid combination of date conventions; use IYYY with IW, and YYYY with MM or WW",
            ));
        }
        match unit {
            Unit::Weekday | Unit::IsoWeekday if !(1..=7).contains(&number) => Err(out_of_range()),
            Unit::IsoWeekday => self.set_weekday(number),
            Unit::Weekday => self.set_weekday((number + 5) % 7 + 1),
            _ => self.store(unit, number),
        }
    }

    /// From 1 for Monday. It goes with either calendar.
    pub fn set_weekday(&mut self, day: i64) -> Result<()> {
        if self.get(Unit::IsoWeekday).is_some() {
            return Err(unsupported("the pattern gives the weekday twice; keep one"));
        }
        self.store(Unit::IsoWeekday, day)
    }

    pub fn set_after_noon(&mut self, is_after_noon: bool) -> Result<()> {
        self.has_12_hours = true;
        set_once(&mut self.is_after_noon, is_after_noon)
    }

    pub fn set_offset_hours(&mut self, hours: i64, is_west: bool) -> Result<()> {
        set_once(&mut self.offset_hours, (hours, is_west))
    }

    pub fn set_offset_minutes(&mut self, minutes: i64) -> Result<()> {
        set_once(&mut self.offset_minutes, minutes)
    }

    fn store(&mut self, unit: Unit, number: i64) -> Result<()> {
        let mut known = self.get(unit);
        set_once(&mut known, number)?;
        self.numbers[unit as usize] = number;
        Ok(())
    }

    fn get(&self, unit: Unit) -> Option<i64> {
        Some(self.numbers[unit as usize]).filter(|number| *number != 0)
    }

    pub fn time(&self) -> Result<ReadTime> {
        let clock = TimeDelta::nanoseconds(self.clock()?);
        let digits = self.fraction_digits.unwrap_or(9);
        Ok(ReadTime {
            wall: self.date()?.and_time(NaiveTime::MIN) + clock,
            offset: self.offset()?,
            step: 10_i64.pow(9 - digits as u32),
        })
    }

    fn clock(&self) -> Result<Nanos> {
        let seconds = self.get(Unit::SecondOfDay).unwrap_or(0);
        let mut hour = self.get(Unit::Hour).unwrap_or(seconds / 3600);
        let minute = self.get(Unit::Minute).unwrap_or(seconds / 60 % 60);
        let second = self.get(Unit::Second).unwrap_or(seconds % 60);
        let micros = self.get(Unit::Millisecond).unwrap_or(0) * 1000
            + self.get(Unit::Microsecond).unwrap_or(0);
        if self.has_12_hours {
            if !(1..=12).contains(&hour) {
                return Err(bad_format(format!(
                    "hour \"{hour}\" is invalid for the 12-hour clock; write HH24, without AM or PM"
                )));
            }
            hour = hour % 12 + 12 * i64::from(self.is_after_noon == Some(true));
        }
        if hour > 23 || minute > 59 || second > 59 || micros > 999_999 {
            return Err(out_of_range());
        }
        Ok(hour * HOUR + minute * MINUTE + second * SECOND + micros * 1000)
    }

    fn offset(&self) -> Result<Option<Nanos>> {
        if self.offset_hours.is_none() && self.offset_minutes.is_none() {
            return Ok(None);
        }
        let (hours, is_west) = self.offset_hours.unwrap_or_default();
        let minutes = self.offset_minutes.unwrap_or(0);
        if hours > 15 || minutes > 59 {
            let message = "time zone displacement out of range";
            return Err(Error::new(State::BadOffset, message));
        }
        let size = hours * HOUR + minutes * MINUTE;
        Ok(Some(if is_west { -size } else { size }))
    }

    fn year(&self) -> Result<i32> {
        let year = self.get(Unit::Year).or(self.get(Unit::IsoYear));
        let year = match (year, self.get(Unit::Century)) {
            (Some(year), Some(century)) if self.is_year_short => {
                (century - 1) * 100 + (year - 1) % 100 + 1
            }
            (Some(year), _) => year,
            (None, Some(century)) => (century - 1) * 100 + 1,
            (None, None) => {
                return Err(unsupported(
                    "a time without a year is in 1 BC, which Weir does not have; \
                     add a year to the text and the pattern, or cast the text to time",
                ));
            }
        };
        i32::try_from(year).map_err(|_| out_of_range())
    }

    fn date(&self) -> Result<NaiveDate> {
        let month = self.get(Unit::Month);
        let day = self.get(Unit::Day);
        let mut counts = DAY_COUNTS
            .into_iter()
            .filter_map(|unit| Some((unit, self.get(unit)?)));
        let Some((unit, count)) = counts.next() else {
            return calendar_date(self.year()?, month, day);
        };
        let has_month = month.is_some() && unit != Unit::WeekOfMonth;
        if counts.next().is_some() || day.is_some() || has_month {
            return Err(unsupported(
                "the pattern gives the day in two ways; keep one of them",
            ));
        }
        let date = match unit {
            Unit::Julian => i32::try_from(count - JULIAN_1970)
                .ok()
                .and_then(NaiveDate::from_epoch_days),
            Unit::WeekOfMonth => return calendar_date(self.year()?, month, Some(count * 7 - 6)),
            Unit::WeekOfYear => ordinal_date(self.year()?, count * 7 - 6),
            Unit::DayOfYear => ordinal_date(self.year()?, count),
            Unit::IsoWeek => {
                let weekday = self.get(Unit::IsoWeekday).unwrap_or(1);
                iso_date(self.year()?, (count - 1) * 7 + weekday)
            }
            _ => iso_date(self.year()?, count),
        };
        date.ok_or_else(out_of_range)
    }
}

/// Each of these finds the day without `DD`.
const DAY_COUNTS: [Unit; 6] = [
    Unit::Julian,
    Unit::WeekOfMonth,
    Unit::WeekOfYear,
    Unit::DayOfYear,
    Unit::IsoWeek,
    Unit::IsoDayOfYear,
];

/// Gives nothing for a unit that goes with either calendar.
fn is_iso(unit: Unit) -> Option<bool> {
    match unit {
        Unit::IsoYear | Unit::IsoWeek | Unit::IsoDayOfYear | Unit::IsoWeekday => Some(true),
        Unit::Year | Unit::Month | Unit::Day | Unit::Weekday => Some(false),
        Unit::DayOfYear | Unit::WeekOfYear | Unit::WeekOfMonth => Some(false),
        _ => None,
    }
}

fn calendar_date(year: i32, month: Option<i64>, day: Option<i64>) -> Result<NaiveDate> {
    let [month, day] = [month, day].map(|number| u32::try_from(number.unwrap_or(1)).unwrap_or(0));
    NaiveDate::from_ymd_opt(year, month, day).ok_or_else(out_of_range)
}

fn ordinal_date(year: i32, day: i64) -> Option<NaiveDate> {
    NaiveDate::from_yo_opt(year, day.try_into().ok()?)
}

/// Week 53 of a year that has 52 is the first of the next.
fn iso_date(year: i32, day: i64) -> Option<NaiveDate> {
    let passed = u64::try_from(day - 1).ok().filter(|days| *days < 53 * 7)?;
    NaiveDate::from_isoywd_opt(year, 1, Weekday::Mon)?.checked_add_days(Days::new(passed))
}

fn near_2020(year: i64) -> i64 {
    year + match year {
        0..70 | 100..520 => 2000,
        70..100 => 1900,
        _ => 1000,
    }
}

/// The `5` of `1.5` is 500 milliseconds.
fn as_fraction(number: i64, length: usize, digits: usize) -> i64 {
    number * 10_i64.pow(digits.saturating_sub(length) as u32)
}

fn set_once<T: Copy + PartialEq>(field: &mut Option<T>, value: T) -> Result<()> {
    if field.replace(value).is_some_and(|known| known != value) {
        return Err(bad_format(
            "conflicting values for a field that the pattern has twice; minutes are MI, and months MM",
        ));
    }
    Ok(())
}

pub(super) fn bad_format(message: impl Into<String>) -> Error {
    Error::new(State::BadTimeFormat, message)
}

pub(super) fn out_of_range() -> Error {
    Error::new(State::TimeOutOfRange, "date/time field value out of range")
}
