//! What jobs have done to a dataset. With the raw archive, it decides all that the dataset serves.
//!
//! A job takes its place after the last epoch that was sealed when it ran, and jobs in the same
//! place follow their ids.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_model::Epoch;
use weir_model::registry::Filter;
use weir_model::time::{Nanos, Span};

use crate::manifest::Object;

pub type JobId = u64;

/// A place in the order of arrival. An epoch's own messages have job 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub epoch: Epoch,
    pub job: JobId,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// Each list is in order of place. An import that was undone is not here.
    pub imports: Vec<Import>,
    pub deletes: Vec<Delete>,
    /// The last is in force, and a rollback takes it off.
    pub reprocessed: Vec<Reprocessed>,
    /// The last epoch whose segments and rejects were made again from raw.
    pub rebuilt_through: Epoch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Import {
    pub place: Place,
    pub catalog: u64,
    pub arrival: Nanos,
    pub files: Vec<ImportedFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImportedFile {
    pub name: String,
    pub source: String,
    pub sha256: String,
    pub object: Object,
}

/// Hides the readings that arrived before its place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delete {
    pub place: Place,
    pub filter: Filter,
    pub span: Span,
    /// Whether it is the floor that retention has reached.
    pub retention: bool,
}

/// All that arrived before its place is read under its catalog version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reprocessed {
    pub place: Place,
    pub catalog: u64,
    /// For each source whose messages it read under other rules than before, the last version of those.
    pub replaced: BTreeMap<String, u64>,
}

impl Place {
    pub const ALL: std::ops::Range<Place> = Place { epoch: 0, job: 0 }..Place {
        epoch: Epoch::MAX,
        job: 0,
    };
}

impl History {
    /// The catalog version for what arrived at `place` under version `own`.
    pub fn catalog_for(&self, place: Place, own: u64) -> u64 {
        self.reprocessed
            .last()
            .filter(|last| place < last.place)
            .map_or(own, |last| last.catalog)
    }

    /// The deletes that hide what arrived at `place`.
    pub fn deletes_after(&self, place: Place) -> &[Delete] {
        &self.deletes[self.deletes.partition_point(|delete| delete.place < place)..]
    }
}
