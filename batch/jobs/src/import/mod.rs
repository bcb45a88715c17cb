//! The import job: unpack, work out the rules, build segments, archive the files, and commit it all.

mod grids;
mod report;
mod unpack;

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use weir_catalog::{Catalog, Definitions, Field};
use weir_format::Magic;
use weir_import::{Choices, Planner, suggest};
use weir_model::time::Nanos;
use weir_pipeline::FileMessage;
use weir_pipeline::read::Content;
use weir_rules::{GridRule, NOT_BUILT, Rules};
use weir_store::Staged;
use weir_store::history::{Import, ImportedFile, JobId};
use weir_store::logs::LogUpload;

use crate::context::Context;
use crate::dataflow::{self, FileOutcome, Loader, Stage};
use crate::job::{Outcome, RunningJob};
use crate::versions::Versions;
use crate::{Error, Result, Upload};
use grids::{GridReport, PrefetchedGrid};
use report::{FileReport, Report, RowCounts};
use unpack::Unpacked;

/// A file that no earlier import has.
struct NewFile {
    /// Among the report's files.
    index: usize,
    file: Unpacked,
}

/// The import that has a file's content under the same rules, and its source. Under other rules it is an error.
fn earlier_import(
    context: &Context,
    dataset: &str,
    file: &Unpacked,
    rules: &Rules,
) -> Result<Option<(JobId, String)>> {
    let pin = context.deep.pin(Nanos::MAX);
    let Some(history) = pin
        .manifest
        .datasets
        .get(dataset)
        .map(|state| &state.history)
    else {
        return Ok(None);
    };
    let all = history
        .imports
        .iter()
        .flat_map(|import| import.files.iter().map(move |earlier| (import, earlier)));
    let mut versions = Versions::new(context, &pin, dataset, &history.rolled_back);
    let mut clash = None;
    for (import, earlier) in all.filter(|(_, earlier)| earlier.sha256 == file.sha256) {
        let on_arrival = context.catalog(&pin, import.catalog)?;
        let in_force = versions.for_arrival(
            &history.reprocessed,
            import.place,
            import.catalog,
            &earlier.source,
        )?;
        for catalog in [on_arrival, in_force] {
            let Ok(source) = catalog.source(&earlier.source) else {
                continue;
            };
            // Two meters' files can be alike to the byte. Their names and tags then tell them apart.
            let by_name = rules
                .tags
                .values()
                .any(|tag| tag.from.as_deref() == Some("$header.file"));
            if earlier.name != file.name && (by_name || source.rules.tags != rules.tags) {
                continue;
            }
            if source.rules == *rules {
                return Ok(Some((import.place.job, earlier.source.clone())));
            }
            clash = Some((import, earlier));
        }
    }
    let Some((import, earlier)) = clash else {
        return Ok(None);
    };
    Err(Error::Refused(format!(
        "{} is in {dataset:?} already, from import {id} under other rules; change source {:?} and run `weir reprocess {dataset}`, or first `weir import --undo {id}`",
        file.name,
        earlier.source,
        id = import.place.job
    )))
}

pub(crate) fn run(job: &RunningJob, upload: Upload, choices: &Choices) -> Result<Outcome> {
    let context = &job.context;
    let catalog = job.batch.ingest.catalog();
    let has_readings = |dataset: &str| context.deep.registry().read().series_in(dataset) > 0;
    let mut planner = Planner::new(choices, &catalog, has_readings)?;
    catalog.apply(planner.definitions.clone())?;
    let dataset = planner.dataset.clone();
    let arrival = context.deep.clock().now();
    let mut report = Report::of(&dataset);
    let grid = planner.grid.clone();
    if grid.is_some() && context.options.grids.is_none() {
        return Err(Error::Refused(NOT_BUILT.to_owned()));
    }
    let mut unpacked = unpack::unpack(context, &upload.name, upload.file)?;
    if let Some(rule) = &grid {
        report.grid = Some(GridReport::survey(context, &mut unpacked, rule)?);
    }
    let mut files = plan_files(
        context,
        &catalog,
        &mut planner,
        unpacked,
        arrival,
        &mut report,
    )?;
    let planned = catalog.apply(planner.definitions.clone())?.next;
    let planned = planned.map_or(catalog.clone(), Arc::new);
    if files.is_empty() {
        let mut outcome = Outcome::reporting(report);
        if !choices.dry_run {
            outcome.definitions = planner.definitions;
        }
        return Ok(outcome);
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
    let built = dataflow::build(context, deep, &dataset, |loader| {
        pass.load(loader, &files, &mut report)
    })?;
    if let Some(grid) = &report.grid {
        grid.require_values()?;
    }
    let indexes = files.iter().map(|new| new.index);
    report.add(&built, indexes, &built.open(deep)?, context)?;
    if choices.dry_run {
        return Ok(Outcome::reporting(report));
    }

    let mut archived = Vec::new();
    let mut imported = Vec::new();
    for NewFile { index, file } in &files {
        let staged = archive(context, file)?;
        imported.push(ImportedFile {
            name: file.name.clone(),
            source: report.files[*index].source.clone(),
            sha256: file.sha256.clone(),
            object: staged.object(),
        });
        archived.push(staged);
    }
    let used = &report.definitions;
    let version = save(job, &catalog, &planned, planner.definitions, used, &dataset)?;
    let settled = job.settle(&dataset)?;
    let mut history = settled.state.history.clone();
    history.imports.push(Import {
        place: settled.place,
        catalog: version,
        arrival,
        files: imported,
        strict_times: true,
    });
    let mut outcome = Outcome {
        staged: archived,
        ..Outcome::reporting(report)
    };
    built.install(&dataset, settled.place, None, history, &mut outcome);
    Ok(outcome)
}

/// Works out each file's rules and source, and puts them in the report.
fn plan_files(
    context: &Context,
    catalog: &Catalog,
    planner: &mut Planner,
    unpacked: Vec<Unpacked>,
    arrival: Nanos,
    report: &mut Report,
) -> Result<Vec<NewFile>> {
    let reader = context.options.grid_reader();
    let mut files = Vec::new();
    for file in unpacked {
        context.check_cancelled()?;
        let planned = file.spooled.with_content(reader, &file.name, |content| {
            planner.rules(content, arrival)
        })?;
        let (rules, findings) =
            planned.map_err(|fault| weir_import::Error::in_file(&file.name, fault))?;
        let (already_in, source) = match earlier_import(context, &planner.dataset, &file, &rules)? {
            Some((import, source)) => (Some(import), source),
            None => (None, planner.source_for(&rules)),
        };
        let used = &mut report.definitions.sources;
        if used.insert(source.clone(), rules.clone().into()).is_none() {
            let fields = own_fields(context, catalog, &planner.dataset);
            report.suggestions.extend(suggest(&rules, &fields));
        }
        let index = report.files.len();
        report.files.push(FileReport {
            name: file.name.clone(),
            source,
            findings,
            already_in,
            rows: RowCounts::default(),
            remarks: Vec::new(),
        });
        if already_in.is_none() {
            files.push(NewFile { index, file });
        }
    }
    report.mapping = report.definitions.to_toml();
    Ok(files)
}

/// The pass over an import's files that makes readings of them.
struct FilePass<'a> {
    context: &'a Context<'a>,
    catalog: &'a Arc<Catalog>,
    grid: Option<&'a GridRule>,
    arrival: Nanos,
}

impl FilePass<'_> {
    /// Loads the files in order.
    fn load(&self, loader: &mut Loader, files: &[NewFile], report: &mut Report) -> Result<()> {
        let context = self.context;
        let reader = context.options.grid_reader();
        std::thread::scope(|scope| {
            let mut prefetched = VecDeque::new();
            let mut later = files.iter();
            for NewFile { index, file } in files {
                while let Some(rule) = self.grid
                    && prefetched.len() < context.options.workers
                    && let Some(next) = later.next()
                {
                    let grid = next.file.spooled.grid(reader, &next.file.name)?;
                    prefetched.push_back(PrefetchedGrid::begin(scope, grid, rule));
                }
                let about = &mut report.files[*index];
                loader.begin(Stage {
                    catalog: self.catalog.clone(),
                    deletes: Vec::new(),
                    file: Some(file.name.clone()),
                });
                let message = FileMessage::new(&about.source, &file.name, self.arrival);
                let mut read = |content: Content| {
                    loader.file(context.deep.version().manifest.sealed, &message, content)
                };
                let outcome = match prefetched.pop_front().zip(report.grid.as_mut()) {
                    Some((grid, sums)) => {
                        let outcome = read(Content::Grid(&grid))?;
                        sums.add(file.bytes, *grid.screening.lock());
                        context.progress.advance(file.bytes);
                        outcome
                    }
                    None => file.spooled.with_content(reader, &file.name, read)??,
                };
                match outcome {
                    FileOutcome::Read { remarks } => about.remarks = remarks,
                    FileOutcome::Unreadable(fault) => {
                        return Err(weir_import::Error::in_file(&file.name, fault).into());
                    }
                }
            }
            Ok(())
        })
    }
}

/// Applies the import's definitions, and gives the version. That must read the files as they have just been read.
fn save(
    job: &RunningJob,
    before: &Catalog,
    planned: &Catalog,
    definitions: Definitions,
    used: &Definitions,
    dataset: &str,
) -> Result<u64> {
    job.context.check_cancelled()?;
    let bearing = |catalog: &Catalog| {
        let sources: Vec<_> = used
            .sources
            .keys()
            .map(|name| catalog.source(name).ok().map(|source| source.rules.clone()))
            .collect();
        (
            sources,
            catalog.definitions.datasets.get(dataset).cloned(),
            catalog.rules.targets.get(dataset).cloned(),
        )
    };
    if bearing(&job.batch.ingest.catalog()) == bearing(before) {
        let saved = job.batch.ingest.apply(definitions)?;
        if bearing(&saved) == bearing(planned) {
            return Ok(saved.version());
        }
    }
    Err(Error::Refused(format!(
        "the definitions of {dataset:?} were changed while it was being imported; run the import again"
    )))
}

fn own_fields(context: &Context, catalog: &Catalog, dataset: &str) -> BTreeMap<String, Field> {
    let mut fields = catalog
        .definitions
        .datasets
        .get(dataset)
        .map(|dataset| dataset.fields.clone())
        .unwrap_or_default();
    for field in context.deep.registry().read().fields(dataset) {
        fields.entry(field.to_owned()).or_default().unit =
            catalog.rules.unit(dataset, field).map(str::to_owned);
    }
    fields
}

fn archive(context: &Context, file: &Unpacked) -> Result<Staged> {
    let mut upload = LogUpload::begin(context.deep, Magic::File)?;
    let mut reader = file.spooled.file()?;
    let mut buffer = vec![0; 1 << 20];
    while let length @ 1.. = reader.read(&mut buffer)? {
        context.check_cancelled()?;
        upload.push(&buffer[..length])?;
    }
    Ok(upload.finish()?)
}
