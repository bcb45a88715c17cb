//! A thread for each definition of one kind, with what the thread shares with requests.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use parking_lot::Mutex;

use crate::Engine;

type Hand<S> = (Arc<S>, JoinHandle<()>);

pub(crate) struct Crew<S>(Mutex<BTreeMap<String, Hand<S>>>);

impl<S> Default for Crew<S> {
    fn default() -> Crew<S> {
        Crew(Mutex::default())
    }
}

impl<S: Send + Sync + 'static> Crew<S> {
    /// Starts `work` unless it runs already. It must go on until [`Crew::retire`] lets it go, or Weir stops.
    pub fn ensure(
        &self,
        engine: &Arc<Engine>,
        name: &str,
        state: impl FnOnce() -> S,
        work: fn(&Arc<Engine>, &str, &S),
    ) -> Arc<S> {
        let mut hands = self.0.lock();
        let hand = hands.entry(name.to_owned()).or_insert_with(|| {
            let (engine, name, state) = (engine.clone(), name.to_owned(), Arc::new(state()));
            let (own, thread) = (state.clone(), std::thread::Builder::new().name("live".to_owned()));
            (state, thread.spawn(move || work(&engine, &name, &own)).expect("a thread can start"))
        });
        hand.0.clone()
    }

    /// Says whether the calling thread must end. It looks under the lock, so a definition that has just
    /// come back is never left without a thread.
    pub fn retire(&self, name: &str, is_gone: impl FnOnce() -> bool) -> bool {
        let mut hands = self.0.lock();
        is_gone() && hands.remove(name).is_some()
    }

    pub fn get(&self, name: &str) -> Option<Arc<S>> {
        self.0.lock().get(name).map(|(state, _)| state.clone())
    }

    /// How many threads have ended without retiring, and how many there are.
    pub fn ended(&self) -> (usize, usize) {
        let hands = self.0.lock();
        (hands.values().filter(|(_, thread)| thread.is_finished()).count(), hands.len())
    }
}
