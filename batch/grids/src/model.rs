//! What a file holds, whatever its format: variables, each a stack of planes of cells.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_model::suggest::{nearest, remedy};
use weir_model::time::Nanos;

use crate::earth::Geometry;

/// Where its reader finds a plane.
pub type Address = [u64; 3];

/// A plane's position in the dimensions beside time and space, by name.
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

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum VariableError {
    #[error("{name:?} cannot be read: {reason}")]
    Unreadable { name: String, reason: String },
    #[error("there is no variable {name:?}; {}", suggestion(.name, .known))]
    Unknown { name: String, known: Vec<String> },
    #[error("it holds no variables")]
    NoVariables,
}

fn suggestion(name: &str, known: &[String]) -> String {
    let names = known.iter().map(String::as_str);
    match nearest(name, names.clone()) {
        Some(near) => {
            let listed = known[..known.len().min(60)].join(", ");
            format!("did you mean {near:?}? There are: {listed}")
        }
        None => remedy(name, names),
    }
}

impl Inventory {
    /// Fails only for a variable that is there and cannot be read.
    pub fn find(&self, name: &str) -> Result<Option<&Variable>, VariableError> {
        if let Some((_, reason)) = self.refused.iter().find(|(own, _)| own == name) {
            return Err(VariableError::Unreadable {
                name: name.to_owned(),
                reason: reason.clone(),
            });
        }
        Ok(self
            .variables
            .iter()
            .find(|variable| variable.is_called(name)))
    }

    pub fn require(&self, name: &str) -> Result<&Variable, VariableError> {
        let known = self.variables.iter().map(|variable| variable.name.clone());
        self.find(name)?.ok_or_else(|| VariableError::Unknown {
            name: name.to_owned(),
            known: known.collect(),
        })
    }

    /// Fails if nothing in it can be read.
    pub fn check(&self) -> Result<(), VariableError> {
        if !self.variables.is_empty() {
            return Ok(());
        }
        Err(match self.refused.first() {
            Some((name, reason)) => VariableError::Unreadable {
                name: name.clone(),
                reason: reason.clone(),
            },
            None => VariableError::NoVariables,
        })
    }

    /// The index of a geometry, which is added if it is new.
    pub fn intern_geometry(&mut self, geometry: Geometry) -> usize {
        if let Some(at) = self.geometries.iter().position(|known| **known == geometry) {
            return at;
        }
        self.geometries.push(Arc::new(geometry));
        self.geometries.len() - 1
    }
}

/// Whether a plane with the labels `own` stands for the layer `wanted`. One without a level stands for all.
pub fn stands_for(own: &Labels, wanted: &Labels) -> bool {
    own.iter().all(|label| wanted.contains(label))
}
