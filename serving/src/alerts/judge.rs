//! Turns an alert's definition into its rule, runs that over one group, and words what it finds.
//! Live alerts and backtests both come through here.

use std::collections::BTreeMap;

use serde_json::Value;
use weir_catalog::{Alert, Amount, RuleKind};
use weir_core::time::{DAY, HOUR, MINUTE, Nanos, SECOND, Span, rfc3339};
use weir_core::unit::Unit;
use weir_live::{Finding, Rule};

use super::episode::{Episode, Subject};
use crate::error::{Error, Result};
use crate::query::{Label, Params, Purpose, Query, Standing};
use crate::snapshot::Snapshot;

const HORIZON: Nanos = 400 * DAY;
/// The default horizon of a rule over short buckets has this many.
const HORIZON_BUCKETS: f64 = 50_000.0;
/// A live rule looks back no further than this many, however late a reading is.
const MOST_BUCKETS: f64 = 1_000_000.0;

pub(super) struct Judge {
    pub name: String,
    pub alert: Alert,
    pub standing: Standing,
}

impl Judge {
    pub fn new(name: &str, alert: &Alert) -> Result<Judge> {
        let standing = Standing::new(Query::series(Params::from_pairs(alert.pairs()))?, Purpose::Alert);
        Ok(Judge { name: name.to_owned(), alert: alert.clone(), standing })
    }

    pub fn subject(&self, label: &Label) -> Subject {
        let Label { dataset, field, tags, text, .. } = label;
        let pooled = self.alert.by.is_some();
        Subject {
            dataset: dataset.clone(),
            field: field.to_string(),
            tags: tags.clone(),
            text: *text,
            pooled,
        }
    }

    pub fn lasting(&self) -> Nanos {
        let usual = if self.alert.rule == RuleKind::ContinuousFlow { DAY } else { 0 };
        Alert::duration(&self.alert.lasting).unwrap_or(usual)
    }

    /// An hourly meter whose minutes drift must not count as having gaps, nor a daily one for a rule over days.
    fn max_gap(&self, group: usize) -> Nanos {
        // A balance is a small difference of large amounts, so any smearing shows in it.
        let widest = if self.alert.rule == RuleKind::Balance { HOUR } else { self.width(group) };
        Alert::duration(&self.alert.max_gap).unwrap_or(widest.clamp(HOUR, DAY) + 30 * MINUTE)
    }

    fn width(&self, group: usize) -> Nanos {
        let day = Span { start: 0, end: DAY };
        self.standing.buckets(group).map_or(0, |buckets| (DAY as f64 / buckets.estimate(day)) as Nanos)
    }

    /// In the unit of the group's buckets. A rate is taken for an hour.
    fn amount(&self, label: &Label, key: &str, amount: &Option<Amount>) -> Result<Option<f64>> {
        let convert = |amount: &Amount| {
            let (number, Some(given)) = amount.parse()? else {
                return amount.parse().map(|(number, _)| number);
            };
            let own = Unit::parse(
                label.unit.as_deref().ok_or("it has no unit; declare one, or give a bare number")?,
            )?;
            match given.conversion_to(&own) {
                Ok(change) => Ok(change.map_or(number, |change| change.apply(number))),
                Err(fault) if matches!(self.alert.rule, RuleKind::NightFlow | RuleKind::ContinuousFlow) => {
                    let (unit, factor) = given.integral();
                    let (hourly, change) =
                        (number * 3600.0 * factor, unit.conversion_to(&own).map_err(|_| fault)?);
                    Ok(change.map_or(hourly, |change| change.stretch(hourly)))
                }
                Err(fault) => Err(fault),
            }
        };
        amount.as_ref().map(convert).transpose().map_err(|fault| {
            let (name, Label { dataset, field, tags, .. }) = (&self.name, label);
            Error::Invalid(format!("alerts.{name}.{key} does not fit {dataset}.{field}{tags}: {fault}"))
        })
    }

    /// `None` for silence, which looks at times and not at buckets.
    fn rule(&self, group: usize) -> Result<Option<Rule>> {
        let (alert, label, lasting) = (&self.alert, &self.standing.groups[group].label, self.lasting());
        let share = |usual| alert.share.as_ref().and_then(|share| share.share().ok()).unwrap_or(usual);
        let floor = self.amount(label, "floor", &alert.floor)?.unwrap_or(0.0);
        Ok(Some(match alert.rule {
            RuleKind::Threshold => {
                let above = self.amount(label, "above", &alert.above)?;
                let limit = above.or(self.amount(label, "below", &alert.below)?).unwrap_or(0.0);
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
            RuleKind::NightFlow => {
                Rule::NightFlow { share: share(0.25), floor, nights: alert.nights.unwrap_or(3).into() }
            }
            RuleKind::Stagnation => Rule::Stagnation {
                volume: self.amount(label, "volume", &alert.volume)?.unwrap_or(0.0),
                days: alert.days.unwrap_or(3).into(),
            },
            RuleKind::Balance => Rule::Balance { share: share(0.0), floor, lasting },
            RuleKind::UnusualDay => {
                Rule::UnusualDay { deviations: alert.deviations.unwrap_or(4.0), share: share(0.3), floor }
            }
            RuleKind::Silence | RuleKind::JobFailed | RuleKind::SourceStopped => return Ok(None),
        }))
    }

    /// The earliest start of an episode that a change from `changed` on could raise. Without a time, the horizon.
    pub fn earliest(
        &self,
        snapshot: &Snapshot,
        group: usize,
        changed: Option<Nanos>,
        newest: Nanos,
    ) -> Result<Nanos> {
        let Some((rule, buckets)) = self.rule(group)?.zip(self.standing.buckets(group)) else {
            let changed = changed.unwrap_or(newest - Alert::duration(&self.alert.horizon).unwrap_or(HORIZON));
            return Ok(self.standing.last_before(snapshot, group, changed)?.unwrap_or(changed));
        };
        let so_many = |count: f64| (count * self.width(group) as f64) as Nanos;
        let horizon = Alert::duration(&self.alert.horizon).unwrap_or(HORIZON.min(so_many(HORIZON_BUCKETS)));
        let time = match changed {
            Some(changed) => {
                changed.saturating_sub(rule.lead().saturating_add(self.max_gap(group) + self.width(group)))
            }
            None => newest.saturating_sub(horizon),
        };
        let first = self.standing.extent(snapshot, group)?.map_or(newest, |extent| extent.start);
        Ok(buckets.around(time.max(newest.saturating_sub(so_many(MOST_BUCKETS))).max(first)).start)
    }

    /// The episodes that start in `span`, as the readings up to its end give them. A series that has not
    /// been heard since its last reading counts as silent if that was long enough before `silent_at`.
    /// `None` if there is no bucket that the rule could judge.
    pub fn episodes(
        &self,
        snapshot: &Snapshot,
        group: usize,
        span: Span,
        silent_at: Nanos,
    ) -> Result<Option<Vec<Episode>>> {
        let findings = match (self.rule(group)?, self.standing.extent(snapshot, group)?) {
            (_, None) => return Ok(None),
            (None, _) => self.silences(snapshot, group, span, silent_at)?,
            (Some(rule), Some(extent)) => {
                let start = span.start.saturating_sub(rule.lookback()).max(extent.start);
                // A night is whole only if the bucket before it is there too.
                let window = Span { start: start - self.width(group), end: span.end.min(extent.end) };
                if window.start >= window.end {
                    return Ok(None);
                }
                let samples =
                    self.standing.samples(snapshot, group, window, extent.end, self.max_gap(group))?;
                let threshold = self.alert.rule == RuleKind::Threshold;
                if !samples.iter().any(|sample| !sample.value.is_nan() && (threshold || sample.measured)) {
                    return Ok(None);
                }
                rule.episodes(&samples, span.start)
            }
        };
        Ok(Some(
            findings
                .into_iter()
                .map(|finding| self.word(&self.standing.groups[group].label, finding))
                .collect(),
        ))
    }

    fn silences(
        &self,
        snapshot: &Snapshot,
        group: usize,
        span: Span,
        silent_at: Nanos,
    ) -> Result<Vec<Finding>> {
        let lasting = self.lasting();
        let (pauses, last) = self.standing.pauses(snapshot, group, span, lasting)?;
        // One that has been moved out of the selection is not missed there.
        let until = self.standing.belongs_until(snapshot, group);
        let missed = last.filter(|last| last.saturating_add(lasting) < silent_at.min(until));
        let open = missed.map(|start| (start, (until < silent_at).then_some(until)));
        let finding = |(start, end): (Nanos, Option<Nanos>)| Finding {
            start,
            raised: start + lasting,
            end,
            evidence: Vec::from_iter(end.map(|end| ("seconds", (end - start) as f64 / SECOND as f64))),
        };
        Ok(pauses.into_iter().map(|pause| (pause.start, Some(pause.end))).chain(open).map(finding).collect())
    }

    fn word(&self, label: &Label, Finding { start, raised, end, evidence }: Finding) -> Episode {
        let unit = label.unit.as_deref().filter(|_| self.alert.rule != RuleKind::Silence);
        let figure =
            |name: &str| evidence.iter().find(|figure| figure.0 == name).map_or(f64::NAN, |figure| figure.1);
        let amount =
            |name: &str| format!("{} {}", rounded(figure(name)), unit.unwrap_or("")).trim_end().to_owned();
        let loss = format!("about {} a day", amount("loss_per_day"));
        let said = match self.alert.rule {
            RuleKind::Threshold => {
                let side = if self.alert.above.is_some() { "above" } else { "below" };
                format!("went {side} {}, and reached {}", amount("limit"), amount("peak"))
            }
            RuleKind::ContinuousFlow => {
                format!("had no quiet hour in {} hours, a loss of {loss}", figure("hours"))
            }
            RuleKind::NightFlow => format!(
                "used {} in the quietest hour of the night against a usual {}, a loss of {loss}",
                amount("night_flow"),
                amount("baseline")
            ),
            RuleKind::Stagnation => format!("passed only {} in {} days", amount("passed"), figure("days")),
            RuleKind::Balance => {
                format!("had {:.0}% that its sub-meters do not account for, {loss}", 100.0 * figure("share"))
            }
            RuleKind::UnusualDay => {
                format!("used {} in a day against a usual {}", amount("use"), amount("usual"))
            }
            _ => format!("sent nothing after {}", rfc3339(start)),
        };
        let mut evidence: BTreeMap<_, _> =
            evidence.iter().map(|(name, it)| ((*name).to_owned(), Value::from(*it))).collect();
        evidence.extend(unit.map(|unit| ("unit".to_owned(), unit.into())));
        Episode {
            summary: format!("{}.{}{} {said}", label.dataset, label.field, label.tags),
            evidence,
            query: self.query_of(label),
            title: self.alert.title.clone(),
            ..self.subject(label).episode(&self.name, self.alert.rule, [start, raised], end)
        }
    }

    /// The alert's query, narrowed to one group.
    fn query_of(&self, label: &Label) -> Vec<(String, String)> {
        let Query { by_entity, .. } = &self.standing.query;
        let is_entity =
            |key: &str| by_entity.iter().any(|kind| kind == key.strip_prefix("entity.").unwrap_or(key));
        let own = label.tags.iter().map(|(key, value)| match is_entity(key) {
            true => ("entity".to_owned(), value.to_owned()),
            false => (format!("tag.{key}"), value.to_owned()),
        });
        let own: Vec<_> =
            [("dataset".into(), label.dataset.clone()), ("field".into(), label.field.to_string())]
                .into_iter()
                .chain(own)
                .collect();
        let shapes = |name: &str| ["agg", "every", "tz", "unit", "base"].contains(&name);
        let rest = self.alert.pairs().into_iter().filter(|(name, _)| {
            (shapes(name) || self.alert.by.is_some()) && own.iter().all(|(other, _)| other != name)
        });
        let shown = |(name, value): (String, String)| match (name.as_str(), value.as_str()) {
            ("agg", "integral") if label.kind.is_meter() => (name, "consumption".to_owned()),
            _ => (name, value),
        };
        own.iter().cloned().chain(rest.map(shown)).collect()
    }
}

/// To three significant figures, or a whole number.
fn rounded(number: f64) -> String {
    let decimals = (2.0 - number.abs().log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{number:.decimals$}").parse::<f64>().unwrap_or(number).to_string()
}
