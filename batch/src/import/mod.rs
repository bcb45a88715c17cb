//! The import job: unpack, work out the rules, build segments, archive the files, and commit it all.

mod choices;
mod grids;
mod parquet;
mod report;
mod spool;
mod suggest;
mod unpack;

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use weir_catalog::{Catalog, Definitions, Field};
use weir_core::format::Magic;
use weir_core::pipeline::file::{Content, FileMessage};
use weir_core::pipeline::grid::{GridRule, NOT_BUILT};
use weir_core::pipeline::rules::Rules;
use weir_core::time::Nanos;
use weir_store::Staged;
use weir_store::history::{Import, ImportedFile};
use weir_store::logs::LogUpload;

use crate::dataflow::{self, Feed, Stage};
use crate::job::{Context, Outcome};
use crate::{Error, Result};
pub use choices::Choices;
use choices::Planner;
pub use grids::GridReader;
use grids::{Ahead, GridReport};
use report::{FileReport, Report, Rows};
pub(crate) use spool::Spooled;
use unpack::Unpacked;

/// One file or archive, in the scratch folder.
pub struct Upload {
    /// Empty for an archive that only carries several files, whose names then stand alone.
    pub name: String,
    pub file: std::fs::File,
}

/// The import that has a file's content under the same rules. Under other rules it is an error.
fn earlier_import(
    context: &Context,
    dataset: &str,
    file: &Unpacked,
    rules: &Rules,
) -> Result<Option<(u64, String)>> {
    let pin = context.batch.deep.pin(Nanos::MAX);
    let Some(history) = pin.manifest.datasets.get(dataset).map(|state| &state.history) else {
        return Ok(None);
    };
    let all =
        history.imports.iter().flat_map(|import| import.files.iter().map(move |earlier| (import, earlier)));
    let mut clash = None;
    for (import, earlier) in all.filter(|(_, earlier)| earlier.sha256 == file.sha256) {
        for version in [import.catalog, history.catalog_for(import.place, import.catalog)] {
            let catalog = context.catalog(&pin, version)?;
            let Ok(source) = catalog.source(&earlier.source) else { continue };
            // Two meters' files can be alike to the byte. Their names and tags then tell them apart.
            let by_name = rules.tags.values().any(|tag| tag.from.as_deref() == Some("$header.file"));
            if earlier.name != file.name && (by_name || source.rules.tags != rules.tags) {
                continue;
            }
            if source.rules == *rules {
                return Ok(Some((import.place.job, earlier.source.clone())));
            }
            clash = Some((import, earlier));
        }
    }
    let Some((import, earlier)) = clash else { return Ok(None) };
    Err(Error::Refused(format!(
        "{} is in {dataset:?} already, from import {id} under other rules; change source {:?} and run `weir reprocess {dataset}`, or first `weir import --undo {id}`",
        file.name,
        earlier.source,
        id = import.place.job
    )))
}

pub(crate) fn run(context: &Context, upload: Upload, choices: &Choices) -> Result<Outcome> {
    let (batch, catalog) = (context.batch, context.batch.live.catalog());
    let mut planner =
        Planner::new(choices, &catalog, |dataset| batch.deep.registry().read().series_in(dataset) > 0)?;
    catalog.apply(planner.definitions.clone())?;
    let (dataset, arrival) = (planner.dataset.clone(), batch.deep.clock().now());
    let (mut report, mut files, mut used) = (Report::of(&dataset), Vec::new(), Definitions::default());
    if planner.grid.is_some() && batch.options.grids.is_none() {
        return Err(Error::Refused(NOT_BUILT.to_owned()));
    }
    let mut unpacked = unpack::unpack(context, &upload.name, upload.file)?;
    let grid = planner.grid.clone();
    report.grid = grid.as_ref().map(|rule| GridReport::survey(context, &mut unpacked, rule)).transpose()?;
    for file in unpacked {
        context.go_on()?;
        let (rules, findings) = file
            .spooled
            .with_content(&batch.options, &file.name, |content| planner.rules(content, arrival))?
            .map_err(|fault| Error::Refused(format!("{}: {fault}", file.name)))?;
        let earlier = earlier_import(context, &dataset, &file, &rules)?;
        let (already_in, source) =
            earlier.map_or_else(|| (None, planner.source_for(&rules)), |(job, source)| (Some(job), source));
        if used.sources.insert(source.clone(), rules.clone().into()).is_none() {
            report.suggestions.extend(suggest::suggest(&rules, &own_fields(context, &catalog, &dataset)));
        }
        report.files.push(FileReport {
            name: file.name.clone(),
            source,
            findings,
            already_in,
            rows: Rows::default(),
            remarks: Vec::new(),
        });
        files.extend(already_in.is_none().then_some((report.files.len() - 1, file)));
    }
    (report.mapping, report.definitions) = (used.to_toml(), used.clone());
    let planned = catalog.apply(planner.definitions.clone())?.next.map_or(catalog.clone(), Arc::new);
    if files.is_empty() {
        return Ok(Outcome {
            definitions: if choices.dry_run { Definitions::default() } else { planner.definitions },
            ..Outcome::reporting(report)
        });
    }
    let scratch = choices.dry_run.then(|| context.scratch_store()).transpose()?;
    let deep = scratch.as_ref().map_or(&batch.deep, |(deep, _)| deep);
    context.progress.total.store(files.iter().map(|(_, file)| file.bytes).sum(), Ordering::Relaxed);
    files.iter_mut().for_each(|(_, file)| file.spooled.position = Some(context.progress.done.clone()));
    let reading = Reading { context, catalog: &planned, grid: grid.as_ref(), arrival };
    let built = dataflow::build(context, deep, &dataset, |feed| reading.feed(feed, &files, &mut report))?;
    report.grid.iter().try_for_each(GridReport::require_values)?;
    report.add(&built, files.iter().map(|(index, _)| *index), &built.open(deep)?, context)?;
    if choices.dry_run {
        return Ok(Outcome::reporting(report));
    }
    let archived = files.iter().map(|(_, file)| archive(context, file)).collect::<Result<Vec<_>>>()?;
    let imported = files.iter().zip(&archived).map(|((index, file), staged)| ImportedFile {
        name: file.name.clone(),
        source: report.files[*index].source.clone(),
        sha256: file.sha256.clone(),
        object: staged.object(),
    });
    let imported = imported.collect();
    let version = save(context, &catalog, &planned, planner.definitions, &used, &dataset)?;
    let settled = context.settle(&dataset)?;
    let mut history = settled.state.history.clone();
    history.imports.push(Import { place: settled.place, catalog: version, arrival, files: imported });
    let mut outcome = Outcome { staged: archived, ..Outcome::reporting(report) };
    built.install(&dataset, settled.place, None, history, &mut outcome);
    Ok(outcome)
}

struct Reading<'a> {
    context: &'a Context<'a>,
    catalog: &'a Arc<Catalog>,
    grid: Option<&'a GridRule>,
    arrival: Nanos,
}

impl Reading<'_> {
    /// Feeds the files in order. Each comes with its place in the report.
    fn feed(&self, feed: &mut Feed, files: &[(usize, Unpacked)], report: &mut Report) -> Result<()> {
        let (batch, options) = (self.context.batch, &self.context.batch.options);
        std::thread::scope(|scope| {
            let (mut ahead, mut later) = (VecDeque::new(), files.iter());
            for (index, file) in files {
                while let Some(rule) = self.grid.filter(|_| ahead.len() < options.workers)
                    && let Some((_, next)) = later.next()
                {
                    ahead.push_back(Ahead::begin(scope, next.spooled.grid(options, &next.name)?, rule));
                }
                let about = &mut report.files[*index];
                feed.begin(Stage {
                    catalog: self.catalog.clone(),
                    deletes: Vec::new(),
                    file: Some(file.name.clone()),
                });
                let message = FileMessage::new(&about.source, &file.name, self.arrival);
                let mut read =
                    |content: Content| feed.file(batch.deep.view().manifest.sealed, &message, content);
                let remarks = match ahead.pop_front().zip(report.grid.as_mut()) {
                    Some((grid, sums)) => {
                        let remarks = read(Content::Grid(&grid))?;
                        sums.add(file.bytes, *grid.sifted.lock());
                        self.context.progress.done.fetch_add(file.bytes, Ordering::Relaxed);
                        remarks
                    }
                    None => file.spooled.with_content(options, &file.name, read)??,
                };
                about.remarks = remarks.map_err(|fault| Error::Refused(format!("{}: {fault}", file.name)))?;
            }
            Ok(())
        })
    }
}

/// Applies the import's definitions, and gives the version. That must read the files as they have just been read.
fn save(
    context: &Context,
    before: &Catalog,
    planned: &Catalog,
    definitions: Definitions,
    used: &Definitions,
    dataset: &str,
) -> Result<u64> {
    context.go_on()?;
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
    if bearing(&context.batch.live.catalog()) == bearing(before) {
        let saved = context.batch.live.apply(definitions)?;
        if bearing(&saved) == bearing(planned) {
            return Ok(saved.version());
        }
    }
    Err(Error::Refused(format!(
        "the definitions of {dataset:?} were changed while it was being imported; run the import again"
    )))
}

fn own_fields(context: &Context, catalog: &Catalog, dataset: &str) -> BTreeMap<String, Field> {
    let mut fields =
        catalog.definitions.datasets.get(dataset).map(|dataset| dataset.fields.clone()).unwrap_or_default();
    for field in context.batch.deep.registry().read().fields(dataset) {
        fields.entry(field.to_owned()).or_default().unit =
            catalog.rules.unit(dataset, field).map(str::to_owned);
    }
    fields
}

fn archive(context: &Context, file: &Unpacked) -> Result<Staged> {
    let (mut upload, mut reader, mut buffer) =
        (LogUpload::begin(&context.batch.deep, Magic::File)?, file.spooled.file()?, vec![0; 1 << 20]);
    while let length @ 1.. = reader.read(&mut buffer)? {
        context.go_on()?;
        upload.push(&buffer[..length])?;
    }
    Ok(upload.finish()?)
}
