//! A job as its caller sees it, and what a job has at hand while it runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_catalog::{Catalog, Definitions};
use weir_core::format::Magic;
use weir_core::registry::Filter;
use weir_core::time::{Nanos, Span};
use weir_store::history::{JobId, Place};
use weir_store::manifest::{Change, DatasetState};
use weir_store::store::FolderStore;
use weir_store::{Deep, DeepOptions, Pin, Staged, Stop, SystemClock};

use crate::{Batch, Choices, Error, Result, Upload};

pub enum Request {
    Import(Upload, Box<Choices>),
    Undo {
        import: JobId,
    },
    Reprocess {
        dataset: String,
    },
    /// What a reprocess would change, if these definitions were applied first.
    Preview {
        dataset: String,
        with: Box<Definitions>,
    },
    Rollback {
        dataset: String,
    },
    Verify {
        dataset: Option<String>,
    },
    Delete {
        dataset: String,
        filter: Filter,
        span: Span,
    },
    Retention {
        dataset: String,
    },
    Mend {
        dataset: String,
    },
}

impl Request {
    /// The kind of job, its dataset, and whether it stores nothing, not even its report.
    pub(crate) fn describe(&self) -> (&'static str, Option<String>, bool) {
        match self {
            Request::Import(_, choices) => ("import", choices.dataset.clone(), choices.dry_run),
            Request::Undo { .. } => ("undo", None, false),
            Request::Reprocess { dataset } => ("reprocess", Some(dataset.clone()), false),
            Request::Preview { dataset, .. } => ("reprocess", Some(dataset.clone()), true),
            Request::Rollback { dataset } => ("rollback", Some(dataset.clone()), false),
            Request::Verify { dataset } => ("verify", dataset.clone(), false),
            Request::Delete { dataset, .. } => ("delete", Some(dataset.clone()), false),
            Request::Mend { dataset } => ("mend", Some(dataset.clone()), false),
            Request::Retention { dataset } => ("retention", Some(dataset.clone()), false),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Job {
    pub id: u64,
    pub kind: String,
    pub dataset: Option<String>,
    pub dry_run: bool,
    pub state: JobState,
    pub submitted: String,
    pub finished: Option<String>,
    /// The share of its input that it has read, from 0 to 1.
    pub progress: f64,
    pub error: Option<String>,
    /// What it did, or would do. The keys depend on the kind.
    #[schema(value_type = Option<Object>)]
    pub report: Option<serde_json::Value>,
    /// Whether it failed for want of the store, and not for what it was given.
    #[serde(skip)]
    pub may_pass: bool,
}

#[derive(Default)]
pub(crate) struct Progress {
    pub done: Arc<AtomicU64>,
    pub total: AtomicU64,
    pub cancelled: AtomicBool,
}

impl Progress {
    pub fn share(&self) -> f64 {
        (self.done.load(Ordering::Relaxed) as f64 / self.total.load(Ordering::Relaxed).max(1) as f64).min(1.0)
    }
}

/// What a job leaves to be committed, together with its report.
#[derive(Default)]
pub(crate) struct Outcome {
    pub report: serde_json::Value,
    pub changes: Vec<Change>,
    pub staged: Vec<Staged>,
    /// Applied just before the commit.
    pub definitions: Definitions,
    /// Makes the job fail, with its report.
    pub complaint: Option<String>,
}

impl Outcome {
    pub fn reporting(report: impl Serialize) -> Outcome {
        Outcome { report: serde_json::json!(report), ..Outcome::default() }
    }
}

pub(crate) struct Context<'a> {
    pub batch: &'a Batch,
    pub id: JobId,
    pub progress: &'a Progress,
}

/// A dataset with nothing hot, as a job finds it.
pub(crate) struct Settled {
    pub pin: Pin,
    pub state: DatasetState,
    pub catalog: Arc<Catalog>,
    /// The job's own place.
    pub place: Place,
}

impl Context<'_> {
    pub fn go_on(&self) -> Result<()> {
        if self.progress.cancelled.load(Ordering::Relaxed) || self.batch.stop.is_requested() {
            Err(Error::Cancelled)
        } else {
            Ok(())
        }
    }

    /// Keeps compaction off the dataset until the job ends, seals, and pins.
    pub fn settle(&self, dataset: &str) -> Result<Settled> {
        self.batch.turns.spare(Some(dataset));
        self.look(dataset)
    }

    /// The same for work that changes nothing, and so need not hold compaction up.
    pub fn look(&self, dataset: &str) -> Result<Settled> {
        // Taken before the seal, so that this version is in the store by the time it is named there.
        let catalog = self.batch.live.catalog();
        self.batch.live.seal()?;
        let pin = self.batch.deep.pin(Nanos::MAX);
        let state = pin.manifest.datasets.get(dataset).cloned().unwrap_or_default();
        Ok(Settled { place: Place { epoch: pin.manifest.sealed, job: self.id }, pin, state, catalog })
    }

    pub fn catalog(&self, pin: &Pin, version: u64) -> Result<Arc<Catalog>> {
        let depth = self.batch.live.catalog().rules.max_json_depth;
        Ok(Arc::new(match pin.manifest.catalogs.get(&version) {
            Some((_, object)) => {
                Catalog::from_stored(version, self.batch.deep.read_document(Magic::Catalog, *object)?, depth)?
            }
            None if version == 0 => Catalog::empty(depth),
            None => return Err(weir_store::Error::Stale.into()),
        }))
    }

    pub fn folder(&self) -> Result<tempfile::TempDir> {
        Ok(tempfile::tempdir_in(&self.batch.options.scratch)?)
    }

    /// A store for a rebuild that is only looked at. Helpers cannot reach this folder, so theirs go to the real store, and become garbage.
    pub fn trial_store(&self) -> Result<(Arc<Deep>, tempfile::TempDir)> {
        if self.batch.live.helpers() > 0 {
            Ok((self.batch.deep.clone(), self.folder()?))
        } else {
            self.scratch_store()
        }
    }

    /// A store for results that are only looked at. It lasts as long as the folder.
    pub fn scratch_store(&self) -> Result<(Arc<Deep>, tempfile::TempDir)> {
        let folder = self.folder()?;
        let store = Arc::new(FolderStore::open(folder.path())?);
        Ok((
            Deep::open(DeepOptions {
                store,
                clock: Arc::new(SystemClock),
                seed: 0,
                cache_bytes: 0,
                stop: Stop::default(),
            })?,
            folder,
        ))
    }
}
