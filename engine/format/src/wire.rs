//! Varints, strings and checksums. Every read is bounds-checked and fails with an error.

use super::{FormatError, Result};

const SHORT: FormatError = FormatError::Damaged("cut short");

/// Appends the CRC-32 of `bytes[from..]`.
pub(super) fn append_checksum(bytes: &mut Vec<u8>, from: usize) {
    let checksum = crc32fast::hash(&bytes[from..]);
    bytes.extend_from_slice(&checksum.to_le_bytes());
}

/// The bytes before a trailing checksum, if it matches.
pub(super) fn checked(bytes: &[u8]) -> Result<&[u8]> {
    let (body, checksum) = bytes.split_last_chunk::<4>().ok_or(SHORT)?;
    if crc32fast::hash(body) == u32::from_le_bytes(*checksum) {
        Ok(body)
    } else {
        Err(FormatError::Damaged("wrong checksum"))
    }
}

pub(super) trait Put {
    fn put_varint(&mut self, value: u64);
    fn put_signed(&mut self, value: i64);
    fn put_float(&mut self, value: f64);
    fn put_bytes(&mut self, bytes: &[u8]);
}

impl Put for Vec<u8> {
    #[inline]
    fn put_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    #[inline]
    fn put_signed(&mut self, value: i64) {
        self.put_varint((value << 1 ^ value >> 63) as u64);
    }

    fn put_float(&mut self, value: f64) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    fn put_bytes(&mut self, bytes: &[u8]) {
        self.put_varint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }
}

#[derive(Clone)]
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or(SHORT)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.0.split_off_first().copied().ok_or(SHORT)
    }

    #[inline]
    pub fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(FormatError::Damaged("endless number"))
    }

    #[inline]
    pub fn signed(&mut self) -> Result<i64> {
        self.varint()
            .map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
    }

    #[inline]
    pub fn float(&mut self) -> Result<f64> {
        Ok(f64::from_le_bytes(
            self.take(8)?.try_into().expect("eight bytes"),
        ))
    }

    #[inline]
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.varint()?;
        self.take(usize::try_from(length).map_err(|_| SHORT)?)
    }

    #[inline]
    pub fn text(&mut self) -> Result<&'a str> {
        utf8(self.bytes()?)
    }

    /// A count, then that many items.
    pub fn list<T, C: FromIterator<T>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<C> {
        (0..self.varint()?).map(|_| item(self)).collect()
    }
}

pub(super) fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| FormatError::Damaged("text is not UTF-8"))
}

pub(super) fn compress(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, 1).expect("compressing in memory cannot fail")
}

pub(super) fn decompress(bytes: &[u8]) -> Result<Vec<u8>> {
    const MOST: u64 = 1 << 32;
    let damaged = FormatError::Damaged("it does not decompress");
    let length = zstd::zstd_safe::get_frame_content_size(bytes)
        .ok()
        .flatten()
        .filter(|length| *length < MOST);
    zstd::bulk::decompress(bytes, length.ok_or(damaged.clone())? as usize).map_err(|_| damaged)
}
