//! The naive model of curves: a whole series in a vector, cut into pieces, and every piece laid against
//! every bucket. It knows nothing of blocks, summaries or ranges.
//!
//! A counter's pieces are those of one walk over all of it. `faults` checks that walk against the truth.

use std::collections::BTreeSet;

use weir_model::curve::{Behaviour, Counter};
use weir_model::reading::Quality;
use weir_model::time::{Nanos, SECOND};

use crate::registers;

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
        Behaviour::Direction { .. } => panic!("directions are checked by their worked values"),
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
    let mut pieces: Vec<Piece> = usable.iter().map(piece).collect();
    let mut overlaps = Vec::new();
    let timed: Vec<&Piece> = pieces
        .iter()
        .filter(|piece| matches!(piece.shape, Shape::Even(_)))
        .collect();
    for (index, later) in timed.iter().enumerate() {
        for earlier in &timed[..index] {
            let end = earlier.end.min(later.end);
            if end - later.start > (later.end - later.start) / 10 {
                overlaps.push(Piece {
                    start: later.start,
                    end,
                    shape: Shape::Lump(0.0),
                    flags: vec!["suspect"],
                });
            }
        }
    }
    pieces.extend(overlaps);
    pieces
}

fn counter(usable: &[Entry], rules: &Counter) -> Vec<Piece> {
    let times: Vec<Nanos> = usable.iter().map(|entry| entry.time).collect();
    if times.len() < 2 {
        return Vec::new();
    }
    let mut pieces = Vec::new();
    for (step, ends) in registers::walk(rules, usable, &times)
        .iter()
        .zip(times.windows(2))
    {
        pieces.push(Piece {
            start: ends[0],
            end: ends[1],
            shape: if step.covered > 0 {
                Shape::Even(step.amount)
            } else {
                Shape::Lump(0.0)
            },
            flags: step.flags.names().collect(),
        });
    }
    pieces
}
