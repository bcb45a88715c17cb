//! Readings of one series, held as columns. A value keeps the type it came with.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::time::{Nanos, Span};
use crate::unit::Conversion;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ValueType {
    #[serde(alias = "f64")]
    Float,
    #[serde(alias = "i64", alias = "int")]
    Integer,
    #[serde(alias = "u64", alias = "uint")]
    Unsigned,
    #[serde(alias = "bool")]
    Boolean,
    #[serde(alias = "string")]
    Text,
}

/// A set of the types that values have had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Types(pub(crate) u8);

impl Types {
    #[inline]
    pub fn of(value_type: ValueType) -> Types {
        Types(1 << value_type as u8)
    }

    #[inline]
    pub fn add(&mut self, other: Types) {
        self.0 |= other.0;
    }

    #[inline]
    pub fn has(self, value_type: ValueType) -> bool {
        self.0 & Types::of(value_type).0 != 0
    }

    /// The one type that can show every value that is not text, if there is any such value.
    pub fn for_numbers(self) -> Option<ValueType> {
        let all = [ValueType::Float, ValueType::Integer, ValueType::Unsigned, ValueType::Boolean];
        all.into_iter().filter(|one| self.has(*one)).reduce(|_, _| ValueType::Float)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Quality {
    #[default]
    Good,
    Estimated,
    Bad,
}

impl Quality {
    pub fn name(self) -> &'static str {
        ["good", "estimated", "bad"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value {
    Float(f64),
    Integer(i64),
    Unsigned(u64),
    Boolean(bool),
    Text(Arc<str>),
}

impl Value {
    /// The value as aggregates take it: booleans are 0 and 1, and text is nothing.
    pub fn number(&self) -> Option<f64> {
        match *self {
            Value::Float(value) => Some(value),
            Value::Integer(value) => Some(value as f64),
            Value::Unsigned(value) => Some(value as f64),
            Value::Boolean(value) => Some(f64::from(u8::from(value))),
            Value::Text(_) => None,
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        match *self {
            Value::Float(number) => number.into(),
            Value::Integer(number) => number.into(),
            Value::Unsigned(number) => number.into(),
            Value::Boolean(truth) => truth.into(),
            Value::Text(ref text) => (**text).into(),
        }
    }

    /// The value as a column holds it. Text goes into `texts`, and the bits are its index there.
    #[inline]
    pub(crate) fn pack(self, texts: &mut Vec<Arc<str>>) -> (ValueType, u64) {
        match self {
            Value::Float(value) => (ValueType::Float, value.to_bits()),
            Value::Integer(value) => (ValueType::Integer, value as u64),
            Value::Unsigned(value) => (ValueType::Unsigned, value),
            Value::Boolean(value) => (ValueType::Boolean, value.into()),
            Value::Text(text) => {
                texts.push(text);
                (ValueType::Text, texts.len() as u64 - 1)
            }
        }
    }

    #[inline]
    pub(crate) fn unpack(mark: Mark, bits: u64, texts: &[Arc<str>]) -> Value {
        match mark.value_type() {
            ValueType::Float => Value::Float(f64::from_bits(bits)),
            ValueType::Integer => Value::Integer(bits as i64),
            ValueType::Unsigned => Value::Unsigned(bits),
            ValueType::Boolean => Value::Boolean(bits != 0),
            ValueType::Text => Value::Text(texts[bits as usize].clone()),
        }
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Value::Float(value) => value.fmt(out),
            Value::Integer(value) => value.fmt(out),
            Value::Unsigned(value) => value.fmt(out),
            Value::Boolean(value) => value.fmt(out),
            Value::Text(value) => value.fmt(out),
        }
    }
}

/// A reading's type (bits 0 to 2) and quality (bits 3 and 4). Zero is a good float.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mark(pub(crate) u8);

impl Mark {
    #[inline]
    pub(crate) fn new(value_type: ValueType, quality: Quality) -> Mark {
        Mark(value_type as u8 | (quality as u8) << 3)
    }

    #[inline]
    pub(crate) fn value_type(self) -> ValueType {
        match self.0 & 7 {
            0 => ValueType::Float,
            1 => ValueType::Integer,
            2 => ValueType::Unsigned,
            3 => ValueType::Boolean,
            _ => ValueType::Text,
        }
    }

    #[inline]
    pub(crate) fn is_text(self) -> bool {
        self.0 & 7 >= 4
    }

    #[inline]
    pub(crate) fn quality(self) -> Quality {
        match self.0 >> 3 {
            0 => Quality::Good,
            1 => Quality::Estimated,
            _ => Quality::Bad,
        }
    }
}

/// One reading on its own, for the edges of the system. The hot path moves columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub time: Nanos,
    pub value: Value,
    pub quality: Quality,
    /// The length of the interval that an amount covers, or 0.
    pub duration: Nanos,
}

impl Reading {
    pub fn converted(mut self, conversion: Option<Conversion>) -> Reading {
        if let (Some(conversion), Some(number)) = (conversion, self.value.number()) {
            self.value = Value::Float(conversion.apply(number));
        }
        self
    }
}

/// Readings of one series. Once [`Readings::settle`]d, times rise strictly.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Readings {
    pub(crate) times: Vec<Nanos>,
    pub(crate) bits: Vec<u64>,
    pub(crate) marks: Vec<Mark>,
    pub(crate) texts: Vec<Arc<str>>,
    /// May be shorter than the other columns; the rest are 0.
    pub(crate) durations: Vec<Nanos>,
}

impl Readings {
    pub fn len(&self) -> usize {
        self.times.len()
    }

    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    pub fn times(&self) -> &[Nanos] {
        &self.times
    }

    pub(crate) fn clear(&mut self) {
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
        Mark(self.marks[range].iter().fold(0, |all, mark| all | mark.0)).quality() == Quality::Good
    }

    /// The one mark that the readings share, if they do.
    fn common_mark(&self, range: Range<usize>) -> Option<Mark> {
        let marks = &self.marks[range];
        marks
            .first()
            .copied()
            .filter(|first| marks.iter().fold(0, |other, mark| other | (mark.0 ^ first.0)) == 0)
    }

    pub fn types(&self, range: Range<usize>) -> Types {
        let mut types = Types::default();
        match self.common_mark(range.clone()) {
            Some(mark) => types.add(Types::of(mark.value_type())),
            None => self.marks[range].iter().for_each(|mark| types.add(Types::of(mark.value_type()))),
        }
        types
    }

    /// The bits of the values, if all are good and of this type, which is not text.
    pub fn plain(&self, range: Range<usize>, value_type: ValueType) -> Option<&[u64]> {
        (self.common_mark(range.clone())? == Mark::new(value_type, Quality::Good)).then(|| &self.bits[range])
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
        let (mark, bits) = (self.marks[index], self.bits[index]);
        (mark.quality() != Quality::Bad).then(|| match mark.value_type() {
            ValueType::Float => f64::from_bits(bits),
            ValueType::Integer => bits as i64 as f64,
            ValueType::Unsigned | ValueType::Boolean => bits as f64,
            ValueType::Text => 0.0,
        })
    }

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

    pub fn push(&mut self, reading: Reading) {
        let (value_type, bits) = reading.value.pack(&mut self.texts);
        self.push_packed(reading.time, Mark::new(value_type, reading.quality), bits, reading.duration);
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
            range.for_each(|index| self.push_from(other, index));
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
            *last = Order { arrived: self.times.clone(), settled: order };
        }
        let order = &last.settled;
        let indexes = || order.iter().map(|(_, index)| *index as usize);
        Readings {
            times: order.iter().map(|(time, _)| *time).collect(),
            bits: indexes().map(|index| self.bits[index]).collect(),
            marks: indexes().map(|index| self.marks[index]).collect(),
            durations: indexes()
                .take_while(|_| !self.durations.is_empty())
                .map(|index| self.duration(index))
                .collect(),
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
        source.into_iter().for_each(|reading| readings.push(reading));
        readings
    }
}

/// Some settled readings, never none.
#[derive(Clone)]
pub struct Slice {
    pub readings: Arc<Readings>,
    pub range: Range<usize>,
}

impl Slice {
    pub fn of(readings: Readings, conversion: Option<Conversion>) -> Option<Slice> {
        (!readings.is_empty()).then(|| Slice::whole(Arc::new(readings), conversion))
    }

    pub fn whole(readings: Arc<Readings>, conversion: Option<Conversion>) -> Slice {
        let readings =
            conversion.map_or(readings.clone(), |conversion| Arc::new(readings.converted(conversion)));
        Slice { range: 0..readings.len(), readings }
    }

    pub fn times(&self) -> &[Nanos] {
        &self.readings.times[self.range.clone()]
    }

    pub fn within(&self, span: Span) -> Option<Slice> {
        let inside = self.readings.within(span);
        let range = inside.start.max(self.range.start)..inside.end.min(self.range.end);
        (!range.is_empty()).then(|| Slice { readings: self.readings.clone(), range })
    }
}
