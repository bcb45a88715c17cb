//! Keeps each collection's index current.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_catalog::duration_or;
use weir_serving::{Engine, Result, Snapshot};

use crate::Service;
use crate::index::Index;

const TICK: Duration = Duration::from_millis(100);

/// One collection, for as long as it keeps its path.
#[derive(Default)]
pub struct Crawler {
    pub index: Mutex<Option<Arc<Index>>>,
    /// When the last crawl ended, unless another is wanted at once.
    ended: Mutex<Option<Instant>>,
    running: AtomicBool,
}

impl Crawler {
    /// For when a request has found the index out of date.
    pub fn hasten(&self) {
        self.ended.lock().take_if(|ended| ended.elapsed() > 10 * TICK);
    }

    fn crawl(&self, path: &str, service: &Service) {
        let before = self.index.lock().clone().unwrap_or_default();
        let (index, changed) = before.crawl(path, service);
        *self.index.lock() = Some(Arc::new(index));
        service.generation.fetch_add(u64::from(changed), Ordering::Release);
        *self.ended.lock() = Some(Instant::now());
        self.running.store(false, Ordering::Release);
    }
}

impl Service {
    /// Crawls the engine's collections for as long as it lives.
    pub fn follow(self: &Arc<Self>, engine: &Arc<Engine>) {
        let (service, engine) = (self.clone(), Arc::downgrade(engine));
        std::thread::spawn(move || {
            while let Some(catalog) = engine.upgrade().map(|engine| engine.speed.catalog()) {
                let (collections, mut crawlers) = (&catalog.definitions.collections, service.crawlers.lock());
                crawlers.retain(|(name, path), _| collections.get(name).is_some_and(|it| it.path == *path));
                for (name, collection) in collections {
                    let crawler = crawlers.entry((name.clone(), collection.path.clone())).or_default();
                    let every = Duration::from_nanos(duration_or(&collection.every, "5m") as u64);
                    let due = crawler.ended.lock().is_none_or(|ended| ended.elapsed() >= every);
                    if due && !crawler.running.swap(true, Ordering::AcqRel) {
                        let (crawler, path, service) =
                            (crawler.clone(), collection.path.clone(), service.clone());
                        std::thread::spawn(move || crawler.crawl(&path, &service));
                    }
                }
                drop(crawlers);
                std::thread::sleep(TICK);
            }
        });
    }

    pub(crate) fn crawler(&self, name: &str, path: &str) -> Option<Arc<Crawler>> {
        self.crawlers.lock().get(&(name.to_owned(), path.to_owned())).cloned()
    }

    /// Refuses a caller who may not read the collection, and waits for its first crawl.
    pub(crate) fn open_collection<'a>(
        &'a self,
        snapshot: &'a Snapshot,
        name: &str,
    ) -> Result<Collection<'a>> {
        let path = &snapshot.require_collection(name)?.path;
        loop {
            if let Some(crawler) = self.crawler(name, path)
                && let Some(index) = { crawler.index.lock().clone() }
            {
                return Ok(Collection { service: self, snapshot, crawler, index });
            }
            snapshot.check()?;
            std::thread::sleep(TICK / 10);
        }
    }
}

/// A collection as one request sees it.
pub struct Collection<'a> {
    pub service: &'a Service,
    pub snapshot: &'a Snapshot,
    pub crawler: Arc<Crawler>,
    pub index: Arc<Index>,
}
