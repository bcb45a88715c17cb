//! A block's grid: the count, sum and extremes of each quarter-hour, hour, day or month that it meets.

use crate::format::wire::{Put, Reader};
use crate::format::{Result, numbers};
use crate::reading::Readings;
use crate::summary::{Point, Stats};
use crate::time::{Buckets, Every, HOUR, MINUTE, SECOND, Span, Zone};

const WIDTHS: [Every; 4] = [Every::Clock(15 * MINUTE), Every::Clock(HOUR), Every::Days(1), Every::Months(1)];
/// A cell takes about 20 bytes. It must stand for this many readings, or this many bytes of them.
const CELL_WORTH: usize = 200;

/// The finest grid that is much smaller than a block of `bytes`, if that has several cells.
pub(super) fn encode(readings: &Readings, bytes: usize, zone: Zone) -> Option<Vec<u8>> {
    let (times, most) = (readings.times(), bytes.max(readings.len()) / CELL_WORTH);
    let whole = Span::through(times[0], times[times.len() - 1]);
    let widths = WIDTHS.into_iter().map(|every| Buckets { every, zone });
    let cells = widths.filter(|buckets| buckets.estimate(whole) < 8.0 * most as f64).find_map(|buckets| {
        let (mut cells, mut start) = (Vec::new(), 0);
        while let Some(time) = times.get(start).filter(|_| cells.len() < most) {
            let span = buckets.around(*time);
            let end = start + times[start..].partition_point(|time| *time < span.end);
            cells.push((span, start..end));
            start = end;
        }
        (start == times.len()).then_some(cells)
    });
    let (mut out, mut before) = (Vec::new(), (whole.start / SECOND, 0, 0));
    for (span, range) in cells.filter(|cells| cells.len() > 1)? {
        let (stats, start, end) = (Stats::of(readings, range), span.start / SECOND, span.end / SECOND);
        if stats.count > 0 {
            for difference in [start - before.0, end - start - before.1, stats.count as i64 - before.2] {
                out.put_signed(difference);
            }
            [stats.sum, stats.min, stats.max]
                .into_iter()
                .for_each(|value| numbers::put_short(&mut out, value));
            before = (end, end - start, stats.count as i64);
        }
    }
    Some(out)
}

/// The cells of the block that spans `whole`. Their `m2` and the values of `first` and `last` are not
/// known, and the times of those only bound the readings.
pub(super) fn decode(bytes: &[u8], whole: Span) -> Result<Vec<Stats>> {
    let (mut reader, mut cells) = (Reader(bytes), Vec::with_capacity(bytes.len() / 12));
    let (mut end, mut width, mut count) = (whole.start / SECOND, 0_i64, 0_i64);
    while !reader.is_empty() {
        let start = end.wrapping_add(reader.signed()?);
        (width, count) = (width.wrapping_add(reader.signed()?), count.wrapping_add(reader.signed()?));
        end = start.wrapping_add(width);
        cells.push(Stats {
            count: count as u64,
            sum: numbers::read_short(&mut reader)?,
            m2: f64::NAN,
            min: numbers::read_short(&mut reader)?,
            max: numbers::read_short(&mut reader)?,
            first: Point { time: start.wrapping_mul(SECOND).max(whole.start), value: f64::NAN },
            last: Point { time: end.wrapping_mul(SECOND).min(whole.end) - 1, value: f64::NAN },
        });
    }
    Ok(cells)
}
