//! Turns planes, which come time by time, into rows that come series by series.

use std::collections::BTreeMap;

use foldhash::HashMap;
use weir_core::pipeline::grid::Sifted;
use weir_core::time::Nanos;

use super::places::Places;
use super::{Emit, Rows, Task, after, sift};
use crate::model::{Labels, Plane, Variable, stands_for};
use crate::read::{Picker, Sheet, Source};

/// How many values are held while they are turned.
const BATCH_VALUES: usize = 1 << 22;

/// By time, the plane of each variable that has one.
type Steps<'a> = BTreeMap<Nanos, Vec<Option<&'a Plane>>>;

/// The wanted cells of one time.
struct Step {
    time: Nanos,
    delays: Option<Vec<f64>>,
    /// For each variable. One that has no plane here has no values.
    values: Vec<Vec<f64>>,
}

/// By geometry and layer. Of two planes in one place, the later wins.
fn arrange<'a>(task: &Task<'a>) -> Result<BTreeMap<usize, BTreeMap<&'a Labels, Steps<'a>>>, String> {
    let (fallback, mut arranged) = (task.rule.instant()?.or(task.inventory.dated), BTreeMap::new());
    for (at, (name, variable)) in task.variables.iter().enumerate() {
        for plane in &variable.planes {
            let time = plane.time.or(fallback).ok_or_else(|| {
                format!("{name:?} has no time; give it one, such as --at 2024-03-01T12:00:00Z")
            })?;
            let layers: &mut BTreeMap<_, Steps> = arranged.entry(plane.geometry).or_default();
            let steps = layers.entry(&variable.layers[plane.layer]).or_default();
            steps.entry(time).or_insert_with(|| vec![None; task.variables.len()])[at] = Some(plane);
        }
    }
    Ok(arranged)
}

/// A variable that `--quality` reads, with its planes by geometry and time.
struct Judge<'a>(&'a Variable, HashMap<(usize, Option<Nanos>), Vec<&'a Plane>>);

impl<'a> Judge<'a> {
    fn new(variable: &'a Variable) -> Judge<'a> {
        let mut planes: HashMap<_, Vec<_>> = HashMap::default();
        variable
            .planes
            .iter()
            .for_each(|plane| planes.entry((plane.geometry, plane.time)).or_default().push(plane));
        Judge(variable, planes)
    }

    fn sheet(&self, judged: &Plane, labels: &Labels) -> Result<Sheet<'a>, String> {
        let Judge(Variable { name, layers, .. }, planes) = self;
        let mut found =
            [judged.time, None].into_iter().filter_map(|time| planes.get(&(judged.geometry, time))).flatten();
        let found = found.find(|plane| stands_for(&layers[plane.layer], labels));
        found.map(|plane| Sheet { variable: name, address: plane.address }).ok_or_else(|| {
            format!("--quality: {name:?} does not cover the cells, times and levels of the variable; use one that does")
        })
    }
}

struct Reader<'a> {
    task: &'a Task<'a>,
    source: &'a mut dyn Source,
    judges: Vec<Judge<'a>>,
    sifted: Sifted,
}

impl Reader<'_> {
    fn step(
        &mut self,
        picker: &Picker,
        labels: &Labels,
        time: Nanos,
        planes: &[Option<&Plane>],
    ) -> Result<Step, String> {
        let mut step = Step { time, delays: None, values: Vec::new() };
        let mut quality = None;
        for ((_, variable), plane) in self.task.variables.iter().zip(planes) {
            let Some(plane) = plane else {
                step.values.push(Vec::new());
                continue;
            };
            let sheet = Sheet { variable: &variable.name, address: plane.address };
            if let (Some(formula), None) = (&self.task.quality, &quality) {
                let mut columns = Vec::new();
                for judge in &self.judges {
                    let sheet = judge.sheet(plane, labels)?;
                    columns.push(picker.pick(|window| self.source.values(sheet, window))?);
                }
                quality = Some(formula.evaluate(&Vec::from_iter(columns.iter().map(Vec::as_slice))));
            }
            if variable.delayed && step.delays.is_none() {
                step.delays = Some(picker.pick(|window| self.source.delays(sheet, window))?);
            }
            let mut values = picker.pick(|window| self.source.values(sheet, window))?;
            for (at, value) in values.iter_mut().enumerate() {
                let timeless = step.delays.as_ref().is_some_and(|delays| delays[at].is_nan());
                let quality = quality.as_ref().map_or(1.0, |quality| quality[at]);
                *value = sift(if timeless { f64::NAN } else { *value }, quality, &mut self.sifted);
            }
            step.values.push(values);
        }
        Ok(step)
    }
}

fn write(places: &Places, labels: &Labels, steps: &[Step], rows: &mut Rows) -> Result<(), String> {
    let (mut start, mut found) = (0, Vec::new());
    for (tags, end) in &places.series {
        for step in steps {
            let kept =
                |at: &usize| step.values.iter().any(|values| values.get(*at).is_some_and(|it| !it.is_nan()));
            let time =
                |at: usize| step.time.saturating_add(step.delays.as_ref().map_or(0, |it| it[at] as Nanos));
            found.extend((start..*end).filter(kept).map(|at| (time(at), step, at)));
        }
        found.sort_by_key(|(time, ..)| *time);
        let mut last = Nanos::MIN;
        for (time, step, at) in found.drain(..) {
            let values = step.values.iter().map(|values| values.get(at).copied().unwrap_or(f64::NAN));
            let position = places.positions.iter().flat_map(|points| [points.y[at], points.x[at]]);
            rows.push(after(&mut last, time), values.chain(position));
        }
        rows.close(|| [&tags[..], labels].concat())?;
        start = *end;
    }
    Ok(())
}

pub fn extract(task: &Task, source: &mut dyn Source, emit: Emit) -> Result<Sifted, String> {
    let judges = task.quality.iter().flat_map(|formula| formula.names());
    let judges = judges.map(|name| task.inventory.require(name).map(Judge::new)).collect::<Result<_, _>>()?;
    let mut reader = Reader { task, source, judges, sifted: Sifted::default() };
    for (number, layers) in arrange(task)? {
        let geometry = &task.inventory.geometries[number];
        let planes =
            layers.values().flat_map(Steps::values).flat_map(|planes| planes.iter().zip(&task.variables));
        let mut sheets = planes.filter_map(|(plane, (_, variable))| {
            Some(Sheet { variable: &variable.name, address: (*plane)?.address })
        });
        let Some(first) = sheets.next() else { continue };
        let places = Places::choose(task, geometry, reader.source, first)?;
        reader.sifted.outside +=
            (geometry.cells().saturating_sub(places.cells.len()) * (1 + sheets.count())) as u64;
        if places.cells.is_empty() {
            continue;
        }
        let (picker, mut rows) =
            (Picker::new(&places.cells, geometry.width), task.rows(places.positions.is_some(), emit));
        let at_once = (BATCH_VALUES / places.cells.len() / task.variables.len()).max(1);
        for (labels, steps) in &layers {
            for batch in Vec::from_iter(steps).chunks(at_once) {
                let steps = batch.iter().map(|(time, planes)| reader.step(&picker, labels, **time, planes));
                write(&places, labels, &steps.collect::<Result<Vec<_>, _>>()?, &mut rows)?;
            }
        }
        rows.flush()?;
    }
    Ok(reader.sifted)
}
