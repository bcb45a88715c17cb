//! Use that is spread over a gap looks just like a leak, so gaps are found from the readings themselves.

use weir_model::curve::{Behaviour, Stretch};
use weir_model::time::{Nanos, Periods, Span};

use crate::error::Result;
use crate::series::buckets::Task;
use crate::series::{Member, balance, curves};
use crate::snapshot::{Snapshot, Wanted};

/// The gaps of a member and of its sub-meters. One that lies inside a bucket changes nothing in it.
pub(super) fn of(task: Task, member: &Member, edges: &[Nanos], max_gap: Nanos) -> Result<Periods> {
    let snapshot = task.snapshot;
    let span = Span {
        start: edges[0],
        end: edges[edges.len() - 1],
    };
    let mut submeters = Vec::new();
    if task.query.asks_balance() {
        submeters = balance::submeters(task, member)?;
    }
    let mut gaps: Vec<Span> = Vec::new();
    for meter in [member].into_iter().chain(&submeters) {
        let wanted = meter.wanted(None);
        let own = match curves::behaviour(snapshot, wanted, meter.kind) {
            Behaviour::Step { .. } => continue,
            Behaviour::Interval { duration } => {
                long_intervals(snapshot, wanted, duration, span, max_gap)?
            }
            _ => silences(snapshot, wanted, span, max_gap)?,
        };
        gaps.extend_from_slice(own.and(&meter.periods()).spans());
    }
    let next_edge = |gap: &Span| edges.get(edges.partition_point(|edge| *edge <= gap.start));
    Ok(gaps
        .into_iter()
        .filter(|gap| next_edge(gap).is_some_and(|edge| *edge < gap.end))
        .collect())
}

fn widened(span: Span, margin: Nanos) -> Span {
    Span {
        start: span.start.saturating_sub(margin),
        end: span.end.saturating_add(margin),
    }
}

/// Where usable readings are further apart than `max_gap`, and all that follows the last.
fn silences(snapshot: &Snapshot, wanted: Wanted, span: Span, max_gap: Nanos) -> Result<Periods> {
    let wider = widened(span, max_gap.saturating_add(1));
    let mut scan = snapshot.scan_for_curve(wanted, wider)?;
    let mut gaps = Vec::new();
    let mut add_if_long = |start: Nanos, end: Nanos| {
        if end.saturating_sub(start) > max_gap {
            gaps.push(Span { start, end });
        }
    };
    let mut last = wider.start;
    while let Some(part) = scan.next_part()? {
        snapshot.check()?;
        // One new reading of a counter has weeks looked over again, which must not all be decoded.
        if let Some(summary) = part.summary()
            && summary.curve.largest_gap <= max_gap
        {
            add_if_long(last, summary.stats.first.time);
            last = summary.stats.last.time;
            continue;
        }
        let slice = part.load()?;
        for index in slice.range {
            if slice.readings.usable(index).is_some() {
                let time = slice.readings.times()[index];
                add_if_long(last, time);
                last = time;
            }
        }
    }
    gaps.push(Span {
        start: last,
        end: wider.end,
    });
    Ok(Periods::from_iter(gaps))
}

/// The intervals that are longer than `max_gap`. A reading with no duration of its own has `usual`.
fn long_intervals(
    snapshot: &Snapshot,
    wanted: Wanted,
    usual: Nanos,
    span: Span,
    max_gap: Nanos,
) -> Result<Periods> {
    let longest = snapshot
        .scan_for_curve(wanted, Span::ALL)?
        .parts()
        .map(|part| part.longest_duration())
        .fold(usual, Nanos::max);
    if longest <= max_gap {
        return Ok(Periods::default());
    }
    let mut scan = snapshot.scan_for_curve(wanted, widened(span, longest))?;
    let mut gaps = Vec::new();
    while let Some(slice) = scan.next_slice()? {
        snapshot.check()?;
        for index in slice.range {
            let own = slice.readings.duration(index);
            let duration = if own == 0 { usual } else { own };
            if duration > max_gap && slice.readings.usable(index).is_some() {
                let start = slice.readings.times()[index];
                let end = start.saturating_add(duration);
                gaps.push(Span { start, end });
            }
        }
    }
    Ok(Periods::from_iter(gaps))
}
