//! The batch dataflow: the speed layer's pipeline, ending in segments in place of a hot index.
//!
//! ```text
//! feed (in order) ─▶ decode (any worker) ─▶ admit (worker 0) ─▶ append and spill (the series' worker)
//! ```
//!
//! Its timestamp counts the loads fed in, and only a few are under way at a time. A worker spills
//! its readings as a segment whenever they fill its share of memory, so any size of job fits.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, TryRecvError};
use parking_lot::{Mutex, RwLock};
use timely::dataflow::operators::Probe;
use timely::dataflow::{InputHandle, ProbeHandle};
use timely::worker::Worker;
use weir_catalog::Catalog;
use weir_core::Epoch;
use weir_core::format::Magic;
use weir_core::format::reject::Reject;
use weir_core::format::segment::Packing;
use weir_core::order::{Ranked, in_order};
use weir_core::pipeline::file::{Chunk, Content, FileMessage};
use weir_core::pipeline::{Admission, Batch, Counts, Decoder, Items, Piece};
use weir_core::registry::{Registry, SeriesLimit};
use weir_core::rows::Rows;
use weir_core::tables::Tables;
use weir_core::time::Span;
use weir_store::history::Delete;
use weir_store::logs::LogUpload;
use weir_store::{Deep, SegmentUpload, Staged};

use crate::job::Context;
use crate::{Error, Result, delete};

const SPILL_BYTES: usize = 96 << 20;
const LOADS_A_WORKER: u64 = 4;
/// How many rejects a report quotes for each file, and how many of a file's are kept at all.
const QUOTED_REJECTS: usize = 100;
const KEPT_REJECTS: u64 = 100_000;

/// A stretch of input that is read in one way.
pub(crate) struct Stage {
    pub catalog: Arc<Catalog>,
    /// The deletes that hide its readings.
    pub deletes: Vec<Delete>,
    pub file: Option<String>,
}

/// What came of one stage.
#[derive(Default)]
pub(crate) struct Tally {
    pub counts: Counts,
    pub items: Items,
    pub by_rule: BTreeMap<Arc<str>, u64>,
    pub rejects: Vec<Reject>,
    kept: u64,
}

impl Tally {
    pub fn of_rules(by_rule: BTreeMap<Arc<str>, u64>) -> Tally {
        Tally { by_rule, ..Tally::default() }
    }
}

#[derive(Default)]
pub(crate) struct Built {
    /// Of two that hold the same series, the later wins.
    pub segments: Vec<Staged>,
    pub rejects: Vec<(Staged, u64)>,
    pub tallies: Vec<Tally>,
}

enum Load {
    Piece(Piece),
    Chunk(FileMessage, Chunk),
    /// The feed has decoded it, since its rules look from row to row.
    Decoded(Box<Batch>),
}

/// A round, and for one of the workers its load with the stage and epoch that it is of.
type Dispatch = (u64, Option<(usize, Epoch, Load)>);

struct Shared {
    deep: Arc<Deep>,
    dataset: String,
    workers: usize,
    stages: RwLock<Vec<Arc<Stage>>>,
    registry: RwLock<Registry>,
    built: Mutex<Built>,
    rejects: Mutex<Option<(LogUpload, u64)>>,
    failure: Mutex<Option<Error>>,
}

pub(crate) struct Feed<'a> {
    context: &'a Context<'a>,
    shared: Arc<Shared>,
    senders: Vec<(Sender<Dispatch>, std::thread::Thread)>,
    round: u64,
    own: Decoder,
}

/// Builds `dataset`'s segments in `deep` from what `fill` feeds in. Other datasets' readings are dropped.
pub(crate) fn build(
    context: &Context,
    deep: &Arc<Deep>,
    dataset: &str,
    fill: impl FnOnce(&mut Feed) -> Result<()>,
) -> Result<Built> {
    let workers = context.batch.options.workers;
    let (stages, registry, built, rejects, failure) = Default::default();
    let shared = Arc::new(Shared {
        deep: deep.clone(),
        dataset: dataset.to_owned(),
        workers,
        stages,
        registry,
        built,
        rejects,
        failure,
    });
    let (senders, receivers): (Vec<_>, Vec<_>) = (0..workers).map(|_| crossbeam_channel::bounded(2)).unzip();
    let (theirs, receivers) =
        (shared.clone(), Mutex::new(receivers.into_iter().map(Some).collect::<Vec<_>>()));
    let work = move |worker: &mut Worker| {
        let receiver = receivers.lock()[worker.index()].take().expect("each worker starts once");
        let outcome =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(worker, &theirs, &receiver)));
        theirs.note(outcome.map_err(|_| {
            Error::Refused("a worker met a bug in Weir; the server's log has the details".to_owned())
        }));
        // Stepping on could wait for ever on a worker that has given up.
        worker.installed_dataflows().into_iter().for_each(|dataflow| worker.drop_dataflow(dataflow));
    };
    let guards = timely::execute(timely::Config::process(workers), work).map_err(Error::Refused)?;
    let senders =
        senders.into_iter().zip(guards.guards().iter().map(|guard| guard.thread().clone())).collect();
    let mut feed = Feed { context, shared: shared.clone(), senders, round: 0, own: Decoder::default() };
    shared.note(fill(&mut feed));
    drop(feed);
    guards.join();
    shared.failure.lock().take().map_or(Ok(()), Err)?;
    let rejects = shared
        .rejects
        .lock()
        .take()
        .map(|(upload, count)| upload.finish().map(|staged| (staged, count)))
        .transpose()?;
    Ok(Built { rejects: Vec::from_iter(rejects), ..std::mem::take(&mut *shared.built.lock()) })
}

impl Feed<'_> {
    pub fn begin(&mut self, stage: Stage) {
        self.shared.stages.write().push(Arc::new(stage));
        self.shared.built.lock().tallies.push(Tally::default());
    }

    pub fn piece(&mut self, epoch: Epoch, piece: Piece) -> Result<()> {
        self.send(epoch, Load::Piece(piece))
    }

    /// Feeds a whole file. The inner result is a fault of the file itself, or remarks on it.
    pub fn file(
        &mut self,
        epoch: Epoch,
        message: &FileMessage,
        content: Content,
    ) -> Result<Result<Vec<String>, String>> {
        let catalog = self.shared.stages.read().last().expect("a stage has begun").catalog.clone();
        let (rules, context, mut sent) = (&catalog.rules, self.context, Ok(()));
        let sequential = message.is_sequential(rules);
        message.prepare(rules, content, &mut self.own, || context.go_on().is_ok());
        let read = message.read(rules, content, &mut |chunk| {
            let load = if sequential {
                Load::Decoded(Box::new(message.decode(rules, &chunk, &mut self.own)))
            } else {
                Load::Chunk(message.clone(), chunk)
            };
            sent = self.send(epoch, load);
            sent.is_ok()
        });
        sent.and(context.go_on()).map(|()| read)
    }

    fn send(&mut self, epoch: Epoch, load: Load) -> Result<()> {
        self.context.go_on()?;
        let (turn, mut load) = (
            self.round as usize % self.senders.len(),
            Some((self.shared.stages.read().len() - 1, epoch, load)),
        );
        for (index, (sender, thread)) in self.senders.iter().enumerate() {
            // A worker hangs up only after a failure, which is the one that will be reported.
            sender.send((self.round, load.take_if(|_| index == turn))).map_err(|_| Error::Cancelled)?;
            thread.unpark();
        }
        self.round += 1;
        Ok(())
    }
}

fn run(worker: &mut Worker, shared: &Arc<Shared>, dispatches: &Receiver<Dispatch>) {
    let (mut input, probe, mut decoder) = (InputHandle::new(), ProbeHandle::new(), Decoder::default());
    let shard =
        Rc::new(RefCell::new(Shard { shared: shared.clone(), tables: Tables::default(), stage: None }));
    worker.dataflow::<u64, _, _>(|scope| {
        let (shared, shard, mut admission) =
            (shared.clone(), shard.clone(), Admission::new(shared.workers + 1, SeriesLimit::NONE));
        let admitted = in_order(
            input.to_stream(scope),
            "admit",
            |_| 0,
            move |_, mut batch: Ranked<Batch>| {
                let dealt = admission.admit(batch.worker, &mut batch.load, || shared.registry.write());
                shared.note(shared.tally(batch.input, &batch.load));
                batch.deal(dealt, shared.workers)
            },
        );
        let appended = in_order::<_, ()>(
            admitted,
            "append",
            |rows| rows.worker as u64,
            move |_, rows| {
                shard.borrow_mut().append(rows.input, rows.worker, &rows.load);
                Vec::new()
            },
        );
        appended.probe_with(&probe);
    });
    let mut input = Some(input);
    while !probe.done() && shared.failure.lock().is_none() {
        let has_room = |input: &&mut InputHandle<_, _>| {
            !probe.less_than(&u64::saturating_sub(*input.time(), LOADS_A_WORKER * shared.workers as u64))
        };
        match input.as_mut().filter(has_room).map(|input| (dispatches.try_recv(), input)) {
            Some((Ok((round, load)), input)) => {
                if let Some((stage, epoch, load)) = load {
                    let catalog = shared.stages.read()[stage].catalog.clone();
                    let rules = &catalog.rules;
                    let (worker, mut load) = match load {
                        Load::Piece(piece) => (worker.index(), decoder.decode(rules, &piece)),
                        Load::Chunk(message, chunk) => {
                            (worker.index(), message.decode(rules, &chunk, &mut decoder))
                        }
                        Load::Decoded(batch) => (shared.workers, *batch),
                    };
                    load.rejects.iter_mut().for_each(|reject| reject.epoch = epoch);
                    input.send(Ranked { rank: 0, input: stage, worker, load });
                }
                input.advance_to(round + 1);
                worker.step();
            }
            Some((Err(TryRecvError::Disconnected), _)) => input = None,
            _ => _ = worker.step_or_park(Some(Duration::from_millis(5))),
        }
    }
    if probe.done() {
        shared.note(shard.borrow_mut().spill());
    }
}

impl Shared {
    fn note(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.failure.lock().get_or_insert(error);
        }
    }

    fn tally(&self, stage: usize, batch: &Batch) -> Result<()> {
        let (file, mut built, mut log) =
            (self.stages.read()[stage].file.clone(), self.built.lock(), self.rejects.lock());
        let tally = &mut built.tallies[stage];
        tally.counts += batch.counts;
        tally.items += batch.items;
        batch
            .by_rule
            .iter()
            .for_each(|(rule, count)| *tally.by_rule.entry(rule.clone()).or_default() += count);
        for reject in batch.rejects.iter().filter(|reject| reject.dataset == self.dataset) {
            let reject = Reject { file: file.clone(), ..reject.clone() };
            if file.is_none() || tally.kept < KEPT_REJECTS {
                let (upload, count) = match &mut *log {
                    Some(log) => log,
                    none => none.insert((LogUpload::begin(&self.deep, Magic::Rejects)?, 0)),
                };
                upload.push(&reject.encode())?;
                (*count, tally.kept) = (*count + 1, tally.kept + 1);
            }
            tally.rejects.extend((file.is_some() && tally.rejects.len() < QUOTED_REJECTS).then_some(reject));
        }
        Ok(())
    }
}

/// One worker's readings that are not yet in a segment.
struct Shard {
    shared: Arc<Shared>,
    tables: Tables,
    stage: Option<Arc<Stage>>,
}

impl Shard {
    fn append(&mut self, stage: usize, worker: usize, rows: &Rows) {
        let (shared, stage) = (self.shared.clone(), self.shared.stages.read()[stage].clone());
        // A segment has one unit for each field, and one set of deletes is applied as it is written.
        let targets = |stage: &Stage| stage.catalog.rules.targets.get(&shared.dataset).cloned();
        let differs = |open: &Arc<Stage>| {
            !Arc::ptr_eq(open, &stage)
                && (open.deletes.len() != stage.deletes.len() || targets(open) != targets(&stage))
        };
        if self.stage.as_ref().is_some_and(differs) || self.tables.bytes() > SPILL_BYTES / shared.workers {
            shared.note(self.spill());
        }
        self.stage = Some(stage);
        let workers = self.shared.workers as u32;
        self.tables.append(rows, 0, |table| table % workers == worker as u32);
    }

    fn spill(&mut self) -> Result<()> {
        let (Some(stage), tables, shared) =
            (self.stage.take(), std::mem::take(&mut self.tables), &self.shared)
        else {
            return Ok(());
        };
        let registry = shared.registry.read();
        let described = tables.slots().map(|slot| registry.describe(slot));
        let mut all: Vec<_> = described
            .filter(|(dataset, _)| ***dataset == *shared.dataset)
            .map(|(_, series)| series)
            .collect();
        drop(registry);
        all.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        let zone = stage.catalog.zone(&shared.dataset);
        let mut upload = SegmentUpload::begin(&shared.deep, &shared.dataset, zone, Packing::Tight)?;
        for series in all {
            let (readings, unit) = (
                tables.read(series.slot, 0, Span::ALL).settle(),
                stage.catalog.rules.unit(&shared.dataset, &series.key.field),
            );
            for range in delete::survivors(&stage.deletes, &series.key, &readings, 0..readings.len()) {
                upload.write(&series.key, unit, &readings, range)?;
            }
        }
        let staged = upload.finish()?;
        shared.built.lock().segments.extend(staged);
        Ok(())
    }
}
