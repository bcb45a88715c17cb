//! Arithmetic on `numeric`, with the scales that PostgreSQL gives the results.
//!
//! Each operation is first tried in 128 bits, and allocates only if that overflows.

use num_integer::Integer;
use num_traits::Signed;

use super::numeric::{Form, MAX_DIGITS, MAX_SCALE, Numeric, raised, shifted};
use crate::{Error, Result};

/// A result that cannot be exact gets about this many significant digits.
const SIGNIFICANT_DIGITS: i32 = 16;
/// It never gets more than this many after the point.
pub(super) const MAX_INEXACT_SCALE: i32 = 1000;

#[derive(Clone, Copy)]
pub(super) enum Rounding {
    /// A half goes away from zero.
    Nearest,
    TowardZero,
    Up,
    Down,
}

impl Numeric {
    #[inline]
    pub fn plus(&self, other: &Numeric) -> Result<Numeric> {
        let scale = self.scale().max(other.scale());
        if let Some((left, right)) = self.aligned(other)
            && let Some(sum) = left.checked_add(right)
        {
            return Ok(Numeric::scaled(sum, scale));
        }
        if !self.is_finite() || !other.is_finite() {
            return Ok(Numeric::from_f64(self.stand_in() + other.stand_in()));
        }
        Numeric::checked(self.mantissa_at(scale) + other.mantissa_at(scale), scale)
    }

    #[inline]
    pub fn minus(&self, other: &Numeric) -> Result<Numeric> {
        self.plus(&other.negated())
    }

    #[inline]
    pub fn times(&self, other: &Numeric) -> Result<Numeric> {
        let scale = self.scale() + other.scale();
        let product = if let (Form::Small(left, _), Form::Small(right, _)) = (&self.0, &other.0)
            && let Some(product) = left.checked_mul(*right)
        {
            Numeric::scaled(product, scale)
        } else if self.is_finite() && other.is_finite() {
            Numeric::checked(self.mantissa() * other.mantissa(), scale)?
        } else {
            Numeric::from_f64(self.stand_in() * other.stand_in())
        };
        if scale > MAX_SCALE {
            return product.round(MAX_SCALE);
        }
        Ok(product)
    }

    pub fn divided_by(&self, divisor: &Numeric) -> Result<Numeric> {
        let (own_weight, own_group) = self.leading_groups(1);
        let (divisor_weight, divisor_group) = divisor.leading_groups(1);
        let weight = own_weight - divisor_weight - i32::from(own_group <= divisor_group);
        let scale = inexact_scale(4 * weight, self.scale().max(divisor.scale()));
        self.divided_to_scale(divisor, scale)
    }

    pub fn divided_to_scale(&self, divisor: &Numeric, scale: i32) -> Result<Numeric> {
        self.divide(divisor, scale, Rounding::Nearest)
    }

    /// It has the sign of `self`.
    pub fn remainder(&self, divisor: &Numeric) -> Result<Numeric> {
        if divisor.is_zero() && !self.is_nan() {
            return Err(Error::division_by_zero());
        }
        let scale = self.scale().max(divisor.scale());
        if let Some((left, right)) = self.aligned(divisor) {
            return Ok(Numeric::scaled(left % right, scale));
        }
        if !self.is_finite() || divisor.is_nan() {
            return Ok(Numeric::NAN);
        }
        if !divisor.is_finite() {
            return Ok(self.clone());
        }
        let left_over = self.mantissa_at(scale) % divisor.mantissa_at(scale);
        Ok(Numeric::from_big(left_over, scale))
    }

    /// A negative scale rounds to tens, hundreds and so on.
    pub fn round(&self, scale: i32) -> Result<Numeric> {
        self.divide(&Numeric::ONE, scale, Rounding::Nearest)
    }

    pub fn trunc(&self, scale: i32) -> Result<Numeric> {
        self.divide(&Numeric::ONE, scale, Rounding::TowardZero)
    }

    pub(super) fn divide(
        &self,
        divisor: &Numeric,
        scale: i32,
        rounding: Rounding,
    ) -> Result<Numeric> {
        if divisor.is_zero() && !self.is_nan() {
            return Err(Error::division_by_zero());
        }
        let scale = scale.clamp(-MAX_DIGITS - 1, MAX_SCALE);
        let shift = scale - self.scale() + divisor.scale();
        let (own_shift, divisor_shift) = (shift.max(0), (-shift).max(0));
        if let (Form::Small(left, _), Form::Small(right, _)) = (&self.0, &divisor.0)
            && let Some(left) = raised(*left, own_shift)
            && let Some(right) = raised(*right, divisor_shift)
        {
            return Ok(Numeric::scaled(quotient(&left, &right, rounding), scale));
        }
        if !self.is_finite() || !divisor.is_finite() {
            return Ok(Numeric::from_f64(self.stand_in() / divisor.stand_in()));
        }
        let left = shifted(self.mantissa(), own_shift);
        let right = shifted(divisor.mantissa(), divisor_shift);
        Numeric::checked(quotient(&left, &right, rounding), scale)
    }
}

/// For a result whose first digit is near `10^exponent`, and whose operands show `shown` decimals.
pub(super) fn inexact_scale(exponent: i32, shown: i32) -> i32 {
    (SIGNIFICANT_DIGITS - exponent)
        .max(shown)
        .min(MAX_INEXACT_SCALE)
}

pub(super) fn quotient<T: Integer + Signed>(dividend: &T, divisor: &T, rounding: Rounding) -> T {
    let (whole, rest) = dividend.div_rem(divisor);
    // It is zero if the division is exact.
    let away = rest.signum() * divisor.signum();
    let goes_away = match rounding {
        Rounding::Nearest => rest.abs() >= divisor.abs() - rest.abs(),
        Rounding::TowardZero => false,
        Rounding::Up => away.is_positive(),
        Rounding::Down => away.is_negative(),
    };
    if goes_away { whole + away } else { whole }
}
