//! The batch layer: work on history, beside ingest and never in its way.
//!
//! Compaction runs by itself. Imports, rebuilds and deletes are jobs, which are stored when `accepted`
//! and end in one commit, so that a crash or a query meets all of a job or none of it.
//!
//! Start with `layer` and `queue`. The `schedule` says which jobs may run side by side, and `run` runs and
//! commits those of `import`, `repair`, `verify`, `delete`, `correct`, `rename`, `erase` and `retention`. A
//! `rebuild` walks the `archive` into the `dataflow`, and `spread` shares that among the members of a group.
//! `versions` says which catalog each arrival is read under, and `restore` what a rollback gives back.
//! `upkeep` decides when to `compact`, and `checker` finds what a rebuild would change in `outdated` datasets.
//! A start may `reindex` a dataset, and `redo` a rename or a drop that the store has lost.

mod accepted;
mod archive;
mod arrivals;
mod catalog_cache;
mod checker;
mod compact;
mod context;
mod correct;
mod dataflow;
mod delete;
mod difference;
mod edits;
mod erase;
mod error;
mod import;
mod job;
mod late_schemas;
mod layer;
mod locks;
mod merge;
mod merge_commits;
mod outdated;
mod partial;
mod queue;
mod raw_compaction;
mod raw_expiry;
mod rebuild;
mod redo;
mod reindex;
mod rename;
mod repair;
mod restore;
mod result_file;
mod retention;
mod rewrite;
mod run;
mod schedule;
mod spread;
mod tiers;
mod trace;
mod upkeep;
mod verify;
mod versions;
mod windows;

pub use accepted::Upload;
pub use compact::Compacted;
pub use context::Options;
pub use correct::Correction;
pub use erase::{Cause, EraseError, Erasure, Forgets, Selection};
pub use error::{Error, Result, SourceImportError};
pub use job::{Job, JobState, Request};
pub use layer::{BatchLayer, BatchStatus, Held, Ingest};
pub use outdated::OutdatedDataset;
pub use redo::redo;
pub use rename::PUBLISHED_STATE;
pub use result_file::ResultFile;
pub use spread::{Members, TaskRunner};
pub use trace::{TraceRequest, Traced};
pub use weir_pipeline::FirstUnits;
