//! Gathers readings into buckets.
//!
//! A stored block that lies in one bucket gives its summary, and one whose sub-blocks each do gives
//! those. Only the rest is decoded.

use std::sync::Arc;

use weir_catalog::Kind;
use weir_model::curve::Heading;
use weir_model::reading::Value;
use weir_model::summary::Stats;
use weir_model::time::{Nanos, Span};
use weir_store::scan::{Part, Slice};

use super::buckets::Task;
use crate::error::Result;
use crate::snapshot::Wanted;

/// How much must be known of a bucket. The less, the fewer blocks are decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    /// The count, the sum and the extremes.
    Totals,
    /// Also the spread, and the first and last reading.
    Stats,
    Values,
}

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Gathered {
    pub stats: Stats,
    pub values: Vec<f64>,
    /// For directions.
    pub heading: Heading,
    /// For text, the first and last values.
    pub texts: [Option<Arc<str>>; 2],
}

impl Gathered {
    pub(super) fn merge(&mut self, other: Gathered) {
        let [first, last] = other.texts;
        self.add(&other.stats, || first, || last);
        self.values.extend(other.values);
        self.heading += other.heading;
    }

    #[inline]
    fn add(
        &mut self,
        stats: &Stats,
        first: impl FnOnce() -> Option<Arc<str>>,
        last: impl FnOnce() -> Option<Arc<str>>,
    ) {
        if stats.count > 0 && (self.stats.count == 0 || stats.first.time < self.stats.first.time) {
            self.texts[0] = first();
        }
        if stats.count > 0 && (self.stats.count == 0 || stats.last.time >= self.stats.last.time) {
            self.texts[1] = last();
        }
        self.stats.merge(stats);
    }
}

/// Pools series into the buckets between `edges`.
pub(super) fn gather<'a>(
    task: Task,
    members: impl IntoIterator<Item = Wanted<'a>>,
    edges: &[Nanos],
    detail: Detail,
) -> Result<Vec<Gathered>> {
    let Task {
        snapshot, group, ..
    } = task;
    let buckets = vec![Gathered::default(); edges.len() - 1];
    let mut window = Window {
        edges,
        buckets,
        text: false,
        detail,
        degrees: (group.kind == Kind::Direction).then_some(group.units.degrees),
        kept: 0,
    };
    for wanted in members {
        window.text = wanted.series.key.text;
        let mut scan = snapshot.scan(
            wanted,
            Span {
                start: edges[0],
                end: edges[edges.len() - 1],
            },
        )?;
        while let Some(part) = scan.next_part()? {
            window.add(part)?;
            // A growing list may hold twice what it uses.
            snapshot.check_memory(window.kept as f64 * 16.0)?;
        }
    }
    Ok(window.buckets)
}

struct Window<'a> {
    edges: &'a [Nanos],
    buckets: Vec<Gathered>,
    text: bool,
    detail: Detail,
    /// For directions, the degrees in one of their unit.
    degrees: Option<f64>,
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

    fn add_summaries(&mut self, summaries: &[Stats]) -> bool {
        let filled = || summaries.iter().filter(|summary| summary.count > 0);
        let Some(holders) = filled()
            .map(|summary| self.holder(summary))
            .collect::<Option<Vec<_>>>()
        else {
            return false;
        };
        for (index, summary) in holders.into_iter().zip(filled()) {
            self.buckets[index].stats.merge(summary);
        }
        true
    }

    fn add(&mut self, part: Part) -> Result<()> {
        let summaries_suffice =
            !self.text && self.detail < Detail::Values && self.degrees.is_none();
        if summaries_suffice && let Part::Stored(stored) = &part {
            if self.add_summaries(&[stored.stats()]) {
                return Ok(());
            }
            if self.detail == Detail::Totals
                && let Some(sub_blocks) = stored.sub_blocks()?
                && self.add_summaries(&sub_blocks)
            {
                return Ok(());
            }
        }
        let Slice { readings, range } = part.load()?;
        let times = &readings.times()[..range.end];
        let mut start = range.start;
        let mut index = self.index(times[start]);
        while start < range.end {
            if times[start] >= self.edges[index + 1] {
                index = if times[start] < self.edges[index + 2] {
                    index + 1
                } else {
                    self.index(times[start])
                };
            }
            let end = start + times[start..].partition_point(|time| *time < self.edges[index + 1]);
            let bucket = &mut self.buckets[index];
            let stats = Stats::of(&readings, start..end);
            if self.text {
                let text_at = |time: Nanos| match readings
                    .value(times.partition_point(|other| *other < time))
                {
                    Value::Text(text) => Some(text),
                    _ => None,
                };
                bucket.add(
                    &stats,
                    || text_at(stats.first.time),
                    || text_at(stats.last.time),
                );
            } else {
                bucket.stats.merge(&stats);
            }
            if let Some(degrees) = self.degrees {
                for angle in (start..end).filter_map(|index| readings.usable(index)) {
                    bucket.heading += Heading::of(angle * degrees, 1.0);
                }
            }
            if self.detail == Detail::Values && !self.text {
                bucket
                    .values
                    .extend((start..end).filter_map(|index| readings.usable(index)));
                self.kept += stats.count as usize;
            }
            start = end;
        }
        Ok(())
    }
}
