//! Where the buckets of `date_trunc`, `date_bin` and `time_bucket` begin and end.
//!
//! The functions take the start of each bucket from here, and summaries take its span. A plain
//! `time_bucket` has the buckets of the series API. All others lie on a grid of wall times.

use chrono::{Datelike, NaiveDate, TimeDelta};
use weir_model::time::{Buckets, DAY, Every, Local, Nanos, Span, Zone, resolve_local};

use super::clock::{self, Clock, NO_TIME, RANGE, YEAR_2000, checked, plus, while_showing, zone_of};
use super::units::{Unit, unsupported};
use super::widths::{date_bin, time_bucket};
use super::zones;
use crate::{Error, Result, State, Type, Value};

pub(super) const MONDAY: Nanos = YEAR_2000 + 2 * DAY;

#[derive(Clone, Copy, Debug)]
pub struct Boundaries {
    pub(super) rule: Rule,
    pub(super) zone: Zone,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Rule {
    Series(Every),
    Grid(Grid, Start),
}

/// A division of wall times.
#[derive(Clone, Copy, Debug)]
pub(super) enum Grid {
    Fixed {
        width: Nanos,
        phase: Nanos,
    },
    /// `first` is one month that starts a bucket, counted from the year 0. `shift` moves every boundary.
    Months {
        count: i32,
        first: i32,
        shift: Nanos,
    },
}

/// The instant that a bucket's first wall time stands for, which matters where the clocks change.
#[derive(Clone, Copy, Debug)]
pub(super) enum Start {
    /// With the offset of the time that is in the bucket.
    SameOffset,
    /// As a cast to `timestamptz` takes it.
    AsCast,
    /// When the clocks first reach it.
    First,
    /// When the clocks last reached it, before the time that is in the bucket.
    Last,
}

impl Boundaries {
    /// Those of a call of `date_trunc`, `date_bin` or `time_bucket`. Its time, of type `kind`, is not read.
    pub fn of_call(name: &str, arguments: &[Value], kind: &Type) -> Result<Boundaries> {
        match (name, arguments) {
            ("date_trunc", [Value::Text(unit), _, rest @ ..]) => {
                let zone = match rest {
                    [Value::Text(zone)] => zones::of_argument(zone)?,
                    _ => zone_of(kind),
                };
                let truncating = Boundaries::truncating(Unit::of_argument(unit, kind)?, zone);
                truncating.ok_or_else(|| unsupported(unit, kind))
            }
            ("date_bin", [Value::Interval(stride), _, origin @ ..]) => {
                date_bin(*stride, origin.first())
            }
            ("time_bucket", [width, _, options @ ..]) => time_bucket(width, options, kind),
            _ => Err(Error::new(
                State::BadValue,
                format!("{name} has no buckets for these arguments"),
            )),
        }
    }

    /// Buckets within which a field of `extract` cannot change, if it is the hour or a larger one.
    pub fn of_field(name: &str, kind: &Type) -> Option<Boundaries> {
        let unit = match Unit::named(name)? {
            Unit::DayOfWeek | Unit::IsoDayOfWeek | Unit::DayOfYear => Unit::Day,
            Unit::IsoYear => Unit::Week,
            Unit::Decade | Unit::Century | Unit::Millennium => Unit::Year,
            Unit::Microsecond | Unit::Millisecond | Unit::Second | Unit::Minute => return None,
            other => other,
        };
        Boundaries::truncating(unit, zone_of(kind))
    }

    /// Buckets of one width, which is positive, from 1970.
    pub fn every(width: Nanos) -> Boundaries {
        Boundaries::in_utc(Grid::fixed(width, 0))
    }

    pub(super) fn in_utc(grid: Grid) -> Boundaries {
        Boundaries {
            rule: Rule::Grid(grid, Start::SameOffset),
            zone: Zone::UTC,
        }
    }

    fn truncating(unit: Unit, zone: Zone) -> Option<Boundaries> {
        let rule = match (unit, unit.months()) {
            (Unit::Day, _) => Rule::Grid(Grid::fixed(DAY, 0), Start::AsCast),
            (Unit::Week, _) => Rule::Grid(Grid::fixed(7 * DAY, MONDAY.into()), Start::AsCast),
            (_, Some(count)) => {
                let starts_in_year_1 = matches!(unit, Unit::Century | Unit::Millennium);
                let first = if starts_in_year_1 { 12 } else { 0 };
                Rule::Grid(
                    Grid::Months {
                        count,
                        first,
                        shift: 0,
                    },
                    Start::AsCast,
                )
            }
            _ => Rule::Grid(Grid::fixed(unit.nanos()?, 0), Start::SameOffset),
        };
        Some(Boundaries { rule, zone })
    }

    /// Instants around `time` that are all in its bucket. Near a change of the clocks, they may be only part of it.
    pub fn around(self, time: Nanos) -> Span {
        if !RANGE.contains(time) {
            return Span::through(time, time);
        }
        let span = match self.rule {
            Rule::Series(every) => Buckets {
                every,
                zone: self.zone,
            }
            .around(time),
            Rule::Grid(grid, _) => while_showing(
                grid.around(time + clock::offset(time, self.zone)),
                time,
                self.zone,
            ),
        };
        within(span, RANGE)
    }

    /// The same, where the buckets are of `time AT TIME ZONE zone`.
    pub fn around_wall(self, time: Nanos, zone: Zone) -> Span {
        if !RANGE.contains(time) {
            return Span::through(time, time);
        }
        while_showing(self.around(time + clock::offset(time, zone)), time, zone)
    }

    /// Gives the start of each time's bucket, and keeps the last bucket for the next time.
    pub(super) fn starts(self) -> impl FnMut(Nanos) -> Result<Nanos> + Send {
        let mut clock = Clock::new(self.zone);
        let mut known = NO_TIME;
        let mut start = 0;
        move |time| {
            if !known.contains(time) {
                (start, known) = self.find(time, &mut clock)?;
            }
            Ok(start)
        }
    }

    /// The start of the bucket, and instants that share it.
    fn find(self, time: Nanos, clock: &mut Clock) -> Result<(Nanos, Span)> {
        checked(time.into())?;
        let is_of_series = matches!(
            self.rule,
            Rule::Series(_) | Rule::Grid(_, Start::First | Start::Last)
        );
        if is_of_series && clock::is_past_rules(time, self.zone) {
            let message = format!(
                "time_bucket knows the summer time of {} until 2099; use date_trunc",
                self.zone
            );
            return Err(Error::new(State::TimeOutOfRange, message));
        }
        let (grid, start) = match self.rule {
            Rule::Series(every) => {
                let bucket = Buckets {
                    every,
                    zone: self.zone,
                }
                .around(time);
                return Ok((checked(bucket.start.into())?, bucket));
            }
            Rule::Grid(grid, start) => (grid, start),
        };
        let offset = clock.offset(time);
        let shown = grid.around(time + offset);
        let first = checked(shown.start.into())?;
        let start = match start {
            Start::SameOffset => plus(first, -offset)?,
            Start::AsCast => clock.instant(first)?,
            Start::First | Start::Last => match resolve_local(clock::naive(first), self.zone) {
                Local::Twice(_, second) if matches!(start, Start::Last) && second <= time => second,
                local => local.earliest(),
            },
        };
        let bucket = Span {
            start: first - offset,
            end: shown.end.saturating_sub(offset),
        };
        Ok((start, within(bucket, clock.steady())))
    }
}

fn within(one: Span, other: Span) -> Span {
    Span {
        start: one.start.max(other.start),
        end: one.end.min(other.end),
    }
}

impl Grid {
    pub(super) fn fixed(width: Nanos, origin: i128) -> Grid {
        Grid::Fixed {
            width,
            phase: origin.rem_euclid(width.into()) as Nanos,
        }
    }

    fn around(self, wall: Nanos) -> Span {
        match self {
            Grid::Fixed { width, phase } => {
                let into = (wall.rem_euclid(width) - phase).rem_euclid(width);
                Span {
                    start: wall.saturating_sub(into),
                    end: wall.saturating_add(width - into),
                }
            }
            Grid::Months {
                count,
                first,
                shift,
            } => {
                let month = month_of((clock::naive(wall) - TimeDelta::nanoseconds(shift)).date());
                let start = month - (month - first).rem_euclid(count);
                let edge = |month: i32| {
                    let date = NaiveDate::from_ymd_opt(
                        month.div_euclid(12),
                        month.rem_euclid(12) as u32 + 1,
                        1,
                    );
                    let days = clock::days(date.expect("a bucket stays near its time"));
                    let edge = i128::from(days) * i128::from(DAY) + i128::from(shift);
                    edge.clamp(Nanos::MIN.into(), Nanos::MAX.into()) as Nanos
                };
                Span {
                    start: edge(start),
                    end: edge(start + count),
                }
            }
        }
    }
}

pub(super) fn month_of(date: NaiveDate) -> i32 {
    date.year() * 12 + date.month0() as i32
}
