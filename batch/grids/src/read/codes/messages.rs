//! Finds the messages in a file, and the fields in a message.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use crate::read::{Damage, FileError, damaged};

const END: &[u8] = b"7777";

fn big_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// Calls `each` with every message of a kind, and its offset. Headings between them are passed over.
pub fn scan(
    path: &Path,
    kind: &[u8; 4],
    mut each: impl FnMut(u64, Vec<u8>) -> Result<(), FileError>,
) -> Result<(), FileError> {
    let file = File::open(path).map_err(FileError::io)?;
    let mut file = BufReader::with_capacity(1 << 16, file);
    let mut offset = 0;
    while let skipped @ 1.. = file.skip_until(kind[0]).map_err(damaged)? {
        offset += skipped as u64;
        let mut message = vec![kind[0]];
        let mut reach = |message: &mut Vec<u8>, length: u64| {
            file.by_ref()
                .take(length.saturating_sub(message.len() as u64))
                .read_to_end(message)
                .map_err(damaged)
        };
        reach(&mut message, 16)?;
        let length = match (kind, &message[..]) {
            _ if !message.starts_with(kind) => None,
            (_, head) if head.len() < 16 => Some(16),
            (b"GRIB", head) if head[7] == 2 => Some(big_endian(&head[8..])),
            (b"GRIB", head) if head[7] == 1 => Some(big_endian(&head[4..7])),
            (b"BUFR", head) if (2..=4).contains(&head[7]) => Some(big_endian(&head[4..7])),
            _ => None,
        };
        let Some(length) = length else {
            file.seek_relative(1 - message.len() as i64)
                .map_err(damaged)?;
            continue;
        };
        reach(&mut message, length)?;
        let mut whole = message.len() as u64 == length && message.ends_with(END);
        // A large message of edition 1 counts its length in blocks of 120 bytes.
        if !whole && kind == b"GRIB" && length >> 23 == 1 && message[7] == 1 {
            let most = (length & 0x7f_ffff) as usize * 120 + END.len();
            reach(&mut message, most as u64)?;
            let from = most.saturating_sub(128).min(message.len());
            if let Some(at) = message[from..]
                .windows(END.len())
                .position(|bytes| bytes == END)
            {
                message.truncate(from + at + END.len());
                whole = file
                    .seek(SeekFrom::Start(offset - 1 + message.len() as u64))
                    .is_ok();
            }
        }
        let start = offset - 1;
        if !whole {
            return Err(Damage::UnendedMessage { offset: start }.into());
        }
        offset = start + message.len() as u64;
        each(start, message)?;
    }
    Ok(())
}

/// A message for each field. In GRIB 2, a field may leave out the sections that it shares with the one before.
pub fn fields(message: Vec<u8>) -> Result<Vec<Vec<u8>>, FileError> {
    const BITMAP_AS_BEFORE: u8 = 254;
    if message.get(7) != Some(&2) {
        return Ok(vec![message]);
    }
    let mut sections: [&[u8]; 8] = [&[]; 8];
    let mut bitmap: &[u8] = &[];
    let mut fields = Vec::new();
    let mut rest = message
        .get(16..message.len() - END.len())
        .unwrap_or_default();
    while !rest.is_empty() {
        let length = rest.get(..4).map(big_endian).filter(|length| *length >= 5);
        let section = length
            .and_then(|length| rest.get(..length as usize))
            .filter(|section| (1..8).contains(&section[4]));
        let section = section.ok_or(Damage::SectionOverrun)?;
        rest = &rest[section.len()..];
        sections[usize::from(section[4])] = section;
        match (section[4], section.get(5)) {
            (6, Some(0)) => bitmap = section,
            (6, Some(&BITMAP_AS_BEFORE)) => sections[6] = bitmap,
            (7, _) if fields.is_empty() && rest.is_empty() => return Ok(vec![message]),
            (7, _) => {
                let body = sections.concat();
                fields.push(
                    [
                        &message[..8],
                        &(body.len() as u64 + 20).to_be_bytes(),
                        &body,
                        END,
                    ]
                    .concat(),
                );
            }
            _ => {}
        }
    }
    Ok(fields)
}
