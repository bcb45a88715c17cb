//! Keeps compaction and a job off the same dataset. The job goes first, and neither waits for the
//! other's work on any other dataset.

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub(crate) struct DatasetLocks {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    of_job: Option<String>,
    of_compaction: Option<String>,
}

impl State {
    fn is_contended(&self) -> bool {
        self.of_job.is_some() && self.of_job == self.of_compaction
    }
}

impl DatasetLocks {
    /// Claims a dataset for a job, once its compaction has noticed and given up.
    pub fn set_job(&self, dataset: Option<&str>) {
        let mut state = self.state.lock();
        state.of_job = dataset.map(str::to_owned);
        self.changed
            .wait_while(&mut state, |state| state.is_contended());
    }

    /// Says which dataset compaction is on. It must not commit there while [`DatasetLocks::must_yield`].
    pub fn set_compaction(&self, dataset: Option<&str>) {
        self.state.lock().of_compaction = dataset.map(str::to_owned);
        self.changed.notify_all();
    }

    pub fn must_yield(&self) -> bool {
        self.state.lock().is_contended()
    }
}
