//! A group's totals as a rule is shown them. Each member is judged alone in each bucket, so that one
//! without data does not blind the rule to the others.
//!
//! A member is **present** in a bucket that it has a usable figure for. It is **late** in those after its
//! newest reading, while that is within `max_gap` of the group's newest. Otherwise it is **missing**.
//! A bucket waits for a member that is late, and goes without one that is missing.

use weir_model::curve::Flags;
use weir_model::time::{Nanos, Span};

use super::{gaps, measure};
use crate::error::Result;
use crate::series::buckets::{Task, cut};
use crate::series::pooled::Pooled;
use crate::series::{Column, peak};

/// Coverage is rounded to this.
const ROUNDING: f64 = 1e-9;
const BUCKETS_AT_ONCE: usize = 1 << 16;

/// How a rule wants a group measured.
#[derive(Clone, Copy)]
pub struct Sampling {
    /// Where the group's readings end.
    pub newest: Nanos,
    pub max_gap: Nanos,
    pub pooling: Pooling,
}

/// Which of its members' figures make a group's total.
#[derive(Clone, Copy, PartialEq)]
pub enum Pooling {
    /// All that are known, even if spread over a gap. The total is measured only if all of them are.
    Known,
    /// Those that are measured, if any is. The group has used at least that much.
    Measured,
}

/// The members that a bucket's total goes without.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Missing {
    count: u32,
    /// Members that are 64 apart share a bit.
    bits: u64,
}

impl Missing {
    pub fn insert(&mut self, member: usize) {
        self.count += 1;
        self.bits |= 1 << (member % 64);
    }

    pub fn count(self) -> u32 {
        self.count
    }

    pub fn is_empty(self) -> bool {
        self.count == 0
    }

    pub fn union(self, other: Missing) -> Missing {
        let bits = self.bits | other.bits;
        let count = bits.count_ones().max(self.count).max(other.count);
        Missing { count, bits }
    }

    /// Whether `other` has all of these.
    pub fn is_within(self, other: Missing) -> bool {
        self.count <= other.count && self.bits & !other.bits == 0
    }
}

/// How far one bucket's value can be trusted. See [`Sample`](super::Sample).
#[derive(Clone, Copy, Default)]
pub(super) struct Trust {
    pub full: bool,
    pub measured: bool,
    pub missing: Missing,
}

/// What the members have for one bucket.
#[derive(Clone, Default)]
struct Bucket {
    of_present: Pooled,
    of_others: Pooled,
    /// How many belong to the group then, and how many of those are in each state.
    members: u32,
    full: u32,
    measured: u32,
    present: u32,
    late: u32,
    missing: Missing,
}

impl Bucket {
    fn total(self, pooling: Pooling) -> (Pooled, Trust) {
        let is_ready = self.present > 0 && self.late == 0;
        let is_all = |count: u32| count > 0 && count == self.members;
        let only_measured = is_ready && pooling == Pooling::Measured;
        let mut trust = Trust {
            full: is_ready || is_all(self.full),
            measured: only_measured || is_all(self.measured),
            missing: self.missing,
        };
        // Then it is a gap of the whole group, as that of a single series is.
        if self.present + self.late == 0 {
            trust.missing = Missing::default();
        }
        let mut total = self.of_present;
        if !only_measured {
            total.merge(self.of_others);
        }
        (total, trust)
    }
}

/// The columns for the buckets between `edges`, and how far each bucket can be trusted.
pub(super) fn of(
    task: Task,
    edges: &[Nanos],
    sampling: Sampling,
) -> Result<(Vec<Column>, Vec<Trust>)> {
    let mut columns = task.finish(&mut [], &[]);
    let mut trusts = Vec::new();
    for start in (0..edges.len() - 1).step_by(BUCKETS_AT_ONCE) {
        let edges = &edges[start..edges.len().min(start + BUCKETS_AT_ONCE + 1)];
        let mut buckets = vec![Bucket::default(); edges.len() - 1];
        for member in 0..task.group.members.len() {
            add_member(task, member, edges, sampling, &mut buckets)?;
        }
        let mut totals = Vec::with_capacity(buckets.len());
        for bucket in buckets {
            let (total, trust) = bucket.total(sampling.pooling);
            totals.push(total);
            trusts.push(trust);
        }
        for (column, more) in columns.iter_mut().zip(task.finish(&mut [], &totals)) {
            column.append(more);
        }
    }
    Ok((columns, trusts))
}

fn add_member(
    task: Task,
    index: usize,
    edges: &[Nanos],
    sampling: Sampling,
    buckets: &mut [Bucket],
) -> Result<()> {
    let member = &task.group.members[index];
    let judged = judged_span(task, sampling.newest);
    let figures = task.pool(std::slice::from_ref(member), &cut(edges, judged))?;
    let gaps = gaps::of(task, member, edges, sampling.max_gap)?;
    let periods = member.periods();
    // One member whose clock is ahead must not make all the others overdue.
    let newest = sampling.newest.min(task.snapshot.now);
    let late_from = measure::end_of(task.snapshot, member)?
        .filter(|end| newest.saturating_sub(*end) <= sampling.max_gap);
    let doubts = Flags::ESTIMATED | Flags::GLITCH | Flags::BACKWARDS;
    for ((bucket, figure), ends) in buckets.iter_mut().zip(figures).zip(edges.windows(2)) {
        let span = Span {
            start: ends[0],
            end: ends[1],
        };
        if periods.meeting(span).is_empty() {
            continue;
        }
        let full = judged.covers(span) && figure.coverage() >= 1.0 - ROUNDING;
        let has_gap = !gaps.meeting(span).is_empty();
        let lacks_submeter = !figure.missing.is_empty();
        let measured = full && !(has_gap || lacks_submeter || figure.flags.has(doubts));
        bucket.members += 1;
        bucket.full += u32::from(full);
        bucket.measured += u32::from(measured);
        let is_present = match sampling.pooling {
            Pooling::Known => full,
            Pooling::Measured => measured,
        };
        if is_present {
            bucket.present += 1;
            bucket.of_present.merge(figure);
            continue;
        }
        bucket.of_others.merge(figure);
        if late_from.is_some_and(|end| span.end >= end) {
            bucket.late += 1;
        } else {
            bucket.missing.insert(index);
        }
    }
    Ok(())
}

/// The mean of a level can go either way until its window is over, so a peak leaves that window out.
fn judged_span(task: Task, newest: Nanos) -> Span {
    if !task.query.asks_peak() || task.group.kind.is_meter() {
        return Span::ALL;
    }
    Span {
        end: peak::windows(task).around(newest).start,
        ..Span::ALL
    }
}
