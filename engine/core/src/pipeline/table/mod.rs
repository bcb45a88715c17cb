//! Tables: CSV and its kin, workbooks, and whatever else is rows of cells.
//!
//! A file's [`Layout`] is worked out from the file itself, so the same source reads it however it was
//! saved. The source's paths are then bound to its columns, and its rows go to the mapper.

mod bind;
mod dates;
mod delimited;
mod header;
mod layout;
mod number;
mod reader;
mod workbook;

pub use csv::StringRecord as Cells;

use super::Mapping;
use super::file::Content;
use super::rules::{Format, Rules};
use crate::reading::ValueType;

pub(super) use dates::{Evidence as DateEvidence, names_a_time};
pub(super) use layout::{Layout, slot_label};
pub(super) use reader::{TimedRows, read};

#[derive(Clone, Debug, Default)]
pub struct Row {
    /// From 1.
    pub line: u32,
    pub cells: Cells,
}

impl Row {
    /// A cell without the spaces around it. A short row has empty cells.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or("").trim()
    }

    /// How many cells there are up to the last that is not empty.
    fn width(&self) -> usize {
        (0..self.cells.len()).rfind(|column| !self.cell(*column).is_empty()).map_or(0, |last| last + 1)
    }

    fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim).filter(|cell| !cell.is_empty())
    }
}

pub type RowIterator<'a> = Box<dyn Iterator<Item = Result<Row, String>> + 'a>;

/// Rows of text that can be read from the start more than once.
pub trait Sheet {
    fn rows(&self) -> Result<RowIterator<'_>, String>;

    /// For a format with a schema, each column's type. Its first row is then the header.
    fn types(&self) -> Option<Vec<ValueType>> {
        None
    }

    /// What separates the cells, if they are text in a file.
    fn delimiter(&self) -> Option<char> {
        None
    }
}

pub(super) use workbook::is_workbook;

/// The rows that are not empty, of a small CSV file or workbook that holds no readings.
pub fn plain_rows(bytes: &[u8]) -> Result<Vec<Row>, String> {
    let mapping = Mapping::compile(&Rules {
        format: Format::Csv,
        dataset: Some("rows".to_owned()),
        ..Rules::default()
    })?;
    with_sheet(Content::Bytes(&bytes), &mapping, |sheet| {
        sheet.rows()?.filter(|row| !row.as_ref().is_ok_and(|row| row.width() == 0)).collect()
    })
}

/// The last line above a table's readings, and those of its first `most` rows that come after it.
pub(super) fn body(content: Content, mapping: &Mapping, most: usize) -> Result<(u32, Vec<Row>), String> {
    with_sheet(content, mapping, |sheet| {
        let rows = sheet.rows()?.filter(|row| !row.as_ref().is_ok_and(|row| row.width() == 0));
        let mut rows: Vec<Row> = rows.take(most).collect::<Result<_, _>>()?;
        let above = header::find(&rows, mapping.csv.header_row).rows_before;
        let last = rows.drain(..above).next_back();
        Ok((last.map_or(0, |row| row.line), rows))
    })
}

/// Opens the table that `content` holds, whichever format it turns out to be in.
pub(super) fn with_sheet<T>(
    content: Content,
    mapping: &Mapping,
    visit: impl FnOnce(&dyn Sheet) -> Result<T, String>,
) -> Result<T, String> {
    match content {
        Content::Sheet(sheet) => visit(sheet),
        Content::Grid(_) => Err(super::file::NEEDS_GRID_SOURCE.to_owned()),
        Content::Bytes(bytes) if is_workbook(bytes)? => {
            visit(&workbook::open(bytes, mapping.sheet.as_deref())?)
        }
        Content::Bytes(bytes) => visit(&delimited::Delimited::open(bytes, mapping)?),
    }
}
