//! What queries need of collections. Their readers need system libraries, and so live apart.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;
use weir_catalog::BoundingBox;
use weir_model::time::Nanos;

/// What the crawls of all collections have found.
pub trait CollectionIndex: Send + Sync {
    /// `None` until a crawl of that path has ended.
    fn holding(&self, name: &str, path: &str) -> Option<Arc<Holding>>;
    /// Rises whenever a holding changes.
    fn generation(&self) -> u64;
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
