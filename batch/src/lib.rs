//! The batch layer: work on history, beside ingest and never in its way.
//!
//! Compaction runs by itself. Imports, rebuilds and deletes are jobs, which run one at a time and end
//! in one commit, so that a crash or a query meets all of a job or none of it.

mod archive;
mod compact;
mod dataflow;
mod delete;
mod difference;
mod import;
mod job;
mod layer;
mod merge;
mod queue;
mod rebuild;
mod repair;
mod spread;
mod tiers;
mod trace;
mod turns;

use std::path::PathBuf;
use std::sync::Arc;

use weir_catalog::{Catalog, Definitions};

pub use compact::Compacted;
pub use import::{Choices, GridReader, Upload};
pub use job::{Job, JobState, Request};
pub use layer::{Batch, BatchStatus};
pub use spread::Helper;
pub use trace::{Traced, Wanted};

/// What batch work needs of the speed layer, which it does not know by name.
pub trait Live: Send + Sync {
    fn catalog(&self) -> Arc<Catalog>;
    fn apply(&self, definitions: Definitions) -> Result<Arc<Catalog>>;
    /// Returns once all that has been acknowledged is in the deep store.
    fn seal(&self) -> Result<()>;

    /// How many other processes can take a share of a job.
    fn helpers(&self) -> usize {
        0
    }

    /// Has one of those, counting from 1, [run](Helper::run) an errand.
    fn delegate(&self, _helper: usize, _errand: Vec<u8>) -> Vec<u8> {
        unreachable!("there are no helpers")
    }
}

#[derive(Clone)]
pub struct Options {
    pub workers: usize,
    /// A folder for uploads and previews. It is emptied at start-up.
    pub scratch: PathBuf,
    /// The most that one import may unpack to.
    pub import_bytes: u64,
    /// `None` in a build without grids.
    pub grids: Option<Arc<dyn GridReader>>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The request cannot be carried out as it stands.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    NotFound(String),
    #[error("the job was cancelled, and nothing of it was stored")]
    Cancelled,
    #[error(transparent)]
    Store(#[from] weir_store::Error),
    #[error(transparent)]
    Catalog(#[from] weir_catalog::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Error {
        weir_store::Error::Unavailable {
            doing: "use the scratch folder in --data".to_owned(),
            cause: cause.to_string(),
        }
        .into()
    }
}
