//! Facts about a run of readings that no catalog setting changes, so they never go stale.
//!
//! Bad readings are in no summary.

mod figures;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::reading::{Readings, ValueType};
use crate::time::{Nanos, SECOND};
use crate::unit::Conversion;

pub use figures::{Figures, Measure, TakenAs};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub time: Nanos,
    pub value: f64,
}

/// What the reading aggregates need. With a `count` of 0 the rest means nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stats {
    pub count: u64,
    pub sum: f64,
    /// The sum of squared distances from the mean.
    pub m2: f64,
    pub min: f64,
    pub max: f64,
    pub first: Point,
    pub last: Point,
}

impl Stats {
    pub fn of(readings: &Readings, range: Range<usize>) -> Stats {
        let marks = &readings.marks[range.clone()];
        let all_good_floats = marks.iter().fold(0, |all, mark| all | mark.0) == 0;
        if all_good_floats {
            return Stats::of_floats(&readings.times[range.clone()], &readings.bits[range]);
        }
        let (times, bits): (Vec<Nanos>, Vec<u64>) = points(readings, range)
            .map(|point| (point.time, point.value.to_bits()))
            .unzip();
        Stats::of_floats(&times, &bits)
    }

    fn of_floats(times: &[Nanos], bits: &[u64]) -> Stats {
        let point = |index: usize| Point {
            time: times[index],
            value: f64::from_bits(bits[index]),
        };
        let Some(last) = times.len().checked_sub(1).map(point) else {
            return Stats::default();
        };
        let first = point(0);
        let sum: f64 = lanes(bits, 0.0, |sum, value| sum + value).iter().sum();
        let mean = sum / bits.len() as f64;
        let low = lanes(
            bits,
            first.value,
            |low, value| if value < low { value } else { low },
        );
        let high = lanes(
            bits,
            first.value,
            |high, value| if value > high { value } else { high },
        );
        Stats {
            count: bits.len() as u64,
            sum,
            m2: lanes(bits, 0.0, |m2, value| m2 + (value - mean) * (value - mean))
                .iter()
                .sum(),
            min: low.into_iter().fold(first.value, f64::min),
            max: high.into_iter().fold(first.value, f64::max),
            first,
            last,
        }
    }

    /// Pools two sets of readings. At one instant, `self` is the first and `other` the last.
    pub fn merge(&mut self, other: &Stats) {
        if other.count == 0 {
            return;
        }
        if self.count == 0 {
            *self = *other;
            return;
        }
        let mine = self.count as f64;
        let theirs = other.count as f64;
        let apart = other.sum / theirs - self.sum / mine;
        self.m2 += other.m2 + apart * apart * mine * theirs / (mine + theirs);
        self.count += other.count;
        self.sum += other.sum;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        if other.first.time < self.first.time {
            self.first = other.first;
        }
        if other.last.time >= self.last.time {
            self.last = other.last;
        }
    }

    pub fn converted(mut self, conversion: Option<Conversion>) -> Stats {
        if let Some(conversion) = conversion {
            self.sum = conversion.stretch(self.sum) + conversion.apply(0.0) * self.count as f64;
            self.m2 = conversion.stretch(conversion.stretch(self.m2));
            for value in [
                &mut self.min,
                &mut self.max,
                &mut self.first.value,
                &mut self.last.value,
            ] {
                *value = conversion.apply(*value);
            }
        }
        self
    }
}

/// Exact, with linear interpolation between the two nearest ranks. It reorders the values.
pub fn percentile(values: &mut [f64], percent: f64) -> Option<f64> {
    let rank = values.len().checked_sub(1)? as f64 * percent / 100.0;
    let (_, below, above) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let next = above.iter().copied().reduce(f64::min).unwrap_or(*below);
    Some(*below + (next - *below) * rank.fract())
}

/// Folds floats in four independent lanes, which the compiler turns into vector instructions.
#[inline]
fn lanes(bits: &[u64], start: f64, step: impl Fn(f64, f64) -> f64) -> [f64; 4] {
    let mut lanes = [start; 4];
    let (fours, rest) = bits.as_chunks::<4>();
    for four in fours {
        lanes = std::array::from_fn(|lane| step(lanes[lane], f64::from_bits(four[lane])));
    }
    for bits in rest {
        lanes[0] = step(lanes[0], f64::from_bits(*bits));
    }
    lanes
}

fn points(readings: &Readings, range: Range<usize>) -> impl Iterator<Item = Point> + '_ {
    range.filter_map(|index| {
        Some(Point {
            time: readings.times[index],
            value: readings.usable(index)?,
        })
    })
}

/// The shape of the line from the first reading to the last. Areas and rates are per second.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Curve {
    pub linear_area: f64,
    pub step_area: f64,
    pub largest_gap: Nanos,
    pub steepest_rise: f64,
    pub falls: bool,
    /// The longest duration of an amount, or 0.
    pub longest: Nanos,
    /// Whether every reading has that duration, and none overlaps the next.
    pub tiled: bool,
}

impl Curve {
    fn through(mut self, mut before: Point, points: impl Iterator<Item = Point>) -> Curve {
        for point in points {
            let gap = point.time.saturating_sub(before.time);
            let seconds = gap as f64 * (1.0 / SECOND as f64);
            let rise = point.value - before.value;
            self.linear_area += (before.value + point.value) * 0.5 * seconds;
            self.step_area += before.value * seconds;
            self.largest_gap = self.largest_gap.max(gap);
            if rise > self.steepest_rise * seconds {
                self.steepest_rise = rise / seconds;
            }
            self.falls |= rise < 0.0;
            self.tiled &= gap >= self.longest;
            before = point;
        }
        self
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Summary {
    pub stats: Stats,
    pub curve: Curve,
}

impl Summary {
    pub fn of(readings: &Readings, range: Range<usize>) -> Summary {
        let stats = Stats::of(readings, range.clone());
        let durations = || {
            range
                .clone()
                .filter(|index| readings.usable(*index).is_some())
                .map(|index| readings.duration(index))
        };
        let longest = if readings.durations.is_empty() {
            0
        } else {
            durations().max().unwrap_or(0)
        };
        let tiled = longest > 0 && durations().all(|duration| duration == longest);
        let curve = Curve {
            longest,
            tiled,
            ..Curve::default()
        };
        let rest = range.start + 1..range.end;
        let curve = match readings.plain(range.clone(), ValueType::Float) {
            Some(bits) => {
                let pairs = readings.times[rest].iter().zip(&bits[1..]);
                curve.through(
                    stats.first,
                    pairs.map(|(time, bits)| Point {
                        time: *time,
                        value: f64::from_bits(*bits),
                    }),
                )
            }
            None => curve.through(stats.first, points(readings, range).skip(1)),
        };
        Summary { stats, curve }
    }

    pub fn converted(self, conversion: Option<Conversion>) -> Summary {
        let Summary { stats, mut curve } = self;
        if let Some(conversion) = conversion {
            let seconds = stats.last.time.abs_diff(stats.first.time) as f64 / SECOND as f64;
            for area in [&mut curve.linear_area, &mut curve.step_area] {
                *area = conversion.stretch(*area) + conversion.apply(0.0) * seconds;
            }
            curve.steepest_rise = conversion.stretch(curve.steepest_rise);
        }
        Summary {
            stats: stats.converted(conversion),
            curve,
        }
    }
}
