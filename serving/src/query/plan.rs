//! What a query will read from one dataset: its groups of series, its range and its buckets.

use std::collections::BTreeSet;

use weir_core::registry::Series;
use weir_core::suggest::remedy;
use weir_core::tags::Tags;
use weir_core::time::{Buckets, Nanos, Span, parse_instant, rfc3339};
use weir_core::unit::Unit;

use super::{Format, Query, raw};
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
    pub unit: Option<String>,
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
        let mut plan =
            Plan { dataset, groups, span, buckets: query.every.map(|every| Buckets { every, zone }) };
        if !query.aggregates.is_empty() {
            plan.close_span(snapshot)?;
        }
        Ok(plan)
    }

    fn close_span(&mut self, snapshot: &Snapshot) -> Result<()> {
        let members = || self.groups.iter().flat_map(|group| &group.members);
        let mut span = self.span;
        if span.end == Nanos::MAX {
            let newest = members().filter_map(|series| snapshot.newest(&self.dataset, series));
            span.end = newest.map(|(reading, _)| reading.time + 1).max().unwrap_or(0);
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
        self.span = Span { end: span.end.max(span.start + Nanos::from(self.span.end == Nanos::MAX)), ..span };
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
        Wanted { dataset: &self.dataset, series: &group.members[member], unit: group.unit.as_deref() }
    }

    pub fn head<'a>(&'a self, group: &'a Group) -> Head<'a> {
        Head {
            dataset: &self.dataset,
            field: &group.members[0].key.field,
            tags: &group.tags,
            unit: group.unit.as_deref(),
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
    let mut groups = Vec::new();
    for field in keyed.chunk_by(|a, b| a.1.key.field == b.1.key.field) {
        let numbers = field.iter().find(|(_, series)| !series.key.text);
        let unit =
            numbers.map(|(_, series)| shown_unit(snapshot, query, dataset, series)).transpose()?.flatten();
        groups.extend(field.chunk_by(|a, b| a.0 == b.0 && a.1.key.text == b.1.key.text).map(|members| {
            Group {
                tags: members[0].0.clone(),
                unit: unit.clone().filter(|_| !members[0].1.key.text),
                members: members.iter().map(|(_, series)| series.clone()).collect(),
            }
        }));
    }
    Ok(groups)
}

fn shown_unit(snapshot: &Snapshot, query: &Query, dataset: &str, series: &Series) -> Result<Option<String>> {
    let own = snapshot.unit(dataset, &series.key.field);
    let Some(asked) = &query.unit else { return Ok(own.map(str::to_owned)) };
    let fault = match own.map(|own| Unit::parse(own)?.conversion_to(asked)) {
        Some(Ok(_)) => return Ok(Some(asked.name().to_owned())),
        Some(Err(fault)) => fault,
        None => format!("it has no unit; declare one under [datasets.{dataset}.fields.{}]", series.key.field),
    };
    Err(Error::Invalid(format!(
        "cannot give {dataset}.{}{} in {}: {fault}",
        series.key.field,
        series.key.tags,
        asked.name()
    )))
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
    if plans.iter().map(|plan| buckets(plan) * plan.groups.len() as f64).sum::<f64>() > limit as f64 {
        return too_many("buckets", "narrow the range, or choose a wider every");
    }
    plans
        .iter()
        .try_for_each(|plan| snapshot.check_memory(buckets(plan) * 8.0 * (query.aggregates.len() + 1) as f64))
}
