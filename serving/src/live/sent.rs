//! The buckets that a reader holds, as a hash of each, so that it is sent only what differs.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

use weir_core::time::{Nanos, Span};

use crate::query::{Label, Piece, Sheet};

#[derive(Default)]
pub(super) struct Sent {
    rows: BTreeMap<Arc<Label>, BTreeMap<Nanos, u64>>,
    /// The state of the view that was followed last. A series that has not changed since is the same object.
    pub sheet: Arc<Sheet>,
}

/// Deletes come first. They have times and no columns.
#[derive(Default)]
pub(super) struct Delta {
    pub deletes: Vec<Piece>,
    pub upserts: Vec<Piece>,
}

impl Delta {
    fn delete(&mut self, label: &Arc<Label>, times: Vec<Nanos>) {
        self.deletes.extend((!times.is_empty()).then(|| Piece {
            label: label.clone(),
            times,
            columns: Vec::new(),
        }));
    }
}

impl Sent {
    pub fn buckets(&self) -> usize {
        self.rows.values().map(BTreeMap::len).sum()
    }

    pub fn remove(&mut self, label: &Arc<Label>, delta: &mut Delta) {
        delta.delete(label, self.rows.remove(label).unwrap_or_default().into_keys().collect());
    }

    /// `piece` has all the buckets that now start in `span`.
    pub fn offer(&mut self, span: Span, piece: &Piece, delta: &mut Delta) {
        let held = self.rows.entry(piece.label.clone()).or_default();
        let gone = held.extract_if(span.start..span.end, |time, _| piece.times.binary_search(time).is_err());
        delta.delete(&piece.label, gone.map(|(time, _)| time).collect());
        let differs = |row: &usize| {
            let mut hasher = DefaultHasher::new();
            piece.columns.iter().for_each(|column| column.hash_cell(*row, &mut hasher));
            held.insert(piece.times[*row], hasher.finish()) != Some(hasher.finish())
        };
        let rows: Vec<usize> = (0..piece.times.len()).filter(differs).collect();
        delta.upserts.extend((!rows.is_empty()).then(|| piece.pick(&rows)));
    }

    pub fn follow(&mut self, sheet: Arc<Sheet>) -> Delta {
        let (before, mut delta) = (std::mem::replace(&mut self.sheet, sheet.clone()), Delta::default());
        let mut old: BTreeMap<_, _> = before.series.iter().map(|(piece, _)| (&piece.label, piece)).collect();
        for (piece, _) in &sheet.series {
            if !old.remove(&piece.label).is_some_and(|old| Arc::ptr_eq(old, piece)) {
                self.offer(Span::ALL, piece, &mut delta);
            }
        }
        old.into_keys().for_each(|label| self.remove(label, &mut delta));
        delta
    }
}
