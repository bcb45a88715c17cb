//! Finds the rows that can pass a filter on values, and makes readings of those alone.

use std::ops::RangeInclusive;

use weir_model::reading::{Readings, Slice};

use crate::Result;
use crate::scan::Part;

const ALL_KEPT: u128 = u128::from_le_bytes([1; 16]);

/// Of blocks with the same instants, the readings at which each is within its range, if it has one.
/// `None` where the parts are not such blocks, and must be decoded whole.
pub fn filter_by_value(
    parts: &[(&Part, Option<&RangeInclusive<f64>>)],
) -> Result<Option<Vec<Slice>>> {
    let mut blocks = Vec::new();
    for (part, range) in parts {
        let Part::Stored(stored) = part else {
            return Ok(None);
        };
        if !part.has_times_of(parts[0].0) || (range.is_some() && stored.conversion.is_some()) {
            return Ok(None);
        }
        let ranked = match range {
            Some(_) => stored.segment.ranked(&stored.block)?,
            None => None,
        };
        blocks.push((stored, ranked));
    }
    let Some((first, _)) = blocks.iter().find(|(_, ranked)| ranked.is_some()) else {
        return Ok(None);
    };
    let mut kept = vec![true; first.block.readings];
    for ((_, ranked), (_, range)) in blocks.iter().zip(parts) {
        if let Some((ranked, range)) = ranked.as_ref().zip(*range) {
            ranked.keep_within(range, &mut kept);
        }
    }
    let indexes = kept_indexes(&kept);
    if indexes.is_empty() {
        return Ok(Some(Vec::new()));
    }
    let times = first.segment.times(&first.block, &indexes)?;
    let mut slices = Vec::new();
    for ((_, ranked), (part, _)) in blocks.iter().zip(parts) {
        let picked = match ranked {
            Some(ranked) => ranked.pick(&indexes, times.clone()),
            None => {
                let whole = (*part).clone().load()?;
                let mut picked = Readings::default();
                for index in &indexes {
                    picked.push_from(&whole.readings, *index);
                }
                picked
            }
        };
        slices.push(Slice::whole(picked.into(), None));
    }
    Ok(Some(slices))
}

fn kept_indexes(kept: &[bool]) -> Vec<usize> {
    let count: u32 = kept.iter().map(|kept| u32::from(*kept)).sum();
    let mut indexes = Vec::with_capacity(count as usize);
    for (run, start) in kept.chunks(16).zip((0..).step_by(16)) {
        // What passes mostly comes in stretches, so most runs are all one or all the other.
        match <[bool; 16]>::try_from(run).map(|run| u128::from_le_bytes(run.map(u8::from))) {
            Ok(0) => {}
            Ok(ALL_KEPT) => indexes.extend(start..start + 16),
            _ => indexes.extend(
                (start..)
                    .zip(run)
                    .filter(|(_, kept)| **kept)
                    .map(|(index, _)| index),
            ),
        }
    }
    indexes
}
