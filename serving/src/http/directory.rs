//! The routes that list, show, define and remove entities, points, projects, saved queries, views, alerts and those of access.

use std::collections::{BTreeMap, BTreeSet};

use axum::Json;
use axum::body::Body;
use axum::http::HeaderMap;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_catalog::{
    Alert, Collection, DefinitionKind, Entity, Organisation, Point, Policy, Project, SavedQuery, User, View,
};
use weir_core::registry::Filter;

use super::catalog::{Applied, change};
use super::reply::{Failure, Page};
use super::{App, Name, catalog};
use crate::error::Result;
use crate::query::{Params, Selector};
use crate::snapshot::Snapshot;

/// Each definition with its `name`, in order of that.
type Items<'a> = Box<dyn Iterator<Item = Value> + 'a>;
type List = for<'a> fn(&'a Snapshot, &Params) -> Result<Items<'a>>;

fn named(name: &str, definition: impl Serialize) -> Value {
    let mut item = json!(definition);
    item["name"] = name.into();
    item
}

fn every<T: Serialize>(all: &BTreeMap<String, T>) -> Result<Items<'_>> {
    Ok(Box::new(all.iter().map(|(name, definition)| named(name, definition))))
}

fn entities<'a>(snapshot: &'a Snapshot, params: &Params) -> Result<Items<'a>> {
    let (selector, kinds, catalog) = (Selector::parse(params)?, params.all("type"), &snapshot.hot.catalog);
    let areas = [
        selector.reached(snapshot, "")?,
        selector.bbox.map(|area| catalog.graph().in_box(area, |id| snapshot.grant.sees_entity(id))),
    ];
    kinds.iter().try_for_each(|kind| snapshot.require_entity_type(kind))?;
    let wanted = snapshot.entity_names().filter(move |(id, name)| {
        let typed =
            kinds.is_empty() || kinds.iter().any(|kind| catalog.definitions.entities[*name].is_a(kind));
        typed && areas.iter().flatten().all(|area| area.contains_key(id))
    });
    Ok(Box::new(wanted.map(|(_, name)| named(name, snapshot.entity(name)))))
}

fn points<'a>(snapshot: &'a Snapshot, params: &Params) -> Result<Items<'a>> {
    let (selector, datasets, catalog) =
        (Selector::parse(params)?, params.all("dataset"), &snapshot.hot.catalog);
    selector.check(snapshot)?;
    datasets.iter().try_for_each(|dataset| snapshot.require_dataset(dataset))?;
    let areas = [
        selector.reached(snapshot, "")?,
        selector.bbox.map(|area| catalog.graph().in_box(area, |id| snapshot.grant.sees_entity(id))),
    ];
    let (unbound, with_series) = (params.flag("unbound")?, selector.is_empty());
    let scanned = if datasets.is_empty() { snapshot.datasets() } else { datasets.iter().cloned().collect() };
    let wanted = snapshot.points().filter(move |(_, point)| {
        let ids = || point.entity.0.iter().filter_map(|link| catalog.graph().id(&link.entity));
        selector.takes_class(point.class.as_deref())
            && areas.iter().flatten().all(|area| ids().any(|id| area.contains_key(&id)))
            && (datasets.is_empty() || point.dataset.as_ref().is_some_and(|own| datasets.contains(own)))
    });
    let points = wanted.filter_map(move |(name, point)| {
        let has_series =
            |dataset| point.filters().iter().any(|filter| !snapshot.select(dataset, filter).is_empty());
        let lacks = match &point.dataset {
            Some(dataset) if has_series(dataset) => {
                catalog.definitions.points[name].entity.is_empty().then_some("entity")
            }
            _ => Some("series"),
        };
        let mut item = named(name, &point);
        item["lacks"] = lacks.into();
        (!unbound || lacks.is_some()).then_some(item)
    });
    let series = scanned.into_iter().take_while(move |_| unbound && with_series).flat_map(move |dataset| {
        snapshot.select(&dataset, &Filter::default()).into_iter().filter_map(move |series| {
            let tags: BTreeMap<&str, &str> = series.key.tags.iter().collect();
            let item = || json!({ "name": null, "dataset": dataset, "field": series.key.field, "tags": tags, "lacks": "point" });
            catalog.bindings(&dataset).of_series(&series.key).next().is_none().then(item)
        })
    });
    Ok(Box::new(points.chain(series)))
}

/// A project is seen through its datasets, and needs no definition of its own.
fn projects<'a>(snapshot: &'a Snapshot, _: &Params) -> Result<Items<'a>> {
    let definitions = &snapshot.hot.catalog.definitions;
    let defined = definitions.projects.keys().filter(|_| snapshot.grant.is_admin());
    let mut members: BTreeMap<&String, BTreeSet<&String>> =
        defined.map(|name| (name, BTreeSet::new())).collect();
    for (name, dataset) in definitions.datasets.iter().filter(|(name, _)| snapshot.grant.finds(name)) {
        dataset.project.as_ref().map(|project| members.entry(project).or_default().insert(name));
    }
    Ok(Box::new(members.into_iter().map(|(name, datasets)| {
        let mut item = named(name, definitions.projects.get(name).cloned().unwrap_or_default());
        item["datasets"] = json!(datasets);
        item
    })))
}

fn queries<'a>(snapshot: &'a Snapshot, _: &Params) -> Result<Items<'a>> {
    let seen =
        snapshot.hot.catalog.definitions.queries.iter().filter(|(name, _)| snapshot.grant.sees_query(name));
    Ok(Box::new(seen.map(|(name, query)| named(name, query))))
}

/// The definition may name what a caller with policies cannot see, so they get only its shape.
fn views<'a>(snapshot: &'a Snapshot, _: &Params) -> Result<Items<'a>> {
    Ok(Box::new(snapshot.views().map(|(name, view)| {
        if !snapshot.grant.is_admin() {
            return named(name, json!({ "title": view.title, "every": view.every, "agg": view.agg }));
        }
        let (live, mut item) = (&snapshot.engine.live, named(name, view));
        item["status"] = json!(live.views.get(name).map(|kept| kept.status()).unwrap_or_default());
        item["status"]["publish_error"] =
            live.view_publishers.get(name).and_then(|it| it.error.lock().clone()).into();
        item
    })))
}

fn alerts<'a>(snapshot: &'a Snapshot, _: &Params) -> Result<Items<'a>> {
    let item = |(name, alert): (&String, &Alert)| {
        let mut item = named(name, alert);
        item["status"] = json!(crate::alerts::desk(&snapshot.engine, name).status(&snapshot.engine)?);
        Ok(item)
    };
    Ok(Box::new(
        snapshot.hot.catalog.definitions.alerts.iter().map(item).collect::<Result<Vec<_>>>()?.into_iter(),
    ))
}

async fn list(
    app: App,
    section: &'static str,
    filters: &[&str],
    params: Params,
    items: List,
) -> Result<Json<Value>> {
    let params = params.only(&[filters, &["offset", "limit"]].concat())?;
    app.blocking(move |app| {
        let (items, next_offset) = Page::of(&params)?.cut(items(&app.pin(), &params)?);
        Ok(Json(json!({ section: items, "next_offset": next_offset })))
    })
    .await
}

async fn get(app: App, kind: DefinitionKind, name: String, items: List) -> Result<Json<Value>> {
    app.blocking(move |app| {
        let snapshot = app.pin();
        Ok(Json(match kind {
            DefinitionKind::Entity => {
                snapshot.require_entity(&name).map(|_| named(&name, snapshot.entity(&name)))?
            }
            DefinitionKind::Point => {
                snapshot.require_point(&name).map(|name| named(name, snapshot.point(name)))?
            }
            _ => {
                let all: Vec<Value> = items(&snapshot, &Params::new(None))?.collect();
                let (what, names) =
                    (format!("{kind:?}").to_lowercase(), all.iter().filter_map(|item| item["name"].as_str()));
                all.iter()
                    .find(|item| item["name"] == name)
                    .cloned()
                    .ok_or_else(|| snapshot.unknown(&what, &name, names))?
            }
        }))
    })
    .await
}

/// The four routes of one section of the definitions.
macro_rules! section {
    ($module:ident, $all:literal, $one:literal, $kind:ident as $type:ident, $items:expr, [$($filter:literal),*],
     [$list:literal, $get:literal, $put:literal, $remove:literal]) => {
        mod $module {
            use super::*;

            /// Those that the caller may see, each with its `name`.
            #[utoipa::path(get, path = $all, operation_id = $list, params($(($filter = Option<String>, Query),)* Page),
                responses((status = 200, body = Object), (status = "default", body = Failure)))]
            async fn list(app: App, params: Params) -> Result<Json<Value>> {
                super::list(app, stringify!($module), &[$($filter),*], params, $items).await
            }

            /// One of them.
            #[utoipa::path(get, path = $one, operation_id = $get, params(("name" = String, Path)),
                responses((status = 200, body = $type), (status = "default", body = Failure)))]
            async fn get(app: App, Name(name): Name) -> Result<Json<Value>> {
                super::get(app, DefinitionKind::$kind, name, $items).await
            }

            /// Defines one.
            #[utoipa::path(put, path = $one, operation_id = $put, request_body = $type,
                params(("name" = String, Path), ("dry_run" = Option<bool>, Query)),
                responses((status = 200, body = Applied), (status = "default", body = Failure)))]
            async fn put(app: App, Name(name): Name, params: Params, headers: HeaderMap, body: Body) -> Result<Json<Applied>> {
                catalog::put(&app, stringify!($module), name, params, headers, body).await
            }

            /// Removes one, unless another definition names it.
            #[utoipa::path(delete, path = $one, operation_id = $remove,
                params(("name" = String, Path), ("dry_run" = Option<bool>, Query)),
                responses((status = 200, body = Applied), (status = "default", body = Failure)))]
            async fn remove(app: App, Name(name): Name, params: Params) -> Result<Json<Applied>> {
                change(&app, params, move |catalog| catalog.remove(DefinitionKind::$kind, &name)).await
            }

            pub(super) fn routes() -> OpenApiRouter {
                OpenApiRouter::new().routes(routes!(list)).routes(routes!(get, put, remove))
            }
        }
    };
}

section!(
    entities,
    "/api/v1/entities",
    "/api/v1/entities/{name}",
    Entity as Entity,
    entities,
    ["type", "entity", "follow", "bbox"],
    ["entities", "entity", "put_entity", "remove_entity"]
);
section!(
    points,
    "/api/v1/points",
    "/api/v1/points/{name}",
    Point as Point,
    points,
    ["dataset", "entity", "follow", "class", "bbox", "unbound"],
    ["points", "point", "put_point", "remove_point"]
);
section!(
    projects,
    "/api/v1/projects",
    "/api/v1/projects/{name}",
    Project as Project,
    projects,
    [],
    ["projects", "project", "put_project", "remove_project"]
);
section!(
    queries,
    "/api/v1/queries",
    "/api/v1/queries/{name}",
    Query as SavedQuery,
    queries,
    [],
    ["queries", "saved_query", "put_query", "remove_query"]
);
section!(
    views,
    "/api/v1/views",
    "/api/v1/views/{name}",
    View as View,
    views,
    [],
    ["views", "view", "put_view", "remove_view"]
);
section!(
    alerts,
    "/api/v1/alerts",
    "/api/v1/alerts/{name}",
    Alert as Alert,
    alerts,
    [],
    ["alerts", "alert", "put_alert", "remove_alert"]
);
section!(
    collections,
    "/api/v1/collections",
    "/api/v1/collections/{name}",
    Collection as Collection,
    |it, _| every(&it.hot.catalog.definitions.collections),
    [],
    ["collections", "collection", "put_collection", "remove_collection"]
);
section!(
    users,
    "/api/v1/users",
    "/api/v1/users/{name}",
    User as User,
    |it, _| every(&it.hot.catalog.definitions.users),
    [],
    ["users", "user", "put_user", "remove_user"]
);
section!(
    organisations,
    "/api/v1/organisations",
    "/api/v1/organisations/{name}",
    Organisation as Organisation,
    |it, _| every(&it.hot.catalog.definitions.organisations),
    [],
    ["organisations", "organisation", "put_organisation", "remove_organisation"]
);
section!(
    policies,
    "/api/v1/policies",
    "/api/v1/policies/{name}",
    Policy as Policy,
    |it, _| every(&it.hot.catalog.definitions.policies),
    [],
    ["policies", "policy", "put_policy", "remove_policy"]
);

pub(super) fn routes() -> OpenApiRouter {
    let others = [
        points::routes,
        projects::routes,
        queries::routes,
        views::routes,
        alerts::routes,
        collections::routes,
        users::routes,
        organisations::routes,
        policies::routes,
    ];
    others.into_iter().fold(entities::routes(), |all, routes| all.merge(routes()))
}
