//! All that the routes need of the running server. The binary makes each part, and owns it.

use std::io::Write;
use std::sync::Arc;

use tokio::sync::watch;
use weir_catalog::{SqlRequest, SqlResult};
use weir_ingest::SpeedLayer;
use weir_jobs::BatchLayer;
use weir_live::Live;
use weir_query::{Params, Queries, RunSql, Snapshot};
use weir_store::attachments::Attachments;
use weir_store::{DeepStore, RootError};
use weir_tls::Tls;

use crate::error::Result;

pub struct Services {
    pub deep: Arc<DeepStore>,
    pub speed: Arc<SpeedLayer>,
    pub batch: Arc<BatchLayer>,
    pub queries: Arc<Queries>,
    pub live: Arc<Live>,
    pub run_sql: RunSql,
    pub write_result: WriteResult,
    pub write_backup: WriteBackup,
    /// The damage that the last backup met.
    pub backup_error: watch::Sender<Option<String>>,
    pub attachments: Arc<Attachments>,
    /// `None` in a build without grids.
    pub grids: Option<Arc<dyn GridService>>,
    pub limits: Limits,
    /// The address that exported metadata gives. By default, the one that the request came to.
    pub public_url: Option<String>,
    pub tls: Option<Tls>,
}

#[derive(Clone, Debug)]
pub struct Limits {
    /// For one write, after decompression.
    pub write_bytes: usize,
    pub attachment_bytes: u64,
    /// Whether attached files take room on the disk of `--data`.
    pub attachments_use_disk: bool,
    pub subscribers: usize,
}

/// Runs a SQL statement, and writes its result as a file to import. It blocks.
pub type WriteResult =
    fn(&Arc<Snapshot>, &SqlRequest, &mut dyn Write) -> weir_query::Result<SqlResult>;

/// Writes a backup of all that is sealed. It blocks.
pub type WriteBackup = fn(&Arc<DeepStore>, &Attachments, &mut dyn Write) -> Result<()>;

/// What the routes need of collections. Their readers need system libraries, and so live apart.
pub trait GridService: Send + Sync {
    /// Refuses a path that the server may not read.
    fn check(&self, path: &str) -> Result<(), RootError>;
    fn array(
        &self,
        snapshot: &Snapshot,
        name: &str,
        params: Params,
    ) -> weir_query::Result<GridReply>;
    /// `address` is where the caller reaches this service.
    fn wms(
        &self,
        snapshot: &Snapshot,
        address: &str,
        params: &Params,
    ) -> weir_query::Result<GridReply>;
}

pub struct GridReply {
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}
