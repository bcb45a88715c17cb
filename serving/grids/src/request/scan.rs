//! Works out a formula at some points, slot by slot, from the cells that it reads in the files.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use weir_query::{Error, Result};
use weir_rules::Formula;

use super::invalid;
use super::sampler::Sampler;
use super::selection::{Part, Selection};
use crate::collections::Collection;
use crate::entry::EntryError;
use weir_grids::earth::{Crs, Layout, Nearest, Points};
use weir_grids::model::Plane;
use weir_grids::{PoolError, in_parallel};

/// How many points one scan may have.
pub const MOST_POINTS: usize = 1 << 20;
/// How many values are held at a time.
const CHUNK_VALUES: usize = 1 << 22;
const FILES_AT_ONCE: usize = 16;

pub struct Scan<'a> {
    pub collection: &'a Collection<'a>,
    pub selection: &'a Selection<'a>,
    pub formula: &'a Formula,
    pub bilinear: bool,
}

/// The points of a scan, with what has been worked out from them.
struct Targets<'a> {
    crs: &'a Crs,
    points: &'a Points,
    /// By CRS.
    transformed: Mutex<HashMap<String, Arc<Points>>>,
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
    let made = Arc::new(make()?);
    let mut cache = cache.lock();
    if cache.len() >= 8 {
        cache.clear();
    }
    cache.insert(key, made.clone());
    Ok(made)
}

impl Targets<'_> {
    fn in_crs(&self, crs: &Crs) -> Result<Arc<Points>> {
        cached(&self.transformed, crs.text.clone(), || {
            self.crs
                .transform(crs, self.points.clone())
                .map_err(invalid)
        })
    }
}

impl Scan<'_> {
    fn read<T>(
        &self,
        part: &Part,
        read: impl FnOnce(&Path) -> std::result::Result<T, PoolError>,
    ) -> Result<T> {
        self.collection.snapshot.check()?;
        let outcome = part
            .entry
            .readable()
            .and_then(|path| read(path).map_err(EntryError::Pool));
        outcome.map_err(|cause| {
            self.collection.request_crawl();
            Error::Unavailable(format!(
                "cannot read {}: {cause}; try again after the next crawl",
                part.entry.name
            ))
        })
    }

    fn new_sampler(&self, part: &Part, targets: &Targets) -> Result<Sampler> {
        match &part.geometry.layout {
            Layout::Axes { crs, x, y } => {
                let points = targets.in_crs(crs)?;
                Ok(Sampler::of_axes(
                    x,
                    y,
                    crs.geographic,
                    self.bilinear,
                    &points,
                ))
            }
            Layout::Scattered { .. } => {
                let pool = self.collection.pool;
                let cells = self.read(part, |path| {
                    pool.positions(path, &part.variable.name, part.planes[0].address)
                })?;
                let nearest = Nearest::new(&cells, part.footprint.spacing);
                let points = targets.in_crs(&Crs::degrees())?;
                Ok(Sampler::of_scattered(&nearest, &points))
            }
        }
    }

    fn gather(
        &self,
        part: &Part,
        slots: &[(usize, &Plane)],
        targets: &Targets,
    ) -> Result<(Arc<Sampler>, Vec<f64>)> {
        let key = Arc::as_ptr(part.geometry).addr();
        let sampler = cached(&targets.samplers, key, || self.new_sampler(part, targets))?;
        let pool = self.collection.pool;
        if sampler.cells.is_empty() {
            return Ok((sampler, Vec::new()));
        }
        let addresses = slots.iter().map(|(_, plane)| plane.address).collect();
        let gather = |path: &Path| {
            pool.gather(
                path,
                &part.variable.name,
                addresses,
                part.geometry.width,
                &sampler.cells,
            )
        };
        let values = self.read(part, gather)?;
        Ok((sampler, values))
    }

    /// Calls `each` with every slot in order, and a value for each point.
    pub fn run(
        &self,
        crs: &Crs,
        points: &Points,
        mut each: impl FnMut(usize, &[f64]),
    ) -> Result<()> {
        let targets = Targets {
            crs,
            points,
            transformed: Mutex::default(),
            samplers: Mutex::default(),
        };
        let selection = self.selection;
        let count = points.x.len();
        if count == 0 {
            return Ok(());
        }
        let names = self.formula.names().len();
        let slots: Vec<_> = selection
            .parts
            .iter()
            .map(|part| (part, selection.slots_of(part)))
            .collect();
        let at_once = (CHUNK_VALUES / count / names).max(1);
        for start in (0..selection.slots()).step_by(at_once) {
            let end = selection.slots().min(start + at_once);
            let reads = slots.iter().map(|(part, slots)| {
                let from = |slot| slots.partition_point(|(own, _)| *own < slot);
                (*part, &slots[from(start)..from(end)])
            });
            let reads: Vec<_> = reads.filter(|(_, slots)| !slots.is_empty()).collect();
            let mut columns = vec![vec![f64::NAN; (end - start) * count]; names];
            for reads in reads.chunks(FILES_AT_ONCE) {
                let gathered =
                    in_parallel(reads, |(part, slots)| self.gather(part, slots, &targets));
                for ((part, slots), gathered) in reads.iter().zip(gathered) {
                    let (sampler, values) = gathered?;
                    let planes = values.chunks(sampler.cells.len().max(1));
                    for ((slot, _), cells) in slots.iter().zip(planes) {
                        let out = &mut columns[part.column][(slot - start) * count..][..count];
                        sampler.interpolate(cells, out);
                    }
                }
            }
            self.collection.snapshot.check()?;
            let values = self
                .formula
                .evaluate(&Vec::from_iter(columns.iter().map(Vec::as_slice)));
            for (slot, values) in (start..end).zip(values.chunks(count)) {
                each(slot, values);
            }
        }
        Ok(())
    }
}
