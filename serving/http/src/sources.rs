//! The routes that list, show, define and remove sources.

use axum::Json;
use axum::body::Body;
use axum::http::HeaderMap;
use serde::Serialize;
use utoipa::ToSchema;
use weir_catalog::{DefinitionKind, Source};
use weir_ingest::SourceStatus;

use crate::app::{App, Name, UrlParams};
use crate::catalog::{Applied, change, put};
use crate::error::{Error, Failure, Result};
use crate::reply::Page;

#[derive(Serialize, ToSchema)]
pub(crate) struct SourceInfo {
    name: String,
    #[serde(flatten)]
    definition: Source,
    status: SourceStatus,
}

fn source_infos(app: &App) -> impl Iterator<Item = SourceInfo> {
    let catalog = app.services.speed.pin().catalog;
    let statuses = app.services.speed.status().sources;
    statuses.into_iter().filter_map(move |status| {
        Some(SourceInfo {
            name: status.name.clone(),
            definition: catalog.source(&status.name).ok()?.clone(),
            status,
        })
    })
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Sources {
    sources: Vec<SourceInfo>,
    next_offset: Option<usize>,
}

/// The sources, each with its status.
#[utoipa::path(get, path = "/api/v1/sources", params(Page), responses((status = 200, body = Sources)))]
pub(crate) async fn sources(app: App, UrlParams(params): UrlParams) -> Result<Json<Sources>> {
    let (sources, next_offset) =
        Page::of(&params.only(&["offset", "limit"])?)?.cut(source_infos(&app));
    Ok(Json(Sources {
        sources,
        next_offset,
    }))
}

/// One source.
#[utoipa::path(get, path = "/api/v1/sources/{name}", params(("name" = String, Path)),
    responses((status = 200, body = SourceInfo), (status = 404, body = Failure)))]
pub(crate) async fn source(app: App, Name(name): Name) -> Result<Json<SourceInfo>> {
    app.services.speed.pin().catalog.source(&name)?;
    source_infos(&app)
        .find(|source| source.name == name)
        .map(Json)
        .ok_or_else(|| Error::NotFound(format!("source {name:?} has just been removed")))
}

/// Defines one source.
#[utoipa::path(put, path = "/api/v1/sources/{name}", params(("name" = String, Path), ("dry_run" = Option<bool>, Query)), request_body = Source,
    responses((status = 200, body = Applied), (status = "default", body = Failure)))]
pub(crate) async fn put_source(
    app: App,
    Name(name): Name,
    UrlParams(params): UrlParams,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Applied>> {
    put(&app, "sources", name, params, headers, body).await
}

/// Stops and removes a source, and forgets its positions. Its readings stay.
#[utoipa::path(delete, path = "/api/v1/sources/{name}", params(("name" = String, Path), ("dry_run" = Option<bool>, Query)),
    responses((status = 200, body = Applied), (status = "default", body = Failure)))]
pub(crate) async fn remove_source(
    app: App,
    Name(name): Name,
    UrlParams(params): UrlParams,
) -> Result<Json<Applied>> {
    change(&app, params, move |catalog| {
        catalog.remove(DefinitionKind::Source, &name)
    })
    .await
}
