//! What follows corrections and catalog edits: roll-ups over the entity graph, and the rules of alerts.
//!
//! Nothing here reads a store or a clock. The serving layer feeds it summaries of buckets.

mod days;
mod nights;
mod rollup;
mod rule;
mod runs;

pub use rollup::{Combine, Membership, Rollup, Summary};
pub use rule::{Finding, Rule, Sample};
