//! Turns a cumulative register into use, through the faults that real meters have.
//!
//! A reading is judged by its neighbours, and never by all of history. Time is cut into fixed
//! **periods** of eight days. The readings of a period are judged from its **neighbourhood**: the
//! period, and a window on each side. So a figure costs the same after ten years as after one, and
//! does not depend on the range that is asked for.
//!
//! - `glitches` says which readings of a neighbourhood are false.
//! - `pace` says how much the meter usually passes.
//! - `step` gives the use from one accepted reading to the next.
//! - `walk` takes a series through those three, a period at a time.

mod glitches;
mod pace;
mod step;
mod walk;

use crate::time::{DAY, HOUR, Nanos, Span};

/// Subtracting two registers rounds, and that must not put a difference past a limit that it equals.
const SLACK: f64 = 1.0 + 1e-9;
/// A week of false readings, with a true one on each side.
const WINDOW: Nanos = 8 * DAY;
/// A change of up to this share of the register is never doubted, so that the summary of a block of
/// frequent readings can stand in for it.
const NEGLIGIBLE: f64 = 1e-4;
/// No new meter shows so nearly what the old one did, so a smaller fall never begins a new count.
const SMALL_FALL: f64 = 1e-3;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counter {
    pub max_gap: Nanos,
    pub modulus: Option<f64>,
    /// Per hour. By default, a rise is judged by the meter's pace.
    pub max_rate: Option<f64>,
    /// By default, a few of the register's smallest steps.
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

#[derive(Clone, Copy, Debug)]
struct Register {
    time: Nanos,
    value: f64,
    estimated: bool,
    /// It is the last reading of a stretch that has not been decoded, and follows the first.
    folded: bool,
}

/// The period that holds `time`.
fn period(time: Nanos) -> Span {
    let into = time.rem_euclid(WINDOW);
    Span {
        start: time.saturating_sub(into),
        end: time.saturating_add(WINDOW - into),
    }
}

/// Whether a step from `from` to `to` may pass over so many false readings.
fn is_within_window(from: Nanos, to: Nanos, passed_over: usize) -> bool {
    passed_over < Counter::WINDOW_READINGS || to.saturating_sub(from) <= WINDOW
}

impl Counter {
    /// A window reaches this many readings beyond its days, so that it serves monthly reads too.
    pub const WINDOW_READINGS: usize = 17;

    /// From when readings bear on the curve from `time` on. `back` gives a time with
    /// [`Counter::WINDOW_READINGS`] usable readings between it and the time that it is given, or with all.
    pub fn earliest_needed<E>(
        time: Nanos,
        mut back: impl FnMut(Nanos) -> Result<Nanos, E>,
    ) -> Result<Nanos, E> {
        let accepted = back(time.saturating_sub(WINDOW))?;
        back(period(accepted).start.saturating_sub(WINDOW))
    }

    /// Until when readings bear on the curve up to `time`. `ahead` is the mirror of `back` above.
    pub fn latest_needed<E>(
        time: Nanos,
        mut ahead: impl FnMut(Nanos) -> Result<Nanos, E>,
    ) -> Result<Nanos, E> {
        let accepted = ahead(time.saturating_add(WINDOW))?;
        ahead(period(accepted).end.saturating_add(WINDOW))
    }

    /// From when the curve can be changed by a reading at `time`.
    pub fn earliest_changed<E>(
        time: Nanos,
        mut back: impl FnMut(Nanos) -> Result<Nanos, E>,
    ) -> Result<Nanos, E> {
        let judged_again = period(back(time)?.saturating_sub(WINDOW));
        back(judged_again.start.saturating_sub(WINDOW))
    }

    fn is_within_max_rate(&self, rise: f64, from: Register, to: Register) -> bool {
        let hours = to.time.abs_diff(from.time) as f64 / HOUR as f64;
        self.max_rate
            .is_none_or(|rate| rise <= rate * hours * SLACK)
    }

    fn rises(&self, from: Register, to: Register) -> bool {
        to.value >= from.value && self.is_within_max_rate(to.value - from.value, from, to)
    }

    /// Whether a register stands at zero or below, as a new meter does, and one that has dropped out.
    #[inline]
    fn is_dark(&self, from: Register, to: Register) -> bool {
        to.value <= 0.0 && to.value == from.value && !self.resets && !self.net
    }

    /// Whether a step is believed whatever its neighbours are.
    #[inline]
    fn is_plain(&self, from: Register, to: Register) -> bool {
        let change = to.value - from.value;
        if self.net {
            return change.abs() <= NEGLIGIBLE * from.value.abs();
        }
        if self.is_dark(from, to) {
            return false;
        }
        if self.max_rate.is_some() {
            return self.rises(from, to);
        }
        change >= 0.0 && change <= NEGLIGIBLE * from.value.abs()
    }

    fn replaced(&self, after: Nanos, through: Nanos) -> &[Replacement] {
        let first = self
            .replacements
            .partition_point(|replacement| replacement.time <= after);
        let later = &self.replacements[first..];
        &later[..later.partition_point(|replacement| replacement.time <= through)]
    }

    /// The use between two readings, if the register went from the top tenth of its modulus to the
    /// bottom tenth. One beyond the modulus is not of the register that the modulus describes.
    fn turnover(&self, high: f64, low: f64) -> Option<f64> {
        let modulus = self.modulus?;
        let turned =
            (0.9 * modulus..=modulus).contains(&high) && (0.0..0.1 * modulus).contains(&low);
        turned.then_some(modulus - high + low)
    }
}
