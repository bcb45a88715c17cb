//! One crawled file. It is read only while it is still the file that was crawled.

use std::collections::BTreeSet;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;
use weir_grids::earth::{BoundingBox, Footprint, union};
use weir_grids::model::{Inventory, Variable, VariableError};
use weir_grids::{PoolError, ReaderPool};
use weir_pipeline::read::grid::{GridFormat, NOT_A_GRID};
use weir_store::Roots;

/// All that is needed to list, unpack and read files.
pub struct FileAccess {
    pub pool: ReaderPool,
    pub roots: Roots,
    pub scratch: PathBuf,
    /// That one packed file may unpack to.
    pub most_bytes: u64,
}

/// In each message, "it" is the file.
#[derive(Debug, thiserror::Error)]
pub enum EntryError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Pool(#[from] PoolError),
    #[error(transparent)]
    Variable(#[from] VariableError),
    #[error("{}", NOT_A_GRID)]
    NotAGrid,
    #[error("it unpacks to more than --max-import; unpack it yourself")]
    UnpacksTooLarge,
    #[error("it has changed since it was crawled")]
    Changed,
}

pub struct Entry {
    pub path: PathBuf,
    /// As users are shown it.
    pub name: String,
    version: FileVersion,
    unpacked: Option<TempPath>,
    pub inventory: Inventory,
    /// For each geometry that a plane has.
    pub footprints: Vec<Option<Footprint>>,
    /// Why it cannot be served.
    pub fault: Option<EntryError>,
}

#[derive(Clone, Copy, PartialEq)]
struct FileVersion {
    bytes: u64,
    inode: u64,
    changed: (i64, i64),
}

impl FileVersion {
    fn of(metadata: &Metadata) -> FileVersion {
        FileVersion {
            bytes: metadata.len(),
            inode: metadata.ino(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

impl Entry {
    /// A file that cannot be read gives an entry with a fault.
    pub fn survey(path: &Path, metadata: &Metadata, files: &FileAccess) -> Entry {
        let mut entry = Entry {
            path: path.to_owned(),
            name: files.roots.shorten(path),
            version: FileVersion::of(metadata),
            unpacked: None,
            inventory: Inventory::default(),
            footprints: Vec::new(),
            fault: None,
        };
        if let Err(fault) = entry.read(files) {
            entry.fault = Some(fault);
            entry.unpacked = None;
        }
        entry
    }

    fn read(&mut self, files: &FileAccess) -> Result<(), EntryError> {
        self.unpacked = unpack(&self.path, files)?;
        let path = self.unpacked.as_deref().unwrap_or(&self.path);
        if GridFormat::of(&start_of(path)?).is_none() {
            return Err(EntryError::NotAGrid);
        }
        let survey = files.pool.survey(path, &self.name, true)?;
        self.inventory = survey.inventory;
        self.footprints = survey.footprints;
        for variable in &mut self.inventory.variables {
            for plane in &mut variable.planes {
                plane.time = plane.time.or(self.inventory.dated);
            }
        }
        Ok(self.inventory.check()?)
    }

    pub fn bytes(&self) -> u64 {
        self.version.bytes
    }

    pub fn is_current(&self, metadata: &Metadata) -> bool {
        self.version == FileVersion::of(metadata)
    }

    /// Where to read it, if it is still the file that was crawled.
    pub fn readable(&self) -> Result<&Path, EntryError> {
        if !self.is_current(&self.path.metadata()?) {
            return Err(EntryError::Changed);
        }
        Ok(self.unpacked.as_deref().unwrap_or(&self.path))
    }

    pub fn extent(&self, variable: &Variable) -> Option<BoundingBox> {
        let geometries: BTreeSet<usize> =
            variable.planes.iter().map(|plane| plane.geometry).collect();
        geometries
            .into_iter()
            .filter_map(|at| self.footprints[at])
            .map(Footprint::extent)
            .reduce(union)
    }
}

fn start_of(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?
        .take(GridFormat::START_BYTES)
        .read_to_end(&mut start)?;
    Ok(start)
}

/// The libraries need to seek, so a packed file is read from a copy.
fn unpack(path: &Path, files: &FileAccess) -> Result<Option<TempPath>, EntryError> {
    let content: Box<dyn Read> = match start_of(path)?[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(File::open(path)?)),
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::read::MultiBzDecoder::new(File::open(path)?)),
        _ => return Ok(None),
    };
    let mut copy = tempfile::NamedTempFile::new_in(&files.scratch)?;
    let bytes = io::copy(&mut content.take(files.most_bytes + 1), &mut copy)?;
    if bytes > files.most_bytes {
        return Err(EntryError::UnpacksTooLarge);
    }
    Ok(Some(copy.into_temp_path()))
}
