//! Merges the layers of one series into one stream in order of time. The later layer wins an instant.
//!
//! A block that no other layer overlaps comes out undecoded, so its summary can stand in for it.
//! Elsewhere at most one block of each layer is decoded at a time. Layers that do not overlap are
//! joined first, so a part costs no more in a series of a thousand windows than in a series of one.

use std::collections::VecDeque;
use std::sync::Arc;

use weir_format::segment::Block;
use weir_model::curve::Stretch;
pub use weir_model::reading::Slice;
use weir_model::reading::{Readings, Types, ValueType};
use weir_model::summary::{Stats, Summary};
use weir_model::time::{Nanos, Periods, Span};
use weir_model::unit::Conversion;

use crate::{Error, Keep, Result, Segment};

/// What one segment or hot generation has of a series, in order of time.
pub type Layer = VecDeque<Part>;

#[derive(Clone)]
pub enum Part {
    Stored(Box<Stored>),
    Loaded(Slice),
}

#[derive(Clone)]
pub struct Stored {
    pub(crate) segment: Arc<Segment>,
    pub(crate) block: Block,
    /// Those that its field has anywhere in the segment.
    pub(crate) types: Types,
    pub(crate) conversion: Option<Conversion>,
    pub(crate) keep: Keep,
}

impl Stored {
    pub fn stats(&self) -> Stats {
        self.block.summary.stats.converted(self.conversion)
    }

    /// The types that its values may have.
    pub fn types(&self) -> Types {
        match self.conversion {
            Some(_) => Types::of(ValueType::Float),
            None => self.types,
        }
    }

    pub fn summary(&self) -> Summary {
        self.block.summary.converted(self.conversion)
    }

    /// The count, sum and extremes of each of the block's sub-blocks, if it has any.
    pub fn sub_blocks(&self) -> Result<Option<Vec<Stats>>> {
        let mut sub_blocks = self.segment.sub_blocks(&self.block)?;
        if self.conversion.is_some() {
            for stats in sub_blocks.iter_mut().flatten() {
                *stats = stats.converted(self.conversion);
            }
        }
        Ok(sub_blocks)
    }
}

impl Part {
    /// From the first reading through the last.
    pub fn span(&self) -> Span {
        match self {
            Part::Stored(stored) => stored.block.span,
            Part::Loaded(Slice { readings, range }) => Span::through(
                readings.times()[range.start],
                readings.times()[range.end - 1],
            ),
        }
    }

    /// How many readings there are, bad ones too.
    pub fn readings(&self) -> usize {
        match self {
            Part::Stored(stored) => stored.block.readings,
            Part::Loaded(slice) => slice.range.len(),
        }
    }

    pub fn all_good(&self) -> bool {
        match self {
            Part::Stored(stored) => stored.block.all_good,
            Part::Loaded(slice) => slice.readings.all_good(slice.range.clone()),
        }
    }

    /// No reading here has a longer duration.
    pub fn longest_duration(&self) -> Nanos {
        match self {
            Part::Stored(stored) => stored.block.summary.curve.longest,
            Part::Loaded(slice) => slice.readings.longest_duration(),
        }
    }

    /// Whether both are certain to have readings at the same instants.
    pub(crate) fn has_times_of(&self, other: &Part) -> bool {
        match (self, other) {
            (Part::Stored(one), Part::Stored(other)) => {
                Arc::ptr_eq(&one.segment, &other.segment) && one.block.times == other.block.times
            }
            (Part::Loaded(one), Part::Loaded(other)) => one.times() == other.times(),
            _ => false,
        }
    }

    pub fn load(self) -> Result<Slice> {
        match self {
            Part::Stored(stored) => Ok(Slice::whole(
                stored.segment.block(&stored.block, stored.keep)?,
                stored.conversion,
            )),
            Part::Loaded(slice) => Ok(slice),
        }
    }
}

impl Stretch for Part {
    type Error = Error;

    fn span(&self) -> Span {
        self.span()
    }

    fn summary(&self) -> Option<Summary> {
        match self {
            Part::Stored(stored) if stored.block.all_good => Some(stored.summary()),
            _ => None,
        }
    }

    fn load(self) -> Result<Slice> {
        self.load()
    }
}

#[derive(Clone)]
pub struct Scan {
    /// Where two overlap, the later arrival comes later.
    layers: Vec<Layer>,
    span: Span,
    /// Nothing outside these is given.
    periods: Option<Periods>,
}

impl Scan {
    /// `layers` are oldest first.
    pub fn new(layers: Vec<Layer>, span: Span) -> Scan {
        let mut scan = Scan {
            layers,
            span,
            periods: None,
        }
        .within(span);
        if scan.layers.len() > 1 {
            scan.layers = join_disjoint(scan.layers);
        }
        scan
    }

    /// Narrows a scan that has not begun.
    pub fn within(mut self, span: Span) -> Scan {
        for layer in &mut self.layers {
            layer.retain(|part| part.span().meets(span));
        }
        Scan { span, ..self }
    }

    /// Narrows a scan that has not begun to some periods.
    pub fn during(mut self, periods: &Periods) -> Scan {
        if !periods.is_always() {
            let periods = self
                .periods
                .map_or_else(|| periods.clone(), |own| own.and(periods));
            for layer in &mut self.layers {
                layer.retain(|part| !periods.meeting(part.span()).is_empty());
            }
            self.periods = Some(periods);
        }
        self
    }

    /// Every part of every layer, before any merging. Each meets the span, and may reach past it.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.layers.iter().flatten()
    }

    /// For a scan so long that keeping its blocks would only push others out of the cache.
    pub fn uncached(mut self) -> Scan {
        for part in self.layers.iter_mut().flatten() {
            if let Part::Stored(stored) = part {
                stored.keep = Keep::Never;
            }
        }
        self
    }

    /// Whether two scans that have not begun are certain to give readings at the same instants.
    pub fn has_times_of(&self, other: &Scan) -> bool {
        self.periods == other.periods
            && self.parts().count() == other.parts().count()
            && self
                .parts()
                .zip(other.parts())
                .all(|(one, other)| one.has_times_of(other))
    }

    /// The next part. It lies within the span, after the one before.
    pub fn next_part(&mut self) -> Result<Option<Part>> {
        while let Some(part) = self.next_merged()? {
            let periods = self
                .periods
                .as_ref()
                .map_or(&[Span::ALL][..], |own| own.meeting(part.span()));
            let in_one_period = periods
                .first()
                .is_some_and(|first| first.covers(part.span()));
            if self.span.covers(part.span()) && in_one_period {
                return Ok(Some(part));
            }
            let Some(whole) = part.load()?.within(self.span) else {
                continue;
            };
            let kept = if let [only] = periods {
                whole.within(*only)
            } else {
                let mut kept = Readings::default();
                for slice in periods.iter().filter_map(|period| whole.within(*period)) {
                    kept.extend_from(&slice.readings, slice.range);
                }
                Slice::of(kept, None)
            };
            if let Some(slice) = kept {
                return Ok(Some(Part::Loaded(slice)));
            }
        }
        Ok(None)
    }

    pub fn next_slice(&mut self) -> Result<Option<Slice>> {
        self.next_part()?.map(Part::load).transpose()
    }

    fn next_merged(&mut self) -> Result<Option<Part>> {
        self.layers.retain(|layer| !layer.is_empty());
        // Before the first end of any head, only the heads have readings.
        let Some(cut) = self.layers.iter().map(|layer| layer[0].span().end).min() else {
            return Ok(None);
        };
        let mut involved: Vec<&mut Layer> = self
            .layers
            .iter_mut()
            .filter(|layer| layer[0].span().start < cut)
            .collect();
        if let [only] = &mut involved[..] {
            return Ok(only.pop_front());
        }
        let mut merged = Readings::default();
        for layer in involved {
            let slice = layer.pop_front().expect("the layer is not empty").load()?;
            if let Some(early) = slice.within(Span {
                end: cut,
                ..Span::ALL
            }) {
                merged.extend_from(&early.readings, early.range);
            }
            if let Some(late) = slice.within(Span {
                start: cut,
                ..Span::ALL
            }) {
                layer.push_front(Part::Loaded(late));
            }
        }
        Ok(Slice::of(merged.settle(), None).map(Part::Loaded))
    }
}

/// Moves each layer down to just above the last one that it overlaps. Any two that overlap so keep
/// their order, and the order of the others decides nothing.
fn join_disjoint(layers: Vec<Layer>) -> Vec<Layer> {
    let mut joined: Vec<Layer> = Vec::new();
    for layer in layers {
        let (Some(first), Some(last)) = (layer.front(), layer.back()) else {
            continue;
        };
        let span = Span {
            start: first.span().start,
            end: last.span().end,
        };
        let place_in = |other: &Layer| other.partition_point(|part| part.span().end <= span.start);
        let overlapped = joined.iter().rposition(|other| {
            let next = other.get(place_in(other));
            next.is_some_and(|part| part.span().meets(span))
        });
        match joined.get_mut(overlapped.map_or(0, |level| level + 1)) {
            Some(shared) => {
                let place = place_in(shared);
                for (offset, part) in layer.into_iter().enumerate() {
                    shared.insert(place + offset, part);
                }
            }
            None => joined.push(layer),
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use weir_model::reading::{Quality, Reading, Value};

    use super::*;

    /// A part for each list of times, with one value throughout.
    fn layer(parts: &[Vec<Nanos>], value: usize) -> Layer {
        let mut layer = Layer::new();
        for times in parts {
            let mut readings = Readings::default();
            for time in times {
                readings.push(Reading {
                    time: *time,
                    value: Value::Float(value as f64),
                    quality: Quality::Good,
                    duration: 0,
                });
            }
            layer.extend(Slice::of(readings, None).map(Part::Loaded));
        }
        layer
    }

    #[test]
    fn a_thousand_windows_in_any_order_share_one_layer() {
        let windows = (0..1000).map(|index| index * 7 % 1000 * 10);
        let mut layers = Vec::from_iter(windows.map(|start| layer(&[vec![start, start + 9]], 0)));
        layers.push(layer(&[vec![0, 9999]], 1));
        let scan = Scan::new(layers, Span::ALL);
        assert_eq!(
            Vec::from_iter(scan.layers.iter().map(Layer::len)),
            [1000, 1]
        );
    }

    #[test]
    fn the_later_layer_wins_every_instant() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut model = BTreeMap::new();
            let mut layers = Vec::new();
            for value in 0..12 {
                let mut time = random.i64(0..60);
                let mut parts = vec![Vec::new(); random.usize(0..3)];
                for times in &mut parts {
                    for _ in 0..random.usize(1..4) {
                        time += random.i64(1..5);
                        times.push(time);
                        model.insert(time, Value::Float(value as f64));
                    }
                }
                layers.push(layer(&parts, value));
            }
            let mut scan = Scan::new(layers, Span::ALL);
            let mut found = Vec::new();
            while let Some(slice) = scan.next_slice().unwrap() {
                let readings = slice.range.clone().map(|index| slice.readings.get(index));
                found.extend(readings.map(|reading| (reading.time, reading.value)));
            }
            assert_eq!(found, Vec::from_iter(model), "seed {seed}");
        }
    }
}
