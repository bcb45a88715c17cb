//! No total counts a meter together with one that it is a sub-meter of.

use weir_catalog::{Bindings, Reached, Relation};
use weir_model::time::Periods;
use weir_model::unit::conversion;

use super::groups::SeriesGroup;
use super::select::Member;

/// Leaves a meter out for as long as one that it is a sub-meter of, at any remove, is counted. `alike`
/// differ only in the kinds and units that points give.
pub(super) fn keep_top_meters(bindings: &Bindings, alike: &mut [SeriesGroup]) {
    let present_beside = |own: &SeriesGroup| {
        let same_quantity =
            |other: &&SeriesGroup| match (&own.units.readings, &other.units.readings) {
                (Some(own), Some(other)) => conversion(own, other).is_ok(),
                (own, other) => own == other,
            };
        let mut present = Reached::new();
        for member in alike
            .iter()
            .filter(same_quantity)
            .flat_map(|group| &group.members)
        {
            for (id, bound) in bindings
                .of_series(&member.series.key)
                .flat_map(|point| &point.entities)
            {
                present
                    .entry(*id)
                    .or_default()
                    .add(&member.periods().and(bound));
            }
        }
        present
    };
    let present: Vec<Reached> = alike.iter().map(present_beside).collect();
    for (group, present) in alike.iter_mut().zip(present) {
        drop_counted(bindings, &present, &mut group.members);
    }
}

fn drop_counted(bindings: &Bindings, present: &Reached, members: &mut Vec<Member>) {
    members.retain_mut(|member| {
        let own: Vec<_> = bindings
            .of_series(&member.series.key)
            .flat_map(|point| &point.entities)
            .collect();
        let mut counted = Periods::default();
        for (id, bound) in &own {
            let above = bindings.graph.beyond(*id, Relation::SubmeterOf, true);
            for (parent, periods) in above
                .iter()
                .filter(|(parent, _)| own.iter().all(|(id, _)| id != *parent))
            {
                if let Some(there) = present.get(parent) {
                    counted.add(&periods.and(there).and(bound));
                }
            }
        }
        counted.is_empty() || member.narrow(&Periods::always().without(&counted))
    });
}
