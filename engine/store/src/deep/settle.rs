//! Waits until a commit can no longer be lost, in a store that acknowledges before it syncs.
//!
//! A commit has settled once the head was seen to stand a minute after it, and its objects were found
//! after that. Time alone would not do: a store that was down for the minute may come back without it.
//! Until then the journal keeps the commit's epochs, and the store keeps what the commit replaced.
//!
//! A job cannot be replayed, so its caller waits. It waits only until the commit is synced, which is
//! found in the same way, but without the margin.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use weir_model::Epoch;

use super::{DeepStore, JournalKind, State};
use crate::head::Root;
use crate::links::first_missing;
use crate::manifest::{Object, ObjectId};
use crate::{Error, Result, StoreVersion};

/// Six times the period at which Cassandra and ScyllaDB sync by default.
const SETTLE_AFTER: Duration = Duration::from_secs(60);
/// Cassandra holds back its answer to a write while its last sync is older than one and a half periods.
const SYNCED_AFTER: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub(super) struct Unsettled {
    version: u64,
    /// No earlier than the store acknowledged it.
    committed: Instant,
    root: Root,
    sealed: Epoch,
    added: Vec<Object>,
}

impl DeepStore {
    /// Whether a commit needs time to [settle](DeepStore::settle).
    pub fn may_go_back(&self) -> bool {
        self.store.may_go_back()
    }

    /// Whether this writer has met [`Error::WentBack`], from which a new start recovers.
    pub fn went_back(&self) -> bool {
        self.went_back.load(Ordering::SeqCst)
    }

    pub(super) fn note_failure(&self, error: &Error) {
        if matches!(error, Error::WentBack { .. }) {
            self.went_back.store(true, Ordering::SeqCst);
        }
    }

    pub(super) fn make_current(
        &self,
        state: &mut State,
        version: StoreVersion,
        root: Root,
        added: Vec<Object>,
    ) {
        if self.may_go_back() {
            state.unsettled.push_back(Unsettled {
                version: version.version,
                committed: self.clock.instant(),
                root,
                sealed: version.manifest.sealed,
                added,
            });
        } else {
            state.settled = version.version;
        }
        if !self.store.syncs_late() {
            state.synced = version.version;
        }
        state.current = Arc::new(version);
    }

    /// The last version that a power cut cannot take back.
    pub fn synced_version(&self) -> u64 {
        self.state.lock().synced
    }

    /// What the later versions have added.
    pub fn unsynced_objects(&self) -> HashSet<ObjectId> {
        let state = self.state.lock();
        let later = state
            .unsettled
            .iter()
            .filter(|one| one.version > state.synced);
        let added = later.flat_map(|one| &one.added);
        added.map(|object| object.id).collect()
    }

    /// Raises the [synced version](DeepStore::synced_version) as far as is due. Call it from the thread that settles.
    pub fn confirm_sync(&self) -> Result<()> {
        let confirmed = self.chain().confirmed;
        let state = self.state.lock();
        let later = state
            .unsettled
            .iter()
            .filter(|one| one.version > state.synced);
        let due = later.filter(|one| one.committed + SYNCED_AFTER <= confirmed);
        let due: Vec<Unsettled> = due.cloned().collect();
        drop(state);
        for commit in due {
            self.require_objects(&commit)?;
            self.chain().note_synced(commit.root);
            self.state.lock().synced = commit.version;
        }
        Ok(())
    }

    fn require_objects(&self, commit: &Unsettled) -> Result<()> {
        let Some(missing) = first_missing(&*self.store, &commit.added)? else {
            return Ok(());
        };
        let error = Error::WentBack {
            sign: format!("it has lost {missing}"),
        };
        self.note_failure(&error);
        Err(error)
    }

    /// Settles the oldest commit if it is due, and gives the last epoch that the journal may now release.
    ///
    /// Call it from one thread.
    pub fn settle(&self) -> Result<Option<Epoch>> {
        let oldest = self.state.lock().unsettled.front().cloned();
        let Some(oldest) = oldest else {
            return Ok(None);
        };
        let confirmed = self.chain().confirmed;
        if confirmed < oldest.committed + SETTLE_AFTER {
            return Ok(None);
        }
        self.require_objects(&oldest)?;
        self.chain().settle(oldest.root);
        let mut state = self.state.lock();
        state.unsettled.pop_front();
        state.settled = oldest.version;
        state.synced = state.synced.max(oldest.version);
        // A topic keeps one epoch more, which tells a process with a new `--data` how far the store got.
        let kept = Epoch::from(state.journal == Some(JournalKind::Topic));
        Ok(Some(oldest.sealed.saturating_sub(kept)))
    }
}
