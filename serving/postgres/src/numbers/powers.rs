//! Roots, powers and logarithms of `numeric`, rounded correctly at the scale that PostgreSQL chooses.

use std::f64::consts::{LN_2, LN_10, LOG2_10, LOG10_2};

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{Signed, ToPrimitive, Zero};

use super::arithmetic::{MAX_INEXACT_SCALE, Rounding, inexact_scale, quotient};
use super::fault::Fault;
use super::numeric::{MAX_DIGITS, MAX_SCALE, Numeric, power_of_ten, shifted};
use crate::{Error, Result, State};

/// Work that grows faster than the square of the digits is refused past this many.
const MAX_WORKING_DIGITS: i32 = 5000;
/// These take up the errors of a series, so that they do not reach the last digit.
const GUARD_BITS: usize = 96;
/// `exp` overflows from here on.
const MAX_EXP: f64 = 6000.0;
/// PostgreSQL estimates sizes with `log10(e)` to 15 digits, and `100 ^ 0.5` is a borderline case.
#[allow(clippy::approx_constant)]
const DIGITS_PER_E: f64 = 0.434294481903252;

impl Numeric {
    pub(super) fn sqrt(&self) -> Result<Numeric> {
        let (weight, _) = self.leading_groups(1);
        self.sqrt_to_scale(inexact_scale(2 * weight + 1, self.scale()))
    }

    pub fn sqrt_to_scale(&self, scale: i32) -> Result<Numeric> {
        if self.is_negative() {
            return Err(Fault::RootOfNegative.of_numeric());
        }
        if !self.is_finite() {
            return Ok(self.clone());
        }
        let scale = scale.clamp(-MAX_DIGITS, MAX_SCALE);
        check_work(self.exponent() / 2 + scale)?;
        let root = self.mantissa_at(2 * (scale + 1)).sqrt();
        Numeric::from_big(root, scale + 1).round(scale)
    }

    pub(super) fn exp(&self) -> Result<Numeric> {
        if !self.is_finite() {
            return Ok(Numeric::from_f64(self.stand_in().exp()));
        }
        let estimate = self.to_f64();
        if estimate.abs() >= MAX_EXP {
            return out_of_reach(estimate);
        }
        let size = (estimate * DIGITS_PER_E) as i32;
        let scale = inexact_scale(size, self.scale());
        let fixed = Fixed::with_digits(size + scale)?;
        fixed.exp(&fixed.times(&fixed.one(), self), scale)
    }

    pub(super) fn ln(&self) -> Result<Numeric> {
        self.check_logarithm()?;
        if !self.is_finite() {
            return Ok(self.clone());
        }
        self.ln_to_scale(inexact_scale(self.ln_size()?, self.scale()))
    }

    pub(super) fn log(&self, base: &Numeric) -> Result<Numeric> {
        if self.is_nan() || base.is_nan() {
            return Ok(Numeric::NAN);
        }
        base.check_logarithm()?;
        self.check_logarithm()?;
        if !self.is_finite() || !base.is_finite() {
            return Ok(Numeric::from_f64(self.stand_in() / base.stand_in()));
        }
        let base_size = base.ln_size()?;
        let size = self.ln_size()? - base_size;
        let scale = inexact_scale(size, self.scale().max(base.scale()));
        let fixed = Fixed::with_digits(scale + size.max(0) - base_size)?;
        let divisor = Numeric::from_big(fixed.ln(base), 0);
        Numeric::from_big(fixed.ln(self), 0).divided_to_scale(&divisor, scale)
    }

    pub(super) fn power(&self, exponent: &Numeric) -> Result<Numeric> {
        if self.is_zero() && exponent.is_negative() {
            return Err(Fault::ZeroToNegativePower.of_numeric());
        }
        let is_whole = exponent.is_whole();
        if self.is_negative() && exponent.is_finite() && !is_whole {
            return Err(Fault::ComplexPower.of_numeric());
        }
        let is_odd = is_whole && exponent.mantissa_at(0).is_odd();
        let base = self.abs();
        if !self.is_finite() || !exponent.is_finite() {
            // All that matters is the signs, the side of 1 that the base is on, and oddness.
            let side = 2f64.powi(base.cmp(&Numeric::ONE) as i32);
            let parity = if is_odd { 1.0 } else { 2.0 };
            let limit = (self.stand_in() * side).powf(exponent.stand_in() * parity);
            return Ok(Numeric::from_f64(limit));
        }
        let magnitude = match exponent.to_i128().map(i32::try_from) {
            Some(Ok(count)) => base.whole_power(count)?,
            _ => base.real_power(exponent)?,
        };
        if self.is_negative() && is_odd {
            return Ok(magnitude.negated());
        }
        Ok(magnitude)
    }

    fn whole_power(&self, count: i32) -> Result<Numeric> {
        let scale = inexact_scale(0, self.scale());
        if self.is_zero() {
            return Numeric::from(i64::from(count == 0)).round(scale);
        }
        let size = f64::from(count) * self.rough_ln() / LN_10;
        if size > f64::from(MAX_DIGITS + 1) {
            return Err(Fault::Overflow.of_numeric());
        }
        if size < f64::from(-scale - 2) {
            return Ok(Numeric::scaled(0, scale));
        }
        let base = self.trimmed();
        let digits = (base.mantissa().bits() as f64 * LOG10_2).max(base.scale().into());
        // A result that ends in exactly a half is short enough to be worked out in full.
        let affordable = 2.0 * (size.max(0.0) + f64::from(MAX_INEXACT_SCALE));
        if digits * f64::from(count).abs() > affordable {
            return base.power_to_scale(&Numeric::from(i64::from(count)), size as i32, scale);
        }
        let mantissa = base.mantissa().pow(count.unsigned_abs());
        let exact = Numeric::from_big(mantissa, base.scale() * count.abs());
        if count < 0 {
            return Numeric::ONE.divided_to_scale(&exact, scale);
        }
        exact.round(scale)
    }

    fn real_power(&self, exponent: &Numeric) -> Result<Numeric> {
        if self.is_zero() {
            return Ok(Numeric::scaled(0, inexact_scale(0, 0)));
        }
        // The scale follows from an estimate of eight digits, also where a better one would differ.
        let rough_scale = (8 - self.ln_size()?).max(0);
        let product = self.ln_to_scale(rough_scale)?.times(exponent)?;
        let estimate = product.round(rough_scale)?.to_f64();
        if estimate.abs() >= MAX_EXP {
            return out_of_reach(estimate);
        }
        let size = (estimate * DIGITS_PER_E) as i32;
        let scale = inexact_scale(size, self.scale().max(exponent.scale()));
        self.power_to_scale(exponent, size, scale)
    }

    /// The result is near `10^size`.
    fn power_to_scale(&self, exponent: &Numeric, size: i32, scale: i32) -> Result<Numeric> {
        let fixed = Fixed::with_digits((size + scale).max(0) + exponent.exponent().max(0))?;
        fixed.exp(&fixed.times(&fixed.ln(self), exponent), scale)
    }

    fn ln_to_scale(&self, scale: i32) -> Result<Numeric> {
        let fixed = Fixed::with_digits(scale)?;
        rounded(fixed.ln(self), fixed.bits as i64, scale)
    }

    fn check_logarithm(&self) -> Result<()> {
        if self.is_zero() {
            return Err(Fault::LogarithmOfZero.of_numeric());
        }
        if self.is_negative() {
            return Err(Fault::LogarithmOfNegative.of_numeric());
        }
        Ok(())
    }

    /// The power of ten that PostgreSQL expects the logarithm to be near.
    fn ln_size(&self) -> Result<i32> {
        let from_one = self.minus(&Numeric::ONE)?;
        if from_one.abs() <= Numeric::scaled(1, 1) {
            return Ok(from_one.exponent());
        }
        let (weight, groups) = self.leading_groups(2);
        let ln = (groups as f64).ln() + f64::from(4 * (weight - 1)) * LN_10;
        Ok(ln.abs().log10() as i32)
    }

    /// Also of a number that no float holds.
    fn rough_ln(&self) -> f64 {
        let mantissa = self.mantissa();
        let dropped = mantissa.bits().saturating_sub(64);
        let leading = (mantissa >> dropped).to_f64().unwrap_or(1.0);
        leading.ln() + dropped as f64 * LN_2 - f64::from(self.scale()) * LN_10
    }
}

pub(super) fn check_work(digits: i32) -> Result<()> {
    if digits <= MAX_WORKING_DIGITS {
        return Ok(());
    }
    Err(Error::new(
        State::TooMuch,
        format!(
            "this numeric function would work with over {MAX_WORKING_DIGITS} digits; round its arguments, or cast them to double precision"
        ),
    ))
}

/// `e` to a power that is far from zero.
fn out_of_reach(power: f64) -> Result<Numeric> {
    if power > 0.0 {
        return Err(Fault::Overflow.of_numeric());
    }
    Ok(Numeric::scaled(0, MAX_INEXACT_SCALE))
}

/// `value / 2^bits`
fn rounded(value: BigInt, bits: i64, scale: i32) -> Result<Numeric> {
    let dividend = shifted(value, scale) << (-bits).max(0);
    let divisor = BigInt::ONE << bits.max(0);
    Numeric::checked(quotient(&dividend, &divisor, Rounding::Nearest), scale)
}

/// Works on integers that have `bits` binary places.
struct Fixed {
    bits: usize,
}

impl Fixed {
    fn with_digits(digits: i32) -> Result<Fixed> {
        check_work(digits)?;
        let bits = (f64::from(digits.max(0)) * LOG2_10) as usize + GUARD_BITS;
        Ok(Fixed { bits })
    }

    fn one(&self) -> BigInt {
        BigInt::ONE << self.bits
    }

    fn times(&self, value: &BigInt, factor: &Numeric) -> BigInt {
        shifted(value * factor.mantissa(), -factor.scale())
    }

    fn ln(&self, number: &Numeric) -> BigInt {
        let above = number.mantissa();
        let below = power_of_ten(number.scale());
        let doublings = above.bits() as i64 - below.bits() as i64;
        let above = above << (-doublings).max(0);
        let below = below << doublings.max(0);
        self.ln_of_ratio(&above, &below) + self.ln_of_two() * doublings
    }

    fn ln_of_two(&self) -> BigInt {
        self.ln_of_ratio(&BigInt::from(2), &BigInt::ONE)
    }

    /// For a ratio from a half to two: `2 (z + z^3/3 + z^5/5 + ...)`, with `z = (a - b) / (a + b)`.
    fn ln_of_ratio(&self, above: &BigInt, below: &BigInt) -> BigInt {
        let difference = above - below;
        let mut power = (difference.abs() << self.bits) / (above + below);
        let square = (&power * &power) >> self.bits;
        let mut sum = BigInt::ZERO;
        let mut odd = 1u32;
        while !power.is_zero() {
            sum += &power / odd;
            power = (power * &square) >> self.bits;
            odd += 2;
        }
        sum * difference.signum() * 2u32
    }

    fn exp(&self, power: &BigInt, scale: i32) -> Result<Numeric> {
        let (doublings, rest) = power.div_mod_floor(&self.ln_of_two());
        let doublings = doublings
            .to_i32()
            .ok_or_else(|| Fault::Overflow.of_numeric())?;
        let mut term = self.one();
        let mut sum = BigInt::ZERO;
        let mut count = 1u32;
        while !term.is_zero() {
            sum += &term;
            term = ((term * &rest) >> self.bits) / count;
            count += 1;
        }
        rounded(sum, self.bits as i64 - i64::from(doublings), scale)
    }
}
