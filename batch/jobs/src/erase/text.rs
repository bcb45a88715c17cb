//! Decides what becomes of one message or file, from what each of its lines gave.
//!
//! ```text
//! water,meter=a total=1      selected: the line becomes blank, so the others keep their numbers
//! water,meter=b total=2      stays as it arrived, and can be mapped anew
//! water,meter=a total=       rejected, and mentions the selection: blank too
//! ```
//!
//! Where a line that goes also gave other readings, or the format has no independent lines, the whole
//! text is replaced by the readings that remain.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, Read, Write};

use serde::de::IgnoredAny;
use weir_format::mapped::MappedReading;
use weir_format::reject::Reject;
use weir_model::reading::Value;
use weir_model::time::Nanos;
use weir_rules::{Format, Mapping};
use weir_store::manifest::Manifest;

use super::readers::{Given, Seen};
use super::rejects::fingerprint;
use super::selection::{Selection, Unread};

/// A line costs a byte here. Those past this many count as one, which makes the text be replaced whole.
const MOST_LINES: usize = 1 << 26;
/// A longer line is looked at in pieces.
const LINE_BYTES: u64 = 16 << 20;
/// More than the reject logs keep of any file.
const MOST_REJECTS: usize = 1 << 20;

/// What a line gave, as bits.
const SELECTED: u8 = 1;
const SURVIVOR: u8 = 1 << 1;
/// A reading that is not served from here: it was deleted, or its dataset does not take it.
const UNSERVED: u8 = 1 << 2;
const OWN_REJECT: u8 = 1 << 3;
/// Of no dataset that exists.
const STRAY_REJECT: u8 = 1 << 4;
const OTHER_REJECT: u8 = 1 << 5;
const GOES: u8 = 1 << 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Kept,
    Removed,
    Shortened,
    Mapped,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Whole,
    Lines,
    /// Lines beneath a heading.
    Table,
}

/// What came with a text.
pub(super) struct Surroundings<'a> {
    pub mapping: Option<&'a Mapping>,
    /// Its topic, key and headers, or a file's name.
    pub envelope: Vec<&'a [u8]>,
    pub arrival: Nanos,
}

pub(super) struct Text {
    shape: Shape,
    /// By line, from 0.
    lines: Vec<u8>,
    /// Of the readings that remain, in order.
    survivors: DefaultHasher,
    /// Whether one of those has a tag value of the selection, which is then no secret.
    pub keeps_value: bool,
    /// The line and the fingerprint of each.
    rejects: Vec<(usize, u64)>,
}

impl Shape {
    /// A source with no mapping is `/write`.
    pub fn of(mapping: Option<&Mapping>, text: impl BufRead) -> io::Result<Shape> {
        let mut first = Vec::new();
        let mut text = text.take(LINE_BYTES);
        while first.trim_ascii().is_empty() && text.read_until(b'\n', &mut first)? > 0 {}
        let is_json = || serde_json::from_slice::<IgnoredAny>(&first).is_ok();
        Ok(
            match mapping.map_or(Format::Line, |mapping| mapping.format) {
                _ if first.trim_ascii().is_empty() => Shape::Whole,
                Format::Line => Shape::Lines,
                Format::Json | Format::Telegraf | Format::Sql if is_json() => Shape::Lines,
                Format::Csv => Shape::Table,
                _ => Shape::Whole,
            },
        )
    }
}

impl Given<'_> {
    pub fn is_selected(&self, selection: &Selection) -> bool {
        let lost = &selection.lost_deletes;
        let would_return = self.deleted.is_some_and(|job| lost.contains(&job));
        self.counts && (would_return || selection.takes(self.dataset, &self.key, self.reading.time))
    }

    /// `None` unless it is to remain, and be served.
    pub fn as_survivor(&self, selection: &Selection) -> Option<MappedReading<'_>> {
        let survives = self.counts && self.deleted.is_none() && !self.is_selected(selection);
        survives.then(|| MappedReading {
            dataset: self.dataset,
            tags: self.key.tags.canonical(),
            field: &self.key.field,
            unit: self.unit,
            line: self.origin.line,
            ruled_by: self.ruled_by,
            corrections: self.corrections.clone(),
            reading: self.reading.clone(),
        })
    }
}

impl Text {
    pub fn new(shape: Shape) -> Text {
        Text {
            shape,
            lines: Vec::new(),
            survivors: DefaultHasher::new(),
            keeps_value: false,
            rejects: Vec::new(),
        }
    }

    fn index(&self, line: u64) -> usize {
        match self.shape {
            Shape::Whole => 0,
            _ => (line.saturating_sub(1) as usize).min(MOST_LINES),
        }
    }

    fn mark(&mut self, index: usize, bits: u8) {
        if self.lines.len() <= index {
            self.lines.resize(index + 1, 0);
        }
        self.lines[index] |= bits;
    }

    fn bits(&self, index: usize) -> u8 {
        self.lines.get(index).copied().unwrap_or(0)
    }

    fn has(&self, bits: u8) -> bool {
        self.lines.iter().any(|line| line & bits != 0)
    }

    /// Neither a reading nor a reject.
    pub fn gave_nothing(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn note(&mut self, seen: &Seen, selection: &Selection, manifest: &Manifest, epoch: u64) {
        match seen {
            Seen::Reading(given) => self.note_reading(given, selection),
            Seen::Reject { reject, counts, .. } if *counts => {
                self.note_reject(reject, selection, manifest, epoch);
            }
            // With its delete gone, a later reprocess into any dataset would bring it back.
            Seen::Hidden(hidden) if selection.lost_deletes.contains(&hidden.delete) => {
                let index = self.index(hidden.origin.line.into());
                self.mark(index, SELECTED | GOES);
            }
            Seen::Reject { .. } | Seen::Hidden(_) => {}
        }
    }

    fn note_reading(&mut self, given: &Given, selection: &Selection) {
        let index = self.index(given.origin.line.into());
        if given.is_selected(selection) {
            return self.mark(index, SELECTED | GOES);
        }
        if !given.counts || given.deleted.is_some() {
            return self.mark(index, UNSERVED);
        }
        self.mark(index, SURVIVOR);
        self.keeps_value = self.keeps_value || selection.values_in(&given.key.tags).count() > 0;
        let reading = &given.reading;
        let hasher = &mut self.survivors;
        (given.dataset, &given.key, given.unit).hash(hasher);
        (reading.time, reading.duration, reading.quality as u8).hash(hasher);
        std::mem::discriminant(&reading.value).hash(hasher);
        match &reading.value {
            Value::Text(text) => text.hash(hasher),
            number => number.clone().pack(&mut Vec::new()).1.hash(hasher),
        }
    }

    fn note_reject(
        &mut self,
        reject: &Reject,
        selection: &Selection,
        manifest: &Manifest,
        epoch: u64,
    ) {
        let index = self.index(reject.line);
        let kind = match selection.owner_of(reject, manifest) {
            "" => STRAY_REJECT,
            owner if owner == selection.dataset => OWN_REJECT,
            _ => OTHER_REJECT,
        };
        self.mark(index, kind);
        if selection.may_own_entry(reject, manifest) {
            self.mark(index, GOES);
        }
        if self.rejects.len() < MOST_REJECTS {
            self.rejects.push((index, fingerprint(epoch, reject)));
        }
    }

    /// Marks the lines that gave no reading and may belong to the selection, and gives the verdict.
    pub fn judge(
        &mut self,
        selection: &Selection,
        around: &Surroundings,
        text: impl BufRead,
    ) -> io::Result<Verdict> {
        let beside_selected = self.has(SELECTED);
        let gave_nothing = self.gave_nothing();
        let may_hide_lines = self.shape != Shape::Whole && selection.has_values();
        if !gave_nothing && !may_hide_lines && !self.has(GOES | OWN_REJECT | STRAY_REJECT) {
            return Ok(Verdict::Kept);
        }
        let first_read = self.lines.iter().position(|bits| *bits != 0);
        let headings = first_read.filter(|_| self.shape == Shape::Table);
        let mentions = |part: &[u8]| selection.is_mentioned_in(part);
        let mut is_labelled = around.envelope.iter().copied().any(mentions);
        let is_result = around
            .mapping
            .is_some_and(|mapping| mapping.format == Format::Sql);
        let mut has_rest = false;
        let mut previous_goes = false;
        let mut is_quoted = false;
        for_each_line(self.shape, text, |index, line| {
            let bits = self.bits(index);
            if self.shape != Shape::Whole && bits == 0 && line.trim_ascii().is_empty() {
                return Ok(());
            }
            if headings.is_some_and(|headings| index < headings) {
                is_labelled |= mentions(line);
                return Ok(());
            }
            let may_be_own = |dataset: &str| {
                selection.may_own(&Unread {
                    dataset,
                    parts: &[&[line][..], &around.envelope].concat(),
                    mapping: around.mapping,
                    arrival: around.arrival,
                    beside_selected,
                })
            };
            let continues = is_quoted && bits == 0;
            let goes = if bits == 0 {
                // It may be the rest of a value that holds a line break, or a row that a filter left out.
                let is_searched = gave_nothing || selection.has_values();
                let fed = around.mapping.map_or("", Mapping::dataset_or_empty);
                (continues && previous_goes) || (is_searched && may_be_own(fed))
            } else {
                bits & GOES != 0
                    || (bits & OWN_REJECT != 0 && may_be_own(&selection.dataset))
                    || (bits & STRAY_REJECT != 0 && may_be_own(""))
            };
            if goes {
                self.mark(index, GOES);
            }
            // The statement alone must not keep the file of a SQL result.
            let is_statement = is_result && index == 0;
            has_rest |= !goes && !is_statement;
            previous_goes = goes;
            is_quoted = ends_quoted(self.shape, line, continues);
            Ok(())
        })?;
        if !self.has(GOES) {
            return Ok(Verdict::Kept);
        }
        let mixed = GOES | SURVIVOR;
        let can_shorten = self.shape != Shape::Whole
            && has_rest
            && self.lines.iter().all(|bits| bits & mixed != mixed)
            && (self.keeps_value || !is_labelled);
        Ok(if can_shorten {
            Verdict::Shortened
        } else {
            self.unshortened()
        })
    }

    /// Whether the text has a tag value of the selection that is no tag of its remaining readings.
    pub fn hides_value(&self, selection: &Selection, text: impl BufRead) -> io::Result<bool> {
        let mut is_found = false;
        if selection.has_values() && !self.keeps_value {
            for_each_line(self.shape, text, |_, line| {
                is_found = is_found || selection.is_mentioned_in(line);
                Ok(())
            })?;
        }
        Ok(is_found)
    }

    /// The verdict on a text that must change, and cannot keep any line.
    pub fn unshortened(&self) -> Verdict {
        if self.has(SURVIVOR) {
            Verdict::Mapped
        } else {
            Verdict::Removed
        }
    }

    pub fn shorten(&self, text: impl BufRead, out: &mut impl Write) -> io::Result<()> {
        for_each_line(self.shape, text, |index, line| {
            if self.bits(index) & GOES == 0 {
                out.write_all(line)
            } else if line.ends_with(b"\n") {
                out.write_all(b"\n")
            } else {
                Ok(())
            }
        })
    }

    /// The fingerprints of the rejects that a rebuild no longer finds after this verdict.
    pub fn lost_rejects(&self, verdict: Verdict) -> impl Iterator<Item = u64> + '_ {
        let lost = self.rejects.iter().filter(move |(index, _)| match verdict {
            Verdict::Kept => false,
            Verdict::Shortened => self.bits(*index) & GOES != 0,
            Verdict::Removed | Verdict::Mapped => true,
        });
        lost.map(|(_, fingerprint)| *fingerprint)
    }

    /// Whether what `verdict` made of it gives exactly the readings that remain, and no new reject.
    pub fn is_replaced_by(&self, after: &Text, verdict: Verdict) -> bool {
        let kept_rejects = self.rejects.len() - self.lost_rejects(verdict).count();
        self.survivors.finish() == after.survivors.finish()
            && !after.has(GOES)
            && after.rejects.len() <= kept_rejects
    }
}

/// Whether a quote is open at the end of a line, given whether one is at its start.
fn ends_quoted(shape: Shape, line: &[u8], mut is_quoted: bool) -> bool {
    let mut previous = b'\n';
    let mut bytes = line.iter().copied();
    while let Some(byte) = bytes.next() {
        if byte == b'\\' && shape == Shape::Lines {
            bytes.next();
        } else if byte == b'"' {
            // The mark in `5" pipe` opens nothing.
            is_quoted = !is_quoted && !previous.is_ascii_alphanumeric();
        }
        previous = byte;
    }
    is_quoted
}

/// A text that has no lines is one, even if it is empty.
fn for_each_line(
    shape: Shape,
    mut text: impl BufRead,
    mut visit: impl FnMut(usize, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut line = Vec::new();
    if shape == Shape::Whole {
        text.take(LINE_BYTES).read_to_end(&mut line)?;
        return visit(0, &line);
    }
    let mut index = 0;
    while (&mut text).take(LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        visit(index, &line)?;
        index = MOST_LINES.min(index + usize::from(line.ends_with(b"\n")));
        line.clear();
    }
    Ok(())
}
