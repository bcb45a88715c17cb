//! One long table: time, dataset, field, the tags, unit, and then the value or the aggregates.

use weir_core::reading::Value;
use weir_core::time::Nanos;
use weir_store::scan::Slice;

use super::{Head, Output, Shape, Spool, Times};
use crate::error::Result;
use crate::query::Column;

pub(super) struct Csv<'a> {
    out: &'a mut Spool,
    times: Times,
    shape: Shape,
}

/// Appends a comma and a text cell. A leading apostrophe keeps a spreadsheet from running it as a formula.
fn put_cell(out: &mut Vec<u8>, text: &str) {
    let formula = text.starts_with(['\t', '\r'])
        || (text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err());
    let guard = if formula { "'" } else { "" };
    out.push(b',');
    if text.contains([',', ';', '"', '\n', '\r', '\t']) {
        out.extend(format!("\"{guard}{}\"", text.replace('"', "\"\"")).bytes());
    } else {
        out.extend(guard.bytes().chain(text.bytes()));
    }
}

impl<'a> Csv<'a> {
    pub fn new(out: &'a mut Spool, times: Times) -> Csv<'a> {
        Csv { out, times, shape: Shape::default() }
    }

    /// The cells that every row of a series has after its time.
    fn names(&self, head: Head) -> Vec<u8> {
        let tags = self.shape.tag_keys.iter().map(|key| head.tags.get(key).unwrap_or(""));
        let mut cells = Vec::new();
        [head.dataset, head.field]
            .into_iter()
            .chain(tags)
            .chain([head.unit.unwrap_or("")])
            .for_each(|text| put_cell(&mut cells, text));
        cells
    }

    fn row(&mut self, time: Nanos, names: &[u8], rest: impl FnOnce(&mut Spool)) -> Result<()> {
        self.times.put(self.out, time, "");
        self.out.bytes.extend_from_slice(names);
        rest(self.out);
        self.out.put("\n");
        self.out.pass_on()
    }
}

impl Output for Csv<'_> {
    fn begin(&mut self, shape: &Shape) -> Result<()> {
        self.shape = shape.clone();
        let values: Vec<&str> = match (&shape.aggregates[..], shape.quality) {
            ([], false) => vec!["value"],
            ([], true) => vec!["value", "quality"],
            (aggregates, _) => aggregates.iter().map(String::as_str).collect(),
        };
        self.out.put("time,dataset,field");
        for key in &shape.tag_keys {
            let taken = ["time", "dataset", "field", "unit"].iter().chain(&values).any(|name| name == key);
            put_cell(&mut self.out.bytes, &if taken { format!("tag.{key}") } else { key.clone() });
        }
        ["unit"].iter().chain(&values).for_each(|name| put_cell(&mut self.out.bytes, name));
        self.out.put("\n");
        Ok(())
    }

    fn readings(&mut self, head: Head, next: &mut dyn FnMut() -> Result<Option<Slice>>) -> Result<()> {
        let (names, quality) = (self.names(head), self.shape.quality);
        while let Some(Slice { readings, range }) = next()? {
            for index in range {
                self.row(readings.times()[index], &names, |out| {
                    match readings.value(index) {
                        Value::Text(text) => put_cell(&mut out.bytes, &text),
                        Value::Float(number) => {
                            out.put(",");
                            out.put_float(number, "");
                        }
                        other => out.put(&format!(",{other}")),
                    }
                    if quality {
                        put_cell(&mut out.bytes, readings.quality(index).name());
                    }
                })?;
            }
        }
        Ok(())
    }

    fn buckets(&mut self, head: Head, starts: &[Nanos], columns: &[Column]) -> Result<()> {
        let names = self.names(head);
        starts.iter().enumerate().try_for_each(|(index, start)| {
            self.row(*start, &names, |out| {
                for column in columns {
                    match column {
                        Column::Texts(texts) => {
                            put_cell(&mut out.bytes, texts[index].as_deref().unwrap_or(""))
                        }
                        Column::Counts(counts) => {
                            out.put(",");
                            out.put_integer(counts[index]);
                        }
                        Column::Numbers(numbers) => {
                            out.put(",");
                            out.put_float(numbers[index], "");
                        }
                    }
                }
            })
        })
    }

    fn end(&mut self) -> Result<()> {
        Ok(())
    }
}
