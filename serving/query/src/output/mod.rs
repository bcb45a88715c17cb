//! Writes answers as they are made, straight into bytes and a chunk at a time.

mod batches;
mod column;
mod csv;
mod json;
mod spelled;
mod table;
mod times;
mod values;

use weir_model::curve::Flags;
use weir_model::memory::Reservation;
use weir_model::reading::{Reading, Readings, ValueType};
use weir_model::tags::Tags;
use weir_model::time::{Precision, Zone};
use weir_store::scan::Slice;

use crate::error::Result;

use times::Times;

pub(crate) use batches::{Batches, array};
pub use column::Column;
pub use csv::put_cell;
pub use spelled::{Spelling, spelled};
pub(crate) use spelled::{typed, typed_schema};
pub use table::{Table, zone_of};
pub use times::local_time;
pub use values::Values;
pub(crate) use values::decoded_bytes;

/// Says which series, or group of series, some rows belong to.
#[derive(Clone, Copy)]
pub struct Head<'a> {
    pub dataset: &'a str,
    pub field: &'a str,
    pub tags: &'a Tags,
    pub unit: Option<&'a str>,
    /// By name, the aggregates that are not in `unit`.
    pub other_units: &'a [(String, String)],
    /// The query's, or else the dataset's.
    pub zone: Zone,
}

/// What a column of a table holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Time,
    Count,
    Number,
    Text,
    /// A number or text, as the series has.
    Value,
}

/// The columns of the whole answer.
#[derive(Clone, Default)]
pub struct Shape {
    /// The time, or the keys of a profile.
    pub keys: Vec<(String, Holds)>,
    pub values: Vec<(String, Holds)>,
    pub quality: bool,
    /// These are known only where the format is one table.
    pub tag_keys: Vec<String>,
    /// The aggregates that some series has in a unit of their own.
    pub other_units: Vec<String>,
    pub numbers: Option<ValueType>,
    pub texts: bool,
    /// That of the column of times. It is UTC where the series' zones differ.
    pub zone: Zone,
}

impl Shape {
    /// The headings of the text between the keys and the values. A tag gives way to a column of its name.
    fn labels(&self) -> Vec<String> {
        let units: Vec<String> = std::iter::once("unit".to_owned())
            .chain(self.other_units.iter().map(|name| format!("{name}_unit")))
            .collect();
        let taken = |key: &String| {
            let named =
                |(name, _): &(String, Holds)| name == key.strip_suffix("_text").unwrap_or(key);
            key == "dataset"
                || key == "field"
                || units.contains(key)
                || self.keys.iter().chain(&self.values).any(named)
        };
        let tags = self.tag_keys.iter().map(|key| {
            if taken(key) {
                format!("tag.{key}")
            } else {
                key.clone()
            }
        });
        ["dataset".to_owned(), "field".to_owned()]
            .into_iter()
            .chain(tags)
            .chain(units.iter().cloned())
            .collect()
    }

    /// What one series has under [`Shape::labels`].
    fn cells<'a>(&'a self, head: Head<'a>) -> impl Iterator<Item = Option<&'a str>> {
        let unit = move |name: &String| {
            head.other_units
                .iter()
                .find(|other| other.0 == *name)
                .map(|other| other.1.as_str())
                .or(head.unit)
        };
        [Some(head.dataset), Some(head.field)]
            .into_iter()
            .chain(self.tag_keys.iter().map(move |key| head.tags.get(key)))
            .chain([head.unit])
            .chain(self.other_units.iter().map(unit))
    }
}

fn flag_text(flags: Flags) -> String {
    flags.names().collect::<Vec<_>>().join(",")
}

pub trait Output {
    fn begin(&mut self, shape: &Shape) -> Result<()>;
    fn readings(
        &mut self,
        head: Head,
        next: &mut dyn FnMut() -> Result<Option<Slice>>,
    ) -> Result<()>;
    fn reading(&mut self, head: Head, reading: Reading) -> Result<()> {
        let mut only = Slice::of(Readings::from_iter([reading]), None);
        self.readings(head, &mut || Ok(only.take()))
    }
    fn buckets(&mut self, head: Head, keys: &[Column], columns: &[Column]) -> Result<()>;
    fn end(&mut self) -> Result<()>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Format {
    #[default]
    Json,
    Csv,
    Arrow,
    Parquet,
}

impl Format {
    pub fn content_type(self) -> &'static str {
        match self {
            Format::Json => "application/json",
            Format::Csv => "text/csv; charset=utf-8",
            Format::Arrow => "application/vnd.apache.arrow.stream",
            Format::Parquet => "application/vnd.apache.parquet",
        }
    }
}

/// What writes an answer into a spool. With `epoch`, the text formats give times as integers.
pub fn for_format(
    format: Format,
    epoch: Option<Precision>,
    bytes: &mut Spool,
) -> Box<dyn Output + '_> {
    let times = Times::new(epoch);
    match format {
        Format::Json => Box::new(json::Json::new(bytes, times)),
        Format::Csv => Box::new(csv::Csv::new(bytes, times)),
        format => Box::new(batches::Binary::new(format, bytes)),
    }
}

/// A whole answer as one line of JSON.
pub fn json_of(
    epoch: Option<Precision>,
    write: impl FnOnce(&mut dyn Output) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut spool = Spool {
        bytes: Vec::new(),
        enough: usize::MAX,
        next_step: usize::MAX,
        reservation: None,
        send: Box::new(|_| Ok(())),
    };
    write(&mut json::Json::new(&mut spool, Times::new(epoch)))?;
    Ok(spool.bytes)
}

/// Holds the start of an answer, so that an early fault can still be an error reply, and then passes it on in chunks.
pub struct Spool {
    pub bytes: Vec<u8>,
    enough: usize,
    /// The length at which it next reserves memory or sends.
    next_step: usize,
    reservation: Option<Reservation>,
    send: Box<dyn FnMut(Vec<u8>) -> Result<()>>,
}

impl Spool {
    const FIRST_BYTES: usize = 4 << 20;
    const CHUNK_BYTES: usize = 256 << 10;

    pub fn new(send: impl FnMut(Vec<u8>) -> Result<()> + 'static) -> Spool {
        Spool {
            bytes: Vec::with_capacity(16 << 10),
            enough: Spool::FIRST_BYTES,
            next_step: Spool::CHUNK_BYTES,
            reservation: None,
            send: Box::new(send),
        }
    }

    /// Has what it holds count against the process's memory.
    pub fn reserve_with(&mut self, reservation: Reservation) {
        self.reservation = Some(reservation);
    }

    #[inline]
    fn put(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
    }

    #[inline]
    fn put_integer(&mut self, number: impl itoa::Integer) {
        self.put(itoa::Buffer::new().format(number));
    }

    /// Writes `null` in place of what is not finite.
    #[inline]
    fn put_float(&mut self, number: f64, null: &str) {
        if number.is_finite() {
            self.put(ryu::Buffer::new().format_finite(number))
        } else {
            self.put(null)
        }
    }

    #[inline]
    fn pass_on(&mut self) -> Result<()> {
        if self.bytes.len() < self.next_step {
            return Ok(());
        }
        self.step()
    }

    fn step(&mut self) -> Result<()> {
        let length = self.bytes.len();
        if let Some(reservation) = &mut self.reservation {
            // Never lowered: the chunks that have been sent may still wait for the client.
            reservation.raise_to(length)?;
        }
        if length < self.enough {
            self.next_step = self.enough.min(length + Spool::CHUNK_BYTES);
            return Ok(());
        }
        self.enough = Spool::CHUNK_BYTES;
        self.next_step = Spool::CHUNK_BYTES;
        (self.send)(std::mem::replace(
            &mut self.bytes,
            Vec::with_capacity(Spool::CHUNK_BYTES + 4096),
        ))
    }
}

impl std::io::Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.bytes.extend_from_slice(bytes);
        self.pass_on()
            .map(|()| bytes.len())
            .map_err(std::io::Error::other)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
