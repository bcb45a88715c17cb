//! Seals frozen generations, oldest first: segments, rejects, raw messages and source positions go
//! into the deep store in one commit. Only then are the generation and its journal let go.

mod commit;
mod segments;

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use parking_lot::{Condvar, Mutex};
use weir_hot::Generation;
use weir_model::Epoch;
use weir_store::{Error, Result, Stop};

use crate::shared::Shared;
use commit::Seal;
pub(crate) use segments::{Named, Sealed, upload_segments};

/// How often an idle writer looks whether another has taken over the store.
const FENCE_CHECK: Duration = Duration::from_secs(1);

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

pub(crate) struct Seals {
    status: Mutex<SealStatus>,
    changed: Condvar,
}

impl Seals {
    pub fn new(through: Epoch) -> Seals {
        let status = SealStatus {
            through,
            ..SealStatus::default()
        };
        Seals {
            status: Mutex::new(status),
            changed: Condvar::new(),
        }
    }

    pub fn status(&self) -> SealStatus {
        self.status.lock().clone()
    }

    fn update(&self, change: impl FnOnce(&mut SealStatus)) {
        change(&mut self.status.lock());
        self.changed.notify_all();
    }

    /// Waits until `epoch` is sealed, or an attempt fails.
    pub fn wait(&self, epoch: Epoch, timeout: Duration) -> Result<()> {
        let mut status = self.status.lock();
        let failed = status.failed;
        self.changed.wait_while_for(
            &mut status,
            |status| status.through < epoch && status.failed == failed,
            timeout,
        );
        if status.through >= epoch {
            return Ok(());
        }
        Err(status.error.clone().unwrap_or_else(|| Error::Unavailable {
            doing: "seal".to_owned(),
            cause: format!("the store has not answered in {timeout:?}"),
        }))
    }
}

pub(crate) fn run(shared: &Shared, frozen: &Receiver<Frozen>, stop: &Stop) {
    // Writers wait for the workers, so those go first, and sealing fills their waits for the disk.
    weir_store::lower_priority(2);
    let outcome = loop {
        let step = match frozen.recv_timeout(FENCE_CHECK) {
            Ok(frozen) => seal(shared, &frozen.generation, stop),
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

/// Tries again for as long as the store is unavailable.
fn seal(shared: &Shared, generation: &Generation, stop: &Stop) -> Result<()> {
    let last = generation.last().expect("the generation is frozen");
    let mut wait = Duration::from_millis(50);
    loop {
        let began = Instant::now();
        let Err(error) = Seal::new(shared, generation, last).commit() else {
            shared.hot.retire_oldest();
            if let Err(error) = shared.journal().release(last) {
                tracing::warn!("{error}");
            }
            shared.seals.update(|status| {
                status.through = last;
                status.done += 1;
                status.seconds += began.elapsed().as_secs_f64();
                status.error = None;
            });
            return Ok(());
        };
        shared.seals.update(|status| {
            status.failed += 1;
            status.error = Some(error.clone());
        });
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
