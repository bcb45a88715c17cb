//! Why an import cannot be planned, or a file cannot be opened.

use weir_pipeline::ReadError;
use weir_pipeline::read::grid::NOT_A_GRID;
use weir_rules::{NOT_BUILT, RuleError};

use crate::infer::InferError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("name the dataset to import into with --dataset")]
    NoDataset,
    #[error("no entity has a location; give one location = {{ lat = 53.3, lon = -9.1 }}")]
    NoLocatedEntity,
    #[error("{name}: {fault}")]
    File { name: String, fault: Box<FileError> },
    /// The only one that is no fault of the request.
    #[error("cannot read the scratch folder: {cause}")]
    Scratch { cause: String },
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn in_file(name: &str, fault: impl Into<FileError>) -> Error {
        Error::File {
            name: name.to_owned(),
            fault: Box::new(fault.into()),
        }
    }
}

/// What is wrong with one file, or with what the user has said of it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FileError {
    #[error("it is a grid; name what to take with --variable: {}", .variables.join(", "))]
    NoVariableChosen { variables: Vec<String> },
    #[error("{}; leave out --variable and the other flags for grids", NOT_A_GRID)]
    NotGrid,
    #[error("{}", NOT_BUILT)]
    GridsNotBuilt,
    #[error("it gives no field {field:?}; {remedy}")]
    UnknownField { field: String, remedy: String },
    #[error(transparent)]
    Infer(#[from] InferError),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Rule(#[from] RuleError),
}
