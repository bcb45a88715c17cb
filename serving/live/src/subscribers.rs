//! Bounds the number of subscriptions, and the buckets that they remember together.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::Live;
use crate::error::{Error, Result};

/// At about 40 bytes each.
const MOST_BUCKETS: usize = 10_000_000;

#[derive(Default)]
pub(crate) struct Subscribers {
    count: AtomicUsize,
    buckets: AtomicUsize,
}

/// One of the subscriptions that `--max-subscribers` allows, and the buckets that it is charged for.
pub struct SubscriberPermit {
    live: Arc<Live>,
    buckets: usize,
}

impl Live {
    pub fn subscribers(&self) -> usize {
        self.subscribers.count.load(Relaxed)
    }

    /// Fails if there are `limit` already.
    pub fn admit_subscriber(self: &Arc<Self>, limit: usize) -> Result<SubscriberPermit> {
        let others = self.subscribers.count.fetch_add(1, Relaxed);
        // Made before the check, so that its drop takes back the count of one that is refused.
        let permit = SubscriberPermit {
            live: self.clone(),
            buckets: 0,
        };
        if others >= limit {
            return Err(Error::TooManySubscribers { limit });
        }
        Ok(permit)
    }
}

impl SubscriberPermit {
    /// `buckets` is all that its subscription remembers.
    pub fn charge(&mut self, buckets: usize) -> Result<()> {
        let total = &self.live.subscribers.buckets;
        let before = std::mem::replace(&mut self.buckets, buckets);
        total.fetch_add(buckets.wrapping_sub(before), Relaxed);
        if buckets > before && total.load(Relaxed) > MOST_BUCKETS {
            return Err(Error::TooManyBuckets {
                limit: MOST_BUCKETS,
            });
        }
        Ok(())
    }
}

impl Drop for SubscriberPermit {
    fn drop(&mut self) {
        self.live.subscribers.count.fetch_sub(1, Relaxed);
        self.live
            .subscribers
            .buckets
            .fetch_sub(self.buckets, Relaxed);
    }
}
