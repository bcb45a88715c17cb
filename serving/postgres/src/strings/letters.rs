//! Characters: their count, their codes and their cases. A change of case maps one character to one.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, HirKind};

use super::{bad_value, int};
use crate::{Error, Registry, Result, Row, State, Value};

/// Letters and digits, as the inside of a class of `regex_syntax`.
pub(super) const ALPHANUMERIC: &str = r"\p{Alphabetic}\p{Nd}";

pub(super) fn register(all: &mut Registry) {
    for name in ["length", "char_length", "character_length"] {
        all.row(&format!("{name}(text) -> int4"), |row| {
            Ok(int(row.text(0).chars().count()))
        });
    }
    all.row("octet_length(text) -> int4", |row| {
        Ok(int(row.text(0).len()))
    });
    all.row("bit_length(text) -> int4", |row| {
        Ok(int(8 * row.text(0).len()))
    });
    all.row("lower(text) -> text", |row| Ok(lowered(row.text(0)).into()));
    all.row("upper(text) -> text", |row| {
        Ok(String::from_iter(row.text(0).chars().map(upper)).into())
    });
    all.row("initcap(text) -> text", |row| {
        Ok(initcap(row.text(0)).into())
    });
    all.row("ascii(text) -> int4", |row| {
        Ok(Value::Int(
            row.text(0)
                .chars()
                .next()
                .map_or(0, |first| u32::from(first).into()),
        ))
    });
    all.row("chr(int4) -> text", chr).partial();
}

pub(super) fn lower(letter: char) -> char {
    letter.to_lowercase().next().unwrap_or(letter)
}

pub(super) fn upper(letter: char) -> char {
    let mut capitals = letter.to_uppercase();
    if capitals.len() == 1 {
        return capitals.next().unwrap_or(letter);
    }
    // Of the letters that become several, only Greek ones with an iota below also have a single capital.
    let distance = match u32::from(letter) {
        0x1F80..=0x1F87 | 0x1F90..=0x1F97 | 0x1FA0..=0x1FA7 => 8,
        0x1FB3 | 0x1FC3 | 0x1FF3 => 9,
        _ => 0,
    };
    char::from_u32(u32::from(letter) + distance).unwrap_or(letter)
}

/// `str::to_lowercase` would treat a final sigma differently.
pub(super) fn lowered(text: &str) -> String {
    text.chars().map(lower).collect()
}

/// Panics unless `inside` names several characters, since it is written in the source.
pub(super) fn class(inside: &str) -> ClassUnicode {
    let parsed = regex_syntax::parse(&format!("[{inside}]")).expect("the class is well formed");
    match parsed.into_kind() {
        HirKind::Class(Class::Unicode(class)) => class,
        other => unreachable!("{other:?} is not a class"),
    }
}

pub(super) fn is_in(class: &ClassUnicode, letter: char) -> bool {
    let ranges = class.ranges();
    let index = ranges.partition_point(|range| range.end() < letter);
    ranges
        .get(index)
        .is_some_and(|range| range.start() <= letter)
}

pub(super) fn is_alphanumeric(letter: char) -> bool {
    static ALL: LazyLock<ClassUnicode> = LazyLock::new(|| class(ALPHANUMERIC));
    is_in(&ALL, letter)
}

fn initcap(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut is_in_word = false;
    for letter in text.chars() {
        out.push(if is_in_word {
            lower(letter)
        } else {
            upper(letter)
        });
        is_in_word = is_alphanumeric(letter);
    }
    out
}

fn chr(row: &Row) -> Result<Value> {
    let Ok(code) = u32::try_from(row.int(0)) else {
        return Err(bad_value("character number must be positive"));
    };
    match char::from_u32(code) {
        Some('\0') => Err(Error::new(State::TooMuch, "null character not permitted")),
        Some(letter) => Ok(letter.to_string().into()),
        None => Err(Error::new(
            State::TooMuch,
            format!("requested character not valid for encoding: {code}"),
        )),
    }
}
