//! What a crawl knows of a collection's files, and how it finds that out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use weir_grids::earth::{Geometry, Layout, union};
use weir_grids::in_parallel;
use weir_grids::model::{Labels, Variable};
use weir_model::time::Nanos;
use weir_query::{HeldVariable, Holding, Problem};

use crate::entry::{Entry, FileAccess};

const MOST_PROBLEMS: usize = 100;

/// The lowest and highest values of a variable, at a time and in a layer.
type Ranges = HashMap<(String, Option<Nanos>, Labels), Option<[f64; 2]>>;

#[derive(Default)]
pub struct Index {
    /// In the order of their paths.
    pub entries: Vec<Arc<Entry>>,
    pub holding: Arc<Holding>,
    /// Kept for maps, whose tiles each need them.
    pub ranges: Arc<Mutex<Ranges>>,
}

/// The values of each dimension, in the order in which they first come.
pub fn dimensions<'a>(layers: impl Iterator<Item = &'a Labels>) -> Vec<(String, Vec<String>)> {
    let mut dimensions: Vec<(String, Vec<String>)> = Vec::new();
    let mut seen = HashSet::default();
    for (name, value) in layers.flatten().filter(|label| seen.insert(*label)) {
        match dimensions.iter_mut().find(|(own, _)| own == name) {
            Some((_, values)) => values.push(value.clone()),
            None => dimensions.push((name.clone(), vec![value.clone()])),
        }
    }
    dimensions
}

/// A label that is a number is shown as one.
pub fn label_as_json(label: &str) -> serde_json::Value {
    serde_json::from_str(label).map_or_else(|_| label.into(), serde_json::Value::Number)
}

/// One variable, from each file that has it.
fn describe(parts: Vec<(&Entry, &Variable)>) -> Option<HeldVariable> {
    let (_, latest) = parts.last()?;
    let extents = parts
        .iter()
        .filter_map(|(entry, variable)| entry.extent(variable));
    let planes = parts.iter().flat_map(|(_, variable)| &variable.planes);
    let times: BTreeSet<Nanos> = planes.filter_map(|plane| plane.time).collect();
    let layers = parts.iter().flat_map(|(_, variable)| &variable.layers);
    Some(HeldVariable {
        name: latest.name.clone(),
        title: latest.title.clone(),
        unit: latest.unit.clone(),
        bbox: extents.reduce(union)?,
        times: times.into_iter().collect(),
        dimensions: dimensions(layers)
            .into_iter()
            .map(|(name, all)| (name, all.iter().map(|label| label_as_json(label)).collect()))
            .collect(),
    })
}

fn summarise(entries: &[Arc<Entry>]) -> Vec<HeldVariable> {
    let mut by_name: BTreeMap<&str, Vec<(&Entry, &Variable)>> = BTreeMap::new();
    for entry in entries {
        for variable in &entry.inventory.variables {
            by_name
                .entry(&variable.name)
                .or_default()
                .push((entry, variable));
        }
    }
    by_name.into_values().filter_map(describe).collect()
}

/// Lets files with the same axes share them, which saves memory and lets a request sample them once.
fn share(known: &Mutex<Vec<Arc<Geometry>>>, geometry: &mut Arc<Geometry>) {
    const RECENT: usize = 256;
    if let Layout::Axes { .. } = geometry.layout {
        let mut known = known.lock();
        let mut recent = known.iter().rev().take(RECENT);
        match recent.find(|other| *other == geometry) {
            Some(same) => *geometry = same.clone(),
            None => known.push(geometry.clone()),
        }
    }
}

impl Index {
    /// Opens only the files that are new or have changed. It also says whether anything has.
    pub fn crawl(&self, pattern: &str, files: &FileAccess) -> (Index, bool) {
        let mut problems = Vec::new();
        let listing = match files.roots.list(pattern) {
            Ok(listing) => listing,
            Err(fault) => {
                problems.push(Problem {
                    file: pattern.to_owned(),
                    reason: fault.to_string(),
                });
                Default::default()
            }
        };
        let old: HashMap<&Path, &Arc<Entry>> = self
            .entries
            .iter()
            .map(|entry| (entry.path.as_path(), entry))
            .collect();
        let unchanged = |(path, metadata): &(PathBuf, Metadata)| {
            let entry = *old.get(path.as_path())?;
            entry.is_current(metadata).then(|| Arc::clone(entry))
        };
        let last_geometries = self
            .entries
            .last()
            .map(|entry| entry.inventory.geometries.clone());
        let known = Mutex::new(last_geometries.unwrap_or_default());
        let entries = in_parallel(&listing.files, |file @ (path, metadata)| {
            if let Some(entry) = unchanged(file) {
                return entry;
            }
            let mut entry = Entry::survey(path, metadata, files);
            for geometry in &mut entry.inventory.geometries {
                share(&known, geometry);
            }
            Arc::new(entry)
        });
        let crawled = listing
            .files
            .iter()
            .filter(|file| unchanged(file).is_none())
            .count();
        let unlisted = listing.problems.iter().map(|(path, reason)| Problem {
            file: files.roots.shorten(path),
            reason: reason.clone(),
        });
        let unread = entries.iter().filter_map(|entry| {
            let reason = entry.fault.as_ref()?.to_string();
            Some(Problem {
                file: entry.name.clone(),
                reason,
            })
        });
        problems.extend(unlisted.chain(unread).take(MOST_PROBLEMS));
        let sizes: Vec<u64> = entries
            .iter()
            .filter(|entry| entry.fault.is_none())
            .map(|entry| entry.bytes())
            .collect();
        let changed = crawled > 0 || entries.len() != self.entries.len();
        let (variables, ranges) = if changed {
            (summarise(&entries), Arc::default())
        } else {
            (self.holding.variables.clone(), self.ranges.clone())
        };
        let holding = Holding {
            files: sizes.len(),
            bytes: sizes.iter().sum(),
            crawled,
            problems,
            variables,
        };
        (
            Index {
                entries,
                holding: Arc::new(holding),
                ranges,
            },
            changed,
        )
    }
}
