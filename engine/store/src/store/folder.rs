//! The deep store as a local folder: a file per object, and a head file that is replaced whole.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::{ObjectWriter, Store, durable};
use crate::error::AtPath;
use crate::{Error, Result};

/// Makes a folder if need be, and keeps other processes out of it while the file stays open.
pub fn lock_folder(folder: &Path) -> Result<File> {
    durable::create_folder(folder)?;
    let path = folder.join("lock");
    let file = File::create(&path).at("create", &path)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(cause)) => Err(cause).at("lock", &path),
        Err(TryLockError::WouldBlock) => Err(Error::Refused(format!(
            "{} is locked by another Weir; stop that one, or choose another --data",
            folder.display()
        ))),
    }
}

pub struct FolderStore {
    objects: PathBuf,
    head: PathBuf,
}

impl FolderStore {
    pub fn open(folder: &Path) -> Result<FolderStore> {
        let store = FolderStore { objects: folder.join("objects"), head: folder.join("head") };
        durable::create_folder(&store.objects)?;
        Ok(store)
    }

    /// Held to read the head as well, so that nobody sees one that is renamed but not yet synced.
    fn lock_head(&self) -> Result<File> {
        let folder = File::open(&self.objects).at("open", &self.objects)?;
        folder.lock().at("lock", &self.objects)?;
        Ok(folder)
    }

    /// The head file is its version, in eight bytes, and then the head.
    fn read_head(&self) -> Result<Option<(u64, Vec<u8>)>> {
        let bytes = match fs::read(&self.head) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            other => other.at("read", &self.head)?,
        };
        let (version, head) = bytes.split_first_chunk().ok_or_else(|| Error::missing(self.head.display()))?;
        Ok(Some((u64::from_le_bytes(*version), head.to_vec())))
    }
}

impl Store for FolderStore {
    fn create(&self, name: &str) -> Result<Box<dyn ObjectWriter>> {
        let path = self.objects.join(name);
        Ok(Box::new(FileWriter { file: File::create_new(&path).at("create", &path)?, path }))
    }

    fn read(&self, name: &str, range: Range<u64>) -> Result<Bytes> {
        let path = self.objects.join(name);
        let mut bytes = vec![0; (range.end - range.start) as usize];
        match File::open(&path).and_then(|file| file.read_exact_at(&mut bytes, range.start)) {
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) => {
                Err(Error::missing(path.display()))
            }
            other => other.map(|()| bytes.into()).at("read", &path),
        }
    }

    fn list(&self) -> Result<Vec<String>> {
        durable::list(&self.objects)
    }

    fn delete(&self, name: &str) -> Result<()> {
        let path = self.objects.join(name);
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            other => other.at("remove", &path),
        }
    }

    fn head(&self) -> Result<Option<Vec<u8>>> {
        let _lock = self.lock_head()?;
        // A swap that failed after its rename must not count as applied until it is durable.
        durable::sync_folder(self.head.parent().expect("the head is in the folder"))?;
        Ok(self.read_head()?.map(|(_, head)| head))
    }

    fn swap_head(&self, expected: u64, head: &[u8]) -> Result<bool> {
        let _lock = self.lock_head()?;
        let matches = self.read_head()?.map_or(0, |(version, _)| version) == expected;
        if matches {
            durable::replace(&self.head, &[&(expected + 1).to_le_bytes(), head].concat())?;
        }
        Ok(matches)
    }
}

struct FileWriter {
    path: PathBuf,
    file: File,
}

impl ObjectWriter for FileWriter {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).at("write", &self.path)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.file.sync_all().at("sync", &self.path)?;
        durable::sync_folder(self.path.parent().expect("an object is in the folder"))
    }
}
