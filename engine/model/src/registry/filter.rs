//! Which series a query or a delete is about, decided from their keys alone.

use std::collections::BTreeMap;

use crate::tags::Tags;

/// Selects series. An empty list of fields selects them all, and an empty tag value an absent tag.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Filter {
    pub fields: Vec<String>,
    pub tags: BTreeMap<String, Vec<String>>,
}

impl Filter {
    pub fn takes_field(&self, field: &str) -> bool {
        self.fields.is_empty() || self.fields.iter().any(|wanted| wanted == field)
    }

    /// What passes both, unless nothing can.
    pub fn and(&self, other: &Filter) -> Option<Filter> {
        let mut both = self.clone();
        if both.fields.is_empty() {
            both.fields.clone_from(&other.fields);
        } else {
            both.fields.retain(|field| other.takes_field(field));
            if both.fields.is_empty() {
                return None;
            }
        }
        for (key, values) in &other.tags {
            let own = both
                .tags
                .entry(key.clone())
                .or_insert_with(|| values.clone());
            own.retain(|value| values.contains(value));
            if own.is_empty() {
                return None;
            }
        }
        Some(both)
    }

    pub fn takes_tags(&self, tags: &Tags) -> bool {
        self.tags.iter().all(|(key, wanted)| {
            let value = tags.get(key).unwrap_or("");
            wanted.iter().any(|wanted| wanted == value)
        })
    }
}
