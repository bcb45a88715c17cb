//! Reads dates, times and timestamps. A spelling is taken only where PostgreSQL's reading of it is plain.

use std::sync::LazyLock;

use chrono::{Month, NaiveDate, Weekday};
use regex::{Captures, Regex};
use weir_model::time::{DAY, HOUR, MINUTE, Nanos, SECOND, Zone};

use super::clock::{self, Clock, day_of, midnight, plus};
use super::{casts, make, parse_interval_with, zones};
use crate::{Context, Error, Result, State, Type, Value};

const DATE: &str = r"
    (?<numbers> \d{8}
      | \d{4}-\d\d?-\d\d? | \d{4}/\d\d?/\d\d? | \d{4}\.\d\d?\.\d\d?
      | (?: \d\d?-\d\d?- | \d\d?/\d\d?/ | \d\d?\.\d\d?\. ) (?:\d{4}|\d\d) )
  | (?<dashed> (?: \d\d?-[a-z]+- | [a-z]+-\d\d?- ) (?:\d{4}|\d\d) | \d{4}-[a-z]+-\d\d? )
  | (?<relative> today | yesterday | tomorrow )
  | (?: (?<weekday>[a-z]+) ,?\s+ )?
    (?<words> (?: \d\d?\s+[a-z]+ | [a-z]+\s+\d\d? ) ,?\s+ (?:\d{4}|\d\d) | \d{4}\s+[a-z]+\s+\d\d? )";

const CLOCK: &str = r"
    (?<clock> \d\d?:\d\d? (?: :\d\d? (?:\.\d+)? )? | \d{6} (?:\.\d+)? | \d{4} )
    (?: \s* (?<half>am|pm) \b )?";

const ZONE: &str = r"(?: (?<gap>\s*) (?<zone>[-+a-z][!-~]*) )?";

static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"^(?:{DATE}) (?: (?: (?<t>t) | ,?\s+ ) {CLOCK} )? {ZONE} $"
    ))
});
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"^(?: (?<numbers>\d{{4}}-\d\d?-\d\d?) \s+ | t )? {CLOCK} {ZONE} $"
    ))
});
/// `Tue Jan 2 03:04:05 2024`, with a zone on either side of the year.
static LATE_YEAR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?<day> (?:[a-z]+ \s+)? [a-z]+ \s+ \d\d? )
          (?<clock> \s+ \d\d?:\d\d (?: :\d\d (?:\.\d+)? )? (?: \s+ [a-z]+ )? )
          (?<year> \s+ \d{4} ) (?<zone> \s+ [a-z]+ )? $",
    )
});
static OFFSET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[-+] (?: (\d\d?) (?: :(\d\d?) (?: :(\d\d?) )? )? | (\d\d?)(\d\d) ) $")
});

/// Spaces in `source` mean nothing, and digits and letters are those of ASCII.
pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?x-u){source}")).expect("the pattern is valid")
}

/// Why text is not a time.
enum Mistake {
    Spelling,
    Field,
    Other(Error),
}

impl From<Error> for Mistake {
    fn from(error: Error) -> Mistake {
        Mistake::Other(error)
    }
}

/// What follows a time to say where it is.
enum Place {
    Offset(Nanos),
    Zone(Zone),
}

pub fn parse(text: &str, kind: &Type, context: &Context) -> Result<Value> {
    if *kind == Type::Interval {
        return parse_interval_with(text, None, "second").map(Value::Interval);
    }
    let given = text.trim_ascii().to_ascii_lowercase();
    let zone = kind.zone().unwrap_or(context.zone);
    let read = match (given.as_str(), kind) {
        ("now", _) => return casts::instant_as(make::now(context), kind, zone),
        ("allballs", Type::Time) => return Ok(Value::Time(0)),
        (_, Type::Time) => time(&given),
        ("epoch", _) => return casts::instant_as(0, kind, Zone::UTC),
        ("infinity" | "-infinity", _) => {
            let message =
                format!("Weir has no {kind} {given:?}; use NULL, or a time from 1678 to 2261");
            return Err(Error::new(State::Unsupported, message));
        }
        _ => dated(&given, kind, zone, context),
    };
    read.map_err(|mistake| {
        let shown: String = text.chars().take(100).collect();
        let example = match kind {
            Type::Date => "2026-03-28",
            Type::Time => "09:30:00",
            _ => "2026-03-28 09:30:00",
        };
        match mistake {
            Mistake::Spelling => Error::new(
                State::BadTimeFormat,
                format!(
                    "invalid input syntax for type {kind}: {shown:?}; write it like '{example}'"
                ),
            ),
            Mistake::Field => Error::new(
                State::TimeOutOfRange,
                format!("date/time field value out of range: {shown:?}; write it like '{example}'"),
            ),
            Mistake::Other(error) => error,
        }
    })
}

fn part<'a>(parts: &Captures<'a>, name: &str) -> Option<&'a str> {
    parts.name(name).map(|found| found.as_str())
}

fn time(given: &str) -> Result<Value, Mistake> {
    let parts = TIME.captures(given).ok_or(Mistake::Spelling)?;
    if runs_into_offset(&parts) {
        return Err(Mistake::Spelling);
    }
    place(&parts)?;
    if let Some(date) = part(&parts, "numbers") {
        date_of(date)?;
        if !parts["clock"].contains(':') {
            return Err(Mistake::Spelling);
        }
    } else if let Some(zone) = part(&parts, "zone")
        && !zone.starts_with(['+', '-'])
        && zones::abbreviated(zone).is_none()
    {
        return Err(Mistake::Spelling);
    }
    Ok(Value::Time(time_of_day(&parts)?))
}

fn dated(given: &str, kind: &Type, zone: Zone, context: &Context) -> Result<Value, Mistake> {
    let given = given.strip_suffix(" ad").unwrap_or(given).trim_ascii_end();
    let given = LATE_YEAR.replace(given, "${day}${year}${clock}${zone}");
    let parts = TIMESTAMP.captures(&given).ok_or(Mistake::Spelling)?;
    if !is_plain(&parts) || runs_into_offset(&parts) {
        return Err(Mistake::Spelling);
    }
    let spelled = ["numbers", "dashed", "words"]
        .iter()
        .find_map(|name| part(&parts, name));
    let days = match spelled {
        Some(date) => date_of(date)?,
        None => {
            let today = day_of(Clock::new(zone).wall(context.now)?);
            match part(&parts, "relative") {
                Some("yesterday") => today - 1,
                Some("tomorrow") => today + 1,
                _ => today,
            }
        }
    };
    let of_day = time_of_day(&parts)?;
    let place = place(&parts)?.unwrap_or(Place::Zone(zone));
    if *kind == Type::Date {
        return Ok(Value::Date(days));
    }
    let wall = plus(midnight(days)?, of_day)?;
    Ok(Value::Timestamp(match place {
        _ if *kind == Type::Timestamp => wall,
        Place::Offset(east) => plus(wall, -east)?,
        Place::Zone(zone) => Clock::new(zone).instant(wall)?,
    }))
}

/// False where PostgreSQL could take the parts to run into each other.
fn is_plain(parts: &Captures) -> bool {
    let has_numbers = parts.name("numbers").is_some();
    let is_weekday = |word: &str| word.parse::<Weekday>().is_ok();
    let is_joined = match (part(parts, "clock"), part(parts, "zone")) {
        (Some(clock), _) => parts.name("t").is_some() || !clock.contains(':'),
        (None, Some(zone)) if part(parts, "gap") == Some("") => {
            return has_numbers && (zone == "z" || zone.starts_with('+'));
        }
        _ => false,
    };
    part(parts, "weekday").is_none_or(is_weekday) && (has_numbers || !is_joined)
}

/// PostgreSQL refuses `030405-05:30`.
fn runs_into_offset(parts: &Captures) -> bool {
    let is_compact = part(parts, "clock").is_some_and(|clock| !clock.contains(':'));
    is_compact
        && part(parts, "zone").is_some_and(|zone| zone.starts_with('-') && zone.contains(':'))
}

/// The month comes before the day, unless it is a word or the year is first.
fn date_of(text: &str) -> Result<i32, Mistake> {
    let fields = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    let fields: Vec<&str> = fields.filter(|field| !field.is_empty()).collect();
    let is_word = |field: &str| field.starts_with(char::is_alphabetic);
    let (year, month, day) = match fields[..] {
        [year, month, day] if year.len() == 4 && !is_word(year) => (year, month, day),
        [day, month, year] if is_word(month) => (year, month, day),
        [month, day, year] => (year, month, day),
        _ => (&text[..4], &text[4..6], &text[6..]),
    };
    let month = match month {
        "sept" => 9,
        word if is_word(word) => word
            .parse::<Month>()
            .map_err(|_| Mistake::Spelling)?
            .number_from_month(),
        digits => number(digits) as u32,
    };
    let year = match (year.len(), number(year)) {
        (2, year @ ..70) => 2000 + year,
        (2, year) => 1900 + year,
        (_, 0) => return Err(Mistake::Field),
        (_, year) => year,
    };
    let date = NaiveDate::from_ymd_opt(year as i32, month, number(day) as u32);
    date.map(clock::days).ok_or(Mistake::Field)
}

fn time_of_day(parts: &Captures) -> Result<Nanos, Mistake> {
    let Some(clock) = part(parts, "clock") else {
        return Ok(0);
    };
    let (clock, fraction) = clock.split_once('.').unwrap_or((clock, ""));
    let (hour, rest) = clock.split_once(':').unwrap_or_else(|| clock.split_at(2));
    let (minute, second) = rest
        .split_once(':')
        .unwrap_or_else(|| rest.split_at(rest.len().min(2)));
    let hour = match (number(hour), part(parts, "half")) {
        (hour, None) => hour,
        (13.., _) => return Err(Mistake::Field),
        (hour, Some("am")) => hour % 12,
        (hour, _) => hour % 12 + 12,
    };
    let fraction = &fraction[..fraction.len().min(9)];
    let fraction = number(fraction) * 10_i64.pow(9 - fraction.len() as u32);
    let time = hour * HOUR + number(minute) * MINUTE + number(second) * SECOND + fraction;
    if number(minute) > 59 || number(second) > 60 || time > DAY {
        return Err(Mistake::Field);
    }
    Ok(time)
}

fn place(parts: &Captures) -> Result<Option<Place>, Mistake> {
    let Some(name) = part(parts, "zone") else {
        return Ok(None);
    };
    if name.starts_with(['+', '-']) {
        return Ok(Some(Place::Offset(
            offset_east(name).ok_or(Mistake::Spelling)?,
        )));
    }
    if name == "bc" {
        return Err(Error::new(State::Unsupported, "Weir has no dates BC").into());
    }
    Ok(Some(Place::Zone(zones::of_argument(name)?)))
}

/// An offset as ISO 8601 has it, where east is plus.
pub(super) fn offset_east(text: &str) -> Option<Nanos> {
    let parts = OFFSET.captures(text)?;
    let mut fields = parts
        .iter()
        .skip(1)
        .flatten()
        .map(|field| number(field.as_str()));
    let mut total = 0;
    for (unit, most) in [(HOUR, 15), (MINUTE, 59), (SECOND, 59)] {
        let count = fields.next().unwrap_or(0);
        if count > most {
            return None;
        }
        total += count * unit;
    }
    Some(if text.starts_with('-') { -total } else { total })
}

/// Of nine digits at most. None at all are zero.
fn number(digits: &str) -> i64 {
    digits.parse().unwrap_or(0)
}
