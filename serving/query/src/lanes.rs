//! Spreads the parts of one wide query over the cores that are free. Results keep their order, so an
//! answer never depends on how many those were.

use std::sync::LazyLock;

use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::JoinHandle;

/// How far a lane may run ahead of its reader, in results.
const AHEAD: usize = 16;

/// How many threads one of so many running queries should use for so many parts.
pub(crate) fn count(running: usize, parts: usize) -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| {
        std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(16)
    });
    let share = *CORES / running.max(1);
    share.min(parts).max(1)
}

/// Maps every item. The caller's thread is one of the lanes.
pub(crate) fn map<T: Sync, U: Send>(
    lanes: usize,
    items: &[T],
    work: impl Fn(&T) -> U + Sync,
) -> Vec<U> {
    let all = |share: &[T]| share.iter().map(&work).collect::<Vec<U>>();
    let mut shares = items.chunks(items.len().div_ceil(lanes).max(1));
    let own = shares.next().unwrap_or_default();
    std::thread::scope(|scope| {
        let others: Vec<_> = shares.map(|share| scope.spawn(|| all(share))).collect();
        let mut results = all(own);
        for other in others {
            results.extend(
                other
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            );
        }
        results
    })
}

/// The results of each part in turn, made ahead of the reader and in bounded memory.
pub struct Lanes<T> {
    /// `None` ends a part.
    results: Vec<Receiver<Option<T>>>,
    threads: Vec<JoinHandle<()>>,
    parts: std::ops::Range<usize>,
}

impl<T: Send + 'static> Lanes<T> {
    pub fn start<I: Iterator<Item = T>>(
        lanes: usize,
        parts: usize,
        stack_bytes: usize,
        open: impl Fn(usize) -> I + Clone + Send + 'static,
    ) -> Lanes<T> {
        let lane = |first: usize| {
            let (sender, results) = sync_channel(AHEAD);
            let open = open.clone();
            let work = move || {
                for part in (first..parts).step_by(lanes) {
                    for result in open(part).map(Some).chain([None]) {
                        if sender.send(result).is_err() {
                            return;
                        }
                    }
                }
            };
            let thread = std::thread::Builder::new()
                .name("lane".to_owned())
                .stack_size(stack_bytes);
            (results, thread.spawn(work).expect("a thread can start"))
        };
        let (results, threads) = (0..lanes).map(lane).unzip();
        Lanes {
            results,
            threads,
            parts: 0..parts,
        }
    }
}

impl<T> Iterator for Lanes<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        while !self.parts.is_empty() {
            // Ending here instead would pass a part off as the whole.
            match self.results[self.parts.start % self.results.len()]
                .recv()
                .expect("a lane has died")
            {
                None => self.parts.start += 1,
                result => return result,
            }
        }
        None
    }
}

impl<T> Drop for Lanes<T> {
    fn drop(&mut self) {
        self.results.clear();
        for thread in self.threads.drain(..) {
            thread.join().ok();
        }
    }
}
