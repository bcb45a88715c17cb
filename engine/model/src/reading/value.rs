//! A value with its type and quality. It packs into a mark and 64 bits, and comes back unchanged.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ValueType {
    #[serde(alias = "f64")]
    Float,
    #[serde(alias = "i64", alias = "int")]
    Integer,
    #[serde(alias = "u64", alias = "uint")]
    Unsigned,
    #[serde(alias = "bool")]
    Boolean,
    #[serde(alias = "string")]
    Text,
}

/// A set of the types that values have had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Types(pub u8);

impl Types {
    #[inline]
    pub fn of(value_type: ValueType) -> Types {
        Types(1 << value_type as u8)
    }

    #[inline]
    pub fn add(&mut self, other: Types) {
        self.0 |= other.0;
    }

    #[inline]
    pub fn has(self, value_type: ValueType) -> bool {
        self.0 & Types::of(value_type).0 != 0
    }

    /// The one type that can show every value that is not text, if there is any such value.
    pub fn for_numbers(self) -> Option<ValueType> {
        let all = [
            ValueType::Float,
            ValueType::Integer,
            ValueType::Unsigned,
            ValueType::Boolean,
        ];
        all.into_iter()
            .filter(|one| self.has(*one))
            .reduce(|_, _| ValueType::Float)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Quality {
    #[default]
    Good,
    Estimated,
    Bad,
}

impl Quality {
    pub fn name(self) -> &'static str {
        ["good", "estimated", "bad"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value {
    Float(f64),
    Integer(i64),
    Unsigned(u64),
    Boolean(bool),
    Text(Arc<str>),
}

impl Value {
    /// The value as aggregates take it: booleans are 0 and 1, and text is nothing.
    #[inline]
    pub fn number(&self) -> Option<f64> {
        match *self {
            Value::Float(value) => Some(value),
            Value::Integer(value) => Some(value as f64),
            Value::Unsigned(value) => Some(value as f64),
            Value::Boolean(value) => Some(f64::from(u8::from(value))),
            Value::Text(_) => None,
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        match *self {
            Value::Float(number) => number.into(),
            Value::Integer(number) => number.into(),
            Value::Unsigned(number) => number.into(),
            Value::Boolean(truth) => truth.into(),
            Value::Text(ref text) => (**text).into(),
        }
    }

    /// The value as a column holds it. Text goes into `texts`, and the bits are its index there.
    #[inline]
    pub fn pack(self, texts: &mut Vec<Arc<str>>) -> (ValueType, u64) {
        match self {
            Value::Float(value) => (ValueType::Float, value.to_bits()),
            Value::Integer(value) => (ValueType::Integer, value as u64),
            Value::Unsigned(value) => (ValueType::Unsigned, value),
            Value::Boolean(value) => (ValueType::Boolean, value.into()),
            Value::Text(text) => {
                texts.push(text);
                (ValueType::Text, texts.len() as u64 - 1)
            }
        }
    }

    #[inline]
    pub fn unpack(mark: Mark, bits: u64, texts: &[Arc<str>]) -> Value {
        match mark.value_type() {
            ValueType::Float => Value::Float(f64::from_bits(bits)),
            ValueType::Integer => Value::Integer(bits as i64),
            ValueType::Unsigned => Value::Unsigned(bits),
            ValueType::Boolean => Value::Boolean(bits != 0),
            ValueType::Text => Value::Text(texts[bits as usize].clone()),
        }
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Value::Float(value) => value.fmt(out),
            Value::Integer(value) => value.fmt(out),
            Value::Unsigned(value) => value.fmt(out),
            Value::Boolean(value) => value.fmt(out),
            Value::Text(value) => value.fmt(out),
        }
    }
}

/// A reading's type (bits 0 to 2) and quality (bits 3 and 4). Zero is a good float.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark(pub u8);

impl Mark {
    #[inline]
    pub fn new(value_type: ValueType, quality: Quality) -> Mark {
        Mark(value_type as u8 | (quality as u8) << 3)
    }

    #[inline]
    pub fn value_type(self) -> ValueType {
        match self.0 & 7 {
            0 => ValueType::Float,
            1 => ValueType::Integer,
            2 => ValueType::Unsigned,
            3 => ValueType::Boolean,
            _ => ValueType::Text,
        }
    }

    #[inline]
    pub fn is_text(self) -> bool {
        self.0 & 7 >= 4
    }

    #[inline]
    pub fn quality(self) -> Quality {
        match self.0 >> 3 {
            0 => Quality::Good,
            1 => Quality::Estimated,
            _ => Quality::Bad,
        }
    }
}
