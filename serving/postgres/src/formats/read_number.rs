//! Reads a number by a pattern.
//!
//! Each digit or point of the pattern takes one character of the text, whatever that is. So `1,234`
//! is 1234 by `99999`, and 123 by `9999`.

use super::number_pattern::{Anchor, MAX_SHIFT, Notation, NumberPattern, Part};
use super::tokens::unsupported;
use crate::{Error, Numeric, Result, State, Type};

pub(super) fn read(text: &str, pattern: &NumberPattern) -> Result<Numeric> {
    if pattern.notation != Notation::Positional {
        return Err(unsupported(
            "\"RN\" and \"EEEE\" are not supported for input; cast text such as '1e3' to numeric",
        ));
    }
    let mut reader = Reader {
        pattern,
        rest: text,
        sign: None,
        whole: String::new(),
        fraction: None,
    };
    for part in &pattern.parts {
        // PostgreSQL would take one byte of a longer character.
        let takes_any = matches!(part, Part::Digit | Part::Point);
        if takes_any && !reader.place(*part == Part::Digit) {
            return Err(Error::bad_text(&Type::Numeric, text));
        }
        reader.other(*part);
    }
    if !reader.has_digits() {
        return Err(Error::bad_text(&Type::Numeric, text));
    }
    if reader.whole.trim_start_matches('0').len() > pattern.whole {
        let shown: String = text.chars().take(100).collect();
        let message = format!(
            "numeric field overflow: {shown:?} has more digits before its point than the pattern"
        );
        return Err(Error::new(State::OutOfRange, message));
    }
    let sign = reader.sign.unwrap_or('+');
    let fraction = reader.fraction.unwrap_or_default();
    let shift = pattern.shift.unwrap_or(0);
    let number = Numeric::parse(&format!("{sign}{}.{fraction}e-{shift}", reader.whole))?;
    match pattern.shift {
        Some(_) => number.round(MAX_SHIFT as i32),
        None => Ok(number),
    }
}

struct Reader<'a> {
    pattern: &'a NumberPattern,
    rest: &'a str,
    sign: Option<char>,
    whole: String,
    /// Once the point is read.
    fraction: Option<String>,
}

impl Reader<'_> {
    fn take(&mut self, is_wanted: impl Fn(char) -> bool) -> Option<char> {
        let letter = self.rest.chars().next().filter(|next| is_wanted(*next))?;
        self.rest = &self.rest[letter.len_utf8()..];
        Some(letter)
    }

    fn has_digits(&self) -> bool {
        !self.whole.is_empty() || self.fraction.as_ref().is_some_and(|read| !read.is_empty())
    }

    /// Reads for a digit or the point of the pattern. Returns whether the character was ASCII.
    fn place(&mut self, may_have_sign: bool) -> bool {
        let pattern = self.pattern;
        self.take(|letter| letter == ' ');
        if may_have_sign && self.sign.is_none() && !self.has_digits() {
            self.sign = self.take(is_sign);
            let has_brackets = pattern.anchor == Anchor::Brackets;
            if self.sign.is_none() && has_brackets {
                self.sign = self.take(|letter| letter == '<').map(|_| '-');
            }
        }
        let Some(letter) = self.take(|_| true) else {
            return true;
        };
        let is_read = match (letter, &mut self.fraction) {
            ('0'..='9', None) => {
                self.whole.push(letter);
                true
            }
            ('0'..='9', Some(fraction)) if fraction.len() < pattern.fraction => {
                fraction.push(letter);
                true
            }
            ('.', None) if pattern.has_point => {
                self.fraction = Some(String::new());
                true
            }
            _ => false,
        };
        if self.sign.is_none() && self.has_digits() {
            let is_anchored = matches!(pattern.anchor, Anchor::Leading | Anchor::Trailing);
            if is_read && is_anchored {
                self.sign = self.take(is_sign);
            } else if is_sign(letter) && pattern.has(&[Part::Minus, Part::Plus, Part::Sign]) {
                self.sign = Some(letter);
            }
        }
        letter.is_ascii()
    }

    fn other(&mut self, part: Part) {
        let (signs, skipped) = match part {
            Part::Minus => ("-", 1),
            Part::Plus => ("+", 1),
            Part::Sign => ("+-", 1),
            Part::Currency => ("", 1),
            Part::Ordinal(_) if !self.pattern.has_point => ("", 2),
            Part::Group if !self.pattern.is_compact => {
                self.take(|letter| letter == ',');
                return;
            }
            Part::Literal(_) => {
                self.take(|_| true);
                return;
            }
            _ => return,
        };
        if let Some(sign) = self.take(|letter| signs.contains(letter)) {
            self.sign = Some(sign);
            return;
        }
        for _ in 0..skipped {
            self.take(|letter| !matches!(letter, '0'..='9' | '.' | ',' | '+' | '-'));
        }
    }
}

fn is_sign(letter: char) -> bool {
    matches!(letter, '+' | '-')
}
