//! Readings of one series as columns, with no heap object per reading.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Mark, Quality, Reading, Types, Value, ValueType};
use crate::time::{Nanos, Span};
use crate::unit::Conversion;

/// Readings of one series. Once [`Readings::settle`]d, times rise strictly.
///
/// The columns are public for the codecs. `times`, `bits` and `marks` must stay the same length.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Readings {
    pub times: Vec<Nanos>,
    pub bits: Vec<u64>,
    pub marks: Vec<Mark>,
    pub texts: Vec<Arc<str>>,
    /// May be shorter than the other columns; the rest are 0.
    pub durations: Vec<Nanos>,
}

impl Readings {
    #[inline]
    pub fn len(&self) -> usize {
        self.times.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    #[inline]
    pub fn times(&self) -> &[Nanos] {
        &self.times
    }

    #[inline]
    pub fn clear(&mut self) {
        self.times.clear();
        self.bits.clear();
        self.marks.clear();
        self.texts.clear();
        self.durations.clear();
    }

    pub fn heap_bytes(&self) -> usize {
        let texts: usize = self.texts.iter().map(|text| text.len() + 32).sum();
        self.len() * 17 + self.durations.len() * 8 + texts
    }

    #[inline]
    pub fn quality(&self, index: usize) -> Quality {
        self.marks[index].quality()
    }

    pub fn all_good(&self, range: Range<usize>) -> bool {
        let combined = self.marks[range].iter().fold(0, |all, mark| all | mark.0);
        Mark(combined).quality() == Quality::Good
    }

    /// The one mark that the readings share, if they do.
    fn common_mark(&self, range: Range<usize>) -> Option<Mark> {
        let marks = &self.marks[range];
        let first = *marks.first()?;
        let differing = marks.iter().fold(0, |bits, mark| bits | (mark.0 ^ first.0));
        (differing == 0).then_some(first)
    }

    pub fn types(&self, range: Range<usize>) -> Types {
        let mut types = Types::default();
        match self.common_mark(range.clone()) {
            Some(mark) => types.add(Types::of(mark.value_type())),
            None => {
                for mark in &self.marks[range] {
                    types.add(Types::of(mark.value_type()));
                }
            }
        }
        types
    }

    /// The bits of the values, if all are good and of this type, which is not text.
    pub fn plain(&self, range: Range<usize>, value_type: ValueType) -> Option<&[u64]> {
        if self.common_mark(range.clone())? != Mark::new(value_type, Quality::Good) {
            return None;
        }
        Some(&self.bits[range])
    }

    pub fn longest_duration(&self) -> Nanos {
        self.durations.iter().copied().max().unwrap_or(0)
    }

    #[inline]
    pub fn value(&self, index: usize) -> Value {
        Value::unpack(self.marks[index], self.bits[index], &self.texts)
    }

    #[inline]
    pub fn duration(&self, index: usize) -> Nanos {
        self.durations.get(index).copied().unwrap_or(0)
    }

    /// The number that aggregates use, if the reading is not bad. Text counts as 0.
    #[inline]
    pub fn usable(&self, index: usize) -> Option<f64> {
        let mark = self.marks[index];
        let bits = self.bits[index];
        if mark.quality() == Quality::Bad {
            return None;
        }
        Some(match mark.value_type() {
            ValueType::Float => f64::from_bits(bits),
            ValueType::Integer => bits as i64 as f64,
            ValueType::Unsigned | ValueType::Boolean => bits as f64,
            ValueType::Text => 0.0,
        })
    }

    #[inline]
    pub fn get(&self, index: usize) -> Reading {
        Reading {
            time: self.times[index],
            value: self.value(index),
            quality: self.quality(index),
            duration: self.duration(index),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Reading> + '_ {
        (0..self.len()).map(|index| self.get(index))
    }

    #[inline]
    pub fn push(&mut self, reading: Reading) {
        let (value_type, bits) = reading.value.pack(&mut self.texts);
        self.push_packed(
            reading.time,
            Mark::new(value_type, reading.quality),
            bits,
            reading.duration,
        );
    }

    #[inline]
    fn push_packed(&mut self, time: Nanos, mark: Mark, bits: u64, duration: Nanos) {
        if duration != 0 {
            self.durations.resize(self.times.len(), 0);
            self.durations.push(duration);
        }
        self.times.push(time);
        self.marks.push(mark);
        self.bits.push(bits);
    }

    #[inline]
    pub fn push_from(&mut self, other: &Readings, index: usize) {
        if other.texts.is_empty() {
            self.push_packed(
                other.times[index],
                other.marks[index],
                other.bits[index],
                other.duration(index),
            );
        } else {
            self.push(other.get(index));
        }
    }

    pub fn extend_from(&mut self, other: &Readings, range: Range<usize>) {
        if other.texts.is_empty() && other.durations.is_empty() {
            self.times.extend_from_slice(&other.times[range.clone()]);
            self.bits.extend_from_slice(&other.bits[range.clone()]);
            self.marks.extend_from_slice(&other.marks[range]);
        } else {
            for index in range {
                self.push_from(other, index);
            }
        }
    }

    /// The indexes of the readings inside `span`.
    pub fn within(&self, span: Span) -> Range<usize> {
        let start = self.times.partition_point(|time| *time < span.start);
        start..start + self.times[start..].partition_point(|time| *time < span.end)
    }

    /// Puts readings given in order of arrival into order of time. The later arrival wins an instant.
    pub fn settle(self) -> Readings {
        self.settle_after(&mut Order::default())
    }

    /// The same, for one series after another. The fields of a device mostly arrive alike, and are sorted once.
    pub fn settle_after(self, last: &mut Order) -> Readings {
        if self.times.is_sorted_by(|a, b| a < b) {
            return self;
        }
        if last.arrived != self.times {
            let mut order: Vec<(Nanos, u32)> = self.times.iter().copied().zip(0..).collect();
            order.sort_by_key(|(time, _)| *time);
            order.dedup_by(|later, earlier| {
                let same = later.0 == earlier.0;
                if same {
                    *earlier = *later;
                }
                same
            });
            *last = Order {
                arrived: self.times.clone(),
                settled: order,
            };
        }
        let order = &last.settled;
        let indexes = || order.iter().map(|(_, index)| *index as usize);
        let durations = if self.durations.is_empty() {
            Vec::new()
        } else {
            indexes().map(|index| self.duration(index)).collect()
        };
        Readings {
            times: order.iter().map(|(time, _)| *time).collect(),
            bits: indexes().map(|index| self.bits[index]).collect(),
            marks: indexes().map(|index| self.marks[index]).collect(),
            durations,
            texts: self.texts,
        }
    }

    /// A copy in another unit. Numbers become floats, and text stays as it is.
    pub fn converted(&self, conversion: Conversion) -> Readings {
        let mut converted = self.clone();
        for (mark, bits) in converted.marks.iter_mut().zip(&mut converted.bits) {
            if let Some(number) = Value::unpack(*mark, *bits, &self.texts).number() {
                *bits = conversion.apply(number).to_bits();
                *mark = Mark::new(ValueType::Float, mark.quality());
            }
        }
        converted
    }
}

/// Some times as they arrived, and in order with where each was.
#[derive(Default)]
pub struct Order {
    arrived: Vec<Nanos>,
    settled: Vec<(Nanos, u32)>,
}

impl FromIterator<Reading> for Readings {
    fn from_iter<I: IntoIterator<Item = Reading>>(source: I) -> Readings {
        let mut readings = Readings::default();
        for reading in source {
            readings.push(reading);
        }
        readings
    }
}
