//! `by=class`: pools the series of one class, whatever their fields and datasets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weir_catalog::{brick_name, narrowest_class};
use weir_model::tags::Tags;

use super::Query;
use super::groups::SeriesGroup;
use super::select::Member;
use crate::snapshot::Snapshot;

pub(super) const TAG: &str = "class";

/// The class that a series is pooled under: the narrowest that the query names, or else its own.
pub(super) fn of(snapshot: &Snapshot, query: &Query, member: &Member) -> Option<String> {
    let bindings = snapshot.hot.catalog.bindings(&member.dataset);
    let points: Vec<_> = bindings
        .of_series(&member.series.key)
        .filter(|point| snapshot.visible.sees_point(&point.name))
        .collect();
    let named = query.selector.classes.iter().map(String::as_str);
    let named = named.filter(|class| points.iter().any(|point| point.is_a(class)));
    let own = points.iter().filter_map(|point| point.class.as_deref());
    let class = narrowest_class(named).or_else(|| narrowest_class(own))?;
    Some(brick_name(class).unwrap_or(class).to_owned())
}

/// Joins the groups that have the same tags and measure the same thing. They come out in order of their labels.
pub(super) fn pool(groups: impl IntoIterator<Item = SeriesGroup>) -> Vec<SeriesGroup> {
    let mut by_tags = BTreeMap::<Tags, Vec<SeriesGroup>>::new();
    for group in groups {
        let alike = by_tags.entry(group.tags.clone()).or_default();
        match alike.iter_mut().find(|other| other.pools_with(&group)) {
            Some(other) => other.members.extend(group.members),
            None => alike.push(group),
        }
    }
    let mut pooled: Vec<SeriesGroup> = by_tags.into_values().flatten().collect();
    for group in &mut pooled {
        group.dataset = joined(group.members.iter().map(|member| &*member.dataset));
        group.field = joined(group.members.iter().map(|member| &*member.series.key.field));
    }
    pooled.sort_by(|a, b| (&a.dataset, &a.field, &a.tags).cmp(&(&b.dataset, &b.field, &b.tags)));
    pooled
}

fn joined<'a>(names: impl Iterator<Item = &'a str>) -> Arc<str> {
    Vec::from_iter(BTreeSet::from_iter(names)).join(",").into()
}
