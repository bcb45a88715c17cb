//! Who is asking. What they may do is looked up afresh in each catalog version, so a revoked token stops at once.

use std::sync::Arc;

use subtle::ConstantTimeEq;
use weir_catalog::{Catalog, Grant, Token, Visibility};
use weir_model::time::{Nanos, rfc3339};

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

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// So many random bytes, in hex.
pub fn random<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    openssl::rand::rand_bytes(&mut bytes).expect("the system gives random bytes");
    hex(&bytes)
}

fn hash(secret: &str) -> String {
    hex(&openssl::sha::sha256(secret.as_bytes()))
}

/// A secret, and its hash. It is too long to guess, so a quick hash is enough.
pub fn new_secret() -> (String, String) {
    let secret = format!("{PREFIX}{}", random::<32>());
    (secret.clone(), hash(&secret))
}

fn invalid() -> Error {
    Error::Unauthorized(
        "the token is not valid, or has been revoked; check --token or WEIR_TOKEN".to_owned(),
    )
}

pub fn needs_token() -> Error {
    Error::Unauthorized(
        "this needs a token; send Authorization: Bearer TOKEN, or set WEIR_TOKEN".to_owned(),
    )
}

/// Who has presented a token, or none, to a server that has this admin token, or none.
pub(crate) fn identify(
    presented: Option<&str>,
    admin_token: Option<&str>,
    catalog: &Catalog,
    now: Nanos,
) -> Result<Caller> {
    match (presented, admin_token) {
        (Some(given), Some(admin)) if given.as_bytes().ct_eq(admin.as_bytes()).into() => {
            Ok(Caller::Admin)
        }
        (Some(given), admin) if admin.is_some() || given.starts_with(PREFIX) => {
            holder(given, catalog, now)
        }
        // InfluxDB clients always send some token.
        (_, None) => Ok(Caller::Local),
        (_, Some(_)) if shares_anything(catalog, now) => Ok(Caller::Anonymous),
        (_, Some(_)) => Err(needs_token()),
    }
}

fn holder(secret: &str, catalog: &Catalog, now: Nanos) -> Result<Caller> {
    let sha256 = hash(secret);
    let mut tokens = catalog.holdings.tokens.iter();
    let (name, _) = tokens
        .find(|(_, token)| token.sha256 == sha256)
        .ok_or_else(invalid)?;
    let caller = Caller::Holder {
        name: name.clone(),
        sha256,
    };
    caller.token(catalog, now)?;
    Ok(caller)
}

/// Whether there is anything for a caller without a token to find.
fn shares_anything(catalog: &Catalog, now: Nanos) -> bool {
    let mut datasets = catalog.definitions.datasets.values();
    let mut collections = catalog.definitions.collections.values();
    datasets.any(|dataset| dataset.visibility_at(now) != Visibility::Private)
        || collections.any(|collection| collection.is_shared())
}

impl Caller {
    /// Fails once the caller's token has expired or been revoked.
    pub fn token<'a>(&self, catalog: &'a Catalog, now: Nanos) -> Result<Option<&'a Token>> {
        let Caller::Holder { name, sha256 } = self else {
            return Ok(None);
        };
        let token = catalog
            .holdings
            .tokens
            .get(name)
            .filter(|token| token.sha256 == *sha256)
            .ok_or_else(invalid)?;
        match token.expires.filter(|end| now >= *end) {
            Some(end) => Err(Error::Unauthorized(format!(
                "the token expired at {}; ask for a new one",
                rfc3339(end)
            ))),
            None => Ok(Some(token)),
        }
    }

    pub fn grant(&self, catalog: &Arc<Catalog>, now: Nanos) -> Grant {
        match self {
            Caller::Local | Caller::Admin => Grant::everything(catalog.clone(), now),
            _ => Grant::of(
                catalog.clone(),
                self.token(catalog, now).unwrap_or(None),
                now,
            ),
        }
    }

    /// The refusal for one who lacks a right.
    pub fn refusal(&self, what: &str) -> Error {
        match self {
            Caller::Anonymous => needs_token(),
            _ => Error::Forbidden(format!(
                "this token may not {what}; ask an admin for a policy that allows it"
            )),
        }
    }

    /// As the audit log has it.
    pub fn name(&self) -> String {
        match self {
            Caller::Local => "local".to_owned(),
            Caller::Admin => "admin".to_owned(),
            Caller::Holder { name, .. } => format!("token {name}"),
            Caller::Anonymous => "anonymous".to_owned(),
        }
    }
}
