//! The serving layer: queries over one snapshot of hot and deep data, and the HTTP API.

mod error;
mod http;
mod lanes;
mod output;
mod query;
mod rejects;
mod snapshot;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use subtle::ConstantTimeEq;
use weir_batch::Batch;
use weir_speed::Speed;
use weir_store::Deep;

pub use error::{Error, Result};
pub use http::router;
pub use lanes::Lanes;
pub use output::Values;
pub use query::SeriesTable;
pub use snapshot::{Snapshot, Wanted};

/// An answer as one table, made as it is read.
pub struct Rows {
    pub schema: SchemaRef,
    pub batches: Box<dyn Iterator<Item = Result<RecordBatch>>>,
}

/// Runs one SQL statement. It blocks, and so does reading its rows.
pub type RunSql = fn(&Arc<Snapshot>, &str) -> Result<Rows>;

/// The layers, as one running Weir.
pub struct Engine {
    pub deep: Arc<Deep>,
    pub speed: Arc<Speed>,
    pub batch: Arc<Batch>,
    pub limits: Limits,
    /// Without one, whoever reaches the loopback listener is trusted.
    pub admin_token: Option<String>,
    pub queries_running: AtomicUsize,
}

#[derive(Clone, Debug)]
pub struct Limits {
    /// For one write, after decompression.
    pub write_bytes: usize,
    /// Buckets or readings in one JSON reply.
    pub points: usize,
    pub query_time: Duration,
    pub query_bytes: usize,
}

impl Engine {
    pub fn is_admin_token(&self, given: &str) -> bool {
        self.admin_token.as_ref().is_some_and(|token| given.as_bytes().ct_eq(token.as_bytes()).into())
    }
}
