//! Counts the stored values that an import would change, and the stored intervals that it would count twice.
//!
//! It reads only the import's own series, and of each only the time that the import covers.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};
use weir_catalog::Catalog;
use weir_format::segment::encode_key;
use weir_import::Choices;
use weir_model::Epoch;
use weir_model::reading::Reading;
use weir_model::tags::SeriesKey;
use weir_model::time::{DAY, Nanos, Span, rfc3339};
use weir_model::unit::conversion;
use weir_store::scan::Scan;
use weir_store::{Keep, Pin, Segment};

use super::refusal::{Refusal, place};
use crate::Result;
use crate::context::Context;
use crate::dataflow::{Share, is_change};
use crate::difference::Walk;
use crate::merge::Merge;

const EXAMPLES: usize = 10;
const EXAMPLES_IN_REFUSAL: usize = 3;
/// How far from an import's own times a stored interval is looked for, at most.
const LONGEST_REACH: Nanos = 400 * DAY;

fn widened(span: Span, reach: Nanos) -> Span {
    Span {
        start: span.start.saturating_sub(reach),
        end: span.end.saturating_add(reach),
    }
}

#[derive(Default, Serialize)]
pub(super) struct Changes {
    changed: u64,
    examples: Vec<Value>,
    #[serde(skip)]
    described: Vec<String>,
    /// Stored intervals that would stay, although the import has others for some of their time.
    overlapped: u64,
    /// Where the first of them is.
    #[serde(skip)]
    first_overlapped: String,
    /// The import's readings that are stored already, with the same quality.
    #[serde(skip)]
    pub same: u64,
}

/// A series' imported readings, walked in step with its stored ones.
struct Imported {
    walk: Walk,
    /// The first that is not before the stored reading.
    next: Option<Reading>,
    /// Where the intervals before that one end.
    reached: Nanos,
}

impl Imported {
    fn advance_to(&mut self, time: Nanos) -> Result<()> {
        while let Some(passed) = self.next.take_if(|next| next.time < time) {
            self.reached = self
                .reached
                .max(passed.time.saturating_add(passed.duration));
            self.next = self.walk.next()?;
        }
        Ok(())
    }

    fn overlaps(&self, stored: &Reading) -> bool {
        let end = stored.time.saturating_add(stored.duration);
        let begins_inside = self
            .next
            .as_ref()
            .is_some_and(|next| next.duration > 0 && next.time < end);
        stored.duration > 0 && (self.reached > stored.time || begins_inside)
    }
}

impl Changes {
    /// Compares with the segments that `pin` has, less those that end by epoch `checked`.
    pub fn of(
        context: &Context,
        catalog: &Catalog,
        datasets: &BTreeMap<String, Share>,
        pin: &Pin,
        checked: Option<Epoch>,
    ) -> Result<Changes> {
        let mut changes = Changes::default();
        for (name, share) in datasets {
            let Some((state, opened)) = pin.manifest.datasets.get(name).zip(pin.dataset(name))
            else {
                continue;
            };
            let skipped = state
                .segments
                .partition_point(|run| Some(run.last) <= checked);
            let is_near = |segment: &&Arc<Segment>| {
                let mut new = share.segments.iter();
                new.any(|new| widened(new.outline.span, LONGEST_REACH).meets(segment.outline.span))
            };
            let stored: Vec<_> = opened
                .segments
                .iter()
                .skip(skipped)
                .filter(is_near)
                .collect();
            if !stored.is_empty() {
                changes.add_dataset(context, catalog, name, &stored, share)?;
            }
        }
        Ok(changes)
    }

    fn add_dataset(
        &mut self,
        context: &Context,
        catalog: &Catalog,
        dataset: &str,
        stored: &[&Arc<Segment>],
        share: &Share,
    ) -> Result<()> {
        let mut merge = Merge::new(&share.segments)?;
        while let Some((key, scan)) = merge.next_series()? {
            context.check_cancelled()?;
            let start = scan.parts().map(|part| part.span().start).min();
            let end = scan.parts().map(|part| part.span().end).max();
            let Some((start, end)) = start.zip(end) else {
                continue;
            };
            let mut walk = Walk::of(scan);
            let next = walk.next()?;
            // An interval that begins outside the import's times may reach into them.
            let reach = match next.as_ref().map_or(0, |first| first.duration) {
                0 => 0,
                duration => duration.saturating_mul(2).clamp(DAY, LONGEST_REACH),
            };
            let span = widened(Span { start, end }, reach);
            let encoded = encode_key(&key);
            let unit = catalog.rules.unit(dataset, &key.field);
            let first_unit = catalog.first_unit(dataset, &key.field);
            let mut layers = Vec::new();
            let mut is_converted = false;
            for segment in stored {
                let units = segment.unit(&key.field).or(first_unit).zip(unit);
                let conversion = units.and_then(|(from, to)| conversion(from, to).ok()?);
                let layer = segment.layer(&encoded, span, conversion, Keep::Never)?;
                is_converted |= conversion.is_some() && !layer.is_empty();
                layers.push(layer);
            }
            // Near the zero of a scale such as Celsius, a conversion's error is not small beside the value.
            let least_size = if is_converted { 1.0 } else { 0.0 };
            let mut old = Walk::of(Scan::new(layers, span));
            let mut new = Imported {
                walk,
                next,
                reached: Nanos::MIN,
            };
            while let Some(before) = old.next()? {
                new.advance_to(before.time)?;
                if let Some(after) = new.next.as_ref().filter(|after| after.time == before.time) {
                    let turns_worse = after.quality > before.quality;
                    if turns_worse || is_change(&before, after, least_size) {
                        self.add(dataset, &key, &before, after);
                    } else if after.quality == before.quality {
                        self.same += 1;
                    }
                } else if new.overlaps(&before) {
                    if self.overlapped == 0 {
                        self.first_overlapped = place(&key, before.time);
                    }
                    self.overlapped += 1;
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, dataset: &str, key: &SeriesKey, before: &Reading, after: &Reading) {
        self.changed += 1;
        if self.examples.len() < EXAMPLES {
            self.examples.push(json!({
                "dataset": dataset,
                "field": key.field,
                "tags": Value::from_iter(key.tags.iter()),
                "time": rfc3339(before.time),
                "before": before.value.to_json(),
                "after": after.value.to_json(),
            }));
        }
        if self.described.len() < EXAMPLES_IN_REFUSAL {
            let place = place(key, before.time);
            let mut text = format!("{place} from {} to {}", before.value, after.value);
            if before.quality != after.quality {
                text.push_str(&format!(" ({})", after.quality.name()));
            }
            self.described.push(text);
        }
    }

    pub fn refuse(&self, choices: &Choices) -> Result<(), Refusal> {
        // Replacing the readings of the same instants would leave these beside the new ones.
        if self.overlapped > 0 && !choices.fetched {
            return Err(Refusal::OverlapsStored {
                count: self.overlapped,
                example: self.first_overlapped.clone(),
            });
        }
        if self.changed == 0 || choices.overwrite {
            return Ok(());
        }
        let mut examples = self.described.join(", ");
        if self.changed > self.described.len() as u64 {
            examples.push_str(", and others");
        }
        if choices.result.is_some() {
            return Err(Refusal::ResultChangesStored {
                count: self.changed,
                examples,
            });
        }
        Err(Refusal::ChangesStored {
            count: self.changed,
            examples,
        })
    }
}
