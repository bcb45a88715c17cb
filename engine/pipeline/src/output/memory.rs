//! What the rules that look beyond one row remember of a file. A message is a file of its own.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use crate::read::fold::Fold;
use weir_model::reading::Value;

/// The most values that `unique` rules remember in one file.
const MOST_SEEN: usize = 7_000_000;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("unique can check only {MOST_SEEN} values in one file; split the file")]
pub(crate) struct TooManyValues;

#[derive(Default)]
pub(crate) struct Memory {
    /// By the raw key, and the field after it.
    series: HashMap<Vec<u8>, SeriesMemory>,
    seen: HashSet<u128>,
    /// Set during the reading that only gathers each series' extremes and mean.
    pub gathering: bool,
    /// Whether this is a file, in which order tells the repeated hour apart. In a stream, arrival does.
    pub in_file: bool,
}

#[derive(Default)]
pub(crate) struct SeriesMemory {
    pub previous: Option<Value>,
    pub fold: Fold,
    pub count: u64,
    pub sum: f64,
    pub min: f64,
    pub max: f64,
}

impl Memory {
    pub fn of(&mut self, key: &[u8], field: &str) -> &mut SeriesMemory {
        self.series
            .entry([key, &[0xfe], field.as_bytes()].concat())
            .or_default()
    }

    pub fn note(&mut self, key: &[u8], field: &str, value: &Value) {
        let gathering = self.gathering;
        let past = self.of(key, field);
        past.previous = Some(value.clone());
        if gathering && let Some(number) = value.number() {
            if past.count == 0 {
                past.min = number;
                past.max = number;
            } else {
                past.min = past.min.min(number);
                past.max = past.max.max(number);
            }
            past.count += 1;
            past.sum += number;
        }
    }

    /// Whether this is the first time that `what` is met. It is known by a 128-bit hash.
    pub fn is_new(&mut self, what: impl std::hash::Hash) -> Result<bool, TooManyValues> {
        if self.seen.len() >= MOST_SEEN {
            return Err(TooManyValues);
        }
        let [high, low] =
            [1, 2].map(|seed| u128::from(FixedState::with_seed(seed).hash_one(&what)));
        Ok(self.seen.insert(high << 64 | low))
    }

    /// Keeps what was gathered, for reading the file again.
    pub fn rewind(mut self) -> Memory {
        for past in self.series.values_mut() {
            past.previous = None;
            past.fold = Fold::default();
        }
        Memory {
            series: self.series,
            in_file: self.in_file,
            ..Memory::default()
        }
    }
}
