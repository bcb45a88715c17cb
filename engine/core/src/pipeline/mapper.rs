//! Applies a mapping to a document: filter, tags, time, fields, cleaning, and then computed fields.
//!
//! A fault in the time or the tags rejects the message. A fault in a value rejects that reading.

use std::borrow::Cow;

use super::batch::Output;
use super::cells::Row;
use super::clean::Clean;
use super::dictionary::Dictionary;
use super::document::{Document, Node};
use super::expression::Expression;
use super::intervals::{Length, place_day};
use super::mapping::{Field, Tag};
use super::path::Cursor;
use super::stamp::{self, TimeFormat};
use super::{Envelope, Mapping, presets};
use crate::reading::{Quality, Value};
use crate::tags::{MAX_KEY_BYTES, Tags};
use crate::time::{HOUR, Local, Nanos};

/// Parts the names and values of a raw key. No UTF-8 text holds this byte.
const BETWEEN: u8 = 0xff;

#[inline]
pub(super) fn add_tag(raw: &mut Vec<u8>, name: &str, value: &str) {
    for part in [name, value] {
        raw.push(BETWEEN);
        raw.extend_from_slice(part.as_bytes());
    }
}

fn tags_of(raw: &[u8]) -> Vec<(String, String)> {
    let mut parts =
        raw.split(|byte| *byte == BETWEEN).skip(1).map(|part| String::from_utf8_lossy(part).into_owned());
    std::iter::from_fn(|| parts.next().zip(parts.next())).collect()
}

impl Mapping {
    pub(super) fn map(&self, document: &mut Document, envelope: &Envelope, text: &[u8], out: &mut Output) {
        let item = document.connect_payload().unwrap_or(0);
        let mut cursor = Cursor { document, envelope, max_depth: out.rules.max_json_depth, item, index: 0 };
        let members = if self.each.is_some() { cursor.document.children(0).count() } else { 0 };
        let mut map_item = |cursor: &mut Cursor| {
            let dataset =
                self.dataset.as_deref().map_or_else(|| self.named_dataset(cursor).into(), Cow::Borrowed);
            if let Err(reason) = out.spend(members).and_then(|()| self.map_item(cursor, &dataset, text, out))
            {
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

    fn named_dataset(&self, cursor: &mut Cursor) -> String {
        self.dataset_from.node(cursor).and_then(Node::text).unwrap_or_default().into_owned()
    }

    fn map_item<'r>(
        &'r self,
        cursor: &mut Cursor,
        dataset: &'r str,
        text: &[u8],
        out: &mut Output,
    ) -> Result<(), String> {
        let wanted = self.filter.iter().all(|(path, any)| {
            path.node(cursor)
                .and_then(Node::text)
                .is_some_and(|found| any.iter().any(|wanted| *wanted == found))
        });
        if !wanted {
            out.skip_message();
            return Ok(());
        }
        let mut key = self.raw_key(cursor, dataset)?;
        out.spend(key.len())?;
        let flagged = self.clean_tags(dataset, &mut key, out)?;
        let own_time = self.time(cursor)?.map(|local| self.pick_time(local, &key, cursor, out));
        let time = stamp::plausible(own_time.unwrap_or(cursor.envelope.arrival()), cursor.envelope.received)?;
        let mut row = Row {
            dataset,
            key,
            time,
            cells: Vec::with_capacity(self.fields.len()),
            keeps_raw: !self.clean.is_empty(),
        };
        if !self.gather(&mut row, cursor, out)? {
            if !cursor.document.tokens[0].node.is_container() {
                return Err(
                    "the message is a bare value; send an object, or map a field from \"$value\"".to_owned()
                );
            }
            if !self.clean.iter().any(|clean| clean.rule.required) {
                out.skip_message();
                return Ok(());
            }
        }
        // The time of an import says nothing about when its readings were taken.
        if own_time.is_none() && out.memory.in_file {
            return Err("it has no time; add one, or name the right one with --time".to_owned());
        }
        // Measured values are cleaned first, so that nothing is computed from a marker or a spike.
        let rules = || self.clean.iter().filter(|clean| clean.rule.tag.is_none());
        rules()
            .filter(|clean| !self.needs_computed(clean))
            .try_for_each(|clean| clean.apply(&mut row, 0, cursor, out))?;
        let measured = row.cells.len();
        for (rule, expression) in self.computed() {
            let value = row.evaluate(expression, cursor).map(|value| value.map(|value| (value, None)));
            let mut cell = row.computed(rule, rule.name.as_str().into(), value, cursor, out);
            let inputs = row
                .cells
                .iter()
                .filter(|input| expression.variables.iter().any(|path| path.text == input.name));
            cell.quality = inputs.map(|input| input.quality).fold(cell.quality, Quality::max);
            rule.interval.iter().for_each(|interval| interval.place(&mut cell, cursor));
            row.cells.push(cell);
        }
        if row.cells.len() > measured {
            rules().try_for_each(|clean| {
                clean.apply(&mut row, if self.needs_computed(clean) { 0 } else { measured }, cursor, out)
            })?;
        }
        out.spend(
            row.cells
                .iter()
                .map(|cell| if let Some(Value::Text(text)) = &cell.value { text.len() } else { 0 })
                .sum(),
        )?;
        row.cells.iter_mut().filter(|_| flagged).for_each(|cell| cell.quality = Quality::Bad);
        let key = Mapping::key_number(&row.key, dataset, out)?;
        out.batch.counts.untimed_messages += u64::from(own_time.is_none());
        row.finish(key, self.looks_back(), cursor.envelope.received, text, out);
        Ok(())
    }

    #[inline]
    pub(super) fn key_number(raw: &[u8], dataset: &str, out: &mut Output) -> Result<u32, String> {
        match out.dictionary.find_key(Dictionary::MAPPED, raw) {
            Some(key) => Ok(key),
            None => out.dictionary.add_key(Dictionary::MAPPED, raw, dataset, Tags::new(&mut tags_of(raw))?),
        }
    }

    /// A rule with no path of its own says more about a value that `*` found.
    pub(super) fn rule_for_other(&self, name: &str) -> &Field {
        let own = |rule: &&Field| rule.name == name && rule.from.text == name && rule.expression.is_none();
        self.fields.iter().find(own).or(self.others.as_ref()).expect("there is a rule for the others")
    }

    /// Whether a rule takes the place of one of the message's own tags.
    pub(super) fn replaces_tag(&self, name: &str) -> bool {
        let reads = |tag: &Tag| tag.from.as_ref().is_some_and(|from| from.text == name && tag.name != "*");
        self.tags.iter().any(|tag| tag.name == name || reads(tag))
    }

    /// Fills the row's cells. Says whether the item had any of the source's fields, even an empty one.
    fn gather<'r>(
        &'r self,
        row: &mut Row<'r>,
        cursor: &mut Cursor,
        out: &mut Output,
    ) -> Result<bool, String> {
        let mut found = false;
        let add = |row: &mut Row<'r>, rule: &Field, mut cell, cursor: &mut Cursor| {
            rule.interval.iter().for_each(|interval| interval.place(&mut cell, cursor));
            row.cells.push(cell);
        };
        for (name, token) in self
            .others
            .as_ref()
            .map(|rule| self.other_values(rule, cursor, out))
            .transpose()?
            .unwrap_or_default()
        {
            let rule = self.rule_for_other(&name);
            add(row, rule, row.cell(rule, name.into(), Some(token), cursor, out), cursor);
            found = true;
        }
        for rule in self.fields.iter().filter(|rule| rule.expression.is_none()) {
            let token = rule.from.find(cursor);
            let name =
                match rule.name_from.as_ref().map(|path| (path, path.node(cursor).and_then(Node::text))) {
                    None => Cow::Borrowed(rule.name.as_str()),
                    Some((_, Some(name))) => name.into_owned().into(),
                    Some(_) if token.is_none() => continue,
                    Some((path, None)) => {
                        return Err(format!(
                            "there is no field name at {:?}; check the source's paths",
                            path.text
                        ));
                    }
                };
            if let (Some((columns, offset)), Some(Length::Fixed(length))) =
                (&rule.slots, rule.interval.as_ref().map(|interval| &interval.length))
            {
                let slot = |column| row.cell(rule, name.clone(), cursor.document.column(column), cursor, out);
                let slots = columns.clone().map(slot).collect();
                row.cells.extend(place_day(slots, row.time, *offset, *length, self.time.locale.zone));
                found = true;
            } else if token.is_some() || (row.keeps_raw && row.cells.iter().all(|cell| cell.name != name)) {
                add(row, rule, row.cell(rule, name, token, cursor, out), cursor);
                found |= token.is_some();
            }
        }
        Ok(found
            || self
                .computed()
                .flat_map(|(_, expression)| &expression.variables)
                .any(|path| path.find(cursor).is_some()))
    }

    fn computed(&self) -> impl Iterator<Item = (&Field, &Expression)> {
        self.fields.iter().filter_map(|rule| Some((rule, rule.expression.as_ref()?)))
    }

    fn needs_computed(&self, clean: &Clean) -> bool {
        let checked = clean.check.iter().flat_map(|check| &check.variables).map(|path| &path.text);
        clean.rule.field.iter().chain(checked).any(|name| self.computed().any(|(rule, _)| rule.name == *name))
    }

    fn time(&self, cursor: &mut Cursor) -> Result<Option<Local>, String> {
        let rule = &self.time;
        if let ([path], TimeFormat::Count(unit)) = (&rule.from[..], &rule.format)
            && let Some(Node::Whole(count)) = path.node(cursor)
        {
            return Ok(Some(Local::Once(stamp::clamp(count * i128::from(unit.nanos())))));
        }
        let part = |node: &Node| {
            node.text()
                .map(Cow::into_owned)
                .ok_or("the time is an object or a list; point time.from at one value")
        };
        let parts: Vec<String> =
            rule.from.iter().filter_map(|path| path.node(cursor).map(part)).collect::<Result<_, _>>()?;
        if parts.is_empty() { Ok(cursor.document.time.map(Local::Once)) } else { rule.read(&parts).map(Some) }
    }

    fn pick_time(&self, local: Local, key: &[u8], cursor: &mut Cursor, out: &mut Output) -> Nanos {
        match local {
            _ if out.memory.in_file && self.reads_local_times() => {
                let name = self
                    .fields
                    .iter()
                    .find_map(|rule| rule.name_from.as_ref())
                    .and_then(|path| path.node(cursor)?.text());
                out.memory.of(key, &name.unwrap_or_default()).fold.pick(local, true)
            }
            // A message that arrives about the second showing of a repeated time is from that one.
            Local::Twice(_, second)
                if (second - HOUR / 4..second + HOUR).contains(&cursor.envelope.arrival()) =>
            {
                second
            }
            _ => local.earliest(),
        }
    }

    fn raw_key(&self, cursor: &mut Cursor, dataset: &str) -> Result<Vec<u8>, String> {
        let mut raw = Vec::with_capacity(128);
        raw.extend_from_slice(dataset.as_bytes());
        let all =
            self.tags.iter().find(|tag| tag.name == "*").and_then(|tag| tag.from.as_ref()?.find(cursor));
        let document = &*cursor.document;
        for own in (1..=document.tags)
            .chain(all.into_iter().flat_map(|all| document.children(all)))
            .map(|token| &document.tokens[token])
        {
            if !self.replaces_tag(&own.key) {
                add_tag(&mut raw, &own.key, &own.node.text().unwrap_or_default());
            }
        }
        for tag in self.tags.iter().filter(|tag| tag.name != "*") {
            match tag.from.as_ref().and_then(|path| path.node(cursor)).map(Node::text) {
                Some(None) => {
                    return Err(format!("tag {:?} is an object or a list; point it at one value", tag.name));
                }
                Some(Some(value)) if tag.is_eui => add_tag(&mut raw, &tag.name, &presets::eui(&value)),
                Some(Some(value)) if !value.is_empty() => add_tag(&mut raw, &tag.name, &value),
                _ => add_tag(&mut raw, &tag.name, &tag.value),
            }
        }
        Ok(raw)
    }

    /// Says whether a rule flagged the row.
    fn clean_tags(&self, dataset: &str, raw: &mut Vec<u8>, out: &mut Output) -> Result<bool, String> {
        let mut flagged = false;
        for (clean, name) in self.clean.iter().filter_map(|clean| Some((clean, clean.rule.tag.as_ref()?))) {
            let mut tags = tags_of(raw);
            let mut value = tags.extract_if(.., |tag| tag.0 == *name).last().unwrap_or_default().1;
            flagged |= clean.apply_to_tag(dataset, name, &mut value, out)?;
            raw.truncate(dataset.len());
            tags.iter().chain([&(name.clone(), value)]).for_each(|(name, value)| add_tag(raw, name, value));
        }
        Ok(flagged)
    }

    /// The values under the rule's path that no other rule uses. Nested names are joined by `_`.
    pub(super) fn other_values(
        &self,
        rule: &Field,
        cursor: &mut Cursor,
        out: &mut Output,
    ) -> Result<Vec<(String, usize)>, String> {
        let Some(root) = rule.from.find(cursor) else { return Ok(Vec::new()) };
        let root = cursor.document.open(root, cursor.max_depth);
        let used: Vec<usize> = self.paths().chain(&self.each).filter_map(|path| path.find(cursor)).collect();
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
                out.spend(name.len())?;
                if token.node.is_container() && name.len() <= MAX_KEY_BYTES {
                    pending.push((name + "_", child));
                } else {
                    values.push((name, child));
                }
            }
        }
        Ok(values)
    }
}
