//! Spreads the parts of one wide query over the cores that are free. Results keep their order, so an
//! answer never depends on how many those were.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

use crate::snapshot::Snapshot;

/// How far a lane may run ahead of its reader, in results.
const AHEAD: usize = 16;

impl Snapshot {
    /// How many threads this query should use for so many parts.
    pub fn lanes(&self, parts: usize) -> usize {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from).min(16));
        (*CORES / self.engine.queries_running.load(Relaxed).max(1)).min(parts).max(1)
    }
}

/// Maps every item. The caller's thread is one of the lanes.
pub(crate) fn map<T: Sync, U: Send>(lanes: usize, items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let all = |share: &[T]| share.iter().map(&work).collect::<Vec<U>>();
    let mut shares = items.chunks(items.len().div_ceil(lanes).max(1));
    let own = shares.next().unwrap_or_default();
    std::thread::scope(|scope| {
        let others: Vec<_> = shares.map(|share| scope.spawn(|| all(share))).collect();
        let mut results = all(own);
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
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
            let ((sender, results), open): ((SyncSender<_>, _), _) = (sync_channel(AHEAD), open.clone());
            let work = move || {
                let all = (first..parts).step_by(lanes).flat_map(|part| open(part).map(Some).chain([None]));
                all.map(|result| sender.send(result)).find(Result::is_err);
            };
            let thread = std::thread::Builder::new().name("lane".to_owned()).stack_size(stack_bytes);
            (results, thread.spawn(work).expect("a thread can start"))
        };
        let (results, threads) = (0..lanes).map(lane).unzip();
        Lanes { results, threads, parts: 0..parts }
    }
}

impl<T> Iterator for Lanes<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        while !self.parts.is_empty() {
            // Ending here instead would pass a part off as the whole.
            match self.results[self.parts.start % self.results.len()].recv().expect("a lane has died") {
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
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
