//! Says which readings of a neighbourhood are false.
//!
//! A **glitch** is a run of readings that the register jumps into and jumps out of, and without which
//! it goes on. Every glitch has a fall at one end, so only falls are looked into. Of the run before
//! the fall (a spike) and the run after it (a dip), the shorter is the false one.

use std::ops::Range;

use super::{Counter, Register, SLACK, SMALL_FALL, is_within_window};
use crate::curve::Flags;
use crate::time::{DAY, HOUR, Nanos};

/// The share of its depth that a glitch is entered or left by, in one step.
const JUMP: f64 = 0.9;
/// A register that falls so often, with no rise between, runs backwards.
const BACKWARDS_FALLS: usize = 3;
/// A search ends after this many more falls, or a register that mostly falls would take quadratic time.
const MOST_FALLS: usize = 16;
/// The default `jitter`, in the register's smallest steps.
const JITTER_STEPS: f64 = 10.0;
/// A register that `resets` comes back to any value in time, so its glitches must be this short.
const BRIEF: Nanos = 3 * HOUR;
/// A `net` register's glitch is this many times its median step: in general, among long steps, and
/// where it reads exactly zero.
const NET_JUMP: f64 = 100.0;
const NET_LONG_JUMP: f64 = 10.0;
const NET_ZERO_JUMP: f64 = 3.0;

#[derive(Clone, Copy)]
pub(super) struct Verdict {
    /// What the register is taken to show: more than the reading while a small fall is ignored.
    /// `None` for a false reading.
    pub value: Option<f64>,
    /// For the step into it.
    pub flags: Flags,
}

impl Verdict {
    pub fn as_read(reading: &Register) -> Verdict {
        Verdict {
            value: Some(reading.value),
            flags: Flags::NONE,
        }
    }
}

/// One verdict for each reading.
pub(super) fn judge(counter: &Counter, readings: &[Register]) -> Vec<Verdict> {
    let mut search = Search {
        counter,
        readings,
        verdicts: readings.iter().map(Verdict::as_read).collect(),
        accepted: Vec::new(),
        resolution: 0.0,
    };
    let only_rises = counter.max_rate.is_none()
        && counter.replacements.is_empty()
        && changes(readings).all(|change| change >= 0.0);
    if counter.net {
        search.drop_excursions();
    } else if !only_rises {
        search.run();
    }
    search.verdicts
}

fn changes(readings: &[Register]) -> impl Iterator<Item = f64> {
    readings
        .windows(2)
        .map(|pair| pair[1].value - pair[0].value)
}

/// Such steps vary far less than those of an hour or a day.
fn is_long(from: Register, to: Register) -> bool {
    to.time.saturating_sub(from.time) >= 7 * DAY
}

fn rate(from: Register, to: Register) -> f64 {
    (to.value - from.value).abs() / to.time.abs_diff(from.time) as f64
}

struct Search<'a> {
    counter: &'a Counter,
    readings: &'a [Register],
    verdicts: Vec<Verdict>,
    /// The indexes of the present meter's readings that have been accepted so far.
    accepted: Vec<usize>,
    /// The smallest rise in the neighbourhood, or 0.
    resolution: f64,
}

impl Search<'_> {
    fn run(&mut self) {
        let rises = changes(self.readings).filter(|change| *change > 0.0);
        self.resolution = rises.reduce(f64::min).unwrap_or(0.0);
        if !self.counter.resets {
            self.mark_backwards();
        }
        let mut index = 0;
        while index < self.readings.len() {
            index = self.take(index);
        }
    }

    fn mark_backwards(&mut self) {
        let mut falls = Vec::new();
        for (index, change) in (1..).zip(changes(self.readings).chain([f64::INFINITY])) {
            let noise = self
                .resolution
                .min(SMALL_FALL * self.readings[index - 1].value.abs());
            if change < -noise * SLACK {
                falls.push(index);
            } else if change > 0.0 {
                if falls.len() >= BACKWARDS_FALLS {
                    for fall in &falls {
                        self.verdicts[*fall].flags = Flags::BACKWARDS;
                    }
                }
                falls.clear();
            }
        }
    }

    /// An accepted reading, with the value that it is taken to have.
    fn taken(&self, index: usize) -> Register {
        let reading = self.readings[index];
        Register {
            value: self.verdicts[index].value.unwrap_or(reading.value),
            ..reading
        }
    }

    fn accept(&mut self, index: usize, value: f64) -> usize {
        self.verdicts[index].value = Some(value);
        self.accepted.push(index);
        index + 1
    }

    fn drop_run(&mut self, run: Range<usize>) -> usize {
        for verdict in &mut self.verdicts[run.clone()] {
            verdict.value = None;
        }
        run.end
    }

    /// Decides about one reading, and gives the next to decide about.
    fn take(&mut self, index: usize) -> usize {
        let counter = self.counter;
        let reading = self.readings[index];
        let Some(&previous) = self.accepted.last() else {
            return self.accept(index, reading.value);
        };
        let last = self.taken(previous);
        if let Some(replacement) = counter.replaced(last.time, reading.time).last() {
            let fitted = Register {
                time: replacement.time,
                value: replacement.new_initial,
                ..reading
            };
            if reading.value < fitted.value
                && let Some(end) = self.dip(fitted, previous, index)
            {
                return self.drop_run(index..end);
            }
            self.accepted.clear();
            return self.accept(index, reading.value);
        }
        if reading.value < last.value {
            return self.take_fall(previous, index);
        }
        let is_early = !counter.rises(last, reading)
            && self.readings.get(index + 1).is_some_and(|next| {
                counter.rises(last, *next) && counter.replaced(last.time, next.time).is_empty()
            });
        if is_early {
            return self.drop_run(index..index + 1);
        }
        self.accept(index, reading.value)
    }

    fn take_fall(&mut self, previous: usize, index: usize) -> usize {
        let reading = self.readings[index];
        let last = self.taken(previous);
        if reading.value >= self.readings[previous].value {
            // It is on its way back up from a fall that was ignored.
            return self.accept(index, last.value);
        }
        let fall = (last.value - reading.value) / SLACK;
        let small = SMALL_FALL * last.value.abs();
        let given = self.counter.jitter;
        // Among monthly reads the smallest step is a month's use, and a fall is a slip of the pen.
        let flicker = if is_long(last, reading) {
            0.0
        } else {
            small.min(JITTER_STEPS * self.resolution)
        };
        let is_jitter = fall <= given.unwrap_or(flicker);
        let is_small = given.is_none() && fall <= small;
        if !self.verdicts[index].flags.has(Flags::BACKWARDS) {
            if is_jitter && !(given.is_none() && self.ends_lone_spike(index)) {
                return self.accept(index, last.value);
            }
            if let Some(next) = self.drop_glitch(previous, index) {
                return next;
            }
            if is_small {
                self.verdicts[index].flags = Flags::GLITCH;
            }
        }
        let value = if is_jitter || is_small {
            last.value
        } else {
            reading.value
        };
        self.accept(index, value)
    }

    /// Whether a fall undoes most of the step before it, and the next reading does not regain it.
    fn ends_lone_spike(&self, index: usize) -> bool {
        let [.., foot, peak] = self.accepted[..] else {
            return false;
        };
        let foot = self.taken(foot).value;
        let peak = self.taken(peak).value;
        let value = self.readings[index].value;
        let stays_down = self
            .readings
            .get(index + 1)
            .is_some_and(|next| next.value < peak);
        stays_down && foot < value && value - foot <= peak - value
    }

    /// Drops the shorter of the two runs that could explain a fall. Gives the next reading to decide about.
    fn drop_glitch(&mut self, previous: usize, index: usize) -> Option<usize> {
        let dip = self.dip(self.taken(previous), previous, index);
        // A longer spike would lose, and looking for one at every dropout would take quadratic time.
        let longest = dip.map_or(usize::MAX, |end| self.length(index..end));
        let Some(foot) = self.spike(index, longest) else {
            return dip.map(|end| self.drop_run(index..end));
        };
        let spike = &self.accepted[foot + 1..];
        if let Some(end) = dip {
            let entry = rate(self.taken(self.accepted[foot]), self.taken(spike[0]));
            let exit = rate(self.readings[end - 1], self.readings[end]);
            let length = self.length(index..end);
            if length < spike.len() || (length == spike.len() && exit > entry) {
                return Some(self.drop_run(index..end));
            }
        }
        let first = spike[0];
        self.accepted.truncate(foot + 1);
        Some(self.drop_run(first..index))
    }

    /// Senders put zero or less where they have no value, so those add nothing to a run's length.
    fn length(&self, run: Range<usize>) -> usize {
        let readings = self.readings[run].iter();
        readings.filter(|reading| reading.value > 0.0).count()
    }

    /// Whether all between two readings may be false.
    fn may_bridge(&self, from: usize, to: usize) -> bool {
        let start = self.readings[from].time;
        let end = self.readings[to].time;
        let is_brief = end.saturating_sub(start) <= BRIEF;
        is_within_window(start, end, to - from - 1) && (is_brief || !self.counter.resets)
    }

    /// If the reading at `index` has come down from a spike, the place in `accepted` of the reading before that.
    fn spike(&self, index: usize, longest: usize) -> Option<usize> {
        let counter = self.counter;
        let reading = self.readings[index];
        let peak = self.taken(*self.accepted.last()?).value;
        for (place, pair) in self.accepted.windows(2).enumerate().rev().take(longest) {
            let foot = self.taken(pair[0]);
            let first = self.taken(pair[1]).value;
            if first <= reading.value || foot.value > first || !self.may_bridge(pair[0], index) {
                return None;
            }
            let level = match counter.turnover(foot.value, reading.value) {
                _ if foot.value <= reading.value => reading.value,
                Some(amount) if foot.value + amount < first => foot.value + amount,
                _ => continue,
            };
            let jumps = (first - foot.value) * SLACK >= JUMP * (peak - level);
            // Readings that rise from a zero are more likely the register than a spike on it.
            let goes_on = foot.value > 0.0 && level <= 2.0 * foot.value;
            let is_one_value = first == peak && !counter.resets;
            return (jumps && (goes_on || is_one_value)).then_some(place);
        }
        None
    }

    /// If a dip from `last` begins at `index`, the index of the reading after it.
    fn dip(&self, last: Register, previous: usize, index: usize) -> Option<usize> {
        let counter = self.counter;
        let mut depth = 0.0_f64;
        let mut length = 0;
        let mut falls = 0;
        for end in index + 1..self.readings.len() {
            let inside = self.readings[end - 1];
            let after = self.readings[end];
            depth = depth.max(last.value - inside.value);
            length += usize::from(inside.value > 0.0);
            falls += usize::from(after.value < inside.value);
            let is_replaced = !counter.replaced(last.time, after.time).is_empty();
            if is_replaced || falls > MOST_FALLS || !self.may_bridge(previous, end) {
                return None;
            }
            let jumps = (after.value - inside.value).abs() * SLACK >= JUMP * depth;
            if jumps && counter.turnover(last.value, after.value).is_some() {
                return Some(end);
            }
            let rise = after.value - last.value;
            let is_back = after.value > 0.0 && -rise <= (1.0 - JUMP) * depth.min(last.value);
            // A spike among the readings of a new meter is not the old one coming back.
            let goes_on = rise <= last.value || (length <= 1 && !counter.resets);
            if (is_back || rise == 0.0) && goes_on && counter.is_within_max_rate(rise, last, after)
            {
                return (jumps || length == 0).then_some(end);
            }
        }
        None
    }

    /// A `net` register may fall, so only a run that is entered by a very large step is a glitch.
    fn drop_excursions(&mut self) {
        let steps = changes(self.readings).map(f64::abs);
        let mut steps: Vec<f64> = steps.filter(|step| *step > 0.0).collect();
        if steps.is_empty() || self.counter.resets {
            return;
        }
        let middle = (steps.len() - 1) / 2;
        let median = *steps.select_nth_unstable_by(middle, f64::total_cmp).1;
        let mut index = 1;
        while let Some(reading) = self.readings.get(index) {
            let last = self.readings[index - 1];
            let depth = (reading.value - last.value).abs();
            let least = if reading.value == 0.0 {
                NET_ZERO_JUMP * median
            } else if is_long(last, *reading) {
                NET_LONG_JUMP * median
            } else {
                (NET_JUMP * median).max(last.value.abs() / 2.0)
            };
            if depth > least
                && let Some(end) = self.excursion(index, depth)
            {
                index = self.drop_run(index..end);
            }
            index += 1;
        }
    }

    /// If a run that begins `depth` away at `index` comes back in one step, the index of the reading after it.
    fn excursion(&self, index: usize, depth: f64) -> Option<usize> {
        let last = self.readings[index - 1];
        let mut within =
            (index + 1..self.readings.len()).take_while(|end| self.may_bridge(index - 1, *end));
        let end =
            within.find(|end| (self.readings[*end].value - last.value).abs() < depth / 2.0)?;
        let after = self.readings[end];
        let jumps = (after.value - self.readings[end - 1].value).abs() >= JUMP * depth;
        (jumps && self.counter.replaced(last.time, after.time).is_empty()).then_some(end)
    }
}
