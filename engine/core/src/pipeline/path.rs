//! Paths: where in a message, or around it, a rule finds its value.
//!
//! `device.id`, `readings[0].value` and `object["a.b"]` lead into the body, and on into JSON that is
//! held in a string. `$key`, `$header.NAME`, `$topic` and `$topic.N` read the envelope, and
//! `$topic.WORD` the part after that word. `a | b` is the first of them that the message has.

use std::borrow::Cow;

use super::Envelope;
use super::document::{Document, Node};
use crate::suggest::remedy;

#[derive(Clone, Debug, PartialEq)]
enum Start {
    /// The current item, and failing that the whole message.
    Body,
    /// The current item alone.
    Value,
    /// The current item's key or index.
    Name,
    Key,
    Header(String),
    Topic(Option<String>),
    Measurement,
    /// The first cell above a table's header.
    Title,
    /// A column of a table, once the file's header has been read.
    Column(usize),
    /// The first of several paths that leads to something.
    Any(Vec<Path>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Path {
    pub text: String,
    start: Start,
    steps: Vec<String>,
}

/// A document, and the item of it that is being mapped.
pub(super) struct Cursor<'c, 'a> {
    pub document: &'c mut Document<'a>,
    pub envelope: &'c Envelope<'c>,
    pub max_depth: usize,
    pub item: usize,
    pub index: usize,
}

pub(super) fn steps(text: &str) -> Option<Vec<String>> {
    let (mut rest, mut steps) = (text, Vec::new());
    while !rest.is_empty() {
        let (step, tail) = if let Some(quoted) = rest.strip_prefix("[\"") {
            quoted.split_once("\"]")?
        } else if let Some(index) = rest.strip_prefix('[') {
            index.split_once(']').filter(|(index, _)| index.parse::<usize>().is_ok())?
        } else {
            rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()))
        };
        steps.push(Some(step).filter(|step| !step.is_empty())?.to_owned());
        rest = tail.strip_prefix('.').unwrap_or(tail);
    }
    Some(steps)
}

impl Path {
    pub fn parse(text: &str) -> Result<Path, String> {
        if text.contains(" | ") {
            let any = text.split(" | ").map(|one| Path::parse(one.trim())).collect::<Result<_, _>>()?;
            return Ok(Path { text: text.to_owned(), start: Start::Any(any), steps: Vec::new() });
        }
        let (head, tail) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
        let tail = tail.strip_prefix('.').unwrap_or(tail);
        let (start, rest) = match head {
            _ if text.is_empty() => {
                return Err("the path is empty; name a key, such as \"device.id\"".to_owned());
            }
            _ if !text.starts_with('$') => (Start::Body, text),
            "$" => (Start::Body, tail),
            "$value" => (Start::Value, tail),
            "$key" => (Start::Key, tail),
            "$name" if tail.is_empty() => (Start::Name, ""),
            "$measurement" if tail.is_empty() => (Start::Measurement, ""),
            "$title" if tail.is_empty() => (Start::Title, ""),
            "$header" if !tail.is_empty() => (Start::Header(tail.to_owned()), ""),
            "$topic" => (Start::Topic(Some(tail.to_owned()).filter(|part| !part.is_empty())), ""),
            _ => {
                let known = ["$key", "$header.NAME", "$topic.N", "$name", "$value", "$measurement", "$title"];
                return Err(format!("{text:?} is not a path; {}", remedy(text, known)));
            }
        };
        // A name like `Flow [m3/h]` is no path, and is simply the key that it spells.
        Ok(Path { text: text.to_owned(), start, steps: steps(rest).unwrap_or_else(|| vec![rest.to_owned()]) })
    }

    /// The key spelled exactly so, whatever it holds.
    pub fn literal(name: &str) -> Path {
        Path { text: name.to_owned(), start: Start::Body, steps: vec![name.to_owned()] }
    }

    /// Points a path into the body at the column that `find` gives for it. Says whether it found one.
    pub fn bind(&mut self, find: &impl Fn(&str) -> Option<usize>) -> bool {
        match (find(&self.text), &mut self.start) {
            (Some(column), Start::Body | Start::Any(_)) => self.start = Start::Column(column),
            (None, Start::Any(any)) => {
                return any.iter_mut().filter_map(|path| path.bind(find).then_some(())).count() > 0;
            }
            (None, Start::Body) => return false,
            _ => {}
        }
        true
    }

    pub fn column(&self) -> Option<usize> {
        match &self.start {
            Start::Column(column) => Some(*column),
            Start::Any(any) => any.iter().find_map(Path::column),
            _ => None,
        }
    }

    /// The token that the path leads to. What comes from the envelope is added to the document.
    pub fn find(&self, cursor: &mut Cursor) -> Option<usize> {
        let (message, topic) = (cursor.envelope.message, &cursor.envelope.input.topic);
        let outside: Cow<str> = match &self.start {
            Start::Body => {
                let item = cursor.item;
                return self
                    .find_in(item, cursor)
                    .or_else(|| self.find_in(Some(0).filter(|_| item != 0)?, cursor));
            }
            Start::Value => return self.walk(cursor.item, cursor),
            Start::Name => match &*cursor.document.tokens[cursor.item].key {
                "" => cursor.index.to_string().into(),
                key => key.into(),
            },
            Start::Measurement => (*cursor.document.measurement).into(),
            Start::Title => cursor.document.layout?.title.as_str().into(),
            Start::Key => bytes_as_text(message.key),
            Start::Header(name) => {
                bytes_as_text(message.headers.iter().rfind(|header| header.0.eq_ignore_ascii_case(name))?.1)
            }
            Start::Topic(None) => (**topic).into(),
            Start::Topic(Some(part)) => {
                let mut parts = topic.split(if topic.contains('/') { '/' } else { '.' });
                let index = part.parse().ok().or_else(|| parts.position(|found| found == part).map(|_| 0))?;
                parts.nth(index)?.into()
            }
            Start::Column(column) => return cursor.document.column(*column),
            Start::Any(any) => {
                return any.iter().find_map(|path| {
                    path.find(cursor).filter(|token| !cursor.document.tokens[*token].node.is_blank())
                });
            }
        };
        let node = Node::Text(Some(outside).filter(|text| !text.is_empty())?.into_owned().into());
        let token = cursor.document.push(Cow::Borrowed(""), node);
        self.walk(token, cursor)
    }

    /// What [`Path::find`] gives, if that rests only on the shape of the document's first `own` tokens.
    pub fn find_by_shape(&self, cursor: &mut Cursor, own: usize) -> Option<Option<usize>> {
        // Where a longer path leads nowhere, another message may hold JSON in a string on its way.
        let found = matches!(self.start, Start::Body | Start::Value).then(|| self.find(cursor))?;
        found.map_or(self.steps.len() == 1, |token| token < own).then_some(found)
    }

    fn find_in(&self, object: usize, cursor: &mut Cursor) -> Option<usize> {
        let whole = || (self.steps.len() > 1).then(|| member(cursor.document, object, &self.text)).flatten();
        whole().or_else(|| self.walk(object, cursor))
    }

    fn walk(&self, from: usize, cursor: &mut Cursor) -> Option<usize> {
        self.steps.iter().try_fold(from, |token, step| {
            let token = cursor.document.open(token, cursor.max_depth);
            match cursor.document.tokens[token].node {
                Node::Object => member(cursor.document, token, step),
                Node::Array => cursor.document.children(token).nth(step.parse().ok()?),
                _ => None,
            }
        })
    }

    /// The node that the path leads to, unless that is null.
    pub fn node<'c, 'a>(&self, cursor: &'c mut Cursor<'_, 'a>) -> Option<&'c Node<'a>> {
        let token = self.find(cursor)?;
        Some(&cursor.document.tokens[token].node).filter(|node| **node != Node::Null)
    }
}

fn member(document: &Document, object: usize, key: &str) -> Option<usize> {
    document.children(object).find(|child| document.tokens[*child].key == key)
}

/// Bytes that are not text are shown in hex, so that different keys stay different.
pub(super) fn bytes_as_text(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Cow::Borrowed(text),
        _ => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
    }
}
