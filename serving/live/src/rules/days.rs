//! The rules over whole days: `stagnation` and `unusual_day`.

use weir_query::series::Sample;

use super::runs::{Verdict, runs};
use super::{Finding, exceeds, median};

pub(super) const COMPARED_DAYS: usize = 56;
/// Fewer comparable days than this say nothing of what is usual.
const ENOUGH_DAYS: usize = 6;
/// Turns a median absolute deviation into a standard deviation, for a normal distribution.
const TO_DEVIATION: f64 = 1.4826;

pub(super) fn stagnation(days: &[Sample], volume: f64, count: usize) -> Vec<Finding> {
    let passed = |days: &[Sample]| {
        days.iter()
            .map(|day| day.value)
            .filter(|value| !value.is_nan())
            .sum::<f64>()
    };
    let mut findings = Vec::new();
    let mut index = 0;
    while let Some(run) = days.get(index..index + count) {
        if !(run.iter().all(|day| day.measured) && exceeds(volume, passed(run))) {
            index += 1;
            continue;
        }
        let flushed = (index + count..days.len())
            .find(|last| !exceeds(volume, passed(&days[last + 1 - count..=*last])));
        findings.push(Finding {
            start: run[0].span.start,
            raised: run[count - 1].span.end,
            end: flushed.map(|day| days[day].span.start),
            evidence: vec![
                ("days", count as f64),
                ("passed", passed(run)),
                ("limit", volume),
            ],
        });
        index = flushed.unwrap_or(days.len());
    }
    findings
}

#[derive(Clone, Copy)]
struct Usual {
    middle: f64,
    /// How far from the middle a day may be.
    allowed: f64,
}

/// Unusual days in a row are one episode. `first` is the first day that is judged.
pub(super) fn unusual_day(
    days: &[Sample],
    first: usize,
    deviations: f64,
    share: f64,
    floor: f64,
) -> Vec<Finding> {
    let usual = |index: usize| {
        let day = &days[index];
        // Against days that lacked one of its members, any day would look high.
        let alike = |other: &&Sample| {
            other.measured
                && other.working_day == day.working_day
                && other.missing.is_within(day.missing)
        };
        let before = days[index.saturating_sub(COMPARED_DAYS)..index]
            .iter()
            .filter(alike)
            .map(|other| other.value);
        if !day.measured || before.clone().count() < ENOUGH_DAYS {
            return None;
        }
        let middle = median(before.clone());
        let spread = TO_DEVIATION * median(before.map(|other| (other - middle).abs()));
        let allowed = floor.max(deviations * spread).max(share * middle.abs());
        Some(Usual { middle, allowed })
    };
    let judged = &days[first..];
    let usual = Vec::from_iter((first..days.len()).map(usual));
    let apart = |index: usize| usual[index].map_or(0.0, |usual| judged[index].value - usual.middle);
    let verdict = |index: usize| match usual[index] {
        None => Verdict::Unknown,
        // The members that are missing may have used the rest.
        Some(_) if apart(index) < 0.0 && !judged[index].missing.is_empty() => Verdict::Clear,
        Some(usual) if exceeds(apart(index).abs(), usual.allowed) => Verdict::Beyond,
        Some(_) => Verdict::Clear,
    };
    let evidence = |run: &[usize]| {
        let worst = run
            .iter()
            .copied()
            .max_by(|a, b| apart(*a).abs().total_cmp(&apart(*b).abs()))
            .unwrap_or(0);
        let used = judged[worst].value;
        vec![
            ("days", run.len() as f64),
            ("use", used),
            ("usual", used - apart(worst)),
        ]
    };
    runs(judged, 0, 0, verdict, evidence)
}
