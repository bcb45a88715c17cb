//! Readings' values as an Arrow column of one type.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, NullBufferBuilder, StringBuilder, UInt64Array,
};
use arrow::buffer::Buffer;
use arrow::datatypes::DataType;
use weir_model::reading::{Quality, Readings, Value, ValueType};

pub struct Values {
    value_type: ValueType,
    bits: Vec<u64>,
    nulls: NullBufferBuilder,
    texts: StringBuilder,
}

impl Values {
    pub fn new(value_type: ValueType) -> Values {
        Values {
            value_type,
            bits: Vec::new(),
            nulls: NullBufferBuilder::new(0),
            texts: StringBuilder::with_capacity(0, 0),
        }
    }

    pub fn data_type(value_type: ValueType) -> DataType {
        match value_type {
            ValueType::Float => DataType::Float64,
            ValueType::Integer => DataType::Int64,
            ValueType::Unsigned => DataType::UInt64,
            ValueType::Boolean => DataType::Boolean,
            ValueType::Text => DataType::Utf8,
        }
    }

    pub fn push_nulls(&mut self, count: usize) {
        if self.value_type == ValueType::Text {
            self.texts.append_nulls(count);
        } else {
            self.bits.resize(self.bits.len() + count, 0);
            self.nulls.append_n_nulls(count);
        }
    }

    /// A bad reading is null unless it is to be kept.
    pub fn extend(&mut self, readings: &Readings, range: Range<usize>, keep_bad: bool) {
        if self.value_type != ValueType::Text
            && let Some(bits) = readings.plain(range.clone(), self.value_type)
        {
            self.bits.extend_from_slice(bits);
            self.nulls.append_n_non_nulls(bits.len());
            return;
        }
        for index in range {
            if keep_bad || readings.quality(index) != Quality::Bad {
                self.push(readings.value(index));
            } else {
                self.push_nulls(1);
            }
        }
    }

    #[inline]
    pub fn push(&mut self, value: Value) {
        let bits = match (self.value_type, value) {
            (ValueType::Text, Value::Text(text)) => return self.texts.append_value(text),
            (ValueType::Float, value) => value.number().map(f64::to_bits),
            (ValueType::Integer, Value::Integer(number)) => Some(number as u64),
            (ValueType::Unsigned, Value::Unsigned(number)) => Some(number),
            (ValueType::Boolean, Value::Boolean(truth)) => Some(truth.into()),
            _ => None,
        };
        match bits {
            Some(bits) => {
                self.bits.push(bits);
                self.nulls.append_non_null();
            }
            None => self.push_nulls(1),
        }
    }

    /// The column so far. The builder is left empty.
    pub fn finish(&mut self) -> ArrayRef {
        let bits = std::mem::take(&mut self.bits);
        let nulls = self.nulls.finish();
        match self.value_type {
            ValueType::Float => Arc::new(Float64Array::new(Buffer::from_vec(bits).into(), nulls)),
            ValueType::Integer => Arc::new(Int64Array::new(Buffer::from_vec(bits).into(), nulls)),
            ValueType::Unsigned => Arc::new(UInt64Array::new(bits.into(), nulls)),
            ValueType::Boolean => Arc::new(BooleanArray::new(
                bits.iter().map(|bit| *bit != 0).collect(),
                nulls,
            )),
            ValueType::Text => Arc::new(self.texts.finish()),
        }
    }
}
