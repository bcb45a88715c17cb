//! The serving layer: queries over one snapshot of hot and deep data, and the HTTP API.

mod alerts;
mod attachments;
mod backup;
mod caller;
mod error;
mod grids;
mod http;
mod lanes;
mod live;
mod metadata;
mod output;
mod position;
mod query;
mod rejects;
mod search;
mod snapshot;
mod tls;
mod visible;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use weir_batch::Batch;
use weir_speed::Speed;
use weir_store::Deep;

pub use attachments::Attachments;
pub use backup::{Backed, check_backup, restore};
pub use caller::Caller;
pub use error::{Error, Result};
pub use grids::{GridReply, Grids, HeldVariable, Holding, Problem};
pub use http::{array_params, router};
pub use lanes::Lanes;
pub use live::Live;
pub use output::{Values, put_cell};
pub use query::{Params, SeriesTable};
pub use search::Indexes;
pub use snapshot::{Snapshot, Wanted};
pub use tls::Tls;

/// An answer as one table, made as it is read.
pub struct Rows {
    pub schema: SchemaRef,
    pub batches: Box<dyn Iterator<Item = Result<RecordBatch>>>,
}

/// Runs one SQL statement, with values for its `$NAME`s. It blocks, and so does reading its rows.
pub type RunSql = fn(&Arc<Snapshot>, &str, &Parameters) -> Result<Rows>;
pub type Parameters = std::collections::BTreeMap<String, serde_json::Value>;

/// The layers, as one running Weir.
pub struct Engine {
    pub deep: Arc<Deep>,
    pub speed: Arc<Speed>,
    pub batch: Arc<Batch>,
    pub limits: Limits,
    /// Without one, whoever reaches the loopback listener is trusted.
    pub admin_token: Option<String>,
    pub attachments: Attachments,
    pub tls: Option<Tls>,
    /// The address that exported metadata gives. By default, the one that the request came to.
    pub public_url: Option<String>,
    pub search: Indexes,
    pub live: Live,
    /// `None` in a build without grids.
    pub grids: Option<Arc<dyn Grids>>,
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
    pub attachment_bytes: u64,
    pub subscribers: usize,
}
