//! The batch layer: work on what the deep store holds, beside ingest and never in its way.

mod compact;
mod layer;
mod merge;
mod tiers;

pub use compact::Compacted;
pub use layer::{Batch, BatchStatus};
