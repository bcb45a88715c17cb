//! A whole counter in one piece, for the tests that compare with it or with a known truth.

use std::convert::Infallible;

use weir_model::curve::{Behaviour, Counter, Ledger, Stretch, Tally};
use weir_model::reading::{Reading, Readings, Slice, Value};
use weir_model::summary::Summary;
use weir_model::time::{Nanos, Span};

use crate::curve_model::Entry;

struct Whole(Slice);

impl Stretch for Whole {
    type Error = Infallible;

    fn span(&self) -> Span {
        let times = self.0.times();
        Span::through(times[0], times[times.len() - 1])
    }

    fn summary(&self) -> Option<Summary> {
        None
    }

    fn load(self) -> Result<Slice, Infallible> {
        Ok(self.0)
    }
}

pub fn readings(series: &[Entry]) -> Readings {
    let reading = |entry: &Entry| Reading {
        time: entry.time,
        value: Value::Float(entry.value),
        quality: entry.quality,
        duration: entry.duration,
    };
    series.iter().map(reading).collect()
}

pub fn walk(counter: &Counter, series: &[Entry], edges: &[Nanos]) -> Vec<Tally> {
    let mut whole = Slice::of(readings(series), None).map(Whole);
    let mut ledger = Ledger::new(edges, None);
    let behaviour = Behaviour::Counter(counter.clone());
    behaviour.walk(|| Ok(whole.take()), 0, &mut ledger).unwrap();
    ledger.tallies
}
