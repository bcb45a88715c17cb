//! The count, sum, extremes and ends of some readings, exact for integers and for text.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Stats;
use crate::reading::{Quality, Readings, Value};

/// A float holds every integer below this.
const EXACT_BELOW: f64 = (1u64 << 53) as f64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    Sum,
    Min,
    Max,
    First,
    Last,
}

/// What readings are taken as. Any can be taken as floats, which is the quickest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TakenAs {
    Floats,
    Integers,
    Texts,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Figures {
    pub stats: Stats,
    exact: Exact,
}

#[derive(Clone, Default, Serialize, Deserialize)]
enum Exact {
    #[default]
    Nothing,
    /// Integers that `stats` holds exactly.
    Small,
    /// With their sum.
    Integers(Box<(Ends<i128>, i128)>),
    Texts(Box<Ends<Arc<str>>>),
}

#[derive(Clone, Serialize, Deserialize)]
struct Ends<T> {
    min: T,
    max: T,
    first: T,
    last: T,
}

impl<T: Clone + Ord> Ends<T> {
    /// The values are in order of time.
    fn of(mut values: impl Iterator<Item = T>) -> Option<Ends<T>> {
        let first = values.next()?;
        let mut ends = Ends {
            min: first.clone(),
            max: first.clone(),
            last: first.clone(),
            first,
        };
        for value in values {
            if value < ends.min {
                ends.min = value.clone();
            } else if value > ends.max {
                ends.max = value.clone();
            }
            ends.last = value;
        }
        Some(ends)
    }

    /// Chooses the first and the last as [`Stats::merge`] does.
    fn merged(self, mine: &Stats, other: Ends<T>, theirs: &Stats) -> Ends<T> {
        let starts_earlier = theirs.first.time < mine.first.time;
        let ends_later = theirs.last.time >= mine.last.time;
        Ends {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            first: if starts_earlier {
                other.first
            } else {
                self.first
            },
            last: if ends_later { other.last } else { self.last },
        }
    }

    fn get(&self, measure: Measure) -> Option<&T> {
        match measure {
            Measure::Sum => None,
            Measure::Min => Some(&self.min),
            Measure::Max => Some(&self.max),
            Measure::First => Some(&self.first),
            Measure::Last => Some(&self.last),
        }
    }
}

impl Figures {
    /// None if only the readings themselves can give exact figures.
    #[inline]
    pub fn of_stats(stats: Stats, taken_as: TakenAs) -> Option<Figures> {
        let largest_sum = || stats.min.abs().max(stats.max.abs()) * stats.count as f64;
        let exact = match taken_as {
            TakenAs::Floats => Exact::Nothing,
            _ if stats.count == 0 => Exact::Nothing,
            TakenAs::Integers if largest_sum() < EXACT_BELOW => Exact::Small,
            _ => return None,
        };
        Some(Figures { stats, exact })
    }

    #[inline]
    pub fn of(readings: &Readings, range: Range<usize>, taken_as: TakenAs) -> Figures {
        let stats = Stats::of(readings, range.clone());
        if let Some(figures) = Figures::of_stats(stats, taken_as) {
            return figures;
        }
        let usable = range.filter(|index| readings.quality(*index) != Quality::Bad);
        let values = usable.map(|index| readings.value(index));
        let exact = if taken_as == TakenAs::Texts {
            let texts = values.filter_map(|value| match value {
                Value::Text(text) => Some(text),
                _ => None,
            });
            Ends::of(texts).map(|ends| Exact::Texts(Box::new(ends)))
        } else {
            let integers = values.filter_map(|value| match value {
                Value::Integer(number) => Some(i128::from(number)),
                Value::Unsigned(number) => Some(i128::from(number)),
                _ => None,
            });
            let mut sum = 0;
            let ends = Ends::of(integers.inspect(|number| sum += *number));
            ends.map(|ends| Exact::Integers(Box::new((ends, sum))))
        };
        Figures {
            stats,
            exact: exact.unwrap_or_default(),
        }
    }

    /// At one instant, `self` is the first and `other` the last.
    #[inline]
    pub fn merge(&mut self, other: Figures) {
        if other.stats.count == 0 {
            return;
        }
        if self.stats.count == 0 {
            *self = other;
            return;
        }
        if !matches!(self.exact, Exact::Nothing) {
            self.exact = self.merged_exact(&other).unwrap_or_default();
        }
        self.stats.merge(&other.stats);
    }

    fn merged_exact(&self, other: &Figures) -> Option<Exact> {
        let (mine, theirs) = (&self.stats, &other.stats);
        Some(match (&self.exact, &other.exact) {
            (Exact::Small, Exact::Small) if mine.sum.abs() + theirs.sum.abs() < EXACT_BELOW => {
                Exact::Small
            }
            (Exact::Texts(own), Exact::Texts(more)) => Exact::Texts(Box::new(
                Ends::clone(own).merged(mine, Ends::clone(more), theirs),
            )),
            _ => {
                let (own, own_sum) = self.integers()?;
                let (more, more_sum) = other.integers()?;
                Exact::Integers(Box::new((
                    own.merged(mine, more, theirs),
                    own_sum + more_sum,
                )))
            }
        })
    }

    fn integers(&self) -> Option<(Ends<i128>, i128)> {
        let stats = &self.stats;
        match &self.exact {
            Exact::Small => {
                let ends = Ends {
                    min: stats.min as i128,
                    max: stats.max as i128,
                    first: stats.first.value as i128,
                    last: stats.last.value as i128,
                };
                Some((ends, stats.sum as i128))
            }
            Exact::Integers(integers) => Some((**integers).clone()),
            _ => None,
        }
    }

    /// The nearest float. It means nothing if there are no readings.
    #[inline]
    pub fn float(&self, measure: Measure) -> f64 {
        if let Some(large) = self.large(measure) {
            return large as f64;
        }
        match measure {
            Measure::Sum => self.stats.sum,
            Measure::Min => self.stats.min,
            Measure::Max => self.stats.max,
            Measure::First => self.stats.first.value,
            Measure::Last => self.stats.last.value,
        }
    }

    /// The figure, if the readings are integers and floats may have rounded it.
    #[inline]
    pub fn large(&self, measure: Measure) -> Option<i128> {
        let Exact::Integers(integers) = &self.exact else {
            return None;
        };
        let (ends, sum) = &**integers;
        Some(*ends.get(measure).unwrap_or(sum))
    }

    /// For readings that were taken as integers.
    pub fn integer(&self, measure: Measure) -> i128 {
        self.large(measure)
            .unwrap_or_else(|| self.float(measure) as i128)
    }

    pub fn text(&self, measure: Measure) -> Option<Arc<str>> {
        match &self.exact {
            Exact::Texts(ends) => ends.get(measure).cloned(),
            _ => None,
        }
    }
}
