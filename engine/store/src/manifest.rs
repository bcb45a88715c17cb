//! The manifest lists all that the deep store holds. A commit is a list of changes to it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_format::record::Positions;
use weir_format::segment::Outline;
use weir_model::Epoch;
use weir_model::time::{Nanos, Span};

use crate::history::{History, JobId};
pub use crate::raw::RawContents;
use crate::{Error, Result};

const KEPT_REPORTS: usize = 200;
const KEPT_REVISIONS: usize = 16;

/// Unique for ever, since each writer has an epoch of its own and counts what it uploads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectId {
    pub writer: u64,
    pub number: u64,
}

impl ObjectId {
    pub(crate) fn parse(name: &str) -> Option<ObjectId> {
        let (writer, number) = name.strip_suffix(".weir")?.split_once('-')?;
        Some(ObjectId {
            writer: writer.parse().ok()?,
            number: number.parse().ok()?,
        })
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:06}-{:010}.weir", self.writer, self.number)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object {
    pub id: ObjectId,
    pub bytes: u64,
}

/// An object that holds what came of some epochs. Where two hold the same reading, the later wins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run<T = ()> {
    pub object: Object,
    pub first: Epoch,
    pub last: Epoch,
    pub about: T,
}

pub type SegmentRun = Run<Arc<Outline>>;

/// The times at which a job may have changed a dataset's readings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revised {
    pub revision: u64,
    pub span: Span,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DatasetState {
    pub segments: Vec<SegmentRun>,
    /// The runs of its series index, in the order of their commits.
    pub index: Vec<Object>,
    /// Logs of rejects, each with how many it holds.
    pub rejects: Vec<Run<u64>>,
    pub history: History,
    /// The store's revision when a job last changed its readings.
    pub revision: u64,
    /// Its latest revisions, oldest first. The first stands for all before it too.
    pub revised: Vec<Revised>,
    /// Set while it may hold what an older revision of the pipeline read otherwise than this one does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outdated: Option<Outdated>,
}

/// What is known of a rebuild of a dataset that an older revision of the pipeline read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outdated {
    Unchecked,
    Differs(RebuildCounts),
    /// An imported file can no longer be read under its rules.
    Unreadable {
        reason: String,
    },
}

/// What a rebuild would do to a dataset's readings and rejects.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RebuildCounts {
    pub added: u64,
    pub changed: u64,
    pub removed: u64,
    pub rejects_before: u64,
    pub rejects_after: u64,
}

impl DatasetState {
    /// The times at which jobs have changed its readings since a revision of the store.
    pub fn revised_since(&self, revision: u64) -> impl Iterator<Item = Span> + '_ {
        let later = self
            .revised
            .iter()
            .filter(move |one| one.revision > revision);
        later.map(|one| one.span)
    }

    fn revise(&mut self, revision: u64, span: Span) {
        self.revision = revision;
        self.revised.push(Revised { revision, span });
        if self.revised.len() > KEPT_REVISIONS {
            self.revised.remove(0);
            self.revised[0].span = Span::ALL;
        }
    }

    fn objects(&self) -> impl Iterator<Item = Object> + '_ {
        let segments = self.segments.iter().map(|run| run.object);
        let rejects = self.rejects.iter().map(|run| run.object);
        let files = self.history.imports.iter().flat_map(|import| &import.files);
        let index = self.index.iter().copied();
        segments
            .chain(index)
            .chain(rejects)
            .chain(files.map(|file| file.object))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// Every epoch up to this one is in the deep store.
    pub sealed: Epoch,
    /// It rises whenever a job changes any reading.
    pub revision: u64,
    /// The revision at which a dataset was last dropped.
    #[serde(default)]
    pub dropped_at: u64,
    /// For each journal that has written here, the last of its epochs that was sealed.
    pub journals: BTreeMap<String, Epoch>,
    /// Each catalog version, with the epoch that introduced it.
    pub catalogs: BTreeMap<u64, (Epoch, Object)>,
    pub positions: BTreeMap<String, Positions>,
    pub raw: Vec<Run<RawContents>>,
    /// The name is empty for rejects that belong to no dataset.
    pub datasets: BTreeMap<String, DatasetState>,
    /// The jobs that have been accepted and have not ended, each with the objects that hold its request.
    pub accepted: BTreeMap<JobId, Vec<Object>>,
    /// The last job of the backup that the store was restored from. None up to it is run here.
    #[serde(default)]
    pub restored_job: JobId,
    /// The reports of the latest jobs.
    pub reports: BTreeMap<JobId, Object>,
    /// What alerts and publishers remember, by name.
    #[serde(default)]
    pub states: BTreeMap<String, Object>,
    /// By dataset and field, the unit that messages first named for a field that has none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub units: BTreeMap<String, BTreeMap<String, String>>,
    /// The revision of the pipeline that last opened the store. Revision 1 recorded none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pipeline: Option<u32>,
    /// Set by a restore. No source is read and nothing is sent, since the original may still be doing both.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// When it was last resumed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resumed: Option<Nanos>,
}

/// Puts `add` in place of `remove`, which must all be live.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Swap<T> {
    pub remove: Vec<ObjectId>,
    pub add: Vec<Run<T>>,
}

impl<T: Clone> Swap<T> {
    pub fn adding(run: Run<T>) -> Swap<T> {
        Swap {
            remove: Vec::new(),
            add: vec![run],
        }
    }

    /// One object in place of these neighbours.
    pub fn merging(runs: &[Run<T>], merged: Option<Object>, about: T) -> Swap<T> {
        let first = runs[0].first;
        let last = runs[runs.len() - 1].last;
        let add = merged.map(|object| Run {
            object,
            first,
            last,
            about,
        });
        Swap {
            remove: runs.iter().map(|run| run.object.id).collect(),
            add: add.into_iter().collect(),
        }
    }

    /// Compaction's choice of what it may merge depends on where this puts the new runs.
    pub fn apply(&self, runs: &mut Vec<Run<T>>) -> Result<()> {
        let before = runs.len();
        let index = runs
            .iter()
            .position(|run| self.remove.contains(&run.object.id));
        runs.retain(|run| !self.remove.contains(&run.object.id));
        if before - runs.len() != self.remove.len() {
            return Err(Error::Stale);
        }
        let index = index.unwrap_or(runs.len());
        runs.splice(index..index, self.add.iter().cloned());
        // The sort is stable, and runs of the same epochs keep the order they were given in.
        runs.sort_by_key(|run| run.last);
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Sealed {
        journal: String,
        through: Epoch,
    },
    Catalog {
        version: u64,
        epoch: Epoch,
        object: Object,
    },
    /// Moves some of a source's positions, or with `None` forgets them all.
    Positions {
        source: String,
        moved: Option<Positions>,
    },
    /// Adds to [`Manifest::units`].
    Units(BTreeMap<String, BTreeMap<String, String>>),
    Raw(Swap<RawContents>),
    /// Drops those of these raw chunks that have not been merged meanwhile.
    RawExpired(Vec<ObjectId>),
    /// Stale unless the inputs are listed just so, since `merged` would undo a rename.
    RawMerged {
        inputs: Vec<Run<RawContents>>,
        merged: Run<RawContents>,
    },
    /// Lists a dataset's raw chunks under another name, or with `to` empty under none.
    RawRenamed {
        from: String,
        to: String,
    },
    /// Adds, changes or removes readings. A commit stores it as `Merged` and `Index`.
    #[serde(skip)]
    Segments {
        dataset: String,
        swap: Swap<Arc<Outline>>,
    },
    /// Swaps segments, and leaves the series index as it is.
    Merged {
        dataset: String,
        swap: Swap<Arc<Outline>>,
    },
    /// Puts a run of the series index in place of `remove`, or else after the others.
    Index {
        dataset: String,
        remove: Vec<ObjectId>,
        add: Option<Object>,
    },
    /// Forgets a dataset's state, its units and the database that owns it.
    Dropped {
        dataset: String,
    },
    /// Makes this commit's link a checkpoint, so that the earlier links become garbage.
    Checkpoint,
    /// Stores a job until its `Report`.
    Accepted {
        job: JobId,
        objects: Vec<Object>,
    },
    Rejects {
        dataset: String,
        swap: Swap<u64>,
    },
    History {
        dataset: String,
        history: History,
        /// No reading outside it has changed.
        changed: Span,
    },
    Report {
        job: JobId,
        object: Object,
    },
    State {
        name: String,
        object: Option<Object>,
    },
    /// Another revision of the pipeline takes over, so every dataset so far is outdated and unchecked.
    Pipeline {
        revision: u32,
    },
    /// Replaces the mark of an outdated dataset, or with `None` clears it.
    Checked {
        dataset: String,
        outdated: Option<Outdated>,
    },
    /// Gives a renamed dataset the mark that it had.
    Outdated {
        dataset: String,
        outdated: Outdated,
    },
    /// Clears [`Manifest::paused`].
    Resumed {
        time: Nanos,
    },
}

impl Manifest {
    /// A copy with these changes.
    pub(crate) fn after(&self, changes: &[Change]) -> Result<Manifest> {
        let mut manifest = self.clone();
        for change in changes {
            manifest.apply(change)?;
        }
        Ok(manifest)
    }

    /// Only the segments and indexes of these datasets, after the changes. Nothing else is copied.
    pub(crate) fn segments_after<'c>(
        &self,
        datasets: &BTreeSet<String>,
        changes: impl Iterator<Item = &'c Change>,
    ) -> Result<BTreeMap<String, DatasetState>> {
        let mut part = Manifest::default();
        for name in datasets {
            if let Some(state) = self.datasets.get(name) {
                let copy = part.dataset(name);
                copy.segments.clone_from(&state.segments);
                copy.index.clone_from(&state.index);
            }
        }
        for change in changes {
            if let Change::Segments { dataset, .. }
            | Change::Merged { dataset, .. }
            | Change::Index { dataset, .. }
            | Change::Dropped { dataset } = change
                && datasets.contains(dataset)
            {
                part.apply(change)?;
            }
        }
        Ok(part.datasets)
    }

    /// After an error the manifest is half changed, so apply to a copy.
    pub(crate) fn apply(&mut self, change: &Change) -> Result<()> {
        match change {
            Change::Sealed { journal, through } => {
                assert!(*through >= self.sealed, "seals out of order");
                self.sealed = *through;
                self.journals.insert(journal.clone(), *through);
            }
            Change::Catalog {
                version,
                epoch,
                object,
            } => {
                self.catalogs.insert(*version, (*epoch, *object));
            }
            Change::Positions {
                source,
                moved: None,
            } => {
                self.positions.remove(source);
            }
            Change::Positions {
                source,
                moved: Some(moved),
            } => weir_format::record::advance(
                self.positions.entry(source.clone()).or_default(),
                moved,
            ),
            Change::Units(added) => {
                for (dataset, fields) in added {
                    let known = self.units.entry(dataset.clone()).or_default();
                    known.extend(fields.clone());
                }
            }
            Change::Raw(swap) => swap.apply(&mut self.raw)?,
            Change::RawMerged { inputs, merged } => {
                if !inputs.iter().all(|input| self.raw.contains(input)) {
                    return Err(Error::Stale);
                }
                let swap = Swap {
                    remove: inputs.iter().map(|input| input.object.id).collect(),
                    add: vec![merged.clone()],
                };
                swap.apply(&mut self.raw)?
            }
            Change::RawRenamed { from, to } => {
                for chunk in &mut self.raw {
                    chunk.about.rename(from, to);
                }
            }
            Change::RawExpired(chunks) => {
                self.raw.retain(|chunk| !chunks.contains(&chunk.object.id))
            }
            Change::Segments { dataset, swap } | Change::Merged { dataset, swap } => {
                swap.apply(&mut self.dataset(dataset).segments)?
            }
            Change::Index {
                dataset,
                remove,
                add,
            } => {
                let runs = &mut self.dataset(dataset).index;
                let first = runs.iter().position(|run| remove.contains(&run.id));
                if runs.extract_if(.., |run| remove.contains(&run.id)).count() < remove.len() {
                    return Err(Error::Stale);
                }
                let place = first.unwrap_or(runs.len());
                runs.splice(place..place, *add);
            }
            Change::Dropped { dataset } => {
                self.revision += 1;
                self.dropped_at = self.revision;
                self.datasets.remove(dataset);
                self.units.remove(dataset);
                if let Some(owners) = self.positions.get_mut("") {
                    owners.remove(dataset);
                }
            }
            Change::Checkpoint => {}
            Change::Accepted { job, objects } => {
                self.accepted.insert(*job, objects.clone());
            }
            Change::Rejects { dataset, swap } => swap.apply(&mut self.dataset(dataset).rejects)?,
            Change::History {
                dataset,
                history,
                changed,
            } => {
                self.revision += 1;
                let revision = self.revision;
                let dataset = self.dataset(dataset);
                dataset.history = history.clone();
                dataset.revise(revision, *changed);
            }
            Change::State {
                name,
                object: Some(object),
            } => {
                self.states.insert(name.clone(), *object);
            }
            Change::State { name, object: None } => {
                self.states.remove(name);
            }
            Change::Pipeline { revision } => {
                self.pipeline = Some(*revision);
                for (name, state) in &mut self.datasets {
                    if !name.is_empty() {
                        state.outdated = Some(Outdated::Unchecked);
                    }
                }
            }
            Change::Checked { dataset, outdated } => {
                // A check that ends just after a reprocess must not bring the mark back.
                if let Some(state) = self.datasets.get_mut(dataset)
                    && state.outdated.is_some()
                {
                    state.outdated.clone_from(outdated);
                }
            }
            Change::Outdated { dataset, outdated } => {
                self.dataset(dataset).outdated = Some(outdated.clone());
            }
            Change::Resumed { time } => {
                self.paused = false;
                self.resumed = Some(*time);
            }
            Change::Report { job, object } => {
                self.accepted.remove(job);
                self.reports.insert(*job, *object);
                if self.reports.len() > KEPT_REPORTS {
                    self.reports.pop_first();
                }
            }
        }
        Ok(())
    }

    fn dataset(&mut self, name: &str) -> &mut DatasetState {
        self.datasets.entry(name.to_owned()).or_default()
    }

    /// The highest id of a job that is stored, or whose report is.
    pub fn last_job(&self) -> JobId {
        let reported = self.reports.keys().next_back();
        let accepted = self.accepted.keys().next_back();
        reported.max(accepted).copied().unwrap_or(0)
    }

    pub fn objects(&self) -> impl Iterator<Item = Object> + '_ {
        let catalogs = self.catalogs.values().map(|(_, object)| *object);
        let raw = self.raw.iter().map(|run| run.object);
        let datasets = self.datasets.values().flat_map(|dataset| dataset.objects());
        // One imported file may feed several datasets.
        let mut seen = BTreeSet::new();
        let datasets = datasets.filter(move |object| seen.insert(object.id));
        let documents = self.reports.values().chain(self.states.values());
        let documents = documents.chain(self.accepted.values().flatten()).copied();
        catalogs.chain(raw).chain(datasets).chain(documents)
    }
}
