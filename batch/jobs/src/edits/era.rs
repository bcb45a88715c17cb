//! An era is a stretch of a dataset's history with no reprocess or rollback in it. All of its deletes
//! and corrections saw each arrival under the same rules.

use std::collections::BTreeMap;

use weir_model::tags::SeriesKey;
use weir_model::time::{Nanos, Span};
use weir_store::history::{Corrected, Delete, History, JobId, Place};

pub(super) struct Era {
    pub dataset: String,
    /// The place of its last edit.
    pub last: Place,
    pub deletes: Vec<Delete>,
    /// By the time of their readings, oldest first.
    corrections: BTreeMap<Nanos, Vec<Corrected>>,
}

impl Era {
    fn ending_at(dataset: &str, last: Place) -> Era {
        Era {
            dataset: dataset.to_owned(),
            last,
            deletes: Vec::new(),
            corrections: BTreeMap::new(),
        }
    }

    /// The eras of these edits, oldest first and without retention.
    pub fn split(
        dataset: &str,
        history: &History,
        deletes: &[Delete],
        corrections: &[Corrected],
    ) -> Vec<Era> {
        let changes = history.rule_changes();
        let number = |place: Place| changes.partition_point(|change| *change < place);
        let mut eras: BTreeMap<usize, Era> = BTreeMap::new();
        for delete in deletes.iter().filter(|delete| !delete.retention) {
            let era = eras.entry(number(delete.place));
            let era = era.or_insert_with(|| Era::ending_at(dataset, delete.place));
            era.last = era.last.max(delete.place);
            era.deletes.push(delete.clone());
        }
        for correction in corrections {
            let era = eras.entry(number(correction.place));
            let era = era.or_insert_with(|| Era::ending_at(dataset, correction.place));
            era.last = era.last.max(correction.place);
            let at_time = era.corrections.entry(correction.time).or_default();
            at_time.push(correction.clone());
        }
        eras.into_values().collect()
    }

    /// The floors of retention, which hold under any rules.
    pub fn of_floors(dataset: &str, history: &History) -> Option<Era> {
        let floors = history.deletes.iter().filter(|delete| delete.retention);
        let deletes: Vec<Delete> = floors.cloned().collect();
        let last = deletes.last()?.place;
        Some(Era {
            deletes,
            ..Era::ending_at(dataset, last)
        })
    }

    pub fn correction(&self, time: Nanos, job: JobId) -> Option<&Corrected> {
        let mut at_time = self.corrections.get(&time)?.iter();
        at_time.find(|one| one.place.job == job)
    }

    pub fn has_correction(&self, job: JobId) -> bool {
        let mut all = self.corrections.values().flatten();
        all.any(|one| one.place.job == job)
    }

    /// Its edits that may concern readings within `span` which arrived at `arrived`.
    pub fn concerning(&self, arrived: Place, span: Span) -> Concerning<'_> {
        let later = self.deletes.iter().filter(|delete| delete.place > arrived);
        Concerning {
            deletes: later.filter(|delete| delete.span.meets(span)).collect(),
            corrections: &self.corrections,
            arrived,
        }
    }
}

pub(super) struct Concerning<'a> {
    pub deletes: Vec<&'a Delete>,
    corrections: &'a BTreeMap<Nanos, Vec<Corrected>>,
    arrived: Place,
}

impl<'a> Concerning<'a> {
    /// A quick test, which spares looking up the keys of most rows.
    pub fn may_touch(&self, time: Nanos) -> bool {
        self.corrections.contains_key(&time)
            || self.deletes.iter().any(|delete| delete.span.contains(time))
    }

    pub fn delete_of(&self, key: &SeriesKey, time: Nanos) -> Option<&'a Delete> {
        let mut deletes = self.deletes.iter().copied();
        deletes.find(|delete| delete.hides(key, time))
    }

    /// Oldest first. Whether the key is that of text does not matter, since a field's type may change.
    pub fn corrections_of(&self, key: &SeriesKey, time: Nanos) -> Vec<&'a Corrected> {
        let at_time = self.corrections.get(&time).into_iter().flatten();
        let later = at_time.filter(|one| one.place > self.arrived);
        let own = later.filter(|one| one.key.field == key.field && one.key.tags == key.tags);
        own.collect()
    }
}
