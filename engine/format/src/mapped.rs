//! The payload of a message that an erase has replaced: the readings that it gave and that remain.

use weir_model::reading::{Mark, Reading, Value};
use weir_model::time::Nanos;

use super::wire::{Put, Reader};
use super::{FormatError, Result};

/// Begins a reading with the same row as the one before.
const SAME_ROW: u8 = 0;
const NEW_ROW: u8 = 1;
/// Names a correction of the next reading.
const CORRECTION: u8 = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct MappedReading<'a> {
    pub dataset: &'a str,
    /// In their canonical spelling.
    pub tags: &'a str,
    pub field: &'a str,
    /// Empty if the value has none.
    pub unit: &'a str,
    /// Where the message had it.
    pub line: u32,
    /// The job that had last changed the rules of the dataset's history, or 0. The deletes and
    /// corrections before it are already applied, and spoke of other keys and times.
    pub ruled_by: u64,
    /// The jobs that have corrected it, oldest first. It has the value of the last.
    pub corrections: Vec<u64>,
    pub reading: Reading,
}

#[derive(Default)]
pub struct MappedWriter {
    payload: Vec<u8>,
    /// The last row, as it was written.
    row: Vec<u8>,
}

impl MappedWriter {
    pub fn push(&mut self, mapped: &MappedReading) {
        let reading = &mapped.reading;
        let mut row = Vec::with_capacity(self.row.len());
        row.put_bytes(mapped.dataset.as_bytes());
        row.put_bytes(mapped.tags.as_bytes());
        row.put_signed(reading.time);
        row.put_varint(mapped.line.into());
        row.put_varint(mapped.ruled_by);
        let out = &mut self.payload;
        for job in &mapped.corrections {
            out.push(CORRECTION);
            out.put_varint(*job);
        }
        if row == self.row {
            out.push(SAME_ROW);
        } else {
            out.push(NEW_ROW);
            out.extend_from_slice(&row);
            self.row = row;
        }
        let mut texts = Vec::new();
        let (value_type, bits) = reading.value.clone().pack(&mut texts);
        out.put_bytes(mapped.field.as_bytes());
        out.put_bytes(mapped.unit.as_bytes());
        out.put_signed(reading.duration);
        out.push(Mark::new(value_type, reading.quality).0);
        match texts.first() {
            Some(text) => out.put_bytes(text.as_bytes()),
            None => out.put_float(f64::from_bits(bits)),
        }
    }

    pub fn payload(&self) -> &[u8] {
        &self.payload
    }
}

#[derive(Clone, Copy)]
struct Row<'a> {
    dataset: &'a str,
    tags: &'a str,
    time: Nanos,
    line: u32,
    ruled_by: u64,
}

/// Calls `visit` with each reading of a payload, in order.
pub fn read(payload: &[u8], mut visit: impl FnMut(MappedReading)) -> Result<()> {
    let mut reader = Reader(payload);
    let mut row = None;
    while !reader.is_empty() {
        let mut corrections = Vec::new();
        let mut kind = reader.byte()?;
        while kind == CORRECTION {
            corrections.push(reader.varint()?);
            kind = reader.byte()?;
        }
        if kind == NEW_ROW {
            row = Some(Row {
                dataset: reader.text()?,
                tags: reader.text()?,
                time: reader.signed()?,
                line: reader.varint()? as u32,
                ruled_by: reader.varint()?,
            });
        }
        let row = row.ok_or(FormatError::Damaged("a reading has no row"))?;
        let field = reader.text()?;
        let unit = reader.text()?;
        let duration = reader.signed()?;
        let mark = Mark(reader.byte()?);
        let value = if mark.is_text() {
            Value::Text(reader.text()?.into())
        } else {
            Value::unpack(mark, reader.float()?.to_bits(), &[])
        };
        let reading = Reading {
            time: row.time,
            value,
            quality: mark.quality(),
            duration,
        };
        visit(MappedReading {
            dataset: row.dataset,
            tags: row.tags,
            field,
            unit,
            line: row.line,
            ruled_by: row.ruled_by,
            corrections,
            reading,
        });
    }
    Ok(())
}
