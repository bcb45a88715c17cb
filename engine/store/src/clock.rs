//! Time and waiting, passed in so that tests can supply their own.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::{Condvar, Mutex};
use weir_core::time::Nanos;

pub trait Clock: Send + Sync {
    fn now(&self) -> Nanos;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Nanos {
        SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as Nanos)
    }
}

/// A request to stop, which also cuts short the waits of those who hold a copy.
#[derive(Clone, Default)]
pub struct Stop(Arc<(Mutex<bool>, Condvar)>);

impl Stop {
    pub fn request(&self) {
        *self.0.0.lock() = true;
        self.0.1.notify_all();
    }

    pub fn is_requested(&self) -> bool {
        *self.0.0.lock()
    }

    /// Waits, and says whether to go on.
    pub fn pause(&self, duration: Duration) -> bool {
        let mut requested = self.0.0.lock();
        self.0.1.wait_while_for(&mut requested, |requested| !*requested, duration);
        !*requested
    }
}

/// Lets other threads go before this one and those that it starts. Against a busy thread it gets two
/// fifths of a core at 2, and a tenth at 10.
pub fn give_way(niceness: i32) {
    // Elsewhere the call would slow the whole process.
    if cfg!(target_os = "linux") {
        #[expect(unsafe_code, reason = "the call takes no pointer")]
        let _ = unsafe { libc::nice(niceness) };
    }
}
