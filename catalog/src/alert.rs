//! An alert: a rule, what it watches, and whom it tells.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use weir_model::time::{Nanos, parse_duration};
use weir_model::unit::Unit;

use crate::error::{AlertError, AmountError, Checked, DefinitionError, Locate};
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
#[serde(
    untagged,
    expecting = "give a number, or a number and a unit such as \"2 L\""
)]
pub enum Amount {
    Number(f64),
    Text(String),
}

impl Amount {
    pub fn parse(&self) -> Result<(f64, Option<Unit>), AmountError> {
        let text = match self {
            Amount::Number(number) => return Ok((*number, None)),
            Amount::Text(text) => text.trim(),
        };
        let (number, unit) = text.split_at(
            text.find(|letter| !"+-.,0123456789".contains(letter))
                .unwrap_or(text.len()),
        );
        let number = number.parse().map_err(|_| AmountError::NotAmount {
            text: text.to_owned(),
        })?;
        if unit.is_empty() {
            return Ok((number, None));
        }
        Ok((number, Some(Unit::parse(unit)?)))
    }

    pub fn share(&self) -> Result<f64, AmountError> {
        match self.parse()? {
            (share, None) if (0.0..=1.0).contains(&share) => Ok(share),
            (percent, Some(unit)) if percent >= 0.0 && unit.name() == "%" => Ok(percent / 100.0),
            _ => Err(AmountError::NotShare),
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
    /// The length of the windows whose highest mean rate `peak` gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<String>,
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
            RuleKind::Threshold => (
                "select",
                "above below clear for agg every base window by tz unit max_gap horizon",
            ),
            RuleKind::Silence => ("select for", "horizon"),
            RuleKind::ContinuousFlow => ("select", "quiet for by tz unit max_gap horizon"),
            RuleKind::NightFlow => ("select", "share floor nights by tz unit max_gap horizon"),
            RuleKind::Stagnation => ("select volume", "days by tz unit max_gap horizon"),
            RuleKind::Balance => ("select share", "floor every for by tz unit max_gap horizon"),
            RuleKind::UnusualDay => (
                "select",
                "deviations share floor by tz unit max_gap horizon",
            ),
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

    pub(crate) fn check(&self) -> Checked {
        let json = serde_json::json!(self);
        let rule = json["rule"].to_string();
        let (needed, allowed) = self.rule.keys();
        if let Some(key) = needed
            .split_whitespace()
            .find(|key| json.get(key).is_none())
        {
            return Err(DefinitionError::at(key, AlertError::MissingKey { rule }));
        }
        let own: Vec<&str> = needed
            .split_whitespace()
            .chain(allowed.split_whitespace())
            .chain(["notify"])
            .collect();
        for (key, value) in json.as_object().into_iter().flatten() {
            let key = key.as_str();
            if !["rule", "title", "enabled"].contains(&key) && !own.contains(&key) {
                let keys = own.join(", ");
                return Err(DefinitionError::at(
                    key,
                    AlertError::UnknownKey { rule, keys },
                ));
            }
            self.check_value(key, value).at(&[key])?;
        }
        self.check_limits()?;
        match &self.notify {
            Some(notify) => notify.check().within(&["notify"]),
            None => Ok(()),
        }
    }

    fn check_value(&self, key: &str, value: &Value) -> Checked {
        let amount = || {
            Amount::deserialize(value).map_err(|cause| AlertError::UnreadableAmount {
                cause: cause.to_string(),
            })
        };
        match key {
            "for" | "window" | "max_gap" | "horizon" => {
                let may_be_zero = key == "for" && self.rule != RuleKind::Silence;
                if parse_duration(value.as_str().unwrap_or(""))? == 0 && !may_be_zero {
                    return Err(AlertError::ZeroDuration.into());
                }
            }
            "share" => {
                amount()?.share()?;
            }
            "above" | "below" | "clear" => {
                amount()?.parse()?;
            }
            "quiet" | "floor" | "volume" | "deviations" | "nights" | "days" => {
                let (number, _) = amount()?.parse()?;
                if number < 0.0 {
                    return Err(AlertError::Negative.into());
                }
                if number == 0.0 && !matches!(key, "quiet" | "floor") {
                    return Err(AlertError::Zero.into());
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn check_limits(&self) -> Checked {
        if self.rule == RuleKind::Threshold && self.above.is_some() == self.below.is_some() {
            return Err(AlertError::NotOneLimit.into());
        }
        if self.agg.as_ref().is_some_and(|agg| agg.contains(',')) {
            return Err(AlertError::SeveralAggregates.into());
        }
        let limit = self.above.as_ref().or(self.below.as_ref());
        let (Some(limit), Some(clear)) = (limit, &self.clear) else {
            return Ok(());
        };
        let (limit, unit) = limit.parse()?;
        let (clear, clear_unit) = clear.parse()?;
        if unit != clear_unit {
            return Err(AlertError::ClearUnit.into());
        }
        let order = clear.total_cmp(&limit);
        let is_beyond = if self.above.is_some() {
            order.is_gt()
        } else {
            order.is_lt()
        };
        if is_beyond {
            return Err(AlertError::ClearBeyondLimit { clear, limit }.into());
        }
        Ok(())
    }

    /// A threshold's. By default, the one that a single reading beyond the limit puts beyond it.
    pub fn aggregate(&self) -> &str {
        self.agg
            .as_deref()
            .unwrap_or(if self.above.is_some() { "max" } else { "min" })
    }

    /// The series query whose buckets the rule looks at.
    pub fn pairs(&self) -> Pairs {
        let (agg, every) = match self.rule {
            // A bucket shorter than the window would hold no whole window.
            RuleKind::Threshold if self.aggregate() == "peak" => {
                ("peak", self.window.as_deref().unwrap_or("30m"))
            }
            RuleKind::Threshold if matches!(self.aggregate(), "hours" | "starts") => {
                (self.aggregate(), "1d")
            }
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
            (
                "every",
                Some(self.every.as_deref().unwrap_or(every).to_owned()),
            ),
            ("tz", self.tz.clone()),
            ("unit", self.unit.clone()),
            ("base", self.base.map(|base| base.to_string())),
            ("window", self.window.clone()),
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
    fn check(&self) -> Checked {
        if let Some(webhook) = &self.webhook {
            webhook.check_url().at(&["webhook"])?;
        }
        for (name, value) in &self.headers {
            value.check_header(name).at(&["headers", name])?;
        }
        self.kafka.as_ref().map_or(Ok(()), Kafka::check)
    }
}
