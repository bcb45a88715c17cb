//! The series of a snapshot: those in the stored index, merged with those that have only hot readings.

use std::borrow::Cow;
use std::collections::BTreeSet;

use weir_format::index::{Indexed, Newest};
use weir_hot::{Generation, HotPin};
use weir_model::Epoch;
use weir_model::reading::Reading;
use weir_model::registry::{self, Filter, Slot};
use weir_model::tags::SeriesKey;
use weir_store::StoreVersion;

use crate::error::{Error, Result};

/// A selection reserves its memory each time that it has grown by so many series.
const RESERVED_AT_ONCE: usize = 1 << 14;

/// A series, with what was known of it in the snapshot that it was found in. It may be read in any later one.
#[derive(Clone, Debug)]
pub struct Series {
    pub key: SeriesKey,
    /// Its newest sealed reading, in the store's version `version`.
    sealed: Option<Newest>,
    version: u64,
    /// An era of the hot index, and its slot there.
    slot: Option<(Epoch, Slot)>,
}

impl Series {
    /// For a key that may have no readings.
    pub fn named(key: SeriesKey) -> Series {
        Series {
            key,
            sealed: None,
            // No store has this version.
            version: 0,
            slot: None,
        }
    }

    pub(crate) fn slot_in(&self, generation: &Generation, dataset: &str) -> Option<Slot> {
        match self.slot {
            Some((era, slot)) if era == generation.era => Some(slot),
            _ => generation.registry.read().find(dataset, &self.key),
        }
    }
}

/// Every series, whoever may read it. What is shown to a caller comes from [`Visible`](crate::Visible).
#[derive(Clone, Copy)]
pub struct AllSeries<'a> {
    pub(crate) hot: &'a HotPin,
    pub(crate) stored: &'a StoreVersion,
}

impl<'a> AllSeries<'a> {
    /// Those that have readings.
    pub fn datasets(self) -> BTreeSet<String> {
        let mut names = self.hot.names(|registry| registry.datasets().collect());
        names.extend(self.stored.indexes().map(|(name, _)| name.to_owned()));
        names
    }

    pub fn fields(self, dataset: &str) -> BTreeSet<String> {
        let mut names = self
            .hot
            .names(|registry| registry.fields(dataset).collect());
        if let Some(stored) = self.stored.dataset(dataset) {
            names.extend(stored.fields().map(str::to_owned));
        }
        names
    }

    pub fn tag_keys(self, dataset: &str) -> BTreeSet<String> {
        let mut names = self
            .hot
            .names(|registry| registry.tag_keys(dataset).collect());
        if let Some(stored) = self.stored.dataset(dataset) {
            names.extend(stored.tag_keys().map(str::to_owned));
        }
        names
    }

    pub fn any_in(self, dataset: &str) -> bool {
        let is_hot = |generation: &Generation| generation.registry.read().series_in(dataset) > 0;
        let stored = self.stored.dataset(dataset);
        stored.is_some_and(|stored| stored.series() > 0) || self.hot.eras().any(is_hot)
    }

    /// The series that pass `filter` and have a reading, in order of their keys.
    pub(crate) fn select(
        self,
        dataset: &str,
        filter: &Filter,
        mut memory: impl FnMut(usize) -> Result<()>,
    ) -> Result<Vec<Series>> {
        let mut selected = Vec::new();
        if let Some(stored) = self.stored.dataset(dataset) {
            stored.index.visit(filter, |Indexed { key, newest }| {
                selected.push(Series {
                    key: key.clone(),
                    sealed: Some(newest.clone()),
                    version: self.stored.version,
                    slot: None,
                });
                if selected.len().is_multiple_of(RESERVED_AT_ONCE) {
                    memory(selected.len() * (size_of::<Series>() + key.tags.canonical().len()))?;
                }
                Ok::<_, Error>(())
            })?;
        }
        for generation in self.hot.eras() {
            let hot = generation.registry.read().select(dataset, filter);
            self.add_hot(&mut selected, generation.era, hot);
        }
        Ok(selected)
    }

    fn add_hot(self, selected: &mut Vec<Series>, era: Epoch, hot: Vec<registry::Series>) {
        self.hot.prefetch(era, hot.iter().map(|series| series.slot));
        let known = selected.len();
        let mut next = 0;
        for registry::Series { key, slot } in hot {
            let mut order = std::cmp::Ordering::Greater;
            while next < known {
                order = selected[next].key.cmp(&key);
                if order.is_ge() {
                    break;
                }
                next += 1;
            }
            if order.is_eq() {
                selected[next].slot = Some((era, slot));
                next += 1;
                continue;
            }
            // Generations of one era share a registry, and workers may be ahead of the pinned epoch.
            let mut generations = self.hot.generations.iter();
            if generations.any(|own| own.era == era && self.hot.latest(own, slot).is_some()) {
                selected.push(Series {
                    key,
                    sealed: None,
                    version: self.stored.version,
                    slot: Some((era, slot)),
                });
            }
        }
        if known > 0 && selected.len() > known {
            // It finds the two runs that are in order, and merges them.
            selected.sort_by(|a, b| a.key.cmp(&b.key));
        }
    }

    /// `None` if it has no reading.
    pub fn find(self, dataset: &str, key: &SeriesKey) -> Result<Option<Series>> {
        let series = Series {
            key: key.clone(),
            sealed: self.sealed(dataset, key)?,
            version: self.stored.version,
            slot: None,
        };
        Ok(self.as_found(dataset, &series).is_some().then_some(series))
    }

    fn sealed(self, dataset: &str, key: &SeriesKey) -> Result<Option<Newest>> {
        match self.stored.dataset(dataset) {
            Some(stored) => Ok(stored.index.newest(key)?),
            None => Ok(None),
        }
    }

    /// The newest reading and the unit that it is stored in. It reads no block, and is not for showing.
    pub fn newest<'s>(self, dataset: &str, series: &'s Series) -> Result<Option<Last<'s>>>
    where
        'a: 's,
    {
        if series.version == self.stored.version {
            return Ok(self.as_found(dataset, series));
        }
        let sealed = self.sealed(dataset, &series.key)?.map(|newest| Last {
            reading: newest.reading,
            unit: newest.unit.map(|unit| unit.to_string().into()),
        });
        Ok(self.or_hot(dataset, series, sealed))
    }

    /// The same, but for what has been sealed since the series was found.
    pub(crate) fn as_found<'s>(self, dataset: &str, series: &'s Series) -> Option<Last<'s>>
    where
        'a: 's,
    {
        let sealed = series.sealed.as_ref().map(|newest| Last {
            reading: newest.reading.clone(),
            unit: newest.unit.as_deref().map(Cow::Borrowed),
        });
        self.or_hot(dataset, series, sealed)
    }

    fn or_hot<'s>(
        self,
        dataset: &str,
        series: &Series,
        sealed: Option<Last<'s>>,
    ) -> Option<Last<'s>>
    where
        'a: 's,
    {
        let hot = self.hot.generations.iter().filter_map(|generation| {
            let slot = series.slot_in(generation, dataset)?;
            let reading = self.hot.latest(generation, slot)?;
            let unit = generation.catalog.rules.unit(dataset, &series.key.field);
            Some(Last {
                reading,
                unit: unit.map(Cow::Borrowed),
            })
        });
        // Of equal times this takes the last, which arrived later.
        sealed
            .into_iter()
            .chain(hot)
            .max_by_key(|last| last.reading.time)
    }
}

pub struct Last<'a> {
    pub reading: Reading,
    pub unit: Option<Cow<'a, str>>,
}
