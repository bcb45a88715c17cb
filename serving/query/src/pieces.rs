//! Cuts a series into pieces that each lie in one bucket, for the series API and for SQL.
//!
//! A stored block that lies in one bucket gives its summary, and one whose sub-blocks each do gives
//! those. Only the rest is decoded.

use std::ops::Range;

use weir_model::reading::{Readings, Types, ValueType};
use weir_model::summary::{Figures, Stats, TakenAs};
use weir_model::time::{Nanos, Span};
use weir_store::Result;
use weir_store::scan::{Part, Slice};

/// What must be known of each piece. The less, the fewer blocks are decoded.
#[derive(Clone, Copy)]
pub struct Needs {
    /// Its `rows` and its `span`, even if all its readings are bad.
    pub rows: bool,
    /// The spread, and the first and last reading. Sub-blocks lack those.
    pub ends: bool,
    /// Integers without rounding.
    pub integers: bool,
    /// Texts. The series must hold those.
    pub texts: bool,
    pub readings: bool,
}

impl Needs {
    fn taken_as(self, types: impl FnOnce() -> Types) -> TakenAs {
        let are_integers = |types: Types| {
            matches!(
                types.for_numbers(),
                Some(ValueType::Integer | ValueType::Unsigned)
            )
        };
        if self.texts {
            TakenAs::Texts
        } else if self.integers && are_integers(types()) {
            TakenAs::Integers
        } else {
            TakenAs::Floats
        }
    }
}

#[derive(Clone)]
pub struct Piece<B> {
    pub bucket: B,
    /// Bad readings count here, and in the span.
    pub rows: usize,
    pub span: Span,
    pub figures: Figures,
}

/// Gives `take` each piece, with its readings if they were decoded.
///
/// `bucket_at` gives the name and the span of the bucket that holds a time.
pub fn cut<B>(
    part: Part,
    needs: Needs,
    mut bucket_at: impl FnMut(Nanos) -> (B, Span),
    mut take: impl FnMut(Piece<B>, Option<(&Readings, Range<usize>)>),
) -> Result<()> {
    if !needs.readings
        && let Part::Stored(stored) = &part
    {
        let taken_as = needs.taken_as(|| stored.types());
        let mut whole = |stats: Stats, span: Span, rows: usize| {
            let figures = Figures::of_stats(stats, taken_as)?;
            let (bucket, bounds) = bucket_at(span.start);
            bounds.covers(span).then_some(Piece {
                bucket,
                rows,
                span,
                figures,
            })
        };
        let usable = |stats: &Stats| Span::through(stats.first.time, stats.last.time);

        let stats = stored.stats();
        if stats.count == 0 && !needs.rows {
            return Ok(());
        }
        let span = if needs.rows {
            part.span()
        } else {
            usable(&stats)
        };
        if let Some(piece) = whole(stats, span, part.readings()) {
            take(piece, None);
            return Ok(());
        }
        if !needs.ends
            && !needs.texts
            && (!needs.rows || part.all_good())
            && let Some(sub_blocks) = stored.sub_blocks()?
        {
            let filled = sub_blocks.iter().filter(|stats| stats.count > 0);
            let pieces = filled.map(|stats| whole(*stats, usable(stats), stats.count as usize));
            if let Some(pieces) = pieces.collect::<Option<Vec<_>>>() {
                for piece in pieces {
                    take(piece, None);
                }
                return Ok(());
            }
        }
    }

    let Slice { readings, range } = part.load()?;
    let readings: &Readings = &readings;
    let taken_as = needs.taken_as(|| readings.types(range.clone()));
    let times = &readings.times()[..range.end];
    let mut start = range.start;
    while start < range.end {
        let (bucket, bounds) = bucket_at(times[start]);
        let end = start + times[start..].partition_point(|time| *time < bounds.end);
        let piece = Piece {
            bucket,
            rows: end - start,
            span: Span::through(times[start], times[end - 1]),
            figures: Figures::of(readings, start..end, taken_as),
        };
        take(piece, Some((readings, start..end)));
        start = end;
    }
    Ok(())
}
