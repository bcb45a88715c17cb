//! The hot index: the readings of unsealed epochs, in generations that roll.
//!
//! A generation is a run of epochs under one catalog version, with a shard for each worker. Workers
//! may be ahead of the visible epoch, so a reader pins an epoch and sees nothing after it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use weir_catalog::Catalog;
use weir_core::Epoch;
use weir_core::format::reject::Reject;
use weir_core::reading::{Reading, Readings, Types};
use weir_core::registry::{Registry, Slot};
use weir_core::rows::Rows;
use weir_core::tables::Tables;
use weir_core::time::Span;

use crate::Options;
use crate::group::{Call, Group};

/// A generation is full once this much of the journal is its own.
const JOURNAL_BYTES: u64 = 1 << 30;

type FieldTypes = BTreeMap<Arc<str>, Types>;

pub struct Generation {
    pub first: Epoch,
    /// Set when the generation freezes.
    pub(crate) last: OnceLock<Epoch>,
    pub catalog: Arc<Catalog>,
    shards: Vec<RwLock<Tables>>,
    rejects: RwLock<Vec<Reject>>,
    /// By dataset. It is brought up to date when read.
    types: Mutex<BTreeMap<Arc<str>, FieldTypes>>,
    bytes: AtomicUsize,
    pub(crate) journal_bytes: AtomicU64,
    /// In a leader, whose followers hold all but the first few shards.
    group: Option<Arc<Group>>,
    /// By follower, its bytes and readings as last reported.
    elsewhere: Mutex<BTreeMap<usize, (usize, u64)>>,
}

impl Generation {
    /// In the member that has most, since each has a budget of its own.
    pub(crate) fn bytes(&self) -> usize {
        self.elsewhere
            .lock()
            .values()
            .map(|(bytes, _)| *bytes)
            .fold(self.bytes.load(Ordering::Relaxed), usize::max)
    }

    pub(crate) fn note_usage(&self, member: usize, bytes: usize, readings: u64) {
        self.elsewhere.lock().insert(member, (bytes, readings));
    }

    /// The follower that holds a series, if one does.
    fn holder(&self, slot: Slot) -> Option<(&Group, usize)> {
        let (group, shards) = (self.group.as_deref()?, self.shards.len());
        Some((group, slot.table as usize % shards / (shards / group.members())))
            .filter(|(_, member)| *member > 0)
    }

    /// With several in the budget, ingest goes on through a slow seal, and the sealer is never out of work.
    pub(crate) fn is_full(&self, options: &Options) -> bool {
        self.bytes() >= options.hot_bytes / 4 || self.journal_bytes.load(Ordering::Relaxed) >= JOURNAL_BYTES
    }

    pub fn goes_past(&self, epoch: Epoch) -> bool {
        self.last.get().is_none_or(|last| *last > epoch)
    }

    pub(crate) fn readings(&self) -> u64 {
        self.readings_in(0) + self.elsewhere.lock().values().map(|(_, readings)| readings).sum::<u64>()
    }

    /// 0 stands for this process.
    pub(crate) fn readings_in(&self, member: usize) -> u64 {
        match member {
            0 => self.shards.iter().map(|shard| shard.read().readings()).sum(),
            _ => self.elsewhere.lock().get(&member).map_or(0, |(_, readings)| *readings),
        }
    }

    fn tick(&self, epoch: Epoch) -> u32 {
        (epoch - self.first).min(u32::MAX.into()) as u32
    }

    fn shard(&self, slot: Slot) -> &RwLock<Tables> {
        &self.shards[slot.table as usize % self.shards.len()]
    }

    pub(crate) fn append(&self, shard: usize, rows: &Rows, epoch: Epoch) {
        let mut tables = self.shards[shard].write();
        let before = tables.bytes();
        let shards = self.shards.len() as u32;
        tables.append(rows, self.tick(epoch), |table| table % shards == shard as u32);
        self.bytes.fetch_add(tables.bytes() - before, Ordering::Relaxed);
    }

    pub(crate) fn keep_rejects(&self, rejects: Vec<Reject>) {
        self.bytes.fetch_add(rejects.iter().map(Reject::heap_bytes).sum(), Ordering::Relaxed);
        self.rejects.write().extend(rejects);
    }

    pub(crate) fn slots(&self) -> Vec<Slot> {
        self.shards.iter().flat_map(|shard| shard.read().slots().collect::<Vec<_>>()).collect()
    }

    pub(crate) fn as_arrived(&self, slot: Slot, epoch: Epoch, span: Span) -> Readings {
        self.shard(slot).read().read(slot, self.tick(epoch), span)
    }

    pub(crate) fn own_latest(&self, slot: Slot, epoch: Epoch) -> Option<Reading> {
        self.shard(slot).read().latest(slot, self.tick(epoch))
    }

    pub(crate) fn take_new_types(&self) -> Vec<(Slot, Types)> {
        let changed = self.shards.iter().filter(|shard| shard.read().has_new_types());
        changed.flat_map(|shard| shard.write().take_new_types()).collect()
    }

    /// The fields of a dataset that have readings here, with their types.
    pub fn types(&self, dataset: &str, registry: &RwLock<Registry>) -> FieldTypes {
        let mut known = self.types.lock();
        let others = self
            .group
            .iter()
            .flat_map(|group| group.followers().map(|it| group.call(it, &Call::NewTypes(self.first))));
        for new in [self.take_new_types()].into_iter().chain(others) {
            for slots in new.chunks(4096) {
                let registry = registry.read();
                for (slot, types) in slots {
                    let (dataset, series) = registry.describe(*slot);
                    known
                        .entry(dataset.clone())
                        .or_default()
                        .entry(series.key.field)
                        .or_default()
                        .add(*types);
                }
            }
        }
        known.get(dataset).cloned().unwrap_or_default()
    }

    /// Shows `visit` the rejects up to `epoch`, oldest first.
    pub fn with_rejects<T>(&self, epoch: Epoch, visit: impl FnOnce(&[Reject]) -> T) -> T {
        let rejects = self.rejects.read();
        visit(&rejects[..rejects.partition_point(|reject| reject.epoch <= epoch)])
    }
}

/// The hot index as of one whole epoch.
#[derive(Clone)]
pub struct HotPin {
    pub epoch: Epoch,
    pub catalog: Arc<Catalog>,
    /// Oldest first.
    pub generations: Vec<Arc<Generation>>,
    /// The newest readings that followers have been asked for, by generation and series.
    fetched: Fetched,
}

type Fetched = Arc<Mutex<HashMap<(Epoch, Slot), Option<Reading>>>>;

impl HotPin {
    /// Asks each follower at once for the newest readings of these series, where it would be asked for each in turn.
    pub fn prefetch(&self, slots: impl Iterator<Item = Slot> + Clone) {
        for generation in &self.generations {
            for (group, member) in
                generation.group.iter().flat_map(|group| group.followers().map(move |it| (group, it)))
            {
                let theirs =
                    slots.clone().filter(|slot| generation.holder(*slot).is_some_and(|it| it.1 == member));
                let slots: Vec<Slot> = theirs
                    .filter(|slot| !self.fetched.lock().contains_key(&(generation.first, *slot)))
                    .collect();
                if !slots.is_empty() {
                    let call = Call::Latest {
                        generation: generation.first,
                        slots: slots.clone(),
                        epoch: self.epoch,
                    };
                    let found: Vec<Option<Reading>> = group.call(member, &call);
                    self.fetched
                        .lock()
                        .extend(slots.into_iter().map(|slot| (generation.first, slot)).zip(found));
                }
            }
        }
    }

    pub fn latest(&self, generation: &Generation, slot: Slot) -> Option<Reading> {
        if generation.holder(slot).is_none() {
            return generation.own_latest(slot, self.epoch);
        }
        self.prefetch(std::iter::once(slot));
        self.fetched.lock()[&(generation.first, slot)].clone()
    }

    /// A series' settled readings inside `span`.
    pub fn read(&self, generation: &Generation, slot: Slot, span: Span) -> Readings {
        match generation.holder(slot) {
            None => generation.as_arrived(slot, self.epoch, span).settle(),
            Some(_) if self.latest(generation, slot).is_none_or(|newest| newest.time < span.start) => {
                Readings::default()
            }
            Some((group, member)) => group
                .call(member, &Call::Read { generation: generation.first, slot, epoch: self.epoch, span }),
        }
    }
}

pub(crate) struct Hot(Mutex<HotPin>);

impl Hot {
    pub fn new(epoch: Epoch, catalog: Arc<Catalog>) -> Hot {
        Hot(Mutex::new(HotPin { epoch, catalog, generations: Vec::new(), fetched: Fetched::default() }))
    }

    pub fn pin(&self) -> HotPin {
        let mut pin = HotPin { fetched: Fetched::default(), ..self.0.lock().clone() };
        pin.generations.retain(|generation| generation.first <= pin.epoch);
        pin
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.0.lock().catalog.clone()
    }

    pub fn open(
        &self,
        first: Epoch,
        catalog: Arc<Catalog>,
        shards: usize,
        group: Option<Arc<Group>>,
    ) -> Arc<Generation> {
        let generation = Arc::new(Generation {
            first,
            last: OnceLock::new(),
            catalog,
            shards: (0..shards).map(|_| RwLock::default()).collect(),
            rejects: RwLock::default(),
            types: Mutex::default(),
            bytes: 0.into(),
            journal_bytes: 0.into(),
            group,
            elsewhere: Mutex::default(),
        });
        self.0.lock().generations.push(generation.clone());
        generation
    }

    /// The generation of an epoch that is on its way through the dataflow.
    pub fn generation_of(&self, epoch: Epoch) -> Arc<Generation> {
        let hot = self.0.lock();
        hot.generations
            .iter()
            .rfind(|generation| generation.first <= epoch)
            .expect("an unsealed epoch")
            .clone()
    }

    /// The catalog that an epoch is decoded under. One that the journal refused may have no generation left.
    pub fn catalog_of(&self, epoch: Epoch) -> Arc<Catalog> {
        let hot = self.0.lock();
        hot.generations.iter().rfind(|it| it.first <= epoch).map_or(&hot.catalog, |it| &it.catalog).clone()
    }

    pub fn publish(&self, epoch: Epoch, catalog: Option<Arc<Catalog>>) {
        let mut hot = self.0.lock();
        hot.epoch = epoch;
        if let Some(catalog) = catalog {
            hot.catalog = catalog;
        }
    }

    /// Lets go of the oldest generation, once the deep store's view has it.
    pub fn retire_oldest(&self) {
        self.0.lock().generations.remove(0);
    }

    /// In a follower: lets go of the generations before this epoch, and gives the bytes and readings of the rest.
    pub fn keep_from(&self, first: Epoch) -> Vec<(Epoch, usize, u64)> {
        let dropped: Vec<_> = self.0.lock().generations.extract_if(.., |it| it.first < first).collect();
        drop(dropped);
        let kept = self.0.lock().generations.clone();
        kept.iter().map(|it| (it.first, it.bytes(), it.readings())).collect()
    }

    /// The bytes of unsealed epochs, in memory and in the journal.
    pub fn usage(&self) -> (usize, u64) {
        self.0.lock().generations.iter().fold((0, 0), |(memory, journal), generation| {
            (memory + generation.bytes(), journal + generation.journal_bytes.load(Ordering::Relaxed))
        })
    }
}
