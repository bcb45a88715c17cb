//! A value that may be a secret. A secret is only ever named here, and read from the environment when used.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_core::format::record::is_credential;

const SECRET_PREFIX: &str = "WEIR_SECRET_";

/// A value, or the name of the environment variable that holds a secret one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "give a text, or a secret as { env = \"WEIR_SECRET_NAME\" }"
)]
pub enum Setting {
    Plain(String),
    Secret { env: String },
}

impl Setting {
    /// How the fault of a secret that is not set ends. Trying again cannot mend that one.
    pub const UNSET: &str = "is not set for the server; set it and start Weir again";

    pub fn read(&self) -> Result<String, String> {
        match self {
            Setting::Plain(value) => Ok(value.clone()),
            Setting::Secret { env } => std::env::var(env).map_err(|_| format!("{env} {}", Setting::UNSET)),
        }
    }

    pub(crate) fn check(&self, must_be_secret: bool) -> Result<(), String> {
        match self {
            Setting::Plain(_) if must_be_secret => Err(format!(
                "a secret is never stored; write {{ env = \"{SECRET_PREFIX}NAME\" }} and set that variable for the server"
            )),
            Setting::Secret { env } if !env.starts_with(SECRET_PREFIX) => {
                Err(format!("only variables that begin with {SECRET_PREFIX} can be read; rename {env}"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_url(&self) -> Result<(), String> {
        let Setting::Plain(text) = self else { return self.check(true) };
        self.check_with_password(web_address(text)?.password().is_some())
    }

    /// An address that holds a password must be a secret as a whole.
    pub(crate) fn check_with_password(&self, has_password: bool) -> Result<(), String> {
        let cause = if matches!(self, Setting::Plain(_)) { "it holds a password, and " } else { "" };
        self.check(has_password).map_err(|fault| format!("{cause}{fault}"))
    }

    pub(crate) fn check_header(&self, name: &str) -> Result<(), String> {
        let legal = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        if name.is_empty() || !name.chars().all(legal) {
            return Err("it cannot be the name of a header; use letters, digits and dashes".to_owned());
        }
        if matches!(self, Setting::Plain(value) if value.contains(char::is_control)) {
            return Err("a header is one line; take out the control characters".to_owned());
        }
        self.check(is_credential(name))
    }
}

pub(crate) fn web_address(text: &str) -> Result<url::Url, &'static str> {
    let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("it is not a web address; write it like https://example.org/path")
}
