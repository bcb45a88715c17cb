//! Makes a text from others. Whatever multiplies text asks for its memory first.

use std::collections::HashMap;

use super::parts::negative_length;
use super::{cast_to_text, int, offset, printed, unsigned};
use crate::{Error, Registry, Result, Row, State, Type, Value};

/// The largest count that `repeat`, `lpad` and `rpad` take.
const MAX_COUNT: i64 = 10_000;

pub(super) fn register(all: &mut Registry) {
    all.row("||(text, text) -> text", |row| {
        Ok([row.text(0), row.text(1)].concat().into())
    });
    for given in ["text, anynonarray", "anynonarray, text"] {
        all.row(&format!("||({given}) -> text"), |row| {
            Ok([cast_to_text(row, 0), cast_to_text(row, 1)].concat().into())
        });
    }
    all.row("concat(any...) -> text", |row| join(row, 0, ""))
        .with_nulls();
    all.row("concat_ws(text, any...) -> text", |row| {
        if row.is_null(0) {
            return Ok(Value::Null);
        }
        join(row, 1, row.text(0))
    })
    .with_nulls();
    all.row("num_nulls(any...) -> int4", |row| Ok(int(nulls(row))))
        .with_nulls();
    all.row("num_nonnulls(any...) -> int4", |row| {
        Ok(int(row.count() - nulls(row)))
    })
    .with_nulls();
    all.row("repeat(text, int4) -> text", |row| {
        let count = count(row)?;
        row.reserve(row.text(0).len() * count)?;
        Ok(row.text(0).repeat(count).into())
    });
    for given in ["text, int4", "text, int4, text"] {
        all.row(&format!("lpad({given}) -> text"), |row| {
            let (text, padding) = padded(row)?;
            Ok([padding.as_str(), text].concat().into())
        });
        all.row(&format!("rpad({given}) -> text"), |row| {
            let (text, padding) = padded(row)?;
            Ok([text, padding.as_str()].concat().into())
        });
    }
    all.row("overlay(text, text, int4) -> text", overlay);
    all.row("overlay(text, text, int4, int4) -> text", overlay);
    all.row("replace(text, text, text) -> text", replace);
    all.row("translate(text, text, text) -> text", translate);
    all.row("reverse(text) -> text", |row| {
        Ok(String::from_iter(row.text(0).chars().rev()).into())
    });
}

fn nulls(row: &Row) -> usize {
    (0..row.count()).filter(|index| row.is_null(*index)).count()
}

/// Joins the arguments from `first` on that are not NULL.
fn join(row: &Row, first: usize, separator: &str) -> Result<Value> {
    let mut out = String::new();
    let present = (first..row.count()).filter(|index| !row.is_null(*index));
    for (earlier, index) in present.enumerate() {
        if earlier > 0 {
            out.push_str(separator);
        }
        out.push_str(&printed(row, index));
        row.reserve(out.len())?;
    }
    Ok(out.into())
}

fn count(row: &Row) -> Result<usize> {
    let count = row.int(1);
    if count > MAX_COUNT {
        let message =
            format!("repeat, lpad and rpad take a count of at most {MAX_COUNT}, not {count}");
        return Err(Error::new(State::TooMuch, message));
    }
    Ok(unsigned(count))
}

/// What is kept of the text, and what fills the rest of the width.
fn padded<'a>(row: &Row<'a>) -> Result<(&'a str, String)> {
    let (text, width) = (row.text(0), count(row)?);
    let kept = &text[..offset(text, width)];
    let fill = if row.count() == 3 { row.text(2) } else { " " };
    let missing = width - kept.chars().count();
    Ok((kept, fill.chars().cycle().take(missing).collect()))
}

fn overlay(row: &Row) -> Result<Value> {
    let (text, new, start) = (row.text(0), row.text(1), row.int(2));
    if start < 1 {
        return Err(negative_length());
    }
    let length = if row.count() == 4 {
        row.int(3)
    } else {
        new.chars().count() as i64
    };
    if start + length > i64::from(i32::MAX) {
        return Err(Error::out_of_range(&Type::Int4));
    }
    let before = &text[..offset(text, unsigned(start - 1))];
    let after = &text[offset(text, unsigned(start + length - 1))..];
    Ok([before, new, after].concat().into())
}

fn replace(row: &Row) -> Result<Value> {
    let (text, from, to) = (row.text(0), row.text(1), row.text(2));
    if from.is_empty() {
        return Ok(text.into());
    }
    if to.len() > from.len() {
        row.reserve(text.len() + text.matches(from).count() * (to.len() - from.len()))?;
    }
    Ok(text.replace(from, to).into())
}

fn translate(row: &Row) -> Result<Value> {
    let (text, from, to) = (row.text(0), row.text(1), row.text(2));
    let changes = row.cached(&format!("{from}\0{to}"), || {
        let mut changes = HashMap::new();
        let mut targets = to.chars();
        for letter in from.chars() {
            changes.entry(letter).or_insert(targets.next());
        }
        Ok(changes)
    })?;
    let changed = text
        .chars()
        .filter_map(|letter| changes.get(&letter).copied().unwrap_or(Some(letter)));
    Ok(String::from_iter(changed).into())
}
