//! Works out a formula at some points, slot by slot, from the cells that it reads in the files.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use weir_core::pipeline::Formula;
use weir_serving::{Error, Result};

use super::sampler::Sampler;
use super::selection::{Part, Selection};
use crate::crawler::Collection;
use crate::earth::{Crs, Layout, Nearest, Points};
use crate::model::Plane;
use crate::process::in_parallel;

/// How many points one sweep may have.
pub const MOST_POINTS: usize = 1 << 20;
/// How many values are held at a time.
const BATCH_VALUES: usize = 1 << 22;
const FILES_AT_ONCE: usize = 16;

pub struct Sweep<'a> {
    pub collection: &'a Collection<'a>,
    pub selection: &'a Selection<'a>,
    pub formula: &'a Formula,
    pub bilinear: bool,
}

/// The points of a sweep, with what has been worked out from them.
struct Targets<'a> {
    crs: &'a Crs,
    points: &'a Points,
    /// By CRS.
    moved: Mutex<HashMap<String, Arc<Points>>>,
    /// By the address of a geometry.
    samplers: Mutex<HashMap<usize, Arc<Sampler>>>,
}

/// Keeps a few of the results.
fn cached<K: Eq + std::hash::Hash, V>(
    cache: &Mutex<HashMap<K, Arc<V>>>,
    key: K,
    make: impl FnOnce() -> Result<V>,
) -> Result<Arc<V>> {
    if let Some(known) = cache.lock().get(&key) {
        return Ok(known.clone());
    }
    let (made, mut cache) = (Arc::new(make()?), cache.lock());
    if cache.len() >= 8 {
        cache.clear();
    }
    cache.insert(key, made.clone());
    Ok(made)
}

impl Sweep<'_> {
    fn read<T>(&self, part: &Part, read: impl FnOnce(&Path) -> Result<T, String>) -> Result<T> {
        self.collection.snapshot.check()?;
        part.entry.readable().and_then(read).map_err(|cause| {
            self.collection.crawler.hasten();
            Error::Unavailable(format!(
                "cannot read {}: {cause}; try again after the next crawl",
                part.entry.name
            ))
        })
    }

    fn sampler(&self, part: &Part, targets: &Targets) -> Result<Arc<Sampler>> {
        let in_crs = |crs: &Crs| {
            let moved = || targets.crs.transform(crs, targets.points.clone()).map_err(Error::Invalid);
            cached(&targets.moved, crs.text.clone(), moved)
        };
        cached(&targets.samplers, Arc::as_ptr(part.geometry).addr(), || match &part.geometry.layout {
            Layout::Axes { crs, x, y } => {
                Ok(Sampler::of_axes(x, y, crs.geographic, self.bilinear, &*in_crs(crs)?))
            }
            Layout::Scattered { .. } => {
                let pool = &self.collection.service.pool;
                let cells = self
                    .read(part, |path| pool.positions(path, &part.variable.name, part.planes[0].address))?;
                Ok(Sampler::of_scattered(
                    &Nearest::new(&cells, part.footprint.spacing),
                    &*in_crs(&Crs::degrees())?,
                ))
            }
        })
    }

    fn gather(
        &self,
        part: &Part,
        slots: &[(usize, &Plane)],
        targets: &Targets,
    ) -> Result<(Arc<Sampler>, Vec<f64>)> {
        let (sampler, pool) = (self.sampler(part, targets)?, &self.collection.service.pool);
        if sampler.cells.is_empty() {
            return Ok((sampler, Vec::new()));
        }
        let addresses = slots.iter().map(|(_, plane)| plane.address).collect();
        let gather = |path: &Path| {
            pool.gather(path, &part.variable.name, addresses, part.geometry.width, &sampler.cells)
        };
        self.read(part, gather).map(|values| (sampler.clone(), values))
    }

    /// Calls `each` with every slot in order, and a value for each point.
    pub fn run(&self, crs: &Crs, points: &Points, mut each: impl FnMut(usize, &[f64])) -> Result<()> {
        let targets = Targets { crs, points, moved: Mutex::default(), samplers: Mutex::default() };
        let (selection, count, names) = (self.selection, points.x.len(), self.formula.names().len());
        let slots: Vec<_> = selection.parts.iter().map(|part| (part, selection.slots_of(part))).collect();
        let at_once = (BATCH_VALUES / count.max(1) / names).max(1);
        for start in (0..selection.slots()).step_by(at_once).filter(|_| count > 0) {
            let end = selection.slots().min(start + at_once);
            let reads = slots.iter().map(|(part, slots)| {
                let from = |slot| slots.partition_point(|(own, _)| *own < slot);
                (*part, &slots[from(start)..from(end)])
            });
            let reads: Vec<_> = reads.filter(|(_, slots)| !slots.is_empty()).collect();
            let mut columns = vec![vec![f64::NAN; (end - start) * count]; names];
            for reads in reads.chunks(FILES_AT_ONCE) {
                let gathered = in_parallel(reads, |(part, slots)| self.gather(part, slots, &targets));
                for ((part, slots), gathered) in reads.iter().zip(gathered) {
                    let (sampler, values) = gathered?;
                    for ((slot, _), cells) in slots.iter().zip(values.chunks(sampler.cells.len().max(1))) {
                        sampler.paint(cells, &mut columns[part.column][(slot - start) * count..][..count]);
                    }
                }
            }
            self.collection.snapshot.check()?;
            let values = self.formula.evaluate(&Vec::from_iter(columns.iter().map(Vec::as_slice)));
            (start..end).zip(values.chunks(count)).for_each(|(slot, values)| each(slot, values));
        }
        Ok(())
    }
}
