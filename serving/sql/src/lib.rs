//! Read-only SQL that answers as PostgreSQL does, over one snapshot, for the HTTP API and the wire.
//!
//! Start at `execute`. `syntax` parses a statement. `bind` makes a logical plan of it, with the types
//! and functions of `weir_postgres`, which `expr` and `aggregates` wrap. `run` has DataFusion optimise
//! and run that plan. `tables` finds what a statement names, and `dataset` reads a dataset's rows or
//! summaries. `pool` and `meter` count memory. `answer` and `wire` hand the rows to clients.

mod aggregates;
mod answer;
mod bind;
mod buckets;
mod cancel;
mod catalog;
mod dataset;
mod dialect;
mod execute;
mod expr;
mod fault;
mod host;
mod into;
mod leaf;
mod listing;
mod meter;
mod names;
mod pool;
mod postgres;
mod run;
mod series;
mod session;
mod syntax;
mod tables;
mod tokens;
mod walk;
mod wire;

pub use answer::run;
pub use into::{check_query, write_result};
pub use wire::serve_wire;

/// The stack that a thread needs to plan the largest statement allowed.
pub const STACK_BYTES: usize = 64 << 20;
