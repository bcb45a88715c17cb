//! Plans a continuous query afresh, and finds every group that the new plan answers differently.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use weir_catalog::{Calendar, Kind};
use weir_model::time::{MINUTE, Nanos, SECOND, Span, parse_instant};

use super::{ContinuousQuery, Input, MOST_POINTS, Stale, StaleGroup, Tracked, too_many};
use crate::error::Result;
use crate::position::Positions;
use crate::series::buckets::Task;
use crate::series::plan::{self, Plan};
use crate::series::{Label, Member, Purpose, balance, curves, shape};
use crate::snapshot::Snapshot;

/// An embargo's end and a token's are announced by nothing.
const REPLAN_EVERY: Nanos = MINUTE;

impl ContinuousQuery {
    /// `lost` says that some changes were never heard of.
    pub(super) fn replan(&mut self, snapshot: &Snapshot, lost: bool) -> Result<Stale> {
        let plans = Plan::all(snapshot, &self.query)?;
        self.check_size(&plans)?;
        let ranged = !self.query.aggregates.is_empty() && self.query.purpose != Purpose::Alert;
        self.edges = plans
            .iter()
            .map(|plan| if ranged { plan.edges() } else { Vec::new() })
            .collect();
        self.shape = shape::of(snapshot, &self.query, &plans, false);
        let has_positions = |plan: &Plan| Positions::of(snapshot, &plan.dataset).is_some();
        self.by_position = self.query.selector.bbox.is_some() && plans.iter().any(has_positions);
        self.stamp = snapshot.stamp();
        self.expires = self.expiry(&plans, snapshot.now);
        let old_plans = std::mem::replace(&mut self.plans, plans).into_iter();
        let old_spans: HashMap<_, _> = old_plans.map(|plan| (plan.dataset, plan.span)).collect();
        let mut old: BTreeMap<_, _> = self
            .groups
            .drain(..)
            .map(|group| (group.label.clone(), group))
            .collect();
        self.track(snapshot)?;
        let steps = self
            .groups
            .iter()
            .any(|group| group.label.kind == Kind::Step);
        self.held_until = if steps {
            self.held_until.or(Some(snapshot.now))
        } else {
            None
        };

        let mut stale = Stale {
            replanned: true,
            ..Stale::default()
        };
        for (index, group) in self.groups.iter().enumerate() {
            let before = old.remove(&group.label);
            let same = before.as_ref().is_some_and(|before| {
                before.fingerprints == group.fingerprints && before.per == group.per
            });
            let mut moved = Vec::new();
            if lost {
                moved.push(Span::ALL);
            }
            if let Some(old_span) = old_spans.get(&group.label.dataset) {
                add_moved_ends(*old_span, self.plans[group.plan].span, &mut moved);
            }
            if !same || !moved.is_empty() {
                let group = StaleGroup {
                    new: before.is_none(),
                    renewed: !same,
                    moved,
                    members: BTreeMap::new(),
                };
                stale.groups.insert(index, group);
            }
        }
        stale.removed = old.into_keys().collect();
        Ok(stale)
    }

    fn check_size(&self, plans: &[Plan]) -> Result<()> {
        if self.query.purpose != Purpose::ContinuousQuery {
            return Ok(());
        }
        let points = |plan: &Plan| {
            let each = plan
                .buckets
                .map_or(1.0, |buckets| buckets.estimate(plan.span));
            plan.groups.len() as f64 * each
        };
        if plans.iter().map(points).sum::<f64>() > MOST_POINTS as f64 {
            return Err(too_many("buckets", "a wider every"));
        }
        Ok(())
    }

    /// When the clock alone calls for another plan.
    fn expiry(&self, plans: &[Plan], now: Nanos) -> Nanos {
        let mut lifetime = REPLAN_EVERY;
        if plan::moves(&self.query.from) {
            for plan in plans {
                let slides_after = match (plan.buckets, &self.query.from) {
                    (Some(buckets), Some(from)) => parse_instant(from, buckets.zone, now)
                        .map_or(SECOND, |from| buckets.around(from).end - from),
                    _ if self.query.aggregates.is_empty() => REPLAN_EVERY,
                    _ => SECOND,
                };
                lifetime = lifetime.min(slides_after);
            }
        }
        if plan::moves(&self.query.to) {
            lifetime = lifetime.min(SECOND);
        }
        now + lifetime
    }

    /// Lists the groups of the plans, and their inputs.
    fn track(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.inputs.clear();
        for (plan_index, plan) in self.plans.iter().enumerate() {
            for (group_index, group) in plan.groups.iter().enumerate() {
                let task = Task {
                    snapshot,
                    query: &self.query,
                    plan,
                    group,
                };
                let fingerprints = add_inputs(task, self.groups.len(), &mut self.inputs)?;
                let key = &group.members[0].series.key;
                let label = Arc::new(Label {
                    dataset: plan.dataset.clone(),
                    field: key.field.clone(),
                    tags: group.tags.clone(),
                    text: key.text,
                    unit: group.units.shown.clone(),
                    other_units: group.units.others.clone(),
                    kind: group.kind,
                });
                self.groups.push(Tracked {
                    label,
                    plan: plan_index,
                    group: group_index,
                    fingerprints,
                    per: group.per.to_bits(),
                });
            }
        }
        Ok(())
    }
}

/// For each end of a range that has moved, adds the times beyond it and the nearest that both ranges have.
fn add_moved_ends(old: Span, new: Span, moved: &mut Vec<Span>) {
    if old.start != new.start {
        moved.push(Span {
            start: Nanos::MIN,
            end: old.start.max(new.start) + 1,
        });
    }
    if old.end != new.end {
        moved.push(Span {
            start: old.end.min(new.end) - 1,
            end: Nanos::MAX,
        });
    }
}

/// Adds the series that bear on a group, which has this index in the answer. Gives its members' fingerprints.
fn add_inputs(task: Task, group: usize, inputs: &mut HashMap<u32, Vec<Input>>) -> Result<Vec<u64>> {
    let mut fingerprints = Vec::new();
    for (index, member) in task.group.members.iter().enumerate() {
        let mut hasher = DefaultHasher::new();
        let submeters = if task.query.asks_balance() {
            balance::submeters(task, member)?
        } else {
            Vec::new()
        };
        for submeter in [None].into_iter().chain(submeters.into_iter().map(Some)) {
            let (dataset, own) = match &submeter {
                Some((dataset, meter)) => (dataset, meter),
                None => (&task.plan.dataset, member),
            };
            dependencies(task, dataset, own).hash(&mut hasher);
            for series in own.former.iter().chain([&own.series]) {
                let input = Input {
                    column: series.slot.column,
                    group,
                    member: index,
                    submeter: submeter.clone().map(Box::new),
                };
                inputs.entry(series.slot.table).or_default().push(input);
            }
        }
        fingerprints.push(hasher.finish());
    }
    Ok(fingerprints)
}

/// All but its readings that a member's figures depend on, as text to hash.
fn dependencies(task: Task, dataset: &str, member: &Member) -> String {
    let Task {
        snapshot,
        query,
        plan,
        group,
    } = task;
    let catalog = &snapshot.hot.catalog;
    let series = &member.series;
    let all_names = member.former.iter().chain([series]);
    let slots: Vec<_> = all_names.map(|series| series.slot).collect();
    let mut curve = None;
    if query.asks_curve() {
        let kind = if query.asks_balance() {
            snapshot.kind_of(dataset, series)
        } else {
            group.kind
        };
        curve = Some(curves::behaviour(
            snapshot,
            member.wanted(dataset, None),
            kind,
        ));
    }
    let units = (
        &group.units.readings,
        &group.units.walked,
        snapshot.unit_of(dataset, &series.key),
    );
    let state = snapshot.deep.manifest.datasets.get(dataset);
    let stored = (
        catalog.first_unit(dataset, &series.key.field),
        state.map_or(0, |state| state.revision),
    );
    let graph = query.asks_balance().then(|| catalog.version());
    let mut calendar = None;
    if query.purpose == Purpose::Alert {
        calendar = Some((
            Calendar::of(catalog, dataset, &series.key),
            snapshot.kind_of(dataset, series),
        ));
    }
    format!(
        "{:?}",
        (
            slots,
            &member.during,
            curve,
            units,
            stored,
            plan.buckets,
            graph,
            calendar
        )
    )
}
