//! Why a rule cannot be applied to a file.

use weir_rules::RuleError;

use crate::earth::EarthError;
use crate::model::VariableError;
use crate::read::FileError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ExtractError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Earth(#[from] EarthError),
    #[error(transparent)]
    Variable(#[from] VariableError),
    #[error(transparent)]
    Rule(#[from] RuleError),
    #[error("--quality: {0}")]
    QualityVariable(VariableError),
    #[error(
        "--quality: {name:?} does not cover the cells, times and levels of the variable; use one that does"
    )]
    QualityDoesNotCover { name: String },
    #[error("{name:?} has no time; give it one, such as --at 2024-03-01T12:00:00Z")]
    NoTime { name: String },
    #[error(
        "{cells} cells would each become a series, and the limit is {limit}; \
         choose fewer with --bbox or --at-entities, or serve the file as a collection"
    )]
    TooManySeries { cells: usize, limit: usize },
    /// The rows could not be sent to the server.
    #[error("{cause}")]
    Send { cause: String },
}
