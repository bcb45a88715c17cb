//! What is given to `apply`, and the whole definitions that it stands for under one catalog version.
//!
//! Datasets are merged as JSON, before they are typed. Only there does an absent key differ from one
//! that has its default value, and only there may a table be given in part.

use serde_json::{Map, Value, json};

use crate::{Catalog, Definitions, FieldUnits, Result};

#[derive(Clone, Debug)]
pub enum Given {
    /// Each replaces the definition of its name.
    Whole(Box<Definitions>),
    /// A definitions file as JSON. Its datasets are merged key by key, and the rest replace.
    Merged(Value),
}

impl From<Definitions> for Given {
    fn from(definitions: Definitions) -> Given {
        Given::Whole(Box::new(definitions))
    }
}

impl Given {
    pub fn resolve(self, catalog: &Catalog) -> Result<Definitions> {
        let mut file = match self {
            Given::Whole(definitions) => return Ok(*definitions),
            Given::Merged(file) => file,
        };
        if let Some(Value::Object(datasets)) = file.get_mut("datasets") {
            for (name, dataset) in datasets {
                let mut merged = present(catalog, name, dataset);
                merge(&mut merged, dataset.take());
                *dataset = merged;
            }
        }
        Definitions::from_json(file)
    }
}

/// A dataset as it is defined now, with its fields' settings restated in the units that `given` names.
/// A modulus of 100,000 litres must not become one of 100,000 cubic metres.
fn present(catalog: &Catalog, name: &str, given: &Value) -> Value {
    let defined = catalog.definitions.datasets.get(name);
    let mut dataset = defined.cloned().unwrap_or_default();
    for (field, settings) in &mut dataset.fields {
        let old = catalog.field_units(name, field);
        let keys = &given["fields"][field];
        let new = FieldUnits {
            unit: keys["unit"].as_str().or(old.unit),
            sent: keys["sent_unit"].as_str().or(old.sent),
        };
        settings.restate(old, new);
    }
    json!(dataset)
}

/// JSON Merge Patch (RFC 7396): tables merge, null removes a key, and anything else replaces.
fn merge(into: &mut Value, given: Value) {
    let Value::Object(keys) = given else {
        *into = given;
        return;
    };
    let mut table = match into.take() {
        Value::Object(table) => table,
        _ => Map::new(),
    };
    for (key, value) in keys {
        if value.is_null() {
            table.remove(&key);
        } else {
            merge(table.entry(key).or_insert(Value::Null), value);
        }
    }
    *into = Value::Object(table);
}
