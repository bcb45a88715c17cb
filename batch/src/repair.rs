//! The jobs that rebuild a dataset from raw: reprocess and its preview, rollback, undo, verify and mend.
//!
//! Each changes the dataset's history and makes what that says, so none loses what has arrived since.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;
use weir_catalog::{Catalog, Definitions};
use weir_store::Deep;
use weir_store::history::{History, JobId, Reprocessed};

use crate::dataflow::Built;
use crate::difference::{self, Difference};
use crate::job::{Context, Outcome, Settled};
use crate::rebuild::Rebuild;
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

struct Rebuilt {
    report: Report,
    built: Built,
    replaced: BTreeMap<String, u64>,
}

/// Rebuilds into `deep`, and compares with what is served. `strict` makes damage to that an error.
fn compare(
    context: &Context,
    settled: &Settled,
    deep: &Arc<Deep>,
    dataset: &str,
    history: &History,
    planned: &Arc<Catalog>,
    strict: bool,
) -> Result<Rebuilt> {
    let (built, replaced) = spread::rebuild(Rebuild { context, settled, deep, dataset, history, planned })?;
    let served = settled.pin.dataset(dataset).map_or(&[][..], |view| &view.segments);
    let between = |before: &[_]| {
        difference::between(context, dataset, (before, &settled.catalog), (&built.open(deep)?, planned))
    };
    let (difference, remarks) = match between(served) {
        Err(Error::Store(damage @ weir_store::Error::Damaged { .. })) if !strict => {
            (between(&[])?, vec![format!("the old readings were not compared: {damage}")])
        }
        other => (other?, Vec::new()),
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
    Ok(Rebuilt { report, built, replaced })
}

fn install(settled: &Settled, rebuilt: Rebuilt, history: History) -> Outcome {
    let mut outcome = Outcome::reporting(&rebuilt.report);
    let history = History { rebuilt_through: settled.place.epoch, ..history };
    rebuilt.built.install(&rebuilt.report.dataset, settled.place, Some(settled), history, &mut outcome);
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

pub(crate) fn reprocess(context: &Context, dataset: &str) -> Result<Outcome> {
    let settled = context.settle(dataset)?;
    let mut history = under(&settled, &settled.catalog);
    let mut rebuilt =
        compare(context, &settled, &context.batch.deep, dataset, &history, &settled.catalog, false)?;
    history.reprocessed.last_mut().expect("just added").replaced = std::mem::take(&mut rebuilt.replaced);
    Ok(install(&settled, rebuilt, history))
}

/// Makes a dataset with a damaged segment again, under the rules that it has.
pub(crate) fn mend(context: &Context, dataset: &str) -> Result<Outcome> {
    let settled = &context.settle(dataset)?;
    let (deep, history, planned) = (&context.batch.deep, &settled.state.history, &settled.catalog);
    let (built, _) = spread::rebuild(Rebuild { context, settled, deep, dataset, history, planned })?;
    let mut outcome = Outcome::reporting(json!({ "dataset": dataset, "segments": built.segments.len() }));
    let history = History { rebuilt_through: settled.place.epoch, ..history.clone() };
    built.install(dataset, settled.place, Some(settled), history, &mut outcome);
    Ok(outcome)
}

pub(crate) fn preview(context: &Context, dataset: &str, with: Definitions) -> Result<Outcome> {
    let (settled, (deep, _folder)) = (context.look(dataset)?, context.trial_store()?);
    let mut planned = settled.catalog.apply(with)?.next;
    // A real version with the next number may be sealed by now, and must not be taken for this one.
    planned.iter_mut().for_each(|planned| planned.rules.version = u64::MAX);
    let planned = planned.map_or(settled.catalog.clone(), Arc::new);
    Ok(Outcome::reporting(
        compare(context, &settled, &deep, dataset, &under(&settled, &planned), &planned, false)?.report,
    ))
}

pub(crate) fn rollback(context: &Context, dataset: &str) -> Result<Outcome> {
    let settled = context.settle(dataset)?;
    let mut history = settled.state.history.clone();
    let undone = history
        .reprocessed
        .pop()
        .ok_or_else(|| Error::Refused(format!("{dataset:?} has no reprocess to roll back")))?;
    let definitions = earlier_definitions(context, &settled, dataset, &undone)?;
    settled.catalog.apply(definitions.clone())?;
    let mut rebuilt =
        compare(context, &settled, &context.batch.deep, dataset, &history, &settled.catalog, false)?;
    let restored = definitions
        .sources
        .keys()
        .map(|name| format!("source {name}"))
        .chain(definitions.datasets.keys().map(|name| format!("dataset {name}")));
    rebuilt.report.remarks.extend(restored.map(|what| format!("{what} has its earlier rules again; what arrived under the newer ones keeps them until a reprocess")));
    Ok(Outcome { definitions, ..install(&settled, rebuilt, history) })
}

/// The rules that a reprocess put an end to, except where they have been edited again since.
fn earlier_definitions(
    context: &Context,
    settled: &Settled,
    dataset: &str,
    undone: &Reprocessed,
) -> Result<Definitions> {
    let (used, now, mut definitions) = (
        context.catalog(&settled.pin, undone.catalog)?,
        &settled.catalog.definitions,
        Definitions::default(),
    );
    for (name, version) in &undone.replaced {
        let earlier = context.catalog(&settled.pin, *version)?;
        if let (Some(source), Ok(used), Ok(earlier)) =
            (now.sources.get(name), used.source(name), earlier.source(name))
            && source.rules == used.rules
            && source.rules != earlier.rules
        {
            definitions.sources.insert(
                name.clone(),
                weir_catalog::Source { rules: earlier.rules.clone(), ..source.clone() },
            );
        }
    }
    let unedited = now
        .datasets
        .get(dataset)
        .filter(|now| used.definitions.datasets.get(dataset).is_some_and(|used| used.fields == now.fields));
    if let (Some(present), Some(version)) = (unedited, undone.replaced.values().max()) {
        let (earlier, mut restored) = (context.catalog(&settled.pin, *version)?, present.clone());
        for (name, field) in &mut restored.fields {
            let earlier = earlier
                .definitions
                .datasets
                .get(dataset)
                .and_then(|earlier| earlier.fields.get(name))
                .cloned()
                .unwrap_or_default();
            (field.unit, field.value_type) = (earlier.unit.or(field.unit.take()), earlier.value_type);
        }
        definitions.datasets.extend((restored != *present).then(|| (dataset.to_owned(), restored)));
    }
    Ok(definitions)
}

pub(crate) fn undo(context: &Context, import: JobId) -> Result<Outcome> {
    let view = context.batch.deep.view();
    let holder = view
        .manifest
        .datasets
        .iter()
        .find(|(_, state)| state.history.imports.iter().any(|found| found.place.job == import));
    let (dataset, _) = holder.ok_or_else(|| {
        Error::NotFound(format!("there is no import {import} to undo; weir jobs lists them"))
    })?;
    let settled = context.settle(dataset)?;
    let mut history = settled.state.history.clone();
    history.imports.retain(|found| found.place.job != import);
    Ok(install(
        &settled,
        compare(context, &settled, &context.batch.deep, dataset, &history, &settled.catalog, false)?,
        history,
    ))
}

pub(crate) fn verify(context: &Context, dataset: Option<String>) -> Result<Outcome> {
    let every = || {
        Ok::<Vec<String>, Error>(
            context.look("")?.pin.manifest.datasets.keys().filter(|name| !name.is_empty()).cloned().collect(),
        )
    };
    let (mut reports, mut differing) = (Vec::new(), Vec::new());
    for dataset in dataset.map_or_else(every, |one| Ok(vec![one]))? {
        let (settled, (deep, _folder)) = (context.look(&dataset)?, context.trial_store()?);
        let report =
            compare(context, &settled, &deep, &dataset, &settled.state.history, &settled.catalog, true)?
                .report;
        differing.extend((!report.difference.is_empty()).then_some(dataset));
        reports.push(report);
    }
    let complaint = (!differing.is_empty()).then(|| {
        format!(
            "what is served differs from the raw archive in {}; reprocess makes it again",
            differing.join(", ")
        )
    });
    Ok(Outcome {
        complaint,
        ..Outcome::reporting(json!({ "ok": differing.is_empty(), "datasets": reports }))
    })
}
