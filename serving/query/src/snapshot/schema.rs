//! A dataset's fields and definition, with nothing in them that the caller may not read.

use std::collections::{BTreeMap, BTreeSet};

use weir_catalog::Dataset;
use weir_model::reading::{Types, ValueType};
use weir_model::registry::Filter;

use weir_model::time::Span;
use weir_store::scan::Part;

use super::{Series, Snapshot, Wanted};
use crate::error::Result;

pub(super) fn fields(snapshot: &Snapshot, dataset: &str) -> Result<BTreeMap<String, Types>> {
    let catalog = &snapshot.hot.catalog;
    let mut fields: BTreeMap<String, Types> = BTreeMap::new();
    let mut rescaled = BTreeSet::new();
    let mut add = |field: &str, mut types: Types, stored: Option<&str>| {
        let stored = stored.or_else(|| catalog.first_unit(dataset, field));
        let converted = types.for_numbers().is_some()
            && stored.is_some()
            && stored != snapshot.unit(dataset, field);
        if converted {
            types.add(Types::of(ValueType::Float));
            rescaled.insert(field.to_owned());
        }
        fields.entry(field.to_owned()).or_default().add(types);
    };
    if let Some(stored) = snapshot.deep.dataset(dataset) {
        for segment in &stored.segments {
            for (name, field) in &segment.outline.fields {
                add(name, field.types, field.unit.as_deref());
            }
        }
    }
    for generation in &snapshot.hot.generations {
        for (field, types) in generation.types(dataset) {
            let stored = generation.catalog.rules.unit(dataset, &field);
            add(&field, types, stored);
        }
    }
    for (name, target) in catalog.rules.targets.get(dataset).into_iter().flatten() {
        let declared = Types::of(target.value_type.unwrap_or(ValueType::Float));
        fields.entry(name.clone()).or_insert(declared);
    }
    if snapshot.visible.reads_whole(dataset) {
        return Ok(fields);
    }
    let mut own: BTreeMap<String, Types> = BTreeMap::new();
    for series in snapshot.visible.series(dataset, &Filter::default())? {
        let Some((field, possible)) = fields.get_key_value(&*series.key.field) else {
            continue;
        };
        let found = own.entry(field.clone()).or_default();
        add_readable(snapshot, dataset, &series, *possible, found)?;
        if found.for_numbers().is_some() && rescaled.contains(field) {
            found.add(Types::of(ValueType::Float));
        }
    }
    // Nothing was read in the periods that the caller may see.
    for types in own.values_mut().filter(|types| types.0 == 0) {
        *types = Types::of(ValueType::Float);
    }
    Ok(own)
}

/// Adds the types that the caller may read in one series, as far as they can change a column. Blocks are
/// decoded only where the field has numbers of several types. `possible` is what it has in any series.
fn add_readable(
    snapshot: &Snapshot,
    dataset: &str,
    series: &Series,
    possible: Types,
    found: &mut Types,
) -> Result<()> {
    let text = Types::of(ValueType::Text);
    let mask = if series.key.text { text.0 } else { !text.0 };
    let only = |types: Types| Some(Types(types.0 & mask)).filter(|own| own.0.count_ones() == 1);
    let is_settled = |found: Types| {
        possible.0 & mask & !found.0 == 0
            || (!series.key.text && found.for_numbers() == Some(ValueType::Float))
    };
    if snapshot.visible.permitted(dataset, &series.key).is_none() {
        found.add(only(possible).unwrap_or_default());
    }
    if is_settled(*found) {
        return Ok(());
    }
    let mut scan = snapshot.scan(Wanted::new(dataset, series, None), Span::ALL)?;
    while !is_settled(*found)
        && let Some(part) = scan.next_part()?
    {
        if let Part::Stored(stored) = &part
            && let Some(types) = only(stored.types())
        {
            found.add(types);
            continue;
        }
        let slice = part.load()?;
        found.add(slice.readings.types(slice.range));
    }
    Ok(())
}

pub(super) fn definition(snapshot: &Snapshot, name: &str) -> Result<Dataset> {
    let defined = snapshot.hot.catalog.definitions.datasets.get(name);
    let mut dataset = defined.cloned().unwrap_or_default();
    let fields = fields(snapshot, name)?;
    if !snapshot.visible.grant.is_admin() {
        dataset.publish = None;
    }
    if !snapshot.visible.reads_whole(name) {
        dataset.tag_values = Default::default();
        dataset.holidays = Default::default();
        dataset.position = None;
        dataset.fields.retain(|field, _| fields.contains_key(field));
        for field in dataset.fields.values_mut() {
            field.replacements.clear();
        }
    }
    for field in fields.into_keys() {
        let unit = snapshot.unit(name, &field).map(str::to_owned);
        dataset.fields.entry(field).or_default().unit = unit;
    }
    Ok(dataset)
}
