//! The arithmetic and bit operators.

use num_traits::{CheckedNeg, Float, PrimInt};

use super::Numeric;
use super::columns::{Native, binary, binary_numeric, unary, unary_numeric};
use super::fault::{Fault, Outcome};
use super::floats::{self, settled};
use crate::Registry;

pub(super) fn register(all: &mut Registry) {
    integer::<i16>(all);
    integer::<i32>(all);
    integer::<i64>(all);
    integer_pair::<i16, i32, i32>(all);
    integer_pair::<i32, i16, i32>(all);
    integer_pair::<i16, i64, i64>(all);
    integer_pair::<i64, i16, i64>(all);
    integer_pair::<i32, i64, i64>(all);
    integer_pair::<i64, i32, i64>(all);
    shifts(all);

    float::<f32>(all);
    float::<f64>(all);
    float_pair::<f32, f64, f64>(all);
    float_pair::<f64, f32, f64>(all);
    binary(all, "%", floats::remainder).partial().extension();
    binary(all, "^", floats::power).partial();
    unary(all, "|/", floats::sqrt).partial();
    unary(all, "||/", |x: f64| Ok(x.cbrt()));

    binary_numeric(all, "+", Numeric::plus);
    binary_numeric(all, "-", Numeric::minus);
    binary_numeric(all, "*", Numeric::times);
    binary_numeric(all, "/", Numeric::divided_by).partial();
    binary_numeric(all, "%", Numeric::remainder).partial();
    binary_numeric(all, "^", Numeric::power).partial();
    unary_numeric(all, "+", |x| Ok(x.clone()));
    unary_numeric(all, "-", |x| Ok(x.negated()));
    unary_numeric(all, "@", |x| Ok(x.abs()));

    all.alias("abs", "@");
    all.alias("mod", "%");
    all.alias("power", "^");
    all.alias("pow", "^");
}

fn integer<T: Native + PrimInt + CheckedNeg>(all: &mut Registry) {
    integer_pair::<T, T, T>(all);
    binary(all, "%", |a: T, b: T| {
        // The least integer divided by -1 overflows, though nothing is left over.
        let has_quotient = a.checked_div(&nonzero(b)?).is_some();
        Ok(if has_quotient { a % b } else { T::zero() })
    })
    .partial();
    binary(all, "&", |a: T, b: T| Ok(a & b));
    binary(all, "|", |a: T, b: T| Ok(a | b));
    binary(all, "#", |a: T, b: T| Ok(a ^ b));
    unary(all, "~", |a: T| Ok(!a));
    unary(all, "+", |a: T| Ok(a));
    unary(all, "-", |a: T| a.checked_neg().ok_or(Fault::Overflow));
    unary(all, "@", |a: T| {
        let negated = a.checked_neg().ok_or(Fault::Overflow)?;
        Ok(Ord::max(a, negated))
    });
}

fn integer_pair<A, B, O>(all: &mut Registry)
where
    A: Native + Into<O>,
    B: Native + Into<O>,
    O: Native + PrimInt,
{
    binary(all, "+", |a: A, b: B| {
        O::checked_add(&a.into(), &b.into()).ok_or(Fault::Overflow)
    });
    binary(all, "-", |a: A, b: B| {
        O::checked_sub(&a.into(), &b.into()).ok_or(Fault::Overflow)
    });
    binary(all, "*", |a: A, b: B| {
        O::checked_mul(&a.into(), &b.into()).ok_or(Fault::Overflow)
    });
    binary(all, "/", |a: A, b: B| {
        O::checked_div(&a.into(), &nonzero::<O>(b.into())?).ok_or(Fault::Overflow)
    })
    .partial();
}

fn nonzero<T: PrimInt>(divisor: T) -> Outcome<T> {
    if divisor.is_zero() {
        return Err(Fault::DivisionByZero);
    }
    Ok(divisor)
}

/// The count wraps around at the width, which is 32 bits for a `smallint` too.
fn shifts(all: &mut Registry) {
    binary(all, "<<", |a: i16, by: i32| {
        Ok(i32::from(a).wrapping_shl(by as u32) as i16)
    });
    binary(all, ">>", |a: i16, by: i32| {
        Ok(i32::from(a).wrapping_shr(by as u32) as i16)
    });
    binary(all, "<<", |a: i32, by: i32| Ok(a.wrapping_shl(by as u32)));
    binary(all, ">>", |a: i32, by: i32| Ok(a.wrapping_shr(by as u32)));
    binary(all, "<<", |a: i64, by: i32| Ok(a.wrapping_shl(by as u32)));
    binary(all, ">>", |a: i64, by: i32| Ok(a.wrapping_shr(by as u32)));
}

fn float<T: Native + Float>(all: &mut Registry) {
    float_pair::<T, T, T>(all);
    unary(all, "+", |a: T| Ok(a));
    unary(all, "-", |a: T| Ok(settled(-a)));
    unary(all, "@", |a: T| Ok(a.abs()));
}

fn float_pair<A, B, O>(all: &mut Registry)
where
    A: Native + Into<O>,
    B: Native + Into<O>,
    O: Native + Float,
{
    binary(all, "+", |a: A, b: B| floats::add::<O>(a.into(), b.into()));
    binary(all, "-", |a: A, b: B| {
        floats::add::<O>(a.into(), -Into::<O>::into(b))
    });
    binary(all, "*", |a: A, b: B| {
        floats::multiply::<O>(a.into(), b.into())
    });
    binary(all, "/", |a: A, b: B| {
        floats::divide::<O>(a.into(), b.into())
    })
    .partial();
}
