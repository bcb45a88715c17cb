//! What a source must know of a page or a file before it sends it on: where its records are, and how many.

use serde_json::Value;
use serde_json::value::RawValue;

use crate::read::text::text;
use crate::read::{Content, ReadError, table, xml};
use weir_rules::path::{Path, steps};
use weir_rules::{Format, Mapping};

/// The records of one page of a web API.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Survey {
    pub records: usize,
    /// Of the records, without what the page says around them.
    pub checksum: u32,
}

impl Survey {
    fn add(&mut self, record: &[u8]) {
        let mut checksum = crc32fast::Hasher::new_with_initial(self.checksum);
        checksum.update(record);
        *self = Survey {
            records: self.records + 1,
            checksum: checksum.finalize(),
        };
    }
}

/// What a path into the body leads to, unless that is null.
pub fn json_at<'v>(value: &'v Value, path: &str) -> Option<&'v Value> {
    let found = value.get(path).or_else(|| walk(value, path))?;
    if found.is_null() {
        return None;
    }
    Some(found)
}

fn walk<'v>(mut value: &'v Value, path: &str) -> Option<&'v Value> {
    for step in steps(path.strip_prefix("$.").unwrap_or(path))? {
        value = match value.get(&step) {
            Some(member) => member,
            None => value.get(step.parse::<usize>().ok()?)?,
        };
    }
    Some(value)
}

/// Fails if the page is not in the source's format at all.
pub fn survey(mapping: &Mapping, page: &[u8]) -> Result<Survey, ReadError> {
    let mut survey = Survey::default();
    if page.trim_ascii().is_empty() {
        return Ok(survey);
    }
    if mapping.format.is_table() {
        let (_, rows) = table::body(Content::Bytes(&page), mapping, usize::MAX)?;
        for row in &rows {
            survey.add(row.cells.as_slice().as_bytes());
        }
    } else if let Some(element) = &mapping.element {
        let mut add_chunk = |json: Vec<u8>, _line: u32| {
            let records = serde_json::Deserializer::from_slice(&json).into_iter::<&RawValue>();
            for record in records.flatten() {
                survey.add(record.get().as_bytes());
            }
            true
        };
        xml::records(text(&page, mapping.encoding)?, element, &mut add_chunk)?;
    } else if mapping.format == Format::Line {
        for line in page.trim_ascii().split(|byte| *byte == b'\n') {
            survey.add(line);
        }
    } else {
        let reader = serde_json::Deserializer::from_reader(text(&page, mapping.encoding)?);
        for document in reader.into_iter::<Value>() {
            let document = document.map_err(|fault| ReadError::NotJson {
                cause: fault.to_string(),
            })?;
            for record in json_records(&document, mapping.each.as_ref()) {
                survey.add(record.to_string().as_bytes());
            }
        }
    }
    Ok(survey)
}

fn json_records<'v>(document: &'v Value, each: Option<&Path>) -> Vec<&'v Value> {
    match (document, each) {
        (Value::Array(all), _) => all.iter().collect(),
        (_, Some(each)) => match json_at(document, &each.text) {
            Some(Value::Array(all)) => all.iter().collect(),
            Some(Value::Object(all)) => all.values().collect(),
            _ => Vec::new(),
        },
        (Value::Object(members), None) if !members.is_empty() => vec![document],
        _ => Vec::new(),
    }
}

/// How many lines of a table come before its readings. `None` until it has some.
pub fn heading_lines(mapping: &Mapping, start: &[u8]) -> Option<u32> {
    let (lines, rows) = table::body(Content::Bytes(&start), mapping, 1000).ok()?;
    (!rows.is_empty()).then_some(lines)
}
