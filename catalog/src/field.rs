//! A field as users define it: what it asks of arriving readings, and what lies between them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_model::curve::{self, Behaviour, Counter};
use weir_model::reading::ValueType;
use weir_model::tags::Tags;
use weir_model::time::{DAY, HOUR, Nanos, Zone, parse_duration, parse_instant};
use weir_model::unit::{Conversion, Unit, conversion};
use weir_rules::{Markers, Target};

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
    Direction,
}

impl Kind {
    /// Whether readings tell of use, such as litres or kWh, and not of a level.
    pub fn is_meter(self) -> bool {
        matches!(self, Kind::Counter | Kind::Interval)
    }

    pub fn name(self) -> &'static str {
        ["sample", "step", "counter", "interval", "direction"][self as usize]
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
    /// The unit of values that arrive without one. When `unit` changes, Weir sets this to the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent_unit: Option<String>,
    /// Arriving values are converted to this type, or rejected.
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub value_type: Option<ValueType>,
    /// Values that stand for no reading, as they are sent. They are stored as bad.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Object>)]
    pub missing: Vec<serde_json::Value>,
    /// In the field's unit. Lower values are stored as bad.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    /// In the field's unit. Higher values are stored as bad.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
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

/// The unit that a field's readings are stored in, and that of values that arrive without one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FieldUnits<'a> {
    pub unit: Option<&'a str>,
    pub sent: Option<&'a str>,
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
        let resets = self.resets.unwrap_or(false);
        match kind {
            Kind::Sample => Behaviour::Sample {
                max_gap: max_gap.unwrap_or(HOUR),
            },
            Kind::Direction => Behaviour::Direction {
                max_gap: max_gap.unwrap_or(HOUR),
            },
            Kind::Step => Behaviour::Step {
                max_gap: max_gap.unwrap_or(Nanos::MAX),
            },
            Kind::Interval => Behaviour::Interval {
                duration: length(&self.duration).unwrap_or(0),
            },
            Kind::Counter => Behaviour::Counter(Counter {
                // Half a day of silence can hide a daily reset.
                max_gap: max_gap.unwrap_or(if resets { DAY / 2 } else { DAY }),
                modulus: self.modulus,
                max_rate: self.max_rate,
                jitter: self.jitter,
                resets,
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

    /// Restates the settings that are in the field's unit, so that each stands for the same number as sent.
    /// A register that turns over at 100,000 still does once its litres prove to be cubic metres.
    pub fn restate(&mut self, old: FieldUnits, new: FieldUnits) {
        // Settings that were written in a unit that stays are still meant as they were written.
        if old.sent == new.sent || old.unit == new.unit {
            self.convert_settings(old.unit, new.unit);
        } else {
            self.convert_settings(old.unit, old.sent);
            self.convert_settings(new.sent, new.unit);
        }
    }

    /// Restates the settings that are in the field's unit, for a change from one unit to another.
    /// They stay as they are unless the one converts to the other.
    pub fn convert_settings(&mut self, from: Option<&str>, to: Option<&str>) {
        let found: Option<Conversion> = from
            .zip(to)
            .and_then(|(from, to)| conversion(from, to).ok()?);
        let Some(conversion) = found else {
            return;
        };
        for level in [&mut self.min, &mut self.max] {
            *level = level.map(|level| conversion.apply(level));
        }
        for size in [&mut self.modulus, &mut self.max_rate, &mut self.jitter] {
            *size = size.map(|size| conversion.stretch(size));
        }
        for replacement in &mut self.replacements {
            replacement.old_final = replacement.old_final.map(|level| conversion.apply(level));
            replacement.initial = conversion.apply(replacement.initial);
        }
    }

    /// The caller adds [`Target::sent`], which also depends on earlier versions.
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
        if self.min.zip(self.max).is_some_and(|(min, max)| min > max) {
            return Err(FieldError::MinAboveMax.into());
        }
        let unit = self.unit.as_deref().map(Unit::parse).transpose();
        let unit = unit.at(&["unit"])?;
        if let Some(sent) = &self.sent_unit {
            let unit = unit.as_ref().ok_or(FieldError::SentUnitAlone)?;
            let sent = Unit::parse(sent).at(&["sent_unit"])?;
            sent.conversion_to(unit)
                .map_err(|cause| FieldError::SentUnitMismatch(Box::new(cause)))?;
        }
        Ok(Target {
            unit,
            sent: None,
            value_type: self.value_type,
            missing: Markers::compile(&self.missing).at(&["missing"])?,
            min: self.min,
            max: self.max,
            defined: true,
        })
    }
}
