//! Keeps a SQL statement's result in a scratch file, within the limit on one import.

use std::fs::File;
use std::io::{self, Seek, Write};

use weir_catalog::SqlResult;
use weir_import::Choices;

use crate::{BatchLayer, Options, Request, Upload};

/// What reports and traces call the file.
const NAME: &str = "SQL result";

pub struct ResultFile<'a> {
    options: &'a Options,
    file: File,
    bytes: u64,
    last_erasures: (u64, u64),
}

impl BatchLayer {
    /// Call it before the statement's snapshot is pinned, since the import is refused if an erase commits after this.
    pub fn result_file(&self) -> io::Result<ResultFile<'_>> {
        Ok(ResultFile {
            options: &self.options,
            file: tempfile::tempfile_in(&self.options.scratch)?,
            bytes: 0,
            last_erasures: self.last_erasures(),
        })
    }

    /// The revision of the last drop or rename of a dataset, and the job of the last erase.
    pub(crate) fn last_erasures(&self) -> (u64, u64) {
        let version = self.deep.version();
        let datasets = version.manifest.datasets.values();
        let erases = datasets.filter_map(|dataset| dataset.history.erased.last());
        let last_erase = erases.map(|erase| erase.place.job).max();
        (version.manifest.dropped_at, last_erase.unwrap_or(0))
    }
}

impl ResultFile<'_> {
    /// The import of what has been written.
    pub fn into_request(mut self, result: SqlResult, choices: Choices) -> io::Result<Request> {
        self.file.rewind()?;
        let choices = Choices {
            timezone: result.timezone.clone(),
            result: Some(result),
            last_erasures: Some(self.last_erasures),
            ..choices
        };
        let upload = Upload::new(NAME.to_owned(), self.file);
        Ok(Request::Import(upload, Box::new(choices)))
    }
}

impl Write for ResultFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes + bytes.len() as u64 > self.options.import_bytes {
            let limit = bytesize::ByteSize(self.options.import_bytes);
            let fault = format!(
                "the result is past the limit of {limit} for one import; store it in parts, or raise --max-import"
            );
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, fault));
        }
        let written = self.options.disk.bulk_writer(&self.file).write(bytes)?;
        self.bytes += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
