//! Works out the columns of a whole answer before any of it is written.

use std::collections::BTreeSet;

use weir_model::reading::{Types, ValueType};

use super::aggregate::Aggregate;
use super::plan::Plan;
use super::profile::Key;
use super::{Format, Query};
use crate::output::{Holds, Shape};
use crate::snapshot::Snapshot;

pub(super) fn of(snapshot: &Snapshot, query: &Query, plans: &[Plan], quality: bool) -> Shape {
    let key = |key: &Key| {
        (
            key.name().to_owned(),
            if *key == Key::DayType {
                Holds::Text
            } else {
                Holds::Count
            },
        )
    };
    let keys = match &query.profile[..] {
        [] => vec![("time".to_owned(), Holds::Time)],
        keys => keys.iter().map(key).collect(),
    };
    let mut shape = Shape {
        keys,
        values: values(query, quality),
        quality,
        ..Shape::default()
    };
    if query.format == Format::Json {
        return shape;
    }
    let groups = || plans.iter().flat_map(|plan| &plan.groups);
    let tag_keys: BTreeSet<&str> = groups()
        .flat_map(|group| group.tags.iter().map(|(key, _)| key))
        .collect();
    shape.tag_keys = tag_keys.into_iter().map(str::to_owned).collect();
    let differs = |name: &&String| {
        groups().any(|group| group.units.others.iter().any(|other| other.0 == **name))
    };
    shape.other_units = query
        .aggregates
        .iter()
        .map(|(name, _)| name)
        .filter(differs)
        .cloned()
        .collect();
    shape.texts = groups().any(|group| group.members[0].series.key.text);
    let mut types = Types::default();
    for plan in plans {
        let fields = snapshot.fields(&plan.dataset);
        for key in plan
            .groups
            .iter()
            .map(|group| &group.members[0].series.key)
            .filter(|key| !key.text)
        {
            let as_stored = query.aggregates.is_empty() && query.unit.is_none();
            types.add(match fields.get(&*key.field) {
                Some(stored) if as_stored => *stored,
                _ => Types::of(ValueType::Float),
            });
        }
    }
    shape.numbers = types.for_numbers();
    shape
}

fn values(query: &Query, quality: bool) -> Vec<(String, Holds)> {
    let holds = |aggregate: Aggregate| match aggregate {
        Aggregate::Count => Holds::Count,
        _ if aggregate.takes_text() => Holds::Value,
        _ => Holds::Number,
    };
    let after = [
        ("value", Holds::Value, query.aggregates.is_empty()),
        ("quality", Holds::Text, quality),
        ("coverage", Holds::Number, query.asks_curve()),
        ("flags", Holds::Text, query.asks_curve()),
        ("missing", Holds::Text, query.asks_balance()),
        ("days", Holds::Count, !query.profile.is_empty()),
    ];
    let after = after
        .into_iter()
        .filter(|column| column.2)
        .map(|(name, holds, _)| (name.to_owned(), holds));
    query
        .aggregates
        .iter()
        .map(|(name, aggregate)| (name.clone(), holds(*aggregate)))
        .chain(after)
        .collect()
}
