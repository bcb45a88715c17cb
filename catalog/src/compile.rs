//! Checks definitions, and derives the pipeline's rules from them. What the version before had is checked already.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_model::tags::check_name;
use weir_model::unit::conversion;
use weir_rules::{FormerNames, Mapping, Rulebook};

use crate::definitions::Difference;
use crate::error::{Checked, DefinitionError, FeedError, FieldError, Locate};
use crate::renaming::former_names;
use crate::{Catalog, Definitions, Publish, Section, Source};

/// By dataset and field.
pub(crate) type Units = Section<BTreeMap<String, String>>;

/// Checks what has no part in the pipeline, after a step that leads to `definitions`.
pub(crate) fn check(definitions: &Definitions, step: &Difference) -> Checked {
    let changed = &step.changed;
    if step.removed.is_empty() && changed.names().next().is_none() {
        return Ok(());
    }
    for (what, name) in changed.names() {
        check_name(&what.to_lowercase(), name)?;
    }
    for (name, entity) in &changed.entities {
        entity.check().within(&["entities", name])?;
    }
    for (name, dataset) in &changed.datasets {
        Publish::check(&dataset.publish).within(&["datasets", name])?;
    }
    for (name, view) in &changed.views {
        view.check().within(&["views", name])?;
    }
    for name in definitions.views.keys() {
        if definitions.datasets.contains_key(name) {
            return Err(DefinitionError::ViewNamedAsDataset).at(&["views", name]);
        }
    }
    for (name, source) in &changed.sources {
        let mut fed = source.rules.dataset.iter();
        if source.feed.sql.is_some() && fed.any(|fed| definitions.views.contains_key(fed)) {
            return Err(FeedError::SqlIntoView).at(&["sources", name, "dataset"]);
        }
    }
    for (name, collection) in &changed.collections {
        collection.check().within(&["collections", name])?;
    }
    for (name, alert) in &changed.alerts {
        alert.check().within(&["alerts", name])?;
    }
    for (name, query) in &changed.queries {
        query.check().within(&["queries", name])?;
    }
    for (name, user) in &changed.users {
        user.check().within(&["users", name])?;
    }
    // A policy names other definitions, so one that is unchanged may have lost its match.
    for (name, policy) in &definitions.policies {
        policy.check(definitions).within(&["policies", name])?;
    }
    Ok(())
}

/// The rules of every source and the target of every field. The caller sets the version and the limits.
pub(crate) fn rulebook(
    definitions: &Definitions,
    earlier_units: &Units,
    before: &Catalog,
) -> Checked<Rulebook> {
    let mut rules = Rulebook {
        former: Arc::new(former_names(definitions)),
        ..Rulebook::default()
    };
    for (name, dataset) in &definitions.datasets {
        let targets = dataset.targets().within(&["datasets", name])?;
        rules
            .targets
            .insert(name.clone(), targets.into_iter().collect());
        let listed = dataset
            .tag_values
            .iter()
            .map(|(tag, values)| (tag.clone(), values.iter().cloned().collect()));
        rules.tag_values.insert(name.clone(), listed.collect());
        if let Some(own) = &dataset.databases {
            rules
                .databases
                .insert(name.clone(), own.iter().cloned().collect());
        }
    }
    // A source that gives a field the unit it began with goes first, so that adding another changes nothing.
    let mut sources: Vec<_> = definitions.sources.iter().collect();
    sources.sort_by_key(|(_, source)| !gives_first_unit(source, earlier_units, &rules.former));
    for (name, source) in sources {
        add_source(&mut rules, name, source, before).within(&["sources", name])?;
    }
    Ok(rules)
}

pub(crate) fn unit_in<'a>(units: &'a Units, dataset: &str, field: &str) -> Option<&'a str> {
    units.get(dataset)?.get(field).map(String::as_str)
}

fn gives_first_unit(source: &Source, first_units: &Units, former: &FormerNames) -> bool {
    let dataset = source.rules.dataset.as_deref().unwrap_or("");
    source.rules.fields.iter().any(|(field, rule)| {
        let field = former.field(dataset, field);
        rule.unit.is_some() && rule.unit.as_deref() == unit_in(first_units, dataset, field)
    })
}

fn add_source(rules: &mut Rulebook, name: &str, source: &Source, before: &Catalog) -> Checked {
    source.check_feed()?;
    let mapping = match before.definitions.sources.get(name) {
        Some(old) if old.rules == source.rules => before.rules.sources[name].clone(),
        _ => Arc::new(Mapping::compile(&source.rules)?),
    };
    if let Some(dataset) = &mapping.dataset {
        for (field, unit) in mapping.units() {
            let field = rules.former.field(dataset, field);
            // A field without a unit of its own takes that of the first source to give one.
            let targets = rules.targets.entry(dataset.clone()).or_default();
            let target = targets.entry(field.to_owned()).or_default();
            target.unit.get_or_insert_with(|| unit.clone());
        }
    }
    rules.sources.insert(name.to_owned(), mapping);
    Ok(())
}

/// Only a new version is held to this. A stored one must open even if a spelling now means another unit.
pub(crate) fn check_source_units(definitions: &Definitions, rules: &Rulebook) -> Checked {
    for name in definitions.sources.keys() {
        check_units(&rules.sources[name], rules).within(&["sources", name])?;
    }
    Ok(())
}

fn check_units(mapping: &Mapping, rules: &Rulebook) -> Checked {
    let dataset = mapping.dataset_or_empty();
    for (field, unit) in mapping.units() {
        if let Some(target) = rules.target(dataset, field)
            && let Some(stored) = &target.unit
            && let Err(cause) = unit.conversion_to(stored)
        {
            let mismatch = FieldError::UnitMismatch {
                dataset: dataset.to_owned(),
                stored: stored.name().to_owned(),
                cause: Box::new(cause),
            };
            return Err(mismatch).at(&["fields", field, "unit"]);
        }
    }
    Ok(())
}

/// The unit that each field began with, as long as that converts to the one it has.
pub(crate) fn first_units(rules: &Rulebook, earlier_units: &Units, sent_units: &Units) -> Units {
    // A field without a unit stores its values as they are sent.
    let mut first_units = sent_units.clone();
    for (dataset, fields) in &rules.targets {
        for (field, target) in fields {
            let Some(unit) = &target.unit else {
                continue;
            };
            let first = [earlier_units, sent_units]
                .into_iter()
                .filter_map(|units| unit_in(units, dataset, field))
                .find(|first| conversion(first, unit.name()).is_ok())
                .unwrap_or(unit.name());
            let units = first_units.entry(dataset.clone()).or_default();
            units.insert(field.clone(), first.to_owned());
        }
    }
    first_units
}
