//! An unpacked file in the scratch folder, ready to be read as often as need be.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use tempfile::TempPath;
use weir_pipeline::ReadError;
use weir_pipeline::read::grid::{GridFile, GridFormat};
use weir_pipeline::read::{Content, ReadSeek, Reopen};

use crate::parquet::Parquet;
use crate::{Error, FileError, Result};

/// Opens grid files, which takes libraries that only some builds have.
pub trait GridReader: Send + Sync {
    /// `name` is the user's, and may hold a date.
    fn open(&self, path: &Path, name: &str) -> Result<Box<dyn GridFile>, ReadError>;
}

pub struct Spooled {
    path: TempPath,
    grid: OnceLock<Result<Box<dyn GridFile>, FileError>>,
    /// Counts the bytes that are read, as a measure of progress.
    pub position: Option<Arc<AtomicU64>>,
}

struct CountingReader {
    file: File,
    position: Arc<AtomicU64>,
}

impl Read for CountingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        self.position.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}

impl Seek for CountingReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

impl Spooled {
    pub fn new(path: TempPath) -> Spooled {
        Spooled {
            path,
            position: None,
            grid: OnceLock::new(),
        }
    }

    pub fn file(&self) -> io::Result<File> {
        File::open(&self.path)
    }

    fn start(&self) -> io::Result<Vec<u8>> {
        let mut start = Vec::new();
        self.file()?
            .take(GridFormat::START_BYTES)
            .read_to_end(&mut start)
            .map(|_| start)
    }

    pub fn is_grid(&self) -> bool {
        // Parquet and workbooks are packed, so their bytes may spell anything.
        let is_packed = |start: &[u8]| start.starts_with(b"PAR1") || start.starts_with(b"PK");
        self.start()
            .is_ok_and(|start| !is_packed(&start) && GridFormat::of(&start).is_some())
    }

    /// Opens it as a grid, once. `reader` is `None` in a build without grids.
    pub fn grid(&self, reader: Option<&dyn GridReader>, name: &str) -> Result<&dyn GridFile> {
        let grid = self.grid.get_or_init(|| match reader {
            Some(reader) => reader.open(&self.path, name).map_err(FileError::from),
            None => Err(FileError::GridsNotBuilt),
        });
        grid.as_deref()
            .map_err(|fault| Error::in_file(name, fault.clone()))
    }

    pub fn with_content<T>(
        &self,
        reader: Option<&dyn GridReader>,
        name: &str,
        visit: impl FnOnce(Content) -> T,
    ) -> Result<T> {
        if self.is_grid() {
            return Ok(visit(Content::Grid(self.grid(reader, name)?)));
        }
        let start = self.start().map_err(|cause| Error::Scratch {
            cause: cause.to_string(),
        })?;
        if start.starts_with(b"PAR1") {
            return Ok(visit(Content::Sheet(&Parquet(&self.path))));
        }
        Ok(visit(Content::Bytes(self)))
    }
}

impl Reopen for Spooled {
    fn open(&self) -> io::Result<Box<dyn ReadSeek + '_>> {
        Ok(Box::new(CountingReader {
            file: self.file()?,
            position: self.position.clone().unwrap_or_default(),
        }))
    }
}
