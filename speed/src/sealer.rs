//! Seals frozen generations, oldest first: segments, rejects, raw messages and source positions go
//! into the deep store in one commit. Only then are the generation and its journal let go.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use parking_lot::{Condvar, Mutex};
use weir_core::Epoch;
use weir_core::format::Magic;
use weir_core::format::record::{Body, Positions, Record};
use weir_core::format::reject::Reject;
use weir_core::format::segment::Packing;
use weir_core::reading::Order;
use weir_core::registry::Slot;
use weir_core::tags::SeriesKey;
use weir_core::time::{Nanos, Span};
use weir_store::logs::LogUpload;
use weir_store::manifest::{Change, Object, RawContents, Run, Swap};
use weir_store::{Deep, Error, Result, SegmentUpload, Staged, Stop};

use crate::Generation;
use crate::group::{Call, Group};
use crate::shared::Shared;

/// How often an idle writer looks whether another has taken over the store.
const FENCE_CHECK: Duration = Duration::from_secs(1);
/// A raw chunk ends once it has this many bytes of messages.
const CHUNK_BYTES: usize = 256 << 20;

pub(crate) struct Frozen {
    pub generation: Arc<Generation>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct SealStatus {
    pub through: Epoch,
    pub done: u64,
    pub failed: u64,
    pub seconds: f64,
    /// Why the last attempt failed, if it did.
    pub error: Option<Error>,
}

pub(crate) struct Seals(Mutex<SealStatus>, Condvar);

impl Seals {
    pub fn new(through: Epoch) -> Seals {
        Seals(Mutex::new(SealStatus { through, ..SealStatus::default() }), Condvar::new())
    }

    pub fn status(&self) -> SealStatus {
        self.0.lock().clone()
    }

    fn update(&self, change: impl FnOnce(&mut SealStatus)) {
        change(&mut self.0.lock());
        self.1.notify_all();
    }

    /// Waits until `epoch` is sealed, or an attempt fails.
    pub fn wait(&self, epoch: Epoch, patience: Duration) -> Result<()> {
        let mut status = self.0.lock();
        let failed = status.failed;
        self.1.wait_while_for(
            &mut status,
            |status| status.through < epoch && status.failed == failed,
            patience,
        );
        let slow = || Error::Unavailable {
            doing: "seal".to_owned(),
            cause: format!("the store has not answered in {patience:?}"),
        };
        if status.through >= epoch { Ok(()) } else { Err(status.error.clone().unwrap_or_else(slow)) }
    }
}

pub(crate) fn run(shared: &Shared, frozen: &Receiver<Frozen>, stop: &Stop) {
    // Writers wait for the workers, so those go first, and sealing fills their waits for the disk.
    weir_store::give_way(2);
    let outcome = loop {
        let step = match frozen.recv_timeout(FENCE_CHECK) {
            Ok(frozen) => seal_at_last(shared, &frozen, stop),
            Err(RecvTimeoutError::Disconnected) => return,
            // A group's workers last until the process ends, and so keep the channel open.
            Err(RecvTimeoutError::Timeout) if stop.is_requested() => return,
            Err(RecvTimeoutError::Timeout) => match shared.deep.check_writer() {
                Err(Error::Unavailable { .. }) => Ok(()),
                other => other,
            },
        };
        if let Err(error) = step {
            break error;
        }
    };
    if outcome != Error::Stopping {
        shared.fail(outcome.to_string());
    }
}

fn seal_at_last(shared: &Shared, frozen: &Frozen, stop: &Stop) -> Result<()> {
    let last = *frozen.generation.last.get().expect("the generation is frozen");
    let mut wait = Duration::from_millis(50);
    loop {
        let began = Instant::now();
        let Err(error) =
            Seal { shared, generation: &frozen.generation, last, changes: Vec::new(), staged: Vec::new() }
                .commit()
        else {
            shared.hot.retire_oldest();
            if let Err(error) = shared.journal().release(last) {
                tracing::warn!("{error}");
            }
            shared.seals.update(|status| {
                *status = SealStatus {
                    through: last,
                    done: status.done + 1,
                    seconds: status.seconds + began.elapsed().as_secs_f64(),
                    error: None,
                    ..*status
                };
            });
            return Ok(());
        };
        shared
            .seals
            .update(|status| (status.failed, status.error) = (status.failed + 1, Some(error.clone())));
        if !matches!(error, Error::Unavailable { .. }) {
            return Err(error);
        }
        tracing::warn!("a seal failed and will be tried again: {error}");
        if !stop.pause(wait) {
            return Err(Error::Stopping);
        }
        wait = (wait * 2).min(Duration::from_secs(3));
    }
}

/// Series with their keys, by dataset.
pub(crate) type Named = BTreeMap<Arc<str>, Vec<(SeriesKey, Slot)>>;
/// A dataset, its segment, and the time of the newest reading in that.
pub(crate) type Sealed<T> = (Arc<str>, T, Nanos);

fn name(deep: &Deep, slots: Vec<Slot>) -> Named {
    let mut datasets = Named::new();
    for slots in slots.chunks(4096) {
        let registry = deep.registry().read();
        for (dataset, series) in slots.iter().map(|slot| registry.describe(*slot)) {
            datasets.entry(dataset.clone()).or_default().push((series.key, series.slot));
        }
    }
    datasets
}

pub(crate) fn upload_segments(
    deep: &Arc<Deep>,
    generation: &Generation,
    last: Epoch,
    series: Named,
    quick: bool,
) -> Result<Vec<Sealed<Staged>>> {
    let (packing, mut sealed) = (if quick { Packing::Quick } else { Packing::Tight }, Vec::new());
    for (dataset, mut all) in series {
        // They come in long runs that are in order already.
        all.sort_by(|a, b| a.0.cmp(&b.0));
        let mut upload = SegmentUpload::begin(deep, &dataset, generation.catalog.zone(&dataset), packing)?;
        let (mut order, mut newest) = (Order::default(), 0);
        for (key, slot) in all {
            let readings = generation.as_arrived(slot, last, Span::ALL).settle_after(&mut order);
            newest = readings.times()[readings.len() - 1].max(newest);
            upload.write(
                &key,
                generation.catalog.rules.unit(&dataset, &key.field),
                &readings,
                0..readings.len(),
            )?;
        }
        sealed.push((dataset, upload.finish()?.expect("a slot holds readings"), newest));
    }
    Ok(sealed)
}

struct Seal<'a> {
    shared: &'a Shared,
    generation: &'a Generation,
    last: Epoch,
    changes: Vec<Change>,
    staged: Vec<Staged>,
}

impl Seal<'_> {
    fn commit(mut self) -> Result<()> {
        let mut contents = RawContents::default();
        let mut raw = Seal { changes: Vec::new(), staged: Vec::new(), ..self };
        // Compressing the messages takes about as long as encoding the readings, and needs nothing from it.
        std::thread::scope(|scope| {
            let archiving = scope.spawn(|| raw.journal());
            let encoded = self.segments(&mut contents).and_then(|()| self.rejects(&mut contents));
            archiving.join().expect("archiving does not panic").and(encoded)
        })?;
        for change in &mut raw.changes {
            if let Change::Raw(swap) = change {
                swap.add.iter_mut().for_each(|chunk| chunk.about.absorb(&contents));
            }
        }
        self.changes.append(&mut raw.changes);
        self.changes
            .push(Change::Sealed { journal: self.shared.journal().id().to_owned(), through: self.last });
        self.shared.deep.commit(&self.changes)
    }

    fn run<T>(&mut self, staged: Staged, about: T) -> Run<T> {
        let run = Run { object: staged.object(), first: self.generation.first, last: self.last, about };
        self.staged.push(staged);
        run
    }

    /// Each member uploads the segments of its own shards.
    fn segments(&mut self, contents: &mut RawContents) -> Result<()> {
        let (Seal { shared, generation, last, .. }, deep) = (&*self, &self.shared.deep);
        // Ingest waits for the seal of a generation that filled up.
        let (last, quick) = (*last, generation.is_full(&shared.options));
        let of_follower = |group: &Group, member| {
            let series = name(deep, group.call(member, &Call::Slots(generation.first)));
            let sealed: Result<Vec<Sealed<Object>>> =
                group.call(member, &Call::Seal { generation: generation.first, last, series, quick });
            Ok(sealed?
                .into_iter()
                .map(|(dataset, object, newest)| (dataset, deep.adopt(object), newest))
                .collect())
        };
        let all: Vec<Result<Vec<Sealed<Staged>>>> = std::thread::scope(|scope| {
            let followers =
                shared.leading().into_iter().flat_map(|group| group.followers().map(move |it| (group, it)));
            let others: Vec<_> =
                followers.map(|(group, member)| scope.spawn(move || of_follower(group, member))).collect();
            let own = upload_segments(deep, generation, last, name(deep, generation.slots()), quick);
            [own]
                .into_iter()
                .chain(others.into_iter().map(|other| other.join().expect("a call does not panic")))
                .collect()
        });
        for (dataset, staged, newest) in all.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            let swap = Swap::adding(self.run(staged, ()));
            self.changes.push(Change::Segments { dataset: dataset.to_string(), swap });
            contents.datasets.insert(dataset.to_string());
            contents.newest = contents.newest.max(newest);
        }
        Ok(())
    }

    fn rejects(&mut self, contents: &mut RawContents) -> Result<()> {
        self.generation.with_rejects(self.last, |rejects| {
            let defined: BTreeSet<&str> = self.generation.catalog.datasets().collect();
            let mut logs: BTreeMap<&str, Vec<&Reject>> = BTreeMap::new();
            for reject in rejects {
                // A stream of junk names endless datasets. Those that do not exist share one log.
                let name = reject.dataset.as_str();
                let exists = defined.contains(name) || self.shared.deep.registry().read().series_in(name) > 0;
                logs.entry(if exists { name } else { "" }).or_default().push(reject);
            }
            for (dataset, rejects) in logs {
                let mut upload = LogUpload::begin(&self.shared.deep, Magic::Rejects)?;
                rejects.iter().try_for_each(|reject| upload.push(&reject.encode()))?;
                let swap = Swap::adding(self.run(upload.finish()?, rejects.len() as u64));
                self.changes.push(Change::Rejects { dataset: dataset.to_owned(), swap });
                contents.datasets.insert(dataset.to_owned());
            }
            Ok(())
        })
    }

    /// Copies the generation's epochs into raw chunks, and takes their positions and catalog.
    fn journal(&mut self) -> Result<()> {
        let (deep, mut contents) = (&self.shared.deep, RawContents::default());
        let mut positions: BTreeMap<String, Option<Positions>> = BTreeMap::new();
        let mut chunk: Option<(LogUpload, Epoch, usize)> = None;
        for encoded in self.shared.journal().read(self.generation.first..=self.last) {
            let encoded = encoded?;
            let record = Record::decode(&encoded).map_err(|cause| Error::format("the journal", cause))?;
            contents.newest = contents.newest.max(record.arrival);
            for input in record.inputs() {
                contents.sources.insert(input.source.to_string());
                if !input.positions.is_empty() {
                    positions
                        .entry(input.source.to_string())
                        .or_default()
                        .get_or_insert_default()
                        .extend(input.positions.clone());
                }
            }
            if let Body::Catalog(json) = &record.body {
                let json: serde_json::Value =
                    serde_json::from_slice(json).expect("the journal's checksum held");
                let removed = self
                    .generation
                    .catalog
                    .definitions
                    .sources
                    .keys()
                    .filter(|name| json["definitions"]["sources"].get(name).is_none());
                positions.extend(removed.map(|name| (name.clone(), None)));
                let staged = deep.put_document(Magic::Catalog, &json)?;
                self.changes.push(Change::Catalog {
                    version: record.catalog,
                    epoch: record.epoch,
                    object: staged.object(),
                });
                self.staged.push(staged);
            }
            if record.inputs().iter().any(|input| !input.messages.is_empty() || !input.notice.is_empty()) {
                let (upload, _, bytes) = match &mut chunk {
                    Some(chunk) => chunk,
                    none => none.insert((LogUpload::begin(deep, Magic::Raw)?, record.epoch, 0)),
                };
                upload.push(&encoded)?;
                *bytes += encoded.len();
            }
            if let Some((upload, first, _)) =
                chunk.take_if(|(_, _, bytes)| *bytes >= CHUNK_BYTES || record.epoch == self.last)
            {
                let run = Run { first, last: record.epoch, ..self.run(upload.finish()?, contents.clone()) };
                self.changes.push(Change::Raw(Swap::adding(run)));
            }
        }
        self.changes.extend(positions.into_iter().map(|(source, moved)| Change::Positions { source, moved }));
        Ok(())
    }
}
