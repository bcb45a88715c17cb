//! Random series of each kind, cut into random blocks, against the naive model.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;

use fastrand::Rng;
use weir_model::curve::{Behaviour, Counter, Ledger, Replacement, Stretch};
use weir_model::reading::{Quality, Slice};
use weir_model::summary::Summary;
use weir_model::time::{DAY, HOUR, MINUTE, Nanos, SECOND, Span};

use crate::curve_model::{self, Bucket, Entry};
use crate::registers;

const START: Nanos = 20_000 * DAY;

struct Block<'a> {
    slice: Slice,
    summarised: bool,
    /// Counts the blocks of several readings that were handed over and not decoded.
    spared: Option<&'a Cell<usize>>,
}

impl Stretch for Block<'_> {
    type Error = Infallible;

    fn span(&self) -> Span {
        let times = self.slice.times();
        Span::through(times[0], times[times.len() - 1])
    }

    fn summary(&self) -> Option<Summary> {
        let Slice { readings, range } = &self.slice;
        (self.summarised && readings.all_good(range.clone()))
            .then(|| Summary::of(readings, range.clone()))
    }

    fn load(self) -> Result<Slice, Infallible> {
        if let Some(spared) = self.spared {
            spared.set(spared.get() - 1);
        }
        Ok(self.slice)
    }
}

struct Case {
    behaviour: Behaviour,
    series: Vec<Entry>,
    until: Nanos,
    base: Option<f64>,
}

impl Case {
    fn new(behaviour: Behaviour, series: Vec<Entry>, random: &mut Rng) -> Case {
        let until = series[series.len() - 1].time + random.i64(0..48) * HOUR;
        let base = if behaviour.is_meter() {
            None
        } else {
            pick(random, &[None, Some(0.0), Some(15.5)])
        };
        Case {
            behaviour,
            series,
            until,
            base,
        }
    }

    /// Buckets around the whole series, or around a part of it.
    fn edges(&self, random: &mut Rng) -> Vec<Nanos> {
        let mut from = START - DAY;
        let mut to = self.until + DAY;
        if random.u8(..3) == 0 {
            from = random.i64(from..to);
            to = random.i64(from + 1..=to);
        }
        let width = pick(
            random,
            &[HOUR, 97 * MINUTE, 6 * HOUR, DAY, DAY, 7 * DAY, 400 * DAY],
        );
        (from / width..=to / width + 1)
            .map(|index| index * width)
            .collect()
    }

    /// Walks the series in random blocks. `spared` grows by those in range that a summary stood in for.
    fn walk(&self, edges: &[Nanos], random: &mut Rng, spared: &Cell<usize>) -> Vec<Bucket> {
        let readings = Arc::new(registers::readings(&self.series));
        let mut ledger = Ledger::new(edges, self.base);
        let asked = ledger.span();
        let mut start = 0_usize;
        let longest = pick(random, &[2, 6, 20, 80]);
        let summaries = pick(random, &[0, 3, 4, 4]);
        let next = || {
            if start == readings.len() {
                return Ok(None);
            }
            let range = start..readings.len().min(start + random.usize(1..=longest));
            start = range.end;
            let counted = range.len() > 1 && asked.contains(readings.times()[range.start]);
            spared.set(spared.get() + usize::from(counted));
            Ok(Some(Block {
                slice: Slice {
                    readings: readings.clone(),
                    range,
                },
                summarised: random.u8(..4) < summaries,
                spared: counted.then_some(spared),
            }))
        };
        self.behaviour
            .walk::<Block>(next, self.until, &mut ledger)
            .unwrap();
        let buckets = ledger.tallies.iter().map(|tally| Bucket {
            covered: tally.covered,
            amount: tally.amount,
            below: tally.below,
            above: tally.above,
            flags: tally.flags.names().collect(),
        });
        buckets.collect()
    }
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// A multiple of a quarter below `limit`. Such values add up exactly, and often land right on a limit.
fn quarters(random: &mut Rng, limit: u32) -> f64 {
    f64::from(random.u32(..limit * 4)) / 4.0
}

/// Readings at a pace, with gaps and doubtful qualities. Their values are yet to be set.
fn timeline(random: &mut Rng, pace: Nanos) -> Vec<Entry> {
    let steady = random.bool();
    let doubts = pick(random, &[10, 60, 100_000]);
    let mut time = START;
    let length = random.usize(1..=200);
    let entry = |_: usize| {
        time += match random.u8(..80) {
            0 => pick(random, &[3 * HOUR, DAY, DAY + 1, 30 * HOUR]),
            _ if steady => pace,
            _ => random.i64(1..=2 * pace / SECOND) * SECOND,
        };
        let quality = match random.u32(..doubts) {
            0 => Quality::Bad,
            1 => Quality::Estimated,
            _ => Quality::Good,
        };
        Entry {
            time,
            value: 0.0,
            quality,
            duration: 0,
        }
    };
    (0..length).map(entry).collect()
}

fn faulty_counter(random: &mut Rng) -> Case {
    let mut rules = Counter {
        max_gap: pick(random, &[DAY, DAY, 90 * MINUTE]),
        modulus: pick(random, &[None, Some(1000.0), Some(100_000.0)]),
        max_rate: pick(random, &[None, None, Some(20.0), Some(400.0)]),
        jitter: pick(random, &[None, None, Some(0.0), Some(1.0)]),
        resets: random.u8(..7) == 0,
        net: random.u8(..7) == 0,
        replacements: Vec::new(),
    };
    let pace = pick(random, &[15 * MINUTE, HOUR, HOUR, 5 * HOUR, DAY]);
    let mut series = timeline(random, pace);
    let calm = pick(random, &[30, 100, 600]);
    // The steps of an old register are so small a share of it that summaries can stand in.
    let top = pick(random, &[5000.0, 5000.0, 5e7]);
    let mut register: f64 = rules.modulus.unwrap_or(top) - 1.0 - quarters(random, 300);
    // For `left` more readings the meter shows `register * scale + offset`.
    let mut left = 0_i32;
    let mut scale = 1.0_f64;
    let mut offset = 0.0_f64;
    let mut before = START;
    for entry in &mut series {
        register += if random.u8(..3) == 0 {
            0.0
        } else {
            quarters(random, 6)
        };
        register -= if rules.net { 1.5 } else { 0.0 };
        let lasting = pick(random, &[1, 1, 2, 5, 24, 25, 26]);
        match random.u32(..calm) {
            0 => (left, scale, offset) = (lasting, 0.0, 0.0),
            1 => (left, scale, offset) = (lasting, 0.5, 0.0),
            2 => (left, scale, offset) = (lasting, 1.0, 300.125),
            3 => (left, scale, offset) = (lasting, 0.0, 9_999_999.0),
            4 => (left, scale, offset) = (1, 1.0, pick(random, &[-0.25, -1.0, -4.0])),
            5 => register = quarters(random, 5),
            6 => register += 750.0,
            7 | 8 => {
                let old_final = random.bool().then_some(register);
                register = quarters(random, 900);
                let time = if random.bool() {
                    entry.time
                } else {
                    random.i64(before + 1..=entry.time)
                };
                rules.replacements.push(Replacement {
                    time,
                    old_final,
                    new_initial: register,
                });
            }
            _ => {}
        }
        register = rules
            .modulus
            .map_or(register, |modulus| register.rem_euclid(modulus));
        entry.value = if left > 0 {
            (register * scale + offset).max(0.0)
        } else {
            register
        };
        left -= i32::from(left > 0);
        before = entry.time;
    }
    Case::new(Behaviour::Counter(rules), series, random)
}

/// A level that wanders about the base of degree days.
fn levels(random: &mut Rng) -> Vec<Entry> {
    let pace = pick(random, &[MINUTE, 30 * MINUTE, HOUR]);
    let mut series = timeline(random, pace);
    let mut level = 15.5;
    for entry in &mut series {
        level += quarters(random, 4) - 2.0;
        entry.value = level;
    }
    series
}

fn sample(random: &mut Rng) -> Case {
    let behaviour = Behaviour::Sample {
        max_gap: pick(random, &[30 * MINUTE, HOUR, DAY]),
    };
    Case::new(behaviour, levels(random), random)
}

fn step(random: &mut Rng) -> Case {
    let behaviour = Behaviour::Step {
        max_gap: pick(random, &[30 * MINUTE, HOUR, Nanos::MAX, Nanos::MAX]),
    };
    Case::new(behaviour, levels(random), random)
}

/// Amounts that tile, leave holes, overlap, or have no duration of their own.
fn interval(random: &mut Rng) -> Case {
    let mut series = timeline(random, 30 * MINUTE);
    let usual = pick(random, &[0, 10 * MINUTE, 30 * MINUTE, 30 * MINUTE]);
    for entry in &mut series {
        entry.value = quarters(random, 10) - 1.0;
        entry.duration = if random.u8(..40) == 0 {
            pick(random, &[0, MINUTE, 5 * HOUR])
        } else {
            usual
        };
    }
    Case::new(
        Behaviour::Interval {
            duration: pick(random, &[0, 30 * MINUTE, HOUR]),
        },
        series,
        random,
    )
}

#[track_caller]
fn assert_same(found: &[Bucket], expected: &[Bucket], context: &str) {
    let close = |a: f64, b: f64| (a - b).abs() <= 1e-5 + 1e-9 * b.abs();
    assert_eq!(found.len(), expected.len(), "{context}");
    for (index, (a, b)) in found.iter().zip(expected).enumerate() {
        let figures =
            close(a.amount, b.amount) && close(a.below, b.below) && close(a.above, b.above);
        assert!(
            figures && a.covered == b.covered && a.flags == b.flags,
            "{context}: bucket {index} is {a:?}, not {b:?}"
        );
    }
}

/// Also checks that the cases were worth running: summaries stood in, and each of `flags` came up.
fn equals_the_model(make: fn(&mut Rng) -> Case, seeds: u64, flags: &[&str]) {
    let spared = Cell::new(0);
    let mut met = BTreeSet::new();
    for seed in 0..seeds {
        let mut random = Rng::with_seed(seed);
        let case = make(&mut random);
        let edges = case.edges(&mut random);
        let expected =
            curve_model::buckets(&case.behaviour, &case.series, case.until, &edges, case.base);
        let context = format!("seed {seed}, {:?}", case.behaviour);
        for _ in 0..4 {
            assert_same(
                &case.walk(&edges, &mut random, &spared),
                &expected,
                &context,
            );
        }
        met.extend(expected.into_iter().flat_map(|bucket| bucket.flags));
    }
    assert!(
        spared.get() > 100,
        "summaries stood in for only {} blocks",
        spared.get()
    );
    assert_eq!(Vec::from_iter(met), flags);
}

#[test]
fn a_faulty_counter_gives_the_same_however_it_is_cut() {
    let flags = [
        "backwards",
        "estimated",
        "glitch",
        "provisional",
        "rebased",
        "replaced",
        "reset",
        "rollover",
        "suspect",
    ];
    equals_the_model(faulty_counter, 1500, &flags);
}

#[test]
fn samples_equal_the_naive_lines_however_they_are_cut() {
    equals_the_model(sample, 400, &["estimated"]);
}

#[test]
fn steps_equal_the_naive_holds_however_they_are_cut() {
    equals_the_model(step, 400, &["estimated"]);
}

#[test]
fn intervals_equal_the_naive_spread_however_they_are_cut() {
    equals_the_model(interval, 400, &["estimated", "no_duration", "suspect"]);
}

#[test]
fn a_bucket_does_not_depend_on_the_range() {
    let kinds: [fn(&mut Rng) -> Case; 5] = [faulty_counter, faulty_counter, sample, step, interval];
    let spared = Cell::new(0);
    for seed in 0..500 {
        let mut random = Rng::with_seed(seed);
        let make = pick(&mut random, &kinds);
        let case = make(&mut random);
        let edges = case.edges(&mut random);
        let all = case.walk(&edges, &mut random, &spared);
        for _ in 0..4 {
            let from = random.usize(..all.len());
            let to = all.len().min(from + random.usize(1..4));
            let part = case.walk(&edges[from..=to], &mut random, &spared);
            assert_same(
                &part,
                &all[from..to],
                &format!("seed {seed}, from bucket {from}"),
            );
        }
    }
}

#[test]
fn a_counter_needs_only_the_readings_that_it_asks_for() {
    let spared = Cell::new(0);
    let mut shortened = 0;
    for seed in 0..600 {
        let mut random = Rng::with_seed(seed);
        let mut case = faulty_counter(&mut random);
        let start = case.series[random.usize(..case.series.len())].time / DAY * DAY;
        let edges = [start, start + DAY];
        let whole = case.walk(&edges, &mut random, &spared);
        let usable = case
            .series
            .iter()
            .filter(|entry| entry.quality != Quality::Bad);
        let times: Vec<Nanos> = usable.map(|entry| entry.time).collect();
        let before = |time| times.partition_point(|other| *other < time);
        let back = |time| {
            let index = before(time).checked_sub(Counter::WINDOW_READINGS);
            Ok::<_, Infallible>(index.map_or(Nanos::MIN, |index| times[index]))
        };
        let ahead = |time| {
            let last = times.get(before(time) + Counter::WINDOW_READINGS - 1);
            Ok::<_, Infallible>(last.map_or(Nanos::MAX, |last| last + 1))
        };
        let needed = Counter::earliest_needed(edges[0], back).unwrap()
            ..Counter::latest_needed(edges[1], ahead).unwrap();
        let all = case.series.len();
        case.series.retain(|entry| needed.contains(&entry.time));
        shortened += usize::from(case.series.len() < all);
        assert_same(
            &case.walk(&edges, &mut random, &spared),
            &whole,
            &format!("seed {seed}"),
        );
    }
    assert!(
        shortened > 50,
        "only {shortened} series were longer than was needed"
    );
}

#[test]
fn a_register_beyond_its_modulus_has_not_rolled_over() {
    let mut random = Rng::with_seed(0);
    let rules = Counter {
        max_gap: DAY,
        modulus: Some(1000.0),
        ..Counter::default()
    };
    let entry = |(hour, value): (i64, f64)| Entry {
        time: START + hour * HOUR,
        value,
        quality: Quality::Good,
        duration: 0,
    };
    let series = (0..).zip([5000.0, 5001.0, 3.0, 5.0]).map(entry).collect();
    let case = Case::new(Behaviour::Counter(rules), series, &mut random);
    let day = &case.walk(&[START, START + DAY], &mut random, &Cell::new(0))[0];
    assert!(
        day.amount == 3.0 && day.flags.contains("rebased"),
        "{day:?}"
    );
}
