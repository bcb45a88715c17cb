//! Why a result cannot be stored.

use std::io;

use arrow::error::ArrowError;
use weir_query::Error;

#[derive(Debug, thiserror::Error)]
pub(super) enum IntoError {
    #[error("only the result of one SELECT can be stored")]
    NotOneQuery,
    #[error(
        "{name:?} is a view, which holds no readings of its own; store the result in a dataset"
    )]
    View { name: String },
    #[error("the result has two columns called {name:?}; leave one out, or rename it with AS")]
    RepeatedColumn { name: String },
    #[error("the column {name:?} needs a name to be stored under; add AS NAME")]
    UnnamedColumn { name: String },
    #[error("the result has no column {name:?} to store as a {role}; {remedy}")]
    UnknownColumn {
        name: String,
        role: &'static str,
        remedy: String,
    },
    #[error(
        "the column {name:?} cannot be both a tag and a field; select it twice, under two names"
    )]
    TwoRoles { name: String },
    #[error(
        "the result has no column of times or dates; select one, such as time or now() AS time"
    )]
    NoTime,
    #[error("the result has several columns of times ({names}); call the readings' own time")]
    SeveralTimes { names: String },
    #[error(
        "the column {name:?} is not a number, a boolean or text; leave it out, or turn it into one with a cast or extract(epoch FROM ...)"
    )]
    ColumnType { name: String },
    #[error(
        "the result has no column of numbers or booleans; to store text as a field, name its column with --field, or in a source's columns.fields"
    )]
    NoFields,
    #[error("row {row} of the result has no time; leave such rows out with WHERE ... IS NOT NULL")]
    NullTime { row: u64 },
    #[error("row {row} of the result has a date that is out of range; leave it out")]
    TimeRange { row: u64 },
    #[error(
        "row {row} of the result has {value} in {name:?}, which no reading can hold; make it NULL with nullif"
    )]
    NotFinite { row: u64, name: String, value: f64 },
    #[error("the result gives over {most} fields; store it in parts")]
    TooManyFields { most: usize },
    #[error(
        "the field {field:?} is stored in {unit}, and Weir cannot tell the unit of the result's values; give it, as with --unit {field}={unit}, or in a source's columns.units"
    )]
    UnknownUnit { field: String, unit: String },
    #[error("--unit: the result gives no field {name:?}; {remedy}")]
    UnknownField { name: String, remedy: String },
    #[error("a column of the result cannot be stored ({0}); cast it to a number or text")]
    Cast(#[from] ArrowError),
    #[error(transparent)]
    File(#[from] io::Error),
}

impl From<serde_json::Error> for IntoError {
    fn from(error: serde_json::Error) -> IntoError {
        IntoError::File(error.into())
    }
}

impl From<IntoError> for Error {
    fn from(error: IntoError) -> Error {
        match error {
            IntoError::File(cause) if cause.kind() == io::ErrorKind::FileTooLarge => {
                Error::TooLarge(cause.to_string())
            }
            IntoError::File(cause) => {
                Error::Unavailable(format!("cannot keep the result in --data: {cause}"))
            }
            other => Error::Invalid(other.to_string()),
        }
    }
}
