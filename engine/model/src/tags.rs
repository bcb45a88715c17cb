//! A set of tags in one canonical spelling, so that equal sets are equal strings.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The longest set of tags, and the longest field name, in bytes.
pub const MAX_KEY_BYTES: usize = 4096;

/// A tag or a name that cannot be stored. `what` is the kind of thing named, such as "field".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("tag {key:?} appears twice; send it once")]
    DuplicateTag { key: String },
    #[error("a tag has no name; write NAME=VALUE")]
    UnnamedTag,
    #[error("tag {key:?} holds a zero byte; remove it")]
    ZeroByteInTag { key: String },
    #[error("the tags take {bytes} bytes and the limit is {limit}; send long text as a field", limit = MAX_KEY_BYTES)]
    TagsTooLong { bytes: usize },
    #[error("the {what} has no name; give it one")]
    Empty { what: String },
    #[error("the {what} name is longer than {limit} bytes; shorten it", limit = MAX_KEY_BYTES)]
    TooLong { what: String },
    #[error("the {what} name {name:?} holds a zero byte; remove it")]
    ZeroByte { what: String, name: String },
}

/// Tags sorted by key, each key and value followed by a zero byte. Sets sort as their pairs do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Tags(Arc<str>);

impl Tags {
    /// Sorts `pairs` and drops those whose value is empty.
    pub fn new<K: AsRef<str>, V: AsRef<str>>(pairs: &mut [(K, V)]) -> Result<Tags, NameError> {
        pairs.sort_unstable_by(|a, b| a.0.as_ref().cmp(b.0.as_ref()));
        for pair in pairs.windows(2) {
            let key: &str = pair[0].0.as_ref();
            if key == pair[1].0.as_ref() {
                return Err(NameError::DuplicateTag {
                    key: key.to_owned(),
                });
            }
        }
        let mut text = String::with_capacity(64);
        for (key, value) in pairs.iter() {
            let key: &str = key.as_ref();
            let value: &str = value.as_ref();
            if value.is_empty() {
                continue;
            }
            if key.is_empty() {
                return Err(NameError::UnnamedTag);
            }
            for part in [key, value] {
                if part.contains('\0') {
                    return Err(NameError::ZeroByteInTag {
                        key: key.to_owned(),
                    });
                }
                text.push_str(part);
                text.push('\0');
            }
        }
        if text.len() > MAX_KEY_BYTES {
            return Err(NameError::TagsTooLong { bytes: text.len() });
        }
        Ok(Tags(text.into()))
    }

    /// Takes back what [`Tags::canonical`] gave, without checking it.
    #[inline]
    pub fn from_canonical(text: &str) -> Tags {
        Tags(text.into())
    }

    #[inline]
    pub fn canonical(&self) -> &str {
        &self.0
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut rest = &*self.0;
        let mut next = move || {
            let (part, tail) = rest.split_at(rest.bytes().position(|byte| byte == 0)?);
            rest = &tail[1..];
            Some(part)
        };
        std::iter::from_fn(move || Some((next()?, next()?)))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter()
            .find(|(name, _)| *name == key)
            .map(|(_, value)| value)
    }

    /// The same, but for these. Fails if that is too long, or a name is empty.
    pub fn with<'a>(
        &'a self,
        pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Tags, NameError> {
        let all: BTreeMap<&str, &str> = self.iter().chain(pairs).collect();
        Tags::new(&mut Vec::from_iter(all))
    }

    /// The tags whose keys are among `keys`.
    pub fn only(&self, keys: &[String]) -> Tags {
        let kept = self
            .iter()
            .filter(|(name, _)| keys.iter().any(|key| key == name));
        let text: String = kept
            .flat_map(|(key, value)| [key, "\0", value, "\0"])
            .collect();
        Tags(text.into())
    }
}

impl fmt::Display for Tags {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let pairs: Vec<String> = self
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        write!(out, "{{{}}}", pairs.join(","))
    }
}

/// Refuses a dataset or field name that could not be stored.
pub fn check_name(what: &str, name: &str) -> Result<(), NameError> {
    if name.is_empty() {
        Err(NameError::Empty {
            what: what.to_owned(),
        })
    } else if name.len() > MAX_KEY_BYTES {
        Err(NameError::TooLong {
            what: what.to_owned(),
        })
    } else if name.contains('\0') {
        Err(NameError::ZeroByte {
            what: what.to_owned(),
            name: name.to_owned(),
        })
    } else {
        Ok(())
    }
}

/// Names a series within its dataset. The text values of a field form a series of their own.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SeriesKey {
    pub tags: Tags,
    pub field: Arc<str>,
    pub text: bool,
}
