//! The routes that make, list and revoke tokens. A secret is shown once, and kept nowhere.

use axum::Json;
use axum::body::Body;
use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_catalog::{DefinitionKind, Token};
use weir_core::suggest::explain;
use weir_core::time::{Zone, parse_duration, parse_instant, rfc3339};

use super::catalog::{Applied, change, json};
use super::reply::{Failure, Page};
use super::{App, Name, body};
use crate::caller::new_secret;
use crate::error::{Error, Result};
use crate::query::Params;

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
pub(super) struct TokenInfo {
    name: String,
    /// Given only when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
    user: Option<String>,
    policies: Vec<String>,
    created: String,
    expires: Option<String>,
}

fn info(name: &str, Token { user, policies, created, expires, .. }: Token) -> TokenInfo {
    TokenInfo {
        name: name.to_owned(),
        token: None,
        user,
        policies,
        created: rfc3339(created),
        expires: expires.map(rfc3339),
    }
}

/// Makes a token.
#[utoipa::path(post, path = "/api/v1/tokens", operation_id = "create_token", request_body = NewToken,
    responses((status = 200, body = TokenInfo), (status = "default", body = Failure)))]
pub(super) async fn create(app: App, headers: HeaderMap, body: Body) -> Result<Json<TokenInfo>> {
    let asked = NewToken::deserialize(json(&body::read(&app, &headers, body).await?.bytes)?);
    let NewToken { name, policies, user, expires } =
        asked.map_err(|fault| Error::Invalid(explain(&fault.to_string(), &[])))?;
    let created = app.engine.deep.clock().now();
    let end = |text: String| {
        let end = parse_duration(&text).map(|length| created.saturating_add(length));
        let end = end.or_else(|_| parse_instant(&text, Zone::UTC, created)).ok().filter(|end| *end > created);
        end.ok_or_else(|| {
            Error::Invalid(format!("expires: {text:?} is no time to come; write it like 90d or 2030-01-01"))
        })
    };
    let user = user
        .or_else(|| app.engine.speed.catalog().definitions.users.contains_key(&name).then(|| name.clone()));
    if user.is_none() && policies.is_empty() {
        return Err(Error::Invalid(
            "the token could do nothing; give it a policy, or a user that policies apply to".to_owned(),
        ));
    }
    let (secret, sha256) = new_secret();
    let token = Token { sha256, user, policies, created, expires: expires.map(end).transpose()? };
    let made = TokenInfo { token: Some(secret), ..info(&name, token.clone()) };
    change(&app, Params::new(None), move |catalog| catalog.add_token(&name, token)).await.map(|_| Json(made))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Tokens {
    tokens: Vec<TokenInfo>,
    next_offset: Option<usize>,
}

/// The tokens, without their secrets.
#[utoipa::path(get, path = "/api/v1/tokens", operation_id = "tokens", params(Page), responses((status = 200, body = Tokens)))]
pub(super) async fn list(app: App, params: Params) -> Result<Json<Tokens>> {
    let (page, catalog) = (Page::of(&params.only(&["offset", "limit"])?)?, app.engine.speed.catalog());
    let (tokens, next_offset) =
        page.cut(catalog.holdings.tokens.iter().map(|(name, token)| info(name, token.clone())));
    Ok(Json(Tokens { tokens, next_offset }))
}

/// Revokes a token. Its open connections and running queries stop too.
#[utoipa::path(delete, path = "/api/v1/tokens/{name}", operation_id = "revoke_token", params(("name" = String, Path)),
    responses((status = 200, body = Applied), (status = "default", body = Failure)))]
pub(super) async fn revoke(app: App, Name(name): Name, params: Params) -> Result<Json<Applied>> {
    change(&app, params, move |catalog| catalog.remove(DefinitionKind::Token, &name)).await
}

#[derive(Serialize, ToSchema)]
pub(super) struct Me {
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
pub(super) async fn me(app: App, request: axum::extract::Request) -> Json<Me> {
    let (engine, token) = (&app.engine, super::access::presented(&request));
    let caller = engine.identify(token.as_deref());
    let grant =
        caller.as_ref().ok().map(|caller| caller.grant(&engine.speed.catalog(), engine.deep.clock().now()));
    Json(Me {
        name: caller.as_ref().ok().map(|caller| caller.name()),
        admin: grant.as_ref().is_some_and(|grant| grant.is_admin()),
        write: grant.is_some_and(|grant| grant.has_somewhere(weir_catalog::Right::Write)),
        needs_token: engine.admin_token.is_some(),
        grids: engine.grids.is_some(),
        error: caller.err().filter(|_| token.is_some()).map(|error| error.to_string()),
    })
}
