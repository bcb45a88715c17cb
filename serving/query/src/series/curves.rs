//! Walks the curve of one series into buckets.

use weir_catalog::Kind;
use weir_model::curve::{Behaviour, Ledger, Stretch, Tally};
use weir_model::summary::Summary;
use weir_model::time::{Nanos, Span};
use weir_model::unit::conversion;
use weir_store::scan::{Part, Slice};

use super::buckets::Task;
use super::neighbours;
use super::select::Member;
use crate::error::{Error, Result};
use crate::snapshot::{Snapshot, Wanted};

/// What a counter's walk takes for each reading that it holds, with the verdict on it.
const HELD_READING_BYTES: usize = 64;

/// A part of a scan, whose readings count as the query's memory while a walk holds them.
struct CountedPart<'a> {
    part: Part,
    snapshot: &'a Snapshot,
}

impl Stretch for CountedPart<'_> {
    type Error = Error;

    fn span(&self) -> Span {
        self.part.span()
    }

    fn summary(&self) -> Option<Summary> {
        Stretch::summary(&self.part)
    }

    fn make_room(&self, held: usize) -> Result<()> {
        let bytes = (held + self.part.readings()) * HELD_READING_BYTES;
        self.snapshot.check_memory(bytes as f64)
    }

    fn load(self) -> Result<Slice> {
        Ok(self.part.load()?)
    }
}

/// What is tallied only where it is asked for.
#[derive(Clone, Copy, Default)]
pub(super) struct Extras {
    /// For degree days.
    base: Option<f64>,
    /// For hours and starts.
    states: bool,
    /// For a peak: a counter's use across a longer silence than this is `estimated`.
    max_gap: Option<Nanos>,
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
    let wanted = member.wanted(task.group.units.walked.as_deref());
    let extras = Extras {
        base: task.query.base,
        states: task.query.asks_states(),
        max_gap: None,
    };
    tallies(task.snapshot, wanted, member.kind, extras, edges)
}

/// As [`walk`], with a counter's `max_gap` held to at most `max_gap`.
pub(super) fn walk_closely(
    task: Task,
    member: &Member,
    edges: &[Nanos],
    max_gap: Nanos,
) -> Result<Vec<(Tally, f64)>> {
    let wanted = member.wanted(task.group.units.walked.as_deref());
    let extras = Extras {
        states: task.query.asks_states(),
        max_gap: Some(max_gap),
        ..Extras::default()
    };
    tallies(task.snapshot, wanted, member.kind, extras, edges)
}

pub(super) fn tallies(
    snapshot: &Snapshot,
    wanted: Wanted,
    kind: Kind,
    extras: Extras,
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
        &cuts,
        extras,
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
    edges: &[Nanos],
    extras: Extras,
) -> Result<Vec<Tally>> {
    let mut ledger = Ledger::new(edges, extras.base);
    if extras.states {
        ledger = ledger.counting_states();
    }
    let until = match kind {
        Kind::Step => snapshot.hold_until(wanted.dataset, wanted.series)?,
        _ if wanted.series.key.text => return Ok(ledger.tallies),
        _ => Nanos::MIN,
    };
    let mut behaviour = behaviour(snapshot, wanted, kind);
    if let (Behaviour::Counter(counter), Some(max_gap)) = (&mut behaviour, extras.max_gap) {
        counter.max_gap = counter.max_gap.min(max_gap);
    }
    let mut scan = neighbours::scan(snapshot, wanted, &behaviour, ledger.span(), extras.states)?;
    let next = || {
        snapshot.check()?;
        Ok(scan.next_part()?.map(|part| CountedPart { part, snapshot }))
    };
    behaviour.walk::<CountedPart>(next, until, &mut ledger)?;
    Ok(ledger.tallies)
}
