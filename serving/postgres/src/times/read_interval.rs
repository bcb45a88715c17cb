//! Reads intervals: `1 day 2 hours ago`, `1-2`, `1 02:03:04` and `P1DT2H`.

use std::sync::LazyLock;

use regex::Regex;
use weir_model::time::{DAY, HOUR, MINUTE, Nanos, SECOND};

use super::clock::MICROSECOND;
use super::intervals::{interval_of, negated, out_of_range, truncated};
use super::read::pattern;
use super::units::Unit;
use crate::{Error, Interval, Result, State};

static PART: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?: (?<sign>[-+]) \s* )?
          (?: (?<clock> \d+:\d+ (?: :\d+ )? (?:\.\d+)? )
            | (?<years>\d+) - (?<months>\d+)
            | (?<number> \d+ (?:\.\d+)? | \.\d+ ) (?: \s* (?<unit>[a-z]+) )? )",
    )
});
static ISO_PART: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ (-?\d+ (?:\.\d+)?) ([A-Z])"));
static ISO_FIELDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^P (\d{4})-(\d\d)-(\d\d) (?: T (\d\d):(\d\d):(\d\d (?:\.\d+)?) )? $")
});

const SECONDS: [Unit; 3] = [Unit::Second, Unit::Millisecond, Unit::Microsecond];
/// After other units, PostgreSQL needs a space before the next number.
const JOINING: [&str; 6] = ["y", "mon", "d", "h", "m", "s"];
/// No unit may be given twice, so no interval has more.
const MAX_PARTS: usize = 12;

/// A count of some unit. Both halves have its sign.
#[derive(Clone, Copy)]
struct Amount {
    whole: i64,
    fraction: f64,
}

enum Part {
    Count(Amount, Option<Unit>),
    Months(i128),
    Clock(i128),
}

#[derive(Default)]
struct Sum {
    months: i128,
    days: i128,
    nanos: i128,
}

/// Reads the text of `interval '1:30' FIRST to LAST`. What is finer than `last` is cut off.
pub fn parse_interval_with(text: &str, first: Option<&str>, last: &str) -> Result<Interval> {
    let wrong = || {
        let shown: String = text.chars().take(100).collect();
        let message = format!(
            "invalid input syntax for type interval: {shown:?}; write it like '1 day 2 hours'"
        );
        Error::new(State::BadTimeFormat, message)
    };
    let last = Unit::named(last).ok_or_else(wrong)?;
    let lower = text.trim_ascii().to_ascii_lowercase();
    let given = lower.strip_prefix('@').unwrap_or(&lower);
    let before = given.strip_suffix(" ago");
    let sum = if text.starts_with('P') {
        iso(text)
    } else {
        let has_no_hours = first == Some("minute") && last == Unit::Second;
        let parts = parts(before.unwrap_or(given), has_no_hours);
        // A count without its unit cannot be followed by `ago`.
        let parts = parts.filter(|parts| {
            before.is_none() || !matches!(parts.last(), Some(Part::Count(_, None)))
        });
        parts.and_then(|parts| sum(&parts, last))
    };
    let sum = sum.ok_or_else(wrong)?;
    let mut interval = interval_of(sum.months, sum.days, sum.nanos)?;
    if before.is_some() {
        interval = negated(interval)?;
    }
    match last {
        Unit::Second => Ok(interval),
        Unit::Week => Err(wrong()),
        _ => truncated(interval, last).ok_or_else(out_of_range),
    }
}

fn parts(text: &str, has_no_hours: bool) -> Option<Vec<Part>> {
    let is_gap = |letter: char| letter.is_ascii_whitespace() || letter == ',';
    let mut rest = text.trim_start_matches(is_gap);
    let mut parts = Vec::new();
    while !rest.is_empty() {
        let found = PART.captures(rest)?;
        let field = |name: &str| found.name(name).map(|field| field.as_str());
        let sign: i8 = if field("sign") == Some("-") { -1 } else { 1 };
        parts.push(if let Some(clock) = field("clock") {
            Part::Clock(i128::from(sign) * clock_nanos(clock, has_no_hours)?)
        } else if let Some(number) = field("number") {
            if field("sign").is_some() && number.starts_with('.') {
                return None;
            }
            let unit = match field("unit") {
                Some(name) => Some(Unit::named(name)?),
                None => None,
            };
            Part::Count(amount(number, sign)?, unit)
        } else {
            let years: i64 = field("years")?.parse().ok()?;
            let months = field("months")?
                .parse::<i128>()
                .ok()
                .filter(|months| *months < 12)?;
            Part::Months(i128::from(sign) * (i128::from(years) * 12 + months))
        });
        let after = &rest[found[0].len()..];
        let may_join = field("unit").is_some_and(|unit| JOINING.contains(&unit))
            && after.starts_with(|letter: char| letter.is_ascii_digit());
        let is_apart = after.is_empty() || after.starts_with(is_gap);
        if !(is_apart || may_join) || parts.len() > MAX_PARTS {
            return None;
        }
        rest = after.trim_start_matches(is_gap);
    }
    (!parts.is_empty()).then_some(parts)
}

fn amount(number: &str, sign: i8) -> Option<Amount> {
    let (whole, fraction) = number.split_at(number.find('.').unwrap_or(number.len()));
    let whole: i64 = format!("0{whole}").parse().ok()?;
    let fraction: f64 = format!("0{fraction}").parse().ok()?;
    Some(Amount {
        whole: whole * i64::from(sign),
        fraction: fraction * f64::from(sign),
    })
}

/// Two fields are hours and minutes, unless they have a fraction.
fn clock_nanos(clock: &str, has_no_hours: bool) -> Option<i128> {
    let fields: Vec<&str> = clock.split(':').collect();
    let (hours, minutes, seconds) = match fields[..] {
        [hours, minutes, seconds] => (hours, minutes, seconds),
        [minutes, seconds] if has_no_hours || seconds.contains('.') => ("0", minutes, seconds),
        [hours, minutes] => (hours, minutes, "0"),
        _ => return None,
    };
    let hours: i64 = hours.parse().ok()?;
    let minutes: i64 = minutes.parse().ok()?;
    let seconds = amount(seconds, 1)?;
    if minutes > 59 || seconds.whole > 60 {
        return None;
    }
    let micros = (seconds.fraction * 1e6).round_ties_even() as i64;
    let of_hour = minutes * MINUTE + seconds.whole * SECOND + micros * MICROSECOND;
    Some(i128::from(hours) * i128::from(HOUR) + i128::from(of_hour))
}

/// Goes from the end, since a count without a unit is of `last` there, and of days before hours.
fn sum(parts: &[Part], last: Unit) -> Option<Sum> {
    let mut sum = Sum::default();
    let mut implied = Some(last);
    let mut used = Vec::new();
    let mut has_fraction = false;
    for part in parts.iter().rev() {
        let units = match *part {
            Part::Months(months) => {
                sum.months += months;
                vec![Unit::Month]
            }
            // PostgreSQL would drop the fraction.
            Part::Clock(_) if has_fraction => return None,
            Part::Clock(nanos) => {
                sum.nanos += nanos;
                [&[Unit::Hour, Unit::Minute][..], &SECONDS].concat()
            }
            Part::Count(amount, unit) => {
                let unit = unit.or(implied)?;
                sum.add(amount, unit)?;
                has_fraction |= amount.fraction != 0.0;
                if unit == Unit::Second && amount.fraction != 0.0 {
                    SECONDS.to_vec()
                } else {
                    vec![unit]
                }
            }
        };
        if units.iter().any(|unit| used.contains(unit)) {
            return None;
        }
        implied = units.contains(&Unit::Hour).then_some(Unit::Day);
        used.extend(units);
    }
    Some(sum)
}

fn iso(text: &str) -> Option<Sum> {
    let mut sum = Sum::default();
    let mut add = |number: &str, unit| {
        let count = number
            .parse::<f64>()
            .ok()
            .filter(|count| count.abs() < 1e15)?;
        sum.add(
            Amount {
                whole: count as i64,
                fraction: count.fract(),
            },
            unit,
        )
    };
    if let Some(fields) = ISO_FIELDS.captures(text) {
        let units = [
            Unit::Year,
            Unit::Month,
            Unit::Day,
            Unit::Hour,
            Unit::Minute,
            Unit::Second,
        ];
        for (field, unit) in fields.iter().skip(1).flatten().zip(units) {
            add(field.as_str(), unit)?;
        }
        return Some(sum);
    }
    let body = text.strip_prefix('P').filter(|body| !body.is_empty())?;
    let (date, time) = body.split_once('T').unwrap_or((body, ""));
    for (mut rest, is_time) in [(date, false), (time, true)] {
        while !rest.is_empty() {
            let (whole, [number, letter]) = ISO_PART.captures(rest)?.extract();
            let unit = match (letter, is_time) {
                ("Y", false) => Unit::Year,
                ("M", false) => Unit::Month,
                ("W", false) => Unit::Week,
                ("D", false) => Unit::Day,
                ("H", true) => Unit::Hour,
                ("M", true) => Unit::Minute,
                ("S", true) => Unit::Second,
                _ => return None,
            };
            add(number, unit)?;
            rest = &rest[whole.len()..];
        }
    }
    Some(sum)
}

impl Sum {
    /// A fraction passes down to smaller units, but that of a year goes no further than months.
    fn add(&mut self, amount: Amount, unit: Unit) -> Option<()> {
        let whole = i128::from(amount.whole);
        match unit {
            Unit::Quarter => return None,
            Unit::Month => {
                self.months += whole;
                self.add_days(amount.fraction * 30.0);
            }
            Unit::Week => {
                self.days += whole * 7;
                self.add_days(amount.fraction * 7.0);
            }
            Unit::Day => {
                self.days += whole;
                self.add_days(amount.fraction);
            }
            Unit::Year | Unit::Decade | Unit::Century | Unit::Millennium => {
                let months = unit.months()?;
                let more = amount.fraction * f64::from(months / 12) * 12.0;
                self.months += whole * i128::from(months) + more.round_ties_even() as i128;
            }
            _ => {
                let width = unit.nanos()?;
                self.nanos += whole * i128::from(width);
                self.add_fraction(amount.fraction, width);
            }
        }
        Some(())
    }

    fn add_days(&mut self, days: f64) {
        self.days += days as i128;
        self.add_fraction(days.fract(), DAY);
    }

    /// Half a microsecond goes towards zero.
    fn add_fraction(&mut self, fraction: f64, width: Nanos) {
        let micros = fraction * (width / MICROSECOND) as f64;
        let rounded = if micros.fract().abs() == 0.5 {
            micros.trunc()
        } else {
            micros.round()
        };
        self.nanos += rounded as i128 * i128::from(MICROSECOND);
    }
}
