//! What an import does for grids alone: it reads several at once, and accounts for what it leaves out.

use std::path::Path;
use std::thread::Scope;

use crossbeam_channel::Receiver;
use parking_lot::Mutex;
use serde::Serialize;
use weir_core::pipeline::grid::{Cells, GridFile, GridRule, Sifted};

use super::unpack::Unpacked;
use crate::job::Context;
use crate::{Error, Result};

/// How many chunks of a file may wait for the files before it.
const CHUNKS_AHEAD: usize = 32;

pub trait GridReader: Send + Sync {
    /// `name` is the user's, and may hold a date.
    fn open(&self, path: &Path, name: &str) -> Result<Box<dyn GridFile>, String>;
}

#[derive(Default, Serialize)]
pub(super) struct GridReport {
    files: Stages,
    bytes: Stages,
    values: Sifted,
    /// The files beside the grids that are none, such as checksums.
    passed_over: Vec<String>,
}

#[derive(Default, Serialize)]
struct Stages {
    read: u64,
    outside: u64,
    kept: u64,
}

impl GridReport {
    /// Takes out what is not a grid, opens the rest side by side, and checks that each variable is in some file.
    pub fn survey(context: &Context, files: &mut Vec<Unpacked>, rule: &GridRule) -> Result<GridReport> {
        let (options, mut report) = (&context.batch.options, GridReport::default());
        if !files.iter().any(|file| file.spooled.is_grid()) {
            return Ok(report);
        }
        report.passed_over.extend(files.extract_if(.., |file| !file.spooled.is_grid()).map(|file| file.name));
        let waiting = Mutex::new(files.iter());
        let open = || {
            while let Some(file) = context.go_on().ok().and_then(|()| waiting.lock().next()) {
                // The outcome is kept, and its fault reported in the order of the files.
                file.spooled.grid(options, &file.name).ok();
            }
        };
        std::thread::scope(|scope| (0..options.workers).for_each(|_| drop(scope.spawn(open))));
        context.go_on()?;
        let grids =
            files.iter().map(|file| file.spooled.grid(options, &file.name)).collect::<Result<Vec<_>>>()?;
        for name in rule.variables.iter().filter(|name| grids.iter().all(|grid| grid.unit(name).is_err())) {
            grids[0].unit(name).map_err(|fault| Error::Refused(format!("{}: {fault}", files[0].name)))?;
        }
        Ok(report)
    }

    pub fn add(&mut self, bytes: u64, sifted: Option<Sifted>) {
        for (stages, amount) in [(&mut self.files, 1), (&mut self.bytes, bytes)] {
            stages.read += amount;
            *(if sifted.is_some() { &mut stages.kept } else { &mut stages.outside }) += amount;
        }
        self.values += sifted.unwrap_or_default();
    }

    pub fn require_values(&self) -> Result<()> {
        let Sifted { missing, low_quality, .. } = self.values;
        let cause = match (self.files.kept, self.values.kept) {
            (0, _) => {
                "no cell is in the box, or near a located entity; check --bbox, or the locations".to_owned()
            }
            (_, 0) => format!(
                "{missing} values are missing and {low_quality} fail --quality; widen that, or --bbox"
            ),
            _ => return Ok(()),
        };
        Err(Error::Refused(format!("the import would store no readings: {cause}")))
    }
}

enum Read {
    More(Cells),
    End(Result<Option<Sifted>, String>),
}

/// A file whose first reading is under way on another thread.
pub(super) struct Ahead<'a> {
    file: &'a dyn GridFile,
    first: Mutex<Option<Receiver<Read>>>,
    pub sifted: Mutex<Option<Sifted>>,
}

impl<'a> Ahead<'a> {
    pub fn begin(scope: &'a Scope<'a, '_>, file: &'a dyn GridFile, rule: &'a GridRule) -> Ahead<'a> {
        let (sender, receiver) = crossbeam_channel::bounded(CHUNKS_AHEAD);
        scope.spawn(move || {
            let outcome = file.read(rule, &mut |cells| sender.send(Read::More(cells)).is_ok());
            sender.send(Read::End(outcome)).ok();
        });
        Ahead { file, first: Mutex::new(Some(receiver)), sifted: Mutex::default() }
    }
}

impl GridFile for Ahead<'_> {
    fn variables(&self) -> Vec<String> {
        self.file.variables()
    }

    fn unit(&self, variable: &str) -> Result<Option<String>, String> {
        self.file.unit(variable)
    }

    fn read(&self, rule: &GridRule, emit: &mut dyn FnMut(Cells) -> bool) -> Result<Option<Sifted>, String> {
        let Some(receiver) = self.first.lock().take() else { return self.file.read(rule, emit) };
        loop {
            match receiver.recv().map_err(|_| "it met a bug in Weir; the server's log has the details")? {
                Read::More(cells) => {
                    if !emit(cells) {
                        return Ok(None);
                    }
                }
                Read::End(outcome) => return outcome.inspect(|sifted| *self.sifted.lock() = *sifted),
            }
        }
    }
}
