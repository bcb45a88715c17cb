//! A row's dataset and tags as one run of bytes, by which the dictionary finds its key.

use super::dictionary::Dictionary;
use weir_model::tags::{NameError, Tags};

/// Parts the names and values of a raw key. No UTF-8 text holds this byte.
const BETWEEN: u8 = 0xff;

#[inline]
pub(crate) fn add_tag(raw: &mut Vec<u8>, name: &str, value: &str) {
    for part in [name, value] {
        raw.push(BETWEEN);
        raw.extend_from_slice(part.as_bytes());
    }
}

pub(crate) fn tags_of(raw: &[u8]) -> Vec<(String, String)> {
    let mut parts = raw
        .split(|byte| *byte == BETWEEN)
        .skip(1)
        .map(|part| String::from_utf8_lossy(part).into_owned());
    std::iter::from_fn(|| parts.next().zip(parts.next())).collect()
}

/// The dictionary's number for a raw key, which is added if it is new.
#[inline]
pub(crate) fn key_number(
    dictionary: &mut Dictionary,
    raw: &[u8],
    dataset: &str,
) -> Result<u32, NameError> {
    if let Some(key) = dictionary.find_key(Dictionary::MAPPED, raw) {
        return Ok(key);
    }
    let tags = Tags::new(&mut tags_of(raw))?;
    dictionary.add_key(Dictionary::MAPPED, raw, dataset, tags)
}
