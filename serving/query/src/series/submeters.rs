//! No total counts a meter together with one that it is a sub-meter of, in whichever field or dataset.

use std::collections::HashMap;
use std::sync::Arc;

use weir_catalog::{Catalog, EntityId, Relation};
use weir_model::tags::Tags;
use weir_model::time::Periods;

use super::Query;
use super::aggregate::{Aggregate, Figure};
use super::groups::SeriesGroup;
use super::select::Member;
use super::units::Units;

/// A series of a total, for as long as it is bound to one entity.
struct Counted {
    dataset: Arc<str>,
    field: Arc<str>,
    is_meter: bool,
    units: Arc<Units>,
    periods: Periods,
}

impl Counted {
    fn has_field_of(&self, other: &Counted) -> bool {
        self.dataset == other.dataset && self.field == other.field
    }

    /// Whether a sub-meter's series is part of what this counts. `siblings` are all of that sub-meter's.
    fn includes(&self, series: &Counted, siblings: &[Counted]) -> bool {
        if !self.units.is_same_quantity(&series.units) {
            return false;
        }
        if self.has_field_of(series) {
            return true;
        }
        // A sub-meter with this very field, and another of the same unit, measures two things.
        let has_own = siblings.iter().any(|sibling| self.has_field_of(sibling));
        let is_alike =
            self.is_meter == series.is_meter && (self.is_meter || self.units.readings.is_some());
        is_alike && !has_own
    }
}

/// By entity, what the groups with one set of tags count of it.
type Present = HashMap<EntityId, Vec<Counted>>;

fn is_total(query: &Query, group: &SeriesGroup) -> bool {
    let adds_rates = |aggregate| aggregate == Aggregate::Curve(Figure::TimeMean);
    query.asks(Aggregate::is_total) || (group.kind.is_meter() && query.asks(adds_rates))
}

fn bindings_of(catalog: &Catalog, member: &Member, units: &Arc<Units>) -> Vec<(EntityId, Counted)> {
    let points = catalog
        .bindings(&member.dataset)
        .of_series(&member.series.key);
    let counted = |(entity, bound): &(EntityId, Periods)| {
        let counted = Counted {
            dataset: member.dataset.clone(),
            field: member.series.key.field.clone(),
            is_meter: member.kind.is_meter(),
            units: units.clone(),
            periods: member.periods().and(bound),
        };
        (*entity, counted)
    };
    points
        .flat_map(|point| &point.entities)
        .map(counted)
        .collect()
}

/// Leaves a meter out for as long as one that it is a sub-meter of, at any remove, is counted under the same tags.
pub(super) fn keep_top_meters(catalog: &Catalog, query: &Query, datasets: &mut [Vec<SeriesGroup>]) {
    if query.by.is_none() || catalog.definitions.points.is_empty() {
        return;
    }
    let mut present = HashMap::<Tags, Present>::new();
    for group in datasets
        .iter()
        .flatten()
        .filter(|group| is_total(query, group))
    {
        let present = present.entry(group.tags.clone()).or_default();
        for member in &group.members {
            for (entity, counted) in bindings_of(catalog, member, &group.units) {
                present.entry(entity).or_default().push(counted);
            }
        }
    }
    for groups in datasets {
        for group in groups.iter_mut().filter(|group| is_total(query, group)) {
            let present = &present[&group.tags];
            group.members.retain_mut(|member| {
                let twice = counted_above(catalog, present, member, &group.units);
                twice.is_empty() || member.narrow(&Periods::always().without(&twice))
            });
        }
        groups.retain(|group| !group.members.is_empty());
    }
}

/// When a meter above a member counts what the member does.
fn counted_above(
    catalog: &Catalog,
    present: &Present,
    member: &Member,
    units: &Arc<Units>,
) -> Periods {
    let graph = &catalog.bindings(&member.dataset).graph;
    let own = bindings_of(catalog, member, units);
    let mut twice = Periods::default();
    for (entity, series) in &own {
        for (parent, below) in graph.beyond(*entity, Relation::SubmeterOf, true) {
            if own.iter().any(|(other, _)| *other == parent) {
                continue;
            }
            for above in present.get(&parent).into_iter().flatten() {
                if above.includes(series, &present[entity]) {
                    twice.add(&below.and(&above.periods).and(&series.periods));
                }
            }
        }
    }
    twice
}
