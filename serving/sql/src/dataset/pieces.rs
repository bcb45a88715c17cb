//! Cuts a series into pieces that each lie in one bucket of every key.

use weir_model::reading::{Reading, Readings, ValueType};
use weir_model::summary::{Figures, TakenAs};
use weir_model::time::{Nanos, Span};
use weir_query::pieces::{self, Needs};
use weir_store::Result;
use weir_store::scan::Part;

use crate::buckets::Bucketing;

/// Its bucket is known by a time that is in it.
pub(super) type Piece = pieces::Piece<Nanos>;

/// For a query that has no buckets.
pub(super) fn single(reading: Reading, value_type: ValueType) -> Piece {
    let taken_as = match value_type {
        ValueType::Integer | ValueType::Unsigned => TakenAs::Integers,
        ValueType::Text => TakenAs::Texts,
        ValueType::Float | ValueType::Boolean => TakenAs::Floats,
    };
    Piece {
        bucket: 0,
        rows: 1,
        span: Span::through(reading.time, reading.time),
        figures: Figures::of(&Readings::from_iter([reading]), 0..1, taken_as),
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

    pub fn part(&mut self, part: Part, needs: Needs, pieces: &mut Vec<Piece>) -> Result<()> {
        let before = pieces.len();
        let bucket_at = |time| {
            let bucket = self.bucket(time);
            (bucket.start, bucket)
        };
        pieces::cut(part, needs, bucket_at, |piece, _| {
            match pieces[before..].last_mut() {
                Some(last) if last.bucket == piece.bucket => {
                    last.rows += piece.rows;
                    last.span.end = piece.span.end;
                    last.figures.merge(piece.figures);
                }
                _ => pieces.push(piece),
            }
        })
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
                figures: Figures::default(),
            });
            times = &times[rows..];
        }
    }
}
