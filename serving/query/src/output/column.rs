//! One column of an answer of buckets.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use weir_model::curve::Flags;
use weir_model::time::{Nanos, rfc3339};

/// One aggregate for every bucket.
#[derive(Clone, Debug)]
pub enum Column {
    Times(Vec<Nanos>),
    Counts(Vec<u64>),
    /// NaN stands for null.
    Numbers(Vec<f64>),
    /// Numbers, and beside them the integers that floats may round.
    Large(Vec<f64>, Vec<Option<i128>>),
    Texts(Vec<Option<Arc<str>>>),
    Flags(Vec<Flags>),
}

impl Column {
    pub fn len(&self) -> usize {
        match self {
            Column::Times(cells) => cells.len(),
            Column::Counts(cells) => cells.len(),
            Column::Numbers(cells) | Column::Large(cells, _) => cells.len(),
            Column::Texts(cells) => cells.len(),
            Column::Flags(cells) => cells.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn pick(&self, rows: &[usize]) -> Column {
        fn of<T: Clone>(cells: &[T], rows: &[usize]) -> Vec<T> {
            rows.iter().map(|row| cells[*row].clone()).collect()
        }
        match self {
            Column::Times(cells) => Column::Times(of(cells, rows)),
            Column::Counts(cells) => Column::Counts(of(cells, rows)),
            Column::Numbers(cells) => Column::Numbers(of(cells, rows)),
            Column::Large(cells, exact) => Column::Large(of(cells, rows), of(exact, rows)),
            Column::Texts(cells) => Column::Texts(of(cells, rows)),
            Column::Flags(cells) => Column::Flags(of(cells, rows)),
        }
    }

    pub fn hash_cell(&self, row: usize, hasher: &mut impl Hasher) {
        match self {
            Column::Times(cells) => cells[row].hash(hasher),
            Column::Counts(cells) => cells[row].hash(hasher),
            Column::Numbers(cells) | Column::Large(cells, _) => {
                (cells[row].to_bits(), self.exact(row)).hash(hasher)
            }
            Column::Texts(cells) => cells[row].hash(hasher),
            Column::Flags(cells) => cells[row].hash(hasher),
        }
    }

    pub fn json(&self, row: usize) -> serde_json::Value {
        match self {
            Column::Times(cells) => rfc3339(cells[row]).into(),
            Column::Counts(cells) => cells[row].into(),
            Column::Numbers(cells) | Column::Large(cells, _) => {
                let exact = self.exact(row).and_then(serde_json::Number::from_i128);
                exact.map_or(cells[row].into(), Into::into)
            }
            Column::Texts(cells) => cells[row].as_deref().into(),
            Column::Flags(cells) => cells[row].names().collect(),
        }
    }

    /// A cell's integer, if a float may round it.
    pub(crate) fn exact(&self, row: usize) -> Option<i128> {
        match self {
            Column::Large(_, exact) => exact[row],
            _ => None,
        }
    }

    /// Gives numbers room for large integers.
    pub(crate) fn widen(&mut self) {
        if let Column::Numbers(cells) = self {
            let exact = vec![None; cells.len()];
            *self = Column::Large(std::mem::take(cells), exact);
        }
    }

    pub(crate) fn append(&mut self, mut more: Column) {
        if matches!(self, Column::Large(..)) || matches!(more, Column::Large(..)) {
            self.widen();
            more.widen();
        }
        match (self, more) {
            (Column::Large(cells, exact), Column::Large(more, more_exact)) => {
                cells.extend(more);
                exact.extend(more_exact);
            }
            (Column::Counts(cells), Column::Counts(more)) => cells.extend(more),
            (Column::Numbers(cells), Column::Numbers(more)) => cells.extend(more),
            (Column::Texts(cells), Column::Texts(more)) => cells.extend(more),
            (Column::Flags(cells), Column::Flags(more)) => cells.extend(more),
            _ => unreachable!("an aggregate of one group has one type"),
        }
    }
}
