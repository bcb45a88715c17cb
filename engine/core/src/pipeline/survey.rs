//! What a source must know of a page or a file before it sends it on: where its records are, and how many.

use serde_json::Value;

use super::file::{self, Content};
use super::rules::Format;
use super::{Mapping, table};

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
        *self = Survey { records: self.records + 1, checksum: checksum.finalize() };
    }
}

/// What a path into the body leads to, unless that is null.
pub fn json_at<'v>(value: &'v Value, path: &str) -> Option<&'v Value> {
    let step =
        |value: &'v Value, step: &String| value.get(step).or_else(|| value.get(step.parse::<usize>().ok()?));
    let walked = || super::path::steps(path.strip_prefix("$.").unwrap_or(path))?.iter().try_fold(value, step);
    value.get(path).or_else(walked).filter(|found| !found.is_null())
}

impl Mapping {
    /// Fails if the page is not in the source's format at all.
    pub fn survey(&self, page: &[u8]) -> Result<Survey, String> {
        let mut survey = Survey::default();
        match (&self.element, self.format) {
            _ if page.trim_ascii().is_empty() => {}
            (_, format) if format.is_table() => {
                let (_, rows) = table::body(Content::Bytes(&page), self, usize::MAX)?;
                rows.iter().for_each(|row| survey.add(row.cells.as_slice().as_bytes()));
            }
            (Some(element), _) => {
                _ = file::xml::records(file::text(&page, self.encoding)?, element, &mut |json, _| {
                    let records = serde_json::Deserializer::from_slice(&json)
                        .into_iter::<&serde_json::value::RawValue>();
                    records.flatten().for_each(|record| survey.add(record.get().as_bytes()));
                    true
                })?
            }
            (_, Format::Line) => {
                page.trim_ascii().split(|byte| *byte == b'\n').for_each(|line| survey.add(line))
            }
            _ => {
                for document in
                    serde_json::Deserializer::from_reader(file::text(&page, self.encoding)?).into_iter()
                {
                    let document: Value = document.map_err(|fault| format!("it is not JSON: {fault}"))?;
                    let each = self.each.as_ref().filter(|_| !document.is_array());
                    let records: Vec<&Value> =
                        match (each, each.map_or(Some(&document), |it| json_at(&document, &it.text))) {
                            (_, Some(Value::Array(all))) => all.iter().collect(),
                            (Some(_), Some(Value::Object(all))) => all.values().collect(),
                            (None, Some(Value::Object(all))) if !all.is_empty() => vec![&document],
                            _ => Vec::new(),
                        };
                    records.iter().for_each(|record| survey.add(record.to_string().as_bytes()));
                }
            }
        }
        Ok(survey)
    }

    /// How many lines of a table come before its readings. `None` until it has some.
    pub fn heading_lines(&self, start: &[u8]) -> Option<u32> {
        let (lines, rows) = table::body(Content::Bytes(&start), self, 1000).ok()?;
        (!rows.is_empty()).then_some(lines)
    }

    /// Whether a message's readings take their time from the message.
    pub fn reads_time(&self) -> bool {
        !self.time.from.is_empty() || !self.format.is_json() || self.format == Format::Senml
    }
}
