//! The columns of a block. Every encoding gives back the same bits.

use std::sync::Arc;

use foldhash::HashMap;
use pco::data_types::Number;
use pco::{ChunkConfig, standalone};

use super::segment::Packing;
use super::wire::{self, Put, Reader};
use super::{FormatError, Result};
use crate::reading::{Mark, Readings, ValueType};
use crate::time::Nanos;

const UNKNOWN: FormatError = FormatError::Damaged("unknown column encoding");

// How a column of numbers is encoded.
const STEADY: u8 = 0;
const INTEGERS: u8 = 1;
const FLOATS: u8 = 2;
const DECIMALS: u8 = 3;

// What a column holds.
const VALUES: u8 = 1;
const MARKS: u8 = 2;
const DURATIONS: u8 = 3;
const TEXTS: u8 = 4;

/// On blocks this short, higher levels spend much longer on bins for a size that hardly changes.
const LEVEL: usize = 6;

const POWERS: [f64; 10] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9];

fn put_pco<T: Number>(out: &mut Vec<u8>, numbers: &[T], packing: Packing) {
    out.extend(
        standalone::simple_compress(
            numbers,
            &ChunkConfig::default().with_compression_level(if packing == Packing::Tight { LEVEL } else { 0 }),
        )
        .expect("the default settings are valid"),
    );
}

fn read_pco<T: Number>(bytes: &[u8], count: usize) -> Result<Vec<T>> {
    let mut numbers = vec![T::default(); count];
    match standalone::simple_decompress_into(bytes, &mut numbers) {
        Ok(progress) if progress.n_processed == count => Ok(numbers),
        _ => Err(FormatError::Damaged("a column does not decode")),
    }
}

pub(super) fn put_integers(out: &mut Vec<u8>, numbers: &[i64], packing: Packing) {
    let step = numbers.get(1).map_or(0, |second| second.wrapping_sub(numbers[0]));
    if numbers.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == step) {
        out.push(STEADY);
        out.put_signed(numbers[0]);
        out.put_signed(step);
    } else {
        out.push(INTEGERS);
        put_pco(out, numbers, packing);
    }
}

pub(super) fn read_integers(bytes: &[u8], count: usize) -> Result<Vec<i64>> {
    let mut reader = Reader(bytes);
    match reader.byte()? {
        STEADY => {
            let (first, step) = (reader.signed()?, reader.signed()?);
            Ok((0..count as i64).map(|index| first.wrapping_add(index.wrapping_mul(step))).collect())
        }
        INTEGERS => read_pco(reader.0, count),
        _ => Err(UNKNOWN),
    }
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
    match (0..7).find_map(decimal).filter(|(whole, _)| whole.unsigned_abs() < 1 << 48) {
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
    if short & 7 == 7 { reader.float() } else { Ok((short >> 3) as f64 / POWERS[short as usize & 7]) }
}

/// Sensors mostly send a few decimal places, and those compress faster and better as integers.
fn decimals(bits: &[u64]) -> Option<(usize, Vec<i64>)> {
    let (mut places, mut wholes) = (0, Vec::with_capacity(bits.len()));
    while let Some(&next) = bits.get(wholes.len()) {
        match as_decimal(next, POWERS[places]) {
            Some(whole) => wholes.push(whole),
            None => {
                places = (places + 1..POWERS.len()).find(|more| as_decimal(next, POWERS[*more]).is_some())?;
                wholes.clear();
            }
        }
    }
    Some((places, wholes))
}

fn put_floats(out: &mut Vec<u8>, bits: &[u64], packing: Packing) {
    if let Some((places, wholes)) = decimals(bits) {
        out.extend([DECIMALS, places as u8]);
        put_integers(out, &wholes, packing);
    } else {
        out.push(FLOATS);
        put_pco(out, &bits.iter().map(|bits| f64::from_bits(*bits)).collect::<Vec<_>>(), packing);
    }
}

fn read_bits(bytes: &[u8], count: usize) -> Result<Vec<u64>> {
    Ok(match bytes {
        [FLOATS, rest @ ..] => read_pco::<f64>(rest, count)?.into_iter().map(f64::to_bits).collect(),
        [DECIMALS, places, rest @ ..] => {
            let power = *POWERS.get(*places as usize).ok_or(UNKNOWN)?;
            read_integers(rest, count)?.into_iter().map(|whole| (whole as f64 / power).to_bits()).collect()
        }
        _ => read_integers(bytes, count)?.into_iter().map(|whole| whole as u64).collect(),
    })
}

/// Everything but the times, as tagged columns.
pub(super) fn put_values(out: &mut Vec<u8>, readings: &Readings, packing: Packing) {
    let mut column = |tag: u8, fill: &mut dyn FnMut(&mut Vec<u8>)| {
        let mut bytes = Vec::new();
        fill(&mut bytes);
        out.push(tag);
        out.put_bytes(&bytes);
    };
    if readings.marks.iter().any(|mark| mark.0 != 0) {
        let marks: Vec<i64> = readings.marks.iter().map(|mark| mark.0.into()).collect();
        column(MARKS, &mut |out| put_integers(out, &marks, packing));
    }
    if !readings.durations.is_empty() {
        let durations: Vec<Nanos> = (0..readings.len()).map(|index| readings.duration(index)).collect();
        column(DURATIONS, &mut |out| put_integers(out, &durations, packing));
    }
    if readings.marks[0].is_text() {
        let (mut numbers, mut dictionary) = (HashMap::<&str, i64>::default(), Vec::new());
        let codes: Vec<i64> = (readings.bits.iter())
            .map(|index| {
                let (text, next) = (&*readings.texts[*index as usize], numbers.len() as i64);
                *numbers.entry(text).or_insert_with(|| {
                    dictionary.put_bytes(text.as_bytes());
                    next
                })
            })
            .collect();
        column(TEXTS, &mut |out| out.extend(wire::compress(&dictionary)));
        column(VALUES, &mut |out| put_integers(out, &codes, packing));
    } else if readings.marks.iter().all(|mark| mark.value_type() == ValueType::Float) {
        column(VALUES, &mut |out| put_floats(out, &readings.bits, packing));
    } else {
        let wholes: Vec<i64> = readings.bits.iter().map(|bits| *bits as i64).collect();
        column(VALUES, &mut |out| put_integers(out, &wholes, packing));
    }
}

pub(super) fn read_values(bytes: &[u8], times: Vec<Nanos>) -> Result<Readings> {
    let count = times.len();
    let mut readings = Readings { times, marks: vec![Mark::default(); count], ..Readings::default() };
    let mut reader = Reader(bytes);
    while !reader.is_empty() {
        let (tag, column) = (reader.byte()?, reader.bytes()?);
        match tag {
            VALUES => readings.bits = read_bits(column, count)?,
            MARKS => {
                readings.marks =
                    read_integers(column, count)?.into_iter().map(|mark| Mark(mark as u8)).collect()
            }
            DURATIONS => readings.durations = read_integers(column, count)?,
            TEXTS => {
                let dictionary = wire::decompress(column)?;
                let mut texts = Reader(&dictionary);
                while !texts.is_empty() {
                    readings.texts.push(Arc::from(texts.text()?));
                }
            }
            _ => return Err(UNKNOWN),
        }
    }
    let dangling = |(mark, bits): (&Mark, &u64)| mark.is_text() && *bits >= readings.texts.len() as u64;
    if readings.bits.len() != count || readings.marks.iter().zip(&readings.bits).any(dangling) {
        return Err(FormatError::Damaged("a block's columns disagree"));
    }
    Ok(readings)
}
