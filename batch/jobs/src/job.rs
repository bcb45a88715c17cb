//! A job as its caller sees it, and as the leader runs it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use utoipa::ToSchema;
use weir_catalog::{Action, Catalog, DefinitionKind, Edit, Given, Renaming, SqlOrigin};
use weir_import::Choices;
use weir_model::registry::Filter;
use weir_model::time::{Nanos, Span};
use weir_store::history::{History, JobId, Place};
use weir_store::manifest::Change;
use weir_store::{DeepStore, Staged};

use crate::context::{Context, Progress, Settled};
use crate::rewrite::NO_TIME;
use crate::schedule::{Needs, Scope};
use crate::{BatchLayer, Correction, Error, Held, Result, Upload};

/// Who has asked for the jobs that no user submits.
pub(crate) const WEIR: &str = "weir";

/// Its serialized form is stored, from when the job is accepted until it ends.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Import(Upload, Box<Choices>),
    Undo {
        import: JobId,
    },
    Reprocess {
        dataset: String,
    },
    /// What a reprocess would change, if these definitions were applied first.
    #[serde(skip)]
    Preview {
        dataset: String,
        with: Given,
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
    Correct {
        dataset: String,
        correction: Correction,
    },
    Rename {
        dataset: String,
        renaming: Renaming,
    },
    Erase {
        dataset: String,
        filter: Filter,
        span: Span,
        /// Only says what it would remove.
        preview: bool,
    },
    Drop {
        dataset: String,
    },
    Retention {
        dataset: String,
        /// Removes all that has expired, and not only what is cheap to remove.
        exact: bool,
    },
    Mend {
        dataset: String,
    },
}

impl Request {
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Request::Import(..) => "import",
            Request::Undo { .. } => "undo",
            Request::Reprocess { .. } | Request::Preview { .. } => "reprocess",
            Request::Rollback { .. } => "rollback",
            Request::Verify { .. } => "verify",
            Request::Delete { .. } => "delete",
            Request::Correct { .. } => "correct",
            Request::Rename { .. } => "rename",
            Request::Erase { .. } => "erase",
            Request::Drop { .. } => "drop",
            Request::Mend { .. } => "mend",
            Request::Retention { .. } => "retention",
        }
    }

    pub(crate) fn dataset(&self) -> Option<String> {
        match self {
            Request::Import(_, choices) => choices.dataset.clone(),
            Request::Undo { .. } => None,
            Request::Verify { dataset } => dataset.clone(),
            Request::Reprocess { dataset }
            | Request::Preview { dataset, .. }
            | Request::Rollback { dataset }
            | Request::Delete { dataset, .. }
            | Request::Mend { dataset }
            | Request::Correct { dataset, .. }
            | Request::Rename { dataset, .. }
            | Request::Erase { dataset, .. }
            | Request::Drop { dataset }
            | Request::Retention { dataset, .. } => Some(dataset.clone()),
        }
    }

    pub(crate) fn origin(&self) -> Option<&SqlOrigin> {
        match self {
            Request::Import(_, choices) => Some(&choices.result.as_ref()?.origin),
            _ => None,
        }
    }

    pub(crate) fn needs(&self, catalog: &Catalog) -> Needs {
        let scope = match self {
            Request::Import(_, choices) => {
                let source = choices.source.as_ref();
                let source = source.and_then(|name| catalog.definitions.sources.get(name));
                let of_source = source.and_then(|source| source.rules.dataset.as_ref());
                match choices.dataset.as_ref().or(of_source) {
                    Some(dataset) => Scope::of([dataset]),
                    None => Scope::Unknown,
                }
            }
            Request::Undo { .. } => Scope::Unknown,
            Request::Verify { dataset: None } => Scope::All,
            Request::Rename {
                dataset,
                renaming: Renaming::Dataset { to },
            } => Scope::of([dataset, to]),
            // Datasets share raw chunks and files, and another job could copy what is being erased.
            Request::Erase { preview: false, .. } | Request::Drop { .. } => Scope::Alone,
            // The empty name keeps two of them apart, since each would leave a shared chunk to the other.
            Request::Retention { dataset, .. } => Scope::of([dataset, &String::new()]),
            _ => Scope::of(&self.dataset()),
        };
        let mut needs = Needs::new(scope);
        needs.removes = matches!(self, Request::Delete { .. } | Request::Retention { .. });
        needs.moves_files = matches!(
            self,
            Request::Import(..) | Request::Undo { .. } | Request::Rename { .. }
        );
        needs
    }

    /// Whether it stores nothing, not even its report.
    pub(crate) fn is_dry_run(&self) -> bool {
        match self {
            Request::Import(_, choices) => choices.dry_run,
            Request::Preview { .. } => true,
            Request::Erase { preview, .. } => *preview,
            _ => false,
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
    /// For the import of a SQL result: the statement, and who ran it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub statement: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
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

impl Job {
    pub fn is_finished(&self) -> bool {
        !matches!(self.state, JobState::Queued | JobState::Running)
    }
}

/// What a job leaves to be committed, together with its report.
#[derive(Default)]
pub(crate) struct Outcome {
    pub report: serde_json::Value,
    pub changes: Vec<Change>,
    pub staged: Vec<Staged>,
    /// Set by a job that has stopped ingest for its last step.
    pub held: Option<Box<dyn Held>>,
    /// The successor of `held`'s catalog, which is committed with the changes.
    pub catalog: Option<Catalog>,
    /// For the audit log.
    pub edits: Vec<Edit>,
    /// Makes the job fail, with its report.
    pub failure: Option<String>,
}

impl Outcome {
    pub fn reporting(report: impl Serialize) -> Outcome {
        Outcome {
            report: serde_json::json!(report),
            ..Outcome::default()
        }
    }

    /// Stores a dataset's new history, and tells the audit log. No reading outside `changed` has changed.
    pub fn record(
        &mut self,
        dataset: &str,
        action: Action,
        history: History,
        changed: Option<Span>,
    ) {
        self.changes.push(Change::History {
            dataset: dataset.to_owned(),
            history,
            changed: changed.unwrap_or(NO_TIME),
        });
        self.edits.push(Edit {
            kind: DefinitionKind::Dataset,
            name: dataset.to_owned(),
            action,
        });
    }
}

/// A job on the leader, which alone can seal, change definitions and send tasks to followers.
pub(crate) struct RunningJob<'a> {
    pub batch: &'a BatchLayer,
    pub id: JobId,
    /// Who asked for it.
    pub by: String,
    pub context: Context<'a>,
}

impl<'a> RunningJob<'a> {
    pub fn new(batch: &'a BatchLayer, id: JobId, progress: &'a Progress) -> RunningJob<'a> {
        let context = Context {
            deep: &batch.deep,
            options: &batch.options,
            stop: &batch.stop,
            progress,
            max_json_depth: batch.ingest.catalog().rules.max_json_depth,
            first_units: batch.ingest.first_units(),
            give_way: None,
            catalogs: Default::default(),
        };
        RunningJob {
            batch,
            id,
            by: WEIR.to_owned(),
            context,
        }
    }

    /// Says which datasets a job has turned out to need, and waits for the earlier jobs on them.
    pub fn narrow<'n>(&self, datasets: impl IntoIterator<Item = &'n String>) -> Result<()> {
        let scope = Scope::of(datasets);
        self.batch.narrow(self.id, scope, self.context.progress);
        self.context.check_cancelled()
    }

    /// Keeps compaction off one of the job's datasets until the job ends.
    pub fn claim(&self, dataset: &str) -> Result<()> {
        if !self.batch.queue.claim(self.id, dataset) {
            let dataset = dataset.to_owned();
            return Err(Error::Overtaken { dataset });
        }
        self.batch.locks.claim_for_job(self.id, dataset);
        Ok(())
    }

    /// The same for any other dataset, unless another job is running on it. Add nothing to its history.
    pub fn try_claim(&self, dataset: &str) -> bool {
        let is_free = self.batch.queue.borrow(self.id, dataset);
        if is_free {
            self.batch.locks.claim_for_job(self.id, dataset);
        }
        is_free
    }

    /// Does the long part of the outcome's commit, so that ingest need not be held for it.
    pub fn index_ahead(&self, outcome: &mut Outcome) -> Result<()> {
        let staged = self.batch.deep.index_ahead(&mut outcome.changes)?;
        outcome.staged.extend(staged);
        Ok(())
    }

    /// Stops ingest, with nothing hot, until the result is committed or dropped.
    pub fn hold(&self) -> Result<Box<dyn Held>> {
        self.context.check_cancelled()?;
        self.batch.ingest.hold()
    }

    /// Claims the dataset, seals, and pins.
    pub fn settle(&self, dataset: &str) -> Result<Settled> {
        self.claim(dataset)?;
        self.settle_unlocked(dataset)
    }

    /// The same for work that changes nothing, and so need not hold compaction up.
    pub fn settle_unlocked(&self, dataset: &str) -> Result<Settled> {
        // Taken before the seal, so that this version is in the store by the time it is named there.
        let catalog = self.batch.ingest.catalog();
        self.batch.ingest.seal()?;
        Ok(self.as_stored(dataset, catalog))
    }

    /// Pins what is sealed so far, and leaves out what is hot.
    pub fn as_stored(&self, dataset: &str, catalog: Arc<Catalog>) -> Settled {
        let pin = self.batch.deep.pin(Nanos::MAX);
        let state = pin
            .manifest
            .datasets
            .get(dataset)
            .cloned()
            .unwrap_or_default();
        let place = Place {
            epoch: pin.manifest.sealed,
            job: self.id,
        };
        Settled {
            pin,
            state,
            catalog,
            place,
        }
    }

    /// A store for a rebuild that is only looked at. Followers cannot reach this folder, so with
    /// them it goes to the real store, and becomes garbage.
    pub fn trial_store(&self) -> Result<(Arc<DeepStore>, TempDir)> {
        let followers = self.batch.members.as_ref();
        if followers.is_some_and(|followers| followers.count() > 0) {
            return Ok((self.batch.deep.clone(), self.context.folder()?));
        }
        self.context.scratch_store()
    }
}
