//! Compaction: fewer and longer segments, raw chunks and reject logs, with the same content.
//!
//! A pass goes in rounds. A round takes the next merge of every list, and those share their commits.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use weir_catalog::Catalog;
use weir_format::Magic;
use weir_format::segment::Packing;
use weir_model::Epoch;
use weir_model::time::DAY;
use weir_store::logs::{LogReader, LogUpload};
use weir_store::manifest::{Change, Swap};
use weir_store::{CutUpload, DeepStore, Error, Result, Stop};

use crate::locks::DatasetLocks;
use crate::merge::Merge;
use crate::merge_commits::{MergeCommits, Merged};
use crate::raw_compaction::RawCompaction;
use crate::retention::Retention;
use crate::tiers::{Effort, next_merge};
use crate::windows::next_step;

const HASTY_BYTES: u64 = 256 << 20;
/// Listing rejects reads whole logs, so they stay small.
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
    pub commits: MergeCommits<'a>,
    /// The first failure. A list that cannot be merged does not hold up the others.
    pub failure: Option<Error>,
}

/// One of a dataset's lists of objects.
#[derive(Clone, Copy)]
enum List {
    Index,
    Segments,
    Rejects,
}

/// A merge, and the last epoch of its inputs.
type Step = (Merged, Epoch);

impl Compaction<'_> {
    /// Merges until nothing is due. What is sealed meanwhile does not prolong the pass.
    pub fn run(&mut self) -> Result<()> {
        let sealed = self.deep.version().manifest.sealed;
        let outcome = self.merge_raw(sealed);
        let outcome = outcome.and_then(|()| self.merge_datasets(sealed));
        // After a stop, this keeps what has been merged, and lets go of the dataset.
        let committed = self.commits.commit();
        self.failure.take().map_or(outcome.and(committed), Err)
    }

    fn merge_raw(&mut self, sealed: Epoch) -> Result<()> {
        let catalog = self.catalog.clone();
        let raw = RawCompaction {
            deep: self.deep,
            catalog: &catalog,
            effort: self.effort,
        };
        // The first inputs of the merges that have failed, or have given way to a job.
        let mut given_up = BTreeSet::new();
        loop {
            let mut merges = raw.next_merges(&self.deep.version().manifest, sealed);
            merges.retain(|inputs| !given_up.contains(&inputs[0].object.id));
            if merges.is_empty() {
                return Ok(());
            }
            for inputs in merges {
                self.check_stop()?;
                let dataset = inputs[0].about.sole_dataset().unwrap_or("");
                self.locks.set_compaction(Some(dataset));
                if self.locks.must_yield() {
                    given_up.insert(inputs[0].object.id);
                    continue;
                }
                match raw.merge(&inputs) {
                    Ok(Some(merged)) => self.commits.add(dataset, merged)?,
                    Ok(None) => {}
                    Err(error) => {
                        self.failure.get_or_insert(error);
                        given_up.insert(inputs[0].object.id);
                    }
                }
            }
            self.commits.commit()?;
        }
    }

    fn merge_datasets(&mut self, sealed: Epoch) -> Result<()> {
        let mut lists = Vec::new();
        for dataset in self.deep.version().manifest.datasets.keys() {
            for list in [List::Index, List::Segments, List::Rejects] {
                lists.push((dataset.clone(), list));
            }
        }
        // One instant for the whole pass, so that the windows stand still and the pass ends.
        let now = self.deep.clock().now();
        while !lists.is_empty() {
            for (dataset, list) in std::mem::take(&mut lists) {
                self.check_stop()?;
                self.locks.set_compaction(Some(&dataset));
                if self.locks.must_yield() {
                    continue;
                }
                let step = match list {
                    List::Index => self.index(&dataset),
                    List::Segments => {
                        self.segments(&dataset, Retention::of(&self.catalog, &dataset, now))
                    }
                    List::Rejects => self.rejects(&dataset),
                };
                match step {
                    Ok(Some((merged, last))) => {
                        self.commits.add(&dataset, merged)?;
                        if last <= sealed {
                            lists.push((dataset, list));
                        }
                    }
                    Ok(None) => {}
                    Err(error) => {
                        self.failure.get_or_insert(error);
                    }
                }
            }
            self.commits.commit()?;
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

    fn index(&self, dataset: &str) -> Result<Option<Step>> {
        let go_on = || !self.stop.is_requested() && !self.locks.must_yield();
        let takes_all = self.effort == Effort::Full;
        let Some((change, staged)) = self.deep.merge_index(dataset, takes_all, go_on)? else {
            return Ok(None);
        };
        let merged = Merged {
            change,
            staged: Vec::from_iter(staged),
            counts: Compacted::default(),
        };
        // It takes the newest run, whenever that was sealed.
        Ok(Some((merged, Epoch::MAX)))
    }

    fn segments(&self, dataset: &str, retention: Option<Retention>) -> Result<Option<Step>> {
        let pin = self.deep.pin(DAY);
        let (Some(state), Some(stored)) =
            (pin.manifest.datasets.get(dataset), pin.dataset(dataset))
        else {
            return Ok(None);
        };
        let Some(step) = next_step(&state.segments, retention, self.effort) else {
            return Ok(None);
        };
        let inputs = Vec::from_iter(
            step.inputs
                .iter()
                .map(|index| stored.segments[*index].clone()),
        );
        let bytes_before: u64 = inputs.iter().map(|segment| segment.object.bytes).sum();
        // While ingest is busy, a small merge only keeps the segments few. A later one packs it.
        let hasty = self.effort == Effort::Tiered
            && !step.is_closed
            && bytes_before < HASTY_BYTES
            && inputs
                .iter()
                .all(|segment| segment.outline.packing == Packing::Quick);
        let packing = if hasty {
            Packing::Quick
        } else {
            Packing::Tight
        };

        let mut merge = Merge::new(&inputs)?;
        let zone = self.catalog.zone(dataset);
        let mut upload = CutUpload::new(self.deep, dataset, zone, packing, &step.cuts);
        while let Some((key, mut scan)) = merge.next_series()? {
            self.check_stop()?;
            if self.locks.must_yield() {
                return Ok(None);
            }
            let unit = inputs.iter().find_map(|segment| segment.unit(&key.field));
            while let Some(slice) = scan.next_slice()? {
                upload.write(&key, unit, &slice.readings, slice.range)?;
            }
        }
        let uploaded = upload.finish()?;

        let mut pieces = Vec::new();
        for piece in &uploaded {
            pieces.push((piece.staged.object(), piece.staged.outline()?));
        }
        let counts = Compacted {
            merges: 1,
            merged_objects: inputs.len() as u64,
            bytes_before,
            bytes_after: pieces.iter().map(|(object, _)| object.bytes).sum(),
        };
        let change = Change::Merged {
            dataset: dataset.to_owned(),
            swap: step.swap(&state.segments, pieces),
        };
        let merged = Merged {
            change,
            staged: uploaded.into_iter().map(|piece| piece.staged).collect(),
            counts,
        };
        let epochs = step.inputs.iter().map(|index| state.segments[*index].last);
        Ok(Some((merged, epochs.max().unwrap_or(0))))
    }

    fn rejects(&self, dataset: &str) -> Result<Option<Step>> {
        let pin = self.deep.pin(DAY);
        let Some(state) = pin.manifest.datasets.get(dataset) else {
            return Ok(None);
        };
        let sizes = Vec::from_iter(state.rejects.iter().map(|run| run.object.bytes));
        let Some(range) = next_merge(&sizes, REJECTS_BYTES, self.effort, |_, _| true) else {
            return Ok(None);
        };
        let runs = &state.rejects[range.clone()];
        let mut upload = LogUpload::begin(self.deep, Magic::Rejects)?;
        for run in runs {
            upload.copy(LogReader::new(self.deep, Magic::Rejects, run.object))?;
        }
        let staged = upload.finish()?;
        let counts = Compacted {
            merges: 1,
            merged_objects: runs.len() as u64,
            bytes_before: sizes[range].iter().sum(),
            bytes_after: staged.object().bytes,
        };
        let count: u64 = runs.iter().map(|run| run.about).sum();
        let change = Change::Rejects {
            dataset: dataset.to_owned(),
            swap: Swap::merging(runs, Some(staged.object()), count),
        };
        let merged = Merged {
            change,
            staged: vec![staged],
            counts,
        };
        Ok(Some((merged, runs[runs.len() - 1].last)))
    }
}
