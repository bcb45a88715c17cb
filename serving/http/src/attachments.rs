//! The routes of the files that are attached to a dataset.

use std::ops::Range;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, TryStreamExt};
use serde::Serialize;
use utoipa::ToSchema;
use weir_catalog::{Attachment, Right};
use weir_model::time::rfc3339;
use weir_query::{Params, Snapshot};

use crate::app::{App, Name, UrlParams};
use crate::body;
use crate::catalog::{Applied, change};
use crate::error::{Error, Failure, Result, crashed};
use crate::reply::Page;

#[derive(Serialize, ToSchema)]
pub(crate) struct FileInfo {
    name: String,
    bytes: u64,
    sha256: String,
    added: String,
}

fn info(name: &str, file: &Attachment) -> FileInfo {
    FileInfo {
        name: name.to_owned(),
        bytes: file.bytes,
        sha256: file.sha256.clone(),
        added: rfc3339(file.added),
    }
}

/// A file may be about any series, so it goes with a right to the whole dataset.
fn require(snapshot: &Snapshot, dataset: &str, right: Right) -> Result<()> {
    let visible = &snapshot.visible;
    let grant = &visible.grant;
    // A token may write a dataset that it cannot find.
    let is_writer =
        right != Right::Read && !grant.is_admin() && grant.has_whole(Right::Write, dataset);
    if !is_writer {
        visible.require_findable(dataset)?;
    }
    if grant.has_whole(right, dataset) {
        return Ok(());
    }
    let verb = ["read", "add to", "replace or remove"][right as usize];
    let refusal = visible
        .caller
        .refusal(&format!("{verb} the files of {dataset:?}"));
    Err(refusal.into())
}

fn find(app: &App, dataset: &str, name: &str, right: Right) -> Result<Attachment> {
    let snapshot = app.pin();
    require(&snapshot, dataset, right)?;
    let catalog = &snapshot.hot.catalog;
    if let Some(file) = catalog.attachment(dataset, name) {
        return Ok(file.clone());
    }
    let files = catalog.holdings.attachments.get(dataset);
    let names = files.into_iter().flatten().map(|(name, _)| &**name);
    Err(snapshot
        .visible
        .unknown("attached file", name, names)
        .into())
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Files {
    attachments: Vec<FileInfo>,
    next_offset: Option<usize>,
}

/// The files that are attached to a dataset.
#[utoipa::path(get, path = "/api/v1/datasets/{name}/attachments", operation_id = "attachments", params(("name" = String, Path), Page),
    responses((status = 200, body = Files), (status = "default", body = Failure)))]
pub(crate) async fn list(
    app: App,
    Name(dataset): Name,
    UrlParams(params): UrlParams,
) -> Result<Json<Files>> {
    let page = Page::of(&params.only(&["offset", "limit"])?)?;
    let snapshot = app.pin();
    require(&snapshot, &dataset, Right::Read)?;
    let attached = &snapshot.hot.catalog.holdings.attachments;
    let files = attached.get(&dataset).into_iter().flatten();
    let (attachments, next_offset) = page.cut(files.map(|(name, file)| info(name, file)));
    Ok(Json(Files {
        attachments,
        next_offset,
    }))
}

/// The one range of a `Range` header. Anything else is passed over, as HTTP allows.
fn range(header: &str, size: u64) -> Option<Range<u64>> {
    match header.strip_prefix("bytes=")?.trim().split_once('-')? {
        ("", last) => Some(size.saturating_sub(last.parse().ok()?)..size),
        (first, "") => Some(first.parse().ok()?..size),
        (first, last) => {
            let first: u64 = first.parse().ok()?;
            let last: u64 = last.parse().ok()?;
            if first > last {
                return None;
            }
            Some(first..size.min(last.saturating_add(1)))
        }
    }
}

/// A file, or the one range of it that `Range` asks for. Its `ETag` is its SHA-256.
#[utoipa::path(get, path = "/api/v1/datasets/{name}/attachments/{file}", operation_id = "attachment",
    params(("name" = String, Path), ("file" = String, Path)),
    responses((status = 200, body = String, content_type = "application/octet-stream"), (status = 206, description = "A range"),
        (status = "default", body = Failure)))]
pub(crate) async fn get(
    app: App,
    Name((dataset, name)): Name<(String, String)>,
    headers: HeaderMap,
) -> Result<Response> {
    let file = find(&app, &dataset, &name, Right::Read)?;
    let size = file.bytes;
    let tag = format!("\"{}\"", file.sha256);
    let text = |name| headers.get(name)?.to_str().ok();
    let unchanged = text(header::IF_RANGE).is_none_or(|seen| seen == tag);
    let part = match text(header::RANGE) {
        Some(asked) if unchanged => range(asked, size),
        _ => None,
    };
    if part.as_ref().is_some_and(Range::is_empty) {
        let refusal = Error::Invalid(format!(
            "the range lies beyond the file's {size} bytes; ask for less"
        ));
        return Ok((
            StatusCode::RANGE_NOT_SATISFIABLE,
            [(header::CONTENT_RANGE, format!("bytes */{size}"))],
            refusal,
        )
            .into_response());
    }
    let sent = part.clone().unwrap_or(0..size);
    let encoded = percent_encoding::utf8_percent_encode(&name, percent_encoding::NON_ALPHANUMERIC);
    let about = [
        // Never shown in a page, since an uploaded HTML file could then act as its reader.
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (
            header::CONTENT_DISPOSITION,
            format!("attachment; filename*=UTF-8''{encoded}"),
        ),
        (header::CONTENT_LENGTH, (sent.end - sent.start).to_string()),
        (header::ACCEPT_RANGES, "bytes".to_owned()),
        (header::ETAG, tag),
    ];
    let pieces = app.services.attachments.read(file, sent);
    let mut pieces = Box::pin(pieces.map(move |piece| -> Result<Bytes> {
        // A token that expires or is revoked stops the download.
        app.caller.token(&app.services.speed.catalog(), app.now())?;
        piece
    }));
    let first = pieces.next().await.transpose()?;
    let rest = pieces.inspect_err(|error| tracing::warn!("a download was broken off: {error}"));
    let status = if part.is_some() {
        StatusCode::PARTIAL_CONTENT
    } else {
        StatusCode::OK
    };
    let part = part.map(|part| {
        [(
            header::CONTENT_RANGE,
            format!("bytes {}-{}/{size}", part.start, part.end - 1),
        )]
    });
    Ok((
        status,
        about,
        part,
        Body::from_stream(futures::stream::iter(first.map(Ok)).chain(rest)),
    )
        .into_response())
}

fn too_large(app: &App) -> Error {
    let limit = bytesize::ByteSize(app.services.limits.attachment_bytes);
    Error::TooLarge(format!(
        "an attached file is limited to {limit}; split it, or raise --max-attachment"
    ))
}

fn is_file_name(name: &str) -> bool {
    name.len() <= 255
        && !name.contains(['/', '\\'])
        && !name.contains(char::is_control)
        && !name.trim_matches('.').is_empty()
}

/// What an upload would replace, and the checksum that it must have, if it may begin.
fn admit(
    app: &App,
    dataset: &str,
    name: &str,
    params: Params,
    headers: &HeaderMap,
) -> Result<(Option<Attachment>, Option<String>)> {
    let params = params.only(&["replace", "sha256"])?;
    let snapshot = app.pin();
    require(&snapshot, dataset, Right::Write)?;
    if !is_file_name(name) {
        return Err(Error::Invalid(format!(
            "{name:?} cannot be a file's name; use up to 255 bytes, without slashes"
        )));
    }
    let announced = headers
        .get(header::CONTENT_LENGTH)
        .and_then(|length| length.to_str().ok()?.parse().ok());
    if announced > Some(app.services.limits.attachment_bytes) {
        return Err(too_large(app));
    }
    let old = snapshot.hot.catalog.attachment(dataset, name).cloned();
    if old.is_some() && !params.flag("replace")? {
        return Err(Error::Conflict(format!(
            "{dataset:?} already has a file {name:?}; choose another name, or ask to replace it"
        )));
    }
    let right = if old.is_some() {
        Right::Admin
    } else {
        Right::Write
    };
    require(&snapshot, dataset, right)?;
    Ok((old, params.text("sha256")?))
}

async fn store(
    app: App,
    (dataset, name): (String, String),
    old: Option<Attachment>,
    sha256: Option<String>,
    body: Body,
) -> Result<FileInfo> {
    let frames = futures::stream::try_unfold(
        (body.into_data_stream(), 0),
        async |(mut frames, before): (_, u64)| {
            let Some(frame) = body::next_frame(&mut frames).await? else {
                return Ok(None);
            };
            let length = before + frame.len() as u64;
            if length > app.services.limits.attachment_bytes {
                body::drain(frames);
                return Err(too_large(&app));
            }
            Ok(Some((frame, (frames, length))))
        },
    );
    let files = &app.services.attachments;
    let file = files.put(frames, app.now()).await?;
    let sound = match sha256.filter(|expected| !expected.eq_ignore_ascii_case(&file.sha256)) {
        Some(_) => Err(Error::Invalid(format!(
            "what arrived has the SHA-256 {}, not the one given; send it again",
            file.sha256
        ))),
        None => require(&app.pin(), &dataset, Right::Write),
    };
    let made = info(&name, &file);
    let new = file.clone();
    let replaced = old.as_ref().map(|old| old.object.clone());
    let swap = move |catalog: &weir_catalog::Catalog| {
        catalog.swap_attachment(&dataset, &name, replaced.as_deref(), Some(new))
    };
    let outcome = match sound {
        Ok(()) => change(&app, Params::new(None), swap).await.map(|_| made),
        Err(error) => Err(error),
    };
    match (&outcome, old) {
        (Ok(_), Some(old)) => files.delete(&old).await,
        // The change may have reached the journal all the same.
        (Ok(_) | Err(Error::Unavailable(_) | Error::Internal(_)), _) => {}
        (Err(_), _) => files.delete(&file).await,
    }
    outcome
}

/// Attaches the body as a file. One of the same name is replaced only if that is asked for.
#[utoipa::path(put, path = "/api/v1/datasets/{name}/attachments/{file}", operation_id = "attach",
    params(("name" = String, Path), ("file" = String, Path), ("replace" = Option<bool>, Query),
        ("sha256" = Option<String>, Query, description = "The upload is refused unless it has this checksum")),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 201, body = FileInfo), (status = 409, body = Failure), (status = "default", body = Failure)))]
pub(crate) async fn put(
    app: App,
    Name(names): Name<(String, String)>,
    UrlParams(params): UrlParams,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<FileInfo>)> {
    match admit(&app, &names.0, &names.1, params, &headers) {
        // A task of its own, so that it clears up after a client that has gone.
        Ok((old, sha256)) => {
            let made = tokio::spawn(store(app, names, old, sha256, body))
                .await
                .map_err(|_| crashed())??;
            Ok((StatusCode::CREATED, Json(made)))
        }
        Err(error) => {
            body::decline(&headers, body);
            Err(error)
        }
    }
}

/// Removes a file and its bytes.
#[utoipa::path(delete, path = "/api/v1/datasets/{name}/attachments/{file}", operation_id = "detach",
    params(("name" = String, Path), ("file" = String, Path)), responses((status = 200, body = Applied), (status = "default", body = Failure)))]
pub(crate) async fn remove(
    app: App,
    Name((dataset, name)): Name<(String, String)>,
    UrlParams(params): UrlParams,
) -> Result<Json<Applied>> {
    let file = find(&app, &dataset, &name, Right::Admin)?;
    let params = params.only(&[])?;
    let object = file.object.clone();
    let applied = change(&app, params, move |catalog| {
        catalog.swap_attachment(&dataset, &name, Some(&object), None)
    })
    .await?;
    app.services.attachments.delete(&file).await;
    Ok(applied)
}
