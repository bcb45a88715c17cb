//! What an arrival gave under the rules of an era, and what that era's edits did to it.
//!
//! It is written out in order of items, and read back beside the readings of now, so that a file of
//! any size needs little memory.

use std::io::{self, BufReader, BufWriter, Seek};

use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;
use weir_catalog::Catalog;
use weir_model::tags::Tags;
use weir_model::time::Nanos;
use weir_pipeline::Origin;
use weir_rules::{Format, Mapping};
use weir_store::history::{Corrected, JobId};

use super::editor::is_reading_of;
use super::era::{Concerning, Era};
use super::pairing::{Mapped, input_of};
use crate::Result;
use crate::archive::{Arrival, What};
use crate::arrivals::{Admitted, Pipeline};
use crate::context::Context;

const SPOOL_MEMORY_BYTES: usize = 1 << 20;

/// The smallest part of an arrival that two sets of rules both know.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Grain {
    /// Where a line may be longer than a file's chunk, the chunks are told apart too.
    Item {
        by_chunk: bool,
    },
    Line,
    Message,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct ItemId {
    chunk: u32,
    message: u32,
    line: u32,
    item: u32,
}

/// An item that gave readings. It lists none unless an edit touched it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Item {
    id: ItemId,
    /// A delete that hid any of its readings.
    pub deleted: Option<JobId>,
    /// The deletes that select all of its tags and times, whatever they say of fields.
    pub covering: Vec<JobId>,
    pub readings: Vec<EarlierReading>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct EarlierReading {
    pub mapped: Mapped,
    pub deleted: Option<JobId>,
    /// Those of its key and time, each with whether it had the value that was corrected.
    pub corrections: Vec<(JobId, bool)>,
}

/// Readings that a delete selected under the rules of its own place, whatever gives them now.
#[derive(Clone, PartialEq)]
pub(crate) struct Hidden {
    pub origin: Origin,
    pub delete: JobId,
    pub tags: Tags,
}

#[derive(Clone, Copy)]
pub(super) struct Catalogs<'a> {
    pub then: &'a Catalog,
    /// It knows the first unit of each field.
    pub latest: &'a Catalog,
}

pub(super) struct EarlierReadings {
    pub grain: Grain,
    /// The corrections that concern the arrival.
    pub sought: Vec<JobId>,
    /// Empty for a file, which may be of any size and cannot move to another dataset.
    pub hidden: Vec<Hidden>,
    spool: BufReader<SpooledTempFile>,
    unread: u64,
    present: Option<Item>,
}

/// The rules for what arrived from a source at some time. A write has none.
pub(super) fn mapping_of<'c>(
    catalog: &'c Catalog,
    source: &str,
    arrived: Nanos,
) -> Option<&'c Mapping> {
    Some(catalog.rules.sources.get(source)?.at(arrived))
}

impl Grain {
    fn between(then: Option<&Mapping>, now: Option<&Mapping>, is_file: bool) -> Grain {
        let (Some(then), Some(now)) = (then, now) else {
            return Grain::Item { by_chunk: false };
        };
        let has_same_lines = then.format == now.format
            && then.element == now.element
            && then.sheet == now.sheet
            && then.grid == now.grid;
        if !has_same_lines {
            return Grain::Message;
        }
        // Where such a file is cut depends on the rules, but it is never cut within a line.
        let has_whole_lines = now.format.is_table() || now.format == Format::Grid;
        let by_chunk = is_file && !has_whole_lines;
        if then.each != now.each || (by_chunk && then.encoding != now.encoding) {
            return Grain::Line;
        }
        Grain::Item { by_chunk }
    }

    fn id(self, chunk: u32, origin: Origin) -> ItemId {
        let mut id = ItemId {
            message: origin.message,
            ..ItemId::default()
        };
        if self != Grain::Message {
            id.line = origin.line;
        }
        if let Grain::Item { by_chunk } = self {
            id.item = origin.item;
            id.chunk = if by_chunk { chunk } else { 0 };
        }
        id
    }

    /// Each row with its item, in order of items.
    pub fn rows_by_item(self, chunk: u32, admitted: &Admitted) -> Vec<(ItemId, usize)> {
        let ids = admitted
            .origins
            .iter()
            .map(|origin| self.id(chunk, *origin));
        let mut rows: Vec<(ItemId, usize)> = ids.zip(0..).collect();
        rows.sort_unstable();
        rows
    }
}

impl EarlierReadings {
    pub fn read(
        context: &Context,
        pipeline: &mut Pipeline,
        arrival: &Arrival,
        era: &Era,
        catalogs: Catalogs,
    ) -> Result<EarlierReadings> {
        let mapping = mapping_of(catalogs.then, arrival.source, arrival.time);
        let now = mapping_of(arrival.catalog, arrival.source, arrival.time);
        let is_file = matches!(arrival.what, What::File { .. });
        let mut grain = Grain::between(mapping, now, is_file);
        loop {
            let spool = tempfile::spooled_tempfile_in(SPOOL_MEMORY_BYTES, &context.options.scratch);
            let mut writer = Writer {
                dataset: &era.dataset,
                catalogs,
                mapping,
                grain,
                spool: BufWriter::new(spool),
                written: 0,
                open: None,
                is_in_order: true,
                sought: Vec::new(),
                hidden: (!is_file).then(Vec::new),
            };
            let mut chunk = 0;
            // What a file no longer gives under those rules is taken to be new.
            pipeline.read(
                context,
                arrival,
                &catalogs.then.rules,
                &mut |admitted, _| {
                    if let Some(span) = admitted.span() {
                        writer.add(chunk, admitted, &era.concerning(arrival.place, span))?;
                    }
                    chunk += 1;
                    Ok(())
                },
            )?;
            if writer.is_in_order {
                return writer.finish();
            }
            // Items that come out of order could be missed, and their readings return. Messages never do.
            grain = Grain::Message;
        }
    }

    /// `None` if the item gave no readings then. Items must be asked for in order.
    pub fn item(&mut self, id: ItemId) -> Result<Option<&Item>> {
        while self.unread > 0 && self.present.as_ref().is_none_or(|item| item.id < id) {
            let item = bincode::deserialize_from(&mut self.spool).map_err(io::Error::other)?;
            self.present = Some(item);
            self.unread -= 1;
        }
        Ok(self.present.as_ref().filter(|item| item.id == id))
    }
}

struct Writer<'a> {
    dataset: &'a str,
    catalogs: Catalogs<'a>,
    mapping: Option<&'a Mapping>,
    grain: Grain,
    spool: BufWriter<SpooledTempFile>,
    written: u64,
    /// The last item, since a line or a message may go on in the next chunk.
    open: Option<Item>,
    is_in_order: bool,
    sought: Vec<JobId>,
    hidden: Option<Vec<Hidden>>,
}

impl Writer<'_> {
    fn add(&mut self, chunk: u32, admitted: &Admitted, edits: &Concerning) -> Result<()> {
        let rows = self.grain.rows_by_item(chunk, admitted);
        for of_item in rows.chunk_by(|one, other| one.0 == other.0) {
            let id = of_item[0].0;
            let mut item = match self.open.take() {
                Some(open) if open.id == id => open,
                other => {
                    self.is_in_order &= other.as_ref().is_none_or(|open| open.id < id);
                    self.write(other)?;
                    Item {
                        id,
                        ..Item::default()
                    }
                }
            };
            let mut times = of_item.iter().map(|(_, row)| admitted.rows.times[*row]);
            if times.any(|time| edits.may_touch(time)) {
                self.fill(&mut item, of_item, admitted, edits);
            }
            self.open = Some(item);
        }
        Ok(())
    }

    fn fill(
        &mut self,
        item: &mut Item,
        rows: &[(ItemId, usize)],
        admitted: &Admitted,
        edits: &Concerning,
    ) {
        let has_items = matches!(self.grain, Grain::Item { .. });
        let mut covering = edits.deletes.clone();
        let mut is_corrected = false;
        for (_, row) in rows {
            let time = admitted.rows.times[*row];
            for cell in admitted.rows.cells(*row) {
                let (dataset, key) = admitted.series(*row, cell);
                // A row is of one dataset, and so is an item.
                if **dataset != *self.dataset {
                    covering.clear();
                    break;
                }
                covering.retain(|one| one.span.contains(time) && one.filter.takes_tags(&key.tags));
                let deleted = edits.delete_of(&key, time).map(|delete| delete.place.job);
                item.deleted = item.deleted.or(deleted);
                if let Some(delete) = deleted {
                    self.note_hidden(Hidden {
                        origin: admitted.origins[*row],
                        delete,
                        tags: key.tags.clone(),
                    });
                }
                let corrections = edits.corrections_of(&key, time);
                is_corrected |= !corrections.is_empty();
                if deleted.is_none() {
                    self.sought
                        .extend(corrections.iter().map(|one| one.place.job));
                }
                if !has_items {
                    continue;
                }
                let value = admitted.value(cell);
                let compared = |one: &Corrected| {
                    let is_its = is_reading_of(one, &value, self.dataset, self.catalogs);
                    (one.place.job, is_its)
                };
                let corrections = corrections.into_iter().map(compared).collect();
                item.readings.push(EarlierReading {
                    mapped: Mapped {
                        input: input_of(self.mapping, &key.field),
                        field: key.field.to_string(),
                        time,
                        value,
                    },
                    deleted,
                    corrections,
                });
            }
        }
        item.covering = covering.iter().map(|delete| delete.place.job).collect();
        if item.deleted.is_none() && item.covering.is_empty() && !is_corrected {
            item.readings.clear();
        }
    }

    fn note_hidden(&mut self, one: Hidden) {
        if let Some(hidden) = &mut self.hidden
            && hidden.last() != Some(&one)
        {
            hidden.push(one);
        }
    }

    fn write(&mut self, item: Option<Item>) -> Result<()> {
        if let Some(item) = item {
            bincode::serialize_into(&mut self.spool, &item).map_err(io::Error::other)?;
            self.written += 1;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<EarlierReadings> {
        let last = self.open.take();
        self.write(last)?;
        let mut spool = self
            .spool
            .into_inner()
            .map_err(|fault| fault.into_error())?;
        spool.rewind()?;
        Ok(EarlierReadings {
            grain: self.grain,
            sought: self.sought,
            hidden: self.hidden.unwrap_or_default(),
            spool: BufReader::new(spool),
            unread: self.written,
            present: None,
        })
    }
}
