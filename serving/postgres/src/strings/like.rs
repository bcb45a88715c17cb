//! SQL's own patterns: `LIKE`, and `SIMILAR TO`, which becomes a regular expression.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Scalar, StringArray};
use arrow::compute::kernels::comparison;

use super::letters::lowered;
use crate::{Call, Error, Registry, Result, State};

const MAX_PATTERN_BYTES: usize = 10_000;

pub(super) fn register(all: &mut Registry) {
    all.columns("~~(text, text) -> bool", |call| like(call, false));
    all.columns("~~*(text, text) -> bool", |call| like(call, true));
    all.row("like_escape(text, text) -> text", |row| {
        Ok(backslashed(row.text(0), escape_character(row.text(1))?).into())
    });
    all.row("similar_to_escape(text) -> text", |row| {
        Ok(similar_to_regex(row.text(0), "\\")?.into())
    });
    all.row("similar_to_escape(text, text) -> text", |row| {
        Ok(similar_to_regex(row.text(0), row.text(1))?.into())
    });
}

fn like(call: &Call, ignores_case: bool) -> Result<ArrayRef> {
    let mut texts = call.column(0)?.as_string::<i32>().clone();
    let mut patterns = call.arguments[1].as_string::<i32>().clone();
    for pattern in patterns.iter().flatten() {
        check_pattern(pattern)?;
    }
    // Beyond ASCII, Arrow folds cases otherwise than `lower` does.
    let folds_ascii = ignores_case && texts.is_ascii() && patterns.is_ascii();
    if ignores_case && !folds_ascii {
        texts = all_lowered(&texts);
        patterns = all_lowered(&patterns);
    }
    let kernel = if folds_ascii {
        comparison::ilike
    } else {
        comparison::like
    };
    let matches = if patterns.len() == 1 {
        kernel(&texts, &Scalar::new(patterns))
    } else {
        kernel(&texts, &patterns)
    };
    Ok(Arc::new(matches.map_err(|_| too_long())?))
}

fn all_lowered(texts: &StringArray) -> StringArray {
    texts.iter().map(|text| text.map(lowered)).collect()
}

fn check_pattern(pattern: &str) -> Result<()> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(too_long());
    }
    let last_backslashes = pattern.len() - pattern.trim_end_matches('\\').len();
    if last_backslashes % 2 == 1 {
        let message = "LIKE pattern must not end with escape character; write it twice to match it";
        return Err(Error::new(State::BadEscape, message));
    }
    Ok(())
}

fn too_long() -> Error {
    let message = format!("LIKE pattern is too long; the limit is {MAX_PATTERN_BYTES} bytes");
    Error::new(State::TooMuch, message)
}

fn escape_character(given: &str) -> Result<Option<char>> {
    if given.chars().count() > 1 {
        return Err(Error::new(
            State::BadEscape,
            "invalid escape string; give one character, or '' for none",
        ));
    }
    Ok(given.chars().next())
}

/// The same `LIKE` pattern with a backslash as its escape character.
fn backslashed(pattern: &str, escape: Option<char>) -> String {
    let mut out = String::with_capacity(pattern.len());
    let mut letters = pattern.chars();
    while let Some(letter) = letters.next() {
        if Some(letter) == escape {
            out.push('\\');
            out.extend(letters.next());
        } else if letter == '\\' {
            out.push_str("\\\\");
        } else {
            out.push(letter);
        }
    }
    out
}

/// What lies between two escaped double quotes becomes the first group.
pub(super) fn similar_to_regex(pattern: &str, escape: &str) -> Result<String> {
    let escape = escape_character(escape)?;
    let mut separators = ["){1,1}?(", "){1,1}(?:"].into_iter();
    let mut brackets = Brackets::default();
    let mut out = String::from("^(?:");
    let mut letters = pattern.chars();
    while let Some(letter) = letters.next() {
        if Some(letter) == escape {
            match letters.next() {
                Some('"') if brackets.depth == 0 => {
                    out.push_str(separators.next().ok_or_else(too_many_separators)?)
                }
                Some(escaped) => out.extend(['\\', escaped]),
                None => {}
            }
            brackets.has_member = true;
            continue;
        }
        match letter {
            '\\' => out.push_str("\\\\"),
            _ if brackets.depth > 0 => out.push(letter),
            '%' => out.push_str(".*"),
            '_' => out.push('.'),
            '(' => out.push_str("(?:"),
            '.' | '^' | '$' => out.extend(['\\', letter]),
            _ => out.push(letter),
        }
        brackets.pass(letter);
    }
    Ok(out + ")$")
}

fn too_many_separators() -> Error {
    Error::new(
        State::BadEscapeUse,
        "SQL regular expression may not contain more than two escape-double-quote separators",
    )
}

/// Follows `[...]`, where `]` is a member if it comes first, and `[:alpha:]` nests.
#[derive(Default)]
struct Brackets {
    depth: usize,
    is_negated: bool,
    has_member: bool,
}

impl Brackets {
    fn pass(&mut self, letter: char) {
        match letter {
            '[' if self.depth == 0 => {
                *self = Brackets {
                    depth: 1,
                    ..Brackets::default()
                }
            }
            _ if self.depth == 0 => {}
            '[' => {
                self.depth += 1;
                self.has_member = true;
            }
            ']' if self.has_member => self.depth -= 1,
            '^' if !self.is_negated => self.is_negated = true,
            _ => self.has_member = true,
        }
    }
}
