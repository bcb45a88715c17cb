//! A `jsonb` taken apart, with PostgreSQL's order of names, spacing and order of values.

use std::collections::BTreeMap;

use super::piece::{self, Kind, Piece, write_string};
use super::{MAX_DEPTH, too_deep};
use crate::{Error, Numeric, Result, Row, State, key};

/// About how much larger than its text a tree can be.
const GROWTH: usize = 16;

/// `1e100000` is short to write and long to hold. A document's numbers may have this many digits,
/// and `DIGITS_PER_BYTE` more for each of its bytes, which is enough for any floats.
const SPARE_DIGITS: usize = 1 << 20;
const DIGITS_PER_BYTE: usize = 64;

/// Sorts by length, and then by bytes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name {
    length: usize,
    text: String,
}

impl Name {
    pub fn new(text: impl Into<String>) -> Name {
        let text = text.into();
        Name {
            length: text.len(),
            text,
        }
    }
}

#[derive(PartialEq)]
pub(super) enum Tree {
    Null,
    String(String),
    Number(Numeric),
    Boolean(bool),
    Array(Vec<Tree>),
    Object(BTreeMap<Name, Tree>),
}

impl Tree {
    pub fn parse(text: &str) -> Result<Tree> {
        let mut spare_digits = SPARE_DIGITS + DIGITS_PER_BYTE * text.len();
        Tree::read(piece::checked(text)?, 0, &mut spare_digits)
    }

    pub fn of(row: &Row, argument: usize) -> Result<Tree> {
        let text = row.text(argument);
        row.reserve(GROWTH * text.len())?;
        Tree::parse(text)
    }

    fn read(piece: Piece, depth: usize, spare_digits: &mut usize) -> Result<Tree> {
        Ok(match piece.kind() {
            Kind::Null => Tree::Null,
            Kind::String => Tree::String(piece.string()?),
            Kind::Number => Tree::Number(read_number(piece, spare_digits)?),
            Kind::Boolean => Tree::Boolean(piece.0 == "true"),
            _ if depth == MAX_DEPTH => return Err(too_deep()),
            Kind::Array => {
                let mut elements = Vec::new();
                for element in piece.elements()? {
                    elements.push(Tree::read(element, depth + 1, spare_digits)?);
                }
                Tree::Array(elements)
            }
            Kind::Object => {
                let mut members = BTreeMap::new();
                for (name, value) in piece.members()? {
                    members.insert(Name::new(name), Tree::read(value, depth + 1, spare_digits)?);
                }
                Tree::Object(members)
            }
        })
    }

    /// A scalar's is 0.
    pub fn depth(&self) -> usize {
        match self {
            Tree::Array(elements) => 1 + elements.iter().map(Tree::depth).max().unwrap_or(0),
            Tree::Object(members) => 1 + members.values().map(Tree::depth).max().unwrap_or(0),
            _ => 0,
        }
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self, Tree::Array(_) | Tree::Object(_))
    }

    pub fn printed(&self) -> String {
        let mut text = String::new();
        self.print(None, &mut text);
        text
    }

    /// With an `indent`, in levels, each part has a line of its own.
    pub fn print(&self, indent: Option<usize>, out: &mut String) {
        match self {
            Tree::Null => out.push_str("null"),
            Tree::String(text) => write_string(text, out),
            Tree::Number(number) => out.push_str(&number.to_string()),
            Tree::Boolean(truth) => out.push_str(&truth.to_string()),
            Tree::Array(elements) => {
                let parts = elements.iter().map(|element| (None, element));
                print_parts(parts, ['[', ']'], indent, out);
            }
            Tree::Object(members) => {
                let parts = members.iter().map(|(name, value)| (Some(name), value));
                print_parts(parts, ['{', '}'], indent, out);
            }
        }
    }

    /// Values sort by their kind, then by how many parts they have, and then part by part.
    pub fn write_key(&self, out: &mut Vec<u8>) {
        match self {
            Tree::Null => out.push(1),
            Tree::String(text) => {
                out.push(2);
                key::write_bytes(text.as_bytes(), out);
            }
            Tree::Number(number) => {
                out.push(3);
                number.write_key(out);
            }
            Tree::Boolean(truth) => out.extend([4, u8::from(*truth)]),
            Tree::Array(elements) => {
                out.push(5);
                out.extend((elements.len() as u32).to_be_bytes());
                for element in elements {
                    element.write_key(out);
                }
            }
            Tree::Object(members) => {
                out.push(6);
                out.extend((members.len() as u32).to_be_bytes());
                for (name, value) in members {
                    key::write_bytes(name.text.as_bytes(), out);
                    value.write_key(out);
                }
            }
        }
    }
}

fn read_number(piece: Piece, spare_digits: &mut usize) -> Result<Numeric> {
    let number = Numeric::parse(piece.0)?;
    let digits = number.scale() as usize + 3 * number.heap_bytes();
    *spare_digits = spare_digits.checked_sub(digits).ok_or_else(|| {
        let message = "the numbers in this JSON are too long when written out; keep it as json";
        Error::new(State::TooMuch, message)
    })?;
    Ok(number)
}

fn print_parts<'a>(
    parts: impl Iterator<Item = (Option<&'a Name>, &'a Tree)>,
    [opening, closing]: [char; 2],
    indent: Option<usize>,
    out: &mut String,
) {
    let inner = indent.map(|levels| levels + 1);
    out.push(opening);
    for (index, (name, value)) in parts.enumerate() {
        if index > 0 {
            out.push_str(if indent.is_some() { "," } else { ", " });
        }
        start_line(inner, out);
        if let Some(name) = name {
            write_string(&name.text, out);
            out.push_str(": ");
        }
        value.print(inner, out);
    }
    start_line(indent, out);
    out.push(closing);
}

fn start_line(indent: Option<usize>, out: &mut String) {
    if let Some(levels) = indent {
        out.push('\n');
        out.push_str(&"    ".repeat(levels));
    }
}
