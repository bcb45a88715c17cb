//! Lists rejects, hot and deep together, newest first.

use std::cmp::Reverse;

use serde::Serialize;
use weir_format::Magic;
use weir_format::reject::Reject;
use weir_model::time::rfc3339;

use crate::error::Result;
use crate::snapshot::Snapshot;

#[derive(Serialize, utoipa::ToSchema)]
pub struct Rejected {
    arrival: String,
    epoch: u64,
    /// Null for line protocol that was posted to no source.
    source: Option<String>,
    dataset: Option<String>,
    partition: Option<i32>,
    offset: Option<i64>,
    file: Option<String>,
    line: Option<u64>,
    reason: String,
    /// The start of the message or line. The raw archive has all of it.
    message: String,
}

impl From<Reject> for Rejected {
    fn from(reject: Reject) -> Rejected {
        Rejected {
            arrival: rfc3339(reject.arrival),
            epoch: reject.epoch,
            source: Some(reject.source).filter(|source| !source.is_empty()),
            dataset: Some(reject.dataset).filter(|dataset| !dataset.is_empty()),
            partition: reject.place.map(|place| place.0),
            offset: reject.place.map(|place| place.1),
            file: reject.file,
            line: Some(reject.line).filter(|line| *line > 0),
            reason: reject.reason,
            message: reject.message,
        }
    }
}

/// The newest `count` rejects of a source, a dataset, both or neither.
pub fn newest(
    snapshot: &Snapshot,
    source: Option<&str>,
    dataset: Option<&str>,
    count: usize,
) -> Result<Vec<Reject>> {
    let wanted = |reject: &Reject| {
        source.is_none_or(|name| name == reject.source)
            && dataset.is_none_or(|name| name == reject.dataset)
    };
    let keep_newest = |found: &mut Vec<Reject>| {
        found.sort_by_cached_key(|reject| {
            Reverse((
                reject.epoch,
                reject.place,
                reject.line,
                reject.dataset.clone(),
                reject.reason.clone(),
            ))
        });
        found.truncate(count);
    };
    let mut found = Vec::new();
    let offer = |found: &mut Vec<Reject>, reject: Reject| {
        found.push(reject);
        if found.len() >= 2 * count + 1024 {
            keep_newest(found);
        }
    };
    for generation in &snapshot.hot.generations {
        generation.with_rejects(snapshot.hot.epoch, |rejects| {
            for reject in rejects.iter() {
                if wanted(reject) {
                    offer(&mut found, reject.clone());
                }
            }
        });
    }
    let datasets = snapshot
        .deep
        .manifest
        .datasets
        .iter()
        .filter(|(name, _)| name.is_empty() || dataset.is_none_or(|wanted| wanted == *name));
    let mut logs: Vec<_> = datasets
        .flat_map(|(name, state)| state.rejects.iter().map(|log| (name.is_empty(), log)))
        .collect();
    logs.sort_by_key(|(_, log)| Reverse(log.last));
    for (shared, log) in logs {
        keep_newest(&mut found);
        if found.len() == count && found.last().is_none_or(|oldest| oldest.epoch > log.last) {
            break;
        }
        snapshot.check()?;
        for item in snapshot.read_log(Magic::Rejects, log.object) {
            let reject = Reject::decode(&item?)
                .map_err(|cause| weir_store::Error::format(log.object.id, cause))?;
            // A rebuild has listed afresh those of its dataset that are in the shared log.
            let rebuilt = snapshot
                .deep
                .manifest
                .datasets
                .get(&reject.dataset)
                .is_some_and(|own| reject.epoch <= own.history.rebuilt_through);
            if wanted(&reject) && !(shared && rebuilt) {
                offer(&mut found, reject);
            }
        }
    }
    keep_newest(&mut found);
    Ok(found)
}
