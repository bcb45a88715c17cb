//! Reads and prints values as PostgreSQL spells them.

use crate::{
    Context, Error, Numeric, Result, Type, Value, arrays, json, numbers, strings, system, times,
};

pub fn parse(text: &str, kind: &Type, context: &Context) -> Result<Value> {
    Ok(match kind {
        Type::Unknown | Type::Text => text.into(),
        Type::Bool => parse_bool(text)
            .ok_or_else(|| Error::bad_text(kind, text))?
            .into(),
        Type::Int2 | Type::Int4 | Type::Int8 | Type::Oid => numbers::parse_int(text, kind)?.into(),
        Type::Unsigned | Type::Whole | Type::Numeric => Numeric::parse(text)?.into(),
        Type::Float4 | Type::Float8 => numbers::parse_float(text, kind)?.into(),
        Type::Bytea => Value::Bytes(strings::parse_bytes(text)?),
        Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz(_) | Type::Interval => {
            times::parse(text, kind, context)?
        }
        Type::Json | Type::Jsonb => json::parse(text, kind)?.into(),
        Type::Reg(object) => system::parse_object(text, *object, context)?.into(),
        Type::Array(element) => Value::Array(arrays::parse(text, element, context)?),
        Type::Record(_) => return Err(Error::bad_text(kind, text)),
    })
}

/// Prints nothing for NULL. A `timestamptz` is shown in the zone of `kind`.
pub fn print(value: &Value, kind: &Type, context: &Context, out: &mut String) {
    match (value, kind) {
        (Value::Null, _) => {}
        (Value::Bool(truth), _) => out.push(if *truth { 't' } else { 'f' }),
        (Value::Int(oid), Type::Reg(object)) => system::print_object(*oid, *object, context, out),
        (Value::Int(number), _) => out.push_str(&number.to_string()),
        (Value::Float(number), _) => numbers::print_float(*number, kind, out),
        (Value::Numeric(number), _) => out.push_str(&number.to_string()),
        (Value::Text(text), _) => out.push_str(text),
        (Value::Bytes(bytes), _) => strings::print_bytes(bytes, out),
        (Value::Date(_) | Value::Time(_) | Value::Timestamp(_) | Value::Interval(_), _) => {
            times::print(value, kind, out);
        }
        (Value::Array(elements), Type::Array(element)) => {
            arrays::print(elements, element, context, out)
        }
        (Value::Record(cells), Type::Record(fields)) => {
            arrays::print_record(cells, fields, context, out)
        }
        (Value::Array(_) | Value::Record(_), _) => {
            unreachable!("{value:?} is not of the type {kind}")
        }
    }
}

pub fn printed(value: &Value, kind: &Type, context: &Context) -> String {
    let mut text = String::new();
    print(value, kind, context, &mut text);
    text
}

/// Any start of a word will do, if it is not the start of both `on` and `off`.
fn parse_bool(text: &str) -> Option<bool> {
    let given = text.trim_ascii().to_ascii_lowercase();
    let starts = |words: [&str; 4]| words.iter().any(|word| word.starts_with(&given));
    match (
        starts(["true", "yes", "on", "1"]),
        starts(["false", "no", "off", "0"]),
    ) {
        (true, false) => Some(true),
        (false, true) => Some(false),
        _ => None,
    }
}
