//! `night_flow`: the lowest rolling hour of each night, against the median of the nights before.

use weir_model::time::{DAY, HOUR, Nanos, Span};
use weir_query::series::{Missing, Sample};

use super::{Attendance, Finding, exceeds, median, missing_evidence};

pub(super) const BASELINE_NIGHTS: Nanos = 28;
/// Fewer measured nights than this make no baseline.
const ENOUGH_NIGHTS: usize = 7;

struct Night {
    day: Nanos,
    span: Span,
    flow: f64,
    missing: Missing,
}

/// Only those measured from 02:00 to 05:00. In any other, the lowest hour could be the one that is missing.
fn nights(quarters: &[Sample]) -> Vec<Night> {
    let is_night = |quarter: &Sample| (2 * HOUR..5 * HOUR).contains(&quarter.wall.rem_euclid(DAY));
    let mut nights = Vec::new();
    let mut done = 0;
    for night in quarters.chunk_by(|a, b| is_night(a) == is_night(b)) {
        let first = night[0];
        let last = night[night.len() - 1];
        let whole =
            done > 0 && last.wall.rem_euclid(DAY) + (last.span.end - last.span.start) == 5 * HOUR;
        done += night.len();
        if is_night(&first) && whole && night.iter().all(|quarter| quarter.measured) {
            let hours = night
                .windows(4)
                .map(|hour| hour.iter().map(|quarter| quarter.value).sum());
            if let Some(flow) = hours.reduce(f64::min) {
                let day = first.wall.div_euclid(DAY);
                let span = Span {
                    end: last.span.end,
                    ..first.span
                };
                let missing = night.iter().map(|quarter| quarter.missing);
                nights.push(Night {
                    day,
                    span,
                    flow,
                    missing: missing.fold(Missing::default(), Missing::union),
                });
            }
        }
    }
    nights
}

pub(super) fn night_flow(
    quarters: &[Sample],
    from: Nanos,
    share: f64,
    floor: f64,
    count: usize,
) -> Vec<Finding> {
    let nights = nights(quarters);
    let mut findings = Vec::new();
    let mut index = nights.partition_point(|night| night.span.start < from);
    while let Some(first) = nights.get(index) {
        let oldest = nights.partition_point(|night| night.day < first.day - BASELINE_NIGHTS);
        // Against nights that lacked one of its members, any night would look high.
        let before = nights[oldest..index]
            .iter()
            .filter(|night| night.missing.is_within(first.missing));
        if before.clone().count() < ENOUGH_NIGHTS {
            index += 1;
            continue;
        }
        let baseline = median(before.map(|night| night.flow));
        let is_high = |night: &Night| exceeds(night.flow - baseline, floor.max(share * baseline));
        let running = nights.get(index..index + count).filter(|run| {
            run[count - 1].day - first.day == count as Nanos - 1 && run.iter().all(is_high)
        });
        let Some(run) = running else {
            index += 1;
            continue;
        };
        // The baseline stays as it was, or a long leak would become its own.
        let mut high = Vec::new();
        let mut attendance = Attendance::new(first.span, first.missing);
        while let Some(night) = nights.get(index) {
            let can_end = attendance.note(night.span, night.missing);
            if is_high(night) {
                high.push(night);
            } else if can_end {
                break;
            }
            index += 1;
        }
        let flow = median(high.iter().map(|night| night.flow));
        let mut evidence = vec![
            ("nights", high.len() as f64),
            ("night_flow", flow),
            ("baseline", baseline),
            ("loss_per_day", 24.0 * (flow - baseline)),
        ];
        evidence.extend(missing_evidence(high.iter().map(|night| night.missing)));
        findings.push(Finding {
            start: first.span.start,
            raised: run[count - 1].span.end,
            end: nights.get(index).map(|night| night.span.start),
            evidence,
        });
    }
    findings
}
