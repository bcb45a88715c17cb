//! A block's sub-blocks: the count, sum and extremes of each quarter-hour, hour, day or month that it meets.

use std::ops::Range;

use crate::wire::{Put, Reader};
use crate::{Result, numbers};
use weir_model::reading::Readings;
use weir_model::summary::{Point, Stats};
use weir_model::time::{Buckets, Every, HOUR, MINUTE, Nanos, SECOND, Span, Zone};

const WIDTHS: [Every; 4] = [
    Every::Clock(15 * MINUTE),
    Every::Clock(HOUR),
    Every::Days(1),
    Every::Months(1),
];
/// A sub-block takes about 20 bytes. It must stand for this many readings, or this many bytes of them.
const SUB_BLOCK_WORTH: usize = 200;

/// The finest sub-blocks that are much smaller than a block of `bytes`, if there are several.
pub(super) fn encode(readings: &Readings, bytes: usize, zone: Zone) -> Option<Vec<u8>> {
    let times = readings.times();
    let most = bytes.max(readings.len()) / SUB_BLOCK_WORTH;
    let whole = Span::through(times[0], times[times.len() - 1]);
    let widths = WIDTHS.into_iter().map(|every| Buckets { every, zone });
    let sub_blocks = widths
        .filter(|buckets| buckets.estimate(whole) < 8.0 * most as f64)
        .find_map(|buckets| divide(times, buckets, most))?;
    if sub_blocks.len() <= 1 {
        return None;
    }
    let mut out = Vec::new();
    let mut last_end = whole.start / SECOND;
    let mut last_width = 0;
    let mut last_count = 0;
    for (span, range) in sub_blocks {
        let stats = Stats::of(readings, range);
        if stats.count == 0 {
            continue;
        }
        let start = span.start / SECOND;
        let end = span.end / SECOND;
        let width = end - start;
        let count = stats.count as i64;
        out.put_signed(start - last_end);
        out.put_signed(width - last_width);
        out.put_signed(count - last_count);
        for value in [stats.sum, stats.min, stats.max] {
            numbers::put_short(&mut out, value);
        }
        last_end = end;
        last_width = width;
        last_count = count;
    }
    Some(out)
}

/// Each bucket that has any of `times`, with their indexes. `None` if there are more than `most`.
fn divide(times: &[Nanos], buckets: Buckets, most: usize) -> Option<Vec<(Span, Range<usize>)>> {
    let mut sub_blocks = Vec::new();
    let mut start = 0;
    while let Some(time) = times.get(start) {
        if sub_blocks.len() >= most {
            return None;
        }
        let span = buckets.around(*time);
        let end = start + times[start..].partition_point(|time| *time < span.end);
        sub_blocks.push((span, start..end));
        start = end;
    }
    Some(sub_blocks)
}

/// The sub-blocks of the block that spans `whole`. Their `m2` and the values of `first` and `last` are not
/// known, and the times of those only bound the readings.
pub(super) fn decode(bytes: &[u8], whole: Span) -> Result<Vec<Stats>> {
    let mut reader = Reader(bytes);
    let mut sub_blocks = Vec::with_capacity(bytes.len() / 12);
    let mut end = whole.start / SECOND;
    let mut width = 0_i64;
    let mut count = 0_i64;
    while !reader.is_empty() {
        let start = end.wrapping_add(reader.signed()?);
        width = width.wrapping_add(reader.signed()?);
        count = count.wrapping_add(reader.signed()?);
        end = start.wrapping_add(width);
        sub_blocks.push(Stats {
            count: count as u64,
            sum: numbers::read_short(&mut reader)?,
            m2: f64::NAN,
            min: numbers::read_short(&mut reader)?,
            max: numbers::read_short(&mut reader)?,
            first: Point {
                time: start.wrapping_mul(SECOND).max(whole.start),
                value: f64::NAN,
            },
            last: Point {
                time: end.wrapping_mul(SECOND).min(whole.end) - 1,
                value: f64::NAN,
            },
        });
    }
    Ok(sub_blocks)
}
