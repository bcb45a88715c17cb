//! The import job: unpack, work out the rules, build segments, archive the files, and commit it all.
//!
//! `files` decides what to do with each file, and `load` reads the new ones. Nothing is replaced unless
//! the user allows it: `conflicts` guards the import's own readings, and `changes` the stored ones.

mod changes;
mod commit;
mod conflicts;
mod earlier;
mod files;
mod grids;
mod load;
mod metadata;
mod refusal;
mod report;
mod unpack;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use weir_catalog::{Catalog, Definitions};
use weir_import::{Choices, Planner};
use weir_model::time::Nanos;
use weir_rules::NOT_BUILT;

use crate::accepted::StoredUpload;
use crate::dataflow::{self, Imported};
use crate::job::{Outcome, RunningJob};
use crate::{Error, Result, Upload};
use changes::Changes;
use commit::{Archived, Planned};
pub(crate) use earlier::holders;
use files::{NewFile, Sorter};
use grids::GridReport;
use load::FilePass;
use report::Report;

const STALE_RESULT: &str = "readings were erased, or a dataset was dropped or renamed, after the statement \
                            began, so nothing was stored; run it again";

fn has_readings(job: &RunningJob, dataset: &str) -> bool {
    !job.batch.fields(dataset).is_empty()
}

pub(crate) fn run(job: &RunningJob, mut upload: Upload, choices: &Choices) -> Result<Outcome> {
    // An erase runs alone, so none can commit between this and the import's own commit.
    if choices
        .last_erasures
        .is_some_and(|seen| seen != job.batch.last_erasures())
    {
        return Err(Error::Refused(STALE_RESULT.to_owned()));
    }
    let context = &job.context;
    let catalog = job.batch.ingest.catalog();
    let mut planner = Planner::new(choices, &catalog, |name| has_readings(job, name))?;
    catalog.apply(planner.definitions.clone())?;
    let arrival = context.deep.clock().now();
    let mut report = Report::default();
    report.dataset.clone_from(&planner.dataset);
    let grid = planner.grid.clone();
    if grid.is_some() && context.options.grids.is_none() {
        return Err(Error::Refused(NOT_BUILT.to_owned()));
    }
    if let Some(dataset) = &planner.dataset {
        job.narrow([dataset])?;
    }
    let file = upload.take_file(context)?;
    let mut unpacked = unpack::unpack(context, &upload.name, file)?;
    if let Some(rule) = &grid {
        report.grid = Some(GridReport::survey(context, &mut unpacked, rule)?);
    }
    let sorter = Sorter {
        batch: job.batch,
        context,
        catalog: &catalog,
        choices,
        arrival,
        planner: &mut planner,
        report: &mut report,
    };
    let sorted = sorter.sort(unpacked)?;
    if planner.is_open() {
        // The files that are in already are not read again, so their fields are looked for in the dataset.
        for dataset in &sorted.holders {
            let fields = files::own_fields(job.batch, &catalog, dataset).into_keys();
            let fields: Vec<_> = fields.map(|field| (field, false)).collect();
            planner.accept_stored(dataset, &fields);
        }
    }
    let mut files = sorted.new;
    if files.is_empty() || !planner.is_open() {
        planner.check_patterns()?;
    }
    let planned = catalog.apply(planner.definitions.clone())?.next;
    let planned = planned.map_or(catalog.clone(), Arc::new);
    if files.is_empty() {
        if choices.dry_run {
            return Ok(Outcome::reporting(report));
        }
        return only_define(job, &catalog, planner.definitions, report);
    }

    let scratch = if choices.dry_run {
        Some(context.scratch_store()?)
    } else {
        None
    };
    let deep = scratch.as_ref().map_or(context.deep, |(deep, _)| deep);
    let bytes = files.iter().map(|new| new.file.bytes).sum();
    context.progress.total.store(bytes, Ordering::Relaxed);
    for new in &mut files {
        new.file.spooled.position = Some(context.progress.done.clone());
    }
    let pass = FilePass {
        context,
        catalog: &planned,
        grid: grid.as_ref(),
        arrival,
    };
    let mut imported =
        dataflow::build_import(context, deep, planner.dataset.as_deref(), |loader| {
            pass.load(loader, &files, &mut report)
        })?;
    job.narrow(imported.datasets.keys())?;
    let is_result = choices.result.is_some();
    if is_result {
        conflicts::refuse_rejects(&imported)?;
    }
    account(job, &files, &mut imported, &mut planner, &mut report)?;
    if is_result {
        conflicts::refuse_any(&imported)?;
    } else if !choices.overwrite {
        conflicts::refuse(&imported, &files)?;
    }
    let ready = Ready {
        job,
        before: &catalog,
        planned: &planned,
        definitions: planner.definitions,
        arrival,
        upload: upload.stored,
        files,
        imported,
        report,
    };
    ready.finish(choices)
}

/// Ends an import that has no reading to add.
fn only_define(
    job: &RunningJob,
    before: &Catalog,
    definitions: Definitions,
    report: Report,
) -> Result<Outcome> {
    let mut outcome = Outcome::reporting(report);
    if before.apply(definitions.clone())?.next.is_some() {
        let held = job.hold()?;
        outcome.catalog = held.catalog().apply(definitions)?.next;
        outcome.held = Some(held);
    }
    Ok(outcome)
}

/// Puts what was built in the report, and tells the planner what only reading the files could show.
fn account(
    job: &RunningJob,
    files: &[NewFile],
    imported: &mut Imported,
    planner: &mut Planner,
    report: &mut Report,
) -> Result<()> {
    let context = &job.context;
    if let Some(grid) = &report.grid {
        grid.require_values()?;
    }
    report.add_files(files.iter().map(|new| new.index), &imported.tallies);
    report.require_readings(&imported.tallies)?;
    if imported.datasets.len() == 1 {
        report.dataset = imported.datasets.keys().next().cloned();
    }
    for (name, share) in &imported.datasets {
        let fields = report.add_dataset(context, name, &share.segments)?;
        planner.define_dataset(name, has_readings(job, name));
        planner.accept_stored(name, &fields);
    }
    planner.check_patterns()?;
    let counted = imported.overlaps.duplicates + imported.overlaps.replaced();
    if report.stored() + counted < report.accepted() {
        conflicts::count_across_segments(context, imported)?;
    }
    report.duplicates = imported.overlaps.duplicates;
    report.replaced = imported.overlaps.replaced();
    Ok(())
}

/// An import whose files have been read.
struct Ready<'a> {
    job: &'a RunningJob<'a>,
    /// The catalog that the import found, and the one that it read under.
    before: &'a Catalog,
    planned: &'a Catalog,
    definitions: Definitions,
    arrival: Nanos,
    upload: Option<StoredUpload>,
    files: Vec<NewFile>,
    imported: Imported,
    report: Report,
}

impl Ready<'_> {
    fn finish(self, choices: &Choices) -> Result<Outcome> {
        let job = self.job;
        let context = &job.context;
        let datasets = self.imported.datasets;
        let mut report = self.report;
        // Compared before the import takes its place, so that a refusal costs no upload and compaction goes on.
        let mut checked = None;
        let is_result = choices.result.is_some();
        if (is_result || !choices.fetched) && datasets.keys().any(|name| has_readings(job, name)) {
            let settled = job.settle_unlocked("")?;
            report.changes = Changes::of(context, self.planned, &datasets, &settled.pin, None)?;
            // With `overwrite`, the report needs the count of all that is changed.
            checked = Some(settled.place.epoch).filter(|_| !choices.overwrite);
        }
        if choices.dry_run {
            return Ok(Outcome::reporting(report));
        }
        report.changes.refuse(choices)?;
        if is_result && report.changes.same == report.stored() {
            report.unchanged = true;
            let definitions = Definitions {
                datasets: self.definitions.datasets,
                ..Definitions::default()
            };
            return only_define(job, self.before, definitions, report);
        }

        let upload = self.upload.as_ref();
        let archived = Archived::upload(context, upload, &self.files, &datasets, &report)?;
        for name in datasets.keys() {
            job.claim(name)?;
        }
        let settled = job.settle_unlocked("")?;
        // What has arrived meanwhile lies before the import's place too, and would be replaced unseen.
        report.changes = Changes::of(context, self.planned, &datasets, &settled.pin, checked)?;
        report.changes.refuse(choices)?;
        let planned = Planned {
            before: self.before,
            definitions: self.definitions,
            sources: report.definitions.sources.keys().cloned().collect(),
            datasets: datasets.keys().cloned().collect(),
        };
        let mut outcome = Outcome::reporting(report);
        archived.install(datasets, &settled, self.arrival, &mut outcome)?;
        planned.save(job, &settled.catalog, &mut outcome)?;
        Ok(outcome)
    }
}
