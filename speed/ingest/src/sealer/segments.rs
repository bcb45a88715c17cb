//! Encodes a frozen generation's readings: a segment for each dataset in each member, uploaded by the member that has them.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_format::segment::Packing;
use weir_hot::Generation;
use weir_model::Epoch;
use weir_model::reading::Order;
use weir_model::registry::Slot;
use weir_model::tags::SeriesKey;
use weir_model::time::{Nanos, Span};
use weir_store::manifest::Object;
use weir_store::{DeepStore, Result, SegmentUpload, Staged};

use crate::group::{Call, Group};
use crate::shared::Shared;

/// Series with their keys, by dataset.
pub(crate) type Named = BTreeMap<Arc<str>, Vec<(SeriesKey, Slot)>>;
/// A dataset, its segment, and the time of the newest reading in that.
pub(crate) type Sealed<T> = (Arc<str>, T, Nanos);

/// The members work at the same time. The leader's segments come first.
pub(super) fn upload_in_all_members(
    shared: &Shared,
    generation: &Generation,
    last: Epoch,
) -> Result<Vec<Sealed<Staged>>> {
    let deep = &shared.deep;
    // Ingest waits for the seal of a generation that filled up.
    let quick = generation.is_full(shared.options.hot_bytes);
    let outcomes = std::thread::scope(|scope| {
        let mut followers = Vec::new();
        if let Some(group) = shared.leading() {
            for member in group.followers() {
                let upload =
                    move || upload_in_follower(deep, group, member, generation.first, last, quick);
                followers.push(scope.spawn(upload));
            }
        }
        let series = name(deep, generation.slots());
        let mut outcomes = vec![upload_segments(deep, generation, last, series, quick)];
        for follower in followers {
            outcomes.push(follower.join().expect("a call does not panic"));
        }
        outcomes
    });
    let mut sealed = Vec::new();
    for outcome in outcomes {
        sealed.extend(outcome?);
    }
    Ok(sealed)
}

/// Only the leader has the registry, so it names the follower's series.
fn upload_in_follower(
    deep: &Arc<DeepStore>,
    group: &Group,
    member: usize,
    generation: Epoch,
    last: Epoch,
    quick: bool,
) -> Result<Vec<Sealed<Staged>>> {
    let series = name(deep, group.call(member, &Call::Slots(generation)));
    let sealed: Result<Vec<Sealed<Object>>> = group.call(
        member,
        &Call::Seal {
            generation,
            last,
            series,
            quick,
        },
    );
    Ok(sealed?
        .into_iter()
        .map(|(dataset, object, newest)| (dataset, deep.adopt(object), newest))
        .collect())
}

fn name(deep: &DeepStore, slots: Vec<Slot>) -> Named {
    let mut datasets = Named::new();
    for slots in slots.chunks(4096) {
        let registry = deep.registry().read();
        for slot in slots {
            let (dataset, series) = registry.describe(*slot);
            datasets
                .entry(dataset.clone())
                .or_default()
                .push((series.key, series.slot));
        }
    }
    datasets
}

/// Of this member's shards.
pub(crate) fn upload_segments(
    deep: &Arc<DeepStore>,
    generation: &Generation,
    last: Epoch,
    series: Named,
    quick: bool,
) -> Result<Vec<Sealed<Staged>>> {
    let packing = if quick {
        Packing::Quick
    } else {
        Packing::Tight
    };
    let catalog = &generation.catalog;
    let mut sealed = Vec::new();
    for (dataset, mut all) in series {
        // They come in long runs that are in order already.
        all.sort_by(|a, b| a.0.cmp(&b.0));
        let mut upload = SegmentUpload::begin(deep, &dataset, catalog.zone(&dataset), packing)?;
        let mut order = Order::default();
        let mut newest = 0;
        for (key, slot) in all {
            let readings = generation
                .as_arrived(slot, last, Span::ALL)
                .settle_after(&mut order);
            newest = readings.times()[readings.len() - 1].max(newest);
            let unit = catalog.rules.unit(&dataset, &key.field);
            upload.write(&key, unit, &readings, 0..readings.len())?;
        }
        let staged = upload.finish()?.expect("a slot holds readings");
        sealed.push((dataset, staged, newest));
    }
    Ok(sealed)
}
