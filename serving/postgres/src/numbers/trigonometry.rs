//! Trigonometric and hyperbolic functions.
//!
//! Those in degrees are scaled by their own value at 30, 45 or 60 degrees, which makes them exact there.

use std::f64::consts::{LN_2, PI};

use super::columns::{binary, unary};
use super::fault::{Fault, Outcome};
use super::floats::{divide, multiply, settled};
use crate::Registry;

const DEGREE: f64 = PI / 180.0;
/// Past this, adding 1 to a square changes nothing.
const LARGE: f64 = (1 << 28) as f64;

type Curve = fn(f64) -> f64;

pub(super) fn register(all: &mut Registry) {
    let total: [(&str, Curve); 6] = [
        ("atan", f64::atan),
        ("atand", |x| in_degrees(x.atan())),
        ("sinh", f64::sinh),
        ("cosh", f64::cosh),
        ("tanh", f64::tanh),
        ("asinh", asinh),
    ];
    for (name, curve) in total {
        unary(all, name, move |x: f64| Ok(curve(x)));
    }
    let partial: [(&str, Curve); 14] = [
        ("sin", f64::sin),
        ("cos", f64::cos),
        ("tan", f64::tan),
        ("cot", |x| 1.0 / x.tan()),
        ("asin", f64::asin),
        ("acos", f64::acos),
        ("sind", sind),
        ("cosd", cosd),
        ("tand", |x| ratio(x, |angle| sine(angle) / cosine(angle))),
        ("cotd", |x| ratio(x, |angle| cosine(angle) / sine(angle))),
        ("asind", asind),
        ("acosd", acosd),
        ("acosh", acosh),
        ("atanh", atanh),
    ];
    for (name, curve) in partial {
        unary(all, name, move |x: f64| defined(x, curve(x))).partial();
    }
    binary(all, "atan2", |y: f64, x: f64| Ok(y.atan2(x)));
    binary(all, "atan2d", |y: f64, x: f64| Ok(in_degrees(y.atan2(x))));
    unary(all, "degrees", |x: f64| divide(x, DEGREE));
    unary(all, "radians", |x: f64| multiply(x, DEGREE));
}

fn defined(x: f64, result: f64) -> Outcome<f64> {
    if result.is_nan() && !x.is_nan() {
        return Err(Fault::BadInput);
    }
    Ok(settled(result))
}

/// An angle from 0 to 90 degrees with the same sine and cosine, but for these signs.
struct Folded {
    angle: f64,
    sine_sign: f64,
    cosine_sign: f64,
}

fn fold(degrees: f64) -> Folded {
    let turn = degrees % 360.0;
    let mut folded = Folded {
        angle: turn,
        sine_sign: 1.0,
        cosine_sign: 1.0,
    };
    if folded.angle < 0.0 {
        folded.angle = -folded.angle;
        folded.sine_sign = -1.0;
    }
    if folded.angle > 180.0 {
        folded.angle = 360.0 - folded.angle;
        folded.sine_sign = -folded.sine_sign;
    }
    if folded.angle > 90.0 {
        folded.angle = 180.0 - folded.angle;
        folded.cosine_sign = -1.0;
    }
    folded
}

fn sind(degrees: f64) -> f64 {
    let folded = fold(degrees);
    folded.sine_sign * sine(folded.angle)
}

fn cosd(degrees: f64) -> f64 {
    let folded = fold(degrees);
    folded.cosine_sign * cosine(folded.angle)
}

/// A tangent or cotangent. Adding zero takes the sign from -0.
fn ratio(degrees: f64, of_folded: Curve) -> f64 {
    let folded = fold(degrees);
    let sign = folded.sine_sign * folded.cosine_sign;
    sign * (of_folded(folded.angle) / of_folded(45.0)) + 0.0
}

/// From 0 to 90 degrees.
fn sine(angle: f64) -> f64 {
    if angle > 30.0 {
        return cosine(90.0 - angle);
    }
    (angle * DEGREE).sin() / (30.0 * DEGREE).sin() / 2.0
}

fn cosine(angle: f64) -> f64 {
    if angle > 60.0 {
        return sine(90.0 - angle);
    }
    1.0 - (1.0 - (angle * DEGREE).cos()) / (1.0 - (60.0 * DEGREE).cos()) / 2.0
}

fn asind(x: f64) -> f64 {
    if x < 0.0 {
        return -asind(-x);
    }
    if x > 0.5 {
        return 90.0 - acosd(x);
    }
    x.asin() / 0.5f64.asin() * 30.0
}

fn acosd(x: f64) -> f64 {
    if x > 0.5 {
        return x.acos() / 0.5f64.acos() * 60.0;
    }
    90.0 - asind(x)
}

fn in_degrees(radians: f64) -> f64 {
    radians / 1f64.atan() * 45.0
}

// Rust's own inverse hyperbolic functions differ from the C library's in the last digit.

fn asinh(x: f64) -> f64 {
    let size = x.abs();
    let square = x * x;
    let result = if size > LARGE {
        size.ln() + LN_2
    } else if size > 2.0 {
        (2.0 * size + 1.0 / ((square + 1.0).sqrt() + size)).ln()
    } else {
        (size + square / (1.0 + (1.0 + square).sqrt())).ln_1p()
    };
    result.copysign(x)
}

fn acosh(x: f64) -> f64 {
    if x < 1.0 {
        f64::NAN
    } else if x >= LARGE {
        x.ln() + LN_2
    } else if x > 2.0 {
        (2.0 * x - 1.0 / (x + (x * x - 1.0).sqrt())).ln()
    } else {
        let excess = x - 1.0;
        (excess + (2.0 * excess + excess * excess).sqrt()).ln_1p()
    }
}

fn atanh(x: f64) -> f64 {
    let size = x.abs();
    let twice = 2.0 * size;
    let excess = if size < 0.5 {
        twice + twice * size / (1.0 - size)
    } else {
        twice / (1.0 - size)
    };
    (0.5 * excess.ln_1p()).copysign(x)
}
