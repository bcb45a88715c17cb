//! What follows the commit of an erase: alerts and reports forget, and the replaced objects are deleted.
//!
//! That commit stores the selection as a state. The state goes only once all have forgotten, so after a
//! kill the next start does these steps again.

use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use weir_format::Magic;
use weir_model::time::{HOUR, Zone, parse_instant};
use weir_store::history::JobId;
use weir_store::manifest::Change;
use weir_store::{Error, Lingering};

use super::selection::{Cause, Selection, mentions};
use crate::job::{Outcome, RunningJob};
use crate::{BatchLayer, Job, Result};

const STATE: &str = "erasing/";
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// How many times to look while objects are read, and while the store may go back.
const LOOKS_WHILE_PINNED: u32 = 100;
const LOOKS_WHILE_UNSETTLED: u32 = 900;

const UNFINISHED: &str = "alerts and job reports have not yet forgotten the readings; Weir goes on \
                          trying, and then deletes the replaced objects";
const PINNED: &str = "a query, a backup or a check still reads the replaced objects; Weir deletes \
                      them as soon as that ends";
const UNSETTLED: &str = "the replaced objects and the journal stay until the store has kept the erase \
                         for a minute; Weir then deletes them";

/// An erase whose commit has landed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Erasure {
    pub job: JobId,
    pub selection: Selection,
    /// The selection's tag values that no reading of the dataset has any more.
    pub gone: Vec<String>,
    /// The other datasets that have been read from the same messages.
    #[serde(default)]
    pub sharers: Vec<String>,
    /// The imports that lost something of a file. Their reports go, however recent.
    pub imports: Vec<JobId>,
    /// The objects of the attached files that went with a dataset.
    pub attachments: Vec<String>,
}

/// The layers above this one, which keep things of their own.
pub trait Forgets: Send + Sync {
    /// Returns once they have forgotten durably. It may be called again for the same erasure.
    fn forget(&self, erasure: &Erasure) -> weir_store::Result<()>;
}

#[derive(Default)]
pub(crate) struct Erasures {
    above: OnceLock<Box<dyn Forgets>>,
    finishing: Mutex<()>,
}

impl BatchLayer {
    /// No erase is finished before this call.
    pub fn on_erase(&self, above: impl Forgets + 'static) {
        self.erasures.above.get_or_init(|| Box::new(above));
    }
}

impl Erasure {
    pub(super) fn record(&self, job: &RunningJob, outcome: &mut Outcome) -> Result<()> {
        let staged = job.context.deep.put_document(Magic::State, self)?;
        outcome.changes.push(Change::State {
            name: format!("{STATE}{}", self.job),
            object: Some(staged.object()),
        });
        outcome.staged.push(staged);
        Ok(())
    }

    /// A report expires by when its job ended.
    fn is_too_recent(&self, job: &Job) -> bool {
        let finished = parse_instant(job.finished.as_deref().unwrap_or(""), Zone::UTC, 0);
        let has_expired = finished.is_ok_and(|time| self.selection.span.contains(time));
        self.selection.cause == Cause::Retention && !has_expired && !self.imports.contains(&job.id)
    }

    /// Takes its report, statement and error from an earlier job that wrote or read the dataset, and says whether it did.
    ///
    /// Both quote values and lines in many shapes, so no search could tell that one is harmless.
    fn clear(&self, job: &mut Job) -> bool {
        let selection = &self.selection;
        let is_erasure = matches!(job.kind.as_str(), "erase" | "drop" | "retention");
        let quotes_nothing = is_erasure && job.error.is_none();
        if job.id >= self.job || quotes_nothing || !job.is_finished() || self.is_too_recent(job) {
            return false;
        }
        let report = serde_json::json!(job.report).to_string();
        // SQL takes a name in any letter case.
        let statement = job.statement.as_deref().unwrap_or("").to_lowercase();
        let is_about = |name: &String| {
            job.dataset.as_ref() == Some(name)
                || mentions(statement.as_bytes(), &name.to_lowercase())
                || report.contains(&serde_json::json!(name).to_string())
        };
        let may_be_about_any = job.dataset.is_none() && job.error.is_some();
        let is_concerned = may_be_about_any
            || self.imports.contains(&job.id)
            || selection.dataset_names.iter().any(is_about)
            || (job.kind != "import" && self.sharers.iter().any(is_about));
        if !is_concerned {
            return false;
        }
        let error = job.error.as_ref();
        let erased = error.map(|_| "its reason has been erased".to_owned());
        let had_text = job.report.is_some() || job.statement.is_some() || job.error != erased;
        job.report = None;
        job.statement = None;
        job.error = erased;
        had_text
    }

    fn finish(&self, batch: &BatchLayer, above: &dyn Forgets) -> weir_store::Result<()> {
        above.forget(self)?;
        batch.queue.amend(|job| {
            self.clear(job);
        });
        let pin = batch.deep.pin(HOUR);
        let mut changes = Vec::new();
        let mut staged = Vec::new();
        let mut are_recent = false;
        for (id, object) in pin.manifest.reports.range(..self.job) {
            if are_recent && !self.imports.contains(id) {
                continue;
            }
            let mut job: Job = match batch.deep.read_document(Magic::Report, *object) {
                Err(Error::Damaged { .. }) => continue,
                read => read?,
            };
            are_recent |= self.is_too_recent(&job);
            if self.clear(&mut job) {
                let report = batch.deep.put_document(Magic::Report, &job)?;
                changes.push(Change::Report {
                    job: *id,
                    object: report.object(),
                });
                staged.push(report);
            }
        }
        changes.push(Change::State {
            name: format!("{STATE}{}", self.job),
            object: None,
        });
        batch.deep.commit(&changes)
    }
}

/// Finishes each erase that has committed. Says whether none is left.
pub(crate) fn finish(batch: &BatchLayer) -> weir_store::Result<bool> {
    let _finishing = batch.erasures.finishing.lock();
    let version = batch.deep.version();
    let names = version.manifest.states.keys();
    for name in names.filter(|name| name.starts_with(STATE)) {
        let Some(above) = batch.erasures.above.get() else {
            return Ok(false);
        };
        if let Some(erasure) = batch.deep.read_state::<Erasure>(name)? {
            erasure.finish(batch, &**above)?;
        }
    }
    Ok(true)
}

/// Follows the commit of a job that erased. If anything is still to go, the job's report comes to say so.
pub(crate) fn purge(job: &RunningJob, ended: &mut Job) -> Result<()> {
    // Nobody waits for retention, and upkeep finishes it soon enough.
    if ended.kind == "retention" {
        return Ok(());
    }
    let pending = wait_until_gone(job).unwrap_or_else(|error| {
        tracing::warn!(
            "job {} could not yet delete what it erased: {error}",
            job.id
        );
        Some(UNFINISHED)
    });
    let (Some(pending), Some(report)) = (pending, &mut ended.report) else {
        return Ok(());
    };
    report["pending"] = pending.into();
    let deep = job.context.deep;
    let staged = deep.put_document(Magic::Report, ended)?;
    Ok(deep.commit(&[Change::Report {
        job: job.id,
        object: staged.object(),
    }])?)
}

/// Gives what is still to go when it stops waiting.
fn wait_until_gone(job: &RunningJob) -> weir_store::Result<Option<&'static str>> {
    let deep = job.context.deep;
    if !finish(job.batch)? {
        return Ok(Some(UNFINISHED));
    }
    let version = deep.version().version;
    let mut pinned = 0..LOOKS_WHILE_PINNED;
    let mut unsettled = 0..LOOKS_WHILE_UNSETTLED;
    loop {
        let (looks, pending) = match deep.purge(version)? {
            None => return Ok(None),
            Some(Lingering::Pinned) => (&mut pinned, PINNED),
            Some(Lingering::Unsettled) => (&mut unsettled, UNSETTLED),
        };
        let may_wait = looks.next().is_some() && job.context.check_cancelled().is_ok();
        if !may_wait || !job.context.stop.pause(LOOK_EVERY) {
            return Ok(Some(pending));
        }
    }
}
