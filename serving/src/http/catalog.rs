//! The routes that read and change definitions.

use std::collections::BTreeSet;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;
use weir_catalog::{Catalog, Dataset, DefinitionKind, Definitions, Edit, Plan, Source};
use weir_speed::SourceStatus;

use super::reply::{Failure, Page};
use super::{App, Name, Shared, body};
use crate::error::{Error, Result};
use crate::query::Params;
use crate::snapshot::Snapshot;

#[derive(Serialize, ToSchema)]
pub(super) struct Applied {
    /// The catalog's version afterwards.
    version: u64,
    dry_run: bool,
    changes: Vec<Edit>,
    /// The datasets whose history was made under rules that have now changed.
    needs_reprocess: Vec<String>,
}

async fn change(
    app: &App,
    params: Params,
    plan: impl FnOnce(&Catalog) -> weir_catalog::Result<Plan> + Send + 'static,
) -> Result<Json<Applied>> {
    let dry_run = params.only(&["dry_run"])?.flag("dry_run")?;
    app.blocking(move |engine| {
        let (version, changes, remapped) = if dry_run {
            let before = engine.speed.pin().catalog;
            let Plan { next, edits } = plan(&before)?;
            next.as_ref().map(|next| engine.speed.check(next)).transpose()?;
            (before.version(), edits, next.map(|next| before.remapped_by(&next)).unwrap_or_default())
        } else {
            let (edits, [before, after]) = engine.speed.change_catalog(plan)?;
            (after.version(), edits, before.remapped_by(&after))
        };
        let snapshot = Snapshot::pin(engine, || false);
        let has_history = |name: &String| {
            engine.deep.registry().read().series_in(name) > 0
                || snapshot.deep.manifest.datasets.contains_key(name)
                || snapshot.hot.generations.iter().any(|hot| {
                    hot.with_rejects(u64::MAX, |all| all.iter().any(|reject| reject.dataset == *name))
                })
        };
        let named: BTreeSet<String> = remapped.iter().flatten().cloned().collect();
        let candidates = if remapped.contains(&None) { &snapshot.datasets() | &named } else { named };
        Ok(Json(Applied {
            version,
            dry_run,
            changes,
            needs_reprocess: candidates.into_iter().filter(has_history).collect(),
        }))
    })
    .await
}

fn json(bytes: &[u8]) -> Result<serde_json::Value> {
    serde_json::from_slice(bytes)
        .map_err(|fault| Error::Invalid(format!("the body is not JSON ({fault}); mend it")))
}

/// Reads a definitions file. TOML never begins with a brace.
pub(super) fn definitions(bytes: &[u8]) -> Result<Definitions> {
    if bytes.trim_ascii_start().starts_with(b"{") {
        return Ok(Definitions::from_json(json(bytes)?)?);
    }
    let text = str::from_utf8(bytes).map_err(|fault| {
        Error::Invalid(format!("the definitions are not UTF-8 ({fault}); save them as UTF-8"))
    })?;
    Ok(Definitions::from_toml(text)?)
}

/// Applies definitions as one catalog version. It replaces those that it names and removes nothing.
#[utoipa::path(post, path = "/api/v1/apply", params(("dry_run" = Option<bool>, Query)),
    request_body(content((Definitions = "application/json"), (String = "application/toml"))),
    responses((status = 200, body = Applied), (status = "default", body = Failure)))]
pub(super) async fn apply(
    State(app): Shared,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Applied>> {
    let given = definitions(&body::read(&app, &headers, body).await?.bytes)?;
    change(&app, params, |catalog| catalog.apply(given)).await
}

/// Every definition, as a file that apply accepts.
#[utoipa::path(get, path = "/api/v1/export", params(("format" = Option<String>, Query, description = "toml (the default) or json")),
    responses((status = 200, content((String = "application/toml"), (Definitions = "application/json")))))]
pub(super) async fn export(State(app): Shared, params: Params) -> Result<Response> {
    let definitions = &app.engine.speed.pin().catalog.definitions;
    Ok(match params.only(&["format"])?.choice("format", &[("toml", false), ("json", true)])? {
        Some(true) => Json(definitions).into_response(),
        _ => ([(header::CONTENT_TYPE, "application/toml")], definitions.to_toml()).into_response(),
    })
}

async fn put(
    app: &App,
    section: &str,
    name: String,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Applied>> {
    let definition = json(&body::read(app, &headers, body).await?.bytes)?;
    let given = Definitions::from_json(serde_json::json!({ section: { name: definition } }))?;
    change(app, params, |catalog| catalog.apply(given)).await
}

#[derive(Serialize, ToSchema)]
pub(super) struct DatasetInfo {
    name: String,
    /// Its `fields` include those that were met without being defined.
    #[serde(flatten)]
    definition: Dataset,
    tags: Vec<String>,
    series: usize,
}

fn dataset_info(snapshot: &Snapshot, name: String) -> DatasetInfo {
    let registry = snapshot.engine.deep.registry().read();
    let mut definition = snapshot.hot.catalog.definitions.datasets.get(&name).cloned().unwrap_or_default();
    for field in registry.fields(&name) {
        definition.fields.entry(field.to_owned()).or_default().unit =
            snapshot.unit(&name, field).map(str::to_owned);
    }
    DatasetInfo {
        definition,
        tags: registry.tag_keys(&name).map(str::to_owned).collect(),
        series: registry.series_in(&name),
        name,
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Datasets {
    datasets: Vec<DatasetInfo>,
    next_offset: Option<usize>,
}

/// The datasets that are defined or have been written to.
#[utoipa::path(get, path = "/api/v1/datasets", params(Page), responses((status = 200, body = Datasets)))]
pub(super) async fn datasets(State(app): Shared, params: Params) -> Result<Json<Datasets>> {
    let (page, snapshot) =
        (Page::of(&params.only(&["offset", "limit"])?)?, Snapshot::pin(&app.engine, || false));
    let (names, next_offset) = page.cut(snapshot.datasets());
    Ok(Json(Datasets {
        datasets: names.into_iter().map(|name| dataset_info(&snapshot, name)).collect(),
        next_offset,
    }))
}

/// One dataset.
#[utoipa::path(get, path = "/api/v1/datasets/{name}", params(("name" = String, Path)),
    responses((status = 200, body = DatasetInfo), (status = 404, body = Failure)))]
pub(super) async fn dataset(State(app): Shared, Name(name): Name) -> Result<Json<DatasetInfo>> {
    let snapshot = Snapshot::pin(&app.engine, || false);
    snapshot.require_dataset(&name)?;
    Ok(Json(dataset_info(&snapshot, name)))
}

/// Defines one dataset.
#[utoipa::path(put, path = "/api/v1/datasets/{name}", params(("name" = String, Path), ("dry_run" = Option<bool>, Query)), request_body = Dataset,
    responses((status = 200, body = Applied), (status = "default", body = Failure)))]
pub(super) async fn put_dataset(
    State(app): Shared,
    Name(name): Name,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Applied>> {
    put(&app, "datasets", name, params, headers, body).await
}

/// Removes a dataset's definition. Its readings stay.
#[utoipa::path(delete, path = "/api/v1/datasets/{name}", params(("name" = String, Path), ("dry_run" = Option<bool>, Query)),
    responses((status = 200, body = Applied), (status = "default", body = Failure)))]
pub(super) async fn remove_dataset(
    State(app): Shared,
    Name(name): Name,
    params: Params,
) -> Result<Json<Applied>> {
    change(&app, params, move |catalog| catalog.remove(DefinitionKind::Dataset, &name)).await
}

#[derive(Serialize, ToSchema)]
pub(super) struct SourceInfo {
    name: String,
    #[serde(flatten)]
    definition: Source,
    status: SourceStatus,
}

fn source_infos(app: &App) -> impl Iterator<Item = SourceInfo> {
    let catalog = app.engine.speed.pin().catalog;
    app.engine.speed.status().sources.into_iter().filter_map(move |status| {
        Some(SourceInfo {
            name: status.name.clone(),
            definition: catalog.source(&status.name).ok()?.clone(),
            status,
        })
    })
}

#[derive(Serialize, ToSchema)]
pub(super) struct Sources {
    sources: Vec<SourceInfo>,
    next_offset: Option<usize>,
}

/// The sources, each with its status.
#[utoipa::path(get, path = "/api/v1/sources", params(Page), responses((status = 200, body = Sources)))]
pub(super) async fn sources(State(app): Shared, params: Params) -> Result<Json<Sources>> {
    let (sources, next_offset) = Page::of(&params.only(&["offset", "limit"])?)?.cut(source_infos(&app));
    Ok(Json(Sources { sources, next_offset }))
}

/// One source.
#[utoipa::path(get, path = "/api/v1/sources/{name}", params(("name" = String, Path)),
    responses((status = 200, body = SourceInfo), (status = 404, body = Failure)))]
pub(super) async fn source(State(app): Shared, Name(name): Name) -> Result<Json<SourceInfo>> {
    app.engine.speed.pin().catalog.source(&name)?;
    source_infos(&app)
        .find(|source| source.name == name)
        .map(Json)
        .ok_or_else(|| Error::NotFound(format!("source {name:?} has just been removed")))
}

/// Defines one source.
#[utoipa::path(put, path = "/api/v1/sources/{name}", params(("name" = String, Path), ("dry_run" = Option<bool>, Query)), request_body = Source,
    responses((status = 200, body = Applied), (status = "default", body = Failure)))]
pub(super) async fn put_source(
    State(app): Shared,
    Name(name): Name,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Applied>> {
    put(&app, "sources", name, params, headers, body).await
}

/// Stops and removes a source, and forgets its positions. Its readings stay.
#[utoipa::path(delete, path = "/api/v1/sources/{name}", params(("name" = String, Path), ("dry_run" = Option<bool>, Query)),
    responses((status = 200, body = Applied), (status = "default", body = Failure)))]
pub(super) async fn remove_source(
    State(app): Shared,
    Name(name): Name,
    params: Params,
) -> Result<Json<Applied>> {
    change(&app, params, move |catalog| catalog.remove(DefinitionKind::Source, &name)).await
}
