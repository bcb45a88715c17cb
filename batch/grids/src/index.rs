//! What a crawl knows of a collection's files, and how it finds that out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tempfile::TempPath;
use weir_core::pipeline::grid::{GridFormat, NOT_A_GRID};
use weir_core::time::Nanos;
use weir_serving::{HeldVariable, Holding, Problem};

use crate::Service;
use crate::earth::{BoundingBox, Footprint, Geometry, Layout, union};
use crate::model::{Inventory, Labels, Variable};
use crate::process::in_parallel;

const MOST_PROBLEMS: usize = 100;

pub struct Entry {
    pub path: PathBuf,
    /// As users are shown it.
    pub name: String,
    stamp: Stamp,
    unpacked: Option<TempPath>,
    pub inventory: Inventory,
    /// For each geometry that a plane has.
    pub footprints: Vec<Option<Footprint>>,
    fault: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    bytes: u64,
    inode: u64,
    changed: (i64, i64),
}

impl Stamp {
    fn of(about: &Metadata) -> Stamp {
        Stamp { bytes: about.len(), inode: about.ino(), changed: (about.ctime(), about.ctime_nsec()) }
    }
}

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

impl Entry {
    /// Where to read it, if it is still the file that was crawled.
    pub fn readable(&self) -> Result<&Path, String> {
        match self.path.metadata().map_err(|cause| cause.to_string())? {
            about if Stamp::of(&about) == self.stamp => Ok(self.unpacked.as_deref().unwrap_or(&self.path)),
            _ => Err("it has changed since it was crawled".to_owned()),
        }
    }

    fn read(&mut self, service: &Service) -> Result<(), String> {
        self.unpacked = unpack(&self.path, service).map_err(|cause| cause.to_string())?;
        let path = self.unpacked.as_deref().unwrap_or(&self.path);
        GridFormat::of(&start_of(path).map_err(|cause| cause.to_string())?).ok_or(NOT_A_GRID)?;
        (self.inventory, self.footprints) = service.pool.survey(path, &self.name, true)?;
        for plane in self.inventory.variables.iter_mut().flat_map(|variable| &mut variable.planes) {
            plane.time = plane.time.or(self.inventory.dated);
        }
        self.inventory.check()
    }

    pub fn extent(&self, variable: &Variable) -> Option<BoundingBox> {
        let geometries: BTreeSet<usize> = variable.planes.iter().map(|plane| plane.geometry).collect();
        geometries.into_iter().filter_map(|at| self.footprints[at]).map(Footprint::extent).reduce(union)
    }
}

fn start_of(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(GridFormat::START_BYTES).read_to_end(&mut start).map(|_| start)
}

/// The libraries need to seek, so a packed file is read from a copy.
fn unpack(path: &Path, service: &Service) -> io::Result<Option<TempPath>> {
    let content: Box<dyn Read> = match start_of(path)?[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(File::open(path)?)),
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::read::MultiBzDecoder::new(File::open(path)?)),
        _ => return Ok(None),
    };
    let mut copy = tempfile::NamedTempFile::new_in(&service.scratch)?;
    if io::copy(&mut content.take(service.most_bytes + 1), &mut copy)? > service.most_bytes {
        return Err(io::Error::other("it unpacks to more than --max-import; unpack it yourself"));
    }
    Ok(Some(copy.into_temp_path()))
}

/// The values of each dimension, in the order in which they first come.
pub fn dimensions<'a>(layers: impl Iterator<Item = &'a Labels>) -> Vec<(String, Vec<String>)> {
    let (mut dimensions, mut seen) = (Vec::<(String, Vec<String>)>::new(), HashSet::default());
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

fn summarise(entries: &[Arc<Entry>]) -> Vec<HeldVariable> {
    let mut by_name: BTreeMap<&str, Vec<(&Entry, &Variable)>> = BTreeMap::new();
    for entry in entries {
        entry
            .inventory
            .variables
            .iter()
            .for_each(|it| by_name.entry(&it.name).or_default().push((entry, it)));
    }
    let describe = |parts: Vec<(&Entry, &Variable)>| {
        let Variable { name, title, unit, .. } = parts.last()?.1;
        let times: BTreeSet<Nanos> =
            parts.iter().flat_map(|it| &it.1.planes).filter_map(|it| it.time).collect();
        let dimensions = dimensions(parts.iter().flat_map(|it| &it.1.layers)).into_iter();
        Some(HeldVariable {
            name: name.clone(),
            title: title.clone(),
            unit: unit.clone(),
            bbox: parts.iter().filter_map(|(entry, variable)| entry.extent(variable)).reduce(union)?,
            times: times.into_iter().collect(),
            dimensions: dimensions
                .map(|(name, all)| (name, all.iter().map(|it| label_as_json(it)).collect()))
                .collect(),
        })
    };
    by_name.into_values().filter_map(describe).collect()
}

/// Lets files with the same axes share them, which saves memory and lets a request sample them once.
fn share(known: &Mutex<Vec<Arc<Geometry>>>, geometry: &mut Arc<Geometry>) {
    const RECENT: usize = 256;
    if let Layout::Axes { .. } = geometry.layout {
        let mut known = known.lock();
        match known.iter().rev().take(RECENT).find(|other| *other == geometry) {
            Some(same) => *geometry = same.clone(),
            None => known.push(geometry.clone()),
        }
    }
}

impl Index {
    /// Opens only the files that are new or have changed. It also says whether anything has.
    pub fn crawl(&self, pattern: &str, service: &Service) -> (Index, bool) {
        let (listing, mut problems) = match service.roots.list(pattern) {
            Ok(listing) => (listing, Vec::new()),
            Err(reason) => (Default::default(), vec![Problem { file: pattern.to_owned(), reason }]),
        };
        let old: HashMap<&Path, _> = self.entries.iter().map(|entry| (entry.path.as_path(), entry)).collect();
        let unchanged = |(path, about): &(PathBuf, Metadata)| {
            old.get(path.as_path())
                .filter(|entry| entry.stamp == Stamp::of(about))
                .map(|entry| Arc::clone(entry))
        };
        let known =
            Mutex::new(self.entries.last().map(|it| it.inventory.geometries.clone()).unwrap_or_default());
        let entries = in_parallel(&listing.files, |file @ (path, about)| {
            unchanged(file).unwrap_or_else(|| {
                let (name, stamp, inventory) =
                    (service.roots.shorten(path), Stamp::of(about), Inventory::default());
                let (path, footprints) = (path.clone(), Vec::new());
                let mut entry =
                    Entry { path, name, stamp, unpacked: None, inventory, footprints, fault: None };
                entry.fault = entry.read(service).err();
                entry.unpacked.take_if(|_| entry.fault.is_some());
                entry.inventory.geometries.iter_mut().for_each(|geometry| share(&known, geometry));
                Arc::new(entry)
            })
        });
        let crawled = listing.files.iter().filter(|file| unchanged(file).is_none()).count();
        let unlisted = listing.problems.iter().map(|(path, reason)| (service.roots.shorten(path), reason));
        let unread = entries.iter().filter_map(|entry| Some((entry.name.clone(), entry.fault.as_ref()?)));
        let all = unlisted.chain(unread).take(MOST_PROBLEMS);
        problems.extend(all.map(|(file, reason)| Problem { file, reason: reason.clone() }));
        let sizes: Vec<u64> =
            entries.iter().filter(|it| it.fault.is_none()).map(|it| it.stamp.bytes).collect();
        let changed = crawled > 0 || entries.len() != self.entries.len();
        let (variables, ranges) = match changed {
            true => (summarise(&entries), Arc::default()),
            false => (self.holding.variables.clone(), self.ranges.clone()),
        };
        let holding = Holding { files: sizes.len(), bytes: sizes.iter().sum(), crawled, problems, variables };
        (Index { entries, holding: Arc::new(holding), ranges }, changed)
    }
}
