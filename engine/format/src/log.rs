//! Frames: the compressed, checksummed pieces that raw chunks and reject logs are a sequence of.
//!
//! A frame holds whole items, so two logs are merged by putting one's frames after the other's.

use bytes::Bytes;

use super::wire::{self, Put, Reader};
use super::{FormatError, Result};

/// A frame begins with its length and the checksum of that length.
pub const FRAME_PREFIX_BYTES: usize = 8;

pub fn append_frame(out: &mut Vec<u8>, content: &[u8]) {
    let compressed = wire::compress(content);
    let start = out.len();
    out.extend_from_slice(&((compressed.len() + FRAME_PREFIX_BYTES + 4) as u32).to_le_bytes());
    wire::append_checksum(out, start);
    out.extend_from_slice(&compressed);
    wire::append_checksum(out, start + FRAME_PREFIX_BYTES);
}

/// The length of the whole frame that `bytes` begins with.
pub fn frame_length(bytes: &[u8]) -> Result<usize> {
    let length = wire::checked(Reader(bytes).take(FRAME_PREFIX_BYTES)?)?;
    Ok(u32::from_le_bytes(length.try_into().expect("four bytes")) as usize)
}

pub fn decode_frame(frame: &[u8]) -> Result<Vec<u8>> {
    let body = frame
        .get(FRAME_PREFIX_BYTES..frame_length(frame)?)
        .ok_or(FormatError::Damaged("cut short"))?;
    wire::decompress(wire::checked(body)?)
}

/// Adds an item to the content of a frame.
pub fn append_item(content: &mut Vec<u8>, item: &[u8]) {
    content.put_bytes(item);
}

pub fn items(content: &Bytes) -> Result<Vec<Bytes>> {
    let mut reader = Reader(content);
    let mut items = Vec::new();
    while !reader.is_empty() {
        items.push(content.slice_ref(reader.bytes()?));
    }
    Ok(items)
}
