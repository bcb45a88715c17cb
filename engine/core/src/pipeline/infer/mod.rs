//! Works out a source's rules from a file, around whatever the user has already said.

mod messages;
mod tables;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::file::{self, Content};
use super::rules::{Format, Rules, TagRule};
use super::{Mapping, line, table};
use crate::time::Nanos;

const SAMPLE_BYTES: u64 = 1 << 20;

/// What was found in a file that the rules do not record, since it may differ from file to file.
#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Findings {
    pub delimiter: Option<String>,
    pub decimal: Option<String>,
    /// The header's line, or 0 if there is none.
    pub header_row: Option<u32>,
    /// The fixed offset from UTC that the header names, in seconds.
    pub offset: Option<i32>,
    /// By field, the unit that the messages themselves name.
    #[serde(skip)]
    pub units: BTreeMap<String, String>,
}

fn mixed_series(column: &str) -> String {
    format!(
        "many rows share a time and differ in {column:?}, so they would replace each other; name the column of the meter with --tag"
    )
}

fn format_of(content: Content, given: &Rules) -> Result<(Format, Vec<u8>), String> {
    let bytes = match content {
        Content::Grid(_) => return Err(file::NEEDS_GRID_SOURCE.to_owned()),
        Content::Sheet(_) => return Ok((Format::Parquet, Vec::new())),
        Content::Bytes(bytes) if table::is_workbook(bytes)? => return Ok((Format::Xlsx, Vec::new())),
        Content::Bytes(bytes) => bytes,
    };
    let mapping = Mapping::compile(&Rules { format: Format::Csv, ..given.clone() })?;
    let start = file::start(bytes, mapping.encoding, SAMPLE_BYTES)?;
    let format = match start.trim_ascii_start() {
        [] => return Err("it is empty".to_owned()),
        [b'{', ..] => Format::Json,
        [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => Format::Json,
        [b'<', next, ..] if next.is_ascii_alphabetic() || b"?!".contains(next) => Format::Xml,
        _ if lines(&start).next().is_some() => Format::Line,
        _ => Format::Csv,
    };
    Ok((format, start))
}

/// The key and timestamp of each line that is line protocol. It gives up at the twentieth that is not.
fn lines(mut rest: &[u8]) -> impl Iterator<Item = (&[u8], Option<i64>)> {
    fn take<'a>(rest: &mut &'a [u8]) -> Result<(&'a [u8], Option<i64>), String> {
        let key = line::take_key(rest)?;
        line::tags(key)?;
        loop {
            line::take_field_name(rest)?;
            line::take_value(rest, &mut 0)?;
            if !line::more_fields(rest) {
                return Ok((key, line::take_timestamp(rest)?));
            }
        }
    }
    let mut faults = 0;
    std::iter::from_fn(move || {
        while faults < 20 && line::next_line(&mut rest, &mut 0) {
            let start = rest;
            match take(&mut rest) {
                Ok(line) => return Some(line),
                Err(_) => (faults, rest) = (faults + 1, &start[line::first_line(start).len()..]),
            }
        }
        None
    })
}

/// Completes `given` for one file.
pub fn rules(content: Content, given: &Rules, arrival: Nanos) -> Result<(Rules, Findings), String> {
    let (format, start) = format_of(content, given)?;
    let (mut rules, mut findings) = (Rules { format, ..given.clone() }, Findings::default());
    match format {
        Format::Xml => return Err("XML needs a source that names its records; see configs/sources/green-button.toml, and pass --source".to_owned()),
        Format::Json => findings.units = messages::complete(&mut rules, &start, arrival)?,
        Format::Line => {
            let named = rules.time.take().and_then(|time| time.format).map(|format| format.trim_start_matches("epoch_").to_owned());
            let found = lines(&start).filter_map(|(_, time)| time).max().and_then(|count| super::stamp::TimeFormat::for_count(count as f64));
            let measurements: BTreeSet<_> = lines(&start).filter_map(|(key, _)| line::measurement(key).ok()).collect();
            // They all go into one dataset, where their fields could otherwise collide.
            if measurements.len() > 1 {
                rules.tags.entry("measurement".to_owned()).or_insert(TagRule { from: Some("$measurement".to_owned()), value: None });
            }
            rules.precision = named.or(found.map(|unit| unit.name().to_owned()));
        }
        _ => return tables::complete(content, rules, arrival),
    }
    Ok((rules, findings))
}
