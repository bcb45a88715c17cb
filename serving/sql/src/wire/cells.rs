//! Spells the cells of one column as PostgreSQL does, in text or in binary.

use std::fmt::Write;

use arrow::array::{Array, AsArray, StringArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{Float64Type, Int64Type, TimestampNanosecondType, UInt64Type};
use weir_postgres::{Context, Type, Value, binary, text};

use crate::fault::Result;

/// The types of readings are read without finding the array's type again for each cell.
#[derive(Clone, Copy)]
enum Source<'a> {
    Text(&'a StringArray),
    Int8(&'a [i64]),
    Unsigned(&'a [u64]),
    Float8(&'a [f64]),
    Timestamp(&'a [i64]),
    Other(&'a dyn Array),
}

pub struct Cells<'a> {
    source: Source<'a>,
    nulls: Option<&'a NullBuffer>,
    kind: Type,
    is_binary: bool,
    context: &'a Context,
    text: String,
    bytes: Vec<u8>,
}

impl<'a> Cells<'a> {
    /// Times are shown in the zone of `kind`.
    pub fn new(array: &'a dyn Array, kind: Type, is_binary: bool, context: &'a Context) -> Self {
        let source = match kind {
            Type::Text | Type::Json => Source::Text(array.as_string::<i32>()),
            Type::Int8 => Source::Int8(array.as_primitive::<Int64Type>().values()),
            Type::Unsigned => Source::Unsigned(array.as_primitive::<UInt64Type>().values()),
            Type::Float8 => Source::Float8(array.as_primitive::<Float64Type>().values()),
            Type::Timestamp | Type::TimestampTz(_) => {
                Source::Timestamp(array.as_primitive::<TimestampNanosecondType>().values())
            }
            _ => Source::Other(array),
        };
        Cells {
            source,
            nulls: array.nulls(),
            kind,
            is_binary,
            context,
            text: String::new(),
            bytes: Vec::new(),
        }
    }

    /// None for NULL.
    pub fn get(&mut self, row: usize) -> Result<Option<&[u8]>> {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return Ok(None);
        }
        let value = match self.source {
            Source::Text(texts) => return Ok(Some(texts.value(row).as_bytes())),
            Source::Int8(numbers) => Value::Int(numbers[row]),
            Source::Unsigned(numbers) => Value::Int(binary::bigint(numbers[row].into())?),
            Source::Float8(numbers) => Value::Float(numbers[row]),
            Source::Timestamp(times) => Value::Timestamp(times[row]),
            Source::Other(array) => Value::at(array, row, &self.kind),
        };
        // Writing in binary is also what finds an unsigned element that is too large.
        if self.is_binary || matches!(self.kind.element(), Some(Type::Unsigned)) {
            self.bytes.clear();
            binary::write(&value, &self.kind, &mut self.bytes)?;
        }
        if self.is_binary {
            return Ok(Some(&self.bytes));
        }
        self.text.clear();
        match value {
            Value::Int(number) => write!(self.text, "{number}").expect("a string takes any text"),
            other => text::print(&other, &self.kind, self.context, &mut self.text),
        }
        Ok(Some(self.text.as_bytes()))
    }
}
