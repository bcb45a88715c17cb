//! A sheet of an xlsx workbook as rows of text, with dates in ISO 8601 on a local clock.

use std::io::Read;

use calamine::{DataRef, DataType, Reader, Xlsx};
use chrono::{DurationRound, TimeDelta};

use super::dates;
use crate::read::error::ReadError;
use crate::read::sheet::{Cells, Row, RowIterator, Sheet};
use crate::read::text::Reopen;
use weir_model::suggest::remedy;

/// A sheet is held whole, as the format is not made for streaming.
const MOST_BYTES: usize = 256 << 20;

pub(super) struct Workbook(Vec<Row>);

pub fn is_workbook(bytes: &dyn Reopen) -> Result<bool, ReadError> {
    let mut magic = Vec::new();
    bytes
        .open()
        .and_then(|file| file.take(4).read_to_end(&mut magic))
        .map_err(ReadError::unreadable)?;
    match &magic[..] {
        b"\xd0\xcf\x11\xe0" => Err(ReadError::OldExcel),
        b"PAR1" => Err(ReadError::PostedParquet),
        magic => Ok(magic == b"PK\x03\x04"),
    }
}

fn too_large() -> ReadError {
    ReadError::WorkbookTooLarge {
        limit_mib: MOST_BYTES >> 20,
    }
}

fn broken(cause: impl std::fmt::Display) -> ReadError {
    ReadError::NotAWorkbook {
        cause: cause.to_string(),
    }
}

/// A sheet that may be the one with the readings.
struct Candidate<'a> {
    name: &'a str,
    rows: Vec<Row>,
    timed_rows: usize,
}

fn cell_text(cell: &DataRef) -> String {
    match cell {
        DataRef::DateTime(serial) => {
            // A day's fraction is a float, and a hair short of the second that was typed.
            let time = cell
                .as_datetime()
                .and_then(|time| time.duration_round(TimeDelta::milliseconds(10)).ok());
            match (time, serial.as_f64()) {
                (_, 1.0) => "24:00:00".to_owned(),
                (time, ..1.0) => time.map(|time| time.time().to_string()).unwrap_or_default(),
                (time, _) => time.map(|time| time.to_string()).unwrap_or_default(),
            }
        }
        DataRef::Error(_) | DataRef::Empty => String::new(),
        DataRef::Bool(truth) => truth.to_string(),
        other => calamine::Data::from(other.clone()).to_string(),
    }
}

/// Opens the sheet of this name, or else the one that holds the rows with times.
pub(super) fn open(bytes: &dyn Reopen, name: Option<&str>) -> Result<Workbook, ReadError> {
    let archive = zip::ZipArchive::new(bytes.open().map_err(ReadError::unreadable)?).ok();
    if archive
        .and_then(|archive| archive.decompressed_size())
        .is_some_and(|size| size > 4 * MOST_BYTES as u128)
    {
        return Err(too_large());
    }
    let mut workbook = Xlsx::new(bytes.open().map_err(ReadError::unreadable)?).map_err(broken)?;
    let names = workbook.sheet_names();
    let mut sheets = Vec::new();
    let mut held = 0;
    for sheet in names
        .iter()
        .filter(|sheet| name.is_none_or(|name| name.eq_ignore_ascii_case(sheet)))
    {
        let Ok(mut cells) = workbook.worksheet_cells_reader(sheet) else {
            continue;
        };
        let mut rows: Vec<Row> = Vec::new();
        while let Some(cell) = cells.next_cell().map_err(broken)? {
            let (row, column) = cell.get_position();
            let text = cell_text(cell.get_value());
            if rows.last().is_none_or(|last| last.line != row + 1) {
                rows.push(Row {
                    line: row + 1,
                    cells: Cells::new(),
                });
            }
            let cells = &mut rows.last_mut().expect("just made").cells;
            held += 2 * text.len() + 16 * (column as usize + 1).saturating_sub(cells.len());
            if held > MOST_BYTES {
                return Err(too_large());
            }
            while cells.len() < column as usize {
                cells.push_field("");
            }
            cells.push_field(&text);
        }
        let timed_rows = rows
            .iter()
            .filter(|row| row.width() > 1 && row.filled().take(64).any(dates::could_be_time))
            .count();
        sheets.push(Candidate {
            name: sheet,
            rows,
            timed_rows,
        });
    }
    sheets.sort_by_key(|sheet| (sheet.timed_rows, sheet.rows.len()));
    let Some(best) = sheets.pop() else {
        let name = name.unwrap_or("");
        return Err(ReadError::NoSheet {
            name: name.to_owned(),
            remedy: remedy(name, names.iter().map(String::as_str)),
        });
    };
    // A sheet of notes may name a date or two.
    if let Some(next) = sheets.pop()
        && (next.timed_rows > 5 || next.timed_rows * 2 > best.timed_rows)
    {
        return Err(ReadError::SeveralSheets {
            first: best.name.to_owned(),
            second: next.name.to_owned(),
        });
    }
    Ok(Workbook(best.rows))
}

impl Sheet for Workbook {
    fn rows(&self) -> Result<RowIterator<'_>, ReadError> {
        Ok(Box::new(self.0.iter().cloned().map(Ok)))
    }
}
