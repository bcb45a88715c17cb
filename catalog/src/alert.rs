//! An alert: a rule, what it watches, and whom it tells.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_core::time::{Nanos, parse_duration};
use weir_core::unit::Unit;

use crate::view::{Pairs, Selection, Words, given, pairs};
use crate::{Kafka, Setting};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RuleKind {
    Threshold,
    Silence,
    ContinuousFlow,
    NightFlow,
    Stagnation,
    Balance,
    UnusualDay,
    JobFailed,
    SourceStopped,
}

/// A number in the series' own unit, or with a unit of its own, such as `2 L`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "give a number, or a number and a unit such as \"2 L\"")]
pub enum Amount {
    Number(f64),
    Text(String),
}

impl Amount {
    pub fn parse(&self) -> Result<(f64, Option<Unit>), String> {
        let text = match self {
            Amount::Number(number) => return Ok((*number, None)),
            Amount::Text(text) => text.trim(),
        };
        let (number, unit) =
            text.split_at(text.find(|letter| !"+-.,0123456789".contains(letter)).unwrap_or(text.len()));
        let number =
            number.parse().map_err(|_| format!("{text:?} is not an amount; write it like \"2.5 L\""))?;
        Ok((number, (!unit.is_empty()).then(|| Unit::parse(unit)).transpose()?))
    }

    pub fn share(&self) -> Result<f64, String> {
        match self.parse()? {
            (share, None) if (0.0..=1.0).contains(&share) => Ok(share),
            (percent, Some(unit)) if percent >= 0.0 && unit.name() == "%" => Ok(percent / 100.0),
            _ => Err("it is not a share; write it like 0.1 or \"10%\"".to_owned()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    /// A URL to post to. One that is itself a secret is given as one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook: Option<Setting>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kafka: Option<Kafka>,
    /// For the webhook.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, Setting>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Alert {
    pub rule: RuleKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// With `false` it can only be backtested.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub select: Option<Selection>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Words>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tz: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agg: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub above: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub below: Option<Amount>,
    /// The level at which a threshold clears. By default, its limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clear: Option<Amount>,
    #[serde(rename = "for", skip_serializing_if = "Option::is_none")]
    pub lasting: Option<String>,
    /// The most that a quiet hour holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quiet: Option<Amount>,
    #[serde(alias = "limit", skip_serializing_if = "Option::is_none")]
    pub share: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub floor: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nights: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub days: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deviations: Option<f64>,
    /// Readings further apart than this have a gap between them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_gap: Option<String>,
    /// How far back from its newest reading a series is looked over after a start, an edit or a job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub horizon: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notify: Option<Notify>,
}

impl RuleKind {
    /// Whether it watches series, and not Weir itself.
    pub fn reads_series(self) -> bool {
        !matches!(self, RuleKind::JobFailed | RuleKind::SourceStopped)
    }

    /// The keys that it needs, and those that it may have.
    fn keys(self) -> (&'static str, &'static str) {
        match self {
            RuleKind::Threshold => {
                ("select", "above below clear for agg every base by tz unit max_gap horizon")
            }
            RuleKind::Silence => ("select for", "horizon"),
            RuleKind::ContinuousFlow => ("select", "quiet for by tz unit max_gap horizon"),
            RuleKind::NightFlow => ("select", "share floor nights by tz unit max_gap horizon"),
            RuleKind::Stagnation => ("select volume", "days by tz unit max_gap horizon"),
            RuleKind::Balance => ("select share", "floor every for by tz unit max_gap horizon"),
            RuleKind::UnusualDay => ("select", "deviations share floor by tz unit max_gap horizon"),
            RuleKind::JobFailed => ("", ""),
            RuleKind::SourceStopped => ("", "for"),
        }
    }
}

impl Alert {
    /// One of its durations, which have been checked.
    pub fn duration(text: &Option<String>) -> Option<Nanos> {
        parse_duration(text.as_ref()?).ok()
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let (json, (needed, allowed)) = (serde_json::json!(self), self.rule.keys());
        let (rule, own) = (&json["rule"], || needed.split_whitespace().chain(allowed.split_whitespace()));
        if let Some(key) = needed.split_whitespace().find(|key| json.get(key).is_none()) {
            return Err(format!("{key}: rule {rule} needs it; add it"));
        }
        for (key, value) in json.as_object().into_iter().flatten() {
            let amount = || Amount::deserialize(value).map_err(|fault| fault.to_string());
            let checked = match key.as_str() {
                "rule" | "title" | "enabled" | "notify" => Ok(()),
                key if own().all(|known| known != key) => {
                    let keys = Vec::from_iter(own().chain(["notify"])).join(", ");
                    Err(format!("rule {rule} has no such setting; it takes {keys}"))
                }
                "for" | "max_gap" | "horizon" => match parse_duration(value.as_str().unwrap_or("")) {
                    Ok(0) if key != "for" || self.rule == RuleKind::Silence => {
                        Err("make it longer than zero".to_owned())
                    }
                    parsed => parsed.map(drop),
                },
                "share" => amount()?.share().map(drop),
                "above" | "below" | "clear" => amount()?.parse().map(drop),
                "quiet" | "floor" | "volume" | "deviations" | "nights" | "days" => {
                    amount()?.parse().and_then(|(number, _)| match number {
                        ..0.0 => Err("it is negative; give zero or more".to_owned()),
                        0.0 if !matches!(key.as_str(), "quiet" | "floor") => {
                            Err("give more than zero".to_owned())
                        }
                        _ => Ok(()),
                    })
                }
                _ => Ok(()),
            };
            checked.map_err(|fault| format!("{key}: {fault}"))?;
        }
        self.check_limits()?;
        self.notify.iter().try_for_each(Notify::check).map_err(|fault| format!("notify.{fault}"))
    }

    fn check_limits(&self) -> Result<(), String> {
        if self.rule == RuleKind::Threshold && self.above.is_some() == self.below.is_some() {
            return Err("above: give exactly one of above and below; a band takes two alerts".to_owned());
        }
        if self.agg.as_ref().is_some_and(|agg| agg.contains(',')) {
            return Err("agg: give one aggregate".to_owned());
        }
        let Some((limit, clear)) = self.above.as_ref().or(self.below.as_ref()).zip(self.clear.as_ref())
        else {
            return Ok(());
        };
        let ((limit, unit), (clear, clear_unit)) = (limit.parse()?, clear.parse()?);
        match (self.above.is_some(), clear.total_cmp(&limit)) {
            _ if unit != clear_unit => Err("clear: give it in the same unit as the limit".to_owned()),
            (true, std::cmp::Ordering::Greater) | (false, std::cmp::Ordering::Less) => Err(format!(
                "clear: {clear} is beyond the limit of {limit}; give a level on the safe side of it"
            )),
            _ => Ok(()),
        }
    }

    /// A threshold's. By default, the one that a single reading beyond the limit puts beyond it.
    pub fn aggregate(&self) -> &str {
        self.agg.as_deref().unwrap_or(if self.above.is_some() { "max" } else { "min" })
    }

    /// The series query whose buckets the rule looks at.
    pub fn pairs(&self) -> Pairs {
        let (agg, every) = match self.rule {
            RuleKind::Threshold => (self.aggregate(), "1m"),
            RuleKind::ContinuousFlow => ("integral", "1h"),
            RuleKind::NightFlow => ("integral", "15m"),
            RuleKind::Stagnation | RuleKind::UnusualDay => ("integral", "1d"),
            RuleKind::Balance => ("balance,consumption", "1d"),
            RuleKind::Silence | RuleKind::JobFailed | RuleKind::SourceStopped => {
                return self.select.iter().flat_map(Selection::pairs).collect();
            }
        };
        let settings = given([
            ("agg", Some(agg.to_owned())),
            ("every", Some(self.every.as_deref().unwrap_or(every).to_owned())),
            ("tz", self.tz.clone()),
            ("unit", self.unit.clone()),
            ("base", self.base.map(|base| base.to_string())),
        ]);
        self.select
            .iter()
            .flat_map(Selection::pairs)
            .chain(pairs("by", self.by.as_ref()))
            .chain(settings)
            .collect()
    }
}

impl Notify {
    fn check(&self) -> Result<(), String> {
        if let Some(webhook) = &self.webhook {
            webhook.check_url().map_err(|fault| format!("webhook: {fault}"))?;
        }
        for (name, value) in &self.headers {
            value.check_header(name).map_err(|fault| format!("headers.{name}: {fault}"))?;
        }
        self.kafka.iter().try_for_each(Kafka::check)
    }
}
