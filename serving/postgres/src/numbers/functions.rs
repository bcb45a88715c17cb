//! Functions of `numeric` and of integers.

use num_bigint::BigInt;
use num_integer::Integer;

use super::Numeric;
use super::arithmetic::Rounding;
use super::columns::{binary_numeric, numeric_reader, numerics, reader, unary_numeric};
use super::fault::Fault;
use super::powers::check_work;
use crate::{Error, Registry, Result, State, Value};

/// The next one has too many digits.
const MAX_FACTORIAL: i64 = 32_177;

pub(super) fn register(all: &mut Registry) {
    rounding(all);
    unary_numeric(all, "sign", |x| {
        Ok(Numeric::from_f64(x.stand_in().clamp(-1.0, 1.0)))
    });
    binary_numeric(all, "div", |a, b| a.divide(b, 0, Rounding::TowardZero)).partial();
    unary_numeric(all, "sqrt", Numeric::sqrt).partial();
    unary_numeric(all, "exp", Numeric::exp).partial();
    unary_numeric(all, "ln", Numeric::ln).partial();
    for name in ["log", "log10"] {
        unary_numeric(all, name, |x| x.log(&Numeric::from(10i64))).partial();
    }
    binary_numeric(all, "log", |base, x| x.log(base)).partial();

    unary_numeric(all, "trim_scale", |x| Ok(x.trimmed()));
    all.row("scale(numeric) -> int4", |row| Ok(scale(&row.numeric(0))));
    all.row("min_scale(numeric) -> int4", |row| {
        Ok(scale(&row.numeric(0).trimmed()))
    });

    divisors(all, "gcd", <BigInt as Integer>::gcd);
    divisors(all, "lcm", <BigInt as Integer>::lcm);
    all.columns("factorial(int8) -> numeric", |call| {
        let count = reader::<i64>(call, 0);
        numerics(call, |row| factorial(count(row)))
    })
    .partial();
    all.row("to_hex(int4) -> text", |row| {
        Ok(format!("{:x}", row.int(0) as i32).into())
    });
    all.row("to_hex(int8) -> text", |row| {
        Ok(format!("{:x}", row.int(0)).into())
    });
}

fn rounding(all: &mut Registry) {
    let with_scale = [
        ("round", Rounding::Nearest),
        ("trunc", Rounding::TowardZero),
    ];
    for (name, rounding) in with_scale {
        all.columns(&format!("{name}(numeric, int4) -> numeric"), move |call| {
            let number = numeric_reader(call, 0);
            let scale = reader::<i32>(call, 1);
            numerics(call, |row| {
                number(row).divide(&Numeric::ONE, scale(row), rounding)
            })
        });
    }
    let without_scale = [("ceil", Rounding::Up), ("floor", Rounding::Down)];
    for (name, rounding) in with_scale.into_iter().chain(without_scale) {
        unary_numeric(all, name, move |x| x.divide(&Numeric::ONE, 0, rounding));
    }
    all.alias("ceiling", "ceil");
}

fn scale(number: &Numeric) -> Value {
    number.is_finite().then(|| number.scale()).into()
}

fn divisors(all: &mut Registry, name: &str, of: fn(&BigInt, &BigInt) -> BigInt) {
    for kind in ["int4", "int8"] {
        all.row(&format!("{name}({kind}, {kind}) -> {kind}"), move |row| {
            let result = of(&BigInt::from(row.int(0)), &BigInt::from(row.int(1)));
            Ok(Numeric::from_big(result, 0).into())
        });
    }
    binary_numeric(all, name, move |a, b| {
        if !a.is_finite() || !b.is_finite() {
            return Ok(Numeric::NAN);
        }
        let scale = a.scale().max(b.scale());
        check_work(a.exponent().max(b.exponent()) + scale)?;
        Numeric::checked(of(&a.mantissa_at(scale), &b.mantissa_at(scale)), scale)
    });
}

fn factorial(count: i64) -> Result<Numeric> {
    if count < 0 {
        let message = "factorial of a negative number is undefined";
        return Err(Error::new(State::OutOfRange, message));
    }
    if count > MAX_FACTORIAL {
        return Err(Fault::Overflow.of_numeric());
    }
    Ok(Numeric::from_big((2..=count).product::<BigInt>(), 0))
}
