//! Turning a value into a declared type. A conversion that would change the value is refused.

use std::borrow::Cow;

use thiserror::Error;

use weir_model::reading::{Value, ValueType};
use weir_model::suggest::excerpt;
use weir_model::unit::UnitError;

#[derive(Clone, Debug, PartialEq, Error)]
pub enum ConvertError {
    #[error("{text:?} is not a number; send a number")]
    NotANumber { text: String },
    #[error("{text:?} is not {wanted}; send one, or change the field's type")]
    WrongType { text: String, wanted: &'static str },
    #[error(transparent)]
    Unit(#[from] UnitError),
}

/// The number or truth value that a text spells.
fn spelled(text: &str) -> Option<Value> {
    let text = text.trim();
    let is_any = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if let Ok(number) = text.parse() {
        Some(Value::Integer(number))
    } else if let Ok(number) = text.parse() {
        Some(Value::Unsigned(number))
    } else if let Ok(number) = text.parse() {
        Some(Value::Float(number))
    } else if is_any(["true", "on", "yes"]) {
        Some(Value::Boolean(true))
    } else if is_any(["false", "off", "no"]) {
        Some(Value::Boolean(false))
    } else {
        None
    }
}

#[inline]
pub fn to_number(value: &Value) -> Result<f64, ConvertError> {
    match value {
        Value::Text(text) => spelled_number(text),
        other => Ok(other.number().expect("only text is no number")),
    }
}

fn spelled_number(text: &str) -> Result<f64, ConvertError> {
    let number = spelled(text).and_then(|value| value.number());
    number.ok_or_else(|| ConvertError::NotANumber {
        text: excerpt(text.as_bytes(), 64),
    })
}

#[inline]
pub fn to_type(value: Value, declared: ValueType) -> Result<Value, ConvertError> {
    let plain = match &value {
        Value::Text(_) if declared == ValueType::Text => return Ok(value),
        Value::Text(text) => spelled(text),
        other => Some(other.clone()),
    };
    let whole = match plain {
        // Left as it is, so that it stores nothing under any type.
        Some(Value::Float(number)) if !number.is_finite() => return Ok(Value::Float(number)),
        Some(Value::Float(number)) => (number.fract() == 0.0).then_some(number as i128),
        Some(Value::Integer(number)) => Some(number.into()),
        Some(Value::Unsigned(number)) => Some(number.into()),
        Some(Value::Boolean(truth)) => Some(truth.into()),
        Some(Value::Text(_)) | None => None,
    };
    let (converted, wanted) = match declared {
        ValueType::Text => return Ok(Value::Text(value.to_string().into())),
        ValueType::Float => (
            plain.and_then(|plain| plain.number()).map(Value::Float),
            "a float",
        ),
        ValueType::Integer => (
            whole
                .and_then(|whole| whole.try_into().ok())
                .map(Value::Integer),
            "an integer",
        ),
        ValueType::Unsigned => (
            whole
                .and_then(|whole| whole.try_into().ok())
                .map(Value::Unsigned),
            "an unsigned integer",
        ),
        ValueType::Boolean => (
            whole
                .filter(|whole| (0..=1).contains(whole))
                .map(|whole| Value::Boolean(whole == 1)),
            "a boolean",
        ),
    };
    converted.ok_or_else(|| ConvertError::WrongType {
        text: excerpt(value.to_string().as_bytes(), 64),
        wanted,
    })
}

/// Text with full-width letters and no-break spaces in their plain forms, as times, numbers and units need.
#[inline]
pub fn narrowed(text: &str) -> Cow<'_, str> {
    let narrow = |letter: char| match letter {
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(letter as u32 - 0xfee0).unwrap_or(letter),
        '−' => '-',
        _ if letter.is_whitespace() => ' ',
        _ => letter,
    };
    if text.is_ascii() {
        Cow::Borrowed(text)
    } else {
        text.chars().map(narrow).collect()
    }
}
