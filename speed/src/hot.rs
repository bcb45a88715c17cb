//! The hot index: the readings of unsealed epochs, in generations that roll.
//!
//! A generation is a run of epochs under one catalog version, with a shard for each worker. Workers
//! may be ahead of the visible epoch, so a reader pins an epoch and sees nothing after it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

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
}

impl Generation {
    pub(crate) fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    /// With several in the budget, ingest goes on through a slow seal, and the sealer is never out of work.
    pub(crate) fn is_full(&self, options: &Options) -> bool {
        self.bytes() >= options.hot_bytes / 4 || self.journal_bytes.load(Ordering::Relaxed) >= JOURNAL_BYTES
    }

    pub fn goes_past(&self, epoch: Epoch) -> bool {
        self.last.get().is_none_or(|last| *last > epoch)
    }

    pub(crate) fn readings(&self) -> u64 {
        self.shards.iter().map(|shard| shard.read().readings()).sum()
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

    /// A series' settled readings inside `span`, as of `epoch`.
    pub fn read(&self, slot: Slot, epoch: Epoch, span: Span) -> Readings {
        self.as_arrived(slot, epoch, span).settle()
    }

    pub(crate) fn as_arrived(&self, slot: Slot, epoch: Epoch, span: Span) -> Readings {
        self.shard(slot).read().read(slot, self.tick(epoch), span)
    }

    pub fn latest(&self, slot: Slot, epoch: Epoch) -> Option<Reading> {
        self.shard(slot).read().latest(slot, self.tick(epoch))
    }

    /// The fields of a dataset that have readings here, with their types.
    pub fn types(&self, dataset: &str, registry: &RwLock<Registry>) -> FieldTypes {
        let mut known = self.types.lock();
        for shard in self.shards.iter().filter(|shard| shard.read().has_new_types()) {
            let new = shard.write().take_new_types();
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
}

pub(crate) struct Hot(Mutex<HotPin>);

impl Hot {
    pub fn new(epoch: Epoch, catalog: Arc<Catalog>) -> Hot {
        Hot(Mutex::new(HotPin { epoch, catalog, generations: Vec::new() }))
    }

    pub fn pin(&self) -> HotPin {
        let mut pin = self.0.lock().clone();
        pin.generations.retain(|generation| generation.first <= pin.epoch);
        pin
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.0.lock().catalog.clone()
    }

    pub fn open(&self, first: Epoch, catalog: Arc<Catalog>, shards: usize) -> Arc<Generation> {
        let generation = Arc::new(Generation {
            first,
            last: OnceLock::new(),
            catalog,
            shards: (0..shards).map(|_| RwLock::default()).collect(),
            rejects: RwLock::default(),
            types: Mutex::default(),
            bytes: 0.into(),
            journal_bytes: 0.into(),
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

    /// The bytes of unsealed epochs, in memory and in the journal.
    pub fn usage(&self) -> (usize, u64) {
        self.0.lock().generations.iter().fold((0, 0), |(memory, journal), generation| {
            (memory + generation.bytes(), journal + generation.journal_bytes.load(Ordering::Relaxed))
        })
    }
}
