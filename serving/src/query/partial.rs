//! One series' part in one bucket, as the bytes that a view's dataflow joins and pools.

use serde::{Deserialize, Serialize};
use weir_core::time::{Nanos, Span};
use weir_live::Summary;

use super::buckets::cut;
use super::curves::{self, Pooled};
use super::gather::{Gathered, gather};
use super::{Piece, Standing, balance};
use crate::error::Result;
use crate::snapshot::Snapshot;

#[derive(Default, Serialize, Deserialize)]
struct Partial {
    gathered: Option<Gathered>,
    pooled: Option<Pooled>,
}

/// By the start of each bucket, and with the span that they replace.
type Summaries = (Span, Vec<(Nanos, Summary)>);

impl Partial {
    fn encode(&self) -> Summary {
        bincode::serialize(self).expect("it has only numbers and text").into()
    }

    fn decode(bytes: &[u8]) -> Partial {
        bincode::deserialize(bytes).expect("this process encoded it")
    }
}

pub(crate) fn combine(summaries: &mut dyn Iterator<Item = &[u8]>) -> Summary {
    let mut total = Partial::default();
    for Partial { gathered, pooled } in summaries.map(Partial::decode) {
        gathered.into_iter().for_each(|more| total.gathered.get_or_insert_default().merge(more));
        pooled.into_iter().for_each(|more| total.pooled.get_or_insert_default().merge(more));
    }
    total.encode()
}

impl Standing {
    /// How many summaries its series have in all.
    pub fn cells(&self) -> usize {
        self.groups.iter().map(|group| group.recipes.len() * self.edges[group.plan].len()).sum()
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
            let (edges, own) = (cut(whole, task.plan.span), &task.group.members[member]);
            let wanted = [task.plan.wanted(task.group, member)];
            let gathered =
                task.detail().map(|detail| gather(snapshot, wanted, &edges, detail)).transpose()?;
            let mut pooled = Vec::new();
            if self.query.asks_curve() {
                for (tally, width) in curves::walk(task, own, &edges)? {
                    pooled.push_mut(Pooled::default()).add(&tally, width);
                }
            }
            if self.query.asks_balance() {
                balance::subtract(task, own, &edges, &mut pooled)?;
            }
            let (mut gathered, mut pooled) = (gathered.into_iter().flatten(), pooled.into_iter());
            let summary = |start: &Nanos| {
                (*start, Partial { gathered: gathered.next(), pooled: pooled.next() }.encode())
            };
            Ok((span, whole[..whole.len() - 1].iter().map(summary).collect()))
        };
        self.edges_meeting(group, spans).into_iter().map(summarise).collect()
    }

    /// A group's columns, from its totals.
    pub fn finish<'a>(
        &self,
        snapshot: &Snapshot,
        group: usize,
        totals: impl Iterator<Item = (&'a Nanos, &'a Summary)>,
    ) -> Piece {
        let (mut times, mut gathered, mut pooled) = (Vec::new(), Vec::new(), Vec::new());
        for (time, total) in totals {
            let partial = Partial::decode(total);
            times.push(*time);
            gathered.extend(partial.gathered);
            pooled.extend(partial.pooled);
        }
        let columns = self.task(snapshot, group).finish(&mut gathered, &pooled);
        Piece { label: self.groups[group].label.clone(), times, columns }
    }
}
