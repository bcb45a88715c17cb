//! What an import does for grids alone: it reads several at once, and accounts for what it leaves out.

use std::thread::Scope;

use crossbeam_channel::Receiver;
use parking_lot::Mutex;
use serde::Serialize;
use weir_pipeline::ReadError;
use weir_pipeline::read::grid::{Cells, GridFile, Screening};
use weir_rules::GridRule;

use super::unpack::Unpacked;
use crate::context::Context;
use crate::{Error, Result};

/// How many chunks of a file may wait for the files before it.
const CHUNKS_AHEAD: usize = 32;

#[derive(Default, Serialize)]
pub(super) struct GridReport {
    files: Stages,
    bytes: Stages,
    values: Screening,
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
    pub fn survey(
        context: &Context,
        files: &mut Vec<Unpacked>,
        rule: &GridRule,
    ) -> Result<GridReport> {
        let reader = context.options.grid_reader();
        let mut report = GridReport::default();
        if !files.iter().any(|file| file.spooled.is_grid()) {
            return Ok(report);
        }
        report.passed_over.extend(
            files
                .extract_if(.., |file| !file.spooled.is_grid())
                .map(|file| file.name),
        );
        let waiting = Mutex::new(files.iter());
        let open = || {
            while context.check_cancelled().is_ok() {
                let Some(file) = waiting.lock().next() else {
                    break;
                };
                // The outcome is kept, and its fault reported in the order of the files.
                file.spooled.grid(reader, &file.name).ok();
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..context.options.workers {
                scope.spawn(open);
            }
        });
        context.check_cancelled()?;
        let grids = files
            .iter()
            .map(|file| file.spooled.grid(reader, &file.name))
            .collect::<weir_import::Result<Vec<_>>>()?;
        for name in rule
            .variables
            .iter()
            .filter(|name| grids.iter().all(|grid| grid.unit(name).is_err()))
        {
            grids[0]
                .unit(name)
                .map_err(|fault| weir_import::Error::in_file(&files[0].name, fault))?;
        }
        Ok(report)
    }

    pub fn add(&mut self, bytes: u64, screening: Option<Screening>) {
        for (stages, amount) in [(&mut self.files, 1), (&mut self.bytes, bytes)] {
            stages.read += amount;
            if screening.is_some() {
                stages.kept += amount;
            } else {
                stages.outside += amount;
            }
        }
        self.values += screening.unwrap_or_default();
    }

    pub fn require_values(&self) -> Result<()> {
        let Screening {
            missing,
            low_quality,
            ..
        } = self.values;
        let cause = match (self.files.kept, self.values.kept) {
            (0, _) => {
                "no cell is in the box, or near a located entity; check --bbox, or the locations"
                    .to_owned()
            }
            (_, 0) => format!(
                "{missing} values are missing and {low_quality} fail --quality; widen that, or --bbox"
            ),
            _ => return Ok(()),
        };
        Err(Error::Refused(format!(
            "the import would store no readings: {cause}"
        )))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("it met a bug in Weir; the server's log has the details")]
struct ReaderPanicked;

enum Read {
    More(Cells),
    End(Result<Option<Screening>, ReadError>),
}

/// A file whose first reading is under way on another thread.
pub(super) struct PrefetchedGrid<'a> {
    file: &'a dyn GridFile,
    first: Mutex<Option<Receiver<Read>>>,
    pub screening: Mutex<Option<Screening>>,
}

impl<'a> PrefetchedGrid<'a> {
    pub fn begin(
        scope: &'a Scope<'a, '_>,
        file: &'a dyn GridFile,
        rule: &'a GridRule,
    ) -> PrefetchedGrid<'a> {
        let (sender, receiver) = crossbeam_channel::bounded(CHUNKS_AHEAD);
        scope.spawn(move || {
            let outcome = file.read(rule, &mut |cells| sender.send(Read::More(cells)).is_ok());
            sender.send(Read::End(outcome)).ok();
        });
        PrefetchedGrid {
            file,
            first: Mutex::new(Some(receiver)),
            screening: Mutex::default(),
        }
    }
}

impl GridFile for PrefetchedGrid<'_> {
    fn variables(&self) -> Vec<String> {
        self.file.variables()
    }

    fn unit(&self, variable: &str) -> Result<Option<String>, ReadError> {
        self.file.unit(variable)
    }

    fn read(
        &self,
        rule: &GridRule,
        emit: &mut dyn FnMut(Cells) -> bool,
    ) -> Result<Option<Screening>, ReadError> {
        let Some(receiver) = self.first.lock().take() else {
            return self.file.read(rule, emit);
        };
        loop {
            match receiver
                .recv()
                .map_err(|_| ReadError::external(ReaderPanicked))?
            {
                Read::More(cells) => {
                    if !emit(cells) {
                        return Ok(None);
                    }
                }
                Read::End(outcome) => {
                    let screening = outcome?;
                    *self.screening.lock() = screening;
                    return Ok(screening);
                }
            }
        }
    }
}
