//! Deleting readings, by request or by age. The segments that hold them are written again without
//! them, and the delete goes on the dataset's history, so that no rebuild brings them back.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::json;
use weir_core::format::segment::Packing;
use weir_core::reading::Readings;
use weir_core::registry::Filter;
use weir_core::tags::SeriesKey;
use weir_core::time::{DAY, Nanos, Span, rfc3339};
use weir_store::history::{Delete, History};
use weir_store::manifest::{Change, RawContents, Run, Swap};
use weir_store::scan::Scan;
use weir_store::{Segment, SegmentUpload};

use crate::job::{Context, Outcome, Settled};
use crate::merge::Merge;
use crate::tiers::Effort;
use crate::{Batch, Result};

pub(crate) fn hides(delete: &Delete, key: &SeriesKey) -> bool {
    delete.filter.takes_field(&key.field) && delete.filter.takes_tags(&key.tags)
}

/// The parts of `range` that no delete hides.
pub(crate) fn survivors(
    deletes: &[Delete],
    key: &SeriesKey,
    readings: &Readings,
    range: Range<usize>,
) -> Vec<Range<usize>> {
    let mut hidden: Vec<Range<usize>> = deletes
        .iter()
        .filter(|delete| hides(delete, key))
        .map(|delete| readings.within(delete.span))
        .collect();
    hidden.sort_by_key(|hidden| hidden.start);
    let (mut kept, mut start) = (Vec::new(), range.start);
    for hidden in hidden.into_iter().chain(std::iter::once(range.end..range.end)) {
        kept.extend(Some(start..hidden.start.min(range.end)).filter(|kept| !kept.is_empty()));
        start = start.max(hidden.end);
    }
    kept
}

pub(crate) fn describe(delete: &Delete) -> serde_json::Value {
    let from = (delete.span.start != Nanos::MIN).then(|| rfc3339(delete.span.start));
    json!({ "job": delete.place.job, "fields": delete.filter.fields, "tags": delete.filter.tags, "from": from, "to": rfc3339(delete.span.end), "retention": delete.retention })
}

/// How many readings of these segments, merged, a delete hides.
fn count(context: &Context, segments: &[Arc<Segment>], delete: &Delete) -> Result<usize> {
    let (mut merge, mut count) = (Merge::new(segments)?, 0);
    while let Some((key, scan)) = merge.next_series()? {
        context.go_on()?;
        let mut scan: Scan = scan.within(delete.span);
        while let Some(part) = hides(delete, &key).then(|| scan.next_part()).transpose()?.flatten() {
            count += part.readings();
        }
    }
    Ok(count)
}

fn remove(
    context: &Context,
    settled: &Settled,
    dataset: &str,
    delete: Delete,
    mut history: History,
) -> Result<Outcome> {
    let segments = settled.pin.dataset(dataset).map_or(&[][..], |view| &view.segments);
    let mut outcome = Outcome::reporting(
        json!({ "dataset": dataset, "deleted": count(context, segments, &delete)?, "delete": describe(&delete) }),
    );
    let zone = context.batch.live.catalog().zone(dataset);
    context.progress.total.store(segments.len() as u64, Ordering::Relaxed);
    for (run, segment) in settled.state.segments.iter().zip(segments) {
        let alone = std::slice::from_ref(segment);
        if segment.footer.span.meets(delete.span) && count(context, alone, &delete)? > 0 {
            let (mut merge, mut upload) = (
                Merge::new(alone)?,
                SegmentUpload::begin(&context.batch.deep, dataset, zone, Packing::Tight)?,
            );
            while let Some((key, mut scan)) = merge.next_series()? {
                context.go_on()?;
                while let Some(slice) = scan.next_slice()? {
                    for range in survivors(std::slice::from_ref(&delete), &key, &slice.readings, slice.range)
                    {
                        upload.write(&key, segment.unit(&key.field), &slice.readings, range)?;
                    }
                }
            }
            let staged = upload.finish()?;
            let swap =
                Swap::merging(std::slice::from_ref(run), staged.as_ref().map(|staged| staged.object()), ());
            outcome.changes.push(Change::Segments { dataset: dataset.to_owned(), swap });
            outcome.staged.extend(staged);
        }
        context.progress.done.fetch_add(1, Ordering::Relaxed);
    }
    history.deletes.push(delete);
    outcome.changes.push(Change::History { dataset: dataset.to_owned(), history });
    Ok(outcome)
}

pub(crate) fn readings(context: &Context, dataset: &str, filter: Filter, span: Span) -> Result<Outcome> {
    let settled = context.settle(dataset)?;
    remove(
        context,
        &settled,
        dataset,
        Delete { place: settled.place, filter, span, retention: false },
        settled.state.history.clone(),
    )
}

/// The datasets that hold readings past their retention. Left to itself, Weir lets a tenth more
/// gather, and at most a week, so that it does not rewrite a segment for each reading that expires.
pub(crate) fn overdue(batch: &Batch, effort: Effort) -> Vec<String> {
    let (catalog, view, now) = (batch.live.catalog(), batch.deep.view(), batch.deep.clock().now());
    let due = catalog.definitions.datasets.iter().filter_map(|(name, dataset)| {
        let retention = dataset.retention()?;
        let slack = if effort == Effort::Full { 0 } else { (retention / 10).min(7 * DAY) };
        let oldest = view.dataset(name)?.segments.iter().map(|segment| segment.footer.span.start).min()?;
        (oldest < now.saturating_sub(retention).saturating_sub(slack)).then(|| name.clone())
    });
    due.collect()
}

pub(crate) fn expired(context: &Context, dataset: &str) -> Result<Outcome> {
    let settled = context.settle(dataset)?;
    let Some(retention) =
        settled.catalog.definitions.datasets.get(dataset).and_then(|dataset| dataset.retention())
    else {
        return Ok(Outcome::reporting(json!({ "dataset": dataset, "deleted": 0 })));
    };
    let floor = Span { end: context.batch.deep.clock().now().saturating_sub(retention), ..Span::ALL };
    let mut history = settled.state.history.clone();
    history.deletes.retain(|earlier| !floor.covers(earlier.span));
    let mut outcome = remove(
        context,
        &settled,
        dataset,
        Delete { place: settled.place, filter: Filter::default(), span: floor, retention: true },
        history,
    )?;
    // A raw chunk goes once every dataset that it could feed has let all of it expire.
    let is_past = |name: &str, chunk: &Run<RawContents>| {
        let deletes =
            settled.pin.manifest.datasets.get(name).into_iter().flat_map(|state| &state.history.deletes);
        let floors = deletes
            .filter(|delete| delete.retention && delete.place.epoch >= chunk.last)
            .map(|delete| delete.span);
        floors.chain((name == dataset).then_some(floor)).any(|floor| floor.contains(chunk.about.newest))
    };
    let spent = settled.pin.manifest.raw.iter().filter(|chunk| {
        let fed = chunk
            .about
            .sources
            .iter()
            .filter_map(|source| settled.catalog.source(source).ok()?.rules.dataset.as_ref());
        // A reprocess may have taken a source's messages into a dataset that they never fed on arrival.
        let from_sources = chunk.about.sources.iter().any(|source| !source.is_empty());
        let reread = settled.pin.manifest.datasets.iter().filter(|(_, state)| {
            from_sources
                && state.history.reprocessed.last().is_some_and(|last| last.place.epoch >= chunk.first)
        });
        let fed = fed.chain(reread.map(|(name, _)| name));
        chunk.about.datasets.contains(dataset)
            && chunk.about.datasets.iter().chain(fed).all(|name| name.is_empty() || is_past(name, chunk))
    });
    outcome.changes.push(Change::RawExpired(spent.map(|chunk| chunk.object.id).collect()));
    Ok(outcome)
}
