//! A range of shared readings, which is narrowed without copying them.

use std::ops::Range;
use std::sync::Arc;

use super::Readings;
use crate::time::{Nanos, Span};
use crate::unit::Conversion;

/// Some settled readings, never none.
#[derive(Clone)]
pub struct Slice {
    pub readings: Arc<Readings>,
    pub range: Range<usize>,
}

impl Slice {
    pub fn of(readings: Readings, conversion: Option<Conversion>) -> Option<Slice> {
        if readings.is_empty() {
            return None;
        }
        Some(Slice::whole(Arc::new(readings), conversion))
    }

    pub fn whole(readings: Arc<Readings>, conversion: Option<Conversion>) -> Slice {
        let readings = match conversion {
            Some(conversion) => Arc::new(readings.converted(conversion)),
            None => readings,
        };
        Slice {
            range: 0..readings.len(),
            readings,
        }
    }

    #[inline]
    pub fn times(&self) -> &[Nanos] {
        &self.readings.times[self.range.clone()]
    }

    pub fn within(&self, span: Span) -> Option<Slice> {
        let inside = self.readings.within(span);
        let range = inside.start.max(self.range.start)..inside.end.min(self.range.end);
        if range.is_empty() {
            return None;
        }
        Some(Slice {
            readings: self.readings.clone(),
            range,
        })
    }
}
