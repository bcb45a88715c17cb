//! Tables: CSV and its kin, workbooks, and whatever else is rows of cells.
//!
//! A file's [`Layout`] is worked out from the file itself, so the same source reads it however it was
//! saved. The source's paths are then bound to its columns, and each row is given its time.

mod bind;
mod columns;
mod dates;
mod delimited;
mod header;
mod layout;
mod number;
mod open;
mod reader;
mod workbook;

pub use crate::read::sheet::{Cells, Row, RowIterator, Sheet};
pub use columns::Column;
pub use dates::{Evidence as DateEvidence, names_a_time};
pub use header::slot_label;
pub use layout::Layout;
pub use open::{plain_rows, with_sheet};
pub use workbook::is_workbook;

pub(crate) use layout::NotANumber;
pub(crate) use number::is_number;
pub(crate) use open::body;
pub(crate) use reader::{TimedRows, read};
