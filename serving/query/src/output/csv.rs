//! One long table: time, dataset, field, the tags, unit, and then the value or the aggregates. Each
//! series has its times in its own zone.

use weir_model::reading::Value;
use weir_model::time::Zone;
use weir_store::scan::Slice;

use super::{Column, Head, Output, Shape, Spool, Times, flag_text};
use crate::error::Result;

pub(super) struct Csv<'a> {
    out: &'a mut Spool,
    times: Times,
    shape: Shape,
}

/// Appends a text cell. A leading apostrophe keeps a spreadsheet from running it as a formula.
pub fn put_cell(out: &mut Vec<u8>, text: &str) {
    let formula = text.starts_with(['\t', '\r'])
        || (text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err());
    let guard = if formula { "'" } else { "" };
    if text.contains([',', ';', '"', '\n', '\r', '\t']) {
        out.extend(format!("\"{guard}{}\"", text.replace('"', "\"\"")).bytes());
    } else {
        out.extend(guard.bytes().chain(text.bytes()));
    }
}

impl<'a> Csv<'a> {
    pub fn new(out: &'a mut Spool, times: Times) -> Csv<'a> {
        Csv {
            out,
            times,
            shape: Shape::default(),
        }
    }

    /// The cells that every row of a series has after its keys.
    fn names(&self, head: Head) -> Vec<u8> {
        let mut cells = Vec::new();
        for text in self.shape.cells(head) {
            put_cell(&mut cells, text.unwrap_or(""));
            cells.push(b',');
        }
        cells
    }

    /// Each cell is followed by a comma, so the last of those becomes the end of the line.
    fn end_row(&mut self) -> Result<()> {
        self.out.bytes.pop();
        self.out.put("\n");
        self.out.pass_on()
    }

    fn put(&mut self, column: &Column, row: usize, zone: Zone) {
        let out = &mut *self.out;
        match column {
            Column::Times(times) => self.times.put(out, times[row], zone, ""),
            Column::Counts(counts) => out.put_integer(counts[row]),
            Column::Numbers(numbers) => out.put_float(numbers[row], ""),
            Column::Large(numbers, exact) => match exact[row] {
                Some(exact) => out.put_integer(exact),
                None => out.put_float(numbers[row], ""),
            },
            Column::Texts(texts) => put_cell(&mut out.bytes, texts[row].as_deref().unwrap_or("")),
            Column::Flags(flags) => put_cell(&mut out.bytes, &flag_text(flags[row])),
        }
        out.put(",");
    }
}

impl Output for Csv<'_> {
    fn begin(&mut self, shape: &Shape) -> Result<()> {
        self.shape = shape.clone();
        let keys = shape.keys.iter().map(|key| &key.0);
        let values = shape.values.iter().map(|value| &value.0);
        for name in keys.chain(&shape.labels()).chain(values) {
            put_cell(&mut self.out.bytes, name);
            self.out.put(",");
        }
        self.end_row()
    }

    fn readings(
        &mut self,
        head: Head,
        next: &mut dyn FnMut() -> Result<Option<Slice>>,
    ) -> Result<()> {
        let names = self.names(head);
        while let Some(Slice { readings, range }) = next()? {
            for index in range {
                let out = &mut *self.out;
                self.times.put(out, readings.times()[index], head.zone, "");
                out.put(",");
                out.bytes.extend_from_slice(&names);
                match readings.value(index) {
                    Value::Text(text) => put_cell(&mut out.bytes, &text),
                    Value::Float(number) => out.put_float(number, ""),
                    other => out.put(&other.to_string()),
                }
                if self.shape.quality {
                    out.put(",");
                    out.put(readings.quality(index).name());
                }
                out.put("\n");
                out.pass_on()?;
            }
        }
        Ok(())
    }

    fn buckets(&mut self, head: Head, keys: &[Column], columns: &[Column]) -> Result<()> {
        let names = self.names(head);
        for row in 0..keys[0].len() {
            for key in keys {
                self.put(key, row, head.zone);
            }
            self.out.bytes.extend_from_slice(&names);
            for column in columns {
                self.put(column, row, head.zone);
            }
            self.end_row()?;
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        Ok(())
    }
}
