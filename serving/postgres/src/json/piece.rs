//! Splits JSON text one level at a time, into pieces that stay as they were written.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::{Error, Result, State};

/// One JSON value that is known to be valid, without the spaces around it.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a>(pub &'a str);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Null,
    String,
    Number,
    Boolean,
    Array,
    Object,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::Null => "null",
            Kind::String => "string",
            Kind::Number => "number",
            Kind::Boolean => "boolean",
            Kind::Array => "array",
            Kind::Object => "object",
        }
    }
}

pub(super) fn checked(text: &str) -> Result<Piece<'_>> {
    let raw: &RawValue = serde_json::from_str(text).map_err(|error| invalid(text, &error))?;
    Ok(Piece(raw.get()))
}

impl<'a> Piece<'a> {
    /// Takes the text of a `json` or a `jsonb`.
    pub fn of(text: &'a str) -> Piece<'a> {
        Piece(text.trim_ascii())
    }

    pub fn kind(self) -> Kind {
        match self.0.bytes().next() {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'"') => Kind::String,
            Some(b't' | b'f') => Kind::Boolean,
            Some(b'n') => Kind::Null,
            _ => Kind::Number,
        }
    }

    /// Of an array.
    pub fn elements(self) -> Result<Vec<Piece<'a>>> {
        let elements: Vec<&RawValue> =
            serde_json::from_str(self.0).map_err(|error| invalid(self.0, &error))?;
        Ok(elements.into_iter().map(|raw| Piece(raw.get())).collect())
    }

    /// Of an object, in the order written, and with any repeated names.
    pub fn members(self) -> Result<Vec<(String, Piece<'a>)>> {
        let mut reader = serde_json::Deserializer::from_str(self.0);
        let members = reader
            .deserialize_map(Members)
            .map_err(|error| invalid(self.0, &error))?;
        for (name, _) in &members {
            refuse_zero(name)?;
        }
        Ok(members)
    }

    /// Of a string, without its quotes and escapes.
    pub fn string(self) -> Result<String> {
        let text: String = serde_json::from_str(self.0).map_err(|error| invalid(self.0, &error))?;
        refuse_zero(&text)?;
        Ok(text)
    }
}

struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(String, Piece<'a>)>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((name, raw)) = map.next_entry::<String, &'a RawValue>()? {
            members.push((name, Piece(raw.get())));
        }
        Ok(members)
    }
}

pub(super) fn write_string(text: &str, out: &mut String) {
    out.push_str(&serde_json::to_string(text).expect("any text can be quoted"));
}

/// Reads a step of a path as a position in an array.
pub(super) fn position(step: &str) -> Option<i64> {
    let digits = step.trim_start_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r']);
    digits.parse::<i32>().ok().map(i64::from)
}

/// Positions count from 0, and negative ones from the end.
pub(super) fn index_of(position: i64, length: usize) -> Option<usize> {
    let start = if position < 0 { length as i64 } else { 0 };
    usize::try_from(start + position)
        .ok()
        .filter(|index| *index < length)
}

fn refuse_zero(text: &str) -> Result<()> {
    if text.contains('\0') {
        let message = r"unsupported Unicode escape sequence: text cannot hold \u0000";
        return Err(Error::new(State::BadCharacter, message));
    }
    Ok(())
}

fn invalid(text: &str, error: &serde_json::Error) -> Error {
    let shown: String = text.chars().take(100).collect();
    let message = format!("invalid input syntax for type json: {shown:?}: {error}");
    Error::new(State::BadText, message)
}
