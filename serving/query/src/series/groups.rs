//! Sorts the selected series of a dataset into the groups that are answered as one.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use weir_catalog::{EntityId, Kind, Reached};
use weir_model::suggest::remedy;
use weir_model::tags::Tags;
use weir_model::time::Periods;

use super::aggregate::{Aggregate, Figure};
use super::select::{Member, join_renamed};
use super::submeters::keep_top_meters;
use super::units::Units;
use super::{Purpose, Query};
use crate::error::{Error, Result};
use crate::snapshot::Snapshot;

/// Series of one field.
pub(super) struct SeriesGroup {
    pub tags: Tags,
    /// Known only where a curve is asked for.
    pub kind: Kind,
    pub units: Arc<Units>,
    /// What totals are divided by. NaN if its entity lacks the attribute.
    pub per: f64,
    pub members: Vec<Member>,
}

struct Placed {
    tags: Tags,
    /// The last entity that it is grouped by.
    entity: Option<EntityId>,
    member: Member,
}

/// Sorted by field and tags.
pub(super) fn of(snapshot: &Snapshot, query: &Query, dataset: &str) -> Result<Vec<SeriesGroup>> {
    let mut selected = query.selector.members(snapshot, dataset, &query.filter)?;
    if !query.selector.is_empty() || query.by.is_some() || query.asks_balance() {
        join_renamed(snapshot, dataset, &mut selected);
    }
    if !query.aggregates.is_empty() && !query.asks(Aggregate::takes_text) {
        let only_text = selected.iter().all(|member| member.series.key.text);
        if only_text
            && !query.filter.fields.is_empty()
            && let Some(member) = selected.first()
        {
            return Err(Error::Invalid(format!(
                "{dataset}.{} holds text; use agg=count, first or last, or no agg",
                member.series.key.field
            )));
        }
        selected.retain(|member| !member.series.key.text);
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
            placed.clear();
            break;
        }
        placed = by_entity(snapshot, query, dataset, kind, placed)?;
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
        match add_field(snapshot, query, dataset, field, &mut groups)? {
            Some(fault) if !query.filter.fields.is_empty() => return Err(Error::Invalid(fault)),
            fault => passed_over = passed_over.or(fault),
        }
    }
    if query.by.is_some() && query.asks(Aggregate::is_total) {
        let field = |group: &SeriesGroup| group.members[0].series.key.field.clone();
        for alike in groups.chunk_by_mut(|a, b| a.tags == b.tags && field(a) == field(b)) {
            keep_top_meters(snapshot.hot.catalog.bindings(dataset), alike);
        }
        groups.retain(|group| !group.members.is_empty());
    }
    match passed_over {
        Some(fault) if groups.is_empty() && !query.datasets.is_empty() => {
            Err(Error::Invalid(fault))
        }
        _ => Ok(groups),
    }
}

/// Adds the groups of one field. Says why, if none of its series can give what is asked for.
fn add_field(
    snapshot: &Snapshot,
    query: &Query,
    dataset: &str,
    field: Vec<Placed>,
    groups: &mut Vec<SeriesGroup>,
) -> Result<Option<String>> {
    let name = field[0].member.series.key.field.clone();
    let before = groups.len();
    let series = field.iter().map(|placed| &placed.member.series);
    let usual = if query.asks_curve() {
        snapshot.kind(dataset, &name, series)
    } else {
        Kind::Sample
    };
    let bindings = snapshot.hot.catalog.bindings(dataset);
    let mut fault = None;
    let mut known: Vec<(_, Arc<Units>)> = Vec::new();
    for Placed {
        tags,
        entity,
        member,
    } in field
    {
        let key = &member.series.key;
        let mut kind = usual;
        if bindings.has_settings() && query.asks_curve() {
            kind = snapshot
                .hot
                .catalog
                .settings(dataset, key)
                .kind
                .unwrap_or(usual);
        }
        let text = key.text;
        let sort = (kind, bindings.unit(key), text);
        if let Some(unfit) = unfit(query, dataset, &name, kind) {
            fault.get_or_insert(unfit);
            continue;
        }
        if known.iter().all(|(other, _)| *other != sort) {
            match Units::of(snapshot, query, dataset, &member.series, kind) {
                // One series without a unit must not turn off the watch on all the others.
                Err(Error::Invalid(unfit))
                    if query.purpose == Purpose::Alert && query.by.is_none() =>
                {
                    fault.get_or_insert(unfit);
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
            (
                group.kind,
                &group.units.readings,
                group.members[0].series.key.text,
            ) == (kind, &units.readings, text)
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
                    tags,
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
    let clashes = query.by.iter().flatten().any(|tag| tag == kind);
    let label = if clashes {
        format!("entity.{kind}")
    } else {
        kind.to_owned()
    };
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

/// Why a field of this kind cannot give what is asked for, if it cannot.
fn unfit(query: &Query, dataset: &str, field: &str, kind: Kind) -> Option<String> {
    let said = format_args!("{dataset}.{field} is of kind {:?}", kind.name());
    if kind.is_meter() && query.base.is_some() {
        return Some(format!(
            "{said}, and degree days are of a temperature; choose another field"
        ));
    }
    let of_meter = |aggregate| {
        matches!(
            aggregate,
            Aggregate::Curve(Figure::Consumption | Figure::Balance)
        )
    };
    if !kind.is_meter() && query.asks(of_meter) {
        return Some(format!(
            "{said}, and consumption is of a meter; under [datasets.{dataset}.fields.{field}] declare \
             kind = \"counter\" for a register or kind = \"interval\" for amounts, or use agg=integral for a rate"
        ));
    }
    None
}
