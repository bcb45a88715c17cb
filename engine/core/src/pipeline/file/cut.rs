//! Cuts a stream of line protocol or JSON into chunks of whole messages.

use std::io::BufRead;

use super::{not_text, unreadable};

pub(super) const CHUNK_BYTES: usize = 256 << 10;
/// The most that is held while looking for the end of one message.
const MESSAGE_BYTES: usize = 64 << 20;

pub type Emit<'a> = &'a mut dyn FnMut(Vec<u8>, u32) -> bool;

/// Feeds each byte to `ends`, which says whether a chunk may end just before it. `dress` finishes a chunk.
fn cut(
    mut reader: impl BufRead,
    mut ends: impl FnMut(u8) -> bool,
    mut dress: impl FnMut(&mut Vec<u8>, bool),
    emit: Emit,
) -> Result<(), String> {
    let (mut chunk, mut line) = (Vec::new(), 1);
    let count = |bytes: &[u8]| memchr::memchr_iter(b'\n', bytes).count() as u32;
    loop {
        let more = reader.fill_buf().map_err(unreadable)?;
        let room = CHUNK_BYTES.saturating_sub(chunk.len());
        let end = more.iter().enumerate().position(|(at, byte)| ends(*byte) && at >= room);
        // The byte that was looked at last begins the next chunk.
        let (taken, at_end, next) = (end.unwrap_or(more.len()), more.is_empty(), end.map(|end| more[end]));
        chunk.extend_from_slice(&more[..taken]);
        reader.consume(taken + usize::from(next.is_some()));
        if next.is_some() || at_end {
            let mut whole = std::mem::replace(&mut chunk, Vec::from_iter(next));
            str::from_utf8(&whole).map_err(|fault| not_text(line + count(&whole[..fault.valid_up_to()])))?;
            let first = line;
            line += count(&whole);
            dress(&mut whole, at_end);
            if !emit(whole, first) || at_end {
                return Ok(());
            }
        } else if chunk.len() > MESSAGE_BYTES {
            return Err(format!(
                "the message at line {line} is over {} MiB long; write one message per line, or an array of them",
                MESSAGE_BYTES >> 20
            ));
        }
    }
}

pub(super) fn lines(reader: impl BufRead, emit: Emit) -> Result<(), String> {
    /// A quote that stays open this long is a fault in its line, and must not swallow the file.
    const QUOTED_BYTES: usize = 1 << 20;
    let (mut before, mut quoted) = (0, None);
    let ends = |byte: u8| {
        let ends = before == b'\n' && quoted.is_none();
        quoted = match quoted {
            None => (byte == b'"' && before == b'=').then_some(0),
            Some(length) => {
                Some(length + 1).filter(|length| (byte != b'"' || before == b'\\') && *length < QUOTED_BYTES)
            }
        };
        before = if before == b'\\' { 0 } else { byte };
        ends
    };
    cut(reader, ends, |_, _| {}, emit)
}

/// One long array is cut between its items if `split_array`, and anything else between lines.
pub(super) fn json(mut reader: impl BufRead, split_array: bool, emit: Emit) -> Result<(), String> {
    let is_array = split_array && reader.fill_buf().map_err(unreadable)?.trim_ascii_start().starts_with(b"[");
    let (mut depth, mut quoted, mut before, mut last_mark) = (0_i64, false, 0, 0);
    let ends = |byte: u8| {
        let new_line = before == b'\n' && matches!((last_mark, byte), (b'}', b'{') | (b']', b'['));
        let ends = if is_array {
            !quoted && ((depth == 1 && byte == b',') || (depth == 0 && new_line))
        } else {
            new_line
        };
        match byte {
            b'"' if before != b'\\' => quoted = !quoted,
            b'[' | b'{' if !quoted => depth += 1,
            b']' | b'}' if !quoted => depth -= 1,
            _ => {}
        }
        (before, last_mark) = (
            if before == b'\\' { 0 } else { byte },
            if byte.is_ascii_whitespace() { last_mark } else { byte },
        );
        ends
    };
    let dress = |chunk: &mut Vec<u8>, is_last: bool| {
        if let (true, Some(first @ b',')) = (is_array, chunk.first_mut()) {
            *first = b'[';
        }
        if is_array && !is_last && !chunk.ends_with(b"]\n") && !chunk.ends_with(b"]\r\n") {
            chunk.push(b']');
        }
    };
    cut(reader, ends, dress, emit)
}
