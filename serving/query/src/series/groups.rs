//! Sorts the selected series of a dataset into the groups that are answered as one.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use weir_catalog::{EntityId, Kind, Reached};
use weir_model::suggest::remedy;
use weir_model::tags::Tags;
use weir_model::time::Periods;

use super::aggregate::Aggregate;
use super::left_out::LeftOut;
use super::select::{Member, join_renamed};
use super::units::Units;
use super::{Purpose, Query, classes, kinds, states};
use crate::error::{Error, Result};
use crate::snapshot::Snapshot;

/// Series of one field, or with `by=class` of one class.
pub(super) struct SeriesGroup {
    pub dataset: Arc<str>,
    pub field: Arc<str>,
    pub tags: Tags,
    /// Whether its readings are taken as text.
    pub text: bool,
    /// `Sample`, unless the kind changes what is asked for. In a class, that of the first member.
    pub kind: Kind,
    pub units: Arc<Units>,
    /// What totals are divided by. NaN if its entity lacks the attribute.
    pub per: f64,
    pub members: Vec<Member>,
}

impl SeriesGroup {
    /// Whether the members of both measure the same thing.
    pub fn pools_with(&self, other: &SeriesGroup) -> bool {
        let sort = |group: &SeriesGroup| {
            (
                group.text,
                group.kind.is_meter(),
                group.kind == Kind::Direction,
            )
        };
        sort(self) == sort(other) && self.units.is_same_quantity(&other.units)
    }
}

struct Placed {
    tags: Tags,
    /// The last entity that it is grouped by.
    entity: Option<EntityId>,
    member: Member,
}

/// Sorted by field and tags.
pub(super) fn of(snapshot: &Snapshot, query: &Query, dataset: &str) -> Result<Vec<SeriesGroup>> {
    sort(snapshot, query, dataset, &mut LeftOut::default())
}

/// The same, and notes each selected series that is in no group.
pub(super) fn sort(
    snapshot: &Snapshot,
    query: &Query,
    dataset: &str,
    left_out: &mut LeftOut,
) -> Result<Vec<SeriesGroup>> {
    // An unfit series must not turn off the watch on all the others.
    let refuses_unfit = query.purpose != Purpose::Alert;
    let mut selected = query.selector.members(snapshot, dataset, &query.filter)?;
    if !query.selector.is_empty() || query.by.is_some() || query.asks_balance() {
        join_renamed(snapshot, dataset, &mut selected)?;
    }
    if !query.aggregates.is_empty() && !query.asks(Aggregate::takes_text) {
        let first = selected
            .first()
            .map(|member| member.series.key.field.clone());
        for member in std::mem::take(&mut selected) {
            if !member.series.key.text {
                selected.push(member);
            } else if states::twin(snapshot, dataset, &member.series)?.is_some() {
                // It is part of the curve of its twin of numbers.
            } else if is_step_of_words(snapshot, query, &member) {
                selected.push(member);
            } else {
                left_out.add_member(&member, "it holds text; select only fields of numbers");
            }
        }
        if refuses_unfit
            && selected.is_empty()
            && !query.filter.fields.is_empty()
            && let Some(field) = first
        {
            return Err(Error::Invalid(format!(
                "{dataset}.{field} holds text; use agg=count, first or last, or no agg"
            )));
        }
    }
    let entity = query
        .selector
        .entities
        .first()
        .and_then(|name| snapshot.hot.catalog.graph().id(name));
    let place = |member: Member| {
        let own = &member.series.key.tags;
        Placed {
            tags: query
                .by
                .as_ref()
                .map_or_else(|| own.clone(), |keys| own.only(keys)),
            entity,
            member,
        }
    };
    let mut placed: Vec<Placed> = selected.into_iter().map(place).collect();
    for kind in &query.by_entity {
        if snapshot.hot.catalog.bindings(dataset).points().is_empty() {
            for Placed { member, .. } in placed.drain(..) {
                note_outside(&member, kind, left_out);
            }
            break;
        }
        placed = by_entity(snapshot, query, dataset, kind, placed, left_out)?;
    }
    if query.by_class {
        placed = by_class(snapshot, query, placed, left_out)?;
    }
    placed.sort_by(|a, b| {
        let one = &a.member.series.key;
        let other = &b.member.series.key;
        (&one.field, &a.tags, one.text).cmp(&(&other.field, &b.tags, other.text))
    });
    let lengths: Vec<usize> = placed
        .chunk_by(|a, b| a.member.series.key.field == b.member.series.key.field)
        .map(<[_]>::len)
        .collect();
    let mut groups = Vec::new();
    let mut passed_over = None;
    let mut placed = placed.into_iter();
    for length in lengths {
        let field = placed.by_ref().take(length).collect();
        let fault = add_field(snapshot, query, dataset, field, &mut groups, left_out)?;
        match fault.filter(|_| refuses_unfit) {
            Some(fault) if !query.filter.fields.is_empty() => return Err(Error::Invalid(fault)),
            fault => passed_over = passed_over.or(fault),
        }
    }
    match passed_over {
        Some(fault) if groups.is_empty() && !query.datasets.is_empty() => {
            Err(Error::Invalid(fault))
        }
        _ => Ok(groups),
    }
}

/// Whether a series of text gives a curve.
fn is_step_of_words(snapshot: &Snapshot, query: &Query, member: &Member) -> bool {
    let Member {
        dataset, series, ..
    } = member;
    let is_step = || {
        states::is_state(snapshot, dataset, series)
            || snapshot.kind_of(dataset, series) == Kind::Step
    };
    query.asks_curve() && is_step()
}

/// The kind of a field's series, but for those that a point gives another.
fn usual_kind(snapshot: &Snapshot, query: &Query, dataset: &str, field: &[Placed]) -> Kind {
    let name = &field[0].member.series.key.field;
    let declared = snapshot
        .hot
        .catalog
        .field(dataset, name)
        .and_then(|field| field.kind);
    // A threshold holds a step's value through the buckets that have no reading.
    let holds_steps = query.purpose == Purpose::Alert && !query.aggregates.is_empty();
    if declared.is_some() || !(query.asks_curve() || holds_steps) {
        return declared.unwrap_or_default();
    }
    let series = field.iter().map(|placed| &placed.member.series);
    let is_words = query.asks_curve() && series.clone().all(|series| series.key.text);
    match snapshot.kind(dataset, name, series) {
        Kind::Sample if is_words || query.asks_states() => Kind::Step,
        kind => kind,
    }
}

/// Adds the groups of one field. Says why, if none of its series can give what is asked for.
fn add_field(
    snapshot: &Snapshot,
    query: &Query,
    dataset: &str,
    field: Vec<Placed>,
    groups: &mut Vec<SeriesGroup>,
    left_out: &mut LeftOut,
) -> Result<Option<String>> {
    let name = field[0].member.series.key.field.clone();
    let before = groups.len();
    let usual = usual_kind(snapshot, query, dataset, &field);
    let reads_values = query.aggregates.is_empty() || query.asks(|aggregate| !aggregate.is_curve());
    let bindings = snapshot.hot.catalog.bindings(dataset);
    let mut fault = None;
    let mut known: Vec<(_, Arc<Units>)> = Vec::new();
    for Placed {
        tags,
        entity,
        mut member,
    } in field
    {
        let key = &member.series.key;
        member.kind = usual;
        if bindings.has_settings() && !query.aggregates.is_empty() {
            member.kind = snapshot
                .hot
                .catalog
                .settings(dataset, key)
                .kind
                .unwrap_or(usual);
        }
        if let Err(unfit) = kinds::check(query, dataset, &name, member.kind) {
            left_out.add_member(&member, &unfit);
            fault.get_or_insert(unfit.to_string());
            continue;
        }
        let is_direction = member.kind == Kind::Direction && !query.aggregates.is_empty();
        let kind = if query.asks_curve() || is_direction {
            member.kind
        } else {
            Kind::Sample
        };
        let text = key.text && reads_values;
        let sort = (kind, bindings.unit(key), key.text);
        if known.iter().all(|(other, _)| *other != sort) {
            match Units::of(snapshot, query, dataset, &member.series, kind) {
                Err(Error::Invalid(unfit)) if query.purpose == Purpose::Alert => {
                    left_out.add_member(&member, unfit);
                    continue;
                }
                units => known.push((sort, Arc::new(units?))),
            }
        }
        let (_, units) = known
            .iter()
            .find(|(other, _)| *other == sort)
            .expect("just added");
        // Points may give the series of a field kinds and units of their own, and those never pool.
        let alike = |group: &&mut SeriesGroup| {
            (group.kind, &group.units.readings, group.text) == (kind, &units.readings, text)
        };
        let latest_first = groups[before..].iter_mut().rev();
        let mut same_tags =
            latest_first.take_while(|group| query.by.is_some() && group.tags == tags);
        match same_tags.find(alike) {
            Some(group) => group.members.push(member),
            None => {
                let per = query
                    .per
                    .as_ref()
                    .map_or(1.0, |attribute| attribute_of(snapshot, entity, attribute));
                groups.push(SeriesGroup {
                    dataset: member.dataset.clone(),
                    field: name.clone(),
                    tags,
                    text,
                    kind,
                    units: units.clone(),
                    per,
                    members: vec![member],
                });
            }
        }
    }
    if groups.len() > before {
        return Ok(None);
    }
    Ok(fault)
}

fn attribute_of(snapshot: &Snapshot, entity: Option<EntityId>, attribute: &str) -> f64 {
    let catalog = &snapshot.hot.catalog;
    let value = entity.and_then(|id| {
        catalog.definitions.entities[&**catalog.graph().name(id)]
            .attributes
            .get(attribute)
    });
    value
        .and_then(|value| value.as_f64())
        .filter(|value| *value > 0.0)
        .unwrap_or(f64::NAN)
}

/// Refuses a grouping or a divisor that no entity has.
pub(super) fn check(snapshot: &Snapshot, query: &Query) -> Result<()> {
    let entities = || {
        snapshot
            .visible
            .entity_names()
            .map(|(_, name)| &snapshot.hot.catalog.definitions.entities[name])
    };
    for kind in &query.by_entity {
        snapshot.visible.require_entity_type(kind)?;
    }
    let numbers = || {
        entities()
            .flat_map(|entity| &entity.attributes)
            .filter(|(_, value)| value.is_number())
            .map(|(name, _)| &**name)
    };
    match query
        .per
        .as_ref()
        .filter(|per| !numbers().any(|name| name == *per))
    {
        Some(per) => Err(Error::Invalid(format!(
            "per: no entity has a number {per:?}; {}",
            remedy(per, BTreeSet::from_iter(numbers()))
        ))),
        None => Ok(()),
    }
}

/// Puts each series in every entity of a type that it has been in, for as long as it was.
fn by_entity(
    snapshot: &Snapshot,
    query: &Query,
    dataset: &str,
    kind: &str,
    all: Vec<Placed>,
    left_out: &mut LeftOut,
) -> Result<Vec<Placed>> {
    let catalog = &snapshot.hot.catalog;
    let mut holders = HashMap::<EntityId, Vec<(EntityId, Periods)>>::new();
    let bindings = catalog.bindings(dataset);
    for (holder, _) in snapshot
        .visible
        .entity_names()
        .filter(|(_, name)| catalog.definitions.entities[*name].is_a(kind))
    {
        snapshot.check()?;
        for (id, periods) in bindings.graph.within([holder], query.selector.follow_feeds) {
            holders.entry(id).or_default().push((holder, periods));
        }
    }
    let label = query.entity_tag(kind);
    let mut split = Vec::new();
    for Placed { tags, member, .. } in all {
        let mut inside = Reached::new();
        for (id, bound) in bindings
            .of_series(&member.series.key)
            .flat_map(|point| &point.entities)
        {
            for (holder, periods) in holders.get(id).into_iter().flatten() {
                inside.entry(*holder).or_default().add(&periods.and(bound));
            }
        }
        if inside.is_empty() {
            note_outside(&member, kind, left_out);
        }
        for (holder, periods) in inside {
            let mut member = member.clone();
            if member.narrow(&periods) {
                let tags = tags
                    .with([(label.as_str(), &**bindings.graph.name(holder))])
                    .map_err(Error::invalid)?;
                split.push(Placed {
                    tags,
                    entity: Some(holder),
                    member,
                });
            }
        }
    }
    Ok(split)
}

fn note_outside(member: &Member, kind: &str, left_out: &mut LeftOut) {
    left_out.add_member(
        member,
        format_args!("it is in no entity of type {kind:?}; bind it to one with a point"),
    );
}

/// Tags each series with its class, and leaves out those that have none.
fn by_class(
    snapshot: &Snapshot,
    query: &Query,
    all: Vec<Placed>,
    left_out: &mut LeftOut,
) -> Result<Vec<Placed>> {
    let mut classed = Vec::new();
    for mut placed in all {
        if let Some(class) = classes::of(snapshot, query, &placed.member) {
            placed.tags = placed
                .tags
                .with([(classes::TAG, class.as_str())])
                .map_err(Error::invalid)?;
            classed.push(placed);
        } else {
            left_out.add_member(&placed.member, "it has no class; give it one with a point");
        }
    }
    Ok(classed)
}
