//! A column that the formats give differently, such as an exact number or an interval.
//!
//! It is a struct of two columns: the values, for Arrow and Parquet, and their text, for CSV. The
//! name of the second says what JSON makes of the text.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, RecordBatch, RecordBatchOptions, StructArray,
};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use super::Format;
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    /// JSON has the text as a number.
    Number,
    /// The text is JSON already.
    Json,
    /// JSON has the text as a string, unless the values are lists.
    Text,
}

impl Spelling {
    fn name(self) -> &'static str {
        match self {
            Spelling::Number => "number",
            Spelling::Json => "json",
            Spelling::Text => "text",
        }
    }

    /// `None` for a plain column.
    pub(super) fn of(column: &DataType) -> Option<Spelling> {
        let DataType::Struct(parts) = column else {
            return None;
        };
        [Spelling::Number, Spelling::Json, Spelling::Text]
            .into_iter()
            .find(|spelling| parts[1].name() == spelling.name())
    }
}

pub fn spelled(values: ArrayRef, texts: ArrayRef, spelling: Spelling) -> ArrayRef {
    let part = |name: &str, column: ArrayRef| {
        let field = Field::new(name, column.data_type().clone(), true);
        (Arc::new(field), column)
    };
    Arc::new(StructArray::from(vec![
        part("values", values),
        part(spelling.name(), texts),
    ]))
}

/// A batch as Arrow or Parquet has it.
pub(crate) fn typed(batch: &RecordBatch, format: Format) -> Result<RecordBatch> {
    let is_plain = |column: &ArrayRef| {
        !matches!(
            column.data_type(),
            DataType::Struct(_) | DataType::Decimal128(..)
        )
    };
    if batch.columns().iter().all(is_plain) {
        return Ok(batch.clone());
    }
    let mut fields = Vec::new();
    let mut columns = Vec::new();
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let column = values(column, field.name(), format)?;
        fields.push(Field::clone(field).with_data_type(column.data_type().clone()));
        columns.push(column);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    let schema = Arc::new(Schema::new(fields));
    Ok(RecordBatch::try_new_with_options(
        schema, columns, &options,
    )?)
}

pub(crate) fn typed_schema(schema: &SchemaRef, format: Format) -> Result<SchemaRef> {
    Ok(typed(&RecordBatch::new_empty(schema.clone()), format)?.schema())
}

fn values(column: &ArrayRef, name: &str, format: Format) -> Result<ArrayRef> {
    match column.data_type() {
        DataType::Struct(parts) => {
            // Parquet has no type for an interval of nanoseconds.
            let as_text =
                format == Format::Parquet && matches!(parts[0].data_type(), DataType::Interval(_));
            values(
                column.as_struct().column(usize::from(as_text)),
                name,
                format,
            )
        }
        DataType::List(_) => {
            let (_, offsets, items, nulls) = column.as_list::<i32>().clone().into_parts();
            let items = values(&items, name, format)?;
            let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
            Ok(Arc::new(ListArray::try_new(item, offsets, items, nulls)?))
        }
        DataType::Decimal128(_, 0) => {
            let strict = CastOptions {
                safe: false,
                ..CastOptions::default()
            };
            cast_with_options(column, &DataType::Int64, &strict).map_err(|_| {
                Error::Invalid(format!(
                    "the column {name:?} has a number that does not fit a bigint; cast it with ::float8, or with ::text to keep every digit"
                ))
            })
        }
        _ => Ok(column.clone()),
    }
}
