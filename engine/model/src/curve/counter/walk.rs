//! Takes a counter's readings in order, and enters a step only once nothing can take it back.
//!
//! A step stays open for a day, since a later fall can show it to have been a peak, and a fall looks
//! a day ahead.

use std::collections::VecDeque;

use super::{Counter, Outcome, Register, SLACK, Step, use_across};
use crate::curve::{Flags, Ledger, Stretch};
use crate::reading::{Quality, Slice};
use crate::summary::Summary;
use crate::time::{DAY, HOUR, Nanos, SECOND, Span};

const WINDOW: Nanos = DAY;

impl Counter {
    pub(in crate::curve) fn walk<S: Stretch>(
        &self,
        next: impl FnMut() -> Result<Option<S>, S::Error>,
        ledger: &mut Ledger,
    ) -> Result<(), S::Error> {
        Walk {
            counter: self,
            next,
            ledger,
            settled: None,
            open: VecDeque::new(),
            ahead: VecDeque::new(),
        }
        .run()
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
        Some(Register {
            time: readings.times()[index],
            value: readings.usable(index)?,
            estimated,
        })
    })
}

impl<S: Stretch, N: FnMut() -> Result<Option<S>, S::Error>> Walk<'_, '_, S, N> {
    fn run(mut self) -> Result<(), S::Error> {
        while self
            .settled
            .is_none_or(|settled| settled.time < self.ledger.span().end)
        {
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
        let Some(Summary { stats, .. }) =
            stretch.summary().filter(|summary| self.only_rises(summary))
        else {
            self.ahead.extend(registers(stretch.load()?));
            return Ok(());
        };
        self.consider(stats.first.into())?;
        if stats.count > 1 {
            let amount = Some(stats.last.value - stats.first.value);
            let folded = Some(Box::new(stretch));
            self.accept(Step {
                to: stats.last.into(),
                amount,
                flags: Flags::NONE,
                folded,
            });
        }
        Ok(())
    }

    /// Whether every step into and through a stretch is an ordinary one, and no bucket needs them apart.
    fn only_rises(&self, Summary { stats, curve }: &Summary) -> bool {
        let counter = self.counter;
        let before = self.accepted().unwrap_or(stats.first.into());
        let span = Span {
            start: stats.first.time,
            end: stats.last.time,
        };
        let ordinary = if counter.net {
            counter.spanned_modulus(stats.max, stats.min).is_none()
        } else {
            let steepest = curve.steepest_rise * (HOUR / SECOND) as f64;
            !curve.falls
                && counter.rises(before, stats.first.into())
                && counter.max_rate.is_none_or(|rate| steepest <= rate)
        };
        ordinary
            && counter.replaced(before.time, span.end).is_empty()
            && self.ledger.takes_whole(span)
            && (curve.largest_gap <= counter.max_gap || !self.ledger.span().meets(span))
    }

    fn consider(&mut self, reading: Register) -> Result<(), S::Error> {
        let counter = self.counter;
        let mut flags = Flags::NONE;
        while let Some(last) = self.accepted() {
            let fall = last.value - reading.value;
            let replaced = counter.replaced(last.time, reading.time);
            let outcome = if !replaced.is_empty() {
                Outcome::known(
                    reading,
                    use_across(replaced, last, reading),
                    Flags::REPLACED,
                )
            } else if counter.net {
                counter.net_outcome(last, reading)
            } else if counter.rises(last, reading) {
                Outcome::known(reading, reading.value - last.value, Flags::NONE)
            } else if counter.is_jitter(last, fall) {
                let held = Register {
                    value: last.value,
                    ..reading
                };
                Outcome::known(held, 0.0, Flags::NONE)
            } else if fall > 0.0 && counter.resets {
                Outcome::known(reading, reading.value, Flags::RESET)
            } else if fall > 0.0 && self.discard_peak(reading, fall)? {
                flags = Flags::GLITCH;
                continue;
            } else {
                self.explain(last, reading)?
            };
            self.accept(counter.step(last, outcome.to, outcome.amount, flags | outcome.flags));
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
            if reading.time.saturating_sub(step.to.time) > WINDOW || step.flags.has(Flags::REPLACED)
            {
                return Ok(false);
            }
            let Some(stretch) = step.folded.take() else {
                kept -= 1;
                continue;
            };
            let later = self.open.split_off(kept);
            let all = Vec::from_iter(registers(stretch.load()?));
            self.open.pop_back();
            let step = |pair: &[Register]| {
                self.counter.step(
                    pair[0],
                    pair[1],
                    Some(pair[1].value - pair[0].value),
                    Flags::NONE,
                )
            };
            self.open.extend(all.windows(2).map(step));
            kept = self.open.len();
            self.open.extend(later);
        }
        let before = kept
            .checked_sub(1)
            .map(|index| self.open[index].to)
            .or(self.settled);
        let is_peak = before
            .zip(self.open.get(kept))
            .is_some_and(|(before, first)| {
                before.value <= reading.value
                    && (first.to.value - before.value) * SLACK >= 0.9 * fall
            });
        if is_peak {
            self.open.truncate(kept);
        }
        Ok(is_peak)
    }

    /// Looks ahead to explain a fall or an impossible rise.
    fn explain(&mut self, last: Register, reading: Register) -> Result<Outcome, S::Error> {
        let counter = self.counter;
        let fall = last.value - reading.value;
        let mut index = 0;
        let mut provisional = Flags::NONE;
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
            let too_late = later.time.saturating_sub(reading.time) > WINDOW;
            if too_late || !counter.replaced(last.time, later.time).is_empty() {
                break;
            }
            if counter.rises(last, later) {
                self.ahead.drain(..=index);
                return Ok(Outcome::known(
                    later,
                    later.value - last.value,
                    Flags::GLITCH,
                ));
            }
            if fall > 0.0 && later.value - reading.value > fall / 2.0 {
                break;
            }
            index += 1;
        }
        let restarted = fall > 0.0
            && counter.max_rate.is_some()
            && counter.allows(reading.value.abs(), last, reading);
        let (amount, flag) = match counter.turnover(last.value, reading.value) {
            Some(amount) => (Some(amount), Flags::ROLLOVER),
            None if restarted => (Some(reading.value), Flags::RESET),
            None => (None, Flags::REBASED),
        };
        Ok(Outcome {
            to: reading,
            amount,
            flags: flag | provisional,
        })
    }

    fn accept(&mut self, step: Step<S>) {
        self.settle(step.to.time.saturating_sub(WINDOW));
        self.open.push_back(step);
    }

    fn settle(&mut self, before: Nanos) {
        while let Some(Step {
            to, amount, flags, ..
        }) = self.open.pop_front_if(|step| step.to.time < before)
        {
            let from = self.settled.replace(to).expect("a step follows a reading");
            let uncovered_until = if amount.is_some() {
                Nanos::MIN
            } else {
                Nanos::MAX
            };
            self.ledger.spread(
                Span {
                    start: from.time,
                    end: to.time,
                },
                amount.unwrap_or(0.0),
                flags,
                uncovered_until,
            );
        }
    }
}
