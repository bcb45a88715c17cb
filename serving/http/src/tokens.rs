//! The routes that make, list and revoke tokens. A secret is shown once, and kept nowhere.

use axum::Json;
use axum::body::Body;
use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_catalog::{DefinitionKind, Right, Token};
use weir_model::suggest::explain;
use weir_model::time::{Nanos, Zone, parse_duration, parse_instant, rfc3339};
use weir_query::Params;
use weir_query::caller::new_secret;

use crate::app::{App, Name, UrlParams};
use crate::catalog::{Applied, change, json};
use crate::error::{Error, Failure, Result};
use crate::reply::Page;
use crate::{access, body};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewToken {
    name: String,
    #[serde(default)]
    policies: Vec<String>,
    /// By default, the user of the token's name, if there is one.
    user: Option<String>,
    /// A duration such as `90d`, or a time. By default, never.
    expires: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct TokenInfo {
    name: String,
    /// Given only when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
    user: Option<String>,
    policies: Vec<String>,
    created: String,
    expires: Option<String>,
}

fn info(name: &str, token: &Token) -> TokenInfo {
    TokenInfo {
        name: name.to_owned(),
        token: None,
        user: token.user.clone(),
        policies: token.policies.clone(),
        created: rfc3339(token.created),
        expires: token.expires.map(rfc3339),
    }
}

/// `text` is a duration from `now`, or a time after it.
fn parse_expiry(text: &str, now: Nanos) -> Result<Nanos> {
    let end = match parse_duration(text) {
        Ok(length) => Ok(now.saturating_add(length)),
        Err(_) => parse_instant(text, Zone::UTC, now),
    };
    match end {
        Ok(end) if end > now => Ok(end),
        _ => Err(Error::Invalid(format!(
            "expires: {text:?} is no time to come; write it like 90d or 2030-01-01"
        ))),
    }
}

/// Makes a token.
#[utoipa::path(post, path = "/api/v1/tokens", operation_id = "create_token", request_body = NewToken,
    responses((status = 200, body = TokenInfo), (status = "default", body = Failure)))]
pub(crate) async fn create(app: App, headers: HeaderMap, body: Body) -> Result<Json<TokenInfo>> {
    let asked = NewToken::deserialize(json(&body::read(&app, &headers, body).await?.bytes)?);
    let NewToken {
        name,
        policies,
        mut user,
        expires,
    } = asked.map_err(|fault| Error::Invalid(explain(&fault.to_string(), &[])))?;
    let created = app.now();
    let names_a_user = app
        .services
        .speed
        .catalog()
        .definitions
        .users
        .contains_key(&name);
    if user.is_none() && names_a_user {
        user = Some(name.clone());
    }
    if user.is_none() && policies.is_empty() {
        return Err(Error::Invalid(
            "the token could do nothing; give it a policy, or a user that policies apply to"
                .to_owned(),
        ));
    }
    let (secret, sha256) = new_secret();
    let token = Token {
        sha256,
        user,
        policies,
        created,
        expires: expires
            .map(|text| parse_expiry(&text, created))
            .transpose()?,
    };
    let made = TokenInfo {
        token: Some(secret),
        ..info(&name, &token)
    };
    change(&app, Params::new(None), move |catalog| {
        catalog.add_token(&name, token)
    })
    .await
    .map(|_| Json(made))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Tokens {
    tokens: Vec<TokenInfo>,
    next_offset: Option<usize>,
}

/// The tokens, without their secrets.
#[utoipa::path(get, path = "/api/v1/tokens", operation_id = "tokens", params(Page), responses((status = 200, body = Tokens)))]
pub(crate) async fn list(app: App, UrlParams(params): UrlParams) -> Result<Json<Tokens>> {
    let page = Page::of(&params.only(&["offset", "limit"])?)?;
    let catalog = app.services.speed.catalog();
    let all = catalog.holdings.tokens.iter();
    let (tokens, next_offset) = page.cut(all.map(|(name, token)| info(name, token)));
    Ok(Json(Tokens {
        tokens,
        next_offset,
    }))
}

/// Revokes a token. Its open connections and running queries stop too.
#[utoipa::path(delete, path = "/api/v1/tokens/{name}", operation_id = "revoke_token", params(("name" = String, Path)),
    responses((status = 200, body = Applied), (status = "default", body = Failure)))]
pub(crate) async fn revoke(
    app: App,
    Name(name): Name,
    UrlParams(params): UrlParams,
) -> Result<Json<Applied>> {
    change(&app, params, move |catalog| {
        catalog.remove(DefinitionKind::Token, &name)
    })
    .await
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Me {
    /// As the audit log has it. Null if the caller can see nothing.
    name: Option<String>,
    admin: bool,
    /// Whether the caller may write anywhere.
    write: bool,
    /// Whether the server checks tokens.
    needs_token: bool,
    /// Whether it was built to read grids.
    grids: bool,
    /// Why the token that was sent is refused.
    error: Option<String>,
}

/// Who is asking. It answers whatever the token.
#[utoipa::path(get, path = "/api/v1/me", responses((status = 200, body = Me)))]
pub(crate) async fn me(app: App, request: axum::extract::Request) -> Json<Me> {
    let services = &app.services;
    let token = access::presented(&request);
    let mut me = Me {
        name: None,
        admin: false,
        write: false,
        needs_token: services.queries.has_admin_token(),
        grids: services.grids.is_some(),
        error: None,
    };
    match services.queries.identify(token.as_deref()) {
        Ok(caller) => {
            let grant = caller.grant(&services.speed.catalog(), app.now());
            me.name = Some(caller.name());
            me.admin = grant.is_admin();
            me.write = grant.has_somewhere(Right::Write);
        }
        Err(error) if token.is_some() => me.error = Some(error.to_string()),
        Err(_) => {}
    }
    Json(me)
}
