//! Walks several segments together, one series at a time, as a query would see them.

use std::sync::Arc;

use weir_model::tags::SeriesKey;
use weir_model::time::Span;
use weir_model::unit::Conversion;
use weir_store::scan::Scan;
use weir_store::{Cursor, Result, Segment};

pub(crate) struct Merge {
    /// Oldest first.
    cursors: Vec<Cursor>,
}

impl Merge {
    pub fn new(segments: &[Arc<Segment>]) -> Result<Merge> {
        Ok(Merge {
            cursors: segments.iter().map(Cursor::new).collect::<Result<_>>()?,
        })
    }

    /// The next series in order of keys, and its readings.
    pub fn next_series(&mut self) -> Result<Option<(SeriesKey, Scan)>> {
        self.next_converted(|_, _| None)
    }

    /// The same, with each segment's readings converted as `conversion` says of their field and unit.
    pub fn next_converted(
        &mut self,
        conversion: impl Fn(&str, Option<&str>) -> Option<Conversion>,
    ) -> Result<Option<(SeriesKey, Scan)>> {
        let Some(first) = self
            .cursors
            .iter()
            .filter(|cursor| cursor.position().is_some())
            .min_by_key(|cursor| cursor.position())
        else {
            return Ok(None);
        };
        let key = first.key()?;
        let position = first.position().map(<[u8]>::to_vec);
        let mut layers = Vec::new();
        for cursor in self
            .cursors
            .iter_mut()
            .filter(|cursor| cursor.position() == position.as_deref())
        {
            layers.push(cursor.layer(conversion(&key.field, cursor.segment().unit(&key.field)))?);
            cursor.advance()?;
        }
        Ok(Some((key, Scan::new(layers, Span::ALL))))
    }
}
