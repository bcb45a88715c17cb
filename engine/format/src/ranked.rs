//! A block of good floats as each reading's rank among its values. That takes a seventh of the memory of
//! decoded readings, and a range of values is a range of ranks, which is tested many at a time.

use std::ops::RangeInclusive;

use weir_model::reading::{Mark, Readings};
use weir_model::time::Nanos;

pub struct RankedBlock {
    /// Rising.
    pub(super) values: Values,
    pub(super) ranks: Vec<u16>,
}

pub(super) enum Values {
    Listed(Vec<u64>),
    /// Every integer from this one on, divided by a power of ten.
    Scaled(i64, f64),
}

impl RankedBlock {
    pub fn heap_bytes(&self) -> usize {
        let values = match &self.values {
            Values::Listed(listed) => listed.len() * 8,
            Values::Scaled(..) => 0,
        };
        self.ranks.len() * 2 + values
    }

    fn value(&self, rank: usize) -> f64 {
        match &self.values {
            Values::Listed(listed) => listed
                .get(rank)
                .map_or(f64::INFINITY, |bits| f64::from_bits(*bits)),
            Values::Scaled(least, power) => least.saturating_add(rank as i64) as f64 / power,
        }
    }

    /// The first rank whose value is not `before`.
    fn bound(&self, before: impl Fn(f64) -> bool) -> usize {
        (0..=16).rev().fold(0, |rank, bit| {
            let next = rank + (1 << bit);
            if next <= 1 << 16 && before(self.value(next - 1)) {
                next
            } else {
                rank
            }
        })
    }

    /// Clears `kept` for each reading outside `range`.
    pub fn keep_within(&self, range: &RangeInclusive<f64>, kept: &mut [bool]) {
        let first = self.bound(|value| value < *range.start());
        let end = self.bound(|value| value <= *range.end());
        let Some(width) = end.checked_sub(first + 1) else {
            kept.fill(false);
            return;
        };
        for (kept, rank) in kept.iter_mut().zip(&self.ranks) {
            *kept &= rank.wrapping_sub(first as u16) <= width as u16;
        }
    }

    /// The readings at these indexes, whose times are `times`.
    pub fn pick(&self, indexes: &[usize], times: Vec<Nanos>) -> Readings {
        let ranks = indexes.iter().map(|index| self.ranks[*index]);
        let bits = match self.values {
            Values::Listed(ref listed) => ranks
                .map(|rank| listed[usize::from(rank).min(listed.len() - 1)])
                .collect(),
            Values::Scaled(least, power) => ranks
                .map(|rank| ((least + i64::from(rank)) as f64 / power).to_bits())
                .collect(),
        };
        Readings {
            times,
            bits,
            marks: vec![Mark::default(); indexes.len()],
            ..Readings::default()
        }
    }
}
