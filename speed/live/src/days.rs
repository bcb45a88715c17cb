//! The rules over whole days: `stagnation` and `unusual_day`.

use crate::rule::{Finding, Sample, exceeds, median};
use crate::runs::{Verdict, runs};

pub(crate) const COMPARED_DAYS: usize = 56;
/// Fewer comparable days than this say nothing of what is usual.
const ENOUGH_DAYS: usize = 6;
/// Turns a median absolute deviation into a standard deviation, for a normal distribution.
const TO_DEVIATION: f64 = 1.4826;

pub(crate) fn stagnation(days: &[Sample], volume: f64, count: usize) -> Vec<Finding> {
    let passed = |days: &[Sample]| days.iter().map(|day| day.value).filter(|it| !it.is_nan()).sum::<f64>();
    let (mut findings, mut index) = (Vec::new(), 0);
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
            evidence: vec![("days", count as f64), ("passed", passed(run)), ("limit", volume)],
        });
        index = flushed.unwrap_or(days.len());
    }
    findings
}

/// Unusual days in a row are one episode. `first` is the first day that is judged.
pub(crate) fn unusual_day(
    days: &[Sample],
    first: usize,
    deviations: f64,
    share: f64,
    floor: f64,
) -> Vec<Finding> {
    // What is usual for each judged day, and how far from that it may be.
    let usual = |index: usize| {
        let alike = |other: &&Sample| other.measured && other.working_day == days[index].working_day;
        let before =
            days[index.saturating_sub(COMPARED_DAYS)..index].iter().filter(alike).map(|day| day.value);
        let middle = median(before.clone());
        let spread = TO_DEVIATION * median(before.clone().map(|other| (other - middle).abs()));
        (days[index].measured && before.count() >= ENOUGH_DAYS)
            .then(|| (middle, floor.max(deviations * spread).max(share * middle.abs())))
    };
    let (judged, usual) = (&days[first..], Vec::from_iter((first..days.len()).map(usual)));
    let apart = |index: usize| usual[index].map_or(0.0, |(middle, _)| judged[index].value - middle);
    let judge = |index: usize| match usual[index] {
        None => Verdict::Unknown,
        Some((_, allowed)) if exceeds(apart(index).abs(), allowed) => Verdict::Beyond,
        Some(_) => Verdict::Clear,
    };
    let evidence = |run: &[usize]| {
        let worst =
            run.iter().copied().max_by(|a, b| apart(*a).abs().total_cmp(&apart(*b).abs())).unwrap_or(0);
        let used = judged[worst].value;
        vec![("days", run.len() as f64), ("use", used), ("usual", used - apart(worst))]
    };
    runs(judged, (0, 0), judge, evidence)
}
