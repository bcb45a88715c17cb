//! The speed layer: sources, the sequencer, the ingest dataflow, the hot index and sealing.
//!
//! ```text
//! sources ─▶ gate ─▶ sequencer ─▶ journal
//!                        └──────▶ dataflow ─▶ hot index ─▶ sealer ─▶ deep store
//! ```

mod changes;
mod dataflow;
mod gate;
mod group;
mod harvest;
mod hot;
mod intake;
mod kafka;
mod layer;
mod publish;
mod recovery;
mod sealer;
mod sequencer;
mod shared;
mod status;

use std::time::Duration;

use weir_core::format::reject::Reject;
use weir_core::pipeline::Counts;
use weir_core::registry::SeriesLimit;

pub use changes::{Listener, News, Tick, Touch};
pub use gate::Permit;
pub use group::{Group, Peer, Port};
pub use harvest::Importer;
pub use hot::{Generation, HotPin};
pub use kafka::{KafkaJournal, Outlet};
pub use layer::Speed;
pub use recovery::unsealed;
pub use shared::Failure;
pub use status::{GroupStatus, SourceState, SourceStatus, SpeedStatus};

#[derive(Clone, Debug)]
pub struct Options {
    pub workers: usize,
    /// For the open generation and those being sealed, together.
    pub hot_bytes: usize,
    pub seal_every: Duration,
    pub series: SeriesLimit,
    pub max_json_depth: usize,
    /// The folders that sources may read.
    pub roots: weir_store::Roots,
}

/// What became of a write, which is now durable and visible.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub counts: Counts,
    /// The first few.
    pub rejects: Vec<Reject>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// Nothing was written. The sender should try again.
    #[error("{0}; try again shortly")]
    Busy(String),
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Store(#[from] weir_store::Error),
    #[error(transparent)]
    Catalog(#[from] weir_catalog::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a closed channel means, since channels close only when the layer stops.
fn stopping<T>(_: T) -> Error {
    weir_store::Error::Stopping.into()
}
