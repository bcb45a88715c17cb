//! Works out a source's rules from a file, around whatever the user has already said.

mod messages;
mod tables;

use serde::{Deserialize, Serialize};

use super::file::{self, Content};
use super::rules::{Format, Rules};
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
}

fn format_of(content: Content, given: &Rules) -> Result<(Format, Vec<u8>), String> {
    let bytes = match content {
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
        _ if line_times(&start).next().is_some() => Format::Line,
        _ => Format::Csv,
    };
    Ok((format, start))
}

/// The timestamps of those of the first few lines that are line protocol.
fn line_times(start: &[u8]) -> impl Iterator<Item = Option<i64>> {
    let lines = start
        .split(|byte| *byte == b'\n')
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty() && line[0] != b'#');
    lines.take(20).filter_map(|mut rest| {
        line::tags(line::take_key(&mut rest).ok()?).ok()?;
        while line::take_field_name(&mut rest)
            .and_then(|_| line::take_value(&mut rest, &mut 0))
            .ok()
            .map(|_| line::more_fields(&mut rest))?
        {}
        line::take_timestamp(&mut rest).ok()
    })
}

/// Completes `given` for one file.
pub fn rules(content: Content, given: &Rules, arrival: Nanos) -> Result<(Rules, Findings), String> {
    let (format, start) = format_of(content, given)?;
    let mut rules = Rules { format, ..given.clone() };
    match format {
        Format::Xml => return Err("XML needs a source that names its records; see configs/sources/green-button.toml, and pass --source".to_owned()),
        Format::Json => messages::complete(&mut rules, &start)?,
        Format::Line => {
            let named = rules.time.take().and_then(|time| time.format).map(|format| format.trim_start_matches("epoch_").to_owned());
            let found = line_times(&start).flatten().max().and_then(|count| super::stamp::TimeFormat::for_count(count as f64));
            rules.precision = named.or(found.map(|unit| unit.name().to_owned()));
        }
        _ => return tables::complete(content, rules, arrival),
    }
    Ok((rules, Findings::default()))
}
