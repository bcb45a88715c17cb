//! The whole pipeline on one thread, into tables of its own: for previews, and whatever else must
//! see what an input would become without storing it.

use std::cell::RefCell;

use super::{Admission, Counts, Decoder, Piece, Rulebook};
use crate::format::reject::Reject;
use crate::reading::Readings;
use crate::registry::{Filter, Registry, SeriesLimit};
use crate::tables::Tables;
use crate::tags::SeriesKey;
use crate::time::Span;

pub struct Scratch {
    decoder: Decoder,
    admission: Admission,
    registry: RefCell<Registry>,
    tables: Tables,
    pub counts: Counts,
    pub rejects: Vec<Reject>,
}

impl Scratch {
    pub fn new(limit: SeriesLimit) -> Scratch {
        Scratch {
            decoder: Decoder::default(),
            admission: Admission::new(1, limit),
            registry: RefCell::default(),
            tables: Tables::default(),
            counts: Counts::default(),
            rejects: Vec::new(),
        }
    }

    pub fn take(&mut self, rules: &Rulebook, piece: &Piece) {
        let mut batch = self.decoder.decode(rules, piece);
        self.tables.append(&self.admission.admit(0, &mut batch, || self.registry.borrow_mut()), 0, |_| true);
        self.counts += batch.counts;
        self.rejects.extend(batch.rejects);
    }

    /// Every series with its dataset and its settled readings, in order.
    pub fn series(&self) -> Vec<(String, SeriesKey, Readings)> {
        let registry = self.registry.borrow();
        let all = registry.datasets().flat_map(|name| {
            registry.select(name, &Filter::default()).into_iter().map(move |series| (name, series))
        });
        all.map(|(name, series)| {
            (name.to_owned(), series.key, self.tables.read(series.slot, 0, Span::ALL).settle())
        })
        .collect()
    }
}
