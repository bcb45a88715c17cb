//! Enough of PostgreSQL's own catalog for its clients to find tables and columns.

mod catalog;
mod simplify;
mod types;

pub use catalog::table;
pub use simplify::simplify;
pub use types::{TYPES, pg_type, quote_ident};
