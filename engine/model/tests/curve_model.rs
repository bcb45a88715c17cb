//! The naive model of curves: a whole series in a vector, cut into pieces, and every piece laid against
//! every bucket. It knows nothing of blocks or summaries.

use std::collections::BTreeSet;

use weir_model::curve::{Behaviour, Counter};
use weir_model::reading::Quality;
use weir_model::time::{DAY, HOUR, Nanos, SECOND};

const W: Nanos = DAY;

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub time: Nanos,
    pub value: f64,
    pub quality: Quality,
    pub duration: Nanos,
}

#[derive(Clone, Debug, Default)]
pub struct Bucket {
    pub covered: Nanos,
    pub amount: f64,
    pub below: f64,
    pub above: f64,
    pub flags: BTreeSet<&'static str>,
}

#[derive(Clone, Copy)]
enum Shape {
    /// An amount, spread evenly.
    Even(f64),
    /// An amount that covers no time.
    Lump(f64),
    /// A level, from one value to another.
    Line(f64, f64),
}

struct Piece {
    start: Nanos,
    end: Nanos,
    shape: Shape,
    flags: Vec<&'static str>,
}

pub fn buckets(
    behaviour: &Behaviour,
    series: &[Entry],
    until: Nanos,
    edges: &[Nanos],
    base: Option<f64>,
) -> Vec<Bucket> {
    let usable: Vec<Entry> = series
        .iter()
        .copied()
        .filter(|entry| entry.quality != Quality::Bad)
        .collect();
    let pieces = match behaviour {
        Behaviour::Sample { max_gap } => sample(&usable, *max_gap),
        Behaviour::Step { max_gap } => step(series, *max_gap, until),
        Behaviour::Counter(rules) => counter(&usable, rules),
        Behaviour::Interval { duration } => interval(&usable, *duration),
    };
    edges
        .windows(2)
        .map(|pair| bucket(&pieces, pair[0], pair[1], base))
        .collect()
}

fn bucket(pieces: &[Piece], from: Nanos, to: Nanos, base: Option<f64>) -> Bucket {
    let mut bucket = Bucket::default();
    let mut reached = from;
    for piece in pieces {
        let start = piece.start.max(from);
        let end = piece.end.min(to);
        if start >= end {
            continue;
        }
        let share = |time: Nanos| (time - piece.start) as f64 / (piece.end - piece.start) as f64;
        bucket.flags.extend(piece.flags.iter().copied());
        match piece.shape {
            Shape::Lump(amount) => {
                bucket.amount += amount;
                continue;
            }
            Shape::Even(amount) => bucket.amount += amount * (share(end) - share(start)),
            Shape::Line(first, last) => {
                let [a, b] = [start, end].map(|time| first + (last - first) * share(time));
                let seconds = (end - start) as f64 / SECOND as f64;
                bucket.amount += (a + b) / 2.0 * seconds;
                if let Some(base) = base {
                    bucket.above += mean_above_zero(a - base, b - base) * seconds;
                    bucket.below += mean_above_zero(base - a, base - b) * seconds;
                }
            }
        }
        // Time that two pieces share is covered once.
        bucket.covered += (end - start.max(reached)).max(0);
        reached = reached.max(end);
    }
    bucket
}

/// The mean of a straight line in which whatever is below zero counts as zero.
fn mean_above_zero(a: f64, b: f64) -> f64 {
    let low = a.min(b);
    let high = a.max(b);
    if low >= 0.0 {
        (low + high) / 2.0
    } else if high <= 0.0 {
        0.0
    } else {
        high * high / (2.0 * (high - low))
    }
}

fn estimated(entries: &[Entry]) -> Vec<&'static str> {
    if entries
        .iter()
        .any(|entry| entry.quality == Quality::Estimated)
    {
        vec!["estimated"]
    } else {
        vec![]
    }
}

fn sample(usable: &[Entry], max_gap: Nanos) -> Vec<Piece> {
    let line = |pair: &[Entry]| Piece {
        start: pair[0].time,
        end: pair[1].time,
        shape: Shape::Line(pair[0].value, pair[1].value),
        flags: estimated(pair),
    };
    usable
        .windows(2)
        .filter(|pair| pair[1].time - pair[0].time <= max_gap)
        .map(line)
        .collect()
}

fn step(series: &[Entry], max_gap: Nanos, until: Nanos) -> Vec<Piece> {
    let held = |(index, entry): (usize, &Entry)| Piece {
        start: entry.time,
        end: series
            .get(index + 1)
            .map_or(until, |next| next.time)
            .min(entry.time.saturating_add(max_gap)),
        shape: Shape::Line(entry.value, entry.value),
        flags: estimated(&[*entry]),
    };
    series
        .iter()
        .enumerate()
        .filter(|(_, entry)| entry.quality != Quality::Bad)
        .map(held)
        .collect()
}

fn interval(usable: &[Entry], usual: Nanos) -> Vec<Piece> {
    let piece = |entry: &Entry| {
        let start = entry.time;
        let mut flags = estimated(&[*entry]);
        let duration = if entry.duration > 0 {
            entry.duration
        } else {
            usual
        };
        if duration > 0 {
            return Piece {
                start,
                end: start + duration,
                shape: Shape::Even(entry.value),
                flags,
            };
        }
        flags.push("no_duration");
        Piece {
            start,
            end: start + 1,
            shape: Shape::Lump(entry.value),
            flags,
        }
    };
    usable.iter().map(piece).collect()
}

/// An accepted reading of a counter, and the step into it.
struct Accepted {
    entry: Entry,
    added: Option<f64>,
    flags: Vec<&'static str>,
}

fn counter(usable: &[Entry], rules: &Counter) -> Vec<Piece> {
    let Some(first) = usable.first() else {
        return Vec::new();
    };
    let mut accepted = vec![Accepted {
        entry: *first,
        added: None,
        flags: Vec::new(),
    }];
    let mut rest = &usable[1..];
    while !rest.is_empty() {
        let step = consider(rules, &mut accepted, rest);
        rest = &rest[rest.partition_point(|entry| entry.time <= step.entry.time)..];
        accepted.push(step);
    }
    let piece = |pair: &[Accepted]| {
        let from = pair[0].entry;
        let to = pair[1].entry;
        let mut flags = pair[1].flags.clone();
        if pair[1].added.is_some() {
            flags.extend(estimated(&[from, to]));
            flags.extend((to.time - from.time > rules.max_gap).then_some("estimated"));
        }
        let shape = pair[1].added.map_or(Shape::Lump(0.0), Shape::Even);
        Piece {
            start: from.time,
            end: to.time,
            shape,
            flags,
        }
    };
    accepted.windows(2).map(piece).collect()
}

fn at_most(value: f64, limit: f64) -> bool {
    value <= limit + 1e-9 * limit.abs()
}

fn possible(rules: &Counter, rise: f64, elapsed: Nanos) -> bool {
    rules
        .max_rate
        .is_none_or(|rate| at_most(rise, rate * elapsed as f64 / HOUR as f64))
}

/// The use, if `high` is in the top tenth of the modulus and `low` in the bottom tenth.
fn rolled(rules: &Counter, high: f64, low: f64) -> Option<f64> {
    let modulus = rules.modulus?;
    ((0.9 * modulus..=modulus).contains(&high) && (0.0..0.1 * modulus).contains(&low))
        .then_some(modulus - high + low)
}

/// Applies the first rule that fits to the first of `rest`.
fn consider(rules: &Counter, accepted: &mut Vec<Accepted>, rest: &[Entry]) -> Accepted {
    let h = accepted[accepted.len() - 1].entry;
    let v = rest[0];
    let fall = h.value - v.value;
    let add = |entry: Entry, amount: f64, flags: &[&'static str]| Accepted {
        entry,
        added: Some(amount),
        flags: flags.to_vec(),
    };
    let rises =
        |to: &Entry| to.value >= h.value && possible(rules, to.value - h.value, to.time - h.time);
    let replaced = |to: Nanos| {
        rules
            .replacements
            .iter()
            .filter(move |one| h.time < one.time && one.time <= to)
    };

    // Rule 1.
    if replaced(v.time).next().is_some() {
        let mut used = 0.0;
        let mut register = h.value;
        for one in replaced(v.time) {
            used += one.old_final.unwrap_or(register) - register;
            register = one.new_initial;
        }
        return add(v, used + v.value - register, &["replaced"]);
    }
    // A net register may turn over in either direction.
    if rules.net {
        return match (
            rolled(rules, h.value, v.value),
            rolled(rules, v.value, h.value),
        ) {
            (Some(amount), _) => add(v, amount, &["rollover"]),
            (_, Some(amount)) => add(v, -amount, &["rollover"]),
            _ => add(v, -fall, &[]),
        };
    }
    // Rules 2, 3 and 4.
    if rises(&v) {
        return add(v, -fall, &[]);
    }
    if fall > 0.0 && at_most(fall, rules.jitter.unwrap_or(h.value.abs() * 0.001)) {
        return add(
            Entry {
                value: h.value,
                ..v
            },
            0.0,
            &[],
        );
    }
    if fall > 0.0 && rules.resets {
        return add(v, v.value, &["reset"]);
    }
    // Rule 5. A peak does not reach back over a replacement.
    if fall > 0.0
        && let Some(foot) = accepted.iter().rposition(|one| one.entry.value <= v.value)
    {
        let peak = &accepted[foot + 1..];
        if peak
            .iter()
            .all(|one| v.time - one.entry.time <= W && !one.flags.contains(&"replaced"))
            && at_most(0.9 * fall, peak[0].entry.value - accepted[foot].entry.value)
        {
            accepted.truncate(foot + 1);
            let mut again = consider(rules, accepted, rest);
            again.flags.push("glitch");
            return again;
        }
    }
    // Rule 6. W counts from v, and a reading of the next meter explains nothing.
    let in_reach =
        |later: &Entry| later.time - v.time <= W && replaced(later.time).next().is_none();
    let regained = |later: &Entry| fall > 0.0 && later.value - v.value > fall / 2.0;
    let decisive = rest[1..]
        .iter()
        .find(|later| !in_reach(later) || rises(later) || regained(later));
    if let Some(later) = decisive.filter(|later| in_reach(later) && rises(later)) {
        return add(*later, later.value - h.value, &["glitch"]);
    }
    // Rules 7, 8 and 9.
    let mut step = if let Some(amount) = rolled(rules, h.value, v.value) {
        add(v, amount, &["rollover"])
    } else if fall > 0.0 && rules.max_rate.is_some() && possible(rules, v.value, v.time - h.time) {
        add(v, v.value, &["reset"])
    } else {
        Accepted {
            entry: v,
            added: None,
            flags: vec!["rebased"],
        }
    };
    if fall > 0.0 && decisive.is_none() && rest[rest.len() - 1].time - v.time < W {
        step.flags.push("provisional");
    }
    step
}
