//! Why a value or a call is refused, with the SQLSTATE that PostgreSQL gives for the same cause.

use std::sync::Arc;

use crate::Type;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Unsupported,
    TooManyRows,
    OutOfRange,
    NullNotAllowed,
    BadTimeFormat,
    TimeOutOfRange,
    BadOffset,
    BadNumberPattern,
    SubstringError,
    DivisionByZero,
    BadRegex,
    BadLogarithm,
    BadPower,
    BadBucket,
    BadValue,
    BadEncoding,
    BadEscape,
    BadEscapeUse,
    BadText,
    BadBinary,
    BadCharacter,
    BadSubscript,
    TypeMismatch,
    CannotCast,
    AmbiguousFunction,
    NoSuchFunction,
    NoSuchObject,
    NoSuchTable,
    NoSuchSchema,
    NoSuchDatabase,
    TooMuch,
}

impl State {
    pub fn code(self) -> &'static str {
        match self {
            State::Unsupported => "0A000",
            State::TooManyRows => "21000",
            State::OutOfRange => "22003",
            State::NullNotAllowed => "22004",
            State::BadTimeFormat => "22007",
            State::TimeOutOfRange => "22008",
            State::BadOffset => "22009",
            State::BadNumberPattern => "42601",
            State::SubstringError => "22011",
            State::DivisionByZero => "22012",
            State::BadRegex => "2201B",
            State::BadLogarithm => "2201E",
            State::BadPower => "2201F",
            State::BadBucket => "2201G",
            State::BadValue => "22023",
            State::BadEncoding => "22021",
            State::BadEscape => "22025",
            State::BadEscapeUse => "2200C",
            State::BadText => "22P02",
            State::BadBinary => "22P03",
            State::BadCharacter => "22P05",
            State::BadSubscript => "2202E",
            State::TypeMismatch => "42804",
            State::CannotCast => "42846",
            State::AmbiguousFunction => "42725",
            State::NoSuchFunction => "42883",
            State::NoSuchObject => "42704",
            State::NoSuchTable => "42P01",
            State::NoSuchSchema => "3F000",
            State::NoSuchDatabase => "3D000",
            State::TooMuch => "54000",
        }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{message}")]
    Refused { state: State, message: String },
    /// The [`Host`](crate::Host) has ended the statement, for its time or its memory.
    #[error(transparent)]
    Stopped(Arc<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub fn new(state: State, message: impl Into<String>) -> Error {
        Error::Refused {
            state,
            message: message.into(),
        }
    }

    pub fn division_by_zero() -> Error {
        Error::new(
            State::DivisionByZero,
            "division by zero; write x / nullif(y, 0) to get NULL there",
        )
    }

    pub fn out_of_range(kind: &Type) -> Error {
        let remedy = match kind {
            Type::Int2 | Type::Int4 => "; cast to bigint first",
            Type::Int8 => "; cast to numeric or double precision first",
            _ => "",
        };
        Error::new(State::OutOfRange, format!("{kind} out of range{remedy}"))
    }

    /// For text that does not spell a value of this type.
    pub fn bad_text(kind: &Type, text: &str) -> Error {
        let shown: String = text.chars().take(100).collect();
        Error::new(
            State::BadText,
            format!("invalid input syntax for type {kind}: {shown:?}"),
        )
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Error {
        Error::new(State::BadValue, error.to_string())
    }
}
