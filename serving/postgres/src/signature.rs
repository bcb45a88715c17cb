//! What a function takes and gives, written as in PostgreSQL's manual.
//!
//! ```text
//! substr(text, int4, int4) -> text
//! +(date, interval) -> timestamp
//! make_interval(years int4 = 0, months int4 = 0) -> interval
//! concat(any...) -> text
//! array_append(anyarray, anyelement) -> anyarray
//! json_each(json) -> (key text, value json)
//! ```

use std::fmt;

use weir_model::time::Zone;

use crate::Type;

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// A type's name in `pg_type`, or `whole` or `unsigned`.
    Exact(Type),
    /// `any`: each argument keeps its own type.
    Any,
    /// `anynonarray`: the same, but not an array.
    NonArray,
    /// `anyelement`: all of these, and the elements of each `anyarray`, take one common type.
    Element,
    /// `anyarray`
    Array,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    /// For `name => value`.
    pub name: Option<String>,
    pub shape: Shape,
    /// Read as its type. `NULL` is null, and `''` is empty text.
    pub default: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Signature {
    /// An operator's is its symbol. A name with a space is one that only the planner calls.
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// Whether the last parameter stands for one or more arguments.
    pub is_variadic: bool,
    /// For a function that gives a set, the type of each row.
    pub returns: Shape,
}

impl Signature {
    /// Panics on a mistake, since signatures are written in the source.
    pub fn parse(text: &str) -> Signature {
        let (call, returns) = text.rsplit_once(") -> ").expect("a signature has a result");
        let (name, list) = call.split_once('(').expect("a signature has brackets");
        let parameters = list.trim_end_matches("...").split(", ");
        Signature {
            name: name.to_owned(),
            parameters: parameters
                .filter(|part| !part.is_empty())
                .map(parameter)
                .collect(),
            is_variadic: list.ends_with("..."),
            returns: shape(returns),
        }
    }
}

fn parameter(text: &str) -> Parameter {
    let (declared, default) = match text.split_once(" = ") {
        Some((declared, default)) => (declared, Some(default.to_owned())),
        None => (text, None),
    };
    let (name, kind) = match declared.split_once(' ') {
        Some((name, kind)) => (Some(name.to_owned()), kind),
        None => (None, declared),
    };
    Parameter {
        name,
        shape: shape(kind),
        default,
    }
}

fn shape(text: &str) -> Shape {
    match text {
        "any" => Shape::Any,
        "anynonarray" => Shape::NonArray,
        "anyelement" => Shape::Element,
        "anyarray" => Shape::Array,
        _ => Shape::Exact(exact(text)),
    }
}

fn exact(text: &str) -> Type {
    if let Some(columns) = text.strip_prefix('(') {
        let columns = columns.trim_end_matches(')').split(", ").map(|column| {
            let (name, kind) = column
                .split_once(' ')
                .expect("a column has a name and a type");
            (name.to_owned(), exact(kind))
        });
        return Type::Record(columns.collect());
    }
    match text {
        "whole" => Type::Whole,
        "unsigned" => Type::Unsigned,
        _ => Type::named(text, Zone::UTC).unwrap_or_else(|| panic!("there is no type {text}")),
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Shape::Exact(kind) => write!(out, "{kind}"),
            Shape::Array => out.write_str("array"),
            _ => out.write_str("any"),
        }
    }
}
