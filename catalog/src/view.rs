//! Views, and the selection and destinations that they share with alerts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_model::time::parse_duration;

use crate::Kafka;
use crate::error::{Checked, Locate};

/// The parameters of `/api/v1/series`, as pairs.
pub(crate) type Pairs = Vec<(String, String)>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "give a text in quotes, or a list of them")]
pub enum Words {
    One(String),
    Several(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "give west, south, east and north")]
pub enum Corners {
    Text(String),
    Numbers([f64; 4]),
}

/// Each key is a parameter of `/api/v1/series`. A list is any-of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    #[serde(alias = "datasets", skip_serializing_if = "Option::is_none")]
    pub dataset: Option<Words>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<Words>,
    #[serde(default, alias = "tag", skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, Words>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entity: Option<Words>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follow: Option<Words>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<Words>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub point: Option<Words>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bbox: Option<Corners>,
}

pub(crate) fn pairs<'a>(
    name: &'a str,
    words: Option<&'a Words>,
) -> impl Iterator<Item = (String, String)> + 'a {
    let all = match words {
        None => &[][..],
        Some(Words::One(word)) => std::slice::from_ref(word),
        Some(Words::Several(words)) => words,
    };
    all.iter().map(move |word| (name.to_owned(), word.clone()))
}

pub(crate) fn given<const N: usize>(settings: [(&str, Option<String>); N]) -> Pairs {
    settings
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_owned(), value?)))
        .collect()
}

impl Selection {
    pub fn pairs(&self) -> Pairs {
        let Selection {
            dataset,
            field,
            tags,
            entity,
            follow,
            class,
            point,
            bbox,
        } = self;
        let named = [dataset, field, entity, follow, class, point].into_iter();
        let named = named.zip(["dataset", "field", "entity", "follow", "class", "point"]);
        let mut all: Pairs = named
            .flat_map(|(words, name)| pairs(name, words.as_ref()))
            .collect();
        for (key, words) in tags {
            all.extend(pairs(&format!("tag.{key}"), Some(words)));
        }
        let bbox = bbox.as_ref().map(|corners| match corners {
            Corners::Text(text) => text.clone(),
            Corners::Numbers(numbers) => numbers.map(|number| number.to_string()).join(","),
        });
        [all, given([("bbox", bbox)])].concat()
    }
}

/// Where changes are sent as they happen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Publish {
    pub kafka: Kafka,
}

impl Publish {
    pub(crate) fn check(publish: &Option<Publish>) -> Checked {
        match publish {
            Some(publish) => publish.kafka.check().within(&["publish"]),
            None => Ok(()),
        }
    }
}

/// A series query that is kept current.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct View {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub select: Selection,
    pub every: String,
    pub agg: Words,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Words>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tz: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<f64>,
    /// The length of the windows whose highest mean rate `peak` gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<String>,
    /// How far back from now it reaches. By default, 30 days.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub horizon: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub publish: Option<Publish>,
}

impl View {
    pub(crate) fn check(&self) -> Checked {
        if let Some(horizon) = &self.horizon {
            parse_duration(horizon).at(&["horizon"])?;
        }
        if let Some(window) = &self.window {
            parse_duration(window).at(&["window"])?;
        }
        Publish::check(&self.publish)
    }

    pub fn pairs(&self) -> Pairs {
        let settings = given([
            (
                "from",
                Some(format!("now-{}", self.horizon.as_deref().unwrap_or("30d"))),
            ),
            ("every", Some(self.every.clone())),
            ("tz", self.tz.clone()),
            ("unit", self.unit.clone()),
            ("per", self.per.clone()),
            ("base", self.base.map(|base| base.to_string())),
            ("window", self.window.clone()),
        ]);
        let lists = pairs("agg", Some(&self.agg)).chain(pairs("by", self.by.as_ref()));
        self.select
            .pairs()
            .into_iter()
            .chain(lists)
            .chain(settings)
            .collect()
    }
}
