//! The buckets that a reader holds, as a hash of each, so that it is sent only what differs.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

use weir_model::time::{Nanos, Span};
use weir_query::series::{Label, Piece, Sheet};

#[derive(Default)]
pub(crate) struct Sent {
    hashes: BTreeMap<Arc<Label>, BTreeMap<Nanos, u64>>,
    /// The state of the view that was followed last. A series that has not changed since is the same object.
    pub sheet: Arc<Sheet>,
}

/// Deletes come first. They have times and no columns.
#[derive(Default)]
pub(crate) struct Delta {
    pub deletes: Vec<Piece>,
    pub upserts: Vec<Piece>,
}

impl Delta {
    fn delete(&mut self, label: &Arc<Label>, times: Vec<Nanos>) {
        if !times.is_empty() {
            self.deletes.push(Piece {
                label: label.clone(),
                times,
                columns: Vec::new(),
            });
        }
    }
}

fn hash_row(piece: &Piece, row: usize) -> u64 {
    let mut hasher = DefaultHasher::new();
    for column in &piece.columns {
        column.hash_cell(row, &mut hasher);
    }
    hasher.finish()
}

impl Sent {
    pub fn buckets(&self) -> usize {
        self.hashes.values().map(BTreeMap::len).sum()
    }

    pub fn remove(&mut self, label: &Arc<Label>, delta: &mut Delta) {
        let held = self.hashes.remove(label).unwrap_or_default();
        delta.delete(label, held.into_keys().collect());
    }

    /// `piece` has all the buckets that now start in `span`.
    pub fn offer(&mut self, span: Span, piece: &Piece, delta: &mut Delta) {
        let held = self.hashes.entry(piece.label.clone()).or_default();
        let gone = held.extract_if(span.start..span.end, |time, _| {
            piece.times.binary_search(time).is_err()
        });
        delta.delete(&piece.label, gone.map(|(time, _)| time).collect());
        let mut differing = Vec::new();
        for (row, time) in piece.times.iter().enumerate() {
            let hash = hash_row(piece, row);
            if held.insert(*time, hash) != Some(hash) {
                differing.push(row);
            }
        }
        if !differing.is_empty() {
            delta.upserts.push(piece.pick(&differing));
        }
    }

    pub fn follow(&mut self, sheet: Arc<Sheet>) -> Delta {
        let before = std::mem::replace(&mut self.sheet, sheet.clone());
        let mut delta = Delta::default();
        let mut old: BTreeMap<_, _> = before
            .series
            .iter()
            .map(|(piece, _)| (&piece.label, piece))
            .collect();
        for (piece, _) in &sheet.series {
            let unchanged = old
                .remove(&piece.label)
                .is_some_and(|old| Arc::ptr_eq(old, piece));
            if !unchanged {
                self.offer(Span::ALL, piece, &mut delta);
            }
        }
        for label in old.into_keys() {
            self.remove(label, &mut delta);
        }
        delta
    }
}
