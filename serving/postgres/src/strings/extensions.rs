//! Functions of text that other databases have and PostgreSQL lacks.

use super::{bytes, int, parts};
use crate::{Error, Registry, Result, Row, State, Value};

/// The work of `levenshtein` is the product of its texts' lengths.
const MAX_EDIT_WORK: usize = 100_000_000;

pub(super) fn register(all: &mut Registry) {
    all.row("ends_with(text, text) -> bool", |row| {
        Ok(row.text(0).ends_with(row.text(1)).into())
    })
    .extension();
    all.row("contains(text, text) -> bool", |row| {
        Ok(row.text(0).contains(row.text(1)).into())
    })
    .extension();
    all.row("instr(text, text) -> int4", parts::strpos)
        .extension();
    all.row("levenshtein(text, text) -> int4", levenshtein)
        .extension();
    all.row("find_in_set(text, text) -> int4", |row| {
        let found = row.text(1).split(',').position(|item| item == row.text(0));
        Ok(int(found.map_or(0, |index| index + 1)))
    })
    .extension();
    all.row("substr_index(text, text, int8) -> text", substr_index)
        .extension();
    all.alias("substring_index", "substr_index");
    all.row("uuid() -> text", bytes::random_uuid)
        .volatile()
        .extension();
    all.row("nvl2(any, anyelement, anyelement) -> anyelement", |row| {
        Ok(row.value(if row.is_null(0) { 2 } else { 1 }))
    })
    .with_nulls()
    .extension();
}

fn levenshtein(row: &Row) -> Result<Value> {
    let (one, other) = (row.text(0), row.text(1));
    if one.chars().count() * other.chars().count() > MAX_EDIT_WORK {
        let message = format!(
            "levenshtein takes texts whose lengths multiply to at most {MAX_EDIT_WORK}; shorten them with left()"
        );
        return Err(Error::new(State::TooMuch, message));
    }
    // Asked on every row, so that a cancelled statement stops between long comparisons.
    row.context()
        .host
        .reserve(other.len() * size_of::<usize>())?;
    Ok(int(strsim::levenshtein(one, other)))
}

/// What comes before so many delimiters, or after so many from the end.
fn substr_index(row: &Row) -> Result<Value> {
    let (text, delimiter, count) = (row.text(0), row.text(1), row.int(2));
    if count == 0 || delimiter.is_empty() {
        return Ok("".into());
    }
    let skipped = count.unsigned_abs() as usize - 1;
    let part = if count > 0 {
        let found = text.match_indices(delimiter).nth(skipped);
        found.map(|(at, _)| &text[..at])
    } else {
        let found = text.rmatch_indices(delimiter).nth(skipped);
        found.map(|(at, _)| &text[at + delimiter.len()..])
    };
    Ok(part.unwrap_or(text).into())
}
