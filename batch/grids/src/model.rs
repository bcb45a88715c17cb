//! What a file holds, whatever its format: variables, each a stack of planes of cells.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_core::suggest::remedy;
use weir_core::time::Nanos;

use crate::earth::Geometry;

/// Where its reader finds a plane.
pub type Address = [u64; 3];

/// A plane's place in the dimensions beside time and space, by name.
pub type Labels = Vec<(String, String)>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Inventory {
    pub variables: Vec<Variable>,
    pub geometries: Vec<Arc<Geometry>>,
    /// The variables that cannot be read, and why.
    pub refused: Vec<(String, String)>,
    /// The time that the file as a whole stands for.
    pub dated: Option<Nanos>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub alias: Option<String>,
    pub title: Option<String>,
    pub unit: Option<String>,
    pub layers: Vec<Labels>,
    pub planes: Vec<Plane>,
    /// Each cell has a time of its own, which is counted from its plane's.
    pub delayed: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Plane {
    pub time: Option<Nanos>,
    pub layer: usize,
    pub geometry: usize,
    pub address: Address,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Window {
    pub fn cells(&self) -> usize {
        self.rows.len() * self.columns.len()
    }
}

impl Variable {
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.alias.as_deref() == Some(name)
    }
}

impl Inventory {
    /// Fails only for a variable that is there and cannot be read.
    pub fn find(&self, name: &str) -> Result<Option<&Variable>, String> {
        match self.refused.iter().find(|(own, _)| own == name) {
            Some((_, reason)) => Err(format!("{name:?} cannot be read: {reason}")),
            None => Ok(self.variables.iter().find(|variable| variable.is_called(name))),
        }
    }

    pub fn require(&self, name: &str) -> Result<&Variable, String> {
        let known = self.variables.iter().map(|variable| variable.name.as_str());
        self.find(name)?.ok_or_else(|| no_variable(name, known.collect()))
    }

    /// Fails if nothing in it can be read.
    pub fn check(&self) -> Result<(), String> {
        match (self.variables.is_empty(), self.refused.first()) {
            (true, Some((name, _))) => self.find(name).map(drop),
            (true, None) => Err("it holds no variables".to_owned()),
            (false, _) => Ok(()),
        }
    }

    pub fn place(&mut self, geometry: Geometry) -> usize {
        self.geometries.iter().position(|known| **known == geometry).unwrap_or_else(|| {
            self.geometries.push(Arc::new(geometry));
            self.geometries.len() - 1
        })
    }
}

pub fn no_variable(name: &str, known: Vec<&str>) -> String {
    let listed = known[..known.len().min(60)].join(", ");
    match weir_core::suggest::nearest(name, known.iter().copied()) {
        Some(near) => format!("there is no variable {name:?}; did you mean {near:?}? There are: {listed}"),
        None => format!("there is no variable {name:?}; {}", remedy(name, known)),
    }
}

/// Whether a plane with the labels `own` stands for the layer `wanted`. One without a level stands for all.
pub fn stands_for(own: &Labels, wanted: &Labels) -> bool {
    own.iter().all(|label| wanted.contains(label))
}
