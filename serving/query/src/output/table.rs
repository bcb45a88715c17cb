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
use super::{Format, Spelling, Spool, Times, typed, typed_schema};
use crate::error::Result;

/// A Parquet row group is held until it is whole.
const ROW_GROUP_BYTES: usize = 16 << 20;

pub enum Table {
    Json { rows: usize, as_text: bool },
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
                Table::Json {
                    rows: 0,
                    as_text: false,
                }
            }
            Format::Csv => {
                for (index, name) in names.enumerate() {
                    out.put(if index > 0 { "," } else { "" });
                    put_cell(&mut out.bytes, name);
                }
                out.put("\n");
                Table::Csv
            }
            Format::Arrow => {
                let schema = typed_schema(schema, format)?;
                Table::Arrow(Box::new(StreamWriter::try_new(Vec::new(), &schema)?))
            }
            Format::Parquet => {
                let settings = WriterProperties::builder()
                    .set_compression(Compression::SNAPPY)
                    .build();
                let schema = typed_schema(schema, format)?;
                let writer = ArrowWriter::try_new(Vec::new(), schema, Some(settings));
                Table::Parquet(Box::new(writer.map_err(ArrowError::from)?))
            }
        })
    }

    /// JSON for a program that draws a table. Exact numbers, arrays and JSON are strings, as CSV spells
    /// them, and `numbers` lists the columns whose strings are numbers.
    pub fn begin_as_text(schema: &SchemaRef, out: &mut Spool) -> Table {
        let mut names = Vec::new();
        let mut numbers = Vec::new();
        for (index, field) in schema.fields().iter().enumerate() {
            names.push(field.name());
            if is_exact_number(field.data_type()) {
                numbers.push(index);
            }
        }
        out.put(&format!(
            "{{\"columns\":{},\"numbers\":{},\"rows\":[",
            serde_json::json!(names),
            serde_json::json!(numbers)
        ));
        Table::Json {
            rows: 0,
            as_text: true,
        }
    }

    pub fn write(&mut self, batch: &RecordBatch, out: &mut Spool) -> Result<()> {
        match self {
            Table::Arrow(writer) => {
                writer.write(&typed(batch, Format::Arrow)?)?;
                out.bytes.append(writer.get_mut());
            }
            Table::Parquet(writer) => {
                let batch = typed(batch, Format::Parquet)?;
                writer.write(&batch).map_err(ArrowError::from)?;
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
        let as_text = matches!(self, Table::Json { as_text: true, .. });
        let mut columns = batch
            .columns()
            .iter()
            .map(|column| Cells::of(column, json, as_text))
            .collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            if let Table::Json { rows, .. } = self {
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

fn is_exact_number(column: &DataType) -> bool {
    matches!(column, DataType::Decimal128(..)) || Spelling::of(column) == Some(Spelling::Number)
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
    /// Text that is a number, a boolean or JSON.
    Bare,
    Text,
    List(Box<Cells>),
}

impl Cells {
    fn of(column: &ArrayRef, json: bool, as_text: bool) -> Result<Cells> {
        if let Some(spelling) = Spelling::of(column.data_type()) {
            let parts = column.as_struct().columns();
            let style = match spelling {
                _ if as_text => Style::Text,
                Spelling::Number => Style::Bare,
                Spelling::Json if json => Style::Bare,
                Spelling::Text if json && matches!(parts[0].data_type(), DataType::List(_)) => {
                    return Cells::of(&parts[0], json, as_text);
                }
                _ => Style::Text,
            };
            let array = parts[1].clone();
            return Ok(Cells { array, style });
        }
        if *column.data_type() == DataType::Float32 {
            // Widened directly, 1.1 would be written as 1.100000023841858.
            let wide = cast(&cast(column, &DataType::Utf8)?, &DataType::Float64)?;
            return Cells::of(&wide, json, as_text);
        }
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
                let items = Cells::of(column.as_list::<i32>().values(), json, as_text)?;
                (column.data_type().clone(), Style::List(Box::new(items)))
            }
            number if as_text && is_exact_number(number) => (DataType::Utf8, Style::Text),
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
