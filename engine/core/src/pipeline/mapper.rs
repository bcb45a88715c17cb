//! Applies a mapping to a document: filter, time, tags, then each field with its quality and unit.
//!
//! A fault in the time or the tags rejects the message. A fault in a value rejects that reading.

use std::borrow::Cow;

use super::batch::Output;
use super::dictionary::{Dictionary, NO_SERIES};
use super::document::{Document, Node};
use super::mapping::{Field, Status, Tag};
use super::path::Cursor;
use super::{Envelope, Mapping, convert, stamp};
use crate::reading::{Quality, Value};
use crate::tags::{MAX_KEY_BYTES, Tags};
use crate::time::Nanos;

/// The row that one item of a message is becoming.
struct Row<'r> {
    dataset: &'r str,
    key: u32,
    last_series: u32,
    text: &'r [u8],
    /// Whether the item had any of the source's fields, even a null one.
    found: bool,
}

impl Mapping {
    pub(super) fn map(&self, document: &mut Document, envelope: &Envelope, text: &[u8], out: &mut Output) {
        let dataset: Cow<str> =
            self.dataset.as_deref().map_or_else(|| document.measurement.to_string().into(), Cow::Borrowed);
        let mut cursor =
            Cursor { document, envelope, max_depth: out.rules.max_json_depth, item: 0, index: 0 };
        let mut map_item = |cursor: &mut Cursor| {
            if let Err(reason) = self.map_item(cursor, &dataset, text, out) {
                out.reject_message(&dataset, reason, text);
            }
        };
        let list = self.each.as_ref().and_then(|each| each.find(&mut cursor));
        let list = list.map(|list| cursor.document.open(list, cursor.max_depth));
        // A message without the list is its own only item, as senders that batch only sometimes need.
        let Some(list) = list.filter(|list| cursor.document.tokens[*list].node.is_container()) else {
            return map_item(&mut cursor);
        };
        let items: Vec<usize> = cursor.document.children(list).collect();
        for (index, item) in items.into_iter().enumerate() {
            (cursor.item, cursor.index) = (item, index);
            map_item(&mut cursor);
        }
    }

    fn map_item(
        &self,
        cursor: &mut Cursor,
        dataset: &str,
        text: &[u8],
        out: &mut Output,
    ) -> Result<(), String> {
        let wanted = self.filter.iter().all(|(path, any)| {
            path.node(cursor)
                .and_then(Node::text)
                .is_some_and(|found| any.iter().any(|wanted| *wanted == found))
        });
        if !wanted {
            out.batch.counts.skipped_messages += 1;
            return Ok(());
        }
        let own_time = self.time(cursor)?;
        let time = stamp::plausible(own_time.unwrap_or(cursor.envelope.arrival()), cursor.envelope.received)?;
        let mut row =
            Row { dataset, key: self.key(cursor, dataset, out)?, last_series: NO_SERIES, text, found: false };
        if let Some(rule) = &self.others {
            for (name, token) in self.other_values(rule, cursor) {
                row.add(rule, &name, token, cursor, out);
            }
        }
        for rule in &self.fields {
            let Some(token) = rule.from.find(cursor) else { continue };
            let name = match &rule.name_from {
                None => Cow::Borrowed(rule.name.as_str()),
                Some(path) => match path.node(cursor).and_then(Node::text) {
                    Some(name) => name.into_owned().into(),
                    None => {
                        return Err(format!(
                            "there is no field name at {:?}; check the source's paths",
                            path.text
                        ));
                    }
                },
            };
            row.add(rule, &name, token, cursor, out);
        }
        if row.found {
            out.batch.counts.untimed_messages += u64::from(own_time.is_none());
            out.close_row(row.key, time);
        } else if cursor.document.tokens[0].node.is_container() {
            out.batch.counts.skipped_messages += 1;
        } else {
            return Err(
                "the message is a bare value; send an object, or map a field from \"$value\"".to_owned()
            );
        }
        Ok(())
    }

    fn time(&self, cursor: &mut Cursor) -> Result<Option<Nanos>, String> {
        let (rule, arrival) = (&self.time, cursor.envelope.arrival());
        if let [path] = &rule.from[..] {
            return path.node(cursor).map(|node| rule.format.read(node, rule.zone, arrival)).transpose();
        }
        let parts: Vec<String> =
            rule.from.iter().filter_map(|path| Some(path.node(cursor)?.text()?.trim().to_owned())).collect();
        let read = |text: &str| rule.format.read_text(text, rule.zone, arrival);
        match &parts[..] {
            [] => Ok(cursor.document.time),
            [only] => read(only).map(Some),
            // Alternatives are each a whole time. Anything else is the parts of one.
            [first, second, ..] => {
                read(second).and_then(|_| read(first)).or_else(|_| read(&parts.join(" "))).map(Some)
            }
        }
    }

    fn key(&self, cursor: &mut Cursor, dataset: &str, out: &mut Output) -> Result<u32, String> {
        /// No UTF-8 text holds this byte.
        const BETWEEN: u8 = 0xff;
        let mut raw = Vec::with_capacity(128);
        raw.extend_from_slice(dataset.as_bytes());
        let mut add = |name: &str, value: &str| {
            for part in [name, value] {
                raw.push(BETWEEN);
                raw.extend_from_slice(part.as_bytes());
            }
        };
        for own in &cursor.document.tokens[1..=cursor.document.tags] {
            let replaced =
                |tag: &Tag| tag.name == own.key || tag.from.as_ref().is_some_and(|from| from.text == own.key);
            if !self.tags.iter().any(replaced) {
                add(&own.key, &own.node.text().unwrap_or_default());
            }
        }
        for tag in &self.tags {
            match tag.from.as_ref().and_then(|path| path.node(cursor)).map(Node::text) {
                Some(None) => {
                    return Err(format!("tag {:?} is an object or a list; point it at one value", tag.name));
                }
                Some(Some(value)) if !value.is_empty() => add(&tag.name, &value),
                _ => add(&tag.name, &tag.value),
            }
        }
        if let Some(key) = out.dictionary.find_key(Dictionary::MAPPED, &raw) {
            return Ok(key);
        }
        let parts: Vec<_> = raw.split(|byte| *byte == BETWEEN).skip(1).map(String::from_utf8_lossy).collect();
        let mut pairs: Vec<_> = parts.chunks(2).map(|pair| (&pair[0], &pair[1])).collect();
        out.dictionary.add_key(Dictionary::MAPPED, &raw, dataset, Tags::new(&mut pairs)?)
    }

    /// The values under the rule's path that no other rule uses. Nested names are joined by `_`.
    fn other_values(&self, rule: &Field, cursor: &mut Cursor) -> Vec<(String, usize)> {
        let Some(root) = rule.from.find(cursor) else { return Vec::new() };
        let root = cursor.document.open(root, cursor.max_depth);
        let fields = self.fields.iter().chain([rule]);
        let paths = (self.time.from.iter().chain(&self.each))
            .chain(self.filter.iter().map(|(path, _)| path))
            .chain(self.tags.iter().filter_map(|tag| tag.from.as_ref()))
            .chain(self.fields.iter().map(|field| &field.from))
            .chain(fields.flat_map(|field| {
                field.name_from.iter().chain(field.status.as_ref().map(|status| &status.from))
            }));
        let used: Vec<usize> = paths.filter_map(|path| path.find(cursor)).collect();
        let document = &*cursor.document;
        let (mut values, mut pending) = (Vec::new(), vec![(String::new(), root)]);
        while let Some((prefix, parent)) = pending.pop() {
            for (index, child) in document.children(parent).enumerate() {
                let token = &document.tokens[child];
                if child <= document.tags || used.contains(&child) {
                    continue;
                }
                let name = match document.tokens[parent].node {
                    Node::Array => format!("{prefix}{index}"),
                    _ => format!("{prefix}{}", token.key),
                };
                if token.node.is_container() && name.len() <= MAX_KEY_BYTES {
                    pending.push((name + "_", child));
                } else {
                    values.push((name, child));
                }
            }
        }
        values
    }
}

impl Row<'_> {
    fn add(&mut self, rule: &Field, name: &str, token: usize, cursor: &mut Cursor, out: &mut Output) {
        self.found = true;
        if let Err(reason) = self.try_add(rule, name, token, cursor, out) {
            out.reject_reading(self.dataset, name, reason, self.text);
        }
    }

    fn try_add(
        &mut self,
        rule: &Field,
        name: &str,
        token: usize,
        cursor: &mut Cursor,
        out: &mut Output,
    ) -> Result<(), String> {
        let series = out.dictionary.series(self.key, self.last_series, name, out.rules)?;
        self.last_series = series;
        let declared = out.dictionary.field_of(series).declared.is_some();
        let mut value = match &cursor.document.tokens[token].node {
            Node::Null => return Ok(()),
            Node::Whole(number) if declared => {
                i64::try_from(*number).map_or(Value::Unsigned(*number as u64), Value::Integer)
            }
            Node::Whole(number) => Value::Float(*number as f64),
            Node::Typed(value) => value.clone(),
            Node::Text(text) => Value::Text((**text).into()),
            Node::Object | Node::Array => {
                return Err("it is an object or a list; point the field at one value".to_owned());
            }
        };
        let target = rule.unit.as_ref().and_then(|_| out.rules.target(self.dataset, name)?.unit.as_ref());
        let conversion =
            rule.unit.as_ref().zip(target).map_or(Ok(None), |(from, to)| from.conversion_to(to))?;
        let changes = rule.scale.is_some() || rule.offset.is_some() || conversion.is_some();
        if changes || (rule.unit.is_some() && matches!(value, Value::Text(_))) {
            let number = scaled(convert::to_number(&value)?, rule.scale) + rule.offset.unwrap_or(-0.0);
            value = Value::Float(conversion.map_or(number, |conversion| conversion.apply(number)));
        }
        let quality = rule.status.as_ref().map_or(Quality::Good, |status| status.quality(cursor));
        out.push(series, value, quality, 0)
    }
}

/// Divides where the scale is one over a whole number, so that 3 times 0.1 is 0.3.
fn scaled(number: f64, scale: Option<f64>) -> f64 {
    match scale {
        Some(scale) if scale.abs() < 1.0 && 1.0 / (1.0 / scale).round() == scale => {
            number / (1.0 / scale).round()
        }
        scale => number * scale.unwrap_or(1.0),
    }
}

impl Status {
    fn quality(&self, cursor: &mut Cursor) -> Quality {
        let Some(status) = self.from.node(cursor).and_then(Node::text) else { return Quality::Good };
        // A status such as `{alarm, fault}` holds several words.
        let words = || std::iter::once(status.trim()).chain(status.split(['{', '}', ',']).map(str::trim));
        let listed =
            |list: &[String]| list.iter().any(|entry| words().any(|word| word.eq_ignore_ascii_case(entry)));
        if listed(&self.bad) {
            Quality::Bad
        } else if listed(&self.estimated) {
            Quality::Estimated
        } else if self.good.is_empty() || listed(&self.good) {
            Quality::Good
        } else {
            Quality::Bad
        }
    }
}
