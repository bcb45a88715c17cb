//! The serving layer: queries over one snapshot of hot and deep data, and the HTTP API.

mod error;
mod http;
mod output;
mod query;
mod rejects;
mod snapshot;

use std::sync::Arc;
use std::time::Duration;

use weir_batch::Batch;
use weir_speed::Speed;
use weir_store::Deep;

pub use http::router;

/// The layers, as one running Weir.
pub struct Engine {
    pub deep: Arc<Deep>,
    pub speed: Arc<Speed>,
    pub batch: Arc<Batch>,
    pub limits: Limits,
    /// Without one, whoever reaches the loopback listener is trusted.
    pub admin_token: Option<String>,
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
