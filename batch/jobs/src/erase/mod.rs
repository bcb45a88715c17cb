//! Removes readings from every stored byte: on request, with their whole dataset, or as they expire.
//!
//! A `selection` says what goes. The `sweep` takes it out of the raw `chunks`, one `epoch` at a time, and
//! out of imported `files` and the logs of `rejects`. `readers` decodes each message or file as a rebuild
//! would, and `text` decides what is left of it. `traces` cleans the history. All of that is one commit,
//! and `purge` then has alerts and reports forget, and waits for the replaced objects to be deleted.

mod chunks;
mod epoch;
mod files;
mod purge;
mod readers;
mod rejects;
mod report;
mod selection;
mod sharers;
mod sweep;
mod text;
mod traces;

use std::collections::BTreeSet;

use weir_catalog::{Action, Catalog};
use weir_model::Epoch;
use weir_model::registry::Filter;
use weir_model::time::{Nanos, Span};
use weir_store::history::{Erased, History, JobId};
use weir_store::manifest::Change;

use crate::context::Settled;
use crate::job::{Outcome, RunningJob};
use crate::merge::Merge;
use crate::rewrite::{self, Rewrite, StoredSegment};
use crate::{Result, delete};
pub use purge::{Erasure, Forgets};
pub(crate) use purge::{Erasures, finish, purge};
use report::{Findings, Report};
pub use selection::{Cause, Selection};
use sweep::{Counts, Scope, Sweep};

/// None of these quotes a tag value or a file's name, since a failed job's report is stored.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EraseError {
    #[error(
        "say what to erase, with a field, --where, --from or --to; weir drop erases all of {dataset:?}"
    )]
    NoSelection { dataset: String },
    #[error(
        "{dataset:?} has no field or tag {name:?}, so there is nothing to erase; check the name"
    )]
    UnknownName { dataset: String, name: String },
    #[error("{dataset:?} is named by {}; remove or change those first", .paths.join(", "))]
    Dependents { dataset: String, paths: Vec<String> },
    #[error(
        "a file of import {import} cannot be read under its rules, so nothing can be erased from it; \
         correct its source and reprocess, or undo the import"
    )]
    Unreadable { import: JobId },
    #[error(
        "the readings that would remain of a file of import {import} cannot be stored as they are; \
         reprocess the file's datasets, or undo the import"
    )]
    FileDiffers { import: JobId },
    #[error(
        "the readings that would remain of a message of epoch {epoch} cannot be stored as they are; \
         reprocess the message's datasets, or select all of its readings"
    )]
    MessageDiffers { epoch: Epoch },
}

pub(crate) fn run(
    job: &RunningJob,
    dataset: &str,
    filter: Filter,
    span: Span,
    preview: bool,
) -> Result<Outcome> {
    if filter.fields.is_empty() && filter.tags.is_empty() && span.covers(Span::ALL) {
        let dataset = dataset.to_owned();
        return Err(EraseError::NoSelection { dataset }.into());
    }
    let settled = if preview {
        job.settle_unlocked(dataset)?
    } else {
        settle_all(job, dataset)?
    };
    let history = &settled.state.history;
    let selection = Selection::new(Cause::Erase, dataset, filter, span, history);
    let filter = &selection.filter;
    let segments = rewrite::holding(job, &settled, dataset, filter, span)?;
    let mut sweep = Sweep::new(&selection, history.clone(), preview);
    sweep.run(Scope::new(job, &settled))?;
    if sweep.counts == Counts::default() {
        require_names(&settled, &selection)?;
    }
    let erased = count(job, &segments, &selection)?;
    let found = Findings {
        selection: &selection,
        preview,
        erased,
        counts: sweep.counts,
    };
    let manifest = &settled.pin.manifest;
    let mut report = Report::new(job, &settled.catalog, manifest, found);
    let traces = std::mem::take(&mut sweep.traces);
    traces.clear(&selection, &mut sweep.history);
    // A value such as 7 stands in many messages by chance, so they count only where there is a doubt.
    let is_in_doubt = report.is_empty() || !history.rule_changes().is_empty();
    let mentioning = if is_in_doubt { sweep.mentioning } else { 0 };
    report.remark(mentioning, &traces.still_naming(&selection, &sweep.history));
    let mut outcome = Outcome::reporting(report);
    if preview {
        return Ok(outcome);
    }

    let how = Rewrite {
        dataset,
        zone: settled.catalog.zone(dataset),
        dropped: Some((filter, span)),
        rekey: None,
    };
    let rewritten = rewrite::rewrite(job, &segments, &how)?;
    let changed = rewritten.changed;
    rewritten.install(dataset, &mut outcome);
    if changed.is_some() {
        outcome.changes.extend(delete::recheck(&settled, dataset));
    }
    let imports = std::mem::take(&mut sweep.imports);
    let mut history = sweep.install(&mut outcome);
    history.erased.push(Erased {
        place: settled.place,
        fields: filter.fields.clone(),
        tags: filter.tags.keys().cloned().collect(),
        span,
        readings: erased,
    });
    outcome.record(dataset, Action::Erased, history, changed);
    let erasure = Erasure {
        job: job.id,
        imports,
        sharers: sharers::of(job, &settled, dataset)?,
        gone: traces.gone(&selection),
        selection,
        attachments: Vec::new(),
    };
    erasure.record(job, &mut outcome)?;
    outcome.changes.push(Change::Checkpoint);
    Ok(outcome)
}

pub(crate) fn drop_dataset(job: &RunningJob, dataset: &str) -> Result<Outcome> {
    require_independent(&job.batch.ingest.catalog(), dataset)?;
    let settled = settle_all(job, dataset)?;
    let history = &settled.state.history;
    let selection = Selection::new(Cause::Drop, dataset, Filter::default(), Span::ALL, history);
    let mut sweep = Sweep::new(&selection, history.clone(), false);
    sweep.run(Scope::new(job, &settled))?;

    let sharers = sharers::of(job, &settled, dataset)?;

    // What has arrived meanwhile goes too, or it would be left in the archive with no dataset.
    let held = job.hold()?;
    let last = job.as_stored(dataset, held.catalog());
    require_independent(&last.catalog, dataset)?;
    sweep.run(Scope::new(job, &last))?;
    // Counted without reading them, since a damaged segment must not keep a dataset from going.
    let segments = last.state.segments.iter();
    let erased = segments.map(|run| run.about.readings).sum();
    let attached = last.catalog.holdings.attachments.get(dataset);
    let attached = attached.into_iter().flat_map(|files| files.values());
    let attachments: Vec<String> = attached.map(|file| file.object.clone()).collect();
    let next = last.catalog.drop_dataset(dataset)?.next;

    let found = Findings {
        selection: &selection,
        preview: false,
        erased,
        counts: sweep.counts,
    };
    let mut report = Report::new(job, &last.catalog, &last.pin.manifest, found);
    let remaining = next.as_ref().unwrap_or(&*last.catalog);
    report.definitions = report::mentioning(&remaining.definitions, &last.pin.manifest, &selection);
    report.attachments = Some(attachments.len());
    let mut outcome = Outcome::reporting(report);
    let imports = std::mem::take(&mut sweep.imports);
    sweep.install(&mut outcome);
    outcome.changes.push(Change::RawRenamed {
        from: dataset.to_owned(),
        to: String::new(),
    });
    outcome.changes.push(Change::Dropped {
        dataset: dataset.to_owned(),
    });
    outcome.held = Some(held);
    outcome.catalog = next;
    let erasure = Erasure {
        job: job.id,
        imports,
        selection,
        sharers,
        gone: Vec::new(),
        attachments,
    };
    erasure.record(job, &mut outcome)?;
    outcome.changes.push(Change::Checkpoint);
    Ok(outcome)
}

/// Takes what is older than `floor`, and also arrived before it, out of raw chunks, imported files, rejects and episodes.
///
/// It reads only the objects that may hold such a thing, and none of the chunks that `outcome` already drops.
pub(crate) fn expire(
    job: &RunningJob,
    settled: &Settled,
    dataset: &str,
    floor: Nanos,
    history: &mut History,
    outcome: &mut Outcome,
) -> Result<()> {
    let span = Span {
        end: floor,
        ..Span::ALL
    };
    let selection = Selection::new(Cause::Retention, dataset, Filter::default(), span, history);
    history.expiry_postponed = false;
    let mut sweep = Sweep::new(&selection, std::mem::take(history), false);
    for change in &outcome.changes {
        if let Change::RawExpired(chunks) = change {
            sweep.seen.extend(chunks);
        }
    }
    sweep.run(Scope::new(job, settled))?;
    let traces = std::mem::take(&mut sweep.traces);
    let imports = std::mem::take(&mut sweep.imports);
    *history = sweep.install(outcome);
    traces.clear(&selection, history);
    // The earlier links of the manifest hold the values of a correction.
    if history.corrections.len() < settled.state.history.corrections.len() {
        outcome.changes.push(Change::Checkpoint);
    }
    let erasure = Erasure {
        job: job.id,
        imports,
        selection,
        sharers: Vec::new(),
        gone: Vec::new(),
        attachments: Vec::new(),
    };
    erasure.record(job, outcome)
}

/// Keeps compaction off every dataset, since any may share a chunk, a file or a log with this one.
fn settle_all(job: &RunningJob, dataset: &str) -> Result<Settled> {
    job.batch.ingest.seal()?;
    let version = job.context.deep.version();
    let manifest = &version.manifest;
    let mut names = BTreeSet::from([""]);
    names.extend(manifest.datasets.keys().map(String::as_str));
    names.extend(
        manifest
            .raw
            .iter()
            .filter_map(|chunk| chunk.about.sole_dataset()),
    );
    for name in names {
        job.claim(name)?;
    }
    job.settle(dataset)
}

fn require_independent(catalog: &Catalog, dataset: &str) -> Result<()> {
    let paths = report::dependents(&catalog.definitions, dataset);
    if !paths.is_empty() {
        let dataset = dataset.to_owned();
        return Err(EraseError::Dependents { dataset, paths }.into());
    }
    catalog.drop_dataset(dataset)?;
    Ok(())
}

/// A misspelt name must not pass for an erase that found nothing left.
fn require_names(settled: &Settled, selection: &Selection) -> Result<()> {
    let stored = settled.pin.dataset(&selection.dataset);
    let filter = &selection.filter;
    let has_field = |name: &str| stored.is_some_and(|it| it.fields().any(|own| own == name));
    let has_tag = |name: &str| stored.is_some_and(|it| it.tag_keys().any(|own| own == name));
    let field = filter.fields.iter().find(|name| !has_field(name));
    let tag = filter.tags.keys().find(|name| !has_tag(name));
    match field.or(tag) {
        None => Ok(()),
        Some(name) => Err(EraseError::UnknownName {
            dataset: selection.dataset.clone(),
            name: name.clone(),
        }
        .into()),
    }
}

/// How many selected readings a query would find in these segments.
fn count(job: &RunningJob, segments: &[StoredSegment], selection: &Selection) -> Result<u64> {
    let segments = Vec::from_iter(segments.iter().map(|(_, segment)| segment.clone()));
    let filter = &selection.filter;
    let mut merge = Merge::new(&segments)?;
    let mut count = 0;
    while let Some((key, scan)) = merge.next_series()? {
        job.context.check_cancelled()?;
        if filter.takes_field(&key.field) && filter.takes_tags(&key.tags) {
            let mut scan = scan.within(selection.span);
            while let Some(part) = scan.next_part()? {
                count += part.readings() as u64;
            }
        }
    }
    Ok(count)
}
