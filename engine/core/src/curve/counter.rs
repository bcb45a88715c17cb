//! Turns a cumulative register into use, through the faults that real meters have.
//!
//! The rules, in their order, are those of "Counters" in `docs/aggregates.md`. A step stays open for a
//! day, since a later fall can show it to have been a peak, and a fall looks a day ahead.

use std::collections::VecDeque;

use super::{Flags, Ledger, Stretch};
use crate::reading::{Quality, Slice};
use crate::summary::{Point, Summary};
use crate::time::{DAY, HOUR, Nanos, SECOND, Span};

const WINDOW: Nanos = DAY;
/// Subtracting two registers rounds, and that must not put a difference past a limit that it equals.
const SLACK: f64 = 1.0 + 1e-9;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counter {
    pub max_gap: Nanos,
    pub modulus: Option<f64>,
    /// Per hour.
    pub max_rate: Option<f64>,
    /// By default, a thousandth of the register.
    pub jitter: Option<f64>,
    pub resets: bool,
    pub net: bool,
    /// In order of time.
    pub replacements: Vec<Replacement>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Replacement {
    /// A reading at this instant is the new meter's.
    pub time: Nanos,
    /// If it is not known, the old meter's last reading stands for it.
    pub old_final: Option<f64>,
    pub new_initial: f64,
}

#[derive(Clone, Copy)]
struct Register {
    time: Nanos,
    value: f64,
    estimated: bool,
}

impl From<Point> for Register {
    fn from(Point { time, value }: Point) -> Register {
        Register { time, value, estimated: false }
    }
}

/// From the accepted reading before it to this one.
struct Step<S> {
    to: Register,
    /// `None` where the use is not known.
    amount: Option<f64>,
    flags: Flags,
    /// The readings that it stands for, if it was made from their summary.
    folded: Option<Box<S>>,
}

impl Counter {
    pub(super) fn walk<S: Stretch>(
        &self,
        next: impl FnMut() -> Result<Option<S>, S::Error>,
        ledger: &mut Ledger,
    ) -> Result<(), S::Error> {
        Walk { counter: self, next, ledger, settled: None, open: VecDeque::new(), ahead: VecDeque::new() }
            .run()
    }

    fn allows(&self, rise: f64, from: Register, to: Register) -> bool {
        self.max_rate
            .is_none_or(|rate| rise <= rate * (to.time.abs_diff(from.time) as f64 / HOUR as f64) * SLACK)
    }

    fn rises(&self, from: Register, to: Register) -> bool {
        to.value >= from.value && self.allows(to.value - from.value, from, to)
    }

    fn replaced(&self, after: Nanos, through: Nanos) -> &[Replacement] {
        let later = &self.replacements[self.replacements.partition_point(|one| one.time <= after)..];
        &later[..later.partition_point(|one| one.time <= through)]
    }

    /// The modulus, if these values reach into its top and its bottom tenth.
    fn spanned_modulus(&self, high: f64, low: f64) -> Option<f64> {
        self.modulus.filter(|modulus| high >= 0.9 * modulus && low < 0.1 * modulus)
    }

    /// The use between two readings, if the register turned over between them. One beyond the modulus
    /// is not of the register that the modulus describes.
    fn turnover(&self, high: f64, low: f64) -> Option<f64> {
        let modulus = self.spanned_modulus(high, low).filter(|modulus| high <= *modulus && low >= 0.0)?;
        Some(modulus - high + low)
    }

    fn step<S>(&self, from: Register, to: Register, amount: Option<f64>, flags: Flags) -> Step<S> {
        let guessed = from.estimated || to.estimated || to.time.saturating_sub(from.time) > self.max_gap;
        Step { to, amount, flags: flags | Flags::ESTIMATED.when(guessed && amount.is_some()), folded: None }
    }
}

struct Walk<'a, 'e, S, N> {
    counter: &'a Counter,
    next: N,
    ledger: &'a mut Ledger<'e>,
    /// The last accepted reading that nothing can take back. The steps up to it are in the ledger.
    settled: Option<Register>,
    open: VecDeque<Step<S>>,
    ahead: VecDeque<Register>,
}

fn registers(Slice { readings, range }: Slice) -> impl Iterator<Item = Register> {
    range.filter_map(move |index| {
        let estimated = readings.quality(index) == Quality::Estimated;
        Some(Register { time: readings.times()[index], value: readings.usable(index)?, estimated })
    })
}

impl<S: Stretch, N: FnMut() -> Result<Option<S>, S::Error>> Walk<'_, '_, S, N> {
    fn run(mut self) -> Result<(), S::Error> {
        while self.settled.is_none_or(|settled| settled.time < self.ledger.span().end) {
            if let Some(reading) = self.ahead.pop_front() {
                self.consider(reading)?;
            } else if let Some(stretch) = (self.next)()? {
                self.take(stretch)?;
            } else {
                break;
            }
        }
        self.settle(Nanos::MAX);
        Ok(())
    }

    fn accepted(&self) -> Option<Register> {
        self.open.back().map(|step| step.to).or(self.settled)
    }

    fn take(&mut self, stretch: S) -> Result<(), S::Error> {
        let Some(Summary { stats, .. }) = stretch.summary().filter(|summary| self.only_rises(summary)) else {
            self.ahead.extend(registers(stretch.load()?));
            return Ok(());
        };
        self.consider(stats.first.into())?;
        if stats.count > 1 {
            let (amount, folded) = (Some(stats.last.value - stats.first.value), Some(Box::new(stretch)));
            self.accept(Step { to: stats.last.into(), amount, flags: Flags::NONE, folded });
        }
        Ok(())
    }

    /// Whether every step into and through a stretch is an ordinary one, and no bucket needs them apart.
    fn only_rises(&self, Summary { stats, curve }: &Summary) -> bool {
        let (counter, before) = (self.counter, self.accepted().unwrap_or(stats.first.into()));
        let span = Span { start: stats.first.time, end: stats.last.time };
        let ordinary = match counter.net {
            true => counter.spanned_modulus(stats.max, stats.min).is_none(),
            false => {
                !curve.falls
                    && counter.rises(before, stats.first.into())
                    && counter
                        .max_rate
                        .is_none_or(|rate| curve.steepest_rise * (HOUR / SECOND) as f64 <= rate)
            }
        };
        ordinary
            && counter.replaced(before.time, span.end).is_empty()
            && self.ledger.takes_whole(span)
            && (curve.largest_gap <= counter.max_gap || !self.ledger.span().meets(span))
    }

    fn consider(&mut self, reading: Register) -> Result<(), S::Error> {
        let (counter, mut flags) = (self.counter, Flags::NONE);
        while let Some(last) = self.accepted() {
            let (fall, replaced) = (last.value - reading.value, counter.replaced(last.time, reading.time));
            let (to, amount, flag) = if !replaced.is_empty() {
                let (used, from) = replaced.iter().fold((0.0, last.value), |(used, from), one| {
                    (used + (one.old_final.unwrap_or(from) - from), one.new_initial)
                });
                (reading, Some(used + (reading.value - from)), Flags::REPLACED)
            } else if counter.net {
                let backwards = || counter.turnover(reading.value, last.value).map(|amount| -amount);
                let turned = counter.turnover(last.value, reading.value).or_else(backwards);
                (reading, turned.or(Some(reading.value - last.value)), Flags::ROLLOVER.when(turned.is_some()))
            } else if counter.rises(last, reading) {
                (reading, Some(reading.value - last.value), Flags::NONE)
            } else if fall > 0.0 && fall <= counter.jitter.unwrap_or(last.value.abs() / 1000.0) * SLACK {
                (Register { value: last.value, ..reading }, Some(0.0), Flags::NONE)
            } else if fall > 0.0 && counter.resets {
                (reading, Some(reading.value), Flags::RESET)
            } else if fall > 0.0 && self.discard_peak(reading, fall)? {
                flags = Flags::GLITCH;
                continue;
            } else {
                self.explain(last, reading)?
            };
            self.accept(counter.step(last, to, amount, flags | flag));
            return Ok(());
        }
        self.settled = Some(reading);
        Ok(())
    }

    /// Takes back the latest steps if they were a peak that `reading` has come down from.
    fn discard_peak(&mut self, reading: Register, fall: f64) -> Result<bool, S::Error> {
        let mut kept = self.open.len();
        while let Some(step) = kept.checked_sub(1).map(|index| &mut self.open[index])
            && step.to.value > reading.value
        {
            if reading.time.saturating_sub(step.to.time) > WINDOW || step.flags.has(Flags::REPLACED) {
                return Ok(false);
            }
            let Some(stretch) = step.folded.take() else {
                kept -= 1;
                continue;
            };
            let (later, all) = (self.open.split_off(kept), Vec::from_iter(registers(stretch.load()?)));
            self.open.pop_back();
            let step = |pair: &[Register]| {
                self.counter.step(pair[0], pair[1], Some(pair[1].value - pair[0].value), Flags::NONE)
            };
            self.open.extend(all.windows(2).map(step));
            kept = self.open.len();
            self.open.extend(later);
        }
        let before = kept.checked_sub(1).map(|index| self.open[index].to).or(self.settled);
        let is_peak = before.zip(self.open.get(kept)).is_some_and(|(before, first)| {
            before.value <= reading.value && (first.to.value - before.value) * SLACK >= 0.9 * fall
        });
        if is_peak {
            self.open.truncate(kept);
        }
        Ok(is_peak)
    }

    /// For a fall or an impossible rise: the reading to go on from, the use up to it, and why.
    fn explain(
        &mut self,
        last: Register,
        reading: Register,
    ) -> Result<(Register, Option<f64>, Flags), S::Error> {
        let (counter, fall) = (self.counter, last.value - reading.value);
        let (mut index, mut provisional) = (0, Flags::NONE);
        loop {
            let Some(&later) = self.ahead.get(index) else {
                if let Some(stretch) = (self.next)()? {
                    self.ahead.extend(registers(stretch.load()?));
                    continue;
                }
                let newest = self.ahead.back().unwrap_or(&reading).time;
                provisional = Flags::PROVISIONAL.when(fall > 0.0 && newest - reading.time < WINDOW);
                break;
            };
            if later.time.saturating_sub(reading.time) > WINDOW
                || !counter.replaced(last.time, later.time).is_empty()
            {
                break;
            }
            if counter.rises(last, later) {
                self.ahead.drain(..=index);
                return Ok((later, Some(later.value - last.value), Flags::GLITCH));
            }
            if fall > 0.0 && later.value - reading.value > fall / 2.0 {
                break;
            }
            index += 1;
        }
        let restarted =
            fall > 0.0 && counter.max_rate.is_some() && counter.allows(reading.value.abs(), last, reading);
        let (amount, flag) = match counter.turnover(last.value, reading.value) {
            Some(amount) => (Some(amount), Flags::ROLLOVER),
            None if restarted => (Some(reading.value), Flags::RESET),
            None => (None, Flags::REBASED),
        };
        Ok((reading, amount, flag | provisional))
    }

    fn accept(&mut self, step: Step<S>) {
        self.settle(step.to.time.saturating_sub(WINDOW));
        self.open.push_back(step);
    }

    fn settle(&mut self, before: Nanos) {
        while let Some(Step { to, amount, flags, .. }) = self.open.pop_front_if(|step| step.to.time < before)
        {
            let from = self.settled.replace(to).expect("a step follows a reading");
            let uncovered_until = if amount.is_some() { Nanos::MIN } else { Nanos::MAX };
            self.ledger.spread(
                Span { start: from.time, end: to.time },
                amount.unwrap_or(0.0),
                flags,
                uncovered_until,
            );
        }
    }
}
