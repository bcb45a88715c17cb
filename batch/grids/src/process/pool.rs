//! The server's side: it starts reader processes, keeps a few, and ends any that fails.

use std::io::{self, BufReader, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use parking_lot::Mutex;
use weir_core::pipeline::grid::{Cells, GridRule, Sifted};

use super::{Ask, Call, READER_COMMAND, Reply, send};
use crate::earth::{Footprint, Points};
use crate::model::{Address, Inventory};

/// A reader may be silent for this long, and a second more for each megabyte of its file.
const PATIENCE: Duration = Duration::from_secs(120);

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
        Ok(Process { child, replies: BufReader::with_capacity(1 << 16, ours) })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Works on as many items at a time as there are cores. The results are in the items' order.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let (waiting, done) = (Mutex::new(items.iter().enumerate()), Mutex::new(Vec::new()));
    let take = || waiting.lock().next();
    let run = || {
        while let Some((at, item)) = take() {
            let result = work(item);
            done.lock().push((at, result));
        }
    };
    std::thread::scope(|scope| {
        (1..cores().min(items.len())).for_each(|_| drop(scope.spawn(run)));
        run();
    });
    let mut done = done.into_inner();
    done.sort_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, result)| result).collect()
}

#[derive(Default)]
pub struct Pool {
    idle: Mutex<Vec<Process>>,
}

const OUT_OF_TURN: &str = "its reader answered out of turn, which is a bug in Weir";

impl Pool {
    fn take(&self) -> Result<Process, String> {
        while let Some(mut process) = self.idle.lock().pop() {
            if let Ok(None) = process.child.try_wait() {
                return Ok(process);
            }
        }
        Process::start().map_err(|cause| format!("cannot start a process to read it: {cause}"))
    }

    /// `None` if `emit` said to stop.
    fn call(
        &self,
        path: &Path,
        ask: Ask,
        emit: &mut dyn FnMut(Cells) -> bool,
    ) -> Result<Option<Reply>, String> {
        let patience = PATIENCE + Duration::from_micros(path.metadata().map_err(|it| it.to_string())?.len());
        let lost = |fault: bincode::Error| match *fault {
            bincode::ErrorKind::Io(cause) if cause.kind() == ErrorKind::WouldBlock => {
                format!(
                    "its reader gave no answer in {} s; it may be damaged, so fetch it again",
                    patience.as_secs()
                )
            }
            _ => "its reader crashed or ran out of memory; it may be damaged, so fetch it again".to_owned(),
        };
        let mut process = self.take()?;
        process.replies.get_ref().set_read_timeout(Some(patience)).map_err(|it| it.to_string())?;
        let path = std::path::absolute(path).map_err(|it| it.to_string())?;
        send(process.replies.get_ref(), &Call { path, ask }).map_err(lost)?;
        loop {
            match bincode::deserialize_from(&mut process.replies).map_err(lost)? {
                Reply::Cells(cells) => {
                    if !emit(cells) {
                        return Ok(None);
                    }
                }
                // A library may be left in any state by a fault, so its process is not kept.
                Reply::Failed(reason) => return Err(reason),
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
    ) -> Result<(Inventory, Vec<Option<Footprint>>), String> {
        match self.call(path, Ask::Survey { name: name.to_owned(), with_footprints }, &mut |_| false)? {
            Some(Reply::Inventory(inventory, footprints)) => Ok((inventory, footprints)),
            _ => Err(OUT_OF_TURN.to_owned()),
        }
    }

    pub fn extract(
        &self,
        path: &Path,
        inventory: &Inventory,
        rule: &GridRule,
        emit: &mut dyn FnMut(Cells) -> bool,
    ) -> Result<Option<Sifted>, String> {
        let rule = serde_json::to_string(rule).map_err(|fault| fault.to_string())?;
        match self.call(path, Ask::Extract { rule, inventory: inventory.clone() }, emit)? {
            Some(Reply::Sifted(sifted)) => Ok(sifted),
            None => Ok(None),
            _ => Err(OUT_OF_TURN.to_owned()),
        }
    }

    pub fn positions(&self, path: &Path, variable: &str, address: Address) -> Result<Points, String> {
        match self.call(path, Ask::Positions { variable: variable.to_owned(), address }, &mut |_| false)? {
            Some(Reply::Positions(points)) => Ok(points),
            _ => Err(OUT_OF_TURN.to_owned()),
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
    ) -> Result<Vec<f64>, String> {
        let ask = Ask::Gather { variable: variable.to_owned(), addresses, width, cells: cells.to_vec() };
        match self.call(path, ask, &mut |_| false)? {
            Some(Reply::Values(values)) => Ok(values),
            _ => Err(OUT_OF_TURN.to_owned()),
        }
    }
}
