//! The curve of an undeclared number where its readings are too far apart for a sample's.
//!
//! A silent sensor has failed, and a silent setpoint has merely stayed as it was. Only the readings
//! just before a silence say which this is, so that later ones never change earlier steps.

use std::collections::VecDeque;

use weir_model::reading::{Value, ValueType};
use weir_model::summary::{Point, Stats};
use weir_model::time::{DAY, HOUR, Nanos, Periods, Span};
use weir_store::scan::Part;

use super::held::span_of;
use crate::error::Result;
use crate::series::{neighbours, states};
use crate::snapshot::{Snapshot, Wanted};

/// A sample's own curve joins readings that are no further apart.
const SAMPLE_GAP: Nanos = HOUR;
const GAPS_JUDGED: usize = 8;
/// Anything slower may be a timetable.
const SLOWEST_BEAT: Nanos = 6 * HOUR;
/// A gap of so many beats has only missed some.
const MOST_BEATS: Nanos = 3;
/// A valve that is logged on change rests for a long weekend.
const LONGEST_REST: Nanos = 4 * DAY;

/// A time-weighted mean that is exactly its value if it has only one.
#[derive(Clone, Copy, Default)]
pub(super) struct Mean {
    pub value: f64,
    pub length: f64,
}

impl Mean {
    pub fn add(&mut self, value: f64, length: f64) {
        self.length += length;
        self.value += (value - self.value) * (length / self.length);
    }
}

enum Silence {
    /// A line, if the next reading comes within so long. Otherwise nothing is known.
    Joined(Nanos),
    /// The value holds for at most so long.
    Held(Nanos),
}

/// What follows readings that came so far apart.
fn judge(gaps: &VecDeque<Nanos>) -> Silence {
    let mut gaps = Vec::from_iter(gaps.iter().copied());
    gaps.sort_unstable();
    if gaps.len() < 3 {
        return Silence::Held(Nanos::MAX);
    }
    let mostly = |test: &dyn Fn(Nanos) -> bool| {
        gaps.iter().filter(|gap| test(**gap)).count() * 4 >= gaps.len() * 3
    };
    let beat = gaps[(gaps.len() - 1) / 2];
    let on_the_beat = |gap: Nanos| (1..=MOST_BEATS).any(|n| (gap - n * beat).abs() <= beat / 10);
    if beat <= SLOWEST_BEAT && mostly(&on_the_beat) {
        Silence::Joined(longest_line(beat))
    } else if gaps.len() == GAPS_JUDGED && mostly(&|gap| gap <= SLOWEST_BEAT) {
        Silence::Held(LONGEST_REST)
    } else {
        Silence::Held(Nanos::MAX)
    }
}

fn longest_line(beat: Nanos) -> Nanos {
    MOST_BEATS * beat + beat / 10
}

/// Adds the silences to `means`, which has an entry for each step.
pub(super) fn add(
    snapshot: &Snapshot,
    wanted: Wanted,
    edges: &[Nanos],
    means: &mut [Mean],
) -> Result<()> {
    let whole = span_of(edges);
    let span = Span {
        start: neighbours::back(snapshot, wanted, whole.start)?,
        end: whole.end.saturating_add(longest_line(SLOWEST_BEAT)),
    };
    let mut scan = states::scan_as_sent(snapshot, wanted, span)?;
    let mut walk = Walk {
        edges,
        means,
        during: wanted.during.cloned().unwrap_or_else(Periods::always),
        gaps: VecDeque::new(),
        last: None,
        ended: Nanos::MAX,
    };
    let mut next = scan.next_part()?;
    while let Some(part) = next {
        snapshot.check()?;
        next = scan.next_part()?;
        // The next part then has all that a silence is judged by.
        if let Some((own, later)) = unbroken(&part).zip(next.as_ref().and_then(unbroken))
            && later.first.time.saturating_sub(own.last.time) <= SAMPLE_GAP
        {
            walk.take(own.first);
            walk.last = None;
            continue;
        }
        let slice = part.load()?;
        for index in slice.range {
            let time = slice.readings.times()[index];
            let is_text = matches!(slice.readings.value(index), Value::Text(_));
            match slice.readings.usable(index) {
                Some(value) if !is_text => walk.take(Point { time, value }),
                _ => walk.ended = walk.ended.min(time),
            }
        }
    }
    // Through that instant, as a step does.
    let until = snapshot.hold_until(wanted.dataset, wanted.series)?;
    walk.cross(until.saturating_add(1), None);
    Ok(())
}

/// Of a block of numbers that has no silence, and enough readings to judge one by.
fn unbroken(part: &Part) -> Option<Stats> {
    let Part::Stored(stored) = part else {
        return None;
    };
    let summary = stored.summary();
    let is_unbroken = part.all_good()
        && part.readings() > GAPS_JUDGED
        && !stored.types().has(ValueType::Text)
        && summary.curve.largest_gap <= SAMPLE_GAP;
    is_unbroken.then_some(summary.stats)
}

struct Walk<'a> {
    edges: &'a [Nanos],
    means: &'a mut [Mean],
    during: Periods,
    /// The latest, which end at `last`.
    gaps: VecDeque<Nanos>,
    last: Option<Point>,
    /// The time of the first bad reading or text since `last`.
    ended: Nanos,
}

impl Walk<'_> {
    fn take(&mut self, point: Point) {
        if let Some(last) = self.last {
            let gap = point.time.saturating_sub(last.time);
            if gap > SAMPLE_GAP {
                self.cross(point.time, Some(point));
            }
            if self.gaps.len() == GAPS_JUDGED {
                self.gaps.pop_front();
            }
            self.gaps.push_back(gap);
        }
        self.last = Some(point);
        self.ended = Nanos::MAX;
    }

    /// The silence from `last` until then, and the reading that ends it.
    fn cross(&mut self, until: Nanos, next: Option<Point>) {
        let Some(from) = self.last else {
            return;
        };
        match (judge(&self.gaps), next) {
            (Silence::Held(longest), _) => {
                let time = until.min(self.ended).min(from.time.saturating_add(longest));
                self.line(from, Point { time, ..from });
            }
            (Silence::Joined(longest), Some(to)) if until.saturating_sub(from.time) <= longest => {
                self.line(from, to);
            }
            (Silence::Joined(_), _) => {}
        }
    }

    fn line(&mut self, from: Point, to: Point) {
        let whole = span_of(self.edges);
        let span = Span {
            start: from.time.max(whole.start),
            end: to.time.min(whole.end),
        };
        let slope = (to.value - from.value) / to.time.abs_diff(from.time) as f64;
        for period in self.during.meeting(span) {
            let mut start = span.start.max(period.start);
            let stop = span.end.min(period.end);
            while start < stop {
                let step = self.edges.partition_point(|edge| *edge <= start) - 1;
                let end = stop.min(self.edges[step + 1]);
                let length = end.abs_diff(start) as f64;
                let middle = start.abs_diff(from.time) as f64 + length / 2.0;
                self.means[step].add(from.value + slope * middle, length);
                start = end;
            }
        }
    }
}
