//! The batch layer: work on history, beside ingest and never in its way.
//!
//! Compaction runs by itself. Imports, rebuilds and deletes are jobs, which run one at a time and end
//! in one commit, so that a crash or a query meets all of a job or none of it.
//!
//! Start with `layer` and `queue`, which runs the jobs of `import`, `repair` and `delete`. A `rebuild`
//! walks the `archive` into the `dataflow`, and `spread` shares that among the members of a group.
//! `versions` says which catalog each arrival is read under, and `restore` what a rollback gives back.
//! `upkeep` decides when to `compact`.

mod archive;
mod compact;
mod context;
mod dataflow;
mod delete;
mod difference;
mod error;
mod import;
mod job;
mod layer;
mod locks;
mod merge;
mod queue;
mod rebuild;
mod repair;
mod restore;
mod spread;
mod tiers;
mod trace;
mod upkeep;
mod versions;

pub use compact::Compacted;
pub use context::Options;
pub use error::{Error, Result, SourceImportError};
pub use job::{Job, JobState, Request, Upload};
pub use layer::{BatchLayer, BatchStatus, Ingest};
pub use spread::{Members, TaskRunner};
pub use trace::{TraceRequest, Traced};
