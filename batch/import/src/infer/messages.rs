//! The rules for a file of JSON: a preset if the messages are of a known kind, and where their time is.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::error::InferError;
use weir_model::time::Nanos;
use weir_pipeline::read::senml;
use weir_pipeline::read::table::{DateEvidence, names_a_time};
use weir_rules::timestamp::{Spelled, TimeFormat, ZoneMark, clock};
use weir_rules::{FieldRule, Format, Rules, TagRule, TimeRule};

const SAMPLE_MESSAGES: usize = 3000;

type Object = Map<String, Value>;

/// The first few messages. The sample may end inside one.
fn sample(start: &[u8]) -> Vec<Object> {
    let mut rest = start.trim_ascii_start();
    let mut messages = Vec::new();
    while messages.len() < SAMPLE_MESSAGES
        && let Some(at) = rest.iter().position(|byte| *byte == b'{')
    {
        let mut stream = serde_json::Deserializer::from_slice(&rest[at..]).into_iter::<Object>();
        rest = match stream.next() {
            Some(Ok(message)) => {
                messages.push(message);
                &rest[at + stream.byte_offset()..]
            }
            Some(Err(fault)) if !fault.is_eof() => rest[at..]
                .splitn(2, |byte| *byte == b'\n')
                .nth(1)
                .unwrap_or_default(),
            _ => break,
        };
    }
    messages
}

fn preset(messages: &[Object], is_array: bool) -> Option<Format> {
    let has = |keys: &[&str]| {
        messages
            .iter()
            .any(|message| keys.iter().all(|key| message.contains_key(*key)))
    };
    let holds_metrics = |message: &Object| {
        let metrics = message.get("metrics");
        metrics.is_some_and(|all| all[0].get("fields").is_some())
    };
    if has(&["deviceInfo"]) || has(&["devEUI"]) {
        Some(Format::Chirpstack)
    } else if has(&["end_device_ids"]) {
        Some(Format::Tts)
    } else if has(&["version", "timestamp", "points"]) || has(&["version", "timestamp", "pointset"])
    {
        Some(Format::Udmi)
    } else if has(&["name", "fields", "timestamp"]) || messages.iter().any(holds_metrics) {
        Some(Format::Telegraf)
    } else if is_array && (has(&["bn"]) || messages.iter().all(is_senml_record)) {
        Some(Format::Senml)
    } else {
        None
    }
}

fn is_senml_record(record: &Object) -> bool {
    let is_label = |key: &String| key.len() == 1 || (key.starts_with(['b', 'v']) && key.len() <= 4);
    record.get("n").is_some_and(Value::is_string) && record.keys().all(is_label)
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
        timed
            .min_by_key(|(key, value)| (!value.is_number(), key.len()))
            .map(|(key, _)| key.clone())
    };
    own(message).or_else(|| {
        message
            .iter()
            .find_map(|(key, inner)| Some(format!("{key}.{}", own(inner.as_object()?)?)))
    })
}

fn at<'m>(message: &'m Object, path: &str) -> Option<&'m Value> {
    message.get(path).or_else(|| {
        path.split_once('.')
            .and_then(|(key, rest)| at(message.get(key)?.as_object()?, rest))
    })
}

/// The key of the list whose items are the records, where the message is not one itself.
fn list_key(first: &Object) -> Option<&String> {
    let holds_records = |list: &Vec<Value>| {
        list.first()
            .and_then(Value::as_object)
            .and_then(time_path)
            .is_some()
            && (list.len() > 1 || time_path(first).is_none())
    };
    first
        .iter()
        .find(|(_, list)| list.as_array().is_some_and(holds_records))
        .map(|(key, _)| key)
}

/// Gives the units that the messages name for their fields.
pub(super) fn complete(
    rules: &mut Rules,
    start: &[u8],
    arrival: Nanos,
) -> Result<BTreeMap<String, String>, InferError> {
    let messages = sample(start);
    let first = messages.first().ok_or(InferError::NoJsonMessage)?;
    rules.format =
        preset(&messages, start.trim_ascii_start().starts_with(b"[")).unwrap_or(Format::Json);
    let list = match rules.format {
        Format::Json | Format::Telegraf => list_key(first),
        _ => None,
    };
    let items: Vec<&Object> = match list {
        Some(key) => {
            let lists = messages
                .iter()
                .filter_map(|message| message.get(key)?.as_array());
            lists.flatten().filter_map(Value::as_object).collect()
        }
        None => messages.iter().collect(),
    };
    complete_time(rules, &items, arrival)?;
    let from = |path: &str| TagRule {
        from: Some(path.to_owned()),
        value: None,
    };
    match rules.format {
        Format::Json => {
            rules.each = list.cloned();
            let values = ["values", "fields"]
                .into_iter()
                .find(|key| items[0].get(*key).is_some_and(Value::is_object));
            if rules.fields.is_empty()
                && let Some(key) = values
            {
                rules.fields.insert(
                    "*".to_owned(),
                    FieldRule {
                        from: Some(key.to_owned()),
                        ..FieldRule::default()
                    },
                );
            }
            refuse_mixed_series(rules, &items)?;
        }
        // They all go into one dataset, where their fields could otherwise collide.
        Format::Telegraf
            if items
                .iter()
                .any(|metric| metric.get("name") != items[0].get("name")) =>
        {
            rules.tags.extend([
                ("*".to_owned(), from("tags")),
                ("measurement".to_owned(), from("name")),
            ]);
        }
        Format::Senml => return Ok(senml_units(&items)),
        _ => {}
    }
    Ok(BTreeMap::new())
}

fn complete_time(rules: &mut Rules, items: &[&Object], arrival: Nanos) -> Result<(), InferError> {
    let mut time = rules.time.take().unwrap_or_default();
    let first = items[0];
    // ChirpStack v3 may have no time of its own, and a logger in between may have added one.
    let preset_knows = match rules.format {
        Format::Json | Format::Telegraf => false,
        Format::Chirpstack => first.contains_key("time") || first.contains_key("publishedAt"),
        _ => true,
    };
    if time.from.is_empty() && !preset_knows {
        time.from = time_paths(first);
    }
    if time.from.is_empty() && rules.format == Format::Json {
        return Err(InferError::NoTimeKey);
    }
    let found = time
        .from
        .first()
        .and_then(|path| time_format(at(first, path)?));
    match found {
        Some((_, true)) if time.timezone.is_none() => return Err(InferError::NoZone),
        _ if time.format.is_some() => {}
        Some((TimeFormat::Spelled(_), needs_zone)) => {
            let mut evidence = DateEvidence::new(arrival);
            for (item, line) in items.iter().zip(1..) {
                let text = at(item, &time.from[0]).and_then(Value::as_str);
                evidence.observe(text.unwrap_or(""), line);
            }
            time.format = TimeFormat::Spelled(evidence.order()?).name();
            if !needs_zone {
                time.timezone = None;
            }
        }
        Some((count, _)) => {
            time.format = count.name();
            time.timezone = None;
        }
        None if time.from.is_empty() => time.timezone = None,
        None => {}
    }
    if time != TimeRule::default() {
        rules.time = Some(time);
    }
    Ok(())
}

/// The path of a message's time, or those of its date and its time of day.
fn time_paths(message: &Object) -> Vec<String> {
    let Some(path) = time_path(message) else {
        return Vec::new();
    };
    let spelled = at(message, &path).and_then(|date| Spelled::parse(date.as_str()?));
    let is_date_alone = spelled.is_some_and(|date| date.clock.is_none());
    let time_of_day = message
        .iter()
        .find(|(_, value)| value.as_str().and_then(clock).is_some());
    match time_of_day {
        Some((key, _)) if is_date_alone => vec![path, key.clone()],
        _ => vec![path],
    }
}

/// Messages of several meters without their tag would silently overwrite each other.
fn refuse_mixed_series(rules: &Rules, items: &[&Object]) -> Result<(), InferError> {
    let time_paths = rules.time.iter().flat_map(|time| &time.from);
    let tag_paths = rules.tags.values().flat_map(|tag| &tag.from);
    let key_paths: Vec<&String> = time_paths.chain(tag_paths).collect();
    // A tag or time that the items do not hold is the whole message's, and is not seen here.
    if key_paths.iter().any(|path| at(items[0], path).is_none()) {
        return Ok(());
    }
    let distinct = |extra: Option<&String>| {
        let mut identities = BTreeSet::new();
        for item in items {
            let paths = key_paths.iter().copied().chain(extra);
            let values = paths.map(|path| at(item, path).map(Value::to_string));
            identities.insert(values.collect::<Vec<_>>());
        }
        identities.len()
    };
    let without = distinct(None);
    let texts = items[0].iter().filter(|(_, value)| value.is_string());
    for (key, _) in texts.take(32) {
        if distinct(Some(key)) * 4 > without * 5 {
            return Err(InferError::MixedSeries {
                column: key.clone(),
            });
        }
    }
    Ok(())
}

fn senml_units(records: &[&Object]) -> BTreeMap<String, String> {
    let mut units = BTreeMap::new();
    let mut base = None;
    for record in records {
        let text = |key| record.get(key).and_then(Value::as_str);
        base = text("bu").or(base);
        if record.contains_key("v")
            && let Some(unit) = text("u").or(base)
        {
            units
                .entry(text("n").unwrap_or(unit).to_owned())
                .or_insert_with(|| senml::unit(unit).to_owned());
        }
    }
    units
}
