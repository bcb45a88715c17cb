//! The routes that read and change definitions.

use std::collections::BTreeSet;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;
use weir_catalog::{Catalog, Change, Dataset, DefinitionKind, Definitions, Edit, Plan, Source};
use weir_core::format::Magic;
use weir_core::time::rfc3339;
use weir_speed::SourceStatus;

use super::reply::{Failure, Page};
use super::{App, Name, body};
use crate::error::{Error, Result};
use crate::query::Params;

#[derive(Serialize, ToSchema)]
pub(super) struct Applied {
    /// The catalog's version afterwards.
    version: u64,
    dry_run: bool,
    changes: Vec<Edit>,
    /// The datasets whose history was made under rules that have now changed.
    needs_reprocess: Vec<String>,
}

pub(super) async fn change(
    app: &App,
    params: Params,
    plan: impl FnOnce(&Catalog) -> weir_catalog::Result<Plan> + Send + 'static,
) -> Result<Json<Applied>> {
    let dry_run = params.only(&["dry_run"])?.flag("dry_run")?;
    let now = app.engine.deep.clock().now();
    let engine = app.engine.clone();
    let plan =
        move |catalog: &Catalog| engine.check_collections(catalog, super::saved::check(plan(catalog)?, now)?);
    app.blocking(move |app| {
        let (version, changes, remapped) = if dry_run {
            let before = app.engine.speed.pin().catalog;
            let Plan { next, edits } = plan(&before)?;
            next.as_ref().map(|next| app.engine.speed.check(next)).transpose()?;
            (before.version(), edits, next.map(|next| before.remapped_by(&next)).unwrap_or_default())
        } else {
            let (edits, [before, after]) = app.engine.speed.change_catalog(&app.caller.name(), plan)?;
            crate::Live::staff(&app.engine);
            (after.version(), edits, before.remapped_by(&after))
        };
        let snapshot = app.pin();
        let has_history = |name: &String| {
            app.engine.deep.registry().read().series_in(name) > 0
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

pub(super) fn json(bytes: &[u8]) -> Result<serde_json::Value> {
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
#[utoipa::path(post, path = "/api/v1/apply", params(("dry_run" = Option<bool>, Query),
    ("format" = Option<String>, Query, description = "definitions (the default), brick for Turtle, or points for CSV or xlsx"),
    ("adopt" = Option<String>, Query, description = "For brick, the entity that those without a parent become part of")),
    request_body(content((Definitions = "application/json"), (String = "application/toml"))),
    responses((status = 200, body = Applied), (status = "default", body = Failure)))]
pub(super) async fn apply(app: App, params: Params, headers: HeaderMap, body: Body) -> Result<Json<Applied>> {
    let (received, params) =
        (body::read(&app, &headers, body).await?, params.only(&["dry_run", "format", "adopt"])?);
    let said = headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or("");
    let implied =
        [("text/turtle", "brick"), ("text/csv", "points")].into_iter().find(|kind| said.starts_with(kind.0));
    let format = params.choice("format", &["definitions", "brick", "points"].map(|name| (name, name)))?;
    let (format, adopt) =
        (format.or(implied.map(|kind| kind.1)).unwrap_or("definitions"), params.text("adopt")?);
    if adopt.is_some() && format != "brick" {
        return Err(Error::Invalid(
            "adopt is for a Brick model; give a .ttl file, or leave it out".to_owned(),
        ));
    }
    let given = (format == "definitions").then(|| definitions(&received.bytes)).transpose()?;
    let dry_run = Params::from_pairs(vec![("dry_run".to_owned(), params.flag("dry_run")?.to_string())]);
    change(&app, dry_run, move |catalog| {
        catalog.apply(match given {
            Some(given) => given,
            None if format == "brick" => catalog.definitions.of_brick(&received.bytes, adopt.as_deref())?,
            None => catalog.definitions.of_point_list(&received.bytes)?,
        })
    })
    .await
}

#[derive(Serialize, ToSchema)]
struct AuditEntry {
    version: u64,
    time: String,
    /// `admin`, `local`, `token NAME`, or `a job` for an import or a rollback.
    by: String,
    changes: Vec<Edit>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Audit {
    entries: Vec<AuditEntry>,
    next_offset: Option<usize>,
}

/// Who changed the catalog, when and how, newest first.
#[utoipa::path(get, path = "/api/v1/audit", params(Page), responses((status = 200, body = Audit)))]
pub(super) async fn audit(app: App, params: Params) -> Result<Json<Audit>> {
    #[derive(serde::Deserialize)]
    struct Stored {
        change: Change,
    }
    let page = Page::of(&params.only(&["offset", "limit"])?)?;
    app.blocking(move |app| {
        let snapshot = app.pin();
        let (versions, next_offset) = page.cut((1..=snapshot.hot.catalog.version()).rev());
        let entry = |version| {
            let mut unsealed =
                snapshot.hot.generations.iter().map(|hot| &hot.catalog).chain([&snapshot.hot.catalog]);
            let Change { time, by, edits } = match unsealed.find(|catalog| catalog.version() == version) {
                Some(catalog) => catalog.change.clone(),
                None => {
                    app.engine
                        .deep
                        .read_document::<Stored>(Magic::Catalog, snapshot.deep.manifest.catalogs[&version].1)?
                        .change
                }
            };
            Ok(AuditEntry { version, time: rfc3339(time), by, changes: edits })
        };
        Ok(Json(Audit { entries: versions.into_iter().map(entry).collect::<Result<_>>()?, next_offset }))
    })
    .await
}

/// Every definition, as a file that apply accepts.
#[utoipa::path(get, path = "/api/v1/export", params(("format" = Option<String>, Query, description = "toml (the default) or json")),
    responses((status = 200, content((String = "application/toml"), (Definitions = "application/json")))))]
pub(super) async fn export(app: App, params: Params) -> Result<Response> {
    let definitions = &app.engine.speed.pin().catalog.definitions;
    Ok(match params.only(&["format"])?.choice("format", &[("toml", false), ("json", true)])? {
        Some(true) => Json(definitions).into_response(),
        _ => ([(header::CONTENT_TYPE, "application/toml")], definitions.to_toml()).into_response(),
    })
}

pub(super) async fn put(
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

/// Defines one dataset.
#[utoipa::path(put, path = "/api/v1/datasets/{name}", params(("name" = String, Path), ("dry_run" = Option<bool>, Query)), request_body = Dataset,
    responses((status = 200, body = Applied), (status = "default", body = Failure)))]
pub(super) async fn put_dataset(
    app: App,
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
pub(super) async fn remove_dataset(app: App, Name(name): Name, params: Params) -> Result<Json<Applied>> {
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
pub(super) async fn sources(app: App, params: Params) -> Result<Json<Sources>> {
    let (sources, next_offset) = Page::of(&params.only(&["offset", "limit"])?)?.cut(source_infos(&app));
    Ok(Json(Sources { sources, next_offset }))
}

/// One source.
#[utoipa::path(get, path = "/api/v1/sources/{name}", params(("name" = String, Path)),
    responses((status = 200, body = SourceInfo), (status = 404, body = Failure)))]
pub(super) async fn source(app: App, Name(name): Name) -> Result<Json<SourceInfo>> {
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
    app: App,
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
pub(super) async fn remove_source(app: App, Name(name): Name, params: Params) -> Result<Json<Applied>> {
    change(&app, params, move |catalog| catalog.remove(DefinitionKind::Source, &name)).await
}
