//! An unpacked file in the scratch folder, ready to be read as often as need be.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use tempfile::TempPath;
use weir_core::pipeline::file::{Content, ReadSeek, Reopen};
use weir_core::pipeline::grid::{GridFile, GridFormat, NOT_BUILT};

use super::parquet::Parquet;
use crate::{Error, Options, Result};

pub(crate) struct Spooled {
    path: TempPath,
    grid: OnceLock<Result<Box<dyn GridFile>, String>>,
    /// Counts the bytes that are read, as a measure of progress.
    pub position: Option<Arc<AtomicU64>>,
}

struct Followed {
    file: File,
    position: Arc<AtomicU64>,
}

impl Read for Followed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file
            .read(buffer)
            .inspect(|length| _ = self.position.fetch_add(*length as u64, Ordering::Relaxed))
    }
}

impl Seek for Followed {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

impl Spooled {
    pub fn new(path: TempPath, position: Option<Arc<AtomicU64>>) -> Spooled {
        Spooled { path, position, grid: OnceLock::new() }
    }

    pub fn file(&self) -> io::Result<File> {
        File::open(&self.path)
    }

    fn start(&self) -> io::Result<Vec<u8>> {
        let mut start = Vec::new();
        self.file()?.take(GridFormat::START_BYTES).read_to_end(&mut start).map(|_| start)
    }

    pub fn is_grid(&self) -> bool {
        // Parquet and workbooks are packed, so their bytes may spell anything.
        let is_packed = |start: &[u8]| start.starts_with(b"PAR1") || start.starts_with(b"PK");
        self.start().is_ok_and(|start| !is_packed(&start) && GridFormat::of(&start).is_some())
    }

    pub fn grid(&self, options: &Options, name: &str) -> Result<&dyn GridFile> {
        let grid = self.grid.get_or_init(|| options.grids.as_ref().ok_or(NOT_BUILT)?.open(&self.path, name));
        grid.as_deref().map_err(|fault| Error::Refused(format!("{name}: {fault}")))
    }

    pub fn with_content<T>(
        &self,
        options: &Options,
        name: &str,
        visit: impl FnOnce(Content) -> T,
    ) -> Result<T> {
        Ok(if self.is_grid() {
            visit(Content::Grid(self.grid(options, name)?))
        } else if self.start()?.starts_with(b"PAR1") {
            visit(Content::Sheet(&Parquet(&self.path)))
        } else {
            visit(Content::Bytes(self))
        })
    }
}

impl Reopen for Spooled {
    fn open(&self) -> io::Result<Box<dyn ReadSeek + '_>> {
        Ok(Box::new(Followed { file: self.file()?, position: self.position.clone().unwrap_or_default() }))
    }
}
