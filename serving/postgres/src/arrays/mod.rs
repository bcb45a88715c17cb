//! Arrays, which have one dimension and are counted from 1, and the sets that count.

mod functions;
mod sets;
mod text;

pub(crate) use text::{parse, print, print_record};

use crate::{Error, Registry, State};

pub(crate) fn register(all: &mut Registry) {
    functions::register(all);
    sets::register(all);
}

fn several_dimensions() -> Error {
    Error::new(
        State::Unsupported,
        "multidimensional arrays are not supported; use jsonb for nested lists",
    )
}

fn own_bounds() -> Error {
    Error::new(
        State::Unsupported,
        "array bounds are not supported; leave them out, and count from 1",
    )
}
