//! The views that a caller may see, and their buckets. No caller is shown a total that pools what it may not read.

use std::sync::Arc;

use weir_catalog::{Right, View};
use weir_hot::ChangeSet;
use weir_model::time::Span;

use super::{ContinuousQuery, Params, Purpose, Query, Sheet};
use crate::error::Result;
use crate::snapshot::Snapshot;

/// What maintains the totals of every view. See [`Queries::attach_views`](crate::Queries::attach_views).
pub trait MaterializedViews: Send + Sync {
    /// A view's totals, once they have every write and change that the snapshot has.
    fn wait_for(&self, snapshot: &Snapshot, name: &str) -> Result<Arc<Sheet>>;
}

/// The query that a view stands for.
pub fn query(view: &View) -> Result<ContinuousQuery> {
    let query = Query::series(Params::from_pairs(view.pairs()))?;
    Ok(ContinuousQuery::new(query, Purpose::ContinuousQuery))
}

/// Whether the totals that Weir keeps hold only what the caller may read.
pub fn are_shared(snapshot: &Snapshot) -> bool {
    snapshot.visible.grant.has_everywhere(Right::Read)
}

/// A view is seen by whoever would get some series from it.
fn is_visible(snapshot: &Snapshot, view: &View) -> bool {
    if are_shared(snapshot) {
        return true;
    }
    let Ok(mut continuous) = query(view) else {
        return false;
    };
    let planned = continuous.advance(snapshot, &ChangeSet::default());
    planned.is_ok() && !continuous.groups.is_empty()
}

/// Those that the caller may see.
pub fn all(snapshot: &Snapshot) -> impl Iterator<Item = (&str, &View)> {
    let defined = snapshot.hot.catalog.definitions.views.iter();
    defined
        .map(|(name, view)| (name.as_str(), view))
        .filter(move |(_, view)| is_visible(snapshot, view))
}

pub fn require<'a>(snapshot: &'a Snapshot, name: &str) -> Result<&'a View> {
    match snapshot.hot.catalog.definitions.views.get(name) {
        Some(view) if is_visible(snapshot, view) => Ok(view),
        _ => {
            let known = all(snapshot).map(|(name, _)| name);
            Err(snapshot.visible.unknown("view", name, known))
        }
    }
}

/// Policies come before pooling, so a caller who has any gets the view's query run afresh.
pub fn read(snapshot: &Snapshot, name: &str) -> Result<Arc<Sheet>> {
    let view = require(snapshot, name)?;
    if are_shared(snapshot)
        && let Some(materialized) = snapshot.queries.views()
    {
        return materialized.wait_for(snapshot, name);
    }
    let mut continuous = query(view)?;
    continuous.advance(snapshot, &ChangeSet::default())?;
    let mut series = Vec::new();
    for group in 0..continuous.groups.len() {
        let mut pieces = continuous
            .pieces(snapshot, group, [Span::ALL].into_iter())?
            .into_iter();
        if let Some((_, piece)) = pieces.next()
            && let Some(buckets) = continuous.buckets(group)
        {
            series.push((Arc::new(piece), buckets));
        }
    }
    Ok(Arc::new(Sheet {
        shape: continuous.shape,
        series,
    }))
}
