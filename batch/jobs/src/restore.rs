//! The definitions that a rollback restores in one catalog version, and what it says of each.
//!
//! Only what still is as the reprocess used it goes back. A later edit is someone's decision, and stays.
//! Every later rebuild repeats this, so a change to the definitions that it gives changes stored history.

use std::sync::Arc;

use weir_catalog::{Catalog, Definitions, Field, FieldUnits, Source};
use weir_model::unit::conversion;

/// The version that a reprocess used, and the earlier version of each source and field that it replaced.
pub(crate) struct Replacement {
    pub used: Arc<Catalog>,
    pub sources: Vec<(String, Arc<Catalog>)>,
    pub fields: Vec<(String, Arc<Catalog>)>,
    /// The fields whose values the reprocess left in the units that they had, so that no unit goes back.
    pub kept_units: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Restoration {
    pub definitions: Definitions,
    pub remarks: Vec<String>,
}

/// The versions that decide whether one definition goes back.
#[derive(Clone, Copy)]
struct Stages<'a> {
    earlier: &'a Catalog,
    used: &'a Catalog,
    present: &'a Catalog,
}

impl Replacement {
    pub fn restore(&self, present: &Catalog, dataset: &str) -> Restoration {
        let mut restoration = Restoration::default();
        let used = &*self.used;
        // A version from before the replaced one had its rules for reasons of its own.
        let is_after = |earlier: &Catalog| present.version() > earlier.version();
        for (name, earlier) in &self.sources {
            if is_after(earlier) {
                restoration.add_source(
                    Stages {
                        earlier,
                        used,
                        present,
                    },
                    dataset,
                    name,
                );
            }
        }
        for (name, earlier) in &self.fields {
            if is_after(earlier) {
                let stages = Stages {
                    earlier,
                    used,
                    present,
                };
                restoration.add_field(stages, dataset, name, self.kept_units.contains(name));
            }
        }
        restoration
    }
}

impl Restoration {
    fn add_source(&mut self, stages: Stages, dataset: &str, name: &str) {
        let (Ok(earlier), Ok(used)) = (stages.earlier.source(name), stages.used.source(name))
        else {
            return;
        };
        if earlier.rules == used.rules {
            return;
        }
        let Ok(present) = stages.present.source(name) else {
            self.remarks.push(format!(
                "source {name} stays removed; its messages have the earlier rules again"
            ));
            return;
        };
        if present.rules != used.rules && present.rules != earlier.rules {
            self.remarks.push(format!(
                "source {name} was edited after the reprocess, so it keeps its present rules, and so does what arrived under them; if those are wrong too, correct them and reprocess"
            ));
            return;
        }
        let restored = Source {
            rules: earlier.rules.clone(),
            feed: present.feed.clone(),
        };
        self.definitions.sources.insert(name.to_owned(), restored);
        self.remarks.push(format!(
            "source {name} has its earlier rules again, and so has all that arrived under the newer ones"
        ));
        let feeds_only_this = |source: &Source| source.rules.dataset.as_deref() == Some(dataset);
        if !feeds_only_this(earlier) || !feeds_only_this(used) {
            self.remarks.push(format!(
                "what source {name} sent to other datasets still has the newer rules; roll those back or reprocess them"
            ));
        }
    }

    fn add_field(&mut self, stages: Stages, dataset: &str, name: &str, keeps_unit: bool) {
        let used = field_in(stages.used, dataset, name);
        let (earlier, restored) = if keeps_unit {
            (
                with_earlier_checks(stages.earlier, stages.used, dataset, name),
                with_earlier_checks(stages.earlier, stages.present, dataset, name),
            )
        } else {
            (
                field_in(stages.earlier, dataset, name),
                restored_field(stages, dataset, name),
            )
        };
        if reads_alike(&earlier, &used) {
            return;
        }
        let present = field_in(stages.present, dataset, name);
        if !reads_alike(&present, &used) && !reads_alike(&present, &restored) {
            self.remarks.push(format!(
                "field {name} was edited after the reprocess, so it keeps its present settings, and so does what arrived under them; if those are wrong too, correct them and reprocess"
            ));
            return;
        }
        if reads_alike(&restored, &used) {
            self.remarks.push(format!(
                "field {name} keeps its unit, since it had none of its own before"
            ));
            return;
        }
        let defined = stages.present.definitions.datasets.get(dataset);
        let definition = self.definitions.datasets.entry(dataset.to_owned());
        let definition = definition.or_insert_with(|| defined.cloned().unwrap_or_default());
        definition.fields.insert(name.to_owned(), restored);
        self.remarks.push(format!(
            "field {name} has its earlier settings again, and so has all that arrived under the newer ones"
        ));
    }
}

/// Whether two fields agree in the settings that arriving values meet.
fn reads_alike(one: &Field, other: &Field) -> bool {
    let sent_unit = |field: &Field| field.sent_unit.clone().or_else(|| field.unit.clone());
    one.unit == other.unit
        && sent_unit(one) == sent_unit(other)
        && one.value_type == other.value_type
        && one.missing == other.missing
        && one.min == other.min
        && one.max == other.max
}

fn field_in(catalog: &Catalog, dataset: &str, name: &str) -> Field {
    catalog.field(dataset, name).cloned().unwrap_or_default()
}

/// `field` with the type, markers and limits of `old`, which is in the same unit.
fn with_checks(field: Field, old: Field) -> Field {
    Field {
        value_type: old.value_type,
        missing: old.missing,
        min: old.min,
        max: old.max,
        ..field
    }
}

/// The field of `later`, in its own units, with the type, markers and limits that it had in `earlier`.
fn with_earlier_checks(earlier: &Catalog, later: &Catalog, dataset: &str, name: &str) -> Field {
    let field = field_in(later, dataset, name);
    let mut old = field_in(earlier, dataset, name);
    old.convert_settings(earlier.rules.unit(dataset, name), field.unit.as_deref());
    with_checks(field, old)
}

/// The present field with its earlier units, type, markers and limits. If it had no unit, it keeps the present one.
fn restored_field(stages: Stages, dataset: &str, name: &str) -> Field {
    let Stages {
        earlier,
        used,
        present,
    } = stages;
    let mut old = field_in(earlier, dataset, name);
    let current = field_in(present, dataset, name);
    let mut field = current.clone();
    if old.unit.is_some() {
        field.unit.clone_from(&old.unit);
    } else {
        old.convert_settings(earlier.rules.unit(dataset, name), field.unit.as_deref());
    }
    field.sent_unit = None;
    let sent = earlier.sent_unit(dataset, name);
    if let Some(sent) = sent.or(present.first_unit(dataset, name))
        && let Some(unit) = field.unit.clone()
        && conversion(sent, &unit).is_ok()
    {
        // Left out, it would be carried over from the present version.
        let is_implied = sent == unit && present.sent_unit(dataset, name) == Some(sent);
        if !is_implied || old.sent_unit.is_some() {
            field.sent_unit = Some(sent.to_owned());
        }
        let present_units = present.field_units(dataset, name);
        let restored_units = FieldUnits {
            unit: Some(unit.trim()),
            sent: Some(sent),
        };
        if present_units != restored_units {
            field.restate(present_units, restored_units);
            restore_counter(&mut field, &old, &field_in(used, dataset, name), &current);
        }
    }
    with_checks(field, old)
}

/// Gives `field` the earlier number for each counter setting that is still as the reprocess used it,
/// since that may have been restated by hand with the unit. No setting comes or goes.
fn restore_counter(field: &mut Field, old: &Field, used: &Field, present: &Field) {
    let sizes = |field: &Field| [field.modulus, field.max_rate, field.jitter];
    let restored = [&mut field.modulus, &mut field.max_rate, &mut field.jitter];
    for (index, size) in restored.into_iter().enumerate() {
        if size.is_some() && sizes(present)[index] == sizes(used)[index] {
            *size = sizes(old)[index].or(*size);
        }
    }
    for (restored, current) in field.replacements.iter_mut().zip(&present.replacements) {
        let mut earlier = old.replacements.iter();
        let same = earlier.find(|one| one.at == current.at && one.tags == current.tags);
        if let Some(same) = same
            && used.replacements.contains(current)
        {
            restored.clone_from(same);
        }
    }
}
