//! A point, as users define it: it binds series to an entity, and may say what kind of series they are.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_model::registry::Filter;
use weir_model::unit::conversion;

use crate::class::is_class;
use crate::entity::Links;
use crate::field::Replacement;
use crate::{Field, Kind};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Point {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Without it, the point is not bound yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dataset: Option<String>,
    /// By default, every field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// Its series have these tags, and may have others.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Links::is_empty")]
    pub entity: Links,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// Further classes that it has, such as the Brick class above a class of one's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_classes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<Alias>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_gap: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modulus: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_rate: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resets: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub net: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jitter: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replacements: Vec<Replacement>,
}

/// What a point was called before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(
    untagged,
    expecting = "an alias is a name, or a table with field, tags or both"
)]
pub enum Alias {
    /// Also the earlier value of the point's one tag, or of its field if it has no tags.
    Name(String),
    Series(Renamed),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Renamed {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
}

impl Point {
    /// Its `class`, and then its other classes.
    pub fn classes(&self) -> impl Iterator<Item = &str> {
        self.class
            .iter()
            .chain(&self.other_classes)
            .map(String::as_str)
    }

    /// Whether it is of this class, or of a subclass of it.
    pub fn is_a(&self, class: &str) -> bool {
        self.classes().any(|own| is_class(own, class))
    }

    pub fn former_names(&self) -> impl Iterator<Item = &str> {
        self.aliases.iter().filter_map(|alias| {
            if let Alias::Name(name) = alias {
                Some(&**name)
            } else {
                None
            }
        })
    }

    /// What selects its series: under their present names first, and then under each earlier one.
    pub fn filters(&self) -> Vec<Filter> {
        let tags = |tags: &BTreeMap<String, String>| {
            tags.iter()
                .map(|(key, value)| (key.clone(), vec![value.clone()]))
                .collect::<Vec<_>>()
        };
        let own = Filter {
            fields: self.field.iter().cloned().collect(),
            tags: tags(&self.tags).into_iter().collect(),
        };
        let earlier = self.aliases.iter().filter_map(|alias| {
            let mut filter = own.clone();
            match (alias, self.tags.len()) {
                (Alias::Name(name), 0) => filter.fields.first_mut()?.clone_from(name),
                (Alias::Name(name), 1) => {
                    for values in filter.tags.values_mut() {
                        *values = vec![name.clone()];
                    }
                }
                (Alias::Name(_), _) => return None,
                (Alias::Series(renamed), _) => {
                    filter.fields = renamed
                        .field
                        .clone()
                        .map_or(filter.fields, |field| vec![field]);
                    filter.tags.extend(tags(&renamed.tags));
                }
            }
            Some(filter)
        });
        [own.clone()].into_iter().chain(earlier).collect()
    }

    /// What it says of its series, as a field would.
    pub(crate) fn settings(&self) -> Field {
        let Point {
            kind,
            unit,
            max_gap,
            modulus,
            max_rate,
            resets,
            net,
            jitter,
            duration,
            replacements,
            ..
        } = self.clone();
        Field {
            kind,
            unit,
            max_gap,
            modulus,
            max_rate,
            resets,
            net,
            jitter,
            duration,
            replacements,
            ..Field::default()
        }
    }
}

/// Two definitions give `key` different values.
#[derive(Debug)]
pub(crate) struct Conflict {
    pub key: &'static str,
}

impl Field {
    /// Adds what `other` says. Fails with the first key that the two give different values.
    pub(crate) fn absorb(&mut self, other: &Field) -> Result<(), Conflict> {
        fn take<T: Clone + PartialEq>(own: &mut Option<T>, other: &Option<T>) -> bool {
            other
                .as_ref()
                .is_none_or(|other| own.get_or_insert_with(|| other.clone()) == other)
        }
        let units = self.unit.as_ref().zip(other.unit.as_ref());
        let same_unit =
            units.is_some_and(|(own, other)| matches!(conversion(own, other), Ok(None)));
        let agreed = [
            ("kind", take(&mut self.kind, &other.kind)),
            ("unit", same_unit || take(&mut self.unit, &other.unit)),
            ("max_gap", take(&mut self.max_gap, &other.max_gap)),
            ("modulus", take(&mut self.modulus, &other.modulus)),
            ("max_rate", take(&mut self.max_rate, &other.max_rate)),
            ("resets", take(&mut self.resets, &other.resets)),
            ("net", take(&mut self.net, &other.net)),
            ("jitter", take(&mut self.jitter, &other.jitter)),
            ("duration", take(&mut self.duration, &other.duration)),
        ];
        let new: Vec<_> = other
            .replacements
            .iter()
            .filter(|one| !self.replacements.contains(one))
            .cloned()
            .collect();
        self.replacements.extend(new);
        match agreed.into_iter().find(|(_, agreed)| !agreed) {
            Some((key, _)) => Err(Conflict { key }),
            None => Ok(()),
        }
    }
}
