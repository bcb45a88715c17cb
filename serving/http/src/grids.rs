//! The routes of collections: their list, their arrays and their maps.

use std::collections::BTreeMap;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue};
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde::Serialize;
use utoipa::{IntoParams, ToSchema};
use weir_catalog::{Catalog, Plan};
use weir_model::time::rfc3339;
use weir_query::series::names;
use weir_query::{HeldVariable, Problem, Snapshot};
use weir_rules::NOT_BUILT;

use crate::app::{App, Name, UrlParams};
use crate::error::{Error, Failure, Result, crashed};
use crate::reply::Page;
use crate::services::{GridReply, GridService, Services};

#[derive(Serialize, ToSchema)]
pub(crate) struct Collections {
    collections: Vec<Listed>,
    next_offset: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Listed {
    name: String,
    title: Option<String>,
    description: Option<String>,
    keywords: Vec<String>,
    licence: Option<String>,
    /// Only for a caller who may read it.
    #[serde(flatten)]
    contents: Option<Contents>,
}

#[derive(Serialize, ToSchema)]
struct Contents {
    files: usize,
    bytes: u64,
    /// How many files the last crawl had to open.
    crawled: usize,
    problems: Vec<Problem>,
    variables: Vec<GridVariable>,
}

#[derive(Serialize, ToSchema)]
struct GridVariable {
    name: String,
    title: Option<String>,
    unit: Option<String>,
    bbox: [f64; 4],
    /// The first and the last time.
    from: Option<String>,
    to: Option<String>,
    steps: usize,
    dimensions: BTreeMap<String, Vec<serde_json::Value>>,
}

fn describe(variable: &HeldVariable) -> GridVariable {
    let HeldVariable { bbox, times, .. } = variable;
    GridVariable {
        name: variable.name.clone(),
        title: variable.title.clone(),
        unit: variable.unit.clone(),
        bbox: [bbox.west, bbox.south, bbox.east, bbox.north],
        from: times.first().copied().map(rfc3339),
        to: times.last().copied().map(rfc3339),
        steps: times.len(),
        dimensions: variable.dimensions.clone(),
    }
}

fn contents(snapshot: &Snapshot, name: &str) -> Contents {
    let held = snapshot.holding(name);
    Contents {
        files: held.files,
        bytes: held.bytes,
        crawled: held.crawled,
        problems: held.problems.clone(),
        variables: held.variables.iter().map(describe).collect(),
    }
}

fn require_grids(services: &Services) -> Result<&dyn GridService> {
    match &services.grids {
        Some(grids) => Ok(&**grids),
        None => Err(Error::Invalid(NOT_BUILT.to_owned())),
    }
}

/// Refuses a plan that gives a collection a path that could not be served.
pub(crate) fn check_collections(
    services: &Services,
    before: &Catalog,
    plan: &Plan,
) -> weir_catalog::Result<()> {
    let Some(next) = &plan.next else {
        return Ok(());
    };
    for (name, collection) in &next.definitions.collections {
        let old = before.definitions.collections.get(name);
        if old.is_some_and(|old| old.path == collection.path) {
            continue;
        }
        let refusal =
            |fault: &str| weir_catalog::Error::Invalid(format!("collections.{name}: {fault}"));
        let grids = services.grids.as_ref().ok_or_else(|| refusal(NOT_BUILT))?;
        grids
            .check(&collection.path)
            .map_err(|fault| refusal(&fault.to_string()))?;
    }
    Ok(())
}

/// The collections that the caller may find, and what they hold.
#[utoipa::path(get, path = "/api/v1/grids", operation_id = "grids", params(Page),
    responses((status = 200, body = Collections), (status = "default", body = Failure)))]
pub(crate) async fn list(app: App, UrlParams(params): UrlParams) -> Result<Json<Collections>> {
    let page = Page::of(&params.only(&["offset", "limit"])?)?;
    let snapshot = app.pin();
    let (found, next_offset) = page.cut(snapshot.visible.collections());
    let listed = found.into_iter().map(|(name, collection, reads)| {
        let weir_catalog::Collection {
            title,
            description,
            keywords,
            licence,
            ..
        } = collection.clone();
        let contents = reads.then(|| contents(&snapshot, name));
        Listed {
            name: name.clone(),
            title,
            description,
            keywords,
            licence,
            contents,
        }
    });
    Ok(Json(Collections {
        collections: listed.collect(),
        next_offset,
    }))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "only the description is used")]
struct ArrayParams {
    variable: Option<String>,
    /// An expression of several variables, in place of `variable`.
    expr: Option<String>,
    /// west,south,east,north, in degrees unless `bbox_crs` is given.
    bbox: Option<String>,
    bbox_crs: Option<String>,
    /// LON,LAT, for a time series.
    point: Option<String>,
    /// WKT or GeoJSON, for a time series of the mean by area.
    polygon: Option<String>,
    from: Option<String>,
    to: Option<String>,
    /// One value of the dimension NAME.
    #[param(rename = "dim.NAME")]
    dim: Option<String>,
    /// Such as `EPSG:3857`. By default, the files' own.
    crs: Option<String>,
    /// The size of a cell, or X,Y, in the units of `crs`.
    resolution: Option<String>,
    /// `nearest`, `bilinear` or `average`.
    resample: Option<String>,
    /// `mean`, `min`, `max`, `sum` or `count`, over time.
    agg: Option<String>,
    every: Option<String>,
    tz: Option<String>,
    /// `json`, `csv`, `arrow`, `netcdf` or `geotiff`.
    format: Option<String>,
}

/// The parameters that a request for an array may have.
pub fn array_params() -> Vec<String> {
    names::<ArrayParams>().collect()
}

async fn answer(
    app: App,
    work: impl FnOnce(&dyn GridService, &Snapshot) -> weir_query::Result<GridReply> + Send + 'static,
) -> Result<Response> {
    let permit = app
        .query_permits
        .clone()
        .acquire_owned()
        .await
        .expect("never closed");
    // It is dropped with the request.
    let (here, _waiting) = tokio::sync::oneshot::channel::<()>();
    let reply = tokio::task::spawn_blocking(move || -> Result<GridReply> {
        let _permit = permit;
        let snapshot = app.pin_until(move || here.is_closed());
        Ok(work(require_grids(&app.services)?, &snapshot)?)
    });
    let GridReply { headers, body } = reply.await.map_err(|_| crashed())??;
    let mut response = (AppendHeaders(headers), Body::from(body)).into_response();
    response
        .headers_mut()
        .insert("vary", HeaderValue::from_static("authorization"));
    Ok(response)
}

/// An array with its coordinates, made from the files of a collection.
#[utoipa::path(get, path = "/api/v1/grids/{name}", operation_id = "grid", params(("name" = String, Path), ArrayParams),
    responses((status = 200, body = Object), (status = "default", body = Failure)))]
pub(crate) async fn array(
    app: App,
    Name(name): Name,
    UrlParams(params): UrlParams,
) -> Result<Response> {
    answer(app, move |grids, snapshot| {
        grids.array(snapshot, &name, params)
    })
    .await
}

/// WMS 1.3.0: `GetCapabilities` and `GetMap`.
#[utoipa::path(get, path = "/api/v1/wms",
    responses((status = 200, description = "XML or PNG"), (status = "default", body = Failure)))]
pub(crate) async fn wms(
    app: App,
    headers: HeaderMap,
    UrlParams(params): UrlParams,
) -> Result<Response> {
    let address = crate::datasets::base(&app, &headers) + "/api/v1/wms";
    answer(app, move |grids, snapshot| {
        grids.wms(snapshot, &address, &params)
    })
    .await
}
