//! Publishes a view's buckets, or a dataset's readings, to a topic. Each is sent at least once.
//!
//! A view is sent whole after a start. A dataset's publisher stores the last epoch that the brokers have,
//! and after a start or a failure sends all that the later segments and the hot index hold.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};
use weir_catalog::{Catalog, Kafka};
use weir_core::Epoch;
use weir_core::registry::{Filter, Series, Slot};
use weir_core::tags::Tags;
use weir_core::time::{Span, rfc3339};
use weir_speed::{News, Outlet};

use super::sent::{Delta, Sent};
use super::{back_off, view};
use crate::query::{Piece, Sheet};
use crate::{Engine, Snapshot, Wanted};

pub(super) const STATE: &str = "published/";
const STORE_EVERY: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Publisher {
    /// Why the last attempt failed, until one succeeds.
    pub error: Mutex<Option<String>>,
    /// The epoch that brought in the catalog version under which it began.
    since: Epoch,
}

/// A producer that is made again after a failure, or when the definition changes.
#[derive(Default)]
struct Line {
    outlet: Option<Outlet>,
    failures: u32,
}

impl Line {
    /// Says whether the brokers have all that `send` sent. If not, it has waited before the next try.
    fn attempt(
        &mut self,
        (engine, publisher): (&Engine, &Publisher),
        kafka: &Kafka,
        send: impl FnOnce(&Outlet) -> Result<(), String>,
    ) -> bool {
        let outlet = self
            .outlet
            .take()
            .filter(|outlet| outlet.kafka == *kafka)
            .map_or_else(|| Outlet::open(kafka), Ok);
        let outcome = outlet.and_then(|outlet| send(&outlet).and_then(|()| outlet.flush()).map(|()| outlet));
        *publisher.error.lock() = outcome.as_ref().err().cloned();
        (self.failures, self.outlet) = (if outcome.is_ok() { 0 } else { self.failures + 1 }, outcome.ok());
        if self.failures > 0 {
            engine.live.stop.pause(back_off(self.failures).min(LONGEST_PAUSE));
        }
        self.failures == 0
    }
}

fn identity(dataset: &str, field: &str, tags: &Tags) -> Value {
    json!({ "dataset": dataset, "field": field, "tags": BTreeMap::from_iter(tags.iter()) })
}

pub(super) fn view(engine: &Arc<Engine>, name: &str) {
    engine.live.view_publishers.ensure(engine, name, Publisher::default, publish_view);
}

fn publish_view(engine: &Arc<Engine>, name: &str, publisher: &Publisher) {
    let topic =
        |catalog: &Catalog| Some(catalog.definitions.views.get(name)?.publish.as_ref()?.kafka.clone());
    let (mut listener, mut line) = (engine.speed.listen(), Line::default());
    let (mut sent, mut sent_to, mut unsent) = (Sent::default(), None, None::<Delta>);
    while !engine.live.stop.is_requested()
        && !engine.live.view_publishers.retire(name, || topic(&engine.speed.catalog()).is_none())
    {
        listener.news();
        let catalog = engine.speed.catalog();
        let Some(kafka) = topic(&catalog) else { continue };
        if sent_to.replace(kafka.clone()).as_ref() != Some(&kafka) {
            (sent, unsent) = (Sent::default(), None);
        }
        if let Some(Ok(sheet)) = view::kept(engine, name).latest(catalog.version())
            && unsent.is_none()
            && !Arc::ptr_eq(&sheet, &sent.sheet)
        {
            unsent = Some(sent.follow(sheet));
        }
        unsent.take_if(|delta| {
            line.attempt((engine, publisher), &kafka, |outlet| send_buckets(outlet, name, &sent.sheet, delta))
        });
        listener.wait();
    }
}

/// The key names the bucket, so a compacted topic keeps the last word on each.
fn send_buckets(outlet: &Outlet, view: &str, sheet: &Sheet, delta: &Delta) -> Result<(), String> {
    // A bucket that has only fallen behind the horizon is still true.
    let horizon = sheet.series.iter().filter_map(|(piece, _)| piece.times.first()).min();
    for Piece { label, times, columns } in delta.deletes.iter().chain(&delta.upserts) {
        for (row, time) in times.iter().enumerate().filter(|(_, time)| Some(*time) >= horizon) {
            let mut record = identity(&label.dataset, &label.field, &label.tags);
            (record["view"], record["time"]) = (view.into(), rfc3339(*time).into());
            let key = record.to_string();
            record["unit"] = label.unit.as_deref().into();
            for ((name, _), column) in sheet.shape.values.iter().zip(columns) {
                record[name] = column.json(row);
            }
            let value = (!columns.is_empty()).then(|| record.to_string());
            outlet.send(key.as_bytes(), value.as_ref().map(String::as_bytes))?;
        }
    }
    Ok(())
}

pub(super) fn dataset(engine: &Arc<Engine>, name: &str) {
    let state = || {
        let (hot, deep) = (engine.speed.pin(), engine.deep.view());
        let first = hot.generations.iter().find(|it| it.catalog.version() == hot.catalog.version());
        let sealed = deep.manifest.catalogs.get(&hot.catalog.version()).map(|(epoch, _)| *epoch);
        Publisher {
            since: sealed.or(first.map(|it| it.first - 1)).unwrap_or(hot.epoch),
            ..Publisher::default()
        }
    };
    engine.live.dataset_publishers.ensure(engine, name, state, publish_dataset);
}

fn publish_dataset(engine: &Arc<Engine>, name: &str, publisher: &Publisher) {
    let topic =
        |catalog: &Catalog| Some(catalog.definitions.datasets.get(name)?.publish.as_ref()?.kafka.clone());
    let (state, mut listener, mut line) = (format!("{STATE}{name}"), engine.speed.listen(), Line::default());
    // The last epoch that the brokers have, the one that is stored and when, and whether news has been missed.
    let (mut sent, mut stored, mut behind) = (None, None::<(Epoch, Instant)>, true);
    loop {
        let (stopping, news) = (engine.live.stop.is_requested(), listener.news());
        let Some(kafka) = topic(&engine.speed.catalog()) else {
            let forgotten = engine.deep.write_state(&state, None::<&Epoch>).is_ok();
            if stopping
                || (forgotten
                    && engine
                        .live
                        .dataset_publishers
                        .retire(name, || topic(&engine.speed.catalog()).is_none()))
            {
                return;
            }
            (sent, stored, behind) = (Some(engine.speed.pin().epoch), None, true);
            listener.wait();
            continue;
        };
        behind = !line.attempt((engine, publisher), &kafka, |outlet| {
            let after = match sent {
                Some(epoch) => epoch,
                None => engine
                    .deep
                    .read_state(&state)
                    .map_err(|error| error.to_string())?
                    .unwrap_or(publisher.since),
            };
            sent = Some(after);
            let catching_up = behind || news.lost;
            if catching_up || !news.ticks.is_empty() {
                let snapshot =
                    Snapshot::pin_for(engine, &crate::Caller::Admin, Duration::from_secs(6 * 3600), || false);
                let all = || {
                    snapshot
                        .series(name, &Filter::default())
                        .into_iter()
                        .map(|series| (series, Span::ALL))
                        .collect()
                };
                for (series, span) in if catching_up { all() } else { touched(engine, name, &news) } {
                    send_readings(outlet, &snapshot, (name, &series), span, after)?;
                }
                outlet.flush()?;
            }
            sent = Some(after.max(news.through));
            Ok(())
        });
        let due = |epoch: &Epoch| {
            stored.is_none_or(|(old, at)| old != *epoch && (stopping || at.elapsed() > STORE_EVERY))
        };
        if let Some(epoch) =
            sent.filter(due).filter(|epoch| engine.deep.write_state(&state, Some(epoch)).is_ok())
        {
            stored = Some((epoch, Instant::now()));
        }
        if stopping {
            return;
        }
        listener.wait();
    }
}

fn touched(engine: &Engine, dataset: &str, news: &News) -> Vec<(Series, Span)> {
    let mut found = Vec::new();
    for (table, touch) in news.ticks.iter().flat_map(|tick| &tick.touched) {
        let registry = engine.deep.registry().read();
        let all =
            touch.columns.iter().map(|column| registry.describe(Slot { table: *table, column: *column }));
        for (_, series) in all.take_while(|(own, _)| ***own == *dataset) {
            found.extend(touch.spans.iter().map(|span| (series.clone(), *span)));
        }
    }
    found
}

/// The key names the series, so its readings stay in one partition.
fn send_readings(
    outlet: &Outlet,
    snapshot: &Snapshot,
    (dataset, series): (&str, &Series),
    span: Span,
    after: Epoch,
) -> Result<(), String> {
    let unit = snapshot.unit_of(dataset, &series.key);
    let mut scan =
        snapshot.scan_after(Wanted::new(dataset, series, unit), span, after).map_err(|it| it.to_string())?;
    let mut record = identity(dataset, &series.key.field, &series.key.tags);
    let key = record.to_string();
    record["unit"] = unit.into();
    while let Some(slice) = scan.next_slice().map_err(|error| error.to_string())? {
        for reading in slice.range.map(|index| slice.readings.get(index)) {
            (record["time"], record["quality"]) =
                (rfc3339(reading.time).into(), reading.quality.name().into());
            record["value"] = reading.value.to_json();
            outlet.send(key.as_bytes(), Some(record.to_string().as_bytes()))?;
        }
    }
    Ok(())
}
