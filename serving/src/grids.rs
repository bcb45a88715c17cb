//! What the serving layer needs of collections. Their readers need system libraries, and so live apart.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;
use weir_catalog::{BoundingBox, Catalog, Collection, Plan};
use weir_core::pipeline::grid::NOT_BUILT;
use weir_core::time::Nanos;

use crate::{Engine, Error, Params, Result, Snapshot};

pub trait Grids: Send + Sync {
    /// Refuses a path that the server may not read.
    fn check(&self, path: &str) -> Result<(), String>;
    /// `None` until a crawl of that path has ended.
    fn holding(&self, name: &str, path: &str) -> Option<Arc<Holding>>;
    /// Rises whenever a holding changes.
    fn generation(&self) -> u64;
    fn array(&self, snapshot: &Snapshot, name: &str, params: Params) -> Result<GridReply>;
    /// `address` is where the caller reaches this service.
    fn wms(&self, snapshot: &Snapshot, address: &str, params: &Params) -> Result<GridReply>;
}

pub struct GridReply {
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

/// What a crawl found.
#[derive(Default)]
pub struct Holding {
    pub files: usize,
    pub bytes: u64,
    /// How many files the last crawl had to open.
    pub crawled: usize,
    pub problems: Vec<Problem>,
    pub variables: Vec<HeldVariable>,
}

#[derive(Clone, PartialEq, Serialize, ToSchema)]
pub struct Problem {
    pub file: String,
    pub reason: String,
}

#[derive(Clone)]
pub struct HeldVariable {
    pub name: String,
    pub title: Option<String>,
    pub unit: Option<String>,
    pub bbox: BoundingBox,
    /// In order.
    pub times: Vec<Nanos>,
    /// Those beside time and space.
    pub dimensions: BTreeMap<String, Vec<serde_json::Value>>,
}

impl Engine {
    pub(crate) fn require_grids(&self) -> Result<&Arc<dyn Grids>> {
        self.grids.as_ref().ok_or_else(|| Error::Invalid(NOT_BUILT.to_owned()))
    }

    /// Refuses a plan that gives a collection a path that could not be served.
    pub(crate) fn check_collections(&self, before: &Catalog, plan: Plan) -> weir_catalog::Result<Plan> {
        for (name, Collection { path, .. }) in plan.next.iter().flat_map(|next| &next.definitions.collections)
        {
            if before.definitions.collections.get(name).is_none_or(|old| old.path != *path) {
                let checked =
                    self.grids.as_ref().map_or(Err(NOT_BUILT.to_owned()), |grids| grids.check(path));
                checked
                    .map_err(|fault| weir_catalog::Error::Invalid(format!("collections.{name}: {fault}")))?;
            }
        }
        Ok(plan)
    }
}

impl Snapshot {
    /// Those that the caller may find, each with whether it may be read too.
    pub fn collections(&self) -> impl Iterator<Item = (&String, &Collection, bool)> {
        self.hot.catalog.definitions.collections.iter().filter_map(|(name, collection)| {
            let (finds, reads) = self.grant.of_collection(name);
            finds.then_some((name, collection, reads))
        })
    }

    pub fn require_collection(&self, name: &str) -> Result<&Collection> {
        match self.collections().find(|(own, ..)| *own == name) {
            Some((_, collection, true)) => Ok(collection),
            Some(_) => Err(self.caller.refusal(&format!("read {name:?}"))),
            None => Err(self.unknown("collection", name, self.collections().map(|(own, ..)| own.as_str()))),
        }
    }

    pub(crate) fn holding(&self, name: &str) -> Arc<Holding> {
        let path = &self.hot.catalog.definitions.collections[name].path;
        self.engine.grids.as_ref().and_then(|grids| grids.holding(name, path)).unwrap_or_default()
    }
}
