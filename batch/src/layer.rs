//! The batch layer from outside, and the thread that compacts and collects garbage by itself.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use weir_store::{Deep, Error, Result, Stop};

use crate::compact::{Compacted, Compaction};
use crate::tiers::Effort;

const UPKEEP_EVERY: Duration = Duration::from_millis(500);
const AFTER_FAILURE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default, Serialize, utoipa::ToSchema)]
pub struct BatchStatus {
    pub compacted: Compacted,
    pub collected_objects: u64,
    /// Why the last compaction or collection failed, until one succeeds.
    pub upkeep_error: Option<String>,
}

pub struct Batch {
    deep: Arc<Deep>,
    stop: Stop,
    /// Two compactions at once would only make each other stale.
    compacting: Mutex<()>,
    status: Mutex<BatchStatus>,
    upkeep: Mutex<Option<JoinHandle<()>>>,
}

impl Batch {
    pub fn start(deep: Arc<Deep>) -> Arc<Batch> {
        let batch = Arc::new(Batch {
            deep,
            stop: Stop::default(),
            compacting: Mutex::default(),
            status: Mutex::default(),
            upkeep: Mutex::default(),
        });
        let thread = std::thread::Builder::new().name("upkeep".to_owned()).spawn({
            let batch = batch.clone();
            move || batch.keep_up()
        });
        *batch.upkeep.lock() = Some(thread.expect("a thread can start"));
        batch
    }

    fn keep_up(&self) {
        let (mut wait, mut seen) = (UPKEEP_EVERY, 0);
        while self.stop.pause(wait) {
            let version = self.deep.view().version;
            let outcome =
                if version == seen { self.collect() } else { self.compact_with(Effort::Tiered).map(drop) };
            let error = outcome.err().filter(|error| *error != Error::Stopping);
            (wait, seen) = if error.is_some() { (AFTER_FAILURE, 0) } else { (UPKEEP_EVERY, version) };
            self.status.lock().upkeep_error = error
                .inspect(|error| tracing::warn!("upkeep failed: {error}"))
                .map(|error| error.to_string());
        }
    }

    /// Merges all that can be merged, and deletes what that leaves behind.
    pub fn compact(&self) -> Result<Compacted> {
        self.compact_with(Effort::Full)
    }

    fn compact_with(&self, effort: Effort) -> Result<Compacted> {
        let _compacting = self.compacting.lock();
        let mut compaction =
            Compaction { deep: &self.deep, effort, stop: &self.stop, done: Compacted::default() };
        let outcome = compaction.run();
        self.status.lock().compacted.add(compaction.done);
        outcome.and(self.collect()).map(|()| compaction.done)
    }

    fn collect(&self) -> Result<()> {
        let collected = self.deep.collect_garbage()?;
        self.status.lock().collected_objects += collected as u64;
        Ok(())
    }

    pub fn status(&self) -> BatchStatus {
        self.status.lock().clone()
    }

    /// False if the upkeep thread has died.
    pub fn is_alive(&self) -> bool {
        self.upkeep.lock().as_ref().is_none_or(|thread| !thread.is_finished())
    }

    /// Abandons work that is under way. Its uploads become garbage.
    pub fn request_stop(&self) {
        self.stop.request();
    }

    pub fn join(&self) {
        let thread = self.upkeep.lock().take();
        thread.map(JoinHandle::join);
    }
}
