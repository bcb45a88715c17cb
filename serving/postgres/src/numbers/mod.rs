//! Integers, floats and `numeric`: their text, operators, casts and functions.
//!
//! No result wraps around or overflows silently, and a row that is NULL never fails.

mod arithmetic;
mod buckets;
mod casts;
mod columns;
mod encoding;
mod fault;
mod floats;
mod functions;
mod numeric;
mod operators;
mod powers;
mod text;
mod trigonometry;

pub use numeric::Numeric;
pub use text::{parse_float, parse_int, print_float};

use crate::Registry;

pub(crate) fn register(all: &mut Registry) {
    buckets::register(all);
    casts::register(all);
    floats::register(all);
    functions::register(all);
    operators::register(all);
    trigonometry::register(all);
}
