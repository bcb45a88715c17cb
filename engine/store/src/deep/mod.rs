//! The deep store as the layers use it: commits, pinned versions, and collecting garbage.
//!
//! An object is deleted only when no commit can name it and no live pin can read it.

mod garbage;
mod journal;
mod lost;
mod pin;
mod purge;
mod settle;

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use weir_format::Magic;
use weir_format::segment::Outline;
use weir_model::time::HOUR;

use crate::cache::BlockCache;
use crate::chain::{self, Chain};
use crate::history::JobId;
use crate::manifest::{Change, Object, ObjectId, SegmentRun};
use crate::mark::Marker;
use crate::migrate::Migration;
use crate::store::{Replication, Store};
use crate::upload::Upload;
use crate::{
    Clock, Error, Lease, Result, Segment, Staged, Stop, StoreVersion, lease, links, segment,
};

use garbage::Garbage;
pub use journal::{Gap, JournalKind, OtherJournal};
pub use pin::Pin;
use pin::PinRecord;
pub use purge::Lingering;
use settle::Unsettled;

/// The version that a writer begins with. Each of its commits adds one.
const FIRST_VERSION: u64 = 1;

pub struct DeepStoreOptions {
    pub store: Arc<dyn Store>,
    pub clock: Arc<dyn Clock>,
    /// For commit ids. It must differ between processes.
    pub seed: u64,
    pub cache_bytes: u64,
    /// Ends the retries of a commit.
    pub stop: Stop,
}

pub struct DeepStore {
    pub(crate) store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    pub(crate) cache: Arc<BlockCache>,
    writer: u64,
    numbers: AtomicU64,
    lineage: u64,
    chain: Option<Arc<Mutex<Chain>>>,
    leased_until: Arc<Mutex<Option<Instant>>>,
    marker: Arc<Marker>,
    /// The file outside the store that says how far the store has got.
    reached_file: OnceLock<PathBuf>,
    went_back: AtomicBool,
    /// Held through a commit. The chain is not, so that a slow one lets the lease be renewed.
    committing: Mutex<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    current: Arc<StoreVersion>,
    pins: HashMap<u64, PinRecord>,
    next_pin: u64,
    /// Uploads that no commit has named.
    staged: HashSet<ObjectId>,
    garbage: Vec<Garbage>,
    /// What earlier writers left that is live. `None` once the rest has been listed as garbage.
    inherited: Option<HashSet<ObjectId>>,
    /// The store cannot go back to before this version.
    settled: u64,
    /// A power cut cannot take the store back to before this version. It is never behind `settled`.
    synced: u64,
    /// The versions after `settled`, oldest first.
    unsettled: VecDeque<Unsettled>,
    /// `None` until this writer has a journal.
    journal: Option<JournalKind>,
    /// The jobs whose work the store had lost for good when this writer began.
    lost_jobs: BTreeSet<JobId>,
    /// Set while the store has format 1.
    migration: Option<Migration>,
}

impl DeepStore {
    /// Becomes the store's one writer. A store of format 1 takes no commit before [`DeepStore::migrate`].
    pub fn open(options: DeepStoreOptions) -> Result<Arc<DeepStore>> {
        DeepStore::claim(options, None)
    }

    /// The same, with a lease that a [`LeaseWatcher`](crate::LeaseWatcher) has found free at a version of the head.
    pub fn claim(options: DeepStoreOptions, lease: Option<(Lease, u64)>) -> Result<Arc<DeepStore>> {
        let term = lease.as_ref().map(|(lease, _)| lease.term);
        let stop = options.stop.clone();
        let chain = Chain::claim(
            options.store.clone(),
            options.clock.clone(),
            options.seed,
            stop.clone(),
            lease,
        )?;
        let head = chain.head().clone();
        let mut deep = DeepStore::new(options, head.writer, 0);
        deep.lineage = head.lineage;
        deep.leased_until = chain.leased_until.clone();
        deep.marker = chain.marker.clone();
        let chain = Arc::downgrade(deep.chain.insert(Arc::new(Mutex::new(chain))));
        // Before anything is read, which may take longer than a term.
        if let Some(term) = term {
            let marker = deep.marker.clone();
            std::thread::spawn(move || lease::keep(&chain, &marker, term, &stop));
        }
        let (mut loaded, recent) =
            links::load_newest_whole(&*deep.store, head.root, &head.earlier)?;
        let migration = Migration::begin(&deep, &mut loaded)?;
        deep.chain().begin_at(&loaded);
        let inherited = loaded.ids();
        let first =
            StoreVersion::default().followed_by(FIRST_VERSION, loaded.manifest, &deep.cache)?;
        let mut state = State {
            inherited: Some(inherited),
            migration,
            ..State::default()
        };
        deep.make_current(&mut state, first, loaded.root, recent);
        deep.state = Mutex::new(state);
        Ok(Arc::new(deep))
    }

    /// Gives a store of format 1 format 2. That locks an older Weir out, so a start makes its checks first.
    pub fn migrate(self: &Arc<Self>) -> Result<()> {
        let migration = self.state.lock().migration.take();
        migration.map_or(Ok(()), |migration| migration.finish(self))
    }

    /// For another member of the writer's group. It uploads under names of its own, and cannot commit.
    pub fn helping(options: DeepStoreOptions, writer: u64, member: usize) -> Arc<DeepStore> {
        Arc::new(DeepStore::new(options, writer, (member as u64) << 40))
    }

    fn new(options: DeepStoreOptions, writer: u64, first_number: u64) -> DeepStore {
        let cache = Arc::new(BlockCache::new(options.store.clone(), options.cache_bytes));
        DeepStore {
            store: options.store,
            clock: options.clock,
            cache,
            writer,
            lineage: 0,
            numbers: AtomicU64::new(first_number),
            chain: None,
            leased_until: Arc::default(),
            marker: Arc::default(),
            reached_file: OnceLock::new(),
            went_back: AtomicBool::new(false),
            committing: Mutex::default(),
            state: Mutex::default(),
        }
    }

    /// It waits for a write of the head that is under way.
    fn chain(&self) -> MutexGuard<'_, Chain> {
        let chain = self.chain.as_ref().expect("only the writer has the head");
        chain.lock()
    }

    /// What tells this store from any other, and this writer from those before it.
    pub fn writer(&self) -> (u64, u64) {
        (self.lineage, self.writer)
    }

    /// Fails while another process could have taken over. What is served must have been asked for before this.
    pub fn check_lease(&self) -> Result<()> {
        let leased_until = self.leased_until.lock();
        if leased_until.is_some_and(|until| self.clock.instant() >= until) {
            let cause = "the lease has run out, and the store has not yet answered to renew it";
            return Err(Error::unavailable("serve", cause));
        }
        Ok(())
    }

    /// Gives up the lease, and leaves the mark as it is. No commit can follow.
    pub fn resign(&self) -> Result<()> {
        self.chain().resign()
    }

    /// `None` for a store that keeps one copy.
    pub fn replication(&self) -> Option<Replication> {
        self.store.replication()
    }

    /// What an operator should know about the store.
    pub fn warnings(&self) -> Vec<String> {
        let loss = lost::warning(&self.state.lock().lost_jobs);
        let replication = self.replication();
        let too_few = replication.and_then(|replication| replication.warning);
        loss.into_iter().chain(too_few).collect()
    }

    /// The datasets with a live segment or index that has been found damaged since the last call.
    pub fn take_damaged(&self) -> Vec<String> {
        let found = self.cache.take_damaged();
        let version = self.version();
        let mut damaged = Vec::new();
        for (name, state) in &version.manifest.datasets {
            let segments = state.segments.iter().map(|run| &run.object);
            if segments
                .chain(&state.index)
                .any(|object| found.contains(&object.id))
            {
                damaged.push(name.clone());
            }
        }
        damaged
    }

    pub fn read_object(&self, object: Object, range: Range<u64>) -> Result<Bytes> {
        self.store.read(&object.id.to_string(), range)
    }

    pub fn clock(&self) -> &dyn Clock {
        &*self.clock
    }

    /// Gives back the memory of the block cache.
    pub fn clear_cache(&self) {
        self.cache.clear();
    }

    /// The present version, unpinned: for its lists, and not for reading objects.
    pub fn version(&self) -> Arc<StoreVersion> {
        self.state.lock().current.clone()
    }

    /// Fails if another process has become the writer, or the head has gone back.
    pub fn check_writer(&self) -> Result<()> {
        let has_lease = self.leased_until.lock().is_some();
        if has_lease {
            // Each renewal finds out, and a read of the head would only contend with it.
            let outcome = self.chain().check_not_ended();
            return outcome.inspect_err(|error| self.note_failure(error));
        }
        chain::check_writer(&*self.store, self.writer)
    }

    fn put(self: &Arc<Self>, bytes: &[u8]) -> Result<Staged> {
        let mut upload = Upload::begin(self)?;
        upload.write(bytes)?;
        upload.finish()
    }

    pub fn put_document(
        self: &Arc<Self>,
        magic: Magic,
        document: &impl serde::Serialize,
    ) -> Result<Staged> {
        self.put(&magic.encode_document(document))
    }

    pub fn read_document<T: serde::de::DeserializeOwned>(
        &self,
        magic: Magic,
        object: Object,
    ) -> Result<T> {
        links::read_document(&*self.store, magic, object)
    }

    pub fn read_state<T: serde::de::DeserializeOwned>(
        self: &Arc<Self>,
        name: &str,
    ) -> Result<Option<T>> {
        let pin = self.pin(HOUR);
        pin.manifest
            .states
            .get(name)
            .map(|object| self.read_document(Magic::State, *object))
            .transpose()
    }

    /// Replaces a named state, or with `None` forgets it.
    pub fn write_state(
        self: &Arc<Self>,
        name: &str,
        state: Option<&impl serde::Serialize>,
    ) -> Result<()> {
        let staged = state
            .map(|state| self.put_document(Magic::State, state))
            .transpose()?;
        self.commit(&[Change::State {
            name: name.to_owned(),
            object: staged.as_ref().map(Staged::object),
        }])
    }

    /// Opens a segment that has been uploaded and not yet committed.
    pub fn open_segment(&self, staged: &Staged) -> Result<Arc<Segment>> {
        Segment::open(&self.cache, staged.object()).map(Arc::new)
    }

    /// Reads what the manifest must say of a segment.
    pub fn outline_of(&self, object: Object) -> Result<Arc<Outline>> {
        Ok(Arc::new(
            segment::read_footer(&*self.store, object)?.outline,
        ))
    }

    pub(crate) fn segment(&self, dataset: &str, run: &SegmentRun) -> Arc<Segment> {
        Arc::new(Segment::new(
            &self.cache,
            dataset,
            run.object,
            run.about.clone(),
        ))
    }

    /// Applies all of the changes or none, and brings the series indexes up to date. Keep their [`Staged`] objects until this returns.
    ///
    /// It waits for as long as the outcome is unknown. `Fenced` and `Stopping` leave it unknown, and
    /// after any other error nothing was committed.
    pub fn commit(self: &Arc<Self>, changes: &[Change]) -> Result<()> {
        let is_migrated = self.state.lock().migration.is_none();
        assert!(is_migrated, "a commit to a store of format 1");
        loop {
            let mut indexed = changes.to_vec();
            let _runs = self.index(&mut indexed)?;
            let _committing = self.committing.lock();
            match self.commit_in_turn(&indexed) {
                // Only the runs of an index have changed meanwhile.
                Err(Error::Stale) if self.version().manifest.after(changes).is_ok() => {}
                outcome => return outcome.inspect_err(|error| self.note_failure(error)),
            }
        }
    }

    fn commit_in_turn(self: &Arc<Self>, changes: &[Change]) -> Result<()> {
        let before = self.version();
        let manifest = before.manifest.after(changes)?;
        let link = self.chain().next_link(changes, &manifest)?;
        let link = self.put(&link)?;
        // Opening the new runs of the indexes first means that nothing can fail once the head has moved.
        let after = before.followed_by(before.version + 1, manifest, &self.cache)?;
        let live: HashSet<ObjectId> = after
            .manifest
            .objects()
            .map(|object| object.id)
            .chain([link.object().id])
            .collect();
        self.state.lock().staged.retain(|id| !live.contains(id));
        let dropped_links = self
            .chain()
            .advance(link.object(), changes, &after.manifest)?;
        self.record_reached();
        let was_live: HashSet<ObjectId> =
            before.manifest.objects().map(|object| object.id).collect();
        let added = after
            .manifest
            .objects()
            .filter(|object| !was_live.contains(&object.id))
            .chain([link.object()])
            .collect();
        let mut state = self.state.lock();
        for id in was_live.difference(&live) {
            state.garbage.push(Garbage {
                id: *id,
                since: after.version,
                needed_before: after.version,
            });
        }
        for id in dropped_links {
            state.garbage.push(Garbage::unread(id, after.version));
        }
        self.make_current(&mut state, after, Some(link.object()), added);
        Ok(())
    }
}
