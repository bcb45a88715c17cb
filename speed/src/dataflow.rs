//! The ingest dataflow. Its timestamp is the epoch.
//!
//! ```text
//! decode (any worker) ─▶ admit (worker 0, in order) ─▶ append (the series' worker, in order)
//! ```
//!
//! The last two stages wait for an epoch to be whole and sort it by rank, so the order in which the
//! exchange delivers never shows. Only the sequencer moves the frontier: no idle source can hold it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, TryRecvError};
use serde::{Deserialize, Serialize};
use timely::communication::WorkerGuards;
use timely::dataflow::channels::pact::{Exchange, Pipeline};
use timely::dataflow::operators::generic::Operator;
use timely::dataflow::operators::{Capability, Probe};
use timely::dataflow::{InputHandle, ProbeHandle, Stream};
use timely::worker::Worker;
use weir_core::Epoch;
use weir_core::pipeline::{Admission, Batch, Decoder, Piece};
use weir_core::rows::Rows;

use crate::publish::{Publisher, Ticket};
use crate::sealer::Frozen;
use crate::shared::Shared;

/// A load with its place in its epoch.
#[derive(Clone, Serialize, Deserialize)]
struct Ranked<T> {
    rank: usize,
    /// Which of the epoch's inputs it came from.
    input: usize,
    /// The worker that decodes it, and after admission the one that appends it.
    worker: usize,
    load: T,
}

type Flow<'scope, T> = Stream<'scope, Epoch, Vec<Ranked<T>>>;

struct Dispatch {
    epoch: Epoch,
    pieces: Vec<Ranked<Piece>>,
    /// For worker 0.
    ticket: Option<Ticket>,
}

pub(crate) struct Workers {
    senders: Vec<Sender<Dispatch>>,
    guards: WorkerGuards<()>,
    turn: usize,
}

impl Workers {
    /// The queues need no bound of their own: the gate limits what is in them.
    pub fn start(shared: &Arc<Shared>, sealer: Sender<Frozen>) -> Workers {
        let count = shared.options.workers;
        let (senders, receivers): (Vec<_>, Vec<_>) =
            (0..count).map(|_| crossbeam_channel::unbounded()).unzip();
        let shared = shared.clone();
        let work = move |worker: &mut Worker| {
            shared.watched(|| run(worker, &shared, &receivers[worker.index()], &sealer))
        };
        Workers {
            senders,
            guards: timely::execute(timely::Config::process(count), work).expect("threads can start"),
            turn: 0,
        }
    }

    /// Deals out an epoch's pieces, each with the index of its input, and closes the epoch.
    pub fn dispatch(&mut self, epoch: Epoch, pieces: Vec<(usize, Piece)>, ticket: Ticket) {
        let mut hands: Vec<Vec<Ranked<Piece>>> = self.senders.iter().map(|_| Vec::new()).collect();
        for (rank, (input, load)) in pieces.into_iter().enumerate() {
            self.turn = (self.turn + 1) % hands.len();
            hands[self.turn].push(Ranked { rank, input, worker: self.turn, load });
        }
        let mut ticket = Some(ticket);
        for ((sender, pieces), guard) in self.senders.iter().zip(hands).zip(self.guards.guards()) {
            sender.send(Dispatch { epoch, pieces, ticket: ticket.take() }).ok();
            guard.thread().unpark();
        }
    }

    /// Returns once every dispatched epoch is visible.
    pub fn finish(self) {
        drop(self.senders);
        self.guards.guards().iter().for_each(|guard| guard.thread().unpark());
    }
}

fn run(worker: &mut Worker, shared: &Arc<Shared>, dispatches: &Receiver<Dispatch>, sealer: &Sender<Frozen>) {
    let publisher = Rc::new(RefCell::new(Publisher::new(shared.clone(), sealer.clone())));
    let (mut input, probe) = (InputHandle::new(), ProbeHandle::new());
    worker.dataflow::<Epoch, _, _>(|scope| {
        let decoded = decode(input.to_stream(scope), shared.clone());
        append(admit(decoded, shared.clone(), publisher.clone()), shared.clone()).probe_with(&probe);
    });
    let mut input = Some(input);
    while !probe.done() && !shared.has_failed() {
        match (dispatches.try_recv(), &mut input) {
            (Ok(Dispatch { epoch, pieces, ticket }), Some(input)) => {
                if !pieces.is_empty() {
                    input.advance_to(epoch);
                    pieces.into_iter().for_each(|piece| input.send(piece));
                }
                input.advance_to(epoch + 1);
                publisher.borrow_mut().tickets.extend(ticket);
                worker.step();
            }
            (Err(TryRecvError::Disconnected), Some(_)) => input = None,
            _ => _ = worker.step_or_park(Some(Duration::from_secs(1))),
        }
        publisher.borrow_mut().publish(|epoch| !probe.less_equal(&epoch));
    }
    // Stepping on could wait for ever on a worker that has died.
    worker
        .installed_dataflows()
        .into_iter()
        .filter(|_| shared.has_failed())
        .for_each(|dataflow| worker.drop_dataflow(dataflow));
}

fn decode<'scope>(pieces: Flow<'scope, Piece>, shared: Arc<Shared>) -> Flow<'scope, Batch> {
    pieces.unary(Pipeline, "decode", |_, _| {
        let mut decoder = Decoder::default();
        move |input, output| {
            input.for_each(|capability, pieces| {
                let capability =
                    capability.retain_least(output.output_index()).expect("pieces have an epoch");
                let generation = shared.hot.generation_of(*capability.time());
                for Ranked { rank, input, worker, load } in pieces.drain(..) {
                    let load = decoder.decode(&generation.catalog.rules, &load);
                    output.session(&capability).give(Ranked { rank, input, worker, load });
                }
            });
        }
    })
}

fn admit<'scope>(
    batches: Flow<'scope, Batch>,
    shared: Arc<Shared>,
    publisher: Rc<RefCell<Publisher>>,
) -> Flow<'scope, Rows> {
    let workers = shared.options.workers;
    let mut admission = Admission::new(workers, shared.options.series);
    in_order(
        batches,
        "admit",
        |_| 0,
        move |epoch, Ranked { rank, input, worker, mut load }| {
            let dealt = admission.admit(worker, &mut load, workers, || shared.deep.registry().write());
            load.rejects.iter_mut().for_each(|reject| reject.epoch = epoch);
            publisher.borrow_mut().note(epoch, input, &load);
            if !load.rejects.is_empty() {
                shared.hot.generation_of(epoch).keep_rejects(load.rejects);
            }
            let filled = dealt.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty());
            filled.map(|(worker, load)| Ranked { rank, input, worker, load }).collect()
        },
    )
}

fn append<'scope>(rows: Flow<'scope, Rows>, shared: Arc<Shared>) -> Flow<'scope, ()> {
    in_order(
        rows,
        "append",
        |rows| rows.worker as u64,
        move |epoch, rows| {
            shared.hot.generation_of(epoch).append(rows.worker, &rows.load, epoch);
            Vec::new()
        },
    )
}

/// Sends each load to the worker that `route` names, where `step` takes them in order of arrival.
fn in_order<'scope, T, U>(
    loads: Flow<'scope, T>,
    name: &str,
    route: fn(&Ranked<T>) -> u64,
    mut step: impl FnMut(Epoch, Ranked<T>) -> Vec<Ranked<U>> + 'static,
) -> Flow<'scope, U>
where
    T: Clone + Send + 'static + Serialize + serde::de::DeserializeOwned,
    U: Clone + 'static,
{
    loads.unary_frontier(Exchange::new(route), name, |_, _| {
        let mut waiting: BTreeMap<Epoch, (Capability<Epoch>, Vec<Ranked<T>>)> = BTreeMap::new();
        move |(input, frontier), output| {
            input.for_each(|capability, loads| {
                let capability = capability.retain_least(output.output_index()).expect("loads have an epoch");
                waiting.entry(*capability.time()).or_insert((capability, Vec::new())).1.append(loads);
            });
            while let Some(whole) = waiting.first_entry().filter(|first| !frontier.less_equal(first.key())) {
                let (epoch, (capability, mut loads)) = whole.remove_entry();
                loads.sort_unstable_by_key(|load| load.rank);
                output
                    .session(&capability)
                    .give_iterator(loads.into_iter().flat_map(|load| step(epoch, load)));
            }
        }
    })
}
