//! What a dataset asks of one field's values, whichever way they arrive.

use serde_json::Value as Json;

use crate::convert::{ConvertError, to_type};
use crate::error::RuleError;
use crate::filter::texts;
use weir_model::reading::{Value, ValueType};
use weir_model::unit::{Conversion, Unit};

/// What the readings of a field are turned into as they arrive.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    pub unit: Option<Unit>,
    /// The unit of values that bring none, where that is not `unit`.
    pub sent: Option<SentUnit>,
    pub value_type: Option<ValueType>,
    pub missing: Markers,
    /// In `unit`.
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// Whether the dataset itself defines the field.
    pub defined: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SentUnit {
    pub unit: Unit,
    /// From this unit to the field's.
    pub conversion: Conversion,
    /// The way back, if expressions read the field in this unit. A change of unit then changes no result.
    pub for_expressions: Option<Conversion>,
}

impl Target {
    /// Whether values need nothing but their type, as the quickest ways through the pipeline assume.
    pub fn is_plain(&self) -> bool {
        self.sent.is_none() && self.missing.is_empty() && self.min.is_none() && self.max.is_none()
    }

    /// Whole litres are not whole cubic metres, so a field that converts its integers keeps floats.
    pub fn stored_type(&self) -> Option<ValueType> {
        match self.value_type {
            Some(ValueType::Integer | ValueType::Unsigned) if self.sent.is_some() => {
                Some(ValueType::Float)
            }
            declared => declared,
        }
    }

    /// Puts a value that came without a unit in the field's unit. Text and booleans have no unit.
    pub fn convert_sent(&self, value: Value) -> Result<Value, ConvertError> {
        let Some(sent) = &self.sent else {
            return Ok(value);
        };
        let value = match self.value_type {
            Some(ValueType::Text | ValueType::Boolean) => return Ok(value),
            Some(_) => to_type(value, ValueType::Float)?,
            None => value,
        };
        match value.number() {
            Some(number) if !matches!(value, Value::Boolean(_)) => {
                Ok(Value::Float(sent.conversion.apply(number)))
            }
            _ => Ok(value),
        }
    }

    /// Whether a value in the field's unit is below `min` or above `max`.
    pub fn is_out_of_range(&self, value: &Value) -> bool {
        value.number().is_some_and(|number| {
            self.min.is_some_and(|min| number < min) || self.max.is_some_and(|max| number > max)
        })
    }

    /// The value of the bad reading that a marker gives: 0 if the field cannot hold what it converted to.
    pub fn marker_value(&self, converted: Option<Value>) -> Value {
        let typed = match (converted, self.stored_type()) {
            (Some(value), Some(declared)) => to_type(value, declared).ok(),
            (converted, _) => converted,
        };
        typed.unwrap_or(Value::Float(0.0))
    }
}

/// The values that stand for no reading, as senders write them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Markers {
    texts: Vec<String>,
    numbers: Vec<f64>,
}

impl Markers {
    pub fn compile(given: &[Json]) -> Result<Markers, RuleError> {
        let texts = texts(given)?;
        let numbers = texts.iter().filter_map(|text| text.parse::<f64>().ok());
        Ok(Markers {
            numbers: numbers.filter(|number| number.is_finite()).collect(),
            texts,
        })
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    /// `-9999`, `-9999i` and `"-9999.0"` are one marker, and letter case does not matter.
    #[inline]
    pub fn contains(&self, value: &Value) -> bool {
        if self.is_empty() {
            return false;
        }
        match value {
            Value::Text(text) => self.contains_text(text),
            Value::Boolean(truth) => self.contains_text(if *truth { "true" } else { "false" }),
            other => other
                .number()
                .is_some_and(|number| self.numbers.contains(&number)),
        }
    }

    pub fn contains_text(&self, text: &str) -> bool {
        let text = text.trim();
        let is_word = self
            .texts
            .iter()
            .any(|marker| marker.eq_ignore_ascii_case(text));
        is_word
            || text
                .parse::<f64>()
                .is_ok_and(|number| self.numbers.contains(&number))
    }
}
