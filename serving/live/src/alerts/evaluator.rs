//! Turns an alert's definition into its rule, and runs that over one group.
//! Running alerts and backtests both come through here.

use std::collections::{BTreeMap, BTreeSet};

use weir_catalog::{Alert, Amount, RuleKind};
use weir_hot::ChangeSet;
use weir_model::time::{DAY, HOUR, MINUTE, Nanos, SECOND, Span, Zone};
use weir_model::unit::Unit;
use weir_query::series::{ContinuousQuery, Label, Purpose, Query, Sampling, Stale};
use weir_query::{Params, Snapshot};

use super::episode::{Episode, Subject};
use super::wording;
use crate::error::{Error, LimitError, Result};
use crate::rules::{Finding, Rule};
use crate::warnings;

const HORIZON: Nanos = 400 * DAY;
/// The default horizon of a rule over short buckets has this many.
const HORIZON_BUCKETS: f64 = 50_000.0;
/// A running alert looks back no further than this many, however late a reading is.
const MOST_BUCKETS: f64 = 1_000_000.0;

pub(crate) struct Evaluator {
    name: String,
    pub alert: Alert,
    pub query: ContinuousQuery,
    /// By group.
    pub(super) subjects: Vec<Subject>,
}

impl Evaluator {
    pub fn new(name: &str, alert: &Alert) -> Result<Evaluator> {
        let query = Query::series(Params::from_pairs(alert.pairs()))?;
        Ok(Evaluator {
            name: name.to_owned(),
            alert: alert.clone(),
            query: ContinuousQuery::new(query, Purpose::Alert),
            subjects: Vec::new(),
        })
    }

    /// See [`ContinuousQuery::advance`].
    pub fn advance(&mut self, snapshot: &Snapshot, changes: &ChangeSet) -> Result<Stale> {
        let stale = self.query.advance(snapshot, changes)?;
        if stale.replanned {
            self.subjects.clear();
            let mut counts = BTreeMap::<Subject, usize>::new();
            for group in &self.query.groups {
                let subject = self.subject(&group.label);
                let count = counts.entry(subject.clone()).or_default();
                let rank = *count;
                *count += 1;
                self.subjects.push(Subject { rank, ..subject });
            }
        }
        Ok(stale)
    }

    fn subject(&self, label: &Label) -> Subject {
        let mut subject = Subject {
            tags: label.tags.clone(),
            text: label.text,
            pooled: self.alert.by.is_some(),
            ..Subject::default()
        };
        // A class keeps its episodes when a series of another field or dataset joins it.
        if !self.query.query.by_class {
            subject.dataset.clone_from(&label.dataset);
            subject.field = label.field.to_string();
        }
        subject
    }

    /// What it leaves out of its selection, or why that has no series.
    pub fn warnings(&self, snapshot: &Snapshot) -> Result<Vec<String>> {
        let mut left_out = self.query.left_out(snapshot)?;
        for group in 0..self.query.groups.len() {
            if let Err(Error::Limit {
                key, series, fault, ..
            }) = self.rule(group)
            {
                left_out.add(series, format_args!("{key} does not fit it: {fault}"));
            }
        }
        let what = format!("alert {}", self.name);
        Ok(warnings::of_selection(
            snapshot,
            &what,
            &self.query,
            &left_out,
        ))
    }

    /// If it selects some series and can use none, why not.
    pub(super) fn nothing_fits(&self, snapshot: &Snapshot) -> Result<Option<String>> {
        if !self.query.groups.is_empty() {
            return Ok(None);
        }
        let left_out = self.query.left_out(snapshot)?;
        Ok(left_out.named.first().map(|first| {
            format!(
                "every series is left out, such as {}: {}",
                first.series, first.reason
            )
        }))
    }

    pub fn lasting(&self) -> Nanos {
        let usual = if self.alert.rule == RuleKind::ContinuousFlow {
            DAY
        } else {
            0
        };
        Alert::duration(&self.alert.lasting).unwrap_or(usual)
    }

    /// An hourly meter whose minutes drift must not count as having gaps, nor a daily one for a rule over days.
    fn max_gap(&self, group: usize) -> Nanos {
        // A balance is a small difference of large amounts, so any smearing shows in it.
        let widest = if self.alert.rule == RuleKind::Balance {
            HOUR
        } else {
            self.width(group)
        };
        Alert::duration(&self.alert.max_gap).unwrap_or(widest.clamp(HOUR, DAY) + 30 * MINUTE)
    }

    fn width(&self, group: usize) -> Nanos {
        let day = Span { start: 0, end: DAY };
        self.query
            .buckets(group)
            .map_or(0, |buckets| (DAY as f64 / buckets.estimate(day)) as Nanos)
    }

    /// In the unit of the group's buckets.
    fn amount(
        &self,
        label: &Label,
        key: &'static str,
        amount: &Option<Amount>,
    ) -> Result<Option<f64>> {
        let Some(amount) = amount else {
            return Ok(None);
        };
        let converted = self.convert(amount, label.unit.as_deref());
        converted.map(Some).map_err(|fault| Error::Limit {
            alert: self.name.clone(),
            key,
            series: format!("{}.{}{}", label.dataset, label.field, label.tags),
            fault: Box::new(fault),
        })
    }

    /// For a rule about flow, a rate is taken for an hour.
    fn convert(&self, amount: &Amount, unit: Option<&str>) -> Result<f64, LimitError> {
        let (number, given) = amount.parse()?;
        let Some(given) = given else {
            return Ok(number);
        };
        let wanted = Unit::parse(unit.ok_or(LimitError::NoUnit)?)?;
        let fault = match given.conversion_to(&wanted) {
            Ok(change) => return Ok(change.map_or(number, |change| change.apply(number))),
            Err(fault) => fault,
        };
        if !matches!(
            self.alert.rule,
            RuleKind::NightFlow | RuleKind::ContinuousFlow
        ) {
            return Err(fault.into());
        }
        let (integral, factor) = given.integral();
        let hourly = number * 3600.0 * factor;
        let change = integral.conversion_to(&wanted).map_err(|_| fault)?;
        Ok(change.map_or(hourly, |change| change.stretch(hourly)))
    }

    /// `None` for silence, which looks at times and not at buckets.
    pub(super) fn rule(&self, group: usize) -> Result<Option<Rule>> {
        let alert = &self.alert;
        let label = &self.query.groups[group].label;
        let lasting = self.lasting();
        let share = alert.share.as_ref().and_then(|share| share.share().ok());
        let floor = self.amount(label, "floor", &alert.floor)?.unwrap_or(0.0);
        Ok(Some(match alert.rule {
            RuleKind::Threshold => {
                let above = self.amount(label, "above", &alert.above)?;
                let below = self.amount(label, "below", &alert.below)?;
                let limit = above.or(below).unwrap_or(0.0);
                let clear = self.amount(label, "clear", &alert.clear)?.unwrap_or(limit);
                Rule::Threshold {
                    above: above.is_some(),
                    grows: alert.aggregate() != "min",
                    limit,
                    clear,
                    lasting,
                    max_gap: self.max_gap(group),
                }
            }
            RuleKind::ContinuousFlow => Rule::ContinuousFlow {
                quiet: self.amount(label, "quiet", &alert.quiet)?.unwrap_or(0.0),
                lasting,
            },
            RuleKind::NightFlow => Rule::NightFlow {
                share: share.unwrap_or(0.25),
                floor,
                nights: alert.nights.unwrap_or(3).into(),
            },
            RuleKind::Stagnation => Rule::Stagnation {
                volume: self.amount(label, "volume", &alert.volume)?.unwrap_or(0.0),
                days: alert.days.unwrap_or(3).into(),
            },
            RuleKind::Balance => Rule::Balance {
                share: share.unwrap_or(0.0),
                floor,
                lasting,
            },
            RuleKind::UnusualDay => Rule::UnusualDay {
                deviations: alert.deviations.unwrap_or(4.0),
                share: share.unwrap_or(0.3),
                floor,
            },
            RuleKind::Silence | RuleKind::JobFailed | RuleKind::SourceStopped => return Ok(None),
        }))
    }

    /// The earliest start of an episode that a change from `changed` on could raise. Without a time, the horizon.
    pub fn earliest(
        &self,
        snapshot: &Snapshot,
        group: usize,
        changed: Option<Nanos>,
        extent: Span,
    ) -> Result<Nanos> {
        let newest = extent.end - 1;
        let Some((rule, buckets)) = self.rule(group)?.zip(self.query.buckets(group)) else {
            let horizon = Alert::duration(&self.alert.horizon).unwrap_or(HORIZON);
            let changed = changed.unwrap_or(newest - horizon);
            let before = self.query.last_before(snapshot, group, changed)?;
            return Ok(before.unwrap_or(changed));
        };
        let so_many = |count: f64| (count * self.width(group) as f64) as Nanos;
        let horizon =
            Alert::duration(&self.alert.horizon).unwrap_or(HORIZON.min(so_many(HORIZON_BUCKETS)));
        let time = match changed {
            Some(changed) => {
                let window = Alert::duration(&self.alert.window).unwrap_or(0);
                let margin = self.max_gap(group) + self.width(group).max(window);
                changed.saturating_sub(rule.lead().saturating_add(margin))
            }
            None => newest.saturating_sub(horizon),
        };
        let furthest = newest.saturating_sub(so_many(MOST_BUCKETS));
        Ok(buckets.around(time.max(furthest).max(extent.start)).start)
    }

    /// The episodes that start in `span`, as the readings up to its end give them. A series that has not
    /// been heard since its last reading counts as silent if that was long enough before `silent_at`.
    /// `None` if there is no bucket that the rule could judge.
    pub fn episodes(
        &self,
        snapshot: &Snapshot,
        group: usize,
        extent: Span,
        span: Span,
        silent_at: Nanos,
    ) -> Result<Option<Vec<Episode>>> {
        let findings = match self.rule(group)? {
            None => self.silences(snapshot, group, span, silent_at)?,
            Some(rule) => {
                let start = span.start.saturating_sub(rule.lookback()).max(extent.start);
                // A night is whole only if the bucket before it is there too.
                let window = Span {
                    start: start - self.width(group),
                    end: span.end.min(extent.end),
                };
                if window.start >= window.end {
                    return Ok(None);
                }
                let sampling = Sampling {
                    newest: extent.end,
                    max_gap: self.max_gap(group),
                    pooling: rule.pooling(),
                };
                let samples = self.query.samples(snapshot, group, window, sampling)?;
                let threshold = self.alert.rule == RuleKind::Threshold;
                let has_evidence = samples
                    .iter()
                    .any(|sample| !sample.value.is_nan() && (threshold || sample.measured));
                if !has_evidence {
                    return Ok(None);
                }
                rule.episodes(&samples, span.start)
            }
        };
        let episodes = findings.iter().map(|finding| self.episode(group, finding));
        Ok(Some(episodes.collect()))
    }

    fn silences(
        &self,
        snapshot: &Snapshot,
        group: usize,
        span: Span,
        silent_at: Nanos,
    ) -> Result<Vec<Finding>> {
        let lasting = self.lasting();
        let (pauses, last) = self.query.pauses(snapshot, group, span, lasting)?;
        let silence = |start: Nanos, end: Option<Nanos>| {
            let mut evidence = Vec::new();
            if let Some(end) = end {
                evidence.push(("seconds", (end - start) as f64 / SECOND as f64));
            }
            Finding {
                start,
                raised: start + lasting,
                end,
                evidence,
            }
        };
        let mut findings: Vec<Finding> = pauses
            .into_iter()
            .map(|pause| silence(pause.start, Some(pause.end)))
            .collect();
        // One that has been moved out of the selection is not missed there.
        let until = self.query.belongs_until(snapshot, group);
        if let Some(last) = last
            && last.saturating_add(lasting) < silent_at.min(until)
        {
            let end = if until < silent_at { Some(until) } else { None };
            findings.push(silence(last, end));
        }
        Ok(findings)
    }

    fn episode(&self, group: usize, finding: &Finding) -> Episode {
        let alert = &self.alert;
        let label = &self.query.groups[group].label;
        let subject = &self.subjects[group];
        let mut datasets = BTreeSet::<&str>::new();
        if self.query.query.by_class {
            let members = self.query.members(group).iter();
            datasets.extend(members.map(|member| &*member.dataset));
        }
        Episode {
            dataset: label.dataset.clone(),
            field: label.field.to_string(),
            datasets: datasets.into_iter().map(str::to_owned).collect(),
            timezone: (label.zone != Zone::UTC).then(|| label.zone.name().to_owned()),
            summary: wording::summary(alert, label, finding),
            evidence: wording::evidence(alert, label, finding),
            query: wording::narrowed_query(alert, &self.query, group),
            title: alert.title.clone(),
            ..subject.episode(
                &self.name,
                alert.rule,
                finding.start,
                finding.raised,
                finding.end,
            )
        }
    }
}
