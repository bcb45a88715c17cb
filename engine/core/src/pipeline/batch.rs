//! What a decoder gives for one piece of input, and the bookkeeping of filling it.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::dictionary::{Additions, Dictionary};
use super::memory::Memory;
use super::stencil::Stencils;
use super::{Decoder, Piece, Rulebook, convert};
use crate::format::reject::Reject;
use crate::reading::{Mark, Quality, Value};
use crate::rows::Rows;
use crate::suggest::excerpt;
use crate::time::Nanos;

/// The most rejects that are listed one by one for a message. The rest are counted in one more.
pub(super) const LISTED_REJECTS: u64 = 1000;
const EXCERPT_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Counts {
    /// Readings that were stored.
    pub accepted: u64,
    /// Readings that were refused, in messages that could be read.
    pub rejected: u64,
    /// Messages, or lines of a message, that could not be read.
    pub rejected_messages: u64,
    /// Messages that a filter left out, or that held none of the source's fields.
    pub skipped_messages: u64,
    /// Messages without a time, which took their time of arrival.
    pub untimed_messages: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Counts) {
        self.accepted += other.accepted;
        self.rejected += other.rejected;
        self.rejected_messages += other.rejected_messages;
        self.skipped_messages += other.skipped_messages;
        self.untimed_messages += other.untimed_messages;
    }
}

/// Where in its input a row came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub message: u32,
    pub line: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    pub(super) additions: Additions,
    pub(super) rows: Rows,
    /// One for each row.
    pub origins: Vec<Origin>,
    /// What every reject of this batch has in common.
    pub(super) blank: Reject,
    pub rejects: Vec<Reject>,
    pub counts: Counts,
    pub items: Items,
    /// How often each cleaning rule was broken.
    pub by_rule: BTreeMap<Arc<str>, u64>,
}

/// What became of each row, line or message. The three add up to how many were read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Items {
    /// It gave at least one reading.
    pub stored: u64,
    pub empty: u64,
    pub rejected: u64,
}

impl AddAssign for Items {
    fn add_assign(&mut self, other: Items) {
        self.stored += other.stored;
        self.empty += other.empty;
        self.rejected += other.rejected;
    }
}

pub(super) struct Output<'a> {
    pub rules: &'a Rulebook,
    pub dictionary: &'a mut Dictionary,
    pub memory: &'a mut Memory,
    pub batch: Batch,
    pub origin: Origin,
    pub stencils: Stencils,
    place: Option<(i32, i64)>,
    rejects_in_message: u64,
    /// What is left to [`Output::spend`].
    allowance: usize,
    /// The readings stored and rejected before the present item.
    before_item: (usize, u64),
}

impl<'a> Output<'a> {
    pub fn new(rules: &'a Rulebook, decoder: &'a mut Decoder, piece: &Piece, bytes: usize) -> Output<'a> {
        let Decoder { dictionary, memory } = decoder;
        dictionary.begin(rules.version);
        let batch = Batch {
            rows: Rows::with_capacity(bytes / 96, bytes / 20),
            origins: Vec::with_capacity(bytes / 96),
            blank: Reject {
                arrival: piece.arrival,
                source: piece.input.source.to_string(),
                ..Reject::default()
            },
            ..Batch::default()
        };
        Output {
            rules,
            dictionary,
            memory,
            batch,
            allowance: (64 << 20) + 16 * bytes,
            before_item: (0, 0),
            origin: Origin::default(),
            stencils: Stencils::default(),
            place: None,
            rejects_in_message: 0,
        }
    }

    pub fn begin_message(&mut self, message: u32, place: Option<(i32, i64)>, line: u32) {
        (self.origin, self.place, self.rejects_in_message) = (Origin { message, line }, place, 0);
    }

    pub fn end_message(&mut self) {
        if let Some(more @ 1..) = self.rejects_in_message.checked_sub(LISTED_REJECTS) {
            let last = self.batch.rejects.last().expect("rejects were listed");
            let reason = format!(
                "{more} more rejects follow line {} of this message; mend the ones listed first",
                last.line
            );
            self.batch.rejects.push(Reject { reason, line: 0, message: String::new(), ..last.clone() });
        }
    }

    pub fn keep_reject(&mut self, dataset: &str, reason: String, text: &[u8]) {
        self.rejects_in_message += 1;
        if self.rejects_in_message <= LISTED_REJECTS {
            self.batch.rejects.push(Reject {
                dataset: dataset.to_owned(),
                place: self.place,
                line: self.origin.line.into(),
                reason: excerpt(reason.as_bytes(), EXCERPT_BYTES),
                message: excerpt(text.trim_ascii(), EXCERPT_BYTES),
                ..self.batch.blank.clone()
            });
        }
    }

    /// Rejects a whole message or line, and takes back the readings that it has given so far.
    pub fn reject_message(&mut self, dataset: &str, reason: String, text: &[u8]) {
        self.batch.rows.abandon_row();
        self.batch.counts.rejected_messages += 1;
        self.batch.items.rejected += 1;
        self.before_item.1 = self.batch.counts.rejected;
        self.keep_reject(dataset, reason, text);
    }

    /// Turns a panic into a reject. The message is in the journal, so it would otherwise stop every start.
    pub fn guarded(&mut self, dataset: &str, text: &[u8], decode: impl FnOnce(&mut Self)) {
        if catch_unwind(AssertUnwindSafe(|| decode(self))).is_err() {
            self.reject_message(
                dataset,
                "it met a bug in Weir; report it, and reprocess once that is mended".to_owned(),
                text,
            );
        }
    }

    /// Counts bytes that mapping copies or searches. A short message can repeat a long part of itself
    /// for each of its items, and so ask for far more than its own size.
    pub fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.allowance = self.allowance.saturating_sub(bytes);
        if self.allowance == 0 {
            return Err(
                "its items repeat too much text, or have too long names; send smaller messages".to_owned()
            );
        }
        Ok(())
    }

    pub fn skip_message(&mut self) {
        self.batch.counts.skipped_messages += 1;
        self.batch.items.empty += 1;
    }

    #[inline]
    pub fn end_item(&mut self) {
        let now = (self.batch.rows.readings(), self.batch.counts.rejected);
        let (before, items) = (std::mem::replace(&mut self.before_item, now), &mut self.batch.items);
        *(if now.0 > before.0 {
            &mut items.stored
        } else if now.1 > before.1 {
            &mut items.rejected
        } else {
            &mut items.empty
        }) += 1;
    }

    pub fn reject_reading(&mut self, dataset: &str, field: &str, reason: String, text: &[u8]) {
        self.batch.counts.rejected += 1;
        self.keep_reject(dataset, format!("field {field:?}: {reason}"), text);
    }

    /// Adds a reading to the open row, as its field's declared type. NaN and infinities add nothing.
    #[inline]
    pub fn push(
        &mut self,
        series: u32,
        mut value: Value,
        quality: Quality,
        duration: Nanos,
    ) -> Result<(), String> {
        if let Some(declared) = self.dictionary.field_of(series).declared {
            value = convert::to_type(value, declared)?;
        }
        if !matches!(value, Value::Float(number) if !number.is_finite()) {
            let column = series * 2 + u32::from(matches!(value, Value::Text(_)));
            self.batch.rows.push_cell(column, value, quality, duration);
        }
        Ok(())
    }

    /// The same, for a good reading of a field that is not declared to be anything but a float.
    #[inline]
    pub fn push_float(&mut self, series: u32, number: f64) {
        if number.is_finite() {
            self.batch.rows.push_packed(series * 2, Mark::default(), number.to_bits(), 0);
        }
    }

    #[inline]
    pub fn close_row(&mut self, key: u32, time: Nanos) {
        if self.batch.rows.close_row(key, time) {
            self.batch.origins.push(self.origin);
        }
    }

    pub fn finish(mut self) -> Batch {
        self.batch.additions = self.dictionary.take_additions();
        self.batch.counts.accepted = self.batch.rows.readings() as u64;
        self.batch
    }
}
