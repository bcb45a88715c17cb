//! What an erase selects: readings exactly, and text that gave none by what it mentions.

use std::collections::BTreeSet;

use memchr::memmem;
use serde::{Deserialize, Serialize};
use weir_format::reject::Reject;
use weir_model::registry::Filter;
use weir_model::renaming::Renaming;
use weir_model::tags::{SeriesKey, Tags};
use weir_model::time::{Nanos, Span};
use weir_rules::Mapping;
use weir_store::history::{History, JobId};
use weir_store::manifest::Manifest;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Erase,
    Drop,
    Retention,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Selection {
    pub cause: Cause,
    pub dataset: String,
    pub filter: Filter,
    pub span: Span,
    /// The names of the dataset and of the selected fields, with those that they had before a rename.
    pub dataset_names: Vec<String>,
    pub field_names: Vec<String>,
    /// The deletes that go with a dropped dataset. What they hide in other datasets would return, so it goes too.
    #[serde(skip)]
    pub lost_deletes: BTreeSet<JobId>,
}

/// What is known of text that gave no reading.
pub(super) struct Unread<'a> {
    /// Empty if unknown.
    pub dataset: &'a str,
    /// The text, and whatever came with it.
    pub parts: &'a [&'a [u8]],
    pub mapping: Option<&'a Mapping>,
    pub arrival: Nanos,
    /// Whether its message or file also gave a selected reading.
    pub beside_selected: bool,
}

impl Selection {
    pub(super) fn new(
        cause: Cause,
        dataset: &str,
        filter: Filter,
        span: Span,
        history: &History,
    ) -> Selection {
        let mut dataset_names = vec![dataset.to_owned()];
        let mut field_names = filter.fields.clone();
        for renamed in history.renamed.iter().rev() {
            match &renamed.renaming {
                Renaming::Dataset { .. } => dataset_names.push(renamed.dataset.clone()),
                Renaming::Field { from, to } if field_names.contains(to) => {
                    field_names.push(from.clone());
                }
                _ => {}
            }
        }
        let deletes = history.deletes.iter();
        let lost = deletes.filter(|delete| cause == Cause::Drop && !delete.retention);
        Selection {
            lost_deletes: lost.map(|delete| delete.place.job).collect(),
            cause,
            dataset: dataset.to_owned(),
            filter,
            span,
            dataset_names,
            field_names,
        }
    }

    pub(super) fn takes(&self, dataset: &str, key: &SeriesKey, time: Nanos) -> bool {
        dataset == self.dataset
            && self.span.contains(time)
            && self.filter.takes_field(&key.field)
            && self.filter.takes_tags(&key.tags)
    }

    /// Whether retention must leave a message or file. A wrong time rule makes any reading look
    /// expired, and only the original lets a reprocess or rollback put that right.
    pub(super) fn spares(&self, arrival: Nanos) -> bool {
        self.cause == Cause::Retention && !self.span.contains(arrival)
    }

    /// The tag values that it names.
    pub(super) fn values(&self) -> impl Iterator<Item = &str> {
        let all = self.filter.tags.values().flatten().map(String::as_str);
        all.filter(|value| !value.is_empty())
    }

    /// Those that are among the values of these tags, under any name.
    pub(super) fn values_in<'s>(&'s self, tags: &'s Tags) -> impl Iterator<Item = &'s str> {
        self.values()
            .filter(|value| tags.iter().any(|(_, own)| own == *value))
    }

    pub(super) fn has_values(&self) -> bool {
        self.values().next().is_some()
    }

    /// Whether the text has any of its tag values.
    pub fn is_mentioned_in(&self, text: &[u8]) -> bool {
        self.values().any(|value| mentions(text, value))
    }

    /// Nothing tells the series or the time of such text for sure, so a doubt counts for erasing it.
    pub(super) fn may_own(&self, unread: &Unread) -> bool {
        let has = |word: &String| unread.parts.iter().any(|part| mentions(part, word));
        let is_own = self.dataset_names.iter().any(|own| own == unread.dataset);
        if !is_own && !unread.dataset.is_empty() {
            return false;
        }
        if self.has_values() {
            let rules = || unread.mapping.into_iter().flat_map(|rules| &rules.tags);
            let is_fixed = |value: &String| rules().any(|tag| tag.value == *value);
            let may_have = |value: &String| value.is_empty() || has(value) || is_fixed(value);
            let mut tags = self.filter.tags.values();
            return tags.all(|values| values.iter().any(may_have));
        }
        let is_related = is_own || unread.beside_selected || self.dataset_names.iter().any(has);
        let may_be_timely = unread.beside_selected || self.span.contains(unread.arrival);
        let may_have_field = self.field_names.is_empty() || self.field_names.iter().any(has);
        is_related && may_be_timely && may_have_field
    }

    /// The dataset of a reject. It is empty if none has that name, since a line's first word may be anything.
    pub(super) fn owner_of<'r>(&'r self, reject: &'r Reject, manifest: &Manifest) -> &'r str {
        if self.dataset_names.contains(&reject.dataset) {
            &self.dataset
        } else if manifest.datasets.contains_key(&reject.dataset) {
            &reject.dataset
        } else {
            ""
        }
    }

    /// [`Selection::may_own`], from no more than a reject log says.
    pub(super) fn may_own_entry(&self, reject: &Reject, manifest: &Manifest) -> bool {
        let file = reject.file.as_deref().unwrap_or("");
        self.may_own(&Unread {
            dataset: self.owner_of(reject, manifest),
            parts: &[reject.message.as_str(), reject.reason.as_str(), file].map(str::as_bytes),
            mapping: None,
            arrival: reject.arrival,
            beside_selected: false,
        })
    }
}

/// Whether the word stands in the text by itself, as it is or as line protocol, CSV, JSON or SQL escape it.
pub(super) fn mentions(text: &[u8], word: &str) -> bool {
    if stands_in(text, word.as_bytes()) {
        return true;
    }
    let plain = |bytes: &[u8]| -> Vec<u8> {
        let kept = bytes.iter().filter(|byte| !matches!(byte, b'\\' | b'"'));
        kept.copied().collect()
    };
    if word.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return false;
    }
    let text = plain(text);
    let spellings = [
        word.to_owned(),
        word.replace('\'', "''"),
        escaped(word, false),
        escaped(word, true),
    ];
    spellings
        .iter()
        .any(|spelling| stands_in(&text, &plain(spelling.as_bytes())))
}

/// With JSON's `\u` for all but ASCII.
fn escaped(word: &str, in_capitals: bool) -> String {
    let spell = |unit: u16| match unit {
        ..128 => char::from(unit as u8).to_string(),
        _ if in_capitals => format!("\\u{unit:04X}"),
        _ => format!("\\u{unit:04x}"),
    };
    word.encode_utf16().map(spell).collect()
}

/// Meter `7` must not take the rejects of meter `17`.
fn stands_in(text: &[u8], word: &[u8]) -> bool {
    let goes_on = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    !word.is_empty()
        && memmem::find_iter(text, word)
            .any(|at| !goes_on(text[..at].last()) && !goes_on(text.get(at + word.len())))
}

#[cfg(test)]
mod tests {
    use super::mentions;

    #[test]
    fn a_value_is_found_as_a_word_however_it_is_escaped() {
        assert!(mentions(b"water,meter=7 total=x", "7"));
        assert!(!mentions(b"water,meter=17 total=x", "7"));
        assert!(mentions(br"water,site=Elm\ Road total=x", "Elm Road"));
        assert!(mentions(br#"{"site":"M\u00fcller","#, "Müller"));
        assert!(!mentions(br#"{"site":"Miller","#, "Müller"));
    }
}
