//! Buckets that pieces of a curve are entered into. A piece that crosses an edge is cut there.

use super::{Flags, Heading};
use crate::summary::{Point, Stats};
use crate::time::{Nanos, SECOND, Span};

/// One bucket of one series. Areas are in value-seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    /// How much of the bucket the curve is known for.
    pub covered: Nanos,
    /// A meter's use, or the area under a level.
    pub amount: f64,
    /// The area between the base and the level, where that is below it and where it is above.
    pub below: f64,
    pub above: f64,
    /// For a step, the seconds for which it was not zero, and how often it left zero.
    pub on: f64,
    pub starts: u64,
    /// For a direction, the area under its unit vector.
    pub heading: Heading,
    pub flags: Flags,
}

impl Tally {
    pub fn is_known(&self) -> bool {
        self.covered > 0 || self.flags.has(Flags::NO_DURATION)
    }

    pub fn add(&mut self, other: &Tally) {
        self.covered = self.covered.saturating_add(other.covered);
        self.amount += other.amount;
        self.below += other.below;
        self.above += other.above;
        self.on += other.on;
        self.starts += other.starts;
        self.heading += other.heading;
        self.flags |= other.flags;
    }

    /// Enters an area that lies all on one side of the base.
    fn enter_area(&mut self, area: f64, seconds: f64, base: Option<f64>) {
        self.amount += area;
        if let Some(excess) = base.map(|base| area - base * seconds) {
            self.above += excess.max(0.0);
            self.below += (-excess).max(0.0);
        }
    }
}

pub struct Ledger<'a> {
    edges: &'a [Nanos],
    base: Option<f64>,
    /// Whether `on` and `starts` are wanted, which no summary has.
    counts_states: bool,
    pub tallies: Vec<Tally>,
    /// The bucket last entered, which the next piece is most likely in.
    recent: usize,
}

pub(super) fn seconds(span: Span) -> f64 {
    span.end.abs_diff(span.start) as f64 / SECOND as f64
}

impl<'a> Ledger<'a> {
    /// `edges` are the start of each bucket and the end of the last. `base` is for degree days.
    pub fn new(edges: &'a [Nanos], base: Option<f64>) -> Ledger<'a> {
        Ledger {
            edges,
            base,
            counts_states: false,
            tallies: vec![Tally::default(); edges.len() - 1],
            recent: 0,
        }
    }

    /// Has a step's walk fill in [`Tally::on`] and [`Tally::starts`].
    pub fn counting_states(mut self) -> Ledger<'a> {
        self.counts_states = true;
        self
    }

    pub(super) fn counts_states(&self) -> bool {
        self.counts_states
    }

    pub fn span(&self) -> Span {
        Span {
            start: self.edges[0],
            end: self.edges[self.edges.len() - 1],
        }
    }

    /// Whether `span` would be entered without being cut.
    pub(super) fn takes_whole(&self, span: Span) -> bool {
        self.edges
            .get(self.edges.partition_point(|edge| *edge <= span.start))
            .is_none_or(|edge| span.end <= *edge)
    }

    /// Visits each bucket that `span` meets, with the part of it that lies there.
    #[inline]
    pub(super) fn each(&mut self, span: Span, mut enter: impl FnMut(&mut Tally, Span)) {
        if span.start >= span.end || !self.span().meets(span) {
            return;
        }
        if !(self.edges[self.recent]..self.edges[self.recent + 1]).contains(&span.start) {
            self.recent = self
                .edges
                .partition_point(|edge| *edge <= span.start)
                .saturating_sub(1);
        }
        loop {
            let start = self.edges[self.recent];
            let end = self.edges[self.recent + 1];
            enter(
                &mut self.tallies[self.recent],
                Span {
                    start: start.max(span.start),
                    end: end.min(span.end),
                },
            );
            if span.end < end || self.recent + 1 == self.tallies.len() {
                return;
            }
            self.recent += 1;
            if span.end == end {
                return;
            }
        }
    }

    /// Spreads an amount evenly. Only the time from `uncovered_until` adds to the coverage.
    #[inline]
    pub(super) fn spread(&mut self, span: Span, amount: f64, flags: Flags, uncovered_until: Nanos) {
        self.each(span, |tally, part| {
            tally.amount += if part == span {
                amount
            } else {
                amount * (seconds(part) / seconds(span))
            };
            tally.covered += part
                .end
                .saturating_sub(part.start.max(uncovered_until))
                .max(0);
            tally.flags |= flags;
        });
    }

    /// Enters a level that moves in a straight line.
    #[inline]
    pub(super) fn line(&mut self, from: Point, to: Point, flags: Flags) {
        let span = Span {
            start: from.time,
            end: to.time,
        };
        let base = self.base;
        let at = |time| match time {
            _ if time == from.time => from.value,
            _ if time == to.time => to.value,
            end => {
                from.value
                    + (to.value - from.value) * (seconds(Span { end, ..span }) / seconds(span))
            }
        };
        self.each(span, |tally, part| {
            let first = at(part.start);
            let last = at(part.end);
            let seconds = seconds(part);
            match base.filter(|base| (first - base) * (last - base) < 0.0) {
                None => tally.enter_area((first + last) * 0.5 * seconds, seconds, base),
                Some(level) => {
                    let before = seconds * (level - first) / (last - first);
                    tally.enter_area((first + level) * 0.5 * before, before, base);
                    tally.enter_area(
                        (level + last) * 0.5 * (seconds - before),
                        seconds - before,
                        base,
                    );
                }
            }
            tally.covered += part.end.saturating_sub(part.start);
            tally.flags |= flags;
        });
    }

    /// Whether the area under the readings that `stats` covers is all that is needed of them.
    pub(super) fn takes_area(&self, stats: &Stats) -> bool {
        let span = Span {
            start: stats.first.time,
            end: stats.last.time,
        };
        let on_one_side = |base: f64| stats.min >= base || stats.max <= base;
        !self.counts_states && self.takes_whole(span) && self.base.is_none_or(on_one_side)
    }

    pub(super) fn area(&mut self, stats: &Stats, area: f64) {
        let base = self.base;
        let span = Span {
            start: stats.first.time,
            end: stats.last.time,
        };
        self.each(span, |tally, part| {
            tally.enter_area(area, seconds(part), base);
            tally.covered += part.end.saturating_sub(part.start);
        });
    }
}
