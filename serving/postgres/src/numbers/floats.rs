//! Arithmetic and functions on floats. Finite operands never give an infinity, or a false zero.

use std::f64::consts::PI;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, Float64Array};
use arrow::datatypes::Float64Type;
use num_traits::Float;

use super::columns::{binary, unary};
use super::fault::{Fault, Outcome};
use super::numeric::{FLOAT_POWERS_OF_TEN, Numeric};
use crate::{Registry, Result, Value};

pub(super) fn register(all: &mut Registry) {
    unary(all, "ceil", |x: f64| Ok(x.ceil()));
    unary(all, "floor", |x: f64| Ok(x.floor()));
    unary(all, "round", |x: f64| Ok(x.round_ties_even()));
    unary(all, "trunc", |x: f64| Ok(x.trunc()));
    unary(all, "sign", |x: f64| Ok(sign(x)));
    unary(all, "sqrt", sqrt).partial();
    unary(all, "cbrt", |x: f64| Ok(x.cbrt()));
    unary(all, "exp", |x: f64| in_range(x.exp(), x.is_finite())).partial();
    unary(all, "ln", |x: f64| positive(x).map(f64::ln)).partial();
    for name in ["log", "log10"] {
        unary(all, name, |x: f64| positive(x).map(f64::log10)).partial();
    }
    all.row("pi() -> float8", |_| Ok(Value::Float(PI)));
    all.columns("random() -> float8", |call| {
        let draws = (0..call.rows).map(|_| fastrand::f64());
        Ok(Arc::new(Float64Array::from_iter_values(draws)))
    })
    .volatile();
    extensions(all);
}

/// PostgreSQL has none of these.
fn extensions(all: &mut Registry) {
    binary(all, "round", |x: f64, scale: i32| {
        to_scale(x, scale, f64::round, Numeric::round)
    })
    .extension();
    binary(all, "trunc", |x: f64, scale: i32| {
        to_scale(x, scale, f64::trunc, Numeric::trunc)
    })
    .extension();
    binary(all, "log", |base: f64, x: f64| {
        divide(positive(x)?.ln(), positive(base)?.ln())
    })
    .partial()
    .extension();
    unary(all, "log2", |x: f64| Ok(settled(x.log2())));
    unary(all, "signum", |x: f64| {
        Ok(if x.is_nan() { x } else { sign(x) })
    });
    test(all, "isnan(float8) -> bool", f64::is_nan);
    test(all, "iszero(float8) -> bool", |x| x == 0.0);
    all.row("nanvl(float8, float8) -> float8", |row| {
        let is_nan = !row.is_null(0) && row.float(0).is_nan();
        Ok(row.value(usize::from(is_nan)))
    })
    .with_nulls();
    all.alias("rand", "random");
}

fn test(all: &mut Registry, signature: &str, holds: fn(f64) -> bool) {
    all.columns(signature, move |call| {
        let column = call.column(0)?;
        let truths = BooleanArray::from_unary(column.as_primitive::<Float64Type>(), holds);
        Ok(Arc::new(truths))
    });
}

/// A NaN with its sign bit set would sort first, and not with the others.
pub(super) fn settled<T: Float>(x: T) -> T {
    if x.is_nan() { T::nan() } else { x }
}

/// `is_ordinary` says that the true result is neither infinite nor zero.
pub(super) fn in_range<T: Float>(result: T, is_ordinary: bool) -> Outcome<T> {
    if is_ordinary && result.is_infinite() {
        return Err(Fault::Overflow);
    }
    if is_ordinary && result.is_zero() {
        return Err(Fault::Underflow);
    }
    Ok(settled(result))
}

pub(super) fn is_ordinary<T: Float>(x: T) -> bool {
    x.is_finite() && !x.is_zero()
}

pub(super) fn add<T: Float>(a: T, b: T) -> Outcome<T> {
    let sum = a + b;
    if sum.is_infinite() && a.is_finite() && b.is_finite() {
        return Err(Fault::Overflow);
    }
    Ok(settled(sum))
}

pub(super) fn multiply<T: Float>(a: T, b: T) -> Outcome<T> {
    in_range(a * b, is_ordinary(a) && is_ordinary(b))
}

pub(super) fn divide<T: Float>(a: T, b: T) -> Outcome<T> {
    if b.is_zero() && !a.is_nan() {
        return Err(Fault::DivisionByZero);
    }
    in_range(a / b, is_ordinary(a) && is_ordinary(b))
}

pub(super) fn remainder(a: f64, b: f64) -> Outcome<f64> {
    if b == 0.0 && !a.is_nan() {
        return Err(Fault::DivisionByZero);
    }
    Ok(settled(a % b))
}

pub(super) fn power(base: f64, exponent: f64) -> Outcome<f64> {
    if base == 0.0 && exponent < 0.0 {
        return Err(Fault::ZeroToNegativePower);
    }
    if base < 0.0 && exponent.floor() < exponent {
        return Err(Fault::ComplexPower);
    }
    in_range(
        base.powf(exponent),
        is_ordinary(base) && exponent.is_finite(),
    )
}

pub(super) fn sqrt(x: f64) -> Outcome<f64> {
    if x < 0.0 {
        return Err(Fault::RootOfNegative);
    }
    Ok(x.sqrt())
}

fn positive(x: f64) -> Outcome<f64> {
    if x == 0.0 {
        return Err(Fault::LogarithmOfZero);
    }
    if x < 0.0 {
        return Err(Fault::LogarithmOfNegative);
    }
    Ok(x)
}

/// It is 0 for NaN.
fn sign(x: f64) -> f64 {
    f64::from(i8::from(x > 0.0) - i8::from(x < 0.0))
}

/// Rounds as a cast to `numeric` would let it, so that 0.29 is not cut to 0.28 for being 0.28999...
fn to_scale(
    x: f64,
    scale: i32,
    roughly: impl Fn(f64) -> f64,
    exactly: impl Fn(&Numeric, i32) -> Result<Numeric>,
) -> Outcome<f64> {
    if let Some(factor) = FLOAT_POWERS_OF_TEN.get(scale as usize) {
        let scaled = x * factor;
        // The cast would drop digits that were asked for.
        if scaled.abs() >= 1e15 {
            return Ok(x);
        }
        let rounded = roughly(scaled * (1.0 - 1e-14));
        if rounded == roughly(scaled * (1.0 + 1e-14)) {
            // Adding zero takes the sign from -0.
            return Ok(rounded / factor + 0.0);
        }
    }
    // No float has a digit further from the point.
    let scale = scale.clamp(-400, 400);
    let rounded = exactly(&Numeric::from_f64(x), scale).map_err(|_| Fault::Overflow)?;
    in_range(rounded.to_f64(), rounded.is_finite() && !rounded.is_zero())
}
