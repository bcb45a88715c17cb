//! PostgreSQL 15's types, casts, operators and functions, over Arrow arrays.
//!
//! Each gives PostgreSQL's answer or an error. What is not registered in [`registry`] does not exist.
//!
//! A [`Type`] has one Arrow type, and one of its cells is a [`Value`]. [`resolve`] chooses among a
//! function's forms, and a [`Call`] runs the chosen one. `text` and `binary` read and write values,
//! and `key` makes them comparable. The other modules each register one family of functions.

mod arrays;
pub mod binary;
mod call;
pub mod cast;
mod constructs;
mod context;
mod error;
mod formats;
mod function;
pub mod json;
pub mod key;
pub mod numbers;
mod resolve;
mod signature;
pub mod strings;
mod system;
pub mod text;
pub mod times;
mod types;
mod value;

pub use call::{Call, Row};
pub use context::{Context, Detail, Host, Object};
pub use error::{Error, Result, State};
pub use function::{Function, Registry, Rows, registry};
pub use numbers::Numeric;
pub use resolve::{Resolved, resolve};
pub use signature::{Parameter, Shape, Signature};
pub use types::Type;
pub use value::{Interval, Value, array_of};
