//! The journal as one partition of a topic.
//!
//! A new writer first appends a fence, and its journal is what lies before that. A writer that finds
//! another's records before its own reads them before it acknowledges, so nothing is acknowledged behind
//! a fence, whatever the clocks say.

mod index;
mod topic;

use std::ops::RangeInclusive;

use bytes::Bytes;
use parking_lot::Mutex;
use weir_catalog::Kafka;
use weir_format::record::Record;
use weir_model::Epoch;
use weir_store::journal::Journal;
use weir_store::{Error, Result};

use index::{Index, Key};
use topic::{Reader, Topic, Writer};

/// Well under the brokers' default limit on a record.
const PART_BYTES: usize = 512 << 10;

pub struct KafkaJournal {
    topic: Topic,
    id: String,
    lineage: u64,
    writer: u64,
    index: Mutex<Index>,
    /// With the count of appends.
    tail: Mutex<(Option<Writer>, u64)>,
}

impl KafkaJournal {
    /// Fences every earlier writer. The numbers are from [`DeepStore::writer`](weir_store::DeepStore::writer).
    pub fn open(kafka: &Kafka, (lineage, writer): (u64, u64)) -> Result<KafkaJournal> {
        let (topic, id, held) = Topic::open(kafka)?;
        let mut index = Index::default();
        index.next = held.start;
        let journal = KafkaJournal {
            topic,
            id,
            lineage,
            writer,
            index: Mutex::new(index),
            tail: Mutex::default(),
        };
        // Read first, so that another store's writer is not fenced by mistake.
        journal.catch_up(held.end)?;
        journal.write(0, &[])?;
        Ok(journal)
    }

    /// Takes in what others, or appends that were given up, have left before `end`.
    fn catch_up(&self, end: i64) -> Result<()> {
        let next = self.index.lock().next;
        if next < end {
            let mut reader = self.topic.read_from(next)?;
            while self.index.lock().next < end {
                let (offset, key) = reader.next(|offset, key, _| (offset, key))?;
                if key.lineage != self.lineage {
                    return Err(Error::Refused(
                        "the topic of --journal belongs to another store; name a topic that does not exist yet".to_owned(),
                    ));
                }
                self.index.lock().take(offset, key);
            }
        }
        match self.index.lock().newest {
            ((by, _), _) if by > self.writer => Err(Error::Fenced { by }),
            _ => Ok(()),
        }
    }

    /// Without bytes it is a fence.
    fn write(&self, epoch: Epoch, bytes: &[u8]) -> Result<()> {
        let (writer, count) = &mut *self.tail.lock();
        *count += 1;
        let parts = bytes.len().div_ceil(PART_BYTES) as u64;
        let key = |part| Key {
            lineage: self.lineage,
            stamp: (self.writer, *count),
            epoch,
            part,
            parts,
        };
        let records: Vec<_> = if bytes.is_empty() {
            vec![(key(0), bytes)]
        } else {
            (0..).map(key).zip(bytes.chunks(PART_BYTES)).collect()
        };
        for ((key, _), offset) in records.iter().zip(self.topic.write(writer, &records)?) {
            if offset < self.index.lock().next {
                return Err(Error::missing("the end of the journal's topic"));
            }
            self.catch_up(offset)?;
            self.index.lock().take(offset, *key);
        }
        Ok(())
    }

    fn read_one<'a>(&'a self, reader: &mut Option<Reader<'a>>, epoch: Epoch) -> Result<Bytes> {
        let missing = || Error::missing(format_args!("epoch {epoch} of the journal"));
        let at = *self.index.lock().epochs.get(&epoch).ok_or_else(missing)?;
        let reader = match reader {
            Some(reader) => reader,
            none => none.insert(self.topic.read_from(at.first)?),
        };
        let mut bytes = Vec::new();
        let mut parts = 0;
        loop {
            let (offset, key) = reader.next(|offset, key, payload| {
                if key.stamp == at.stamp {
                    bytes.extend_from_slice(payload);
                    parts += 1;
                }
                (offset, key)
            })?;
            if offset >= at.last {
                let is_whole = key.stamp == at.stamp && parts == key.parts;
                if !is_whole {
                    return Err(missing());
                }
                return Ok(bytes.into());
            }
        }
    }
}

impl Journal for KafkaJournal {
    fn id(&self) -> &str {
        &self.id
    }

    fn last(&self) -> Option<Epoch> {
        self.index.lock().epochs.keys().last().copied()
    }

    fn append(&self, record: &Record) -> Result<()> {
        self.write(record.epoch, &record.encode().concat())
    }

    fn cut(&self) {}

    fn read(
        &self,
        epochs: RangeInclusive<Epoch>,
    ) -> Box<dyn Iterator<Item = Result<Bytes>> + Send + '_> {
        let mut reader = None;
        Box::new(epochs.map(move |epoch| self.read_one(&mut reader, epoch)))
    }

    fn release(&self, through: Epoch) -> Result<()> {
        let mut index = self.index.lock();
        index.epochs.retain(|epoch, _| *epoch > through);
        let keep = index
            .epochs
            .values()
            .next()
            .map_or(index.newest.1, |oldest| oldest.first);
        drop(index);
        self.topic.delete_before(keep)
    }
}
