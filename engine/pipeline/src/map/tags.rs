//! An item's tags: the message's own, less those that a rule replaces, and then the rules'.

use base64::Engine;

use super::error::MapError;
use crate::output::raw_key::add_tag;
use crate::read::cursor::Cursor;
use weir_rules::Mapping;

pub(super) fn raw_key(
    mapping: &Mapping,
    cursor: &mut Cursor,
    dataset: &str,
) -> Result<Vec<u8>, MapError> {
    let mut raw = Vec::with_capacity(128);
    raw.extend_from_slice(dataset.as_bytes());
    let wildcard = mapping
        .wildcard_tag()
        .and_then(|tag| cursor.find(tag.from.as_ref()?));
    let document = &*cursor.document;
    let members = wildcard
        .into_iter()
        .flat_map(|object| document.children(object));
    for token in (1..=document.tags).chain(members) {
        let own = &document.tokens[token];
        if !mapping.replaces_tag(&own.key) {
            add_tag(&mut raw, &own.key, &own.node.text().unwrap_or_default());
        }
    }
    for tag in mapping.named_tags() {
        let node = match &tag.from {
            Some(path) => cursor.node(path),
            None => None,
        };
        let Some(node) = node else {
            add_tag(&mut raw, &tag.name, &tag.value);
            continue;
        };
        match node.text() {
            None => {
                return Err(MapError::TagIsContainer {
                    tag: tag.name.clone(),
                });
            }
            Some(value) if tag.is_eui => add_tag(&mut raw, &tag.name, &eui(&value)),
            Some(value) if value.is_empty() => add_tag(&mut raw, &tag.name, &tag.value),
            Some(value) => add_tag(&mut raw, &tag.name, &value),
        }
    }
    Ok(raw)
}

/// A LoRaWAN device's EUI in lower-case hex. ChirpStack v3 may send it in base64.
fn eui(text: &str) -> String {
    match base64::prelude::BASE64_STANDARD.decode(text) {
        Ok(bytes) if bytes.len() == 8 => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
        _ => text.to_ascii_lowercase(),
    }
}
