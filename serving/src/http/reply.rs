//! Errors as replies, pages of lists, and answers that are streamed while they are made.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use serde::Serialize;
use tokio::sync::mpsc;

use super::App;
use crate::error::{Error, Result};
use crate::output::Spool;
use crate::query::Params;
use crate::snapshot::Snapshot;

/// A download that takes nothing for this long is dropped, and its pin with it.
const STALL: Duration = Duration::from_secs(30);

/// `code` and `message` are what InfluxDB 2 clients read.
#[derive(Serialize, utoipa::ToSchema)]
pub(super) struct Failure {
    /// The cause and the remedy.
    error: String,
    code: &'static str,
    message: String,
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let (status, code) = match self {
            Error::Invalid(_) => (StatusCode::BAD_REQUEST, "invalid"),
            Error::Unauthorized(_) => (StatusCode::UNAUTHORIZED, "unauthorized"),
            Error::Forbidden(_) => (StatusCode::FORBIDDEN, "forbidden"),
            Error::NotFound(_) => (StatusCode::NOT_FOUND, "not found"),
            Error::WrongMethod(_) => (StatusCode::METHOD_NOT_ALLOWED, "method not allowed"),
            Error::Conflict(_) => (StatusCode::CONFLICT, "conflict"),
            Error::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "request too large"),
            // Never 429, which Telegraf takes as leave to drop the batch.
            Error::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
            Error::Internal(_) => (StatusCode::INTERNAL_SERVER_ERROR, "internal error"),
        };
        let mut response =
            (status, Json(Failure { error: self.to_string(), code, message: self.to_string() }))
                .into_response();
        match self {
            Error::Unavailable(_) => {
                response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"))
            }
            Error::Unauthorized(_) => {
                response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            _ => None,
        };
        response
    }
}

pub(super) fn crashed() -> Error {
    Error::Internal("the request met a bug in Weir; the server's log has the details".to_owned())
}

#[derive(Clone, Copy, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Page {
    /// How many items to pass over.
    #[param(required = false)]
    pub offset: usize,
    /// How many to give: 100 unless set, and at most 10,000.
    #[param(required = false)]
    pub limit: usize,
}

impl Page {
    pub fn of(params: &Params) -> Result<Page> {
        Ok(Page {
            offset: params.number("offset", 0..=100_000)?.unwrap_or(0),
            limit: params.number("limit", 1..=10_000)?.unwrap_or(100),
        })
    }

    /// This page's items, and the offset of the next page if there is one.
    pub fn cut<T>(self, items: impl IntoIterator<Item = T>) -> (Vec<T>, Option<usize>) {
        let mut rest = items.into_iter().skip(self.offset);
        (rest.by_ref().take(self.limit).collect(), rest.next().map(|_| self.offset + self.limit))
    }
}

enum Chunk {
    More(Vec<u8>),
    Last(Result<Vec<u8>>),
}

/// Answers with what `work` writes. A fault after the first chunk breaks the connection, so that a
/// part is never taken for the whole.
pub(super) async fn streamed(
    app: &App,
    content_type: &'static str,
    work: impl FnOnce(&Arc<Snapshot>, &mut Spool) -> Result<()> + Send + 'static,
) -> Result<Response> {
    let turn = app.query_turns.clone().acquire_owned().await.expect("never closed");
    let ((sender, mut chunks), app, runtime) =
        (mpsc::channel(2), app.clone(), tokio::runtime::Handle::current());
    tokio::task::spawn_blocking(move || {
        let (_turn, watcher) = (turn, sender.clone());
        let send = move |chunk| {
            let sent = runtime.block_on(sender.send_timeout(chunk, STALL));
            sent.map_err(|_| Error::Unavailable("the client has stopped reading".to_owned()))
        };
        let more = send.clone();
        let mut spool = Spool::new(move |bytes| more(Chunk::More(bytes)));
        let outcome =
            work(&Arc::new(Snapshot::pin(&app.engine, &app.caller, move || watcher.is_closed())), &mut spool);
        send(Chunk::Last(outcome.map(|()| spool.bytes))).ok();
    });
    let body = match chunks.recv().await.ok_or_else(crashed)? {
        Chunk::Last(whole) => Body::from(whole?),
        Chunk::More(first) => {
            let rest = futures::stream::unfold(Some(chunks), async |chunks| {
                let mut chunks = chunks?;
                Some(match chunks.recv().await.unwrap_or(Chunk::Last(Err(crashed()))) {
                    Chunk::More(bytes) => (Ok(bytes), Some(chunks)),
                    Chunk::Last(last) => {
                        (last.inspect_err(|error| tracing::warn!("a download was broken off: {error}")), None)
                    }
                })
            });
            Body::from_stream(futures::stream::iter([Ok(first)]).chain(rest))
        }
    };
    Ok(([(header::CONTENT_TYPE, content_type)], body).into_response())
}
