//! Decides what becomes of each reading of one arrival. Where it cannot tell, the reading stays deleted.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_catalog::Catalog;
use weir_format::mapped;
use weir_model::reading::{Quality, Reading, Value};
use weir_model::tags::SeriesKey;
use weir_model::time::Nanos;
use weir_model::unit::conversion;
use weir_rules::convert::to_type;
use weir_store::history::{Corrected, JobId, Place};

use super::Fates;
use super::earlier::{Catalogs, EarlierReadings, Grain, Hidden, Item, mapping_of};
use super::era::{Concerning, Era};
use super::pairing::{Mapped, Pair, input_of, pair};
use crate::Result;
use crate::archive::{Arrival, What};
use crate::arrivals::Admitted;
use crate::correct::type_of;
use crate::dataflow::is_change;

/// An era, and what the arrival gave then if its rules were not those of now.
type Step = (Arc<Era>, Option<EarlierReadings>);

pub(crate) struct Editor {
    arrival: Subject,
    /// Oldest first, so that the later correction wins.
    steps: Vec<Step>,
    chunks: u32,
}

/// The arrival that is edited.
struct Subject {
    dataset: String,
    source: String,
    place: Place,
    time: Nanos,
    catalog: Arc<Catalog>,
    latest: Arc<Catalog>,
    /// The messages that an erase has replaced.
    replaced: BTreeMap<u32, Replaced>,
}

#[derive(Default)]
struct Replaced {
    /// All edits before this job are in its readings.
    ruled_by: JobId,
    /// By item, the corrections of those readings.
    corrections: BTreeMap<u32, Vec<JobId>>,
}

fn replaced_messages(dataset: &str, arrival: &Arrival) -> BTreeMap<u32, Replaced> {
    let mut replaced: BTreeMap<u32, Replaced> = BTreeMap::new();
    let What::Input(input) = &arrival.what else {
        return replaced;
    };
    let former = &arrival.catalog.rules.former;
    for (index, message) in (0..).zip(input.iter()).filter(|(_, one)| one.mapped) {
        let mut item = 0;
        // The decoder rejects a payload that cannot be read.
        let _ = mapped::read(message.payload, |one| {
            if former.dataset(one.dataset) == dataset {
                let entry = replaced.entry(index).or_default();
                entry.ruled_by = one.ruled_by;
                if !one.corrections.is_empty() {
                    entry.corrections.insert(item, one.corrections);
                }
            }
            item += 1;
        });
    }
    replaced
}

/// A reading of now.
struct Cell {
    index: usize,
    key: SeriesKey,
    time: Nanos,
    value: Value,
}

impl Editor {
    pub(super) fn new(
        dataset: &str,
        arrival: &Arrival,
        latest: &Arc<Catalog>,
        steps: Vec<Step>,
    ) -> Editor {
        Editor {
            arrival: Subject {
                dataset: dataset.to_owned(),
                source: arrival.source.to_owned(),
                place: arrival.place,
                time: arrival.time,
                catalog: arrival.catalog.clone(),
                latest: latest.clone(),
                replaced: replaced_messages(dataset, arrival),
            },
            steps,
            chunks: 0,
        }
    }

    /// What the dataset's own deletes hid of the arrival, under rules that no longer read it.
    pub fn take_hidden(&mut self) -> Vec<Hidden> {
        let mut hidden = Vec::new();
        for (era, earlier) in &mut self.steps {
            if let Some(earlier) = earlier
                && era.dataset == self.arrival.dataset
            {
                hidden.append(&mut earlier.hidden);
            }
        }
        hidden
    }

    /// It must be given every piece or chunk of the arrival, in order.
    pub fn fates(&mut self, admitted: &Admitted) -> Result<Fates> {
        let chunk = self.chunks;
        self.chunks += 1;
        let mut fates = Fates::default();
        for earlier in self.steps.iter_mut().filter_map(|step| step.1.as_mut()) {
            fates.doubts.sought.extend(earlier.sought.drain(..));
        }
        let Some(span) = admitted.span() else {
            return Ok(fates);
        };
        for (era, earlier) in &mut self.steps {
            let mut pass = Pass {
                arrival: &self.arrival,
                era,
                edits: era.concerning(self.arrival.place, span),
                admitted,
                fates: &mut fates,
            };
            match earlier {
                Some(earlier) => pass.follow(earlier, chunk)?,
                None => pass.filter(),
            }
            pass.recognise_corrections();
        }
        Ok(fates)
    }
}

/// One era's edits, applied to some rows.
struct Pass<'a> {
    arrival: &'a Subject,
    era: &'a Era,
    /// Those that the rows meet by their times of now.
    edits: Concerning<'a>,
    admitted: &'a Admitted<'a>,
    fates: &'a mut Fates,
}

impl Pass<'_> {
    fn replaced(&self, row: usize) -> Option<JobId> {
        let message = self.admitted.origins[row].message;
        Some(self.arrival.replaced.get(&message)?.ruled_by)
    }

    /// Whether an erase has replaced the row's message by readings that have this era's edits in them.
    fn has_edits_already(&self, row: usize) -> bool {
        self.replaced(row)
            .is_some_and(|job| self.era.last.job < job)
    }

    /// Such readings keep their values, and stay known as corrected.
    fn recognise_corrections(&mut self) {
        let arrival = self.arrival;
        if arrival.replaced.is_empty() {
            return;
        }
        for row in 0..self.admitted.rows.len() {
            let origin = self.admitted.origins[row];
            let message = arrival.replaced.get(&origin.message);
            let jobs = message.and_then(|message| message.corrections.get(&origin.item));
            for job in jobs.into_iter().flatten() {
                if !self.has_edits_already(row) || !self.era.has_correction(*job) {
                    continue;
                }
                for cell in self.own_cells(row) {
                    self.fates.correct(cell.index, *job, cell.value);
                }
            }
        }
    }

    /// The readings of a row that this era may still edit.
    fn cells(&self, row: usize) -> Vec<Cell> {
        if self.has_edits_already(row) {
            return Vec::new();
        }
        self.own_cells(row)
    }

    /// The readings of a row, if it is of the dataset that is rebuilt.
    fn own_cells(&self, row: usize) -> Vec<Cell> {
        let mut cells = Vec::new();
        for index in self.admitted.rows.cells(row) {
            let (dataset, key) = self.admitted.series(row, index);
            if **dataset != *self.arrival.dataset {
                break;
            }
            cells.push(Cell {
                index,
                key,
                time: self.admitted.rows.times[row],
                value: self.admitted.value(index),
            });
        }
        cells
    }

    /// Selects by the keys and times of now.
    fn filter(&mut self) {
        for row in 0..self.admitted.rows.len() {
            if !self.edits.may_touch(self.admitted.rows.times[row]) {
                continue;
            }
            for cell in self.cells(row) {
                self.delete_if_selected(&cell);
                self.correct_if_selected(&cell);
            }
        }
    }

    fn delete_if_selected(&mut self, cell: &Cell) {
        if let Some(delete) = self.edits.delete_of(&cell.key, cell.time) {
            self.fates.delete(cell.index, delete.place.job);
        }
    }

    fn correct_if_selected(&mut self, cell: &Cell) {
        for correction in self.edits.corrections_of(&cell.key, cell.time) {
            self.correct(cell, correction);
        }
    }

    /// Selects by what each reading was under the era's rules.
    fn follow(&mut self, earlier: &mut EarlierReadings, chunk: u32) -> Result<()> {
        let grain = earlier.grain;
        let is_own_era = self.era.dataset == self.arrival.dataset;
        let rows = grain.rows_by_item(chunk, self.admitted);
        for of_item in rows.chunk_by(|one, other| one.0 == other.0) {
            // No rules move the readings of a replaced message, so keys and times still select them.
            if self.replaced(of_item[0].1).is_some() {
                let cells = of_item.iter().flat_map(|(_, row)| self.cells(*row));
                for cell in Vec::from_iter(cells.filter(|_| is_own_era)) {
                    self.delete_if_selected(&cell);
                    self.correct_if_selected(&cell);
                }
                continue;
            }
            let item = earlier.item(of_item[0].0)?;
            let has_items = matches!(grain, Grain::Item { .. });
            if has_items && item.is_some_and(|item| item.readings.is_empty()) {
                continue;
            }
            let cells = of_item.iter().flat_map(|(_, row)| self.cells(*row));
            let cells: Vec<Cell> = cells.collect();
            if has_items && let Some(item) = item {
                self.follow_item(item, &cells);
                continue;
            }
            for cell in &cells {
                // What was rejected then would have been deleted, had it been read as it is now.
                if is_own_era && item.is_none() {
                    self.delete_if_selected(cell);
                }
                if let Some(item) = item {
                    if let Some(job) = item.deleted {
                        self.fates.delete_in_doubt(cell.index, job);
                    }
                    self.correct_if_selected(cell);
                }
            }
        }
        Ok(())
    }

    fn follow_item(&mut self, item: &Item, cells: &[Cell]) {
        let arrival = self.arrival;
        let era = self.era;
        let mapping = mapping_of(&arrival.catalog, &arrival.source, arrival.time);
        let mapped = |cell: &Cell| Mapped {
            input: input_of(mapping, &cell.key.field),
            field: cell.key.field.to_string(),
            time: cell.time,
            value: cell.value.clone(),
        };
        let now: Vec<Mapped> = cells.iter().map(mapped).collect();
        let earlier: Vec<&Mapped> = item.readings.iter().map(|one| &one.mapped).collect();
        for (cell, pair) in cells.iter().zip(pair(&earlier, &Vec::from_iter(&now))) {
            match pair {
                Pair::Same(index) => {
                    let was = &item.readings[index];
                    if let Some(job) = was.deleted {
                        self.fates.delete(cell.index, job);
                    }
                    for (job, had_its_value) in &was.corrections {
                        // Another reading may have shared the key and time then, and be apart now.
                        if (*had_its_value || self.fates.is_corrected(cell.index))
                            && let Some(correction) = era.correction(was.mapped.time, *job)
                        {
                            self.correct(cell, correction);
                        }
                    }
                }
                Pair::Perhaps(candidates) => {
                    let mut candidates = candidates.iter().map(|one| &item.readings[*one]);
                    if let Some(job) = self.covering_delete(item, cell) {
                        self.fates.delete(cell.index, job);
                    } else if let Some(job) = candidates.find_map(|one| one.deleted) {
                        self.fates.delete_in_doubt(cell.index, job);
                    }
                }
            }
        }
    }

    /// A delete that would have selected this field, had the item given it then.
    fn covering_delete(&self, item: &Item, cell: &Cell) -> Option<JobId> {
        let deletes = self.era.deletes.iter();
        let mut covering = deletes.filter(|delete| item.covering.contains(&delete.place.job));
        let delete = covering.find(|delete| delete.filter.takes_field(&cell.key.field))?;
        Some(delete.place.job)
    }

    fn correct(&mut self, cell: &Cell, correction: &Corrected) {
        let arrival = self.arrival;
        let units = Units {
            dataset: &arrival.dataset,
            field: &cell.key.field,
            catalog: &arrival.catalog,
            latest: &arrival.latest,
        };
        let value = units.convert(&correction.value, correction);
        let fitted = to_type(value.clone(), type_of(&cell.value)).unwrap_or(value);
        // Text and numbers are different series.
        if matches!(fitted, Value::Text(_)) == cell.key.text {
            self.fates.correct(cell.index, correction.place.job, fitted);
        }
    }
}

/// A field as one catalog stores it.
struct Units<'a> {
    dataset: &'a str,
    field: &'a str,
    catalog: &'a Catalog,
    latest: &'a Catalog,
}

impl Units<'_> {
    /// One of a correction's values, in the field's unit. What has no unit is in its field's first.
    fn convert(&self, value: &Value, correction: &Corrected) -> Value {
        let first_unit = |field: &str| self.latest.first_unit(self.dataset, field);
        let from = correction.unit.as_deref();
        let from = from.or(first_unit(&correction.key.field));
        let to = self.catalog.rules.unit(self.dataset, self.field);
        if let (Some(from), Some(to)) = (from, to.or(first_unit(self.field)))
            && let Ok(Some(conversion)) = conversion(from, to)
            && !matches!(value, Value::Boolean(_))
            && let Some(number) = value.number()
        {
            return Value::Float(conversion.apply(number));
        }
        value.clone()
    }
}

/// Whether a value that was read under the correction's rules is the one that it replaced, or gave.
pub(super) fn is_reading_of(
    correction: &Corrected,
    value: &Value,
    dataset: &str,
    catalogs: Catalogs,
) -> bool {
    let units = Units {
        dataset,
        field: &correction.key.field,
        catalog: catalogs.then,
        latest: catalogs.latest,
    };
    let reading = |value: Value| Reading {
        time: correction.time,
        value,
        quality: Quality::Good,
        duration: 0,
    };
    let read = reading(value.clone());
    [&correction.replaced, &correction.value]
        .into_iter()
        .any(|own| !is_change(&reading(units.convert(own, correction)), &read, 1.0))
}
