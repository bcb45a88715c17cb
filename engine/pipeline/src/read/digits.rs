//! Reads digits eight at a time, without a branch that depends on how many there are.

const ZEROS: u64 = 0x3030_3030_3030_3030;
const POWERS: [f64; 8] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];

/// The top bit of each byte that is not from 0 to 9. A byte over 127 may also mark the next.
#[inline]
fn others(digits: u64) -> u64 {
    (digits | digits.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080
}

/// Pairs, then fours, then the whole.
#[inline]
fn combine(digits: u64) -> u64 {
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000) + (fours >> 32)) & 0xffff_ffff
}

/// Takes the digits at the front. A number past 64 bits gives `u64::MAX`.
#[inline]
pub(super) fn take_whole(rest: &mut &[u8]) -> u64 {
    let mut number = 0_u64;
    while let Some((eight, tail)) = rest.split_first_chunk::<8>()
        && let digits = u64::from_le_bytes(*eight) ^ ZEROS
        && others(digits) == 0
    {
        number = number
            .saturating_mul(100_000_000)
            .saturating_add(combine(digits));
        *rest = tail;
    }
    while let [digit @ b'0'..=b'9', tail @ ..] = rest {
        number = number
            .saturating_mul(10)
            .saturating_add((digit - b'0').into());
        *rest = tail;
    }
    number
}

/// An unsigned number of under eight bytes, such as `21.75` or `440`. An exponent may follow it.
pub(super) struct Short {
    pub value: f64,
    pub length: usize,
    /// How many digits come before the point, or in all.
    pub whole: usize,
}

#[inline(always)]
pub(super) fn short(bytes: &[u8]) -> Option<Short> {
    let digits = u64::from_le_bytes(*bytes.first_chunk()?) ^ ZEROS;
    let others = others(digits);
    let whole = others.trailing_zeros() / 8;
    let dotted = digits.wrapping_shr(whole * 8) as u8 == b'.' ^ b'0';
    let length = (others & others.wrapping_sub(dotted.into())).trailing_zeros() / 8;
    if (whole == 0) | (length == 8) | (length == whole + 1) {
        return None;
    }
    let before = (1 << (whole * 8)) - 1;
    let count = length - u32::from(dotted);
    let joined = (digits & before) | (digits >> 8 & !before);
    // Both are exact as floats, so the division rounds as parsing does.
    let value =
        combine(joined << (64 - 8 * count)) as u32 as f64 / POWERS[(count - whole) as usize % 8];
    Some(Short {
        value,
        length: length as usize,
        whole: whole as usize,
    })
}
