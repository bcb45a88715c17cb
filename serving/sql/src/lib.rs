//! Read-only SQL on DataFusion, over one snapshot, for the HTTP API and the PostgreSQL wire.

mod buckets;
mod catalog;
mod dataset;
mod dialect;
mod execute;
mod fault;
mod feed;
mod functions;
mod guard;
mod listing;
mod local_time;
mod names;
mod percentile;
mod postgres;
mod session;
mod syntax;
mod tables;
mod wire;

use std::sync::Arc;

use weir_serving::{Error, Parameters, Rows, Snapshot};

pub use wire::serve_wire;

/// The stack that a thread needs to plan the largest statement allowed.
pub const STACK_BYTES: usize = 64 << 20;

/// Runs the one statement in `text`. It blocks, and so does reading the rows.
pub fn run(snapshot: &Arc<Snapshot>, text: &str, values: &Parameters) -> weir_serving::Result<Rows> {
    let [mut statement] = syntax::parse(text)?.try_into().map_err(|statements: Vec<_>| {
        Error::Invalid(format!("send one statement in a request; this one has {}", statements.len()))
    })?;
    syntax::bind_names(&mut statement, values)?;
    let session = session::Session::default();
    let answer = execute::Planned::new(snapshot, &session, statement, names::Naming::AsWritten)?.start()?;
    Ok(Rows { schema: answer.schema.clone(), batches: Box::new(answer.map(|batch| Ok(batch?))) })
}
