//! The routes that search, and that run saved queries.

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use weir_catalog::{DefinitionKind, Edit, Plan};

use super::reply::Failure;
use super::{App, Name, series, sql};
use crate::error::{Error, Result};
use crate::query::{Params, Query};
use crate::search::{Ask, Found, SearchParams};

/// Datasets, entities, points and series, best first.
#[utoipa::path(get, path = "/api/v1/search", params(SearchParams), responses((status = 200, body = Found), (status = "default", body = Failure)))]
pub(super) async fn search(app: App, params: Params) -> Result<Json<Found>> {
    let _turn = app.query_turns.acquire().await;
    app.blocking(|app| {
        let snapshot = app.pin();
        crate::search::search(&snapshot, &Ask::parse(params, snapshot.now)?).map(Json)
    })
    .await
}

/// Refuses a view, an alert or a saved query whose parameters could never be run.
pub(super) fn check(plan: Plan, now: i64) -> weir_catalog::Result<Plan> {
    plan.next.iter().try_for_each(crate::live::check).map_err(weir_catalog::Error::Invalid)?;
    let edits = plan.next.iter().flat_map(|next| next.change.edits.iter().map(move |edit| (next, edit)));
    for (next, Edit { name, .. }) in edits.filter(|(_, edit)| edit.kind == DefinitionKind::Query) {
        let Some(query) = next.definitions.queries.get(name) else { continue };
        let params =
            Params::from_pairs(query.pairs(&query.parameters).map_err(weir_catalog::Error::Invalid)?);
        let parsed = if query.series.is_some() {
            Query::series(params).map(drop)
        } else {
            Ask::parse(params, now).map(drop)
        };
        parsed.map_err(|fault| weir_catalog::Error::Invalid(format!("queries.{name}: {fault}")))?;
    }
    Ok(plan)
}

/// Runs a saved query as the caller. Each of its parameters may be given.
#[utoipa::path(get, path = "/api/v1/queries/{name}/run", operation_id = "run_query",
    params(("name" = String, Path), ("format" = Option<String>, Query, description = "`json`, `csv`, `arrow` or `parquet`")),
    responses((status = 200, description = "As from series, sql or search"), (status = "default", body = Failure)))]
pub(super) async fn run(app: App, Name(name): Name, params: Params) -> Result<Response> {
    let query = {
        let snapshot = app.pin();
        let seen = || {
            snapshot
                .hot
                .catalog
                .definitions
                .queries
                .iter()
                .filter(|(name, _)| snapshot.grant.sees_query(name))
        };
        let found = seen().find(|(own, _)| **own == name).map(|(_, query)| query.clone());
        found.ok_or_else(|| snapshot.unknown("saved query", &name, seen().map(|(name, _)| name.as_str())))?
    };
    let format = query.search.is_none().then_some("format");
    let params =
        params.only(&query.parameters.keys().map(String::as_str).chain(format).collect::<Vec<_>>())?;
    let mut values = query.parameters.clone();
    for (name, value) in &mut values {
        let like_default = |text: &str| match (&*value, text.parse()) {
            (Value::String(_), _) => Ok(text.into()),
            (Value::Number(_), Ok(given @ Value::Number(_)))
            | (Value::Bool(_), Ok(given @ Value::Bool(_))) => Ok(given),
            _ => Err(format!("{text:?} is not of the type of its default; give a value like {value}")),
        };
        *value = params.one(name, like_default)?.unwrap_or_else(|| value.clone());
    }
    if let Some(statement) = query.sql {
        return sql::answer(&app, statement, values, params.format()?).await;
    }
    let mut pairs = query.pairs(&values).map_err(Error::Invalid)?;
    if let Some(format) = params.text("format")? {
        pairs.retain(|(name, _)| name != "format");
        pairs.push(("format".to_owned(), format));
    }
    match query.series {
        Some(_) => series::series(app, Params::from_pairs(pairs)).await,
        None => Ok(search(app, Params::from_pairs(pairs)).await?.into_response()),
    }
}
