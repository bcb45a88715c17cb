//! A definitions file, read from TOML or JSON. An unknown key is an error that names the nearest one.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;
use weir_model::suggest::{explain, remedy};

use crate::error::UnknownName;
use crate::{
    Alert, Collection, Dataset, Entity, Error, Feed, Kafka, Organisation, Point, Policy, Project,
    Result, SavedQuery, Section, Source, User, View,
};

/// Declares each section of the file once, for everything that treats them alike.
macro_rules! sections {
    ($($section:ident: $kind:ident as $type:ident),*) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        pub struct Definitions {
            #[serde(default, skip_serializing_if = "Section::is_empty")]
            #[schema(value_type = BTreeMap<String, Dataset>)]
            pub datasets: Section<Dataset>,
            /// [`Definitions::from_json`] reads these apart, since their keys belong to two types.
            #[serde(skip_deserializing, skip_serializing_if = "Section::is_empty")]
            #[schema(value_type = BTreeMap<String, Source>)]
            pub sources: Section<Source>,
            $(
                #[serde(default, skip_serializing_if = "Section::is_empty")]
                #[schema(value_type = BTreeMap<String, $type>)]
                pub $section: Section<$type>,
            )*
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
            pub(crate) fn replace(&mut self, given: Definitions) -> Vec<Edit> {
                let mut edits = replace(DefinitionKind::Dataset, &mut self.datasets, given.datasets);
                edits.extend(replace(DefinitionKind::Source, &mut self.sources, given.sources));
                $(edits.extend(replace(DefinitionKind::$kind, &mut self.$section, given.$section));)*
                edits
            }

            /// What differs from `before`. A section that the two share costs nothing.
            pub(crate) fn since(&self, before: &Definitions) -> Difference {
                let changed = Definitions {
                    datasets: self.datasets.changed_since(&before.datasets),
                    sources: self.sources.changed_since(&before.sources),
                    $($section: self.$section.changed_since(&before.$section),)*
                };
                let by_kind = [
                    (DefinitionKind::Dataset, self.datasets.removed_since(&before.datasets)),
                    (DefinitionKind::Source, self.sources.removed_since(&before.sources)),
                    $((DefinitionKind::$kind, self.$section.removed_since(&before.$section)),)*
                ];
                let mut removed = Vec::new();
                for (kind, names) in by_kind {
                    removed.extend(names.into_iter().map(|name| (kind, name)));
                }
                Difference { changed, removed }
            }

            pub(crate) fn remove(&mut self, kind: DefinitionKind, name: &str) -> Result<(), UnknownName> {
                match kind {
                    DefinitionKind::Dataset => remove("dataset", name, &mut self.datasets),
                    DefinitionKind::Source => remove("source", name, &mut self.sources),
                    $(DefinitionKind::$kind => remove(&stringify!($kind).to_lowercase(), name, &mut self.$section),)*
                    DefinitionKind::Token | DefinitionKind::Attachment => unreachable!("these are not definitions"),
                }
            }

            pub(crate) fn json_of(&self, kind: DefinitionKind, name: &str) -> Option<Value> {
                match kind {
                    DefinitionKind::Dataset => Some(json!(self.datasets.get(name)?)),
                    DefinitionKind::Source => Some(json!(self.sources.get(name)?)),
                    $(DefinitionKind::$kind => Some(json!(self.$section.get(name)?)),)*
                    DefinitionKind::Token | DefinitionKind::Attachment => None,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Created,
    Updated,
    Unchanged,
    Removed,
    // The rest are what a job did to a dataset.
    Renamed,
    Corrected,
    Deleted,
    Erased,
    Dropped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Edit {
    pub kind: DefinitionKind,
    pub name: String,
    pub action: Action,
}

/// A step from one set of definitions to another.
pub(crate) struct Difference {
    /// Those that come or change.
    pub changed: Definitions,
    pub removed: Vec<(DefinitionKind, String)>,
}

impl Difference {
    pub fn removed_of(&self, kind: DefinitionKind) -> impl Iterator<Item = &String> {
        let of_kind = self.removed.iter().filter(move |(own, _)| *own == kind);
        of_kind.map(|(_, name)| name)
    }
}

fn replace<T: Clone + PartialEq>(
    kind: DefinitionKind,
    into: &mut Section<T>,
    given: Section<T>,
) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (name, definition) in given {
        let action = match into.get(&name) {
            None => Action::Created,
            Some(old) if *old == definition => Action::Unchanged,
            Some(_) => Action::Updated,
        };
        into.set(&name, Some(definition));
        edits.push(Edit { kind, name, action });
    }
    edits
}

pub(crate) fn known<'a, T>(
    what: &str,
    name: &str,
    all: &'a BTreeMap<String, T>,
) -> Result<&'a T, UnknownName> {
    all.get(name).ok_or_else(|| UnknownName {
        what: what.to_owned(),
        name: name.to_owned(),
        remedy: remedy(name, all.keys().map(String::as_str)),
    })
}

pub(crate) fn remove<T: Clone>(
    what: &str,
    name: &str,
    all: &mut Section<T>,
) -> Result<(), UnknownName> {
    known(&format!("defined {what}"), name, all)?;
    all.remove(name);
    Ok(())
}

impl Definitions {
    pub fn from_toml(text: &str) -> Result<Definitions> {
        Definitions::from_json(toml_as_json(text)?)
    }

    pub fn from_json(mut json: Value) -> Result<Definitions> {
        let given = json
            .as_object_mut()
            .and_then(|sections| sections.remove("sources"));
        let rest: Definitions = typed(json, "", &["sources"])?;
        let mut sources: Section<Source> = Section::default();
        let given: BTreeMap<String, Map<String, Value>> =
            typed(given.unwrap_or(Map::new().into()), "sources", &[])?;
        for (name, mut keys) in given {
            let key_path = format!("sources.{name}");
            let mut feed_keys = Feed::KEYS.to_vec();
            if keys.contains_key("sql") {
                feed_keys.extend(Feed::SQL_KEYS);
                keys.entry("format").or_insert("sql".into());
            }
            let feed = Map::from_iter(feed_keys.iter().filter_map(|key| keys.remove_entry(*key)));
            let feed = typed(feed.into(), &key_path, &[])?;
            let rules = typed(keys.into(), &key_path, &feed_keys)?;
            sources.insert(name, Source { rules, feed });
        }
        Ok(Definitions { sources, ..rest })
    }

    /// Every topic that is read or written, with its path in the file.
    pub fn topics(&self) -> Vec<(String, &Kafka)> {
        let mut topics = Vec::new();
        for (name, source) in &self.sources {
            if let Some(kafka) = &source.feed.kafka {
                topics.push((format!("sources.{name}"), kafka));
            }
        }
        for (name, dataset) in &self.datasets {
            if let Some(publish) = &dataset.publish {
                topics.push((format!("datasets.{name}.publish"), &publish.kafka));
            }
        }
        for (name, view) in &self.views {
            if let Some(publish) = &view.publish {
                topics.push((format!("views.{name}.publish"), &publish.kafka));
            }
        }
        for (name, alert) in &self.alerts {
            if let Some(notify) = &alert.notify
                && let Some(kafka) = &notify.kafka
            {
                topics.push((format!("alerts.{name}.notify"), kafka));
            }
        }
        topics
    }

    /// A file that [`Definitions::from_toml`] reads back as the same.
    pub fn to_toml(&self) -> String {
        let text = toml::to_string(self).expect("definitions are checked before they are kept");
        let mut document: toml_edit::DocumentMut = text.parse().expect("it has just been written");
        // A table for each definition and for its fields. What is smaller goes on one line, as people write it.
        for (_, section) in document.iter_mut() {
            for (_, definition) in section
                .as_table_mut()
                .into_iter()
                .flat_map(|section| section.iter_mut())
            {
                let Some(definition) = definition.as_table_mut() else {
                    continue;
                };
                for (key, item) in definition.iter_mut() {
                    match item.as_table_mut() {
                        Some(fields) if key.get() == "fields" => {
                            for (_, field) in fields.iter_mut() {
                                field.make_value();
                            }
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

/// A definitions file in TOML as the same file in JSON.
pub fn toml_as_json(text: &str) -> Result<Value> {
    let table = toml::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|fault| Error::Invalid(format!("the definitions are not valid TOML: {fault}")))?;
    plain(table, "")
}

/// TOML as JSON, with dates as their text.
fn plain(value: toml::Value, key: &str) -> Result<Value> {
    Ok(match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) if number.is_finite() => number.into(),
        toml::Value::Float(number) => {
            return Err(Error::Invalid(format!(
                "{key} is {number}; give a finite number"
            )));
        }
        toml::Value::Boolean(truth) => truth.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items
            .into_iter()
            .map(|item| plain(item, key))
            .collect::<Result<_>>()?,
        toml::Value::Table(table) => Value::Object(
            table
                .into_iter()
                .map(|(key, item)| plain(item, &key).map(|item| (key, item)))
                .collect::<Result<_>>()?,
        ),
    })
}

/// Reads `json`, which stands at `key_path` in the file beside the keys `siblings`.
pub(crate) fn typed<T: DeserializeOwned>(
    json: Value,
    key_path: &str,
    siblings: &[&str],
) -> Result<T> {
    serde_path_to_error::deserialize(json).map_err(|error| {
        let path = error.path().to_string();
        let fault = explain(
            &error.inner().to_string(),
            if path.contains('.') { &[] } else { siblings },
        );
        let key_path = format!("{key_path}.{path}");
        match key_path.trim_matches('.') {
            "" => Error::Invalid(format!("the definitions: {fault}")),
            key_path => Error::Invalid(format!("{key_path}: {fault}")),
        }
    })
}
