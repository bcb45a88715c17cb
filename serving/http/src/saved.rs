//! The routes that search, and that run saved queries.

use axum::Json;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use weir_catalog::{DefinitionKind, Plan, SavedQuery};
use weir_model::time::Nanos;
use weir_query::search::{Found, SearchParams, SearchRequest};
use weir_query::series::Query;
use weir_query::{Params, Snapshot};

use crate::app::{App, Name, UrlParams};
use crate::error::{Error, Failure, Result};
use crate::{series, sql};

/// Datasets, entities, points and series, best first.
#[utoipa::path(get, path = "/api/v1/search", params(SearchParams), responses((status = 200, body = Found), (status = "default", body = Failure)))]
pub(crate) async fn search(app: App, UrlParams(params): UrlParams) -> Result<Json<Found>> {
    let _permit = app.query_permits.acquire().await;
    app.blocking(|app| {
        let snapshot = app.pin();
        let request = SearchRequest::parse(params, snapshot.now)?;
        Ok(Json(weir_query::search::search(&snapshot, &request)?))
    })
    .await
}

/// Refuses a view, an alert or a saved query whose parameters could never be run.
pub(crate) fn check(plan: &Plan, now: Nanos) -> weir_catalog::Result<()> {
    let Some(next) = &plan.next else {
        return Ok(());
    };
    weir_live::check_definitions(next)
        .map_err(|fault| weir_catalog::Error::Invalid(fault.to_string()))?;
    for edit in &next.change.edits {
        if edit.kind != DefinitionKind::Query {
            continue;
        }
        let name = &edit.name;
        let Some(query) = next.definitions.queries.get(name) else {
            continue;
        };
        let pairs = query
            .pairs(&query.parameters)
            .map_err(|fault| weir_catalog::Error::Invalid(fault.to_string()))?;
        let params = Params::from_pairs(pairs);
        let parsed = if query.series.is_some() {
            Query::series(params).map(drop)
        } else {
            SearchRequest::parse(params, now).map(drop)
        };
        parsed.map_err(|fault| weir_catalog::Error::Invalid(format!("queries.{name}: {fault}")))?;
    }
    Ok(())
}

fn require_query(snapshot: &Snapshot, name: &str) -> Result<SavedQuery> {
    let queries = &snapshot.hot.catalog.definitions.queries;
    let is_visible = |name: &str| snapshot.visible.grant.sees_query(name);
    match queries.get(name) {
        Some(query) if is_visible(name) => Ok(query.clone()),
        _ => {
            let known = queries
                .keys()
                .map(String::as_str)
                .filter(|name| is_visible(name));
            Err(snapshot.visible.unknown("saved query", name, known).into())
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not of the type of its default; give a value like {default}")]
struct WrongType {
    text: String,
    default: Value,
}

/// Reads a parameter as a value of the same type as its default.
fn parse_like(default: &Value, text: &str) -> Result<Value, WrongType> {
    match (default, text.parse()) {
        (Value::String(_), _) => Ok(text.into()),
        (Value::Number(_), Ok(given @ Value::Number(_)))
        | (Value::Bool(_), Ok(given @ Value::Bool(_))) => Ok(given),
        _ => Err(WrongType {
            text: text.to_owned(),
            default: default.clone(),
        }),
    }
}

/// Runs a saved query as the caller. Each of its parameters may be given.
#[utoipa::path(get, path = "/api/v1/queries/{name}/run", operation_id = "run_query",
    params(("name" = String, Path), ("format" = Option<String>, Query, description = "`json`, `csv`, `arrow` or `parquet`"),
        ("tz" = Option<String>, Query, description = "For SQL, the session's time zone")),
    responses((status = 200, description = "As from series, sql or search"), (status = "default", body = Failure)))]
pub(crate) async fn run(
    app: App,
    Name(name): Name,
    UrlParams(params): UrlParams,
    headers: HeaderMap,
) -> Result<Response> {
    let query = require_query(&app.pin(), &name)?;
    let mut known: Vec<&str> = query.parameters.keys().map(String::as_str).collect();
    if query.search.is_none() {
        known.push("format");
    }
    if query.sql.is_some() && !known.contains(&"tz") {
        known.push("tz");
    }
    let params = params.only(&known)?;
    let mut values = query.parameters.clone();
    for (name, value) in &mut values {
        let given = params.one(name, |text| parse_like(value, text))?;
        if let Some(given) = given {
            *value = given;
        }
    }
    if let Some(statement) = query.sql {
        // A query's own parameter called tz is only that.
        let mut pairs = params.pairs().to_vec();
        pairs.retain(|(name, _)| !values.contains_key(name));
        let settings = sql::Settings::of(&Params::from_pairs(pairs), &headers)?;
        return sql::answer(&app, statement, values, settings).await;
    }
    let mut pairs = query.pairs(&values).map_err(Error::invalid)?;
    if let Some(format) = params.text("format")? {
        pairs.retain(|(name, _)| name != "format");
        pairs.push(("format".to_owned(), format));
    }
    let params = UrlParams(Params::from_pairs(pairs));
    if query.series.is_some() {
        return series::series(app, params).await;
    }
    Ok(search(app, params).await?.into_response())
}
