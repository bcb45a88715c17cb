//! Writes and reads times by strftime's patterns, which PostgreSQL does not have.

use std::fmt::Write;

use chrono::format::{Fixed, Item, ParseError, Parsed, StrftimeItems, parse};
use chrono::{FixedOffset, NaiveDateTime};
use weir_model::time::{DAY, Nanos, SECOND, Zone, parse_zone};

use super::fields::{ReadTime, bad_format};
use crate::{Result, Value, times};

/// What may follow a `%` and its flags.
pub(super) const LETTERS: &str = "AaBbCcDdeFfGgHhIjklMmnPpqRrSsTtUuVvWwXxYyZz+";

pub(super) fn compile(source: &str) -> Result<Vec<Item<'static>>> {
    StrftimeItems::new(source).parse_to_owned().map_err(|_| {
        bad_format(format!(
            "{source:?} is not a valid strftime pattern; write %% for a percent sign in one, \
             or \"%\" in a pattern of PostgreSQL's"
        ))
    })
}

/// `zone` is that of a `timestamptz`. A `time` comes as an interval.
pub(super) fn write(value: &Value, zone: Option<Zone>, items: &[Item]) -> Result<String> {
    let items = items.iter();
    let shown = match (value, zone) {
        (Value::Timestamp(time), Some(zone)) => {
            let seconds = times::offset(*time, zone) / SECOND;
            let offset = FixedOffset::east_opt(seconds as i32).expect("an offset is under a day");
            let local = times::naive(*time).and_utc().with_timezone(&offset);
            local.format_with_items(items)
        }
        (Value::Timestamp(time), None) => times::naive(*time).format_with_items(items),
        (Value::Interval(span), _)
            if span.months == 0 && span.days == 0 && (0..DAY).contains(&span.nanoseconds) =>
        {
            let time = times::naive(span.nanoseconds).time();
            time.format_with_items(items)
        }
        _ => {
            return Err(bad_format(
                "a strftime pattern cannot show this interval; write one such as 'DD HH24:MI:SS'",
            ));
        }
    };
    // `to_string` would panic where this fails.
    let mut out = String::new();
    write!(out, "{shown}").map_err(|_| {
        bad_format("the strftime pattern asks for a date or a zone that the value does not have")
    })?;
    Ok(out)
}

pub(super) fn read(text: &str, items: &[Item]) -> Result<ReadTime> {
    let is_zone = |item: &Item| matches!(item, Item::Fixed(Fixed::TimezoneName));
    let (text, items, zone) = match (items, text.trim_end().rsplit_once(' ')) {
        ([items @ .., Item::Space(_) | Item::OwnedSpace(_), last], Some((text, name)))
            if is_zone(last) =>
        {
            let zone = parse_zone(name).map_err(|error| bad_format(error.to_string()))?;
            (text, items, Some(zone))
        }
        _ => (text, items, None),
    };
    // chrono would skip the name, and so read the time in another zone.
    if items.iter().any(is_zone) {
        return Err(bad_format(
            "%Z is read only at the end of the pattern and of the text, after a space",
        ));
    }
    let (wall, mut offset) = parsed(text, items)
        .map_err(|error| bad_format(format!("the text does not fit the pattern: {error}")))?;
    if let (Some(zone), None) = (zone, offset) {
        offset = Some(times::nanos(wall)? - times::instant(wall, zone)?);
    }
    Ok(ReadTime {
        wall,
        offset,
        step: 1,
    })
}

fn parsed(text: &str, items: &[Item]) -> Result<(NaiveDateTime, Option<Nanos>), ParseError> {
    let mut fields = Parsed::new();
    parse(&mut fields, text, items.iter())?;
    if fields.timestamp().is_none() {
        if fields.minute().is_none() {
            fields.set_minute(0)?;
            if fields.hour_mod_12().is_none() {
                fields.set_hour(0)?;
            }
        }
        if fields.offset().is_none() {
            return Ok((fields.to_naive_datetime_with_offset(0)?, None));
        }
    }
    Ok((fields.to_datetime()?.naive_utc(), Some(0)))
}
