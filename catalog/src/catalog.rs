//! One checked version of the catalog, and the plan that leads from it to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_core::pipeline::{Mapping, Rulebook};
use weir_core::suggest::remedy;
use weir_core::tags::check_name;
use weir_core::time::Zone;
use weir_core::unit::conversion;

use crate::Field;
use crate::{Dataset, DefinitionKind, Definitions, Error, Result, Source};

#[derive(Debug)]
pub struct Catalog {
    pub definitions: Definitions,
    pub rules: Rulebook,
    first_units: Units,
}

/// By dataset and field.
type Units = BTreeMap<String, BTreeMap<String, String>>;

#[derive(Serialize, Deserialize)]
struct Stored<D> {
    definitions: D,
    first_units: Units,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Created,
    Updated,
    Unchanged,
    Removed,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Edit {
    pub kind: DefinitionKind,
    pub name: String,
    pub action: Action,
}

#[derive(Debug)]
pub struct Plan {
    /// `None` if nothing changes.
    pub next: Option<Catalog>,
    pub edits: Vec<Edit>,
}

impl Catalog {
    /// Version 0.
    pub fn empty(max_json_depth: usize) -> Catalog {
        Catalog {
            definitions: Definitions::default(),
            rules: Rulebook { max_json_depth, ..Rulebook::default() },
            first_units: Units::new(),
        }
    }

    fn new(
        version: u64,
        definitions: Definitions,
        earlier_units: &Units,
        max_json_depth: usize,
    ) -> Result<Catalog> {
        let mut rules = Rulebook { version, max_json_depth, ..Rulebook::default() };
        for (name, dataset) in &definitions.datasets {
            check_name("dataset", name).map_err(Error::Invalid)?;
            let targets =
                dataset.targets().map_err(|fault| Error::Invalid(format!("datasets.{name}.{fault}")))?;
            rules.targets.insert(name.clone(), targets.into_iter().collect());
            let listed = dataset
                .tag_values
                .iter()
                .map(|(tag, values)| (tag.clone(), values.iter().cloned().collect()));
            rules.tag_values.insert(name.clone(), listed.collect());
        }
        let first_unit = |dataset: &str, field: &str| earlier_units.get(dataset)?.get(field).cloned();
        // A source that gives a field the unit it began with goes first, so that adding another changes nothing.
        let mut sources: Vec<_> = definitions.sources.iter().collect();
        sources.sort_by_key(|(_, Source { rules, .. })| {
            let dataset = rules.dataset.as_deref().unwrap_or("");
            !rules
                .fields
                .iter()
                .any(|(field, rule)| rule.unit.is_some() && rule.unit == first_unit(dataset, field))
        });
        for (name, source) in sources {
            check_name("source", name).map_err(Error::Invalid)?;
            add_source(&mut rules, name, source)
                .map_err(|fault| Error::Invalid(format!("sources.{name}.{fault}")))?;
        }
        let mut first_units = Units::new();
        for (dataset, fields) in &rules.targets {
            for (field, unit) in
                fields.iter().filter_map(|(field, target)| Some((field, target.unit.as_ref()?)))
            {
                let first = first_unit(dataset, field).filter(|first| conversion(first, unit.name()).is_ok());
                first_units
                    .entry(dataset.clone())
                    .or_default()
                    .insert(field.clone(), first.unwrap_or_else(|| unit.name().to_owned()));
            }
        }
        Ok(Catalog { definitions, rules, first_units })
    }

    pub fn to_stored(&self) -> serde_json::Value {
        serde_json::json!(Stored { definitions: &self.definitions, first_units: self.first_units.clone() })
    }

    pub fn from_stored(version: u64, json: serde_json::Value, max_json_depth: usize) -> Result<Catalog> {
        let unknown = |fault| Error::Invalid(format!("catalog version {version} cannot be read: {fault}"));
        let Stored { definitions, first_units } = serde_json::from_value(json).map_err(unknown)?;
        Catalog::new(version, Definitions::from_json(definitions)?, &first_units, max_json_depth)
    }

    /// The unit that a field was first given, which readings from before then are taken to be in.
    pub fn first_unit(&self, dataset: &str, field: &str) -> Option<&str> {
        self.first_units.get(dataset)?.get(field).map(String::as_str)
    }

    pub fn version(&self) -> u64 {
        self.rules.version
    }

    pub fn field(&self, dataset: &str, field: &str) -> Option<&Field> {
        self.definitions.datasets.get(dataset)?.fields.get(field)
    }

    pub fn zone(&self, dataset: &str) -> Zone {
        self.definitions.datasets.get(dataset).and_then(Dataset::zone).unwrap_or(Zone::UTC)
    }

    /// The datasets that a definition names, as its own or as a source's.
    pub fn datasets(&self) -> impl Iterator<Item = &str> {
        let fed = self.definitions.sources.values().filter_map(|source| source.rules.dataset.as_deref());
        self.definitions.datasets.keys().map(String::as_str).chain(fed)
    }

    pub fn source(&self, name: &str) -> Result<&Source> {
        self.definitions.sources.get(name).ok_or_else(|| unknown("source", name, &self.definitions.sources))
    }

    /// Replaces each definition that `given` names, and removes nothing.
    pub fn apply(&self, given: Definitions) -> Result<Plan> {
        fn merge<T: PartialEq>(
            kind: DefinitionKind,
            into: &mut BTreeMap<String, T>,
            given: BTreeMap<String, T>,
        ) -> Vec<Edit> {
            let edit = |(name, definition): (String, T)| {
                let action = match into.get(&name) {
                    None => Action::Created,
                    Some(old) if *old == definition => Action::Unchanged,
                    Some(_) => Action::Updated,
                };
                into.insert(name.clone(), definition);
                Edit { kind, name, action }
            };
            given.into_iter().map(edit).collect()
        }
        let mut next = self.definitions.clone();
        let mut edits = merge(DefinitionKind::Dataset, &mut next.datasets, given.datasets);
        edits.extend(merge(DefinitionKind::Source, &mut next.sources, given.sources));
        self.plan(next, edits)
    }

    /// Removes a definition. Stored readings stay.
    pub fn remove(&self, kind: DefinitionKind, name: &str) -> Result<Plan> {
        let mut next = self.definitions.clone();
        match kind {
            DefinitionKind::Source => {
                drop(next.sources.remove(name).ok_or_else(|| unknown("source", name, &next.sources))?)
            }
            DefinitionKind::Dataset => {
                next.datasets.remove(name).ok_or_else(|| unknown("defined dataset", name, &next.datasets))?;
                if let Some((source, _)) =
                    next.sources.iter().find(|(_, source)| source.rules.dataset.as_deref() == Some(name))
                {
                    return Err(Error::Invalid(format!(
                        "source {source:?} feeds dataset {name:?}; remove the source first"
                    )));
                }
            }
        }
        self.plan(next, vec![Edit { kind, name: name.to_owned(), action: Action::Removed }])
    }

    fn plan(&self, next: Definitions, edits: Vec<Edit>) -> Result<Plan> {
        let next = (next != self.definitions)
            .then(|| Catalog::new(self.version() + 1, next, &self.first_units, self.rules.max_json_depth));
        Ok(Plan { next: next.transpose()?, edits })
    }

    /// The datasets whose past messages `next` would turn into other readings than this version did.
    ///
    /// `None` stands for any dataset: a source whose measurements name its datasets has changed.
    pub fn remapped_by(&self, next: &Catalog) -> BTreeSet<Option<String>> {
        let mut datasets = BTreeSet::new();
        for (name, new) in &next.definitions.sources {
            if let Some(old) = self.definitions.sources.get(name).filter(|old| old.rules != new.rules) {
                datasets.extend([old.rules.dataset.clone(), new.rules.dataset.clone()]);
            }
        }
        for (one, other) in [(self, next), (next, self)] {
            for (dataset, fields) in &one.rules.targets {
                let retyped = fields.iter().any(|(field, target)| {
                    let counterpart = other.rules.target(dataset, field).cloned().unwrap_or_default();
                    let clash = target
                        .unit
                        .as_ref()
                        .zip(counterpart.unit)
                        .is_some_and(|(a, b)| a.conversion_to(&b).is_err());
                    clash || target.value_type != counterpart.value_type
                });
                datasets.extend(retyped.then(|| Some(dataset.clone())));
            }
        }
        datasets
    }
}

fn unknown<T>(what: &str, name: &str, known: &BTreeMap<String, T>) -> Error {
    Error::NotFound(format!(
        "there is no {what} {name:?}; {}",
        remedy(name, known.keys().map(String::as_str))
    ))
}

fn add_source(rules: &mut Rulebook, name: &str, source: &Source) -> Result<(), String> {
    source.kafka.as_ref().map_or(Ok(()), |kafka| kafka.check())?;
    let mapping = Mapping::compile(&source.rules)?;
    if let Some(dataset) = &mapping.dataset {
        for (field, unit) in mapping.units() {
            // A field without a unit of its own takes that of the first source to give one.
            let target =
                rules.targets.entry(dataset.clone()).or_default().entry(field.to_owned()).or_default();
            let stored = target.unit.get_or_insert_with(|| unit.clone());
            unit.conversion_to(stored).map_err(|fault| {
                format!(
                    "fields.{field}.unit: dataset {dataset:?} keeps this field in {}, and {fault}",
                    stored.name()
                )
            })?;
        }
    }
    rules.sources.insert(name.to_owned(), Arc::new(mapping));
    Ok(())
}
