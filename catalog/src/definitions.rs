//! A definitions file, read from TOML or JSON. An unknown key is an error that names the nearest one.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;
use weir_core::suggest::explain;

use crate::{Dataset, Error, Result, Source};

#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Definitions {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub datasets: BTreeMap<String, Dataset>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, Source>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum DefinitionKind {
    Dataset,
    Source,
}

/// The top of the file. Sources are read apart, since their keys belong to two types.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Outline {
    #[serde(default)]
    datasets: BTreeMap<String, Dataset>,
    #[serde(default)]
    sources: BTreeMap<String, Map<String, Value>>,
}

impl Definitions {
    pub fn from_toml(text: &str) -> Result<Definitions> {
        let table = toml::from_str(text.trim_start_matches('\u{feff}'));
        Definitions::from_json(plain(
            table.map_err(|fault| Error::Invalid(format!("the definitions are not valid TOML: {fault}")))?,
            "",
        )?)
    }

    pub fn from_json(json: Value) -> Result<Definitions> {
        let outline: Outline = typed(json, "", &[])?;
        let mut sources = BTreeMap::new();
        for (name, mut keys) in outline.sources {
            let place = format!("sources.{name}");
            let kafka = keys
                .remove("kafka")
                .map_or(Ok(None), |kafka| typed(kafka, &format!("{place}.kafka"), &[]))?;
            sources.insert(name, Source { rules: typed(keys.into(), &place, &["kafka"])?, kafka });
        }
        Ok(Definitions { datasets: outline.datasets, sources })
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
fn typed<T: DeserializeOwned>(json: Value, place: &str, siblings: &[&str]) -> Result<T> {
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
