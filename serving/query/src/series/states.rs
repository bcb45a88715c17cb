//! A step's readings as levels. Words such as `ON` and `closed` are 1 and 0, and any other text is a
//! bad reading.
//!
//! Text is stored as a series of its own, so a step is read from two: its numbers, and its words.

use weir_model::curve::State;
use weir_model::reading::{Quality, Readings, Value};
use weir_model::tags::SeriesKey;
use weir_model::time::{Nanos, Span};
use weir_store::scan::{Layer, Part, Scan, Slice};

use crate::error::Result;
use crate::snapshot::{Series, Snapshot, Wanted};

/// The series of the same field and tags that holds text if this holds numbers, and the other way round.
pub(super) fn twin(snapshot: &Snapshot, dataset: &str, series: &Series) -> Result<Option<Series>> {
    let key = SeriesKey {
        text: !series.key.text,
        ..series.key.clone()
    };
    snapshot.all_series().find(dataset, &key)
}

/// Whether a series of text has a curve: its newest reading is a state.
pub(super) fn is_state(snapshot: &Snapshot, dataset: &str, series: &Series) -> bool {
    let newest = snapshot.all_series().as_found(dataset, series);
    match newest.map(|newest| newest.reading.value) {
        Some(Value::Text(text)) => State::parse(&text).is_some(),
        _ => false,
    }
}

/// From the reading that holds at the start of `span`, or with `counts_starts` from the last usable one before it.
pub(super) fn scan(
    snapshot: &Snapshot,
    wanted: Wanted,
    span: Span,
    counts_starts: bool,
) -> Result<Scan> {
    scan_both(snapshot, wanted, span, counts_starts, true)
}

/// The same, with words left as they are.
pub(super) fn scan_as_sent(snapshot: &Snapshot, wanted: Wanted, span: Span) -> Result<Scan> {
    scan_both(snapshot, wanted, span, false, false)
}

fn scan_both(
    snapshot: &Snapshot,
    wanted: Wanted,
    span: Span,
    counts_starts: bool,
    as_levels: bool,
) -> Result<Scan> {
    let twin = twin(snapshot, wanted.dataset, wanted.series)?;
    let own = scan_one(snapshot, wanted, span, counts_starts)?;
    if twin.is_none() && !wanted.series.key.text {
        return Ok(own);
    }
    let mut layers = vec![layer(snapshot, own, as_levels && wanted.series.key.text)?];
    if let Some(series) = &twin {
        let scan = scan_one(
            snapshot,
            Wanted {
                series,
                former: &[],
                ..wanted
            },
            span,
            counts_starts,
        )?;
        layers.push(layer(snapshot, scan, as_levels && series.key.text)?);
    }
    Ok(Scan::new(layers, Span::ALL))
}

fn scan_one(snapshot: &Snapshot, wanted: Wanted, span: Span, counts_starts: bool) -> Result<Scan> {
    let scan = snapshot.scan_for_curve(
        wanted,
        Span {
            start: Nanos::MIN,
            ..span
        },
    )?;
    let starts = scan.parts().map(|part| part.span().start);
    let mut earlier: Vec<Nanos> = starts.filter(|start| *start < span.start).collect();
    earlier.sort_unstable();
    let mut start = span.start;
    while let Some(before) = earlier.pop() {
        let searched = Span {
            start: before,
            end: start,
        };
        start = before;
        if !counts_starts || has_level(scan.clone().within(searched), wanted.series.key.text)? {
            break;
        }
    }
    Ok(scan.within(Span { start, ..span }))
}

fn has_level(mut scan: Scan, text: bool) -> Result<bool> {
    while let Some(slice) = scan.next_slice()? {
        let Slice {
            readings,
            mut range,
        } = if text { levels(slice) } else { slice };
        if range.any(|index| readings.usable(index).is_some()) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn layer(snapshot: &Snapshot, mut scan: Scan, text: bool) -> Result<Layer> {
    let mut layer = Layer::new();
    let mut loaded = 0;
    while let Some(mut part) = scan.next_part()? {
        if text {
            part = Part::Loaded(levels(part.load()?));
            loaded += part.readings();
            snapshot.check_memory(loaded as f64 * 20.0)?;
        }
        layer.push_back(part);
    }
    Ok(layer)
}

fn levels(Slice { readings, range }: Slice) -> Slice {
    let mut levels = Readings::default();
    for index in range {
        let mut reading = readings.get(index);
        let level = match &reading.value {
            Value::Text(text) => State::parse(text).and_then(State::level),
            other => other.number(),
        };
        reading.value = Value::Float(level.unwrap_or(0.0));
        if level.is_none() {
            reading.quality = Quality::Bad;
        }
        levels.push(reading);
    }
    Slice::whole(levels.into(), None)
}
