//! A dataset and its fields, as users define them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_core::pipeline::Target;
use weir_core::reading::ValueType;
use weir_core::tags::check_name;
use weir_core::time::{Nanos, Zone, parse_duration, parse_instant, parse_zone};
use weir_core::unit::Unit;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Dataset {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The zone of calendar buckets. By default, UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub visibility: Option<Visibility>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub embargo_until: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keywords: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub licence: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub contacts: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// How long readings are kept, such as `5y`. By default, for ever.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retention: Option<String>,
    /// By tag, the values that a `known` cleaning rule accepts.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tag_values: BTreeMap<String, Vec<String>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fields: BTreeMap<String, Field>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Visibility {
    Private,
    Listed,
    Public,
    Embargoed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Sample,
    Step,
    Counter,
    Interval,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Field {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Other names that exports give it, for the suggestions of an import.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
    /// The unit that readings are stored and shown in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Arriving values are converted to this type, or rejected.
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub value_type: Option<ValueType>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_gap: Option<String>,
    /// For a counter, the value at which its register turns over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modulus: Option<f64>,
    /// For a counter, the most that can pass in an hour.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_rate: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resets: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub net: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jitter: Option<f64>,
}

impl Dataset {
    pub fn zone(&self) -> Option<Zone> {
        parse_zone(self.timezone.as_ref()?).ok()
    }

    pub fn retention(&self) -> Option<Nanos> {
        parse_duration(self.retention.as_ref()?).ok()
    }

    /// Checks the definition, and gives what each field asks of the pipeline.
    pub(crate) fn targets(&self) -> Result<Vec<(String, Target)>, String> {
        self.timezone.as_deref().map(parse_zone).transpose().map_err(|fault| format!("timezone: {fault}"))?;
        if self
            .retention
            .as_deref()
            .map(parse_duration)
            .transpose()
            .map_err(|fault| format!("retention: {fault}"))?
            == Some(0)
        {
            return Err(
                "retention: it would keep nothing; give a duration, or leave it out to keep everything"
                    .to_owned(),
            );
        }
        match &self.embargo_until {
            Some(until) => {
                _ = parse_instant(until, Zone::UTC, 0).map_err(|fault| format!("embargo_until: {fault}"))?
            }
            None if self.visibility == Some(Visibility::Embargoed) => {
                return Err("visibility: an embargo needs an end; add embargo_until".to_owned());
            }
            None => {}
        }
        let target = |(name, field): (&String, &Field)| {
            let target = check_name("field", name).and_then(|()| field.target());
            Ok((name.clone(), target.map_err(|fault| format!("fields.{name}: {fault}"))?))
        };
        self.fields.iter().map(target).collect()
    }
}

impl Field {
    fn target(&self) -> Result<Target, String> {
        self.max_gap
            .as_deref()
            .map(parse_duration)
            .transpose()
            .map_err(|fault| format!("max_gap: {fault}"))?;
        let sizes = [("modulus", self.modulus), ("max_rate", self.max_rate), ("jitter", self.jitter)];
        if let Some((key, _)) = sizes
            .iter()
            .find(|(key, size)| size.is_some_and(|size| size < 0.0 || (size == 0.0 && *key != "jitter")))
        {
            return Err(format!("{key}: it must be above zero"));
        }
        let counts =
            sizes.iter().any(|(_, size)| size.is_some()) || self.resets.is_some() || self.net.is_some();
        if counts && self.kind != Some(Kind::Counter) {
            return Err("modulus, max_rate, jitter, resets and net are for counters; add kind = \"counter\""
                .to_owned());
        }
        let unit =
            self.unit.as_deref().map(Unit::parse).transpose().map_err(|fault| format!("unit: {fault}"))?;
        Ok(Target { unit, value_type: self.value_type, defined: true })
    }
}
