//! Dates, times, timestamps and intervals.
//!
//! A timestamp is nanoseconds in 64 bits, and is printed cut to microseconds. A *wall* time is what a
//! zone's clocks show, held as the instant at which UTC shows the same. So a `timestamp` without a
//! zone is worked on as a `timestamptz` in UTC.

mod boundaries;
mod buckets;
mod casts;
mod clock;
mod columns;
mod epochs;
mod extract;
mod intervals;
mod make;
mod operators;
mod print;
mod ranges;
mod read;
mod read_interval;
mod units;
mod widths;
pub mod zones;

use crate::Registry;

pub use boundaries::Boundaries;
pub use clock::{checked, date, days, instant, naive, nanos, offset, wall};
pub use extract::is_whole_field;
pub use intervals::{
    add_intervals, divide_interval, length, multiply_interval, subtract_intervals,
};
pub use operators::shifted;
pub use print::print;
pub use read::parse;
pub use read_interval::parse_interval_with;

pub(crate) fn register(all: &mut Registry) {
    buckets::register(all);
    casts::register(all);
    epochs::register(all);
    extract::register(all);
    intervals::register(all);
    make::register(all);
    operators::register(all);
    ranges::register(all);
}
