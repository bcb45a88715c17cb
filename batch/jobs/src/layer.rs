//! The leader's batch layer from outside. It owns the threads that run jobs and upkeep.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use weir_catalog::{Catalog, Registry, SqlResult};
use weir_import::Choices;
use weir_model::time::{Nanos, Zone, parse_instant};
use weir_pipeline::FirstUnits;
use weir_store::manifest::Change;
use weir_store::{DeepStore, Stop};

use crate::compact::{Compacted, Compaction};
use crate::erase::{self, Erasures};
use crate::locks::DatasetLocks;
use crate::merge_commits::MergeCommits;
use crate::queue::Queue;
use crate::spread::Followers;
use crate::tiers::Effort;
use crate::{
    Error, Job, Members, Options, Request, Result, ResultFile, SourceImportError, Upload, checker,
    retention, upkeep,
};

/// How many jobs run at the same time.
const JOB_THREADS: usize = 4;
const NO_TIMEOUT: Duration = Duration::from_secs(u32::MAX as u64);
const RETENTION_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// What jobs need of the speed layer, which they do not know by name.
pub trait Ingest: Send + Sync {
    fn catalog(&self) -> Arc<Catalog>;
    /// Returns once all that has been acknowledged is in the deep store.
    fn seal(&self) -> Result<()>;
    /// Stops all new epochs and changes of the catalog, and seals. Writers wait until the result is dropped.
    fn hold(&self) -> Result<Box<dyn Held>>;
    /// Those of a dataset that have readings which may not be sealed yet.
    fn hot_fields(&self, dataset: &str) -> BTreeSet<String>;
    fn first_units(&self) -> FirstUnits;
    /// A schema as a source would archive it, or `None` if the registry does not have it.
    fn fetch_schema(&self, registry: &Registry, id: u32) -> Result<Option<String>>;
}

/// Ingest while it stands still, with nothing hot.
pub trait Held: Send {
    fn catalog(&self) -> Arc<Catalog>;
    /// Commits the changes and the catalog's successor together, and lets ingest go on.
    fn commit(self: Box<Self>, next: Option<Catalog>, changes: Vec<Change>) -> Result<()>;
}

#[derive(Clone, Debug, Default, Serialize, utoipa::ToSchema)]
pub struct BatchStatus {
    pub compacted: Compacted,
    pub collected_objects: u64,
    /// Why the last compaction or collection failed, until one succeeds.
    pub upkeep_error: Option<String>,
}

pub struct BatchLayer {
    pub(crate) deep: Arc<DeepStore>,
    pub(crate) ingest: Box<dyn Ingest>,
    /// `None` outside a group.
    pub(crate) members: Option<Box<Followers>>,
    pub options: Options,
    pub(crate) stop: Stop,
    pub(crate) queue: Queue,
    pub(crate) locks: DatasetLocks,
    pub(crate) erasures: Erasures,
    /// Two compactions at once would only make each other stale.
    compacting: Mutex<()>,
    pub(crate) status: Mutex<BatchStatus>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl BatchLayer {
    /// Returns once every dataset that could not be opened has been made again.
    pub fn start(
        deep: Arc<DeepStore>,
        ingest: impl Ingest + 'static,
        members: Option<Box<dyn Members>>,
        options: Options,
    ) -> Result<Arc<BatchLayer>> {
        let batch = Arc::new(BatchLayer::new(deep, ingest, members, options)?);
        for _ in 0..JOB_THREADS {
            batch.spawn("jobs", BatchLayer::run_jobs)?;
        }
        for (dataset, damage) in batch.remake_indexes()? {
            tracing::warn!(
                "making {dataset:?} again from the raw archive, since a segment is damaged: {damage}"
            );
            let request = Request::Mend {
                dataset: dataset.clone(),
            };
            if let Some(error) = batch.submit_and_wait(request, NO_TIMEOUT)?.error {
                return Err(Error::Refused(format!(
                    "{dataset:?} is damaged, and cannot be made again: {error}"
                )));
            }
        }
        // After the mends, which add nothing to a history and so may go first.
        batch.resume_jobs()?;
        batch.spawn("upkeep", upkeep::run)?;
        // Datasets are only marked before the speed layer starts.
        if !batch.outdated().is_empty() {
            batch.spawn("checker", checker::run)?;
        }
        Ok(batch)
    }

    /// With no threads.
    pub(crate) fn new(
        deep: Arc<DeepStore>,
        ingest: impl Ingest + 'static,
        members: Option<Box<dyn Members>>,
        options: Options,
    ) -> Result<BatchLayer> {
        let queue = Queue::new(&deep);
        options.empty_scratch()?;
        Ok(BatchLayer {
            deep,
            ingest: Box::new(ingest),
            members: members.map(|members| Box::new(Followers::new(members))),
            options,
            stop: Stop::default(),
            queue,
            locks: DatasetLocks::default(),
            erasures: Erasures::default(),
            compacting: Mutex::default(),
            status: Mutex::default(),
            threads: Mutex::default(),
        })
    }

    fn spawn(self: &Arc<Self>, name: &str, work: fn(&BatchLayer)) -> Result<()> {
        let batch = self.clone();
        let builder = std::thread::Builder::new().name(name.to_owned());
        let thread = builder.spawn(move || work(&batch))?;
        self.threads.lock().push(thread);
        Ok(())
    }

    fn submit_and_wait(&self, request: Request, timeout: Duration) -> Result<Job> {
        let job = self.submit_own(request)?;
        self.job_as_committed(job.id, timeout)
    }

    /// Imports a file that a source has found, and waits for its commit, which may not be synced.
    ///
    /// Gives the time of each field's newest reading.
    pub fn import_for(
        &self,
        source: &str,
        name: &str,
        content: &mut dyn Read,
    ) -> Result<BTreeMap<String, Nanos>, SourceImportError> {
        let not_copied = |cause: io::Error| SourceImportError::NotCopied {
            name: name.to_owned(),
            kind: cause.kind(),
        };
        let limit = self.options.import_bytes;
        let mut file = tempfile::tempfile_in(&self.options.scratch).map_err(not_copied)?;
        let copied = io::copy(
            &mut content.take(limit + 1),
            &mut self.options.disk.bulk_writer(&file),
        )
        .map_err(not_copied)?;
        if copied > limit {
            return Err(SourceImportError::TooLarge);
        }
        file.rewind().map_err(not_copied)?;
        let upload = Upload::new(name.to_owned(), file);
        let report = self.run_import(Request::Import(upload, Box::new(fetched_by(source))))?;
        Ok(newest_by_field(&report))
    }

    /// The same for the result of a source's statement. Says whether anything was stored.
    pub fn import_result_for(
        &self,
        source: &str,
        file: ResultFile,
        result: SqlResult,
    ) -> Result<bool, SourceImportError> {
        let request = file.into_request(result, fetched_by(source));
        let report = self.run_import(request.map_err(Error::from)?)?;
        Ok(report["unchanged"] != true)
    }

    /// Gives the job's report.
    fn run_import(&self, request: Request) -> Result<serde_json::Value, SourceImportError> {
        let job = self.submit_and_wait(request, NO_TIMEOUT)?;
        if !job.is_finished() || self.stop.is_requested() {
            return Err(SourceImportError::Stopping);
        }
        match job.error {
            None => Ok(job.report.unwrap_or_default()),
            Some(reason) if job.may_pass => Err(SourceImportError::StoreFailed { reason }),
            Some(reason) => Err(SourceImportError::Refused { reason }),
        }
    }

    /// Applies retention, merges all that can be merged, and deletes what that leaves behind.
    pub fn compact(&self) -> Result<Compacted> {
        // Once for all the jobs, so that their floors also cover what is hot.
        if !self.overdue(Effort::Full).is_empty() {
            self.ingest.seal()?;
        }
        for dataset in self.overdue(Effort::Full) {
            let request = Request::Retention {
                dataset,
                exact: true,
            };
            let job = self.submit_and_wait(request, RETENTION_TIMEOUT)?;
            if let Some(error) = job.error {
                return Err(Error::Refused(error));
            }
        }
        Ok(self.compact_with(Effort::Full)?)
    }

    /// The datasets that hold readings past their retention.
    pub(crate) fn overdue(&self, effort: Effort) -> Vec<String> {
        let catalog = self.ingest.catalog();
        let version = self.deep.version();
        retention::overdue(&catalog, &version, effort, self.deep.clock().now())
    }

    pub(crate) fn compact_with(&self, effort: Effort) -> weir_store::Result<Compacted> {
        let _compacting = self.compacting.lock();
        let mut compaction = Compaction {
            deep: &self.deep,
            catalog: self.ingest.catalog(),
            effort,
            stop: &self.stop,
            locks: &self.locks,
            commits: MergeCommits::new(&self.deep, &self.locks),
            failure: None,
        };
        let outcome = compaction.run();
        let done = compaction.commits.done;
        self.status.lock().compacted.add(done);
        outcome.and(self.collect()).map(|()| done)
    }

    pub(crate) fn collect(&self) -> weir_store::Result<()> {
        // First, since it makes garbage. Its failure must not keep room from being freed.
        let finished = erase::finish(self);
        let collected = self.deep.collect_garbage()?;
        self.status.lock().collected_objects += collected as u64;
        finished.map(|_| ())
    }

    /// Those of a dataset that have readings.
    pub(crate) fn fields(&self, dataset: &str) -> BTreeSet<String> {
        // Hot first, or a seal in between could hide some.
        let mut fields = self.ingest.hot_fields(dataset);
        if let Some(stored) = self.deep.version().dataset(dataset) {
            fields.extend(stored.fields().map(str::to_owned));
        }
        fields
    }

    pub fn status(&self) -> BatchStatus {
        self.status.lock().clone()
    }

    /// False if one of its threads has died.
    pub fn is_alive(&self) -> bool {
        self.threads
            .lock()
            .iter()
            .all(|thread| !thread.is_finished())
    }

    /// Abandons work that is under way. Its uploads become garbage, and the next start runs the stored jobs again.
    pub fn request_stop(&self) {
        self.stop.request();
        self.wake_waiters();
    }

    pub fn join(&self) {
        let threads = std::mem::take(&mut *self.threads.lock());
        for thread in threads {
            thread.join().ok();
        }
    }
}

fn fetched_by(source: &str) -> Choices {
    Choices {
        source: Some(source.to_owned()),
        overwrite: true,
        fetched: true,
        ..Choices::default()
    }
}

/// From an import's report.
fn newest_by_field(report: &serde_json::Value) -> BTreeMap<String, Nanos> {
    let mut newest = BTreeMap::new();
    for (name, field) in report["fields"].as_object().into_iter().flatten() {
        if let Some(last) = field["last"].as_str()
            && let Ok(time) = parse_instant(last, Zone::UTC, 0)
        {
            newest.insert(name.clone(), time);
        }
    }
    newest
}
