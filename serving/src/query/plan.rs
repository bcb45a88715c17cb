//! What a query will read from one dataset: its groups of series, its range and its buckets.

use std::collections::BTreeSet;

use weir_core::curve::Behaviour;
use weir_core::suggest::remedy;
use weir_core::time::{Buckets, DAY, HOUR, Nanos, Span, parse_instant, rfc3339};

use super::groups::{self, Group};
use super::{Format, Purpose, Query, curves, profile, raw};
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

pub(super) fn datasets(snapshot: &Snapshot, query: &Query) -> Result<BTreeSet<String>> {
    query.datasets.iter().try_for_each(|dataset| snapshot.require_dataset(dataset))?;
    Ok(if query.datasets.is_empty() { snapshot.datasets() } else { query.datasets.iter().cloned().collect() })
}

/// Whether an end of a range moves with the clock.
pub(super) fn moves(end: &Option<String>) -> bool {
    end.as_ref().is_some_and(|text| text.trim().starts_with("now"))
}

impl Plan {
    pub fn all(snapshot: &Snapshot, query: &Query) -> Result<Vec<Plan>> {
        let names = datasets(snapshot, query)?;
        query.selector.check(snapshot)?;
        groups::check(snapshot, query)?;
        for key in query.by.iter().flatten() {
            let tags: BTreeSet<String> = names.iter().flat_map(|name| snapshot.tag_keys(name)).collect();
            // Grouping by a misspelt tag would pool everything into one plausible figure.
            if !tags.is_empty() && !tags.contains(key) {
                let remedy = remedy(key, tags.iter().map(String::as_str));
                return Err(Error::Invalid(format!("by: no series has a tag {key:?}; {remedy}")));
            }
        }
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
        let mut span = Span {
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
        let groups = groups::of(snapshot, query, &dataset)?;
        let every = query.every.or(profile::width(&query.profile));
        let buckets = every.map(|every| Buckets { every, zone });
        let sliding = query.purpose == Purpose::Standing && moves(&query.from);
        if let Some(buckets) = buckets.filter(|_| sliding) {
            span.start = buckets.around(span.start).start;
        }
        let mut plan = Plan { dataset, groups, span, buckets };
        if !query.aggregates.is_empty() && query.purpose != Purpose::Alert {
            plan.close_span(snapshot, query)?;
        }
        // One sensor whose clock is a year ahead must not stretch every standing answer that far.
        if let Some(buckets) = buckets.filter(|_| sliding && query.to.is_none()) {
            let ahead = snapshot.now.saturating_sub(span.start).max(HOUR);
            plan.span.end =
                plan.span.end.min(buckets.around(snapshot.now + ahead.min(400 * DAY)).end).max(span.start);
        }
        Ok(plan)
    }

    fn close_span(&mut self, snapshot: &Snapshot, query: &Query) -> Result<()> {
        let members = || self.groups.iter().flat_map(|group| &group.members);
        let mut span = self.span;
        if span.end == Nanos::MAX {
            let mut last = None;
            for (group, member) in
                self.groups.iter().flat_map(|group| group.members.iter().map(move |it| (group, it)))
            {
                let wanted = member.wanted(&self.dataset, None);
                let Some(newest) = snapshot.latest(wanted)? else { continue };
                let lasts = match query.asks_curve().then(|| curves::behaviour(snapshot, wanted, group.kind))
                {
                    Some(Behaviour::Interval { duration }) if newest.duration == 0 => duration,
                    Some(Behaviour::Interval { .. }) => newest.duration,
                    _ => 0,
                };
                let end = newest.time.saturating_add(lasts.max(1));
                // A meter that has moved away was in use here until it moved.
                let moved =
                    member.during.as_ref().and_then(|during| during.spans().last()).map(|span| span.end);
                let goes_on = |moved: &Nanos| {
                    snapshot.newest(&self.dataset, &member.series).is_some_and(|it| it.0.time >= *moved)
                };
                last = last.max(Some(moved.filter(goes_on).unwrap_or(end)));
            }
            span.end = last.unwrap_or(0);
        }
        if span.start == Nanos::MIN {
            span.start = span.end;
            for member in members() {
                let scan = snapshot.scan_for_curve(
                    member.wanted(&self.dataset, None),
                    Span { end: span.start, ..Span::ALL },
                )?;
                let joined = member.during.as_ref().map_or(Nanos::MIN, |during| during.spans()[0].start);
                span.start =
                    scan.parts().map(|part| part.span().start.max(joined)).fold(span.start, Nanos::min);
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
        group.members[member].wanted(&self.dataset, group.units.readings.as_deref())
    }

    pub fn members<'a>(&'a self, group: &'a Group) -> impl Iterator<Item = Wanted<'a>> {
        (0..group.members.len()).map(|member| self.wanted(group, member))
    }

    pub fn head<'a>(&'a self, group: &'a Group) -> Head<'a> {
        Head {
            dataset: &self.dataset,
            field: &group.members[0].series.key.field,
            tags: &group.tags,
            unit: group.units.shown.as_deref(),
            other_units: &group.units.others,
        }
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
