//! Sends an answer for `COPY ... TO STDOUT`, byte for byte as PostgreSQL does, with a message to a row.

use bytes::{BufMut, BytesMut};
use pgwire::messages::copy::{CopyDone, CopyOutResponse, MESSAGE_TYPE_BYTE_COPY_DATA as DATA};
use weir_model::time::Zone;

use super::copy_options::{CopyOptions, Format, Quoted};
use super::results::{Formats, Results, write_row};
use super::writer::MessageWriter;
use crate::execute::Column;
use crate::fault::{Fault, NO_COLUMN, Result};

/// A signature, and then no flags and no extension.
const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
/// Alone on a line, this would end the data for whoever reads it back.
const END_MARK: &[u8] = b"\\.";

/// Gives how many rows were sent.
pub fn send(
    results: &mut Results,
    options: &CopyOptions,
    zone: Zone,
    writer: &mut MessageWriter,
) -> Result<usize> {
    let forced = forced_quotes(&results.columns, &options.quoted)?;
    let is_binary = options.format == Format::Binary;
    let count = results.columns.len();
    let formats = vec![i16::from(is_binary); count];
    writer.put(CopyOutResponse::new(
        is_binary.into(),
        count as i16,
        formats,
    ));
    let rows = if is_binary {
        send_binary(results, zone, writer)?
    } else {
        send_lines(results, options, &forced, zone, writer)?
    };
    writer.put(CopyDone::new());
    Ok(rows)
}

/// For each column, whether it is always in quotes.
fn forced_quotes(columns: &[Column], quoted: &Quoted) -> Result<Vec<bool>> {
    let Quoted::Named(names) = quoted else {
        return Ok(vec![true; columns.len()]);
    };
    let mut forced = vec![false; columns.len()];
    for name in names {
        let Some(index) = columns.iter().position(|column| column.name == *name) else {
            return Err(Fault::new(
                NO_COLUMN,
                format!(
                    "column {name:?} does not exist; force_quote takes columns that are copied"
                ),
            ));
        };
        forced[index] = true;
    }
    Ok(forced)
}

fn send_binary(results: &mut Results, zone: Zone, writer: &mut MessageWriter) -> Result<usize> {
    // psycopg fails on a message that holds only the header.
    let mut header = BINARY_HEADER;
    let rows = results.each_row(usize::MAX, &Formats(vec![1]), zone, &mut |columns, row| {
        writer.put_with(DATA, |out| {
            out.put_slice(std::mem::take(&mut header));
            write_row(columns, row, out)
        })
    })?;
    writer.put_with(DATA, |out| {
        out.put_slice(header);
        out.put_i16(-1);
        Ok(())
    })?;
    Ok(rows)
}

fn send_lines(
    results: &mut Results,
    options: &CopyOptions,
    forced: &[bool],
    zone: Zone,
    writer: &mut MessageWriter,
) -> Result<usize> {
    let is_alone = results.columns.len() == 1;
    let write_cell = |index: usize, cell: Option<&[u8]>, is_forced: bool, out: &mut BytesMut| {
        if index > 0 {
            out.put_u8(options.delimiter);
        }
        match cell {
            None => out.put_slice(options.null.as_bytes()),
            Some(cell) if options.format == Format::Text => escape(cell, options.delimiter, out),
            Some(cell) if is_forced || needs_quotes(cell, is_alone, options) => {
                quote(cell, options, out);
            }
            Some(cell) => out.put_slice(cell),
        }
    };
    if options.header {
        writer.put_with(DATA, |out| {
            for (index, column) in results.columns.iter().enumerate() {
                write_cell(index, Some(column.name.as_bytes()), false, out);
            }
            out.put_u8(b'\n');
            Ok(())
        })?;
    }
    results.each_row(
        usize::MAX,
        &Formats::default(),
        zone,
        &mut |columns, row| {
            writer.put_with(DATA, |out| {
                for (index, column) in columns.iter_mut().enumerate() {
                    write_cell(index, column.get(row)?, forced[index], out);
                }
                out.put_u8(b'\n');
                Ok(())
            })
        },
    )
}

fn escape(cell: &[u8], delimiter: u8, out: &mut BytesMut) {
    let mut written = 0;
    for (index, byte) in cell.iter().enumerate() {
        let escaped = match *byte {
            0x08 => b'b',
            b'\t' => b't',
            b'\n' => b'n',
            0x0b => b'v',
            0x0c => b'f',
            b'\r' => b'r',
            other if other == b'\\' || other == delimiter => other,
            _ => continue,
        };
        out.put_slice(&cell[written..index]);
        out.put_slice(&[b'\\', escaped]);
        written = index + 1;
    }
    out.put_slice(&cell[written..]);
}

fn needs_quotes(cell: &[u8], is_alone: bool, options: &CopyOptions) -> bool {
    let special = [options.delimiter, options.quote, b'\n', b'\r'];
    cell == options.null.as_bytes()
        || (is_alone && cell == END_MARK)
        || cell.iter().any(|byte| special.contains(byte))
}

fn quote(cell: &[u8], options: &CopyOptions, out: &mut BytesMut) {
    out.put_u8(options.quote);
    for byte in cell {
        if *byte == options.quote || *byte == options.escape {
            out.put_u8(options.escape);
        }
        out.put_u8(*byte);
    }
    out.put_u8(options.quote);
}
