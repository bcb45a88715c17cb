//! The time of a message: integers in a unit, RFC 3339, or a pattern in a zone.

use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{DateTime, NaiveDateTime};

use super::document::Node;
use crate::reading::Value;
use crate::suggest::{excerpt, remedy};
use crate::time::{DAY, HOUR, Local, Nanos, Precision, SECOND, Zone, resolve_local, rfc3339};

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
pub(super) enum TimeFormat {
    Count(Precision),
    /// RFC 3339, and the forms of ISO 8601 around it.
    Iso,
    Pattern(String, Vec<Item<'static>>),
}

impl TimeFormat {
    pub fn parse(name: &str) -> Result<TimeFormat, String> {
        const NAMES: [&str; 5] = ["rfc3339", "epoch_s", "epoch_ms", "epoch_us", "epoch_ns"];
        match name {
            "rfc3339" | "iso8601" => Ok(TimeFormat::Iso),
            _ if NAMES.contains(&name) => Precision::parse(&name["epoch_".len()..]).map(TimeFormat::Count),
            _ if name.contains('%') => match StrftimeItems::new(name).parse_to_owned() {
                Ok(items) => Ok(TimeFormat::Pattern(name.to_owned(), items)),
                Err(_) => {
                    Err(format!("{name:?} is not a strftime pattern; write one like \"%d/%m/%Y %H:%M\""))
                }
            },
            _ => Err(format!(
                "{name:?} is neither a time format nor a strftime pattern; {}",
                remedy(name, NAMES)
            )),
        }
    }

    /// Whether the times name no offset, so that a zone must be set.
    pub fn needs_zone(&self) -> bool {
        matches!(self, TimeFormat::Pattern(pattern, _)
            if !["%z", "%:z", "%#z", "%::z", "%s", "%+"].iter().any(|offset| pattern.contains(offset)) && !pattern.ends_with('Z'))
    }

    pub fn read(&self, node: &Node, zone: Option<Zone>, arrival: Nanos) -> Result<Nanos, String> {
        match (self, node) {
            (TimeFormat::Count(unit), Node::Whole(count)) => Ok(clamp(count * i128::from(unit.nanos()))),
            (TimeFormat::Iso, Node::Whole(_) | Node::Typed(Value::Float(_) | Value::Integer(_) | Value::Unsigned(_))) => {
                Err("the time is a number; set the source's time format to epoch_s, epoch_ms, epoch_us or epoch_ns".to_owned())
            }
            _ => {
                let text = node.text().ok_or("the time is an object or a list; point time.from at one value")?;
                self.read_text(text.trim(), zone, arrival)
            }
        }
    }

    pub fn read_text(&self, text: &str, zone: Option<Zone>, arrival: Nanos) -> Result<Nanos, String> {
        let shown = || excerpt(text.as_bytes(), 64);
        let wrong = |expected: &str| {
            format!("the time {:?} is not {expected}; check the source's time format", shown())
        };
        let (local, offset) = match self {
            TimeFormat::Count(unit) => return decimal_count(text, *unit).ok_or_else(|| wrong("a number")),
            TimeFormat::Iso => iso(text).ok_or_else(|| wrong("RFC 3339"))?,
            TimeFormat::Pattern(pattern, items) => {
                let (local, offset) =
                    by_pattern(text, items.iter()).ok_or_else(|| wrong(&format!("like {pattern:?}")))?;
                (local, offset.or((pattern.ends_with('Z') && !pattern.ends_with("%Z")).then_some(0)))
            }
        };
        if let Some(offset) = offset {
            let utc = local.and_utc();
            return Ok(clamp(
                i128::from(utc.timestamp() - i64::from(offset)) * i128::from(SECOND)
                    + i128::from(utc.timestamp_subsec_nanos()),
            ));
        }
        let zone = zone
            .ok_or_else(|| format!("the time {:?} has no offset; set the source's time.timezone", shown()))?;
        match resolve_local(local, zone) {
            Local::Once(time) => Ok(time),
            // A message that arrives about the second showing of a repeated time is from that one.
            Local::Twice(first, second) => {
                Ok(if (second - HOUR / 4..second + HOUR).contains(&arrival) { second } else { first })
            }
            Local::Skipped(_) => Err(format!(
                "the time {:?} does not exist in {zone}, where the clocks went forward; check the zone",
                shown()
            )),
        }
    }
}

fn clamp(nanos: i128) -> Nanos {
    nanos.clamp(Nanos::MIN.into(), Nanos::MAX.into()) as Nanos
}

/// Reads the digits themselves, since `1700000000.123` as a float is 200 ns off.
fn decimal_count(text: &str, unit: Precision) -> Option<Nanos> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = fraction
        .get(..fraction.len().min(12))
        .filter(|_| fraction.bytes().all(|byte| byte.is_ascii_digit()))?;
    let scaled: i128 = format!("{whole}{digits}").parse().ok()?;
    Some(clamp(scaled.checked_mul(unit.nanos().into())? / 10_i128.pow(digits.len() as u32)))
}

fn iso(text: &str) -> Option<(NaiveDateTime, Option<i32>)> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Some((time.naive_local(), Some(time.offset().local_minus_utc())));
    }
    let text = text.replacen('T', " ", 1);
    ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f %#z", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M %#z", "%Y-%m-%d"]
        .iter()
        .find_map(|pattern| by_pattern(&text, StrftimeItems::new(pattern)))
}

fn by_pattern<'a>(
    text: &str,
    items: impl Iterator<Item = impl std::borrow::Borrow<Item<'a>>>,
) -> Option<(NaiveDateTime, Option<i32>)> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, text, items).ok()?;
    if parsed.timestamp().is_some() {
        return Some((parsed.to_naive_datetime_with_offset(0).ok()?, Some(0)));
    }
    if parsed.hour_mod_12().is_none() {
        parsed.set_hour(0).ok()?;
    }
    if parsed.minute().is_none() {
        parsed.set_minute(0).ok()?;
    }
    Some((parsed.to_naive_datetime_with_offset(0).ok()?, parsed.offset()))
}
