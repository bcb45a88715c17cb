//! Finds and takes parts of a text.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{ELEMENT_BYTES, bad_value, int, offset, position, unsigned};
use crate::{Error, Registry, Result, Row, State, Value};

pub(super) fn register(all: &mut Registry) {
    for name in ["strpos", "position"] {
        all.row(&format!("{name}(text, text) -> int4"), strpos);
    }
    for name in ["starts_with", "^@"] {
        all.row(&format!("{name}(text, text) -> bool"), |row| {
            Ok(row.text(0).starts_with(row.text(1)).into())
        });
    }
    for name in ["substr", "substring"] {
        for span in ["int4", "int4, int4"] {
            all.row(&format!("{name}(text, {span}) -> text"), substr);
            all.row(&format!("{name}(bytea, {span}) -> bytea"), substr_of_bytes);
        }
    }
    all.row("left(text, int4) -> text", |row| {
        let (text, count) = (row.text(0), row.int(1));
        let end = if count < 0 {
            offset_from_end(text, -count)
        } else {
            offset(text, unsigned(count))
        };
        Ok(text[..end].into())
    });
    all.row("right(text, int4) -> text", |row| {
        let (text, count) = (row.text(0), row.int(1));
        let start = if count < 0 {
            offset(text, unsigned(-count))
        } else {
            offset_from_end(text, count)
        };
        Ok(text[start..].into())
    });
    for given in ["text", "text, text"] {
        all.row(&format!("btrim({given}) -> text"), |row| {
            trim(row, true, true)
        });
        all.row(&format!("ltrim({given}) -> text"), |row| {
            trim(row, true, false)
        });
        all.row(&format!("rtrim({given}) -> text"), |row| {
            trim(row, false, true)
        });
    }
    all.row("split_part(text, text, int4) -> text", split_part);
    for given in ["text, text", "text, text, text"] {
        all.row(&format!("string_to_array({given}) -> text[]"), |row| {
            Ok(fields(row)?.map_or(Value::Null, Value::Array))
        })
        .with_nulls();
        all.set(&format!("string_to_table({given}) -> text"), |row| {
            Ok(Box::new(fields(row)?.into_iter().flatten().map(Ok)))
        })
        .with_nulls();
    }
}

pub(super) fn strpos(row: &Row) -> Result<Value> {
    let text = row.text(0);
    let found = text.find(row.text(1));
    Ok(int(found.map_or(0, |at| position(text, at))))
}

fn offset_from_end(text: &str, characters: i64) -> usize {
    offset(
        text,
        text.chars().count().saturating_sub(unsigned(characters)),
    )
}

/// Counted from 0. It may pass the end.
fn span(row: &Row) -> Result<Range<usize>> {
    let start = row.int(1) - 1;
    if row.count() == 2 {
        return Ok(unsigned(start)..usize::MAX);
    }
    if row.int(2) < 0 {
        return Err(negative_length());
    }
    Ok(unsigned(start)..unsigned(start + row.int(2)))
}

pub(super) fn negative_length() -> Error {
    Error::new(
        State::SubstringError,
        "negative substring length not allowed",
    )
}

fn substr(row: &Row) -> Result<Value> {
    let (text, span) = (row.text(0), span(row)?);
    let rest = &text[offset(text, span.start)..];
    Ok(rest[..offset(rest, span.len())].into())
}

fn substr_of_bytes(row: &Row) -> Result<Value> {
    let (bytes, span) = (row.bytes(0), span(row)?);
    let kept = span.start.min(bytes.len())..span.end.min(bytes.len());
    Ok(Value::Bytes(bytes[kept].to_vec()))
}

fn trim(row: &Row, from_start: bool, from_end: bool) -> Result<Value> {
    let given = if row.count() == 2 { row.text(1) } else { " " };
    let unwanted = row.cached(given, || Ok(BTreeSet::from_iter(given.chars())))?;
    let mut text = row.text(0);
    if from_start {
        text = text.trim_start_matches(|letter: char| unwanted.contains(&letter));
    }
    if from_end {
        text = text.trim_end_matches(|letter: char| unwanted.contains(&letter));
    }
    Ok(text.into())
}

fn split_part(row: &Row) -> Result<Value> {
    let (text, delimiter, field) = (row.text(0), row.text(1), row.int(2));
    if field == 0 {
        return Err(bad_value(
            "field position must not be zero; the first is 1, and the last is -1",
        ));
    }
    if delimiter.is_empty() {
        return Ok(if field.abs() == 1 { text } else { "" }.into());
    }
    // Splitting from the end would choose differently among delimiters that overlap.
    let index = if field > 0 {
        field - 1
    } else {
        text.split(delimiter).count() as i64 + field
    };
    let found = usize::try_from(index)
        .ok()
        .and_then(|index| text.split(delimiter).nth(index));
    Ok(found.unwrap_or("").into())
}

/// Takes a text, a delimiter (NULL splits it into characters), and perhaps the field that means NULL.
fn fields(row: &Row) -> Result<Option<Vec<Value>>> {
    if row.is_null(0) {
        return Ok(None);
    }
    let text = row.text(0);
    let optional =
        |index: usize| (index < row.count() && !row.is_null(index)).then(|| row.text(index));
    let null = optional(2);
    let cell = |field: &str| Value::from((Some(field) != null).then_some(field));
    Ok(Some(match optional(1) {
        _ if text.is_empty() => Vec::new(),
        Some("") => vec![cell(text)],
        Some(delimiter) => {
            row.reserve(text.len() + text.split(delimiter).count() * ELEMENT_BYTES)?;
            text.split(delimiter).map(cell).collect()
        }
        None => {
            row.reserve(text.len() * ELEMENT_BYTES)?;
            text.split_inclusive(|_: char| true).map(cell).collect()
        }
    }))
}
