//! The rules for a file of line protocol: the unit of its timestamps, and a tag for its measurements.

use std::collections::BTreeSet;

use weir_pipeline::read::line::{self, LineError};
use weir_rules::timestamp::TimeFormat;
use weir_rules::{Rules, TagRule};

/// The sample is given up at this many lines that are not line protocol.
const MOST_FAULTS: usize = 20;

struct Line<'a> {
    /// The measurement and tags.
    key: &'a [u8],
    timestamp: Option<i64>,
}

fn take_line<'a>(rest: &mut &'a [u8]) -> Result<Line<'a>, LineError> {
    let key = line::take_key(rest)?;
    line::tags(key)?;
    loop {
        line::take_field_name(rest)?;
        line::take_value(rest, &mut 0)?;
        if !line::more_fields(rest) {
            let timestamp = line::take_timestamp(rest)?;
            return Ok(Line { key, timestamp });
        }
    }
}

fn lines(mut rest: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let mut faults = 0;
    std::iter::from_fn(move || {
        while faults < MOST_FAULTS && line::next_line(&mut rest, &mut 0) {
            let start = rest;
            if let Ok(line) = take_line(&mut rest) {
                return Some(line);
            }
            faults += 1;
            rest = &start[line::first_line(start).len()..];
        }
        None
    })
}

pub(super) fn is_line_protocol(start: &[u8]) -> bool {
    lines(start).next().is_some()
}

pub(super) fn complete(rules: &mut Rules, start: &[u8]) {
    let named = rules.time.take().and_then(|time| time.format);
    let latest = lines(start).filter_map(|line| line.timestamp).max();
    let found = latest.and_then(|count| TimeFormat::for_count(count as f64));
    rules.precision = match named {
        Some(format) => Some(format.trim_start_matches("epoch_").to_owned()),
        None => found.map(|unit| unit.name().to_owned()),
    };
    let measurements: BTreeSet<_> = lines(start)
        .filter_map(|line| line::measurement(line.key).ok())
        .collect();
    // They all go into one dataset, where their fields could otherwise collide.
    if measurements.len() > 1 {
        let tag = TagRule {
            from: Some("$measurement".to_owned()),
            value: None,
        };
        rules.tags.entry("measurement".to_owned()).or_insert(tag);
    }
}
