//! The deep store as the layers use it: commits, pinned views, and collecting garbage.
//!
//! An object is deleted only when no commit can name it and no live pin can read it.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use bytes::Bytes;
use parking_lot::{Mutex, RwLock};
use weir_core::format::Magic;
use weir_core::registry::Registry;
use weir_core::time::{HOUR, Nanos};

use crate::chain::{self, Chain};
use crate::manifest::{Change, DatasetState, Manifest, Object, ObjectId};
use crate::segment::Shelf;
use crate::store::Store;
use crate::upload::Upload;
use crate::{Clock, Error, Lease, Result, Segment, Staged, Stop, View, lease};

pub struct DeepOptions {
    pub store: Arc<dyn Store>,
    pub clock: Arc<dyn Clock>,
    /// For commit ids. It must differ between processes.
    pub seed: u64,
    pub cache_bytes: u64,
    /// Ends the retries of a commit.
    pub stop: Stop,
}

pub struct Deep {
    pub(crate) store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    shelf: Arc<Shelf>,
    registry: RwLock<Registry>,
    writer: u64,
    numbers: AtomicU64,
    lineage: u64,
    chain: Option<Arc<Mutex<Chain>>>,
    leased_until: Arc<Mutex<Option<Instant>>>,
    /// Held through a commit. The chain is not, so that a slow one lets the lease be renewed.
    committing: Mutex<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    view: Arc<View>,
    /// The version and deadline of each pin.
    pins: HashMap<u64, (u64, Nanos)>,
    next_pin: u64,
    /// Uploads that no commit has named.
    staged: HashSet<ObjectId>,
    /// Objects, each with the first version that does without it.
    garbage: Vec<(ObjectId, u64)>,
    /// What earlier writers left that is live. `None` once the rest has been listed as garbage.
    inherited: Option<HashSet<ObjectId>>,
}

/// A view whose objects stay until the pin is dropped or its time is up.
pub struct Pin {
    deep: Arc<Deep>,
    id: u64,
    view: Arc<View>,
}

impl std::ops::Deref for Pin {
    type Target = View;

    fn deref(&self) -> &View {
        &self.view
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.deep.state.lock().pins.remove(&self.id);
    }
}

impl Deep {
    /// Becomes the store's one writer.
    pub fn open(options: DeepOptions) -> Result<Arc<Deep>> {
        Deep::claim(options, None)
    }

    /// The same, with a lease that a [`Vigil`](crate::Vigil) has found free at a version of the head.
    pub fn claim(options: DeepOptions, lease: Option<(Lease, u64)>) -> Result<Arc<Deep>> {
        let (term, stop) = (lease.as_ref().map(|(lease, _)| lease.term), options.stop.clone());
        let (chain, manifest) = Chain::claim(options.store.clone(), options.seed, stop.clone(), lease)?;
        let inherited =
            manifest.objects().map(|object| object.id).chain(chain.links.iter().copied()).collect();
        let mut deep = Deep::new(options, chain.writer(), 0);
        (deep.lineage, deep.leased_until) = (chain.lineage(), chain.leased_until.clone());
        let chain = Arc::downgrade(deep.chain.insert(Arc::new(Mutex::new(chain))));
        // Before the segments are opened, which may take longer than a term.
        term.map(|term| std::thread::spawn(move || lease::keep(&chain, term, &stop)));
        let view = Arc::new(View::default().followed_by(1, manifest, &deep.shelf, &deep.registry)?);
        deep.state = Mutex::new(State { view, inherited: Some(inherited), ..State::default() });
        Ok(Arc::new(deep))
    }

    /// For another member of the writer's group. It uploads under names of its own, and cannot commit.
    pub fn helping(options: DeepOptions, writer: u64, member: usize) -> Arc<Deep> {
        Arc::new(Deep::new(options, writer, (member as u64) << 40))
    }

    fn new(
        DeepOptions { store, clock, cache_bytes, .. }: DeepOptions,
        writer: u64,
        first_number: u64,
    ) -> Deep {
        let (shelf, numbers) = (Arc::new(Shelf::new(store.clone(), cache_bytes)), first_number.into());
        let (registry, lineage, leased_until, committing, state) = Default::default();
        Deep {
            store,
            clock,
            shelf,
            registry,
            writer,
            lineage,
            numbers,
            chain: None,
            leased_until,
            committing,
            state,
        }
    }

    /// What tells this store from any other, and this writer from those before it.
    pub fn writer(&self) -> (u64, u64) {
        (self.lineage, self.writer)
    }

    /// Fails while another process could have taken over. What is served must have been asked for before this.
    pub fn check_lease(&self) -> Result<()> {
        if self.leased_until.lock().is_some_and(|until| Instant::now() >= until) {
            let cause = "the lease has run out, and the store has not yet answered to renew it";
            return Err(Error::unavailable("serve", cause));
        }
        Ok(())
    }

    /// Gives up the lease, if there is one.
    pub fn resign(&self) -> Result<()> {
        self.chain.iter().try_for_each(|chain| chain.lock().resign())
    }

    /// The datasets with a live segment that has been found damaged since the last call.
    pub fn take_damaged(&self) -> Vec<String> {
        let (found, view) = (self.shelf.take_damaged(), self.view());
        let damaged = |state: &DatasetState| state.segments.iter().any(|run| found.contains(&run.object.id));
        view.manifest
            .datasets
            .iter()
            .filter(|(_, state)| damaged(state))
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub fn read_object(&self, object: Object, range: Range<u64>) -> Result<Bytes> {
        self.store.read(&object.id.to_string(), range)
    }

    /// Takes charge of an upload that another member has [handed over](Staged::hand_over).
    pub fn adopt(self: &Arc<Self>, object: Object) -> Staged {
        self.state.lock().staged.insert(object.id);
        Staged { deep: self.clone(), object }
    }

    /// The lists of a version that the writer has pinned for this member.
    pub fn pin_of_writer(self: &Arc<Self>, manifest: Manifest) -> Pin {
        Pin { deep: self.clone(), id: 0, view: Arc::new(View::of_lists(manifest)) }
    }

    pub(crate) fn forget(&self, id: ObjectId) {
        self.state.lock().staged.remove(&id);
    }

    pub fn clock(&self) -> &dyn Clock {
        &*self.clock
    }

    /// Every series, hot or deep.
    pub fn registry(&self) -> &RwLock<Registry> {
        &self.registry
    }

    /// The present view, unpinned: for its lists, and not for reading objects.
    pub fn view(&self) -> Arc<View> {
        self.state.lock().view.clone()
    }

    pub fn pin(self: &Arc<Self>, lifetime: Nanos) -> Pin {
        let deadline = self.clock.now().saturating_add(lifetime);
        let state = &mut *self.state.lock();
        state.next_pin += 1;
        state.pins.insert(state.next_pin, (state.view.version, deadline));
        Pin { deep: self.clone(), id: state.next_pin, view: state.view.clone() }
    }

    /// Fails with [`Error::Fenced`](crate::Error::Fenced) if another process has become the writer.
    pub fn check_writer(&self) -> Result<()> {
        chain::check_writer(&*self.store, self.writer)
    }

    pub(crate) fn stage(&self) -> ObjectId {
        let id = ObjectId { writer: self.writer, number: self.numbers.fetch_add(1, Ordering::Relaxed) };
        self.state.lock().staged.insert(id);
        id
    }

    /// Makes garbage of an upload, unless a commit has named it.
    pub(crate) fn unstage(&self, id: ObjectId) {
        let mut state = self.state.lock();
        if state.staged.remove(&id) {
            state.garbage.push((id, 0));
        }
    }

    fn put(self: &Arc<Self>, bytes: &[u8]) -> Result<Staged> {
        let mut upload = Upload::begin(self)?;
        upload.write(bytes)?;
        upload.finish()
    }

    pub fn put_document(self: &Arc<Self>, magic: Magic, document: &impl serde::Serialize) -> Result<Staged> {
        self.put(&magic.encode_document(document))
    }

    pub fn read_document<T: serde::de::DeserializeOwned>(&self, magic: Magic, object: Object) -> Result<T> {
        chain::read_document(&*self.store, magic, object)
    }

    pub fn read_state<T: serde::de::DeserializeOwned>(self: &Arc<Self>, name: &str) -> Result<Option<T>> {
        let pin = self.pin(HOUR);
        pin.manifest.states.get(name).map(|object| self.read_document(Magic::State, *object)).transpose()
    }

    /// Replaces a named state, or with `None` forgets it.
    pub fn write_state(self: &Arc<Self>, name: &str, state: Option<&impl serde::Serialize>) -> Result<()> {
        let staged = state.map(|state| self.put_document(Magic::State, state)).transpose()?;
        self.commit(&[Change::State { name: name.to_owned(), object: staged.as_ref().map(Staged::object) }])
    }

    /// Opens a segment that has been uploaded and not yet committed.
    pub fn open_segment(&self, staged: &Staged) -> Result<Arc<Segment>> {
        Segment::open(&self.shelf, staged.object()).map(Arc::new)
    }

    /// Applies all of the changes or none. Keep their [`Staged`] objects until this returns.
    ///
    /// It waits for as long as the outcome is unknown. `Fenced` and `Stopping` leave it unknown, and
    /// after any other error nothing was committed.
    pub fn commit(self: &Arc<Self>, changes: &[Change]) -> Result<()> {
        let (chain, _committing) =
            (self.chain.as_ref().expect("only the writer commits"), self.committing.lock());
        let before = self.view();
        let mut manifest = before.manifest.clone();
        changes.iter().try_for_each(|change| manifest.apply(change))?;
        let link = chain.lock().next_link(changes, &manifest)?;
        let link = self.put(&link)?;
        // Reading the new segments back first means that nothing can fail once the head has moved.
        let after = before.followed_by(before.version + 1, manifest, &self.shelf, &self.registry)?;
        let live: HashSet<ObjectId> =
            after.manifest.objects().map(|object| object.id).chain([link.object().id]).collect();
        self.state.lock().staged.retain(|id| !live.contains(id));
        let links = chain.lock().advance(link.object())?;
        let dropped = before.manifest.objects().map(|object| object.id).filter(|id| !live.contains(id));
        let mut state = self.state.lock();
        state
            .garbage
            .extend(dropped.map(|id| (id, after.version)).chain(links.into_iter().map(|id| (id, 0))));
        state.view = Arc::new(after);
        Ok(())
    }

    /// Deletes what nothing can reach, and says how many objects that was.
    pub fn collect_garbage(&self) -> Result<usize> {
        if self.state.lock().inherited.is_some() {
            let names = self.store.list()?;
            let state = &mut *self.state.lock();
            if let Some(inherited) = state.inherited.take() {
                // An earlier writer is fenced, so what it had not committed it never will.
                let earlier = names
                    .iter()
                    .filter_map(|name| ObjectId::parse(name))
                    .filter(|id| id.writer < self.writer);
                state.garbage.extend(earlier.filter(|id| !inherited.contains(id)).map(|id| (id, 0)));
            }
        }
        let now = self.clock.now();
        let mut due: Vec<(ObjectId, u64)> = {
            let state = &mut *self.state.lock();
            let oldest = state
                .pins
                .values()
                .filter(|(_, deadline)| now < *deadline)
                .map(|(version, _)| *version)
                .min();
            state.garbage.extract_if(.., |(_, since)| oldest.is_none_or(|oldest| *since <= oldest)).collect()
        };
        let count = due.len();
        while let Some((id, _)) = due.last() {
            self.store.delete(&id.to_string()).inspect_err(|_| self.state.lock().garbage.extend(&due))?;
            due.pop();
        }
        Ok(count)
    }
}
