//! Deleting readings. The segments that hold them are written again without them, and the delete
//! goes on the dataset's history, so that no rebuild brings them back.

use serde_json::json;
use weir_catalog::Action;
use weir_model::registry::Filter;
use weir_model::time::{Nanos, Span, rfc3339};
use weir_store::history::Delete;
use weir_store::manifest::{Change, Outdated};

use crate::context::Settled;
use crate::correct::author;
use crate::job::{Outcome, RunningJob};
use crate::rewrite::{self, Rewrite};
use crate::{Error, Result};

pub(crate) fn describe(delete: &Delete) -> serde_json::Value {
    let Span { start, end } = delete.span;
    json!({
        "job": delete.place.job,
        "fields": delete.filter.fields,
        "tags": delete.filter.tags,
        "from": (start != Nanos::MIN).then(|| rfc3339(start)),
        "to": (end != Nanos::MAX).then(|| rfc3339(end)),
        "retention": delete.retention,
    })
}

/// For a job that changed readings: those that a reprocess would have changed may be among them.
pub(crate) fn recheck(settled: &Settled, dataset: &str) -> Option<Change> {
    let differs = matches!(settled.state.outdated, Some(Outdated::Differs(_)));
    differs.then(|| Change::Checked {
        dataset: dataset.to_owned(),
        outdated: Some(Outdated::Unchecked),
    })
}

pub(crate) fn readings(
    job: &RunningJob,
    dataset: &str,
    filter: Filter,
    span: Span,
) -> Result<Outcome> {
    if filter.fields.is_empty() && filter.tags.is_empty() && span.covers(Span::ALL) {
        return Err(Error::Refused(format!(
            "say what to delete, with a field, --where, --from or --to; weir drop removes all of {dataset:?}"
        )));
    }
    let settled = job.settle(dataset)?;
    let segments = rewrite::holding(job, &settled, dataset, &filter, span)?;
    let how = Rewrite {
        dataset,
        zone: settled.catalog.zone(dataset),
        dropped: Some((&filter, span)),
        rekey: None,
    };
    let rewritten = rewrite::rewrite(job, &segments, &how)?;
    let delete = Delete {
        place: settled.place,
        filter,
        span,
        retention: false,
        by: Some(author(job)),
    };
    let mut outcome = Outcome::reporting(json!({
        "dataset": dataset,
        "deleted": rewritten.dropped,
        "delete": describe(&delete),
    }));
    let changed = rewritten.changed;
    rewritten.install(dataset, &mut outcome);
    if changed.is_some() {
        outcome.changes.extend(recheck(&settled, dataset));
    }
    let mut history = settled.state.history.clone();
    history.deletes.push(delete);
    outcome.record(dataset, Action::Deleted, history, changed);
    Ok(outcome)
}
