//! An answer that is being sent, perhaps some rows at a time.

use std::ops::Range;

use arrow::datatypes::Schema;
use bytes::BufMut;
use pgwire::messages::data::{FieldDescription, MESSAGE_TYPE_BYTE_DATA_ROW, RowDescription};
use weir_core::time::Zone;

use super::outbox::Outbox;
use super::values::Column;
use crate::execute::Answer;
use crate::fault::Result;
use crate::postgres::pg_type;

/// Which columns or parameters are binary. One code stands for all, and none for text.
#[derive(Clone, Default)]
pub struct Formats(pub Vec<i16>);

impl Formats {
    pub fn is_binary(&self, index: usize) -> bool {
        self.0.get(if self.0.len() == 1 { 0 } else { index }) == Some(&1)
    }
}

pub fn description(schema: &Schema, formats: &Formats) -> RowDescription {
    let fields = schema.fields().iter().enumerate().map(|(index, field)| {
        let (name, oid) = (field.name().replace('\0', ""), pg_type(field.data_type()).oid());
        FieldDescription::new(name, 0, 0, oid, -1, -1, formats.is_binary(index).into())
    });
    RowDescription::new(fields.collect())
}

pub struct Results {
    pub description: RowDescription,
    /// Dropped at its end, which frees its snapshot and its memory.
    answer: Option<Answer>,
    formats: Formats,
    zone: Zone,
    columns: Vec<Column>,
    /// The rows of `columns` that are not yet sent.
    waiting: Range<usize>,
}

impl Results {
    pub fn new(answer: Answer, formats: Formats, zone: Zone) -> Results {
        let description = description(&answer.schema, &formats);
        Results { description, answer: Some(answer), formats, zone, columns: Vec::new(), waiting: 0..0 }
    }

    pub fn describe(&self, outbox: &mut Outbox) {
        let copy = |it: &FieldDescription| {
            FieldDescription::new(it.name.clone(), 0, 0, it.type_id, -1, -1, it.format_code)
        };
        outbox.put(RowDescription::new(self.description.fields.iter().map(copy).collect()));
    }

    /// Sends at most `limit` rows, and gives how many.
    pub fn send(&mut self, limit: usize, outbox: &mut Outbox) -> Result<usize> {
        let mut sent = 0;
        while sent < limit {
            if let Some(row) = self.waiting.next() {
                self.write(row, outbox);
                sent += 1;
                outbox.flush_if_full()?;
                continue;
            }
            let Some(mut answer) = self.answer.take() else { break };
            let Some(batch) = answer.next().transpose()? else { break };
            let columns = batch.columns().iter().enumerate();
            let columns =
                columns.map(|(index, array)| Column::new(array, self.formats.is_binary(index), self.zone));
            self.columns = columns.collect::<Result<_>>()?;
            (self.answer, self.waiting) = (Some(answer), 0..batch.num_rows());
        }
        Ok(sent)
    }

    fn write(&self, row: usize, outbox: &mut Outbox) {
        let out = &mut outbox.bytes;
        out.put_u8(MESSAGE_TYPE_BYTE_DATA_ROW);
        let start = out.len();
        out.put_i32(0);
        out.put_i16(self.columns.len() as i16);
        self.columns.iter().for_each(|column| column.write(row, out));
        let length = (out.len() - start) as i32;
        out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }
}
