//! Commits compaction's merges together, since each commit costs as much as the manifest is long.
//!
//! A merge that waits here holds up no job. If a job claims its dataset, the merge is given up.

use std::sync::Arc;

use weir_store::manifest::Change;
use weir_store::{DeepStore, Error, Result, Staged};

use crate::compact::Compacted;
use crate::locks::DatasetLocks;

/// These bound a commit, and the work that a stop or a job can waste.
const MOST_MERGES: usize = 256;
const MOST_BYTES: u64 = 64 << 20;

/// A merge that is uploaded, and not yet committed.
pub(crate) struct Merged {
    pub change: Change,
    pub staged: Vec<Staged>,
    pub counts: Compacted,
}

pub(crate) struct MergeCommits<'a> {
    deep: &'a Arc<DeepStore>,
    locks: &'a DatasetLocks,
    waiting: Vec<Merged>,
    /// Of the merges that have been committed.
    pub done: Compacted,
}

impl<'a> MergeCommits<'a> {
    pub fn new(deep: &'a Arc<DeepStore>, locks: &'a DatasetLocks) -> MergeCommits<'a> {
        MergeCommits {
            deep,
            locks,
            waiting: Vec::new(),
            done: Compacted::default(),
        }
    }

    /// No other merge of the same list may be waiting.
    pub fn add(&mut self, dataset: &str, merged: Merged) -> Result<()> {
        self.locks.note_merge(self.waiting.len(), dataset);
        self.waiting.push(merged);
        let uploads = self.waiting.iter().flat_map(|one| &one.staged);
        let bytes: u64 = uploads.map(|staged| staged.object().bytes).sum();
        if self.waiting.len() < MOST_MERGES && bytes < MOST_BYTES {
            return Ok(());
        }
        self.commit()
    }

    /// Commits all that wait, and leaves compaction on no dataset.
    pub fn commit(&mut self) -> Result<()> {
        let unclaimed = self.locks.claim_merged();
        let mut merges = Vec::new();
        for (number, merged) in self.waiting.drain(..).enumerate() {
            if unclaimed.contains(&number) {
                merges.push(merged);
            }
        }
        let outcome = self.commit_fresh(&merges);
        self.locks.set_compaction(None);
        outcome
    }

    /// A merge that a seal has made stale must not take the others with it.
    fn commit_fresh(&mut self, merges: &[Merged]) -> Result<()> {
        if merges.is_empty() {
            return Ok(());
        }
        let changes = Vec::from_iter(merges.iter().map(|one| one.change.clone()));
        match self.deep.commit(&changes) {
            Ok(()) => {
                for merged in merges {
                    self.done.add(merged.counts);
                }
            }
            Err(Error::Stale) if merges.len() == 1 => {}
            Err(Error::Stale) => {
                let (first, second) = merges.split_at(merges.len() / 2);
                self.commit_fresh(first)?;
                self.commit_fresh(second)?;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
