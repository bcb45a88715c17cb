//! The routes of episodes and backtests.

use axum::Json;
use axum::body::Body;
use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_core::time::{Nanos, Span, Zone, parse_instant};

use super::reply::{Failure, Page};
use super::{App, Name, body, catalog};
use crate::alerts::{Backtest, Episode, Event, State};
use crate::error::{Error, Result};
use crate::query::Params;

const NOTE_BYTES: usize = 4096;

#[derive(Serialize, ToSchema)]
pub(super) struct Episodes {
    episodes: Vec<Episode>,
    next_offset: Option<usize>,
}

/// The episodes that the caller may see, the latest start first.
#[utoipa::path(get, path = "/api/v1/episodes", operation_id = "episodes",
    params(("alert" = Option<Vec<String>>, Query), ("dataset" = Option<Vec<String>>, Query),
        ("state" = Option<Vec<String>>, Query, description = "open, acknowledged, resolved, ended or withdrawn"),
        ("from" = Option<String>, Query), ("to" = Option<String>, Query), Page),
    responses((status = 200, body = Episodes), (status = "default", body = Failure)))]
pub(super) async fn list(app: App, params: Params) -> Result<Json<Episodes>> {
    let params = params.only(&["alert", "dataset", "state", "from", "to", "offset", "limit"])?;
    app.blocking(move |app| {
        let (snapshot, alerts, datasets) = (app.pin(), params.all("alert"), params.all("dataset"));
        datasets.iter().try_for_each(|dataset| snapshot.require_dataset(dataset))?;
        for alert in alerts.iter().filter(|_| snapshot.grant.is_admin()) {
            snapshot.hot.catalog.alert(alert)?;
        }
        let state = |name: String| {
            let fault = |fault: serde_json::Error| weir_core::suggest::explain(&fault.to_string(), &[]);
            serde_json::from_value(name.into()).map_err(|it| Error::Invalid(format!("state: {}", fault(it))))
        };
        let states: Vec<State> = params.all("state").into_iter().map(state).collect::<Result<_>>()?;
        let instant = |name| params.one(name, |text| parse_instant(text, Zone::UTC, snapshot.now));
        let span =
            Span { start: instant("from")?.unwrap_or(Nanos::MIN), end: instant("to")?.unwrap_or(Nanos::MAX) };
        let found = snapshot.episodes(|episode| {
            (alerts.is_empty() || alerts.contains(&episode.alert))
                && (datasets.is_empty() || datasets.contains(&episode.dataset))
                && (states.is_empty() || states.contains(&episode.state))
                && episode.span().meets(span)
        })?;
        let (episodes, next_offset) = Page::of(&params)?.cut(found);
        Ok(Json(Episodes { episodes, next_offset }))
    })
    .await
}

/// One episode.
#[utoipa::path(get, path = "/api/v1/episodes/{id}", operation_id = "episode", params(("id" = String, Path)),
    responses((status = 200, body = Episode), (status = "default", body = Failure)))]
pub(super) async fn get(app: App, Name(id): Name) -> Result<Json<Episode>> {
    app.blocking(move |app| app.pin().episode(&id, None).map(Json)).await
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Note {
    note: Option<String>,
}

async fn mark(app: App, id: String, event: Event, headers: HeaderMap, body: Body) -> Result<Json<Episode>> {
    let bytes = &body::read(&app, &headers, body).await?.bytes;
    let Note { note } = match bytes.trim_ascii() {
        [] => Note::default(),
        json => serde_json::from_slice(json)
            .map_err(|fault| Error::Invalid(format!("{fault}; send nothing, or {{\"note\": \"...\"}}")))?,
    };
    if note.as_ref().is_some_and(|note| note.len() > NOTE_BYTES) {
        return Err(Error::Invalid(format!("a note has at most {NOTE_BYTES} bytes; shorten it")));
    }
    app.blocking(move |app| app.pin().episode(&id, Some((event, note.filter(|it| !it.is_empty())))).map(Json))
        .await
}

/// Records that someone is seeing to an episode.
#[utoipa::path(post, path = "/api/v1/episodes/{id}/acknowledge", params(("id" = String, Path)), request_body = Note,
    responses((status = 200, body = Episode), (status = "default", body = Failure)))]
pub(super) async fn acknowledge(
    app: App,
    Name(id): Name,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Episode>> {
    mark(app, id, Event::Acknowledged, headers, body).await
}

/// Records that an episode has been dealt with. The rule raises no other until it has cleared.
#[utoipa::path(post, path = "/api/v1/episodes/{id}/resolve", params(("id" = String, Path)), request_body = Note,
    responses((status = 200, body = Episode), (status = "default", body = Failure)))]
pub(super) async fn resolve(
    app: App,
    Name(id): Name,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Episode>> {
    mark(app, id, Event::Resolved, headers, body).await
}

/// What an alert raises over history. Nothing is stored or sent. The body may define the alert, or redefine it.
#[utoipa::path(post, path = "/api/v1/alerts/{name}/backtest",
    params(("name" = String, Path), ("from" = Option<String>, Query), ("to" = Option<String>, Query)),
    request_body(content((weir_catalog::Definitions = "application/json"), (String = "application/toml"))),
    responses((status = 200, body = Backtest), (status = "default", body = Failure)))]
pub(super) async fn backtest(
    app: App,
    Name(name): Name,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Backtest>> {
    let given = catalog::definitions(&body::read(&app, &headers, body).await?.bytes)?;
    let (params, _turn) = (params.only(&["from", "to"])?, app.query_turns.acquire().await);
    app.blocking(move |app| {
        let mut snapshot = app.pin();
        if let Some(next) = snapshot.hot.catalog.apply(given)?.next {
            snapshot.hot.catalog = next.into();
        }
        let alert = snapshot.hot.catalog.alert(&name)?;
        snapshot.backtest(&name, alert, [params.text("from")?, params.text("to")?]).map(Json)
    })
    .await
}
