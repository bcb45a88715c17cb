//! One thread for each definition of one kind, with what the thread shares with requests.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use parking_lot::Mutex;

use crate::Live;

struct Worker<S> {
    shared: Arc<S>,
    thread: JoinHandle<()>,
}

pub(crate) struct Supervisor<S> {
    workers: Mutex<BTreeMap<String, Worker<S>>>,
}

impl<S> Default for Supervisor<S> {
    fn default() -> Supervisor<S> {
        Supervisor {
            workers: Mutex::default(),
        }
    }
}

impl<S: Send + Sync + 'static> Supervisor<S> {
    /// Starts `work` unless it runs already. It must go on until [`Supervisor::retire`] lets it go, or Weir stops.
    pub fn ensure(
        &self,
        live: &Arc<Live>,
        name: &str,
        make_shared: impl FnOnce() -> S,
        work: fn(&Arc<Live>, &str, &S),
    ) -> Arc<S> {
        let mut workers = self.workers.lock();
        let worker = workers.entry(name.to_owned()).or_insert_with(|| {
            let live = live.clone();
            let name = name.to_owned();
            let shared = Arc::new(make_shared());
            let for_thread = shared.clone();
            let thread = std::thread::Builder::new()
                .name("live".to_owned())
                .spawn(move || work(&live, &name, &for_thread))
                .expect("a thread can start");
            Worker { shared, thread }
        });
        worker.shared.clone()
    }

    /// Says whether the calling thread must end. It looks under the lock, so a definition that has just
    /// come back is never left without a thread.
    pub fn retire(&self, name: &str, is_gone: impl FnOnce() -> bool) -> bool {
        let mut workers = self.workers.lock();
        is_gone() && workers.remove(name).is_some()
    }

    pub fn get(&self, name: &str) -> Option<Arc<S>> {
        let workers = self.workers.lock();
        workers.get(name).map(|worker| worker.shared.clone())
    }

    /// Whether no thread has ended without retiring.
    pub fn all_running(&self) -> bool {
        let workers = self.workers.lock();
        workers.values().all(|worker| !worker.thread.is_finished())
    }

    pub fn all_ended(&self) -> bool {
        let workers = self.workers.lock();
        workers.values().all(|worker| worker.thread.is_finished())
    }
}
