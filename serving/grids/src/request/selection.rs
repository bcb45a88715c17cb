//! Finds the planes that a request needs, and the slot of each in the answer.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use weir_model::suggest::remedy;
use weir_model::time::{Nanos, Span};
use weir_query::{Error, Result};
use weir_rules::Formula;

use crate::collections::Collection;
use crate::entry::Entry;
use crate::index::dimensions;
use weir_grids::earth::{BoundingBox, Footprint, Geometry, WORLD, union};
use weir_grids::model::{Labels, Plane, Variable, VariableError, stands_for};

/// The planes of one variable that lie on one geometry in one file.
pub struct Part<'a> {
    pub entry: &'a Entry,
    pub variable: &'a Variable,
    /// Which of the formula's names it gives.
    pub column: usize,
    pub geometry: &'a Arc<Geometry>,
    pub footprint: Footprint,
    pub planes: Vec<&'a Plane>,
}

pub struct Selection<'a> {
    /// Where two give a value, the later wins.
    pub parts: Vec<Part<'a>>,
    /// Empty if nothing has a time.
    pub times: Vec<Nanos>,
    /// Those with more than one value.
    pub dimensions: Vec<(String, Vec<String>)>,
    /// Every combination of the dimensions' values, with the last changing fastest.
    pub layers: Vec<Labels>,
}

fn same_label(one: &str, other: &str) -> bool {
    one == other
        || one
            .parse::<f64>()
            .is_ok_and(|number| other.parse() == Ok(number))
}

/// Says why no file gives a variable.
fn not_held(collection: &Collection, name: &str) -> Error {
    for entry in &collection.index.entries {
        if let Err(fault) = entry.inventory.find(name) {
            return Error::NotFound(format!("{}: {fault}", entry.name));
        }
    }
    let held = &collection.index.holding.variables;
    if held.is_empty() {
        return Error::NotFound(
            "the collection has no files that can be read; /api/v1/grids lists its problems"
                .to_owned(),
        );
    }
    let fault = VariableError::Unknown {
        name: name.to_owned(),
        known: held.iter().map(|variable| variable.name.clone()).collect(),
    };
    Error::NotFound(fault.to_string())
}

/// Refuses a variable that no file has, or that has two units.
fn holders<'a>(collection: &'a Collection, name: &str) -> Result<Vec<(&'a Entry, &'a Variable)>> {
    let mut found: Vec<(&Entry, &Variable)> = Vec::new();
    for entry in &collection.index.entries {
        let variables = &entry.inventory.variables;
        if let Some(variable) = variables.iter().find(|variable| variable.is_called(name)) {
            found.push((entry, variable));
        }
    }
    let Some((first, variable)) = found.first() else {
        return Err(not_held(collection, name));
    };
    let unit = |variable: &Variable| {
        variable
            .unit
            .clone()
            .unwrap_or_else(|| "no unit".to_owned())
    };
    match found.iter().find(|(_, other)| other.unit != variable.unit) {
        Some((entry, other)) => Err(Error::Invalid(format!(
            "{name:?} has {} in {} but {} in {}; put them in separate collections",
            unit(variable),
            first.name,
            unit(other),
            entry.name
        ))),
        None => Ok(found),
    }
}

fn check_chosen(chosen: &Labels, known: &[(String, Vec<String>)]) -> Result<()> {
    for (name, value) in chosen {
        let Some((_, values)) = known.iter().find(|(own, _)| own == name) else {
            let remedy = remedy(name, known.iter().map(|(own, _)| own.as_str()));
            return Err(Error::Invalid(format!(
                "there is no dimension {name:?}; {remedy}"
            )));
        };
        if !values.iter().any(|own| same_label(own, value)) {
            let listed = values[..values.len().min(60)].join(", ");
            return Err(Error::Invalid(format!(
                "dim.{name}: there is no {value:?}; use one of {listed}"
            )));
        }
    }
    Ok(())
}

/// Whether a layer has the chosen value in each of its dimensions that has one.
fn is_chosen(labels: &Labels, chosen: &Labels) -> bool {
    labels.iter().all(|(name, own)| {
        chosen
            .iter()
            .all(|(dimension, value)| dimension != name || same_label(own, value))
    })
}

/// Every combination of the dimensions' values, with the last changing fastest.
fn combinations(dimensions: &[(String, Vec<String>)]) -> Vec<Labels> {
    let mut layers = vec![Labels::new()];
    for (name, values) in dimensions {
        let mut longer = Vec::new();
        for labels in &layers {
            for value in values {
                longer.push([&labels[..], &[(name.clone(), value.clone())]].concat());
            }
        }
        layers = longer;
    }
    layers
}

impl<'a> Selection<'a> {
    /// It has no parts if any of the formula's variables has nothing there.
    pub fn new(
        collection: &'a Collection,
        formula: &Formula,
        area: Option<BoundingBox>,
        span: Span,
        chosen: &Labels,
    ) -> Result<Selection<'a>> {
        let held = formula
            .names()
            .iter()
            .map(|name| holders(collection, name))
            .collect::<Result<Vec<_>>>()?;
        let all_layers = held
            .iter()
            .flatten()
            .flat_map(|(_, variable)| &variable.layers);
        check_chosen(chosen, &dimensions(all_layers))?;
        let mut parts = Vec::new();
        for (column, holders) in held.iter().enumerate() {
            for &(entry, variable) in holders {
                let layers: Vec<bool> = variable
                    .layers
                    .iter()
                    .map(|labels| is_chosen(labels, chosen))
                    .collect();
                for (at, geometry) in entry.inventory.geometries.iter().enumerate() {
                    let near = entry.footprints[at]
                        .filter(|footprint| area.is_none_or(|area| area.meets(footprint.extent())));
                    let Some(footprint) = near else { continue };
                    let wanted = |plane: &&Plane| {
                        plane.geometry == at
                            && layers[plane.layer]
                            && plane.time.is_none_or(|time| span.contains(time))
                    };
                    let planes: Vec<_> = variable.planes.iter().filter(wanted).collect();
                    if !planes.is_empty() {
                        parts.push(Part {
                            entry,
                            variable,
                            column,
                            geometry,
                            footprint,
                            planes,
                        });
                    }
                }
            }
        }
        if (0..held.len()).any(|column| parts.iter().all(|part| part.column != column)) {
            parts.clear();
        }
        let planes = || {
            parts
                .iter()
                .flat_map(|part| part.planes.iter().map(move |plane| (part.variable, *plane)))
        };
        let times: BTreeSet<Nanos> = planes().filter_map(|(_, plane)| plane.time).collect();
        let mut dimensions =
            dimensions(planes().map(|(variable, plane)| &variable.layers[plane.layer]));
        let count: f64 = dimensions
            .iter()
            .map(|(_, values)| values.len() as f64)
            .product();
        collection
            .snapshot
            .check_memory(count * (256.0 + 8.0 * times.len() as f64))?;
        let layers = combinations(&dimensions);
        dimensions.retain(|(_, values)| values.len() > 1);
        Ok(Selection {
            parts,
            times: times.into_iter().collect(),
            dimensions,
            layers,
        })
    }

    /// A slot is a time and a layer.
    pub fn slots(&self) -> usize {
        self.times.len().max(1) * self.layers.len()
    }

    pub fn extent(&self) -> BoundingBox {
        self.parts
            .iter()
            .map(|part| part.footprint.extent())
            .reduce(union)
            .unwrap_or(WORLD)
    }

    /// Each slot that a part has a plane for, in order. A plane without a time or a level is in many.
    pub fn slots_of(&self, part: &Part<'a>) -> Vec<(usize, &'a Plane)> {
        let mut layers = HashMap::default();
        let mut slots = Vec::new();
        for plane in &part.planes {
            let layers: &Vec<usize> = layers.entry(plane.layer).or_insert_with(|| {
                let own = &part.variable.layers[plane.layer];
                (0..self.layers.len())
                    .filter(|at| stands_for(own, &self.layers[*at]))
                    .collect()
            });
            let step = plane
                .time
                .map(|time| self.times.partition_point(|other| *other < time));
            for step in step.map_or(0..self.times.len().max(1), |step| step..step + 1) {
                slots.extend(
                    layers
                        .iter()
                        .map(|layer| (step * self.layers.len() + layer, *plane)),
                );
            }
        }
        slots.sort_by_key(|(slot, _)| *slot);
        slots
    }
}
