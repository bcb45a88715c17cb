//! An unpacked file in the scratch folder, ready to be read as often as need be.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tempfile::TempPath;
use weir_core::pipeline::file::{Content, ReadSeek, Reopen};

use super::parquet::Parquet;
use crate::Result;

pub(crate) struct Spooled {
    path: TempPath,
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
        Spooled { path, position }
    }

    pub fn file(&self) -> io::Result<File> {
        File::open(&self.path)
    }

    pub fn with_content<T>(&self, visit: impl FnOnce(Content) -> T) -> Result<T> {
        let mut magic = Vec::new();
        self.file()?.take(4).read_to_end(&mut magic)?;
        Ok(if magic == b"PAR1" {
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
