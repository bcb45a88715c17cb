//! The curve of a step, kept as the values that it held: an area cannot give back a text or a code.
//!
//! A state gives the value that held longest in each step, and of two that tie, the earlier. So it is
//! always a value that was sent, and it describes the same time as the means beside it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use weir_catalog::Kind;
use weir_model::curve::Behaviour;
use weir_model::reading::{Quality, Readings, Value};
use weir_model::time::{Nanos, Periods, Span};
use weir_store::scan::Scan;

use crate::error::Result;
use crate::series::{curves, states};
use crate::snapshot::{Snapshot, Wanted};

/// About what one value takes in a map.
const ENTRY_BYTES: usize = 64;

/// For how long a value held in one step, and from when.
struct Held {
    length: Nanos,
    since: Nanos,
}

/// Whole numbers without a unit are states. Any other step is a quantity, and gives its time-weighted mean.
pub(super) fn numbers(
    snapshot: &Snapshot,
    wanted: Wanted,
    edges: &[Nanos],
) -> Result<Vec<Option<f64>>> {
    let scan = states::scan(snapshot, wanted, span_of(edges), false)?;
    // Adding zero makes -0 the same state as 0.
    let read = |readings: &Readings, index: usize| Some((readings.usable(index)? + 0.0).to_bits());
    let choose = |all: &BTreeMap<u64, Held>| {
        let is_whole = |bits: &u64| f64::from_bits(*bits).fract() == 0.0;
        if all.len() <= 1 || (wanted.unit.is_none() && all.keys().all(is_whole)) {
            return longest(all).map(f64::from_bits);
        }
        let mut area = 0.0;
        let mut length = 0.0;
        for (bits, held) in all {
            area += f64::from_bits(*bits) * held.length as f64;
            length += held.length as f64;
        }
        Some(area / length)
    };
    walk(snapshot, wanted, scan, edges, read, choose)
}

/// A number in the same field ends a text.
pub(super) fn texts(
    snapshot: &Snapshot,
    wanted: Wanted,
    edges: &[Nanos],
) -> Result<Vec<Option<Arc<str>>>> {
    let scan = states::scan_as_sent(snapshot, wanted, span_of(edges))?;
    let read = |readings: &Readings, index: usize| match readings.value(index) {
        Value::Text(text) if readings.quality(index) != Quality::Bad => Some(text),
        _ => None,
    };
    walk(snapshot, wanted, scan, edges, read, longest)
}

pub(super) fn span_of(edges: &[Nanos]) -> Span {
    Span {
        start: edges[0],
        end: edges[edges.len() - 1],
    }
}

fn longest<T: Clone>(all: &BTreeMap<T, Held>) -> Option<T> {
    let (value, _) = all
        .iter()
        .max_by_key(|(_, held)| (held.length, Reverse(held.since)))?;
    Some(value.clone())
}

/// `read` gives nothing for a reading that only ends the value before it.
fn walk<T: Ord + Clone, R>(
    snapshot: &Snapshot,
    wanted: Wanted,
    mut scan: Scan,
    edges: &[Nanos],
    read: impl Fn(&Readings, usize) -> Option<T>,
    choose: impl Fn(&BTreeMap<T, Held>) -> Option<R>,
) -> Result<Vec<Option<R>>> {
    let Behaviour::Step { max_gap } = curves::behaviour(snapshot, wanted, Kind::Step) else {
        unreachable!("a step behaves as one");
    };
    let mut steps = Steps {
        edges,
        during: wanted.during.cloned().unwrap_or_else(Periods::always),
        max_gap,
        choose,
        cells: Vec::with_capacity(edges.len() - 1),
        open: BTreeMap::new(),
    };
    let mut last = None;
    while let Some(slice) = scan.next_slice()? {
        for index in slice.range {
            let time = slice.readings.times()[index];
            steps.hold(last, time);
            last = read(&slice.readings, index).map(|value| (value, time));
        }
        snapshot.check_memory((steps.open.len() * ENTRY_BYTES) as f64)?;
    }
    // Through that instant, or the step that begins with the dataset's newest reading would have no states.
    let until = snapshot.hold_until(wanted.dataset, wanted.series)?;
    steps.hold(last, until.saturating_add(1));
    while steps.cells.len() < edges.len() - 1 {
        steps.close();
    }
    Ok(steps.cells)
}

/// Takes values in order of time.
struct Steps<'a, T, R, F> {
    edges: &'a [Nanos],
    during: Periods,
    max_gap: Nanos,
    choose: F,
    cells: Vec<Option<R>>,
    /// The values of the step that follows `cells`.
    open: BTreeMap<T, Held>,
}

impl<T: Ord + Clone, R, F: Fn(&BTreeMap<T, Held>) -> Option<R>> Steps<'_, T, R, F> {
    fn hold(&mut self, reading: Option<(T, Nanos)>, until: Nanos) {
        let Some((value, time)) = reading else {
            return;
        };
        let whole = span_of(self.edges);
        let mut span = Span {
            start: time.max(whole.start),
            end: until.min(time.saturating_add(self.max_gap)).min(whole.end),
        };
        while span.start < span.end
            && let Some(period) = self.during.meeting(span).first().copied()
        {
            let since = span.start.max(period.start);
            while self.edges[self.cells.len() + 1] <= since {
                self.close();
            }
            let step_end = self.edges[self.cells.len() + 1];
            span.start = span.end.min(period.end).min(step_end);
            let entry = self.open.entry(value.clone());
            entry.or_insert(Held { length: 0, since }).length += span.start - since;
        }
    }

    fn close(&mut self) {
        self.cells.push((self.choose)(&self.open));
        self.open.clear();
    }
}
