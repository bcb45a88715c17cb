//! The rules that are raised by a run of buckets beyond a limit, and cleared by one that is within it.

use weir_model::time::{DAY, Nanos};
use weir_query::series::Sample;

use super::{Attendance, Finding, exceeds, median, missing_evidence};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Beyond,
    /// It breaks a run, and does not end an episode.
    Between,
    Clear,
    Unknown,
}

/// A run is broken by more than `max_gap` of unknown buckets. `evidence` is given the indexes of those beyond.
pub(super) fn runs(
    samples: &[Sample],
    lasting: Nanos,
    max_gap: Nanos,
    verdict: impl Fn(usize) -> Verdict,
    evidence: impl Fn(&[usize]) -> Vec<(&'static str, f64)>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut run: Vec<usize> = Vec::new();
    let mut raised = None;
    let mut attendance = Attendance::default();
    let finding = |run: &[usize], raised, end| {
        let mut evidence = evidence(run);
        let missing = run.iter().map(|index| samples[*index].missing);
        evidence.extend(missing_evidence(missing));
        Finding {
            start: samples[run[0]].span.start,
            raised,
            end,
            evidence,
        }
    };
    for (index, &Sample { span, missing, .. }) in samples.iter().enumerate() {
        let can_end = run.is_empty() || attendance.note(span, missing);
        match (verdict(index), raised) {
            (Verdict::Beyond, Some(_)) => run.push(index),
            (Verdict::Beyond, None) => {
                let after_gap = run
                    .last()
                    .is_some_and(|last: &usize| span.start - samples[*last].span.end > max_gap);
                if after_gap {
                    run.clear();
                }
                if run.is_empty() {
                    attendance = Attendance::new(span, missing);
                }
                run.push(index);
                if span.end - samples[run[0]].span.start >= lasting {
                    raised = Some(span.end);
                }
            }
            (Verdict::Clear, Some(_)) if !can_end => {}
            (Verdict::Clear, Some(at)) => {
                findings.push(finding(&std::mem::take(&mut run), at, Some(span.start)));
                raised = None;
            }
            (Verdict::Clear | Verdict::Between, None) => run.clear(),
            (Verdict::Between | Verdict::Unknown, _) => {}
        }
    }
    if let Some(at) = raised {
        findings.push(finding(&run, at, None));
    }
    findings
}

pub(super) fn threshold(
    samples: &[Sample],
    above: bool,
    grows: bool,
    limit: f64,
    clear: f64,
    lasting: Nanos,
    max_gap: Nanos,
) -> Vec<Finding> {
    let sign = if above { 1.0 } else { -1.0 };
    // Part of a bucket shows only what the rest cannot take back.
    let verdict = |index: usize| match samples[index] {
        Sample { value, .. } if value.is_nan() => Verdict::Unknown,
        // The members that are missing may have used the rest.
        Sample { value, missing, .. } if !above && value < limit && !missing.is_empty() => {
            Verdict::Unknown
        }
        Sample { value, full, .. } if sign * value > sign * limit && (above == grows || full) => {
            Verdict::Beyond
        }
        Sample { value, full, .. } if sign * value <= sign * clear && (above != grows || full) => {
            Verdict::Clear
        }
        Sample { full: true, .. } => Verdict::Between,
        _ => Verdict::Unknown,
    };
    let evidence = |run: &[usize]| {
        let peak = run
            .iter()
            .map(|index| sign * samples[*index].value)
            .fold(f64::MIN, f64::max);
        vec![("limit", limit), ("peak", sign * peak)]
    };
    let mut findings = runs(samples, lasting, max_gap, verdict, evidence);
    // The bucket that raises it may still be filling, so its end is not yet fixed.
    for finding in &mut findings {
        finding.raised = finding.start + lasting;
    }
    findings
}

pub(super) fn continuous_flow(hours: &[Sample], quiet: f64, lasting: Nanos) -> Vec<Finding> {
    let verdict = |index: usize| match hours[index] {
        Sample {
            value, full: true, ..
        } if !exceeds(value, quiet) => Verdict::Clear,
        Sample { measured: true, .. } => Verdict::Beyond,
        _ => Verdict::Unknown,
    };
    let evidence = |run: &[usize]| {
        let lowest = |run: &[usize]| {
            run.iter()
                .map(|index| hours[*index].value)
                .fold(f64::MAX, f64::min)
        };
        // A leak begins within its first hour and is stopped within its last, so those have only part of it.
        let next = run[run.len() - 1] + 1;
        let has_stopped = next < hours.len() && verdict(next) == Verdict::Clear;
        let whole = match run.get(1..run.len() - usize::from(has_stopped)) {
            Some(whole) if !whole.is_empty() => whole,
            _ => run,
        };
        // A day's quietest hour has little in it but the leak. Part of a day may have no such hour.
        let leak = median(whole.chunks_exact(24.min(whole.len())).map(lowest));
        vec![
            ("hours", run.len() as f64),
            ("lowest_hour", lowest(whole)),
            ("loss_per_day", 24.0 * leak),
        ]
    };
    runs(hours, lasting, 0, verdict, evidence)
}

pub(super) fn balance(samples: &[Sample], share: f64, floor: f64, lasting: Nanos) -> Vec<Finding> {
    let verdict = |index: usize| match samples[index] {
        Sample {
            value, measured, ..
        } if value.is_nan() || !measured => Verdict::Unknown,
        Sample { value, whole, .. } if exceeds(value, floor.max(share * whole)) => Verdict::Beyond,
        _ => Verdict::Clear,
    };
    let evidence = |run: &[usize]| {
        let total =
            |of: fn(&Sample) -> f64| run.iter().map(|index| of(&samples[*index])).sum::<f64>();
        let unaccounted = total(|sample| sample.value);
        let whole = total(|sample| sample.whole);
        let days = total(|sample| (sample.span.end - sample.span.start) as f64 / DAY as f64);
        vec![
            ("share", unaccounted / whole),
            ("unaccounted", unaccounted),
            ("loss_per_day", unaccounted / days),
        ]
    };
    runs(samples, lasting, 0, verdict, evidence)
}
