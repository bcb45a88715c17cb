//! Works out a source's rules from a file, around whatever the user has already said.

mod day_slots;
mod error;
mod lines;
mod messages;
mod tables;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use weir_model::time::Nanos;
use weir_pipeline::ReadError;
use weir_pipeline::read::{Content, table, text_start};
use weir_rules::{Format, Mapping, Rules};

pub use error::InferError;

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

/// A file's format, and the start of its text if it is text.
fn format_of(content: Content, given: &Rules) -> Result<(Format, Vec<u8>), InferError> {
    let bytes = match content {
        Content::Grid(_) => return Err(ReadError::NeedsGridSource.into()),
        Content::Sheet(_) => return Ok((Format::Parquet, Vec::new())),
        Content::Bytes(bytes) if table::is_workbook(bytes)? => {
            return Ok((Format::Xlsx, Vec::new()));
        }
        Content::Bytes(bytes) => bytes,
    };
    let mapping = Mapping::compile(&Rules {
        format: Format::Csv,
        ..given.clone()
    })?;
    let start = text_start(bytes, mapping.encoding, SAMPLE_BYTES)?;
    let format = match start.trim_ascii_start() {
        [] => return Err(InferError::Empty),
        [b'{', ..] => Format::Json,
        [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => Format::Json,
        [b'<', next, ..] if next.is_ascii_alphabetic() || b"?!".contains(next) => Format::Xml,
        _ if lines::is_line_protocol(&start) => Format::Line,
        _ => Format::Csv,
    };
    Ok((format, start))
}

/// Completes `given` for one file.
pub fn rules(
    content: Content,
    given: &Rules,
    arrival: Nanos,
) -> Result<(Rules, Findings), InferError> {
    let (format, start) = format_of(content, given)?;
    let mut rules = Rules {
        format,
        ..given.clone()
    };
    let mut findings = Findings::default();
    match format {
        Format::Xml => return Err(InferError::XmlNeedsSource),
        Format::Json => findings.units = messages::complete(&mut rules, &start, arrival)?,
        Format::Line => lines::complete(&mut rules, &start),
        _ => return tables::complete(content, rules, arrival),
    }
    Ok((rules, findings))
}
