//! A source's way into the sequencer, and what it says of itself meanwhile.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::oneshot;
use weir_core::format::record::Input;
use weir_store::Stop;

use crate::sequencer::Command;
use crate::shared::Shared;
use crate::{Outcome, Result, SourceState, stopping};

/// An input is decoded by one worker, and a write holds several.
pub(crate) const INPUT_BYTES: usize = 128 << 10;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Progress {
    pub state: SourceState,
    pub reason: Option<String>,
    pub lag: Option<u64>,
}

impl Progress {
    pub fn connecting(to: &str) -> Progress {
        Progress { state: SourceState::Waiting, reason: Some(format!("connecting to {to}")), lag: None }
    }
}

pub(crate) struct Intake {
    pub shared: Arc<Shared>,
    pub source: Arc<str>,
    pub stop: Stop,
    pub progress: Mutex<Progress>,
    storing: Mutex<()>,
}

impl Intake {
    pub fn new(shared: &Arc<Shared>, source: &str, progress: Progress) -> Arc<Intake> {
        let (stop, storing) = Default::default();
        Arc::new(Intake {
            shared: shared.clone(),
            source: source.into(),
            stop,
            progress: progress.into(),
            storing,
        })
    }

    pub fn report(&self, state: SourceState, reason: Option<String>) {
        let mut progress = self.progress.lock();
        if let Some(reason) = reason.as_ref().filter(|_| progress.state != state) {
            tracing::warn!("source {}: {reason}", self.source);
        }
        (progress.state, progress.reason) = (state, reason);
    }

    /// Waits for room, which is how a full hot index pauses the source.
    pub fn send(&self, inputs: Vec<Input>) -> Result<oneshot::Receiver<Result<Outcome>>> {
        let (bytes, began) = (inputs.iter().map(|input| input.messages.len()).sum(), Instant::now());
        loop {
            match self.shared.reserve(bytes) {
                Ok(permit) => return Ok(self.shared.ask(|reply| Command::Write(inputs, permit, reply))),
                Err(busy) if !self.stop.pause(Duration::from_millis(2)) => return Err(busy),
                Err(busy) if began.elapsed() > Duration::from_secs(1) => {
                    self.report(SourceState::Waiting, Some(format!("paused: {busy}")))
                }
                Err(_) => {}
            }
        }
    }

    /// Returns once the inputs are durable and visible.
    pub fn store(&self, inputs: Vec<Input>) -> Result<()> {
        let _storing = self.storing.lock();
        if self.stop.is_requested() {
            return Err(stopping(()));
        }
        self.send(inputs)?.blocking_recv().map_err(stopping)?.map(drop)
    }

    /// Returns once nothing more can be [stored](Intake::store), however long the source takes to notice.
    pub fn close(&self) {
        self.stop.request();
        drop(self.storing.lock());
    }
}
