//! The tables of the schema `weir`, with what the caller may see of the catalog.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::ScalarValue;
use serde_json::Value;
use weir_catalog::{Link, Relation};
use weir_core::registry::Filter;
use weir_core::time::{Nanos, Zone};
use weir_serving::Snapshot;

use crate::listing::{Listing, Row, row};

pub const CATALOG_TABLES: [&str; 4] = ["datasets", "entities", "points", "relations"];

pub fn catalog_table(snapshot: &Arc<Snapshot>, name: &str) -> Option<Listing> {
    let snapshot = snapshot.clone();
    Some(match name {
        "datasets" => {
            Listing::of("name, title, description, timezone, series int, project, licence", move || {
                datasets(&snapshot)
            })
        }
        "points" => Listing::of("dataset, field, tags, kind, unit, name, class, entity", move || {
            let snapshot = snapshot.clone();
            snapshot.datasets().into_iter().flat_map(move |dataset| points(snapshot.clone(), dataset))
        }),
        "entities" => entities(snapshot),
        "relations" => Listing::of("subject, relation, object, valid_from time, valid_to time", move || {
            relations(&snapshot)
        }),
        _ => return None,
    })
}

fn datasets(snapshot: &Snapshot) -> Vec<Row> {
    let catalog = &snapshot.hot.catalog;
    let describe = |name: String| {
        let mut it = catalog.definitions.datasets.get(&name).cloned().unwrap_or_default();
        it.licence =
            it.licence.or_else(|| catalog.definitions.projects.get(it.project.as_ref()?)?.licence.clone());
        let (series, zone) =
            (snapshot.select(&name, &Filter::default()).len() as i64, catalog.zone(&name).name());
        row![
            name,
            it.title.as_deref(),
            it.description.as_deref(),
            zone,
            series,
            it.project.as_deref(),
            it.licence.as_deref()
        ]
    };
    snapshot.datasets().into_iter().map(describe).collect()
}

/// A row for each series, with its first point and the entity that this is bound to now.
fn points(snapshot: Arc<Snapshot>, dataset: String) -> impl Iterator<Item = Row> {
    snapshot.select(&dataset, &Filter::default()).into_iter().map(move |series| {
        let (key, catalog) = (&series.key, &snapshot.hot.catalog);
        let tags = Value::from_iter(key.tags.iter()).to_string();
        let seen = catalog
            .bindings(&dataset)
            .of_series(key)
            .filter_map(|it| Some((&*it.name, snapshot.point(&it.name)?)));
        let (name, point) = seen.min_by_key(|(name, _)| *name).unzip();
        let point = point.unwrap_or_default();
        let holds =
            |link: &&Link| link.span(catalog.zone(&dataset)).is_ok_and(|span| span.contains(snapshot.now));
        let entity = point.entity.0.iter().find(holds).map(|link| link.entity.as_str());
        let (kind, unit) = (snapshot.kind_of(&dataset, &series).name(), snapshot.unit_of(&dataset, key));
        row![dataset.as_str(), &*key.field, tags, kind, unit, name, point.class.as_deref(), entity]
    })
}

/// Each attribute is a column: of numbers if all its values are, and otherwise of text.
fn entities(snapshot: Arc<Snapshot>) -> Listing {
    let fixed = [("name", false), ("type", false), ("title", false), ("lat", true), ("lon", true)];
    let mut attributes = BTreeMap::new();
    for (name, value) in snapshot.entities().flat_map(|(_, entity)| entity.attributes) {
        *attributes.entry(name).or_insert(true) &= value.is_number();
    }
    attributes.retain(|name, _| fixed.iter().all(|column| column.0 != name));
    let columns = fixed.into_iter().chain(attributes.iter().map(|(name, numbers)| (name.as_str(), *numbers)));
    let fields = columns.map(|(name, numbers)| {
        Field::new(name, if numbers { DataType::Float64 } else { DataType::Utf8 }, true)
    });
    Listing::with_fields(fields.collect(), move || {
        let rows = snapshot.entities().map(|(name, it)| {
            let cell = |(name, numbers): (&String, &bool)| match it.attributes.get(name) {
                None => ScalarValue::Null,
                Some(value) if *numbers => value.as_f64().into(),
                Some(value) => value.as_str().map_or_else(|| value.to_string(), str::to_owned).into(),
            };
            let (lat, lon) = it.location.map(|at| (at.lat, at.lon)).unzip();
            row![name, it.kind.as_deref(), it.title.as_deref(), lat, lon]
                .into_iter()
                .chain(attributes.iter().map(cell))
                .collect()
        });
        rows.collect::<Vec<Row>>()
    })
}

fn relations(snapshot: &Snapshot) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut add = |subject: &str, relation: &str, links: &[Link]| {
        for (link, span) in links.iter().filter_map(|link| Some((link, link.span(Zone::UTC).ok()?))) {
            let [from, to] = [span.start, span.end]
                .map(|end| Some(end).filter(|end| ![Nanos::MIN, Nanos::MAX].contains(end)));
            rows.push(row![subject, relation, link.entity.as_str(), from, to]);
        }
    };
    for (name, entity) in snapshot.entities() {
        Relation::ALL.into_iter().for_each(|relation| add(name, relation.name(), &entity.links(relation).0));
    }
    snapshot.points().for_each(|(name, point)| add(name, "point_of", &point.entity.0));
    rows
}
