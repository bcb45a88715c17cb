//! Follows a rule's path through a document and its envelope.

use std::borrow::Cow;

use super::document::{Document, Node};
use super::envelope::Envelope;
use super::json;
use weir_rules::path::{Path, Start};

/// A document, and the item of it that is being mapped.
pub(crate) struct Cursor<'c, 'a> {
    pub document: &'c mut Document<'a>,
    pub envelope: &'c Envelope<'c>,
    pub max_depth: usize,
    pub item: usize,
    pub index: usize,
}

impl<'a> Cursor<'_, 'a> {
    /// The token that the path leads to. What comes from the envelope is added to the document.
    pub fn find(&mut self, path: &Path) -> Option<usize> {
        let message = self.envelope.message;
        let topic: &str = &self.envelope.input.topic;
        let outside: Cow<str> = match &path.start {
            Start::Body => {
                let found = self.find_in(self.item, path);
                if found.is_some() || self.item == 0 {
                    return found;
                }
                return self.find_in(0, path);
            }
            Start::Value => return self.walk(self.item, path),
            Start::Name => match &*self.document.tokens[self.item].key {
                "" => self.index.to_string().into(),
                key => key.into(),
            },
            Start::Measurement => (*self.document.measurement).into(),
            Start::Title => self.document.layout?.title.as_str().into(),
            Start::Key => bytes_as_text(message.key),
            Start::Header(name) => {
                let mut headers = message.headers.iter();
                let (_, value) = headers.rfind(|(key, _)| key.eq_ignore_ascii_case(name))?;
                bytes_as_text(value)
            }
            Start::Topic(None) => topic.into(),
            Start::Topic(Some(part)) => topic_part(topic, part)?.into(),
            Start::Column(column) => return self.document.column(*column),
            Start::Any(any) => return self.find_any(any),
        };
        if outside.is_empty() {
            return None;
        }
        let node = Node::Text(Cow::Owned(outside.into_owned()));
        let token = self.document.push(Cow::Borrowed(""), node);
        self.walk(token, path)
    }

    /// What [`Cursor::find`] gives, if that rests only on the shape of the document's first `own` tokens.
    pub fn find_by_shape(&mut self, path: &Path, own: usize) -> Option<Option<usize>> {
        if !matches!(path.start, Start::Body | Start::Value) {
            return None;
        }
        let found = self.find(path);
        // Where a longer path leads nowhere, another message may hold JSON in a string on its way.
        let is_certain = found.map_or(path.steps.len() == 1, |token| token < own);
        is_certain.then_some(found)
    }

    /// The node that the path leads to, unless that is null.
    pub fn node(&mut self, path: &Path) -> Option<&Node<'a>> {
        let token = self.find(path)?;
        match &self.document.tokens[token].node {
            Node::Null => None,
            node => Some(node),
        }
    }

    /// The same as text, unless it is a container.
    pub fn text(&mut self, path: &Path) -> Option<Cow<'_, str>> {
        self.node(path)?.text()
    }

    /// The token itself, or the tree of the JSON that it holds as text.
    pub fn open(&mut self, token: usize) -> usize {
        json::open(self.document, token, self.max_depth)
    }

    fn find_any(&mut self, any: &[Path]) -> Option<usize> {
        for path in any {
            if let Some(token) = self.find(path)
                && !self.document.tokens[token].node.is_blank()
            {
                return Some(token);
            }
        }
        None
    }

    /// A key that spells the whole path wins over the path's steps.
    fn find_in(&mut self, object: usize, path: &Path) -> Option<usize> {
        if path.steps.len() > 1
            && let Some(token) = self.document.member(object, &path.text)
        {
            return Some(token);
        }
        self.walk(object, path)
    }

    fn walk(&mut self, mut token: usize, path: &Path) -> Option<usize> {
        for step in &path.steps {
            let parent = self.open(token);
            token = match self.document.tokens[parent].node {
                Node::Object => self.document.member(parent, step)?,
                Node::Array => self.document.children(parent).nth(step.parse().ok()?)?,
                _ => return None,
            };
        }
        Some(token)
    }
}

/// The part of a topic with this number, or the one after this word.
fn topic_part<'t>(topic: &'t str, wanted: &str) -> Option<&'t str> {
    let mut parts = topic.split(if topic.contains('/') { '/' } else { '.' });
    if let Ok(index) = wanted.parse() {
        return parts.nth(index);
    }
    parts.find(|part| *part == wanted)?;
    parts.next()
}

/// Bytes that are not text are shown in hex, so that different keys stay different.
pub(crate) fn bytes_as_text(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Cow::Borrowed(text),
        _ => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
    }
}
