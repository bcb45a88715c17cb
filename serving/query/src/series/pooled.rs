//! One bucket of a group's curves. Amounts and meters' rates add up, and levels are averaged over the
//! series that have one.

use std::sync::Arc;

use weir_catalog::Kind;
use weir_model::curve::{Flags, Heading, Tally};
use weir_model::time::SECOND;

use super::aggregate::Figure;

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Pooled {
    members: u32,
    known: u32,
    /// How many have a mean, which an interval without a duration has not.
    timed: u32,
    /// In nanoseconds: the bucket's length, and for how long those with a mean were members, together.
    length: f64,
    timed_width: f64,
    /// These are sums over the members.
    amount: f64,
    mean: f64,
    /// Of each mean, times for how long its series was a member.
    weighted_mean: f64,
    below: f64,
    above: f64,
    on: f64,
    starts: u64,
    heading: Heading,
    coverage: f64,
    /// For a peak, the total rate in each window that meets the bucket. NaN where none is known.
    window_rates: Vec<f64>,
    pub flags: Flags,
    /// For a balance: what the sub-meters used, and those whose use is not known.
    pub submetered: f64,
    pub missing: Vec<Arc<str>>,
}

impl Pooled {
    /// `width` is for how many of the bucket's `length` nanoseconds the series was a member.
    pub fn add(&mut self, tally: &Tally, width: f64, length: f64) {
        self.members += u32::from(width > 0.0);
        self.known += u32::from(tally.is_known());
        self.length = self.length.max(length);
        self.amount += tally.amount;
        self.below += tally.below;
        self.above += tally.above;
        self.on += tally.on;
        self.starts += tally.starts;
        self.heading += tally.heading;
        self.flags |= tally.flags;
        if tally.covered > 0 {
            let mean = tally.amount / (tally.covered as f64 / SECOND as f64);
            self.timed += 1;
            self.timed_width += width;
            self.mean += mean;
            self.weighted_mean += mean * width;
            self.coverage += tally.covered as f64 / width;
        }
    }

    pub fn add_window_rates(&mut self, rates: &[f64]) {
        if self.window_rates.is_empty() {
            self.window_rates = rates.to_vec();
            return;
        }
        for (total, rate) in self.window_rates.iter_mut().zip(rates) {
            if total.is_nan() {
                *total = *rate;
            } else if !rate.is_nan() {
                *total += rate;
            }
        }
    }

    pub fn merge(&mut self, other: Pooled) {
        self.members += other.members;
        self.known += other.known;
        self.timed += other.timed;
        self.length = self.length.max(other.length);
        self.timed_width += other.timed_width;
        self.amount += other.amount;
        self.mean += other.mean;
        self.weighted_mean += other.weighted_mean;
        self.below += other.below;
        self.above += other.above;
        self.on += other.on;
        self.starts += other.starts;
        self.heading += other.heading;
        self.coverage += other.coverage;
        self.add_window_rates(&other.window_rates);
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
    pub fn figure(&self, figure: Figure, kind: Kind) -> f64 {
        match figure {
            // A start can be the newest reading, which holds for no time yet.
            Figure::Starts if self.starts > 0 => self.starts as f64,
            _ if self.known == 0 => f64::NAN,
            Figure::Consumption | Figure::Integral => self.amount,
            Figure::Balance if self.missing.is_empty() => self.amount - self.submetered,
            Figure::Balance => f64::NAN,
            Figure::TimeMean if kind == Kind::Direction => self.heading.degrees(),
            // Two meters that were each in the group for half of the bucket did not run together.
            Figure::TimeMean if kind.is_meter() && self.timed > 1 => {
                self.weighted_mean / self.timed_width.min(self.length)
            }
            Figure::TimeMean => self.mean / f64::from(self.timed),
            Figure::Hdd => self.below / f64::from(self.known),
            Figure::Cdd => self.above / f64::from(self.known),
            Figure::Peak => self.window_rates.iter().copied().fold(f64::NAN, f64::max),
            Figure::Hours => self.on,
            Figure::Starts => 0.0,
        }
    }

    /// Rounded, since a range that ends with its last reading is a nanosecond longer than the curve.
    pub fn coverage(&self) -> f64 {
        (self.coverage / f64::from(self.members.max(1)) * 1e9).round() / 1e9
    }
}
