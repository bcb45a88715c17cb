//! Transposes planes, which come time by time, into rows that come series by series.

use std::collections::BTreeMap;

use foldhash::HashMap;
use weir_model::time::Nanos;
use weir_pipeline::read::grid::Screening;

use super::selection::CellSelection;
use super::{Emit, ExtractError, RowBuffer, Task, after, screen};
use crate::model::{Labels, Plane, Variable, stands_for};
use crate::read::{Picker, PlaneRef, PlaneSource};

/// How many values are held while they are transposed.
const CHUNK_VALUES: usize = 1 << 22;

/// By time, the plane of each variable that has one.
type Steps<'a> = BTreeMap<Nanos, Vec<Option<&'a Plane>>>;

/// The wanted cells of one time.
struct Step {
    time: Nanos,
    delays: Option<Vec<f64>>,
    /// For each variable. One that has no plane here has no values.
    values: Vec<Vec<f64>>,
}

/// By geometry and layer. Of two planes for the same cells and time, the later wins.
fn arrange<'a>(
    task: &Task<'a>,
) -> Result<BTreeMap<usize, BTreeMap<&'a Labels, Steps<'a>>>, ExtractError> {
    let fallback = task.rule.instant()?.or(task.inventory.dated);
    let mut arranged = BTreeMap::new();
    for (at, (name, variable)) in task.variables.iter().enumerate() {
        for plane in &variable.planes {
            let time = plane
                .time
                .or(fallback)
                .ok_or_else(|| ExtractError::NoTime {
                    name: (*name).clone(),
                })?;
            let layers: &mut BTreeMap<_, Steps> = arranged.entry(plane.geometry).or_default();
            let steps = layers.entry(&variable.layers[plane.layer]).or_default();
            steps
                .entry(time)
                .or_insert_with(|| vec![None; task.variables.len()])[at] = Some(plane);
        }
    }
    Ok(arranged)
}

/// A variable that `--quality` reads.
struct QualityVariable<'a> {
    variable: &'a Variable,
    /// By geometry and time.
    planes: HashMap<(usize, Option<Nanos>), Vec<&'a Plane>>,
}

impl<'a> QualityVariable<'a> {
    fn new(variable: &'a Variable) -> QualityVariable<'a> {
        let mut planes: HashMap<_, Vec<_>> = HashMap::default();
        for plane in &variable.planes {
            planes
                .entry((plane.geometry, plane.time))
                .or_default()
                .push(plane);
        }
        QualityVariable { variable, planes }
    }

    /// Its own plane for the cells, time and layer of another variable's.
    fn covering(&self, screened: &Plane, labels: &Labels) -> Result<PlaneRef<'a>, ExtractError> {
        let mut candidates = [screened.time, None]
            .into_iter()
            .filter_map(|time| self.planes.get(&(screened.geometry, time)))
            .flatten();
        match candidates.find(|plane| stands_for(&self.variable.layers[plane.layer], labels)) {
            Some(plane) => Ok(PlaneRef::of(self.variable, plane)),
            None => Err(ExtractError::QualityDoesNotCover {
                name: self.variable.name.clone(),
            }),
        }
    }
}

struct Reader<'a> {
    task: &'a Task<'a>,
    source: &'a mut dyn PlaneSource,
    quality_variables: Vec<QualityVariable<'a>>,
    screening: Screening,
}

impl Reader<'_> {
    fn step(
        &mut self,
        picker: &Picker,
        labels: &Labels,
        time: Nanos,
        planes: &[Option<&Plane>],
    ) -> Result<Step, ExtractError> {
        let mut step = Step {
            time,
            delays: None,
            values: Vec::new(),
        };
        let mut quality = None;
        for ((_, variable), plane) in self.task.variables.iter().zip(planes) {
            let Some(plane) = plane else {
                step.values.push(Vec::new());
                continue;
            };
            let plane_ref = PlaneRef::of(variable, plane);
            if let (Some(formula), None) = (&self.task.quality, &quality) {
                let mut columns = Vec::new();
                for quality_variable in &self.quality_variables {
                    let plane_ref = quality_variable.covering(plane, labels)?;
                    columns.push(picker.pick(|window| self.source.values(plane_ref, window))?);
                }
                quality =
                    Some(formula.evaluate(&Vec::from_iter(columns.iter().map(Vec::as_slice))));
            }
            if variable.delayed && step.delays.is_none() {
                step.delays = Some(picker.pick(|window| self.source.delays(plane_ref, window))?);
            }
            let mut values = picker.pick(|window| self.source.values(plane_ref, window))?;
            for (at, value) in values.iter_mut().enumerate() {
                let timeless = step
                    .delays
                    .as_ref()
                    .is_some_and(|delays| delays[at].is_nan());
                let quality = quality.as_ref().map_or(1.0, |quality| quality[at]);
                if timeless {
                    *value = f64::NAN;
                }
                *value = screen(*value, quality, &mut self.screening);
            }
            step.values.push(values);
        }
        Ok(step)
    }
}

fn write(
    selection: &CellSelection,
    labels: &Labels,
    steps: &[Step],
    rows: &mut RowBuffer,
) -> Result<(), ExtractError> {
    let mut start = 0;
    let mut found = Vec::new();
    for (tags, end) in &selection.series {
        for step in steps {
            let kept = |at: &usize| {
                step.values
                    .iter()
                    .any(|values| values.get(*at).is_some_and(|value| !value.is_nan()))
            };
            let time = |at: usize| {
                let delay = step.delays.as_ref().map_or(0, |delays| delays[at] as Nanos);
                step.time.saturating_add(delay)
            };
            found.extend((start..*end).filter(kept).map(|at| (time(at), step, at)));
        }
        found.sort_by_key(|(time, ..)| *time);
        let mut last = Nanos::MIN;
        for (time, step, at) in found.drain(..) {
            let values = step
                .values
                .iter()
                .map(|values| values.get(at).copied().unwrap_or(f64::NAN));
            let position = selection
                .positions
                .iter()
                .flat_map(|points| [points.y[at], points.x[at]]);
            rows.push(after(&mut last, time), values.chain(position));
        }
        rows.close(|| [&tags[..], labels].concat())?;
        start = *end;
    }
    Ok(())
}

pub fn extract(
    task: &Task,
    source: &mut dyn PlaneSource,
    emit: Emit,
) -> Result<Screening, ExtractError> {
    let mut quality_variables = Vec::new();
    for name in task.quality.iter().flat_map(|formula| formula.names()) {
        quality_variables.push(QualityVariable::new(task.inventory.require(name)?));
    }
    let mut reader = Reader {
        task,
        source,
        quality_variables,
        screening: Screening::default(),
    };
    for (number, layers) in arrange(task)? {
        let geometry = &task.inventory.geometries[number];
        let planes = layers
            .values()
            .flat_map(Steps::values)
            .flat_map(|planes| planes.iter().zip(&task.variables));
        let mut plane_refs =
            planes.filter_map(|(plane, (_, variable))| Some(PlaneRef::of(variable, (*plane)?)));
        let Some(first) = plane_refs.next() else {
            continue;
        };
        let selection = CellSelection::choose(task, geometry, reader.source, first)?;
        let unwanted = geometry.cells().saturating_sub(selection.cells.len());
        reader.screening.outside += (unwanted * (1 + plane_refs.count())) as u64;
        if selection.cells.is_empty() {
            continue;
        }
        let picker = Picker::new(&selection.cells, geometry.width);
        let mut rows = task.rows(selection.positions.is_some(), emit);
        let at_once = (CHUNK_VALUES / selection.cells.len() / task.variables.len()).max(1);
        for (labels, steps) in &layers {
            for chunk in Vec::from_iter(steps).chunks(at_once) {
                let mut read = Vec::new();
                for (time, planes) in chunk {
                    read.push(reader.step(&picker, labels, **time, planes)?);
                }
                write(&selection, labels, &read, &mut rows)?;
            }
        }
        rows.flush()?;
    }
    Ok(reader.screening)
}
