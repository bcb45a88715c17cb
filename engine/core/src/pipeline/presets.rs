//! Presets: the rules that known senders need, beneath whatever the source says itself.
//!
//! A source's own `fields` replace the preset's, and one without `from` is looked for where the
//! preset's values are. Its `tags` replace the preset's if any reads the message, and else add to them.

use serde_json::json;

use super::rules::{FieldRule, Format, Rules, TimeRule};

/// The preset's rules, and the path under which its messages keep their values.
fn preset(format: Format) -> Option<(serde_json::Value, &'static str)> {
    Some(match format {
        Format::Telegraf => (
            json!({ "each": "metrics", "time": { "from": "timestamp", "format": "epoch_s" }, "tags": { "*": "tags" } }),
            "fields",
        ),
        // The places in rxInfo are the gateways', so only its time is used, and only as the last resort.
        Format::Chirpstack | Format::ChirpstackV3 | Format::ChirpstackV4 => (
            json!({ "time": "time | publishedAt | rxInfo.0.time", "tags": { "device": "deviceInfo.devEui | devEUI" } }),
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
        Format::Udmi => (
            json!({
                "each": "points", "time": "timestamp",
                "tags": { "device": "$header.deviceId | $key | $topic.devices" },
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
        _ => return None,
    })
}

pub(super) fn complete(rules: &Rules) -> Rules {
    let Some((preset, values)) = preset(rules.format) else { return rules.clone() };
    let (mut preset, mut rules): (Rules, _) =
        (serde_json::from_value(preset).expect("presets are valid"), rules.clone());
    rules.each = rules.each.or(preset.each);
    let (own, usual) = (rules.time.unwrap_or_default(), preset.time.unwrap_or_default());
    rules.time = Some(if own.from.is_empty() {
        TimeRule { from: usual.from, format: own.format.or(usual.format), ..own }
    } else {
        own
    });
    if rules.tags.values().all(|tag| tag.from.is_none()) {
        preset.tags.append(&mut rules.tags);
        rules.tags = preset.tags;
    }
    if rules.fields.is_empty() {
        rules.fields = preset.fields;
        rules.fields.extend((!values.is_empty()).then(|| ("*".to_owned(), FieldRule::default())));
    }
    for (name, rule) in rules
        .fields
        .iter_mut()
        .filter(|(_, rule)| rule.from.is_none() && rule.expr.is_none() && !values.is_empty())
    {
        let under = |root| if name == "*" { root } else { format!("{root}[\"{name}\"]") };
        rule.from = Some(values.split(" | ").map(str::to_owned).map(under).collect::<Vec<_>>().join(" | "));
    }
    rules
}

/// A LoRaWAN device's EUI in lower-case hex. ChirpStack v3 may send it in base64.
pub(super) fn eui(text: &str) -> String {
    use base64::Engine;
    match base64::prelude::BASE64_STANDARD.decode(text) {
        Ok(bytes) if bytes.len() == 8 => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
        _ => text.to_ascii_lowercase(),
    }
}
