//! Why an operation has no result. A fault costs nothing to make, so a tight loop can return one.

use crate::{Error, State, Type};

pub(super) type Outcome<T> = Result<T, Fault>;

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    Overflow,
    Underflow,
    DivisionByZero,
    BadInput,
    LogarithmOfZero,
    LogarithmOfNegative,
    RootOfNegative,
    ZeroToNegativePower,
    ComplexPower,
}

impl Fault {
    /// `kind` is the type that the result would have had.
    pub(super) fn error(self, kind: &Type) -> Error {
        let (state, message) = match self {
            Fault::Overflow if kind.is_float() => {
                (State::OutOfRange, "value out of range: overflow")
            }
            Fault::Overflow if *kind == Type::Numeric => (
                State::OutOfRange,
                "value overflows numeric format, which has at most 131072 digits before the point and 16383 after it",
            ),
            Fault::Overflow => return Error::out_of_range(kind),
            Fault::Underflow => (State::OutOfRange, "value out of range: underflow"),
            Fault::DivisionByZero => return Error::division_by_zero(),
            Fault::BadInput => (
                State::OutOfRange,
                "input is out of range for a trigonometric or hyperbolic function",
            ),
            Fault::LogarithmOfZero => (
                State::BadLogarithm,
                "cannot take logarithm of zero; write nullif(x, 0) to get NULL there",
            ),
            Fault::LogarithmOfNegative => (
                State::BadLogarithm,
                "cannot take logarithm of a negative number; leave those out with WHERE or CASE",
            ),
            Fault::RootOfNegative => (
                State::BadPower,
                "cannot take square root of a negative number; leave those out with WHERE or CASE",
            ),
            Fault::ZeroToNegativePower => (
                State::BadPower,
                "zero raised to a negative power is undefined",
            ),
            Fault::ComplexPower => (
                State::BadPower,
                "a negative number raised to a non-integer power yields a complex result",
            ),
        };
        Error::new(state, message)
    }

    pub(super) fn of_numeric(self) -> Error {
        self.error(&Type::Numeric)
    }
}
