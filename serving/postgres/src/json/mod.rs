//! `json`, which is held as it was written, and `jsonb`, which is held as PostgreSQL prints it.
//!
//! A part of either is a part of its text, so `access` serves both from `piece`. What compares or
//! changes a `jsonb` reads it into a `tree`.

mod access;
mod build;
mod casts;
mod contain;
mod edit;
mod piece;
mod tree;

pub use build::to_json;

use crate::{Error, Registry, Result, State, Type};
use tree::Tree;

/// The most arrays and objects that are followed, one within another.
const MAX_DEPTH: usize = 100;

pub(crate) fn register(all: &mut Registry) {
    for name in ["json", "jsonb"] {
        access::register(all, name);
        build::register(all, name);
    }
    access::register_subscripts(all);
    build::register_json_only(all);
    casts::register(all);
    contain::register(all);
    edit::register(all);
}

pub fn parse(text: &str, kind: &Type) -> Result<String> {
    match kind {
        Type::Jsonb => normalized(text),
        _ => piece::checked(text).map(|_| text.to_owned()),
    }
}

/// Makes `jsonb` of `json`.
pub fn normalized(text: &str) -> Result<String> {
    Ok(Tree::parse(text)?.printed())
}

/// Takes the text of a `jsonb`.
pub fn write_key(text: &str, out: &mut Vec<u8>) {
    match Tree::parse(text).expect("a jsonb was checked when it was made") {
        // In PostgreSQL this sorts before all else, but only where it is the whole value.
        Tree::Array(elements) if elements.is_empty() => out.push(0),
        tree => tree.write_key(out),
    }
}

fn too_deep() -> Error {
    let message = format!("JSON is nested more than {MAX_DEPTH} deep; keep it as text");
    Error::new(State::TooMuch, message)
}

fn bad_value(message: impl Into<String>) -> Error {
    Error::new(State::BadValue, message)
}
