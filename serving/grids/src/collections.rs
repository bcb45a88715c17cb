//! Keeps a crawler for each collection in the catalog, and opens a collection only for a caller who may read it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use weir_catalog::{Catalog, duration_or};
use weir_grids::ReaderPool;
use weir_query::{CollectionIndex, Holding, Queries, Result, Snapshot};
use weir_store::{Clock, Roots};

use crate::crawler::Crawler;
use crate::entry::FileAccess;
use crate::index::Index;

const TICK: Duration = Duration::from_millis(100);

pub struct Collections {
    pub(crate) files: FileAccess,
    clock: Arc<dyn Clock>,
    /// By name and path.
    crawlers: Mutex<BTreeMap<(String, String), Arc<Crawler>>>,
    /// Counts the crawls that found a change.
    generation: AtomicU64,
}

/// A collection as one request sees it.
pub struct Collection<'a> {
    pub pool: &'a ReaderPool,
    pub snapshot: &'a Snapshot,
    pub index: Arc<Index>,
    crawler: Arc<Crawler>,
    clock: &'a dyn Clock,
}

impl Collection<'_> {
    /// For when a request has found the index out of date.
    pub fn request_crawl(&self) {
        self.crawler.request_crawl(self.clock.instant());
    }
}

impl Collections {
    /// One packed file may unpack to `most_bytes`, in the folder `scratch`.
    pub fn new(
        pool: ReaderPool,
        roots: Roots,
        scratch: PathBuf,
        most_bytes: u64,
        clock: Arc<dyn Clock>,
    ) -> Arc<Collections> {
        Arc::new(Collections {
            files: FileAccess {
                pool,
                roots,
                scratch,
                most_bytes,
            },
            clock,
            crawlers: Mutex::default(),
            generation: AtomicU64::new(0),
        })
    }

    /// Crawls the collections in the catalog for as long as `queries` lives.
    pub fn follow(self: &Arc<Self>, queries: &Arc<Queries>) {
        let collections = self.clone();
        let queries = Arc::downgrade(queries);
        std::thread::spawn(move || {
            while let Some(catalog) = queries.upgrade().map(|queries| queries.catalog()) {
                collections.start_due_crawls(&catalog);
                std::thread::sleep(TICK);
            }
        });
    }

    fn start_due_crawls(self: &Arc<Self>, catalog: &Catalog) {
        let defined = &catalog.definitions.collections;
        let mut crawlers = self.crawlers.lock();
        crawlers.retain(|(name, path), _| {
            defined
                .get(name)
                .is_some_and(|collection| collection.path == *path)
        });
        for (name, collection) in defined {
            let key = (name.clone(), collection.path.clone());
            let crawler = crawlers.entry(key).or_default();
            let every = Duration::from_nanos(duration_or(&collection.every, "5m") as u64);
            if crawler.begin_if_due(every, self.clock.instant()) {
                let collections = self.clone();
                let crawler = crawler.clone();
                let path = collection.path.clone();
                std::thread::spawn(move || collections.crawl(&crawler, &path));
            }
        }
    }

    fn crawl(&self, crawler: &Crawler, path: &str) {
        crawler.crawl(path, &self.files, &self.generation);
        crawler.end(self.clock.instant());
    }

    fn crawler(&self, name: &str, path: &str) -> Option<Arc<Crawler>> {
        let key = (name.to_owned(), path.to_owned());
        self.crawlers.lock().get(&key).cloned()
    }

    /// Refuses a caller who may not read the collection, and waits for its first crawl.
    pub(crate) fn open<'a>(&'a self, snapshot: &'a Snapshot, name: &str) -> Result<Collection<'a>> {
        let path = &snapshot.visible.require_collection(name)?.path;
        loop {
            if let Some(crawler) = self.crawler(name, path)
                && let Some(index) = crawler.index()
            {
                return Ok(Collection {
                    pool: &self.files.pool,
                    snapshot,
                    index,
                    crawler,
                    clock: &*self.clock,
                });
            }
            snapshot.check()?;
            std::thread::sleep(TICK / 10);
        }
    }
}

impl CollectionIndex for Collections {
    fn holding(&self, name: &str, path: &str) -> Option<Arc<Holding>> {
        let index = self.crawler(name, path)?.index()?;
        Some(index.holding.clone())
    }

    fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }
}
