//! The lease that says which of several processes may write and serve. No clocks are compared.
//!
//! The holder moves the head several times in each term, and stops serving a little before a term has
//! passed since it last began to. Another takes over only once it has seen the head stand still for a
//! whole term, with a write that is conditional on that head.

use std::sync::Weak;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::chain::{Chain, read_head};
use crate::store::Store;
use crate::{Result, Stop};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    /// Only one live process has this name, so a holder that starts again need not wait.
    pub holder: String,
    /// Where its peers reach it, if it has any.
    pub address: Option<String>,
    pub term: Duration,
}

impl Lease {
    /// The rest of the term allows for clocks that run at different rates.
    pub(crate) fn trusted_for(&self) -> Duration {
        self.term.mul_f64(0.8)
    }
}

/// What a process that wants the lease has seen.
#[derive(Default)]
pub struct Vigil(Option<(u64, Instant)>);

pub enum Tenure {
    Held(Lease),
    /// It may be claimed while the head is at this version, as it has been free to for so long.
    Free {
        version: u64,
        since: Duration,
    },
}

impl Vigil {
    pub fn look(&mut self, store: &dyn Store, holder: &str) -> Result<Tenure> {
        let head = read_head(store)?.unwrap_or_default();
        self.0.take_if(|(version, _)| *version != head.version);
        let (version, seen) = *self.0.get_or_insert((head.version, Instant::now()));
        Ok(match head.lease {
            Some(lease) if lease.holder == holder => Tenure::Free { version, since: Duration::MAX },
            Some(lease) if seen.elapsed() < lease.term => Tenure::Held(lease),
            lease => {
                Tenure::Free { version, since: seen.elapsed() - lease.map_or(Duration::ZERO, |it| it.term) }
            }
        })
    }
}

/// Renews until the store is closed, the lease is given up, or another writer has it.
pub(crate) fn keep(chain: &Weak<Mutex<Chain>>, term: Duration, stop: &Stop) {
    while stop.pause(term / 5) && chain.upgrade().is_some_and(|chain| chain.lock().renew().is_ok()) {}
}
