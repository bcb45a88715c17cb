//! Compaction: fewer and longer segments, raw chunks and reject logs, with the same content.

use std::sync::Arc;

use serde::Serialize;
use weir_catalog::Catalog;
use weir_format::Magic;
use weir_format::segment::Packing;
use weir_model::time::DAY;
use weir_store::logs::{LogReader, LogUpload};
use weir_store::manifest::{Change, RawContents, Run, Swap};
use weir_store::{DeepStore, Error, Result, Segment, SegmentUpload, Staged, Stop};

use crate::locks::DatasetLocks;
use crate::merge::Merge;
use crate::tiers::{Effort, next_merge, next_segment_merge};

const SEGMENT_BYTES: u64 = 1 << 30;
const HASTY_BYTES: u64 = 256 << 20;
/// A rebuild deals out whole raw chunks, and listing rejects reads whole logs, so both stay smaller.
const RAW_BYTES: u64 = 32 << 20;
const REJECTS_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, Default, Serialize, utoipa::ToSchema)]
pub struct Compacted {
    pub merges: u64,
    /// How many objects went into those merges.
    pub merged_objects: u64,
    pub bytes_before: u64,
    pub bytes_after: u64,
}

impl Compacted {
    pub(crate) fn add(&mut self, other: Compacted) {
        self.merges += other.merges;
        self.merged_objects += other.merged_objects;
        self.bytes_before += other.bytes_before;
        self.bytes_after += other.bytes_after;
    }
}

pub(crate) struct Compaction<'a> {
    pub deep: &'a Arc<DeepStore>,
    pub catalog: Arc<Catalog>,
    pub effort: Effort,
    pub stop: &'a Stop,
    pub locks: &'a DatasetLocks,
    pub done: Compacted,
}

impl Compaction<'_> {
    /// Merges until nothing is due. A list that cannot be merged does not hold up the others.
    pub fn run(&mut self) -> Result<()> {
        let mut outcome = self.repeat(Self::raw);
        for dataset in self.deep.version().manifest.datasets.keys() {
            self.locks.set_compaction(Some(dataset));
            let segments = self.repeat(|this| this.segments(dataset));
            outcome = outcome
                .and(segments)
                .and(self.repeat(|this| this.rejects(dataset)));
        }
        self.locks.set_compaction(None);
        outcome
    }

    fn repeat(&mut self, step: impl Fn(&mut Self) -> Result<bool>) -> Result<()> {
        while !self.locks.must_yield() {
            self.check_stop()?;
            if !step(self)? {
                break;
            }
        }
        Ok(())
    }

    fn check_stop(&self) -> Result<()> {
        if self.stop.is_requested() {
            Err(Error::Stopping)
        } else {
            Ok(())
        }
    }

    fn due<'r, T>(&self, runs: &'r [Run<T>], most: u64) -> Option<&'r [Run<T>]> {
        Some(&runs[next_merge(&sizes(runs), most, self.effort, |_, _| true)?])
    }

    fn segments(&mut self, dataset: &str) -> Result<bool> {
        let pin = self.deep.pin(DAY);
        let runs = &pin.manifest.datasets[dataset].segments;
        let segments = &pin.dataset(dataset).expect("listed").segments;
        let agree = |a: usize, b: usize| same_units(&segments[a], &segments[b]);
        let loose = if self.effort == Effort::Tiered {
            None
        } else {
            segments
                .iter()
                .position(|segment| segment.footer.packing == Packing::Quick)
        };
        let loose = loose.map(|index| index..index + 1);
        let Some(range) =
            next_segment_merge(&sizes(runs), SEGMENT_BYTES, self.effort, agree).or(loose)
        else {
            return Ok(false);
        };
        let segments = &segments[range.clone()];
        // While ingest is busy, a small merge only keeps the segments few. A later one packs it.
        let hasty = self.effort == Effort::Tiered
            && segments
                .iter()
                .all(|segment| segment.footer.packing == Packing::Quick)
            && sizes(&runs[range.clone()]).iter().sum::<u64>() < HASTY_BYTES;
        let packing = if hasty {
            Packing::Quick
        } else {
            Packing::Tight
        };
        let mut merge = Merge::new(segments)?;
        let zone = self.catalog.zone(dataset);
        let mut upload = SegmentUpload::begin(self.deep, dataset, zone, packing)?;
        while let Some((key, mut scan)) = merge.next_series()? {
            self.check_stop()?;
            if self.locks.must_yield() {
                return Ok(false);
            }
            let unit = segments.iter().find_map(|segment| segment.unit(&key.field));
            while let Some(slice) = scan.next_slice()? {
                upload.write(&key, unit, &slice.readings, slice.range)?;
            }
        }
        self.commit(&runs[range], upload.finish()?, (), |swap| {
            Change::Segments {
                dataset: dataset.to_owned(),
                swap,
            }
        })
    }

    fn raw(&mut self) -> Result<bool> {
        let pin = self.deep.pin(DAY);
        let Some(runs) = self.due(&pin.manifest.raw, RAW_BYTES) else {
            return Ok(false);
        };
        let mut contents = RawContents::default();
        for run in runs {
            contents.absorb(&run.about);
        }
        self.commit(
            runs,
            Some(self.join(Magic::Raw, runs)?),
            contents,
            Change::Raw,
        )
    }

    fn rejects(&mut self, dataset: &str) -> Result<bool> {
        let pin = self.deep.pin(DAY);
        let Some(runs) = self.due(&pin.manifest.datasets[dataset].rejects, REJECTS_BYTES) else {
            return Ok(false);
        };
        let count = runs.iter().map(|run| run.about).sum();
        self.commit(
            runs,
            Some(self.join(Magic::Rejects, runs)?),
            count,
            |swap| Change::Rejects {
                dataset: dataset.to_owned(),
                swap,
            },
        )
    }

    fn join<T>(&self, magic: Magic, runs: &[Run<T>]) -> Result<Staged> {
        let mut upload = LogUpload::begin(self.deep, magic)?;
        for run in runs {
            upload.copy(LogReader::new(self.deep, magic, run.object))?;
        }
        upload.finish()
    }

    fn commit<T: Clone>(
        &mut self,
        runs: &[Run<T>],
        merged: Option<Staged>,
        about: T,
        change: impl FnOnce(Swap<T>) -> Change,
    ) -> Result<bool> {
        let object = merged.as_ref().map(Staged::object);
        match self
            .deep
            .commit(&[change(Swap::merging(runs, object, about))])
        {
            Ok(()) => self.done.add(Compacted {
                merges: 1,
                merged_objects: runs.len() as u64,
                bytes_before: sizes(runs).iter().sum(),
                bytes_after: object.map_or(0, |object| object.bytes),
            }),
            Err(Error::Stale) => {}
            Err(error) => return Err(error),
        }
        Ok(true)
    }
}

fn sizes<T>(runs: &[Run<T>]) -> Vec<u64> {
    runs.iter().map(|run| run.object.bytes).collect()
}

/// A segment has one unit for each field, and converting would not be lossless.
fn same_units(a: &Segment, b: &Segment) -> bool {
    a.footer.fields.iter().all(|(name, field)| {
        b.footer
            .fields
            .get(name)
            .is_none_or(|other| other.unit == field.unit)
    })
}
