//! The console's files, which are built into the binary. They hold no data, so they need no token.

use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use weir_query::caller::hex;

use crate::error::{Error, Result};

/// Nothing is loaded from elsewhere, and no string can become markup or script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

#[derive(rust_embed::Embed)]
#[folder = "../console"]
struct Files;

pub(crate) async fn file(uri: Uri, headers: HeaderMap) -> Result<Response> {
    let path = uri.path().strip_prefix("/console/").unwrap_or("index.html");
    let file = Files::get(path)
        .ok_or_else(|| Error::NotFound(format!("the console has no file {path:?}; open /")))?;
    let tag = format!("\"{}\"", hex(&file.metadata.sha256_hash()[..12]));
    let about = [
        (header::CONTENT_TYPE, file.metadata.mimetype()),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, &tag),
    ];
    let unchanged = headers
        .get(header::IF_NONE_MATCH)
        .is_some_and(|known| *known == tag);
    if unchanged {
        return Ok((StatusCode::NOT_MODIFIED, about).into_response());
    }
    Ok((about, file.data).into_response())
}
