//! One series' part in one bucket, as the bytes that a view's dataflow joins and pools.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_model::time::{Nanos, Span};

use super::ContinuousQuery;
use crate::error::Result;
use crate::series::buckets::cut;

use crate::series::Piece;
use crate::series::gather::{Gathered, gather};
use crate::series::pooled::Pooled;
use crate::snapshot::Snapshot;

/// The part of one or more series in one bucket. Only this module reads the bytes.
pub type EncodedSummary = Arc<[u8]>;

#[derive(Default, Serialize, Deserialize)]
struct Partial {
    gathered: Option<Gathered>,
    pooled: Option<Pooled>,
}

/// By the start of each bucket, and with the span that they replace.
type Summaries = (Span, Vec<(Nanos, EncodedSummary)>);

impl Partial {
    fn encode(&self) -> EncodedSummary {
        bincode::serialize(self)
            .expect("it has only numbers and text")
            .into()
    }

    fn decode(bytes: &[u8]) -> Partial {
        bincode::deserialize(bytes).expect("this process encoded it")
    }
}

/// Pools summaries of one bucket.
pub fn combine(summaries: &mut dyn Iterator<Item = &[u8]>) -> EncodedSummary {
    let mut total = Partial::default();
    for Partial { gathered, pooled } in summaries.map(Partial::decode) {
        if let Some(more) = gathered {
            total.gathered.get_or_insert_default().merge(more);
        }
        if let Some(more) = pooled {
            total.pooled.get_or_insert_default().merge(more);
        }
    }
    total.encode()
}

impl ContinuousQuery {
    /// How many summaries its series have in all.
    pub fn cells(&self) -> usize {
        self.groups
            .iter()
            .map(|group| group.fingerprints.len() * self.edges[group.plan].len())
            .sum()
    }

    /// A member's summaries of the buckets that meet these spans.
    pub fn summaries(
        &self,
        snapshot: &Snapshot,
        (group, member): (usize, usize),
        spans: impl Iterator<Item = Span>,
    ) -> Result<Vec<Summaries>> {
        let task = self.task(snapshot, group);
        let summarise = |(span, whole): (Span, &[Nanos])| {
            if whole.len() < 2 {
                return Ok((span, Vec::new()));
            }
            let edges = cut(whole, task.plan.span);

            let wanted = [task.plan.wanted(task.group, member)];
            let gathered = task
                .detail()
                .map(|detail| gather(task, wanted, &edges, detail))
                .transpose()?;
            let mut pooled = Vec::new();
            if self.query.asks_curve() {
                pooled = task.pool(&task.group.members[member..=member], &edges)?;
            }
            let mut gathered = gathered.into_iter().flatten();
            let mut pooled = pooled.into_iter();
            let summary = |start: &Nanos| {
                (
                    *start,
                    Partial {
                        gathered: gathered.next(),
                        pooled: pooled.next(),
                    }
                    .encode(),
                )
            };
            Ok((span, whole[..whole.len() - 1].iter().map(summary).collect()))
        };
        self.edges_meeting(group, spans)
            .into_iter()
            .map(summarise)
            .collect()
    }

    /// A group's columns, from its totals.
    pub fn finish<'a>(
        &self,
        snapshot: &Snapshot,
        group: usize,
        totals: impl Iterator<Item = (&'a Nanos, &'a EncodedSummary)>,
    ) -> Piece {
        let mut times = Vec::new();
        let mut gathered = Vec::new();
        let mut pooled = Vec::new();
        for (time, total) in totals {
            let partial = Partial::decode(total);
            times.push(*time);
            if let Some(bucket) = partial.gathered {
                gathered.push(bucket);
            }
            if let Some(bucket) = partial.pooled {
                pooled.push(bucket);
            }
        }
        let columns = self.task(snapshot, group).finish(&mut gathered, &pooled);
        Piece {
            label: self.groups[group].label.clone(),
            times,
            columns,
        }
    }
}
