//! An answer that is being sent, perhaps some rows at a time.

use std::collections::HashMap;
use std::ops::Range;

use arrow::datatypes::Schema;
use bytes::BufMut;
use pgwire::messages::data::{FieldDescription, MESSAGE_TYPE_BYTE_DATA_ROW, RowDescription};
use weir_model::time::Zone;

use super::commands::Command;
use super::values::Column;
use super::writer::MessageWriter;
use crate::execute::ResultStream;
use crate::fault::{Fault, Result};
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
        let name = field.name().replace('\0', "");
        let oid = pg_type(field.data_type()).oid();
        FieldDescription::new(name, 0, 0, oid, -1, -1, formats.is_binary(index).into())
    });
    RowDescription::new(fields.collect())
}

pub struct Results {
    description: RowDescription,
    /// Dropped at its end, which frees its snapshot and its memory.
    stream: Option<ResultStream>,
    formats: Formats,
    zone: Zone,
    columns: Vec<Column>,
    /// The rows of `columns` that are not yet sent.
    waiting: Range<usize>,
}

impl Results {
    pub fn new(stream: ResultStream, formats: Formats, zone: Zone) -> Results {
        let description = description(&stream.schema, &formats);
        Results {
            description,
            stream: Some(stream),
            formats,
            zone,
            columns: Vec::new(),
            waiting: 0..0,
        }
    }

    pub fn column_types(&self) -> impl Iterator<Item = u32> {
        self.description.fields.iter().map(|field| field.type_id)
    }

    pub fn describe(&self, writer: &mut MessageWriter) {
        let copy = |field: &FieldDescription| {
            FieldDescription::new(
                field.name.clone(),
                0,
                0,
                field.type_id,
                -1,
                -1,
                field.format_code,
            )
        };
        writer.put(RowDescription::new(
            self.description.fields.iter().map(copy).collect(),
        ));
    }

    /// Sends at most `limit` rows, and gives how many.
    pub fn send(&mut self, limit: usize, writer: &mut MessageWriter) -> Result<usize> {
        let mut sent = 0;
        while sent < limit {
            if let Some(row) = self.waiting.next() {
                self.write(row, writer);
                sent += 1;
                writer.flush_if_full()?;
                continue;
            }
            let Some(mut stream) = self.stream.take() else {
                break;
            };
            let Some(batch) = stream.next().transpose()? else {
                break;
            };
            let columns = batch.columns().iter().enumerate();
            let columns = columns
                .map(|(index, array)| Column::new(array, self.formats.is_binary(index), self.zone));
            self.columns = columns.collect::<Result<_>>()?;
            self.stream = Some(stream);
            self.waiting = 0..batch.num_rows();
        }
        Ok(sent)
    }

    fn write(&self, row: usize, writer: &mut MessageWriter) {
        let out = &mut writer.bytes;
        out.put_u8(MESSAGE_TYPE_BYTE_DATA_ROW);
        let start = out.len();
        out.put_i32(0);
        out.put_i16(self.columns.len() as i16);
        for column in &self.columns {
            column.write(row, out);
        }
        let length = (out.len() - start) as i32;
        out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }
}

pub enum Portal {
    Results(Box<Results>),
    Command(Command),
}

pub fn no_portal(name: &str) -> Fault {
    Fault::new(
        "34000",
        format!("there is no cursor {name:?}; one lasts only until its transaction ends"),
    )
}

/// The rows that a portal gives, if it gives any.
pub fn results<'a>(
    portals: &'a HashMap<String, Portal>,
    name: &str,
) -> Result<Option<&'a Results>> {
    match portals.get(name).ok_or_else(|| no_portal(name))? {
        Portal::Results(results) => Ok(Some(results)),
        Portal::Command(Command::Fetch(cursor, _)) => match portals.get(cursor) {
            Some(Portal::Results(results)) => Ok(Some(results)),
            _ => Err(no_portal(cursor)),
        },
        Portal::Command(_) => Ok(None),
    }
}
