//! Time and waiting, passed in so that tests can supply their own.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::{Condvar, Mutex};
use weir_model::time::Nanos;

pub trait Clock: Send + Sync {
    /// The wall time, which can jump either way.
    fn now(&self) -> Nanos;

    /// The monotonic time, for deadlines, leases and back-off.
    fn instant(&self) -> Instant {
        Instant::now()
    }
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Nanos {
        SystemTime::UNIX_EPOCH
            .elapsed()
            .map_or(0, |since| since.as_nanos() as Nanos)
    }
}

/// A request to stop, which also cuts short the waits of those who hold a copy.
#[derive(Clone, Default)]
pub struct Stop(Arc<StopSignal>);

#[derive(Default)]
struct StopSignal {
    requested: Mutex<bool>,
    changed: Condvar,
}

impl Stop {
    pub fn request(&self) {
        *self.0.requested.lock() = true;
        self.0.changed.notify_all();
    }

    pub fn is_requested(&self) -> bool {
        *self.0.requested.lock()
    }

    /// Waits, and says whether to go on.
    pub fn pause(&self, duration: Duration) -> bool {
        let mut requested = self.0.requested.lock();
        self.0
            .changed
            .wait_while_for(&mut requested, |requested| !*requested, duration);
        !*requested
    }
}

/// Lets other threads go before this one and those that it starts. Against a busy thread it gets two
/// fifths of a core at 2, and a tenth at 10.
pub fn lower_priority(niceness: i32) {
    // Elsewhere the call would slow the whole process.
    if cfg!(target_os = "linux") {
        #[expect(unsafe_code, reason = "the call takes no pointer")]
        let _ = unsafe { libc::nice(niceness) };
    }
}
