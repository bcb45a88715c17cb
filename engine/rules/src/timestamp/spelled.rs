//! Dates and times as exports spell them: `2026-03-28T09:30Z`, `22-Sep-26 9:00:00 AM EDT`,
//! `5/7/2022 12:05`, `Nov 13 2019 12:00AM`. Which number is the day is left to the caller.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

use weir_model::time::{HOUR, MINUTE, Nanos, SECOND};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Dmy,
    Mdy,
    Ymd,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ZoneMark<'a> {
    None,
    /// Seconds east of UTC.
    Offset(i32),
    Abbreviation(&'a str),
}

#[derive(Clone, Copy, Debug)]
pub struct Spelled<'a> {
    /// The three parts of the date, each with its number of digits. A month's name has 0.
    parts: [(u32, usize); 3],
    pub separator: u8,
    pub clock: Option<Nanos>,
    pub zone: ZoneMark<'a>,
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

fn take<'a>(rest: &mut &'a str, wanted: impl Fn(&u8) -> bool) -> &'a str {
    let (taken, tail) = rest.split_at(rest.bytes().take_while(wanted).count());
    *rest = tail;
    taken
}

fn skip(rest: &mut &str, any: &[char]) -> bool {
    let Some(tail) = rest.strip_prefix(any) else {
        return false;
    };
    *rest = tail;
    true
}

/// The position, from 1, of the name that the next word begins.
fn take_name(rest: &mut &str, names: &[&str]) -> Option<u32> {
    let mut after = *rest;
    let word = take(&mut after, u8::is_ascii_alphabetic);
    let found = names.iter().position(|name| {
        word.len() >= 3
            && name
                .get(..word.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(word))
    })?;
    *rest = after;
    Some(found as u32 + 1)
}

fn two_digits(digits: &str, at: usize) -> Option<u32> {
    digits.get(at..at + 2)?.parse().ok()
}

/// `9:30`, `09:30:15.25`, `12:00AM` or `24:00`, as the time since midnight.
fn take_clock(rest: &mut &str) -> Option<Nanos> {
    let digits = take(rest, u8::is_ascii_digit);
    if digits.len() > 2 {
        return None;
    }
    let mut hour: Nanos = digits.parse().ok()?;
    let mut minute_and_second = [None; 2];
    for part in &mut minute_and_second {
        if skip(rest, &[':']) {
            let number: Nanos = take(rest, u8::is_ascii_digit).parse().ok()?;
            if number >= 60 {
                return None;
            }
            *part = Some(number);
        }
    }
    let [minute, second] = minute_and_second;
    let mut fraction = 0;
    if second.is_some() && skip(rest, &['.', ',']) {
        let digits = take(rest, u8::is_ascii_digit);
        fraction = digits
            .bytes()
            .chain([b'0'; 9])
            .take(9)
            .fold(0, |sum, digit| sum * 10 + Nanos::from(digit - b'0'));
    }
    let mut after = rest.trim_start();
    let half = take(&mut after, |byte| {
        byte.is_ascii_alphabetic() || *byte == b'.'
    });
    match ["am", "a.m.", "pm", "p.m."]
        .iter()
        .position(|word| word.eq_ignore_ascii_case(half))
    {
        Some(found) if hour <= 12 => {
            hour = hour % 12 + found as Nanos / 2 * 12;
            *rest = after;
        }
        None if minute.is_some() => {}
        _ => return None,
    }
    let clock =
        hour * HOUR + minute.unwrap_or(0) * MINUTE + second.unwrap_or(0) * SECOND + fraction;
    (clock <= 24 * HOUR).then_some(clock)
}

/// A time of day on its own.
pub fn clock(text: &str) -> Option<Nanos> {
    let mut rest = text.trim();
    let clock = take_clock(&mut rest)?;
    zone_mark(rest)?;
    Some(clock)
}

pub fn zone_mark(text: &str) -> Option<ZoneMark<'_>> {
    let mut rest = text.trim();
    let word = take(&mut rest, u8::is_ascii_alphabetic);
    let is_utc = ["Z", "UTC", "GMT"]
        .iter()
        .any(|name| name.eq_ignore_ascii_case(word));
    rest = rest.trim_start();
    match rest.as_bytes().first() {
        None if word.is_empty() => Some(ZoneMark::None),
        None if is_utc => Some(ZoneMark::Offset(0)),
        None => (3..=5)
            .contains(&word.len())
            .then_some(ZoneMark::Abbreviation(word)),
        Some(sign @ (b'+' | b'-')) if is_utc || word.is_empty() => {
            let digits = &rest[1..];
            let (hours, minutes) = match digits.split_once(':') {
                Some(parts) => parts,
                None if digits.len() == 4 => digits.split_at_checked(2)?,
                None => (digits, "0"),
            };
            let hours = hours.parse::<u8>().ok().filter(|hours| *hours < 15)?;
            let minutes = minutes.parse::<u8>().ok().filter(|minutes| *minutes < 60)?;
            let seconds = i32::from(hours) * 3600 + i32::from(minutes) * 60;
            Some(ZoneMark::Offset(if *sign == b'-' {
                -seconds
            } else {
                seconds
            }))
        }
        Some(_) => None,
    }
}

impl<'a> Spelled<'a> {
    pub fn parse(text: &'a str) -> Option<Spelled<'a>> {
        let mut rest = text.trim();
        if take_name(&mut rest, &WEEKDAYS).is_some() {
            rest = rest.trim_start_matches([',', '.', ' ']);
        }
        let mut parts = [(0, 0); 3];
        let mut separator = 0;
        let mut clock = None;
        let leading_digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let is_compact = matches!(leading_digits, 8 | 12 | 14)
            && (rest.starts_with("19") || rest.starts_with("20"));
        if is_compact {
            parts = [
                (rest[..4].parse().ok()?, 4),
                (two_digits(rest, 4)?, 2),
                (two_digits(rest, 6)?, 2),
            ];
            rest = rest[8..].trim_start_matches(['T', ' ', '_']);
            if matches!(rest.bytes().take_while(u8::is_ascii_digit).count(), 4 | 6) {
                let digits = take(&mut rest, u8::is_ascii_digit);
                let [hour, minute, second] =
                    [0, 2, 4].map(|at| Nanos::from(two_digits(digits, at).unwrap_or(0)));
                if hour > 24 || minute >= 60 || second >= 60 {
                    return None;
                }
                clock = Some(hour * HOUR + minute * MINUTE + second * SECOND);
            }
        } else {
            for (index, part) in parts.iter_mut().enumerate() {
                if index > 0 {
                    separator = take(&mut rest, |byte| b"-/., ".contains(byte))
                        .bytes()
                        .next()
                        .unwrap_or(separator);
                }
                *part = match take(&mut rest, u8::is_ascii_digit) {
                    "" if index < 2 => (take_name(&mut rest, &MONTHS)?, 0),
                    digits if matches!(digits.len(), 1 | 2 | 4) => {
                        (digits.parse().ok()?, digits.len())
                    }
                    _ => return None,
                };
            }
            rest = rest.trim_start_matches([',', ' ', '_']);
            if rest.as_bytes().get(1).is_some_and(u8::is_ascii_digit) {
                skip(&mut rest, &['T', 't']);
            }
        }
        if clock.is_none() && rest.starts_with(|letter: char| letter.is_ascii_digit()) {
            clock = Some(take_clock(&mut rest)?);
        }
        let spelled = Spelled {
            parts,
            separator,
            clock,
            zone: zone_mark(rest)?,
        };
        [Order::Dmy, Order::Mdy, Order::Ymd]
            .iter()
            .any(|order| spelled.date(*order).is_some())
            .then_some(spelled)
    }

    /// The order, where the spelling itself shows it.
    pub fn order(&self) -> Option<Order> {
        match self.parts.map(|(_, digits)| digits) {
            [4, ..] => Some(Order::Ymd),
            [0, ..] => Some(Order::Mdy),
            [_, 0, _] => Some(Order::Dmy),
            _ => None,
        }
    }

    pub fn date(&self, order: Order) -> Option<NaiveDate> {
        let [a, b, c] = self.parts;
        let (year, month, day) = match self.order().unwrap_or(order) {
            Order::Dmy => (c, b, a),
            Order::Mdy => (c, a, b),
            Order::Ymd => (a, b, c),
        };
        let year = match year {
            (year, 4) => year,
            (year, 2) => year + if year < 69 { 2000 } else { 1900 },
            _ => return None,
        };
        // Only a month has a name.
        if day.1 == 0 {
            return None;
        }
        NaiveDate::from_ymd_opt(year as i32, month.0, day.0)
    }

    pub fn local(&self, order: Order) -> Option<NaiveDateTime> {
        Some(
            self.date(order)?.and_time(NaiveTime::MIN)
                + TimeDelta::nanoseconds(self.clock.unwrap_or(0)),
        )
    }
}
