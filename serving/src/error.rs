//! Why a request failed, sorted by what the caller can do about it.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Unauthorized(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    WrongMethod(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    TooLarge(String),
    /// The same request may work later.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Internal(String),
}

impl From<weir_store::Error> for Error {
    fn from(error: weir_store::Error) -> Error {
        match error {
            weir_store::Error::Damaged { .. } | weir_store::Error::Refused(_) => {
                Error::Internal(error.to_string())
            }
            weir_store::Error::Stale => Error::Conflict(error.to_string()),
            _ => Error::Unavailable(error.to_string()),
        }
    }
}

impl From<weir_catalog::Error> for Error {
    fn from(error: weir_catalog::Error) -> Error {
        match error {
            weir_catalog::Error::Invalid(text) => Error::Invalid(text),
            weir_catalog::Error::NotFound(text) => Error::NotFound(text),
            weir_catalog::Error::Conflict(text) => Error::Conflict(text),
        }
    }
}

impl From<weir_speed::Error> for Error {
    fn from(error: weir_speed::Error) -> Error {
        match error {
            weir_speed::Error::Busy(_) => Error::Unavailable(error.to_string()),
            weir_speed::Error::Refused(text) => Error::Conflict(text),
            weir_speed::Error::Store(error) => error.into(),
            weir_speed::Error::Catalog(error) => error.into(),
        }
    }
}

impl From<weir_batch::Error> for Error {
    fn from(error: weir_batch::Error) -> Error {
        match error {
            weir_batch::Error::Refused(_) | weir_batch::Error::Cancelled => {
                Error::Conflict(error.to_string())
            }
            weir_batch::Error::NotFound(text) => Error::NotFound(text),
            weir_batch::Error::Store(error) => error.into(),
            weir_batch::Error::Catalog(error) => error.into(),
        }
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Error {
        Error::Invalid(format!(
            "the answer cannot be written in this format: {error}; cast the column to text"
        ))
    }
}
