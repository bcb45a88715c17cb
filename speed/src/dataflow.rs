//! The ingest dataflow. Its timestamp is the epoch.
//!
//! ```text
//! decode (any worker) ─▶ admit (worker 0, in order) ─▶ append (the series' worker, in order)
//! ```
//!
//! The last two stages wait for an epoch to be whole and sort it by rank, so the order in which the
//! exchange delivers never shows. Only the sequencer moves the frontier: no idle source can hold it.
//! So an epoch can be decoded while the journal syncs it, and still leave no trace if that fails.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, TryRecvError};
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{AllocatorBuilder, Hooks, WorkerGuards};
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::Probe;
use timely::dataflow::operators::generic::Operator;
use timely::dataflow::{InputHandle, ProbeHandle};
use timely::worker::Worker;
use weir_core::Epoch;
use weir_core::order::{Flow, Ranked, in_order};
use weir_core::pipeline::{Admission, Batch, Decoder, Piece};
use weir_core::rows::Rows;

use crate::publish::{Publisher, Ticket};
use crate::sealer::Frozen;
use crate::shared::Shared;

enum Dispatch {
    Pieces(Epoch, Vec<Ranked<Piece>>),
    /// The ticket is for worker 0.
    Close(Epoch, Option<Ticket>),
}

pub(crate) struct Workers {
    senders: Vec<Sender<Dispatch>>,
    guards: WorkerGuards<()>,
    /// How many pieces have been dealt out.
    dealt: usize,
    /// How many workers there are in all members.
    shards: usize,
}

impl Workers {
    /// The queues need no bound of their own: the gate limits what is in them.
    pub fn start(shared: &Arc<Shared>, sealer: Sender<Frozen>) -> Workers {
        let count = shared.options.workers;
        let (senders, receivers): (Vec<_>, Vec<_>) =
            (0..count).map(|_| crossbeam_channel::unbounded()).unzip();
        let (own, shards) = (shared.clone(), shared.shards());
        let work = move |worker: &mut Worker| {
            own.watched(|| run(worker, &own, &receivers[worker.index() % count], &sealer))
        };
        let guards = match shared.group.as_ref().filter(|_| shards > count) {
            None => timely::execute(timely::Config::process(count), work),
            Some(group) => {
                let hooks = Hooks::default();
                let local = ProcessBuilder::new_typed_vector(count, hooks.refill.clone(), None);
                let (builders, network) = initialize_networking_from_sockets(
                    local,
                    group.take_sockets(),
                    group.member(),
                    count,
                    hooks,
                )
                .expect("threads can start");
                let builders = builders.into_iter().map(AllocatorBuilder::Tcp).collect();
                timely::execute::execute_from(builders, Box::new(network), Default::default(), work)
            }
        };
        Workers { senders, guards: guards.expect("threads can start"), dealt: 0, shards }
    }

    /// Closes their input, and leaves them to end with the process. Only then can those of a group end.
    pub fn leave(self) {
        drop(self.senders);
        self.guards.guards().iter().for_each(|guard| guard.thread().unpark());
        std::mem::forget(self.guards);
    }

    /// Deals out pieces of an epoch, each with the index of its input, and gives their ranks.
    pub fn deal(&mut self, epoch: Epoch, pieces: Vec<(usize, Piece)>) -> Range<usize> {
        let mut hands: Vec<Vec<Ranked<Piece>>> = self.senders.iter().map(|_| Vec::new()).collect();
        let ranks = self.dealt..self.dealt + pieces.len();
        for (rank, (input, load)) in ranks.clone().zip(pieces) {
            let (worker, local) = (rank % self.shards, self.senders.len());
            let load = if worker < local { load } else { load.detached() };
            hands[worker % local].push(Ranked { rank, input, worker, load });
        }
        for (worker, hand) in hands.into_iter().enumerate().filter(|(_, hand)| !hand.is_empty()) {
            self.send(worker, Dispatch::Pieces(epoch, hand));
        }
        self.dealt = ranks.end;
        ranks
    }

    pub fn close(&self, epoch: Epoch, ticket: Ticket) {
        let mut ticket = Some(ticket);
        (0..self.senders.len()).for_each(|worker| self.send(worker, Dispatch::Close(epoch, ticket.take())));
    }

    fn send(&self, worker: usize, dispatch: Dispatch) {
        self.senders[worker].send(dispatch).ok();
        self.guards.guards()[worker].thread().unpark();
    }

    /// Returns once every dispatched epoch is visible.
    pub fn finish(self) {
        if self.shards > self.senders.len() {
            // The followers would take the end of the dataflow for a fault, and the last seal has waited for them.
            return std::mem::forget(self);
        }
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
            (Ok(Dispatch::Pieces(epoch, pieces)), Some(input)) => {
                input.advance_to(epoch);
                pieces.into_iter().for_each(|piece| input.send(piece));
                input.flush();
                worker.step();
            }
            (Ok(Dispatch::Close(epoch, ticket)), Some(input)) => {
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
    pieces.unary(Exchange::new(|piece: &Ranked<Piece>| piece.worker as u64), "decode", |_, _| {
        let mut decoder = Decoder::default();
        move |input, output| {
            input.for_each(|capability, pieces| {
                let capability =
                    capability.retain_least(output.output_index()).expect("pieces have an epoch");
                let catalog = shared.hot.catalog_of(*capability.time());
                for Ranked { rank, input, worker, load } in pieces.drain(..) {
                    let load = decoder.decode(&catalog.rules, &load);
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
) -> Flow<'scope, Arc<Rows>> {
    let workers = shared.shards();
    let mut admission = Admission::new(workers, shared.options.series);
    in_order(
        batches,
        "admit",
        |_| 0,
        move |epoch, mut batch| {
            if shared.is_void(batch.rank) {
                admission.pass_over(batch.worker, &mut batch.load);
                return Vec::new();
            }
            let dealt = admission.admit(batch.worker, &mut batch.load, || shared.deep.registry().write());
            batch.load.rejects.iter_mut().for_each(|reject| reject.epoch = epoch);
            publisher.borrow_mut().note(epoch, batch.input, &batch.load);
            if !batch.load.rejects.is_empty() {
                shared.hot.generation_of(epoch).keep_rejects(std::mem::take(&mut batch.load.rejects));
            }
            let apart = workers > shared.options.workers;
            let dealt = if apart { batch.deal_apart(&dealt, workers) } else { batch.deal(dealt, workers) };
            for rows in dealt.iter().take(if apart { workers } else { 1 }) {
                publisher.borrow_mut().note_rows(epoch, rows.load.clone());
            }
            dealt
        },
    )
}

fn append<'scope>(rows: Flow<'scope, Arc<Rows>>, shared: Arc<Shared>) -> Flow<'scope, ()> {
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
