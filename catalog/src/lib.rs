//! The catalog: versioned definitions that drive every layer.
//!
//! A [`Catalog`] never changes. Applying definitions gives the next version or an error, and the
//! speed layer gives that version its place in the order of epochs.

mod calendar;
mod catalog;
mod dataset;
mod definitions;
mod field;
mod source;

pub use calendar::{Calendar, Holiday, Weekday};
pub use catalog::{Action, Catalog, Edit, Plan};
pub use dataset::{Dataset, Visibility};
pub use definitions::{DefinitionKind, Definitions};
pub use field::{Field, Kind};
pub use source::{Kafka, Setting, Source};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
