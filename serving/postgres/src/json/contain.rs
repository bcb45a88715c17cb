//! Whether a `jsonb` contains another, or has a key.

use std::collections::HashSet;

use super::piece::{Kind, Piece};
use super::tree::Tree;
use crate::{Context, Registry, Result, Row, Value};

/// Two arrays take the product of their lengths, so the host is asked after this many comparisons.
const CHECK_STEPS: u64 = 1 << 16;

pub(super) fn register(all: &mut Registry) {
    all.row("@>(jsonb, jsonb) -> bool", |row| contains(row, 0, 1));
    all.row("<@(jsonb, jsonb) -> bool", |row| contains(row, 1, 0));
    all.row("?(jsonb, text) -> bool", |row| {
        Ok(keys(row)?.contains(row.text(1)).into())
    });
    all.row("?|(jsonb, text[]) -> bool", |row| {
        Ok(has_each(row)?.contains(&true).into())
    });
    all.row("?&(jsonb, text[]) -> bool", |row| {
        Ok((!has_each(row)?.contains(&false)).into())
    });
}

/// An object's names, an array's strings, or a string itself.
fn keys(row: &Row) -> Result<HashSet<String>> {
    let document = Piece::of(row.text(0));
    let parts = match document.kind() {
        Kind::Object => {
            let members = document.members()?.into_iter();
            return Ok(members.map(|(name, _)| name).collect());
        }
        Kind::Array => document.elements()?,
        _ => vec![document],
    };
    let strings = parts.into_iter().filter(|part| part.kind() == Kind::String);
    strings.map(Piece::string).collect()
}

/// Passes over NULLs.
fn has_each(row: &Row) -> Result<Vec<bool>> {
    let keys = keys(row)?;
    let answers = row.array(1).into_iter().filter_map(|wanted| match wanted {
        Value::Text(wanted) => Some(keys.contains(&wanted)),
        _ => None,
    });
    Ok(answers.collect())
}

fn contains(row: &Row, whole: usize, part: usize) -> Result<Value> {
    let [whole, part] = [Tree::of(row, whole)?, Tree::of(row, part)?];
    let mut search = Search {
        context: row.context(),
        steps: 0,
    };
    let is_found = match &whole {
        // Only the outermost array contains a bare scalar.
        Tree::Array(elements) if part.is_scalar() => elements.contains(&part),
        _ => search.contains(&whole, &part)?,
    };
    Ok(is_found.into())
}

struct Search<'a> {
    context: &'a Context,
    steps: u64,
}

impl Search<'_> {
    fn contains(&mut self, whole: &Tree, part: &Tree) -> Result<bool> {
        self.steps += 1;
        if self.steps == CHECK_STEPS {
            self.steps = 0;
            self.context.host.reserve(0)?;
        }
        match (whole, part) {
            (Tree::Object(members), Tree::Object(wanted)) => {
                for (name, part) in wanted {
                    if !self.any_contains(members.get(name), part)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            (Tree::Array(elements), Tree::Array(wanted)) => {
                for part in wanted {
                    if !self.any_contains(elements, part)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            _ => Ok(whole == part),
        }
    }

    fn any_contains<'a>(
        &mut self,
        wholes: impl IntoIterator<Item = &'a Tree>,
        part: &Tree,
    ) -> Result<bool> {
        for whole in wholes {
            if self.contains(whole, part)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
