//! Walks the curve of each series, with the readings outside the range that bear on it, and pools a group.

use std::sync::Arc;

use weir_catalog::Kind;
use weir_model::curve::{Behaviour, Flags, Ledger, Tally};
use weir_model::time::{Nanos, SECOND, Span};
use weir_model::unit::conversion;
use weir_store::scan::{Part, Scan};

use super::aggregate::Figure;
use super::buckets::Task;
use super::select::Member;
use crate::error::{Error, Result};
use crate::snapshot::{Snapshot, Wanted};

/// One bucket of a group. Amounts add up, and means are averaged over the series that have one.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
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
    /// For a balance: what the sub-meters used, and those whose use is not known.
    pub submetered: f64,
    pub missing: Vec<Arc<str>>,
}

impl Pooled {
    /// `width` is for how many nanoseconds of the bucket the series was a member.
    pub fn add(&mut self, tally: &Tally, width: f64) {
        self.members += u32::from(width > 0.0);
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

    pub fn merge(&mut self, other: Pooled) {
        self.members += other.members;
        self.known += other.known;
        self.timed += other.timed;
        self.amount += other.amount;
        self.mean += other.mean;
        self.below += other.below;
        self.above += other.above;
        self.coverage += other.coverage;
        self.flags |= other.flags;
        self.submetered += other.submetered;
        self.miss(other.missing);
    }

    /// Each name is listed once.
    pub fn miss(&mut self, names: impl IntoIterator<Item = Arc<str>>) {
        for name in names {
            if !self.missing.contains(&name) {
                self.missing.push(name);
            }
        }
    }

    /// In the series' unit and seconds. NaN where it is not known.
    pub fn figure(&self, figure: Figure) -> f64 {
        match figure {
            _ if self.known == 0 => f64::NAN,
            Figure::Consumption | Figure::Integral => self.amount,
            Figure::Balance if self.missing.is_empty() => self.amount - self.submetered,
            Figure::Balance => f64::NAN,
            Figure::TimeMean => self.mean / f64::from(self.timed),
            Figure::Hdd => self.below / f64::from(self.known),
            Figure::Cdd => self.above / f64::from(self.known),
        }
    }

    /// Rounded, since a range that ends with its last reading is a nanosecond longer than the curve.
    pub fn coverage(&self) -> f64 {
        (self.coverage / f64::from(self.members.max(1)) * 1e9).round() / 1e9
    }
}

pub(super) fn behaviour(snapshot: &Snapshot, wanted: Wanted, kind: Kind) -> Behaviour {
    let Wanted {
        dataset, series, ..
    } = wanted;
    let catalog = &snapshot.hot.catalog;
    catalog
        .settings(dataset, &series.key)
        .behaviour(kind, &series.key.tags, catalog.zone(dataset))
}

/// One member's tally for each bucket between `edges`, and for how long it was a member then.
pub(super) fn walk(task: Task, member: &Member, edges: &[Nanos]) -> Result<Vec<(Tally, f64)>> {
    let wanted = member.wanted(&task.plan.dataset, task.group.units.walked.as_deref());
    tallies(
        task.snapshot,
        wanted,
        task.group.kind,
        task.query.base,
        edges,
    )
}

pub(super) fn tallies(
    snapshot: &Snapshot,
    wanted: Wanted,
    kind: Kind,
    base: Option<f64>,
    edges: &[Nanos],
) -> Result<Vec<(Tally, f64)>> {
    // The curve is walked whole and cut where the series comes or goes, so nothing is lost at the cut.
    let whole = Span {
        start: edges[0],
        end: edges[edges.len() - 1],
    };
    let mut cuts = edges.to_vec();
    if let Some(during) = wanted.during {
        let ends = during
            .meeting(whole)
            .iter()
            .flat_map(|span| [span.start, span.end]);
        cuts.extend(ends.filter(|end| whole.contains(*end) && edges.binary_search(end).is_err()));
        cuts.sort_unstable();
    }
    // A meter is walked in its own unit, which its settings are in.
    let own = if kind.is_meter() {
        snapshot.unit_of(wanted.dataset, &wanted.series.key)
    } else {
        None
    };
    let change = own
        .zip(wanted.unit)
        .map_or(Ok(None), |(from, to)| conversion(from, to))
        .map_err(Error::invalid)?;
    let pieces = walk_whole(
        snapshot,
        Wanted {
            unit: own.or(wanted.unit),
            ..wanted
        },
        kind,
        Ledger::new(&cuts, base),
    )?;
    let mut buckets = vec![(Tally::default(), 0.0); edges.len() - 1];
    let mut bucket = 0;
    for (mut piece, ends) in pieces.into_iter().zip(cuts.windows(2)) {
        if wanted.during.is_none_or(|during| during.contains(ends[0])) {
            piece.amount = change.map_or(piece.amount, |change| change.stretch(piece.amount));
            buckets[bucket].0.add(&piece);
            buckets[bucket].1 += ends[1].abs_diff(ends[0]) as f64;
        }
        bucket += usize::from(ends[1] == edges[bucket + 1]);
    }
    Ok(buckets)
}

fn walk_whole(
    snapshot: &Snapshot,
    wanted: Wanted,
    kind: Kind,
    mut ledger: Ledger,
) -> Result<Vec<Tally>> {
    let series = wanted.series;
    let behaviour = behaviour(snapshot, wanted, kind);
    if series.key.text {
        return Ok(ledger.tallies);
    }
    let mut scan = bearing_on(snapshot, wanted, &behaviour, ledger.span())?;
    let newest = snapshot
        .newest(wanted.dataset, series)
        .map_or(Nanos::MIN, |(reading, _)| reading.time);
    // A walk has no place for an error of its own, so it is ended early and the check made again.
    let next = || {
        if snapshot.check().is_ok() {
            scan.next_part()
        } else {
            Ok(None)
        }
    };
    behaviour.walk(next, snapshot.now.max(newest), &mut ledger)?;
    snapshot.check()?;
    Ok(ledger.tallies)
}

fn bearing_on(
    snapshot: &Snapshot,
    wanted: Wanted,
    behaviour: &Behaviour,
    span: Span,
) -> Result<Scan> {
    match *behaviour {
        Behaviour::Counter(_) => snapshot.scan_for_curve(wanted, Span::ALL),
        Behaviour::Sample { max_gap } => {
            let end = span.end.saturating_add(max_gap);
            snapshot.scan_for_curve(
                wanted,
                Span {
                    start: span.start.saturating_sub(max_gap),
                    end,
                },
            )
        }
        Behaviour::Step { max_gap } => {
            let earliest = if max_gap == Nanos::MAX {
                Nanos::MIN
            } else {
                span.start.saturating_sub(max_gap)
            };
            let scan = snapshot.scan_for_curve(
                wanted,
                Span {
                    start: earliest,
                    ..span
                },
            )?;
            let held = scan
                .parts()
                .map(|part| part.span().start)
                .filter(|start| *start <= span.start)
                .max();
            Ok(scan.within(Span {
                start: held.unwrap_or(span.start).max(earliest),
                ..span
            }))
        }
        Behaviour::Interval { duration } => {
            let scan = snapshot.scan_for_curve(
                wanted,
                Span {
                    start: Nanos::MIN,
                    ..span
                },
            )?;
            let longest = scan
                .parts()
                .map(Part::longest_duration)
                .fold(duration, Nanos::max);
            Ok(scan.within(Span {
                start: span.start.saturating_sub(longest),
                ..span
            }))
        }
    }
}
