//! A dataset, as users define it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_core::pipeline::Target;
use weir_core::tags::check_name;
use weir_core::time::{Nanos, Zone, parse_duration, parse_instant, parse_zone};

use crate::{Field, Holiday, Weekday};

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
    /// For profiles. By default, Monday to Friday.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub working_days: Option<Vec<Weekday>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holidays: Vec<Holiday>,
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
        for holiday in &self.holidays {
            holiday.days().map_err(|fault| format!("holidays: {fault}"))?;
        }
        let zone = self.zone().unwrap_or(Zone::UTC);
        let target = |(name, field): (&String, &Field)| {
            let target = check_name("field", name).and_then(|()| field.target(zone));
            Ok((name.clone(), target.map_err(|fault| format!("fields.{name}: {fault}"))?))
        };
        self.fields.iter().map(target).collect()
    }
}
