//! Levels, such as a temperature: joined by straight lines, or held from one change to the next.

use super::ledger::seconds;
use super::{Flags, Ledger, Stretch};
use crate::reading::{Quality, Readings};
use crate::summary::{Point, Summary};
use crate::time::{Nanos, Span};

pub(super) type Level = Option<(Point, Flags)>;

/// `None` for a bad reading.
#[inline]
pub(super) fn level(readings: &Readings, index: usize) -> Level {
    let flags = Flags::ESTIMATED.when(readings.quality(index) == Quality::Estimated);
    let point = Point {
        time: readings.times()[index],
        value: readings.usable(index)?,
    };
    Some((point, flags))
}

fn usable_summary(stretch: &impl Stretch, max_gap: Nanos, ledger: &Ledger) -> Option<Summary> {
    stretch
        .summary()
        .filter(|summary| summary.curve.largest_gap <= max_gap && ledger.takes_area(&summary.stats))
}

pub(super) fn sample<S: Stretch>(
    mut next: impl FnMut() -> Result<Option<S>, S::Error>,
    max_gap: Nanos,
    ledger: &mut Ledger,
) -> Result<(), S::Error> {
    let join = |before: Level, (to, flags): (Point, Flags), ledger: &mut Ledger| {
        if let Some((from, more)) = before
            && to.time.saturating_sub(from.time) <= max_gap
        {
            ledger.line(from, to, flags | more);
        }
    };
    let mut before: Level = None;
    while before.is_none_or(|(point, _)| point.time < ledger.span().end)
        && let Some(stretch) = next()?
    {
        if let Some(Summary { stats, curve }) = usable_summary(&stretch, max_gap, ledger) {
            join(before, (stats.first, Flags::NONE), ledger);
            ledger.area(&stats, curve.linear_area);
            before = Some((stats.last, Flags::NONE));
            continue;
        }
        let slice = stretch.load()?;
        for level in slice
            .range
            .filter_map(|index| level(&slice.readings, index))
        {
            join(before.replace(level), level, ledger);
        }
    }
    Ok(())
}

pub(super) fn step<S: Stretch>(
    mut next: impl FnMut() -> Result<Option<S>, S::Error>,
    max_gap: Nanos,
    until: Nanos,
    ledger: &mut Ledger,
) -> Result<(), S::Error> {
    let hold = |held: Level, until: Nanos, ledger: &mut Ledger| {
        if let Some((from, flags)) = held {
            let time = until.min(from.time.saturating_add(max_gap));
            ledger.line(from, Point { time, ..from }, flags);
            if ledger.counts_states() && from.value != 0.0 {
                let span = Span {
                    start: from.time,
                    end: time,
                };
                ledger.each(span, |tally, part| tally.on += seconds(part));
            }
        }
    };
    let mut held: Level = None;
    // By the last reading that was not bad.
    let mut was_off = false;
    while let Some(stretch) = next()? {
        if let Some(Summary { stats, curve }) = usable_summary(&stretch, max_gap, ledger) {
            hold(held, stats.first.time, ledger);
            ledger.area(&stats, curve.step_area);
            held = Some((stats.last, Flags::NONE));
            continue;
        }
        let slice = stretch.load()?;
        for index in slice.range {
            hold(held, slice.readings.times()[index], ledger);
            held = level(&slice.readings, index);
            if ledger.counts_states()
                && let Some((Point { time, value }, _)) = held
            {
                if was_off && value != 0.0 {
                    ledger.each(Span::through(time, time), |tally, _| tally.starts += 1);
                }
                was_off = value == 0.0;
            }
        }
    }
    hold(held, until, ledger);
    Ok(())
}
