//! The way between instants, wall times and dates, and the range of each.

use std::ops::RangeInclusive;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone};
use weir_model::time::{DAY, Nanos, SECOND, Span, Zone};

use crate::{Error, Result, State, Type};

pub(super) const MICROSECOND: Nanos = 1_000;
pub(super) const MILLISECOND: Nanos = 1_000_000;

/// The years 1678 to 2261, which leaves room for any offset within 64 bits.
pub(super) const RANGE: Span = Span {
    start: -106_650 * DAY,
    end: 106_651 * DAY,
};
pub(super) const NO_TIME: Span = Span { start: 0, end: 0 };
pub(super) const YEAR_2000: Nanos = 10_957 * DAY;

/// chrono-tz knows of no change of the clocks from 2100 on.
const END_OF_RULES: Nanos = 47_482 * DAY;
/// These follow only rules that never end, and have each date on each day of the week.
const LAST_YEARS: RangeInclusive<i32> = 2088..=2099;

#[inline]
pub fn checked(time: i128) -> Result<Nanos> {
    let time = Nanos::try_from(time)
        .ok()
        .filter(|time| RANGE.contains(*time));
    time.ok_or_else(out_of_range)
}

#[inline]
pub(super) fn plus(time: Nanos, more: Nanos) -> Result<Nanos> {
    checked(i128::from(time) + i128::from(more))
}

#[cold]
pub(super) fn out_of_range() -> Error {
    Error::new(
        State::TimeOutOfRange,
        "timestamp out of range; Weir has times from 1678 to 2261",
    )
}

pub fn naive(time: Nanos) -> NaiveDateTime {
    DateTime::from_timestamp_nanos(time).naive_utc()
}

pub fn nanos(time: NaiveDateTime) -> Result<Nanos> {
    let time = time
        .and_utc()
        .timestamp_nanos_opt()
        .ok_or_else(out_of_range)?;
    checked(time.into())
}

pub fn date(days: i32) -> Result<NaiveDate> {
    let date = NaiveDate::from_epoch_days(days).filter(|date| date.year() >= 1);
    date.ok_or_else(|| {
        Error::new(
            State::TimeOutOfRange,
            "date out of range; Weir has dates from the year 1 to 262142",
        )
    })
}

pub fn days(date: NaiveDate) -> i32 {
    date.to_epoch_days()
}

#[inline]
pub(super) fn day_of(wall: Nanos) -> i32 {
    wall.div_euclid(DAY) as i32
}

#[inline]
pub(super) fn midnight(days: i32) -> Result<Nanos> {
    checked(i128::from(days) * i128::from(DAY))
}

/// The zone whose calendar a value of this type follows.
pub(super) fn zone_of(kind: &Type) -> Zone {
    kind.zone().unwrap_or(Zone::UTC)
}

/// How far the zone is east of UTC at an instant.
pub fn offset(time: Nanos, zone: Zone) -> Nanos {
    if zone.is_utc() {
        return 0;
    }
    let mut utc = naive(time);
    if time >= END_OF_RULES {
        // No lasting rule changes the clocks near a leap day, which is the one date that may find no match.
        let mut earlier = LAST_YEARS.filter_map(|year| utc.with_year(year));
        let alike = earlier.find(|earlier| earlier.weekday() == utc.weekday());
        utc = alike.unwrap_or(utc);
    }
    Nanos::from(zone.offset_from_utc_datetime(&utc).fix().local_minus_utc()) * SECOND
}

/// Whether chrono-tz by itself would miss the zone's summer time around this instant.
pub(super) fn is_past_rules(time: Nanos, zone: Zone) -> bool {
    time >= END_OF_RULES && offset(END_OF_RULES, zone) != offset(END_OF_RULES - 180 * DAY, zone)
}

pub fn wall(time: Nanos, zone: Zone) -> NaiveDateTime {
    naive(time) + TimeDelta::nanoseconds(offset(time, zone))
}

/// A repeated time is the later one. A skipped time takes the offset from before the change.
pub fn instant(wall: NaiveDateTime, zone: Zone) -> Result<Nanos> {
    Clock::new(zone).instant(nanos(wall)?)
}

/// When the offset changes, between two instants that are too close for it to change twice.
fn change_between(mut before: Nanos, mut after: Nanos, zone: Zone) -> Option<Nanos> {
    let old = offset(before, zone);
    if offset(after, zone) == old {
        return None;
    }
    while after - before > 1 {
        let middle = before + (after - before) / 2;
        if offset(middle, zone) == old {
            before = middle;
        } else {
            after = middle;
        }
    }
    Some(after)
}

/// Instants around `time` at which the zone's clocks stay within `shown`. If that is no longer than a
/// day, they also have one offset.
pub(super) fn while_showing(shown: Span, time: Nanos, zone: Zone) -> Span {
    let mut steady = Span::ALL;
    for edge in [shown.start, shown.end] {
        match change_between(edge.saturating_sub(DAY), edge.saturating_add(DAY), zone) {
            Some(change) if change <= time => steady.start = steady.start.max(change),
            Some(change) => steady.end = steady.end.min(change),
            None => {}
        }
    }
    let instant = |edge: Nanos| {
        let near = edge.clamp(steady.start, steady.end - 1);
        edge.saturating_sub(offset(near, zone))
    };
    Span {
        start: instant(shown.start).max(steady.start),
        end: instant(shown.end).min(steady.end),
    }
}

fn day_around(time: Nanos) -> Span {
    let into = time.rem_euclid(DAY);
    Span {
        start: time.saturating_sub(into),
        end: time.saturating_add(DAY - into),
    }
}

/// A zone's clocks, which look up the offset about once for each day of sorted times.
pub(super) struct Clock {
    zone: Zone,
    /// The instants that have `offset`.
    steady: Span,
    offset: Nanos,
    /// The wall times that have `shown_offset`.
    shown: Span,
    shown_offset: Nanos,
}

impl Clock {
    pub fn new(zone: Zone) -> Clock {
        let fixed = if zone.is_utc() {
            Some(0)
        } else {
            zone.minutes_east()
        };
        let known = if fixed.is_some() { Span::ALL } else { NO_TIME };
        let offset = Nanos::from(fixed.unwrap_or(0)) * 60 * SECOND;
        Clock {
            zone,
            steady: known,
            offset,
            shown: known,
            shown_offset: offset,
        }
    }

    #[inline]
    pub fn offset(&mut self, time: Nanos) -> Nanos {
        if !self.steady.contains(time) {
            self.look_up(time);
        }
        self.offset
    }

    /// Instants that have the offset last given.
    pub fn steady(&self) -> Span {
        self.steady
    }

    fn look_up(&mut self, time: Nanos) {
        self.steady = day_around(time);
        match change_between(self.steady.start, self.steady.end - 1, self.zone) {
            Some(change) if change <= time => self.steady.start = change,
            Some(change) => self.steady.end = change,
            None => {}
        }
        self.offset = offset(time, self.zone);
    }

    #[inline]
    pub fn wall(&mut self, time: Nanos) -> Result<Nanos> {
        plus(time, self.offset(time))
    }

    #[inline]
    pub fn instant(&mut self, wall: Nanos) -> Result<Nanos> {
        if self.shown.contains(wall) {
            return plus(wall, -self.shown_offset);
        }
        let day = day_around(wall);
        let before = offset(day.start.saturating_sub(DAY), self.zone);
        let after = offset(day.end.saturating_add(DAY), self.zone);
        if before == after {
            self.shown = day;
            self.shown_offset = after;
        } else if offset(wall.saturating_sub(after), self.zone) != after {
            return plus(wall, -before);
        }
        plus(wall, -after)
    }
}

#[cfg(test)]
mod tests {
    use weir_model::time::{HOUR, parse_zone};

    use super::*;

    #[test]
    fn the_clocks_stay_within_what_they_are_said_to_show() {
        let mut random = fastrand::Rng::with_seed(1);
        for name in [
            "Europe/Dublin",
            "America/Havana",
            "America/St_Johns",
            "Australia/Lord_Howe",
            "Pacific/Apia",
        ] {
            let zone = parse_zone(name).unwrap();
            let mut clock = Clock::new(zone);
            let days = (14_000..16_000).map(|day| day * DAY);
            for change in days.filter_map(|day| change_between(day, day + DAY, zone)) {
                for _ in 0..100 {
                    let time = change + random.i64(-30 * HOUR..30 * HOUR);
                    let width = [HOUR, DAY, 7 * DAY][random.usize(..3)];
                    let wall = clock.wall(time).unwrap();
                    assert_eq!(wall, time + offset(time, zone), "{name} {time}");
                    let start = wall - wall.rem_euclid(width);
                    let shown = Span {
                        start,
                        end: start + width,
                    };
                    let span = while_showing(shown, time, zone);
                    assert!(span.contains(time), "{name} {time}");
                    for other in [span.start, random.i64(span.start..span.end), span.end - 1] {
                        assert!(shown.contains(other + offset(other, zone)), "{name} {time}");
                    }
                }
            }
        }
    }
}
