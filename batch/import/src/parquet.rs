//! A Parquet file as a table, a row group at a time. Each column keeps its type.

use std::fs::File;
use std::path::Path;

use chrono::{DateTime, NaiveDate};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;
use parquet::schema::types::Type;
use weir_model::reading::ValueType;
use weir_pipeline::ReadError;
use weir_pipeline::read::table::{Row, RowIterator, Sheet};

pub(super) struct Parquet<'a>(pub &'a Path);

/// For a column of timestamps: its nanoseconds a count, and whether they are UTC or on a local clock.
fn clock(column: &Type) -> Option<(i64, bool)> {
    let Some(LogicalType::Timestamp(stamp)) = column.get_basic_info().logical_type_ref() else {
        return None;
    };
    let unit = match stamp.unit {
        TimeUnit::MILLIS => 1_000_000,
        TimeUnit::MICROS => 1_000,
        TimeUnit::NANOS => 1,
    };
    Some((unit, stamp.is_adjusted_to_u_t_c))
}

fn text(field: &Field, clock: Option<(i64, bool)>) -> String {
    let stamp = |count: i64, unit: i64| {
        let time = DateTime::from_timestamp_nanos(count.saturating_mul(unit)).naive_utc();
        let is_utc = clock.is_none_or(|(_, utc)| utc);
        format!("{time}{}", if is_utc { "Z" } else { "" })
    };
    match (field, clock) {
        (Field::Null, _) => String::new(),
        (Field::Str(text), _) => text.clone(),
        (Field::Bytes(bytes), _) => String::from_utf8_lossy(bytes.data()).into_owned(),
        (Field::Float(number), _) => format!("{:?}", f64::from(*number)),
        (Field::Double(number), _) => format!("{number:?}"),
        (Field::Date(days), _) => NaiveDate::from_epoch_days(*days)
            .map(|date| date.to_string())
            .unwrap_or_default(),
        (Field::TimestampMillis(count), _) => stamp(*count, 1_000_000),
        (Field::TimestampMicros(count), _) => stamp(*count, 1_000),
        (Field::Long(count), Some((unit, _))) => stamp(*count, unit),
        (other, _) => other.to_string(),
    }
}

#[derive(Debug, thiserror::Error)]
#[error("it is not Parquet that Weir can read ({cause}); write it again")]
struct ParquetError {
    cause: String,
}

fn broken(cause: impl std::fmt::Display) -> ReadError {
    ReadError::external(ParquetError {
        cause: cause.to_string(),
    })
}

impl Parquet<'_> {
    fn open(&self) -> Result<SerializedFileReader<File>, ReadError> {
        SerializedFileReader::new(File::open(self.0).map_err(broken)?).map_err(broken)
    }
}

impl Sheet for Parquet<'_> {
    fn rows(&self) -> Result<RowIterator<'_>, ReadError> {
        let reader = self.open()?;
        let columns = reader.metadata().file_metadata().schema().get_fields();
        let header = Row {
            line: 1,
            cells: columns.iter().map(|column| column.name()).collect(),
        };
        let clocks: Vec<_> = columns.iter().map(|column| clock(column)).collect();
        let rows = RowIter::from_file_into(Box::new(reader))
            .zip(2..)
            .map(move |(row, line)| {
                Ok(Row {
                    line,
                    cells: row
                        .map_err(broken)?
                        .get_column_iter()
                        .zip(&clocks)
                        .map(|((_, field), clock)| text(field, *clock))
                        .collect(),
                })
            });
        Ok(Box::new(std::iter::once(Ok(header)).chain(rows)))
    }

    fn types(&self) -> Option<Vec<ValueType>> {
        let reader = self.open().ok()?;
        let columns = reader.metadata().file_metadata().schema().get_fields();
        Some(columns.iter().map(|column| value_type(column)).collect())
    }
}

fn value_type(column: &Type) -> ValueType {
    let physical = column.is_primitive().then(|| column.get_physical_type());
    match (physical, column.get_basic_info().converted_type()) {
        (_, ConvertedType::DECIMAL) | (Some(Physical::FLOAT | Physical::DOUBLE), _) => {
            ValueType::Float
        }
        (
            _,
            ConvertedType::UINT_8
            | ConvertedType::UINT_16
            | ConvertedType::UINT_32
            | ConvertedType::UINT_64,
        ) => ValueType::Unsigned,
        (
            _,
            ConvertedType::DATE
            | ConvertedType::TIME_MILLIS
            | ConvertedType::TIME_MICROS
            | ConvertedType::TIMESTAMP_MILLIS
            | ConvertedType::TIMESTAMP_MICROS,
        ) => ValueType::Text,
        (Some(Physical::INT32 | Physical::INT64), _) if clock(column).is_none() => {
            ValueType::Integer
        }
        (Some(Physical::BOOLEAN), _) => ValueType::Boolean,
        _ => ValueType::Text,
    }
}
