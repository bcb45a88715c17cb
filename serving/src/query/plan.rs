//! What a query will read from one dataset: its groups of series, its range and its buckets.

use std::collections::BTreeSet;
use std::sync::Arc;

use weir_catalog::Kind;
use weir_core::curve::Behaviour;
use weir_core::registry::Series;
use weir_core::suggest::remedy;
use weir_core::tags::Tags;
use weir_core::time::{Buckets, Nanos, Span, parse_instant, rfc3339};

use super::aggregate::{Aggregate, Figure};
use super::buckets::Task;
use super::units::Units;
use super::{Format, Query, curves, profile, raw};
use crate::error::{Error, Result};
use crate::output::Head;
use crate::snapshot::{Snapshot, Wanted};

pub(super) struct Plan {
    pub dataset: String,
    /// Sorted by field and tags.
    pub groups: Vec<Group>,
    /// For aggregates, an open end is closed at the selection's first or last reading.
    pub span: Span,
    pub buckets: Option<Buckets>,
}

/// The series of one field that are answered as one.
pub(super) struct Group {
    pub tags: Tags,
    /// Known only where a curve is asked for.
    pub kind: Kind,
    pub units: Arc<Units>,
    pub members: Vec<Series>,
}

impl Plan {
    pub fn all(snapshot: &Snapshot, query: &Query) -> Result<Vec<Plan>> {
        query.datasets.iter().try_for_each(|dataset| snapshot.require_dataset(dataset))?;
        let names: BTreeSet<String> = if query.datasets.is_empty() {
            snapshot.datasets()
        } else {
            query.datasets.iter().cloned().collect()
        };
        let registry = snapshot.engine.deep.registry().read();
        let tags = || names.iter().flat_map(|name| registry.tag_keys(name));
        // Grouping by a misspelt tag would pool everything into one plausible figure.
        if let Some(key) =
            query.by.iter().flatten().find(|key| tags().next().is_some() && tags().all(|tag| tag != *key))
        {
            return Err(Error::Invalid(format!("by: no series has a tag {key:?}; {}", remedy(key, tags()))));
        }
        drop(registry);
        names.into_iter().map(|dataset| Plan::new(snapshot, query, dataset)).collect()
    }

    fn new(snapshot: &Snapshot, query: &Query, dataset: String) -> Result<Plan> {
        let zone = query.zone.unwrap_or_else(|| snapshot.hot.catalog.zone(&dataset));
        let instant = |text: &Option<String>| {
            text.as_ref()
                .map(|text| parse_instant(text, zone, snapshot.now))
                .transpose()
                .map_err(Error::Invalid)
        };
        let span = Span {
            start: instant(&query.from)?.unwrap_or(Nanos::MIN),
            end: instant(&query.to)?.unwrap_or(Nanos::MAX),
        };
        if span.start > span.end {
            return Err(Error::Invalid(format!(
                "from ({}) is after to ({}); swap them",
                rfc3339(span.start),
                rfc3339(span.end)
            )));
        }
        let groups = groups(snapshot, query, &dataset)?;
        let every = query.every.or(profile::width(&query.profile));
        let mut plan = Plan { dataset, groups, span, buckets: every.map(|every| Buckets { every, zone }) };
        if !query.aggregates.is_empty() {
            plan.close_span(snapshot, query)?;
        }
        Ok(plan)
    }

    fn close_span(&mut self, snapshot: &Snapshot, query: &Query) -> Result<()> {
        let members = || self.groups.iter().flat_map(|group| &group.members);
        let mut span = self.span;
        if span.end == Nanos::MAX {
            let end = |group, series| {
                let (newest, _) = snapshot.newest(&self.dataset, series)?;
                let task = Task { snapshot, query, plan: self, group };
                let lasts = match query.asks_curve().then(|| curves::behaviour(task, series)) {
                    Some(Behaviour::Interval { duration }) if newest.duration == 0 => duration,
                    Some(Behaviour::Interval { .. }) => newest.duration,
                    _ => 0,
                };
                Some(newest.time.saturating_add(lasts.max(1)))
            };
            let ends = self
                .groups
                .iter()
                .flat_map(|group| group.members.iter().filter_map(move |series| end(group, series)));
            span.end = ends.max().unwrap_or(0);
        }
        if span.start == Nanos::MIN {
            span.start = span.end;
            for series in members() {
                let earlier = Span { end: span.start, ..Span::ALL };
                let scan = snapshot.scan(Wanted { dataset: &self.dataset, series, unit: None }, earlier)?;
                span.start = scan.parts().map(|part| part.span().start).fold(span.start, Nanos::min);
            }
        }
        // With no reading after `from`, the answer is still a bucket that says so.
        span.end = span.end.max(span.start + Nanos::from(self.span.end == Nanos::MAX));
        // Only `from` and `to` cut a bucket.
        if let Some(buckets) = self.buckets.filter(|_| span.start < span.end) {
            span.start = buckets.around(span.start).start.max(self.span.start);
            span.end = buckets.around(span.end - 1).end.min(self.span.end);
        }
        self.span = span;
        Ok(())
    }

    /// The start of each bucket, and then the end of the last.
    pub fn edges(&self) -> Vec<Nanos> {
        match self.buckets {
            _ if self.groups.is_empty() => Vec::new(),
            Some(buckets) => buckets.boundaries(self.span),
            None => vec![self.span.start, self.span.end],
        }
    }

    pub fn wanted<'a>(&'a self, group: &'a Group, member: usize) -> Wanted<'a> {
        Wanted {
            dataset: &self.dataset,
            series: &group.members[member],
            unit: group.units.readings.as_deref(),
        }
    }

    pub fn members<'a>(&'a self, group: &'a Group) -> impl Iterator<Item = Wanted<'a>> {
        (0..group.members.len()).map(|member| self.wanted(group, member))
    }

    pub fn head<'a>(&'a self, group: &'a Group) -> Head<'a> {
        Head {
            dataset: &self.dataset,
            field: &group.members[0].key.field,
            tags: &group.tags,
            unit: group.units.shown.as_deref(),
            other_units: &group.units.others,
        }
    }
}

fn groups(snapshot: &Snapshot, query: &Query, dataset: &str) -> Result<Vec<Group>> {
    let mut selected = snapshot.select(dataset, &query.filter);
    if !query.aggregates.is_empty() && !query.aggregates.iter().any(|(_, aggregate)| aggregate.takes_text()) {
        let only_text = selected.iter().all(|series| series.key.text);
        if let Some(series) = selected.first().filter(|_| only_text && !query.filter.fields.is_empty()) {
            return Err(Error::Invalid(format!(
                "{dataset}.{} holds text; use agg=count, first or last, or no agg",
                series.key.field
            )));
        }
        selected.retain(|series| !series.key.text);
    }
    let kept = |series: &Series| {
        query.by.as_ref().map_or_else(|| series.key.tags.clone(), |keys| series.key.tags.only(keys))
    };
    let mut keyed: Vec<(Tags, Series)> = selected.into_iter().map(|series| (kept(&series), series)).collect();
    keyed.sort_by(|(a_tags, a), (b_tags, b)| {
        (&a.key.field, a_tags, a.key.text).cmp(&(&b.key.field, b_tags, b.key.text))
    });
    let (mut groups, mut passed_over) = (Vec::new(), None);
    for field in keyed.chunk_by(|a, b| a.1.key.field == b.1.key.field) {
        let series = || field.iter().map(|(_, series)| series);
        let name = &field[0].1.key.field;
        let kind = if query.asks_curve() { snapshot.kind(dataset, name, series()) } else { Kind::Sample };
        match unfit(query, dataset, name, kind) {
            None => {}
            Some(fault) if query.filter.fields.is_empty() => {
                passed_over.get_or_insert(fault);
                continue;
            }
            Some(fault) => return Err(Error::Invalid(fault)),
        }
        let units = |text: bool| match series().find(|series| series.key.text == text) {
            Some(series) => Units::of(snapshot, query, dataset, series, kind).map(Arc::new),
            None => Ok(Arc::default()),
        };
        let units = [units(false)?, units(true)?];
        groups.extend(field.chunk_by(|a, b| a.0 == b.0 && a.1.key.text == b.1.key.text).map(|members| {
            Group {
                tags: members[0].0.clone(),
                kind,
                units: units[usize::from(members[0].1.key.text)].clone(),
                members: members.iter().map(|(_, series)| series.clone()).collect(),
            }
        }));
    }
    match passed_over {
        Some(fault) if groups.is_empty() && !query.datasets.is_empty() => Err(Error::Invalid(fault)),
        _ => Ok(groups),
    }
}

/// Why a field of this kind cannot give what is asked for, if it cannot.
fn unfit(query: &Query, dataset: &str, field: &str, kind: Kind) -> Option<String> {
    let said = format!("{dataset}.{field} is of kind {:?}", kind.name());
    if kind.is_meter() {
        query.base.map(|_| format!("{said}, and degree days are of a temperature; choose another field"))
    } else {
        query.asks(|aggregate| aggregate == Aggregate::Curve(Figure::Consumption)).then(|| {
            format!(
                "{said}, and consumption is of a meter; under [datasets.{dataset}.fields.{field}] declare \
                 kind = \"counter\" for a register or kind = \"interval\" for amounts, or use agg=integral for a rate"
            )
        })
    }
}

/// Refuses an answer that is too large, before any of it is made.
pub(super) fn check_size(snapshot: &Snapshot, query: &Query, plans: &[Plan]) -> Result<()> {
    let limit = if query.format == Format::Json { snapshot.engine.limits.points } else { usize::MAX };
    let too_many = |what: &str, remedy: &str| {
        Err(Error::Invalid(format!(
            "a JSON reply is limited to {limit} {what} (--max-points); {remedy}, or stream it with format=csv"
        )))
    };
    if query.aggregates.is_empty() {
        let over = limit < usize::MAX && raw::more_than(snapshot, plans, query.max_points, limit)?;
        return if over {
            too_many("readings", "narrow the range, or add max_points or agg")
        } else {
            Ok(())
        };
    }
    let buckets = |plan: &Plan| {
        plan.buckets
            .filter(|_| !plan.groups.is_empty())
            .map_or(1.0, |buckets| buckets.estimate(plan.span).round().max(1.0))
    };
    let profiled = !query.profile.is_empty();
    let rows = |plan| if profiled { profile::cells(&query.profile) as f64 } else { buckets(plan) };
    if plans.iter().map(|plan| rows(plan) * plan.groups.len() as f64).sum::<f64>() > limit as f64 {
        return too_many("buckets", "narrow the range, or choose a wider every");
    }
    // A profile holds all of a series' hours at once.
    let each = if profiled { 200 } else { 8 * (query.aggregates.len() + 2) };
    plans.iter().try_for_each(|plan| snapshot.check_memory(buckets(plan) * each as f64))
}
