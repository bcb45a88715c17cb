//! Makes a dataset again from its raw archive, as some history says it should be.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use weir_catalog::Catalog;
use weir_pipeline::Piece;
use weir_store::history::{History, Place};
use weir_store::manifest::{Change, Object, Run, Swap};
use weir_store::{DeepStore, Segment};

use crate::archive::{Archive, Replaced, What};
use crate::context::{Context, Settled};
use crate::dataflow::{self, Built, FileOutcome, Stage};
use crate::job::Outcome;
use crate::{Error, Result};

/// What to make again, and where to put it.
#[derive(Clone, Copy)]
pub(crate) struct Rebuild<'a> {
    pub context: &'a Context<'a>,
    pub settled: &'a Settled,
    pub deep: &'a Arc<DeepStore>,
    pub dataset: &'a str,
    pub history: &'a History,
    /// A version that `history` names and that may not be stored.
    pub planned: &'a Arc<Catalog>,
}

#[derive(Default)]
pub(crate) struct Rebuilt {
    pub built: Built,
    pub replaced: Replaced,
}

impl Rebuilt {
    /// Adds what was made of a later share.
    pub fn append(&mut self, later: Rebuilt) {
        self.built.segments.extend(later.built.segments);
        self.built.rejects.extend(later.built.rejects);
        self.built.tallies.extend(later.built.tallies);
        self.replaced.sources.extend(later.replaced.sources);
        self.replaced.fields.extend(later.replaced.fields);
    }
}

/// From what arrived in `share`.
pub(crate) fn rebuild_share(work: Rebuild, share: Range<Place>) -> Result<Rebuilt> {
    let Rebuild {
        context,
        settled,
        deep,
        dataset,
        history,
        planned,
    } = work;
    let mut archive = Archive::new(context, settled, dataset, history, planned);
    archive.share = share;
    let built = dataflow::build(context, deep, dataset, |loader| {
        let mut open = None;
        archive.walk(&mut |arrival| {
            let deletes = history.deletes_after(arrival.place);
            let stage = |file: Option<&str>| Stage {
                catalog: arrival.catalog.clone(),
                deletes: deletes.to_vec(),
                file: file.map(str::to_owned),
            };
            match &arrival.what {
                What::Input(input) => {
                    let rules = &arrival.catalog.rules;
                    let wanted = Some((rules.version, rules.variant, deletes.len()));
                    if std::mem::replace(&mut open, wanted) != wanted {
                        loader.begin(stage(None));
                    }
                    for piece in Piece::split(input, arrival.time, rules) {
                        loader.piece(arrival.place.epoch, piece)?;
                    }
                    Ok(())
                }
                What::File {
                    name,
                    message,
                    content,
                } => {
                    open = None;
                    loader.begin(stage(Some(name)));
                    match loader.file(arrival.place.epoch, message, *content)? {
                        FileOutcome::Read { .. } => Ok(()),
                        // Dropping the file would take all of its readings away without a word.
                        FileOutcome::Unreadable(fault) => Err(Error::Refused(format!(
                            "{name} cannot be read under the rules of source {:?}: {fault}",
                            arrival.source
                        ))),
                    }
                }
            }
        })
    })?;
    Ok(Rebuilt {
        built,
        replaced: archive.replaced,
    })
}

impl Built {
    pub fn by_rule(&self) -> BTreeMap<Arc<str>, u64> {
        let mut by_rule = BTreeMap::new();
        for (rule, count) in self.tallies.iter().flat_map(|tally| &tally.by_rule) {
            *by_rule.entry(rule.clone()).or_default() += count;
        }
        by_rule
    }

    pub fn open(&self, deep: &DeepStore) -> Result<Vec<Arc<Segment>>> {
        Ok(self
            .segments
            .iter()
            .map(|staged| deep.open_segment(staged))
            .collect::<weir_store::Result<_>>()?)
    }

    /// Adds the changes that put what was built at `place`: after all that is there, or in place of `old`.
    pub fn install(
        self,
        dataset: &str,
        place: Place,
        old: Option<&Settled>,
        history: History,
        outcome: &mut Outcome,
    ) {
        fn swap<T>(
            old: &[Run<T>],
            first: u64,
            last: u64,
            new: impl Iterator<Item = (Object, T)>,
        ) -> Swap<T> {
            Swap {
                remove: old.iter().map(|run| run.object.id).collect(),
                add: new
                    .map(|(object, about)| Run {
                        object,
                        first,
                        last,
                        about,
                    })
                    .collect(),
            }
        }
        let first = if old.is_some() { 0 } else { place.epoch };
        let state = old.map(|old| old.state.clone()).unwrap_or_default();
        let dataset = dataset.to_owned();
        let segments = swap(
            &state.segments,
            first,
            place.epoch,
            self.segments.iter().map(|staged| (staged.object(), ())),
        );
        let rejects = swap(
            &state.rejects,
            first,
            place.epoch,
            self.rejects
                .iter()
                .map(|(staged, count)| (staged.object(), *count)),
        );
        outcome.changes.extend([
            Change::Segments {
                dataset: dataset.clone(),
                swap: segments,
            },
            Change::Rejects {
                dataset: dataset.clone(),
                swap: rejects,
            },
            Change::History { dataset, history },
        ]);
        outcome.staged.extend(
            self.segments
                .into_iter()
                .chain(self.rejects.into_iter().map(|(staged, _)| staged)),
        );
    }
}
