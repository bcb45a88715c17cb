//! An exact decimal number, which remembers how many digits it shows after the point.

use std::cmp::Ordering;
use std::f64::consts::LOG10_2;

use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive};

use super::fault::Fault;
use crate::Result;

/// The most digits before the point, and after it.
pub(super) const MAX_DIGITS: i32 = 131_072;
pub(super) const MAX_SCALE: i32 = 16_383;

static POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut index = 1;
    while index < 39 {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// Those that a float holds exactly.
pub(super) static FLOAT_POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

/// `1.0` equals `1.00`. NaN equals itself, and is greater than all else.
#[derive(Clone, Debug)]
pub struct Numeric(pub(super) Form);

/// A finite number is `mantissa / 10^scale`, and its scale is never negative.
#[derive(Clone, Debug)]
pub(super) enum Form {
    /// Never `i128::MIN`, so that it can be negated.
    Small(i128, i32),
    /// Only where the mantissa is not small.
    Big(Box<BigInt>, i32),
    /// `f64::NAN` or an infinity.
    Special(f64),
}

impl Numeric {
    pub(super) const ONE: Numeric = Numeric(Form::Small(1, 0));
    pub(super) const NAN: Numeric = Numeric(Form::Special(f64::NAN));

    /// `mantissa / 10^scale`
    #[inline]
    pub fn scaled(mantissa: i128, scale: i32) -> Numeric {
        if scale < 0 || mantissa == i128::MIN {
            return Numeric::from_big(mantissa.into(), scale);
        }
        Numeric(Form::Small(mantissa, scale))
    }

    pub(super) fn from_big(mantissa: BigInt, scale: i32) -> Numeric {
        if scale < 0 {
            return Numeric::from_big(shifted(mantissa, -scale), 0);
        }
        Numeric(match mantissa.to_i128() {
            Some(small) if small != i128::MIN => Form::Small(small, scale),
            _ => Form::Big(Box::new(mantissa), scale),
        })
    }

    /// Fails if it has too many digits before the point.
    pub(super) fn checked(mantissa: BigInt, scale: i32) -> Result<Numeric> {
        let most_digits = (mantissa.bits() as f64 * LOG10_2) as i32 + 1 - scale;
        let number = Numeric::from_big(mantissa, scale);
        if most_digits >= MAX_DIGITS && number.exponent() >= MAX_DIGITS {
            return Err(Fault::Overflow.of_numeric());
        }
        Ok(number)
    }

    /// Keeps 15 significant digits.
    pub fn from_f64(number: f64) -> Numeric {
        // Most readings have few decimals, and need not be printed to find them.
        for (scale, factor) in (0..).zip(&FLOAT_POWERS_OF_TEN[..5]) {
            let mantissa = (number * factor).round();
            if mantissa.abs() < 1e15 && mantissa / factor == number {
                return Numeric::scaled(mantissa as i128, scale);
            }
        }
        Numeric::from_float(number, f64::DIGITS)
    }

    pub(super) fn from_float(number: f64, digits: u32) -> Numeric {
        if number.is_nan() {
            return Numeric::NAN;
        }
        if number.is_infinite() {
            return Numeric(Form::Special(number));
        }
        let printed = format!("{:.*e}", digits as usize - 1, number.abs());
        let (mantissa, exponent) = super::text::decimal_parts(&printed);
        let sign = if number < 0.0 { -1 } else { 1 };
        Numeric::scaled(sign * i128::from(mantissa), -exponent)
    }

    /// The nearest float, which may be an infinity or zero.
    pub fn to_f64(&self) -> f64 {
        match self.0 {
            Form::Special(special) => special,
            Form::Small(mantissa, scale @ 0..=22) if mantissa.abs() < 1 << f64::MANTISSA_DIGITS => {
                mantissa as i64 as f64 / FLOAT_POWERS_OF_TEN[scale as usize]
            }
            _ => self.to_string().parse().unwrap_or(f64::NAN),
        }
    }

    /// Gives nothing for a number that has a fraction.
    pub fn to_i128(&self) -> Option<i128> {
        match self.0 {
            Form::Small(mantissa, 0) => Some(mantissa),
            _ if self.is_whole() => self.mantissa_at(0).to_i128(),
            _ => None,
        }
    }

    /// How many digits it shows after the point.
    pub fn scale(&self) -> i32 {
        match self.0 {
            Form::Small(_, scale) | Form::Big(_, scale) => scale,
            Form::Special(_) => 0,
        }
    }

    pub fn is_finite(&self) -> bool {
        !matches!(self.0, Form::Special(_))
    }

    pub fn is_nan(&self) -> bool {
        self.stand_in().is_nan()
    }

    pub fn is_negative(&self) -> bool {
        self.stand_in() < 0.0
    }

    pub fn is_zero(&self) -> bool {
        matches!(self.0, Form::Small(0, _))
    }

    pub(super) fn is_whole(&self) -> bool {
        self.is_finite() && self.trimmed().scale() == 0
    }

    pub fn negated(&self) -> Numeric {
        match &self.0 {
            Form::Small(mantissa, scale) => Numeric::scaled(-mantissa, *scale),
            Form::Big(_, scale) => Numeric::from_big(-self.mantissa(), *scale),
            Form::Special(special) => Numeric::from_f64(-special),
        }
    }

    pub fn abs(&self) -> Numeric {
        if self.is_negative() {
            return self.negated();
        }
        self.clone()
    }

    /// The same number without zeros at the end of its fraction.
    pub fn trimmed(&self) -> Numeric {
        if self.is_zero() {
            return Numeric::scaled(0, 0);
        }
        if self.scale() == 0 {
            return self.clone();
        }
        let digits = self.digits();
        let zeros = digits.len() - digits.trim_end_matches('0').len();
        let scale = (self.scale() - zeros as i32).max(0);
        Numeric::from_big(self.mantissa_at(scale), scale)
    }

    pub fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Big(mantissa, _) => size_of::<BigInt>() + mantissa.bits() as usize / 8,
            _ => 0,
        }
    }

    /// Its sign if it is finite, and else itself. Beside NaN or an infinity, nothing more matters.
    pub(super) fn stand_in(&self) -> f64 {
        match &self.0 {
            Form::Small(mantissa, _) => f64::from(mantissa.signum() as i8),
            Form::Big(mantissa, _) if mantissa.is_negative() => -1.0,
            Form::Big(..) => 1.0,
            Form::Special(special) => *special,
        }
    }

    pub(super) fn mantissa(&self) -> BigInt {
        match &self.0 {
            Form::Small(mantissa, _) => BigInt::from(*mantissa),
            Form::Big(mantissa, _) => BigInt::clone(mantissa),
            Form::Special(_) => BigInt::ZERO,
        }
    }

    /// Digits past that scale are dropped.
    pub(super) fn mantissa_at(&self, scale: i32) -> BigInt {
        shifted(self.mantissa(), scale - self.scale())
    }

    /// Those of the mantissa, without a sign.
    pub(super) fn digits(&self) -> String {
        match self.0 {
            Form::Small(mantissa, _) => mantissa.abs().to_string(),
            _ => self.mantissa().magnitude().to_string(),
        }
    }

    /// The power of ten of its first digit, or 0 if it has none.
    pub(super) fn exponent(&self) -> i32 {
        match &self.0 {
            Form::Small(0, _) | Form::Special(_) => 0,
            Form::Small(mantissa, scale) => mantissa.unsigned_abs().ilog10() as i32 - scale,
            Form::Big(mantissa, scale) => {
                let most = (mantissa.bits() as f64 * LOG10_2) as i32;
                let is_less = mantissa.magnitude() < power_of_ten(most).magnitude();
                most - i32::from(is_less) - scale
            }
        }
    }

    /// PostgreSQL chooses the scales of results by groups of four digits, counted from the point.
    /// This gives the power of 10000 of the first group, and the value of the first one or two.
    pub(super) fn leading_groups(&self, count: i32) -> (i32, i128) {
        let weight = self.exponent().div_euclid(4);
        let scale = 4 * (count - 1 - weight);
        let groups = match self.0 {
            Form::Small(0, _) => Some(0),
            Form::Small(mantissa, own) if own <= scale => raised(mantissa, scale - own),
            Form::Small(mantissa, own) => Some(mantissa / POWERS_OF_TEN[(own - scale) as usize]),
            _ => self.mantissa_at(scale).to_i128(),
        };
        (weight, groups.unwrap_or(0).abs())
    }

    /// Both mantissas at the greater scale, if they are small there.
    #[inline]
    pub(super) fn aligned(&self, other: &Numeric) -> Option<(i128, i128)> {
        let (Form::Small(left, left_scale), Form::Small(right, right_scale)) = (&self.0, &other.0)
        else {
            return None;
        };
        let scale = *left_scale.max(right_scale);
        Some((
            raised(*left, scale - left_scale)?,
            raised(*right, scale - right_scale)?,
        ))
    }
}

/// `mantissa * 10^digits`, if that is small.
#[inline]
pub(super) fn raised(mantissa: i128, digits: i32) -> Option<i128> {
    if digits == 0 {
        return Some(mantissa);
    }
    mantissa.checked_mul(*POWERS_OF_TEN.get(digits as usize)?)
}

/// `mantissa * 10^digits`, without its fraction.
pub(super) fn shifted(mantissa: BigInt, digits: i32) -> BigInt {
    match digits {
        0 => mantissa,
        1.. => mantissa * power_of_ten(digits),
        _ => mantissa / power_of_ten(-digits),
    }
}

pub(super) fn power_of_ten(digits: i32) -> BigInt {
    match POWERS_OF_TEN.get(digits as usize) {
        Some(power) => BigInt::from(*power),
        None => BigInt::from(10).pow(digits.unsigned_abs()),
    }
}

impl From<i64> for Numeric {
    fn from(whole: i64) -> Numeric {
        Numeric::scaled(whole.into(), 0)
    }
}

impl From<i128> for Numeric {
    fn from(whole: i128) -> Numeric {
        Numeric::scaled(whole, 0)
    }
}

impl Ord for Numeric {
    fn cmp(&self, other: &Numeric) -> Ordering {
        if let Some((left, right)) = self.aligned(other) {
            return left.cmp(&right);
        }
        let scale = self.scale().max(other.scale());
        let by_sign = self.stand_in().total_cmp(&other.stand_in());
        by_sign.then_with(|| self.mantissa_at(scale).cmp(&other.mantissa_at(scale)))
    }
}

impl PartialOrd for Numeric {
    fn partial_cmp(&self, other: &Numeric) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Numeric {
    fn eq(&self, other: &Numeric) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Numeric {}
