//! Finds an item's measured values: those that a rule names, and under `*` all that no rule uses.

use std::borrow::Cow;

use super::error::MapError;
use super::intervals::{apply_interval, place_day};
use crate::output::{AllowanceSpent, Output};
use crate::read::cursor::Cursor;
use crate::read::document::Node;
use crate::row::PendingRow;
use weir_model::tags::MAX_KEY_BYTES;
use weir_rules::{Field, Length, Mapping};

/// Fills the row's cells. Says whether the item had any of the source's fields, even an empty one.
pub(super) fn gather<'r>(
    mapping: &'r Mapping,
    row: &mut PendingRow<'r>,
    cursor: &mut Cursor,
    out: &mut Output,
) -> Result<bool, MapError> {
    let mut found = false;
    if let Some(others) = &mapping.others {
        for (name, token) in other_values(mapping, others, cursor, out)? {
            let rule = mapping.rule_for_other(&name);
            add_cell(row, rule, name.into(), Some(token), cursor, out);
            found = true;
        }
    }
    for rule in mapping.measured() {
        let token = cursor.find(&rule.from);
        let name: Cow<'r, str> = match &rule.name_from {
            None => Cow::Borrowed(&rule.name),
            Some(path) => match cursor.text(path) {
                Some(name) => Cow::Owned(name.into_owned()),
                None if token.is_none() => continue,
                None => {
                    return Err(MapError::NoFieldName {
                        path: path.text.clone(),
                    });
                }
            },
        };
        if let (Some(slots), Some(interval)) = (&rule.slots, &rule.interval)
            && let Length::Fixed(length) = interval.length
        {
            let mut cells = Vec::with_capacity(slots.columns.len());
            for column in slots.columns.clone() {
                let token = cursor.document.column(column);
                cells.push(row.cell(rule, name.clone(), token, cursor, out));
            }
            let placed = place_day(
                cells,
                row.time,
                slots.offset,
                length,
                mapping.time.locale.zone,
            );
            row.cells.extend(placed);
            found = true;
        } else if token.is_some() {
            add_cell(row, rule, name, token, cursor, out);
            found = true;
        } else if row.keeps_raw && row.cells.iter().all(|cell| cell.name != name) {
            // A cleaning rule may have something to say about the empty cell.
            add_cell(row, rule, name, None, cursor, out);
        }
    }
    let mut inputs = mapping
        .computed()
        .flat_map(|(_, expression)| &expression.variables);
    Ok(found || inputs.any(|path| cursor.find(path).is_some()))
}

fn add_cell<'r>(
    row: &mut PendingRow<'r>,
    rule: &Field,
    name: Cow<'r, str>,
    token: Option<usize>,
    cursor: &mut Cursor,
    out: &Output,
) {
    let mut cell = row.cell(rule, name, token, cursor, out);
    apply_interval(rule, &mut cell, cursor);
    row.cells.push(cell);
}

/// The names and tokens under the rule's path that no other rule uses. Nested names are joined by `_`.
pub(super) fn other_values(
    mapping: &Mapping,
    rule: &Field,
    cursor: &mut Cursor,
    out: &mut Output,
) -> Result<Vec<(String, usize)>, AllowanceSpent> {
    let Some(root) = cursor.find(&rule.from) else {
        return Ok(Vec::new());
    };
    let root = cursor.open(root);
    let paths = mapping.paths().chain(&mapping.each);
    let used: Vec<usize> = paths.filter_map(|path| cursor.find(path)).collect();
    let document = &*cursor.document;
    let mut values = Vec::new();
    let mut pending = vec![(String::new(), root)];
    while let Some((prefix, parent)) = pending.pop() {
        for (index, child) in document.children(parent).enumerate() {
            let token = &document.tokens[child];
            if child <= document.tags || used.contains(&child) {
                continue;
            }
            let name = match document.tokens[parent].node {
                Node::Array => format!("{prefix}{index}"),
                _ => format!("{prefix}{}", token.key),
            };
            out.spend(name.len())?;
            if token.node.is_container() && name.len() <= MAX_KEY_BYTES {
                pending.push((name + "_", child));
            } else {
                values.push((name, child));
            }
        }
    }
    Ok(values)
}
