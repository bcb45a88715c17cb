//! Stops an import whose own readings would replace each other.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weir_format::segment::encode_key;
use weir_model::tags::SeriesKey;
use weir_model::time::Span;
use weir_store::Keep;
use weir_store::scan::Scan;

use super::files::NewFile;
use super::refusal::{Refusal, place};
use crate::Result;
use crate::context::Context;
use crate::dataflow::{Conflict, Files, Imported, Overlaps, Share};
use crate::difference::Walk;
use crate::merge::Merge;

/// A few rows that a logger wrote again are usual. More than one in this many is a missing tag.
const TOLERATED_ONE_IN: u64 = 10;

/// Counts the readings that meet only across segments, as in an import that was too large for memory.
pub(super) fn count_across_segments(context: &Context, imported: &mut Imported) -> Result<()> {
    for share in imported.datasets.values() {
        let mut merge = Merge::new(&share.segments)?;
        while let Some((key, _)) = merge.next_series()? {
            context.check_cancelled()?;
            count_series(share, &key, &mut imported.overlaps)?;
        }
    }
    Ok(())
}

fn count_series(share: &Share, key: &SeriesKey, overlaps: &mut Overlaps) -> Result<()> {
    let encoded = encode_key(key);
    let mut walks = Vec::new();
    let mut heads = Vec::new();
    // By time and then by segment, which is the order of arrival.
    let mut due = BinaryHeap::new();
    for (index, segment) in share.segments.iter().enumerate() {
        let layer = segment.layer(&encoded, Span::ALL, None, Keep::Never)?;
        let mut walk = Walk::of(Scan::new(vec![layer], Span::ALL));
        let head = walk.next()?;
        due.extend(head.iter().map(|reading| Reverse((reading.time, index))));
        heads.push(head);
        walks.push(walk);
    }
    let mut instant = Vec::new();
    while let Some(Reverse((time, index))) = due.pop() {
        let next = walks[index].next()?;
        due.extend(next.iter().map(|reading| Reverse((reading.time, index))));
        let head = std::mem::replace(&mut heads[index], next);
        instant.extend(head.map(|reading| (share.made_of[index], reading)));
        if due.peek().is_none_or(|Reverse((later, _))| *later > time) {
            overlaps.add_instant(key, &instant);
            instant.clear();
        }
    }
    Ok(())
}

pub(super) fn refuse(imported: &Imported, files: &[NewFile]) -> Result<(), Refusal> {
    let name = |number: u32| files[number as usize].file.name.clone();
    let names = |some: Files| {
        if some.first == some.last {
            return name(some.last);
        }
        format!("one of {} to {}", name(some.first), name(some.last))
    };
    for (number, conflicts) in &imported.overlaps.within {
        let readings = imported.tallies[*number as usize].counts.accepted;
        if conflicts.count * TOLERATED_ONE_IN > readings
            && let Some(example) = &conflicts.example
        {
            return Err(Refusal::RowsConflict {
                file: name(*number),
                count: conflicts.count,
                readings,
                example: describe(example),
            });
        }
    }
    let between = &imported.overlaps.between;
    match &between.example {
        None => Ok(()),
        Some(example) => Err(Refusal::FilesConflict {
            earlier: names(example.earlier.0),
            later: names(example.later.0),
            count: between.count,
            example: describe(example),
        }),
    }
}

/// A SQL result is never stored in part.
pub(super) fn refuse_rejects(imported: &Imported) -> Result<(), Refusal> {
    if let Some(reject) = imported
        .tallies
        .iter()
        .flat_map(|tally| &tally.rejects)
        .next()
    {
        return Err(Refusal::ResultRejected {
            reason: reject.reason.clone(),
            line: reject.message.clone(),
        });
    }
    Ok(())
}

/// The rows of a SQL result have no order, so none may win over another.
pub(super) fn refuse_any(imported: &Imported) -> Result<(), Refusal> {
    for conflicts in imported.overlaps.within.values() {
        if let Some(example) = &conflicts.example {
            return Err(Refusal::ResultConflicts {
                count: conflicts.count,
                example: describe(example),
            });
        }
    }
    Ok(())
}

fn describe(conflict: &Conflict) -> String {
    let earlier = &conflict.earlier.1;
    let later = &conflict.later.1;
    let place = place(&conflict.key, later.time);
    format!("{} and {} for {place}", earlier.value, later.value)
}
