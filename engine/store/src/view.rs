//! One version of the deep store, with its segments open and the last reading of every series.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;
use weir_core::reading::Reading;
use weir_core::registry::{Registry, Series, Slot};

use crate::manifest::{DatasetState, Manifest};
use crate::segment::Shelf;
use crate::{Cursor, Error, Result, Segment};

#[derive(Default)]
pub struct View {
    pub version: u64,
    pub manifest: Manifest,
    datasets: BTreeMap<String, Arc<DatasetView>>,
}

#[derive(Default)]
pub struct DatasetView {
    /// In the manifest's order: oldest first.
    pub segments: Vec<Arc<Segment>>,
    last: Arc<LastValues>,
    /// Why it could not be opened with the store. It shows nothing, so it must be rebuilt before anything is served.
    pub damage: Option<Error>,
}

#[derive(Clone, Default)]
struct LastValues {
    /// By series number: the reading, and its place in `units`.
    readings: Vec<Option<(Reading, u32)>>,
    units: Vec<Option<String>>,
}

impl View {
    pub(crate) fn of_lists(manifest: Manifest) -> View {
        View { manifest, ..View::default() }
    }

    pub fn dataset(&self, name: &str) -> Option<&DatasetView> {
        self.datasets.get(name).map(|dataset| &**dataset)
    }

    /// The view of a later manifest. Only what differs from this one is read.
    pub(crate) fn followed_by(
        &self,
        version: u64,
        manifest: Manifest,
        shelf: &Arc<Shelf>,
        registry: &RwLock<Registry>,
    ) -> Result<View> {
        let nothing = (DatasetState::default(), Arc::default());
        let mut datasets = BTreeMap::new();
        for (name, state) in &manifest.datasets {
            let (was, view) = self
                .manifest
                .datasets
                .get(name)
                .zip(self.datasets.get(name))
                .unwrap_or((&nothing.0, &nothing.1));
            let view = if was.segments == state.segments
                || (view.damage.is_some() && was.revision == state.revision)
            {
                view.clone()
            } else {
                Arc::new(match view.followed_by(was, state, shelf, registry) {
                    Err(damage @ Error::Damaged { .. }) if self.version == 0 => {
                        DatasetView { damage: Some(damage), ..DatasetView::default() }
                    }
                    opened => opened?,
                })
            };
            datasets.insert(name.clone(), view);
        }
        Ok(View { version, manifest, datasets })
    }
}

impl DatasetView {
    /// A series' newest sealed reading, and the unit that it is in.
    pub fn last(&self, series: &Series) -> Option<(&Reading, Option<&str>)> {
        let (reading, unit) = self.last.readings.get(series.number as usize)?.as_ref()?;
        Some((reading, self.last.units[*unit as usize].as_deref()))
    }

    fn followed_by(
        &self,
        was: &DatasetState,
        state: &DatasetState,
        shelf: &Arc<Shelf>,
        registry: &RwLock<Registry>,
    ) -> Result<DatasetView> {
        let mut segments = Vec::new();
        for run in &state.segments {
            let open = self.segments.iter().find(|segment| segment.object == run.object).cloned();
            segments.push(open.map_or_else(|| Segment::open(shelf, run.object).map(Arc::new), Ok)?);
        }
        // Compaction changes no reading, so only segments of later epochs are news.
        // A job can change any, and then all are read again.
        let known = was.segments.last().map(|run| run.last).filter(|_| was.revision == state.revision);
        let mut last = if known.is_some() { self.last.clone() } else { Arc::default() };
        for (_, segment) in state.segments.iter().zip(&segments).filter(|(run, _)| Some(run.last) > known) {
            Arc::make_mut(&mut last).absorb(segment, registry)?;
        }
        Ok(DatasetView { segments, last, damage: None })
    }
}

impl LastValues {
    /// Takes in a segment that is later than all before it, and registers its series.
    fn absorb(&mut self, segment: &Arc<Segment>, registry: &RwLock<Registry>) -> Result<()> {
        let (mut cursor, mut slot) = (Cursor::new(segment)?, Slot::default());
        while cursor.position().is_some() {
            let (key, reading) = (cursor.key()?, cursor.last()?);
            let number = {
                let mut registry = registry.write();
                slot = registry.register(&segment.footer.dataset, &key, slot);
                registry.describe(slot).1.number as usize
            };
            if self.readings.len() <= number {
                self.readings.resize(number + 1, None);
            }
            if self.readings[number].as_ref().is_none_or(|(last, _)| last.time <= reading.time) {
                let unit = segment.unit(&key.field);
                let place =
                    self.units.iter().position(|known| known.as_deref() == unit).unwrap_or_else(|| {
                        self.units.push(unit.map(str::to_owned));
                        self.units.len() - 1
                    });
                self.readings[number] = Some((reading, place as u32));
            }
            cursor.advance()?;
        }
        Ok(())
    }
}
