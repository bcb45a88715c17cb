//! Why definitions are refused. Each message names the place in the file, the cause and the remedy.

mod feed;
mod query;
mod schema;

use weir_model::tags::NameError;
use weir_model::time::TimeError;
use weir_model::unit::UnitError;
use weir_rules::RuleError;

pub(crate) use feed::{FeedError, PollError};
pub use feed::{SettingError, SinceError};
pub(crate) use query::{AlertError, PolicyError};
pub use query::{AmountError, SavedQueryError};
pub use schema::{BoundingBoxError, DateError};
pub(crate) use schema::{DatasetError, EntityError, FieldError, PointError};

/// A failure, by what the caller can do about it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[error("there is no {what} {name:?}; {remedy}")]
pub(crate) struct UnknownName {
    pub what: String,
    pub name: String,
    pub remedy: String,
}

impl From<UnknownName> for Error {
    fn from(unknown: UnknownName) -> Error {
        Error::NotFound(unknown.to_string())
    }
}

/// A cause, inside the keys that lead to it.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DefinitionError {
    #[error("{key}: {inner}")]
    At {
        key: String,
        inner: Box<DefinitionError>,
    },
    /// `inner` begins with a key of this table.
    #[error("{table}.{inner}")]
    Within {
        table: String,
        inner: Box<DefinitionError>,
    },
    #[error("a dataset has this name, and both would be tables in SQL; rename the view")]
    ViewNamedAsDataset,
    #[error(transparent)]
    Alert(#[from] AlertError),
    #[error(transparent)]
    Amount(#[from] AmountError),
    #[error(transparent)]
    Dataset(#[from] DatasetError),
    #[error(transparent)]
    Date(#[from] DateError),
    #[error(transparent)]
    Entity(#[from] EntityError),
    #[error(transparent)]
    Feed(#[from] FeedError),
    #[error(transparent)]
    Field(#[from] FieldError),
    #[error(transparent)]
    Name(#[from] NameError),
    #[error(transparent)]
    Point(#[from] PointError),
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error(transparent)]
    Poll(#[from] PollError),
    #[error(transparent)]
    Rule(#[from] RuleError),
    #[error(transparent)]
    SavedQuery(#[from] SavedQueryError),
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Since(#[from] SinceError),
    #[error(transparent)]
    Time(#[from] TimeError),
    #[error(transparent)]
    Unit(#[from] UnitError),
    #[error(transparent)]
    Unknown(#[from] UnknownName),
}

pub(crate) type Checked<T = ()> = Result<T, DefinitionError>;

impl DefinitionError {
    pub fn at(key: impl Into<String>, cause: impl Into<DefinitionError>) -> DefinitionError {
        DefinitionError::At {
            key: key.into(),
            inner: Box::new(cause.into()),
        }
    }

    /// Where in the file it is, such as `points.p1.entity`.
    pub fn path(&self) -> String {
        match self {
            DefinitionError::At { key, .. } => key.clone(),
            DefinitionError::Within { table, inner } => format!("{table}.{}", inner.path()),
            cause => cause.to_string(),
        }
    }
}

impl From<DefinitionError> for Error {
    fn from(fault: DefinitionError) -> Error {
        Error::Invalid(fault.to_string())
    }
}

/// Says where a failure is. A dotted path is given in parts, and joined only on failure.
pub(crate) trait Locate<T> {
    fn at(self, path: &[&str]) -> Checked<T>;
    fn within(self, path: &[&str]) -> Checked<T>;
}

impl<T, E: Into<DefinitionError>> Locate<T> for Result<T, E> {
    fn at(self, path: &[&str]) -> Checked<T> {
        self.map_err(|cause| DefinitionError::at(path.join("."), cause))
    }

    fn within(self, path: &[&str]) -> Checked<T> {
        self.map_err(|cause| DefinitionError::Within {
            table: path.join("."),
            inner: Box::new(cause.into()),
        })
    }
}
