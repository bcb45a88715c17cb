//! Amounts for a duration: moving a stamp to its interval's start, and a day's row of slots.
//!
//! A row of 48 half-hours follows the wall clock, also on the days that have 46 or 50. No amount may
//! vanish, so those of a skipped hour join the next hour's, and those of a repeated hour are shared.

use chrono::{DateTime, TimeDelta};

use super::cells::Cell;
use super::document::Node;
use super::path::{Cursor, Path};
use super::rules::{FieldRule, Stamp};
use super::stamp::decimal_count;
use crate::reading::{Quality, Value};
use crate::time::{DAY, Local, Nanos, Precision, Zone, parse_duration, resolve_local};

#[derive(Clone, Debug)]
pub(super) struct Interval {
    pub length: Length,
    pub stamp: Option<Stamp>,
}

#[derive(Clone, Debug)]
pub(super) enum Length {
    Fixed(Nanos),
    /// The message gives it, in seconds.
    From(Path),
}

impl Length {
    pub fn path(&self) -> Option<&Path> {
        if let Length::From(path) = self { Some(path) } else { None }
    }
}

impl Interval {
    pub fn compile(rule: &FieldRule) -> Result<Option<Interval>, String> {
        let length = match rule.duration.as_deref() {
            None if rule.stamp.is_some() || !rule.across.is_empty() => {
                return Err("duration: it is missing; give one, such as \"30m\"".to_owned());
            }
            None => return Ok(None),
            Some(text)
                if text.starts_with(|letter: char| letter.is_ascii_digit()) || !rule.across.is_empty() =>
            {
                Length::Fixed(
                    Some(parse_duration(text)?)
                        .filter(|length| *length > 0)
                        .ok_or("duration: it must be longer than zero")?,
                )
            }
            Some(path) => Length::From(Path::parse(path)?),
        };
        Ok(Some(Interval { length, stamp: rule.stamp }))
    }

    /// How long after the interval's start its stamp is.
    pub fn lead(&self, length: Nanos) -> Nanos {
        match self.stamp {
            None | Some(Stamp::Start) => 0,
            Some(Stamp::Middle) => length / 2,
            Some(Stamp::End) => length,
        }
    }

    pub fn place(&self, cell: &mut Cell, cursor: &mut Cursor) {
        let length = match &self.length {
            Length::Fixed(length) => Some(*length),
            Length::From(path) => path
                .node(cursor)
                .and_then(Node::text)
                .and_then(|seconds| decimal_count(&seconds, Precision::SECONDS)),
        };
        match length.filter(|length| *length > 0) {
            Some(length) => {
                (cell.time, cell.duration) = (cell.time.saturating_sub(self.lead(length)), length)
            }
            None if cell.value.take().is_some() => {
                cell.fault =
                    Some("its duration is not a number of seconds; check the duration's path".to_owned())
            }
            None => {}
        }
    }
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
    let midnight = DateTime::from_timestamp_nanos(day).with_timezone(&zone).naive_local();
    let midnight = midnight.date().and_time(chrono::NaiveTime::MIN);
    let [start, end] = [0, 1].map(|days| resolve_local(midnight + TimeDelta::days(days), zone).earliest());
    let filled = slots
        .iter()
        .rposition(|slot| slot.value.is_some() || slot.fault.is_some())
        .map_or(0, |last| last + 1);
    // A row with just as many values as its day has slots counts elapsed time, and needs no mending.
    let span = length.saturating_mul(filled as i64);
    if offset == 0 && end - start != DAY && span == end - start {
        return (0..)
            .zip(slots)
            .take(filled)
            .map(|(index, cell)| Cell { time: start + index * length, duration: length, ..cell })
            .collect();
    }
    let (mut placed, mut homeless): (Vec<Cell>, Vec<Cell>) = (Vec::new(), Vec::new());
    for (index, mut cell) in (0..).zip(slots) {
        let wall = midnight + TimeDelta::nanoseconds(offset.saturating_add(length.saturating_mul(index)));
        cell.duration = length;
        if length.saturating_mul(index) >= DAY && cell.value.take().is_some() {
            cell.fault = Some(
                "the row has more values than its day has slots; check the date and the zone".to_owned(),
            );
        }
        match resolve_local(wall, zone) {
            Local::Once(time) => placed.push(Cell { time, ..cell }),
            // One slot of several hours simply holds the repeated hour.
            Local::Twice(first, second) if length > second - first => {
                placed.push(Cell { time: first, ..cell })
            }
            Local::Twice(first, second) => {
                let half =
                    cell.value.as_ref().and_then(Value::number).map(|amount| Value::Float(amount / 2.0));
                let cell = Cell { value: half, quality: cell.quality.max(Quality::Estimated), ..cell };
                placed.extend([
                    Cell { time: first, fault: None, ..cell.clone() },
                    Cell { time: second, ..cell },
                ]);
            }
            Local::Skipped(change) => {
                // Read with the offset from before the change, it is the same place in the next hour.
                let day_before = resolve_local(wall - TimeDelta::days(1), zone).earliest();
                homeless.push(Cell { time: (day_before + DAY).max(change), ..cell });
            }
        }
    }
    for cell in homeless {
        let amount = |cell: &Cell| cell.value.as_ref().and_then(Value::number);
        let host = placed.iter_mut().rfind(|host| host.time <= cell.time && cell.time < host.time + length);
        match (host, amount(&cell)) {
            (Some(host), Some(extra)) if host.fault.is_none() => {
                host.value = Some(Value::Float(amount(host).unwrap_or(0.0) + extra));
                host.quality = host.quality.max(cell.quality).max(Quality::Estimated);
            }
            (_, None) if cell.fault.is_none() => {}
            _ => placed.push(Cell { quality: cell.quality.max(Quality::Estimated), ..cell }),
        }
    }
    placed
}
