//! Reads and prints numbers.

use std::fmt;
use std::iter::repeat_n;
use std::num::IntErrorKind;

use num_bigint::BigInt;

use super::fault::Fault;
use super::numeric::{MAX_DIGITS, MAX_SCALE, Numeric};
use crate::{Error, Result, State, Type};

/// Of any integer type, or an OID.
pub fn parse_int(text: &str, kind: &Type) -> Result<i64> {
    let number = trimmed(text)
        .parse::<i64>()
        .map_err(|error| match error.kind() {
            IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => out_of_range(text, kind),
            _ => Error::bad_text(kind, text),
        })?;
    let fitted = match kind {
        Type::Int2 => i16::try_from(number).ok().map(i64::from),
        Type::Int4 => i32::try_from(number).ok().map(i64::from),
        Type::Oid => {
            let wrapped = i32::try_from(number).map(i32::cast_unsigned);
            wrapped.or(u32::try_from(number)).ok().map(i64::from)
        }
        _ => Some(number),
    };
    fitted.ok_or_else(|| out_of_range(text, kind))
}

pub fn parse_float(text: &str, kind: &Type) -> Result<f64> {
    let given = trimmed(text);
    let parsed = match kind {
        Type::Float4 => given.parse::<f32>().map(f64::from),
        _ => given.parse::<f64>(),
    };
    let number = parsed.map_err(|_| Error::bad_text(kind, text))?;
    if number.is_nan() {
        return Ok(f64::NAN);
    }
    let mut mantissa = given.chars().take_while(|c| !matches!(c, 'e' | 'E'));
    if (number.is_infinite() || number == 0.0) && mantissa.any(|c| matches!(c, '1'..='9')) {
        return Err(out_of_range(text, kind));
    }
    Ok(number)
}

/// Prints the fewest digits that are nearer to this float than to any other.
pub fn print_float(number: f64, kind: &Type, out: &mut String) {
    if !number.is_finite() {
        return out.push_str(special_name(number));
    }
    if number.is_sign_negative() {
        out.push('-');
    }
    let is_single = *kind == Type::Float4;
    let (mantissa, exponent) = shortest(number.abs(), is_single);
    let digits = mantissa.to_string();
    let first_place = exponent + digits.len() as i32 - 1;
    let plain_digits = if is_single { f32::DIGITS } else { f64::DIGITS };
    if (-4..plain_digits as i32).contains(&first_place) {
        return push_decimal(&digits, -exponent, out);
    }
    push_decimal(&digits, digits.len() as i32 - 1, out);
    out.push_str(&format!("e{first_place:+03}"));
}

/// A mantissa and its power of ten.
fn shortest(number: f64, is_single: bool) -> (u64, i32) {
    let mut buffer = ryu::Buffer::new();
    let (printed, bits) = if is_single {
        (buffer.format(number as f32), f32::MANTISSA_DIGITS)
    } else {
        (buffer.format(number), f64::MANTISSA_DIGITS)
    };
    let mut parts = decimal_parts(printed);
    // PostgreSQL does not count on how a reader breaks a tie, so 1e23 is 9.999999999999999e+22.
    let mut decimals = parts.0.checked_ilog10().unwrap_or(0) as usize;
    while is_between_floats(parts, bits) {
        decimals += 1;
        parts = decimal_parts(&format!("{number:.decimals$e}"));
    }
    parts
}

/// Whether a decimal takes exactly one bit more than a float has.
fn is_between_floats((mantissa, exponent): (u64, i32), bits: u32) -> bool {
    if mantissa == 0 || exponent < 0 {
        return false;
    }
    let fives = 5u64.checked_pow(exponent.unsigned_abs());
    let odd = fives.and_then(|fives| fives.checked_mul(mantissa >> mantissa.trailing_zeros()));
    odd.is_some_and(|odd| odd.ilog2() == bits)
}

/// Splits a printed float that has no sign into a mantissa without final zeros, and its power of ten.
pub(super) fn decimal_parts(printed: &str) -> (u64, i32) {
    let (digits, exponent) = printed.split_once('e').unwrap_or((printed, "0"));
    let decimals = digits.split_once('.').map_or(0, |(_, after)| after.len());
    let mut exponent = exponent.parse::<i32>().unwrap_or(0) - decimals as i32;
    let mut mantissa = 0u64;
    for digit in digits.bytes().filter(u8::is_ascii_digit) {
        mantissa = mantissa * 10 + u64::from(digit - b'0');
    }
    if mantissa == 0 {
        return (0, 0);
    }
    while mantissa.is_multiple_of(10) {
        mantissa /= 10;
        exponent += 1;
    }
    (mantissa, exponent)
}

/// Prints `digits / 10^scale`.
fn push_decimal(digits: &str, scale: i32, out: &mut String) {
    let places = scale.unsigned_abs() as usize;
    if scale <= 0 {
        out.push_str(digits);
        return out.extend(repeat_n('0', places));
    }
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
    out.push_str(if whole.is_empty() { "0" } else { whole });
    out.push('.');
    out.extend(repeat_n('0', places - fraction.len()));
    out.push_str(fraction);
}

impl Numeric {
    pub fn parse(text: &str) -> Result<Numeric> {
        let given = trimmed(text);
        if given.eq_ignore_ascii_case("nan") {
            return Ok(Numeric::NAN);
        }
        let unsigned = given.strip_prefix(['+', '-']).unwrap_or(given);
        let magnitude = parse_magnitude(unsigned, text)?;
        if given.starts_with('-') {
            return Ok(magnitude.negated());
        }
        Ok(magnitude)
    }
}

/// `text` is all that was given, for the error.
fn parse_magnitude(unsigned: &str, text: &str) -> Result<Numeric> {
    if unsigned.eq_ignore_ascii_case("inf") || unsigned.eq_ignore_ascii_case("infinity") {
        return Ok(Numeric::from_f64(f64::INFINITY));
    }
    let bad_text = || Error::bad_text(&Type::Numeric, text);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let exponent = exponent.parse::<i32>().map_err(|_| bad_text())?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
        return Err(bad_text());
    }

    let significant = || digits().map(|digit| digit - b'0').skip_while(|d| *d == 0);
    let count = significant().count() as i64;
    let scale = fraction.len() as i64 - i64::from(exponent);
    if scale > i64::from(MAX_SCALE) || (count > 0 && count - scale > i64::from(MAX_DIGITS)) {
        return Err(Fault::Overflow.of_numeric());
    }
    Ok(match count {
        0 => Numeric::scaled(0, scale.max(0) as i32),
        1..=38 => {
            let small = significant().fold(0, |sum: i128, digit| sum * 10 + i128::from(digit));
            Numeric::scaled(small, scale as i32)
        }
        _ => {
            let digits: Vec<u8> = digits().collect();
            let big = BigInt::parse_bytes(&digits, 10).ok_or_else(bad_text)?;
            Numeric::from_big(big, scale as i32)
        }
    })
}

impl fmt::Display for Numeric {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if !self.is_finite() {
            return out.write_str(special_name(self.stand_in()));
        }
        let mut text = String::from(if self.is_negative() { "-" } else { "" });
        push_decimal(&self.digits(), self.scale(), &mut text);
        out.write_str(&text)
    }
}

fn special_name(special: f64) -> &'static str {
    if special.is_nan() {
        "NaN"
    } else if special > 0.0 {
        "Infinity"
    } else {
        "-Infinity"
    }
}

fn trimmed(text: &str) -> &str {
    text.trim_matches(|c| matches!(c, ' ' | '\t'..='\r'))
}

fn out_of_range(text: &str, kind: &Type) -> Error {
    let shown: String = text.chars().take(100).collect();
    Error::new(
        State::OutOfRange,
        format!("value {shown:?} is out of range for type {kind}"),
    )
}
