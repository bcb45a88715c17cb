//! Merges raw chunks, and keeps apart what the seal kept apart.
//!
//! A merged chunk goes only when its newest part has expired, so where there is a retention it
//! covers no more time than that retention's slack.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use weir_catalog::Catalog;
use weir_format::Magic;
use weir_model::Epoch;
use weir_model::time::{DAY, Nanos};
use weir_pipeline::datasets::is_kept_apart;
use weir_store::logs::{LogReader, LogUpload};
use weir_store::manifest::{Change, Manifest};
use weir_store::raw::{Chunk, Joined};
use weir_store::{DeepStore, Result};

use crate::compact::Compacted;
use crate::merge_commits::Merged;
use crate::retention::Retention;
use crate::tiers::{Effort, next_merge};

/// An erase writes whole chunks again, so they stay small.
const RAW_BYTES: u64 = 32 << 20;

/// The chunks that may be merged with each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Family<'a> {
    /// `None` for mixed chunks.
    dataset: Option<&'a str>,
    /// Set for a source that has chunks of its own.
    source: Option<&'a str>,
}

impl<'a> Family<'a> {
    fn of(chunk: &'a Chunk, catalog: &Catalog) -> Family<'a> {
        let dataset = chunk.about.sole_dataset();
        let sources = &chunk.about.sources;
        let is_apart = |source: &&str| {
            let mapping = catalog.rules.sources.get(*source);
            dataset.is_some()
                && sources.len() == 1
                && mapping.is_some_and(|mapping| is_kept_apart(mapping))
        };
        Family {
            dataset,
            source: sources.first().map(String::as_str).filter(is_apart),
        }
    }
}

pub(crate) struct RawCompaction<'a> {
    pub deep: &'a Arc<DeepStore>,
    pub catalog: &'a Catalog,
    pub effort: Effort,
}

impl RawCompaction<'_> {
    /// The inputs of each family's next merge, among the chunks that were sealed by `sealed`.
    pub fn next_merges(&self, manifest: &Manifest, sealed: Epoch) -> Vec<Vec<Chunk>> {
        let mut families: BTreeMap<Family, Vec<&Chunk>> = BTreeMap::new();
        for chunk in manifest.raw.iter().filter(|chunk| chunk.last <= sealed) {
            let family = Family::of(chunk, self.catalog);
            families.entry(family).or_default().push(chunk);
        }
        let mut merges = Vec::new();
        for chunks in families.values() {
            if let Some(range) = self.due(chunks) {
                merges.push(chunks[range].iter().copied().cloned().collect());
            }
        }
        merges
    }

    fn due(&self, chunks: &[&Chunk]) -> Option<Range<usize>> {
        let sizes = Vec::from_iter(chunks.iter().map(|chunk| chunk.object.bytes));
        let slacks = Vec::from_iter(chunks.iter().map(|chunk| self.slack(chunk)));
        let expire_together = |a: usize, b: usize| {
            let (one, other) = (&chunks[a].about, &chunks[b].about);
            let first = one.first_due().min(other.first_due());
            let last = one.newest.max(other.newest);
            last.saturating_sub(first) <= slacks[a].min(slacks[b])
        };
        next_merge(&sizes, RAW_BYTES, self.effort, expire_together)
    }

    /// How long a merge may put off a chunk's expiry.
    fn slack(&self, chunk: &Chunk) -> Nanos {
        let datasets = chunk.about.datasets.iter();
        let retentions = datasets.filter_map(|name| Retention::of(self.catalog, name, 0));
        let least = retentions.map(|retention| retention.slack).min();
        least.unwrap_or(Nanos::MAX)
    }

    /// `None` if a job has replaced one of them since they were chosen.
    pub fn merge(&self, inputs: &[Chunk]) -> Result<Option<Merged>> {
        let pin = self.deep.pin(DAY);
        if !inputs
            .iter()
            .all(|input| is_listed(&pin.manifest.raw, input))
        {
            return Ok(None);
        }
        let mut upload = LogUpload::begin(self.deep, Magic::Raw)?;
        if inputs.windows(2).all(|pair| pair[0].last < pair[1].first) {
            for chunk in inputs {
                upload.copy(LogReader::new(self.deep, Magic::Raw, chunk.object))?;
            }
        } else {
            // A drop or a change of rules has brought chunks of the same epochs into one family.
            for record in Joined::new(self.deep, inputs) {
                upload.push(&record?.encode().concat())?;
            }
        }
        let staged = upload.finish()?;
        let mut merged = Chunk {
            object: staged.object(),
            ..inputs[0].clone()
        };
        for chunk in &inputs[1..] {
            merged.first = merged.first.min(chunk.first);
            merged.last = merged.last.max(chunk.last);
            merged.about.absorb(&chunk.about);
        }
        let counts = Compacted {
            merges: 1,
            merged_objects: inputs.len() as u64,
            bytes_before: inputs.iter().map(|chunk| chunk.object.bytes).sum(),
            bytes_after: staged.object().bytes,
        };
        let change = Change::RawMerged {
            inputs: inputs.to_vec(),
            merged,
        };
        Ok(Some(Merged {
            change,
            staged: vec![staged],
            counts,
        }))
    }
}

/// The manifest has its chunks in order of their last epochs, so a listed one is soon found.
fn is_listed(all: &[Chunk], chunk: &Chunk) -> bool {
    let start = all.partition_point(|other| other.last < chunk.last);
    all[start..].contains(chunk) || all[..start].contains(chunk)
}
