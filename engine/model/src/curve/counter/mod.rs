//! Turns a cumulative register into use, through the faults that real meters have.
//!
//! The rules, in their order, are those of "Counters" in `docs/aggregates.md`. This file has those
//! that need only two readings, and `walk` applies them all to a series.

mod walk;

use super::Flags;
use crate::summary::Point;
use crate::time::{HOUR, Nanos};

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
        Register {
            time,
            value,
            estimated: false,
        }
    }
}

/// What the rules make of a reading: where to go on from, the use up to there, and why.
struct Outcome {
    to: Register,
    /// `None` where the use is not known.
    amount: Option<f64>,
    flags: Flags,
}

impl Outcome {
    fn known(to: Register, amount: f64, flags: Flags) -> Outcome {
        Outcome {
            to,
            amount: Some(amount),
            flags,
        }
    }
}

/// The use between two readings, over all the meters that were in service between them.
fn use_across(replacements: &[Replacement], last: Register, reading: Register) -> f64 {
    let mut used = 0.0;
    let mut from = last.value;
    for replacement in replacements {
        used += replacement.old_final.unwrap_or(from) - from;
        from = replacement.new_initial;
    }
    used + (reading.value - from)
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
    fn allows(&self, rise: f64, from: Register, to: Register) -> bool {
        self.max_rate.is_none_or(|rate| {
            rise <= rate * (to.time.abs_diff(from.time) as f64 / HOUR as f64) * SLACK
        })
    }

    fn rises(&self, from: Register, to: Register) -> bool {
        to.value >= from.value && self.allows(to.value - from.value, from, to)
    }

    fn replaced(&self, after: Nanos, through: Nanos) -> &[Replacement] {
        let first = self
            .replacements
            .partition_point(|replacement| replacement.time <= after);
        let later = &self.replacements[first..];
        &later[..later.partition_point(|replacement| replacement.time <= through)]
    }

    /// The modulus, if these values reach into its top and its bottom tenth.
    fn spanned_modulus(&self, high: f64, low: f64) -> Option<f64> {
        self.modulus
            .filter(|modulus| high >= 0.9 * modulus && low < 0.1 * modulus)
    }

    /// The use between two readings, if the register turned over between them. One beyond the modulus
    /// is not of the register that the modulus describes.
    fn turnover(&self, high: f64, low: f64) -> Option<f64> {
        let modulus = self
            .spanned_modulus(high, low)
            .filter(|modulus| high <= *modulus && low >= 0.0)?;
        Some(modulus - high + low)
    }

    fn is_jitter(&self, last: Register, fall: f64) -> bool {
        fall > 0.0 && fall <= self.jitter.unwrap_or(last.value.abs() / 1000.0) * SLACK
    }

    /// A net register runs both ways, and can turn over in either.
    fn net_outcome(&self, last: Register, reading: Register) -> Outcome {
        if let Some(amount) = self.turnover(last.value, reading.value) {
            return Outcome::known(reading, amount, Flags::ROLLOVER);
        }
        if let Some(amount) = self.turnover(reading.value, last.value) {
            return Outcome::known(reading, -amount, Flags::ROLLOVER);
        }
        Outcome::known(reading, reading.value - last.value, Flags::NONE)
    }

    fn step<S>(&self, from: Register, to: Register, amount: Option<f64>, flags: Flags) -> Step<S> {
        let guessed =
            from.estimated || to.estimated || to.time.saturating_sub(from.time) > self.max_gap;
        Step {
            to,
            amount,
            flags: flags | Flags::ESTIMATED.when(guessed && amount.is_some()),
            folded: None,
        }
    }
}
