//! The server's side: it starts reader processes, keeps a few, and ends any that fails.

use std::io::{self, BufReader, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use weir_pipeline::read::grid::{Cells, Screening};
use weir_rules::GridRule;

use super::{Call, Operation, READER_COMMAND, Reply, Survey, send};
use crate::earth::Points;
use crate::model::{Address, Inventory};
use crate::parallel::cores;

/// A reader may be silent for this long, and a second more for each megabyte of its file.
const REPLY_TIMEOUT: Duration = Duration::from_secs(120);

/// In each message, "it" is the file.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PoolError {
    #[error("{cause}")]
    Io { cause: String },
    #[error("{cause}")]
    EncodeRule { cause: String },
    #[error("cannot start a process to read it: {cause}")]
    Start { cause: String },
    #[error("its reader gave no answer in {seconds} s; it may be damaged, so fetch it again")]
    TimedOut { seconds: u64 },
    #[error("its reader crashed or ran out of memory; it may be damaged, so fetch it again")]
    Crashed,
    #[error("its reader answered out of turn, which is a bug in Weir")]
    UnexpectedReply,
    /// The reader's own error, of which only the message crosses the socket.
    #[error("{message}")]
    Reader { message: String },
}

impl PoolError {
    fn io(cause: io::Error) -> PoolError {
        PoolError::Io {
            cause: cause.to_string(),
        }
    }
}

struct Process {
    child: Child,
    replies: BufReader<UnixStream>,
}

impl Process {
    fn start() -> io::Result<Process> {
        let (ours, theirs) = UnixStream::pair()?;
        // This path still leads to the running program after an upgrade has replaced its file.
        let child = Command::new("/proc/self/exe")
            .arg0("weir")
            .arg(READER_COMMAND)
            .env("HDF5_USE_FILE_LOCKING", "FALSE")
            .env("GDAL_PAM_ENABLED", "NO")
            .env("GDAL_CACHEMAX", "64")
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Process {
            child,
            replies: BufReader::with_capacity(1 << 16, ours),
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// Clones share the same processes.
#[derive(Clone, Default)]
pub struct ReaderPool {
    idle: Arc<Mutex<Vec<Process>>>,
}

impl ReaderPool {
    fn take(&self) -> Result<Process, PoolError> {
        while let Some(mut process) = self.idle.lock().pop() {
            if let Ok(None) = process.child.try_wait() {
                return Ok(process);
            }
        }
        Process::start().map_err(|cause| PoolError::Start {
            cause: cause.to_string(),
        })
    }

    /// `None` if `emit` said to stop.
    fn call(
        &self,
        path: &Path,
        operation: Operation,
        emit: &mut dyn FnMut(Cells) -> bool,
    ) -> Result<Option<Reply>, PoolError> {
        let bytes = path.metadata().map_err(PoolError::io)?.len();
        let timeout = REPLY_TIMEOUT + Duration::from_micros(bytes);
        let lost = |fault: bincode::Error| match *fault {
            bincode::ErrorKind::Io(cause) if cause.kind() == ErrorKind::WouldBlock => {
                PoolError::TimedOut {
                    seconds: timeout.as_secs(),
                }
            }
            _ => PoolError::Crashed,
        };
        let mut process = self.take()?;
        let socket = process.replies.get_ref();
        socket
            .set_read_timeout(Some(timeout))
            .map_err(PoolError::io)?;
        let path = std::path::absolute(path).map_err(PoolError::io)?;
        send(socket, &Call { path, operation }).map_err(lost)?;
        loop {
            match bincode::deserialize_from(&mut process.replies).map_err(lost)? {
                Reply::Cells(cells) => {
                    if !emit(cells) {
                        return Ok(None);
                    }
                }
                // A library may be left in any state by a fault, so its process is not kept.
                Reply::Failed(message) => return Err(PoolError::Reader { message }),
                reply => {
                    let mut idle = self.idle.lock();
                    if idle.len() <= cores() {
                        idle.push(process);
                    }
                    return Ok(Some(reply));
                }
            }
        }
    }

    pub fn survey(
        &self,
        path: &Path,
        name: &str,
        with_footprints: bool,
    ) -> Result<Survey, PoolError> {
        let operation = Operation::Survey {
            name: name.to_owned(),
            with_footprints,
        };
        match self.call(path, operation, &mut |_| false)? {
            Some(Reply::Survey(survey)) => Ok(survey),
            _ => Err(PoolError::UnexpectedReply),
        }
    }

    pub fn extract(
        &self,
        path: &Path,
        inventory: &Inventory,
        rule: &GridRule,
        emit: &mut dyn FnMut(Cells) -> bool,
    ) -> Result<Option<Screening>, PoolError> {
        let rule = serde_json::to_string(rule).map_err(|cause| PoolError::EncodeRule {
            cause: cause.to_string(),
        })?;
        let operation = Operation::Extract {
            rule,
            inventory: inventory.clone(),
        };
        match self.call(path, operation, emit)? {
            Some(Reply::Screening(screening)) => Ok(screening),
            None => Ok(None),
            _ => Err(PoolError::UnexpectedReply),
        }
    }

    pub fn positions(
        &self,
        path: &Path,
        variable: &str,
        address: Address,
    ) -> Result<Points, PoolError> {
        let operation = Operation::Positions {
            variable: variable.to_owned(),
            address,
        };
        match self.call(path, operation, &mut |_| false)? {
            Some(Reply::Positions(points)) => Ok(points),
            _ => Err(PoolError::UnexpectedReply),
        }
    }

    /// The chosen cells of each plane in turn.
    pub fn gather(
        &self,
        path: &Path,
        variable: &str,
        addresses: Vec<Address>,
        width: usize,
        cells: &[usize],
    ) -> Result<Vec<f64>, PoolError> {
        let operation = Operation::Gather {
            variable: variable.to_owned(),
            addresses,
            width,
            cells: cells.to_vec(),
        };
        match self.call(path, operation, &mut |_| false)? {
            Some(Reply::Values(values)) => Ok(values),
            _ => Err(PoolError::UnexpectedReply),
        }
    }
}
