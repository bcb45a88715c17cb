//! Notices that the store has been taken over or has gone back, and releases the journal as seals settle.

use std::time::Duration;

use weir_model::Epoch;
use weir_store::{Error, Result, Stop};

use crate::shared::Shared;

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(super) fn run(shared: &Shared, done: &Stop) -> Result<()> {
    let mut releasable = 0;
    let mut released = 0;
    while done.pause(LOOK_EVERY) {
        match look(shared, &mut releasable) {
            Ok(()) | Err(Error::Unavailable { .. }) => {}
            Err(error) => return Err(error),
        }
        if releasable > released {
            // What a failure leaves goes with the next release.
            if let Err(error) = shared.journal().release(releasable) {
                tracing::warn!("{error}");
            }
            released = releasable;
        }
    }
    Ok(())
}

fn look(shared: &Shared, releasable: &mut Epoch) -> Result<()> {
    shared.deep.check_writer()?;
    shared.deep.confirm_sync()?;
    while let Some(through) = shared.deep.settle()? {
        *releasable = through;
    }
    Ok(())
}
