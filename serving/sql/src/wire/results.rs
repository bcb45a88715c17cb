//! An answer that is being sent, perhaps some rows at a time.

use arrow::array::RecordBatch;
use bytes::{BufMut, BytesMut};
use pgwire::messages::data::{FieldDescription, MESSAGE_TYPE_BYTE_DATA_ROW, RowDescription};
use weir_model::time::Zone;
use weir_postgres::binary;

use super::cells::Cells;
use super::writer::MessageWriter;
use crate::execute::{Column, ResultStream};
use crate::fault::Result;

/// Which columns or parameters are binary. One code stands for all, and none for text.
#[derive(Clone, Default)]
pub struct Formats(pub Vec<i16>);

impl Formats {
    pub fn is_binary(&self, index: usize) -> bool {
        self.0.get(if self.0.len() == 1 { 0 } else { index }) == Some(&1)
    }
}

pub fn description(columns: &[Column], formats: &Formats) -> RowDescription {
    let fields = columns.iter().enumerate().map(|(index, column)| {
        let name = column.name.replace('\0', "");
        let length = binary::length(&column.kind);
        let format = formats.is_binary(index).into();
        FieldDescription::new(name, 0, 0, column.kind.oid(), length, -1, format)
    });
    RowDescription::new(fields.collect())
}

pub fn oids(columns: &[Column]) -> Vec<u32> {
    columns.iter().map(|column| column.kind.oid()).collect()
}

/// Takes the columns of a batch, and the number of a row in it.
type RowVisitor<'a> = dyn FnMut(&mut [Cells], usize) -> Result<()> + 'a;

pub struct Results {
    pub columns: Vec<Column>,
    /// Dropped at its end, which frees its snapshot and its memory.
    stream: Option<ResultStream>,
    /// The rows of the last batch that are not yet sent.
    waiting: Option<RecordBatch>,
}

impl Results {
    pub fn new(stream: ResultStream) -> Results {
        Results {
            columns: stream.columns.clone(),
            stream: Some(stream),
            waiting: None,
        }
    }

    /// Sends at most `limit` rows, and gives how many.
    pub fn send(
        &mut self,
        limit: usize,
        formats: &Formats,
        zone: Zone,
        writer: &mut MessageWriter,
    ) -> Result<usize> {
        self.each_row(limit, formats, zone, &mut |columns, row| {
            writer.put_with(MESSAGE_TYPE_BYTE_DATA_ROW, |out| {
                write_row(columns, row, out)
            })
        })
    }

    /// Visits at most `limit` rows, and gives how many.
    pub fn each_row(
        &mut self,
        limit: usize,
        formats: &Formats,
        zone: Zone,
        visit: &mut RowVisitor,
    ) -> Result<usize> {
        let mut visited = 0;
        while visited < limit {
            let Some(mut stream) = self.stream.take() else {
                break;
            };
            let next = self.waiting.take().map(Ok).or_else(|| stream.next());
            let Some(batch) = next.transpose()? else {
                break;
            };
            let rows = batch.num_rows().min(limit - visited);
            let mut columns = Vec::new();
            for (index, array) in batch.columns().iter().enumerate() {
                let kind = self.columns[index].kind.in_zone(zone);
                let is_binary = formats.is_binary(index);
                columns.push(Cells::new(array.as_ref(), kind, is_binary, &stream.context));
            }
            for row in 0..rows {
                visit(&mut columns, row)?;
            }
            visited += rows;
            let left = batch.num_rows() - rows;
            self.waiting = (left > 0).then(|| batch.slice(rows, left));
            self.stream = Some(stream);
        }
        Ok(visited)
    }
}

/// The number of cells, and each cell after its length.
pub fn write_row(columns: &mut [Cells], row: usize, out: &mut BytesMut) -> Result<()> {
    out.put_i16(columns.len() as i16);
    for column in columns {
        match column.get(row)? {
            Some(cell) => {
                out.put_i32(cell.len() as i32);
                out.put_slice(cell);
            }
            None => out.put_i32(-1),
        }
    }
    Ok(())
}
