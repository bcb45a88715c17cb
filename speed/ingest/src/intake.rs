//! All that a connector has of the speed layer: its way into the sequencer, its stored positions, and its status.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::oneshot;
use weir_catalog::Catalog;
use weir_format::record::{Input, Positions};
use weir_model::time::Nanos;
use weir_store::Stop;

use crate::group::Share;
use crate::recall::{Recall, Recalled, recall};
use crate::sequencer::Command;
use crate::shared::Shared;
use crate::{Outcome, Result, SourceState, stopping};

/// How large a connector should make its inputs. An input is decoded by one worker, and a write holds several.
pub const INPUT_BYTES: usize = 128 << 10;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Progress {
    pub state: SourceState,
    pub reason: Option<String>,
    pub lag: Option<u64>,
}

impl Progress {
    pub fn connecting(to: &str) -> Progress {
        Progress {
            state: SourceState::Waiting,
            reason: Some(format!("connecting to {to}")),
            lag: None,
        }
    }

    /// Of two members together: the worse state, and the sum of their lags if both are known.
    pub fn merge(self, other: Progress) -> Progress {
        let lag = self.lag.zip(other.lag).map(|(one, other)| one + other);
        let worse = if other.state > self.state {
            other
        } else {
            self
        };
        Progress { lag, ..worse }
    }
}

pub struct Intake {
    shared: Arc<Shared>,
    source: Arc<str>,
    stop: Stop,
    progress: Mutex<Progress>,
    /// Held through [`Intake::store`], so that closing can wait for it.
    storing: Mutex<()>,
}

/// A write that the sequencer has been given.
pub struct PendingWrite(oneshot::Receiver<Result<Outcome>>);

impl PendingWrite {
    /// Returns once it is durable and visible.
    pub fn wait(self) -> Result<()> {
        self.0.blocking_recv().map_err(stopping)??;
        Ok(())
    }
}

impl Intake {
    pub(crate) fn new(shared: &Arc<Shared>, source: &str, progress: Progress) -> Arc<Intake> {
        Arc::new(Intake {
            shared: shared.clone(),
            source: source.into(),
            stop: Stop::default(),
            progress: progress.into(),
            storing: Mutex::default(),
        })
    }

    pub fn source(&self) -> &Arc<str> {
        &self.source
    }

    /// The present one. A source's rules may change while its connector runs.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.shared.hot.catalog()
    }

    pub fn share(&self) -> Share {
        self.shared.share()
    }

    /// As of the last epoch in the journal.
    pub fn stored_positions(&self) -> Positions {
        self.shared.stored_positions(&self.source)
    }

    /// One page of the records that this source has stored. It may read a whole raw chunk.
    pub fn recall(&self, asked: &Recall) -> Result<Recalled> {
        recall(&self.shared, &self.source, asked)
    }

    /// The version of the store that has every commit so far.
    pub fn store_version(&self) -> u64 {
        self.shared.deep.version().version
    }

    /// Whether a power cut can no longer take that version back.
    pub fn has_synced(&self, version: u64) -> bool {
        version <= self.shared.deep.synced_version()
    }

    pub fn now(&self) -> Nanos {
        self.shared.deep.clock().now()
    }

    pub fn instant(&self) -> Instant {
        self.shared.deep.clock().instant()
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.is_requested()
    }

    /// Waits, and says whether to go on.
    pub fn pause(&self, duration: Duration) -> bool {
        self.stop.pause(duration)
    }

    /// Starts a thread that must end by itself. If it panics, the layer fails.
    pub fn spawn(&self, name: &str, work: impl FnOnce() + Send + 'static) {
        self.shared.spawn(name, work);
    }

    /// Logs the reason if the state has changed.
    pub fn report(&self, state: SourceState, reason: Option<String>) {
        let mut progress = self.progress.lock();
        if progress.state != state
            && let Some(reason) = &reason
        {
            tracing::warn!("source {}: {reason}", self.source);
        }
        progress.state = state;
        progress.reason = reason;
    }

    /// For a state that is entered again at every round, and would fill the log.
    pub fn report_without_logging(&self, state: SourceState, reason: String) {
        let mut progress = self.progress.lock();
        progress.state = state;
        progress.reason = Some(reason);
    }

    pub fn report_lag(&self, lag: Option<u64>) {
        self.progress.lock().lag = lag;
    }

    pub(crate) fn progress(&self) -> Progress {
        self.progress.lock().clone()
    }

    /// The inputs go into one epoch, all or none. It waits for room, which is how a full hot index pauses the source.
    pub fn send(&self, inputs: Vec<Input>) -> Result<PendingWrite> {
        let bytes = inputs.iter().map(|input| input.messages.len()).sum();
        let began = self.instant();
        let permit = loop {
            let busy = match self.shared.reserve(bytes) {
                Ok(permit) => break permit,
                Err(busy) => busy,
            };
            if !self.pause(Duration::from_millis(2)) {
                return Err(busy);
            }
            if self.instant() - began > Duration::from_secs(1) {
                self.report(SourceState::Waiting, Some(format!("paused: {busy}")));
            }
        };
        Ok(PendingWrite(
            self.shared
                .ask(|reply| Command::Write(inputs, permit, reply)),
        ))
    }

    /// Returns once the inputs are durable and visible.
    pub fn store(&self, inputs: Vec<Input>) -> Result<()> {
        let _storing = self.storing.lock();
        if self.is_stopped() {
            return Err(stopping(()));
        }
        self.send(inputs)?.wait()
    }

    pub(crate) fn request_stop(&self) {
        self.stop.request();
    }

    /// Returns once nothing more can be [stored](Intake::store), however long the source takes to notice.
    pub(crate) fn close(&self) {
        self.request_stop();
        drop(self.storing.lock());
    }
}
