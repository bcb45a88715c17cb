//! A `numeric` as the bytes of a cell, and as a key. Neither is ever stored.
//!
//! A cell is a scale of one byte and a mantissa of 8 or 16, or else starts with a tag.

use std::io::Write;

use num_bigint::BigInt;

use super::numeric::{Form, Numeric};

/// A scale of four bytes and a mantissa of any length follow.
const LONG: u8 = 254;
/// A float follows.
const SPECIAL: u8 = 255;

impl Numeric {
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        match self.0 {
            Form::Small(mantissa, scale) if scale < i32::from(LONG) => {
                out.push(scale as u8);
                match i64::try_from(mantissa) {
                    Ok(short) => out.extend_from_slice(&short.to_le_bytes()),
                    Err(_) => out.extend_from_slice(&mantissa.to_le_bytes()),
                }
            }
            Form::Special(special) => {
                out.push(SPECIAL);
                out.extend(special.to_le_bytes());
            }
            _ => {
                out.push(LONG);
                out.extend(self.scale().to_le_bytes());
                out.extend(self.mantissa().to_signed_bytes_le());
            }
        }
    }

    /// Bytes that `write` did not make, such as those under a NULL, give NaN.
    #[inline]
    pub fn read(bytes: &[u8]) -> Numeric {
        Numeric::decode(bytes).unwrap_or(Numeric::NAN)
    }

    #[inline]
    fn decode(bytes: &[u8]) -> Option<Numeric> {
        let (first, rest) = bytes.split_first()?;
        Some(match *first {
            SPECIAL => Numeric::from_f64(f64::from_le_bytes(rest.try_into().ok()?)),
            LONG => {
                let (scale, mantissa) = rest.split_first_chunk::<4>()?;
                let mantissa = BigInt::from_signed_bytes_le(mantissa);
                Numeric::from_big(mantissa, i32::from_le_bytes(*scale))
            }
            scale => {
                let mantissa = match <[u8; 8]>::try_from(rest) {
                    Ok(short) => i128::from(i64::from_le_bytes(short)),
                    Err(_) => i128::from_le_bytes(rest.try_into().ok()?),
                };
                Numeric::scaled(mantissa, scale.into())
            }
        })
    }

    /// A class, then the place of the first digit, the digits without final zeros, and a zero byte.
    pub fn write_key(&self, out: &mut Vec<u8>) {
        let is_negative = self.is_negative();
        out.push(match self.0 {
            Form::Special(_) if is_negative => 0,
            _ if is_negative => 1,
            Form::Small(0, _) => 2,
            Form::Small(..) | Form::Big(..) => 3,
            Form::Special(_) if self.is_nan() => 5,
            Form::Special(_) => 4,
        });
        if self.is_zero() || !self.is_finite() {
            return;
        }
        let start = out.len();
        out.extend((self.exponent() ^ i32::MIN).to_be_bytes());
        match self.0 {
            Form::Small(mantissa, _) => {
                write!(out, "{}", mantissa.abs()).expect("a vector takes any bytes");
            }
            _ => out.extend(self.digits().into_bytes()),
        }
        while out.last() == Some(&b'0') {
            out.pop();
        }
        out.push(0);
        if is_negative {
            for byte in &mut out[start..] {
                *byte = !*byte;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples() -> Vec<Numeric> {
        let mut random = fastrand::Rng::with_seed(1);
        let edges = ["NaN", "inf", "-inf", "0", "0.00", "1", "1.0", "-1", "-1.00"];
        let mut all = Vec::from(edges.map(|text| Numeric::parse(text).unwrap()));
        all.extend([i128::MIN, i128::MIN + 1, i128::MAX].map(Numeric::from));
        for _ in 0..300 {
            let sign = if random.bool() { "-" } else { "" };
            let length = random.usize(1..50);
            let digits: String = (0..length).map(|_| random.digit(2)).collect();
            let exponent = random.i32(-3..3) * random.i32(1..3).pow(7);
            all.push(Numeric::parse(&format!("{sign}{digits}e{exponent}")).unwrap());
        }
        all
    }

    fn key(number: &Numeric) -> Vec<u8> {
        let mut key = Vec::new();
        number.write_key(&mut key);
        key
    }

    #[test]
    fn cell_keeps_value_and_scale() {
        for number in samples() {
            let mut cell = Vec::new();
            number.write(&mut cell);
            assert_eq!(Numeric::read(&cell).to_string(), number.to_string());
        }
    }

    #[test]
    fn keys_sort_as_numbers_and_none_starts_another() {
        let all = samples();
        for one in &all {
            for other in &all {
                let (left, right) = (key(one), key(other));
                assert_eq!(left.cmp(&right), one.cmp(other), "{one} and {other}");
                assert_eq!(left.starts_with(&right), one == other, "{one} and {other}");
            }
        }
    }
}
