//! Cleans a row's tags, where an empty value is a missing one.

use super::breach::{Breach, CleanError};
use crate::output::Output;
use crate::output::raw_key::{add_tag, tags_of};
use weir_model::reading::Value;
use weir_rules::{Action, Clean, Violation};

/// Applies the rules that name a tag to a raw key. Says whether one flagged the row.
pub(crate) fn clean_tags(
    rules: &[Clean],
    dataset: &str,
    raw: &mut Vec<u8>,
    out: &mut Output,
) -> Result<bool, CleanError> {
    let mut flagged = false;
    for clean in rules {
        let Some(tag) = &clean.rule.tag else { continue };
        let mut tags = tags_of(raw);
        let own = tags
            .extract_if(.., |(name, _)| name.as_str() == tag.as_str())
            .last();
        let (_, mut text) = own.unwrap_or_default();
        flagged |= clean_tag(clean, dataset, tag, &mut text, out)?;
        raw.truncate(dataset.len());
        for (name, value) in &tags {
            add_tag(raw, name, value);
        }
        add_tag(raw, tag, &text);
    }
    Ok(flagged)
}

/// Says whether to flag the row.
fn clean_tag(
    clean: &Clean,
    dataset: &str,
    tag: &str,
    text: &mut String,
    out: &mut Output,
) -> Result<bool, CleanError> {
    let value = match text.parse() {
        _ if text.is_empty() => None,
        Ok(number) if clean.rule.pattern.is_none() => Some(Value::Float(number)),
        _ => Some(Value::Text(text.as_str().into())),
    };
    let is_unlisted = clean.rule.known && !out.rules.lists_tag_value(dataset, tag, text);
    let is_repeated = clean.rule.unique && !out.memory.is_new((&clean.name, &*text))?;
    let violation = match clean.violation(value.as_ref(), value.as_ref()) {
        Some(violation) => violation,
        None if is_unlisted => Violation::UnlistedTagValue { text: text.clone() },
        None if is_repeated => Violation::RepeatedTagValue { text: text.clone() },
        None => return Ok(false),
    };
    let breach = Breach::count(clean, violation, out);
    match clean.action {
        Some(Action::Reject) => Err(CleanError::Tag {
            tag: tag.to_owned(),
            breach,
        }),
        Some(Action::Flag) => Ok(true),
        _ => {
            *text = clean
                .value
                .as_ref()
                .map(Value::to_string)
                .unwrap_or_default();
            Ok(false)
        }
    }
}
