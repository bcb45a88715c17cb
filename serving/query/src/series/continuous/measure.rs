//! What a rule is shown of a group: its buckets, each with whether it was really measured.

use weir_catalog::{Calendar, Kind};
use weir_model::curve::Behaviour;
use weir_model::time::{DAY, Nanos, SECOND, Span};

use super::ContinuousQuery;
use super::totals::{self, Missing, Sampling, Trust};
use crate::error::Result;
use crate::series::buckets::Task;
use crate::series::fill::usable_time;
use crate::series::{Aggregate, Column, Figure, Member, curves};
use crate::snapshot::Snapshot;

/// A reading from further ahead of the clock is passed over, or it would stand for the present for months.
const MOST_AHEAD: Nanos = DAY;

/// One bucket of what a rule looks at.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub span: Span,
    /// NaN if nothing is known.
    pub value: f64,
    /// For a balance, the meter's own use.
    pub whole: f64,
    /// Whether the value is of all of the bucket, for every member that is not missing.
    pub full: bool,
    /// Whether it is full, and none of it was spread over a gap or estimated.
    pub measured: bool,
    /// With any, a total is too low. So it can show too much use, and never too little.
    pub missing: Missing,
    /// Its start on the local clock.
    pub wall: Nanos,
    pub working_day: bool,
}

impl ContinuousQuery {
    /// From a group's first reading, or a little before, to just after its last.
    pub fn extent(&self, snapshot: &Snapshot, group: usize) -> Result<Option<Span>> {
        let mut extent: Option<Span> = None;
        for member in self.members(group) {
            let Some(end) = end_of(snapshot, member)? else {
                continue;
            };
            let scan = snapshot.scan(member.wanted(None), credible(snapshot))?;
            let Some(start) = scan.parts().map(|part| part.span().start).min() else {
                continue;
            };
            extent = Some(extent.map_or(Span { start, end }, |extent| Span {
                start: extent.start.min(start),
                end: extent.end.max(end),
            }));
        }
        Ok(extent)
    }

    pub fn last_before(
        &self,
        snapshot: &Snapshot,
        group: usize,
        end: Nanos,
    ) -> Result<Option<Nanos>> {
        let Task { plan, group, .. } = self.task(snapshot, group);
        usable_time(
            snapshot,
            plan.wanted(group, 0),
            Span {
                end: end.min(snapshot.now + MOST_AHEAD),
                ..Span::ALL
            },
            true,
        )
    }

    /// The last time that a series belongs to the selection.
    pub fn belongs_until(&self, snapshot: &Snapshot, group: usize) -> Nanos {
        self.task(snapshot, group).group.members[0]
            .periods()
            .spans()
            .last()
            .map_or(Nanos::MIN, |last| last.end)
    }

    /// The stretches between a series' readings in `span` that are longer than `longest`, and its last reading there.
    pub fn pauses(
        &self,
        snapshot: &Snapshot,
        group: usize,
        span: Span,
        longest: Nanos,
    ) -> Result<(Vec<Span>, Option<Nanos>)> {
        let Task { plan, group, .. } = self.task(snapshot, group);
        let span = Span {
            end: span.end.min(snapshot.now + MOST_AHEAD),
            ..span
        };
        let wanted = plan.wanted(group, 0);
        let periods = group.members[0].periods();
        let mut scan = snapshot.scan(wanted, span)?;
        let mut pauses = Vec::new();
        let mut last: Option<Nanos> = None;
        while let Some(slice) = scan.next_slice()? {
            snapshot.check()?;
            for &end in &slice.readings.times()[slice.range] {
                let Some(start) = last.replace(end) else {
                    continue;
                };
                let pause = Span { start, end };
                if end - start > longest && periods.meeting(pause).len() == 1 {
                    pauses.push(pause);
                }
            }
        }
        Ok((pauses, last))
    }

    /// The buckets that meet `span`, as far as the group's readings go.
    pub fn samples(
        &self,
        snapshot: &Snapshot,
        group: usize,
        span: Span,
        sampling: Sampling,
    ) -> Result<Vec<Sample>> {
        let newest = sampling.newest;
        let task = self.task(snapshot, group);
        let buckets = task
            .plan
            .buckets
            .expect("a rule over buckets gives their width");
        snapshot.check_memory(buckets.estimate(span) * 100.0)?;
        let edges = buckets.boundaries(span);
        let aggregate = self.query.aggregates[0].1;
        let adds_up =
            aggregate.is_total() || aggregate.is_of_state() || aggregate == Aggregate::Count;
        let adds_rates = aggregate == Aggregate::Curve(Figure::TimeMean)
            && task.group.kind.is_meter()
            && task.group.members.len() > 1;
        let (columns, trusts) = if aggregate.is_curve() && (adds_up || adds_rates) {
            totals::of(task, &edges, sampling)?
        } else {
            (task.unfilled(&edges, Span::ALL)?, Vec::new())
        };
        let number = |column: usize, row: usize| match &columns[column] {
            Column::Numbers(numbers) | Column::Large(numbers, _) => numbers[row],
            Column::Counts(counts) => counts[row] as f64,
            _ => f64::NAN,
        };
        // A point that is logged on change has its value through the buckets without a reading.
        let held = match &task.group.members[..] {
            [only] if !adds_up && !aggregate.is_curve() && only.kind == Kind::Step => {
                let wanted = task.plan.wanted(task.group, 0);
                let extras = curves::Extras::default();
                curves::tallies(snapshot, wanted, Kind::Step, extras, &edges)?
            }
            _ => Vec::new(),
        };
        let over_until = if adds_up {
            newest
        } else {
            newest.max(snapshot.now)
        };
        let calendar = Calendar::of(
            &snapshot.hot.catalog,
            &task.group.members[0].dataset,
            &task.group.members[0].series.key,
        );
        let sample = |(row, ends): (usize, &[Nanos])| {
            let span = Span {
                start: ends[0],
                end: ends[1],
            };
            let wall = buckets.wall(ends[0]);
            let is_over = span.end <= over_until;
            let Trust {
                full,
                measured,
                missing,
            } = trusts.get(row).copied().unwrap_or(Trust {
                full: is_over,
                measured: is_over,
                missing: Missing::default(),
            });
            let value = match (number(0, row), held.get(row)) {
                // Until it is over, a mean can go either way.
                _ if !(full || adds_up || matches!(aggregate, Aggregate::Min | Aggregate::Max)) => {
                    f64::NAN
                }
                (own, Some((held, _))) if own.is_nan() => {
                    held.amount / (held.covered as f64 / SECOND as f64)
                }
                (own, _) => own,
            };
            Sample {
                span: Span {
                    end: span.end.min(newest),
                    ..span
                },
                value,
                whole: number(self.query.aggregates.len() - 1, row),
                full,
                measured,
                missing,
                wall,
                working_day: calendar.is_working(wall.div_euclid(DAY)),
            }
        };
        Ok(edges.windows(2).enumerate().map(sample).collect())
    }
}

fn credible(snapshot: &Snapshot) -> Span {
    Span {
        end: snapshot.now + MOST_AHEAD,
        ..Span::ALL
    }
}

/// Just after a member's last reading, or where that ceases to hold. `None` if it has none.
pub(super) fn end_of(snapshot: &Snapshot, member: &Member) -> Result<Option<Nanos>> {
    let wanted = member.wanted(None);
    let Some(newest) = snapshot.latest(wanted)? else {
        return Ok(None);
    };
    let last = if credible(snapshot).contains(newest.time) {
        Some(newest.time)
    } else {
        usable_time(snapshot, wanted, credible(snapshot), true)?
    };
    let Some(last) = last else {
        return Ok(None);
    };
    let lasts = match curves::behaviour(snapshot, wanted, member.kind) {
        Behaviour::Interval { duration } if newest.duration == 0 => duration,
        _ => newest.duration,
    };
    let mut end = last.saturating_add(lasts.max(1));
    if member.kind == Kind::Step {
        let held = snapshot.hold_until(&member.dataset, &member.series)?;
        end = end.max(held.min(snapshot.now));
    }
    Ok(Some(end))
}
