//! What Weir asks of a deep store: immutable objects, and one head that moves by conditional write.

mod cassandra;
mod cassandra_schema;
mod cassandra_session;
mod cassandra_sync;
pub(crate) mod durable;
mod folder;

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;

use crate::{Error, Result};

pub use cassandra::CassandraStore;
pub use cassandra_session::CassandraOptions;
pub use folder::{FolderStore, lock_folder};

pub trait Store: Send + Sync {
    /// Begins an object. A name is used once.
    fn create(&self, name: &str) -> Result<Box<dyn ObjectWriter>>;

    /// Exactly these bytes of a finished object, or an error.
    fn read(&self, name: &str, range: Range<u64>) -> Result<Bytes>;

    /// Every object that takes up room, finished or not.
    fn list(&self) -> Result<Vec<String>>;

    /// Succeeds also if there is no such object.
    fn delete(&self, name: &str) -> Result<()>;

    /// The head as of every swap that has been applied.
    fn head(&self) -> Result<Option<Vec<u8>>>;

    /// Makes `head` version `expected + 1` if the head is at `expected`, and says whether it was.
    /// A store without a head is at version 0. After an error, the swap may or may not be applied.
    fn swap_head(&self, expected: u64, head: &[u8]) -> Result<bool>;

    /// Whether it acknowledges before it syncs, so that a power cut can take back its last writes.
    fn may_go_back(&self) -> bool {
        false
    }

    /// False for a store that may go back, but is known not to do so in a power cut.
    fn syncs_late(&self) -> bool {
        self.may_go_back()
    }

    /// Whether all of an object of this size is there. No cache may answer.
    fn holds(&self, name: &str, bytes: u64) -> Result<bool> {
        match self.read(name, bytes.saturating_sub(1)..bytes) {
            Err(Error::Damaged { .. }) => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    /// The room for new objects, if it can be known.
    fn free_bytes(&self) -> Option<u64> {
        None
    }

    /// `None` for a store that keeps one copy.
    fn replication(&self) -> Option<Replication> {
        None
    }
}

pub struct Replication {
    /// By data centre.
    pub replicas: BTreeMap<String, usize>,
    /// What to do, if the cluster could keep more.
    pub warning: Option<String>,
}

pub trait ObjectWriter: Send {
    fn write(&mut self, bytes: &[u8]) -> Result<()>;

    /// Returns once the whole object is durable.
    fn finish(self: Box<Self>) -> Result<()>;
}
