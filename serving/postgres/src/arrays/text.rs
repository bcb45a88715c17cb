//! Reads and prints arrays, as in `{1,NULL,"a b"}`, and prints records, as in `(1,,"a b")`.

use std::iter::Peekable;
use std::str::Chars;

use super::{own_bounds, several_dimensions};
use crate::{Context, Error, Result, State, Type, Value, text};

/// The host is asked for memory each time that so many elements were read.
const CHECK_ELEMENTS: usize = 4096;

type Input<'a> = Peekable<Chars<'a>>;

/// An element's text, without its quotes and backslashes.
struct Item {
    text: String,
    is_null: bool,
}

pub(crate) fn parse(given: &str, element: &Type, context: &Context) -> Result<Vec<Value>> {
    let trimmed = given.trim_matches(is_space);
    if trimmed.starts_with('[') && trimmed.ends_with('}') {
        return Err(own_bounds());
    }
    let inside = trimmed
        .strip_prefix('{')
        .and_then(|rest| rest.strip_suffix('}'))
        .ok_or_else(|| malformed(given))?;
    let mut input = inside.chars().peekable();
    skip_spaces(&mut input);
    match input.peek() {
        None => return Ok(Vec::new()),
        Some('{') => return Err(several_dimensions()),
        Some(_) => {}
    }

    let mut elements = Vec::new();
    let mut bytes = 0;
    loop {
        let item = read_item(&mut input).ok_or_else(|| malformed(given))?;
        let value = if item.is_null {
            Value::Null
        } else {
            text::parse(&item.text, element, context)?
        };
        bytes += value.bytes();
        elements.push(value);
        if elements.len() % CHECK_ELEMENTS == 0 {
            context.host.reserve(2 * bytes)?;
        }
        match input.next() {
            None => return Ok(elements),
            Some(',') => skip_spaces(&mut input),
            Some(_) => return Err(malformed(given)),
        }
    }
}

fn read_item(input: &mut Input) -> Option<Item> {
    if input.next_if_eq(&'"').is_none() {
        return read_unquoted(input);
    }
    let mut text = String::new();
    loop {
        match input.next()? {
            '"' => break,
            '\\' => text.push(input.next()?),
            other => text.push(other),
        }
    }
    skip_spaces(input);
    Some(Item {
        text,
        is_null: false,
    })
}

fn read_unquoted(input: &mut Input) -> Option<Item> {
    let mut text = String::new();
    let mut has_escape = false;
    // Spaces at the end are dropped, unless they are escaped.
    let mut length = 0;
    while let Some(next) = input.next_if(|next| *next != ',') {
        match next {
            '"' | '{' | '}' => return None,
            '\\' => {
                has_escape = true;
                text.push(input.next()?);
            }
            other => text.push(other),
        }
        if !is_space(next) {
            length = text.len();
        }
    }
    text.truncate(length);
    let is_null = !has_escape && text.eq_ignore_ascii_case("null");
    (length > 0).then_some(Item { text, is_null })
}

fn skip_spaces(input: &mut Input) {
    while input.next_if(|next| is_space(*next)).is_some() {}
}

fn is_space(letter: char) -> bool {
    letter.is_ascii_whitespace() || letter == '\x0b'
}

fn malformed(given: &str) -> Error {
    let shown: String = given.chars().take(100).collect();
    let message = format!(
        "malformed array literal: {shown:?}; write an array as '{{a,b}}' or ARRAY['a', 'b'], and cast a single element to its type"
    );
    Error::new(State::BadText, message)
}

pub(crate) fn print(elements: &[Value], kind: &Type, context: &Context, out: &mut String) {
    out.push('{');
    for (index, element) in elements.iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        if element.is_null() {
            out.push_str("NULL");
            continue;
        }
        let printed = text::printed(element, kind, context);
        if needs_quotes(&printed, ['{', '}']) || printed.eq_ignore_ascii_case("null") {
            quote(&printed, '\\', out);
        } else {
            out.push_str(&printed);
        }
    }
    out.push('}');
}

pub(crate) fn print_record(
    cells: &[Value],
    fields: &[(String, Type)],
    context: &Context,
    out: &mut String,
) {
    out.push('(');
    for (index, (cell, (_, kind))) in cells.iter().zip(fields).enumerate() {
        if index > 0 {
            out.push(',');
        }
        let printed = text::printed(cell, kind, context);
        if !cell.is_null() && needs_quotes(&printed, ['(', ')']) {
            quote(&printed, '"', out);
        } else {
            out.push_str(&printed);
        }
    }
    out.push(')');
}

fn needs_quotes(printed: &str, brackets: [char; 2]) -> bool {
    printed.is_empty()
        || printed.contains(brackets)
        || printed.contains(['"', '\\', ','])
        || printed.contains(is_space)
}

fn quote(printed: &str, before_quote: char, out: &mut String) {
    out.push('"');
    for letter in printed.chars() {
        match letter {
            '"' => out.push(before_quote),
            '\\' => out.push('\\'),
            _ => {}
        }
        out.push(letter);
    }
    out.push('"');
}
