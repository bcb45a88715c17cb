//! Readings of one series, singly and as columns. A value keeps the type it came with.

mod columns;
mod slice;
mod value;

use serde::{Deserialize, Serialize};

use crate::time::Nanos;
use crate::unit::Conversion;

pub use columns::{Order, Readings};
pub use slice::Slice;
pub use value::{Mark, Quality, Types, Value, ValueType};

/// One reading on its own, for the edges of the system. The hot path moves columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub time: Nanos,
    pub value: Value,
    pub quality: Quality,
    /// The length of the interval that an amount covers, or 0.
    pub duration: Nanos,
}

impl Reading {
    pub fn converted(mut self, conversion: Option<Conversion>) -> Reading {
        if let (Some(conversion), Some(number)) = (conversion, self.value.number()) {
            self.value = Value::Float(conversion.apply(number));
        }
        self
    }
}
