//! Amounts for a duration: moving a stamp to its interval's start, and a day's row of slots.
//!
//! A row of 48 half-hours follows the wall clock, also on the days that have 46 or 50. No amount may
//! vanish, so those of a skipped hour join the next hour's, and those of a repeated hour are shared.

use chrono::{DateTime, TimeDelta};

use crate::read::cursor::Cursor;
use crate::row::Cell;
use weir_model::reading::{Quality, Value};
use weir_model::time::{DAY, Local, Nanos, Precision, Zone, resolve_local};
use weir_rules::timestamp::decimal_count;
use weir_rules::{Field, Length};

const BAD_DURATION: &str = "its duration is not a number of seconds; check the duration's path";
const TOO_MANY_SLOTS: &str =
    "the row has more values than its day has slots; check the date and the zone";

/// Gives a cell its duration, and the time of its interval's start, if its rule has an interval.
pub(super) fn apply_interval(rule: &Field, cell: &mut Cell, cursor: &mut Cursor) {
    let Some(interval) = &rule.interval else {
        return;
    };
    let length = match &interval.length {
        Length::Fixed(length) => Some(*length),
        Length::From(path) => cursor
            .text(path)
            .and_then(|seconds| decimal_count(&seconds, Precision::SECONDS)),
    };
    match length {
        Some(length) if length > 0 => {
            cell.time = cell.time.saturating_sub(interval.lead(length));
            cell.duration = length;
        }
        _ => reject_value(cell, BAD_DURATION),
    }
}

/// An empty cell stays as it is.
fn reject_value(cell: &mut Cell, reason: &str) {
    if cell.value.take().is_some() {
        cell.fault = Some(reason.to_owned());
    }
}

fn amount(cell: &Cell) -> Option<f64> {
    cell.value.as_ref()?.number()
}

/// Gives each slot of a day its instant. The first starts `offset` after `day` on the wall clock.
pub(super) fn place_day<'r>(
    slots: Vec<Cell<'r>>,
    day: Nanos,
    offset: Nanos,
    length: Nanos,
    zone: Option<Zone>,
) -> Vec<Cell<'r>> {
    let zone = zone.unwrap_or(Zone::UTC);
    let midnight = DateTime::from_timestamp_nanos(day)
        .with_timezone(&zone)
        .naive_local();
    let midnight = midnight.date().and_time(chrono::NaiveTime::MIN);
    let [start, end] =
        [0, 1].map(|days| resolve_local(midnight + TimeDelta::days(days), zone).earliest());
    let filled = slots
        .iter()
        .rposition(|slot| slot.value.is_some() || slot.fault.is_some())
        .map_or(0, |last| last + 1);
    // A row with just as many values as its day has slots counts elapsed time, and needs no correction.
    let span = length.saturating_mul(filled as i64);
    if offset == 0 && end - start != DAY && span == end - start {
        return (0..)
            .zip(slots)
            .take(filled)
            .map(|(index, cell)| Cell {
                time: start + index * length,
                duration: length,
                ..cell
            })
            .collect();
    }
    let mut placed: Vec<Cell> = Vec::new();
    let mut skipped: Vec<Cell> = Vec::new();
    for (index, mut cell) in (0..).zip(slots) {
        let wall =
            midnight + TimeDelta::nanoseconds(offset.saturating_add(length.saturating_mul(index)));
        cell.duration = length;
        if length.saturating_mul(index) >= DAY {
            reject_value(&mut cell, TOO_MANY_SLOTS);
        }
        match resolve_local(wall, zone) {
            Local::Once(time) => placed.push(Cell { time, ..cell }),
            // One slot of several hours simply holds the repeated hour.
            Local::Twice(first, second) if length > second - first => placed.push(Cell {
                time: first,
                ..cell
            }),
            Local::Twice(first, second) => {
                let half = amount(&cell).map(|amount| Value::Float(amount / 2.0));
                let cell = Cell {
                    value: half,
                    quality: cell.quality.max(Quality::Estimated),
                    ..cell
                };
                placed.extend([
                    Cell {
                        time: first,
                        fault: None,
                        ..cell.clone()
                    },
                    Cell {
                        time: second,
                        ..cell
                    },
                ]);
            }
            Local::Skipped(change) => {
                // Read with the offset from before the change, it is the same minute of the next hour.
                let day_before = resolve_local(wall - TimeDelta::days(1), zone).earliest();
                skipped.push(Cell {
                    time: (day_before + DAY).max(change),
                    ..cell
                });
            }
        }
    }
    for cell in skipped {
        let slot = placed
            .iter_mut()
            .rfind(|slot| slot.time <= cell.time && cell.time < slot.time + length);
        match (slot, amount(&cell)) {
            (Some(slot), Some(extra)) if slot.fault.is_none() => {
                slot.value = Some(Value::Float(amount(slot).unwrap_or(0.0) + extra));
                slot.quality = slot.quality.max(cell.quality).max(Quality::Estimated);
            }
            (_, None) if cell.fault.is_none() => {}
            _ => placed.push(Cell {
                quality: cell.quality.max(Quality::Estimated),
                ..cell
            }),
        }
    }
    placed
}
