//! Segments: one dataset's readings, immutable, sorted by series and then by time.
//!
//! ```text
//! header | blocks and directory pages, as they fill | footer | trailer
//! ```
//!
//! The footer finds a page, the page finds a series and the summaries of its blocks, and a block is
//! read by range. So neither writing nor reading needs a whole segment in memory.

mod directory;
mod sub_blocks;
mod writer;

use std::collections::BTreeMap;

use super::wire::{self, Put, Reader};
use super::{FormatError, HEADER_BYTES, Magic, Result};
use weir_model::reading::Types;
use weir_model::tags::{SeriesKey, Tags};
use weir_model::time::Span;

pub use super::ranked::RankedBlock;
pub use directory::{Block, Entry, Page};
pub use writer::{Packing, SegmentWriter};

/// The most readings in a block.
pub const BLOCK_READINGS: usize = 16_384;

/// The footer's length, and a copy of the header.
pub const TRAILER_BYTES: u64 = 4 + HEADER_BYTES as u64;

/// A checksummed range of a segment's bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Extent {
    pub offset: u64,
    pub length: u64,
}

impl Extent {
    fn put(self, out: &mut Vec<u8>) {
        out.put_varint(self.offset);
        out.put_varint(self.length);
    }

    fn read(reader: &mut Reader) -> Result<Extent> {
        Ok(Extent {
            offset: reader.varint()?,
            length: reader.varint()?,
        })
    }

    pub fn range(self) -> std::ops::Range<u64> {
        self.offset..self.offset + self.length
    }
}

/// A series key as the directory sorts it, which is the order of [`SeriesKey`].
pub fn encode_key(key: &SeriesKey) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(key.tags.canonical().len() + key.field.len() + 3);
    encode_key_into(&mut bytes, key);
    bytes
}

fn encode_key_into(bytes: &mut Vec<u8>, key: &SeriesKey) {
    bytes.clear();
    for part in [
        key.tags.canonical().as_bytes(),
        &[0],
        key.field.as_bytes(),
        &[0, key.text.into()],
    ] {
        bytes.extend_from_slice(part);
    }
}

pub fn decode_key(bytes: &[u8]) -> Result<SeriesKey> {
    let broken = FormatError::Damaged("a series key is malformed");
    let [names @ .., 0, text] = bytes else {
        return Err(broken);
    };
    let (tags, field) = wire::utf8(names)?.rsplit_once('\0').ok_or(broken)?;
    Ok(SeriesKey {
        tags: Tags::from_canonical(tags),
        field: field.into(),
        text: *text == 1,
    })
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredField {
    /// If the readings arrived with one.
    pub unit: Option<String>,
    pub types: Types,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Footer {
    pub dataset: String,
    /// Every field that has readings here.
    pub fields: BTreeMap<String, StoredField>,
    pub packing: Packing,
    pub span: Span,
    pub readings: u64,
    /// The first key of each page, and where the page is.
    pub pages: Vec<(Vec<u8>, Extent)>,
}

impl Footer {
    /// Finds the footer from the last [`TRAILER_BYTES`] of a segment that is `size` bytes long.
    pub fn locate(trailer: &[u8], size: u64) -> Result<Extent> {
        let short = FormatError::Damaged("cut short");
        let (length, header) = trailer.split_first_chunk::<4>().ok_or(short.clone())?;
        Magic::Segment.check(header)?;
        let length = u32::from_le_bytes(*length).into();
        Ok(Extent {
            offset: size.checked_sub(TRAILER_BYTES + length).ok_or(short)?,
            length,
        })
    }

    pub fn decode(bytes: &[u8]) -> Result<Footer> {
        let bytes = wire::decompress(wire::checked(bytes)?)?;
        let mut reader = Reader(&bytes);
        Ok(Footer {
            dataset: reader.text()?.to_owned(),
            fields: reader.list(|reader| {
                let field = reader.text()?;
                let unit = reader.text()?;
                let unit = if unit.is_empty() {
                    None
                } else {
                    Some(unit.to_owned())
                };
                let types = Types(reader.byte()?);
                Ok((field.to_owned(), StoredField { unit, types }))
            })?,
            packing: if reader.byte()? == 0 {
                Packing::Tight
            } else {
                Packing::Quick
            },
            span: Span {
                start: reader.signed()?,
                end: reader.signed()?,
            },
            readings: reader.varint()?,
            pages: reader.list(|reader| Ok((reader.bytes()?.to_vec(), Extent::read(reader)?)))?,
        })
    }

    fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        out.put_bytes(self.dataset.as_bytes());
        out.put_varint(self.fields.len() as u64);
        for (field, StoredField { unit, types }) in &self.fields {
            out.put_bytes(field.as_bytes());
            out.put_bytes(unit.as_deref().unwrap_or("").as_bytes());
            out.push(types.0);
        }
        out.push(self.packing as u8);
        out.put_signed(self.span.start);
        out.put_signed(self.span.end);
        out.put_varint(self.readings);
        out.put_varint(self.pages.len() as u64);
        for (key, extent) in &self.pages {
            out.put_bytes(key);
            extent.put(&mut out);
        }
        wire::compress(&out)
    }

    /// The page that would hold `key`.
    pub fn page_for(&self, key: &[u8]) -> Option<Extent> {
        let after = self
            .pages
            .partition_point(|(first, _)| first.as_slice() <= key);
        Some(self.pages[after.checked_sub(1)?].1)
    }
}
