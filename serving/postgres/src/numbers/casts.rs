//! Casts among the number types, and those between integers and `boolean` or `oid`.

use num_traits::AsPrimitive;

use super::columns::{Native, map, natives, numeric_reader, numerics, reader, unary};
use super::fault::Fault;
use super::floats::{in_range, is_ordinary};
use super::{Numeric, parse_float};
use crate::cast::NAME;
use crate::{Error, Registry, Result, State, Type, Value};

/// The most digits that `numeric(precision, scale)` can name, on either side of the point.
const MAX_PRECISION: i32 = 1000;

pub(super) fn register(all: &mut Registry) {
    from_integer::<i16>(all);
    from_integer::<i32>(all);
    from_integer::<i64>(all);
    from_integer::<u64>(all);
    from_integer::<i128>(all);
    to_integer::<i16>(all);
    to_integer::<i32>(all);
    to_integer::<i64>(all);
    floats(all);
    oids(all);
    all.row("cast to(bool) -> int4", |row| {
        Ok(Value::Int(row.bool(0).into()))
    });
    all.row("cast to(int4) -> bool", |row| {
        Ok(Value::Bool(row.int(0) != 0))
    });
    all.columns("fit numeric(numeric, int4, int4) -> numeric", |call| {
        let number = numeric_reader(call, 0);
        let precision = reader::<i32>(call, 1);
        let scale = reader::<i32>(call, 2);
        numerics(call, |row| fit(&number(row), precision(row), scale(row)))
    });
}

fn from_integer<A>(all: &mut Registry)
where
    A: Native + Into<i128> + AsPrimitive<f32> + AsPrimitive<f64>,
    i16: TryFrom<A>,
    i32: TryFrom<A>,
    i64: TryFrom<A>,
    i128: TryFrom<A>,
{
    between_integers::<A, i16>(all);
    between_integers::<A, i32>(all);
    between_integers::<A, i64>(all);
    between_integers::<A, i128>(all);
    unary(all, NAME, |a: A| Ok(AsPrimitive::<f32>::as_(a)));
    unary(all, NAME, |a: A| Ok(AsPrimitive::<f64>::as_(a)));
    to_numeric(all, |a: A| Numeric::scaled(a.into(), 0));
}

fn between_integers<A: Native, O: Native + TryFrom<A>>(all: &mut Registry) {
    if A::NAME != O::NAME {
        unary(all, NAME, |a: A| {
            O::try_from(a).map_err(|_| Fault::Overflow)
        });
    }
}

/// A float's half goes to the even neighbour, and a `numeric`'s goes away from zero.
fn to_integer<O: Native + num_traits::NumCast>(all: &mut Registry) {
    unary(all, NAME, |x: f32| {
        num_traits::cast::<f32, O>(x.round_ties_even()).ok_or(Fault::Overflow)
    });
    unary(all, NAME, |x: f64| {
        num_traits::cast::<f64, O>(x.round_ties_even()).ok_or(Fault::Overflow)
    });
    from_numeric(all, |number, kind| {
        if !number.is_finite() {
            let message = format!("cannot convert {number} to {kind}");
            return Err(Error::new(State::Unsupported, message));
        }
        let whole = number.round(0)?.to_i128();
        let fitted = whole.and_then(num_traits::cast::<i128, O>);
        fitted.ok_or_else(|| Error::out_of_range(kind))
    });
}

fn floats(all: &mut Registry) {
    unary(all, NAME, |x: f32| Ok(x as f64));
    unary(all, NAME, |x: f64| in_range(x as f32, is_ordinary(x)));
    to_numeric(all, |x: f32| Numeric::from_float(x.into(), f32::DIGITS));
    to_numeric(all, Numeric::from_f64);
    // By way of a double it would be rounded twice.
    from_numeric(all, |number, kind| {
        Ok(parse_float(&number.to_string(), kind)? as f32)
    });
    from_numeric(all, |number, kind| {
        let is_ordinary = number.is_finite() && !number.is_zero();
        in_range(number.to_f64(), is_ordinary).map_err(|fault| fault.error(kind))
    });
}

/// An OID has 32 bits and no sign, and an `integer` stands for the same bits.
fn oids(all: &mut Registry) {
    all.columns("cast to(int2) -> oid", |call| {
        map(call, |a: i16| Ok(i64::from(a as u32)))
    });
    all.columns("cast to(int4) -> oid", |call| {
        map(call, |a: i32| Ok(i64::from(a as u32)))
    });
    all.columns("cast to(int8) -> oid", |call| {
        map(call, |a: i64| {
            u32::try_from(a).map(i64::from).map_err(|_| Fault::Overflow)
        })
    });
    all.columns("cast to(oid) -> int4", |call| {
        map(call, |oid: i64| Ok(oid as i32))
    });
    all.columns("cast to(oid) -> int8", |call| call.column(0));
}

fn to_numeric<A: Native>(
    all: &mut Registry,
    convert: impl Fn(A) -> Numeric + Send + Sync + 'static,
) {
    all.columns(&format!("{NAME}({}) -> numeric", A::NAME), move |call| {
        let cell = reader::<A>(call, 0);
        numerics(call, |row| Ok(convert(cell(row))))
    });
}

fn from_numeric<O: Native>(
    all: &mut Registry,
    convert: impl Fn(&Numeric, &Type) -> Result<O> + Send + Sync + 'static,
) {
    all.columns(&format!("{NAME}(numeric) -> {}", O::NAME), move |call| {
        let number = numeric_reader(call, 0);
        natives(call, |row| convert(&number(row), call.returns))
    });
}

fn fit(number: &Numeric, precision: i32, scale: i32) -> Result<Numeric> {
    let is_allowed = (1..=MAX_PRECISION).contains(&precision)
        && (-MAX_PRECISION..=MAX_PRECISION).contains(&scale);
    if !is_allowed {
        let message = format!(
            "numeric({precision}, {scale}) needs a precision from 1 to {MAX_PRECISION}, and a scale from -{MAX_PRECISION} to {MAX_PRECISION}"
        );
        return Err(Error::new(State::BadValue, message));
    }
    let rounded = number.round(scale)?;
    let digits = precision - scale;
    let fits = rounded.is_zero() || (rounded.is_finite() && rounded.exponent() < digits);
    if fits || rounded.is_nan() {
        return Ok(rounded);
    }
    let message = format!(
        "numeric field overflow: numeric({precision}, {scale}) holds only values that round to less than 10^{digits}; raise the precision, or use round(x, {scale})"
    );
    Err(Error::new(State::OutOfRange, message))
}
