//! Which of the things that have the words are results: those that the caller may find, and that pass the filters.

use std::collections::{BTreeSet, HashMap, HashSet};

use weir_catalog::{Point, Reached, same_word};
use weir_core::registry::{Filter, Series, Slot};

use super::Ask;
use super::index::{AllSeries, Thing, nth_series};
use crate::HeldVariable;
use crate::error::Result;
use crate::query::Selector;
use crate::snapshot::{Snapshot, Wanted};

/// A result's values of each facet.
pub(super) type Labels = BTreeSet<(&'static str, String)>;

pub(super) struct Judge<'a> {
    snapshot: &'a Snapshot,
    ask: &'a Ask,
    boxed: Option<Reached>,
    /// `None` for a dataset that the caller may not find.
    datasets: HashMap<String, Option<Labels>>,
    /// By dataset, the series that may be read and are in the box.
    kept: HashMap<String, HashSet<Slot>>,
}

pub(super) fn point_unit(snapshot: &Snapshot, point: &Point) -> Option<String> {
    let of_field = || snapshot.unit(point.dataset.as_ref()?, point.field.as_ref()?);
    point.unit.as_deref().or_else(of_field).map(str::to_owned)
}

impl<'a> Judge<'a> {
    pub fn new(snapshot: &'a Snapshot, ask: &'a Ask) -> Judge<'a> {
        let boxed = ask
            .bbox
            .map(|area| snapshot.hot.catalog.graph().in_box(area, |id| snapshot.grant.sees_entity(id)));
        Judge { snapshot, ask, boxed, datasets: HashMap::new(), kept: HashMap::new() }
    }

    /// Those that a dataset's points and series have too.
    fn of_dataset(&mut self, name: &str) -> Option<Labels> {
        let (snapshot, catalog) = (self.snapshot, &self.snapshot.hot.catalog);
        let labels = || {
            let mut labels = Labels::from([("dataset", name.to_owned())]);
            if let Some(dataset) = catalog.definitions.datasets.get(name) {
                let project =
                    dataset.project.as_ref().and_then(|name| catalog.definitions.projects.get(name));
                let licence = dataset.licence.clone().or_else(|| project?.licence.clone());
                labels.extend(dataset.project.clone().map(|project| ("project", project)));
                labels.extend(licence.map(|licence| ("licence", licence)));
                labels.extend(dataset.keywords.iter().map(|keyword| ("keyword", keyword.clone())));
            }
            let sources =
                catalog.definitions.sources.values().filter(|it| it.rules.dataset.as_deref() == Some(name));
            let formats =
                sources.filter_map(|it| Some(serde_json::json!(it.rules.format).as_str()?.to_owned()));
            let files = catalog.holdings.attachments.get(name).filter(|_| snapshot.reads_whole(name));
            let endings = files
                .into_iter()
                .flatten()
                .filter_map(|(file, _)| Some(file.rsplit_once('.')?.1.to_lowercase()));
            labels.extend(formats.chain(endings).map(|format| ("format", format)));
            labels
        };
        self.datasets
            .entry(name.to_owned())
            .or_insert_with(|| snapshot.grant.finds(name).then(labels))
            .clone()
    }

    fn passing(&self, labels: Labels) -> Option<Labels> {
        let has = |(facet, wanted): &(&str, Vec<String>)| {
            let same = |own: &str, wanted: &str| match *facet {
                "class" => same_word(own, wanted),
                "unit" | "dataset" => own == wanted,
                _ => own.eq_ignore_ascii_case(wanted),
            };
            labels.iter().any(|own| own.0 == *facet && wanted.iter().any(|wanted| same(&own.1, wanted)))
        };
        self.ask.facets.iter().all(has).then_some(labels)
    }

    /// The labels of a field's series, and whether each of them must be judged on its own too.
    pub fn field(&mut self, dataset: &str, field: &str) -> Option<(Labels, bool)> {
        self.snapshot.share(dataset)?;
        let mut labels = self.of_dataset(dataset)?;
        labels.insert(("kind", "series".to_owned()));
        labels.extend(self.snapshot.unit(dataset, field).map(|unit| ("unit", unit.to_owned())));
        Some((self.passing(labels)?, self.filters() || !self.snapshot.reads_whole(dataset)))
    }

    fn filters(&self) -> bool {
        self.ask.bbox.is_some() || self.ask.span.is_some()
    }

    pub fn series(&mut self, index: usize) -> Result<bool> {
        let (dataset, series) = nth_series(self.snapshot, index);
        self.passes(&dataset, &series)
    }

    fn passes(&mut self, dataset: &str, series: &Series) -> Result<bool> {
        let snapshot = self.snapshot;
        if self.ask.bbox.is_some() || !snapshot.reads_whole(dataset) {
            if !self.kept.contains_key(dataset) {
                let members = Selector { bbox: self.ask.bbox, ..Selector::default() }.members(
                    snapshot,
                    dataset,
                    &Filter::default(),
                )?;
                self.kept
                    .insert(dataset.to_owned(), members.iter().map(|member| member.series.slot).collect());
            }
            if !self.kept[dataset].contains(&series.slot) {
                return Ok(false);
            }
        }
        let (Some(span), wanted) = (self.ask.span, Wanted::new(dataset, series, None)) else {
            return Ok(true);
        };
        Ok(match snapshot.latest(wanted)? {
            Some(newest) if newest.time >= span.end => snapshot.scan(wanted, span)?.next_part()?.is_some(),
            newest => newest.is_some_and(|newest| newest.time >= span.start),
        })
    }

    pub fn thing(&mut self, thing: &Thing, series: &AllSeries) -> Result<Option<Labels>> {
        let snapshot = self.snapshot;
        let (definitions, graph) = (&snapshot.hot.catalog.definitions, snapshot.hot.catalog.graph());
        let label = |facet, value: &Option<String>| value.clone().map(|value| (facet, value));
        let (kind, labels) = match thing {
            Thing::Dataset(name) => {
                let units = || {
                    snapshot.dataset(name).fields.into_values().filter_map(|field| label("unit", &field.unit))
                };
                ("dataset", self.of_dataset(name).map(|labels| labels.into_iter().chain(units()).collect()))
            }
            Thing::Collection(name) => {
                let (it, held) = (&definitions.collections[name], snapshot.holding(name));
                let keywords = it.keywords.iter().map(|keyword| ("keyword", keyword.clone()));
                let units = held.variables.iter().filter_map(|variable| label("unit", &variable.unit));
                let own =
                    [label("project", &it.project), label("licence", &it.licence)].into_iter().flatten();
                (
                    "collection",
                    snapshot.grant.of_collection(name).0.then(|| own.chain(keywords).chain(units).collect()),
                )
            }
            Thing::Entity(id, name) => {
                let labels = || label("class", &definitions.entities[name].kind).into_iter().collect();
                ("entity", snapshot.grant.sees_entity(*id).then(labels))
            }
            Thing::Point(name) if snapshot.sees_point(name) => {
                let point = &definitions.points[name];
                let mut labels =
                    point.dataset.as_ref().and_then(|dataset| self.of_dataset(dataset)).unwrap_or_default();
                labels.extend(
                    label("class", &point.class)
                        .into_iter()
                        .chain(label("unit", &point_unit(snapshot, point))),
                );
                ("point", Some(labels))
            }
            Thing::Point(_) => ("point", None),
        };
        let labels = labels
            .and_then(|labels: Labels| self.passing(&labels | &Labels::from([("kind", kind.to_owned())])));
        if labels.is_none() || !self.filters() {
            return Ok(labels);
        }
        let placed =
            |id| self.ask.span.is_none() && self.boxed.as_ref().is_some_and(|boxed| boxed.contains_key(&id));
        match thing {
            Thing::Collection(name) => {
                let passes = |it: &HeldVariable| {
                    self.ask.bbox.is_none_or(|area| area.meets(it.bbox))
                        && self.ask.span.is_none_or(|span| it.times.iter().any(|time| span.contains(*time)))
                };
                return Ok(labels.filter(|_| snapshot.holding(name).variables.iter().any(passes)));
            }
            Thing::Entity(id, _) => return Ok(labels.filter(|_| placed(*id))),
            Thing::Point(name) => {
                let point = &definitions.points[name];
                if point.entity.0.iter().filter_map(|link| graph.id(&link.entity)).any(placed) {
                    return Ok(labels);
                }
                let Some(dataset) = &point.dataset else { return Ok(None) };
                for own in point.filters().iter().flat_map(|filter| snapshot.select(dataset, filter)) {
                    if self.passes(dataset, &own)? {
                        return Ok(labels);
                    }
                }
            }
            Thing::Dataset(name) => {
                let own = |index: &usize| *series.fields[series.field_of[*index] as usize].0 == **name;
                for index in (0..series.field_of.len()).filter(own) {
                    if self.series(index)? {
                        return Ok(labels);
                    }
                }
            }
        }
        Ok(None)
    }
}
