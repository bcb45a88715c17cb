//! Presets: the rules that known senders need, beneath whatever the source says itself.
//!
//! A source's own `fields` replace the preset's, and one without `from` is looked for where the
//! preset's values are. Its `tags` replace the preset's if any reads the message, and else add to them.

use serde_json::json;

use crate::definition::{FieldRule, Format, Rules, TimeRule};

/// The preset's rules, and the path under which its messages keep their values.
fn preset(format: Format) -> Option<(serde_json::Value, &'static str)> {
    Some(match format {
        Format::Telegraf => (
            json!({ "each": "metrics", "time": { "from": "timestamp", "format": "epoch_s" }, "tags": { "*": "tags" } }),
            "fields",
        ),
        // The places in rxInfo are the gateways', so only its time is used, and only as the last resort.
        // A gateway without a clock gives none, and older servers add none of their own.
        Format::Chirpstack | Format::ChirpstackV3 | Format::ChirpstackV4 => (
            json!({
                "time": {
                    "from": "time | publishedAt | rxInfo.0.time | rxInfo.0.gwTime | rxInfo.0.nsTime",
                    "fallback": "arrival",
                },
                "tags": { "device": "deviceInfo.devEui | devEUI" },
            }),
            "object | objectJSON",
        ),
        // The timestamps in rx_metadata count from when each gateway started.
        Format::Tts => (
            json!({
                "time": "received_at | uplink_message.received_at",
                "tags": { "device": "end_device_ids.device_id" },
                "fields": {
                    "latitude": "uplink_message.decoded_payload.latitude | uplink_message.locations.user.latitude",
                    "longitude": "uplink_message.decoded_payload.longitude | uplink_message.locations.user.longitude",
                },
            }),
            "uplink_message.decoded_payload",
        ),
        // Topics are /devices/ID/... or /r/REGISTRY/d/ID/.... Without attributes, the envelope is in the body.
        Format::Udmi => (
            json!({
                "each": "points | payload.points", "time": "timestamp | payload.timestamp",
                "tags": { "device": "$header.deviceId | $key | $topic.devices | $topic.d | deviceId | attributes.deviceId" },
                "fields": { "value": { "from": "present_value", "name": "$name" } },
            }),
            "",
        ),
        // These are the members of a record once `senml` has resolved it.
        Format::Senml => (
            json!({
                "tags": { "device": "bn" },
                "fields": { "value": { "from": "v", "name": "field", "unit_from": "u" }, "sum": { "from": "s", "name": "sum_field" } },
            }),
            "",
        ),
        // Each line is one reading, whose value stands under the name of its type.
        Format::Sql => (
            json!({
                "time": "time",
                "tags": { "*": "tags" },
                "fields": {
                    "float": { "name": "field", "type": "float", "quality": "quality", "unit_from": "unit" },
                    "integer": { "name": "field", "type": "integer", "quality": "quality" },
                    "unsigned": { "name": "field", "type": "unsigned", "quality": "quality" },
                    "boolean": { "name": "field", "type": "boolean", "quality": "quality" },
                    "text": { "name": "field", "type": "text", "quality": "quality" },
                },
            }),
            "",
        ),
        _ => return None,
    })
}

pub(crate) fn complete(rules: &Rules) -> Rules {
    let mut rules = rules.clone();
    let Some((preset, values)) = preset(rules.format) else {
        return rules;
    };
    let mut preset: Rules = serde_json::from_value(preset).expect("presets are valid");
    rules.each = rules.each.or(preset.each);
    let mut time: TimeRule = rules.time.unwrap_or_default();
    if time.from.is_empty() {
        let usual = preset.time.unwrap_or_default();
        time.from = usual.from;
        time.format = time.format.or(usual.format);
        time.fallback = time.fallback.or(usual.fallback);
    }
    rules.time = Some(time);
    if rules.tags.values().all(|tag| tag.from.is_none()) {
        preset.tags.append(&mut rules.tags);
        rules.tags = preset.tags;
    }
    if rules.fields.is_empty() {
        rules.fields = preset.fields;
        if !values.is_empty() {
            rules.fields.insert("*".to_owned(), FieldRule::default());
        }
    }
    for (name, rule) in &mut rules.fields {
        if rule.from.is_none() && rule.expr.is_none() && !values.is_empty() {
            rule.from = Some(path_under(values, name));
        }
    }
    rules
}

/// The path of a field under each of the alternatives in `roots`.
fn path_under(roots: &str, name: &str) -> String {
    if name == "*" {
        return roots.to_owned();
    }
    let paths: Vec<String> = roots
        .split(" | ")
        .map(|root| format!("{root}[\"{name}\"]"))
        .collect();
    paths.join(" | ")
}
