//! `format`, whose specifiers are `%[position$][-][width]type`.

use super::{bad_value, printed, quote_ident, quote_literal};
use crate::{Error, Registry, Result, Row, State, Type, Value, numbers};

pub(super) fn register(all: &mut Registry) {
    all.row("format(text) -> text", format).with_nulls();
    all.row("format(text, any...) -> text", format).with_nulls();
}

fn format(row: &Row) -> Result<Value> {
    if row.is_null(0) {
        return Ok(Value::Null);
    }
    let mut reader = Reader {
        row,
        rest: row.text(0),
        last_argument: 0,
    };
    let mut out = String::new();
    while let Some((plain, rest)) = reader.rest.split_once('%') {
        out.push_str(plain);
        reader.rest = rest;
        if reader.eat('%') {
            out.push('%');
        } else {
            reader.specifier(&mut out)?;
        }
    }
    out.push_str(reader.rest);
    Ok(out.into())
}

struct Reader<'a, 'row> {
    row: &'a Row<'row>,
    rest: &'a str,
    last_argument: usize,
}

impl<'a> Reader<'a, '_> {
    fn specifier(&mut self, out: &mut String) -> Result<()> {
        let position = self.position()?;
        let mut is_left = false;
        while self.eat('-') {
            is_left = true;
        }
        let width = self.width()?;
        let text = self.value(position)?;
        let padding = (width.unsigned_abs() as usize).saturating_sub(text.chars().count());
        self.row.reserve(out.len() + text.len() + padding)?;
        let padding = " ".repeat(padding);
        out.extend(if is_left || width < 0 {
            [text, padding]
        } else {
            [padding, text]
        });
        Ok(())
    }

    fn eat(&mut self, letter: char) -> bool {
        let rest = self.rest.strip_prefix(letter);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    /// The digits that come next, and what follows them.
    fn digits(&self) -> (&'a str, &'a str) {
        self.rest
            .split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count())
    }

    fn position(&mut self) -> Result<Option<usize>> {
        let (digits, rest) = self.digits();
        let Some(rest) = rest.strip_prefix('$').filter(|_| !digits.is_empty()) else {
            return Ok(None);
        };
        self.rest = rest;
        match numbers::parse_int(digits, &Type::Int4)? {
            0 => Err(bad_value(
                "format specifies argument 0, but arguments are numbered from 1",
            )),
            position => Ok(Some(position as usize)),
        }
    }

    fn argument(&mut self, position: Option<usize>) -> Result<usize> {
        self.last_argument = position.unwrap_or(self.last_argument + 1);
        if self.last_argument >= self.row.count() {
            return Err(bad_value("too few arguments for format()"));
        }
        Ok(self.last_argument)
    }

    fn width(&mut self) -> Result<i64> {
        if !self.eat('*') {
            let (digits, rest) = self.digits();
            self.rest = rest;
            if digits.is_empty() {
                return Ok(0);
            }
            return numbers::parse_int(digits, &Type::Int4);
        }
        let position = self.position()?;
        let argument = self.argument(position)?;
        if self.row.is_null(argument) {
            return Ok(0);
        }
        numbers::parse_int(&printed(self.row, argument), &Type::Int4)
    }

    fn value(&mut self, position: Option<usize>) -> Result<String> {
        let Some(kind) = ['s', 'I', 'L'].into_iter().find(|kind| self.eat(*kind)) else {
            return Err(bad_value(format!(
                "unrecognized format() type specifier \"{:.1}\"; use %s, %I or %L, or %% for a percent sign",
                self.rest
            )));
        };
        let argument = self.argument(position)?;
        let text = printed(self.row, argument);
        match (kind, self.row.is_null(argument)) {
            ('I', true) => Err(Error::new(
                State::NullNotAllowed,
                "null values cannot be formatted as an SQL identifier",
            )),
            ('I', false) => Ok(quote_ident(&text)),
            ('L', true) => Ok("NULL".to_owned()),
            ('L', false) => Ok(quote_literal(&text)),
            _ => Ok(text),
        }
    }
}
