//! The tagged columns of a block.

use std::sync::Arc;

use foldhash::HashMap;

use super::numbers::{UNKNOWN, put_floats, put_integers, read_bits, read_integers, read_ranked};
use super::ranked::RankedBlock;
use super::segment::Packing;
use super::wire::{self, Put, Reader};
use super::{FormatError, Result};
use weir_model::reading::{Mark, Readings, ValueType};
use weir_model::time::Nanos;

const VALUES: u8 = 1;
const MARKS: u8 = 2;
const DURATIONS: u8 = 3;
const TEXTS: u8 = 4;

/// Everything but the times, as tagged columns.
pub(super) fn put_values(out: &mut Vec<u8>, readings: &Readings, packing: Packing) {
    let mut column = |tag: u8, fill: &mut dyn FnMut(&mut Vec<u8>)| {
        let mut bytes = Vec::new();
        fill(&mut bytes);
        out.push(tag);
        out.put_bytes(&bytes);
    };
    let plain = readings
        .plain(0..readings.len(), ValueType::Float)
        .is_some();
    if !plain {
        let marks: Vec<i64> = readings.marks.iter().map(|mark| mark.0.into()).collect();
        column(MARKS, &mut |out| put_integers(out, &marks, packing));
    }
    if !readings.durations.is_empty() {
        let durations: Vec<Nanos> = (0..readings.len())
            .map(|index| readings.duration(index))
            .collect();
        column(DURATIONS, &mut |out| put_integers(out, &durations, packing));
    }
    let is_float = |mark: &Mark| mark.value_type() == ValueType::Float;
    if readings.marks[0].is_text() {
        let mut numbers = HashMap::<&str, i64>::default();
        let mut dictionary = Vec::new();
        let codes: Vec<i64> = (readings.bits.iter())
            .map(|index| {
                let text = &*readings.texts[*index as usize];
                let next = numbers.len() as i64;
                *numbers.entry(text).or_insert_with(|| {
                    dictionary.put_bytes(text.as_bytes());
                    next
                })
            })
            .collect();
        column(TEXTS, &mut |out| out.extend(wire::compress(&dictionary)));
        column(VALUES, &mut |out| put_integers(out, &codes, packing));
    } else if plain || readings.marks.iter().all(is_float) {
        column(VALUES, &mut |out| put_floats(out, &readings.bits, packing));
    } else {
        let wholes: Vec<i64> = readings.bits.iter().map(|bits| *bits as i64).collect();
        column(VALUES, &mut |out| put_integers(out, &wholes, packing));
    }
}

/// `None` unless the block has nothing but values, of a kind that can be ranked.
pub(super) fn read_ranked_values(bytes: &[u8], count: usize) -> Result<Option<RankedBlock>> {
    let mut reader = Reader(bytes);
    let tag = reader.byte()?;
    let column = reader.bytes()?;
    if tag == VALUES && reader.is_empty() {
        read_ranked(column, count)
    } else {
        Ok(None)
    }
}

pub(super) fn read_values(bytes: &[u8], times: Vec<Nanos>) -> Result<Readings> {
    let count = times.len();
    let mut readings = Readings {
        times,
        marks: vec![Mark::default(); count],
        ..Readings::default()
    };
    let mut reader = Reader(bytes);
    let mut marked = false;
    while !reader.is_empty() {
        let tag = reader.byte()?;
        let column = reader.bytes()?;
        match tag {
            VALUES => readings.bits = read_bits(column, count)?,
            MARKS => {
                readings.marks = read_integers(column, count, |mark| Mark(mark as u8))?;
                marked = true;
            }
            DURATIONS => readings.durations = read_integers(column, count, |duration| duration)?,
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
    let dangling =
        |(mark, bits): (&Mark, &u64)| mark.is_text() && *bits >= readings.texts.len() as u64;
    let lacks_text = marked && readings.marks.iter().zip(&readings.bits).any(dangling);
    if readings.bits.len() != count || lacks_text {
        return Err(FormatError::Damaged("a block's columns disagree"));
    }
    Ok(readings)
}
