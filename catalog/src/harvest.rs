//! The places that Weir fetches messages from by itself: an MQTT broker, a folder, or a database.

use std::path::{Component, Path};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_core::pipeline::rules::one_or_many;
use weir_core::time::{Nanos, parse_duration};

use crate::Setting;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Mqtt {
    /// `host:port`.
    pub broker: String,
    /// One filter, or several.
    #[serde(with = "one_or_many")]
    pub topic: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tls: bool,
    /// The path of a PEM file of certificates to trust.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
    #[serde(alias = "username", skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<Setting>,
    /// By default, one that is made once and stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    /// Whether to take what the broker replays on subscribing. By default, if the rules read a time from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retained: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Files {
    /// A folder or a pattern, under a `--source-root`.
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<String>,
    /// How long a file must be still before a last line without its end is read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settle: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Postgres {
    pub url: Setting,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<Setting>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
    pub query: String,
    /// A column of the query that is greater in later rows.
    pub cursor: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<String>,
    /// How long after the cursor has passed its place a row may commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<String>,
}

/// A Confluent schema registry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    pub url: String,
    #[serde(alias = "username", skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<Setting>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
}

/// A duration that the catalog has checked, or else its default.
pub fn duration_or(text: &Option<String>, default: &str) -> Nanos {
    parse_duration(text.as_deref().unwrap_or(default)).expect("durations are checked")
}

pub(crate) fn under(key: &str, outcome: Result<(), String>) -> Result<(), String> {
    outcome.map_err(|fault| format!("{key}: {fault}"))
}

pub(crate) fn check_duration(key: &str, text: &Option<String>) -> Result<(), String> {
    let check = |text: &String| match parse_duration(text)? {
        0 => Err("it must be longer than zero".to_owned()),
        _ => Ok(()),
    };
    under(key, text.iter().try_for_each(check))
}

pub(crate) fn check_secret(key: &str, setting: &Option<Setting>) -> Result<(), String> {
    under(key, setting.iter().try_for_each(|it| it.check(true)))
}

pub(crate) fn check_pattern(path: &str) -> Result<(), String> {
    if path.is_empty() || Path::new(path).components().any(|part| part == Component::ParentDir) {
        return Err("path: write it from a --source-root down, without .., like \"drop/*.csv\"".to_owned());
    }
    glob::Pattern::new(path).map(drop).map_err(|fault| format!("path: it is not a pattern: {}", fault.msg))
}

impl Mqtt {
    /// The host and the port, and whether to use TLS.
    pub fn address(&self) -> Option<(String, u16, bool)> {
        let scheme = if self.broker.contains("://") { "" } else { "mqtt://" };
        let url = url::Url::parse(&format!("{scheme}{}", self.broker)).ok()?;
        let secure = ["mqtts", "ssl"].contains(&url.scheme());
        let tls = secure || self.tls || self.ca.is_some();
        let host = url.host_str()?.to_owned();
        ((secure || ["mqtt", "tcp"].contains(&url.scheme()))
            && url.username().is_empty()
            && url.password().is_none())
        .then(|| (host, url.port().unwrap_or(if tls { 8883 } else { 1883 }), tls))
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        self.address().ok_or("broker: write it as host:port, and give user and password apart")?;
        let is_filter = |topic: &String| {
            let levels = topic.strip_suffix("/#").unwrap_or(topic).split('/');
            topic == "#"
                || (!topic.is_empty()
                    && levels.into_iter().all(|it| it == "+" || !it.contains(['+', '#', '\0'])))
        };
        if self.topic.is_empty() || !self.topic.iter().all(is_filter) {
            return Err("topic: write a filter like \"site/+/temp\" or \"site/#\"; + is a whole level, and # the last".to_owned());
        }
        if self.client_id.as_ref().is_some_and(|id| id.trim() != id || id.is_empty()) {
            return Err("client_id: it is empty or has spaces around it; mend it, or leave it out".to_owned());
        }
        if self.password.is_some() && self.user.is_none() {
            return Err("user: it is missing; a password needs one".to_owned());
        }
        check_secret("password", &self.password)
    }
}

impl Files {
    pub(crate) fn check(&self) -> Result<(), String> {
        check_pattern(&self.path)
            .and(check_duration("every", &self.every))
            .and(check_duration("settle", &self.settle))
    }
}

impl Postgres {
    pub(crate) fn check(&self) -> Result<(), String> {
        let mut has_password = true;
        if let Setting::Plain(text) = &self.url {
            let url =
                url::Url::parse(text).ok().filter(|url| ["postgres", "postgresql"].contains(&url.scheme()));
            let url = url.ok_or("url: write it like postgres://user@host:5432/database")?;
            has_password = url.password().is_some() || url.query_pairs().any(|(key, _)| key == "password");
        }
        under("url", self.url.check_with_password(has_password))?;
        if self.query.trim().is_empty() || self.cursor.is_empty() {
            return Err("query: give a SELECT, and name one of its columns as cursor".to_owned());
        }
        check_secret("password", &self.password)?;
        check_duration("every", &self.every).and(check_duration("window", &self.window))
    }
}

impl Registry {
    pub(crate) fn check(&self) -> Result<(), String> {
        under("url", crate::poll::check_address(&self.url)).and(check_secret("password", &self.password))
    }
}
