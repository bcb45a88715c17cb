//! Regular expressions, with PostgreSQL's syntax and its choice among matches.
//!
//! `parse` makes a `tree`. A `pattern` finds where a match starts, its `automaton` where it ends,
//! and `groups` what each group took. None of them backtracks.

mod automaton;
mod flags;
mod functions;
mod groups;
mod parse;
mod pattern;
mod tree;

pub(super) use functions::register;

use crate::{Error, State};

fn invalid(reason: &str) -> Error {
    Error::new(
        State::BadRegex,
        format!("invalid regular expression: {reason}"),
    )
}

fn too_complex() -> Error {
    invalid("regular expression is too complex; shorten it, or lower its counts")
}

fn unsupported(what: &str, remedy: &str) -> Error {
    Error::new(
        State::Unsupported,
        format!("{what} are not supported in regular expressions; {remedy}"),
    )
}
