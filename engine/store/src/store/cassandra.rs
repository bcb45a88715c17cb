//! The deep store on Cassandra or ScyllaDB, in CQL that both accept.
//!
//! An object is immutable chunks, written at quorum without batches, in partitions ("parts") of
//! 16 MiB. The head moves only by lightweight transaction.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use moka::sync::Cache;
use scylla::client::session::Session;
use scylla::response::query_result::QueryRowsResult;
use scylla::serialize::row::SerializeRow;
use scylla::statement::Consistency;
use scylla::statement::prepared::PreparedStatement;
use scylla::value::{CqlValue, Row};
use tokio::runtime::Runtime;

use super::cassandra_sync::any_node_syncs_late;
use super::{CassandraOptions, ObjectWriter, Replication, Store, cassandra_schema};
use crate::{Error, Result};

const CHUNK_BYTES: u64 = 256 << 10;
const PART_CHUNKS: i32 = 64;
const AT_ONCE: usize = 8;
/// Blocks are much smaller than chunks, and neighbours are read together.
const CACHED_CHUNKS: u64 = 128;
/// Short enough that a renewal whose answer is lost is tried again while the lease is trusted.
const HEAD_TIMEOUT: Duration = Duration::from_secs(3);
/// The driver never repeats a serial read.
const HEAD_READS: usize = 3;
/// Cassandra's scans wait for a node that has just died, and time out until the others know that it has.
const LIST_ATTEMPTS: usize = 6;

type Fault = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub struct CassandraStore(Arc<Connection>);

struct Connection {
    /// `None` only while dropping.
    runtime: Option<Runtime>,
    session: Session,
    keyspace: String,
    syncs_late: bool,
    cache: Cache<(String, i32), Bytes>,
    put_part: PreparedStatement,
    put_chunk: PreparedStatement,
    get_chunk: PreparedStatement,
    get_chunk_from_all: PreparedStatement,
    get_chunk_numbers: PreparedStatement,
    get_parts: PreparedStatement,
    get_names: PreparedStatement,
    drop_part: PreparedStatement,
    drop_name: PreparedStatement,
    get_head: PreparedStatement,
    first_head: PreparedStatement,
    next_head: PreparedStatement,
}

impl Drop for Connection {
    fn drop(&mut self) {
        // The last owner may be an async task, where waiting for a runtime is not allowed.
        self.runtime
            .take()
            .expect("dropped once")
            .shutdown_background();
    }
}

impl CassandraStore {
    pub fn connect(options: &CassandraOptions) -> Result<CassandraStore> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("cassandra")
            .enable_all()
            .build();
        let runtime =
            runtime.map_err(|cause| Error::unavailable("start the Cassandra client", cause))?;
        let session = runtime.block_on(options.connect())?;
        let ask_nodes = || runtime.block_on(any_node_syncs_late(&session));
        let syncs_late = options.wait_for_sync.unwrap_or_else(ask_nodes);
        let prepare = |statement: &str| {
            let statement = statement.replace('$', &format!("\"{}\".", options.keyspace));
            let mut prepared = runtime
                .block_on(session.prepare(statement.as_str()))
                .map_err(|cause| Error::unavailable(format!("prepare {statement}"), cause))?;
            // Only then does the driver ask a second node. A swap can be applied but once.
            prepared.set_is_idempotent(true);
            Ok::<_, Error>(prepared)
        };
        let prepare_for_head = |statement: &str| {
            let mut prepared = prepare(statement)?;
            prepared.set_request_timeout(Some(HEAD_TIMEOUT));
            Ok::<_, Error>(prepared)
        };
        let mut get_head = prepare_for_head("SELECT data FROM $head WHERE id = 0")?;
        // A serial read first settles any transaction that was left half done.
        get_head.set_consistency(Consistency::Serial);
        let get_chunk =
            prepare("SELECT data FROM $chunks WHERE name = ? AND part = ? AND chunk = ?")?;
        let mut get_chunk_from_all = get_chunk.clone();
        get_chunk_from_all.set_consistency(Consistency::All);
        Ok(CassandraStore(Arc::new(Connection {
            put_part: prepare("INSERT INTO $parts (name, part) VALUES (?, ?)")?,
            put_chunk: prepare(
                "INSERT INTO $chunks (name, part, chunk, data) VALUES (?, ?, ?, ?)",
            )?,
            get_chunk,
            get_chunk_from_all,
            get_chunk_numbers: prepare("SELECT chunk FROM $chunks WHERE name = ? AND part = ?")?,
            get_parts: prepare("SELECT part FROM $parts WHERE name = ?")?,
            get_names: prepare("SELECT DISTINCT name FROM $parts")?,
            drop_part: prepare("DELETE FROM $chunks WHERE name = ? AND part = ?")?,
            drop_name: prepare("DELETE FROM $parts WHERE name = ?")?,
            first_head: prepare_for_head(
                "INSERT INTO $head (id, version, data) VALUES (0, 1, ?) IF NOT EXISTS",
            )?,
            next_head: prepare_for_head(
                "UPDATE $head SET version = ?, data = ? WHERE id = 0 IF version = ?",
            )?,
            get_head,
            cache: Cache::builder()
                .max_capacity(CACHED_CHUNKS)
                .eviction_policy(moka::policy::EvictionPolicy::lru())
                .build(),
            keyspace: options.keyspace.clone(),
            syncs_late,
            session,
            runtime: Some(runtime),
        })))
    }
}

impl Connection {
    fn run<T>(
        &self,
        doing: &str,
        name: &str,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T> {
        // SQL reads from within a task of another runtime.
        let outcome = tokio::task::block_in_place(|| {
            self.runtime.as_ref().expect("not dropped").block_on(work)
        });
        outcome.map_err(|cause| Error::unavailable(format!("{doing} {name} in Cassandra"), cause))
    }

    async fn rows(
        &self,
        statement: &PreparedStatement,
        values: impl SerializeRow,
    ) -> Result<QueryRowsResult, Fault> {
        Ok(self
            .session
            .execute_unpaged(statement, values)
            .await?
            .into_rows_result()?)
    }

    async fn names(&self) -> Result<Vec<String>, Fault> {
        let pages = self
            .session
            .execute_iter(self.get_names.clone(), ())
            .await?;
        let names = pages.rows_stream::<(String,)>()?;
        Ok(names.map_ok(|(name,)| name).try_collect().await?)
    }

    async fn chunk(&self, name: &str, chunk: i32) -> Result<Option<Bytes>, Fault> {
        let key = (name.to_owned(), chunk);
        if let Some(cached) = self.cache.get(&key) {
            return Ok(Some(cached));
        }
        let place = (name, chunk / PART_CHUNKS, chunk);
        let mut rows = self.rows(&self.get_chunk, place).await?;
        if rows.rows_num() == 0 {
            // A node that was restored from an older copy can make a quorum with one that missed the write.
            rows = self.rows(&self.get_chunk_from_all, place).await?;
        }
        let data = rows.maybe_first_row::<(Bytes,)>()?.map(|(data,)| data);
        if let Some(data) = &data {
            self.cache.insert(key, data.clone());
        }
        Ok(data)
    }
}

impl Store for CassandraStore {
    fn create(&self, name: &str) -> Result<Box<dyn ObjectWriter>> {
        Ok(Box::new(ChunkWriter {
            connection: self.0.clone(),
            name: name.to_owned(),
            pending: Vec::new(),
            next: 0,
        }))
    }

    fn read(&self, name: &str, range: Range<u64>) -> Result<Bytes> {
        let numbers = (range.start / CHUNK_BYTES) as i32..range.end.div_ceil(CHUNK_BYTES) as i32;
        let reads = stream::iter(numbers)
            .map(|chunk| self.0.chunk(name, chunk))
            .buffered(AT_ONCE);
        let chunks: Vec<Option<Bytes>> = self.0.run("read", name, reads.try_collect())?;
        let chunks: Vec<Bytes> = chunks
            .into_iter()
            .collect::<Option<_>>()
            .ok_or_else(|| Error::missing(name))?;
        let whole = if let [only] = &chunks[..] {
            only.clone()
        } else {
            chunks.concat().into()
        };
        let start = (range.start % CHUNK_BYTES) as usize;
        let end = start + (range.end - range.start) as usize;
        if end <= whole.len() {
            Ok(whole.slice(start..end))
        } else {
            Err(Error::missing(name))
        }
    }

    fn list(&self) -> Result<Vec<String>> {
        self.0.run("list", "objects", async {
            let mut names = self.0.names().await;
            for _ in 1..LIST_ATTEMPTS {
                if names.is_err() {
                    names = self.0.names().await;
                }
            }
            names
        })
    }

    fn delete(&self, name: &str) -> Result<()> {
        let connection = &self.0;
        for (key, _) in connection.cache.iter() {
            if key.0 == name {
                connection.cache.invalidate(&*key);
            }
        }
        connection.run("delete", name, async {
            for part in connection
                .rows(&connection.get_parts, (name,))
                .await?
                .rows::<(i32,)>()?
            {
                connection
                    .session
                    .execute_unpaged(&connection.drop_part, (name, part?.0))
                    .await?;
            }
            // The name goes last, so that an interrupted delete is found again.
            connection
                .session
                .execute_unpaged(&connection.drop_name, (name,))
                .await?;
            Ok(())
        })
    }

    fn head(&self) -> Result<Option<Vec<u8>>> {
        self.0.run("read", "the head", async {
            let mut rows = self.0.rows(&self.0.get_head, ()).await;
            for _ in 1..HEAD_READS {
                if rows.is_err() {
                    rows = self.0.rows(&self.0.get_head, ()).await;
                }
            }
            let row = rows?.maybe_first_row::<(Vec<u8>,)>()?;
            Ok(row.map(|(data,)| data))
        })
    }

    fn swap_head(&self, expected: u64, head: &[u8]) -> Result<bool> {
        let is_applied = self.0.run("write", "the head", async {
            let rows = match expected as i64 {
                0 => self.0.rows(&self.0.first_head, (head,)).await?,
                expected => {
                    self.0
                        .rows(&self.0.next_head, (expected + 1, head, expected))
                        .await?
                }
            };
            // The two servers agree only on the first column.
            Ok(rows.first_row::<Row>()?.columns.first() == Some(&Some(CqlValue::Boolean(true))))
        })?;
        // A swap that went to two nodes is refused by the one that comes second.
        Ok(is_applied || self.head()?.is_some_and(|stored| stored == head))
    }

    fn may_go_back(&self) -> bool {
        true
    }

    fn syncs_late(&self) -> bool {
        self.0.syncs_late
    }

    fn holds(&self, name: &str, bytes: u64) -> Result<bool> {
        let connection = &self.0;
        let chunks = bytes.div_ceil(CHUNK_BYTES) as i32;
        connection.run("look for", name, async {
            for first in (0..chunks).step_by(PART_CHUNKS as usize) {
                let part = first / PART_CHUNKS;
                let found = connection
                    .rows(&connection.get_chunk_numbers, (name, part))
                    .await?;
                if found.rows_num() < PART_CHUNKS.min(chunks - first) as usize {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    fn replication(&self) -> Option<Replication> {
        cassandra_schema::replication(&self.0.session.get_cluster_state(), &self.0.keyspace)
    }
}

struct ChunkWriter {
    connection: Arc<Connection>,
    name: String,
    pending: Vec<u8>,
    next: i32,
}

impl ChunkWriter {
    fn send(&mut self, length: usize) -> Result<()> {
        let connection = &*self.connection;
        let name = self.name.as_str();
        let chunks = || (self.next..).zip(self.pending[..length].chunks(CHUNK_BYTES as usize));
        connection.run("write", name, async {
            // A part is listed before it holds anything, so that none can be left where nobody looks.
            for (chunk, _) in chunks().filter(|(chunk, _)| chunk % PART_CHUNKS == 0) {
                connection
                    .session
                    .execute_unpaged(&connection.put_part, (name, chunk / PART_CHUNKS))
                    .await?;
            }
            let put = |(chunk, data)| {
                connection.session.execute_unpaged(
                    &connection.put_chunk,
                    (name, chunk / PART_CHUNKS, chunk, data),
                )
            };
            Ok(stream::iter(chunks())
                .map(put)
                .buffer_unordered(AT_ONCE)
                .try_for_each(async |_| Ok(()))
                .await?)
        })?;
        self.next += chunks().count() as i32;
        self.pending.drain(..length);
        Ok(())
    }
}

impl ObjectWriter for ChunkWriter {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.pending.extend_from_slice(bytes);
        match self.pending.len() / CHUNK_BYTES as usize {
            ..AT_ONCE => Ok(()),
            whole => self.send(whole * CHUNK_BYTES as usize),
        }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.send(self.pending.len())
    }
}
