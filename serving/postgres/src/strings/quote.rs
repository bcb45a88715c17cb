//! Writes names and values as a statement would, and reads such names.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::{ELEMENT_BYTES, bad_value, cast_to_text};
use crate::{Registry, Result, Row, Value};

/// The keywords of every category but `U`, the unreserved.
static RESERVED: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let lines = include_str!("../system/keywords.txt").lines();
    let reserved = lines.filter(|line| !line.starts_with('U'));
    reserved.flat_map(|line| line.split(' ').skip(2)).collect()
});

pub(super) fn register(all: &mut Registry) {
    all.row("quote_ident(text) -> text", |row| {
        Ok(quote_ident(row.text(0)).into())
    });
    all.row("quote_literal(any) -> text", |row| {
        Ok(quote_literal(&cast_to_text(row, 0)).into())
    });
    all.row("quote_nullable(any) -> text", |row| {
        if row.is_null(0) {
            return Ok("NULL".into());
        }
        Ok(quote_literal(&cast_to_text(row, 0)).into())
    })
    .with_nulls();
    all.row(
        "parse_ident(str text, strict bool = true) -> text[]",
        parse_ident,
    );
}

/// Adds quotes only where the name needs them.
pub fn quote_ident(name: &str) -> String {
    let can_start = |letter: char| letter.is_ascii_lowercase() || letter == '_';
    let is_plain = name.starts_with(can_start)
        && name
            .chars()
            .all(|letter| can_start(letter) || letter.is_ascii_digit());
    if is_plain && !RESERVED.contains(name) {
        return name.to_owned();
    }
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn quote_literal(text: &str) -> String {
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!(
        "{prefix}'{}'",
        text.replace('\\', "\\\\").replace('\'', "''")
    )
}

fn parse_ident(row: &Row) -> Result<Value> {
    let text = row.text(0);
    let invalid = || bad_value(format!("string is not a valid identifier: \"{text:.100}\""));
    row.reserve(text.split('.').count() * ELEMENT_BYTES)?;
    let mut names = Vec::new();
    let mut rest = text;
    loop {
        let (name, after) = first_name(rest.trim_ascii_start()).ok_or_else(invalid)?;
        names.push(name.into());
        let after = after.trim_ascii_start();
        match after.strip_prefix('.') {
            Some(next) => rest = next,
            None if after.is_empty() || !row.bool(1) => return Ok(Value::Array(names)),
            None => return Err(invalid()),
        }
    }
}

/// The name that a text starts with, and what follows it.
fn first_name(text: &str) -> Option<(String, &str)> {
    if let Some(inside) = text.strip_prefix('"') {
        let mut end = inside.find('"')?;
        while inside[end + 1..].starts_with('"') {
            end += 2 + inside[end + 2..].find('"')?;
        }
        return (end > 0).then(|| (inside[..end].replace("\"\"", "\""), &inside[end + 1..]));
    }
    let can_start =
        |letter: char| letter.is_ascii_alphabetic() || letter == '_' || !letter.is_ascii();
    let rest = text.strip_prefix(can_start)?;
    let rest = rest.trim_start_matches(|letter: char| {
        can_start(letter) || letter.is_ascii_digit() || letter == '$'
    });
    Some((text[..text.len() - rest.len()].to_ascii_lowercase(), rest))
}
