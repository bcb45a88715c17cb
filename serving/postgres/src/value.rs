//! One cell, and the way between cells and Arrow arrays.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryBuilder, BooleanArray, ListArray,
    PrimitiveArray, StringBuilder, StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    Date32Type, Decimal128Type, Field, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    IntervalMonthDayNanoType, Time64NanosecondType, TimestampNanosecondType, UInt64Type,
};
use weir_model::time::Nanos;

use crate::types::record_fields;
use crate::{Error, Numeric, Result, State, Type};

/// Months, days and nanoseconds. Its own order and equality are not SQL's, so compare keys.
pub type Interval = arrow::datatypes::IntervalMonthDayNano;

/// The most that a `Type::Whole` holds.
const MAX_WHOLE: u128 = 10u128.pow(38) - 1;

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Bool(bool),
    /// Of any integer type, an OID or a `Reg`.
    Int(i64),
    Float(f64),
    /// `Whole` and `Unsigned` too.
    Numeric(Numeric),
    /// JSON too.
    Text(String),
    Bytes(Vec<u8>),
    /// Days since 1970.
    Date(i32),
    /// Since midnight.
    Time(Nanos),
    /// With or without a zone.
    Timestamp(Nanos),
    Interval(Interval),
    Array(Vec<Value>),
    Record(Vec<Value>),
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    pub fn at(array: &dyn Array, row: usize, kind: &Type) -> Value {
        fn cell<T: ArrowPrimitiveType>(array: &dyn Array, row: usize) -> T::Native {
            array.as_primitive::<T>().value(row)
        }
        if array.is_null(row) {
            return Value::Null;
        }
        match kind {
            Type::Bool => Value::Bool(array.as_boolean().value(row)),
            Type::Int2 => Value::Int(cell::<Int16Type>(array, row).into()),
            Type::Int4 => Value::Int(cell::<Int32Type>(array, row).into()),
            Type::Int8 | Type::Oid | Type::Reg(_) => Value::Int(cell::<Int64Type>(array, row)),
            Type::Unsigned => Value::Numeric(i128::from(cell::<UInt64Type>(array, row)).into()),
            Type::Whole => Value::Numeric(cell::<Decimal128Type>(array, row).into()),
            Type::Numeric => Value::Numeric(Numeric::read(array.as_binary::<i32>().value(row))),
            Type::Float4 => Value::Float(cell::<Float32Type>(array, row).into()),
            Type::Float8 => Value::Float(cell::<Float64Type>(array, row)),
            Type::Unknown | Type::Text | Type::Json | Type::Jsonb => {
                Value::Text(array.as_string::<i32>().value(row).to_owned())
            }
            Type::Bytea => Value::Bytes(array.as_binary::<i32>().value(row).to_vec()),
            Type::Date => Value::Date(cell::<Date32Type>(array, row)),
            Type::Time => Value::Time(cell::<Time64NanosecondType>(array, row)),
            Type::Timestamp | Type::TimestampTz(_) => {
                Value::Timestamp(cell::<TimestampNanosecondType>(array, row))
            }
            Type::Interval => Value::Interval(cell::<IntervalMonthDayNanoType>(array, row)),
            Type::Array(element) => {
                Value::Array(Value::all(&array.as_list::<i32>().value(row), element))
            }
            Type::Record(fields) => {
                let columns = array.as_struct().columns().iter().zip(fields.iter());
                let cells = columns.map(|(column, (_, kind))| Value::at(column, row, kind));
                Value::Record(cells.collect())
            }
        }
    }

    pub fn all(array: &dyn Array, kind: &Type) -> Vec<Value> {
        (0..array.len())
            .map(|row| Value::at(array, row, kind))
            .collect()
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Value>()
            + match self {
                Value::Text(text) => text.len(),
                Value::Bytes(bytes) => bytes.len(),
                Value::Numeric(number) => number.heap_bytes(),
                Value::Array(parts) | Value::Record(parts) => parts.iter().map(Value::bytes).sum(),
                _ => 0,
            }
    }

    fn whole(&self) -> Option<i128> {
        match self {
            Value::Int(number) => Some((*number).into()),
            Value::Numeric(number) => number.to_i128(),
            _ => None,
        }
    }
}

/// Fails if a number is out of the type's range. A value of another type is a bug, and panics.
pub fn array_of(values: Vec<Value>, kind: &Type) -> Result<ArrayRef> {
    match kind {
        Type::Bool => {
            let truths = values.iter().map(|value| match value {
                Value::Bool(truth) => Some(*truth),
                other => expect_null(other, kind),
            });
            Ok(Arc::new(truths.collect::<BooleanArray>()))
        }
        Type::Int2 => integers::<Int16Type>(&values, kind),
        Type::Int4 => integers::<Int32Type>(&values, kind),
        Type::Int8 | Type::Oid | Type::Reg(_) => integers::<Int64Type>(&values, kind),
        Type::Unsigned => integers::<UInt64Type>(&values, kind),
        Type::Whole => primitives::<Decimal128Type>(&values, kind, |value| {
            value
                .whole()
                .filter(|whole| whole.unsigned_abs() <= MAX_WHOLE)
        }),
        Type::Float4 => primitives::<Float32Type>(&values, kind, |value| match *value {
            Value::Float(wide) => {
                let narrow = wide as f32;
                let is_lost =
                    narrow.is_finite() != wide.is_finite() || (narrow == 0.0) != (wide == 0.0);
                (!is_lost).then_some(narrow)
            }
            _ => expect_null(value, kind),
        }),
        Type::Float8 => primitives::<Float64Type>(&values, kind, |value| match value {
            Value::Float(number) => Some(*number),
            other => expect_null(other, kind),
        }),
        Type::Date => primitives::<Date32Type>(&values, kind, |value| match value {
            Value::Date(days) => Some(*days),
            other => expect_null(other, kind),
        }),
        Type::Time => primitives::<Time64NanosecondType>(&values, kind, |value| match value {
            Value::Time(nanos) => Some(*nanos),
            other => expect_null(other, kind),
        }),
        Type::Timestamp | Type::TimestampTz(_) => {
            primitives::<TimestampNanosecondType>(&values, kind, |value| match value {
                Value::Timestamp(nanos) => Some(*nanos),
                other => expect_null(other, kind),
            })
        }
        Type::Interval => {
            primitives::<IntervalMonthDayNanoType>(&values, kind, |value| match value {
                Value::Interval(interval) => Some(*interval),
                other => expect_null(other, kind),
            })
        }
        Type::Unknown | Type::Text | Type::Json | Type::Jsonb => {
            check_offsets(&values)?;
            let mut texts = StringBuilder::with_capacity(values.len(), 0);
            for value in &values {
                texts.append_option(match value {
                    Value::Text(text) => Some(text),
                    other => expect_null(other, kind),
                });
            }
            Ok(Arc::new(texts.finish()))
        }
        Type::Numeric | Type::Bytea => binaries(&values, kind),
        Type::Array(element) => lists(values, element),
        Type::Record(fields) => records(values, fields),
    }
}

fn expect_null<T>(value: &Value, kind: &Type) -> Option<T> {
    assert!(value.is_null(), "{value:?} is not of the type {kind}");
    None
}

/// Arrow would panic past this size.
fn check_offsets(values: &[Value]) -> Result<()> {
    if values.iter().map(Value::bytes).sum::<usize>() > i32::MAX as usize {
        return Err(Error::new(
            State::TooMuch,
            "the values of a few rows pass 2 GiB; make shorter ones",
        ));
    }
    Ok(())
}

fn integers<T>(values: &[Value], kind: &Type) -> Result<ArrayRef>
where
    T: ArrowPrimitiveType<Native: TryFrom<i128>>,
{
    primitives::<T>(values, kind, |value| value.whole()?.try_into().ok())
}

/// `native` gives nothing for a value that is out of range.
fn primitives<T: ArrowPrimitiveType>(
    values: &[Value],
    kind: &Type,
    native: impl Fn(&Value) -> Option<T::Native>,
) -> Result<ArrayRef> {
    let mut cells = Vec::with_capacity(values.len());
    for value in values {
        cells.push(match value {
            Value::Null => T::Native::default(),
            _ => native(value).ok_or_else(|| Error::out_of_range(kind))?,
        });
    }
    let array = PrimitiveArray::<T>::new(cells.into(), nulls(values));
    Ok(Arc::new(array.with_data_type(kind.arrow())))
}

fn nulls(values: &[Value]) -> Option<NullBuffer> {
    let valid = values.iter().map(|value| !value.is_null());
    values.iter().any(Value::is_null).then(|| valid.collect())
}

fn binaries(values: &[Value], kind: &Type) -> Result<ArrayRef> {
    check_offsets(values)?;
    let mut cells = BinaryBuilder::with_capacity(values.len(), 0);
    let mut encoded = Vec::new();
    for value in values {
        encoded.clear();
        match value {
            Value::Bytes(bytes) => encoded.extend(bytes),
            Value::Numeric(number) => number.write(&mut encoded),
            Value::Int(number) => Numeric::from(*number).write(&mut encoded),
            other => {
                cells.append_option(expect_null::<&[u8]>(other, kind));
                continue;
            }
        }
        cells.append_value(&encoded);
    }
    Ok(Arc::new(cells.finish()))
}

fn lists(values: Vec<Value>, element: &Type) -> Result<ArrayRef> {
    let nulls = nulls(&values);
    let mut lengths = Vec::with_capacity(values.len());
    let mut elements = Vec::new();
    for value in values {
        let own = match value {
            Value::Array(own) => own,
            other => expect_null(&other, element).unwrap_or_default(),
        };
        lengths.push(own.len());
        elements.extend(own);
    }
    let field = Arc::new(Field::new_list_field(element.arrow(), true));
    let offsets = OffsetBuffer::from_lengths(lengths);
    Ok(Arc::new(ListArray::try_new(
        field,
        offsets,
        array_of(elements, element)?,
        nulls,
    )?))
}

fn records(values: Vec<Value>, fields: &[(String, Type)]) -> Result<ArrayRef> {
    let nulls = nulls(&values);
    let rows = values.len();
    let mut columns = vec![Vec::new(); fields.len()];
    for value in values {
        let cells = match value {
            Value::Record(cells) => cells,
            _ => vec![Value::Null; fields.len()],
        };
        for (column, cell) in columns.iter_mut().zip(cells) {
            column.push(cell);
        }
    }
    let arrays = columns.into_iter().zip(fields);
    let arrays = arrays.map(|(column, (_, kind))| array_of(column, kind));
    let arrays = arrays.collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new_with_length(
        record_fields(fields),
        arrays,
        nulls,
        rows,
    )?))
}

macro_rules! from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Value {
                Value::$variant(value.into())
            }
        }
    )*};
}

from!(bool => Bool, i32 => Int, i64 => Int, f64 => Float, Numeric => Numeric, String => Text, &str => Text, Interval => Interval);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Null, Into::into)
    }
}
