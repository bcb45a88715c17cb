//! Amounts for a duration, each spread evenly over it. Where two overlap, both count,
//! and that time is flagged.

use super::{Flags, Ledger, Stretch};
use crate::reading::Quality;
use crate::summary::Summary;
use crate::time::{Nanos, Span};

pub(super) fn walk<S: Stretch>(
    mut next: impl FnMut() -> Result<Option<S>, S::Error>,
    usual: Nanos,
    ledger: &mut Ledger,
) -> Result<(), S::Error> {
    let mut covered_until = Nanos::MIN;
    while let Some(stretch) = next()? {
        if let Some(Summary { stats, curve }) =
            stretch.summary().filter(|summary| summary.curve.tiled)
        {
            let span = Span {
                start: stats.first.time,
                end: stats.last.time.saturating_add(curve.longest),
            };
            if span.start >= covered_until && ledger.takes_whole(span) {
                ledger.each(span, |tally, _| {
                    tally.amount += stats.sum;
                    tally.covered += curve.longest.saturating_mul(stats.count as Nanos);
                });
                covered_until = span.end;
                continue;
            }
        }
        let slice = stretch.load()?;
        for index in slice.range {
            let Some(amount) = slice.readings.usable(index) else {
                continue;
            };
            let start = slice.readings.times()[index];
            let own = slice.readings.duration(index);
            let flags = Flags::ESTIMATED.when(slice.readings.quality(index) == Quality::Estimated);
            let duration = if own == 0 { usual } else { own };
            if duration == 0 {
                let instant = Span::through(start, start);
                ledger.spread(instant, amount, flags | Flags::NO_DURATION, Nanos::MAX);
            } else {
                let end = start.saturating_add(duration);
                let overlap = Span {
                    start,
                    end: end.min(covered_until),
                };
                // Clocks that drift make neighbours overlap a little.
                if overlap.end.saturating_sub(start) > duration / 10 {
                    ledger.each(overlap, |tally, _| tally.flags |= Flags::SUSPECT);
                }
                ledger.spread(Span { start, end }, amount, flags, covered_until);
                covered_until = covered_until.max(end);
            }
        }
    }
    Ok(())
}
