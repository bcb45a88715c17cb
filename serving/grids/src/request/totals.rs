//! The values of an answer, as they are gathered over time.

use weir_model::time::Nanos;

use super::params::{Aggregate, Request};
use super::selection::Selection;

pub struct Totals {
    aggregate: Option<Aggregate>,
    /// For each of the selection's times, the answer's.
    steps: Vec<usize>,
    layers: usize,
    cells: usize,
    values: Vec<f64>,
    /// Only for a mean.
    counts: Vec<u32>,
}

/// The answer's times, if it has any, and the index among them of each of the selection's.
pub fn steps(request: &Request, selection: &Selection) -> (Option<Vec<Nanos>>, Vec<usize>) {
    if selection.times.is_empty() || request.aggregate.is_some() && request.buckets.is_none() {
        return (None, vec![0; selection.times.len().max(1)]);
    }
    let mut times = Vec::new();
    let mut steps = Vec::with_capacity(selection.times.len());
    for time in &selection.times {
        let start = request
            .buckets
            .map_or(*time, |buckets| buckets.around(*time).start);
        if times.last() != Some(&start) {
            times.push(start);
        }
        steps.push(times.len() - 1);
    }
    (Some(times), steps)
}

impl Totals {
    pub fn new(
        aggregate: Option<Aggregate>,
        steps: Vec<usize>,
        layers: usize,
        cells: usize,
    ) -> Totals {
        let size = (steps[steps.len() - 1] + 1) * layers * cells;
        let (values, counts) = match aggregate {
            Some(Aggregate::Count) => (vec![0.0; size], Vec::new()),
            Some(Aggregate::Mean) => (vec![f64::NAN; size], vec![0; size]),
            _ => (vec![f64::NAN; size], Vec::new()),
        };
        Totals {
            aggregate,
            steps,
            layers,
            cells,
            values,
            counts,
        }
    }

    /// Takes in a slot's values, from the cell `first` on.
    pub fn add(&mut self, slot: usize, first: usize, values: impl Iterator<Item = f64>) {
        let plane = self.steps[slot / self.layers] * self.layers + slot % self.layers;
        let start = plane * self.cells + first;
        for (at, value) in (start..).zip(values).filter(|(_, value)| !value.is_nan()) {
            let total = &mut self.values[at];
            *total = match self.aggregate {
                Some(Aggregate::Count) => *total + 1.0,
                Some(Aggregate::Min) => total.min(value),
                Some(Aggregate::Max) => total.max(value),
                Some(Aggregate::Sum | Aggregate::Mean) if !total.is_nan() => *total + value,
                _ => value,
            };
            if let Some(count) = self.counts.get_mut(at) {
                *count += 1;
            }
        }
    }

    pub fn finish(mut self) -> Vec<f64> {
        for (sum, count) in self.values.iter_mut().zip(self.counts) {
            *sum /= f64::from(count);
        }
        self.values
    }
}
