//! Weather and satellite grids: extraction into datasets, and collections that are served in place.

mod crawler;
mod earth;
mod extract;
mod flight;
mod index;
mod model;
mod output;
mod process;
mod read;
mod request;
mod wms;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use weir_batch::GridReader;
use weir_core::pipeline::grid::{Cells, GridFile, GridRule, Sifted};
use weir_serving::{GridReply, Grids, Holding, Params, Snapshot};
use weir_store::Roots;

use crate::crawler::Crawler;
use crate::model::Inventory;
use crate::process::Pool;

pub use flight::serve_flight;
pub use process::{READER_COMMAND, run_reader};

pub struct Service {
    roots: Roots,
    scratch: PathBuf,
    /// That one packed file may unpack to.
    most_bytes: u64,
    pool: Arc<Pool>,
    /// By name and path.
    crawlers: Mutex<BTreeMap<(String, String), Arc<Crawler>>>,
    generation: AtomicU64,
}

impl Service {
    pub fn new(roots: Roots, scratch: PathBuf, most_bytes: u64) -> Arc<Service> {
        let (pool, crawlers, generation) = Default::default();
        Arc::new(Service { roots, scratch, most_bytes, pool, crawlers, generation })
    }
}

struct Surveyed {
    pool: Arc<Pool>,
    path: PathBuf,
    inventory: Inventory,
}

impl GridFile for Surveyed {
    fn variables(&self) -> Vec<String> {
        self.inventory.variables.iter().map(|variable| variable.name.clone()).collect()
    }

    fn unit(&self, variable: &str) -> Result<Option<String>, String> {
        self.inventory.require(variable).map(|variable| variable.unit.clone())
    }

    fn read(&self, rule: &GridRule, emit: &mut dyn FnMut(Cells) -> bool) -> Result<Option<Sifted>, String> {
        self.pool.extract(&self.path, &self.inventory, rule, emit)
    }
}

impl GridReader for Service {
    fn open(&self, path: &Path, name: &str) -> Result<Box<dyn GridFile>, String> {
        let (inventory, _) = self.pool.survey(path, name, false)?;
        inventory.check()?;
        Ok(Box::new(Surveyed { pool: self.pool.clone(), path: path.to_owned(), inventory }))
    }
}

impl Grids for Service {
    fn check(&self, path: &str) -> Result<(), String> {
        self.roots.check(path)
    }

    fn holding(&self, name: &str, path: &str) -> Option<Arc<Holding>> {
        self.crawler(name, path)?.index.lock().as_ref().map(|index| index.holding.clone())
    }

    fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    fn array(&self, snapshot: &Snapshot, name: &str, params: Params) -> weir_serving::Result<GridReply> {
        let collection = self.open_collection(snapshot, name)?;
        let request = request::Request::parse(params, snapshot.now)?;
        output::write(&request.answer(&collection)?, request.format, &self.scratch)
    }

    fn wms(&self, snapshot: &Snapshot, address: &str, params: &Params) -> weir_serving::Result<GridReply> {
        wms::answer(self, snapshot, address, params)
    }
}
