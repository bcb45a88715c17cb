//! A definitions file, read from TOML or JSON. An unknown key is an error that names the nearest one.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;
use weir_core::suggest::{explain, remedy};

use crate::{
    Action, Alert, Collection, Dataset, Edit, Entity, Error, Feed, Organisation, Point, Policy, Project,
    Result, SavedQuery, Source, User, View,
};

/// Declares each section of the file once, for everything that treats them alike.
macro_rules! sections {
    ($($section:ident: $kind:ident as $type:ty),*) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        pub struct Definitions {
            #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
            pub datasets: BTreeMap<String, Dataset>,
            /// [`Definitions::from_json`] reads these apart, since their keys belong to two types.
            #[serde(skip_deserializing, skip_serializing_if = "BTreeMap::is_empty")]
            pub sources: BTreeMap<String, Source>,
            $(#[serde(default, skip_serializing_if = "BTreeMap::is_empty")] pub $section: BTreeMap<String, $type>,)*
        }

        /// What a change to the catalog can be about. The last two are in no definitions file.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
        #[serde(rename_all = "lowercase")]
        pub enum DefinitionKind {
            Dataset,
            Source,
            $($kind,)*
            Token,
            Attachment,
        }

        impl Definitions {
            /// Replaces each definition that `given` names.
            pub(crate) fn merge(&mut self, given: Definitions) -> Vec<Edit> {
                let mut edits = merge(DefinitionKind::Dataset, &mut self.datasets, given.datasets);
                edits.extend(merge(DefinitionKind::Source, &mut self.sources, given.sources));
                $(edits.extend(merge(DefinitionKind::$kind, &mut self.$section, given.$section));)*
                edits
            }

            pub(crate) fn remove(&mut self, kind: DefinitionKind, name: &str) -> Result<(), String> {
                match kind {
                    DefinitionKind::Dataset => remove("dataset", name, &mut self.datasets),
                    DefinitionKind::Source => remove("source", name, &mut self.sources),
                    $(DefinitionKind::$kind => remove(&stringify!($kind).to_lowercase(), name, &mut self.$section),)*
                    DefinitionKind::Token | DefinitionKind::Attachment => unreachable!("these are not definitions"),
                }
            }

            pub(crate) fn names(&self) -> impl Iterator<Item = (&'static str, &String)> {
                self.datasets.keys().map(|name| ("dataset", name))
                    .chain(self.sources.keys().map(|name| ("source", name)))
                    $(.chain(self.$section.keys().map(|name| (stringify!($kind), name))))*
            }
        }
    };
}

sections! {
    projects: Project as Project,
    entities: Entity as Entity,
    points: Point as Point,
    collections: Collection as Collection,
    views: View as View,
    alerts: Alert as Alert,
    queries: Query as SavedQuery,
    organisations: Organisation as Organisation,
    users: User as User,
    policies: Policy as Policy
}

fn merge<T: PartialEq>(
    kind: DefinitionKind,
    into: &mut BTreeMap<String, T>,
    given: BTreeMap<String, T>,
) -> Vec<Edit> {
    let edit = |(name, definition): (String, T)| {
        let action = match into.get(&name) {
            None => Action::Created,
            Some(old) if *old == definition => Action::Unchanged,
            Some(_) => Action::Updated,
        };
        into.insert(name.clone(), definition);
        Edit { kind, name, action }
    };
    given.into_iter().map(edit).collect()
}

pub(crate) fn known<'a, T>(what: &str, name: &str, all: &'a BTreeMap<String, T>) -> Result<&'a T, String> {
    all.get(name).ok_or_else(|| {
        format!("there is no {what} {name:?}; {}", remedy(name, all.keys().map(String::as_str)))
    })
}

pub(crate) fn remove<T>(what: &str, name: &str, all: &mut BTreeMap<String, T>) -> Result<(), String> {
    known(&format!("defined {what}"), name, all)?;
    all.remove(name);
    Ok(())
}

impl Definitions {
    pub fn from_toml(text: &str) -> Result<Definitions> {
        let table = toml::from_str(text.trim_start_matches('\u{feff}'));
        Definitions::from_json(plain(
            table.map_err(|fault| Error::Invalid(format!("the definitions are not valid TOML: {fault}")))?,
            "",
        )?)
    }

    pub fn from_json(mut json: Value) -> Result<Definitions> {
        let given = json.as_object_mut().and_then(|sections| sections.remove("sources"));
        let (rest, mut sources): (Definitions, _) = (typed(json, "", &["sources"])?, BTreeMap::new());
        let given: BTreeMap<String, Map<String, Value>> =
            typed(given.unwrap_or(Map::new().into()), "sources", &[])?;
        for (name, mut keys) in given {
            let place = format!("sources.{name}");
            let feed = Map::from_iter(Feed::KEYS.iter().filter_map(|key| keys.remove_entry(*key)));
            let (feed, rules) = (typed(feed.into(), &place, &[])?, typed(keys.into(), &place, &Feed::KEYS)?);
            sources.insert(name, Source { rules, feed });
        }
        Ok(Definitions { sources, ..rest })
    }

    /// Every topic that is read or written, with its place in the file.
    pub fn topics(&self) -> Vec<(String, &crate::Kafka)> {
        let sources = self.sources.iter().map(|(name, it)| ("sources", name, "", it.feed.kafka.as_ref()));
        let datasets = self.datasets.iter().map(|(name, it)| ("datasets", name, &it.publish));
        let published = datasets.chain(self.views.iter().map(|(name, it)| ("views", name, &it.publish)));
        let published =
            published.map(|(section, name, it)| (section, name, ".publish", it.as_ref().map(|it| &it.kafka)));
        let alerts = (self.alerts.iter()).map(|(name, it)| {
            ("alerts", name, ".notify", it.notify.as_ref().and_then(|it| it.kafka.as_ref()))
        });
        let all = sources.chain(published).chain(alerts);
        all.filter_map(|(section, name, key, kafka)| Some((format!("{section}.{name}{key}"), kafka?)))
            .collect()
    }

    /// A file that [`Definitions::from_toml`] reads back as the same.
    pub fn to_toml(&self) -> String {
        let text = toml::to_string(self).expect("definitions are checked before they are kept");
        let mut document: toml_edit::DocumentMut = text.parse().expect("it has just been written");
        // A table for each definition and for its fields. What is smaller goes on one line, as people write it.
        for (_, section) in document.iter_mut() {
            for (_, definition) in section.as_table_mut().into_iter().flat_map(|section| section.iter_mut()) {
                let Some(definition) = definition.as_table_mut() else { continue };
                for (key, item) in definition.iter_mut() {
                    match item.as_table_mut() {
                        Some(fields) if key.get() == "fields" => {
                            fields.iter_mut().for_each(|(_, field)| field.make_value());
                            fields.fmt();
                        }
                        Some(_) => item.make_value(),
                        None => {}
                    }
                }
                definition.fmt();
            }
        }
        document.to_string()
    }
}

/// TOML as JSON, with dates as their text.
fn plain(value: toml::Value, key: &str) -> Result<Value> {
    Ok(match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) if number.is_finite() => number.into(),
        toml::Value::Float(number) => {
            return Err(Error::Invalid(format!("{key} is {number}; give a finite number")));
        }
        toml::Value::Boolean(truth) => truth.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(|item| plain(item, key)).collect::<Result<_>>()?,
        toml::Value::Table(table) => Value::Object(
            table
                .into_iter()
                .map(|(key, item)| plain(item, &key).map(|item| (key, item)))
                .collect::<Result<_>>()?,
        ),
    })
}

/// Reads `json`, which stands at `place` in the file beside the keys `siblings`.
pub(crate) fn typed<T: DeserializeOwned>(json: Value, place: &str, siblings: &[&str]) -> Result<T> {
    serde_path_to_error::deserialize(json).map_err(|error| {
        let path = error.path().to_string();
        let fault = explain(&error.inner().to_string(), if path.contains('.') { &[] } else { siblings });
        let place = format!("{place}.{path}");
        Error::Invalid(format!(
            "{}: {fault}",
            Some(place.trim_matches('.')).filter(|place| !place.is_empty()).unwrap_or("the definitions")
        ))
    })
}
