//! A reader's hold on one version. It keeps that version's objects, and gives no way to commit.

use std::sync::Arc;

use weir_model::time::Nanos;

use super::DeepStore;
use crate::StoreVersion;
use crate::manifest::Manifest;

/// A version whose objects stay until the pin is dropped or its time is up.
pub struct Pin {
    /// Only for unpinning. Whoever could reach it could commit.
    deep: Arc<DeepStore>,
    id: u64,
    pinned: Arc<StoreVersion>,
}

/// What the collector knows of a pin.
pub(super) struct PinRecord {
    pub version: u64,
    pub deadline: Nanos,
}

impl std::ops::Deref for Pin {
    type Target = StoreVersion;

    fn deref(&self) -> &StoreVersion {
        &self.pinned
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.deep.state.lock().pins.remove(&self.id);
    }
}

impl DeepStore {
    pub fn pin(self: &Arc<Self>, lifetime: Nanos) -> Pin {
        let deadline = self.clock.now().saturating_add(lifetime);
        let mut state = self.state.lock();
        state.next_pin += 1;
        let id = state.next_pin;
        let pinned = state.current.clone();
        let version = pinned.version;
        state.pins.insert(id, PinRecord { version, deadline });
        Pin {
            deep: self.clone(),
            id,
            pinned,
        }
    }

    /// The lists of a version that the writer has pinned for this member.
    pub fn pin_of_writer(self: &Arc<Self>, manifest: Manifest) -> Pin {
        Pin {
            deep: self.clone(),
            id: 0,
            pinned: Arc::new(StoreVersion::of_lists(manifest)),
        }
    }
}
