//! Decode, map and clean: a pure function of a raw message, its arrival time and a catalog version.
//!
//! A [`Decoder`] turns an input into a [`Batch`] of rows and rejects, on any worker. One
//! [`Admission`] then takes the batches in order of arrival and gives each series its slot. A
//! decoder's caches change how fast it is, never what it gives.

mod admission;
mod batch;
mod convert;
mod dictionary;
mod document;
mod json;
mod line;
mod line_rows;
mod mapper;
mod mapping;
mod path;
pub mod rules;
mod scratch;
mod stamp;

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::format::record::{Input, Message};
use crate::reading::ValueType;
use crate::time::Nanos;
use crate::unit::Unit;

pub use admission::Admission;
use batch::Output;
pub use batch::{Batch, Counts, Origin};
use dictionary::Dictionary;
pub use mapping::Mapping;
use rules::Format;
pub use scratch::Scratch;

/// What the readings of a field are turned into as they arrive.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    pub unit: Option<Unit>,
    pub value_type: Option<ValueType>,
}

/// One catalog version, as the pipeline uses it.
#[derive(Debug, Default)]
pub struct Rulebook {
    pub version: u64,
    pub max_json_depth: usize,
    pub sources: HashMap<String, Arc<Mapping>>,
    /// By dataset and field.
    pub targets: HashMap<String, HashMap<String, Target>>,
}

impl Rulebook {
    pub fn target(&self, dataset: &str, field: &str) -> Option<&Target> {
        self.targets.get(dataset)?.get(field)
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

    /// Cuts an input up so that several workers can decode it. The cuts depend on the input alone.
    pub fn split(input: &Input, arrival: Nanos, rules: &Rulebook) -> Vec<Piece> {
        const PIECE_BYTES: usize = 256 << 10;
        let is_line = rules.sources.get(&*input.source).is_none_or(|mapping| mapping.format == Format::Line);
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

#[derive(Default)]
pub struct Decoder {
    dictionary: Dictionary,
}

impl Decoder {
    /// The batches of one decoder must reach [`Admission`] in the order they were made.
    pub fn decode(&mut self, rules: &Rulebook, piece: &Piece) -> Batch {
        let input = &piece.input;
        let mapping = rules.sources.get(&*input.source);
        let bytes = piece.lines.as_ref().map_or(input.messages.len(), |(range, _)| range.len());
        let mut out = Output::new(rules, &mut self.dictionary, piece, bytes);
        let dataset = mapping.and_then(|mapping| mapping.dataset.as_deref()).unwrap_or("");
        if !input.notice.is_empty() {
            out.keep_reject(dataset, input.notice.clone(), &[]);
        }
        for (index, message) in input.iter().enumerate() {
            let envelope = Envelope { input, message: &message, received: piece.arrival };
            let (range, lines_before) = piece.lines.clone().unwrap_or((0..message.payload.len(), 0));
            let payload = &message.payload[range];
            let payload =
                payload.strip_prefix("\u{feff}".as_bytes()).filter(|_| lines_before == 0).unwrap_or(payload);
            out.begin_message(index as u32, message.place, lines_before + 1);
            match mapping {
                _ if payload.is_empty() => out.batch.counts.skipped_messages += 1,
                Some(mapping) => mapping.decode(payload, &envelope, &mut out),
                None if input.source.is_empty() => line_rows::decode(payload, None, &envelope, &mut out),
                None => {
                    let reason = format!("source {:?} is not defined; apply it and reprocess", input.source);
                    out.reject_message("", reason, payload);
                }
            }
            out.end_message();
        }
        out.finish()
    }
}
