//! Walks the curve of each series, with the readings outside the range that bear on it, and pools a group.

use weir_catalog::Field;
use weir_core::curve::{Behaviour, Flags, Ledger, Tally};
use weir_core::registry::Series;
use weir_core::time::{Nanos, SECOND, Span};
use weir_store::scan::{Part, Scan};

use super::aggregate::Figure;
use super::buckets::Task;
use crate::error::Result;
use crate::snapshot::{Snapshot, Wanted};

/// One bucket of a group. Amounts add up, and means are averaged over the series that have one.
#[derive(Clone, Copy, Default)]
pub(super) struct Pooled {
    members: u32,
    known: u32,
    /// How many have a mean, which an interval without a duration has not.
    timed: u32,
    amount: f64,
    /// These are sums over the members.
    mean: f64,
    below: f64,
    above: f64,
    coverage: f64,
    pub flags: Flags,
}

impl Pooled {
    /// `width` is the bucket's, in nanoseconds.
    pub fn add(&mut self, tally: &Tally, width: f64) {
        self.members += 1;
        self.known += u32::from(tally.is_known());
        self.amount += tally.amount;
        self.below += tally.below;
        self.above += tally.above;
        self.flags |= tally.flags;
        if tally.covered > 0 {
            self.timed += 1;
            self.mean += tally.amount / (tally.covered as f64 / SECOND as f64);
            self.coverage += tally.covered as f64 / width;
        }
    }

    /// In the series' unit and seconds. NaN where it is not known.
    pub fn figure(&self, figure: Figure) -> f64 {
        match figure {
            _ if self.known == 0 => f64::NAN,
            Figure::Consumption | Figure::Integral => self.amount,
            Figure::TimeMean => self.mean / f64::from(self.timed),
            Figure::Hdd => self.below / f64::from(self.known),
            Figure::Cdd => self.above / f64::from(self.known),
        }
    }

    /// Rounded, since a range that ends with its last reading is a nanosecond longer than the curve.
    pub fn coverage(&self) -> f64 {
        (self.coverage / f64::from(self.members) * 1e9).round() / 1e9
    }
}

pub(super) fn behaviour(task: Task, series: &Series) -> Behaviour {
    let (catalog, dataset, undeclared) = (&task.snapshot.hot.catalog, &task.plan.dataset, Field::default());
    let field = catalog.field(dataset, &series.key.field).unwrap_or(&undeclared);
    field.behaviour(task.group.kind, &series.key.tags, catalog.zone(dataset))
}

/// One series' tally for each bucket between `edges`.
pub(super) fn walk(task: Task, series: &Series, edges: &[Nanos]) -> Result<Vec<Tally>> {
    let (snapshot, mut ledger) = (task.snapshot, Ledger::new(edges, task.query.base));
    if series.key.text {
        return Ok(ledger.tallies);
    }
    let wanted = Wanted { dataset: &task.plan.dataset, series, unit: task.group.units.walked.as_deref() };
    let behaviour = behaviour(task, series);
    let mut scan = bearing_on(snapshot, wanted, &behaviour, ledger.span())?;
    let newest = snapshot.newest(wanted.dataset, series).map_or(Nanos::MIN, |(reading, _)| reading.time);
    // A walk has no place for an error of its own, so it is ended early and the check made again.
    let next = || if snapshot.check().is_ok() { scan.next_part() } else { Ok(None) };
    behaviour.walk(next, snapshot.now.max(newest), &mut ledger)?;
    snapshot.check()?;
    Ok(ledger.tallies)
}

fn bearing_on(snapshot: &Snapshot, wanted: Wanted, behaviour: &Behaviour, span: Span) -> Result<Scan> {
    match *behaviour {
        Behaviour::Counter(_) => snapshot.scan(wanted, Span::ALL),
        Behaviour::Sample { max_gap } => {
            let end = span.end.saturating_add(max_gap);
            snapshot.scan(wanted, Span { start: span.start.saturating_sub(max_gap), end })
        }
        Behaviour::Step { max_gap } => {
            let earliest =
                if max_gap == Nanos::MAX { Nanos::MIN } else { span.start.saturating_sub(max_gap) };
            let scan = snapshot.scan(wanted, Span { start: earliest, ..span })?;
            let held = scan.parts().map(|part| part.span().start).filter(|start| *start <= span.start).max();
            Ok(scan.within(Span { start: held.unwrap_or(span.start).max(earliest), ..span }))
        }
        Behaviour::Interval { duration } => {
            let scan = snapshot.scan(wanted, Span { start: Nanos::MIN, ..span })?;
            let longest = scan.parts().map(Part::longest_duration).fold(duration, Nanos::max);
            Ok(scan.within(Span { start: span.start.saturating_sub(longest), ..span }))
        }
    }
}
