//! Runs one job, and ends it with one commit of its readings, its definitions and its report.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;

use weir_catalog::{Catalog, JobMark, Renaming};
use weir_format::Magic;
use weir_model::time::rfc3339;
use weir_store::manifest::Change;

use crate::context::Progress;
use crate::job::{Outcome, RunningJob};
use crate::queue::{Storage, Task};
use crate::{BatchLayer, Error, Held, Job, JobState, Request, Result};
use crate::{correct, delete, erase, import, rename, repair, retention, verify};

/// A job's end, as it is committed.
pub(crate) struct Ending<'a> {
    job: &'a Job,
    changes: Vec<Change>,
    held: Option<Box<dyn Held>>,
    /// The successor of `held`'s catalog.
    catalog: Option<Catalog>,
}

impl Ending<'_> {
    fn only_report(job: &Job) -> Ending<'_> {
        Ending {
            job,
            changes: Vec::new(),
            held: None,
            catalog: None,
        }
    }
}

impl BatchLayer {
    pub(crate) fn run(&self, task: Task) {
        let Task {
            job,
            by,
            request,
            mut storage,
            progress,
        } = task;
        let attempt = || {
            let request = request?;
            // Counted beforehand, since a job that kills the process cannot count afterwards.
            if let Storage::Resumed(accepted) = &mut storage {
                accepted.resumes += 1;
                accepted.store(self)?;
                tracing::info!("running job {}, which a restart cut short", job.id);
            }
            self.run_to_commit(&job, by, request, &progress)
        };
        let outcome = catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|_| {
            Err(Error::Refused(
                "the job met a bug in Weir; the server's log has the details".to_owned(),
            ))
        });
        self.locks.end_job(job.id);
        let error = match outcome {
            Ok(ended) => return self.queue.end(ended),
            Err(error) => error,
        };
        let is_stopping =
            self.stop.is_requested() || error == Error::Store(weir_store::Error::Stopping);
        let was_cancelled = progress.cancelled.load(Ordering::Relaxed);
        if !is_stopping || was_cancelled || matches!(storage, Storage::Unstored) {
            return self.fail(&job, &storage, error);
        }
        // A stop is no crash, so a long job may outlast any number of them.
        let is_still_stored = self.deep.version().manifest.accepted.contains_key(&job.id);
        if let Storage::Resumed(accepted) = &mut storage
            && is_still_stored
            && !matches!(error, Error::Store(_))
        {
            accepted.resumes -= 1;
            accepted.store(self).ok();
        }
        self.queue.leave_stored(job.id);
    }

    /// Ends a job that has committed nothing, and stores its report.
    pub(crate) fn fail(&self, job: &Job, storage: &Storage, error: Error) {
        let ended = self.ended(job, Err(error));
        if !job.dry_run
            && let Err(error) = self.store_reports(Some(Ending::only_report(&ended)))
        {
            tracing::warn!("the report of job {} was not stored: {error}", job.id);
            if !matches!(storage, Storage::Unstored) {
                return self.queue.report_later(ended);
            }
        }
        self.queue.end(ended);
    }

    fn run_to_commit(
        &self,
        job: &Job,
        by: String,
        request: Request,
        progress: &Progress,
    ) -> Result<Job> {
        // A start waits for a mend, so a mend that gave up would keep the server down.
        if !matches!(request, Request::Mend { .. }) {
            progress
                .overruns_before
                .get_or_init(|| self.options.budget.overruns());
        }
        let mut running = RunningJob::new(self, job.id, progress);
        running.by = by;
        let mark = JobMark {
            id: job.id,
            names: request.name_change(),
        };
        let mut outcome = dispatch(&running, request)?;
        running.context.check_cancelled()?;
        let report = std::mem::take(&mut outcome.report);
        let reported_dataset = report["dataset"].as_str().map(str::to_owned);
        let failure = outcome.failure.take().map(Error::Refused);
        let mut ended = Job {
            dataset: job.dataset.clone().or(reported_dataset),
            report: Some(report),
            ..self.ended(job, failure.map_or(Ok(()), Err))
        };
        if job.dry_run {
            return Ok(ended);
        }
        let is_checkpoint = |change: &Change| matches!(change, Change::Checkpoint);
        let must_purge = outcome.changes.iter().any(is_checkpoint);
        self.commit_outcome(&running, &ended, mark, outcome)?;
        self.queue.note_committed(job.id, &self.deep);
        // The commit stands whatever comes of this, and upkeep deletes what is left.
        if must_purge && let Err(error) = erase::purge(&running, &mut ended) {
            tracing::warn!(
                "job {} has not yet deleted all that it replaced: {error}",
                job.id
            );
        }
        Ok(ended)
    }

    fn commit_outcome(
        &self,
        running: &RunningJob,
        job: &Job,
        mark: JobMark,
        mut outcome: Outcome,
    ) -> Result<()> {
        let mut catalog = None;
        if outcome.catalog.is_some() || !outcome.edits.is_empty() {
            let held = match outcome.held.take() {
                Some(held) => held,
                None => {
                    assert!(outcome.catalog.is_none(), "a catalog comes with its hold");
                    running.index_ahead(&mut outcome)?;
                    running.hold()?
                }
            };
            let mut next = held.catalog().audited_successor(
                outcome.catalog,
                outcome.edits,
                &running.by,
                self.deep.clock().now(),
            );
            next.change.job = Some(mark);
            catalog = Some(next);
            outcome.held = Some(held);
        }
        // `outcome.staged` lives until this has returned.
        self.store_reports(Some(Ending {
            job,
            changes: outcome.changes,
            held: outcome.held,
            catalog,
        }))
    }

    pub(crate) fn ended(&self, job: &Job, outcome: Result<()>) -> Job {
        let state = match outcome {
            Ok(()) => JobState::Succeeded,
            Err(Error::Cancelled | Error::Restored) => JobState::Cancelled,
            Err(_) => JobState::Failed,
        };
        let finished = Some(rfc3339(self.deep.clock().now()));
        let progress = if outcome.is_ok() { 1.0 } else { 0.0 };
        let may_pass = matches!(
            outcome,
            Err(Error::Store(_) | Error::OutOfMemory | Error::Overtaken { .. })
        );
        Job {
            state,
            finished,
            progress,
            may_pass,
            error: outcome.err().map(|error| error.to_string()),
            ..job.clone()
        }
    }

    /// Commits a job's end, with each report that the store refused earlier. Without those, a start
    /// could run a job again after the jobs that followed it.
    pub(crate) fn store_reports(&self, ending: Option<Ending>) -> Result<()> {
        let unreported = self.queue.unreported();
        let mut changes = Vec::new();
        // First, so that a job which drops a dataset drops its units too.
        let first_units = self.ingest.first_units();
        let units = first_units.beyond(&self.deep.version().manifest.units);
        if !units.is_empty() {
            changes.push(Change::Units(units));
        }
        let mut reports = Vec::new();
        let own = ending.as_ref().map(|ending| ending.job);
        for job in unreported.iter().chain(own) {
            let report = self.deep.put_document(Magic::Report, job)?;
            changes.push(Change::Report {
                job: job.id,
                object: report.object(),
            });
            reports.push(report);
        }
        let mut hold = None;
        if let Some(ending) = ending {
            changes.extend(ending.changes);
            hold = ending.held.map(|held| (held, ending.catalog));
        }
        match hold {
            Some((held, catalog)) => held.commit(catalog, changes)?,
            None => self.deep.commit(&changes)?,
        }
        self.queue.note_reported(&unreported);
        Ok(())
    }
}

pub(crate) fn dispatch(job: &RunningJob, request: Request) -> Result<Outcome> {
    if matches!(
        request,
        Request::Import(..) | Request::Reprocess { .. } | Request::Rollback { .. }
    ) {
        job.context.need_room()?;
    }
    let needs_dataset = !matches!(
        request,
        Request::Import(..) | Request::Mend { .. } | Request::Retention { .. }
    );
    if needs_dataset && let Some(dataset) = request.dataset() {
        require_dataset(job, dataset)?;
    }
    match &request {
        Request::Delete {
            dataset, filter, ..
        }
        | Request::Erase {
            dataset, filter, ..
        } => {
            require_present_names(job, dataset, &filter.fields, &filter.tags)?;
        }
        Request::Correct {
            dataset,
            correction,
        } => {
            let fields = std::slice::from_ref(&correction.field);
            require_present_names(job, dataset, fields, &correction.tags)?;
        }
        _ => {}
    }
    match request {
        Request::Import(upload, choices) => import::run(job, upload, &choices),
        Request::Undo { import } => {
            job.narrow(&import::holders(&job.context, import))?;
            repair::undo(job, import)
        }
        Request::Reprocess { dataset } => repair::reprocess(job, &dataset),
        Request::Preview { dataset, with } => repair::preview(job, &dataset, with),
        Request::Rollback { dataset } => repair::rollback(job, &dataset),
        Request::Verify { dataset } => verify::run(job, dataset),
        Request::Delete {
            dataset,
            filter,
            span,
        } => delete::readings(job, &dataset, filter, span),
        Request::Correct {
            dataset,
            correction,
        } => correct::run(job, &dataset, correction),
        Request::Rename { dataset, renaming } => rename::run(job, &dataset, renaming),
        Request::Erase {
            dataset,
            filter,
            span,
            preview,
        } => erase::run(job, &dataset, filter, span, preview),
        Request::Drop { dataset } => erase::drop_dataset(job, &dataset),
        Request::Mend { dataset } => repair::mend(job, &dataset),
        Request::Retention { dataset, exact } => retention::run(job, &dataset, exact),
    }
}

/// A job that waited behind a rename or a drop must not do nothing, and call that success.
fn require_dataset(job: &RunningJob, dataset: String) -> Result<()> {
    let batch = job.batch;
    let is_stored = || {
        let version = batch.deep.version();
        version.manifest.datasets.contains_key(&dataset)
    };
    let catalog = batch.ingest.catalog();
    if is_stored() || catalog.datasets().any(|name| name == dataset) {
        return Ok(());
    }
    batch.ingest.seal()?;
    if is_stored() {
        return Ok(());
    }
    Err(Error::Gone { dataset })
}

/// Nor must one that waited behind the rename of a field or tag that it selects by.
fn require_present_names(
    job: &RunningJob,
    dataset: &str,
    fields: &[String],
    tags: &BTreeMap<String, Vec<String>>,
) -> Result<()> {
    let version = job.batch.deep.version();
    let Some(state) = version.manifest.datasets.get(dataset) else {
        return Ok(());
    };
    let catalog = job.batch.ingest.catalog();
    let former = &catalog.rules.former;
    for renamed in &state.history.renamed {
        let (old, _) = renamed.names();
        // A former name that has been freed is its own present name.
        let present = match renamed.renaming {
            Renaming::Field { .. } if fields.iter().any(|field| field == old) => {
                former.field(dataset, old)
            }
            Renaming::Tag { .. } if tags.contains_key(old) => former.tag(dataset, old),
            _ => continue,
        };
        if present != old {
            let what = renamed.renaming.what();
            return Err(Error::Refused(format!(
                "the {what} {old:?} has been renamed to {present:?}, so this job changed nothing; submit it again with the new name"
            )));
        }
    }
    Ok(())
}
