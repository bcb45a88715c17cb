//! Any Arrow table, in each format. JSON gives instants in UTC, and CSV in their column's zone.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Float64Type, Int64Type, SchemaRef, TimeUnit, TimestampNanosecondType,
};
use arrow::error::ArrowError;
use arrow::ipc::writer::StreamWriter;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use weir_model::time::Zone;

use super::csv::put_cell;
use super::json::put_text;
use super::{Format, Spool, Times};
use crate::error::Result;

/// A Parquet row group is held until it is whole.
const ROW_GROUP_BYTES: usize = 16 << 20;

pub enum Table {
    Json { rows: usize },
    Csv,
    Arrow(Box<StreamWriter<Vec<u8>>>),
    Parquet(Box<ArrowWriter<Vec<u8>>>),
}

impl Table {
    pub fn begin(format: Format, schema: &SchemaRef, out: &mut Spool) -> Result<Table> {
        let names = schema.fields().iter().map(|field| field.name());
        Ok(match format {
            Format::Json => {
                out.put(&format!(
                    "{{\"columns\":{},\"rows\":[",
                    serde_json::json!(names.collect::<Vec<_>>())
                ));
                Table::Json { rows: 0 }
            }
            Format::Csv => {
                for (index, name) in names.enumerate() {
                    out.put(if index > 0 { "," } else { "" });
                    put_cell(&mut out.bytes, name);
                }
                out.put("\n");
                Table::Csv
            }
            Format::Arrow => Table::Arrow(Box::new(StreamWriter::try_new(Vec::new(), schema)?)),
            Format::Parquet => {
                let settings = WriterProperties::builder()
                    .set_compression(Compression::SNAPPY)
                    .build();
                let writer = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(settings));
                Table::Parquet(Box::new(writer.map_err(ArrowError::from)?))
            }
        })
    }

    pub fn write(&mut self, batch: &RecordBatch, out: &mut Spool) -> Result<()> {
        match self {
            Table::Arrow(writer) => {
                writer.write(batch)?;
                out.bytes.append(writer.get_mut());
            }
            Table::Parquet(writer) => {
                writer.write(batch).map_err(ArrowError::from)?;
                if writer.memory_size() > ROW_GROUP_BYTES {
                    writer.flush().map_err(ArrowError::from)?;
                }
                out.bytes.append(writer.inner_mut());
            }
            Table::Json { .. } | Table::Csv => self.write_text(batch, out)?,
        }
        out.pass_on()
    }

    fn write_text(&mut self, batch: &RecordBatch, out: &mut Spool) -> Result<()> {
        let json = matches!(self, Table::Json { .. });
        let mut columns = batch
            .columns()
            .iter()
            .map(|column| Cells::of(column, json))
            .collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            if let Table::Json { rows } = self {
                out.put(if *rows > 0 { ",[" } else { "[" });
                *rows += 1;
            }
            for (index, column) in columns.iter_mut().enumerate() {
                out.put(if index > 0 { "," } else { "" });
                column.put(row, json, out);
            }
            // A line with nothing on it is no row to a reader of CSV.
            let blank =
                !json && columns.len() == 1 && out.bytes.last().is_none_or(|last| *last == b'\n');
            out.put(if json {
                "]"
            } else if blank {
                "\"\"\n"
            } else {
                "\n"
            });
            out.pass_on()?;
        }
        Ok(())
    }

    pub fn end(self, out: &mut Spool) -> Result<()> {
        match self {
            Table::Json { .. } => out.put("]}\n"),
            Table::Csv => {}
            Table::Arrow(writer) => out.bytes.extend(writer.into_inner()?),
            Table::Parquet(writer) => out
                .bytes
                .extend(writer.into_inner().map_err(ArrowError::from)?),
        }
        Ok(())
    }
}

/// The zone of a column of instants. It is UTC for any other column.
pub fn zone_of(column: &DataType) -> Zone {
    match column {
        DataType::Timestamp(_, Some(name)) => name.parse().unwrap_or(Zone::UTC),
        _ => Zone::UTC,
    }
}

/// A column, cast to one of the few types that are written as text.
struct Cells {
    array: ArrayRef,
    style: Style,
}

enum Style {
    Instant(Times, Zone),
    Float,
    Integer,
    /// Text that is a number or a boolean.
    Bare,
    Text,
    List(Box<Cells>),
}

impl Cells {
    fn of(column: &ArrayRef, json: bool) -> Result<Cells> {
        let shown_in = if json {
            Zone::UTC
        } else {
            zone_of(column.data_type())
        };
        let (to, style) = match column.data_type() {
            DataType::Timestamp(_, Some(zone)) => (
                DataType::Timestamp(TimeUnit::Nanosecond, Some(zone.clone())),
                Style::Instant(Times::new(None), shown_in),
            ),
            DataType::List(_) if json => {
                let items = Cells::of(column.as_list::<i32>().values(), json)?;
                (column.data_type().clone(), Style::List(Box::new(items)))
            }
            number if number.is_floating() => (DataType::Float64, Style::Float),
            number if number.is_signed_integer() => (DataType::Int64, Style::Integer),
            other if other.is_numeric() || *other == DataType::Boolean => {
                (DataType::Utf8, Style::Bare)
            }
            _ => (DataType::Utf8, Style::Text),
        };
        Ok(Cells {
            array: cast(column, &to)?,
            style,
        })
    }

    fn put(&mut self, row: usize, json: bool, out: &mut Spool) {
        let array = &self.array;
        let (null, quote) = if json { ("null", "\"") } else { ("", "") };
        match &mut self.style {
            _ if array.is_null(row) => out.put(null),
            Style::Instant(times, zone) => times.put(
                out,
                array.as_primitive::<TimestampNanosecondType>().value(row),
                *zone,
                quote,
            ),
            Style::Float => out.put_float(array.as_primitive::<Float64Type>().value(row), null),
            Style::Integer => out.put_integer(array.as_primitive::<Int64Type>().value(row)),
            Style::Bare => out.put(array.as_string::<i32>().value(row)),
            Style::Text if json => put_text(out, Some(array.as_string::<i32>().value(row))),
            Style::Text => put_cell(&mut out.bytes, array.as_string::<i32>().value(row)),
            Style::List(items) => {
                let offsets = array.as_list::<i32>().value_offsets();
                out.put("[");
                for item in offsets[row]..offsets[row + 1] {
                    out.put(if item > offsets[row] { "," } else { "" });
                    items.put(item as usize, json, out);
                }
                out.put("]");
            }
        }
    }
}
