//! How long a NetCDF 3 file should be. The library reads zeros past the end of one that was cut short.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

struct Header {
    file: BufReader<File>,
    /// The bytes in a count.
    count: usize,
}

/// Where a variable's values are.
struct Extent {
    start: u64,
    /// Of one record, if it has records.
    bytes: u64,
    in_records: bool,
}

impl Header {
    fn number(&mut self, bytes: usize) -> io::Result<u64> {
        let mut number = [0; 8];
        self.file.read_exact(&mut number[8 - bytes..])?;
        Ok(u64::from_be_bytes(number))
    }

    fn count(&mut self) -> io::Result<u64> {
        self.number(self.count)
    }

    /// Passes over a count, and that many items of a size.
    fn skip(&mut self, size: u64) -> io::Result<()> {
        let bytes = self.count()?.saturating_mul(size).min(1 << 60);
        self.file.seek_relative(bytes.next_multiple_of(4) as i64)
    }

    fn size_of_type(&mut self) -> io::Result<u64> {
        let sizes = [1, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8];
        Ok(sizes.get(self.number(4)? as usize).copied().unwrap_or(1))
    }

    /// A list of things that each begin with a name.
    fn list<T>(&mut self, item: impl Fn(&mut Header) -> io::Result<T>) -> io::Result<Vec<T>> {
        self.number(4)?;
        (0..self.count()?)
            .map(|_| self.skip(1).and_then(|()| item(self)))
            .collect()
    }

    fn skip_attributes(&mut self) -> io::Result<()> {
        self.list(|header| header.size_of_type().and_then(|size| header.skip(size)))?;
        Ok(())
    }
}

/// The bytes that its header promises and the file lacks. Other formats lack none.
pub fn missing_bytes(path: &Path) -> io::Result<u64> {
    let mut header = Header {
        file: BufReader::new(File::open(path)?),
        count: 4,
    };
    let [b'C', b'D', b'F', version] = (header.number(4)? as u32).to_be_bytes() else {
        return Ok(0);
    };
    header.count = if version == 5 { 8 } else { 4 };
    let records = header.count()?;
    let dimensions = header.list(Header::count)?;
    header.skip_attributes()?;
    let variables = header.list(|header| {
        let mut cells = 1u64;
        let mut in_records = false;
        for _ in 0..header.count()? {
            match dimensions.get(header.count()? as usize) {
                Some(0) => in_records = true,
                length => cells = cells.saturating_mul(length.copied().unwrap_or(0)),
            }
        }
        header.skip_attributes()?;
        let bytes = cells.saturating_mul(header.size_of_type()?).min(1 << 60);
        header.count()?;
        let start = header.number(if version == 1 { 4 } else { 8 })?;
        Ok(Extent {
            start,
            bytes,
            in_records,
        })
    })?;
    let sizes: Vec<u64> = variables
        .iter()
        .filter(|extent| extent.in_records)
        .map(|extent| extent.bytes)
        .collect();
    // A lone variable's records are not padded.
    let padded = sizes
        .iter()
        .map(|bytes| bytes.next_multiple_of(if sizes.len() == 1 { 1 } else { 4 }));
    let record = padded.fold(0, u64::saturating_add);
    let ends = variables.iter().filter_map(|extent| {
        let before = if extent.in_records {
            records.checked_sub(1)?.saturating_mul(record)
        } else {
            0
        };
        Some(
            extent
                .start
                .saturating_add(before)
                .saturating_add(extent.bytes),
        )
    });
    let promised = ends.max().unwrap_or(0);
    Ok(promised.saturating_sub(header.file.get_ref().metadata()?.len()))
}
