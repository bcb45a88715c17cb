//! A source's messages: posting them, previewing them, and listing those that were rejected.

use std::collections::BTreeMap;

use axum::Json;
use axum::body::Body;
use axum::http::HeaderMap;
use serde::Serialize;
use utoipa::ToSchema;
use weir_catalog::Right;
use weir_core::format::Magic;
use weir_core::format::record::{Input, Message, Record};
use weir_core::pipeline::{Counts, Piece, Scratch};
use weir_core::registry::SeriesLimit;
use weir_core::time::{Precision, rfc3339};
use weir_store::logs::LogReader;

use super::reply::{Failure, Page};
use super::{App, Name, body};
use crate::error::{Error, Result};
use crate::query::Params;
use crate::rejects::{self, Rejected};
use crate::snapshot::Snapshot;

#[derive(Serialize, ToSchema)]
pub(super) struct Posted {
    #[serde(flatten)]
    counts: Counts,
    /// The first few.
    rejects: Vec<Rejected>,
}

/// The headers of HTTP itself, which say nothing about the message.
const TRANSPORT: [&str; 8] = [
    "host",
    "accept",
    "accept-encoding",
    "connection",
    "content-length",
    "content-encoding",
    "transfer-encoding",
    "expect",
];
const ENVELOPE: [&str; 3] = ["key", "topic", "precision"];

fn input(source: &str, params: &Params, headers: &HeaderMap, payload: &[u8]) -> Result<Input> {
    let key = params.text("key")?.unwrap_or_default();
    let headers = headers
        .iter()
        .map(|(name, value)| (name.as_str(), value.as_bytes()))
        .filter(|(name, _)| !TRANSPORT.contains(name));
    Ok(Input {
        topic: params.text("topic")?.unwrap_or_default().into(),
        precision: params.one("precision", Precision::parse)?,
        ..Input::of(
            source,
            &Message { key: key.as_bytes(), headers: headers.collect(), payload, ..Message::default() },
        )
    })
}

/// Stores messages in the source's format. JSON may be an object, an array, or one per line.
#[utoipa::path(post, path = "/api/v1/sources/{name}/messages", request_body(content = String, content_type = "*/*"),
    params(("name" = String, Path), ("key" = Option<String>, Query, description = "What $key reads"),
        ("topic" = Option<String>, Query, description = "What $topic reads"), ("precision" = Option<String>, Query)),
    responses((status = 200, description = "Durable and visible", body = Posted), (status = "default", body = Failure)))]
pub(super) async fn post(
    app: App,
    Name(name): Name,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Posted>> {
    let received = body::read(&app, &headers, body).await?;
    let snapshot = app.pin();
    let feeds = |dataset: &str| snapshot.grant.share(Right::Write, dataset).is_some();
    let sources = snapshot.hot.catalog.definitions.sources.iter();
    let open = sources.filter(|(_, source)| {
        source.rules.dataset.as_deref().map_or(snapshot.grant.has_everywhere(Right::Write), feeds)
    });
    if !open.clone().any(|(own, _)| *own == name) {
        return Err(snapshot.unknown("source", &name, open.map(|(name, _)| name.as_str())));
    }
    drop(snapshot);
    let outcome =
        body::store(&app, input(&name, &params.only(&ENVELOPE)?, &headers, &received.bytes)?, received)
            .await?;
    Ok(Json(Posted {
        counts: outcome.counts,
        rejects: outcome.rejects.into_iter().map(Rejected::from).collect(),
    }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Preview {
    #[serde(flatten)]
    outcome: Posted,
    /// The first readings of the first series. The counts are of them all.
    series: Vec<PreviewSeries>,
}

#[derive(Serialize, ToSchema)]
struct PreviewSeries {
    dataset: String,
    field: String,
    tags: BTreeMap<String, String>,
    unit: Option<String>,
    time: Vec<String>,
    #[schema(value_type = Vec<Object>)]
    value: Vec<serde_json::Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    quality: Vec<&'static str>,
}

/// Decodes and maps messages without storing them. With no body, it takes the source's latest.
#[utoipa::path(post, path = "/api/v1/sources/{name}/preview", request_body(content = String, content_type = "*/*"),
    params(("name" = String, Path), ("key" = Option<String>, Query), ("topic" = Option<String>, Query), ("precision" = Option<String>, Query)),
    responses((status = 200, body = Preview), (status = "default", body = Failure)))]
pub(super) async fn preview(
    app: App,
    Name(name): Name,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Preview>> {
    const SHOWN: usize = 100;
    let (received, params) = (body::read(&app, &headers, body).await?, params.only(&ENVELOPE)?);
    app.blocking(move |app| {
        let snapshot = app.pin();
        let catalog = &snapshot.hot.catalog;
        catalog.source(&name)?;
        let input = if received.bytes.is_empty() {
            latest_input(&snapshot, &name)?
        } else {
            input(&name, &params, &headers, &received.bytes)?
        };
        let mut scratch =
            Scratch::new(SeriesLimit { key_bytes: app.engine.limits.query_bytes, ..SeriesLimit::NONE });
        scratch.take(&catalog.rules, &Piece::whole(&input, snapshot.now));
        let series = scratch.series().into_iter().take(SHOWN).map(|(dataset, key, readings)| {
            let (shown, all_good) =
                (|| readings.iter().take(SHOWN), readings.all_good(0..readings.len().min(SHOWN)));
            PreviewSeries {
                unit: catalog.rules.unit(&dataset, &key.field).map(str::to_owned),
                dataset,
                field: key.field.to_string(),
                tags: key.tags.iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
                time: shown().map(|reading| rfc3339(reading.time)).collect(),
                value: shown().map(|reading| reading.value.to_json()).collect(),
                quality: shown().filter(|_| !all_good).map(|reading| reading.quality.name()).collect(),
            }
        });
        let (series, rejects) =
            (series.collect(), scratch.rejects.into_iter().take(SHOWN).map(Rejected::from).collect());
        Ok(Json(Preview { outcome: Posted { counts: scratch.counts, rejects }, series }))
    })
    .await
}

fn latest_input(snapshot: &Snapshot, source: &str) -> Result<Input> {
    let mut latest = snapshot.engine.speed.sample(source);
    for chunk in snapshot.deep.manifest.raw.iter().rev().filter(|chunk| chunk.about.sources.contains(source))
    {
        if latest.is_some() {
            break;
        }
        for item in LogReader::new(&snapshot.engine.deep, Magic::Raw, chunk.object) {
            snapshot.check()?;
            let record =
                Record::decode(&item?).map_err(|cause| weir_store::Error::format(chunk.object.id, cause))?;
            latest = record
                .inputs()
                .iter()
                .rfind(|input| *input.source == *source && !input.messages.is_empty())
                .cloned()
                .or(latest);
        }
    }
    latest.ok_or_else(|| {
        Error::Invalid(format!("source {source:?} has had no messages yet; give a file of some to preview"))
    })
}

#[derive(Serialize, ToSchema)]
pub(super) struct Rejects {
    rejects: Vec<Rejected>,
    next_offset: Option<usize>,
}

/// What could not be used, with its reason, newest first.
#[utoipa::path(get, path = "/api/v1/rejects", params(("source" = Option<String>, Query), ("dataset" = Option<String>, Query), Page),
    responses((status = 200, body = Rejects), (status = "default", body = Failure)))]
pub(super) async fn rejects(app: App, params: Params) -> Result<Json<Rejects>> {
    let params = params.only(&["source", "dataset", "offset", "limit"])?;
    let (page, source, dataset) = (Page::of(&params)?, params.text("source")?, params.text("dataset")?);
    app.blocking(move |app| {
        let found =
            rejects::newest(&app.pin(), source.as_deref(), dataset.as_deref(), page.offset + page.limit + 1)?;
        let (rejects, next_offset) = page.cut(found.into_iter().map(Rejected::from));
        Ok(Json(Rejects { rejects, next_offset }))
    })
    .await
}
