//! Counts the series that have a reading, sealed or hot, for the limits on series and datasets.
//!
//! It reads nothing from the store, so admission never waits for that.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use weir_format::index::key_hash;
use weir_format::segment::encode_key_into;
use weir_model::Epoch;
use weir_model::registry::{Quota, Registry, SeriesLimit};
use weir_model::tags::SeriesKey;
use weir_store::StoreVersion;

#[derive(Default)]
pub struct Census {
    stored: Arc<StoreVersion>,
    /// By dataset and hash, the hot series that `stored` lacks, each with an epoch of its readings.
    unsealed: BTreeMap<String, HashMap<u64, Epoch>>,
    series: usize,
    datasets: usize,
    key: Vec<u8>,
}

/// The census as admission asks it during one epoch.
pub struct Counting<'a> {
    census: &'a mut Census,
    limit: SeriesLimit,
    epoch: Epoch,
}

impl Census {
    /// Goes by this version from now on, unless it knows a later one.
    pub(crate) fn catch_up(&mut self, version: Arc<StoreVersion>) {
        if version.version <= self.stored.version {
            return;
        }
        let [before, after] = [&self.stored.manifest, &version.manifest];
        // A damaged index is made again with no change to any reading.
        let has_changed = (before.sealed, before.revision) != (after.sealed, after.revision)
            || self.stored.indexes().count() != version.indexes().count();
        self.stored = version;
        if !has_changed {
            return;
        }
        let stored = &self.stored;
        self.unsealed.retain(|name, hashes| {
            let index = stored.dataset(name).map(|dataset| &dataset.index);
            hashes.retain(|hash, epoch| {
                *epoch > stored.manifest.sealed && index.is_none_or(|index| !index.has(*hash))
            });
            hashes.shrink_to(hashes.len() * 2);
            !hashes.is_empty()
        });
        let sealed: usize = stored.indexes().map(|(_, index)| index.series()).sum();
        self.series = sealed + self.unsealed.values().map(HashMap::len).sum::<usize>();
        let only_hot = self
            .unsealed
            .keys()
            .filter(|name| self.sealed_in(name) == 0);
        self.datasets = stored.indexes().count() + only_hot.count();
    }

    fn sealed_in(&self, dataset: &str) -> usize {
        let stored = self.stored.dataset(dataset);
        stored.map_or(0, |stored| stored.series())
    }

    pub fn series(&self) -> usize {
        self.series
    }

    pub fn series_in(&self, dataset: &str) -> usize {
        self.sealed_in(dataset) + self.unsealed.get(dataset).map_or(0, HashMap::len)
    }

    pub fn counting(&mut self, limit: SeriesLimit, epoch: Epoch) -> Counting<'_> {
        Counting {
            census: self,
            limit,
            epoch,
        }
    }
}

impl Quota for Counting<'_> {
    fn admit(&mut self, _: &Registry, dataset: &str, key: &SeriesKey) -> Result<(), String> {
        let census = &mut *self.census;
        encode_key_into(&mut census.key, key);
        let hash = key_hash(&census.key);
        let stored = census.stored.dataset(dataset);
        if stored.is_some_and(|stored| stored.index.has(hash)) {
            return Ok(());
        }
        let unsealed = census.unsealed.get_mut(dataset);
        if let Some(epoch) = unsealed.and_then(|hashes| hashes.get_mut(&hash)) {
            *epoch = self.epoch;
            return Ok(());
        }
        let is_first = census.series_in(dataset) == 0;
        self.limit
            .check(census.series, is_first.then_some(census.datasets))?;
        census.series += 1;
        census.datasets += usize::from(is_first);
        if !census.unsealed.contains_key(dataset) {
            census
                .unsealed
                .insert(dataset.to_owned(), HashMap::default());
        }
        let hashes = census.unsealed.get_mut(dataset).expect("just added");
        hashes.insert(hash, self.epoch);
        Ok(())
    }
}
