//! The one place that every request passes through.
//!
//! With an admin token, a request must carry it. Without one, Weir listens on loopback and trusts the
//! programs there, but not the web pages that a browser there has open.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine as _;

use super::Shared;
use crate::Engine;
use crate::error::{Error, Result};
use crate::query::Params;

/// These say only whether the server is up.
const OPEN: [&str; 3] = ["/health", "/ready", "/ping"];

pub(super) async fn guard(State(app): Shared, request: Request, next: Next) -> Response {
    let allowed = match &app.engine.admin_token {
        Some(_) if OPEN.contains(&request.uri().path()) => Ok(()),
        Some(_) => check_token(&request, &app.engine),
        None => check_local(&request),
    };
    let mut response = match allowed {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

fn text<'r>(request: &'r Request, name: &str) -> Option<&'r str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or("?"))
}

fn presented(request: &Request) -> Option<String> {
    let Some(authorization) = text(request, "authorization") else {
        // InfluxDB 1 clients may put the password in the query.
        return Params::new(
            request.uri().query().filter(|_| ["/write", "/query"].contains(&request.uri().path())),
        )
        .all("p")
        .pop();
    };
    let (scheme, credential) = authorization.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" | "token" => Some(credential.trim().to_owned()),
        "basic" => {
            let login =
                String::from_utf8(base64::prelude::BASE64_STANDARD.decode(credential.trim()).ok()?).ok()?;
            Some(login.split_once(':')?.1.to_owned())
        }
        _ => None,
    }
}

fn check_token(request: &Request, engine: &Engine) -> Result<()> {
    match presented(request) {
        Some(given) if engine.is_admin_token(&given) => Ok(()),
        Some(_) => Err(Error::Unauthorized("the token is not valid; check --token or WEIR_TOKEN".to_owned())),
        None => Err(Error::Unauthorized(
            "this server needs a token; send Authorization: Bearer TOKEN, or set WEIR_TOKEN".to_owned(),
        )),
    }
}

fn check_local(request: &Request) -> Result<()> {
    let refuse = |what: &str| {
        Err(Error::Forbidden(format!(
            "{what} are refused while the server has no token; set WEIR_ADMIN_TOKEN"
        )))
    };
    let host = text(request, "host");
    let is_loopback = |host: &str| {
        host.parse::<Authority>().is_ok_and(|authority| {
            let name = authority.host().trim_matches(['[', ']']);
            name.eq_ignore_ascii_case("localhost")
                || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
        })
    };
    if !host.is_none_or(is_loopback) {
        return refuse("requests for a Host other than localhost");
    }
    let foreign = text(request, "origin")
        .is_some_and(|origin| origin.strip_prefix("http://").is_none_or(|origin| Some(origin) != host));
    let followed_link =
        request.method() == Method::GET && text(request, "sec-fetch-dest") == Some("document");
    if foreign
        || (matches!(text(request, "sec-fetch-site"), Some("cross-site" | "same-site")) && !followed_link)
    {
        return refuse("cross-site requests");
    }
    Ok(())
}
