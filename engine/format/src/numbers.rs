//! A column of numbers, in whichever encoding suits it. Every encoding gives back the same bits.

use foldhash::HashMap;
use pco::data_types::Number;
use pco::{ChunkConfig, standalone};

use super::ranked::{RankedBlock, Values};
use super::segment::Packing;
use super::wire::{Put, Reader};
use super::{FormatError, Result, packed};

pub(super) const UNKNOWN: FormatError = FormatError::Damaged("unknown column encoding");

const STEADY: u8 = 0;
const INTEGERS: u8 = 1;
const FLOATS: u8 = 2;
const DECIMALS: u8 = 3;
const PACKED: u8 = 4;
const RANKS: u8 = 5;
const MULTIPLES: u8 = 6;

/// On blocks this short, higher levels spend much longer on bins for a size that hardly changes.
const LEVEL: usize = 8;
/// Bit-packing decodes several times as fast as pco, and is kept unless it is this much larger.
const PACKED_ALLOWANCE: f64 = 1.05;

const POWERS: [f64; 10] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9];

fn pco_of<T: Number>(numbers: &[T]) -> Vec<u8> {
    standalone::simple_compress(
        numbers,
        &ChunkConfig::default().with_compression_level(LEVEL),
    )
    .expect("the default settings are valid")
}

fn read_pco<T: Number>(bytes: &[u8], count: usize) -> Result<Vec<T>> {
    let mut numbers = vec![T::default(); count];
    match standalone::simple_decompress_into(bytes, &mut numbers) {
        Ok(progress) if progress.n_processed == count => Ok(numbers),
        _ => Err(FormatError::Damaged("a column does not decode")),
    }
}

pub(super) fn put_integers(out: &mut Vec<u8>, numbers: &[i64], packing: Packing) {
    let step = numbers
        .get(1)
        .map_or(0, |second| second.wrapping_sub(numbers[0]));
    let steady = numbers
        .windows(2)
        .all(|pair| pair[1].wrapping_sub(pair[0]) == step);
    if steady {
        out.push(STEADY);
        out.put_signed(numbers[0]);
        out.put_signed(step);
        return;
    }
    // Such as times in whole seconds. pco finds the factor too, and still packs them less well.
    let narrow = || {
        numbers
            .iter()
            .all(|number| number.abs_diff(numbers[0]) < 1 << 62)
    };
    if packing == Packing::Tight
        && let factor @ 1000.. = packed::common_factor(numbers)
        && narrow()
    {
        out.push(MULTIPLES);
        out.put_signed(numbers[0]);
        out.put_signed(factor);
        let multiples: Vec<i64> = numbers
            .iter()
            .map(|number| (number - numbers[0]) / factor)
            .collect();
        put_plain_integers(out, &multiples, packing);
        return;
    }
    put_plain_integers(out, numbers, packing);
}

fn put_plain_integers(out: &mut Vec<u8>, numbers: &[i64], packing: Packing) {
    let start = out.len();
    out.push(PACKED);
    packed::put(out, numbers);
    if packing == Packing::Tight
        && let tight = pco_of(numbers)
        && (out.len() - start) as f64 > tight.len() as f64 * PACKED_ALLOWANCE
    {
        out.truncate(start);
        out.push(INTEGERS);
        out.extend(tight);
    }
}

/// Gives what `each` makes of every integer.
#[inline]
pub(super) fn read_integers<T: Copy>(
    bytes: &[u8],
    count: usize,
    each: impl Fn(i64) -> T,
) -> Result<Vec<T>> {
    let mut reader = Reader(bytes);
    match reader.byte()? {
        STEADY => {
            let first = reader.signed()?;
            let step = reader.signed()?;
            Ok((0..count)
                .map(|index| each(first.wrapping_add((index as i64).wrapping_mul(step))))
                .collect())
        }
        MULTIPLES => {
            let first = reader.signed()?;
            let factor = reader.signed()?;
            read_plain_integers(reader, count, |times| {
                each(first.wrapping_add(times.wrapping_mul(factor)))
            })
        }
        _ => read_plain_integers(Reader(bytes), count, each),
    }
}

#[inline]
fn read_plain_integers<T: Copy>(
    mut reader: Reader,
    count: usize,
    each: impl Fn(i64) -> T,
) -> Result<Vec<T>> {
    match reader.byte()? {
        INTEGERS => Ok(read_pco(reader.0, count)?.into_iter().map(each).collect()),
        PACKED => packed::read(reader, count, each),
        _ => Err(UNKNOWN),
    }
}

/// Only those at some indexes.
pub(super) fn pick_integers(bytes: &[u8], count: usize, indexes: &[usize]) -> Result<Vec<i64>> {
    if let [STEADY, rest @ ..] = bytes {
        let mut reader = Reader(rest);
        let first = reader.signed()?;
        let step = reader.signed()?;
        return Ok(indexes
            .iter()
            .map(|index| first.wrapping_add((*index as i64).wrapping_mul(step)))
            .collect());
    }
    let all = read_integers(bytes, count, |number| number)?;
    Ok(indexes.iter().map(|index| all[*index]).collect())
}

/// The integer that gives exactly this float when divided by `power`.
#[inline]
fn as_decimal(bits: u64, power: f64) -> Option<i64> {
    let scaled = f64::from_bits(bits) * power;
    let whole = (scaled + 0.5_f64.copysign(scaled)) as i64;
    ((whole as f64 / power).to_bits() == bits).then_some(whole)
}

/// One float, in a few bytes if it has at most six decimal places.
pub(super) fn put_short(out: &mut Vec<u8>, value: f64) {
    let decimal = |places: usize| Some((as_decimal(value.to_bits(), POWERS[places])?, places));
    match (0..7)
        .find_map(decimal)
        .filter(|(whole, _)| whole.unsigned_abs() < 1 << 48)
    {
        Some((whole, places)) => out.put_signed(whole << 3 | places as i64),
        None => {
            out.put_signed(7);
            out.put_float(value);
        }
    }
}

#[inline]
pub(super) fn read_short(reader: &mut Reader) -> Result<f64> {
    let short = reader.signed()?;
    if short & 7 == 7 {
        reader.float()
    } else {
        Ok((short >> 3) as f64 / POWERS[short as usize & 7])
    }
}

/// Sensors mostly send a few decimal places, and those compress faster and better as integers.
fn decimals(bits: &[u64]) -> Option<(usize, Vec<i64>)> {
    let mut places = 0;
    let mut wholes = Vec::with_capacity(bits.len());
    while let Some(&next) = bits.get(wholes.len()) {
        match as_decimal(next, POWERS[places]) {
            Some(whole) => wholes.push(whole),
            None => {
                places = (places + 1..POWERS.len())
                    .find(|more| as_decimal(next, POWERS[*more]).is_some())?;
                wholes.clear();
            }
        }
    }
    Some((places, wholes))
}

/// The distinct values in rising order, and each value's index among them, unless most are distinct.
fn ranks(bits: &[u64]) -> Option<(Vec<u64>, Vec<i64>)> {
    let mut indexes: HashMap<u64, i64> = bits.iter().map(|bits| (*bits, 0)).collect();
    if indexes.len() > bits.len() / 2 {
        return None;
    }
    let mut distinct: Vec<u64> = indexes.keys().copied().collect();
    distinct.sort_unstable_by(|a, b| f64::from_bits(*a).total_cmp(&f64::from_bits(*b)));
    indexes.extend(distinct.iter().copied().zip(0..));
    Some((distinct, bits.iter().map(|bits| indexes[bits]).collect()))
}

pub(super) fn put_floats(out: &mut Vec<u8>, bits: &[u64], packing: Packing) {
    let encode = |ranked: Option<&(Vec<u64>, Vec<i64>)>, packing, out: &mut Vec<u8>| {
        let Some((distinct, ranks)) = ranked else {
            put_each_float(out, bits, packing);
            return;
        };
        let mut table = Vec::new();
        put_each_float(&mut table, distinct, packing);
        out.push(RANKS);
        out.put_varint(distinct.len() as u64);
        out.put_bytes(&table);
        put_integers(out, ranks, packing);
    };
    let rough_size = |ranked| {
        let mut trial = Vec::new();
        encode(ranked, Packing::Quick, &mut trial);
        trial.len()
    };
    // A converter has few steps, and scaling or averaging spreads them unevenly over many digits.
    let ranked = match packing {
        Packing::Tight => ranks(bits),
        Packing::Quick => None,
    };
    let smaller = ranked
        .as_ref()
        .filter(|ranked| rough_size(Some(*ranked)) < rough_size(None));
    encode(smaller, packing, out);
}

fn put_each_float(out: &mut Vec<u8>, bits: &[u64], packing: Packing) {
    if let Some((places, wholes)) = decimals(bits) {
        out.extend([DECIMALS, places as u8]);
        put_integers(out, &wholes, packing);
    } else if packing == Packing::Quick {
        let wholes: Vec<i64> = bits.iter().map(|bits| *bits as i64).collect();
        put_integers(out, &wholes, packing);
    } else {
        out.push(FLOATS);
        let floats: Vec<f64> = bits.iter().map(|bits| f64::from_bits(*bits)).collect();
        out.extend(pco_of(&floats));
    }
}

/// The 64 bits of each value, whether it was written as a float or as an integer.
pub(super) fn read_bits(bytes: &[u8], count: usize) -> Result<Vec<u64>> {
    let [RANKS, rest @ ..] = bytes else {
        return read_each(bytes, count);
    };
    let mut reader = Reader(rest);
    let distinct = (reader.varint()? as usize).min(count);
    let table = read_each(reader.bytes()?, distinct)?;
    let last = table.len().checked_sub(1).ok_or(UNKNOWN)?;
    read_integers(reader.0, count, |rank| table[last.min(rank as usize)])
}

/// The same as ranks, if they were written so, or as decimals that lie close together.
pub(super) fn read_ranked(bytes: &[u8], count: usize) -> Result<Option<RankedBlock>> {
    Ok(match bytes {
        [RANKS, rest @ ..] => {
            let mut reader = Reader(rest);
            let distinct = (reader.varint()? as usize).min(count);
            let values = Values::Listed(read_each(reader.bytes()?, distinct)?);
            Some(RankedBlock {
                values,
                ranks: read_integers(reader.0, count, |rank| rank as u16)?,
            })
        }
        [DECIMALS, places, rest @ ..] => {
            let wholes = read_integers(rest, count, |whole| whole)?;
            let power = POWERS.get(*places as usize).ok_or(UNKNOWN)?;
            let least = wholes.iter().copied().min().unwrap_or(0);
            let ranks: Option<Vec<u16>> = wholes
                .iter()
                .map(|whole| whole.abs_diff(least).try_into().ok())
                .collect();
            ranks.map(|ranks| RankedBlock {
                values: Values::Scaled(least, *power),
                ranks,
            })
        }
        _ => None,
    })
}

fn read_each(bytes: &[u8], count: usize) -> Result<Vec<u64>> {
    match bytes {
        [FLOATS, rest @ ..] => Ok(read_pco::<f64>(rest, count)?
            .into_iter()
            .map(f64::to_bits)
            .collect()),
        [DECIMALS, places, rest @ ..] => {
            let power = *POWERS.get(*places as usize).ok_or(UNKNOWN)?;
            read_integers(rest, count, |whole| (whole as f64 / power).to_bits())
        }
        _ => read_integers(bytes, count, |whole| whole as u64),
    }
}
