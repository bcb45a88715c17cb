//! The batch layer from outside, and the thread that compacts, expires and collects by itself.

use std::collections::BTreeMap;
use std::io::{Read, Seek};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use weir_store::{Deep, Stop};

use crate::compact::{Compacted, Compaction};
use crate::queue::Queue;
use crate::tiers::Effort;
use crate::turns::Turns;
use crate::{Choices, Error, Live, Options, Request, Result, Upload, delete};

const UPKEEP_EVERY: Duration = Duration::from_millis(500);
const AFTER_FAILURE: Duration = Duration::from_secs(30);
/// With no seal for this long, there is time to pack tightly.
const QUIET: Duration = Duration::from_secs(30);
/// How often retention is looked at when nothing has been sealed.
const RETENTION_EVERY: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, Serialize, utoipa::ToSchema)]
pub struct BatchStatus {
    pub compacted: Compacted,
    pub collected_objects: u64,
    /// Why the last compaction or collection failed, until one succeeds.
    pub upkeep_error: Option<String>,
}

pub struct Batch {
    pub(crate) deep: Arc<Deep>,
    pub(crate) live: Box<dyn Live>,
    pub options: Options,
    pub(crate) stop: Stop,
    pub(crate) queue: Queue,
    pub(crate) turns: Turns,
    /// Two compactions at once would only make each other stale.
    compacting: Mutex<()>,
    status: Mutex<BatchStatus>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Batch {
    /// Returns once every dataset that could not be opened has been made again.
    pub fn start(deep: Arc<Deep>, live: impl Live + 'static, options: Options) -> Result<Arc<Batch>> {
        let (view, batch) = (deep.view(), Batch::new(deep, live, options)?);
        let spawn = |name: &str, work: fn(&Batch)| {
            let own = batch.clone();
            let thread = std::thread::Builder::new().name(name.to_owned()).spawn(move || work(&own));
            thread.map(|thread| batch.threads.lock().push(thread))
        };
        spawn("jobs", Batch::run_jobs)?;
        for (dataset, damage) in
            view.manifest.datasets.keys().filter_map(|it| Some((it, view.dataset(it)?.damage.as_ref()?)))
        {
            tracing::warn!(
                "making {dataset:?} again from the raw archive, since a segment is damaged: {damage}"
            );
            let job = batch.job(
                batch.submit(Request::Mend { dataset: dataset.clone() })?.id,
                Duration::from_secs(u32::MAX.into()),
            )?;
            job.error.map_or(Ok(()), |error| {
                Err(Error::Refused(format!("{dataset:?} is damaged, and cannot be made again: {error}")))
            })?;
        }
        spawn("upkeep", Batch::keep_up)?;
        Ok(batch)
    }

    pub(crate) fn new(deep: Arc<Deep>, live: impl Live + 'static, options: Options) -> Result<Arc<Batch>> {
        if options.scratch.exists() {
            std::fs::remove_dir_all(&options.scratch)?;
        }
        std::fs::create_dir_all(&options.scratch)?;
        let (stop, queue, turns, compacting, status, threads) = Default::default();
        Ok(Arc::new(Batch {
            deep,
            live: Box::new(live),
            options,
            stop,
            queue,
            turns,
            compacting,
            status,
            threads,
        }))
    }

    /// Has each dataset with a segment that was found damaged made again. `tried` is when that last was.
    fn mend(&self, tried: &mut BTreeMap<String, Instant>) {
        tried.retain(|_, when| when.elapsed() < AFTER_FAILURE);
        // While a job runs, that may be the one that mends it.
        for dataset in if self.is_idle() { self.deep.take_damaged() } else { Vec::new() } {
            let revision = self.deep.view().manifest.datasets[&dataset].revision;
            tried.entry(format!("{revision} {dataset}")).or_insert_with(|| {
                self.submit(Request::Mend { dataset }).ok();
                Instant::now()
            });
        }
    }

    fn keep_up(&self) {
        let (mut failed, mut seen, mut expired) = (None, None, (0, Instant::now()));
        let (mut sealed, mut mended) = ((0, Instant::now()), BTreeMap::new());
        weir_store::give_way(10);
        while self.stop.pause(UPKEEP_EVERY) {
            self.mend(&mut mended);
            if failed.is_some_and(|when: Instant| when.elapsed() < AFTER_FAILURE) {
                continue;
            }
            let view = self.deep.view();
            if sealed.0 != view.manifest.sealed {
                sealed = (view.manifest.sealed, Instant::now());
            }
            let effort = if sealed.1.elapsed() > QUIET { Effort::Idle } else { Effort::Tiered };
            let now = Some((view.version, self.is_idle(), effort));
            if (expired.0 != view.manifest.sealed || expired.1.elapsed() > RETENTION_EVERY) && self.is_idle()
            {
                expired = (view.manifest.sealed, Instant::now());
                delete::overdue(self, Effort::Tiered)
                    .into_iter()
                    .for_each(|dataset| drop(self.submit(Request::Retention { dataset })));
            }
            let outcome = if now == seen { self.collect() } else { self.compact_with(effort).map(|_| ()) };
            let error = outcome.err().filter(|error| *error != weir_store::Error::Stopping);
            (failed, seen) = if error.is_some() { (Some(Instant::now()), None) } else { (None, now) };
            self.status.lock().upkeep_error = error
                .inspect(|error| tracing::warn!("upkeep failed: {error}"))
                .map(|error| error.to_string());
        }
    }

    /// Imports a file that a source has found, and waits. The outer error may pass, and the inner one is the file's own.
    pub fn import_for(
        &self,
        source: &str,
        name: &str,
        content: &mut dyn Read,
    ) -> Result<Result<(), String>, String> {
        let unread =
            |cause: std::io::Error| format!("cannot copy {name} to the scratch folder ({})", cause.kind());
        let mut file = tempfile::tempfile_in(&self.options.scratch).map_err(unread)?;
        if std::io::copy(&mut content.take(self.options.import_bytes + 1), &mut file).map_err(unread)?
            > self.options.import_bytes
        {
            return Ok(Err("it is too large; split it, or raise --max-import".to_owned()));
        }
        file.rewind().map_err(unread)?;
        let choices = Choices { source: Some(source.to_owned()), ..Choices::default() };
        let job = self.submit(Request::Import(Upload { name: name.to_owned(), file }, Box::new(choices)));
        let job = job
            .and_then(|job| self.job(job.id, Duration::from_secs(u32::MAX.into())))
            .map_err(|error| error.to_string())?;
        match job.error {
            _ if !job.is_finished() || self.stop.is_requested() => Err("the server is stopping".to_owned()),
            Some(error) if job.may_pass => Err(error),
            error => Ok(error.map_or(Ok(()), Err)),
        }
    }

    /// Applies retention, merges all that can be merged, and deletes what that leaves behind.
    pub fn compact(&self) -> Result<Compacted> {
        for dataset in delete::overdue(self, Effort::Full) {
            let job =
                self.job(self.submit(Request::Retention { dataset })?.id, Duration::from_secs(24 * 3600))?;
            job.error.map_or(Ok(()), |error| Err(Error::Refused(error)))?;
        }
        Ok(self.compact_with(Effort::Full)?)
    }

    fn compact_with(&self, effort: Effort) -> weir_store::Result<Compacted> {
        let _compacting = self.compacting.lock();
        let mut compaction = Compaction {
            deep: &self.deep,
            catalog: self.live.catalog(),
            effort,
            stop: &self.stop,
            turns: &self.turns,
            done: Compacted::default(),
        };
        let outcome = compaction.run();
        self.status.lock().compacted.add(compaction.done);
        outcome.and(self.collect()).map(|()| compaction.done)
    }

    fn collect(&self) -> weir_store::Result<()> {
        let collected = self.deep.collect_garbage()?;
        self.status.lock().collected_objects += collected as u64;
        Ok(())
    }

    pub fn status(&self) -> BatchStatus {
        self.status.lock().clone()
    }

    /// False if one of its threads has died.
    pub fn is_alive(&self) -> bool {
        self.threads.lock().iter().all(|thread| !thread.is_finished())
    }

    /// Abandons work that is under way. Its uploads become garbage.
    pub fn request_stop(&self) {
        self.stop.request();
        self.wake_waiters();
    }

    pub fn join(&self) {
        let threads = std::mem::take(&mut *self.threads.lock());
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}
