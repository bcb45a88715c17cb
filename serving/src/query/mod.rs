//! Series queries: from parameters, through a plan that makes every refusal it can, to an answer.

mod aggregate;
mod buckets;
mod fill;
mod params;
mod plan;
mod raw;

use weir_core::reading::Readings;
use weir_store::scan::Slice;

use crate::error::Result;
use crate::output::{Output, Shape};
use crate::snapshot::Snapshot;

pub(crate) use aggregate::Column;
pub(crate) use params::{Format, Params, Query, SelectionParams, SeriesParams, names};
use plan::Plan;

/// Writes the answer of `/series`.
pub(crate) fn series(snapshot: &Snapshot, query: &Query, output: &mut dyn Output) -> Result<()> {
    let plans = Plan::all(snapshot, query)?;
    plan::check_size(snapshot, query, &plans)?;
    let quality =
        query.format == Format::Csv && query.aggregates.is_empty() && raw::any_not_good(snapshot, &plans)?;
    output.begin(&Shape::of(
        query,
        plans.iter().flat_map(|plan| &plan.groups).map(|group| &group.tags),
        quality,
    ))?;
    for plan in &plans {
        let edges = if query.aggregates.is_empty() { Vec::new() } else { plan.edges() };
        for group in &plan.groups {
            let head = plan.head(group);
            if !query.aggregates.is_empty() {
                let columns = buckets::columns(snapshot, query, plan, group, &edges)?;
                output.buckets(head, &edges[..edges.len() - 1], &columns)?;
            } else if let Some(most) = query.max_points {
                let mut thinned =
                    Slice::of(raw::thin(snapshot, plan.wanted(group, 0), plan.span, most)?, None);
                output.readings(head, &mut || Ok(thinned.take()))?;
            } else {
                let mut scan = snapshot.scan(plan.wanted(group, 0), plan.span)?;
                output.readings(head, &mut || snapshot.check().and_then(|()| Ok(scan.next_slice()?)))?;
            }
        }
    }
    output.end()
}

/// Writes the answer of `/latest`.
pub(crate) fn latest(snapshot: &Snapshot, query: &Query, output: &mut dyn Output) -> Result<()> {
    let plans = Plan::all(snapshot, query)?;
    let mut found = Vec::new();
    for plan in &plans {
        for group in &plan.groups {
            found.extend(snapshot.latest(plan.wanted(group, 0))?.map(|reading| (plan.head(group), reading)));
        }
    }
    let quality = found.iter().any(|(_, reading)| reading.quality != Default::default());
    output.begin(&Shape::of(query, found.iter().map(|(head, _)| head.tags), quality))?;
    for (head, reading) in found {
        let mut only = Slice::of(Readings::from_iter([reading]), None);
        output.readings(head, &mut || Ok(only.take()))?;
    }
    output.end()
}
