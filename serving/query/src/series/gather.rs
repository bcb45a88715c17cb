//! Gathers readings into buckets.

use weir_catalog::Kind;
use weir_model::curve::Heading;
use weir_model::summary::Figures;
use weir_model::time::{Nanos, Span};

use super::buckets::Task;
use crate::error::Result;
use crate::pieces::{self, Needs};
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
    pub figures: Figures,
    pub values: Vec<f64>,
    /// For directions.
    pub heading: Heading,
}

impl Gathered {
    pub(super) fn merge(&mut self, other: Gathered) {
        self.figures.merge(other.figures);
        self.values.extend(other.values);
        self.heading += other.heading;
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
        snapshot,
        query,
        group,
        ..
    } = task;
    let span = Span {
        start: edges[0],
        end: edges[edges.len() - 1],
    };
    let degrees = (group.kind == Kind::Direction).then_some(group.units.degrees);
    let is_exact = query.asks(|aggregate| aggregate.measure().is_some());
    let mut buckets = vec![Gathered::default(); edges.len() - 1];
    let mut kept = 0;
    for wanted in members {
        let is_text = wanted.series.key.text;
        let keeps_values = detail == Detail::Values && !is_text;
        let needs = Needs {
            rows: false,
            ends: detail > Detail::Totals,
            integers: is_exact,
            texts: is_exact && is_text,
            readings: keeps_values || degrees.is_some(),
        };
        let mut near = 0;
        let mut scan = snapshot.scan(wanted, span)?;
        while let Some(part) = scan.next_part()? {
            let bucket_at = |time| {
                near = index_of(edges, time, near);
                (
                    near,
                    Span {
                        start: edges[near],
                        end: edges[near + 1],
                    },
                )
            };
            pieces::cut(part, needs, bucket_at, |piece, decoded| {
                let bucket = &mut buckets[piece.bucket];
                bucket.figures.merge(piece.figures);
                let Some((readings, range)) = decoded else {
                    return;
                };
                let values = || range.clone().filter_map(|index| readings.usable(index));
                if let Some(degrees) = degrees {
                    for angle in values() {
                        bucket.heading += Heading::of(angle * degrees, 1.0);
                    }
                }
                if keeps_values {
                    bucket.values.extend(values());
                    kept += range.len();
                }
            })?;
            // A growing list may hold twice what it uses.
            snapshot.check_memory(kept as f64 * 16.0)?;
        }
    }
    Ok(buckets)
}

/// The bucket that holds a time. It is nearly always the one after `near`, or that one.
#[inline]
fn index_of(edges: &[Nanos], time: Nanos, near: usize) -> usize {
    match edges[near..] {
        [_, start, end, ..] if (start..end).contains(&time) => near + 1,
        [start, end, ..] if (start..end).contains(&time) => near,
        _ => edges.partition_point(|edge| *edge <= time) - 1,
    }
}
