//! Merges the layers of one series into one stream in order of time. The later layer wins an instant.
//!
//! A block that no other layer overlaps comes out undecoded, so its summary can stand in for it.
//! Elsewhere at most one block of each layer is decoded at a time.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use weir_core::format::segment::Block;
use weir_core::reading::Readings;
use weir_core::summary::Stats;
use weir_core::time::Span;
use weir_core::unit::Conversion;

use crate::{Result, Segment};

/// What one segment or hot generation has of a series, in order of time.
pub type Layer = VecDeque<Part>;

pub enum Part {
    Stored(Box<Stored>),
    Loaded(Slice),
}

pub struct Stored {
    pub(crate) segment: Arc<Segment>,
    pub(crate) block: Block,
    pub(crate) conversion: Option<Conversion>,
    pub(crate) cached: bool,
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

    fn whole(readings: Arc<Readings>, conversion: Option<Conversion>) -> Slice {
        let readings =
            conversion.map_or(readings.clone(), |conversion| Arc::new(readings.converted(conversion)));
        Slice { range: 0..readings.len(), readings }
    }

    pub fn within(&self, span: Span) -> Option<Slice> {
        let inside = self.readings.within(span);
        let range = inside.start.max(self.range.start)..inside.end.min(self.range.end);
        (!range.is_empty()).then(|| Slice { readings: self.readings.clone(), range })
    }
}

impl Stored {
    pub fn stats(&self) -> Stats {
        self.block.summary.stats.converted(self.conversion)
    }

    /// The same for each cell of the block's grid, if it has one.
    pub fn grid(&self) -> Result<Option<Vec<Stats>>> {
        let cells = self.segment.grid(&self.block)?;
        Ok(cells.map(|cells| cells.iter().map(|cell| cell.stats.converted(self.conversion)).collect()))
    }
}

impl Part {
    /// From the first reading through the last.
    pub fn span(&self) -> Span {
        match self {
            Part::Stored(stored) => stored.block.span,
            Part::Loaded(Slice { readings, range }) => {
                Span::through(readings.times()[range.start], readings.times()[range.end - 1])
            }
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

    pub fn load(self) -> Result<Slice> {
        match self {
            Part::Stored(stored) => {
                Ok(Slice::whole(stored.segment.block(&stored.block, stored.cached)?, stored.conversion))
            }
            Part::Loaded(slice) => Ok(slice),
        }
    }
}

pub struct Scan {
    /// Oldest first.
    layers: Vec<Layer>,
    span: Span,
}

impl Scan {
    pub fn new(layers: Vec<Layer>, span: Span) -> Scan {
        Scan { layers, span }
    }

    /// Narrows a scan that has not begun.
    pub fn within(mut self, span: Span) -> Scan {
        self.layers.iter_mut().for_each(|layer| layer.retain(|part| part.span().meets(span)));
        Scan { span, ..self }
    }

    /// Every part of every layer, before any merging.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.layers.iter().flatten()
    }

    /// The next part. It lies within the span, after the one before.
    pub fn next_part(&mut self) -> Result<Option<Part>> {
        while let Some(part) = self.next_merged()? {
            if self.span.covers(part.span()) {
                return Ok(Some(part));
            }
            if let Some(slice) = part.load()?.within(self.span) {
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
        let Some(cut) = self.layers.iter().map(|layer| layer[0].span().end).min() else { return Ok(None) };
        let mut involved: Vec<&mut Layer> =
            self.layers.iter_mut().filter(|layer| layer[0].span().start < cut).collect();
        if let [only] = &mut involved[..] {
            return Ok(only.pop_front());
        }
        let mut merged = Readings::default();
        for layer in involved {
            let slice = layer.pop_front().expect("the layer is not empty").load()?;
            if let Some(early) = slice.within(Span { end: cut, ..Span::ALL }) {
                merged.extend_from(&early.readings, early.range);
            }
            if let Some(late) = slice.within(Span { start: cut, ..Span::ALL }) {
                layer.push_front(Part::Loaded(late));
            }
        }
        Ok(Slice::of(merged.settle(), None).map(Part::Loaded))
    }
}
