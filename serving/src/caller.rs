//! Who is asking. What they may do is looked up afresh in each catalog version, so a revoked token stops at once.

use std::sync::Arc;

use subtle::ConstantTimeEq;
use weir_catalog::{Catalog, Grant, Token, Visibility};
use weir_core::time::{Nanos, rfc3339};

use crate::Engine;
use crate::error::{Error, Result};

/// Begins every token that Weir makes.
const PREFIX: &str = "weir_";

#[derive(Clone, Debug, PartialEq)]
pub enum Caller {
    /// On loopback, where no admin token is set.
    Local,
    Admin,
    Holder {
        name: String,
        sha256: String,
    },
    Anonymous,
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// So many random bytes, in hex.
pub(crate) fn random<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    openssl::rand::rand_bytes(&mut bytes).expect("the system gives random bytes");
    hex(&bytes)
}

fn hash(secret: &str) -> String {
    hex(&openssl::sha::sha256(secret.as_bytes()))
}

/// A secret, and its hash. It is too long to guess, so a quick hash is enough.
pub(crate) fn new_secret() -> (String, String) {
    let secret = format!("{PREFIX}{}", random::<32>());
    (secret.clone(), hash(&secret))
}

fn invalid() -> Error {
    Error::Unauthorized("the token is not valid, or has been revoked; check --token or WEIR_TOKEN".to_owned())
}

pub(crate) fn needs_token() -> Error {
    Error::Unauthorized("this needs a token; send Authorization: Bearer TOKEN, or set WEIR_TOKEN".to_owned())
}

impl Engine {
    pub fn identify(&self, presented: Option<&str>) -> Result<Caller> {
        let (catalog, now) = (self.speed.catalog(), self.deep.clock().now());
        match (presented, &self.admin_token) {
            (Some(given), Some(admin)) if given.as_bytes().ct_eq(admin.as_bytes()).into() => {
                Ok(Caller::Admin)
            }
            (Some(given), admin) if admin.is_some() || given.starts_with(PREFIX) => {
                let sha256 = hash(given);
                let (name, _) =
                    catalog.holdings.tokens.iter().find(|(_, it)| it.sha256 == sha256).ok_or_else(invalid)?;
                let caller = Caller::Holder { name: name.clone(), sha256 };
                caller.token(&catalog, now)?;
                Ok(caller)
            }
            // InfluxDB clients always send some token.
            (_, None) => Ok(Caller::Local),
            (_, Some(_)) => {
                let shared = catalog
                    .definitions
                    .datasets
                    .values()
                    .any(|it| it.visibility_at(now) != Visibility::Private);
                let shared = shared || catalog.definitions.collections.values().any(|it| it.is_shared());
                shared.then_some(Caller::Anonymous).ok_or_else(needs_token)
            }
        }
    }
}

impl Caller {
    /// Fails once the caller's token has expired or been revoked.
    pub(crate) fn token<'a>(&self, catalog: &'a Catalog, now: Nanos) -> Result<Option<&'a Token>> {
        let Caller::Holder { name, sha256 } = self else { return Ok(None) };
        let token =
            catalog.holdings.tokens.get(name).filter(|token| token.sha256 == *sha256).ok_or_else(invalid)?;
        match token.expires.filter(|end| now >= *end) {
            Some(end) => {
                Err(Error::Unauthorized(format!("the token expired at {}; ask for a new one", rfc3339(end))))
            }
            None => Ok(Some(token)),
        }
    }

    pub(crate) fn grant(&self, catalog: &Arc<Catalog>, now: Nanos) -> Grant {
        match self {
            Caller::Local | Caller::Admin => Grant::everything(catalog.clone(), now),
            _ => Grant::of(catalog.clone(), self.token(catalog, now).unwrap_or(None), now),
        }
    }

    /// The refusal for one who lacks a right.
    pub(crate) fn refusal(&self, what: &str) -> Error {
        match self {
            Caller::Anonymous => needs_token(),
            _ => Error::Forbidden(format!(
                "this token may not {what}; ask an admin for a policy that allows it"
            )),
        }
    }

    /// As the audit log has it.
    pub(crate) fn name(&self) -> String {
        match self {
            Caller::Local => "local".to_owned(),
            Caller::Admin => "admin".to_owned(),
            Caller::Holder { name, .. } => format!("token {name}"),
            Caller::Anonymous => "anonymous".to_owned(),
        }
    }
}
