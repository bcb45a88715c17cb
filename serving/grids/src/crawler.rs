//! Keeps one collection's index current, with at most one crawl of it at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::entry::FileAccess;
use crate::index::Index;

/// Requests cannot make crawls follow each other more closely than this.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

/// One collection, for as long as it keeps its path.
#[derive(Default)]
pub struct Crawler {
    index: Mutex<Option<Arc<Index>>>,
    /// When the last crawl ended, unless another is wanted at once.
    ended: Mutex<Option<Instant>>,
    running: AtomicBool,
}

impl Crawler {
    /// `None` until the first crawl has ended.
    pub fn index(&self) -> Option<Arc<Index>> {
        self.index.lock().clone()
    }

    /// Makes a crawl due at once, unless one has only just ended.
    pub fn request_crawl(&self, now: Instant) {
        let mut ended = self.ended.lock();
        if ended.is_some_and(|ended| now.duration_since(ended) > SHORTEST_PAUSE) {
            *ended = None;
        }
    }

    /// If it gives true, the caller must call [`Crawler::crawl`] and then [`Crawler::end`].
    pub fn begin_if_due(&self, every: Duration, now: Instant) -> bool {
        let ended = *self.ended.lock();
        let due = ended.is_none_or(|ended| now.duration_since(ended) >= every);
        due && !self.running.swap(true, Ordering::AcqRel)
    }

    /// Replaces the index, and raises `generation` if any file has changed.
    pub fn crawl(&self, path: &str, files: &FileAccess, generation: &AtomicU64) {
        let before = self.index().unwrap_or_default();
        let (index, changed) = before.crawl(path, files);
        *self.index.lock() = Some(Arc::new(index));
        generation.fetch_add(u64::from(changed), Ordering::Release);
    }

    pub fn end(&self, now: Instant) {
        *self.ended.lock() = Some(now);
        self.running.store(false, Ordering::Release);
    }
}
