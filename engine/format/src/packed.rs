//! Integers as bit-packed differences: larger than pco's, and several times quicker both ways.

use super::wire::{Put, Reader};
use super::{FormatError, Result};

/// The differences of a miniblock share a width and a base.
const MINIBLOCK: usize = 32;
/// Wider than this, a difference and its shift would not fit in one load, so it takes all 64 bits.
const WIDEST: usize = 56;
/// The bytes of the widest miniblock, and the load that begins at its last.
const WINDOW: usize = MINIBLOCK * 8 + 8;

/// What every difference is a multiple of, such as the second in times that are nanoseconds.
pub(super) fn common_factor(numbers: &[i64]) -> i64 {
    let mut factor = 0;
    for pair in numbers.windows(2) {
        let mut other = pair[1].wrapping_sub(pair[0]).unsigned_abs();
        while factor != 0 {
            (factor, other) = (other % factor, factor);
        }
        factor = other;
        if factor == 1 {
            break;
        }
    }
    i64::try_from(factor).unwrap_or(1).max(1)
}

pub(super) fn put(out: &mut Vec<u8>, numbers: &[i64]) {
    let mut before = numbers[0];
    let factor = common_factor(numbers);
    out.put_signed(before);
    out.put_signed(factor);
    let mut steps = [0; MINIBLOCK];
    let mut window = [0; WINDOW];
    for miniblock in numbers[1..].chunks(MINIBLOCK) {
        let steps = &mut steps[..miniblock.len()];
        for (step, number) in steps.iter_mut().zip(miniblock) {
            *step = number.wrapping_sub(std::mem::replace(&mut before, *number));
        }
        if factor > 1 {
            for step in steps.iter_mut() {
                *step /= factor;
            }
        }
        let (least, most) = steps
            .iter()
            .fold((i64::MAX, i64::MIN), |(least, most), step| {
                (least.min(*step), most.max(*step))
            });
        let needed = 64 - most.abs_diff(least).leading_zeros() as usize;
        let width = if needed <= WIDEST { needed } else { 64 };
        let mut pending = 0;
        let mut bits = 0;
        for step in steps {
            let byte = bits / 8 % 256;
            let shift = bits % 8;
            pending |= step.abs_diff(least) << shift;
            window[byte..byte + 8].copy_from_slice(&pending.to_le_bytes());
            pending = pending
                .checked_shr((shift + width) as u32 & !7)
                .unwrap_or(0);
            bits += width;
        }
        out.push(width as u8);
        out.put_signed(least);
        out.extend_from_slice(&window[..bits.div_ceil(8)]);
    }
}

/// Gives what `each` makes of every number.
#[inline]
pub(super) fn read<T: Copy>(
    mut reader: Reader,
    count: usize,
    each: impl Fn(i64) -> T,
) -> Result<Vec<T>> {
    let mut number = reader.signed()?;
    let factor = reader.signed()?;
    let mut numbers = Vec::with_capacity(count);
    let mut padded = [0; WINDOW];
    if count > 0 {
        numbers.push(each(number));
    }
    while numbers.len() < count {
        let width = usize::from(reader.byte()?);
        let least = reader.signed()?;
        if width > WIDEST && width != 64 {
            return Err(FormatError::Damaged("a column does not decode"));
        }
        let length = MINIBLOCK.min(count - numbers.len());
        let ahead = reader.0.first_chunk::<WINDOW>();
        let bytes = reader.take((length * width).div_ceil(8))?;
        if width == 0 && least == 0 {
            numbers.extend(std::iter::repeat_n(each(number), length));
            continue;
        }
        let window = ahead.unwrap_or_else(|| {
            padded[..bytes.len()].copy_from_slice(bytes);
            &padded
        });
        let mask = u64::MAX.checked_shr(64 - width as u32).unwrap_or(0);
        numbers.extend((0..length).map(|index| {
            let byte = index * width / 8 % 256;
            let shift = index * width % 8;
            let word = u64::from_le_bytes(window[byte..byte + 8].try_into().expect("eight bytes"));
            number = number.wrapping_add(
                least
                    .wrapping_add_unsigned(word >> shift & mask)
                    .wrapping_mul(factor),
            );
            each(number)
        }));
    }
    Ok(numbers)
}
