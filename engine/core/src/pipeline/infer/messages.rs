//! The rules for a file of JSON: a preset if the messages are of a known kind, and where their time is.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use crate::pipeline::rules::{FieldRule, Format, Rules, TagRule, TimeRule};
use crate::pipeline::senml;
use crate::pipeline::stamp::{SET_ZONE, Spelled, TimeFormat, ZoneMark, clock};
use crate::pipeline::table::{DateEvidence, names_a_time};
use crate::time::Nanos;

type Object = Map<String, Value>;

/// The first few messages. The sample may end inside one.
fn sample(start: &[u8]) -> Vec<Object> {
    let (mut rest, mut messages) = (start.trim_ascii_start(), Vec::new());
    while let Some(at) = rest.iter().position(|byte| *byte == b'{').filter(|_| messages.len() < 3000) {
        let mut stream = serde_json::Deserializer::from_slice(&rest[at..]).into_iter::<Object>();
        rest = match stream.next() {
            Some(Ok(message)) => {
                messages.push(message);
                &rest[at + stream.byte_offset()..]
            }
            Some(Err(fault)) if !fault.is_eof() => {
                rest[at..].splitn(2, |byte| *byte == b'\n').nth(1).unwrap_or_default()
            }
            _ => break,
        };
    }
    messages
}

fn preset(messages: &[Object], is_array: bool) -> Option<Format> {
    let has =
        |keys: &[&str]| messages.iter().any(|message| keys.iter().all(|key| message.contains_key(*key)));
    let kinds = [
        (Format::Chirpstack, has(&["deviceInfo"]) || has(&["devEUI"])),
        (Format::Tts, has(&["end_device_ids"])),
        (
            Format::Udmi,
            has(&["version", "timestamp", "points"]) || has(&["version", "timestamp", "pointset"]),
        ),
        (
            Format::Telegraf,
            has(&["name", "fields", "timestamp"])
                || messages
                    .iter()
                    .any(|message| message.get("metrics").is_some_and(|all| all[0].get("fields").is_some())),
        ),
        (
            Format::Senml,
            is_array
                && (has(&["bn"])
                    || messages.iter().all(|record| {
                        record.get("n").is_some_and(Value::is_string)
                            && record
                                .keys()
                                .all(|key| key.len() == 1 || key.starts_with(['b', 'v']) && key.len() <= 4)
                    })),
        ),
    ];
    kinds.into_iter().find(|kind| kind.1).map(|kind| kind.0)
}

/// The format that reads a value as a time, if one does, and whether it needs a zone.
fn time_format(value: &Value) -> Option<(TimeFormat, bool)> {
    match value.as_str().and_then(Spelled::parse) {
        Some(spelled) => Some((TimeFormat::Spelled(None), spelled.zone == ZoneMark::None)),
        None => TimeFormat::for_count(value.as_f64().or_else(|| value.as_str()?.parse().ok())?)
            .map(|unit| (TimeFormat::Count(unit), false)),
    }
}

/// The path of a message's time, one level down at most. A count is preferred, as it needs no zone.
fn time_path(message: &Object) -> Option<String> {
    let own = |message: &Object| {
        let timed = message.iter().filter(|(key, value)| {
            (names_a_time(key) || key.ends_with("_at")) && time_format(value).is_some()
        });
        timed.min_by_key(|(key, value)| (!value.is_number(), key.len())).map(|(key, _)| key.clone())
    };
    own(message).or_else(|| {
        message.iter().find_map(|(key, inner)| Some(format!("{key}.{}", own(inner.as_object()?)?)))
    })
}

fn at<'m>(message: &'m Object, path: &str) -> Option<&'m Value> {
    message
        .get(path)
        .or_else(|| path.split_once('.').and_then(|(key, rest)| at(message.get(key)?.as_object()?, rest)))
}

/// The key of the list whose items are the records, where the message is not one itself.
fn list_key(first: &Object) -> Option<&String> {
    let holds_records = |list: &Vec<Value>| {
        list.first().and_then(Value::as_object).and_then(time_path).is_some()
            && (list.len() > 1 || time_path(first).is_none())
    };
    first.iter().find(|(_, list)| list.as_array().is_some_and(holds_records)).map(|(key, _)| key)
}

/// Gives the units that the messages name for their fields.
pub(super) fn complete(
    rules: &mut Rules,
    start: &[u8],
    arrival: Nanos,
) -> Result<BTreeMap<String, String>, String> {
    let messages = sample(start);
    let first = messages.first().ok_or(
        "its first message is not JSON, or is over 1 MiB long; mend it, or write a source with each",
    )?;
    rules.format = preset(&messages, start.trim_ascii_start().starts_with(b"[")).unwrap_or(Format::Json);
    let list = list_key(first).filter(|_| matches!(rules.format, Format::Json | Format::Telegraf));
    let listed = messages
        .iter()
        .filter_map(|message| message.get(list?)?.as_array())
        .flatten()
        .filter_map(Value::as_object);
    let items: Vec<&Object> = if list.is_some() { listed.collect() } else { messages.iter().collect() };
    complete_time(rules, &items, arrival)?;
    let from = |path: &str| TagRule { from: Some(path.to_owned()), value: None };
    match rules.format {
        Format::Json => {
            rules.each = list.cloned();
            let values =
                ["values", "fields"].into_iter().find(|key| items[0].get(*key).is_some_and(Value::is_object));
            if let Some(key) = values.filter(|_| rules.fields.is_empty()) {
                rules
                    .fields
                    .insert("*".to_owned(), FieldRule { from: Some(key.to_owned()), ..FieldRule::default() });
            }
            refuse_mixed_series(rules, &items)?;
        }
        // They all go into one dataset, where their fields could otherwise collide.
        Format::Telegraf if items.iter().any(|metric| metric.get("name") != items[0].get("name")) => {
            rules.tags.extend([("*".to_owned(), from("tags")), ("measurement".to_owned(), from("name"))]);
        }
        Format::Senml => return Ok(senml_units(&items)),
        _ => {}
    }
    Ok(BTreeMap::new())
}

fn complete_time(rules: &mut Rules, items: &[&Object], arrival: Nanos) -> Result<(), String> {
    let (mut time, first) = (rules.time.take().unwrap_or_default(), items[0]);
    // ChirpStack v3 may have no time of its own, and a logger in between may have added one.
    let preset_knows = match rules.format {
        Format::Json | Format::Telegraf => false,
        Format::Chirpstack => first.contains_key("time") || first.contains_key("publishedAt"),
        _ => true,
    };
    if time.from.is_empty() && !preset_knows {
        time.from.extend(time_path(first));
        let is_date = |path: &String| {
            at(first, path)
                .and_then(|date| Spelled::parse(date.as_str()?))
                .is_some_and(|date| date.clock.is_none())
        };
        let of_day = first
            .iter()
            .find(|(_, value)| value.as_str().and_then(clock).is_some())
            .filter(|_| time.from.iter().any(is_date));
        time.from.extend(of_day.map(|(key, _)| key.clone()));
    }
    if time.from.is_empty() && rules.format == Format::Json {
        return Err("no key of its messages holds a time that Weir recognises; name one with --time, and its form with --time-format".to_owned());
    }
    match time.from.first().and_then(|path| time_format(at(first, path)?)) {
        Some((_, true)) if time.timezone.is_none() => {
            return Err(format!("its times have no offset; {SET_ZONE}"));
        }
        Some((TimeFormat::Spelled(_), needs_zone)) if time.format.is_none() => {
            let mut evidence = DateEvidence::new(arrival);
            items.iter().zip(1..).for_each(|(item, line)| {
                evidence.weigh(at(item, &time.from[0]).and_then(Value::as_str).unwrap_or(""), line)
            });
            (time.format, time.timezone) =
                (TimeFormat::Spelled(evidence.order()?).name(), time.timezone.filter(|_| needs_zone));
        }
        Some((count, _)) if time.format.is_none() => (time.format, time.timezone) = (count.name(), None),
        None if time.format.is_none() && time.from.is_empty() => time.timezone = None,
        _ => {}
    }
    rules.time = Some(time).filter(|time| *time != TimeRule::default());
    Ok(())
}

/// Messages of several meters without their tag would silently overwrite each other.
fn refuse_mixed_series(rules: &Rules, items: &[&Object]) -> Result<(), String> {
    let naming: Vec<&String> = rules
        .time
        .iter()
        .flat_map(|time| &time.from)
        .chain(rules.tags.values().flat_map(|tag| &tag.from))
        .collect();
    let distinct = |extra: Option<&String>| {
        let identity = |item: &&Object| {
            naming
                .iter()
                .copied()
                .chain(extra)
                .map(|path| at(item, path).map(Value::to_string))
                .collect::<Vec<_>>()
        };
        items.iter().map(identity).collect::<BTreeSet<_>>().len()
    };
    // A tag or time that the items do not hold is the whole message's, and is not seen here.
    let seen = naming.iter().all(|path| at(items[0], path).is_some());
    let (now, mut texts) = (distinct(None), items[0].iter().filter(|(_, value)| value.is_string()).take(32));
    texts
        .find(|(key, _)| seen && distinct(Some(key)) * 4 > now * 5)
        .map_or(Ok(()), |(key, _)| Err(super::mixed_series(key)))
}

fn senml_units(records: &[&Object]) -> BTreeMap<String, String> {
    let (mut units, mut base) = (BTreeMap::new(), None);
    for record in records {
        let text = |key| record.get(key).and_then(Value::as_str);
        base = text("bu").or(base);
        if let Some(unit) = text("u").or(base).filter(|_| record.contains_key("v")) {
            units.entry(text("n").unwrap_or(unit).to_owned()).or_insert_with(|| senml::unit(unit).to_owned());
        }
    }
    units
}
