//! A reader's hold on the hot index. It sees one whole epoch and nothing after it, whichever member has the series.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use weir_catalog::Catalog;
use weir_model::Epoch;
use weir_model::reading::{Reading, Readings};
use weir_model::registry::{Registry, Slot};
use weir_model::time::Span;

use crate::generation::Generation;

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
    pub(crate) fn new(
        epoch: Epoch,
        catalog: Arc<Catalog>,
        generations: Vec<Arc<Generation>>,
    ) -> HotPin {
        HotPin {
            epoch,
            catalog,
            generations,
            fetched: Fetched::default(),
        }
    }

    /// One generation of each era, oldest first.
    pub fn eras(&self) -> impl Iterator<Item = &Generation> {
        let eras = self.generations.chunk_by(|a, b| a.era == b.era);
        eras.map(|same| &*same[0])
    }

    /// The names that `of` finds in the registry of any era.
    pub fn names(&self, of: impl Fn(&Registry) -> Vec<&str>) -> BTreeSet<String> {
        let mut all = BTreeSet::new();
        for generation in self.eras() {
            let registry = generation.registry.read();
            all.extend(of(&registry).into_iter().map(str::to_owned));
        }
        all
    }

    /// Asks each follower at once for the newest readings of these series, where it would be asked for each in turn.
    pub fn prefetch(&self, era: Epoch, slots: impl Iterator<Item = Slot> + Clone) {
        for generation in self.generations.iter().filter(|own| own.era == era) {
            let Some(remote) = &generation.remote else {
                continue;
            };
            for member in 1..remote.members() {
                let missing = self.not_fetched(generation, member, slots.clone());
                if missing.is_empty() {
                    continue;
                }
                let found = remote.latest(member, generation.first, missing.clone(), self.epoch);
                let keys = missing.into_iter().map(|slot| (generation.first, slot));
                self.fetched.lock().extend(keys.zip(found));
            }
        }
    }

    /// Those of the series that a follower holds, and has not been asked for.
    fn not_fetched(
        &self,
        generation: &Generation,
        member: usize,
        slots: impl Iterator<Item = Slot>,
    ) -> Vec<Slot> {
        let mut missing = Vec::new();
        for slot in slots {
            let is_held = generation
                .follower_with(slot)
                .is_some_and(|(_, holder)| holder == member);
            if is_held && !self.fetched.lock().contains_key(&(generation.first, slot)) {
                missing.push(slot);
            }
        }
        missing
    }

    pub fn latest(&self, generation: &Generation, slot: Slot) -> Option<Reading> {
        if generation.follower_with(slot).is_none() {
            return generation.own_latest(slot, self.epoch);
        }
        self.prefetch(generation.era, std::iter::once(slot));
        self.fetched.lock()[&(generation.first, slot)].clone()
    }

    /// A series' settled readings inside `span`.
    pub fn read(&self, generation: &Generation, slot: Slot, span: Span) -> Readings {
        let Some((remote, member)) = generation.follower_with(slot) else {
            return generation.as_arrived(slot, self.epoch, span).settle();
        };
        let newest = self.latest(generation, slot);
        if newest.is_none_or(|newest| newest.time < span.start) {
            return Readings::default();
        }
        remote.read(member, generation.first, slot, self.epoch, span)
    }
}
