//! The deep store as the layers use it: commits, pinned views, and collecting garbage.
//!
//! An object is deleted only when no commit can name it and no live pin can read it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, RwLock};
use weir_core::format::Magic;
use weir_core::registry::Registry;
use weir_core::time::{HOUR, Nanos};

use crate::chain::{self, Chain};
use crate::manifest::{Change, Object, ObjectId};
use crate::segment::Shelf;
use crate::store::Store;
use crate::upload::Upload;
use crate::{Clock, Result, Segment, Staged, Stop, View};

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
    chain: Mutex<Chain>,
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
        let DeepOptions { store, clock, seed, cache_bytes, stop } = options;
        let (chain, manifest) = Chain::claim(store.clone(), seed, stop)?;
        let (shelf, registry) = (Arc::new(Shelf::new(store.clone(), cache_bytes)), RwLock::default());
        let inherited =
            manifest.objects().map(|object| object.id).chain(chain.links.iter().copied()).collect();
        let view = Arc::new(View::default().followed_by(chain.version(), manifest, &shelf, &registry)?);
        let state = Mutex::new(State { view, inherited: Some(inherited), ..State::default() });
        Ok(Arc::new(Deep {
            store,
            clock,
            shelf,
            registry,
            writer: chain.writer(),
            numbers: 0.into(),
            chain: Mutex::new(chain),
            state,
        }))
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
        let mut chain = self.chain.lock();
        let before = self.view();
        let mut manifest = before.manifest.clone();
        changes.iter().try_for_each(|change| manifest.apply(change))?;
        let link = self.put(&chain.next_link(changes, &manifest)?)?;
        // Reading the new segments back first means that nothing can fail once the head has moved.
        let after = before.followed_by(chain.version() + 1, manifest, &self.shelf, &self.registry)?;
        let live: HashSet<ObjectId> =
            after.manifest.objects().map(|object| object.id).chain([link.object().id]).collect();
        self.state.lock().staged.retain(|id| !live.contains(id));
        let links = chain.advance(link.object())?;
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
