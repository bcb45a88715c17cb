//! The one generator of bucket boundaries. A boundary never depends on the range asked for.
//!
//! Days, weeks, months and years follow the zone's calendar. A shorter bucket starts whenever the
//! wall clock shows a multiple of its width since midnight, or jumps forward over one. So in Dublin
//! on 2026-10-25 there are 25 hourly buckets, and 6-hour buckets still start at 06:00.

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, Offset, TimeZone};

use super::{DAY, Nanos, SECOND, Span, TimeError, Zone, parse_duration, resolve_local};

/// The width of a bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Every {
    /// Less than a day.
    Clock(Nanos),
    Days(i32),
    Weeks(i32),
    Months(i32),
}

impl Every {
    pub fn parse(text: &str) -> Result<Every, TimeError> {
        let wrong = || TimeError::NotBucketWidth {
            text: text.to_owned(),
        };
        let count = |suffix| {
            text.strip_suffix(suffix)?
                .parse::<i32>()
                .ok()
                .filter(|n| (1..=1200).contains(n))
        };
        if let Some(months) = count("mo").or_else(|| Some(count("y")? * 12)) {
            return Ok(Every::Months(months));
        }
        if let Some(weeks) = count("w") {
            return Ok(Every::Weeks(weeks));
        }
        match parse_duration(text).map_err(|_| wrong())? {
            0 => Err(wrong()),
            width if width < DAY => Ok(Every::Clock(width)),
            width if width % DAY == 0 => Ok(Every::Days((width / DAY) as i32)),
            _ => Err(TimeError::FractionalDays {
                text: text.to_owned(),
            }),
        }
    }

    fn typical_width(self) -> f64 {
        match self {
            Every::Clock(width) => width as f64,
            Every::Days(days) => f64::from(days) * DAY as f64,
            Every::Weeks(weeks) => f64::from(weeks) * 7.0 * DAY as f64,
            Every::Months(months) => f64::from(months) * 30.44 * DAY as f64,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Buckets {
    pub every: Every,
    pub zone: Zone,
}

impl Buckets {
    /// The bucket that holds `time`.
    pub fn around(self, time: Nanos) -> Span {
        if let Every::Clock(width) = self.every {
            return Span {
                start: self.clock_floor(time, width),
                end: self.clock_next(time, width),
            };
        }
        let wall = DateTime::from_timestamp_nanos(time + self.offset(time));
        let mut period = self.period(wall.date_naive());
        // Where clocks go back over midnight, the old date shows again after the new day has begun.
        while self.start_of(period + 1) <= time {
            period += 1;
        }
        Span {
            start: self.start_of(period),
            end: self.start_of(period + 1),
        }
    }

    /// About how many buckets meet `span`, without making them.
    pub fn estimate(self, span: Span) -> f64 {
        (span.end as f64 - span.start as f64) / self.every.typical_width()
    }

    /// The start of every bucket that meets `span`, and then the end of the last.
    pub fn boundaries(self, span: Span) -> Vec<Nanos> {
        let mut edge = self.around(span.start).start;
        let mut edges = vec![edge];
        while edge < span.end && span.start < span.end {
            edge = match self.every {
                Every::Clock(width) => self.clock_next(edge, width),
                _ => self.around(edge).end,
            };
            edges.push(edge);
        }
        edges
    }

    /// What the zone's clocks show at an instant, as the instant at which UTC shows the same.
    pub fn wall(self, time: Nanos) -> Nanos {
        time.saturating_add(self.offset(time))
    }

    fn offset(self, time: Nanos) -> Nanos {
        if self.zone == Zone::UTC {
            return 0;
        }
        let utc = DateTime::from_timestamp_nanos(time).naive_utc();
        let offset = self.zone.offset_from_utc_datetime(&utc).fix();
        Nanos::from(offset.local_minus_utc()) * SECOND
    }

    fn clock_floor(self, time: Nanos, width: Nanos) -> Nanos {
        let offset = self.offset(time);
        let guess = wall_floor(time + offset, width) - offset;
        if self.offset(guess) == offset {
            return guess;
        }
        let change = self.change_between(guess, time);
        if self.starts_bucket(change, width) {
            change
        } else {
            self.clock_floor(change - 1, width)
        }
    }

    fn clock_next(self, time: Nanos, width: Nanos) -> Nanos {
        let offset = self.offset(time);
        let guess = wall_next(time + offset, width) - offset;
        if self.offset(guess) == offset {
            return guess;
        }
        let change = self.change_between(time, guess);
        if self.starts_bucket(change, width) {
            change
        } else {
            self.clock_next(change, width)
        }
    }

    /// The first instant after `before` that has the offset of `after`.
    fn change_between(self, mut before: Nanos, mut after: Nanos) -> Nanos {
        let offset = self.offset(after);
        while after - before > 1 {
            let middle = before + (after - before) / 2;
            if self.offset(middle) == offset {
                after = middle;
            } else {
                before = middle;
            }
        }
        after
    }

    fn starts_bucket(self, change: Nanos, width: Nanos) -> bool {
        let old = change - 1 + self.offset(change - 1);
        let new = change + self.offset(change);
        wall_floor(new, width) == new || wall_next(old, width) <= new
    }

    /// Counts calendar buckets: days from 1970-01-01, weeks from the Monday before, months from year 0.
    fn period(self, date: NaiveDate) -> i32 {
        match self.every {
            Every::Days(days) => date.to_epoch_days().div_euclid(days),
            Every::Weeks(weeks) => (date.to_epoch_days() + 3).div_euclid(7 * weeks),
            Every::Months(months) => (date.year() * 12 + date.month0() as i32).div_euclid(months),
            Every::Clock(_) => unreachable!("clock buckets have no calendar period"),
        }
    }

    fn start_of(self, period: i32) -> Nanos {
        let date = match self.every {
            Every::Days(days) if self.zone == Zone::UTC => {
                return Nanos::from(period * days).saturating_mul(DAY);
            }
            Every::Days(days) => NaiveDate::from_epoch_days(period * days),
            Every::Weeks(weeks) => NaiveDate::from_epoch_days(period * 7 * weeks - 3),
            Every::Months(months) => {
                NaiveDate::from_ymd_opt(period * months / 12, (period * months % 12 + 1) as u32, 1)
            }
            Every::Clock(_) => unreachable!("clock buckets have no calendar period"),
        };
        let date = date.expect("periods stay near an instant");
        resolve_local(date.and_time(NaiveTime::MIN), self.zone).earliest()
    }
}

fn wall_floor(wall: Nanos, width: Nanos) -> Nanos {
    wall - wall.rem_euclid(DAY) % width
}

fn wall_next(wall: Nanos, width: Nanos) -> Nanos {
    (wall_floor(wall, width) + width).min(wall - wall.rem_euclid(DAY) + DAY)
}
