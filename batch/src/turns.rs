//! Keeps compaction and a job off the same dataset. The job goes first, and neither waits for the
//! other's work on any other dataset.

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub(crate) struct Turns {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    spared: Option<String>,
    merging: Option<String>,
}

impl Turns {
    /// Claims a dataset for a job, once its compaction has noticed and given up.
    pub fn spare(&self, dataset: Option<&str>) {
        let mut state = self.state.lock();
        state.spared = dataset.map(str::to_owned);
        self.changed.wait_while(&mut state, |state| state.spared.is_some() && state.spared == state.merging);
    }

    /// Says which dataset compaction is on. It must not commit there while [`Turns::must_yield`].
    pub fn merge(&self, dataset: Option<&str>) {
        self.state.lock().merging = dataset.map(str::to_owned);
        self.changed.notify_all();
    }

    pub fn must_yield(&self) -> bool {
        let state = self.state.lock();
        state.spared.is_some() && state.spared == state.merging
    }
}
