//! Reads a table's rows in order, settles each one's time, and passes them on in chunks.

use std::sync::Arc;

use foldhash::HashMap;

use super::bind::bind;
use super::{Layout, Row, number, with_sheet};
use crate::pipeline::batch::Output;
use crate::pipeline::document::{Document, Node};
use crate::pipeline::file::Content;
use crate::pipeline::stamp::Fold;
use crate::pipeline::{Envelope, Mapping};
use crate::time::{Local, Nanos};

const CHUNK_CELLS: usize = 32 << 10;
/// How many cells may be held back while rows of the repeated hour wait to be settled.
const HELD_CELLS: usize = 4 << 20;

struct Table {
    layout: Layout,
    mapping: Mapping,
}

pub(crate) struct TimedRows {
    table: Arc<Table>,
    rows: Vec<(Row, Result<Nanos, String>)>,
}

/// Where a series stands in the repeated hour, and its rows that were placed on trust with their other time.
#[derive(Default)]
struct Track {
    fold: Fold,
    on_trust: Vec<(usize, Nanos)>,
}

pub(crate) fn read(
    content: Content,
    mapping: &Mapping,
    arrival: Nanos,
    emit: &mut dyn FnMut(TimedRows) -> bool,
) -> Result<Vec<String>, String> {
    with_sheet(content, mapping, |sheet| {
        let layout = Layout::of(sheet, mapping, arrival)?;
        let (mapping, remarks) = bind(mapping, &layout)?;
        let naming = mapping
            .tags
            .iter()
            .filter_map(|tag| tag.from.as_ref())
            .chain(mapping.fields.iter().filter_map(|field| field.name_from.as_ref()));
        let naming: Vec<usize> = naming.filter_map(|path| path.column()).collect();
        let table = Arc::new(Table { layout, mapping });
        let (layout, mut tracks, mut key) = (&table.layout, HashMap::<Vec<u8>, Track>::default(), Vec::new());
        let (mut rows, mut cells, mut waiting) = (Vec::new(), 0, 0);
        let mut all = sheet
            .rows()?
            .filter(|row| row.as_ref().map_or(true, |row| row.line > layout.last_heading))
            .peekable();
        while let Some(row) = all.next().transpose()? {
            let time = layout.time_of(&row).map(|local| {
                // A series is followed from its first repeated hour on, so most files follow none.
                key.clear();
                naming.iter().for_each(|column| key.extend(row.cell(*column).bytes().chain([0xff])));
                let track = match local {
                    Local::Twice(..) => tracks.entry(key.clone()).or_default(),
                    _ if let Some(track) = tracks.get_mut(&key) => track,
                    _ => return local.earliest(),
                };
                let time = track.fold.pick(local, layout.rising);
                if track.fold.is_on_trust() {
                    waiting += usize::from(track.on_trust.is_empty());
                    track.on_trust.push((rows.len(), local.earliest()));
                } else if !track.on_trust.is_empty() {
                    waiting -= 1;
                    track.settle(!matches!(local, Local::Twice(..)), &mut rows);
                }
                time
            });
            cells += row.cells.len();
            rows.push((row, time));
            if all.peek().is_none() || cells >= if waiting > 0 { HELD_CELLS } else { CHUNK_CELLS } {
                tracks
                    .values_mut()
                    .take_while(|_| waiting > 0)
                    .for_each(|track| track.settle(all.peek().is_none(), &mut rows));
                (cells, waiting) = (0, 0);
                if !emit(TimedRows { table: table.clone(), rows: std::mem::take(&mut rows) }) {
                    break;
                }
            }
        }
        Ok(remarks)
    })
}

impl Track {
    fn settle(&mut self, shown_once: bool, rows: &mut [(Row, Result<Nanos, String>)]) {
        self.on_trust.drain(..).filter(|_| shown_once).for_each(|(row, first)| rows[row].1 = Ok(first));
    }
}

impl TimedRows {
    fn text(&self, row: &Row, text: &mut Vec<u8>) {
        text.clear();
        for cell in &row.cells {
            text.extend_from_slice(cell.as_bytes());
            text.push(self.table.layout.delimiter.unwrap_or(',') as u8);
        }
        text.pop();
    }

    pub fn quote(&self, line: u32) -> String {
        let mut text = Vec::new();
        self.rows.iter().filter(|(row, _)| row.line == line).for_each(|(row, _)| self.text(row, &mut text));
        String::from_utf8_lossy(&text).into_owned()
    }

    pub(in crate::pipeline) fn decode(&self, envelope: &Envelope, out: &mut Output) {
        let Table { layout, mapping } = &*self.table;
        let (mut document, mut text) = (Document { layout: Some(layout), ..Document::record() }, Vec::new());
        for (row, time) in &self.rows {
            out.origin.line = row.line;
            self.text(row, &mut text);
            let (width, expected) = (row.width(), layout.columns.len());
            let fault = match time {
                // A footer, a blank row, or the header once more.
                Err(_) if !row.filled().any(number::is_number) => {
                    out.skip_message();
                    continue;
                }
                Err(fault) => fault.clone(),
                Ok(_) if width > expected => format!(
                    "the row has {width} cells and the header {expected}; quote any cell that holds the separator"
                ),
                Ok(time) => {
                    document.tokens.truncate(1);
                    for cell in (0..expected).map(|column| row.cell(column)) {
                        document.push_member(
                            "".into(),
                            if cell.is_empty() { Node::Null } else { Node::Text(cell.into()) },
                        );
                    }
                    document.time = Some(*time);
                    mapping.map(&mut document, envelope, &text, out);
                    continue;
                }
            };
            out.reject_message(mapping.dataset.as_deref().unwrap_or(""), fault, &text);
        }
    }
}
