//! Joins, changes and lays out `jsonb`.

use std::collections::{BTreeMap, HashSet};

use super::piece::{index_of, position};
use super::tree::{Name, Tree};
use super::{MAX_DEPTH, bad_value, too_deep};
use crate::{Error, Registry, Result, Row, State, Value};

/// What is done where a path ends.
enum Edit {
    Delete,
    Set { new: Tree, creates: bool },
    Insert { new: Tree, is_after: bool },
}

pub(super) fn register(all: &mut Registry) {
    all.row("||(jsonb, jsonb) -> jsonb", concatenate);
    all.row("-(jsonb, text) -> jsonb", |row| {
        delete_keys(row, vec![row.value(1)])
    });
    all.row("-(jsonb, text[]) -> jsonb", |row| {
        delete_keys(row, row.array(1))
    });
    all.row("-(jsonb, int4) -> jsonb", delete_element);
    all.row("#-(jsonb, text[]) -> jsonb", |row| {
        at_path(row, Edit::Delete)
    });
    all.row(
        "jsonb_set(jsonb_in jsonb, path text[], replacement jsonb, create_if_missing bool = true) -> jsonb",
        set,
    );
    all.row(
        "jsonb_insert(jsonb_in jsonb, path text[], replacement jsonb, insert_after bool = false) -> jsonb",
        insert,
    );
    all.row("jsonb_pretty(jsonb) -> text", |row| {
        let tree = Tree::of(row, 0)?;
        row.reserve(row.text(0).len() * 2 * tree.depth())?;
        let mut out = String::new();
        tree.print(Some(0), &mut out);
        Ok(out.into())
    });
}

/// A deeper `jsonb` could not be read again.
fn finished(tree: &Tree) -> Result<Value> {
    if tree.depth() > MAX_DEPTH {
        return Err(too_deep());
    }
    Ok(tree.printed().into())
}

fn concatenate(row: &Row) -> Result<Value> {
    let elements = |tree: Tree| match tree {
        Tree::Array(elements) => elements,
        other => vec![other],
    };
    let joined = match (Tree::of(row, 0)?, Tree::of(row, 1)?) {
        (Tree::Object(mut members), Tree::Object(more)) => {
            members.extend(more);
            Tree::Object(members)
        }
        (first, second) => Tree::Array([first, second].into_iter().flat_map(elements).collect()),
    };
    finished(&joined)
}

fn delete_keys(row: &Row, keys: Vec<Value>) -> Result<Value> {
    let keys = keys.into_iter().filter_map(|key| match key {
        Value::Text(key) => Some(key),
        _ => None,
    });
    let keys: HashSet<String> = keys.collect();
    let mut tree = Tree::of(row, 0)?;
    match &mut tree {
        Tree::Object(members) => {
            for key in keys {
                members.remove(&Name::new(key));
            }
        }
        Tree::Array(elements) => {
            elements
                .retain(|element| !matches!(element, Tree::String(text) if keys.contains(text)));
        }
        _ => return Err(no_parts("delete from")),
    }
    finished(&tree)
}

fn delete_element(row: &Row) -> Result<Value> {
    let mut tree = Tree::of(row, 0)?;
    match &mut tree {
        Tree::Array(elements) => edit_array(elements, row.int(1), Edit::Delete),
        Tree::Object(_) => {
            return Err(bad_value(
                "cannot delete from object using integer index; give the key as text",
            ));
        }
        _ => return Err(no_parts("delete from")),
    }
    finished(&tree)
}

fn set(row: &Row) -> Result<Value> {
    let new = Tree::of(row, 2)?;
    let creates = row.bool(3);
    at_path(row, Edit::Set { new, creates })
}

fn insert(row: &Row) -> Result<Value> {
    let new = Tree::of(row, 2)?;
    let is_after = row.bool(3);
    at_path(row, Edit::Insert { new, is_after })
}

fn at_path(row: &Row, edit: Edit) -> Result<Value> {
    let mut tree = Tree::of(row, 0)?;
    if tree.is_scalar() {
        return Err(no_parts(match edit {
            Edit::Delete => "delete path in",
            _ => "set path in",
        }));
    }
    // PostgreSQL does not look at the path then, so a bad one is no error.
    let adds_nothing = matches!(edit, Edit::Delete | Edit::Set { creates: false, .. });
    if adds_nothing && matches!(row.text(0), "[]" | "{}") {
        return Ok(row.value(0));
    }
    follow(&mut tree, &row.array(1), 0, edit)?;
    finished(&tree)
}

/// Changes nothing if a step before the last finds nothing.
fn follow(tree: &mut Tree, path: &[Value], depth: usize, edit: Edit) -> Result<()> {
    let number = depth + 1;
    let step = match path.get(depth) {
        None => return Ok(()),
        Some(Value::Text(step)) => step.as_str(),
        Some(_) => {
            let message = format!("path element at position {number} is null");
            return Err(Error::new(State::NullNotAllowed, message));
        }
    };
    let is_last = number == path.len();
    let next = match tree {
        Tree::Object(members) => {
            if is_last {
                return edit_object(members, Name::new(step), edit);
            }
            members.get_mut(&Name::new(step))
        }
        Tree::Array(elements) => {
            let Some(position) = position(step) else {
                let message =
                    format!("path element at position {number} is not an integer: {step:?}");
                return Err(Error::new(State::BadText, message));
            };
            if is_last {
                edit_array(elements, position, edit);
                return Ok(());
            }
            index_of(position, elements.len()).and_then(|index| elements.get_mut(index))
        }
        _ => None,
    };
    match next {
        Some(next) => follow(next, path, depth + 1, edit),
        None => Ok(()),
    }
}

fn edit_object(members: &mut BTreeMap<Name, Tree>, name: Name, edit: Edit) -> Result<()> {
    let exists = members.contains_key(&name);
    match edit {
        Edit::Delete => {
            members.remove(&name);
        }
        Edit::Insert { .. } if exists => {
            return Err(bad_value("cannot replace existing key; use jsonb_set"));
        }
        Edit::Set { creates: false, .. } if !exists => {}
        Edit::Set { new, .. } | Edit::Insert { new, .. } => {
            members.insert(name, new);
        }
    }
    Ok(())
}

fn edit_array(elements: &mut Vec<Tree>, position: i64, edit: Edit) {
    match (edit, index_of(position, elements.len())) {
        (Edit::Delete, Some(index)) => {
            elements.remove(index);
        }
        (Edit::Set { new, .. }, Some(index)) => elements[index] = new,
        (Edit::Insert { new, is_after }, Some(index)) => {
            elements.insert(index + usize::from(is_after), new);
        }
        (Edit::Delete | Edit::Set { creates: false, .. }, None) => {}
        (Edit::Set { new, .. } | Edit::Insert { new, .. }, None) => {
            let nearer_end = if position < 0 { 0 } else { elements.len() };
            elements.insert(nearer_end, new);
        }
    }
}

fn no_parts(action: &str) -> Error {
    bad_value(format!(
        "cannot {action} scalar; the jsonb must be an object or an array"
    ))
}
