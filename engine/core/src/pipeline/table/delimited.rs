//! Text with a separator between its cells, and working out which that is.

use std::io::Read;

use encoding_rs::Encoding;

use super::{Row, RowIterator, Sheet, dates};
use crate::pipeline::Mapping;
use crate::pipeline::file::{self, Reopen, not_text, unreadable};

/// In order of preference: a file with semicolons may well have commas inside its cells.
const SEPARATORS: [u8; 5] = [b'\t', b';', b'|', b',', b' '];
const SAMPLE_BYTES: u64 = 512 << 10;
const ROW_BYTES: u64 = 4 << 20;

pub(super) struct Delimited<'a> {
    bytes: &'a dyn Reopen,
    encoding: Option<&'static Encoding>,
    separator: u8,
}

impl<'a> Delimited<'a> {
    pub fn open(bytes: &'a dyn Reopen, mapping: &Mapping) -> Result<Delimited<'a>, String> {
        let start = file::start(bytes, mapping.encoding, SAMPLE_BYTES)?;
        if start.contains(&0) {
            return Err("it is not text; save it as CSV or xlsx, or name its encoding with --encoding, such as utf-16le".to_owned());
        }
        let announced = start
            .strip_prefix(b"\"")
            .unwrap_or(&start)
            .strip_prefix(b"sep=")
            .and_then(|rest| rest.first().copied());
        let separator = mapping.csv.delimiter.map(|mark| mark as u8).or_else(|| {
            let sample = String::from_utf8_lossy(&start);
            let scores = SEPARATORS.map(|separator| {
                let rows: Vec<Row> = rows(sample.as_bytes(), separator)
                    .map_while(Result::ok)
                    .filter(|row| row.width() > 0)
                    .collect();
                let split = || rows.iter().filter(|row| row.cells.len() > 1);
                let timed = split().filter(|row| row.filled().take(64).any(dates::could_be_time)).count();
                (separator, timed, split().count())
            });
            // Spaces split a date from its time too, so they only win where nothing else finds a time.
            let most = scores.iter().map(|score| score.1).max().unwrap_or(0);
            let by_time = scores.iter().find(|score| {
                most > 0
                    && score.1 * 2 >= most
                    && (score.0 != b' ' || scores[..4].iter().all(|other| other.2 * 2 < most))
            });
            let by_count =
                || scores[..4].iter().rev().max_by_key(|score| score.2).filter(|score| score.2 > 0);
            by_time.map(|score| score.0).or(announced).or_else(|| Some(by_count()?.0))
        });
        Ok(Delimited { bytes, encoding: mapping.encoding, separator: separator.unwrap_or(b',') })
    }
}

/// Ends every line with one line feed, so that lines can be counted, and fails once a row runs on too long.
struct Lines<R> {
    inner: R,
    /// The last byte read, as it came.
    before: u8,
    in_row: u64,
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.in_row += length as u64;
        if self.in_row > ROW_BYTES {
            return Err(std::io::Error::other(format!(
                "a row is over {} MiB long; look for a quote that is never closed",
                ROW_BYTES >> 20
            )));
        }
        if length == 0 && !matches!(std::mem::replace(&mut self.before, b'\n'), b'\n' | b'\r') {
            buffer[0] = b'\n';
            return Ok(1);
        }
        let mut kept = 0;
        for at in 0..length {
            let byte = buffer[at];
            buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
            kept += usize::from((std::mem::replace(&mut self.before, byte), byte) != (b'\r', b'\n'));
        }
        if kept == 0 && length > 0 { self.read(buffer) } else { Ok(kept) }
    }
}

/// Ends after its first error.
fn rows<'a>(text: impl Read + 'a, separator: u8) -> RowIterator<'a> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator).buffer_capacity(64 << 10);
    let mut reader = builder.from_reader(Lines { inner: text, before: b'\n', in_row: 0 });
    let (mut line, mut record, mut failed) = (0, csv::ByteRecord::new(), false);
    Box::new(std::iter::from_fn(move || {
        reader.get_mut().in_row = 0;
        let read = reader
            .read_byte_record(&mut record)
            .map_err(|cause| unreadable(format_args!("after line {line}, {cause}")));
        if failed || read == Ok(false) {
            return None;
        }
        let breaks = memchr::memchr_iter(b'\n', record.as_slice()).count() as u64;
        line = reader.position().line().saturating_sub(breaks + 1).max(u64::from(line) + 1) as u32;
        // A cell may hold line breaks, but one that holds rows of the table has lost its closing quote.
        let swallows = breaks > 0
            && record.iter().any(|cell| {
                cell.split(|byte| *byte == b'\n').skip(1).any(|inner| starts_a_row(inner, separator))
            });
        let cells = read.and_then(|_| match swallows {
            true => Err(format!("line {line} opens a quote that runs on over later rows; close it")),
            false => csv::StringRecord::from_byte_record(record.clone()).map_err(|_| not_text(line)),
        });
        failed = cells.is_err();
        // Columns that are lined up with spaces have several between them.
        Some(cells.map(|cells| Row {
            line,
            cells: if separator == b' ' {
                cells.iter().filter(|cell| !cell.is_empty()).collect()
            } else {
                cells
            },
        }))
    }))
}

fn starts_a_row(text: &[u8], separator: u8) -> bool {
    separator != b' '
        && text.contains(&separator)
        && text
            .split(|byte| *byte == separator)
            .any(|cell| dates::could_be_time(&String::from_utf8_lossy(cell)))
}

impl Sheet for Delimited<'_> {
    fn rows(&self) -> Result<RowIterator<'_>, String> {
        Ok(rows(file::text(self.bytes, self.encoding)?, self.separator))
    }

    fn delimiter(&self) -> Option<char> {
        Some(self.separator.into())
    }
}
