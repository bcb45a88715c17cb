//! A group's columns: its aggregates for each bucket, and then the coverage and flags of its curves.

use weir_model::time::{Nanos, Span};

use super::aggregate::Aggregate;
use super::curves;
use super::gather::{Detail, Gathered, gather};
use super::groups::SeriesGroup;
use super::plan::Plan;
use super::pooled::Pooled;
use super::select::Member;
use super::{Column, Query, balance, fill, peak};
use crate::error::Result;
use crate::snapshot::Snapshot;

/// How many buckets are gathered at a time, so that a long answer holds only its columns.
const WINDOW: usize = 1 << 16;

/// What one query asks of one group.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub snapshot: &'a Snapshot,
    pub query: &'a Query,
    pub plan: &'a Plan,
    pub group: &'a SeriesGroup,
}

/// Moves the outer edges in to the span.
pub(super) fn cut(edges: &[Nanos], span: Span) -> Vec<Nanos> {
    edges
        .iter()
        .map(|edge| (*edge).clamp(span.start, span.end))
        .collect()
}

impl Task<'_> {
    /// The columns for the buckets between `edges`, cut to the plan's span and filled.
    pub fn columns(self, edges: &[Nanos]) -> Result<Vec<Column>> {
        let mut columns = self.unfilled(edges, self.plan.span)?;
        fill::apply(self, edges, &mut columns[..self.query.aggregates.len()])?;
        Ok(columns)
    }

    pub fn unfilled(self, edges: &[Nanos], span: Span) -> Result<Vec<Column>> {
        let mut columns = self.finish(&mut [], &[]);
        for start in (0..edges.len() - 1).step_by(WINDOW) {
            let edges = cut(&edges[start..edges.len().min(start + WINDOW + 1)], span);
            let mut gathered = match self.detail() {
                Some(detail) => gather(self, self.plan.members(self.group), &edges, detail)?,
                None => Vec::new(),
            };
            let pooled = if self.query.asks_curve() {
                self.pool(&self.group.members, &edges)?
            } else {
                Vec::new()
            };
            for (column, more) in columns.iter_mut().zip(self.finish(&mut gathered, &pooled)) {
                column.append(more);
            }
        }
        Ok(columns)
    }

    /// The curves of some members, pooled in the buckets between `edges`.
    pub fn pool(self, members: &[Member], edges: &[Nanos]) -> Result<Vec<Pooled>> {
        let mut pooled = vec![Pooled::default(); edges.len() - 1];
        for member in members {
            let tallies = curves::walk(self, member, edges)?;
            for ((bucket, (tally, width)), ends) in
                pooled.iter_mut().zip(tallies).zip(edges.windows(2))
            {
                bucket.add(&tally, width, ends[1].abs_diff(ends[0]) as f64);
            }
            if self.query.asks_peak() {
                peak::add(self, member, edges, &mut pooled)?;
            }
            if self.query.asks_balance() {
                balance::subtract(self, member, edges, &mut pooled)?;
            }
        }
        Ok(pooled)
    }

    /// What the aggregates of readings need, if there are any.
    pub fn detail(self) -> Option<Detail> {
        let needs = |(_, aggregate): &(String, Aggregate)| match aggregate {
            Aggregate::Curve(_) => None,
            Aggregate::Percentile(_) => Some(Detail::Values),
            Aggregate::Stddev | Aggregate::First | Aggregate::Last => Some(Detail::Stats),
            _ => Some(Detail::Totals),
        };
        self.query.aggregates.iter().filter_map(needs).max()
    }

    pub fn finish(self, gathered: &mut [Gathered], pooled: &[Pooled]) -> Vec<Column> {
        let factors = &self.group.units.factors;
        let aggregates = self.query.aggregates.iter().zip(factors);
        let mut columns: Vec<Column> = aggregates
            .map(|((_, aggregate), factor)| aggregate.column(self.group, gathered, pooled, *factor))
            .collect();
        for (column, (_, aggregate)) in columns.iter_mut().zip(&self.query.aggregates) {
            if aggregate.is_total()
                && self.query.per.is_some()
                && let Column::Numbers(totals) = column
            {
                for total in totals {
                    *total /= self.group.per;
                }
            }
        }
        if self.query.asks_curve() {
            columns.push(Column::Numbers(
                pooled.iter().map(Pooled::coverage).collect(),
            ));
            columns.push(Column::Flags(
                pooled.iter().map(|bucket| bucket.flags).collect(),
            ));
        }
        if self.query.asks_balance() {
            let names = |bucket: &Pooled| {
                (!bucket.missing.is_empty()).then(|| bucket.missing.join(",").into())
            };
            columns.push(Column::Texts(pooled.iter().map(names).collect()));
        }
        columns
    }
}
