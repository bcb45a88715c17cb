//! The end of the dataflow: once every shard has an epoch, it becomes visible and its writers hear back.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crossbeam_channel::Sender;
use weir_catalog::Catalog;
use weir_core::Epoch;
use weir_core::format::reject::Reject;
use weir_core::pipeline::{Batch, Counts};
use weir_core::rows::Rows;

use crate::sealer::Frozen;
use crate::sequencer::{Command, Reply};
use crate::shared::Shared;
use crate::{Generation, Outcome, Permit};

/// How many rejects a writer is told of.
const TOLD_REJECTS: usize = 20;

/// The writer of some consecutive inputs of an epoch. A replayed epoch has nobody to tell.
pub(crate) struct Waiter {
    pub inputs: usize,
    pub permit: Option<Permit>,
    pub reply: Option<Reply<Outcome>>,
}

/// What to do when an epoch is whole.
pub(crate) enum Ticket {
    Epoch { epoch: Epoch, sources: Vec<Arc<str>>, introduces: Option<Arc<Catalog>>, waiters: Vec<Waiter> },
    Frozen(Arc<Generation>),
}

pub(crate) struct Publisher {
    shared: Arc<Shared>,
    sealer: Sender<Frozen>,
    pub tickets: VecDeque<Ticket>,
    outcomes: BTreeMap<(Epoch, usize), Outcome>,
    rows: BTreeMap<Epoch, Vec<Arc<Rows>>>,
}

impl Outcome {
    fn add(&mut self, counts: Counts, rejects: &[Reject]) {
        self.counts += counts;
        self.rejects.extend(rejects.iter().take(TOLD_REJECTS - self.rejects.len()).cloned());
    }
}

impl Publisher {
    pub fn new(shared: Arc<Shared>, sealer: Sender<Frozen>) -> Publisher {
        Publisher {
            shared,
            sealer,
            tickets: VecDeque::new(),
            outcomes: BTreeMap::new(),
            rows: BTreeMap::new(),
        }
    }

    pub fn note(&mut self, epoch: Epoch, input: usize, batch: &Batch) {
        self.outcomes.entry((epoch, input)).or_default().add(batch.counts, &batch.rejects);
    }

    pub fn note_rows(&mut self, epoch: Epoch, rows: Arc<Rows>) {
        self.rows.entry(epoch).or_default().push(rows);
    }

    pub fn publish(&mut self, is_whole: impl Fn(Epoch) -> bool) {
        // A freeze is queued behind its last epoch, so it has no wait of its own.
        let due = |ticket: &mut Ticket| !matches!(ticket, Ticket::Epoch { epoch, .. } if !is_whole(*epoch));
        while let Some(ticket) = self.tickets.pop_front_if(due) {
            match ticket {
                Ticket::Frozen(generation) => drop(self.sealer.send(Frozen { generation })),
                Ticket::Epoch { epoch, sources, introduces, waiters } => {
                    self.shared.hot.publish(epoch, introduces);
                    self.shared.changes.announce(epoch, self.rows.remove(&epoch).unwrap_or_default());
                    self.answer(epoch, &sources, waiters);
                    if self.shared.hot.generation_of(epoch).is_full(&self.shared.options) {
                        self.shared.commands.send(Command::Look).ok();
                    }
                }
            }
        }
    }

    fn answer(&mut self, epoch: Epoch, sources: &[Arc<str>], waiters: Vec<Waiter>) {
        let now = self.shared.deep.clock().now();
        let mut inputs = sources.iter().enumerate();
        for Waiter { inputs: count, permit, reply } in waiters {
            let mut total = Outcome::default();
            for (input, source) in inputs.by_ref().take(count) {
                let outcome = self.outcomes.remove(&(epoch, input)).unwrap_or_default();
                total.add(outcome.counts, &outcome.rejects);
                if reply.is_some() {
                    self.shared.tallies.lock().entry(source.clone()).or_default().add(outcome.counts, now);
                }
            }
            drop(permit);
            if let Some(reply) = reply {
                reply.send(Ok(total)).ok();
            }
        }
    }
}
