//! Reads a table's rows in order, settles each one's time, and passes them on in chunks.

use std::sync::Arc;

use foldhash::HashMap;

use super::bind::bind;
use super::layout::Layout;
use super::open::with_sheet;
use crate::read::content::Content;
use crate::read::error::ReadError;
use crate::read::fold::Fold;
use crate::read::sheet::Row;
use weir_model::time::{Local, Nanos};
use weir_rules::Mapping;
use weir_rules::path::Path;
use weir_rules::timestamp::TimestampError;

const CHUNK_CELLS: usize = 32 << 10;
/// How many cells may be held back while rows of the repeated hour wait to be settled.
const HELD_CELLS: usize = 4 << 20;

struct Table {
    layout: Layout,
    mapping: Mapping,
}

pub(crate) struct TimedRow {
    pub row: Row,
    pub time: Result<Nanos, TimestampError>,
}

pub(crate) struct TimedRows {
    table: Arc<Table>,
    pub rows: Vec<TimedRow>,
}

impl TimedRows {
    pub fn layout(&self) -> &Layout {
        &self.table.layout
    }

    /// The source's mapping, bound to this file's columns.
    pub fn mapping(&self) -> &Mapping {
        &self.table.mapping
    }

    /// Replaces `text` with the row as the file has it, less any quotes.
    pub fn spell(&self, row: &Row, text: &mut Vec<u8>) {
        text.clear();
        for cell in &row.cells {
            text.extend_from_slice(cell.as_bytes());
            text.push(self.table.layout.delimiter.unwrap_or(',') as u8);
        }
        text.pop();
    }

    pub fn quote(&self, line: u32) -> String {
        let mut text = Vec::new();
        if let Some(timed) = self.rows.iter().rfind(|timed| timed.row.line == line) {
            self.spell(&timed.row, &mut text);
        }
        String::from_utf8_lossy(&text).into_owned()
    }
}

/// Calls `emit` with each chunk until it says to stop. Gives remarks on the fields that the file lacks.
pub(crate) fn read(
    content: Content,
    mapping: &Mapping,
    arrival: Nanos,
    emit: &mut dyn FnMut(TimedRows) -> bool,
) -> Result<Vec<String>, ReadError> {
    with_sheet(content, mapping, |sheet| {
        let layout = Layout::of(sheet, mapping, arrival)?;
        let (mapping, remarks) = bind(mapping, &layout)?;
        let mut repeated_hours = RepeatedHours::new(&mapping, layout.rising);
        let table = Arc::new(Table { layout, mapping });
        let layout = &table.layout;
        let is_heading = |row: &Row| row.line <= layout.last_heading;
        let mut rest = sheet
            .rows()?
            .filter(|row| !row.as_ref().is_ok_and(is_heading))
            .peekable();
        let mut rows = Vec::new();
        let mut cells = 0;
        while let Some(row) = rest.next().transpose()? {
            let time = layout
                .time_of(&row)
                .map(|local| repeated_hours.pick(&row, local, &mut rows));
            cells += row.cells.len();
            rows.push(TimedRow { row, time });
            let is_last = rest.peek().is_none();
            let limit = if repeated_hours.waiting > 0 {
                HELD_CELLS
            } else {
                CHUNK_CELLS
            };
            if !is_last && cells < limit {
                continue;
            }
            repeated_hours.settle_all(is_last, &mut rows);
            cells = 0;
            let chunk = TimedRows {
                table: table.clone(),
                rows: std::mem::take(&mut rows),
            };
            if !emit(chunk) {
                break;
            }
        }
        Ok(remarks)
    })
}

/// Follows each series through the repeated hour.
struct RepeatedHours {
    /// The columns that tell series apart.
    key_columns: Vec<usize>,
    rising: bool,
    tracks: HashMap<Vec<u8>, Track>,
    key: Vec<u8>,
    /// How many tracks have provisional rows.
    waiting: usize,
}

#[derive(Default)]
struct Track {
    fold: Fold,
    /// The rows that were provisionally put in the second showing, each with its time in the first.
    provisional: Vec<(usize, Nanos)>,
}

impl RepeatedHours {
    fn new(mapping: &Mapping, rising: bool) -> RepeatedHours {
        let tags = mapping.tags.iter().filter_map(|tag| tag.from.as_ref());
        let names = mapping
            .fields
            .iter()
            .filter_map(|field| field.name_from.as_ref());
        RepeatedHours {
            key_columns: tags.chain(names).filter_map(Path::column).collect(),
            rising,
            tracks: HashMap::default(),
            key: Vec::new(),
            waiting: 0,
        }
    }

    /// The time of the row that comes after `earlier`, whose own times it may correct.
    fn pick(&mut self, row: &Row, local: Local, earlier: &mut [TimedRow]) -> Nanos {
        self.key.clear();
        for column in &self.key_columns {
            self.key.extend_from_slice(row.cell(*column).as_bytes());
            self.key.push(0xff);
        }
        // A series is followed from its first repeated hour on, so most files follow none.
        let is_repeated = matches!(local, Local::Twice(..));
        let track = if is_repeated {
            self.tracks.entry(self.key.clone()).or_default()
        } else if let Some(track) = self.tracks.get_mut(&self.key) {
            track
        } else {
            return local.earliest();
        };
        let time = track.fold.pick(local, self.rising);
        if track.fold.is_provisional() {
            self.waiting += usize::from(track.provisional.is_empty());
            track.provisional.push((earlier.len(), local.earliest()));
        } else if !track.provisional.is_empty() {
            self.waiting -= 1;
            track.settle(!is_repeated, earlier);
        }
        time
    }

    fn settle_all(&mut self, shown_once: bool, rows: &mut [TimedRow]) {
        if self.waiting == 0 {
            return;
        }
        for track in self.tracks.values_mut() {
            track.settle(shown_once, rows);
        }
        self.waiting = 0;
    }
}

impl Track {
    fn settle(&mut self, shown_once: bool, rows: &mut [TimedRow]) {
        if shown_once {
            for (row, first) in &self.provisional {
                rows[*row].time = Ok(*first);
            }
        }
        self.provisional.clear();
    }
}
