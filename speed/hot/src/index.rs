//! The generations that are not yet sealed, with the visible epoch and its catalog. A pin takes all three at once.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_catalog::Catalog;
use weir_model::Epoch;

use crate::generation::Generation;
use crate::pin::HotPin;
use crate::remote::RemoteShards;

pub struct HotIndex(Mutex<State>);

#[derive(Clone)]
struct State {
    /// The last epoch that readers see.
    epoch: Epoch,
    catalog: Arc<Catalog>,
    /// Oldest first. The last may begin after `epoch`.
    generations: Vec<Arc<Generation>>,
}

impl State {
    fn generation_of(&self, epoch: Epoch) -> Option<&Arc<Generation>> {
        self.generations
            .iter()
            .rfind(|generation| generation.first <= epoch)
    }
}

impl HotIndex {
    pub fn new(epoch: Epoch, catalog: Arc<Catalog>) -> HotIndex {
        HotIndex(Mutex::new(State {
            epoch,
            catalog,
            generations: Vec::new(),
        }))
    }

    pub fn pin(&self) -> HotPin {
        let State {
            epoch,
            catalog,
            mut generations,
        } = self.0.lock().clone();
        generations.retain(|generation| generation.first <= epoch);
        HotPin::new(epoch, catalog, generations)
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.0.lock().catalog.clone()
    }

    /// Begins a generation. `shards` counts those of all members.
    pub fn open(
        &self,
        first: Epoch,
        catalog: Arc<Catalog>,
        shards: usize,
        remote: Option<Arc<dyn RemoteShards>>,
    ) -> Arc<Generation> {
        let generation = Arc::new(Generation::new(first, catalog, shards, remote));
        self.0.lock().generations.push(generation.clone());
        generation
    }

    /// The generation of an epoch that is on its way through the dataflow.
    pub fn generation_of(&self, epoch: Epoch) -> Arc<Generation> {
        let state = self.0.lock();
        state
            .generation_of(epoch)
            .expect("an unsealed epoch")
            .clone()
    }

    /// The catalog that an epoch is decoded under. One that the journal refused may have no generation left.
    pub fn catalog_of(&self, epoch: Epoch) -> Arc<Catalog> {
        let state = self.0.lock();
        match state.generation_of(epoch) {
            Some(generation) => generation.catalog.clone(),
            None => state.catalog.clone(),
        }
    }

    /// Makes an epoch visible, with the catalog that it introduces.
    pub fn publish(&self, epoch: Epoch, catalog: Option<Arc<Catalog>>) {
        let mut state = self.0.lock();
        state.epoch = epoch;
        if let Some(catalog) = catalog {
            state.catalog = catalog;
        }
    }

    /// Lets go of the oldest generation, once the deep store's version has it.
    pub fn retire_oldest(&self) {
        self.0.lock().generations.remove(0);
    }

    /// In a follower: lets go of the generations before this epoch, and gives the first epoch, bytes and readings of the rest.
    pub fn keep_from(&self, first: Epoch) -> Vec<(Epoch, usize, u64)> {
        // Collected, so that they are freed outside the lock.
        let dropped: Vec<_> = self
            .0
            .lock()
            .generations
            .extract_if(.., |generation| generation.first < first)
            .collect();
        drop(dropped);
        let kept = self.0.lock().generations.clone();
        kept.iter()
            .map(|generation| (generation.first, generation.bytes(), generation.readings()))
            .collect()
    }

    /// The bytes of unsealed epochs, in memory and in the journal.
    pub fn usage(&self) -> (usize, u64) {
        let state = self.0.lock();
        let mut memory = 0;
        let mut journal = 0;
        for generation in &state.generations {
            memory += generation.bytes();
            journal += generation.journal_bytes();
        }
        (memory, journal)
    }
}
