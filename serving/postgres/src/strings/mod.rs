//! Text and bytes: their functions, `LIKE`, and regular expressions.
//!
//! Positions count characters from 1. Letters and their cases are those of the locale C.UTF-8.

mod bytes;
mod edit;
mod extensions;
mod format;
mod letters;
mod like;
mod parts;
mod quote;
mod regex;

pub use bytes::{parse_bytes, print_bytes};
pub use quote::{quote_ident, quote_literal};

use crate::{Error, Registry, Row, State, Value, text};

pub(crate) fn register(all: &mut Registry) {
    bytes::register(all);
    edit::register(all);
    extensions::register(all);
    format::register(all);
    letters::register(all);
    like::register(all);
    parts::register(all);
    quote::register(all);
    regex::register(all);
}

fn int(count: usize) -> Value {
    Value::Int(count as i64)
}

/// A negative count is none.
fn unsigned(count: i64) -> usize {
    usize::try_from(count).unwrap_or(0)
}

/// The byte at which so many characters have passed, or the end.
fn offset(text: &str, characters: usize) -> usize {
    let found = text.char_indices().nth(characters);
    found.map_or(text.len(), |(at, _)| at)
}

/// The position of the character that starts at a byte.
fn position(text: &str, offset: usize) -> usize {
    text[..offset].chars().count() + 1
}

/// An argument as psql would show it. NULL is empty.
fn printed(row: &Row, argument: usize) -> String {
    text::printed(&row.value(argument), row.kind(argument), row.context())
}

/// An argument as `::text` gives it.
fn cast_to_text(row: &Row, argument: usize) -> String {
    match row.value(argument) {
        Value::Text(text) => text,
        Value::Bool(truth) => truth.to_string(),
        _ => printed(row, argument),
    }
}

fn bad_value(message: impl Into<String>) -> Error {
    Error::new(State::BadValue, message)
}

/// What a list of texts takes for each, besides its letters.
const ELEMENT_BYTES: usize = 2 * size_of::<Value>();
