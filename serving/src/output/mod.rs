//! Writes answers as they are made, straight into bytes and a chunk at a time.

mod csv;
mod json;

use std::collections::BTreeSet;

use weir_core::tags::Tags;
use weir_core::time::{DAY, Nanos, Precision, SECOND, rfc3339};
use weir_store::scan::Slice;

use crate::error::Result;
use crate::query::{Column, Format, Query};

/// Says which series, or group of series, some rows belong to.
#[derive(Clone, Copy)]
pub(crate) struct Head<'a> {
    pub dataset: &'a str,
    pub field: &'a str,
    pub tags: &'a Tags,
    pub unit: Option<&'a str>,
}

/// The columns of the whole answer.
#[derive(Clone, Default)]
pub(crate) struct Shape {
    /// Only where the format is one table.
    tag_keys: Vec<String>,
    aggregates: Vec<String>,
    quality: bool,
}

impl Shape {
    pub fn of<'a>(query: &Query, tags: impl Iterator<Item = &'a Tags>, quality: bool) -> Shape {
        let keys: BTreeSet<&str> = tags
            .take_while(|_| query.format != Format::Json)
            .flat_map(|tags| tags.iter().map(|(key, _)| key))
            .collect();
        let aggregates = query.aggregates.iter().map(|(name, _)| name.clone()).collect();
        Shape { tag_keys: keys.into_iter().map(str::to_owned).collect(), aggregates, quality }
    }
}

pub(crate) trait Output {
    fn begin(&mut self, shape: &Shape) -> Result<()>;
    fn readings(&mut self, head: Head, next: &mut dyn FnMut() -> Result<Option<Slice>>) -> Result<()>;
    fn buckets(&mut self, head: Head, starts: &[Nanos], columns: &[Column]) -> Result<()>;
    fn end(&mut self) -> Result<()>;
}

impl Format {
    pub fn content_type(self) -> &'static str {
        match self {
            Format::Json => "application/json",
            Format::Csv => "text/csv; charset=utf-8",
        }
    }
}

pub(crate) fn for_query<'a>(query: &Query, bytes: &'a mut Spool) -> Box<dyn Output + 'a> {
    let times = Times { epoch: query.epoch, day: (Nanos::MIN, String::new()) };
    match query.format {
        Format::Json => Box::new(json::Json::new(bytes, times)),
        Format::Csv => Box::new(csv::Csv::new(bytes, times)),
    }
}

/// Holds the start of an answer, so that an early fault can still be an error reply, and then passes it on in chunks.
pub(crate) struct Spool {
    pub bytes: Vec<u8>,
    enough: usize,
    send: Box<dyn FnMut(Vec<u8>) -> Result<()>>,
}

impl Spool {
    const FIRST_BYTES: usize = 4 << 20;
    const CHUNK_BYTES: usize = 256 << 10;

    pub fn new(send: impl FnMut(Vec<u8>) -> Result<()> + 'static) -> Spool {
        Spool { bytes: Vec::with_capacity(16 << 10), enough: Spool::FIRST_BYTES, send: Box::new(send) }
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
        if number.is_finite() { self.put(ryu::Buffer::new().format_finite(number)) } else { self.put(null) }
    }

    #[inline]
    fn pass_on(&mut self) -> Result<()> {
        if self.bytes.len() < self.enough {
            return Ok(());
        }
        self.enough = Spool::CHUNK_BYTES;
        (self.send)(std::mem::replace(&mut self.bytes, Vec::with_capacity(Spool::CHUNK_BYTES + 4096)))
    }
}

struct Times {
    epoch: Option<Precision>,
    /// The last day written, and its date.
    day: (Nanos, String),
}

impl Times {
    fn put(&mut self, out: &mut Spool, time: Nanos, quote: &str) {
        if let Some(unit) = self.epoch {
            return out.put_integer(time.div_euclid(unit.nanos()));
        }
        out.put(quote);
        if time % SECOND == 0 {
            if self.day.0 != time.div_euclid(DAY) {
                self.day = (time.div_euclid(DAY), rfc3339(time)[.."2026-01-01T".len()].to_owned());
            }
            out.put(&self.day.1);
            let seconds = time.rem_euclid(DAY) / SECOND;
            for (part, after) in [(seconds / 3600, b':'), (seconds / 60 % 60, b':'), (seconds % 60, b'Z')] {
                out.bytes.extend_from_slice(&[b'0' + part as u8 / 10, b'0' + part as u8 % 10, after]);
            }
        } else {
            out.put(&rfc3339(time));
        }
        out.put(quote);
    }
}
