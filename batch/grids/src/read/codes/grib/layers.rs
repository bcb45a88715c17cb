//! Labels a variable's fields, so that no two of one time share a layer.

use foldhash::HashMap;

use crate::model::{Labels, Variable};
use crate::read::codes::handle::Handle;

/// Labels that fields get only where nothing else tells them apart, with their keys.
const FURTHER: [(&str, &str); 7] = [
    ("constituent", "constituentType"),
    ("aerosol", "aerosolType"),
    ("wavelength", "scaledValueOfFirstWavelength"),
    ("direction", "directionNumber"),
    ("frequency", "frequencyNumber"),
    ("percentile", "percentileValue"),
    ("threshold", "scaledValueOfUpperLimit"),
];

/// What may tell a field from the others of its variable and time.
pub struct FieldKeys {
    number: i64,
    level_type: String,
    level: f64,
    further: Vec<(&'static str, f64)>,
}

/// ecCodes rounds a level to a whole number, and a layer of soil may be 0.1 m deep.
fn surface(field: &Handle, which: &str, whole: &str) -> f64 {
    let part = |name| {
        let key = format!("{name}Of{which}FixedSurface");
        field
            .integer(&key)
            .ok()
            .filter(|value| *value != i64::from(i32::MAX))
    };
    let exact = part("scaledValue")
        .zip(part("scaleFactor"))
        .map(|(value, factor)| value as f64 / 10f64.powi(factor as i32));
    exact
        .filter(|exact| exact.fract() != 0.0)
        .unwrap_or_else(|| field.integer(whole).unwrap_or(0) as f64)
}

impl FieldKeys {
    pub fn of(field: &Handle) -> FieldKeys {
        let integer = |key| field.integer(key).unwrap_or(0);
        let mut further = vec![("level_bottom", surface(field, "Second", "bottomLevel"))];
        further.extend(FURTHER.map(|(name, key)| (name, integer(key) as f64)));
        further.push(("period", (integer("endStep") - integer("startStep")) as f64));
        let issued = integer("dataDate") * 10_000 + integer("dataTime");
        further.push(("issued", issued as f64));
        let level_type = field.text("typeOfLevel").unwrap_or_default();
        FieldKeys {
            number: integer("number"),
            level_type,
            level: surface(field, "First", "level"),
            further,
        }
    }
}

/// Gives each plane a layer, with the labels that it needs to stay apart in this file and from other files.
pub fn assign_layers(variable: &mut Variable, fields: &[FieldKeys]) {
    let first = &fields[0];
    // A name such as t2m already gives its height.
    let names_height = variable.name.contains(|sign: char| sign.is_ascii_digit());
    let is_aloft = ["isobaric", "hybrid"]
        .iter()
        .any(|kind| first.level_type.starts_with(kind));
    let varies = fields
        .iter()
        .any(|field| field.level != first.level || field.level_type != first.level_type);
    let has_levels = varies || is_aloft || first.level != 0.0 && !names_height;
    let has_members = fields.iter().any(|field| field.number != 0);
    let usual_labels = |field: &FieldKeys| {
        let mut labels = Labels::new();
        if has_members {
            labels.push(("number".to_owned(), field.number.to_string()));
        }
        if has_levels {
            labels.push(("level_type".to_owned(), field.level_type.clone()));
            labels.push(("level".to_owned(), field.level.to_string()));
        }
        labels
    };
    let mut all: Vec<Labels> = fields.iter().map(usual_labels).collect();
    for (at, (name, _)) in first.further.iter().enumerate() {
        let values = fields.iter().map(|field| field.further[at].1);
        let identities = variable.planes.iter().map(|plane| plane.time).zip(&all);
        let mut seen = HashMap::default();
        let tells_apart = identities
            .zip(values.clone())
            .any(|(identity, value)| *seen.entry(identity).or_insert(value) != value);
        if tells_apart {
            for (labels, value) in all.iter_mut().zip(values) {
                labels.push(((*name).to_owned(), value.to_string()));
            }
        }
    }
    let mut layers = HashMap::default();
    for (plane, labels) in variable.planes.iter_mut().zip(all) {
        plane.layer = *layers.entry(labels).or_insert_with_key(|labels| {
            variable.layers.push(labels.clone());
            variable.layers.len() - 1
        });
    }
}
