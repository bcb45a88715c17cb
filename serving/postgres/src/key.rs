//! Keys: bytes whose order and equality are those of SQL values.
//!
//! `1.0` equals `1.00`, and `1 day` equals `24 hours`, though each pair prints differently. So such
//! values are sorted, grouped, joined and compared by their keys.

use std::cmp::Ordering;

use crate::{Error, Numeric, Result, State, Type, Value, json, times};

const END: u8 = 0;
const PRESENT: u8 = 1;
/// NULL sorts last.
const NULL: u8 = 2;

/// Whether Arrow's own order for this type is not SQL's. Fails if SQL has no order for it.
pub fn is_needed(kind: &Type) -> Result<bool> {
    match kind {
        Type::Json => Err(Error::new(
            State::NoSuchFunction,
            "json values cannot be compared, sorted or grouped; cast them to jsonb or text",
        )),
        Type::Array(element) => is_needed(element).map(|_| true),
        Type::Record(fields) => {
            for (_, kind) in fields.iter() {
                is_needed(kind)?;
            }
            Ok(true)
        }
        _ => Ok(matches!(kind, Type::Numeric | Type::Interval | Type::Jsonb)),
    }
}

/// No key is the start of another of its type, so keys can be joined to make the key of a row.
pub fn write(value: &Value, kind: &Type, out: &mut Vec<u8>) {
    out.push(if value.is_null() { NULL } else { PRESENT });
    match (value, kind) {
        (Value::Null, _) => {}
        (Value::Bool(truth), _) => out.push(u8::from(*truth)),
        (Value::Int(number), Type::Numeric | Type::Whole | Type::Unsigned) => {
            Numeric::from(*number).write_key(out);
        }
        (Value::Int(number) | Value::Time(number) | Value::Timestamp(number), _) => {
            write_signed(*number, out);
        }
        (Value::Date(days), _) => write_signed((*days).into(), out),
        (Value::Float(number), _) => write_float(*number, out),
        (Value::Numeric(number), _) => number.write_key(out),
        (Value::Text(text), Type::Jsonb) => json::write_key(text, out),
        (Value::Text(text), _) => write_bytes(text.as_bytes(), out),
        (Value::Bytes(bytes), _) => write_bytes(bytes, out),
        (Value::Interval(interval), _) => {
            out.extend((times::length(*interval) ^ i128::MIN).to_be_bytes());
        }
        (Value::Array(elements), _) => {
            for element in elements {
                write(element, kind.element().unwrap_or(kind), out);
            }
            out.push(END);
        }
        (Value::Record(cells), Type::Record(fields)) => {
            for (cell, (_, kind)) in cells.iter().zip(fields.iter()) {
                write(cell, kind, out);
            }
        }
        (Value::Record(_), _) => unreachable!("a record has a record's type"),
    }
}

pub fn of(value: &Value, kind: &Type) -> Vec<u8> {
    let mut key = Vec::new();
    write(value, kind, &mut key);
    key
}

/// NULL is greatest, and equals NULL.
pub fn compare(one: &Value, other: &Value, kind: &Type) -> Ordering {
    of(one, kind).cmp(&of(other, kind))
}

pub fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    for byte in bytes {
        out.push(*byte);
        if *byte == END {
            out.push(u8::MAX);
        }
    }
    out.extend([END, END]);
}

fn write_signed(number: i64, out: &mut Vec<u8>) {
    out.extend((number ^ i64::MIN).to_be_bytes());
}

/// Both zeros are equal, and NaN is greatest.
fn write_float(number: f64, out: &mut Vec<u8>) {
    let number = if number.is_nan() {
        f64::NAN
    } else {
        number + 0.0
    };
    let bits = number.to_bits();
    let flipped = if number < 0.0 { !bits } else { bits | 1 << 63 };
    out.extend(flipped.to_be_bytes());
}
