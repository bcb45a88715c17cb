//! The quick way through a mapping, for the many JSON messages that differ only in their values.
//!
//! A stencil is cut from a message that went the whole way, and notes which value each rule found.
//! It stores a later message only where the mapper would store the same, and declines any other.

use std::borrow::Cow;

use super::batch::Output;
use super::dictionary::NO_SERIES;
use super::document::{Document, Node};
use super::mapper::add_tag;
use super::mapping::Field;
use super::path::{Cursor, Path, bytes_as_text};
use super::skeleton::{Leaf, Skeleton};
use super::stamp::{self, TimeFormat};
use super::{Envelope, Mapping, convert};
use crate::reading::{Quality, Value, ValueType};
use crate::time::{Local, Nanos};
use crate::unit::Unit;

/// How many are tried for in one input, which bounds the cost of a feed where no two messages are alike.
const ATTEMPTS: usize = 8;
/// A longer message is seldom repeated.
const LONGEST_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Stencils {
    cut: Vec<Stencil>,
    attempts: usize,
    leaves: Vec<Leaf>,
    key: Vec<u8>,
    values: Vec<(usize, Value)>,
}

/// Its numbers count the message's values.
struct Stencil {
    /// The address of the mapping, which outlives the input.
    mapping: usize,
    skeleton: Skeleton,
    filter: Vec<usize>,
    /// Each tag's name, where it is, and the value it has if that is empty.
    tags: Vec<(String, Place, String)>,
    time: usize,
    fields: Vec<Slot>,
}

enum Place {
    Leaf(usize),
    Key,
    Nowhere,
}

struct Slot {
    leaf: usize,
    name: String,
    /// Unless it takes a value as it is.
    rule: Option<Field>,
    unit: Option<Unit>,
    declared: Option<ValueType>,
}

impl Stencils {
    /// Stores a message if a stencil fits it.
    pub fn store(mapping: &Mapping, text: &[u8], envelope: &Envelope, out: &mut Output) -> bool {
        let mut own = std::mem::take(&mut out.stencils);
        let Stencils { cut, leaves, key, values, .. } = &mut own;
        let fits = |stencil: &&Stencil| {
            stencil.mapping == std::ptr::from_ref(mapping).addr()
                && stencil.skeleton.read(text, leaves).is_some()
        };
        let stored = cut.iter().find(fits).and_then(|stencil| {
            let message = Filled { mapping, stencil, text, leaves };
            message.key(envelope, key)?;
            let time = stamp::plausible(message.time()?, envelope.received).ok()?;
            message.values(values)?;
            let key = Mapping::key_number(key, mapping.dataset.as_deref()?, out).ok()?;
            let mut series = NO_SERIES;
            for (field, value) in values.drain(..) {
                let pushed = out.dictionary.series(key, series, &stencil.fields[field].name, out.rules);
                series = pushed.expect("names are checked when the stencil is cut");
                out.push(series, value, Quality::Good, 0).expect("it has the declared type");
            }
            out.close_row(key, time);
            out.end_item();
            Some(())
        });
        out.stencils = own;
        stored.is_some()
    }

    /// Cuts a stencil from a message that has not been mapped yet, if its rules allow one.
    pub fn learn(
        mapping: &Mapping,
        document: &mut Document,
        text: &[u8],
        envelope: &Envelope,
        out: &mut Output,
    ) {
        out.stencils.attempts += 1;
        let simple = |field: &Field| {
            let extras = [field.name_from.is_some(), field.unit_from.is_some(), field.status.is_some()];
            !extras.contains(&true) && field.expression.is_none() && field.interval.is_none()
        };
        // The first message may be the only one.
        if (2..2 + ATTEMPTS).contains(&out.stencils.attempts)
            && text.len() <= LONGEST_BYTES
            && (mapping.each.is_none() && mapping.clean.is_empty() && !out.memory.in_file)
            && mapping.fields.iter().chain(&mapping.others).all(simple)
        {
            let mut cursor =
                Cursor { document, envelope, max_depth: out.rules.max_json_depth, item: 0, index: 0 };
            let stencil = Stencil::cut(mapping, &mut cursor, text, out);
            out.stencils.cut.extend(stencil);
        }
    }
}

impl Stencil {
    fn cut(mapping: &Mapping, cursor: &mut Cursor, text: &[u8], out: &mut Output) -> Option<Stencil> {
        let (dataset, tokens) = (mapping.dataset.as_deref()?, &cursor.document.tokens);
        let count = tokens.len();
        let leaves: Vec<usize> = (0..count).filter(|token| !tokens[*token].node.is_container()).collect();
        let leaf = |token: usize| leaves.binary_search(&token).ok();
        let find = |path: &Path, cursor: &mut Cursor| path.find_by_shape(cursor, count);
        let container =
            |path: &Path, cursor: &mut Cursor| find(path, cursor)?.filter(|token| leaf(*token).is_none());

        let mut tags = Vec::new();
        if let Some(all) = mapping.tags.iter().find(|tag| tag.name == "*") {
            let all = container(all.from.as_ref()?, cursor)?;
            for token in cursor.document.children(all) {
                let name = &cursor.document.tokens[token].key;
                if !mapping.replaces_tag(name) {
                    tags.push((name.to_string(), Place::Leaf(leaf(token)?), String::new()));
                }
            }
        }
        for tag in mapping.tags.iter().filter(|tag| tag.name != "*") {
            let place = match &tag.from {
                _ if tag.is_eui => return None,
                None => Place::Nowhere,
                Some(path) if path.text == "$key" => Place::Key,
                Some(path) => {
                    find(path, cursor)?.map_or(Some(Place::Nowhere), |token| leaf(token).map(Place::Leaf))?
                }
            };
            tags.push((tag.name.clone(), place, tag.value.clone()));
        }

        let mut found = Vec::new();
        if let Some(others) = &mapping.others {
            container(&others.from, cursor)?;
            let values = mapping.other_values(others, cursor, out).ok()?;
            found
                .extend(values.into_iter().map(|(name, token)| (mapping.rule_for_other(&name), name, token)));
        }
        for rule in &mapping.fields {
            found.extend(find(&rule.from, cursor)?.map(|token| (rule, rule.name.clone(), token)));
        }
        let slot = |(rule, name, token): (&Field, String, usize)| {
            crate::tags::check_name("field", &name).ok()?;
            let target = out.rules.target(dataset, &name).cloned().unwrap_or_default();
            let changes =
                rule.value_type.is_some() || rule.unit.is_some() || rule.scale.or(rule.offset).is_some();
            let rule = changes.then(|| rule.clone());
            Some(Slot { leaf: leaf(token)?, name, rule, unit: target.unit, declared: target.value_type })
        };
        let [time] = &mapping.time.from[..] else { return None };
        Some(Stencil {
            mapping: std::ptr::from_ref(mapping).addr(),
            filter: mapping
                .filter
                .iter()
                .map(|(path, _)| leaf(find(path, cursor)??))
                .collect::<Option<_>>()?,
            time: leaf(find(time, cursor)??)?,
            fields: found
                .into_iter()
                .map(slot)
                .collect::<Option<Vec<_>>>()
                .filter(|slots| !slots.is_empty())?,
            skeleton: Skeleton::of(text),
            tags,
        })
    }
}

/// A message that has a stencil's skeleton.
struct Filled<'a> {
    mapping: &'a Mapping,
    stencil: &'a Stencil,
    text: &'a [u8],
    leaves: &'a [Leaf],
}

impl Filled<'_> {
    #[inline]
    fn text(&self, leaf: usize) -> Option<Cow<'_, str>> {
        let node = match self.leaves[leaf] {
            Leaf::Text(start, end) => return str::from_utf8(&self.text[start..end]).ok().map(Cow::Borrowed),
            Leaf::Null => Node::Null,
            Leaf::Truth(truth) => Node::Typed(Value::Boolean(truth)),
            Leaf::Whole(number) => Node::Whole(number.into()),
            Leaf::Float(number) => Node::Typed(Value::Float(number)),
        };
        node.text().map(|text| text.into_owned().into())
    }

    #[inline]
    fn key(&self, envelope: &Envelope, raw: &mut Vec<u8>) -> Option<()> {
        for (leaf, (_, any)) in self.stencil.filter.iter().zip(&self.mapping.filter) {
            self.text(*leaf).filter(|found| any.iter().any(|wanted| wanted == found))?;
        }
        raw.clear();
        raw.extend_from_slice(self.mapping.dataset.as_deref()?.as_bytes());
        for (name, place, otherwise) in &self.stencil.tags {
            let value = match place {
                Place::Leaf(leaf) => self.text(*leaf).unwrap_or_default(),
                Place::Key => bytes_as_text(envelope.message.key),
                Place::Nowhere => Cow::Borrowed(""),
            };
            add_tag(raw, name, if value.is_empty() { otherwise } else { &value });
        }
        Some(())
    }

    #[inline]
    fn time(&self) -> Option<Nanos> {
        match (self.leaves[self.stencil.time], &self.mapping.time.format) {
            (Leaf::Whole(count), TimeFormat::Count(unit)) => count.checked_mul(unit.nanos()),
            _ => match self.mapping.time.read(&[self.text(self.stencil.time)?]) {
                Ok(Local::Once(time)) => Some(time),
                _ => None,
            },
        }
    }

    #[inline]
    fn values(&self, values: &mut Vec<(usize, Value)>) -> Option<()> {
        values.clear();
        for (field, Slot { leaf, rule, unit, declared, .. }) in self.stencil.fields.iter().enumerate() {
            let typed = declared.or(rule.as_ref().and_then(|rule| rule.value_type)).is_some();
            let mut value = match self.leaves[*leaf] {
                Leaf::Null => continue,
                Leaf::Truth(truth) => Value::Boolean(truth),
                Leaf::Whole(number) if typed => Value::Integer(number),
                Leaf::Whole(number) => Value::Float(number as f64),
                Leaf::Float(number) => Value::Float(number),
                Leaf::Text(..) => Value::Text(self.text(*leaf)?.into()),
            };
            if let Some(rule) = rule {
                let converted = rule.convert(value, rule.unit.as_ref(), unit.as_ref()).ok();
                value = converted.filter(|value| value.number().is_none_or(f64::is_finite))?;
            }
            if let Some(declared) = declared {
                value = convert::to_type(value, *declared).ok()?;
            }
            values.push((field, value));
        }
        Some(())
    }
}
