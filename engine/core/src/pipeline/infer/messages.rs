//! The rules for a file of JSON: a preset if the messages are of a known kind, and where their time is.

use serde_json::{Map, Value};

use crate::pipeline::rules::{FieldRule, Format, Rules};
use crate::pipeline::stamp::{SET_ZONE, Spelled, TimeFormat, ZoneMark};
use crate::pipeline::table::names_a_time;

type Object = Map<String, Value>;

/// The first few messages. The sample may end inside one.
fn sample(start: &[u8]) -> Vec<Object> {
    let (mut rest, mut messages) = (start.trim_ascii_start(), Vec::new());
    while let Some(at) = rest.iter().position(|byte| *byte == b'{').filter(|_| messages.len() < 100) {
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
        (Format::Senml, is_array && (has(&["bn"]) || has(&["n", "v"]))),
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

pub(super) fn complete(rules: &mut Rules, start: &[u8]) -> Result<(), String> {
    let messages = sample(start);
    let first = messages.first().ok_or(
        "its first message is not JSON, or is over 1 MiB long; mend it, or write a source with each",
    )?;
    rules.format = preset(&messages, start.trim_ascii_start().starts_with(b"[")).unwrap_or(Format::Json);
    let list = first.iter().find_map(|(key, list)| {
        Some((key, list.get(0)?.as_object().filter(|item| time_path(item).is_some())?))
    });
    let item = match (rules.format, list) {
        (Format::Json | Format::Telegraf, Some((key, item)))
            if rules.format == Format::Telegraf
                || time_path(first).is_none()
                || list.is_some_and(|(key, _)| first[key].as_array().is_some_and(|all| all.len() > 1)) =>
        {
            rules.each = (rules.format == Format::Json).then(|| key.clone());
            item
        }
        _ => first,
    };
    if rules.format == Format::Json
        && rules.fields.is_empty()
        && let Some(key) =
            ["values", "fields"].into_iter().find(|key| item.get(*key).is_some_and(Value::is_object))
    {
        rules.fields.insert("*".to_owned(), FieldRule { from: Some(key.to_owned()), ..FieldRule::default() });
    }
    let mut time = rules.time.take().unwrap_or_default();
    // ChirpStack v3 may have no time of its own, and a logger in between may have added one.
    let preset_knows = !matches!(rules.format, Format::Json | Format::Telegraf | Format::Chirpstack)
        || ["time", "publishedAt"]
            .iter()
            .any(|key| rules.format == Format::Chirpstack && first.contains_key(*key));
    if time.from.is_empty() && !preset_knows {
        time.from.extend(time_path(item));
        if time.from.is_empty() && rules.format == Format::Json {
            return Err("no key of its messages holds a time that Weir recognises; name one with --time, and its form with --time-format".to_owned());
        }
    }
    let at = |message: &Object, path: &str| {
        message.get(path).cloned().or_else(|| {
            Value::from(message.clone()).pointer(&format!("/{}", path.replace('.', "/"))).cloned()
        })
    };
    match time.from.first().and_then(|path| time_format(&at(item, path).or_else(|| at(first, path))?)) {
        Some((_, true)) if time.timezone.is_none() => {
            return Err(format!("its times have no offset; {SET_ZONE}"));
        }
        Some((format, needs_zone)) if time.format.is_none() => {
            (time.format, time.timezone) = (format.name(), time.timezone.filter(|_| needs_zone))
        }
        None if time.format.is_none() && time.from.is_empty() => time.timezone = None,
        _ => {}
    }
    rules.time = Some(time).filter(|time| *time != Default::default());
    Ok(())
}
