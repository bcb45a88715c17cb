//! The journal as append-only files, each named for its first epoch.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{IoSlice, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use parking_lot::Mutex;
use weir_format::record::Record;
use weir_format::{HEADER_BYTES, Magic};
use weir_model::Epoch;

use super::Journal;
use super::recovery::{EntryReader, PREFIX_BYTES, Prefix};
use crate::error::AtPath;
use crate::store::durable;
use crate::{Error, Result};

const FILE_BYTES: u64 = 128 << 20;

pub struct FileJournal {
    folder: PathBuf,
    id: String,
    /// Each file's first epoch, and the epoch after its last.
    files: Mutex<BTreeMap<Epoch, Epoch>>,
    tail: Mutex<Option<Tail>>,
}

/// The file being appended to.
struct Tail {
    first: Epoch,
    file: File,
    /// How much of the file is whole entries.
    valid_bytes: u64,
    /// Whether a failed append may have left bytes beyond that.
    dirty: bool,
    full: bool,
}

impl Tail {
    /// After a failed sync the kernel may have dropped the pages, so they are cut off, never synced again.
    fn repair(&mut self) -> std::io::Result<()> {
        if self.dirty {
            self.file.set_len(self.valid_bytes)?;
            self.file.sync_all()?;
            self.dirty = false;
        }
        Ok(())
    }

    fn write(&mut self, mut slices: &mut [IoSlice]) -> std::io::Result<()> {
        self.dirty = true;
        while !slices.is_empty() {
            match self.file.write_vectored(slices)? {
                0 => return Err(std::io::ErrorKind::WriteZero.into()),
                written => IoSlice::advance_slices(&mut slices, written),
            }
        }
        self.file.sync_data()?;
        self.dirty = false;
        Ok(())
    }
}

impl FileJournal {
    /// Checks every file, and cuts off a torn last entry. `new_id` names a journal that is new.
    pub fn open(folder: &Path, new_id: &str) -> Result<FileJournal> {
        durable::create_folder(folder)?;
        let id_path = folder.join("id");
        if !id_path.exists() {
            durable::replace(&id_path, new_id.as_bytes())?;
        }
        let id = fs::read_to_string(&id_path).at("read", &id_path)?;
        let journal = FileJournal {
            folder: folder.to_owned(),
            id,
            files: Mutex::default(),
            tail: Mutex::default(),
        };
        let names = durable::list(folder)?;
        let mut firsts: Vec<Epoch> = names
            .iter()
            .filter_map(|name| name.strip_suffix(".journal")?.parse().ok())
            .collect();
        firsts.sort_unstable();
        for first in &firsts {
            let path = journal.path(*first);
            if journal.last().is_some_and(|last| last + 1 != *first) {
                return Err(Error::missing(format_args!(
                    "the journal file before {}",
                    path.display()
                )));
            }
            let mut reader = EntryReader::open(path.clone(), *first)?;
            while reader.take()?.is_some() {}
            if !reader.at_end() {
                let is_last_file = Some(first) == firsts.last();
                if !is_last_file || !reader.is_torn()? {
                    return Err(reader.damage());
                }
                tracing::warn!(
                    "cutting an unfinished write off the end of {}",
                    path.display()
                );
            }
            // What a killed process wrote may be in memory only, and it is about to be served.
            let file = OpenOptions::new()
                .write(true)
                .open(&path)
                .at("open", &path)?;
            file.set_len(reader.offset)
                .and_then(|()| file.sync_all())
                .at("repair", &path)?;
            if reader.next == *first {
                fs::remove_file(&path).at("remove", &path)?;
            } else {
                journal.files.lock().insert(*first, reader.next);
            }
        }
        Ok(journal)
    }

    fn path(&self, first: Epoch) -> PathBuf {
        self.folder.join(format!("{first:020}.journal"))
    }

    fn begin_file(&self, first: Epoch) -> Result<Tail> {
        let path = self.path(first);
        durable::replace(&path, &Magic::Journal.header())?;
        let file = OpenOptions::new()
            .append(true)
            .open(&path)
            .at("open", &path)?;
        Ok(Tail {
            first,
            file,
            valid_bytes: HEADER_BYTES as u64,
            dirty: false,
            full: false,
        })
    }

    fn open_at(&self, epoch: Epoch) -> Result<EntryReader> {
        let holder = self
            .files
            .lock()
            .range(..=epoch)
            .next_back()
            .filter(|(_, end)| epoch < **end)
            .map(|(first, _)| *first);
        let first = holder.ok_or_else(|| {
            Error::missing(format_args!("epoch {epoch} of {}", self.folder.display()))
        })?;
        EntryReader::open(self.path(first), first)
    }
}

impl Journal for FileJournal {
    fn id(&self) -> &str {
        &self.id
    }

    fn last(&self) -> Option<Epoch> {
        self.files.lock().last_key_value().map(|(_, end)| end - 1)
    }

    fn append(&self, record: &Record) -> Result<()> {
        assert!(
            self.last().is_none_or(|last| last + 1 == record.epoch),
            "epochs out of order"
        );
        let mut slot = self.tail.lock();
        if let Some(tail) = &mut *slot {
            tail.repair().at("repair", &self.path(tail.first))?;
        }
        slot.take_if(|tail| tail.full || tail.valid_bytes >= FILE_BYTES);
        let tail = match &mut *slot {
            Some(tail) => tail,
            empty => empty.insert(self.begin_file(record.epoch)?),
        };
        let pieces = record.encode();
        let mut checksum = crc32fast::Hasher::new();
        for piece in &pieces {
            checksum.update(piece);
        }
        let length: usize = pieces.iter().map(Bytes::len).sum();
        let length = u32::try_from(length).expect("the size of an epoch is limited");
        let prefix = Prefix {
            epoch: record.epoch,
            length,
            checksum: checksum.finalize(),
        }
        .encode();
        let mut slices: Vec<IoSlice> = [&prefix[..]]
            .into_iter()
            .chain(pieces.iter().map(|piece| &piece[..]))
            .map(IoSlice::new)
            .collect();
        let written = tail.write(&mut slices);
        // Repairing at once keeps a refused write from turning up after a crash. A failure is met again above.
        tail.repair().ok();
        written.at("write", &self.path(tail.first))?;
        tail.valid_bytes += PREFIX_BYTES as u64 + u64::from(length);
        self.files.lock().insert(tail.first, record.epoch + 1);
        Ok(())
    }

    fn cut(&self) {
        if let Some(tail) = &mut *self.tail.lock() {
            tail.full = true;
        }
    }

    fn read(
        &self,
        epochs: RangeInclusive<Epoch>,
    ) -> Box<dyn Iterator<Item = Result<Bytes>> + Send + '_> {
        let mut open: Option<EntryReader> = None;
        Box::new(epochs.map(move |epoch| {
            open.take_if(|reader| reader.at_end());
            let reader = match &mut open {
                Some(reader) => reader,
                none => none.insert(self.open_at(epoch)?),
            };
            loop {
                let record = reader.take()?.ok_or_else(|| reader.damage())?;
                if reader.next > epoch {
                    return Ok(record);
                }
            }
        }))
    }

    fn release(&self, through: Epoch) -> Result<()> {
        loop {
            let mut tail = self.tail.lock();
            let oldest = self
                .files
                .lock()
                .first_key_value()
                .map(|(first, end)| (*first, *end));
            let Some((first, end)) = oldest.filter(|(_, end)| end - 1 <= through) else {
                return Ok(());
            };
            tail.take_if(|tail| tail.first == first);
            self.files.lock().remove(&first);
            drop(tail);
            // Oldest first and each synced, or a crash could leave a gap that looks like a lost file.
            let path = self.path(first);
            let removed = fs::remove_file(&path)
                .at("remove", &path)
                .and_then(|()| durable::sync_folder(&self.folder));
            if let Err(error) = removed {
                if path.exists() {
                    self.files.lock().insert(first, end);
                }
                return Err(error);
            }
        }
    }
}
