//! Takes from a file what a rule asks for, as rows for the pipeline.

mod places;
mod planes;
mod reports;

use weir_core::pipeline::Formula;
use weir_core::pipeline::grid::{Cells, GridRule, Sifted};
use weir_core::time::Nanos;

use crate::earth::BoundingBox;
use crate::model::{Inventory, Labels, Variable};
use crate::read::Opened;

const CHUNK_ROWS: usize = 1 << 16;
/// In degrees. A centre on a box's edge is inside, whatever rounding did to either.
const SLACK: f64 = 1e-9;

pub type Emit<'a> = &'a mut dyn FnMut(Cells) -> Result<(), String>;

struct Task<'a> {
    rule: &'a GridRule,
    inventory: &'a Inventory,
    /// Those of the rule that this file has, by the names that the rule gives them.
    variables: Vec<(&'a String, &'a Variable)>,
    quality: Option<Formula>,
}

impl Task<'_> {
    fn area(&self) -> Option<BoundingBox> {
        self.rule.bbox.map(|[west, south, east, north]| BoundingBox { west, south, east, north })
    }

    fn takes_lon(&self, lon: f64) -> bool {
        let east_of = |area: BoundingBox| (lon - area.west + SLACK).rem_euclid(360.0);
        lon.is_finite() && self.area().is_none_or(|area| east_of(area) <= area.width() + 2.0 * SLACK)
    }

    fn takes_lat(&self, lat: f64) -> bool {
        lat.is_finite()
            && self.area().is_none_or(|area| (area.south - SLACK..=area.north + SLACK).contains(&lat))
    }

    fn takes(&self, lon: f64, lat: f64) -> bool {
        self.takes_lat(lat) && self.takes_lon(lon)
    }

    fn rows<'e>(&self, located: bool, emit: Emit<'e>) -> Rows<'e> {
        let own = self.variables.iter().map(|(name, variable)| ((*name).clone(), variable.unit.clone()));
        let position = ["lat", "lon"].into_iter().filter(|_| located).map(|name| (name.to_owned(), None));
        Rows { cells: Cells { fields: own.chain(position).collect(), ..Cells::default() }, emit }
    }
}

/// Counts a value, and gives NaN for one that is not kept.
fn sift(value: f64, quality: f64, sifted: &mut Sifted) -> f64 {
    let (count, kept) = match value.is_nan() {
        true => (&mut sifted.missing, f64::NAN),
        false if quality == 0.0 || quality.is_nan() => (&mut sifted.low_quality, f64::NAN),
        false => (&mut sifted.kept, value),
    };
    *count += 1;
    kept
}

/// Gathers rows into chunks.
struct Rows<'a> {
    cells: Cells,
    emit: Emit<'a>,
}

impl Rows<'_> {
    fn push(&mut self, time: Nanos, values: impl IntoIterator<Item = f64>) {
        self.cells.times.push(time);
        self.cells.values.extend(values);
    }

    /// Gives tags to the rows since the last call.
    fn close(&mut self, tags: impl FnOnce() -> Labels) -> Result<(), String> {
        if self.cells.runs.last().map_or(0, |run| run.1) < self.cells.times.len() {
            self.cells.runs.push((tags(), self.cells.times.len()));
        }
        if self.cells.times.len() >= CHUNK_ROWS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), String> {
        let next = Cells { fields: self.cells.fields.clone(), ..Cells::default() };
        if self.cells.times.is_empty() {
            Ok(())
        } else {
            (self.emit)(std::mem::replace(&mut self.cells, next))
        }
    }
}

/// Moves a time just past the one before it in its series, so that neither pixel replaces the other.
fn after(last: &mut Nanos, time: Nanos) -> Nanos {
    *last = time.max(last.saturating_add(1));
    *last
}

/// `None` if the file has no cell that the rule wants.
pub fn extract(
    file: Opened,
    inventory: &Inventory,
    rule: &GridRule,
    emit: Emit,
) -> Result<Option<Sifted>, String> {
    let mut variables = Vec::new();
    for name in &rule.variables {
        variables.extend(inventory.find(name)?.map(|variable| (name, variable)));
    }
    if variables.is_empty() {
        return Ok(None);
    }
    let quality = rule.quality.as_deref().map(Formula::parse).transpose()?;
    for name in quality.iter().flat_map(Formula::names) {
        inventory.require(name).map_err(|fault| format!("--quality: {fault}"))?;
    }
    let task = Task { rule, inventory, variables, quality };
    let sifted = match file {
        Opened::Planes(mut source) => planes::extract(&task, &mut *source, emit)?,
        Opened::Reports(file) => reports::extract(&task, &file, emit)?,
    };
    let Sifted { outside, missing, low_quality, kept, .. } = sifted;
    let inside = missing + low_quality + kept;
    Ok((inside > 0).then_some(Sifted { read: outside + inside, ..sifted }))
}
