//! The jobs that rebuild a dataset from raw: reprocess and its preview, rollback, undo, verify and mend.
//!
//! Each changes the dataset's history and makes what that says, so none loses what has arrived since.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;
use weir_catalog::{Catalog, Definitions, Given};

use weir_store::Segment;
use weir_store::history::{History, JobId, Reprocessed, RolledBack};

use crate::context::Settled;
use crate::dataflow::Built;
use crate::difference::{self, Difference, Side};
use crate::job::{Outcome, RunningJob};
use crate::rebuild::{Rebuild, Rebuilt};
use crate::restore::Restoration;
use crate::versions::Versions;
use crate::{Error, Result, delete, spread};

#[derive(Serialize)]
struct Report {
    dataset: String,
    #[serde(flatten)]
    difference: Difference,
    rejects_before: u64,
    rejects_after: u64,
    by_rule: BTreeMap<Arc<str>, u64>,
    /// These stay in force.
    deletes: Vec<serde_json::Value>,
    remarks: Vec<String>,
}

/// What a comparison does when the readings that are served cannot be read.
#[derive(Clone, Copy, PartialEq)]
enum OnDamage {
    Remark,
    Fail,
}

/// A rebuild into the real store, under the present catalog.
fn in_place<'a>(
    job: &'a RunningJob<'a>,
    settled: &'a Settled,
    dataset: &'a str,
    history: &'a History,
) -> Rebuild<'a> {
    Rebuild {
        context: &job.context,
        settled,
        deep: job.context.deep,
        dataset,
        history,
        planned: &settled.catalog,
    }
}

/// Rebuilds, and compares with what is served.
fn compare(job: &RunningJob, work: Rebuild, on_damage: OnDamage) -> Result<(Report, Rebuilt)> {
    let Rebuild {
        context,
        settled,
        deep,
        dataset,
        history,
        planned,
    } = work;
    let rebuilt = spread::rebuild(work, job.batch.members.as_deref())?;
    let built = &rebuilt.built;
    let served = settled
        .pin
        .dataset(dataset)
        .map_or(&[][..], |version| &version.segments);
    let between = |old: &[Arc<Segment>]| {
        let new = built.open(deep)?;
        let before = Side {
            segments: old,
            catalog: &settled.catalog,
        };
        let after = Side {
            segments: &new,
            catalog: planned,
        };
        difference::between(context, dataset, before, after)
    };
    let mut remarks = Vec::new();
    let difference = match between(served) {
        Err(Error::Store(damage @ weir_store::Error::Damaged { .. }))
            if on_damage == OnDamage::Remark =>
        {
            remarks.push(format!("the old readings were not compared: {damage}"));
            between(&[])?
        }
        other => other?,
    };
    let report = Report {
        dataset: dataset.to_owned(),
        difference,
        rejects_before: settled.state.rejects.iter().map(|log| log.about).sum(),
        rejects_after: built.rejects.iter().map(|(_, count)| count).sum(),
        by_rule: built.by_rule(),
        deletes: history.deletes.iter().map(delete::describe).collect(),
        remarks,
    };
    Ok((report, rebuilt))
}

/// The outcome that puts what was built in place of the whole dataset.
fn install(
    settled: &Settled,
    dataset: &str,
    built: Built,
    history: History,
    report: impl Serialize,
) -> Outcome {
    let mut outcome = Outcome::reporting(report);
    let history = History {
        rebuilt_through: settled.place.epoch,
        ..history
    };
    built.install(dataset, settled.place, Some(settled), history, &mut outcome);
    outcome
}

fn under(settled: &Settled, dataset: &str, catalog: &Catalog) -> History {
    let mut history = settled.state.history.clone();
    history.reprocessed.push(Reprocessed {
        place: settled.place,
        catalog: catalog.version(),
        replaced: BTreeMap::new(),
        replaced_fields: BTreeMap::new(),
        kept_units: catalog.fields_without_sent_unit(dataset),
    });
    history
}

fn remarks_on_kept_units(catalog: &Catalog, dataset: &str) -> Vec<String> {
    let remark = |field: String| {
        format!(
            "the unit of {field} was changed before Weir had sent_unit, so each value keeps the unit that it was taken in; if all were sent in one unit, give that as sent_unit and reprocess"
        )
    };
    let fields = catalog.fields_without_sent_unit(dataset);
    fields.into_iter().map(remark).collect()
}

pub(crate) fn reprocess(job: &RunningJob, dataset: &str) -> Result<Outcome> {
    let settled = job.settle(dataset)?;
    let mut history = under(&settled, dataset, &settled.catalog);
    let work = in_place(job, &settled, dataset, &history);
    let (mut report, rebuilt) = compare(job, work, OnDamage::Remark)?;
    report
        .remarks
        .extend(remarks_on_kept_units(&settled.catalog, dataset));
    let entry = history.reprocessed.last_mut().expect("just added");
    entry.replaced = rebuilt.replaced.sources;
    entry.replaced_fields = rebuilt.replaced.fields;
    Ok(install(&settled, dataset, rebuilt.built, history, report))
}

/// Makes a dataset with a damaged segment again, under the rules that it has.
pub(crate) fn mend(job: &RunningJob, dataset: &str) -> Result<Outcome> {
    let settled = job.settle(dataset)?;
    let history = settled.state.history.clone();
    let work = in_place(job, &settled, dataset, &history);
    let built = spread::rebuild(work, job.batch.members.as_deref())?.built;
    let report = json!({ "dataset": dataset, "segments": built.segments.len() });
    Ok(install(&settled, dataset, built, history, report))
}

pub(crate) fn preview(job: &RunningJob, dataset: &str, with: Given) -> Result<Outcome> {
    let settled = job.settle_unlocked(dataset)?;
    let (deep, _folder) = job.trial_store()?;
    let planned = match settled.catalog.apply(with)?.next {
        Some(mut planned) => {
            // A real version with the next number may be sealed by now, and must not be taken for this one.
            planned.rules.version = u64::MAX;
            Arc::new(planned)
        }
        None => settled.catalog.clone(),
    };
    let history = under(&settled, dataset, &planned);
    let work = Rebuild {
        deep: &deep,
        planned: &planned,
        ..in_place(job, &settled, dataset, &history)
    };
    let (mut report, _) = compare(job, work, OnDamage::Remark)?;
    report
        .remarks
        .extend(remarks_on_kept_units(&planned, dataset));
    Ok(Outcome::reporting(report))
}

pub(crate) fn rollback(job: &RunningJob, dataset: &str) -> Result<Outcome> {
    let before = job.settle(dataset)?;
    let mut history = before.state.history.clone();
    let undone = history
        .reprocessed
        .pop()
        .ok_or_else(|| Error::Refused(format!("{dataset:?} has no reprocess to roll back")))?;
    let replacement = Versions::new(&job.context, &before.pin, dataset, &history.rolled_back)
        .replacement(history.rolled_back.len(), &undone)?;
    let Restoration {
        definitions,
        mut remarks,
    } = replacement.restore(&before.catalog, dataset);
    if remarks.is_empty() {
        remarks.push(
            "the definitions stay as they are, and new messages are read under them".to_owned(),
        );
    }
    let taken_back = counterparts(&before.catalog, &definitions);
    job.context.check_cancelled()?;
    // Definitions first: the other way round, what arrives during the rebuild would keep the wrong rules.
    let restored = job.batch.ingest.apply(definitions)?.version();
    let outcome = job.settle(dataset).and_then(|settled| {
        history.rolled_back.push(RolledBack {
            place: settled.place,
            restored,
            undone,
        });
        let work = in_place(job, &settled, dataset, &history);
        let (mut report, rebuilt) = compare(job, work, OnDamage::Remark)?;
        report.remarks.extend(remarks);
        Ok(install(&settled, dataset, rebuilt.built, history, report))
    });
    if outcome.is_err()
        && let Err(error) = job.batch.ingest.apply(taken_back)
    {
        tracing::warn!(
            "a failed rollback of {dataset:?} leaves the earlier rules in force: {error}"
        );
    }
    outcome
}

/// The sources and datasets that `given` would replace.
fn counterparts(catalog: &Catalog, given: &Definitions) -> Definitions {
    let mut sources = catalog.definitions.sources.clone();
    sources.retain(|name, _| given.sources.contains_key(name));
    let mut datasets = catalog.definitions.datasets.clone();
    datasets.retain(|name, _| given.datasets.contains_key(name));
    Definitions {
        sources,
        datasets,
        ..Definitions::default()
    }
}

pub(crate) fn undo(job: &RunningJob, import: JobId) -> Result<Outcome> {
    let version = job.context.deep.version();
    let holder = version.manifest.datasets.iter().find(|(_, state)| {
        state
            .history
            .imports
            .iter()
            .any(|found| found.place.job == import)
    });
    let (dataset, _) = holder.ok_or_else(|| {
        Error::NotFound(format!(
            "there is no import {import} to undo; weir jobs lists them"
        ))
    })?;
    let settled = job.settle(dataset)?;
    let mut history = settled.state.history.clone();
    history.imports.retain(|found| found.place.job != import);
    let work = in_place(job, &settled, dataset, &history);
    let (report, rebuilt) = compare(job, work, OnDamage::Remark)?;
    Ok(install(&settled, dataset, rebuilt.built, history, report))
}

fn stored_datasets(job: &RunningJob) -> Result<Vec<String>> {
    let settled = job.settle_unlocked("")?;
    let names = settled.pin.manifest.datasets.keys();
    Ok(names.filter(|name| !name.is_empty()).cloned().collect())
}

pub(crate) fn verify(job: &RunningJob, dataset: Option<String>) -> Result<Outcome> {
    let datasets = match dataset {
        Some(one) => vec![one],
        None => stored_datasets(job)?,
    };
    let mut reports = Vec::new();
    let mut differing = Vec::new();
    for dataset in datasets {
        let settled = job.settle_unlocked(&dataset)?;
        let (deep, _folder) = job.trial_store()?;
        let work = Rebuild {
            deep: &deep,
            ..in_place(job, &settled, &dataset, &settled.state.history)
        };
        let (report, _) = compare(job, work, OnDamage::Fail)?;
        if !report.difference.is_empty() {
            differing.push(dataset);
        }
        reports.push(report);
    }
    let mut outcome =
        Outcome::reporting(json!({ "ok": differing.is_empty(), "datasets": reports }));
    if !differing.is_empty() {
        outcome.failure = Some(format!(
            "what is served differs from the raw archive in {}; reprocess makes it again",
            differing.join(", ")
        ));
    }
    Ok(outcome)
}
