//! A field as users define it: what it asks of arriving readings, and what lies between them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_model::curve::{self, Behaviour, Counter};
use weir_model::reading::ValueType;
use weir_model::tags::Tags;
use weir_model::time::{DAY, HOUR, Nanos, Zone, parse_duration, parse_instant};
use weir_model::unit::Unit;
use weir_rules::Target;

use crate::error::{Checked, DateError, FieldError, Locate};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Sample,
    Step,
    Counter,
    Interval,
}

impl Kind {
    /// Whether readings tell of use, such as litres or kWh, and not of a level.
    pub fn is_meter(self) -> bool {
        matches!(self, Kind::Counter | Kind::Interval)
    }

    pub fn name(self) -> &'static str {
        ["sample", "step", "counter", "interval"][self as usize]
    }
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
    /// For an interval, the duration of readings that have none of their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replacements: Vec<Replacement>,
}

/// A meter was swapped for another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Replacement {
    /// Which meter. By default, every series of the field.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
    /// A reading at this instant is the new meter's.
    pub at: String,
    /// The old meter's register when it was taken out. By default, its last reading.
    #[serde(default, rename = "final", skip_serializing_if = "Option::is_none")]
    pub old_final: Option<f64>,
    /// The new meter's register when it was fitted.
    pub initial: f64,
}

/// Whether a series has every tag that a definition names.
pub(crate) fn matches(named: &BTreeMap<String, String>, tags: &Tags) -> bool {
    named
        .iter()
        .all(|(key, value)| tags.get(key).unwrap_or("") == value)
}

/// An instant that does not move with the clock.
pub(crate) fn fixed_instant(text: &str, zone: Zone) -> Result<Nanos, DateError> {
    let instant = parse_instant(text, zone, 0)?;
    if parse_instant(text, zone, DAY) != Ok(instant) {
        return Err(DateError::Relative {
            text: text.to_owned(),
        });
    }
    Ok(instant)
}

impl Field {
    /// How one of its series behaves between readings, as one of that `kind`.
    pub fn behaviour(&self, kind: Kind, tags: &Tags, zone: Zone) -> Behaviour {
        let length = |text: &Option<String>| parse_duration(text.as_ref()?).ok();
        let max_gap = length(&self.max_gap);
        match kind {
            Kind::Sample => Behaviour::Sample {
                max_gap: max_gap.unwrap_or(HOUR),
            },
            Kind::Step => Behaviour::Step {
                max_gap: max_gap.unwrap_or(Nanos::MAX),
            },
            Kind::Interval => Behaviour::Interval {
                duration: length(&self.duration).unwrap_or(0),
            },
            Kind::Counter => Behaviour::Counter(Counter {
                max_gap: max_gap.unwrap_or(DAY),
                modulus: self.modulus,
                max_rate: self.max_rate,
                jitter: self.jitter,
                resets: self.resets.unwrap_or(false),
                net: self.net.unwrap_or(false),
                replacements: self.replacements_of(tags, zone),
            }),
        }
    }

    fn replacements_of(&self, tags: &Tags, zone: Zone) -> Vec<curve::Replacement> {
        let timed = |one: &Replacement| {
            let time = parse_instant(&one.at, zone, 0).ok()?;
            Some(curve::Replacement {
                time,
                old_final: one.old_final,
                new_initial: one.initial,
            })
        };
        let own = self
            .replacements
            .iter()
            .filter(|one| matches(&one.tags, tags));
        let mut replacements: Vec<_> = own.filter_map(timed).collect();
        replacements.sort_by_key(|one| one.time);
        replacements
    }

    pub(crate) fn target(&self, zone: Zone) -> Checked<Target> {
        for (key, text) in [("max_gap", &self.max_gap), ("duration", &self.duration)] {
            if let Some(text) = text {
                parse_duration(text).at(&[key])?;
            }
        }
        if self.duration.is_some() && self.kind != Some(Kind::Interval) {
            return Err(FieldError::NotInterval.into());
        }
        for replacement in &self.replacements {
            fixed_instant(&replacement.at, zone)
                .at(&["at"])
                .at(&["replacements"])?;
        }
        let sizes = [
            ("modulus", self.modulus),
            ("max_rate", self.max_rate),
            ("jitter", self.jitter),
        ];
        for (key, size) in sizes {
            if size.is_some_and(|size| size < 0.0 || (size == 0.0 && key != "jitter")) {
                return Err(FieldError::NotPositive { key }.into());
            }
        }
        let has_counter_settings = sizes.iter().any(|(_, size)| size.is_some())
            || self.resets.is_some()
            || self.net.is_some()
            || !self.replacements.is_empty();
        if has_counter_settings && self.kind != Some(Kind::Counter) {
            return Err(FieldError::NotCounter.into());
        }
        let unit = self.unit.as_deref().map(Unit::parse).transpose();
        Ok(Target {
            unit: unit.at(&["unit"])?,
            value_type: self.value_type,
            defined: true,
        })
    }
}
