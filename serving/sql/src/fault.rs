//! Why a statement failed, with the SQLSTATE that PostgreSQL gives for the same cause.

use arrow::error::ArrowError;
use datafusion::common::DataFusionError;
use sqlparser::parser::ParserError;
use weir_model::time::TimeError;
use weir_postgres::State;
use weir_query::Error;

pub type Result<T, E = Fault> = std::result::Result<T, E>;

pub const UNSUPPORTED: &str = "0A000";
pub const PROTOCOL: &str = "08P01";
pub const TOO_MANY_ROWS: &str = "21000";
pub const BAD_VALUE: &str = "22023";
pub const READ_ONLY: &str = "25006";
pub const SYNTAX: &str = "42601";
pub const AMBIGUOUS: &str = "42702";
pub const NO_COLUMN: &str = "42703";
pub const NO_OBJECT: &str = "42704";
pub const GROUPING: &str = "42803";
pub const TYPE_MISMATCH: &str = "42804";
pub const NO_FUNCTION: &str = "42883";
pub const NO_TABLE: &str = "42P01";
pub const BAD_REFERENCE: &str = "42P10";
pub const WINDOWING: &str = "42P20";
const OUT_OF_MEMORY: &str = "53200";
pub const TOO_MUCH: &str = "54000";

#[derive(Clone, Debug, thiserror::Error)]
#[error("{error}")]
pub struct Fault {
    pub state: &'static str,
    pub error: Error,
}

impl Fault {
    pub fn new(state: &'static str, message: impl Into<String>) -> Fault {
        Fault {
            state,
            error: Error::Invalid(message.into()),
        }
    }
}

/// Carries one of Weir's errors through DataFusion.
pub fn external(error: impl Into<Error>) -> DataFusionError {
    carried(error.into())
}

/// The same for any fault, which keeps its SQLSTATE.
pub fn carried(fault: impl Into<Fault>) -> DataFusionError {
    DataFusionError::External(Box::new(fault.into()))
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        fault.error
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        let state = match error {
            Error::NotFound(_) => NO_TABLE,
            Error::Unauthorized(_) | Error::Forbidden(_) => "42501",
            Error::Unavailable(_) => "58000",
            Error::Memory(_) => OUT_OF_MEMORY,
            Error::Internal(_) => "XX000",
            _ => BAD_VALUE,
        };
        Fault { state, error }
    }
}

impl From<weir_postgres::Error> for Fault {
    fn from(error: weir_postgres::Error) -> Fault {
        match error {
            weir_postgres::Error::Refused { state, message } => Fault::new(state.code(), message),
            weir_postgres::Error::Stopped(cause) => match cause.downcast_ref::<Error>() {
                Some(error) => error.clone().into(),
                None => Fault::new(BAD_VALUE, cause.to_string()),
            },
        }
    }
}

impl From<TimeError> for Fault {
    fn from(error: TimeError) -> Fault {
        Fault::new(BAD_VALUE, error.to_string())
    }
}

impl From<ParserError> for Fault {
    fn from(error: ParserError) -> Fault {
        match error {
            ParserError::RecursionLimitExceeded => Fault::new(
                TOO_MUCH,
                "the statement is nested too deeply; name its parts in a WITH clause",
            ),
            ParserError::TokenizerError(text) | ParserError::ParserError(text) => {
                Fault::new(SYNTAX, format!("syntax error: {text}"))
            }
        }
    }
}

impl From<ArrowError> for Fault {
    fn from(error: ArrowError) -> Fault {
        DataFusionError::from(error).into()
    }
}

/// Users' mistakes are found before DataFusion sees a plan, so its own words go only to the log.
impl From<DataFusionError> for Fault {
    fn from(error: DataFusionError) -> Fault {
        match error.find_root() {
            DataFusionError::External(cause) if cause.is::<Fault>() => {
                cause.downcast_ref::<Fault>().expect("it is one").clone()
            }
            DataFusionError::ResourcesExhausted(_) => Fault::new(
                OUT_OF_MEMORY,
                "the query needs more memory than it may have; sort, join or group fewer rows, or raise --query-memory",
            ),
            DataFusionError::ArrowError(cause, _)
                if matches!(**cause, ArrowError::ArithmeticOverflow(_)) =>
            {
                Fault::new(
                    State::OutOfRange.code(),
                    "a value is out of its type's range",
                )
            }
            _ => {
                tracing::warn!(%error, "a SQL statement could not be run");
                Fault::new(
                    UNSUPPORTED,
                    "Weir cannot run a statement of this form; write it another way. The server's log has the cause",
                )
            }
        }
    }
}
