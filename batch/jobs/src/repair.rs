//! The jobs that rebuild a dataset from raw: reprocess and its preview, rollback, undo, verify and mend.
//!
//! Each changes the dataset's history and makes what that says, so none loses what has arrived since.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;
use weir_catalog::{Catalog, Definitions};

use weir_store::Segment;
use weir_store::history::{History, JobId, Reprocessed};

use crate::context::{Context, Settled};
use crate::dataflow::Built;
use crate::difference::{self, Difference, Side};
use crate::job::{Outcome, RunningJob};
use crate::rebuild::{Rebuild, Rebuilt};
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

fn under(settled: &Settled, catalog: &Catalog) -> History {
    let mut history = settled.state.history.clone();
    history.reprocessed.push(Reprocessed {
        place: settled.place,
        catalog: catalog.version(),
        replaced: BTreeMap::new(),
    });
    history
}

pub(crate) fn reprocess(job: &RunningJob, dataset: &str) -> Result<Outcome> {
    let settled = job.settle(dataset)?;
    let mut history = under(&settled, &settled.catalog);
    let work = in_place(job, &settled, dataset, &history);
    let (report, rebuilt) = compare(job, work, OnDamage::Remark)?;
    history.reprocessed.last_mut().expect("just added").replaced = rebuilt.replaced;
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

pub(crate) fn preview(job: &RunningJob, dataset: &str, with: Definitions) -> Result<Outcome> {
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
    let history = under(&settled, &planned);
    let work = Rebuild {
        deep: &deep,
        planned: &planned,
        ..in_place(job, &settled, dataset, &history)
    };
    let (report, _) = compare(job, work, OnDamage::Remark)?;
    Ok(Outcome::reporting(report))
}

pub(crate) fn rollback(job: &RunningJob, dataset: &str) -> Result<Outcome> {
    let settled = job.settle(dataset)?;
    let mut history = settled.state.history.clone();
    let undone = history
        .reprocessed
        .pop()
        .ok_or_else(|| Error::Refused(format!("{dataset:?} has no reprocess to roll back")))?;
    let definitions = earlier_definitions(&job.context, &settled, dataset, &undone)?;
    settled.catalog.apply(definitions.clone())?;
    let work = in_place(job, &settled, dataset, &history);
    let (mut report, rebuilt) = compare(job, work, OnDamage::Remark)?;
    let sources = definitions.sources.keys().map(|name| ("source", name));
    let datasets = definitions.datasets.keys().map(|name| ("dataset", name));
    for (kind, name) in sources.chain(datasets) {
        report.remarks.push(format!(
            "{kind} {name} has its earlier rules again; what arrived under the newer ones keeps them until a reprocess"
        ));
    }
    Ok(Outcome {
        definitions,
        ..install(&settled, dataset, rebuilt.built, history, report)
    })
}

/// The rules that a reprocess put an end to, except where they have been edited again since.
fn earlier_definitions(
    context: &Context,
    settled: &Settled,
    dataset: &str,
    undone: &Reprocessed,
) -> Result<Definitions> {
    let used = context.catalog(&settled.pin, undone.catalog)?;
    let now = &settled.catalog.definitions;
    let mut definitions = Definitions::default();
    for (name, version) in &undone.replaced {
        let earlier = context.catalog(&settled.pin, *version)?;
        if let (Some(source), Ok(used), Ok(earlier)) = (
            now.sources.get(name),
            used.source(name),
            earlier.source(name),
        ) && source.rules == used.rules
            && source.rules != earlier.rules
        {
            definitions.sources.insert(
                name.clone(),
                weir_catalog::Source {
                    rules: earlier.rules.clone(),
                    ..source.clone()
                },
            );
        }
    }
    let unedited = now.datasets.get(dataset).filter(|now| {
        used.definitions
            .datasets
            .get(dataset)
            .is_some_and(|used| used.fields == now.fields)
    });
    if let (Some(present), Some(version)) = (unedited, undone.replaced.values().max()) {
        let earlier = context.catalog(&settled.pin, *version)?;
        let mut restored = present.clone();
        for (name, field) in &mut restored.fields {
            let earlier = earlier
                .definitions
                .datasets
                .get(dataset)
                .and_then(|earlier| earlier.fields.get(name))
                .cloned()
                .unwrap_or_default();
            field.unit = earlier.unit.or(field.unit.take());
            field.value_type = earlier.value_type;
        }
        if restored != *present {
            definitions.datasets.insert(dataset.to_owned(), restored);
        }
    }
    Ok(definitions)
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
