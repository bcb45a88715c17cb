//! The short ways of writing a rule.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};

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

pub(crate) fn short_option<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    reader: D,
) -> Result<Option<T>, D::Error> {
    Ok(Option::<Short<T>>::deserialize(reader)?.map(|short| short.0))
}

pub(crate) fn short_map<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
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
