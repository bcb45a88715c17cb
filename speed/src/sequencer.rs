//! The sequencer decides the one order. It groups what is waiting into an epoch, makes that durable,
//! and only then lets the dataflow store it. It also says where each generation ends.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};
use tokio::sync::oneshot;
use weir_catalog::Catalog;
use weir_core::Epoch;
use weir_core::format::record::{Body, Input, Record, advance};
use weir_core::pipeline::Piece;
use weir_core::time::Nanos;

use crate::dataflow::Workers;
use crate::publish::{Ticket, Waiter};
use crate::shared::Shared;
use crate::{Generation, Outcome, Permit, Result};

/// How often the age of the open generation is looked at.
const TICK: Duration = Duration::from_millis(100);
const SAMPLE_BYTES: usize = 4 << 20;

pub(crate) type Reply<T> = oneshot::Sender<Result<T>>;

pub(crate) enum Command {
    /// Inputs that go into one epoch, all or none.
    Write(Vec<Input>, Permit, Reply<Outcome>),
    Catalog(Arc<Catalog>, Reply<Outcome>),
    /// Freezes the open generation, and gives the last epoch.
    Freeze(Reply<Epoch>),
    /// The open generation may have become full.
    Look,
    Stop,
}

pub(crate) struct Sequencer {
    shared: Arc<Shared>,
    workers: Workers,
    last: Epoch,
    catalog: Arc<Catalog>,
    /// The open generation, and when its first epoch arrived.
    open: Option<(Arc<Generation>, Nanos)>,
    /// Whether the last append failed.
    failing: bool,
}

impl Sequencer {
    pub fn new(shared: Arc<Shared>, workers: Workers) -> Sequencer {
        let pin = shared.hot.pin();
        Sequencer { shared, workers, last: pin.epoch, catalog: pin.catalog, open: None, failing: false }
    }

    pub fn run(mut self, commands: &Receiver<Command>) {
        let mut held = None;
        loop {
            match held.take().map_or_else(|| commands.recv_timeout(TICK), Ok) {
                Ok(first @ Command::Write(..)) => held = self.write_group(first, commands),
                Ok(Command::Catalog(catalog, reply)) => {
                    let json = catalog.to_stored().to_string();
                    self.sequence(
                        Body::Catalog(json.into()),
                        Some(catalog),
                        vec![Waiter { inputs: 0, permit: None, reply: Some(reply) }],
                    );
                }
                Ok(Command::Freeze(reply)) => {
                    self.freeze();
                    reply.send(Ok(self.last)).ok();
                }
                Ok(Command::Look) | Err(RecvTimeoutError::Timeout) => {}
                Ok(Command::Stop) | Err(RecvTimeoutError::Disconnected) => return self.workers.finish(),
            }
            self.freeze_if_full();
            self.freeze_if_old();
        }
    }

    /// Makes one epoch of the writes that are waiting. Gives back the first other command it meets.
    fn write_group(&mut self, first: Command, commands: &Receiver<Command>) -> Option<Command> {
        let (mut inputs, mut waiters, mut next) = (Vec::new(), Vec::new(), Some(first));
        while let Some(Command::Write(more, permit, reply)) = next {
            waiters.push(Waiter { inputs: more.len(), permit: Some(permit), reply: Some(reply) });
            inputs.extend(more);
            next = commands.try_recv().ok();
        }
        self.sequence(Body::Inputs(inputs), None, waiters);
        next
    }

    fn sequence(&mut self, body: Body, introduces: Option<Arc<Catalog>>, waiters: Vec<Waiter>) {
        let catalog = introduces.as_ref().unwrap_or(&self.catalog).version();
        let record = Record { epoch: self.last + 1, arrival: self.shared.deep.clock().now(), catalog, body };
        // Void pieces wait for the epoch that takes their place, so a journal that keeps failing gets no more.
        let early = (self.open.is_some() && !self.failing).then(|| self.deal(&record));
        // A replaced writer must not acknowledge what its store will never take.
        let journaled = if self.shared.has_failed() {
            Err(weir_store::Error::Stopping)
        } else {
            self.shared.journal().append(&record)
        };
        self.failing = journaled.is_err();
        match journaled {
            Ok(()) if early.is_some() => self.close(&record, introduces, waiters),
            Ok(()) => self.advance(&record, introduces, waiters),
            Err(error) => {
                self.shared.void.lock().extend(early);
                tracing::error!("{error}");
                if !matches!(error, weir_store::Error::Unavailable { .. } | weir_store::Error::Stopping) {
                    self.shared.fail(error.to_string());
                }
                waiters
                    .into_iter()
                    .filter_map(|waiter| waiter.reply)
                    .for_each(|reply| drop(reply.send(Err(error.clone().into()))));
            }
        }
    }

    /// Sends a durable epoch on its way, whether it is new or replayed.
    pub fn advance(&mut self, record: &Record, introduces: Option<Arc<Catalog>>, waiters: Vec<Waiter>) {
        self.open.get_or_insert_with(|| {
            let (shards, group) = (self.shared.shards(), self.shared.leading());
            let generation = self.shared.hot.open(record.epoch, self.catalog.clone(), shards, group.cloned());
            group.into_iter().for_each(|group| group.open(&generation));
            (generation, record.arrival)
        });
        self.deal(record);
        self.close(record, introduces, waiters);
    }

    fn deal(&mut self, record: &Record) -> Range<usize> {
        let pieces = record.inputs().iter().enumerate().flat_map(|(index, input)| {
            Piece::split(input, record.arrival, &self.catalog.rules)
                .into_iter()
                .map(move |piece| (index, piece))
        });
        self.workers.deal(record.epoch, pieces.collect())
    }

    fn close(&mut self, record: &Record, introduces: Option<Arc<Catalog>>, waiters: Vec<Waiter>) {
        self.last = record.epoch;
        let (generation, _) = self.open.as_ref().expect("an epoch is dealt out in an open generation");
        for input in record.inputs() {
            generation.journal_bytes.fetch_add(input.messages.len() as u64 + 64, Ordering::Relaxed);
            if !input.positions.is_empty() {
                advance(
                    self.shared.positions.lock().entry(input.source.to_string()).or_default(),
                    &input.positions,
                );
            }
            if !input.source.is_empty() && (1..SAMPLE_BYTES).contains(&input.messages.len()) {
                self.shared.samples.lock().insert(input.source.clone(), input.clone());
            }
        }
        let sources = record.inputs().iter().map(|input| input.source.clone()).collect();
        self.workers.close(
            record.epoch,
            Ticket::Epoch { epoch: record.epoch, sources, introduces: introduces.clone(), waiters },
        );
        if let Some(catalog) = introduces {
            self.shared.positions.lock().retain(|source, _| catalog.definitions.sources.contains_key(source));
            self.catalog = catalog;
            self.freeze();
        }
    }

    pub fn freeze_if_full(&mut self) {
        if self.open.as_ref().is_some_and(|(generation, _)| generation.is_full(&self.shared.options)) {
            self.freeze();
        }
    }

    fn freeze_if_old(&mut self) {
        let age = |since: Nanos| Duration::from_nanos((self.shared.deep.clock().now() - since).max(0) as u64);
        if self.open.as_ref().is_some_and(|(_, since)| age(*since) >= self.shared.options.seal_every) {
            self.freeze();
        }
    }

    fn freeze(&mut self) {
        if let Some((generation, _)) = self.open.take() {
            generation.last.set(self.last).expect("a generation freezes once");
            self.shared.journal().cut();
            self.workers.close(self.last, Ticket::Frozen(generation));
        }
    }
}
