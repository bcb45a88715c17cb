//! A rule is a pure function from a series' buckets to its episodes. Running alerts and backtests both call it.
//!
//! Whether an episode starts at a bucket depends only on the [`Rule::lookback`] before it and the
//! [`Rule::lead`] after. So from any time outside an episode, a rule finds what it finds over all of history.

mod days;
mod nights;
mod runs;

use weir_model::time::{DAY, Nanos, Span};
use weir_query::series::{Missing, Pooling, Sample};

/// The evidence of how many of a group's members were missing, if any were.
pub(crate) const MISSING_SERIES: &str = "missing_series";
/// How long an episode waits for a member that has gone missing, before the others can end it.
const WAIT_FOR_MISSING: Nanos = DAY;

/// Amounts are in the unit of the samples.
#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    /// `grows` says that the value of a bucket that is still filling can only rise, and otherwise it can only fall.
    Threshold {
        above: bool,
        grows: bool,
        limit: f64,
        clear: f64,
        lasting: Nanos,
        max_gap: Nanos,
    },
    /// Over hours.
    ContinuousFlow { quiet: f64, lasting: Nanos },
    /// Over quarter-hours. The floor is for an hour.
    NightFlow {
        share: f64,
        floor: f64,
        nights: usize,
    },
    /// This and the next are over days.
    Stagnation { volume: f64, days: usize },
    UnusualDay {
        deviations: f64,
        share: f64,
        floor: f64,
    },
    Balance {
        share: f64,
        floor: f64,
        lasting: Nanos,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub start: Nanos,
    /// When the readings first sufficed to raise it.
    pub raised: Nanos,
    pub end: Option<Nanos>,
    pub evidence: Vec<(&'static str, f64)>,
}

impl Rule {
    pub fn pooling(&self) -> Pooling {
        match self {
            Rule::Threshold { .. } | Rule::Stagnation { .. } => Pooling::Known,
            _ => Pooling::Measured,
        }
    }

    /// How long before the bucket that raises it an episode can start.
    pub fn lead(&self) -> Nanos {
        match *self {
            Rule::Threshold {
                lasting, max_gap, ..
            } => lasting.saturating_add(max_gap),
            Rule::ContinuousFlow { lasting, .. } | Rule::Balance { lasting, .. } => lasting,
            Rule::NightFlow { nights: days, .. } | Rule::Stagnation { days, .. } => {
                (days as Nanos + 1) * DAY
            }
            Rule::UnusualDay { .. } => 0,
        }
    }

    /// How much history before an episode's start bears on it.
    pub fn lookback(&self) -> Nanos {
        match self {
            Rule::NightFlow { .. } => (nights::BASELINE_NIGHTS + 1) * DAY,
            Rule::UnusualDay { .. } => (days::COMPARED_DAYS as Nanos + 1) * DAY,
            _ => 0,
        }
    }

    /// The episodes that start at or after `from`. The samples are consecutive buckets.
    pub fn episodes(&self, samples: &[Sample], from: Nanos) -> Vec<Finding> {
        let first = samples.partition_point(|sample| sample.span.start < from);
        match *self {
            Rule::Threshold {
                above,
                grows,
                limit,
                clear,
                lasting,
                max_gap,
            } => runs::threshold(
                &samples[first..],
                above,
                grows,
                limit,
                clear,
                lasting,
                max_gap,
            ),
            Rule::ContinuousFlow { quiet, lasting } => {
                runs::continuous_flow(&samples[first..], quiet, lasting)
            }
            Rule::Balance {
                share,
                floor,
                lasting,
            } => runs::balance(&samples[first..], share, floor, lasting),
            Rule::NightFlow {
                share,
                floor,
                nights,
            } => nights::night_flow(samples, from, share, floor, nights),
            Rule::Stagnation { volume, days } => days::stagnation(&samples[first..], volume, days),
            Rule::UnusualDay {
                deviations,
                share,
                floor,
            } => days::unusual_day(samples, first, deviations, share, floor),
        }
    }
}

/// Keeps an episode from ending just because the member that raised it has gone missing.
#[derive(Default)]
struct Attendance {
    missing_at_start: Missing,
    /// Until when every other member has been seen.
    complete_until: Nanos,
}

impl Attendance {
    /// Begins with the first bucket of an episode.
    fn new(span: Span, missing: Missing) -> Attendance {
        Attendance {
            missing_at_start: missing,
            complete_until: span.end,
        }
    }

    /// Notes the next bucket, and says whether that one can end the episode.
    fn note(&mut self, span: Span, missing: Missing) -> bool {
        if missing.is_within(self.missing_at_start) {
            self.complete_until = span.end;
            return true;
        }
        span.start - self.complete_until >= WAIT_FOR_MISSING
    }
}

/// The most members that any of an episode's buckets went without.
fn missing_evidence(buckets: impl Iterator<Item = Missing>) -> Option<(&'static str, f64)> {
    let most = buckets.map(Missing::count).max()?;
    (most > 0).then_some((MISSING_SERIES, f64::from(most)))
}

/// Subtracting two registers rounds, and that must not put an amount past a limit that it equals.
fn exceeds(amount: f64, limit: f64) -> bool {
    amount > limit + 1e-6 * limit.abs() + 1e-9
}

/// NaN if there are none.
fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    weir_model::summary::percentile(&mut Vec::from_iter(values), 50.0).unwrap_or(f64::NAN)
}
