//! The routes of collections: their list, their arrays and their maps.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::HeaderMap;
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde::Serialize;
use utoipa::{IntoParams, ToSchema};
use weir_core::time::rfc3339;

use super::reply::{Failure, Page, crashed};
use super::{App, Name};
use crate::{GridReply, Grids, HeldVariable, Params, Problem, Result, Snapshot};

#[derive(Serialize, ToSchema)]
pub(super) struct Collections {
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

fn contents(snapshot: &Snapshot, name: &str) -> Contents {
    let describe = |HeldVariable { name, title, unit, bbox, times, dimensions }| {
        let (from, to) = (times.first().copied().map(rfc3339), times.last().copied().map(rfc3339));
        let bbox = [bbox.west, bbox.south, bbox.east, bbox.north];
        GridVariable { name, title, unit, bbox, from, to, steps: times.len(), dimensions }
    };
    let held = snapshot.holding(name);
    let (problems, variables) =
        (held.problems.clone(), held.variables.iter().cloned().map(describe).collect());
    Contents { files: held.files, bytes: held.bytes, crawled: held.crawled, problems, variables }
}

/// The collections that the caller may find, and what they hold.
#[utoipa::path(get, path = "/api/v1/grids", operation_id = "grids", params(Page),
    responses((status = 200, body = Collections), (status = "default", body = Failure)))]
pub(super) async fn list(app: App, params: Params) -> Result<Json<Collections>> {
    let (page, snapshot) = (Page::of(&params.only(&["offset", "limit"])?)?, app.pin());
    let (found, next_offset) = page.cut(snapshot.collections());
    let listed = found.into_iter().map(|(name, collection, reads)| {
        let weir_catalog::Collection { title, description, keywords, licence, .. } = collection.clone();
        let contents = reads.then(|| contents(&snapshot, name));
        Listed { name: name.clone(), title, description, keywords, licence, contents }
    });
    Ok(Json(Collections { collections: listed.collect(), next_offset }))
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
    crate::query::names::<ArrayParams>().collect()
}

async fn answer(
    app: App,
    work: impl FnOnce(&dyn Grids, &Snapshot) -> Result<GridReply> + Send + 'static,
) -> Result<Response> {
    let turn = app.query_turns.clone().acquire_owned().await.expect("never closed");
    // It is dropped with the request.
    let (here, _waiting) = tokio::sync::oneshot::channel::<()>();
    let reply = tokio::task::spawn_blocking(move || {
        let (_turn, snapshot) = (turn, Snapshot::pin(&app.engine, &app.caller, move || here.is_closed()));
        work(&**app.engine.require_grids()?, &snapshot)
    });
    let GridReply { headers, body } = reply.await.map_err(|_| crashed())??;
    let mut response = (AppendHeaders(headers), axum::body::Body::from(body)).into_response();
    response.headers_mut().insert("vary", axum::http::HeaderValue::from_static("authorization"));
    Ok(response)
}

/// An array with its coordinates, made from the files of a collection.
#[utoipa::path(get, path = "/api/v1/grids/{name}", operation_id = "grid", params(("name" = String, Path), ArrayParams),
    responses((status = 200, body = Object), (status = "default", body = Failure)))]
pub(super) async fn array(app: App, Name(name): Name, params: Params) -> Result<Response> {
    answer(app, move |grids, snapshot| grids.array(snapshot, &name, params)).await
}

/// WMS 1.3.0: `GetCapabilities` and `GetMap`.
#[utoipa::path(get, path = "/api/v1/wms",
    responses((status = 200, description = "XML or PNG"), (status = "default", body = Failure)))]
pub(super) async fn wms(app: App, headers: HeaderMap, params: Params) -> Result<Response> {
    let address = super::datasets::base(&app, &headers) + "/api/v1/wms";
    answer(app, move |grids, snapshot| grids.wms(snapshot, &address, &params)).await
}
