//! Takes from a file what a rule asks for, as rows for the pipeline.

mod error;
mod planes;
mod reports;
mod selection;

use weir_model::time::Nanos;
use weir_pipeline::read::grid::{Cells, Screening};
use weir_rules::{Formula, GridRule};

use crate::earth::BoundingBox;
use crate::model::{Inventory, Labels, Variable};
use crate::read::Opened;

pub use error::ExtractError;

const CHUNK_ROWS: usize = 1 << 16;
/// In degrees. A centre on a box's edge is inside, whatever rounding did to either.
const SLACK: f64 = 1e-9;

pub type Emit<'a> = &'a mut dyn FnMut(Cells) -> Result<(), ExtractError>;

struct Task<'a> {
    rule: &'a GridRule,
    inventory: &'a Inventory,
    /// Those of the rule that this file has, by the names that the rule gives them.
    variables: Vec<(&'a String, &'a Variable)>,
    quality: Option<Formula>,
}

impl Task<'_> {
    fn area(&self) -> Option<BoundingBox> {
        self.rule
            .bbox
            .map(|[west, south, east, north]| BoundingBox {
                west,
                south,
                east,
                north,
            })
    }

    fn takes_lon(&self, lon: f64) -> bool {
        let east_of = |area: BoundingBox| (lon - area.west + SLACK).rem_euclid(360.0);
        lon.is_finite()
            && self
                .area()
                .is_none_or(|area| east_of(area) <= area.width() + 2.0 * SLACK)
    }

    fn takes_lat(&self, lat: f64) -> bool {
        lat.is_finite()
            && self
                .area()
                .is_none_or(|area| (area.south - SLACK..=area.north + SLACK).contains(&lat))
    }

    fn takes(&self, lon: f64, lat: f64) -> bool {
        self.takes_lat(lat) && self.takes_lon(lon)
    }

    fn rows<'e>(&self, located: bool, emit: Emit<'e>) -> RowBuffer<'e> {
        let mut fields: Vec<_> = self
            .variables
            .iter()
            .map(|(name, variable)| ((*name).clone(), variable.unit.clone()))
            .collect();
        if located {
            fields.push(("lat".to_owned(), None));
            fields.push(("lon".to_owned(), None));
        }
        RowBuffer {
            cells: Cells {
                fields,
                ..Cells::default()
            },
            emit,
        }
    }
}

/// Counts a value, and gives NaN for one that is not kept.
fn screen(value: f64, quality: f64, screening: &mut Screening) -> f64 {
    if value.is_nan() {
        screening.missing += 1;
        return f64::NAN;
    }
    if quality == 0.0 || quality.is_nan() {
        screening.low_quality += 1;
        return f64::NAN;
    }
    screening.kept += 1;
    value
}

/// Gathers rows into chunks.
struct RowBuffer<'a> {
    cells: Cells,
    emit: Emit<'a>,
}

impl RowBuffer<'_> {
    fn push(&mut self, time: Nanos, values: impl IntoIterator<Item = f64>) {
        self.cells.times.push(time);
        self.cells.values.extend(values);
    }

    /// Gives tags to the rows since the last call.
    fn close(&mut self, tags: impl FnOnce() -> Labels) -> Result<(), ExtractError> {
        let tagged = self.cells.runs.last().map_or(0, |(_, end)| *end);
        if tagged < self.cells.times.len() {
            self.cells.runs.push((tags(), self.cells.times.len()));
        }
        if self.cells.times.len() >= CHUNK_ROWS {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), ExtractError> {
        if self.cells.times.is_empty() {
            return Ok(());
        }
        let next = Cells {
            fields: self.cells.fields.clone(),
            ..Cells::default()
        };
        (self.emit)(std::mem::replace(&mut self.cells, next))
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
) -> Result<Option<Screening>, ExtractError> {
    let mut variables = Vec::new();
    for name in &rule.variables {
        if let Some(variable) = inventory.find(name)? {
            variables.push((name, variable));
        }
    }
    if variables.is_empty() {
        return Ok(None);
    }
    let quality = rule.quality.as_deref().map(Formula::parse).transpose()?;
    for name in quality.iter().flat_map(Formula::names) {
        inventory
            .require(name)
            .map_err(ExtractError::QualityVariable)?;
    }
    let task = Task {
        rule,
        inventory,
        variables,
        quality,
    };
    let mut screening = match file {
        Opened::Planes(mut source) => planes::extract(&task, &mut *source, emit)?,
        Opened::Reports(file) => reports::extract(&task, &file, emit)?,
    };
    let inside = screening.missing + screening.low_quality + screening.kept;
    if inside == 0 {
        return Ok(None);
    }
    screening.read = screening.outside + inside;
    Ok(Some(screening))
}
