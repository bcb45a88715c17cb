//! Posts messages to a source, and spells out what they became.

use super::files::ARRIVAL;
use weir_format::record::{Input, Message};
use weir_model::reading::Quality;
use weir_model::registry::SeriesLimit;
use weir_model::time::rfc3339;
use weir_pipeline::{Piece, Scratch};
use weir_rules::Rulebook;

pub fn run(rules: &Rulebook, input: &Input) -> Scratch {
    let mut scratch = Scratch::new(SeriesLimit::NONE);
    for piece in Piece::split(input, ARRIVAL, rules) {
        scratch.take(rules, &piece);
    }
    scratch
}

pub fn post(source: &str, payload: &str) -> Input {
    Input::of(
        source,
        &Message {
            payload: payload.as_bytes(),
            ..Message::default()
        },
    )
}

pub fn readings(scratch: &Scratch) -> Vec<String> {
    let mut lines = Vec::new();
    for (dataset, key, readings) in scratch.series() {
        for reading in readings.iter() {
            let quality = if reading.quality == Quality::Good {
                String::new()
            } else {
                format!(" {}", reading.quality.name())
            };
            lines.push(format!(
                "{dataset}.{}{} {} {:?}{quality}",
                key.field,
                key.tags,
                rfc3339(reading.time),
                reading.value
            ));
        }
    }
    lines
}

pub fn rejected_lines(scratch: &Scratch) -> Vec<u64> {
    scratch.rejects.iter().map(|reject| reject.line).collect()
}
