//! The time of a message: a count in a unit, a date as people spell it, or a pattern.
//!
//! An offset in the text wins, then an abbreviation, and then the source's zone.

mod folds;
mod spelled;

use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, NaiveDateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::OffsetName;

use super::convert::narrowed;
use crate::suggest::{excerpt, remedy};
use crate::time::{DAY, Local, Nanos, Precision, SECOND, Zone, resolve_local, rfc3339};

pub(crate) use folds::Fold;
pub(crate) use spelled::{Order, Spelled, ZoneMark, clock, zone_mark};

const YEAR_1900: Nanos = -2_208_988_800 * SECOND;

/// Refuses a time that only a wrong unit or a broken clock would give.
#[inline]
pub(super) fn plausible(time: Nanos, received: Nanos) -> Result<Nanos, String> {
    if (YEAR_1900..=received + 366 * DAY).contains(&time) { Ok(time) } else { Err(implausible(time)) }
}

#[cold]
fn implausible(time: Nanos) -> String {
    let shown =
        if time == Nanos::MAX || time == Nanos::MIN { String::new() } else { format!(" {}", rfc3339(time)) };
    let fault = if time < YEAR_1900 { "before 1900" } else { "over a year after its arrival" };
    format!("the time{shown} is {fault}, so its unit is probably wrong; check the precision or time format")
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TimeFormat {
    Count(Precision),
    /// RFC 3339 and everyday spellings. A date of numbers alone needs its order.
    Spelled(Option<Order>),
    /// A spreadsheet's days since 1899-12-30, on a local clock.
    Serial,
    Pattern(String, Vec<Item<'static>>),
}

/// Where local times are read: in a zone, or at the fixed offset that a file's header names.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Locale {
    pub zone: Option<Zone>,
    pub offset: Option<i32>,
}

const NAMED: [(&str, TimeFormat); 6] = [
    ("rfc3339", TimeFormat::Spelled(None)),
    ("iso8601", TimeFormat::Spelled(None)),
    ("dmy", TimeFormat::Spelled(Some(Order::Dmy))),
    ("mdy", TimeFormat::Spelled(Some(Order::Mdy))),
    ("ymd", TimeFormat::Spelled(Some(Order::Ymd))),
    ("excel", TimeFormat::Serial),
];

impl TimeFormat {
    pub fn parse(name: &str) -> Result<TimeFormat, String> {
        const COUNTS: [&str; 4] = ["epoch_s", "epoch_ms", "epoch_us", "epoch_ns"];
        match NAMED.into_iter().find(|named| named.0 == name) {
            Some((_, format)) => Ok(format),
            None if COUNTS.contains(&name) => {
                Precision::parse(&name["epoch_".len()..]).map(TimeFormat::Count)
            }
            None if name.contains('%') => {
                match StrftimeItems::new(name.trim_end_matches("%Z").trim_end()).parse_to_owned() {
                    Ok(items) => Ok(TimeFormat::Pattern(name.to_owned(), items)),
                    Err(_) => {
                        Err(format!("{name:?} is not a strftime pattern; write one like \"%d/%m/%Y %H:%M\""))
                    }
                }
            }
            None => {
                let known = NAMED.map(|named| named.0).into_iter().chain(COUNTS);
                Err(format!(
                    "{name:?} is neither a time format nor a strftime pattern; {}",
                    remedy(name, known)
                ))
            }
        }
    }

    /// The name that [`TimeFormat::parse`] takes, or `None` for the default.
    pub fn name(&self) -> Option<String> {
        match self {
            TimeFormat::Count(unit) => Some(format!("epoch_{}", unit.name())),
            TimeFormat::Spelled(None) => None,
            TimeFormat::Pattern(pattern, _) => Some(pattern.clone()),
            other => NAMED.into_iter().find(|named| named.1 == *other).map(|named| named.0.to_owned()),
        }
    }

    /// The unit in which a count is a time between 1973 and 5138.
    pub fn for_count(count: f64) -> Option<Precision> {
        let unit = [1e11, 1e14, 1e17, 1e20].iter().position(|end| count < *end).filter(|_| count >= 1e8)?;
        Precision::parse(["s", "ms", "us", "ns"][unit]).ok()
    }

    /// Whether the times name no offset, so that a zone must be set.
    pub fn needs_zone(&self) -> bool {
        matches!(self, TimeFormat::Pattern(pattern, _)
            if !["%z", "%:z", "%#z", "%::z", "%s", "%+"].iter().any(|offset| pattern.contains(offset)) && !pattern.ends_with('Z'))
    }

    /// Never gives [`Local::Skipped`]: a time that does not exist is an error.
    pub fn read(&self, text: &str, locale: Locale) -> Result<Local, String> {
        let text = narrowed(text);
        let (text, shown) = (text.trim(), || excerpt(text.trim().as_bytes(), 64));
        let wrong =
            |expected: &str| format!("the time {:?} is not {expected}; check the time format", shown());
        let (local, mark) = match self {
            TimeFormat::Count(unit) => {
                return decimal_count(text, *unit).map(Local::Once).ok_or_else(|| wrong("a number"));
            }
            TimeFormat::Serial => {
                (serial(text).ok_or_else(|| wrong("a spreadsheet's day number"))?, ZoneMark::None)
            }
            TimeFormat::Pattern(pattern, items) => {
                by_pattern(text, pattern, items).ok_or_else(|| wrong(&format!("like {pattern:?}")))?
            }
            TimeFormat::Spelled(order) => {
                let spelled = Spelled::parse(text).ok_or_else(|| match text.parse::<f64>() {
                    Ok(_) => {
                        "the time is a number; set the time format to epoch_s, epoch_ms, epoch_us or epoch_ns"
                            .to_owned()
                    }
                    Err(_) => wrong("a date and time"),
                })?;
                let unordered = || {
                    format!(
                        "{:?} could be day first or month first; set the time format (--time-format) to dmy or mdy",
                        shown()
                    )
                };
                (
                    spelled
                        .local(spelled.order().or(*order).ok_or_else(unordered)?)
                        .ok_or_else(|| wrong("a date in that order"))?,
                    spelled.zone,
                )
            }
        };
        if !(1..=9999).contains(&local.year()) {
            return Err(wrong("in a year of four digits"));
        }
        let offset = match mark {
            ZoneMark::Offset(offset) => Some(offset),
            ZoneMark::Abbreviation(name) => Some(abbreviated(name, local, locale.zone)?),
            ZoneMark::None => locale.offset,
        };
        if let Some(offset) = offset {
            let utc = local.and_utc();
            let seconds = i128::from(utc.timestamp() - i64::from(offset));
            return Ok(Local::Once(clamp(
                seconds * i128::from(SECOND) + i128::from(utc.timestamp_subsec_nanos()),
            )));
        }
        let zone = locale.zone.ok_or_else(|| format!("the time {:?} has no offset; {SET_ZONE}", shown()))?;
        match resolve_local(local, zone) {
            Local::Skipped(_) => Err(format!(
                "the time {:?} does not exist in {zone}, where the clocks went forward; check the zone",
                shown()
            )),
            found => Ok(found),
        }
    }
}

pub(crate) const SET_ZONE: &str = "name its zone with --timezone, or time.timezone in the source";

/// The offset that an abbreviation has in `zone`, or else the one that it has nearly everywhere.
fn abbreviated(name: &str, local: NaiveDateTime, zone: Option<Zone>) -> Result<i32, String> {
    /// Names by minutes east of UTC. CST, IST and AST each have several meanings, and are not here.
    const USUAL: [(&str, i32); 16] = [
        ("HST", -600),
        ("AKST", -540),
        ("PST AKDT", -480),
        ("PDT MST", -420),
        ("MDT", -360),
        ("EST CDT", -300),
        ("EDT", -240),
        ("WET", 0),
        ("CET BST WEST MEZ", 60),
        ("CEST EET MESZ", 120),
        ("EEST MSK", 180),
        ("JST", 540),
        ("AEST", 600),
        ("AEDT", 660),
        ("NZST", 720),
        ("NZDT", 780),
    ];
    let own = zone.into_iter().flat_map(|zone| {
        [0, -183, 183, -91, 91].map(|days| zone.offset_from_utc_datetime(&(local + TimeDelta::days(days))))
    });
    let own = own
        .into_iter()
        .find(|offset| offset.abbreviation().is_some_and(|own| own.eq_ignore_ascii_case(name)));
    let usual = || {
        USUAL
            .iter()
            .find(|(names, _)| names.split(' ').any(|usual| usual.eq_ignore_ascii_case(name)))
            .map(|(_, minutes)| minutes * 60)
    };
    own.map(|offset| offset.fix().local_minus_utc()).or_else(usual).ok_or_else(|| match zone {
        Some(zone) => format!("{name:?} is not a time that {zone} keeps; {SET_ZONE}"),
        None => format!("{name:?} could be several zones; {SET_ZONE}"),
    })
}

pub(super) fn clamp(nanos: i128) -> Nanos {
    nanos.clamp(Nanos::MIN.into(), Nanos::MAX.into()) as Nanos
}

/// Reads the digits themselves, since `1700000000.123` as a float is 200 ns off.
pub(super) fn decimal_count(text: &str, unit: Precision) -> Option<Nanos> {
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let digits = fraction
        .get(..fraction.len().min(12))
        .filter(|_| fraction.bytes().all(|byte| byte.is_ascii_digit()))?;
    let scaled: i128 =
        if digits.is_empty() { whole.parse() } else { format!("{whole}{digits}").parse() }.ok()?;
    Some(clamp(scaled.checked_mul(unit.nanos().into())? / 10_i128.pow(digits.len() as u32)))
}

/// To the second, since spreadsheets write only a few decimal places of a day.
fn serial(text: &str) -> Option<NaiveDateTime> {
    let days: f64 = text.replace(',', ".").parse().ok().filter(|days| (61.0..1e6).contains(days))?;
    Some(DateTime::from_timestamp(((days - 25_569.0) * 86_400.0).round() as i64, 0)?.naive_utc())
}

/// An offset or abbreviation may follow any pattern.
fn by_pattern<'t>(text: &'t str, pattern: &str, items: &[Item]) -> Option<(NaiveDateTime, ZoneMark<'t>)> {
    let mut parsed = Parsed::new();
    let rest = chrono::format::parse_and_remainder(&mut parsed, text, items.iter()).ok()?;
    let is_utc = parsed.timestamp().is_some() || (pattern.ends_with('Z') && !pattern.ends_with("%Z"));
    let mark = parsed
        .offset()
        .or(is_utc.then_some(0))
        .map(ZoneMark::Offset)
        .filter(|_| rest.is_empty())
        .or_else(|| zone_mark(rest))?;
    if parsed.timestamp().is_none() {
        if parsed.hour_mod_12().is_none() {
            parsed.set_hour(0).ok()?;
        }
        if parsed.minute().is_none() {
            parsed.set_minute(0).ok()?;
        }
    }
    Some((parsed.to_naive_datetime_with_offset(0).ok()?, mark))
}
