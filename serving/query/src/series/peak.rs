//! A peak is the highest total rate over the windows that meet a bucket. The members are added up
//! window by window first, since they need not peak together.
//!
//! Use that is spread evenly over several windows can hide a higher peak, so it is flagged `estimated`.

use std::ops::Range;

use weir_catalog::Kind;
use weir_model::curve::{Behaviour, Flags, Tally};
use weir_model::time::{Buckets, DAY, Every, MINUTE, Nanos, SECOND, Span};

use super::buckets::Task;
use super::pooled::Pooled;
use super::select::Member;
use super::{curves, neighbours};
use crate::error::Result;

const DEFAULT_WINDOW: Every = Every::Clock(30 * MINUTE);
const BYTES_PER_WINDOW: f64 = 200.0;

pub(super) fn windows(task: Task) -> Buckets {
    Buckets {
        every: task.query.window.unwrap_or(DEFAULT_WINDOW),
        zone: task.plan.zone,
    }
}

pub(super) fn add(
    task: Task,
    member: &Member,
    edges: &[Nanos],
    buckets: &mut [Pooled],
) -> Result<()> {
    let span = Span {
        start: edges[0],
        end: edges[edges.len() - 1],
    };
    if span.start == span.end {
        return Ok(());
    }
    let windows = windows(task);
    task.snapshot
        .check_memory(windows.estimate(span) * BYTES_PER_WINDOW)?;
    let window_edges = windows.boundaries(span);
    let longest = longest_spacing(windows.every);
    let mut tallies = curves::walk_closely(task, member, &window_edges, longest)?;
    if member.kind == Kind::Interval {
        for interval in long_intervals(task, member, &window_edges, longest)? {
            for (tally, _) in &mut tallies[meeting(&window_edges, interval)] {
                tally.flags |= Flags::ESTIMATED;
            }
        }
    }
    let mut rates = Vec::with_capacity(tallies.len());
    for ((tally, width), ends) in tallies.iter().zip(window_edges.windows(2)) {
        let length = ends[1].abs_diff(ends[0]) as f64;
        rates.push(rate(tally, member.kind.is_meter(), *width, length));
    }
    for (bucket, ends) in buckets.iter_mut().zip(edges.windows(2)) {
        let own = meeting(
            &window_edges,
            Span {
                start: ends[0],
                end: ends[1],
            },
        );
        bucket.add_window_rates(&rates[own.clone()]);
        // A meter that stood still between two readings hides no peak.
        let is_doubtful =
            |(tally, _): &(Tally, f64)| tally.flags.has(Flags::ESTIMATED) && tally.amount != 0.0;
        if tallies[own].iter().any(is_doubtful) {
            bucket.flags |= Flags::ESTIMATED;
        }
    }
    Ok(())
}

/// The windows that meet `span`.
fn meeting(window_edges: &[Nanos], span: Span) -> Range<usize> {
    let starts = &window_edges[..window_edges.len() - 1];
    let first = window_edges[1..].partition_point(|end| *end <= span.start);
    let end = starts.partition_point(|start| *start < span.end);
    first..end.max(first)
}

/// The most time between readings that still shows a window's use. The extra half allows for late readings.
fn longest_spacing(window: Every) -> Nanos {
    let length = match window {
        Every::Clock(length) => length,
        Every::Days(days) => DAY.saturating_mul(days.into()),
        Every::Weeks(weeks) => (7 * DAY).saturating_mul(weeks.into()),
        Every::Months(months) => (31 * DAY).saturating_mul(months.into()),
    };
    length.saturating_add(length / 2)
}

/// Those of a member's intervals around the windows that last for over `longest`.
fn long_intervals(
    task: Task,
    member: &Member,
    window_edges: &[Nanos],
    longest: Nanos,
) -> Result<Vec<Span>> {
    let wanted = member.wanted(task.group.units.walked.as_deref());
    let behaviour = curves::behaviour(task.snapshot, wanted, member.kind);
    let mut intervals = Vec::new();
    let Behaviour::Interval { duration: usual } = behaviour else {
        return Ok(intervals);
    };
    let span = Span {
        start: window_edges[0],
        end: window_edges[window_edges.len() - 1],
    };
    let mut scan = neighbours::scan(task.snapshot, wanted, &behaviour, span, false)?;
    while let Some(part) = scan.next_part()? {
        task.snapshot.check()?;
        if part.longest_duration().max(usual) <= longest {
            continue;
        }
        let slice = part.load()?;
        for index in slice.range {
            let own = slice.readings.duration(index);
            let duration = if own == 0 { usual } else { own };
            if duration > longest && slice.readings.usable(index).is_some() {
                let start = slice.readings.times()[index];
                let end = start.saturating_add(duration);
                intervals.push(Span { start, end });
            }
        }
    }
    Ok(intervals)
}

/// For a second. A meter that is known for part of a window is not scaled up, so a peak is never overstated.
fn rate(tally: &Tally, is_meter: bool, width: f64, length: f64) -> f64 {
    if !tally.is_known() {
        f64::NAN
    } else if is_meter {
        tally.amount / (length / SECOND as f64)
    } else {
        tally.amount / (tally.covered as f64 / SECOND as f64) * (width / length)
    }
}
