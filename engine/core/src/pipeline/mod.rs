//! Decode, map and clean: a pure function of a raw message, its arrival time and a catalog version.
//!
//! A [`Decoder`] turns an input into a [`Batch`] of rows and rejects, on any worker. One
//! [`Admission`] then takes the batches in order of arrival and gives each series its slot. A
//! decoder's caches change how fast it is, never what it gives.

mod admission;
mod avro;
mod batch;
mod cells;
mod clean;
mod convert;
mod decoder;
mod dictionary;
mod digits;
mod document;
mod expression;
pub mod file;
mod formula;
mod framing;
pub mod grid;
pub mod infer;
mod intervals;
mod json;
mod line;
mod line_rows;
mod literal;
mod mapper;
mod mapping;
mod memory;
mod path;
mod presets;
pub mod rules;
mod scratch;
mod senml;
mod shorthand;
mod skeleton;
mod stamp;
mod stencil;
mod survey;
pub mod table;

use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::format::record::{Input, Message};
use crate::reading::ValueType;
use crate::time::Nanos;
use crate::unit::Unit;

pub use admission::Admission;
pub use batch::{Batch, Counts, Items, Origin};
pub use decoder::Decoder;
pub use formula::Formula;
pub use framing::{schema_stream, unframe};
pub use mapping::Mapping;
pub use scratch::Scratch;
pub use survey::{Survey, json_at};

/// What the readings of a field are turned into as they arrive.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    pub unit: Option<Unit>,
    pub value_type: Option<ValueType>,
    /// Whether the dataset itself defines the field.
    pub defined: bool,
}

/// One catalog version, as the pipeline uses it.
#[derive(Debug, Default)]
pub struct Rulebook {
    pub version: u64,
    pub max_json_depth: usize,
    pub sources: HashMap<String, Arc<Mapping>>,
    /// By dataset and field.
    pub targets: HashMap<String, HashMap<String, Target>>,
    /// The values that a dataset lists for its tags, by dataset and tag.
    pub tag_values: HashMap<String, HashMap<String, HashSet<String>>>,
}

impl Rulebook {
    pub fn target(&self, dataset: &str, field: &str) -> Option<&Target> {
        self.targets.get(dataset)?.get(field)
    }

    fn lists_tag_value(&self, dataset: &str, tag: &str, value: &str) -> bool {
        self.tag_values
            .get(dataset)
            .and_then(|tags| tags.get(tag))
            .is_some_and(|values| values.contains(value))
    }

    /// The unit that a field's readings are stored in under this version.
    pub fn unit(&self, dataset: &str, field: &str) -> Option<&str> {
        self.target(dataset, field)?.unit.as_ref().map(Unit::name)
    }
}

/// An input, or some whole lines of an input that is one long message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub input: Input,
    pub arrival: Nanos,
    /// A range of the payload, and the number of lines before it.
    lines: Option<(Range<usize>, u32)>,
}

impl Piece {
    pub fn whole(input: &Input, arrival: Nanos) -> Piece {
        Piece { input: input.clone(), arrival, lines: None }
    }

    /// The same without the rest of its input, for sending to another process.
    pub fn detached(self) -> Piece {
        let (Some((range, before)), Some(message)) = (self.lines.clone(), self.input.iter().next()) else {
            return self;
        };
        let Input { messages, .. } =
            Input::of("", &Message { payload: &message.payload[range.clone()], ..message });
        Piece { input: Input { messages, ..self.input }, lines: Some((0..range.len(), before)), ..self }
    }

    /// Cuts an input up so that several workers can decode it. The cuts depend on the input alone.
    pub fn split(input: &Input, arrival: Nanos, rules: &Rulebook) -> Vec<Piece> {
        const PIECE_BYTES: usize = 256 << 10;
        let is_line = rules.sources.get(&*input.source).is_none_or(|mapping| mapping.is_plain_lines());
        let mut messages = input.iter();
        let payload = match (messages.next(), messages.next()) {
            (Some(only), None) if is_line && only.payload.len() > PIECE_BYTES => only.payload,
            _ => return vec![Piece::whole(input, arrival)],
        };
        // A quoted value may hold a line break, so nothing is cut after the first quote.
        let plain = &payload[..memchr::memchr(b'"', payload).unwrap_or(payload.len())];
        let (mut pieces, mut start, mut before) = (Vec::new(), 0, 0);
        while start < payload.len() {
            let cut = plain.get(start + PIECE_BYTES..).and_then(|rest| memchr::memchr(b'\n', rest));
            let end = cut.map_or(payload.len(), |cut| start + PIECE_BYTES + cut + 1);
            pieces.push(Piece { lines: Some((start..end, before)), ..Piece::whole(input, arrival) });
            before += memchr::memchr_iter(b'\n', &payload[start..end]).count() as u32;
            start = end;
        }
        pieces
    }
}

/// A message and how it came.
struct Envelope<'a> {
    input: &'a Input,
    message: &'a Message<'a>,
    /// When Weir received it, which bounds the times that it may carry.
    received: Nanos,
}

impl Envelope<'_> {
    /// The time of a message that has none of its own.
    fn arrival(&self) -> Nanos {
        self.message.stamp.unwrap_or(self.received)
    }
}

/// The message that begins on a line of a payload, from 1: that line, with the indented ones after it.
pub fn quote(payload: &[u8], line: u32) -> String {
    const MOST_BYTES: usize = 16 << 10;
    let mut lines = payload.split_inclusive(|byte| *byte == b'\n').skip(line.saturating_sub(1) as usize);
    let first = lines.next().unwrap_or_default();
    let indent = |line: &[u8]| line.len() - line.trim_ascii_start().len();
    let inside = lines.take_while(|next| {
        !next.trim_ascii().is_empty() && (indent(next) > indent(first) || next.trim_ascii().starts_with(b"}"))
    });
    let text: Vec<u8> = [first].into_iter().chain(inside).flatten().copied().take(MOST_BYTES + 1).collect();
    crate::suggest::excerpt(text.trim_ascii(), MOST_BYTES)
}
