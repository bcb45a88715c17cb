//! A sheet of an xlsx workbook as rows of text, with dates in ISO 8601 on a local clock.

use std::io::Read;

use calamine::{DataRef, DataType, Reader, Xlsx};
use chrono::{DurationRound, TimeDelta};

use super::{Cells, Row, RowIterator, Sheet, dates};
use crate::pipeline::file::{Reopen, unreadable};
use crate::suggest::remedy;

/// A sheet is held whole, as the format is not made for streaming.
const MOST_BYTES: usize = 256 << 20;

pub(super) struct Workbook(Vec<Row>);

pub(crate) fn is_workbook(bytes: &dyn Reopen) -> Result<bool, String> {
    let mut magic = Vec::new();
    bytes.open().and_then(|file| file.take(4).read_to_end(&mut magic)).map_err(unreadable)?;
    match &magic[..] {
        b"\xd0\xcf\x11\xe0" => Err("it is an old or encrypted Excel file; save it as xlsx or CSV".to_owned()),
        b"PAR1" => Err("Parquet cannot be posted as a message; use weir import".to_owned()),
        magic => Ok(magic == b"PK\x03\x04"),
    }
}

fn too_large() -> String {
    format!(
        "the workbook takes over {} MiB to hold; save the sheet as CSV, which is streamed",
        MOST_BYTES >> 20
    )
}

fn cell_text(cell: &DataRef) -> String {
    match cell {
        DataRef::DateTime(serial) => {
            // A day's fraction is a float, and a hair short of the second that was typed.
            let time =
                cell.as_datetime().and_then(|time| time.duration_round(TimeDelta::milliseconds(10)).ok());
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
pub(super) fn open(bytes: &dyn Reopen, name: Option<&str>) -> Result<Workbook, String> {
    let broken =
        |cause| format!("it is not a workbook that Weir can read ({cause}); save it again as xlsx or CSV");
    let archive = zip::ZipArchive::new(bytes.open().map_err(unreadable)?).ok();
    if archive
        .and_then(|archive| archive.decompressed_size())
        .is_some_and(|size| size > 4 * MOST_BYTES as u128)
    {
        return Err(too_large());
    }
    let mut workbook = Xlsx::new(bytes.open().map_err(unreadable)?).map_err(broken)?;
    let names = workbook.sheet_names();
    let (mut sheets, mut held) = (Vec::new(), 0);
    for sheet in names.iter().filter(|sheet| name.is_none_or(|name| name.eq_ignore_ascii_case(sheet))) {
        let Ok(mut cells) = workbook.worksheet_cells_reader(sheet) else { continue };
        let mut rows: Vec<Row> = Vec::new();
        while let Some(cell) = cells.next_cell().map_err(broken)? {
            let ((row, column), text) = (cell.get_position(), cell_text(cell.get_value()));
            if rows.last().is_none_or(|last| last.line != row + 1) {
                rows.push(Row { line: row + 1, cells: Cells::new() });
            }
            let cells = &mut rows.last_mut().expect("just made").cells;
            held += 2 * text.len() + 16 * (column as usize + 1).saturating_sub(cells.len());
            if held > MOST_BYTES {
                return Err(too_large());
            }
            (cells.len()..column as usize).for_each(|_| cells.push_field(""));
            cells.push_field(&text);
        }
        let timed = rows
            .iter()
            .filter(|row| row.width() > 1 && row.filled().take(64).any(dates::could_be_time))
            .count();
        sheets.push((timed, sheet, rows));
    }
    sheets.sort_by_key(|(timed, _, rows)| (*timed, rows.len()));
    let missing = || {
        format!(
            "it has no sheet {:?}; {}",
            name.unwrap_or(""),
            remedy(name.unwrap_or(""), names.iter().map(String::as_str))
        )
    };
    let (timed, first, rows) = sheets.pop().ok_or_else(missing)?;
    // A sheet of notes may name a date or two.
    match sheets.pop().filter(|(other, ..)| *other > 5 || (*other > 0 && other * 2 > timed)) {
        Some((_, second, _)) => {
            Err(format!("sheets {first:?} and {second:?} both hold readings; choose one with --sheet"))
        }
        None => Ok(Workbook(rows)),
    }
}

impl Sheet for Workbook {
    fn rows(&self) -> Result<RowIterator<'_>, String> {
        Ok(Box::new(self.0.iter().cloned().map(Ok)))
    }
}
