//! Keeps compaction and a job off the same dataset. The job goes first, and neither waits for the
//! other's work on any other dataset.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::{Condvar, Mutex};
use weir_store::history::JobId;

#[derive(Default)]
pub(crate) struct DatasetLocks {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The schedule gives a dataset to one job at a time.
    of_jobs: BTreeMap<String, JobId>,
    /// The dataset that it is merging, or those that it is committing to.
    of_compaction: BTreeSet<String>,
    /// By number, the dataset of each merge that waits for its commit. A job's claim takes a merge off.
    uncommitted: BTreeMap<usize, String>,
}

impl DatasetLocks {
    /// Claims one more dataset for a job, once its compaction has noticed and given up.
    pub fn claim_for_job(&self, job: JobId, dataset: &str) {
        let mut state = self.state.lock();
        state.of_jobs.insert(dataset.to_owned(), job);
        state.uncommitted.retain(|_, merged| merged != dataset);
        self.changed
            .wait_while(&mut state, |state| state.of_compaction.contains(dataset));
    }

    pub fn end_job(&self, job: JobId) {
        self.state.lock().of_jobs.retain(|_, owner| *owner != job);
    }

    /// Says which dataset compaction is on. It must give up there while [`DatasetLocks::must_yield`].
    pub fn set_compaction(&self, dataset: Option<&str>) {
        self.state.lock().of_compaction = dataset.map(str::to_owned).into_iter().collect();
        self.changed.notify_all();
    }

    pub fn must_yield(&self) -> bool {
        let state = self.state.lock();
        let mut compacted = state.of_compaction.iter();
        compacted.any(|dataset| state.of_jobs.contains_key(dataset))
    }

    /// Notes a finished merge, so that compaction can let go of its dataset until the commit.
    pub fn note_merge(&self, number: usize, dataset: &str) {
        let mut state = self.state.lock();
        if !state.of_jobs.contains_key(dataset) {
            state.uncommitted.insert(number, dataset.to_owned());
        }
    }

    /// Gives the noted merges whose datasets no job has claimed since, and puts compaction on those.
    pub fn claim_merged(&self) -> BTreeSet<usize> {
        let mut state = self.state.lock();
        let merges = std::mem::take(&mut state.uncommitted);
        state.of_compaction = merges.values().cloned().collect();
        self.changed.notify_all();
        merges.into_keys().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_does_not_wait_for_an_uncommitted_merge_and_takes_only_that_one_off() {
        let locks = DatasetLocks::default();
        locks.note_merge(0, "a");
        locks.note_merge(1, "b");
        locks.claim_for_job(1, "a");
        locks.note_merge(2, "a");
        locks.end_job(1);
        locks.note_merge(3, "a");
        assert_eq!(locks.claim_merged(), BTreeSet::from([1, 3]));
    }
}
