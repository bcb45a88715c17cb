//! Cuts a series into pieces that each lie in one bucket, decoding only the blocks that it must.

use weir_model::reading::{Quality, Reading, Value, ValueType};
use weir_model::summary::{Point, Stats};
use weir_model::time::{Nanos, Span};
use weir_store::Result;
use weir_store::scan::Part;

use crate::buckets::Bucketing;

#[derive(Clone)]
pub(super) struct Piece {
    /// A time that is in the same bucket.
    pub bucket: Nanos,
    /// Bad readings count here, and in the span.
    pub rows: usize,
    pub span: Span,
    pub stats: Stats,
    /// The value of a piece of one reading, where `stats` cannot hold it.
    pub only: Option<Value>,
}

impl Piece {
    pub fn single(bucket: Nanos, reading: Reading) -> Piece {
        let point = Point {
            time: reading.time,
            value: 0.0,
        };
        let count = u64::from(reading.quality != Quality::Bad);
        let stats = Stats {
            count,
            first: point,
            last: point,
            ..Stats::default()
        };
        Piece {
            bucket,
            rows: 1,
            span: Span::through(reading.time, reading.time),
            stats,
            only: Some(reading.value),
        }
    }
}

/// Summaries are floats. They hold no text, and whole numbers only up to 2^53.
fn holds(stats: &Stats, value_type: Option<ValueType>) -> bool {
    match value_type {
        Some(ValueType::Text) => false,
        Some(ValueType::Integer | ValueType::Unsigned) => {
            stats.min.abs().max(stats.max.abs()) * (stats.count as f64) < (1u64 << 53) as f64
        }
        _ => true,
    }
}

pub(super) struct Splitter {
    bucketings: Vec<Bucketing>,
    /// The buckets last met, in order. Every series of a dataset tends to meet the same ones.
    known: Vec<Span>,
    at: usize,
}

impl Splitter {
    const MAX_KNOWN: usize = 1 << 16;

    pub fn new(bucketings: Vec<Bucketing>) -> Splitter {
        Splitter {
            bucketings,
            known: Vec::new(),
            at: 0,
        }
    }

    fn bucket(&mut self, time: Nanos) -> Span {
        let holds_time = |index: usize| {
            self.known
                .get(index)
                .is_some_and(|bucket| bucket.contains(time))
        };
        let near = (self.at..self.at + 2).find(|index| holds_time(*index));
        self.at = near.unwrap_or_else(|| self.known.partition_point(|bucket| bucket.end <= time));
        if holds_time(self.at) {
            return self.known[self.at];
        }
        let common = |all: Span, one: Span| Span {
            start: all.start.max(one.start),
            end: all.end.min(one.end),
        };
        let bucket = self
            .bucketings
            .iter()
            .map(|bucketing| bucketing.around(time))
            .fold(Span::ALL, common);
        if self.at == self.known.len() && self.at < Self::MAX_KNOWN {
            self.known.push(bucket);
        }
        bucket
    }

    /// A piece, if all of `span` is in one bucket.
    fn whole(&mut self, span: Span, rows: usize, stats: Stats) -> Option<Piece> {
        let bucket = self.bucket(span.start);
        bucket.covers(span).then_some(Piece {
            bucket: bucket.start,
            rows,
            span,
            stats,
            only: None,
        })
    }

    /// `exact` is the type that values are wanted in. Sub-blocks do not know their first and last readings.
    pub fn part(
        &mut self,
        part: Part,
        exact: Option<ValueType>,
        needs_ends: bool,
        pieces: &mut Vec<Piece>,
    ) -> Result<()> {
        if let Part::Stored(stored) = &part
            && holds(&stored.stats(), exact)
        {
            if let Some(piece) = self.whole(part.span(), part.readings(), stored.stats()) {
                pieces.push(piece);
                return Ok(());
            }
            if !needs_ends
                && part.all_good()
                && let Some(sub_blocks) = stored.sub_blocks()?
                && self.add_sub_blocks(&sub_blocks, pieces)
            {
                return Ok(());
            }
        }
        let slice = part.load()?;
        let before = pieces.len();
        let mut start = slice.range.start;
        self.instants(slice.times(), pieces);
        for mut piece in pieces.split_off(before) {
            let range = start..start + piece.rows;
            start = range.end;
            piece.stats = Stats::of(&slice.readings, range.clone());
            if holds(&piece.stats, exact) {
                pieces.push(piece);
            } else {
                pieces.extend(
                    range.map(|index| Piece::single(piece.bucket, slice.readings.get(index))),
                );
            }
        }
        Ok(())
    }

    /// Adds nothing, and gives false, if a sub-block lies in two buckets.
    fn add_sub_blocks(&mut self, sub_blocks: &[Stats], pieces: &mut Vec<Piece>) -> bool {
        let before = pieces.len();
        for sub_block in sub_blocks.iter().filter(|sub_block| sub_block.count > 0) {
            let Some(piece) = self.whole(
                Span::through(sub_block.first.time, sub_block.last.time),
                sub_block.count as usize,
                *sub_block,
            ) else {
                pieces.truncate(before);
                return false;
            };
            match pieces[before..]
                .last_mut()
                .filter(|last| last.bucket == piece.bucket)
            {
                Some(last) => {
                    last.rows += piece.rows;
                    last.stats.merge(sub_block);
                }
                None => pieces.push(piece),
            }
        }
        true
    }

    /// Pieces that know only how many rows they have, and when.
    pub fn instants(&mut self, mut times: &[Nanos], pieces: &mut Vec<Piece>) {
        while let Some(&first) = times.first() {
            let bucket = self.bucket(first);
            let rows = times.partition_point(|time| *time < bucket.end);
            let span = Span::through(first, times[rows - 1]);
            pieces.push(Piece {
                bucket: bucket.start,
                rows,
                span,
                stats: Stats::default(),
                only: None,
            });
            times = &times[rows..];
        }
    }
}
