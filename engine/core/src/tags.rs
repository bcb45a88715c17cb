//! A set of tags in one canonical spelling, so that equal sets are equal strings.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The longest set of tags, and the longest field name, in bytes.
pub const MAX_KEY_BYTES: usize = 4096;

/// Tags sorted by key, each key and value followed by a zero byte. Sets sort as their pairs do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Tags(Arc<str>);

impl Tags {
    /// Sorts `pairs` and drops those whose value is empty.
    pub fn new<K: AsRef<str>, V: AsRef<str>>(pairs: &mut [(K, V)]) -> Result<Tags, String> {
        pairs.sort_unstable_by(|a, b| a.0.as_ref().cmp(b.0.as_ref()));
        if let Some(pair) = pairs.windows(2).find(|pair| pair[0].0.as_ref() == pair[1].0.as_ref()) {
            return Err(format!("tag {:?} appears twice; send it once", pair[0].0.as_ref()));
        }
        let mut text = String::with_capacity(64);
        for (key, value) in pairs.iter().filter(|(_, value)| !value.as_ref().is_empty()) {
            if key.as_ref().is_empty() {
                return Err("a tag has no name; write NAME=VALUE".to_owned());
            }
            for part in [key.as_ref(), value.as_ref()] {
                if part.contains('\0') {
                    return Err(format!("tag {:?} holds a zero byte; remove it", key.as_ref()));
                }
                text.push_str(part);
                text.push('\0');
            }
        }
        if text.len() > MAX_KEY_BYTES {
            return Err(format!(
                "the tags take {} bytes and the limit is {MAX_KEY_BYTES}; send long text as a field",
                text.len()
            ));
        }
        Ok(Tags(text.into()))
    }

    pub(crate) fn from_canonical(text: &str) -> Tags {
        Tags(text.into())
    }

    pub(crate) fn canonical(&self) -> &str {
        &self.0
    }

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
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// The same, but for these. Fails if that is too long, or a name is empty.
    pub fn with<'a>(&'a self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Tags, String> {
        let all: std::collections::BTreeMap<&str, &str> = self.iter().chain(pairs).collect();
        Tags::new(&mut Vec::from_iter(all))
    }

    /// The tags whose keys are among `keys`.
    pub fn only(&self, keys: &[String]) -> Tags {
        let kept = self.iter().filter(|(name, _)| keys.iter().any(|key| key == name));
        Tags(kept.flat_map(|(key, value)| [key, "\0", value, "\0"]).collect::<String>().into())
    }
}

impl fmt::Display for Tags {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let pairs: Vec<String> = self.iter().map(|(key, value)| format!("{key}={value}")).collect();
        write!(out, "{{{}}}", pairs.join(","))
    }
}

/// Refuses a dataset or field name that could not be stored.
pub fn check_name(what: &str, name: &str) -> Result<(), String> {
    if name.is_empty() {
        Err(format!("the {what} has no name; give it one"))
    } else if name.len() > MAX_KEY_BYTES {
        Err(format!("the {what} name is longer than {MAX_KEY_BYTES} bytes; shorten it"))
    } else if name.contains('\0') {
        Err(format!("the {what} name {name:?} holds a zero byte; remove it"))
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
