//! Works out the rules that make readings of a file, and opens the file to be read under them.
//!
//! Start with [`Planner`], which turns the user's [`Choices`] and each file's content into definitions.
//! [`infer`] guesses what the user has not said, and [`Spooled`] opens a file as bytes, a table or a grid.
//! Nothing here stores anything: the import job does.

mod choices;
mod error;
pub mod infer;
mod parquet;
mod planner;
mod spool;
mod suggest;

pub use choices::Choices;
pub use error::{Error, FileError, Result};
pub use planner::Planner;
pub use spool::{GridReader, Spooled};
pub use suggest::{Suggestion, suggest};
