//! Refuses a field or a tag that none of a query's datasets has or declares, so that a misspelt name never
//! passes for a selection that has no readings. What the caller may not read counts as absent.

use std::collections::BTreeSet;

use weir_model::registry::{Filter, Series};

use super::{Query, plan};
use crate::error::Result;
use crate::snapshot::Snapshot;

#[derive(Clone, Copy)]
enum NameKind {
    Field,
    Tag,
}

/// Looks at no series of a dataset that the caller reads whole.
pub fn check_names(snapshot: &Snapshot, query: &Query) -> Result<()> {
    let filter = &query.filter;
    if filter.fields.is_empty() && filter.tags.is_empty() {
        return Ok(());
    }
    let (whole, partial): (Vec<String>, Vec<String>) = plan::datasets(snapshot, query)?
        .into_iter()
        .partition(|dataset| snapshot.visible.reads_whole(dataset));
    // The selected series mostly have every name, and are far fewer than all that may be read.
    let selected = readable(snapshot, &partial, filter);
    let fields = filter.fields.iter().map(|name| (NameKind::Field, name));
    let tags = filter.tags.keys().map(|name| (NameKind::Tag, name));
    for (kind, name) in fields.chain(tags) {
        let is_stored = |dataset: &String| kind.is_stored(snapshot, dataset, name);
        if whole.iter().any(is_stored) || selected.iter().any(|series| kind.is_of(series, name)) {
            continue;
        }
        let mut known = BTreeSet::new();
        for dataset in &whole {
            known.extend(kind.stored(snapshot, dataset));
            known.extend(kind.declared(snapshot, dataset));
        }
        for series in readable(snapshot, &partial, &Filter::default()) {
            known.extend(kind.of(&series));
        }
        if !known.contains(name) {
            let known = known.iter().map(String::as_str);
            return Err(snapshot.visible.unknown(kind.word(), name, known));
        }
    }
    Ok(())
}

fn readable(snapshot: &Snapshot, datasets: &[String], filter: &Filter) -> Vec<Series> {
    datasets
        .iter()
        .flat_map(|dataset| snapshot.visible.series(dataset, filter))
        .collect()
}

impl NameKind {
    fn word(self) -> &'static str {
        match self {
            NameKind::Field => "field",
            NameKind::Tag => "tag",
        }
    }

    fn is_of(self, series: &Series, name: &str) -> bool {
        match self {
            NameKind::Field => *series.key.field == *name,
            NameKind::Tag => series.key.tags.get(name).is_some(),
        }
    }

    fn of(self, series: &Series) -> Vec<String> {
        let key = &series.key;
        match self {
            NameKind::Field => vec![key.field.to_string()],
            NameKind::Tag => key.tags.iter().map(|(tag, _)| tag.to_owned()).collect(),
        }
    }

    fn is_stored(self, snapshot: &Snapshot, dataset: &str, name: &str) -> bool {
        let registry = snapshot.registry();
        match self {
            NameKind::Field => registry.fields(dataset).any(|field| field == name),
            NameKind::Tag => registry.tag_keys(dataset).any(|tag| tag == name),
        }
    }

    fn stored(self, snapshot: &Snapshot, dataset: &str) -> Vec<String> {
        let registry = snapshot.registry();
        match self {
            NameKind::Field => registry.fields(dataset).map(str::to_owned).collect(),
            NameKind::Tag => registry.tag_keys(dataset).map(str::to_owned).collect(),
        }
    }

    /// The names that a dataset's definition and its sources give, whether or not a reading has come.
    fn declared(self, snapshot: &Snapshot, dataset: &str) -> Vec<String> {
        let catalog = &snapshot.hot.catalog;
        let mut names = Vec::new();
        if let Some(defined) = catalog.definitions.datasets.get(dataset) {
            match self {
                NameKind::Field => names.extend(defined.fields.keys().cloned()),
                NameKind::Tag => names.extend(defined.tag_values.keys().cloned()),
            }
        }
        for source in catalog.rules.sources.values() {
            if source.dataset.as_deref() != Some(dataset) {
                continue;
            }
            match self {
                NameKind::Field => {
                    let fields = source.fields.iter();
                    let fixed = fields.filter(|field| field.name_from.is_none());
                    names.extend(fixed.map(|field| field.name.clone()));
                }
                NameKind::Tag => names.extend(source.tags.iter().map(|tag| tag.name.clone())),
            }
        }
        names
    }
}
