//! What Weir's own parsers promise for any bytes. The property tests and the fuzzer both check it.

use std::sync::Arc;

use influxdb_line_protocol::{FieldValue, parse_lines};
use serde_json::json;
use weir_format::record::{Input, Message};
use weir_model::reading::{Value, ValueType};
use weir_model::registry::SeriesLimit;
use weir_model::time::SECOND;
use weir_model::unit::Unit;
use weir_pipeline::{Piece, Scratch};
use weir_rules::{Mapping, Markers, Rulebook, SentUnit, Target};

/// Sources that between them use every rule that a template can stand in for.
pub fn sources() -> Rulebook {
    let time = json!({ "from": "t", "format": "epoch_s" });
    let sources = [
        ("lines", json!({ "format": "line", "fields": { "*": {} } })),
        (
            "all",
            json!({ "dataset": "d", "time": time, "tags": { "id": "id" } }),
        ),
        (
            "named",
            json!({ "dataset": "typed", "time": time, "tags": { "id": "id", "key": "$key", "no": "absent" },
                "fields": { "a": { "from": "a", "unit": "L", "scale": 0.1 }, "b": "b", "c": "in.c" } }),
        ),
        (
            "nested",
            json!({ "dataset": "d", "time": { "from": "at" }, "where": { "id": ["x", 7] }, "tags": { "*": "in" },
                "fields": { "*": { "from": "more" }, "a": { "type": "integer" } } }),
        ),
    ];
    let compile =
        |rules| Arc::new(Mapping::compile(&serde_json::from_value(rules).unwrap()).unwrap());
    let litres = Unit::parse("L").unwrap();
    let cubic_metres = Unit::parse("m3").unwrap();
    let sent = SentUnit {
        conversion: litres.conversion_to(&cubic_metres).unwrap().unwrap(),
        unit: litres,
        for_expressions: None,
    };
    let targets = [
        (
            "c".to_owned(),
            Target {
                unit: Some(cubic_metres),
                sent: Some(sent),
                missing: Markers::compile(&[json!(7), json!("x")]).unwrap(),
                min: Some(0.0),
                ..Target::default()
            },
        ),
        (
            "a".to_owned(),
            Target {
                unit: Unit::parse("m3").ok(),
                ..Target::default()
            },
        ),
        (
            "b".to_owned(),
            Target {
                value_type: Some(ValueType::Integer),
                ..Target::default()
            },
        ),
    ];
    Rulebook {
        max_json_depth: 64,
        sources: sources
            .into_iter()
            .map(|(name, rules)| (name.to_owned(), compile(rules)))
            .collect(),
        targets: [("typed".to_owned(), targets.into_iter().collect())]
            .into_iter()
            .collect(),
        ..Rulebook::default()
    }
}

fn decode(rules: &Rulebook, source: &str, inputs: &[&[&[u8]]]) -> Scratch {
    let mut scratch = Scratch::new(SeriesLimit::NONE);
    for payloads in inputs {
        let mut messages = Vec::new();
        for payload in *payloads {
            Message {
                key: &payload[..payload.len() % 2],
                payload,
                ..Message::default()
            }
            .append_to(&mut messages);
        }
        let input = Input {
            source: source.into(),
            messages: messages.into(),
            ..Input::default()
        };
        scratch.take(rules, &Piece::whole(&input, 1_800_000_000 * SECOND));
    }
    assert!(
        !scratch
            .rejects
            .iter()
            .any(|reject| reject.reason.contains("a bug in Weir")),
        "it panicked"
    );
    scratch
}

/// Debug output tells -0.0 from 0.0, which == does not.
fn outcome(scratch: &Scratch) -> String {
    let series = scratch
        .series()
        .into_iter()
        .map(|(dataset, key, all)| (dataset, key, Vec::from_iter(all.iter())));
    format!(
        "{:?} {:?} {:?}",
        Vec::from_iter(series),
        scratch.counts,
        scratch.rejects
    )
}

/// A message alone in its input is parsed by serde_json. Among others it may go by a template.
pub fn json_is_read_alike_alone_and_together(rules: &Rulebook, messages: &[&[u8]]) {
    for source in ["all", "named", "nested"] {
        let alone: Vec<&[&[u8]]> = messages.chunks(1).collect();
        assert_eq!(
            outcome(&decode(rules, source, &[messages])),
            outcome(&decode(rules, source, &alone))
        );
    }
}

/// Where both parsers take a line, they find the same numbers in it, and so does a second sight of it.
pub fn a_line_has_the_numbers_that_the_reference_finds(rules: &Rulebook, line: &[u8]) {
    let twice = [line, b"\n", line].concat();
    let scratches = [
        decode(rules, "", &[&[line]]),
        decode(rules, "lines", &[&[line]]),
        decode(rules, "", &[&[&twice]]),
    ];
    let Ok(text) = str::from_utf8(line) else {
        return;
    };
    let mut lines = parse_lines(text);
    let mut expected = Vec::new();
    // The reference reads escapes and repeated fields in its own way, and goes on after a line it refuses.
    let (Some(Ok(parsed)), false) = (lines.next(), text.contains(['\\', '\n', '"', '\t', '\r']))
    else {
        return;
    };
    for (field, value) in &parsed.field_set {
        expected.retain(|(earlier, _)| earlier != field.as_str());
        expected.push(match value {
            FieldValue::F64(number) if number.is_finite() => {
                (field.to_string(), Value::Float(*number))
            }
            FieldValue::I64(number) => (field.to_string(), Value::Integer(*number)),
            FieldValue::U64(number) => (field.to_string(), Value::Unsigned(*number)),
            FieldValue::Boolean(truth) => (field.to_string(), Value::Boolean(*truth)),
            _ => return,
        });
    }
    expected.sort_by(|a, b| a.0.cmp(&b.0));
    for scratch in scratches
        .iter()
        .filter(|scratch| scratch.rejects.is_empty() && scratch.counts.accepted > 0)
    {
        let series = scratch.series().into_iter();
        let found: Vec<_> = series
            .map(|(_, key, all)| (key.field.to_string(), all.value(0)))
            .collect();
        assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{text:?}");
    }
}
