//! What the threads of the speed layer have in common, and how the failure of one is noticed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam_channel::Sender;
use parking_lot::Mutex;
use tokio::sync::watch;
use weir_core::format::record::{Input, Positions};
use weir_store::Deep;
use weir_store::journal::Journal;

use crate::Options;
use crate::changes::Changes;
use crate::gate::Gate;
use crate::hot::Hot;
use crate::sealer::Seals;
use crate::sequencer::Command;
use crate::status::Tally;

pub(crate) struct Shared {
    pub options: Options,
    pub deep: Arc<Deep>,
    pub journal: Arc<dyn Journal>,
    pub hot: Hot,
    pub gate: Arc<Gate>,
    pub changes: Arc<Changes>,
    pub commands: Sender<Command>,
    pub seals: Seals,
    /// Each source's positions as of the last epoch in the journal.
    pub positions: Mutex<BTreeMap<String, Positions>>,
    /// Each source's last input, for previews.
    pub samples: Mutex<BTreeMap<Arc<str>, Input>>,
    pub tallies: Mutex<BTreeMap<Arc<str>, Tally>>,
    /// The ranks of pieces that were dealt out for an epoch that the journal then refused.
    pub void: Mutex<Vec<Range<usize>>>,
    /// Why the process must stop, once it must.
    pub failure: watch::Sender<Option<String>>,
}

impl Shared {
    pub fn fail(&self, reason: String) {
        self.failure.send_if_modified(|failure| failure.is_none() && failure.replace(reason).is_none());
    }

    /// Ranks must be asked about in order.
    pub fn is_void(&self, rank: usize) -> bool {
        let mut void = self.void.lock();
        void.retain(|ranks| ranks.end > rank);
        void.iter().any(|ranks| ranks.contains(&rank))
    }

    pub fn has_failed(&self) -> bool {
        self.failure.borrow().is_some()
    }

    /// Runs `work`, and fails the layer if it panics.
    pub fn watched<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Watch<'a>(&'a Shared);
        impl Drop for Watch<'_> {
            fn drop(&mut self) {
                if std::thread::panicking() {
                    self.0.fail(format!(
                        "thread {:?} has died; start Weir again",
                        std::thread::current().name().unwrap_or("?")
                    ));
                }
            }
        }
        let _watch = Watch(self);
        work()
    }

    pub fn spawn(self: &Arc<Self>, name: &str, work: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
        let shared = self.clone();
        std::thread::Builder::new()
            .name(name.to_owned())
            .spawn(move || shared.watched(work))
            .expect("a thread can start")
    }
}
