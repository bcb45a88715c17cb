//! Keeps each dataset's series index in step with its segments, and its runs few.
//!
//! The work is done on a pinned version, before the commit's lock. If another commit has replaced the
//! same runs meanwhile, this one is stale, and the work is done again.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use weir_format::index::Newest;
use weir_model::Epoch;
use weir_model::time::{DAY, Periods};

use super::IndexRun;
use super::merge::{self, Found, Source, newer};
use crate::manifest::{Change, DatasetState, ObjectId, SegmentRun};
use crate::{DeepStore, Error, Pin, Result, Segment, Staged};

/// An index of up to so many entries is always one run, so that queries of it merge nothing.
const FEW_SERIES: usize = 1 << 15;
/// Segments of up to so many bytes have few series.
const FEW_BYTES: u64 = 4 << 20;
/// So many segments are read at a time, which bounds the memory of their pages.
const MOST_SEGMENTS: usize = 128;
/// Runs are merged so many at a time while ingest is busy.
const FAN_IN: usize = 4;

/// A segment with its last epoch.
type Placed = (Arc<Segment>, Epoch);

/// What a commit does to one dataset's segments. The lists are in the manifest's order.
struct Update<'a> {
    deep: &'a Arc<DeepStore>,
    dataset: &'a str,
    runs: Vec<Arc<IndexRun>>,
    is_damaged: bool,
    /// The times of the segments that go.
    removed: Periods,
    added: Vec<Placed>,
    old_ids: HashSet<ObjectId>,
    after: &'a [SegmentRun],
    /// The segments of `after`. A seal never needs them.
    all: OnceCell<Vec<Placed>>,
}

impl<'a> Update<'a> {
    /// `before` is what the index already follows, which may be ahead of `pin`.
    fn new(
        deep: &'a Arc<DeepStore>,
        pin: &Pin,
        dataset: &'a str,
        before: &DatasetState,
        after: &'a [SegmentRun],
    ) -> Result<Update<'a>> {
        let version = pin.dataset(dataset);
        let is_damaged = version.is_some_and(|version| version.damage.is_some());
        let known = version.map_or(&[][..], |version| version.index.runs());
        let mut runs = Vec::new();
        for object in before.index.iter().filter(|_| !is_damaged) {
            runs.push(match known.iter().find(|run| run.object == *object) {
                Some(run) => run.clone(),
                None => Arc::new(IndexRun::open(&deep.cache, dataset, *object)?),
            });
        }
        let ids =
            |runs: &[SegmentRun]| HashSet::<_>::from_iter(runs.iter().map(|run| run.object.id));
        let [old_ids, new_ids] = [&before.segments[..], after].map(ids);
        let removed = before
            .segments
            .iter()
            .filter(|old| !new_ids.contains(&old.object.id));
        let added = after.iter().filter(|run| !old_ids.contains(&run.object.id));
        let added = deep.placed(dataset, added);
        Ok(Update {
            deep,
            dataset,
            runs,
            is_damaged,
            removed: removed.map(|run| run.about.span).collect(),
            added,
            old_ids,
            after,
            all: OnceCell::new(),
        })
    }

    fn all(&self) -> &[Placed] {
        self.all
            .get_or_init(|| self.deep.placed(self.dataset, self.after.iter()))
    }

    fn has_few_series(&self) -> bool {
        let entries = self.runs.iter().map(|run| run.hashes().len());
        entries.sum::<usize>() <= FEW_SERIES
    }

    fn adds_little(&self) -> bool {
        let sizes = self.added.iter().map(|(segment, _)| segment.object.bytes);
        sizes.sum::<u64>() <= FEW_BYTES
    }

    /// Whether no seal can make it stale. A seal replaces only the runs of an index with few series.
    fn is_safe_ahead(&self) -> bool {
        !self.has_few_series() || (self.removed.is_empty() && !self.adds_little())
    }

    /// The new run, and whether it takes the place of all the old ones.
    fn write(&self) -> Result<(Option<Staged>, bool)> {
        let afresh = || Ok((self.write_with(&[], self.all())?, true));
        let keeps_none = self.added.len() == self.after.len();
        if keeps_none || (self.is_damaged && !self.removed.is_empty()) {
            return afresh();
        }
        // A run for only some of its segments would make the index look whole.
        if self.is_damaged {
            return Ok((None, false));
        }
        if !self.removed.is_empty() || (self.has_few_series() && self.adds_little()) {
            match self.write_with(&self.runs, &self.added) {
                Err(Error::Damaged { .. }) if !self.removed.is_empty() => return afresh(),
                // A mend is on its way, and seals must not wait for it.
                Err(Error::Damaged { .. }) => {}
                outcome => return Ok((outcome?, true)),
            }
        }
        Ok((self.write_with(&[], &self.added)?, false))
    }

    fn write_with(&self, old: &[Arc<IndexRun>], segments: &[Placed]) -> Result<Option<Staged>> {
        write_in_batches(self.deep, self.dataset, old, segments, |key, found| {
            self.decide(key, found)
        })
    }

    /// An old reading stands unless its segment may have gone. Then the segments that stay are asked.
    fn decide(&self, key: &[u8], Found { old, added }: Found) -> Result<Option<Newest>> {
        let time = match &old {
            Some(old) if self.removed.contains(old.reading.time) => old.reading.time,
            _ => return Ok(newer(old, added)),
        };
        let mut of_kept = None;
        for (segment, epoch) in self.all().iter().rev() {
            let span = segment.outline.span;
            let is_past = |known: &Newest| span.end <= known.reading.time;
            let may_be_newest = span.start <= time && !added.iter().chain(&of_kept).any(is_past);
            if may_be_newest && self.old_ids.contains(&segment.object.id) {
                of_kept = newer(segment.newest(key, *epoch)?, of_kept);
            }
        }
        if let Some((kept, added)) = of_kept.as_ref().zip(added.as_ref())
            && (kept.reading.time, kept.epoch) == (added.reading.time, added.epoch)
        {
            return self.newest_in_order(key, kept.epoch);
        }
        Ok(newer(of_kept, added))
    }

    /// Between segments of one epoch only their order decides.
    fn newest_in_order(&self, key: &[u8], epoch: Epoch) -> Result<Option<Newest>> {
        let mut best = None;
        for (segment, _) in self.all().iter().filter(|(_, own)| *own == epoch) {
            best = newer(best, segment.newest(key, epoch)?);
        }
        Ok(best)
    }
}

/// One run of the `old` runs and the segments. `decide` gives each key its entry, or none.
fn write_in_batches(
    deep: &Arc<DeepStore>,
    dataset: &str,
    old: &[Arc<IndexRun>],
    segments: &[Placed],
    decide: impl FnMut(&[u8], Found) -> Result<Option<Newest>>,
) -> Result<Option<Staged>> {
    let sources_of = |earlier: Option<&Staged>, batch: &[Placed]| -> Result<Vec<Source>> {
        let mut sources = Vec::new();
        if let Some(staged) = earlier {
            let run = IndexRun::open(&deep.cache, dataset, staged.object())?;
            sources.push(Source::of_run(&Arc::new(run))?);
        }
        for (segment, epoch) in batch {
            sources.push(Source::of_segment(segment, *epoch)?);
        }
        Ok(sources)
    };
    let mut batches = segments.chunks(MOST_SEGMENTS);
    let last = batches.next_back().unwrap_or_default();
    let mut earlier: Option<Staged> = None;
    for batch in batches {
        let sources = sources_of(earlier.as_ref(), batch)?;
        earlier = merge::write(deep, sources, 0, |_, found| Ok(found.added))?;
    }
    let mut sources: Vec<Source> = old.iter().map(Source::of_run).collect::<Result<_>>()?;
    sources.extend(sources_of(earlier.as_ref(), last)?);
    merge::write(deep, sources, old.len(), decide)
}

impl DeepStore {
    /// Does those parts of a commit's indexing that are long, and that no seal can undo. Keep the result until the commit.
    pub fn index_ahead(self: &Arc<Self>, changes: &mut Vec<Change>) -> Result<Vec<Staged>> {
        self.index_where(changes, |update| update.is_safe_ahead())
    }

    /// Turns each `Segments` into `Merged`, and adds the changes of the indexes.
    pub(crate) fn index(self: &Arc<Self>, changes: &mut Vec<Change>) -> Result<Vec<Staged>> {
        self.index_where(changes, |_| true)
    }

    fn index_where(
        self: &Arc<Self>,
        changes: &mut Vec<Change>,
        is_wanted: impl Fn(&Update) -> bool,
    ) -> Result<Vec<Staged>> {
        let mut datasets = BTreeSet::new();
        for change in changes.iter() {
            if let Change::Segments { dataset, .. } = change {
                datasets.insert(dataset.clone());
            }
        }
        if datasets.is_empty() {
            return Ok(Vec::new());
        }
        let pin = self.pin(DAY);
        let after = pin.manifest.segments_after(&datasets, changes.iter())?;
        let is_done =
            |change: &&Change| matches!(change, Change::Merged { .. } | Change::Index { .. });
        let done = changes.iter().filter(is_done);
        let before = pin.manifest.segments_after(&datasets, done)?;
        let no_state = DatasetState::default();
        let mut staged = Vec::new();
        for (dataset, state) in &after {
            let was = before.get(dataset).unwrap_or(&no_state);
            let update = Update::new(self, &pin, dataset, was, &state.segments)?;
            if !is_wanted(&update) {
                datasets.remove(dataset);
                continue;
            }
            if update.added.is_empty() && update.removed.is_empty() {
                continue;
            }
            let (run, replaces) = update.write()?;
            let old = state.index.iter().filter(|_| replaces);
            changes.push(Change::Index {
                dataset: dataset.to_owned(),
                remove: old.map(|object| object.id).collect(),
                add: run.as_ref().map(Staged::object),
            });
            staged.extend(run);
        }
        for change in changes {
            if let Change::Segments { dataset, swap } = change
                && datasets.contains(dataset)
            {
                *change = Change::Merged {
                    dataset: dataset.clone(),
                    swap: swap.clone(),
                };
            }
        }
        Ok(staged)
    }

    /// The index of these segments, as one run.
    pub fn build_index(
        self: &Arc<Self>,
        dataset: &str,
        segments: &[SegmentRun],
    ) -> Result<Option<Staged>> {
        let segments = self.placed(dataset, segments.iter());
        write_in_batches(self, dataset, &[], &segments, |_, found| Ok(found.added))
    }

    fn placed<'r>(&self, dataset: &str, runs: impl Iterator<Item = &'r SegmentRun>) -> Vec<Placed> {
        runs.map(|run| (self.segment(dataset, run), run.last))
            .collect()
    }

    /// Merges the newest runs of a dataset's index once they outweigh an older one, or with `all` in any case.
    /// Gives the change to commit, with its upload. It gives up when `go_on` fails.
    pub fn merge_index(
        self: &Arc<Self>,
        dataset: &str,
        all: bool,
        mut go_on: impl FnMut() -> bool,
    ) -> Result<Option<(Change, Option<Staged>)>> {
        let pin = self.pin(DAY);
        let runs = pin
            .dataset(dataset)
            .map_or(&[][..], |version| version.index.runs());
        let size =
            |runs: &[Arc<IndexRun>]| -> usize { runs.iter().map(|run| run.hashes().len()).sum() };
        let is_due = |start: &usize| {
            let (first, rest) = runs[*start..].split_at(1);
            (all && !rest.is_empty()) || (rest.len() + 1 >= FAN_IN && size(first) <= size(rest))
        };
        let Some(start) = (0..runs.len()).find(is_due) else {
            return Ok(None);
        };
        let runs = &runs[start..];
        let sources = runs.iter().map(Source::of_run).collect::<Result<_>>()?;
        let mut keys = 0_u64;
        let merged = merge::write(self, sources, 0, |_, found| {
            keys += 1;
            if keys.is_multiple_of(4096) && !go_on() {
                return Err(Error::Stale);
            }
            Ok(found.added)
        });
        let merged = match merged {
            Err(Error::Stale) => return Ok(None),
            merged => merged?,
        };
        let change = Change::Index {
            dataset: dataset.to_owned(),
            remove: runs.iter().map(|run| run.object.id).collect(),
            add: merged.as_ref().map(Staged::object),
        };
        Ok(Some((change, merged)))
    }
}
