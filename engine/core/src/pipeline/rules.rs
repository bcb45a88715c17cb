//! A source's rules as users write them. [`Mapping`](super::Mapping) is what they compile to.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Line,
    #[default]
    Json,
}

/// How a source's messages become readings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    /// Where the readings go. Line protocol may leave it out, and the measurement is the dataset.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dataset: Option<String>,
    #[serde(default)]
    pub format: Format,
    /// The unit of line protocol's timestamps: s, ms, us or ns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precision: Option<String>,
    /// The path of an array or object, each of whose items is mapped as a message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub each: Option<String>,
    /// By path, the value or values that a message must have. Other messages are skipped.
    #[serde(default, rename = "where", skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = Object)]
    pub filter: BTreeMap<String, serde_json::Value>,
    #[serde(default, deserialize_with = "short_option", skip_serializing_if = "Option::is_none")]
    pub time: Option<TimeRule>,
    #[serde(default, deserialize_with = "short_map", skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, TagRule>,
    /// The field `*` takes every other value under its path. With no fields, that is the default.
    #[serde(default, deserialize_with = "short_map", skip_serializing_if = "BTreeMap::is_empty")]
    pub fields: BTreeMap<String, FieldRule>,
    #[serde(default, deserialize_with = "short_option", skip_serializing_if = "Option::is_none")]
    pub quality: Option<QualityRule>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TimeRule {
    /// One path, or several: the parts of a time, or alternatives.
    #[serde(default, with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub from: Vec<String>,
    /// `rfc3339` (the default), `epoch_s`, `epoch_ms`, `epoch_us`, `epoch_ns` or a strftime pattern.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    /// The zone of times that name no offset.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TagRule {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// A fixed value; with `from`, the value where the message has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FieldRule {
    /// The path of the value. By default, the field's own name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The path of the field's name, for messages that carry it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The unit of `value * scale + offset`, which is converted to the dataset's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<f64>,
    /// Replaces the source's `quality` for this field.
    #[serde(default, deserialize_with = "short_option", skip_serializing_if = "Option::is_none")]
    pub quality: Option<QualityRule>,
}

/// With no list given, the words `bad` and `estimated` mean themselves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct QualityRule {
    pub from: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Object>)]
    pub bad: Vec<serde_json::Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Object>)]
    pub estimated: Vec<serde_json::Value>,
    /// If given, a status in no list is bad.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Object>)]
    pub good: Vec<serde_json::Value>,
}

/// A rule that may be written as just its path: `"ts"` for `{ from = "ts" }`.
struct Short<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Short<T> {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = T;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("a path, or a table such as { from = \"path\" }")
            }

            fn visit_str<E: de::Error>(self, path: &str) -> Result<T, E> {
                T::deserialize(serde_json::json!({ "from": path })).map_err(E::custom)
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<T, A::Error> {
                T::deserialize(de::value::MapAccessDeserializer::new(table))
            }
        }
        reader.deserialize_any(Either(PhantomData)).map(Short)
    }
}

fn short_option<'de, D: Deserializer<'de>, T: Deserialize<'de>>(reader: D) -> Result<Option<T>, D::Error> {
    Ok(Option::<Short<T>>::deserialize(reader)?.map(|short| short.0))
}

fn short_map<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    reader: D,
) -> Result<BTreeMap<String, T>, D::Error> {
    Ok(BTreeMap::<String, Short<T>>::deserialize(reader)?
        .into_iter()
        .map(|(name, short)| (name, short.0))
        .collect())
}

/// A list of texts, of which a single one may be written bare.
pub mod one_or_many {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a text, or a list of texts")]
    enum Either {
        One(String),
        Many(Vec<String>),
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(reader: D) -> Result<Vec<String>, D::Error> {
        Ok(match Either::deserialize(reader)? {
            Either::One(one) => vec![one],
            Either::Many(many) => many,
        })
    }

    pub fn serialize<S: Serializer>(texts: &[String], writer: S) -> Result<S::Ok, S::Error> {
        match texts {
            [one] => one.serialize(writer),
            many => many.serialize(writer),
        }
    }
}
