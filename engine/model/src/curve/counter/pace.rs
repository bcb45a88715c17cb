//! A meter's pace: a high quantile of its rates in a neighbourhood. A step is judged by how many
//! times the pace it is, and by what it does to the register.

use super::glitches::Verdict;
use super::{Counter, Register};
use crate::time::{DAY, HOUR, Nanos};

const QUANTILE: f64 = 0.9;
/// A pace from fewer rates than this is only a rough one. Hours differ more than days and months do.
const WELL_KNOWN: usize = 4;
const WELL_KNOWN_BY_HOURS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Belief {
    Usual,
    /// It is counted, and flagged.
    Suspect,
    Unbelieved,
}

#[derive(Default)]
pub(super) struct Pace {
    /// Per nanosecond. `None` if the register has not moved twice.
    rate: Option<f64>,
    rates: usize,
    /// Whether the register has been read often, and has moved at most once.
    is_idle: bool,
    /// Two readings that are unusually close can have a whole usual step between them.
    shortest_step: Nanos,
}

impl Pace {
    pub fn of(counter: &Counter, readings: &[Register], verdicts: &[Verdict]) -> Pace {
        let mut rates = Vec::new();
        let mut last: Option<(Nanos, f64)> = None;
        for (reading, verdict) in readings.iter().zip(verdicts) {
            let Some(value) = verdict.value else { continue };
            let Some((time, before)) = last.replace((reading.time, value)) else {
                continue;
            };
            let change = if counter.net {
                (value - before).abs()
            } else {
                value - before
            };
            if change > 0.0 && counter.replaced(time, reading.time).is_empty() {
                rates.push(change / reading.time.abs_diff(time) as f64);
            }
        }
        // The highest rate is never the pace, since it may be the one that is being judged.
        let Some(second_highest) = rates.len().checked_sub(2) else {
            return Pace {
                is_idle: readings.len() >= WELL_KNOWN_BY_HOURS,
                ..Pace::default()
            };
        };
        let rank = (second_highest as f64 * QUANTILE).round() as usize;
        let length = readings[readings.len() - 1]
            .time
            .saturating_sub(readings[0].time);
        Pace {
            rate: Some(*rates.select_nth_unstable_by(rank, f64::total_cmp).1),
            rates: rates.len(),
            is_idle: false,
            shortest_step: HOUR.min(length / readings.len() as Nanos),
        }
    }

    pub fn judge(&self, from: Register, to: Register) -> Belief {
        let change = (to.value - from.value).abs();
        let register = from.value.abs().min(to.value.abs());
        let Some(rate) = self.rate else {
            let is_overflow = register > 0.0 && change > 1000.0 * register;
            let is_large = change > 0.01 * register;
            return if is_overflow {
                Belief::Unbelieved
            } else if self.is_idle && is_large {
                Belief::Suspect
            } else {
                Belief::Usual
            };
        };
        let elapsed = to.time.saturating_sub(from.time);
        let times_pace = change / (rate * elapsed.max(self.shortest_step) as f64);
        // A rate varies less over a day than over an hour, and less again over a month.
        let (suspect, may_double) = match elapsed {
            _ if elapsed < DAY / 2 && self.rates >= WELL_KNOWN_BY_HOURS => (20.0, 1000.0),
            _ if elapsed < DAY / 2 || self.rates < WELL_KNOWN => (100.0, 1000.0),
            _ if elapsed < 7 * DAY => (8.0, 1000.0),
            _ => (3.0, 50.0),
        };
        let doubles = change > register && times_pace > may_double;
        let multiplies = change > 9.0 * register && times_pace > 100.0;
        if doubles || multiplies {
            Belief::Unbelieved
        } else if times_pace > suspect {
            Belief::Suspect
        } else {
            Belief::Usual
        }
    }
}
