//! A value that may be a secret. A secret is only ever named here, and read from the environment when used.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_format::record::is_credential;

use crate::error::SettingError;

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
    pub fn read(&self) -> Result<String, SettingError> {
        match self {
            Setting::Plain(value) => Ok(value.clone()),
            Setting::Secret { env } => {
                std::env::var(env).map_err(|_| SettingError::Unset { env: env.clone() })
            }
        }
    }

    pub(crate) fn check(&self, must_be_secret: bool) -> Result<(), SettingError> {
        match self {
            Setting::Plain(_) if must_be_secret => Err(SettingError::PlainSecret),
            Setting::Secret { env } if !env.starts_with(SECRET_PREFIX) => {
                Err(SettingError::ForbiddenVariable { env: env.clone() })
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_url(&self) -> Result<(), SettingError> {
        let Setting::Plain(text) = self else {
            return self.check(true);
        };
        self.check_with_password(web_address(text)?.password().is_some())
    }

    /// An address that holds a password must be a secret as a whole.
    pub(crate) fn check_with_password(&self, has_password: bool) -> Result<(), SettingError> {
        match self {
            Setting::Plain(_) if has_password => Err(SettingError::PlainPassword),
            _ => self.check(has_password),
        }
    }

    pub(crate) fn check_header(&self, name: &str) -> Result<(), SettingError> {
        let legal = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        if name.is_empty() || !name.chars().all(legal) {
            return Err(SettingError::HeaderName);
        }
        if matches!(self, Setting::Plain(value) if value.contains(char::is_control)) {
            return Err(SettingError::HeaderValue);
        }
        self.check(is_credential(name))
    }
}

fn web_address(text: &str) -> Result<url::Url, SettingError> {
    match url::Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(SettingError::NotWebAddress),
    }
}

/// For an address that is stored as it is written.
pub(crate) fn check_address(text: &str) -> Result<(), SettingError> {
    let url = web_address(text)?;
    let has_credential = url
        .query_pairs()
        .any(|(key, value)| is_credential(&key) && !value.starts_with('{'));
    if url.password().is_some() || has_credential {
        return Err(SettingError::SecretInAddress);
    }
    Ok(())
}
