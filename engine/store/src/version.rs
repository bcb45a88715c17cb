//! One version of the deep store, with its segments open and the last reading of every series.
//!
//! A version never changes, and gives no way to commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;
use weir_model::reading::Reading;
use weir_model::registry::{Registry, Series, Slot};

use crate::cache::BlockCache;
use crate::manifest::{DatasetState, Manifest};
use crate::{Cursor, Error, Result, Segment};

#[derive(Default)]
pub struct StoreVersion {
    pub version: u64,
    pub manifest: Manifest,
    datasets: BTreeMap<String, Arc<DatasetVersion>>,
}

#[derive(Default)]
pub struct DatasetVersion {
    /// In the manifest's order: oldest first.
    pub segments: Vec<Arc<Segment>>,
    last: Arc<LastValues>,
    /// Why it could not be opened with the store. It shows nothing, so it must be rebuilt before anything is served.
    pub damage: Option<Error>,
}

#[derive(Clone, Default)]
struct LastValues {
    /// By series number: the reading, and its index in `units`.
    readings: Vec<Option<(Reading, u32)>>,
    units: Vec<Option<String>>,
}

impl StoreVersion {
    pub(crate) fn of_lists(manifest: Manifest) -> StoreVersion {
        StoreVersion {
            manifest,
            ..StoreVersion::default()
        }
    }

    pub fn dataset(&self, name: &str) -> Option<&DatasetVersion> {
        self.datasets.get(name).map(|dataset| &**dataset)
    }

    /// The version of a later manifest. Only what differs from this one is read.
    pub(crate) fn followed_by(
        &self,
        version: u64,
        manifest: Manifest,
        cache: &Arc<BlockCache>,
        registry: &RwLock<Registry>,
    ) -> Result<StoreVersion> {
        let no_state = DatasetState::default();
        let no_version = Arc::new(DatasetVersion::default());
        let mut datasets = BTreeMap::new();
        for (name, state) in &manifest.datasets {
            let (was, dataset) = self
                .manifest
                .datasets
                .get(name)
                .zip(self.datasets.get(name))
                .unwrap_or((&no_state, &no_version));
            let still_damaged = dataset.damage.is_some() && was.revision == state.revision;
            let dataset = if was.segments == state.segments || still_damaged {
                dataset.clone()
            } else {
                Arc::new(match dataset.followed_by(was, state, cache, registry) {
                    Err(damage @ Error::Damaged { .. }) if self.version == 0 => DatasetVersion {
                        damage: Some(damage),
                        ..DatasetVersion::default()
                    },
                    opened => opened?,
                })
            };
            datasets.insert(name.clone(), dataset);
        }
        Ok(StoreVersion {
            version,
            manifest,
            datasets,
        })
    }
}

impl DatasetVersion {
    /// A series' newest sealed reading, and the unit that it is in.
    pub fn last(&self, series: &Series) -> Option<(&Reading, Option<&str>)> {
        let (reading, unit) = self.last.readings.get(series.number as usize)?.as_ref()?;
        Some((reading, self.last.units[*unit as usize].as_deref()))
    }

    fn followed_by(
        &self,
        was: &DatasetState,
        state: &DatasetState,
        cache: &Arc<BlockCache>,
        registry: &RwLock<Registry>,
    ) -> Result<DatasetVersion> {
        let mut segments = Vec::new();
        for run in &state.segments {
            let open = self
                .segments
                .iter()
                .find(|segment| segment.object == run.object)
                .cloned();
            segments.push(match open {
                Some(segment) => segment,
                None => Arc::new(Segment::open(cache, run.object)?),
            });
        }
        // Compaction changes no reading, so only segments of later epochs can hold a new last value.
        // A job can change any, and then all are read again.
        let known = if was.revision == state.revision {
            was.segments.last().map(|run| run.last)
        } else {
            None
        };
        let mut last = if known.is_some() {
            self.last.clone()
        } else {
            Arc::default()
        };
        for (run, segment) in state.segments.iter().zip(&segments) {
            if Some(run.last) > known {
                Arc::make_mut(&mut last).absorb(segment, registry)?;
            }
        }
        Ok(DatasetVersion {
            segments,
            last,
            damage: None,
        })
    }
}

impl LastValues {
    fn unit_index(&mut self, unit: Option<&str>) -> u32 {
        if let Some(index) = self.units.iter().position(|known| known.as_deref() == unit) {
            return index as u32;
        }
        self.units.push(unit.map(str::to_owned));
        self.units.len() as u32 - 1
    }

    /// Takes in a segment that is later than all before it, and registers its series.
    fn absorb(&mut self, segment: &Arc<Segment>, registry: &RwLock<Registry>) -> Result<()> {
        let mut cursor = Cursor::new(segment)?;
        let mut slot = Slot::default();
        while cursor.position().is_some() {
            let key = cursor.key()?;
            let reading = cursor.last()?;
            let number = {
                let mut registry = registry.write();
                slot = registry.register(&segment.footer.dataset, &key, slot);
                registry.describe(slot).1.number as usize
            };
            if self.readings.len() <= number {
                self.readings.resize(number + 1, None);
            }
            let last = self.readings[number].as_ref();
            if last.is_none_or(|(last, _)| last.time <= reading.time) {
                let unit = self.unit_index(segment.unit(&key.field));
                self.readings[number] = Some((reading, unit));
            }
            cursor.advance()?;
        }
        Ok(())
    }
}
