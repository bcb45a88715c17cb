//! Maps a table's rows, each of which is a document whose members are its cells.

use super::error::MapError;
use super::mapper::map_document;
use crate::output::Output;
use crate::read::document::{Document, Node};
use crate::read::envelope::Envelope;
use crate::read::table::{TimedRows, is_number};

pub(super) fn map_rows(rows: &TimedRows, envelope: &Envelope, out: &mut Output) {
    let mapping = rows.mapping();
    let dataset = mapping.dataset_or_empty();
    let columns = rows.layout().columns.len();
    let mut document = Document {
        layout: Some(rows.layout()),
        ..Document::record()
    };
    let mut text = Vec::new();
    for timed in &rows.rows {
        let row = &timed.row;
        out.origin.line = row.line;
        rows.spell(row, &mut text);
        let cells = row.width();
        match &timed.time {
            // A footer, a blank row, or the header once more.
            Err(_) if !row.filled().any(is_number) => out.skip_message(),
            Err(fault) => out.reject_message(dataset, fault, &text),
            Ok(_) if cells > columns => {
                out.reject_message(dataset, MapError::RowTooLong { cells, columns }, &text)
            }
            Ok(time) => {
                document.tokens.truncate(1);
                for column in 0..columns {
                    let node = match row.cell(column) {
                        "" => Node::Null,
                        cell => Node::Text(cell.into()),
                    };
                    document.push_member("".into(), node);
                }
                document.time = Some(*time);
                map_document(mapping, &mut document, envelope, &text, out);
            }
        }
    }
}
