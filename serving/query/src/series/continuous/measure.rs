//! What a rule is shown of a group: its buckets, each with whether it was really measured.
//!
//! Use that is spread over a gap looks just like a leak, so gaps are found from the readings themselves.

use weir_catalog::{Calendar, Kind};

use weir_model::curve::{Behaviour, Flags};
use weir_model::time::{DAY, Nanos, Periods, SECOND, Span};

use super::ContinuousQuery;
use crate::error::Result;
use crate::series::buckets::Task;
use crate::series::fill::usable_time;
use crate::series::{Aggregate, Column, balance, curves};
use crate::snapshot::{Snapshot, Wanted};

/// Coverage is rounded to this.
const ROUNDING: f64 = 1e-9;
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
    /// Whether the value is of all of the bucket.
    pub full: bool,
    /// Whether it is full, and none of it was spread over a gap or estimated.
    pub measured: bool,
    /// Its start on the local clock.
    pub wall: Nanos,
    pub working_day: bool,
}

impl ContinuousQuery {
    /// From a group's first reading, or a little before, to just after its last.
    pub fn extent(&self, snapshot: &Snapshot, group: usize) -> Result<Option<Span>> {
        let Task { plan, group, .. } = self.task(snapshot, group);
        let mut extent: Option<Span> = None;
        for wanted in plan.members(group) {
            let Some(newest) = snapshot.latest(wanted)? else {
                continue;
            };
            let kind = snapshot.kind_of(wanted.dataset, wanted.series);
            let lasts = match curves::behaviour(snapshot, wanted, kind) {
                Behaviour::Interval { duration } if newest.duration == 0 => duration,
                _ => newest.duration,
            };
            let credible = Span {
                end: snapshot.now + MOST_AHEAD,
                ..Span::ALL
            };
            let last = if credible.contains(newest.time) {
                Some(newest.time)
            } else {
                usable_time(snapshot, wanted, credible, true)?
            };
            let start = snapshot
                .scan(wanted, credible)?
                .parts()
                .map(|part| part.span().start)
                .min();
            let Some((start, last)) = start.zip(last) else {
                continue;
            };
            let end = last
                .saturating_add(lasts.max(1))
                .max(if kind == Kind::Step {
                    snapshot.now
                } else {
                    last
                });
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

    /// The buckets that meet `span`, as far as the group's readings go, which is to `newest`.
    pub fn samples(
        &self,
        snapshot: &Snapshot,
        group: usize,
        span: Span,
        newest: Nanos,
        max_gap: Nanos,
    ) -> Result<Vec<Sample>> {
        let task = self.task(snapshot, group);
        let buckets = task
            .plan
            .buckets
            .expect("a rule over buckets gives their width");
        snapshot.check_memory(buckets.estimate(span) * 100.0)?;
        let edges = buckets.boundaries(span);
        let whole = Span {
            start: edges[0],
            end: edges[edges.len() - 1],
        };
        let columns = task.unfilled(&edges, whole)?;
        let aggregate = self.query.aggregates[0].1;
        let number = |column: usize, row: usize| match &columns[column] {
            Column::Numbers(numbers) => numbers[row],
            Column::Counts(counts) => counts[row] as f64,
            _ => f64::NAN,
        };
        let coverage = self.query.aggregates.len();
        let adds_up = aggregate.is_total() || aggregate == Aggregate::Count;
        let gaps = if aggregate.is_curve() && adds_up {
            gaps(task, &edges, max_gap)?
        } else {
            Periods::default()
        };
        // A point that is logged on change has its value through the buckets without a reading.
        let held = match Vec::from_iter(task.plan.members(task.group))[..] {
            [only]
                if !adds_up
                    && !aggregate.is_curve()
                    && snapshot.kind_of(only.dataset, only.series) == Kind::Step =>
            {
                curves::tallies(snapshot, only, Kind::Step, None, &edges)?
            }
            _ => Vec::new(),
        };
        let calendar = Calendar::of(
            &snapshot.hot.catalog,
            &task.plan.dataset,
            &task.group.members[0].series.key,
        );
        let sample = |(row, ends): (usize, &[Nanos])| {
            let span = Span {
                start: ends[0],
                end: ends[1],
            };
            let wall = buckets.wall(ends[0]);
            let (full, doubtful) = match columns.get(coverage + 1) {
                _ if !adds_up => (span.end <= newest.max(snapshot.now), false),
                Some(Column::Flags(flags)) => (
                    number(coverage, row) >= 1.0 - ROUNDING,
                    flags[row].has(Flags::ESTIMATED | Flags::GLITCH),
                ),
                _ => (span.end <= newest, false),
            };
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
                whole: number(coverage - 1, row),
                full,
                measured: full && !doubtful && gaps.meeting(span).is_empty(),
                wall,
                working_day: calendar.is_working(wall.div_euclid(DAY)),
            }
        };
        Ok(edges.windows(2).enumerate().map(sample).collect())
    }
}

/// The gaps of a group's members and of their sub-meters. One that lies inside a bucket changes nothing in it.
fn gaps(task: Task, edges: &[Nanos], max_gap: Nanos) -> Result<Periods> {
    let Task {
        snapshot,
        plan,
        group,
        query,
    } = task;
    let mut gaps = Vec::new();
    let whole = Span {
        start: edges[0],
        end: edges[edges.len() - 1],
    };
    for (member, wanted) in group.members.iter().zip(plan.members(group)) {
        gaps.extend(gaps_of(snapshot, wanted, group.kind, whole, max_gap)?.spans());
        if !query.asks_balance() {
            continue;
        }
        for (dataset, meter) in balance::submeters(task, member)? {
            let kind = snapshot.kind_of(&dataset, &meter.series);
            gaps.extend(
                gaps_of(snapshot, meter.wanted(&dataset, None), kind, whole, max_gap)?.spans(),
            );
        }
    }
    let next_edge = |gap: &Span| edges.get(edges.partition_point(|edge| *edge <= gap.start));
    Ok(gaps
        .into_iter()
        .filter(|gap| next_edge(gap).is_some_and(|edge| *edge < gap.end))
        .collect())
}

/// Where a member's curve rests on readings further apart than `max_gap`, or on an interval that is longer.
fn gaps_of(
    snapshot: &Snapshot,
    wanted: Wanted,
    kind: Kind,
    span: Span,
    max_gap: Nanos,
) -> Result<Periods> {
    let usual = match curves::behaviour(snapshot, wanted, kind) {
        Behaviour::Step { .. } => return Ok(Periods::default()),
        Behaviour::Interval { duration } => Some(duration),
        _ => None,
    };
    let longest = match usual {
        Some(usual) => snapshot
            .scan_for_curve(wanted, Span::ALL)?
            .parts()
            .map(|part| part.longest_duration())
            .fold(usual, Nanos::max),
        None => max_gap.saturating_add(1),
    };
    let wider = Span {
        start: span.start.saturating_sub(longest),
        end: span.end.saturating_add(longest),
    };
    let mut scan = snapshot.scan_for_curve(wanted, wider)?;
    let mut gaps = Vec::new();
    let mut last = wider.start;
    while let Some(slice) = scan.next_slice()? {
        snapshot.check()?;
        for index in slice
            .range
            .filter(|index| slice.readings.usable(*index).is_some())
        {
            let time = slice.readings.times()[index];
            let own = slice.readings.duration(index);
            let stretch = match usual {
                Some(usual) => Span {
                    start: time,
                    end: time.saturating_add(if own == 0 { usual } else { own }),
                },
                None => Span {
                    start: std::mem::replace(&mut last, time),
                    end: time,
                },
            };
            if stretch.end.saturating_sub(stretch.start) > max_gap {
                gaps.push(stretch);
            }
        }
    }
    if usual.is_none() {
        gaps.push(Span {
            start: last,
            end: wider.end,
        });
    }
    let gaps = Periods::from_iter(gaps);
    Ok(wanted
        .during
        .map_or_else(|| gaps.clone(), |during| gaps.and(during)))
}
