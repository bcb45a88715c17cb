//! One fault is put into a register that is otherwise true, and only the kind is set. Its monthly use
//! may be off by what the fault hid, and by no more.

use fastrand::Rng;
use weir_model::curve::{Counter, Flags, Tally};
use weir_model::reading::Quality;
use weir_model::time::{Buckets, DAY, Every, HOUR, Nanos, Span, Zone};

use crate::curve_model::Entry;
use crate::registers;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Dropout,
    Marker,
    Overflow,
    MistypedDigit,
    Restart,
    HigherReplacement,
    LowerReplacement,
}

const FAULTS: [Fault; 7] = [
    Fault::Dropout,
    Fault::Marker,
    Fault::Overflow,
    Fault::MistypedDigit,
    Fault::Restart,
    Fault::HigherReplacement,
    Fault::LowerReplacement,
];

fn entry(time: Nanos, value: f64) -> Entry {
    Entry {
        time,
        value,
        quality: Quality::Good,
        duration: 0,
    }
}

fn calendar(every: &str) -> Buckets {
    Buckets {
        every: Every::parse(every).unwrap(),
        zone: Zone::UTC,
    }
}

/// The first reading in each hour, day or month.
fn read_every(register: &[Entry], every: &str) -> Vec<Entry> {
    let calendar = calendar(every);
    let mut due = Nanos::MIN;
    let mut read = Vec::new();
    for entry in register {
        if entry.time >= due {
            due = calendar.around(entry.time).end;
            read.push(*entry);
        }
    }
    read
}

fn months(series: &[Entry]) -> Vec<Tally> {
    let span = Span::through(series[0].time, series[series.len() - 1].time);
    let counter = Counter {
        max_gap: DAY,
        ..Counter::default()
    };
    registers::walk(&counter, series, &calendar("1mo").boundaries(span))
}

/// One digit is changed, doubled or left out.
fn mistype(value: f64, random: &mut Rng) -> f64 {
    let mut digits = format!("{value:.0}").into_bytes();
    let place = random.usize(..digits.len());
    match random.u8(..3) {
        0 => digits.insert(place, digits[place]),
        1 if digits.len() > 1 => drop(digits.remove(place)),
        _ => digits[place] = b'0' + (digits[place] - b'0' + random.u8(1..10)) % 10,
    }
    String::from_utf8(digits).unwrap().parse().unwrap()
}

/// Gives the true use between the last reading before the fault and the first after it.
fn inject(fault: Fault, series: &mut [Entry], random: &mut Rng) -> f64 {
    let first = random.usize(1..series.len() - 1);
    let Entry { time, value, .. } = series[first];
    let mut end = first + 1;
    if matches!(fault, Fault::Dropout | Fault::Marker | Fault::Overflow) {
        let until = time + random.i64(1..=72) * HOUR;
        end = series
            .partition_point(|entry| entry.time < until)
            .min(series.len() - 1);
    }
    let hidden = series[end].value - series[first - 1].value;
    // A new meter of the same make has one digit more than the old one has come to use.
    let dial = 10_f64.powf(value.max(1.0).log10().ceil() + 1.0);
    let (scale, offset, end) = match fault {
        Fault::Dropout => (0.0, 0.0, end),
        Fault::Marker => (0.0, -9999.0, end),
        Fault::Overflow => (0.0, 4_294_967_295.0, end),
        Fault::MistypedDigit => (0.0, mistype(value, random), end),
        Fault::Restart => (1.0, -value, series.len()),
        Fault::HigherReplacement => (1.0, (random.f64() * (dial - value)).round(), series.len()),
        Fault::LowerReplacement => (1.0, -(random.f64() * value).round(), series.len()),
    };
    for entry in &mut series[first..end] {
        entry.value = entry.value * scale + offset;
    }
    hidden
}

#[derive(Debug, Default)]
struct Outcome {
    trials: usize,
    wrong: Vec<String>,
    unflagged: Vec<String>,
    bursts_lost: Vec<String>,
}

impl Outcome {
    fn try_fault(
        &mut self,
        fault: Fault,
        series: &[Entry],
        truth: &[Tally],
        name: &str,
        random: &mut Rng,
    ) {
        let mut faulty = series.to_vec();
        // A register's own flicker may be judged otherwise once it stands higher or lower.
        let allowed = inject(fault, &mut faulty, random) + 5.0;
        let found = months(&faulty);
        let mut wrong = found
            .iter()
            .zip(truth)
            .filter(|(found, truth)| (found.amount - truth.amount).abs() > allowed)
            .peekable();
        self.trials += 1;
        let Some((found, truth)) = wrong.peek() else {
            return;
        };
        let description = format!(
            "{name}, {fault:?}: {:.0} for {:.0}",
            found.amount, truth.amount
        );
        let warns = |flags: Flags| flags.names().any(|name| name != "estimated");
        if wrong.any(|(found, _)| !warns(found.flags)) {
            self.unflagged.push(description.clone());
        }
        self.wrong.push(description);
    }

    fn try_burst(&mut self, series: &[Entry], truth: &[Tally], name: &str, random: &mut Rng) {
        let total = |months: &[Tally]| months.iter().map(|month| month.amount).sum::<f64>();
        let burst = (30.0 * total(truth) / (series.len() - 1) as f64).round();
        let mut burst_series = series.to_vec();
        for entry in &mut burst_series[random.usize(1..series.len())..] {
            entry.value += burst;
        }
        let counted = total(&months(&burst_series)) - total(truth);
        if counted < burst - 5.0 {
            self.bursts_lost
                .push(format!("{name}: {counted:.0} of {burst:.0}"));
        }
    }
}

fn assert_trial_passes(registers: &[Vec<Entry>]) {
    let mut outcome = Outcome::default();
    for (seed, register) in (0..).zip(registers) {
        let mut random = Rng::with_seed(seed);
        for every in ["1h", "1d", "1mo"] {
            let series = read_every(register, every);
            if series.len() < 6 {
                continue;
            }
            let name = format!("seed {seed}, every {every}");
            let truth = months(&series);
            for fault in FAULTS {
                outcome.try_fault(fault, &series, &truth, &name, &mut random);
            }
            outcome.try_burst(&series, &truth, &name, &mut random);
        }
    }
    println!(
        "{} of {} trials were wrong: {:#?}",
        outcome.wrong.len(),
        outcome.trials,
        outcome.wrong
    );
    assert!(outcome.trials >= 20 * registers.len());
    assert!(outcome.wrong.len() * 50 <= outcome.trials);
    assert_eq!(outcome.unflagged, [""; 0]);
    assert_eq!(outcome.bursts_lost, [""; 0]);
}

/// A year of a building that is some years old, with seasons, idle nights and uneven use.
fn simulated(seed: u64) -> Vec<Entry> {
    let mut random = Rng::with_seed(seed);
    let usual = 10_f64.powf(1.0 + 2.0 * random.f64());
    let mut value = (usual * 8760.0 * (0.5 + 5.0 * random.f64())).round();
    let mut register = Vec::new();
    for hour in 0..8760 {
        let season = 1.0 + 0.7 * (hour as f64 / 8760.0 * std::f64::consts::TAU).cos();
        if hour % 24 >= 6 {
            value += (usual * season * -(1.0 - random.f64()).ln()).round();
        }
        register.push(entry(20_089 * DAY + hour * HOUR, value));
    }
    register
}

#[test]
fn one_fault_in_a_simulated_register_costs_only_what_it_hid() {
    assert_trial_passes(&Vec::from_iter((0..30).map(simulated)));
}

mod real_data {
    use std::collections::BTreeMap;
    use std::io::Read;

    use chrono::NaiveDateTime;

    use super::{assert_trial_passes, entry};

    #[test]
    #[ignore = "needs WEIR_TEST_DATA: run ops/test"]
    fn one_fault_in_a_household_register_costs_only_what_it_hid() {
        let folder = std::env::var("WEIR_TEST_DATA").unwrap();
        let file = std::fs::File::open(format!("{folder}/meters/daiad_swm_trialA.csv.gz")).unwrap();
        let mut text = String::new();
        flate2::read::MultiGzDecoder::new(file)
            .read_to_string(&mut text)
            .unwrap();
        let mut meters = BTreeMap::<&str, BTreeMap<i64, f64>>::new();
        for line in text.lines().skip(1) {
            let cells: Vec<&str> = line.split(';').collect();
            let time = NaiveDateTime::parse_from_str(cells[1], "%d/%m/%Y %T").unwrap();
            let time = time.and_utc().timestamp_nanos_opt().unwrap();
            meters
                .entry(cells[0])
                .or_default()
                .insert(time, cells[2].parse().unwrap());
        }
        assert_eq!(meters.len(), 92);
        let register = |meter: BTreeMap<i64, f64>| {
            meter
                .into_iter()
                .map(|(time, value)| entry(time, value))
                .collect()
        };
        assert_trial_passes(&Vec::from_iter(meters.into_values().map(register)));
    }
}
