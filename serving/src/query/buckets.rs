//! Gathers a group's readings into buckets.
//!
//! A stored block that lies in one bucket gives its summary, and one whose grid cells each do gives
//! those. Only the rest is decoded.

use weir_core::reading::Value;
use weir_core::summary::Stats;
use weir_core::time::{Nanos, Span};
use weir_store::scan::{Part, Slice};

use super::aggregate::{Aggregate, Column, Gathered};
use super::plan::{Group, Plan};
use super::{Query, fill};
use crate::error::Result;
use crate::snapshot::Snapshot;

/// How many buckets are gathered at a time, so that a long answer holds only its columns.
const WINDOW: usize = 1 << 16;

/// The query's columns for the buckets between `edges`, cut to the plan's span and filled.
pub(super) fn columns(
    snapshot: &Snapshot,
    query: &Query,
    plan: &Plan,
    group: &Group,
    edges: &[Nanos],
) -> Result<Vec<Column>> {
    let mut columns = unfilled(snapshot, query, plan, group, edges, plan.span)?;
    fill::apply(snapshot, query, plan, group, edges, &mut columns)?;
    Ok(columns)
}

pub(super) fn unfilled(
    snapshot: &Snapshot,
    query: &Query,
    plan: &Plan,
    group: &Group,
    edges: &[Nanos],
    span: Span,
) -> Result<Vec<Column>> {
    let text = group.members[0].key.text;
    let keeps_values =
        !text && query.aggregates.iter().any(|(_, aggregate)| matches!(aggregate, Aggregate::Percentile(_)));
    let mut columns: Vec<Column> =
        query.aggregates.iter().map(|(_, aggregate)| aggregate.column(text)).collect();
    for start in (0..edges.len() - 1).step_by(WINDOW) {
        let edges = &edges[start..edges.len().min(start + WINDOW + 1)];
        let span = Span { start: span.start.max(edges[0]), end: span.end.min(edges[edges.len() - 1]) };
        let mut window = Window {
            edges,
            buckets: vec![Gathered::default(); edges.len() - 1],
            text,
            keeps_values,
            kept: 0,
        };
        for member in 0..group.members.len() {
            let mut scan = snapshot.scan(plan.wanted(group, member), span)?;
            while let Some(part) = scan.next_part()? {
                window.add(part)?;
                // A growing list may hold twice what it uses.
                snapshot.check_memory(window.kept as f64 * 16.0)?;
            }
        }
        for ((_, aggregate), column) in query.aggregates.iter().zip(&mut columns) {
            window.buckets.iter_mut().for_each(|bucket| aggregate.finish(bucket, column));
        }
    }
    Ok(columns)
}

struct Window<'a> {
    edges: &'a [Nanos],
    buckets: Vec<Gathered>,
    text: bool,
    keeps_values: bool,
    kept: usize,
}

impl Window<'_> {
    fn index(&self, time: Nanos) -> usize {
        self.edges.partition_point(|edge| *edge <= time) - 1
    }

    /// The one bucket that holds all that `stats` covers, if there is one.
    fn holder(&self, stats: &Stats) -> Option<usize> {
        Some(self.index(stats.first.time)).filter(|index| stats.last.time < self.edges[index + 1])
    }

    fn add_summaries(&mut self, cells: &[Stats]) -> bool {
        let filled = || cells.iter().filter(|cell| cell.count > 0);
        let Some(holders) = filled().map(|cell| self.holder(cell)).collect::<Option<Vec<_>>>() else {
            return false;
        };
        holders.into_iter().zip(filled()).for_each(|(index, cell)| self.buckets[index].stats.merge(cell));
        true
    }

    fn add(&mut self, part: Part) -> Result<()> {
        if let Part::Stored(stored) = &part
            && !self.text
            && !self.keeps_values
            && (self.add_summaries(&[stored.stats()])
                || stored.grid()?.is_some_and(|cells| self.add_summaries(&cells)))
        {
            return Ok(());
        }
        let Slice { readings, range } = part.load()?;
        let (times, mut start) = (&readings.times()[..range.end], range.start);
        let mut index = self.index(times[start]);
        while start < range.end {
            if times[start] >= self.edges[index + 1] {
                index =
                    if times[start] < self.edges[index + 2] { index + 1 } else { self.index(times[start]) };
            }
            let end = start + times[start..].partition_point(|time| *time < self.edges[index + 1]);
            let (bucket, stats) = (&mut self.buckets[index], Stats::of(&readings, start..end));
            if self.text && stats.count > 0 {
                let text_at = |time: Nanos| match readings.value(times.partition_point(|other| *other < time))
                {
                    Value::Text(text) => Some(text),
                    _ => None,
                };
                if bucket.stats.count == 0 || stats.first.time < bucket.stats.first.time {
                    bucket.texts[0] = text_at(stats.first.time);
                }
                if bucket.stats.count == 0 || stats.last.time >= bucket.stats.last.time {
                    bucket.texts[1] = text_at(stats.last.time);
                }
            }
            bucket.stats.merge(&stats);
            if self.keeps_values {
                bucket.values.extend((start..end).filter_map(|index| readings.usable(index)));
                self.kept += stats.count as usize;
            }
            start = end;
        }
        Ok(())
    }
}
