//! Series queries: from parameters, through a plan that makes every refusal it can, to an answer.

mod aggregate;
mod aligned;
mod balance;
mod buckets;
mod classes;
mod continuous;
mod curves;
mod fill;
mod gather;
mod groups;
mod kinds;
mod latest;
mod left_out;
mod neighbours;
mod params;
mod peak;
mod plan;
mod pooled;
mod profile;
mod query;
mod raw;
mod select;
mod shape;
mod sheet;
mod spelling;
mod states;
mod submeters;
mod table;
mod units;
pub mod views;

use weir_model::time::Nanos;
use weir_store::scan::Slice;

use crate::error::Result;
use crate::lanes;
use crate::output::{Output, Shape, decoded_bytes};
use crate::snapshot::Snapshot;

use buckets::Task;
use gather::Detail;
use plan::Plan;

pub use crate::output::{Column, Format};
pub use crate::params::{Params, names};
pub use aggregate::{Aggregate, Figure};
pub use aligned::AlignedTable;
pub use continuous::{
    ContinuousQuery, EncodedSummary, Missing, Pooling, Sample, Sampling, Stale, StaleGroup,
    Tracked, combine,
};
pub use fill::Fill;
pub use latest::latest;
pub use left_out::{LeftOut, Omission};
pub use params::{SelectionParams, SeriesParams};
pub use profile::Key;
pub use query::{Purpose, Query};
pub use select::{Member, Selector};
pub use sheet::{Label, Piece, Sheet};
pub use spelling::check_names;
pub use table::SeriesTable;

/// How many buckets are held while groups are worked on side by side.
const CELLS_AT_ONCE: usize = 1 << 18;
/// Fewer take less time than starting a thread does.
const SERIES_FOR_A_LANE: usize = 32;

/// Writes the answer of `/series`.
pub fn series(snapshot: &Snapshot, query: &Query, output: &mut dyn Output) -> Result<()> {
    let (plans, shape) = prepare(snapshot, query)?;
    write(snapshot, query, &plans, &shape, output)
}

fn write(
    snapshot: &Snapshot,
    query: &Query,
    plans: &[Plan],
    shape: &Shape,
    output: &mut dyn Output,
) -> Result<()> {
    output.begin(shape)?;
    for plan in plans {
        let axis = BucketAxis::of(query, plan);
        let task = |group| Task {
            snapshot,
            query,
            plan,
            group,
        };
        let at_once = (CELLS_AT_ONCE / axis.edges.len().max(1)).max(1);
        for groups in plan.groups.chunks(at_once) {
            // Percentiles hold every value, and the limit on memory is for one group's.
            let plain = query.profile.is_empty()
                && !query.aggregates.is_empty()
                && task(&groups[0]).detail() != Some(Detail::Values);
            let series: usize = groups.iter().map(|group| group.members.len()).sum();
            let lanes = snapshot.lanes(groups.len().min(series / SERIES_FOR_A_LANE));
            if plain && lanes > 1 {
                let all = lanes::map(lanes, groups, |group| {
                    Task {
                        snapshot,
                        query,
                        plan,
                        group,
                    }
                    .columns(&axis.edges)
                });
                for (group, columns) in groups.iter().zip(all) {
                    output.buckets(plan.head(group), &axis.keys, &columns?)?;
                }
            } else {
                for group in groups {
                    axis.write(task(group), output)?;
                }
            }
        }
    }
    output.end()
}

fn prepare(snapshot: &Snapshot, query: &Query) -> Result<(Vec<Plan>, Shape)> {
    let plans = Plan::all(snapshot, query)?;
    plan::check_size(snapshot, query, &plans)?;
    let quality = query.format != Format::Json
        && query.aggregates.is_empty()
        && raw::any_not_good(snapshot, &plans)?;
    let shape = shape::of(snapshot, query, &plans, quality)?;
    Ok((plans, shape))
}

/// The buckets that all of a plan's groups share, and their labels.
struct BucketAxis {
    edges: Vec<Nanos>,
    keys: Vec<Column>,
}

impl BucketAxis {
    fn of(query: &Query, plan: &Plan) -> BucketAxis {
        let edges = if query.aggregates.is_empty() {
            Vec::new()
        } else {
            plan.edges()
        };
        let keys = match &query.profile[..] {
            [] => vec![Column::Times(
                edges[..edges.len().saturating_sub(1)].to_vec(),
            )],
            keys => profile::key_columns(keys),
        };
        BucketAxis { edges, keys }
    }

    fn write(&self, task: Task, output: &mut dyn Output) -> Result<()> {
        let Task {
            snapshot,
            query,
            plan,
            group,
        } = task;
        let head = plan.head(group);
        if !query.profile.is_empty() {
            output.buckets(head, &self.keys, &profile::columns(task, &self.edges)?)
        } else if !query.aggregates.is_empty() {
            output.buckets(head, &self.keys, &task.columns(&self.edges)?)
        } else if let Some(most) = query.max_points {
            let mut thinned = Slice::of(
                raw::thin(snapshot, plan.wanted(group, 0), plan.span, most)?,
                None,
            );
            output.readings(head, &mut || Ok(thinned.take()))
        } else {
            let mut scan = snapshot.scan(plan.wanted(group, 0), plan.span)?;
            // JSON holds a series whole, and the other formats a slice at a time.
            let mut held = 0;
            output.readings(head, &mut || {
                let slice = scan.next_slice()?;
                if let Some(slice) = &slice
                    && query.format == Format::Json
                {
                    held += decoded_bytes(&slice.readings, slice.range.clone());
                }
                snapshot.check_memory(held as f64)?;
                Ok(slice)
            })
        }
    }
}
