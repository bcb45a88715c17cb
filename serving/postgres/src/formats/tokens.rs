//! What patterns for times and for numbers share: keywords, quoted text and ordinals.

use std::fmt::{Arguments, Write};

use crate::{Error, Result, State};

/// With this bound, no result is large enough to need memory reserved for it.
const MAX_PATTERN_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Case {
    Upper,
    Lower,
    /// As in `Month`.
    Capital,
}

impl Case {
    /// `word` is ASCII, and has a capital first where that is wanted.
    pub fn push(self, word: &str, out: &mut String) {
        out.extend(word.chars().map(|letter| match self {
            Case::Upper => letter.to_ascii_uppercase(),
            Case::Lower => letter.to_ascii_lowercase(),
            Case::Capital => letter,
        }));
    }
}

pub(super) struct Keyword<T> {
    pub name: &'static str,
    pub meaning: T,
    pub case: Case,
}

/// The part of a pattern that is yet to be compiled.
#[derive(Clone, Copy)]
pub(super) struct Tokens<'a> {
    pub rest: &'a str,
}

impl<'a> Tokens<'a> {
    pub fn new(source: &'a str) -> Result<Tokens<'a>> {
        if source.len() > MAX_PATTERN_BYTES {
            let message = format!("a pattern has at most {MAX_PATTERN_BYTES} bytes");
            return Err(Error::new(State::TooMuch, message));
        }
        Ok(Tokens { rest: source })
    }

    /// Takes the first keyword that comes next: in upper case, in lower case, or as the table has it.
    pub fn keyword<T: Copy>(&mut self, table: &[(&'static str, T)]) -> Option<Keyword<T>> {
        let rest = self.rest;
        let keyword = table.iter().find_map(|&(name, meaning)| {
            let given = rest.get(..name.len())?;
            let case = if !given.eq_ignore_ascii_case(name) {
                return None;
            } else if !given.bytes().any(|byte| byte.is_ascii_lowercase()) {
                Case::Upper
            } else if !given.bytes().any(|byte| byte.is_ascii_uppercase()) {
                Case::Lower
            } else if given == name {
                Case::Capital
            } else {
                return None;
            };
            Some(Keyword {
                name,
                meaning,
                case,
            })
        })?;
        self.rest = &rest[keyword.name.len()..];
        Some(keyword)
    }

    /// Takes text in double quotes. The closing one may be missing.
    pub fn quoted(&mut self) -> Option<String> {
        let mut letters = self.rest.strip_prefix('"')?.chars();
        let mut text = String::new();
        while let Some(letter) = letters.next() {
            match letter {
                '"' => break,
                '\\' => text.push(letters.next().unwrap_or('\\')),
                _ => text.push(letter),
            }
        }
        self.rest = letters.as_str();
        Some(text)
    }

    /// Takes one character outside quotes, where a backslash escapes only a double quote.
    pub fn literal(&mut self) -> Option<char> {
        let is_escaped = self.rest.starts_with("\\\"");
        let mut letters = self.rest[usize::from(is_escaped)..].chars();
        let letter = letters.next()?;
        self.rest = letters.as_str();
        Some(letter)
    }
}

/// The `st`, `nd`, `rd` or `th` that follows these digits.
pub(super) fn ordinal(digits: &str) -> &'static str {
    match digits.as_bytes() {
        [.., b'1', _] => "th",
        [.., b'1'] => "st",
        [.., b'2'] => "nd",
        [.., b'3'] => "rd",
        _ => "th",
    }
}

pub(super) fn push(text: Arguments, out: &mut String) {
    out.write_fmt(text).expect("a string takes any text");
}

pub(super) fn unsupported(message: impl Into<String>) -> Error {
    Error::new(State::Unsupported, message)
}

/// Adds the text and the pattern to an error, so that the row can be found.
pub(super) fn while_reading(error: Error, text: &str, pattern: &str) -> Error {
    let Error::Refused { state, message } = error else {
        return error;
    };
    let [text, pattern] = [text, pattern].map(|long| long.chars().take(100).collect::<String>());
    Error::new(
        state,
        format!("{message} (reading {text:?} as {pattern:?})"),
    )
}
